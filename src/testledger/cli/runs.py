import click

from testledger.api import listing
from testledger.cli import options
from testledger.cli.closing import COLOURS, print_document
from testledger.cli.terminal import Terminal
from testledger.history.model import JudgedRun
from testledger.model.text import one_line
from testledger.model.wording import percent
from testledger.settings import Settings
from testledger.site.data import runs_json
from testledger.views.labels import pass_rate

EXAMPLE = """\b
Example:
  testledger runs --limit 10
"""
HEADINGS = ("ID", "STARTED", "VERDICT", "TESTS", "FAILED", "PASS RATE", "BUILD", "KIND", "ENVIRONMENT", "BRANCH")


@click.command(epilog=EXAMPLE)
@options.archive_option
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N runs.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as the site's data/runs.json has it.")
@options.with_settings
def runs(limit: int | None, as_json: bool, settings: Settings, terminal: Terminal) -> None:
    """List the stored runs, newest first."""
    terminal.stdout_is_taken = as_json
    found = listing.runs(settings=settings, progress=terminal)[:limit]
    if as_json:
        print_document(runs_json(found), "json", terminal)
    elif not found:
        terminal.result(f"{settings.archive} holds no runs yet. Add some with `testledger add results.xml`.")
    else:
        rows = [HEADINGS, *(_row(run, settings) for run in found)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row, colour in zip(rows, [None, *(COLOURS.get(run.verdict, "yellow") for run in found)], strict=True):
            terminal.result("  ".join(map(str.ljust, row, widths, strict=False)).rstrip(), colour)


def _row(run: JudgedRun, settings: Settings) -> tuple[str, ...]:
    info, totals = run.info, run.totals
    started = f"{run.ref.started.astimezone(settings.zone):%Y-%m-%d %H:%M}"
    labels = (one_line(label or "-", 40) for label in (info.build, info.kind, info.environment, info.branch))
    figures = (str(totals.total), str(totals.failed), percent(pass_rate(run)))
    return (one_line(info.id), started, run.verdict.value, *figures, *labels)
