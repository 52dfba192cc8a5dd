"""What is broken and why: the list of bugs, and one bug with its brief."""

from typing import overload
lazy from difflib import get_close_matches

from testledger.api.stored import StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.history.history import History
from testledger.history.model import Bug
from testledger.model.text import one_line
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.views.bug_page import BugPages
from testledger.views.bug_records import BugDetails, BugRecord, bug_details, bug_record
from testledger.views.links import Links
lazy from testledger.render import Renderer

_SHORTEST_ID = 4


@overload
def bugs(
    *, owner: str | None = None, settings: Settings | None = None, progress: Progress = SILENT
) -> list[BugRecord]: ...


@overload
def bugs(bug_id: str, *, settings: Settings | None = None, progress: Progress = SILENT) -> BugDetails: ...


@os_errors_explained()
def bugs(
    bug_id: str | None = None,
    *,
    owner: str | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[BugRecord] | BugDetails:
    """Every bug, newest first. With an id, its beginning, or an id that a bug once had: that bug in full."""
    if bug_id is not None and owner is not None:
        raise LedgerError("Name a bug or an owner, not both.")
    settings = settings or load_settings()
    history = StoredRuns(settings, progress).history
    if bug_id is None:
        return list(map(bug_record, bugs_of(owner, history)))
    bug = _find(bug_id, history)
    page = BugPages(history, Links.published(settings.site_url), settings).page(bug)
    return bug_details(bug, Renderer(settings).render("markdown/brief.md", page=page, url=page.line.url).decode())


def bugs_of(owner: str | None, history: History) -> list[Bug]:
    if owner is None:
        return history.bugs
    names = history.owners.named(owner, history.tests)
    return [bug for bug in history.bugs if not names.isdisjoint(bug.owners)]


def _find(reference: str, history: History) -> Bug:
    """The address of a bug's page names it too."""
    wanted = reference.strip().partition("#")[0].rpartition("/")[2].removesuffix(".html").lower()
    if bug := history.bug(wanted):
        return bug
    found = [bug for bug in history.bugs if len(wanted) >= _SHORTEST_ID and bug.id.startswith(wanted)]
    if len(found) == 1:
        return found[0]
    if found:
        raise LedgerError(f"{len(found)} bugs have an id that begins with {wanted}. Give more of it.")
    nearest = get_close_matches(wanted, [bug.id for bug in history.bugs], n=1, cutoff=0.8)
    remedy = f"Did you mean {nearest[0]}?" if nearest else "`testledger bugs` lists them."
    raise LedgerError(f"No bug has the id {one_line(reference, 80)}. {remedy}")
