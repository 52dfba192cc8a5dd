"""The paged lists: runs, and the verdict timeline."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

from testledger.history.load import History
from testledger.history.model import JudgedRun
from testledger.site.build_pages import build_keys, write_build_pages
from testledger.site.data import builds_json, runs_json
from testledger.site.pages import Pages
from testledger.site.scripts import data_script
from testledger.views.links import FROM_ROOT
from testledger.views.paging import Page, from_the_oldest
from testledger.views.run_line import by_day, run_line

RUNS_PER_PAGE = 100
_SHOWN = attrgetter("info", "ref", "stream", "totals", "duration", "verdict", "reason", "partial")


def write_run_lists(pages: Pages, history: History) -> None:
    write_build_pages(pages, history, build_keys(pages, history))
    pages.folder.write("data/runs.json", runs_json(reversed(history.runs)))
    pages.folder.write("data/builds.json", builds_json(reversed(history.builds)))
    runs, verdicts = (from_the_oldest(history.runs, name, RUNS_PER_PAGE) for name in ("runs", "verdicts"))
    for page, timeline in zip(runs, verdicts, strict=True):
        shown = list(map(_SHOWN, page.entries))
        older = [] if page.newer else [other.name for other in runs[1:]]
        key = pages.key(shown, page.newer, older, history.default_branch)
        pages.folder.write_group(page.name, key, partial(_files, pages, page, timeline, older))


def _files(
    pages: Pages, page: Page[JudgedRun], timeline: Page[JudgedRun], older: list[str]
) -> Iterator[tuple[str, bytes]]:
    lines = [run_line(run, FROM_ROOT, pages.settings) for run in page.entries]
    yield pages.render(f"{page.name}.html", "runs.html", "runs", page=page, lines=lines, older=older)
    yield pages.render(f"{timeline.name}.html", "verdicts.html", "verdicts", page=timeline, days=by_day(lines))
    if page.newer:
        # With scripts, the first page fetches these to filter the whole history.
        rows = pages.renderer.render("site/run-rows.html", lines=lines).decode()
        yield f"assets/{page.name}.js", data_script(page.name, rows)
