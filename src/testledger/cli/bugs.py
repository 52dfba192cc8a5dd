"""The `bugs` command."""

import click

from testledger.api import bugs as api
from testledger.api.stored import StoredRuns
from testledger.cli import options
from testledger.cli.summary import print_document
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.history.model import Bug
from testledger.model.text import one_line
from testledger.model.wording import count, listed
from testledger.settings import Settings
from testledger.site.data import json_document
from testledger.views.bugs import BugLine, BugLists, closed_bugs
from testledger.views.links import FROM_ROOT

EXAMPLE = """\b
Example:
  testledger bugs --owner payments
  testledger bugs 3f2a9c01b7de      one bug's brief, as Markdown
"""
CLOSED_SHOWN = 5


@click.command(epilog=EXAMPLE)
@click.argument("bug_id", required=False, metavar="[ID]")
@options.archive_option
@click.option("--owner", metavar="NAME", help="Only this owner's bugs.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.with_settings
def bugs(bug_id: str | None, owner: str | None, as_json: bool, settings: Settings, terminal: Terminal) -> None:
    """List the bugs, or with an ID print that bug's brief."""
    terminal.stdout_is_taken = as_json
    if bug_id is not None and owner is not None:
        raise LedgerError("Name a bug or an owner, not both.")
    if bug_id is not None:
        bug = api.bugs(bug_id, settings=settings, progress=terminal)
        if as_json:
            print_document(json_document(bug), "json", terminal)
        else:
            terminal.result(bug.brief.rstrip())
    elif as_json:
        print_document(json_document(api.bugs(owner=owner, settings=settings, progress=terminal)), "json", terminal)
    else:
        history = StoredRuns(settings, terminal).history
        _say_list(api.bugs_of(owner, history), owner, BugLists(history, FROM_ROOT, settings), terminal)


def _say_list(found: list[Bug], owner: str | None, lists: BugLists, terminal: Terminal) -> None:
    branches = lists.open_by_branch(found, most=None)
    if not branches:
        terminal.result("No tracked branch has results yet, so there are no bugs.")
    for branch in branches:
        failing = f", {count(branch.failing_tests, 'failing test')}" if branch.total and not owner else ""
        total = count(branch.total, "open bug") if branch.total else "No open bugs"
        place = (f" of {one_line(owner)}" if owner else "") + (f" on {one_line(branch.name)}" if branch.name else "")
        terminal.result(f"{total}{place}{failing}", "red" if branch.total else None if branch.gaps else "green")
        for gap in branch.gaps:
            terminal.result(f"  {one_line(gap)}", "yellow")
        for line in [*group.lines for group in branch.groups]:
            _say_bug(line, terminal)
    if closed := closed_bugs(found):
        terminal.result("Closed most recently")
        for bug in closed[:CLOSED_SHOWN]:
            _say_bug(lists.line(bug), terminal, bug.branch if len(branches) > 1 else "")
        if len(closed) > CLOSED_SHOWN:
            terminal.result(f"  and {len(closed) - CLOSED_SHOWN:,} more; --json lists them all")
    if found:
        terminal.result("`testledger bugs ID` gives a bug's errors, tests and commits.")


def _say_bug(line: BugLine, terminal: Terminal, branch: str = "") -> None:
    bug, known = line.bug, line.known
    state = "New" if line.is_new and bug.state == "open" else line.state.word
    owners = listed(bug.owners) if bug.owners else ""
    facts = [f"{state}, {line.kind.word.lower()}", line.extent, line.stream, branch, line.period, owners]
    about = [" · ".join(filter(None, facts))]
    if known:
        about.append(" · ".join(filter(None, [known.text, known.note, known.url])))
    terminal.result(f"  {bug.id}  {one_line(bug.title)}")
    for text in about:
        terminal.result(f"  {' ' * len(bug.id)}  {one_line(text, 600)}")
