"""The `runs` command."""

import click

from testledger.api import runs as api
from testledger.cli import options
from testledger.cli.summary import COLOURS, print_document, say_table
from testledger.cli.terminal import Terminal
from testledger.history.model import JudgedRun
from testledger.intake import Labels
from testledger.model import Verdict
from testledger.model.text import one_line
from testledger.model.wording import percent
from testledger.settings import Settings
from testledger.views.labels import pass_rate
from testledger.views.repository import Repository
lazy from testledger.site.data import runs_json

EXAMPLE = """\b
Example:
  testledger runs --limit 10
  testledger runs --kind e2e --verdict crashed
"""
HEADINGS = (
    *("ID", "STARTED", "VERDICT", "TESTS", "FAILED", "PASS RATE"),
    *("BUILD", "COMMIT", "KIND", "ENVIRONMENT", "BRANCH"),
)


@click.command(epilog=EXAMPLE)
@options.archive_option
@click.option("--verdict", type=click.Choice([*map(str, Verdict)], case_sensitive=False), help="Only such runs.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N runs.")
@click.option("--json", "as_json", is_flag=True, help="Print the list as the site's data/runs.json has it.")
@options.stream_options
@options.with_settings
def runs(
    verdict: str | None, limit: int | None, as_json: bool, labels: Labels, settings: Settings, terminal: Terminal
) -> None:
    """List the stored runs, newest first."""
    terminal.stdout_is_taken = as_json
    found = api.runs(labels=labels, verdict=verdict, settings=settings, progress=terminal)[:limit]
    if as_json:
        print_document(runs_json(found), "json", terminal)
    elif found:
        colours = [COLOURS.get(run.verdict, "yellow") for run in found]
        say_table(HEADINGS, [_row(run, settings) for run in found], colours, terminal)
    elif verdict or labels != Labels():
        terminal.result(f"No run in {settings.archive} matches. `testledger runs` lists them all.")
    else:
        terminal.result(f"{settings.archive} holds no runs yet. Add some with `testledger add results.xml`.")


def _row(run: JudgedRun, settings: Settings) -> tuple[str, ...]:
    info, totals = run.info, run.totals
    started = f"{run.ref.started.astimezone(settings.zone):%Y-%m-%d %H:%M}"
    commit = Repository.of(info, settings).commit(info.commit)
    branch = run.stream.branch if info.tag else info.branch
    labels = (info.build, commit and commit.short, info.kind, info.environment, branch)
    figures = (str(totals.total), str(totals.failed), percent(pass_rate(run)))
    verdict = f"{run.verdict} (replaced)" if run.replaced else run.verdict.value
    return (one_line(info.id), started, verdict, *figures, *(one_line(label or "-", 40) for label in labels))
