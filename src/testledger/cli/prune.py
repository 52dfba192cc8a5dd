import click

from testledger.api import upkeep
from testledger.cli import options
from testledger.cli.terminal import Terminal
from testledger.model.text import one_line
from testledger.model.wording import count, day_and_time
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger prune --older-than 90d --logs-only
  testledger prune --keep 500 --dry-run
"""


@click.command(epilog=EXAMPLE)
@options.archive_option
@click.option("--older-than", metavar="AGE", help="Runs older than this, such as 90d or 8w, or from before a date.")
@click.option(
    "--keep",
    type=click.IntRange(min=0),
    metavar="N",
    help="Spare the newest N runs of each stream (kind, environment and branch), whatever their age.",
)
@click.option("--logs-only", is_flag=True, help="Drop only logs, bodies and attachments. Trends and bugs stay.")
@click.option("--dry-run", is_flag=True, help="List what would go, and change nothing.")
@options.with_settings
def prune(
    older_than: str | None, keep: int | None, logs_only: bool, dry_run: bool, settings: Settings, terminal: Terminal
) -> None:
    """Drop old runs, or only their logs and attachments.

    What is dropped stays dropped: neither `add` nor `sync` brings it back. The runs that show where an open bug
    began lose only their logs.
    """
    pruned = upkeep.prune(
        older_than=older_than, keep=keep, logs_only=logs_only, dry_run=dry_run, settings=settings, progress=terminal
    )
    for run in pruned.runs:
        info = run.info
        started = day_and_time(info.started, settings.zone, year=True) if info.started else ""
        line = one_line(", ".join(filter(None, (info.id, started, info.kind, info.environment, info.branch))))
        (terminal.result if dry_run else terminal.detail)(line)
    if pruned.spared:
        kept = "Would keep" if dry_run else "Kept"
        terminal.result(
            f"{kept} {count(pruned.spared, 'older run')} without logs, as open bugs or kept builds rest on them."
        )
    what = ("the logs and attachments of " if logs_only else "") + count(len(pruned.runs), "run")
    size = f"{pruned.freed / 1e6:,.1f} MB" if pruned.freed >= 1e6 else f"{pruned.freed / 1e3:.0f} kB"
    left = f"{count(pruned.untouched, 'run')} left untouched"
    if dry_run:
        terminal.result(f"Would drop {what} and free {size}; {left}. Nothing was changed.")
    else:
        advice = " Run `testledger build` to bring the site up to date." if pruned.runs else ""
        terminal.result(f"Dropped {what} and freed {size}; {left}.{advice}")
