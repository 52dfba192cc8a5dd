import click

from testledger.api import adding, listing
from testledger.api.selection import select_stored
from testledger.cli import options
from testledger.cli.closing import on_github, publish_to_github, say_verdict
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
@options.source_root_option
@options.grouping_options
@options.label_options
@options.with_settings
def add(inputs: tuple[str, ...], labels: Labels, grouping: Grouping, settings: Settings, terminal: Terminal) -> None:
    """Add results to the archive, without building the site.

    An INPUT is a file, folder, glob or zip, or - for standard input.
    """
    added = adding.add(inputs, labels=labels, grouping=grouping, settings=settings, progress=terminal)
    ids = {each.id for each in added}
    newest = next((run for run in listing.runs(settings=settings, progress=terminal) if run.info.id in ids), None)
    if newest:
        if on_github():
            publish_to_github([select_stored(newest.info.id, settings, terminal)], settings)
        say_verdict(newest, terminal)
    terminal.result(f"Archive: {settings.archive}")
