"""The commands that look after the archive: `prune`, `remask`, `sync` and `verify`."""

import sys

import click

from testledger.api import maintenance
from testledger.cli import options
from testledger.cli.terminal import Terminal
from testledger.model.text import one_line
from testledger.model.wording import count, day_and_time
from testledger.settings import Settings

PRUNE_EXAMPLE = """\b
Example:
  testledger prune --older-than 90d --logs-only
  testledger prune --keep 500 --dry-run
"""
REMASK_EXAMPLE = """\b
Example:
  testledger remask
  testledger build
"""
SYNC_EXAMPLE = """\b
Example:
  testledger sync /mnt/share/test-archive
  testledger sync s3://my-bucket/test-archive
  testledger sync git+origin#test-history
"""
VERIFY_EXAMPLE = """\b
Example:
  testledger verify --archive /backups/test-archive
"""


@click.command(epilog=PRUNE_EXAMPLE)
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
    pruned = maintenance.prune(
        older_than=older_than, keep=keep, logs_only=logs_only, dry_run=dry_run, settings=settings, progress=terminal
    )
    for run in pruned.runs:
        info = run.info
        started = day_and_time(info.started, settings.zone) if info.started else ""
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


@click.command(epilog=REMASK_EXAMPLE)
@options.archive_option
@options.with_settings
def remask(settings: Settings, terminal: Terminal) -> None:
    """Apply today's masking rules to the stored runs.

    The files that held the old text are deleted. The next `build` removes it from the site, and the next `sync` from
    another copy.
    """
    remasked = maintenance.remask(settings=settings, progress=terminal)
    for run in remasked.runs:
        terminal.detail(f"Masked more in run {one_line(run.info.id)}.")
    if remasked.runs:
        terminal.result(
            f"Masked more in {count(len(remasked.runs), 'run')} of {len(remasked.runs) + remasked.untouched:,}. "
            "Run `testledger build` to remove the old text from the site, and `testledger sync` for each other copy."
        )
    else:
        terminal.result(f"Today's rules find nothing more to mask in {count(remasked.untouched, 'run')}.")


@click.command(epilog=SYNC_EXAMPLE)
@click.argument("url", required=False)
@options.setting_option("--remote", "remote", metavar="URL", help="The same as URL.")
@options.archive_option
@options.with_settings
def sync(url: str | None, settings: Settings, terminal: Terminal) -> None:
    """Merge the archive with another copy, in both directions.

    URL is a folder, an s3://, az:// or gs:// bucket, or git+URL#BRANCH, and defaults to the setting `remote`. What
    `prune` or `remask` removed on one side is removed on the other, and what arrives is masked by today's rules.
    """
    synced = maintenance.sync(url, settings=settings, progress=terminal)
    if not any(synced):
        terminal.result(f"{settings.archive} is up to date: there was nothing to fetch or send.")
        return
    deleted = f" Deleted {count(synced.deleted, 'superseded file')}." if synced.deleted else ""
    terminal.result(
        f"Synced {settings.archive}: {count(synced.received, 'run')} updated here, {synced.sent:,} there.{deleted}"
    )


@click.command(epilog=VERIFY_EXAMPLE)
@options.archive_option
@options.with_settings
def verify(settings: Settings, terminal: Terminal) -> None:
    """Check every stored file against its recorded hash.

    Exits 1 and names the files if any is damaged or missing.
    """
    verified = maintenance.verify(settings=settings, progress=terminal)
    if not verified.damaged:
        checked = f"{count(verified.runs, 'run')} in {count(verified.files, 'file')}"
        terminal.result(f"{settings.archive} is valid: {checked}.", "green")
        return
    for damage in verified.damaged:
        owner = f" (run {one_line(verified.owners[damage.path])})" if damage.path in verified.owners else ""
        terminal.result(f"{settings.archive / damage.path} {damage.problem}{owner}.", "red")
    terminal.result(
        f"{count(len(verified.damaged), 'file')} damaged. Restore from another copy (delete the file, then "
        "`testledger sync`), or add the run's results again."
    )
    sys.exit(1)
