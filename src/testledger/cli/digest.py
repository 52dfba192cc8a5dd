"""The `digest` command."""

from io import BytesIO
from typing import Any

import click

from testledger.api import digest as api
from testledger.cli import options
from testledger.cli.summary import is_standard_output, print_document
from testledger.cli.terminal import Terminal
from testledger.settings import Settings
lazy from testledger.api.mail import send_digest

EXAMPLE = """\b
Example:
  testledger digest --since 14d -o fortnight.html
  testledger digest --owner @shop/payments --send
"""
OUTPUT_HELP = "The file, or - for standard output. [default: test-digest.html or .eml; standard output for md]"


@click.command(epilog=EXAMPLE)
@click.option("--since", default="7d", metavar="PERIOD", help="Whole days: 7d, 8w, 1y or a date. [default: 7d]")
@click.option("--owner", metavar="NAME", help="Only this owner's tests.")
@click.option("--kind", metavar="NAME", help="Only runs of this kind.")
@click.option("--environment", metavar="NAME", help="Only runs in this environment.")
@click.option("--branch", metavar="NAME", help="Only this tracked branch.")
@options.format_option(["html", "md", "eml"])
@click.option("-o", "--output", metavar="FILE", help=OUTPUT_HELP)
@options.archive_option
@options.setting_option("--title", "title", metavar="TEXT", help="The name at the top of the digest.")
@options.send_options
@options.with_settings
def digest(
    since: str,
    format: api.DigestFormat | None,
    output: str | None,
    send: bool,
    dry_run: bool,
    settings: Settings,
    terminal: Terminal,
    **only: Any,
) -> None:
    """Write a period's health as one file, or email it."""
    if send:
        send_digest(since, dry_run=dry_run, settings=settings, progress=terminal, **only)
        return
    terminal.stdout_is_taken = is_standard_output(output) or (output is None and format == "md")
    document = BytesIO()
    target = document if terminal.stdout_is_taken else output
    written = api.digest(since, format=format, output=target, settings=settings, progress=terminal, **only)
    print_document(document.getvalue(), format or "html", terminal)
    terminal.result(written.headline)
    if written.path:
        terminal.result(f"Open {written.path}")
