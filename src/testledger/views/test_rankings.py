"""Tests ranked by what they cost: the flaky ones in builds and minutes, the slow ones in seconds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from itertools import groupby
from math import isnan
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from msgspec import Struct, field

from testledger.history.history import History
from testledger.history.marks import mark_in
from testledger.history.model import JudgedRun, KnownLabel, Mark, Marks, StreamHealth, TestTrack
from testledger.history.state import WINDOW
from testledger.model import Stream
from testledger.model.text import plain
from testledger.views.labels import stream_name

RUNS_FOR_USUAL_TIME = 5


class FlakyCost(Struct):
    """A flaky test, and what it cost in the last 30 builds of each stream in which it is flaky."""

    id: str
    name: str
    module: str
    owners: tuple[str, ...]
    reason: str
    streams: list[Stream]
    marks: Marks  # In the first of its streams, oldest first.
    builds_failed: int
    builds_retried: int  # In which it passed on a retry, and never failed.
    seconds_lost: float  # The length of each run that it failed, and its own for each retry.
    known_issue: KnownLabel | None


class _Spoiled(Struct):
    failed: set[str] = field(default_factory=set)  # Builds, by id.
    retried: set[str] = field(default_factory=set)
    seconds: float = 0.0
    last_failure: JudgedRun | None = None


class SlowTest(NamedTuple):
    test: TestTrack
    stream: Stream  # Where it is slowest.
    seconds: float  # The median of its latest runs.
    share: float  # Of the time that all tests of that stream take.


def number_of(history: History, test_id: str) -> int:
    """For an id that history itself gave."""
    number = history.number_of(test_id)
    assert number is not None
    return number


class KnownLabels:
    """The known issue, if any, under which a test failed in a run."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._by_run: dict[str, dict[int | None, KnownLabel]] = {}

    def of(self, test: int, run: JudgedRun | None) -> KnownLabel | None:
        if run is None:
            return None
        if run.info.id not in self._by_run:
            self._by_run[run.info.id] = {
                self._history.number_of(test_id): cause.known
                for cause in run.causes
                if cause.known
                for test_id in cause.tests
            }
        return self._by_run[run.info.id].get(test)


def flaky_costs(history: History) -> list[FlakyCost]:
    """The test that failed most builds first, then the one that lost most time."""
    numbers = [number_of(history, test.id) for test in history.flaky]
    by_stream = defaultdict(list)
    for number, test in zip(numbers, history.flaky, strict=True):
        for stream in test.streams:
            by_stream[stream].append(number)
    spoiled = {number: _Spoiled() for number in numbers}
    for stream, own in by_stream.items():
        for run in _window_with_attempts(history, stream):
            _add_costs(run, {number: spoiled[number] for number in own})

    known, costs = KnownLabels(history), []
    for test, (number, cost) in zip(history.flaky, spoiled.items(), strict=True):
        about = (test.id, test.name, test.module, history.owners.of(history.tests[number]), test.reason)
        figures = (len(cost.failed), len(cost.retried - cost.failed), round(cost.seconds, 3))
        costs.append(FlakyCost(*about, test.streams, test.marks, *figures, known.of(number, cost.last_failure)))
    return sorted(costs, key=attrgetter("builds_failed", "seconds_lost", "builds_retried"), reverse=True)


def _window_with_attempts(history: History, stream: Stream) -> Iterator[JudgedRun]:
    """A job that had to be run again is the usual cost of a flaky test, so replaced attempts count here."""
    builds = [build_id for build_id, _ in groupby(history.runs_by_stream[stream], attrgetter("build_id"))]
    return (run for build_id in builds[-WINDOW:] for run in history.build(build_id).all_runs if run.stream == stream)


def _add_costs(run: JudgedRun, spoiled: Mapping[int, _Spoiled]) -> None:
    outcomes = run.outcomes
    seconds = outcomes.seconds
    for number, cost in spoiled.items():
        mark = mark_in(outcomes.marks, number)
        if mark == Mark.FAILED:
            cost.failed.add(run.build_id)
            cost.seconds += run.duration or 0
            cost.last_failure = run
        elif mark == Mark.RETRIED:
            cost.retried.add(run.build_id)
            cost.seconds += 0 if isnan(seconds[number]) else seconds[number]


def slowest_tests(history: History, streams: list[StreamHealth], most: int) -> tuple[list[SlowTest], int]:
    """Each test once, the slowest first, and how many tests have a duration at all."""
    by_id: dict[str, SlowTest] = {}
    timed: set[str] = set()
    for health in streams:
        tests = [test for test in health.tests if test.duration]
        timed.update(map(attrgetter("id"), tests))
        total = sum(map(attrgetter("duration"), tests))
        latest = [run.outcomes.seconds for run in history.runs_by_stream[health.stream][-RUNS_FOR_USUAL_TIME:]]
        for test in nlargest(2 * most, tests, key=attrgetter("duration")):
            number = number_of(history, test.id)
            times = [row[number] for row in latest if number < len(row) and not isnan(row[number])]
            seconds = median(times or [test.duration or 0.0])
            if test.id not in by_id or by_id[test.id].seconds < seconds:
                by_id[test.id] = SlowTest(test, health.stream, seconds, min(seconds / total, 1))
    return nlargest(most, by_id.values(), key=attrgetter("seconds")), len(timed)


def streams_in_brief(streams: Sequence[Stream], default_branch: str) -> str:
    """Such as "unit · linux" or "unit · linux and 2 more"."""
    first = plain(stream_name(streams[0], with_branch=streams[0].branch != default_branch))
    return f"{first} and {len(streams) - 1} more" if len(streams) > 1 else first
