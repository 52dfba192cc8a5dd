"""The files that the site has for one run. They are made one at a time, so that a large run is never held twice."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import msgspec
from markupsafe import Markup

from testledger.history.model import JudgedRun
from testledger.model import MaskedRun, TestResult
from testledger.render.run_html import RunHtml, size_of
from testledger.reports.report import StandaloneReport
from testledger.settings import Settings
from testledger.site.folder import Files
from testledger.site.pages import Frame, data_script
from testledger.views.attachments import SiteFiles
from testledger.views.links import FROM_FOLDER, FROM_ROOT, Links, anchor, slug
from testledger.views.run import RunView
from testledger.views.test_list import FinderIndex, ModuleList, Row

# With these limits no page passes 5 MB. The first page has a share for each of its sections.
FAILURES_PER_PAGE = 250
FAILURES_PER_LATER_PAGE = 1000
TESTS_PER_PAGE = 5000
LARGEST_EVIDENCE = 500_000
FIRST_PAGE_SHARE = 1_200_000
LATER_PAGE_BYTES = 2_000_000
ROW_MARKUP = 200
REPORT_MEGABYTES = 5.0
MOST_SQUARES = 20_000
MOST_LINKED_SQUARES = 2000
MOST_MODULES = 1000
FEWEST_MODULES = 10  # An old run lists those with failures, and others only to reach this number.
MOST_SIGNPOSTS = 3000
FEWEST_FAILURES_TO_FIND = 10

type Rendered = tuple[TestResult, Markup]


class LaterPage(NamedTuple):
    url: str
    title: str


class Finder(NamedTuple):
    index_path: str
    failures_only: bool
    has_tags: bool


class SiteRunHtml(RunHtml):
    def evidence(self, test: TestResult, test_anchor: str) -> Markup:
        """A test with thousands of steps would fill a page by itself, so all but its error goes into a file."""
        html = super().evidence(test, test_anchor)
        if size_of(html) <= LARGEST_EVIDENCE:
            return html
        whole = msgspec.json.format(msgspec.json.encode(_without_bytes(test))).decode()
        brief = TestResult(test.name, test.status, id=test.id, message=test.message, trace=test.trace)
        return super().evidence(msgspec.structs.replace(brief, output=whole), test_anchor)


def _without_bytes(test: TestResult) -> object:
    def strip(value: object) -> object:
        if isinstance(value, dict):
            return {key: strip(each) for key, each in value.items() if not isinstance(each, bytes)}
        return list(map(strip, value)) if isinstance(value, list | tuple) else value

    return strip(msgspec.to_builtins(test, builtin_types=(bytes,)))


class RunSiteFiles:
    """The run's page, later pages of failures and tests, the finder's index, the report, and the files they link to."""

    def __init__(self, frame: Frame, run: MaskedRun, judged: JudgedRun, *, full: bool, version: str) -> None:
        """`version` changes when the finder's index does, so that no browser keeps an old one."""
        self._frame, self._id, self._full = frame, judged.info.id, full
        self._view = RunView(run, judged, FROM_FOLDER, frame.settings, frame.owners)
        self._files = SiteFiles()
        self._html = SiteRunHtml(self._view, frame.renderer, self._files, anchors=True)
        self._urls: dict[str, str] = {}  # Of the tests whose evidence is not in the list.
        self._later_pages: list[LaterPage] = []
        self._index = FinderIndex(self._view.failures.newly_failing)
        self._index_path = f"finder/{slug(self._id)}.js"
        self._finder = None
        findable = run.tests if full else self._view.failures.in_order
        if len(findable) >= (1 if full else FEWEST_FAILURES_TO_FIND):
            self._finder = Finder(f"{self._index_path}?v={version}", not full, any(test.tags for test in findable))

    def all(self, *, thinned: bool) -> Files:
        view, html = self._view, self._html
        rendered = ((test, html.failure(test)) for test in view.failures.by_priority[:FAILURES_PER_PAGE])
        failures = next(_in_pages(rendered, _html_size, FAILURES_PER_PAGE, FIRST_PAGE_SHARE), [])
        rendered = ((test, html.featured(test)) for section in view.featured for test in section.tests)
        featured = next(_in_pages(rendered, _html_size, FAILURES_PER_PAGE, LARGEST_EVIDENCE), [])
        test_html = {test.id: each for test, each in failures + featured}
        self._place(failures + featured, FROM_FOLDER.run(self._id))
        yield from self._later_failure_pages()
        lists: list[ModuleList] = []
        if self._full:
            yield from self._list_pages(lists)
        yield from self._first_page(test_html, [test.id for test, _ in failures], lists, thinned)
        if self._finder:
            yield self._index_path, data_script("tests", self._index.value())
        if self._full:
            yield FROM_ROOT.report(self._id), self._report()

    def _place(self, tests: Iterable[Rendered], page: str) -> None:
        for test, _ in tests:
            test_anchor = anchor(test.id)
            self._urls[test.id] = f"{page}#{test_anchor}"
            if self._finder and (self._full or self._view.failures.has(test)):
                self._index.add(test, self._view.modules.of(test), page, test_anchor)

    def _later_failure_pages(self) -> Files:
        failures = self._view.failures
        rendered = ((test, self._html.failure(test)) for test in failures.in_order if test.id not in self._urls)
        pages = _in_pages(rendered, _html_size, FAILURES_PER_LATER_PAGE, LATER_PAGE_BYTES)
        for number, (tests, following) in enumerate(pairwise(chain(pages, [[]])), start=2):
            self._place(tests, FROM_FOLDER.run(self._id, f"failures-{number}"))
            test_html = {test.id: each for test, each in tests}
            title, cards = f"Failures, page {number}", failures.cards(test_html)
            yield from self._later_page("failures", number, bool(following), title, cards=cards, test_html=test_html)

    def _list_pages(self, on_first_page: list[ModuleList]) -> Files:
        """A short list goes into `on_first_page` instead."""
        rows = (
            (module, test, row)
            for module, tests in self._view.tests_by_module.items()
            for test, row in zip(tests, self._html.rows(tests, self._urls), strict=True)
        )
        pages = _in_pages(rows, _row_size, TESTS_PER_PAGE, LATER_PAGE_BYTES)
        for number, (listed, following) in enumerate(pairwise(chain(pages, [[]])), start=1):
            is_short = number == 1 and not following and sum(map(_row_size, listed)) <= FIRST_PAGE_SHARE
            url = FROM_FOLDER.run(self._id, "" if is_short else f"tests-{number}")
            for module, test, row in listed:
                if test.id not in self._urls:
                    self._index.add(test, module, url, row[6])
                    if test.id in self._view.notable:
                        self._urls[test.id] = f"{url}#{row[6]}"
            by_module = groupby(listed, itemgetter(0))
            lists = [self._html.module_list(module, map(itemgetter(2), own)) for module, own in by_module]
            if is_short:
                on_first_page += lists
            else:
                span = " to ".join(dict.fromkeys([lists[0].name, lists[-1].name]))
                title = f"Tests, page {number}: {span}"
                yield from self._later_page("tests", number, bool(following), title, lists=lists)

    def _later_page(self, kind: str, number: int, has_next: bool, title: str, **context: object) -> Files:
        def url(number: int) -> str:
            return FROM_FOLDER.run(self._id, "" if (kind, number) == ("failures", 1) else f"{kind}-{number}")

        self._later_pages.append(LaterPage(url(number), title))
        context |= {"previous_url": url(number - 1) if number > 1 else "", "next_url": has_next and url(number + 1)}
        return self._page(f"{kind}-{number}", f"run-{kind}.html", title=title, **context)

    def _first_page(
        self, test_html: dict[str, Markup], failures: list[str], lists: list[ModuleList], thinned: bool
    ) -> Files:
        view, here = self._view, f"{FROM_FOLDER.run(self._id)}#"
        has_squares = (
            self._full
            and len(view.run.tests) <= MOST_SQUARES
            and len(view.notable) <= MOST_LINKED_SQUARES
            and len(view.judged.modules) <= MOST_MODULES
        )
        failing_modules = sum(bool(totals.failed) for totals in view.judged.modules.values())
        most_modules = MOST_MODULES if self._full else min(max(failing_modules, FEWEST_MODULES), MOST_MODULES)
        # Without scripts, these lead a link that names only the run and the test to the page that has it.
        elsewhere = [url for url in self._urls.values() if not url.startswith(here)][:MOST_SIGNPOSTS]
        return self._page(
            "",
            "run.html",
            cards=view.failures.cards(failures),
            test_html=test_html,
            unlisted=view.judged.totals.failed - len(failures),
            urls=self._urls,
            modules=view.module_squares(self._urls, named=True) if has_squares else view.module_totals(most_modules),
            most_modules=most_modules,
            lists=lists,
            later_pages=self._later_pages,
            signposts=[(url, url.partition("#")[2]) for url in elsewhere],
            report_url=FROM_FOLDER.report(self._id) if self._full else "",
            thinned=thinned,
        )

    def _page(self, part: str, template: str, **context: object) -> Files:
        context |= {"view": self._view, "files": self._files, "finder": self._finder}
        yield self._frame.render(FROM_ROOT.run(self._id, part), template, "runs", **context)
        while self._files.pending:
            yield self._files.take()

    def _report(self) -> bytes:
        settings, owners = self._frame.settings, self._frame.owners
        view = RunView(self._view.run, self._view.judged, Links.published(settings.site_url), settings, owners)
        # It opens as a page, so it has a page's limit, unless the user asked for larger reports.
        is_raised = not settings.max_size or settings.max_size > Settings.max_size
        megabytes = settings.max_size if is_raised else min(settings.max_size, REPORT_MEGABYTES)
        return b"".join(StandaloneReport(view, self._frame.renderer, megabytes).chunks())


def _in_pages[Item](
    items: Iterable[Item], size: Callable[[Item], int], most_items: int, most_bytes: int
) -> Iterator[list[Item]]:
    page: list[Item] = []
    room = most_bytes
    for item in items:
        needed = size(item)
        if page and (needed > room or len(page) == most_items):
            yield page
            page, room = [], most_bytes
        page.append(item)
        room -= needed
    if page:
        yield page


def _html_size(rendered: Rendered) -> int:
    return size_of(rendered[1])


def _row_size(listed: tuple[str, TestResult, Row]) -> int:
    """The name and the note are not yet escaped or encoded, so they count twice."""
    suite, _, name, _, note, url, _, html, _ = listed[2]
    return ROW_MARKUP + 2 * (len(name) + len(note)) + len(suite) + len(url) + size_of(html)
