"""Collecting only the results that were written after a given moment."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from testledger.errors import LedgerError, os_errors_explained
from testledger.intake import folders, metadata
from testledger.intake.assembly import Assembly
from testledger.intake.discovery import Discovery
from testledger.intake.metadata import Labels
from testledger.model import Run, RunInfo
from testledger.progress import Progress
from testledger.settings import Settings


class ChangedFiles:
    """Notes what the inputs hold now, to compare each file with itself later: a disk's clock may not be ours."""

    def __init__(
        self,
        inputs: Sequence[str | Path],
        labels: Labels,
        settings: Settings,
        progress: Progress,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        metadata.check_shard(labels, environ)
        self._inputs = [str(given) for given in inputs]
        if "-" in self._inputs or "" in self._inputs:
            raise LedgerError("--results cannot be empty or standard input. Name where the command writes its results.")
        self._assembly = Assembly(labels, "one_run", settings, progress, environ)
        self._host = metadata.HostVariables(environ, None)
        self._before = {_state(path) for given in self._inputs for path in _files_around(given)}
        self._began = datetime.now(UTC)

    def collect(self) -> Run:
        """One run of all that is new or changed. With nothing readable, a crashed one."""
        where = "" if self._inputs == ["."] else f" in {', '.join(self._inputs)}"
        try:
            with os_errors_explained():
                run, reason = self._written(), f"The command wrote no results{where}."
        except LedgerError as error:
            run, reason = None, str(error)
        run = run or self._assembly.labelled(Run(info=RunInfo(started=self._began), crashed=reason))
        # Each execution is a run of its own, even with the same results as the last.
        if run.info.start_is_guessed:
            run.info.started, run.info.start_is_guessed = self._began, False
        return self._host.apply_to_single(run, is_run_folder=False)

    def _written(self) -> Run | None:
        with ExitStack() as cleanup:
            discovery = Discovery(cleanup, lambda path: _state(path) in self._before)
            notices = []
            for given in self._inputs:
                known = len(discovery.sources)
                if _existing(given):
                    discovery.add([given])
                if len(discovery.sources) == known:
                    notices.append(f"The command wrote no results in {given}.")
            if run := next(self._assembly.runs(discovery), None):
                run.notices += tuple(notices)
            return run


def _existing(given: str) -> list[Path]:
    with suppress(LedgerError):
        return folders.expand(given).paths
    return []


def _files_around(given: str) -> Iterator[Path]:
    """Includes the files beside a named one, since naming a file may bring in its whole folder."""
    paths = _existing(given)
    for folder in {path.parent for path in paths if not path.is_dir()} | {Path(given).parent}:
        if folder.is_dir():
            yield from (folder / name for name in folders.list_folder(folder, folders.real(folder)).files)
    for path in paths:
        yield from folders.files_under(path) if path.is_dir() else (path,)


def _state(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size
