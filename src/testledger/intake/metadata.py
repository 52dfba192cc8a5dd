"""A run's metadata. Flags come first, then run.json, the results, the CI host, and the files' modification time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace

from testledger.errors import LedgerError
from testledger.model import MASK, Run, RunInfo
lazy from testledger.intake import hosts
lazy from testledger.intake.names import printable
lazy from testledger.model.ids import digest

Grouping = Literal["auto", "each", "one_run"]

_NOT_LABELS = ("id", "id_from", "start_is_guessed", "added")
_STATED = tuple(name for name in RunInfo.__struct_fields__ if name not in _NOT_LABELS)
_NOT_FROM_THE_HOST = ("started", "duration", "environment", "kind", "view", "source_folder")
_FROM_THE_HOST = tuple(name for name in _STATED if name not in _NOT_FROM_THE_HOST)


class Labels(Struct, frozen=True):
    """What the user says about a run. Each one overrides what run.json, the results and the CI host say."""

    run_id: str | None = None
    shard: str | None = None
    started: datetime | None = None
    branch: str | None = None
    commit: str | None = None
    tag: str | None = None
    environment: str | None = None
    kind: str | None = None
    trigger: str | None = None
    build: str | None = None
    build_url: str | None = None


class Memory(Protocol):
    """What is already stored."""

    def holds(self, run: Run) -> bool: ...

    def stored_runs(self, beside: RunInfo | None, /) -> Iterable[RunInfo]:
        """All of them, or at least those that share the start of `beside`."""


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


def assign_shared_id(info: RunInfo, labels: Labels, environ: Mapping[str, str]) -> None:
    """With --run-id or --shard, the results are one part of a run that several jobs add to."""
    if labels.run_id:
        info.id, info.id_from = printable(labels.run_id), "flag"
    elif labels.shard and (host := hosts.host_of(environ)) and (build := hosts.from_host(environ)):
        execution = hosts.fill(host.execution, environ)
        # Unit shard 1 must not supersede e2e shard 1 of the same build.
        stream = (printable(label) if label else None for label in (labels.kind, labels.environment))
        info.id = digest(host.name, execution, build.build, *stream, length=12)
        info.id_from = "flag"


class HostVariables:
    """Labels a run with what the CI host says, but only if it is the one new run of the command.

    The labels are part of a run's identity. So results that an earlier build stored get that build's labels again,
    and the archive recognises them.
    """

    def __init__(self, environ: Mapping[str, str], memory: Memory | None) -> None:
        self._host = hosts.from_host(environ)
        self._is_stored = memory.holds if memory else lambda _: False
        self._stored_runs = memory.stored_runs if memory else lambda _: ()
        self._by_start: defaultdict[datetime | None, dict[object, RunInfo]] = defaultdict(dict)

    def apply_to_single(self, run: Run, *, is_run_folder: bool) -> Run:
        # Results that state no start look the same in every build, so nothing shows that they were stored before.
        if run.info.id_from == "flag" or (run.info.start_is_guessed and run.info.id_from == "content" and self._host):
            return _completed(run, self._host)
        # The same loose files under another build or attempt are a re-run. A run folder stays the run that it was.
        any_build = not run.info.start_is_guessed and (is_run_folder or not self._host)
        self._recall(beside=run.info)
        if known := self._as_stored(run, any_build=any_build):
            return known
        was_pruned = any_build and self._host and run.info.id_from == "content" and self._is_stored(run)
        return run if was_pruned else _completed(run, self._host)

    def apply_to_many(self, runs: Iterable[Run]) -> Iterator[Run]:
        """The first new run waits until it is known whether it is the only one."""
        waiting = None
        host = self._host
        self._recall(beside=None)
        for run in runs:
            if known := self._as_stored(run, any_build=True, among_new=not host):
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

    def _as_stored(self, run: Run, *, any_build: bool, among_new: bool = False) -> Run | None:
        """The run with the labels of the build that stored it, if one did."""
        # Asking the archive costs a copy and a masking. That is needless when the run stays as it is either way.
        may_get_labels = self._host and not among_new
        for stored in self._by_start.get(run.info.started, {}).values():
            if run.info.id_from == "source":
                # The archive lists runs that share an id with a digest after it.
                if stored.id_from == "source" and re.fullmatch(
                    f"{re.escape(run.info.id)}(-[0-9a-f]{{10}})?", stored.id
                ):
                    return _completed(run, stored)
            elif (any_build or not stored.build) and _agree(run.info, stored):
                known = _completed(run, stored) if stored.build else run
                if (may_get_labels or known.info != run.info) and self._is_stored(known):
                    return known
        return None

    def _recall(self, beside: RunInfo | None) -> None:
        for info in self._stored_runs(beside):
            origin = (info.build, info.job, info.attempt, info.shard, info.kind, info.environment)
            self._by_start[info.started][info.id if info.id_from == "source" else origin] = info


def _agree(info: RunInfo, stored: RunInfo) -> bool:
    """A quick way to rule out the other jobs of a matrix. A stored label that was masked cannot be compared."""
    labels = ((info.kind, stored.kind), (info.environment, stored.environment))
    return all(ours == theirs or MASK in (theirs or "") for ours, theirs in labels)


def _completed(run: Run, host: RunInfo | None) -> Run:
    if not host:
        return run
    info = replace(run.info, **{name: getattr(host, name) for name in _FROM_THE_HOST if not getattr(run.info, name)})
    hosts.resolve_refs(info)
    return replace(run, info=info)
