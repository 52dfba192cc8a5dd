"""The list of owners, and a page and a feed for each."""

from collections.abc import Iterable, Sequence

from testledger.history.history import History
from testledger.history.model import Bug
from testledger.site.pages import Pages
from testledger.views.bugs import BugLists
from testledger.views.feed import feed, owner_feed
from testledger.views.known_issues import Quarantine
from testledger.views.links import FROM_FOLDER, FROM_ROOT, Links
from testledger.views.owners import ownership

UNOWNED_PAGE = "owners/no.owner.html"  # No owner's page has a dot in its name.
CLOSED_BUGS_SHOWN = 5


def write_owner_pages(pages: Pages, history: History, quarantines: Sequence[Quarantine]) -> None:
    if not (found := ownership(history, quarantines)):
        if pages.names_owners:
            pages.write("owners.html", "no-owners.html", "owners")
        return
    lists = BugLists(history, FROM_FOLDER, pages.settings)
    for owner in (*found.owners, found.unowned):
        pages.write(
            FROM_ROOT.owner(owner.name) if owner.name else UNOWNED_PAGE,
            "owner.html",
            "owners",
            owner=owner,
            branches=[branch for branch in lists.open_by_branch(owner.bugs) if branch.total or branch.is_default],
            closed=lists.closed(owner.bugs, CLOSED_BUGS_SHOWN),
            feed_url=owner.name and owner_feed(owner.name, FROM_FOLDER),
            test=history.test,
            has_branches=len({stream.branch for stream in history.tracked_streams}) > 1,
        )
        if owner.name:
            write_feed(pages, history, owner.bugs, owner.name)
    pages.write("owners.html", "owners.html", "owners", ownership=found, unowned_page=UNOWNED_PAGE, gaps=lists.gaps)


def write_feed(pages: Pages, history: History, bugs: Iterable[Bug], owner: str = "") -> None:
    settings = pages.settings
    links = Links.published(settings.site_url) if settings.site_url else FROM_FOLDER if owner else FROM_ROOT
    content = pages.renderer.render("site/feed.xml", feed=feed(bugs, history, links, settings, owner))
    pages.folder.write(owner_feed(owner, FROM_ROOT) if owner else "feed.xml", content)
