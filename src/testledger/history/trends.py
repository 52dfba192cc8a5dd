"""The figures of any period, for some streams and for each of their modules."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date, tzinfo
from functools import cached_property, reduce
from operator import attrgetter, or_
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from testledger.history.history import History
from testledger.history.model import OPEN_STATES, Bug, FlakyTest, JudgedBuild, Slowdown, grouped
from testledger.history.stream_builds import StreamBuild, Streams
from testledger.model import Stream, Totals, Verdict
from testledger.model.periods import Period, day_of

_DAY = attrgetter("day")
_FAR_APART = 0.2


class Figures(Struct, gc=False):
    """A period's figures. None is unknown, not zero."""

    runs: int
    left_out: int  # Runs that crashed, were cut short or checked nothing. They are not in the next three.
    passed: int
    failed: int
    pass_rate: float | None
    builds: int
    green_builds: int
    bugs_opened: int  # Or reopened. These three leave out flaky failures, which come and go with nobody's fix.
    bugs_fixed: int
    seconds_to_fix: float | None  # The median.
    open_bugs: int | None  # This and the rest are as the period ended.
    flaky_tests: int | None
    duration: float | None  # Of a usual complete build, summed over the streams.
    suite_size: int | None  # Each test once, however many streams run it.

    @property
    def green_share(self) -> float | None:
        return self.green_builds / self.builds if self.builds else None


class Tally(NamedTuple):
    """One module's results in complete runs."""

    runs: int = 0
    passed: int = 0
    failed: int = 0
    environment_errors: int = 0  # These two are counted in `failed` too.
    flaky_failures: int = 0
    retried: int = 0
    seconds: float = 0

    @property
    def own_failures(self) -> int:
        return self.failed - self.environment_errors

    @property
    def pass_rate(self) -> float | None:
        """Without environment errors, which say nothing about the module."""
        judged = self.passed + self.own_failures
        return self.passed / judged if judged else None


class ModuleSeries:
    """Running totals by day, so that the tally of any period is one subtraction."""

    __slots__ = ("days", "last_trouble", "sums")

    def __init__(self) -> None:
        self.days: list[date] = []
        self.sums: list[tuple[int, int, int, int, int, int, float]] = [Tally()]  # Before each day, and after the last.
        self.last_trouble = date.min  # When a test last failed or was retried.

    def within(self, period: Period) -> Tally:
        a, b = self.sums[bisect_left(self.days, period.first)], self.sums[bisect_right(self.days, period.last)]
        return Tally(b[0] - a[0], b[1] - a[1], b[2] - a[2], b[3] - a[3], b[4] - a[4], b[5] - a[5], b[6] - a[6])


class _BugTransition(NamedTuple):
    day: date
    state: str
    open_after: int  # How many bugs.
    seconds_open: float
    is_flaky: bool


def rate_direction(now: float | None, before: float | None) -> int:
    """1 if a pass rate is clearly better, -1 if clearly worse, else 0. Close to 100%, small steps are clear too."""
    if now is None or before is None:
        return 0
    step = round(abs(now - before), 9)
    is_clear = step >= 0.01 or step >= max(0.001, (1 - min(now, before)) / 2)
    return (1 if now > before else -1) if is_clear else 0


def green_direction(now: float | None, before: float | None) -> int:
    """The same for the share of green builds, which one build in a week should not move."""
    if now is None or before is None or round(abs(now - before), 9) < 0.2:
        return 0
    return 1 if now > before else -1


class Trends:
    """Of some tracked streams. `tests` are the numbers of the tests that they were narrowed to, if they were."""

    def __init__(self, history: History, streams: Streams, zone: tzinfo, tests: Collection[int] | None = None) -> None:
        self.history, self.streams, self.zone, self.tests = history, streams, zone, tests
        self.first_day = min((builds[0].day for builds in streams.values()), default=date.max)
        self.last_day = max((builds[-1].day for builds in streams.values()), default=date.min)
        self._figures: dict[Period, Figures] = {}

    def until(self, stream: Stream, day: date) -> Sequence[StreamBuild]:
        builds = self.streams[stream]
        return builds[: bisect_right(builds, day, key=_DAY)]

    def within(self, period: Period) -> list[StreamBuild]:
        return [*_within(builds, period) for builds in self.streams.values()]

    def pass_rate(self, streams: Iterable[Stream], period: Period) -> float | None:
        passed, failed = _results([*_within(self.streams[stream], period) for stream in streams])
        return Totals(passed=passed, failed=failed).pass_rate

    def kinds_apart(self, period: Period) -> dict[str, list[Stream]]:
        """The streams of each kind, if their pass rates are so far apart that a day's mostly says which of them ran."""
        kinds = grouped((stream.kind, stream) for stream in self.streams)
        rates = {kind: rate for kind, own in kinds.items() if (rate := self.pass_rate(own, period)) is not None}
        is_apart = max(rates.values(), default=0) - min(rates.values(), default=0) > _FAR_APART
        return {kind: kinds[kind] for kind in sorted(rates)} if is_apart else {}

    def moved_by_mix(self, period: Period) -> bool:
        """Whether the pass rate changed only as streams with many failures ran more or less often, began or ended."""
        if not (direction := rate_direction(self.figures(period).pass_rate, self.figures(period.before).pass_rate)):
            return False
        passed = expected = judged = 0.0
        for stream, builds in self.streams.items():
            if (rate := self.pass_rate([stream], period.before)) is not None:
                own = _results(_within(builds, period))
                passed, expected, judged = passed + own[0], expected + rate * sum(own), judged + sum(own)
        return not judged or rate_direction(passed / judged, expected / judged) != direction

    def figures(self, period: Period) -> Figures:
        if period not in self._figures:
            self._figures[period] = self._figures_of(period)
        return self._figures[period]

    def _figures_of(self, period: Period) -> Figures:
        builds, usual = self.within(period), self._usual(period)
        passed, failed = _results(builds)
        ids = {build.build_id for build in builds}
        transitions = [change for change in _within(self._transitions, period) if not change.is_flaky]
        fixes = [change.seconds_open for change in transitions if change.state == "fixed"]
        durations = [median(timed) for own in usual if (timed := [each.duration for each in own if each.duration])]
        so_far = bisect_right(self._transitions, period.last, key=_DAY)
        has_begun = self.first_day <= period.last
        return Figures(
            runs=sum(len(build.runs) for build in builds),
            left_out=sum(not run.is_complete for build in builds if not build.is_complete for run in build.runs),
            passed=passed,
            failed=failed,
            pass_rate=Totals(passed=passed, failed=failed).pass_rate,
            builds=len(ids),
            green_builds=len(ids - {build.build_id for build in builds if not build.is_green} - self._damaged),
            bugs_opened=sum(change.state in OPEN_STATES for change in transitions),
            bugs_fixed=len(fixes),
            seconds_to_fix=median(fixes) if fixes else None,
            open_bugs=(self._transitions[so_far - 1].open_after if so_far else 0) if has_begun else None,
            flaky_tests=self._flaky_count(period.last) if has_begun else None,
            duration=sum(durations) or None,
            suite_size=reduce(or_, (own[-1].tests() for own in usual), 0).bit_count() or None,
        )

    def _usual(self, period: Period) -> list[Sequence[StreamBuild]]:
        """Each stream's complete builds. One that paused counts with its last, so the suite keeps its size."""
        found = []
        for stream, builds in self._complete.items():
            end = bisect_right(builds, period.last, key=_DAY)
            has_stopped = self.history.is_stopped(stream) and self.streams[stream][-1].day < period.first
            if end and not has_stopped:
                found.append(_within(builds, period) or builds[end - 1 : end])
        return found

    @cached_property
    def _complete(self) -> Streams:
        return {stream: [each for each in builds if each.is_complete] for stream, builds in self.streams.items()}

    @cached_property
    def _damaged(self) -> set[str]:
        return {build.id for build in self.history.builds if build.damaged}

    def latest_is_damaged(self, day: date) -> bool:
        """Whether some runs of a branch's latest build could not be read."""
        builds = self.history.builds if self._damaged else []
        latest = {build.branch: build for build in builds if day_of(build.started, self.zone) <= day}
        return any(latest[stream.branch].damaged for stream in self.streams if stream.branch in latest)

    @cached_property
    def knows_past_flaky_tests(self) -> bool:
        """History keeps their number for whole branches, and adding two branches' might count a test twice."""
        branches = {stream.branch for stream in self.streams}
        others = self.history.runs_by_stream.keys() - self.streams.keys()
        if self.tests is not None or any(stream.branch in branches for stream in others):
            return False
        return len(branches & {build.branch for build in self.history.builds if build.flaky_tests}) < 2

    def _flaky_count(self, day: date) -> int | None:
        if day >= self.last_day:
            return len(self.flaky)
        if not self.knows_past_flaky_tests:
            return None
        latest: dict[str, JudgedBuild] = {}
        for stream, builds in self.streams.items():
            if end := bisect_right(builds, day, key=_DAY):
                build = self.history.build(builds[end - 1].build_id)
                latest[stream.branch] = max(build, latest.get(stream.branch, build), key=attrgetter("started"))
        return sum(build.flaky_tests for build in latest.values())

    def _covers(self, streams: Sequence[Stream]) -> bool:
        return not self.streams.keys().isdisjoint(streams)

    def has_test(self, *test_ids: str) -> bool:
        """Whether any of them is among the tests that the streams were narrowed to."""
        return self.tests is None or any(self.history.number_of(test_id) in self.tests for test_id in test_ids)

    @cached_property
    def bugs(self) -> list[Bug]:
        return [bug for bug in self.history.bugs if self._covers(bug.streams) and self.has_test(*bug.tests)]

    @cached_property
    def flaky(self) -> list[FlakyTest]:
        return [test for test in self.history.flaky if self._covers(test.streams) and self.has_test(test.id)]

    @cached_property
    def slower(self) -> list[Slowdown]:
        def is_ours(found: Slowdown) -> bool:
            return self.has_test(found.test_id) if found.test_id else found.module in self.modules

        return [found for found in self.history.slower if self._covers(found.streams) and is_ours(found)]

    def open_bugs(self, day: date) -> list[Bug]:
        """As the day ended."""
        return [bug for bug in self.bugs if self._state_on(bug, day) in OPEN_STATES]

    def _state_on(self, bug: Bug, day: date) -> str | None:
        return next((each.state for each in reversed(bug.events) if day_of(each.run.started, self.zone) <= day), None)

    @cached_property
    def _transitions(self) -> list[_BugTransition]:
        events = []
        for bug in self.bugs:
            opened = None
            for event in bug.events:
                moment, is_open = event.run.started, event.state in OPEN_STATES
                seconds = max((moment - (opened or moment)).total_seconds(), 0)
                events.append((moment, event.state, is_open - bool(opened), seconds, bug.kind == "flaky"))
                opened = moment if is_open else None
        found, still_open = [], 0
        for moment, state, step, seconds, is_flaky in sorted(events):
            still_open += step
            found.append(_BugTransition(day_of(moment, self.zone), state, still_open, seconds, is_flaky))
        return found

    def crashes(self, period: Period) -> int:
        builds = (build for build in self.within(period) if not build.is_complete)
        return sum(run.verdict is Verdict.CRASHED for build in builds for run in build.runs)

    @cached_property
    def releases(self) -> list[tuple[date, str]]:
        """Each tag with the day of its first build."""
        days = {build.tag: day_of(build.started, self.zone) for build in reversed(self.history.builds) if build.tag}
        return sorted((day, tag) for tag, day in days.items())

    @cached_property
    def modules(self) -> dict[str, ModuleSeries]:
        found: dict[str, ModuleSeries] = defaultdict(ModuleSeries)
        for build in sorted([*builds for builds in self.streams.values()], key=_DAY):
            day = build.day
            for run in build.runs:
                is_complete = run.is_complete
                for name, each in run.modules.items():
                    series = found[name]
                    if each.failed or each.flaky:
                        series.last_trouble = day
                    if not is_complete:
                        continue
                    runs, passed, failed, outages, flakes, retried, seconds = series.sums[-1]
                    if not series.days or series.days[-1] != day:
                        series.days.append(day)
                        series.sums.append(series.sums[-1])
                    series.sums[-1] = (
                        runs + 1,
                        passed + each.passed,
                        failed + each.failed,
                        outages + each.environment_errors,
                        flakes + each.flaky_failures,
                        retried + each.flaky,
                        seconds + each.duration,
                    )
        return dict(found)


def _within[Dated: (StreamBuild, _BugTransition)](items: Sequence[Dated], period: Period) -> Sequence[Dated]:
    return items[bisect_left(items, period.first, key=_DAY) : bisect_right(items, period.last, key=_DAY)]


def _results(builds: Sequence[StreamBuild]) -> tuple[int, int]:
    """How many passed and failed in complete runs."""
    totals = [run.totals for build in builds for run in build.runs if run.is_complete]
    return sum(each.passed for each in totals), sum(each.failed for each in totals)
