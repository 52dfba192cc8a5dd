"""Where a tracked stream stands now: its tests, and which of them are flaky, slower or pending."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from math import isnan, nan
from operator import or_

from msgspec.structs import replace

from testledger.history.flaky import flaky_tests
from testledger.history.marks import members, numbers_with, tests_with, trails
from testledger.history.model import (
    FlakyTest,
    JudgedRun,
    Mark,
    PendingCheck,
    Slowdown,
    StreamHealth,
    TestInfo,
    TestTrack,
)
from testledger.history.slowdowns import RUNS_AFTER, RUNS_BEFORE, Series, slowdowns
from testledger.history.state import GONE_AFTER, StreamState
from testledger.history.streaks import is_stopped

type Runs = Sequence[Sequence[JudgedRun]]
"""For each row of a stream's window, the runs that it was made of."""


def health_of(
    state: StreamState, runs: Runs, tests: Sequence[TestInfo], slower: list[Slowdown], versions: Mapping[str, str]
) -> StreamHealth:
    current = _current_tests(state)
    seconds = _seconds(runs[-1], len(tests))
    tracks = []
    for number, marks in zip(current, trails([row.marks for row in state.window], current), strict=True):
        test, version = tests[number], state.versions.get(number)
        stale = version is not None and versions.get(test.id, version) != version
        now = Mark.NOT_RUN if stale else Mark(marks[-1])
        duration = None if isnan(seconds[number]) else seconds[number]
        tracks.append(
            TestTrack(test.id, test.full_name, test.suite, test.file, test.module, marks, now, stale, version, duration)
        )
    pending = [
        PendingCheck(track.id, track.name, track.module, state.pending.get(number, ""))
        for number, track in zip(current, tracks, strict=True)
        if track.now is Mark.UNVERIFIABLE
    ]
    window = [max(shards, key=lambda run: (not run.is_complete, run.totals.failed)) for shards in runs]
    flaky = flaky_once(flaky_in(state, tests))
    return StreamHealth(state.stream, window, tracks, flaky, slower, pending, is_stopped(state))


def _current_tests(state: StreamState) -> list[int]:
    """Those that have not been absent from so many complete runs that they count as removed."""
    complete = [at for at, row in enumerate(state.window) if row.complete]
    rows = state.window[complete[-GONE_AFTER] if len(complete) >= GONE_AFTER else 0 :]
    return members(reduce(or_, map(tests_with, {row.marks for row in rows}), 0))


def _seconds(runs: Sequence[JudgedRun], width: int) -> list[float]:
    """By the test's number, from whichever shard ran it. NaN is unknown."""
    rows = [run.outcomes.seconds.tolist() for run in runs]
    rows = [row + [nan] * (width - len(row)) for row in rows]
    return reduce(lambda one, other: [b if isnan(a) else a for a, b in zip(one, other, strict=True)], rows)


def flaky_in(state: StreamState, tests: Sequence[TestInfo]) -> list[FlakyTest]:
    evidence = flaky_tests(state)
    current = set(_current_tests(state)) if evidence else set()
    numbers = [number for number in evidence if number in current]
    found = []
    for number, marks in zip(numbers, trails([row.marks for row in state.window], numbers), strict=True):
        test, spoiled = tests[number], marks.count(Mark.FAILED) + marks.count(Mark.RETRIED)
        reason = f"It {evidence[number]}."
        found.append(FlakyTest(test.id, test.full_name, test.module, reason, spoiled, marks, [state.stream]))
    return found


def slower_in(state: StreamState, runs: Runs, tests: Sequence[TestInfo]) -> list[Slowdown]:
    rows = [(row, shards) for row, shards in zip(state.window, runs, strict=True) if row.complete]
    if len(rows) < RUNS_BEFORE + RUNS_AFTER:
        return []
    columns = []
    for row, shards in rows:
        seconds: Series = list(_seconds(shards, len(tests)))
        # Only clean passes are timed.
        for number in numbers_with(row.marks.ljust(len(tests), Mark.ABSENT), "".join(set(Mark) - {Mark.PASSED})):
            seconds[number] = None
        columns.append([value if value == value else None for value in seconds])  # NaN is not itself.
    modules: dict[str, dict[int, Series]] = defaultdict(dict)
    by_test = list(zip(*columns, strict=True))
    for number in members(tests_with(rows[-1][0].marks)):
        if any(series := by_test[number]):
            modules[tests[number].module][number] = list(series)
    return slowdowns(modules, [row.ref for row, _ in rows], tests, state.stream)


def flaky_once(found: Sequence[FlakyTest]) -> list[FlakyTest]:
    """Joins what several streams found about one test. The most spoiled comes first, among tests and streams."""

    def cost(test: FlakyTest) -> tuple[int, int]:
        return (test.runs_spoiled, test.marks.count(Mark.FAILED))  # A failure spoils a run more than a retry does.

    by_test: dict[str, FlakyTest] = {}
    for test in sorted(found, key=cost, reverse=True):
        if (first := by_test.setdefault(test.id, test)) is not test:
            first.streams += test.streams
            first.runs_spoiled += test.runs_spoiled
    return sorted(by_test.values(), key=cost, reverse=True)


def slower_once(found: Sequence[Slowdown]) -> list[Slowdown]:
    """Joins what several streams found about one test or module. Most time lost comes first."""
    by_subject: dict[tuple[str | None, str], Slowdown] = {}
    for slowdown in sorted(found, key=lambda slowdown: slowdown.before - slowdown.after):
        subject = (slowdown.test_id, slowdown.module)
        by_subject.setdefault(subject, replace(slowdown, streams=[])).streams += slowdown.streams
    return list(by_subject.values())
