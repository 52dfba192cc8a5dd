"""The `add` command."""

import click

from testledger.api import adding
from testledger.api.job import Job
from testledger.cli import options
from testledger.cli.closing import conclude
from testledger.cli.terminal import Terminal
from testledger.intake import Grouping, Labels
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger add junit.xml --kind unit
  testledger add old-results/ --each
"""


@click.command(epilog=EXAMPLE)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.archive_option
@options.remote_option
@options.source_root_option
@options.images_option
@options.grouping_options
@options.label_options
@options.with_settings
def add(inputs: tuple[str, ...], labels: Labels, grouping: Grouping, settings: Settings, terminal: Terminal) -> None:
    """Add results to the archive, without building the site.

    INPUT takes result files, folders, zips and globs, or - for standard input.
    """
    job = Job(settings, terminal)
    added = adding.add_inputs(inputs, labels, grouping, job)
    if stored := adding.read_history(job):
        conclude(added, stored, terminal)
    terminal.result(f"Archive: {settings.archive}")
    job.finish()
