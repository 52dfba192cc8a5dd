import sys

import click

from testledger.api import upkeep
from testledger.cli import options
from testledger.cli.terminal import Terminal
from testledger.model.text import one_line
from testledger.model.wording import count
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger verify --archive /backups/test-archive
"""


@click.command(epilog=EXAMPLE)
@options.archive_option
@options.with_settings
def verify(settings: Settings, terminal: Terminal) -> None:
    """Check every stored file against its recorded hash.

    Exits 1 and names the files if any is damaged or missing.
    """
    verified = upkeep.verify(settings=settings, progress=terminal)
    if not verified.damaged:
        checked = f"{count(verified.runs, 'run')} in {count(verified.files, 'file')}"
        terminal.result(f"{settings.archive} is valid: {checked}.", "green")
        return
    for damage in verified.damaged:
        owner = f" (run {one_line(verified.owners[damage.path])})" if damage.path in verified.owners else ""
        terminal.result(f"{settings.archive / damage.path} {damage.problem}{owner}.", "red")
    terminal.result(
        f"{count(len(verified.damaged), 'file')} damaged. Restore from another copy (delete the file, then "
        "`testledger sync`), or add the run's results again."
    )
    sys.exit(1)
