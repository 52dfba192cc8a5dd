"""From inputs to runs."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from testledger import readers
from testledger.errors import LedgerError
from testledger.intake.labels import Grouping, Labels
from testledger.model import Run
from testledger.progress import Progress
from testledger.settings import Settings


def collect(
    inputs: Sequence[str | Path],
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    progress: Progress,
    environ: Mapping[str, str] = os.environ,
    is_stored: Callable[[Run], bool] | None = None,
) -> Iterator[Run]:
    for path in map(Path, inputs):
        if not path.exists():
            raise LedgerError(f"{path} does not exist. Correct the path.")
        for found in [marker.parent for marker in sorted(path.rglob("run.json"))] or [path]:
            run = _read(found)
            if not run.info.started:
                run.info.started = datetime.fromtimestamp(found.stat().st_mtime, UTC)
                run.info.start_is_guessed = True
            for name in Labels.__struct_fields__[1:]:
                if value := getattr(labels, name):
                    setattr(run.info, name, value)
            if labels.run_id:
                run.info.id, run.info.id_from = labels.run_id, "flag"
            yield run


def _read(path: Path) -> Run:
    if path.is_file():
        runs = [readers.read_file(path, str(path))]
    else:
        from testledger.readers import allure, ronsel

        for reader in (ronsel, allure):
            if reader.recognises(path):
                return reader.read(path, str(path))
        runs = [readers.read_file(file, str(file)) for file in sorted(path.rglob("*")) if file.is_file()]
    found = [run for run in runs if run]
    if not found:
        raise LedgerError(f"{path} holds no test results. Name a result file or its folder.")
    found[0].tests = [test for run in found for test in run.tests]
    return found[0]
