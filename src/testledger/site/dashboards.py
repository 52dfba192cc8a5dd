"""The dashboards, the module pages and their data."""

from collections.abc import Mapping
from functools import partial

import msgspec

from testledger.history.headline import Headline
from testledger.history.history import History
from testledger.history.model import FlakyTest, JudgedRun, Slowdown, StreamHealth
from testledger.model import Stream
from testledger.progress import Progress
from testledger.site.data import json_document
from testledger.site.folder import Files
from testledger.site.pages import Pages
from testledger.views.dashboard import branch_dashboard, on_default_branch, runs_by_stream, site_dashboard
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.modules import StreamModules
from testledger.views.picker import picker


def write_dashboards(pages: Pages, history: History, health: Mapping[Stream, StreamHealth]) -> None:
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
    headline = history.headline([each.stream for each in main])
    pages.folder.write("data/health.json", health_json(history, headline, main))


def _branch_file(pages: Pages, health: StreamHealth, runs: list[JudgedRun], default_branch: str) -> Files:
    dashboard = branch_dashboard(health, runs, FROM_FOLDER, pages.settings)
    path = FROM_ROOT.stream(health.stream)
    return [pages.render(path, "branch.html", "dashboard", dashboard=dashboard, default_branch=default_branch)]


def write_module_pages(
    pages: Pages, history: History, health: Mapping[Stream, StreamHealth], progress: Progress
) -> None:
    streams = on_default_branch(health)
    by_stream = [StreamModules(health, history, pages.settings) for health in streams]
    # Every module that was ever seen has a page, since old runs' pages link to it.
    names = sorted(set[str]().union(*(run.modules for run in history.runs), *(each.tracks for each in by_stream)))
    for name in progress.track(names, "Writing module pages"):
        histories = [each.history(name, FROM_FOLDER) for each in by_stream if name in each.tracks]
        context = {"name": name, "owner": ", ".join(history.module_owners.get(name, ())), "histories": histories}
        pages.write(FROM_ROOT.module(name), "module.html", "modules", **context)
    pages.write("modules.html", "modules.html", "modules", tables=[each.table(FROM_ROOT) for each in by_stream])


def health_json(history: History, headline: Headline, streams: list[StreamHealth]) -> bytes:
    return json_document(
        {
            "headline": headline.text,
            "trend": headline.trend,
            "reason": headline.reason,
            "this_period": headline.now,
            "last_period": headline.before,
            "flaky": [_with_first_stream(test) for test in history.flaky],
            "slower": [_with_first_stream(slowdown) for slowdown in history.slower],
            "pending": [_in_stream(check, health) for health in streams for check in health.pending],
            "stale": [
                {"id": test.id, "name": test.name, "module": test.module, "stream": health.stream}
                for health in streams
                for test in health.tests
                if test.stale
            ],
        }
    )


def _with_first_stream(finding: FlakyTest | Slowdown) -> dict[str, object]:
    return msgspec.structs.asdict(finding) | {"stream": finding.streams[0]}


def _in_stream(finding: msgspec.Struct, health: StreamHealth) -> dict[str, object]:
    return msgspec.structs.asdict(finding) | {"stream": health.stream}
