"""The bug list, each bug's page, the top bar's count and the feed."""

from collections.abc import Iterable
from functools import partial

from testledger.history.load import History
from testledger.history.model import Bug, JudgedRun
from testledger.progress import Progress
from testledger.site.data import json_document
from testledger.site.folder import Files
from testledger.site.pages import Pages
from testledger.site.run_files import FAILURES_PER_PAGE
from testledger.views.bugs import bug_line, bug_page, bug_sections, open_bugs
from testledger.views.feed import feed
from testledger.views.links import FROM_FOLDER, FROM_ROOT, Links
from testledger.views.paging import Page, from_the_oldest
from testledger.views.repository import Repository

BUGS_PER_PAGE = 250


def write_bug_pages(pages: Pages, history: History, progress: Progress) -> None:
    folder, settings = pages.folder, pages.settings
    keys = {}
    for bug in progress.track(history.bugs, "Writing bug pages"):
        latest = history.run(bug.last_seen.id)
        keys[bug.id] = pages.key(bug, latest.info, latest.totals)
        folder.write_group(f"bug {bug.id}", keys[bug.id], partial(_bug_file, pages, bug, latest))
    sections = bug_sections(history, FROM_ROOT, settings)
    pages.write("bugs.html", "bugs.html", "bugs", sections=sections, total=len(history.bugs))
    if any(section.total > len(section.lines) for section in sections):
        by_age = sorted(history.bugs, key=lambda bug: (bug.first_seen.started, bug.id))
        for page in from_the_oldest(by_age, "all-bugs", BUGS_PER_PAGE):
            key = pages.key([keys[bug.id] for bug in page.entries], page.newer)
            folder.write_group(page.name, key, partial(_list_file, pages, page))
    folder.write("data/bugs.json", bugs_json(history.bugs))
    folder.write("assets/bug-count.svg", pages.renderer.render("site/bug-count.svg", open=len(open_bugs(history))))
    links = Links.published(settings.site_url) if settings.site_url else FROM_ROOT
    folder.write("feed.xml", pages.renderer.render("site/feed.xml", feed=feed(history, links, settings), links=links))


def _bug_file(pages: Pages, bug: Bug, latest: JudgedRun) -> Files:
    repository = Repository.of(latest.info, pages.settings)
    on_first_page = latest.totals.failed <= FAILURES_PER_PAGE
    page = bug_page(bug, repository, FROM_FOLDER, pages.settings, on_first_page=on_first_page)
    brief = pages.renderer.render("markdown/brief.md", page=page).decode()
    return [pages.render(FROM_ROOT.bug(bug.id), "bug.html", "bugs", page=page, brief=brief)]


def _list_file(pages: Pages, page: Page[Bug]) -> Files:
    lines = [bug_line(bug, FROM_ROOT, pages.settings) for bug in page.entries]
    return [pages.render(f"{page.name}.html", "all-bugs.html", "bugs", page=page, lines=lines)]


def bugs_json(bugs: Iterable[Bug]) -> bytes:
    return json_document(
        [
            {
                "id": bug.id,
                "title": bug.title,
                "kind": bug.kind,
                "state": bug.state,
                "tests": len(bug.tests),
                "modules": bug.modules,
                "stream": bug.stream,
                "streams": bug.streams,
                "causes": [
                    {"title": cause.title, "kind": cause.kind, "tests": len(cause.tests)} for cause in bug.causes
                ],
                "owners": bug.owners,
                "first_seen": bug.first_seen.started,
                "last_seen": bug.last_seen.started,
                "seconds_to_fix": bug.seconds_to_fix,
                "last_good_commit": bug.last_good and bug.last_good.commit,
                "first_bad_commit": bug.first_bad.commit,
                "known_issue": bug.known,
                "page": FROM_ROOT.bug(bug.id),
            }
            for bug in bugs
        ]
    )
