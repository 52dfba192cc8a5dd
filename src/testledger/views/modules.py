"""Modules: the list of all, and each one's page with its trends, bugs and tests."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

from testledger.history.headline import Headline
from testledger.history.marks import mark_in
from testledger.history.model import PASSES, Bug, JudgedRun, Mark, StreamHealth, TestTrack
from testledger.history.trends import ModuleSeries, Trends
from testledger.model import Stream
from testledger.model.periods import Period
from testledger.model.wording import count, short_date
from testledger.views.charts import TimeAxis
from testledger.views.grid import NO_RUN, Cell, GridHead, grid_head, latest_builds
from testledger.views.heat import ModuleName, ModuleTrends
from testledger.views.labels import MARKS, stream_name
from testledger.views.links import Links
from testledger.views.periods import PeriodPanel, choosable_periods, module_charts
from testledger.views.watchlist import ItemList, Watchlist

MOST_LIVE_PAGES = 60  # With more modules, only those that fail or have just recovered are live.
MOST_RECOVERED_LIVE = 20
MOST_GRID_ROWS = 60
MOST_QUIET_GRID_ROWS = 25  # A larger module lists the tests that always passed below its grid.
MOST_LISTED_TESTS = 5000
MOST_HEAT_ROWS = 80
MOST_BUGS = 8
_WORST_LAST = "".join(Mark)

type Tracks = list[tuple[StreamHealth, TestTrack]]
"""One test in each stream that runs it."""


class RollUp(NamedTuple):
    """Where tests stand now, each counted once with its worst result in any stream."""

    passing: int
    failing: int
    unchecked: int


class ListedTest(NamedTuple):
    id: str
    name: str
    suite: str
    tone: str


class TestRow(NamedTuple):
    test: ListedTest
    note: str
    cells: list[Cell]


class TestGrid(NamedTuple):
    branch: str
    head: GridHead
    rows: list[TestRow]


class ModuleFacts(NamedTuple):
    """All that the page of a quiet module is made from, so that it need not be made again while these hold."""

    module: ModuleName
    now: RollUp
    tests: list[ListedTest]
    as_of: date | None  # Where its charts end. None if it has none.
    sums: tuple[float, ...]  # Up to that day.
    marks: tuple[object, ...]  # The crashes and releases up to that day.


class ModulePage(NamedTuple):
    module: ModuleName
    now: RollUp
    note: str
    bugs: ItemList
    panels: list[PeriodPanel]
    grids: list[TestGrid]
    others: list[ListedTest]
    other_tests: int


class ModulePages:
    """With many modules, one more run must not change every page. So only some pages are live, and show each build.

    The charts of the other, quiet modules end with their last failure or with last month, whichever is later.
    """

    def __init__(
        self, trends: Trends, headline: Headline, health: Mapping[Stream, StreamHealth], links: Links, full_runs: int
    ) -> None:
        self._trends, self._history, self._links = trends, trends.history, links
        self._headline, self._today = headline, headline.period.last
        self._modules = ModuleTrends(trends, headline, links)
        self._tracks: dict[str, dict[str, Tracks]] = defaultdict(dict)
        for stream in (health[stream] for stream in trends.streams if not health[stream].stopped):
            for track in stream.tests:
                self._tracks[track.module].setdefault(track.id, []).append((stream, track))
        self._bugs: dict[str, list[Bug]] = defaultdict(list)
        for bug in trends.open_bugs(self._today):
            for module in bug.modules:
                self._bugs[module].append(bug)
        self._full_runs = {run.ref.id for run in self._history.runs[::-1][:full_runs]}
        self._axes: dict[Period, TimeAxis] = {}
        self._shards: dict[str, list[tuple[JudgedRun, str]]] = {}
        self._standings: dict[str, tuple[RollUp, list[ListedTest]]] = {}

    @cached_property
    def names(self) -> list[str]:
        """Every module that was ever seen, since old runs' pages link to it."""
        side = (run.modules for run in self._history.runs if not run.tracked or run.replaced)
        return sorted(set(self._trends.modules).union(self._tracks, *side))

    @cached_property
    def live(self) -> set[str]:
        series = self._trends.modules
        if len(series) <= MOST_LIVE_PAGES:
            return set(series)
        recent = [name for name in series if self._today - series[name].last_trouble < timedelta(days=30)]
        latest = nlargest(MOST_RECOVERED_LIVE, recent, key=lambda name: (series[name].last_trouble, name))
        failing = {self._history.tests[number].module for number in self._headline.failing}
        return {*latest, *failing, *self._bugs, *(found.module for found in self._trends.slower)}

    def overview(self, links: Links) -> tuple[list[PeriodPanel], list[tuple[ModuleName, RollUp]]]:
        """A heat map for each period, and every module that has tests now."""
        modules = ModuleTrends(self._trends, self._headline, links)
        panels = [
            PeriodPanel(choices, period.label(), [], modules.heat_map(period, MOST_HEAT_ROWS, f"#{choices[0]}"))
            for period, choices in choosable_periods(self._trends.first_day, self._today).items()
        ]
        names = sorted(self._tracks, key=lambda name: (name.casefold(), name))
        return panels, [(modules.name(name), self._standing(name)[0]) for name in names]

    def facts(self, name: str) -> ModuleFacts:
        series = self._trends.modules.get(name) or ModuleSeries()
        as_of = (
            self._today if name in self.live else max(series.last_trouble, self._today.replace(day=1) - timedelta(1))
        )
        module, (now, tests) = self._modules.name(name), self._standing(name)
        if not series.days or as_of < series.days[0]:
            return ModuleFacts(module, now, tests, None, (), ())
        marks = (series.days[0], *self._axis(Period(series.days[0], as_of)).marks)
        return ModuleFacts(module, now, tests, as_of, series.within(Period(date.min, as_of)), marks)

    def page(self, facts: ModuleFacts) -> ModulePage:
        name, as_of = facts.module.name, facts.as_of
        grids = self._grids(name, facts.tests) if name in self.live else []
        in_grids = {row.test.id for grid in grids for row in grid.rows}
        others = [test for test in facts.tests if test.id not in in_grids]
        note, panels = "", []
        if as_of:
            series = self._trends.modules[name]
            for period, choices in choosable_periods(series.days[0], as_of).items():
                tally, before = series.within(period), series.within(period.before)
                basis = f"{period.label()}: {count(tally.own_failures, 'failure')} in {count(tally.runs, 'run')}"
                days_before = min(period.days, (period.first - series.days[0]).days)
                basis += f", against the {count(days_before, 'day')} before." if before.runs else "."
                if tally.environment_errors:
                    basis += f" The pass rate leaves out {count(tally.environment_errors, 'environment error')}."
                panels.append(PeriodPanel(choices, basis, module_charts(series, self._axis(period))))
        if name not in self.live and facts.tests:
            since = f"since {short_date(as_of)}, where the charts end" if as_of else "so far"
            note = f"No build has had a failure in this module {since}."
            note += " They are extended each month, and with the next failure." if as_of else ""
        bugs = Watchlist(self._trends, self._headline.period, self._links, MOST_BUGS).bugs(
            "Open bugs", self._bugs.get(name, [])
        )
        return ModulePage(facts.module, facts.now, note, bugs, panels, grids, others[:MOST_LISTED_TESTS], len(others))

    def _axis(self, period: Period) -> TimeAxis:
        if period not in self._axes:
            self._axes[period] = axis = TimeAxis(period)
            axis.add_marks([self._trends.crashes(part) for part in axis.parts], self._trends.releases)
        return self._axes[period]

    def _standing(self, name: str) -> tuple[RollUp, list[ListedTest]]:
        """The tests that fail come first."""
        if name not in self._standings:
            tests, marks = [], Counter[str]()
            for test_id, tracks in self._tracks.get(name, {}).items():
                is_failing = self._history.number_of(test_id) in self._headline.failing
                mark = Mark.FAILED if is_failing else max(map(_mark_now, tracks), key=_WORST_LAST.index)
                if mark != Mark.ABSENT:
                    marks[mark] += 1
                    tests.append(ListedTest(test_id, tracks[0][1].name, tracks[0][1].suite, MARKS[mark].tone))
            passing, failing = sum(marks[mark] for mark in PASSES), marks[Mark.FAILED]
            tests.sort(key=lambda test: test.tone != "f")
            self._standings[name] = RollUp(passing, failing, len(tests) - passing - failing), tests
        return self._standings[name]

    def _grids(self, name: str, tests: list[ListedTest]) -> list[TestGrid]:
        """One for each branch."""
        tracks, grids = self._tracks.get(name, {}), []
        for branch in dict.fromkeys(stream.stream.branch for own in tracks.values() for stream, _ in own):
            own = {test: [pair for pair in tracks[test.id] if pair[0].stream.branch == branch] for test in tests}
            troubles = {test: _troubles(pairs) for test, pairs in own.items() if pairs}
            shown = [test for test, trouble in troubles.items() if trouble or len(troubles) <= MOST_QUIET_GRID_ROWS]
            shown = sorted(shown, key=lambda test: (test.tone != "f", -troubles[test]))[:MOST_GRID_ROWS]
            streams = {stream.stream for test in shown for stream, _ in own[test]}
            if ids := {build.build_id for stream in streams for build in self._trends.streams[stream]}:
                windows = {stream.stream: stream.window for test in shown for stream, _ in own[test]}
                builds = latest_builds({run.build_id for window in windows.values() for run in window}, self._history)
                head = grid_head(builds, len(ids), self._today.year, self._links, self._trends.zone)
                columns = [build.id for build in builds]
                grids.append(TestGrid(branch, head, [self._row(test, own[test], columns) for test in shown]))
        return grids

    def _row(self, test: ListedTest, tracks: Tracks, columns: Sequence[str]) -> TestRow:
        """Each square has the test's worst result in the build, and opens the run that had it."""
        worst: dict[str, tuple[str, JudgedRun]] = {}
        for stream, track in tracks:
            for mark, run in zip(track.marks, stream.window, strict=True):
                if _WORST_LAST.index(mark) > _WORST_LAST.index(worst.get(run.build_id, (Mark.ABSENT,))[0]):
                    worst[run.build_id] = (mark, run)
        cells = [self._cell(test, *worst[build], len(tracks) > 1) if build in worst else NO_RUN for build in columns]
        is_stale = any(track.stale for _, track in tracks)
        return TestRow(test, "Not run since it was edited" if is_stale else "", cells)

    def _cell(self, test: ListedTest, mark: str, run: JudgedRun, name_stream: bool) -> Cell:
        word, tone = MARKS[mark]
        run = self._shard_with(test.id, mark, run)
        where = f" in {stream_name(run.stream)}" if name_stream and mark != Mark.PASSED else ""
        # The page of an older run has evidence only for its failures.
        is_listed = mark == Mark.FAILED or run.ref.id in self._full_runs
        url = self._links.test_in_run(run.ref.id, test.id) if is_listed else self._links.run(run.ref.id)
        return Cell(tone, f"{run.ref.label}: {word}{where}", url)

    def _shard_with(self, test_id: str, mark: str, run: JudgedRun) -> JudgedRun:
        """A stream's window has one run for each build, but another shard may hold the test."""
        if run.ref.id not in self._shards:
            own = [each for each in self._history.build(run.build_id).runs if each.stream == run.stream]
            self._shards[run.ref.id] = [(each, each.outcomes.marks) for each in own] if len(own) > 1 else []
        number = self._history.number_of(test_id) or 0
        return next((each for each, marks in self._shards[run.ref.id] if mark_in(marks, number) == mark), run)


def _mark_now(pair: tuple[StreamHealth, TestTrack]) -> str:
    """What an incomplete run lacks was not checked; what a complete one lacks was removed."""
    stream, track = pair
    return Mark.NOT_RUN if track.now is Mark.ABSENT and not stream.window[-1].is_complete else track.now


def _troubles(tracks: Tracks) -> int:
    return sum(
        2 * track.marks.count(Mark.FAILED) + track.marks.count(Mark.RETRIED) + track.stale for _, track in tracks
    )
