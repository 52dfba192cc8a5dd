import sys

import click

from testledger.api import running
from testledger.api.stored import StoredRuns
from testledger.cli import options
from testledger.cli.closing import conclude
from testledger.cli.terminal import Terminal
from testledger.intake import Labels
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger run -- pytest --junitxml=junit.xml
  testledger run --results target/surefire-reports --timeout 1800 -- mvn test
"""


@click.command(epilog=EXAMPLE, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--results",
    multiple=True,
    metavar="PATH",
    help="A file, folder or glob where the command writes results; repeatable. [default: the working directory]",
)
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="S", help="Stop the command after so many seconds."
)
@options.archive_option
@options.source_root_option
@options.label_options
@options.with_settings
def run(
    command: tuple[str, ...],
    results: tuple[str, ...],
    timeout: float | None,
    labels: Labels,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Run a test command, add the results that it wrote, and exit with its code.

    If the command exits 0 but its results hold a failure, a crash or no test, the exit code is 1. The run is a crash
    if the command is interrupted, times out, has an internal error, writes no results, or fails although no test did.
    """
    ran = running.run(command, results=results, timeout=timeout, labels=labels, settings=settings, progress=terminal)
    stored = StoredRuns(settings, terminal)
    for added in stored.among([ran.added]):
        conclude(added, stored, settings, terminal)
    sys.exit(ran.exit_code)
