"""The `report` command."""

from io import BytesIO
from typing import Any

import click

from testledger.api.report import SUFFIXES, Format, write_reports
from testledger.cli import options
from testledger.cli.summary import is_standard_output, print_document, say_build, say_verdict
from testledger.cli.terminal import Terminal
from testledger.intake import Grouping, Labels
from testledger.settings import Settings
lazy from testledger.api.mail import send_report

EXAMPLE = """\b
Example:
  testledger report junit.xml -o report.html
  testledger report --run latest --format eml
"""
OUTPUT_HELP = (
    "The file, a folder for a file per run, or - for standard output. "
    "[default: test-report.html or .eml; standard output for other formats]"
)


@click.command(epilog=EXAMPLE)
@options.inputs_argument
@options.run_option
@options.format_option(SUFFIXES)
@click.option("-o", "--output", metavar="FILE", help=OUTPUT_HELP)
@options.send_options
@options.archive_option
@options.setting_option("--title", "title", metavar="TEXT", help="The name at the top of the report.")
@options.max_size_option
@options.images_option
@options.grouping_options
@options.label_options
@options.with_settings
def report(
    inputs: tuple[str, ...],
    run_id: str | None,
    format: Format | None,
    output: str | None,
    send: bool,
    dry_run: bool,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Write a run or a stored build as one file, or email it.

    No archive is needed or changed. With --archive, the report also shows what changed and since when.
    """
    history = options.was_given("archive")
    if send:
        chosen: dict[str, Any] = {"run": run_id, "history": history, "labels": labels, "grouping": grouping}
        send_report(inputs, dry_run=dry_run, settings=settings, progress=terminal, **chosen)
        return
    terminal.stdout_is_taken = is_standard_output(output) or (output is None and format not in (None, "html", "eml"))
    document = BytesIO()
    target = document if terminal.stdout_is_taken else output
    for path, run, build in write_reports(
        inputs, run_id, format, target, history, labels, grouping, settings, terminal
    ):
        if build:
            say_build(build, terminal)
        else:
            say_verdict(run, terminal)
        if path:
            terminal.result(f"Open {path}")
    print_document(document.getvalue(), format or "html", terminal)
