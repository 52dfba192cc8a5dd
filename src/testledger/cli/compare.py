"""The `compare` command."""

from io import BytesIO

import click

from testledger.api import compare as comparisons
from testledger.cli import options
from testledger.cli.summary import is_standard_output, print_document
from testledger.cli.terminal import Terminal
from testledger.intake import Labels
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger compare v1.3.0 v1.4.0
  testledger compare 412 latest --kind unit -o changes.html
"""
OUTPUT_HELP = "The file, or - for standard output. [default: standard output; test-comparison.html for html]"


@click.command(epilog=EXAMPLE)
@click.argument("before", metavar="A")
@click.argument("after", metavar="B")
@click.option(
    "--format",
    type=click.Choice(comparisons.FORMATS, case_sensitive=False),
    help="[default: by the ending of -o, else md]",
)
@click.option("-o", "--output", metavar="FILE", help=OUTPUT_HELP)
@options.archive_option
@options.stream_options
@options.with_settings
def compare(
    before: str,
    after: str,
    format: comparisons.ComparisonFormat | None,
    output: str | None,
    labels: Labels,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Show what changed from A to B.

    Each is a run's id, a build number, a commit, a tag or "latest".
    """
    output = output or ("test-comparison.html" if format == "html" else "-")
    terminal.stdout_is_taken = is_standard_output(output)
    document = BytesIO()
    target = document if terminal.stdout_is_taken else output
    path, changes = comparisons.compare(
        before, after, format=format, output=target, labels=labels, settings=settings, progress=terminal
    )
    print_document(document.getvalue(), format or "md", terminal)
    if path:
        for warning in changes.warnings:
            terminal.warn(warning)
        terminal.result(f"{changes.before.label} → {changes.after.label}: {changes.summary}")
        terminal.result(f"Open {path}")
