"""A run's metadata: flags, then run.json, then the results, then the CI host, then the files' modification time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Protocol

from msgspec.structs import replace

from testledger.errors import LedgerError
from testledger.intake import hosts
from testledger.intake.labels import Labels
from testledger.intake.names import printable
from testledger.model import Run, RunInfo
from testledger.model.ids import digest

_NOT_LABELS = ("id", "id_from", "start_is_guessed", "added")
_STATED = tuple(name for name in RunInfo.__struct_fields__ if name not in _NOT_LABELS)
_FROM_THE_HOST = tuple(name for name in _STATED if name not in ("started", "duration", "environment", "kind", "view"))


class Memory(Protocol):
    """What is already stored."""

    def holds(self, run: Run) -> bool: ...

    def stored_runs(self) -> Iterable[RunInfo]: ...


def override(info: RunInfo, by: RunInfo | Labels) -> None:
    for name in _STATED:
        if value := getattr(by, name, None):
            setattr(info, name, printable(value) if isinstance(value, str) else value)
    hosts.resolve_refs(info)
    if by.started:
        info.started = by.started if by.started.tzinfo else by.started.replace(tzinfo=UTC)
        info.start_is_guessed = False


def check_shard(labels: Labels, environ: Mapping[str, str]) -> None:
    if labels.shard and not labels.run_id and not ((host := hosts.from_host(environ)) and host.build):
        raise LedgerError(
            "--shard needs --run-id here, as no CI host says which build this is. Give every shard the same --run-id."
        )


def name_part(info: RunInfo, labels: Labels, environ: Mapping[str, str]) -> None:
    """Make the run a part of the one that the flags name, if they do."""
    if labels.run_id:
        info.id, info.id_from = printable(labels.run_id), "flag"
    elif labels.shard and (host := hosts.host_of(environ)) and (build := hosts.from_host(environ)):
        execution = hosts.fill(host.execution, environ)
        # Unit shard 1 must not supersede e2e shard 1 of the same build.
        stream = (printable(label) if label else None for label in (labels.kind, labels.environment))
        info.id = digest(host.name, execution, build.build, build.attempt or 1, *stream, length=12)
        info.id_from = "flag"


class HostVariables:
    """Gives what the CI host says to the one new run of a call, and to no other."""

    def __init__(self, environ: Mapping[str, str], memory: Memory | None) -> None:
        self._host = hosts.from_host(environ)
        self._is_stored = memory.holds if memory else lambda _: False
        self._stored_runs = memory.stored_runs if memory else tuple

    def apply_to_the_only(self, run: Run, *, is_run_folder: bool) -> Run:
        if run.info.id_from == "flag":
            return _completed(run, self._host)
        # The same loose files under another build or attempt are a re-run; a run folder is what it was.
        any_build = not run.info.start_is_guessed and (is_run_folder or not self._host)
        if known := self._as_stored(run, any_build=any_build):
            return known
        was_pruned = any_build and self._host and run.info.id_from == "content" and self._is_stored(run)
        return run if was_pruned else _completed(run, self._host)

    def apply_to_the_new(self, runs: Iterable[Run]) -> Iterator[Run]:
        """The first new run waits until it is known whether it is the only one."""
        waiting = None
        host = self._host
        for run in runs:
            if known := self._as_stored(run, any_build=True):
                yield known
            elif not host or self._is_stored(run):
                yield run
            elif self._is_stored(again := _completed(run, host)):
                yield again
            elif waiting:
                yield from (waiting, run)
                waiting = host = None
            else:
                waiting = run
        if waiting:
            yield _completed(waiting, host)

    def _as_stored(self, run: Run, *, any_build: bool) -> Run | None:
        """The run with the variables of the build that stored it, which are part of its identity."""
        for stored in self._by_start.get(run.info.started, {}).values():
            if run.info.id_from == "source":
                if stored.id_from == "source" and stored.id.startswith(run.info.id):
                    return _completed(run, stored)
            elif not stored.build:
                if self._host and self._is_stored(run):
                    return run
            elif any_build and self._is_stored(known := _completed(run, stored)):
                return known
        return None

    @cached_property
    def _by_start(self) -> dict[datetime | None, dict[object, RunInfo]]:
        by_start: defaultdict[datetime | None, dict[object, RunInfo]] = defaultdict(dict)
        for info in self._stored_runs():
            origin = info.id if info.id_from == "source" else (info.build, info.job, info.attempt)
            by_start[info.started][origin] = info
        return by_start


def _completed(run: Run, host: RunInfo | None) -> Run:
    if not host:
        return run
    gaps = {name: getattr(host, name) for name in _FROM_THE_HOST if not getattr(run.info, name)}
    info = replace(run.info, **gaps)
    hosts.resolve_refs(info)
    return replace(run, info=info)
