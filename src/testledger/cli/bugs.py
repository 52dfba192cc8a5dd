"""The `bugs` command."""

import click

from testledger.api import bugs as api
from testledger.api.stored import StoredRuns
from testledger.cli import options
from testledger.cli.closing import print_document
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.model.text import one_line
from testledger.settings import Settings
from testledger.site.data import json_document
from testledger.views.bugs import bug_line
from testledger.views.links import FROM_ROOT

EXAMPLE = """\b
Example:
  testledger bugs --owner payments
  testledger bugs 3f2a9c01b7de      one bug's brief, as Markdown
"""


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
        for each in api.bugs_of(owner, StoredRuns(settings, terminal).history):
            line = bug_line(each, FROM_ROOT, settings)
            terminal.result(f"{each.id}  {line.state.word}  {one_line(each.title)}")
