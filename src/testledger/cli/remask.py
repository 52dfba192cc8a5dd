import click

from testledger.api import upkeep
from testledger.cli import options
from testledger.cli.terminal import Terminal
from testledger.model.text import one_line
from testledger.model.wording import count
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger remask
  testledger build
"""


@click.command(epilog=EXAMPLE)
@options.archive_option
@options.with_settings
def remask(settings: Settings, terminal: Terminal) -> None:
    """Apply today's masking rules to the stored runs.

    The files that held the old text are deleted. The next `build` removes it from the site, and the next `sync` from
    another copy.
    """
    remasked = upkeep.remask(settings=settings, progress=terminal)
    for run in remasked.runs:
        terminal.detail(f"Masked more in run {one_line(run.info.id)}.")
    if remasked.runs:
        terminal.result(
            f"Masked more in {count(len(remasked.runs), 'run')} of {len(remasked.runs) + remasked.untouched:,}. "
            "Run `testledger build` to remove the old text from the site, and `testledger sync` for each other copy."
        )
    else:
        terminal.result(f"Today's rules find nothing more to mask in {count(remasked.untouched, 'run')}.")
