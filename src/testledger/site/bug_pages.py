"""Each bug's page, the lists of bugs and of known issues, the top bar's count and the feed. Owners come with them."""

from functools import partial

from testledger.history.history import History
from testledger.history.model import Bug
from testledger.progress import Progress
from testledger.site.data import json_document
from testledger.site.folder import Files
from testledger.site.owner_pages import write_feed, write_owner_pages
from testledger.site.pages import Pages
from testledger.views.bug_page import BugPages
from testledger.views.bug_records import bug_record
from testledger.views.bugs import BugLists, bug_line
from testledger.views.known_issues import quarantines, unmatched_warning
from testledger.views.links import FROM_FOLDER, FROM_ROOT, Links
from testledger.views.paging import Page, from_the_oldest

BUGS_PER_PAGE = 250


def write_bug_pages(pages: Pages, history: History, progress: Progress) -> None:
    folder, settings = pages.folder, pages.settings
    views, keys = BugPages(history, FROM_FOLDER, settings), {}
    for bug in progress.track(history.bugs, "Writing bug pages"):
        # Two bugs may have gone by one id, and history says which of them has it now.
        aliases = [alias for alias in bug.aliases if history.bug(alias) is bug]
        keys[bug.id] = pages.key(bug, aliases, views.inputs(bug), bug.owners and pages.code_owners_key)
        folder.write_group(f"bug {bug.id}", keys[bug.id], partial(_bug_files, pages, views, bug, aliases))

    known = quarantines(history, settings)
    if known:
        pages.write("known-issues.html", "known-issues.html", "bugs", quarantines=known, test=history.test)
    if history.tests and (warning := unmatched_warning(known)):
        progress.warn(warning)
    write_owner_pages(pages, history, known)

    by_age = sorted(history.bugs, key=lambda bug: (bug.first_seen.started, bug.id))
    for page in from_the_oldest(by_age, "all-bugs", BUGS_PER_PAGE) if by_age else ():
        key = pages.key([keys[bug.id] for bug in page.entries], page.newer)
        folder.write_group(page.name, key, partial(_list_file, pages, page))
    lists = BugLists(history, FROM_ROOT, settings)
    shown = {"branches": lists.open_by_branch(history.bugs), "closed": lists.closed(history.bugs)}
    pages.write("bugs.html", "bugs.html", "bugs", total=len(history.bugs), quarantines=known, **shown)
    folder.write("data/bugs.json", json_document(list(map(bug_record, history.bugs))))
    still_open = sum(bug.is_open for bug in history.bugs)
    folder.write("assets/bug-count.svg", pages.renderer.render("site/bug-count.svg", open=still_open))
    write_feed(pages, history, history.bugs)


def _bug_files(pages: Pages, views: BugPages, bug: Bug, aliases: list[str]) -> Files:
    page = views.page(bug)
    # The brief is copied elsewhere, where only the published address of the page is of use.
    url = Links.published(pages.settings.site_url).bug(bug.id)
    brief = pages.renderer.render("markdown/brief.md", page=page, url=url).decode()
    yield pages.render(FROM_ROOT.bug(bug.id), "bug.html", "bugs", page=page, brief=brief)
    if aliases:
        redirect = pages.renderer.render("site/bug-moved.html", url=FROM_FOLDER.bug(bug.id), id=bug.id)
        yield from ((FROM_ROOT.bug(alias), redirect) for alias in aliases)


def _list_file(pages: Pages, page: Page[Bug]) -> Files:
    lines = [bug_line(bug, FROM_ROOT, pages.settings) for bug in page.entries]
    return [pages.render(f"{page.name}.html", "all-bugs.html", "bugs", page=page, lines=lines)]
