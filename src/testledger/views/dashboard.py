"""What is broken now, and whether things are getting better: the site's first page, a stream's page and the digest."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, tzinfo
from typing import NamedTuple

from testledger.history.headline import Headline, headline_of
from testledger.history.history import History
from testledger.history.model import JudgedRun, StreamHealth
from testledger.history.stream_builds import stream_builds
from testledger.history.trends import Trends
from testledger.model import Stream
from testledger.model.periods import WEEK, Period
from testledger.views.figures import Figure, figure_set
from testledger.views.grid import BuildGrid, StreamRow, build_grid
from testledger.views.heat import ModuleName, ModuleTrends, Mover
from testledger.views.labels import VERDICTS, Label, stream_name
from testledger.views.links import Links
from testledger.views.periods import PeriodPanel, basis_of, choosable_periods, product_charts
from testledger.views.watchlist import Item, ItemList, Watchlist

ITEMS_ON_SITE = 3
ITEMS_IN_DIGEST = 6
MODULES_IN_HEAT_MAP = 12
BRANCHES_IN_MENU = 30
MOST_GROUPS = 8
_MOST_URGENT_FIRST = "cfenrup"
_STATE_TONES = {"crashed": "c", "failing": "f", "flaky": "r", "passing": "p"}


class Lead(NamedTuple):
    """The headline as it is shown."""

    text: str
    reason: str
    tone: str
    url: str = ""
    link_text: str = ""


class Dashboard(NamedTuple):
    headline: Lead
    grid: BuildGrid
    links: Links
    scope: str = ""  # What it was narrowed to, if it was.
    period: str = ""
    basis: str = ""
    figures: Sequence[Figure] = ()
    modules: Mapping[str, ModuleName] = {}  # Those that the grid names.
    lists: Sequence[ItemList] = ()
    items_shown: int = ITEMS_ON_SITE
    panels: Sequence[PeriodPanel] = ()

    def most_urgent(self, most: int) -> list[StreamRow]:
        """For mail and Markdown, which have room for only some streams."""
        several = len(self.grid.branches) > 1
        rows = [
            row._replace(name=f"{row.name} · {branch.branch}") if several else row
            for branch in self.grid.branches
            for row in branch.rows
        ]
        return sorted(rows, key=lambda row: _MOST_URGENT_FIRST.index(row.now.tone))[:most]

    @property
    def summary_lists(self) -> list[ItemList]:
        """For mail and Markdown, which cannot fold a list or draw a heat map."""
        lists = list(self.lists)
        for heat_map in filter(None, (panel.heat_map for panel in self.panels)):
            lists.append(_mover_list("Modules that declined", heat_map.declined, heat_map.more_declined))
            lists.append(_mover_list("Modules that improved", heat_map.improved, heat_map.more_improved))
        return [each._replace(items=each.items[: self.items_shown]) for each in lists if each.total]


class Choice(NamedTuple):
    name: str
    tone: str
    url: str


class StreamGroup(NamedTuple):
    """The streams of one branch or one kind, which have a dashboard together."""

    name: str
    key: Stream  # With "*" for what its streams differ in. It gives the page its URL.
    streams: list[Stream]


class ChoiceMenu(NamedTuple):
    title: str
    choices: list[Choice]
    total: int


def latest_week(trends: Trends, today: date) -> Headline:
    return headline_of(trends, Period.ending(today, WEEK))


def site_dashboard(
    trends: Trends, headline: Headline, health: Mapping[Stream, StreamHealth], links: Links, scope: str = ""
) -> Dashboard:
    """With a panel for each period that ends where the headline's does."""
    whole, modules = Period(trends.first_day, headline.period.last), ModuleTrends(trends, headline, links)
    panels = [
        _panel(trends, modules, period, choices, links)
        for period, choices in choosable_periods(whole.first, whole.last).items()
    ]
    lists = Watchlist(trends, headline.period, links, ITEMS_ON_SITE).lists(health, with_fixed=False)
    return _dashboard(trends, headline, modules, whole, links)._replace(scope=scope, lists=lists, panels=panels)


def period_dashboard(
    trends: Trends, period: Period, health: Mapping[Stream, StreamHealth], links: Links, scope: str
) -> Dashboard:
    headline = headline_of(trends, period)
    modules = ModuleTrends(trends, headline, links)
    drawn = Period(max(period.first, trends.first_day), period.last)
    return _dashboard(trends, headline, modules, period, links)._replace(
        scope=scope,
        lists=Watchlist(trends, period, links, ITEMS_IN_DIGEST).lists(health, with_fixed=True),
        items_shown=ITEMS_IN_DIGEST,
        panels=[_panel(trends, modules, drawn, [], links)] if headline.now.runs else [],
    )


def branch_dashboard(runs: Sequence[JudgedRun], history: History, links: Links, zone: tzinfo) -> Dashboard:
    """Of a stream that has no bugs or trends, such as a pull request's."""
    builds = stream_builds(runs, zone)
    latest, stream = builds[-1].worst_run, runs[0].stream
    verdict = VERDICTS[latest.verdict]
    if latest.partial and verdict.tone == "p":
        verdict = Label("Partial", "n")
    lead = Lead(
        f"{stream.branch}: {verdict.word}", latest.reason, verdict.tone, links.run(latest.ref.id), "Open the run"
    )
    grid = build_grid({stream: builds}, Period(builds[0].day, builds[-1].day), history, links, zone)
    names = (row.name for branch in grid.branches for row in branch.modules)
    modules = {name: ModuleName(name, "", [], 0, "", None) for name in names}
    return Dashboard(lead, grid, links, stream_name(stream, with_branch=True), modules=modules)


def _dashboard(trends: Trends, headline: Headline, modules: ModuleTrends, shown: Period, links: Links) -> Dashboard:
    streams = {stream: builds for stream in trends.streams if (builds := trends.until(stream, shown.last))}
    grid = build_grid(streams, shown, trends.history, links, trends.zone)
    return Dashboard(
        headline=lead_of(headline, links),
        grid=grid,
        links=links,
        period=headline.period.label(),
        basis=basis_of(trends, headline.period),
        figures=figure_set(trends, headline.period),
        modules={row.name: modules.name(row.name) for branch in grid.branches for row in branch.modules},
    )


def _panel(trends: Trends, modules: ModuleTrends, period: Period, choices: list[str], links: Links) -> PeriodPanel:
    heat_map = modules.heat_map(period, MODULES_IN_HEAT_MAP, f"#{choices[0]}" if choices else "")
    return PeriodPanel(choices, basis_of(trends, period), product_charts(trends, period, links), heat_map)


def _mover_list(title: str, movers: list[Mover], more: int) -> ItemList:
    items = [
        Item(module.name, module.url, "", f"{before} → {now}", ", ".join(owner.name for owner in module.owners))
        for module, before, now in movers
    ]
    return ItemList(title, items, len(items) + more)


def lead_of(headline: Headline, links: Links) -> Lead:
    """Green only if all is checked and passes, and the period is known to be no worse."""
    tone = _STATE_TONES.get(headline.state, "n")
    if headline.state == "passing":
        tone = {"worse": "r down", "unknown": "s passing", "better": "p up", "steady": "p"}[headline.trend]
    elif headline.state == "failing":
        tone += {"worse": " down", "better": " up"}.get(headline.trend, "")
    lead = Lead(headline.text, headline.reason, tone)
    if headline.run_id:
        return lead._replace(url=links.run(headline.run_id), link_text="Open the run")
    return lead._replace(url=links.bug(headline.bug_id), link_text="See the bug") if headline.bug_id else lead


def badge_of(headline: Headline) -> Label:
    """The headline in a word or two, in its colour."""
    word: str = headline.state
    if headline.state in ("failing", "flaky"):
        word = f"{len(headline.failing):,} {headline.state}"
    elif headline.state == "passing" and headline.trend == "worse":
        word = "passing again"
    return Label(word, lead_of(headline, Links(None)).tone[0])


def stream_groups(streams: Collection[Stream]) -> list[StreamGroup]:
    """Those that are more than one stream and less than all."""
    by_key: dict[Stream, list[Stream]] = defaultdict(list)
    for stream in streams:
        by_key[Stream("*", "*", stream.branch)].append(stream)
    branches = len(by_key)
    for stream in streams:
        by_key[Stream(stream.kind, "*", stream.branch)].append(stream)
    groups: dict[tuple[Stream, ...], StreamGroup] = {}
    for key, own in by_key.items():
        kind = "" if key.kind == "*" else key.kind or "Tests"
        name = " · ".join(filter(None, (kind, key.branch if branches > 1 else "")))
        if 1 < len(own) < len(streams):
            groups.setdefault(tuple(own), StreamGroup(name, key, own))
    return list(groups.values())[:MOST_GROUPS]


def stream_menus(history: History, links: Links) -> list[ChoiceMenu]:
    """The ways from one dashboard to another."""
    runs, tracked = history.runs_by_stream, set(history.tracked_streams)

    def choice(stream: Stream) -> Choice:
        name = stream_name(stream, with_branch=stream.branch != history.default_branch)
        tone = "n" if history.is_stopped(stream) else VERDICTS[runs[stream][-1].verdict].tone
        return Choice(name, tone, links.stream(stream))

    streams = [choice(stream) for stream in history.tracked_streams if stream in runs]
    # Tags have the list of releases.
    side = [stream for stream in runs.keys() - tracked if not history.build(runs[stream][-1].build_id).tag]
    side.sort(key=lambda stream: (runs[stream][-1].ref.started, stream), reverse=True)
    menus = [
        ChoiceMenu("Streams", streams if len(streams) > 1 else [], len(streams)),
        ChoiceMenu("Other branches", [choice(stream) for stream in side[:BRANCHES_IN_MENU]], len(side)),
    ]
    return [menu for menu in menus if menu.choices]
