"""The pages about tests: each test's history, and the lists of the flaky and the slowest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.model import StreamHealth
from testledger.model import Stream
from testledger.site.folder import Files
from testledger.site.pages import Pages
from testledger.views.charts import sparkline
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.test_history import Summary, TestHistories
from testledger.views.test_rankings import flaky_costs, slowest_tests, streams_in_brief

MOST_FLAKY = 500
MOST_SLOWDOWNS = 200
MOST_SLOWEST = 100
# The tests of a page share the first number, so that it stays small after an outage.
FAILURES_PER_PAGE = 8000
FAILURES_PER_TEST = range(3, 501)


class _TestPage(NamedTuple):
    """The tests that share a page, each with its anchor. The page shows only the one that the link names."""

    troubled: list[tuple[str, Summary]]
    steady: list[tuple[str, int, str]]  # With its number and name. A script draws the rest.
    moved: list[tuple[str, str, str]]  # With its name and its link of today.


def write_test_pages(
    pages: Pages, history: History, health: Mapping[Stream, StreamHealth], histories: TestHistories
) -> None:
    occurrence = cache(pages.renderer.macro("parts/test-history.html", "occurrence"))
    for path, page in _test_pages(history, histories).items():
        pages.folder.write_group(path, pages.key(page), partial(_page_file, pages, path, page, histories, occurrence))

    where = partial(streams_in_brief, default_branch=history.default_branch)

    flaky = flaky_costs(history)
    known = {summary.test.id: summary.known for summary in histories.summaries.values()}
    listed = {"tests": flaky[:MOST_FLAKY], "total": len(flaky), "known_issues": known}
    pages.write("flaky.html", "flaky.html", "tests", where=where, **listed)

    current = [health[stream] for stream in history.tracked_streams if not health[stream].stopped]
    slowest, timed = slowest_tests(history, current, MOST_SLOWEST)
    slowdowns = [(slowdown, sparkline(slowdown.durations, digits=0)) for slowdown in history.slower[:MOST_SLOWDOWNS]]
    listed = {"slowest": slowest, "timed": timed, "slowdowns": slowdowns, "total": len(history.slower)}
    pages.write("slowest.html", "slowest.html", "tests", where=where, **listed)


def _test_pages(history: History, histories: TestHistories) -> dict[str, _TestPage]:
    by_path: dict[str, _TestPage] = defaultdict(lambda: _TestPage([], [], []))
    for number, test in enumerate(history.tests):
        path, _, anchor = FROM_ROOT.test(test.id).partition("#")
        if summary := histories.summaries.get(number):
            by_path[path].troubled.append((anchor, summary))
        else:
            by_path[path].steady.append((anchor, number, test.full_name))
    for old_id, number in histories.old_ids:
        path, _, anchor = FROM_ROOT.test(old_id).partition("#")
        test = history.tests[number]
        by_path[path].moved.append((anchor, test.full_name, FROM_FOLDER.test(test.id)))
    return by_path


def _page_file(
    pages: Pages, path: str, page: _TestPage, histories: TestHistories, occurrence: Callable[..., str]
) -> Files:
    share = FAILURES_PER_PAGE // (len(page.troubled) or 1)
    most_failures = min(max(share, FAILURES_PER_TEST[0]), FAILURES_PER_TEST[-1])
    sections = [(anchor, histories.section(summary, most_failures)) for anchor, summary in page.troubled]
    context = {"sections": sections, "steady": page.steady, "moved": page.moved, "occurrence": occurrence}
    return [pages.render(path, "tests.html", "tests", **context)]
