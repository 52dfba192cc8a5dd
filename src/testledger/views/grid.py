"""Streams by builds: which kind of test failed where, and in which build it began."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, tzinfo
from typing import NamedTuple

from testledger.history.headline import RETIRED_AFTER
from testledger.history.history import History
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.history.stream_builds import StreamBuild, Streams
from testledger.model import Stream
from testledger.model.periods import WEEK, Period, day_of
from testledger.model.wording import count, short_date
from testledger.views.labels import VERDICTS, Label, stream_name
from testledger.views.links import Links

BUILDS_IN_GRID = 30
MODULES_IN_GRID = 8
_COLUMNS_PER_DATE = 5


class Cell(NamedTuple):
    """A square of a grid or heat map."""

    tone: str
    title: str = ""
    url: str = ""
    text: str = ""


NO_RUN = Cell("a")


class GridHead(NamedTuple):
    cells: list[Cell]  # One for each build, oldest first.
    dates: list[str]  # Above some of them.
    extent: str  # "latest 30 of 236 builds"


class StreamRow(NamedTuple):
    name: str
    url: str
    cells: list[Cell]
    now: Label
    latest_url: str


class ModuleRow(NamedTuple):
    name: str
    cells: list[Cell]


class BranchGrid(NamedTuple):
    branch: str
    head: GridHead
    rows: list[StreamRow]
    modules: list[ModuleRow]  # Of a stream that is shown alone: those that failed in these builds.
    more_modules: int


class BuildGrid(NamedTuple):
    branches: list[BranchGrid]
    retired: list[StreamRow]  # Stopped long ago. They have no cells.

    @property
    def rows(self) -> list[StreamRow]:
        return [*branch.rows for branch in self.branches]

    @property
    def key(self) -> list[Label]:
        """The colours that it has."""
        tones = {cell.tone for cell in self._cells()}
        return [label for label in (*VERDICTS.values(), Label("Partial", "n")) if label.tone in tones]

    @property
    def has_numbers(self) -> bool:
        return any(cell.text for cell in self._cells())

    def _cells(self) -> list[Cell]:
        return [*branch.head.cells for branch in self.branches] + [*row.cells for row in self.rows]


def build_grid(streams: Streams, period: Period, history: History, links: Links, zone: tzinfo) -> BuildGrid:
    """Of the latest builds in the period. `streams` hold none after it."""
    by_branch: dict[str, dict[Stream, Sequence[StreamBuild]]] = {}
    retired = []
    for stream, builds in streams.items():
        if history.is_stopped(stream) and period.last - builds[-1].day > RETIRED_AFTER and len(streams) > 1:
            row = _stream_row(stream, builds, [], period.last, history, links)
            retired.append(row._replace(name=stream_name(stream, with_branch=True)))
        else:
            by_branch.setdefault(stream.branch, {})[stream] = builds
    grids = []
    for branch, own in by_branch.items():
        ids = dict.fromkeys(build.build_id for builds in own.values() for build in builds if build.day in period)
        columns = latest_builds(ids, history)
        recent = [{build.build_id: build for build in builds[-2 * BUILDS_IN_GRID :]} for builds in own.values()]
        rows = [
            _stream_row(stream, builds, [by_id.get(column.id) for column in columns], period.last, history, links)
            for (stream, builds), by_id in zip(own.items(), recent, strict=True)
        ]
        modules = _module_rows([recent[0].get(each.id) for each in columns], links) if len(streams) == 1 else []
        head = grid_head(columns, len(ids), period.last.year, links, zone)
        grids.append(BranchGrid(branch, head, rows, modules[:MODULES_IN_GRID], len(modules[MODULES_IN_GRID:])))
    return BuildGrid(grids, retired)


def latest_builds(ids: Iterable[str], history: History) -> list[JudgedBuild]:
    return sorted(map(history.build, ids), key=lambda build: (build.started, build.id))[-BUILDS_IN_GRID:]


def grid_head(builds: Sequence[JudgedBuild], total: int, this_year: int, links: Links, zone: tzinfo) -> GridHead:
    days = [short_date(day_of(build.started, zone), this_year) for build in builds]
    cells = []
    for build, day in zip(builds, days, strict=True):
        word, tone = VERDICTS[build.verdict]
        cells.append(Cell(tone, f"Build {build.label}, {day}: {word}", links.build(build.id)))
    # Counted from the right, so that the latest build always has its date.
    dates = [day if (len(days) - 1 - at) % _COLUMNS_PER_DATE == 0 else "" for at, day in enumerate(days)]
    extent = count(total, "build") if total == len(builds) else f"latest {len(builds)} of {total:,} builds"
    return GridHead(cells, dates, extent)


def _stream_row(
    stream: Stream,
    builds: Sequence[StreamBuild],
    shown: Sequence[StreamBuild | None],
    today: date,
    history: History,
    links: Links,
) -> StreamRow:
    cells = [_run_cell(build, today.year, links) if build else NO_RUN for build in shown]
    now, last_day = _standing(builds[-1]), short_date(builds[-1].day, today.year)
    if history.is_stopped(stream) and builds[-1].runs[-1].ref == history.runs_by_stream[stream][-1].ref:
        now = Label(f"Stopped {last_day}", "n")
    elif (today - builds[-1].day).days >= WEEK:
        now = now._replace(word=f"{now.word} on {last_day}")
    return StreamRow(stream_name(stream), links.stream(stream), cells, now, links.run(builds[-1].worst_run.ref.id))


def _standing(latest: StreamBuild) -> Label:
    word, tone = VERDICTS[latest.worst_run.verdict]
    if tone == "c":
        return Label(word, tone)
    if latest.failed:
        return Label(f"{latest.failed:,} failing" + ("" if latest.is_complete else ", partial"), tone)
    if not latest.is_complete:
        return Label("Partial" if latest.worst_run.partial else word, "n")
    return Label(f"{latest.totals.passed:,} passing", "p" if latest.totals.passed else "u")


def _run_cell(build: StreamBuild, this_year: int, links: Links) -> Cell:
    run, failed = build.worst_run, build.failed
    word, tone = VERDICTS[run.verdict]
    if run.partial:
        word, tone = (f"{word}, partial", tone) if failed or tone != "p" else ("Partial", "n")
    label, day = run.ref.label, short_date(build.day, this_year)
    title = f"{label}{'' if label.startswith(day) else f', {day}'}: {word}" + (f", {failed:,} failed" if failed else "")
    return Cell(tone, title, links.run(run.ref.id), _brief(failed) if tone != "c" else "")


def _module_rows(builds: Sequence[StreamBuild | None], links: Links) -> list[ModuleRow]:
    """The one whose own tests failed last comes first."""
    last: dict[str, int] = {}
    failures: Counter[str] = Counter()
    for at, build in enumerate(builds):
        for name, totals in (item for run in _runs(build) if run.totals.failed for item in run.modules.items()):
            if totals.failed:
                failures[name] += totals.failed
                is_own = totals.failed > totals.environment_errors or at == len(builds) - 1
                last[name] = at if is_own else last.get(name, -1)
    names = sorted(failures, key=lambda name: (-last[name], -failures[name], name))
    return [
        ModuleRow(name, [_module_cell(name, build, links) for build in builds] if at < MODULES_IN_GRID else [])
        for at, name in enumerate(names)
    ]


def _module_cell(name: str, build: StreamBuild | None, links: Links) -> Cell:
    found = [(run.modules[name], run) for run in _runs(build) if name in run.modules]
    if not found:
        return NO_RUN
    failed = sum(totals.failed for totals, _ in found)
    if not failed:
        return Cell("p" if any(totals.passed for totals, _ in found) else "s")
    outages, flakes = sum(each.environment_errors for each, _ in found), sum(each.flaky_failures for each, _ in found)
    word, tone = VERDICTS["feature_bug" if failed > outages + flakes else "environment_error" if outages else "flaky"]
    _, run = max(found, key=lambda pair: pair[0].failed)
    return Cell(tone, f"{run.ref.label}: {word}, {failed:,} failed", links.run(run.ref.id), _brief(failed))


def _runs(build: StreamBuild | None) -> list[JudgedRun]:
    return build.runs if build else []


def _brief(number: int) -> str:
    return "" if not number else str(number) if number < 1000 else f"{number // 1000}k"
