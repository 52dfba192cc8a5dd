"""The files that the site has for one run."""

from functools import partial

from markupsafe import Markup

from testledger.history.model import JudgedRun
from testledger.model import Attachment, MaskedRun
from testledger.reports.report import standalone_report
from testledger.site.folder import Files
from testledger.site.pages import Frame
from testledger.views.causes import in_pages
from testledger.views.links import FROM_FOLDER, FROM_ROOT, Links
from testledger.views.paging import Pager
from testledger.views.run import Detail, RunView
from testledger.views.test_list import list_pages

FAILURES_PER_PAGE = 250
TESTS_PER_PAGE = 5000
MOST_SQUARES = 20_000
MOST_MODULES = 1000
# Anything else is offered as a download under a name that no browser will run.
_SUFFIXES = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/zip": "zip",
}


class RunFiles:
    """The run's page, further pages of failures and tests, its standalone report, and the files that they show."""

    def __init__(self, frame: Frame, run: MaskedRun, judged: JudgedRun, full: bool) -> None:
        self._frame, self._id, self._full = frame, judged.info.id, full
        self._attached: dict[str, bytes] = {}
        squares = full and len(run.tests) <= MOST_SQUARES
        detail = Detail(test_list=full, squares=squares, most_modules=None if squares else MOST_MODULES)
        self._view = RunView(run, judged, FROM_FOLDER, frame.settings, detail, partial(_attach, self._attached))
        self._failures = in_pages(judged.causes, FAILURES_PER_PAGE)
        self._tests = list_pages(self._view.tests_by_module, TESTS_PER_PAGE) if full else []
        # The first failures are on the run's own page, and so are the tests if one page holds them.
        self._failure_parts = ["", *(f"failures-{number + 1}" for number in range(1, len(self._failures)))]
        self._test_parts = [f"tests-{number + 1}" for number in range(len(self._tests))] if len(self._tests) > 1 else []
        self._failure_urls = [FROM_FOLDER.run(self._id, part) for part in self._failure_parts]
        self._test_urls = [FROM_FOLDER.run(self._id, part) for part in self._test_parts]
        is_one_page = len(self._failures) == 1 and not self._test_parts
        self._view.place(dict(zip([""] if is_one_page else self._failure_urls, self._failures, strict=True)))

    def all(self, *, thinned: bool) -> Files:
        listing = self._listing()
        yield self._page(
            "",
            "run.html",
            portions=self._failures[0],
            failure_pager=Pager(self._failure_urls, 0),
            listing=listing,
            test_pages=[(url, list(modules)) for url, modules in zip(self._test_urls, self._tests, strict=False)],
            report_url=FROM_FOLDER.report(self._id) if self._full else "",
            thinned=thinned,
        )
        yield from self._further_pages()
        if self._full:
            yield self._report(listing)
        yield from self._attached.items()

    def _listing(self) -> Markup:
        if len(self._tests) != 1:
            return Markup()
        listing = self._frame.renderer.render("parts/test-list.html", view=self._view, listed=self._tests[0])
        return Markup(listing.decode())

    def _further_pages(self) -> Files:
        for number, part in enumerate(self._failure_parts[1:], start=1):
            pager = Pager(self._failure_urls, number)
            yield self._page(part, "run-failures.html", portions=self._failures[number], pager=pager)
        for number, part in enumerate(self._test_parts):
            yield self._page(part, "run-tests.html", listed=self._tests[number], pager=Pager(self._test_urls, number))

    def _report(self, listing: Markup) -> tuple[str, bytes]:
        # The list is most of the work, and serves both files unless it links into the site.
        shared = None if f'="{FROM_FOLDER.root}' in listing else listing
        view, links = self._view, Links.published(self._frame.settings.site_url)
        report = standalone_report(view.run, view.judged, links, self._frame.renderer, listing=shared)
        return FROM_ROOT.report(self._id), b"".join(report)

    def _page(self, part: str, template: str, **context: object) -> tuple[str, bytes]:
        return self._frame.render(FROM_ROOT.run(self._id, part), template, "runs", view=self._view, **context)


def _attach(files: dict[str, bytes], attachment: Attachment) -> str:
    """Notes that the site needs this file, and says where a run's page finds it."""
    if not attachment.data:
        return ""
    path = f"files/{attachment.digest[:24]}.{_SUFFIXES.get(attachment.media_type, 'bin')}"
    files[path] = attachment.data
    return FROM_FOLDER.to(path)
