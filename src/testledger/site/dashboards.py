"""The dashboards, the module pages, the badge and the data behind them."""

from collections.abc import Mapping
from datetime import date
from functools import partial

from testledger.history.headline import Headline
from testledger.history.history import History
from testledger.history.model import JudgedRun, StreamHealth
from testledger.history.stream_builds import tracked_builds
from testledger.history.trends import Trends
from testledger.model import Stream
from testledger.model.periods import day_of
from testledger.progress import Progress
from testledger.site.folder import Files
from testledger.site.pages import Pages
from testledger.site.trend_data import trend_files
from testledger.views.dashboard import (
    ChoiceMenu,
    Dashboard,
    StreamGroup,
    badge_of,
    branch_dashboard,
    latest_week,
    site_dashboard,
    stream_groups,
    stream_menus,
)
from testledger.views.labels import stream_name
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.modules import ModuleFacts, ModulePages
from testledger.views.periods import CHOICES


def write_dashboards(pages: Pages, history: History, health: Mapping[Stream, StreamHealth], progress: Progress) -> None:
    zone = pages.settings.zone
    trends = Trends(history, tracked_builds(history, zone), zone)
    # Pages never read the clock, so every period ends on the day of the latest run.
    days = (day_of(run.ref.started, zone) for run in history.runs[-1:])
    headline = latest_week(trends, trends.last_day if trends.streams else next(days, date(1970, 1, 1)))
    modules = ModulePages(trends, headline, health, FROM_FOLDER, pages.settings.full_runs)
    _write_module_pages(pages, modules, bool(trends.streams), progress)
    _write_side_streams(pages, trends)
    groups = stream_groups(trends.streams)
    _write_tracked_streams(pages, trends, headline, groups, health)

    dashboard: Dashboard | None = None
    if trends.streams:
        dashboard = site_dashboard(trends, headline, health, FROM_ROOT)
    elif history.runs_by_stream:
        # A pull request's job often has no history of the default branch, and its own branch is then the news.
        latest = max(history.runs_by_stream.values(), key=lambda runs: runs[-1].ref.started)
        dashboard = branch_dashboard(latest, history, FROM_ROOT, zone)
    menus = stream_menus(history, FROM_ROOT)
    pages.folder.write(*_page(pages, "index.html", dashboard, groups, menus, damaged=len(history.damaged)))
    badge = pages.renderer.render("site/badge.svg", badge=badge_of(headline), headline=headline)
    for path, content in [("badge.svg", badge), *trend_files(trends, headline, health)]:
        pages.folder.write(path, content)


def _write_tracked_streams(
    pages: Pages, trends: Trends, headline: Headline, groups: list[StreamGroup], health: Mapping[Stream, StreamHealth]
) -> None:
    # Without the other branches, whose menu would change every stream's page with every pull request.
    menus = [menu for menu in stream_menus(trends.history, FROM_FOLDER) if menu.title == "Streams"]
    singles = [StreamGroup(stream_name(stream, with_branch=True), stream, [stream]) for stream in trends.streams]
    for name, key, streams in [*singles, *groups]:
        own, week = trends, headline
        if len(streams) < len(trends.streams):
            own = Trends(trends.history, {stream: trends.streams[stream] for stream in streams}, trends.zone)
            week = latest_week(own, headline.period.last)
        dashboard = site_dashboard(own, week, health, FROM_FOLDER, name)
        pages.folder.write(*_page(pages, FROM_ROOT.stream(key), dashboard, groups, menus))


def _write_side_streams(pages: Pages, trends: Trends) -> None:
    """There may be thousands, so each has only its grid, and is made again only when it has changed."""
    history = trends.history

    def side_file(path: str, runs: list[JudgedRun]) -> Files:
        return [_page(pages, path, branch_dashboard(runs, history, FROM_FOLDER, trends.zone), [], [])]

    for stream, runs in history.runs_by_stream.items():
        if stream not in trends.streams:
            path, builds = FROM_ROOT.stream(stream), [history.build(run.build_id) for run in runs]
            key = pages.key(runs, [(build.label, build.started, build.verdict) for build in builds])
            pages.folder.write_group(path, key, partial(side_file, path, runs))


def _page(
    pages: Pages,
    path: str,
    dashboard: Dashboard | None,
    groups: list[StreamGroup],
    menus: list[ChoiceMenu],
    damaged: int = 0,
) -> tuple[str, bytes]:
    context = {"dashboard": dashboard, "groups": groups, "menus": menus, "damaged": damaged, "choices": CHOICES}
    return pages.render(path, "dashboard.html", "dashboard", is_whole=path == "index.html", **context)


def _write_module_pages(pages: Pages, modules: ModulePages, has_trends: bool, progress: Progress) -> None:
    def module_file(path: str, facts: ModuleFacts) -> Files:
        return [pages.render(path, "module.html", "modules", page=modules.page(facts), choices=CHOICES)]

    for name in progress.track(modules.names, "Writing module pages"):
        path, facts = FROM_ROOT.module(name), modules.facts(name)
        if name in modules.live:
            pages.folder.replace_group(path, "", module_file(path, facts))
        else:
            pages.folder.write_group(path, pages.key(facts), partial(module_file, path, facts))
    panels, listed = modules.overview(FROM_ROOT) if has_trends else ([], [])
    pages.write("modules.html", "modules.html", "modules", panels=panels, modules=listed, choices=CHOICES)
