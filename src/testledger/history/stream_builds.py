"""A stream's results build by build, whole or narrowed to one owner's tests. Trends are made of these."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, tzinfo
from functools import reduce
from itertools import dropwhile, groupby
from math import isnan
from operator import add, attrgetter, or_

from msgspec.structs import replace

from testledger.history.analysis import verdict_of
from testledger.history.history import History
from testledger.history.marks import PRESENT, TestSet, mark_in, tests_with, totals_of, with_marks, worst
from testledger.history.model import PASSES, Findings, JudgedRun, Mark, ModuleTotals, Outcomes, pack
from testledger.history.state import WINDOW
from testledger.model import Stream, Verdict
from testledger.model.periods import day_of

SEVERITY = {verdict: rank for rank, verdict in enumerate(reversed(Verdict))}

type Streams = Mapping[Stream, Sequence[StreamBuild]]
"""Each stream's builds, oldest first. None is empty."""


class StreamBuild:
    """One stream's runs in one build: usually a single run, or its shards."""

    __slots__ = ("_tests", "build_id", "day", "duration", "is_complete", "is_green", "runs", "totals", "worst_run")

    def __init__(self, runs: list[JudgedRun], zone: tzinfo) -> None:
        self.runs = runs
        self.build_id = runs[0].build_id
        self.duration = sum(run.duration or 0 for run in runs)
        self.day = day_of(runs[0].ref.started, zone)
        self.worst_run = max(runs, key=lambda run: (SEVERITY[run.verdict], run.totals.failed, run.partial))
        self.is_complete = all(run.is_complete for run in runs)
        self.totals = reduce(add, (run.totals for run in runs))
        # A test that passed on retry leaves it green, as it does the CI job.
        self.is_green = self.is_complete and not self.totals.failed
        self._tests: dict[str, TestSet] = {}

    @property
    def failed(self) -> int:
        """Each test once, even if the runs are an unlabelled matrix."""
        several = len(self.runs) > 1 and self.totals.failed
        return self.tests(Mark.FAILED).bit_count() if several else self.totals.failed

    def tests(self, wanted: str = PRESENT) -> TestSet:
        if wanted not in self._tests:
            self._tests[wanted] = tests_with(worst(run.outcomes.marks for run in self.runs), wanted)
        return self._tests[wanted]


def stream_builds(runs: Sequence[JudgedRun], zone: tzinfo) -> list[StreamBuild]:
    builds = [StreamBuild(list(own), zone) for _, own in groupby(runs, attrgetter("build_id"))]
    # A job that is run again days later belongs to an old build but to a new day.
    return sorted(builds, key=attrgetter("day"))


def tracked_builds(history: History, zone: tzinfo) -> dict[Stream, list[StreamBuild]]:
    runs = history.runs_by_stream
    return {stream: stream_builds(runs[stream], zone) for stream in history.tracked_streams if stream in runs}


def narrowed(streams: Streams, tests: Sequence[int], since: date, history: History, zone: tzinfo) -> Streams:
    """As if only these tests existed. Of the builds before `since`, only the last few are kept."""
    wanted, found = reduce(or_, (1 << number for number in tests), 0), {}
    for stream, builds in streams.items():
        recent = builds[max(sum(build.day < since for build in builds) - WINDOW, 0) :]
        if own := list(dropwhile(lambda build: not build.tests() & wanted, recent)):
            found[stream] = [StreamBuild(_narrowed_runs(build, tests, history), zone) for build in own]
    return found


def _narrowed_runs(build: StreamBuild, tests: Sequence[int], history: History) -> list[JudgedRun]:
    """A shard without these tests is left out. A whole build without them has checked nothing, which is news."""
    pairs = [(run, _narrowed_run(run, tests, history)) for run in build.runs]
    return [own for run, own in pairs if own.totals.total or not run.is_complete] or [pairs[0][1]]


def _narrowed_run(run: JudgedRun, tests: Sequence[int], history: History) -> JudgedRun:
    outcomes = run.outcomes
    marks = {number: mark for number in tests if (mark := mark_in(outcomes.marks, number)) != Mark.ABSENT}
    bugs = []
    kinds: dict[int | None, str] = {}
    for bug in run.bugs:
        causes = [
            replace(cause, tests=own)
            for cause in bug.causes
            if (own := [test_id for test_id in cause.tests if history.number_of(test_id) in marks])
        ]
        bugs += [replace(bug, causes=causes)] if causes else []
        kinds |= {history.number_of(test_id): cause.kind for cause in causes for test_id in cause.tests}
    modules: dict[str, ModuleTotals] = defaultdict(lambda: ModuleTotals(0, 0, 0, 0, 0.0))
    seconds = outcomes.seconds
    for number, mark in marks.items():
        module = modules[history.tests[number].module]
        module.total += 1
        module.passed += mark in PASSES
        module.failed += mark == Mark.FAILED
        module.flaky += mark == Mark.RETRIED
        module.duration += 0 if isnan(seconds[number]) else seconds[number]
        module.environment_errors += kinds.get(number) == "environment_error"
        module.flaky_failures += kinds.get(number) == "flaky"
    row = with_marks("", marks.items(), len(outcomes.marks))
    totals = totals_of(row)
    has_crashed = run.verdict is Verdict.CRASHED
    verdict, reason = (run.verdict, run.reason) if has_crashed else verdict_of(None, totals, bugs, run.ref)
    return replace(
        run,
        totals=totals,
        duration=sum(module.duration for module in modules.values()) or None,
        verdict=verdict,
        reason=reason,
        modules=dict(modules),
        packed_findings=pack(Findings(None, bugs, {}, {})),
        packed_outcomes=pack(Outcomes(row, outcomes.packed_seconds)),
    )
