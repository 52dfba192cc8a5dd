"""A run's pages. They never depend on a later run, so they are written once and again when the run grows old."""

from functools import partial

from markupsafe import Markup

from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.history.judgements import JudgedRun
from testledger.history.replay import History
from testledger.model import Attachment, MaskedRun
from testledger.progress import Progress
from testledger.site.folder import Files
from testledger.site.pages import Pages
from testledger.standalone.report import standalone_report
from testledger.views.causes import in_pages
from testledger.views.links import FROM_FOLDER, FROM_ROOT, Links
from testledger.views.paging import Pager
from testledger.views.run import Detail, RunView
from testledger.views.run_line import run_line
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


def write_run_pages(pages: Pages, archive: Archive, history: History, progress: Progress) -> None:
    first_full = len(history.runs) - pages.settings.full_runs
    pending = []
    for position, judged in enumerate(history.runs):
        stored, full = history.stored[judged.info.id], position >= first_full
        group, key = _group(judged.info.id), pages.key(judged, stored.content, stored.uploads, full)
        if not pages.folder.keep(group, key):
            pending.append((group, key, stored, judged, full))
    for group, key, stored, judged, full in progress.track(pending, "Writing run pages"):
        try:
            pages.folder.write_group(group, key, partial(_files, pages, archive, stored, judged, full))
        except DamagedRun as damage:
            progress.warn(str(damage))
            line = run_line(judged, FROM_FOLDER, pages.settings)
            pages.write(FROM_ROOT.run(judged.info.id), "damaged.html", "runs", line=line)


def _group(run_id: str) -> str:
    return f"run {run_id}"


def _files(pages: Pages, archive: Archive, stored: StoredRun, judged: JudgedRun, full: bool) -> Files:
    run = archive.load_with_attachments(stored, "all" if full else "failures")
    return _RunFiles(pages, run, judged, full).all(thinned=stored.thinned)


class _RunFiles:
    """The run's page, further pages of failures and tests, its standalone report, and the files that they show."""

    def __init__(self, pages: Pages, run: MaskedRun, judged: JudgedRun, full: bool) -> None:
        self._pages, self._id, self._full = pages, judged.info.id, full
        self._attached: dict[str, bytes] = {}
        squares = full and len(run.tests) <= MOST_SQUARES
        detail = Detail(test_list=full, squares=squares, most_modules=None if squares else MOST_MODULES)
        self._view = RunView(run, judged, FROM_FOLDER, pages.settings, detail, partial(_attach, self._attached))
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
        self._pages.folder.note_links(_group(self._id), self._view.history_urls)

    def _listing(self) -> Markup:
        if len(self._tests) != 1:
            return Markup()
        listing = self._pages.renderer.render("parts/test-list.html", view=self._view, listed=self._tests[0])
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
        view, links = self._view, Links.published(self._pages.settings.site_url)
        report = standalone_report(view.run, view.judged, links, self._pages.renderer, listing=shared)
        return FROM_ROOT.report(self._id), b"".join(report)

    def _page(self, part: str, template: str, **context: object) -> tuple[str, bytes]:
        return self._pages.render(FROM_ROOT.run(self._id, part), template, "runs", view=self._view, **context)


def _attach(files: dict[str, bytes], attachment: Attachment) -> str:
    """Notes that the site needs this file, and says where a run's page finds it."""
    if not attachment.data:
        return ""
    path = f"files/{attachment.digest[:24]}.{_SUFFIXES.get(attachment.media_type, 'bin')}"
    files[path] = attachment.data
    return FROM_FOLDER.to(path)
