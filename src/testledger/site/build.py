"""The whole site, top to bottom."""

from collections.abc import Mapping, Sequence
from functools import partial

from testledger.archive import Archive
from testledger.history.load import History
from testledger.history.model import JudgedRun, StreamHealth
from testledger.model import Stream
from testledger.progress import Progress
from testledger.settings import Settings
from testledger.site import data, scripts
from testledger.site.bug_pages import write_bug_pages
from testledger.site.folder import Files, SiteFolder
from testledger.site.lists import write_run_lists
from testledger.site.pages import Pages
from testledger.site.run_pages import write_run_pages
from testledger.views.dashboard import branch_dashboard, on_default_branch, runs_by_stream, site_dashboard
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.modules import StreamModules
from testledger.views.picker import picker


def write_site(
    folder: SiteFolder,
    archive: Archive,
    history: History,
    health: Mapping[Stream, StreamHealth],
    settings: Settings,
    progress: Progress,
) -> None:
    pages = Pages(folder, settings)
    streams = on_default_branch(health)
    # Pages before the lists that link to them, so that a site being served has no dead link meanwhile.
    write_run_pages(pages, archive, history, progress)
    write_bug_pages(pages, history, progress)
    _write_modules(pages, history, streams, progress)
    write_run_lists(pages, history)
    _write_dashboards(pages, history, health)
    folder.write("assets/icon.svg", pages.renderer.render("site/icon.svg"))
    folder.write("assets/bugs.js", scripts.bug_menu(history, settings))
    folder.write("assets/search.js", scripts.search_index(history, streams))
    folder.write("data/runs.json", data.runs_json(reversed(history.runs)))
    folder.write("data/builds.json", data.builds_json(reversed(history.builds)))
    folder.write("data/bugs.json", data.bugs_json(history.bugs))
    folder.write(
        "data/health.json", data.health_json(history, history.headline([each.stream for each in streams]), streams)
    )


def _write_dashboards(pages: Pages, history: History, health: Mapping[Stream, StreamHealth]) -> None:
    settings, runs, main = pages.settings, runs_by_stream(history), on_default_branch(health)
    side = [each for each in health.values() if not each.window[-1].tracked]
    side.sort(key=lambda each: each.window[-1].ref.started, reverse=True)
    for each in side:
        key = pages.key(runs[each.stream], history.default_branch)
        make = partial(_branch_file, pages, each, runs[each.stream], history.default_branch)
        pages.folder.write_group(FROM_ROOT.stream(each.stream), key, make)
    # A pull request's job often has no history of the default branch, and its own branch is then the news.
    stand_in = branch_dashboard(side[0], runs[side[0].stream], FROM_ROOT, settings) if side and not main else None
    views = [(FROM_ROOT.stream(each.stream), FROM_FOLDER, [each], each.stream) for each in main]
    for path, links, shown_streams, current in [*views, ("index.html", FROM_ROOT, main, None)]:
        pages.write(
            path,
            "dashboard.html",
            "dashboard",
            dashboard=site_dashboard(history, shown_streams, runs, links, settings) if main else stand_in,
            picker=picker(main, side, current, links),
            current=current,
            default_branch=history.default_branch,
            damaged=len(history.damaged),
        )


def _branch_file(pages: Pages, health: StreamHealth, runs: list[JudgedRun], default_branch: str) -> Files:
    dashboard = branch_dashboard(health, runs, FROM_FOLDER, pages.settings)
    path = FROM_ROOT.stream(health.stream)
    return [pages.render(path, "branch.html", "dashboard", dashboard=dashboard, default_branch=default_branch)]


def _write_modules(pages: Pages, history: History, streams: Sequence[StreamHealth], progress: Progress) -> None:
    by_stream = [StreamModules(health, history, pages.settings) for health in streams]
    # Every module that was ever seen has a page, since old runs' pages link to it.
    names = sorted(set[str]().union(*(run.modules for run in history.runs), *(each.tracks for each in by_stream)))
    for name in progress.track(names, "Writing module pages"):
        histories = [each.history(name, FROM_FOLDER) for each in by_stream if name in each.tracks]
        context = {"name": name, "owner": ", ".join(history.module_owners.get(name, ())), "histories": histories}
        pages.write(FROM_ROOT.module(name), "module.html", "modules", **context)
    pages.write("modules.html", "modules.html", "modules", tables=[each.table(FROM_ROOT) for each in by_stream])
