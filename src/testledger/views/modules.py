"""Modules: the list of all, and each one's trend and test-by-run grid."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.model import JudgedRun, StreamHealth, TestTrack
from testledger.model.wording import count, day, duration
from testledger.settings import Settings
from testledger.views import heat
from testledger.views.charts import Chart, Trends
from testledger.views.labels import MARKS, stream_name
from testledger.views.links import Links, history_anchor
from testledger.views.test_list import Square

MOST_GRID_ROWS = 1000
MOST_QUIET_GRID_ROWS = 40  # A larger module lists its always-green tests below the grid.


class ModuleTable(NamedTuple):
    stream: str
    first_day: str
    last_day: str
    strip: list[Square]
    rows: list[heat.HeatRow]


class GridRow(NamedTuple):
    anchor: str
    name: str
    suite: str
    tone: str
    note: str
    time: str
    cells: list[Square]


class ModuleHistory(NamedTuple):
    """One module in one stream."""

    stream: str
    now: heat.RollUp
    first_day: str
    last_day: str
    strip: list[Square]
    charts: list[Chart]
    grid: list[GridRow]  # Tests with something to show, the worst first.
    others: list[tuple[str, list[GridRow]]]  # By suite, without cells.
    other_tests: int
    others_all_passed: bool


class StreamModules:
    """The modules of one stream of the default branch."""

    def __init__(self, health: StreamHealth, history: History, settings: Settings) -> None:
        self._owners = {module: ", ".join(owners) for module, owners in history.module_owners.items()}
        self._health, self._settings = health, settings
        self._now = heat.roll_ups(health.window[-1], health.tests)
        self._days = [day(health.window[end].ref.started, settings.zone) for end in (0, -1)]
        self.names = heat.worst_first(health.window, self._now)
        self.tracks: dict[str, list[TestTrack]] = {name: [] for name in self.names}
        for track in health.tests:
            self.tracks.setdefault(track.module, []).append(track)

    def table(self, links: Links) -> ModuleTable:
        window = self._health.window
        rows = heat.heat_rows(self.names, window, self._now, self._owners.get, links)
        first, last = self._days
        return ModuleTable(stream_name(self._health.stream), first, last, heat.verdict_strip(window, links), rows)

    def history(self, name: str, links: Links) -> ModuleHistory:
        window, tracks = self._health.window, self.tracks[name]
        eventful = sorted((track for track in tracks if track.marks.strip("p-") or track.now != "p"), key=_worst_first)
        in_grid = sorted(tracks, key=_worst_first) if len(tracks) <= MOST_QUIET_GRID_ROWS else eventful[:MOST_GRID_ROWS]
        gridded = {track.id for track in in_grid}
        by_suite: dict[str, list[GridRow]] = {}
        for track in tracks:
            if track.id not in gridded:
                by_suite.setdefault(track.suite, []).append(self._row(track, []))
        trends = Trends(window, links, self._settings.zone)
        charts = [
            trends.failures(lambda run: run.modules[name].failed if name in run.modules else None),
            trends.duration(lambda run: run.modules[name].duration if name in run.modules else None),
        ]
        return ModuleHistory(
            stream=stream_name(self._health.stream),
            now=self._now.get(name, heat.RollUp()),
            first_day=self._days[0],
            last_day=self._days[1],
            strip=heat.verdict_strip(window, links),
            charts=[chart for chart in charts if chart],
            grid=[self._row(track, _cells(track, window, links)) for track in in_grid],
            others=list(by_suite.items()),
            other_tests=len(tracks) - len(in_grid),
            others_all_passed=len(eventful) == len(in_grid),
        )

    def _row(self, track: TestTrack, cells: list[Square]) -> GridRow:
        if track.stale:
            note = "Not run since it was edited"
        elif cells:
            note = ""
        else:
            passes = track.marks.count("p")
            note = f"{passes} of {count(len(track.marks) - track.marks.count('-'), 'run')} passed"
        anchor = history_anchor(self._health.stream, track.id)
        return GridRow(anchor, track.name, track.suite, MARKS[track.now].tone, note, duration(track.duration), cells)


def _worst_first(track: TestTrack) -> tuple[bool, int, int]:
    return track.now != "f", -track.marks.count("f"), -track.marks.count("r")


def _cells(track: TestTrack, window: Sequence[JudgedRun], links: Links) -> list[Square]:
    cells, position = [], 0
    for mark, group in groupby(track.marks):
        word, tone = MARKS[mark]
        runs = window[position : position + len(list(group))]
        if mark in "p-":
            cells.append(Square(tone, len(runs)))
        else:
            cells += [
                Square(tone, 1, f"{run.ref.label}: {word}", links.run(run.info.id) if mark in "fr" else "")
                for run in runs
            ]
        position += len(runs)
    return cells
