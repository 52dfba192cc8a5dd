"""A run's pages. They never depend on a later run, so they are written once and again when the run grows old."""

from collections.abc import Iterator
from functools import partial

from markupsafe import Markup

from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.history.judgements import JudgedRun
from testledger.history.replay import History
from testledger.model import Attachment
from testledger.progress import Progress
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
        group, key = f"run {judged.info.id}", pages.key(judged, stored.content, stored.uploads, full)
        if not pages.folder.keep(group, key):
            pending.append((group, key, stored, judged, full))
    for group, key, stored, judged, full in progress.track(pending, "Writing run pages"):
        try:
            pages.folder.write_group(group, key, partial(_files, pages, archive, stored, judged, full))
        except DamagedRun as damage:
            progress.warn(str(damage))
            line = run_line(judged, FROM_FOLDER, pages.settings)
            pages.write(FROM_ROOT.run(judged.info.id), "damaged.html", "runs", line=line)


def _files(
    pages: Pages, archive: Archive, stored: StoredRun, judged: JudgedRun, full: bool
) -> Iterator[tuple[str, bytes]]:
    run = archive.load_with_attachments(stored, "all" if full else "failures")
    run_id, settings = judged.info.id, pages.settings
    attached: dict[str, bytes] = {}

    def file_url(attachment: Attachment) -> str:
        if not attachment.data:
            return ""
        path = f"files/{attachment.digest[:24]}.{_SUFFIXES.get(attachment.media_type, 'bin')}"
        attached[path] = attachment.data
        return FROM_FOLDER.to(path)

    squares = full and len(run.tests) <= MOST_SQUARES
    detail = Detail(test_list=full, squares=squares, most_modules=None if squares else MOST_MODULES)
    view = RunView(run, judged, FROM_FOLDER, settings, detail, file_url)
    failures = in_pages(judged.causes, FAILURES_PER_PAGE)
    tests = list_pages(view.tests_by_module, TESTS_PER_PAGE) if full else []
    failure_parts = ["", *(f"failures-{number}" for number in range(2, len(failures) + 1))]
    test_parts = [f"tests-{number + 1}" for number in range(len(tests))] if len(tests) > 1 else []
    failure_urls, test_urls = (
        [FROM_FOLDER.run(run_id, part) for part in parts] for parts in (failure_parts, test_parts)
    )
    view.place(dict(zip(failure_urls if test_parts or len(failures) > 1 else [""], failures, strict=True)))

    def page(part: str, template: str, **context: object) -> tuple[str, bytes]:
        return pages.render(FROM_ROOT.run(run_id, part), template, "runs", view=view, **context)

    listing = Markup()
    if len(tests) == 1:
        listing = Markup(pages.renderer.render("parts/test-list.html", view=view, listed=tests[0]).decode())
    yield page(
        "",
        "run.html",
        portions=failures[0],
        failure_pager=Pager(failure_urls, 0),
        listing=listing,
        test_pages=[(url, list(modules)) for url, modules in zip(test_urls, tests, strict=False)],
        report_url=FROM_FOLDER.report(run_id) if full else "",
        thinned=stored.thinned,
    )
    for number in range(1, len(failures)):
        yield page(
            failure_parts[number], "run-failures.html", portions=failures[number], pager=Pager(failure_urls, number)
        )
    for number, part in enumerate(test_parts):
        yield page(part, "run-tests.html", listed=tests[number], pager=Pager(test_urls, number))
    if full:
        # The list is most of the work, and serves both files unless it links into the site.
        shared = None if f'="{FROM_FOLDER.root}' in listing else listing
        report = standalone_report(run, judged, Links.published(settings.site_url), pages.renderer, listing=shared)
        yield FROM_ROOT.report(run_id), b"".join(report)
    yield from attached.items()
