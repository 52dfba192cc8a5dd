import click

from testledger.api import upkeep
from testledger.cli import options
from testledger.cli.terminal import Terminal
from testledger.model.wording import count
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger sync /mnt/share/test-archive
  testledger sync s3://my-bucket/test-archive
  testledger sync git+origin#test-history
"""


@click.command(epilog=EXAMPLE)
@click.argument("url", required=False)
@options.setting_option("--remote", "remote", metavar="URL", help="The same as URL.")
@options.archive_option
@options.with_settings
def sync(url: str | None, settings: Settings, terminal: Terminal) -> None:
    """Merge the archive with another copy, in both directions.

    URL is a folder, an s3://, az:// or gs:// bucket, or git+URL#BRANCH, and defaults to the setting `remote`. What
    `prune` or `remask` removed on one side is removed on the other, and what arrives is masked by today's rules.
    """
    synced = upkeep.sync(url, settings=settings, progress=terminal)
    if not any(synced):
        terminal.result(f"{settings.archive} is up to date: there was nothing to fetch or send.")
        return
    deleted = f" Deleted {count(synced.deleted, 'superseded file')}." if synced.deleted else ""
    terminal.result(
        f"Synced {settings.archive}: {count(synced.received, 'run')} updated here, {synced.sent:,} there.{deleted}"
    )
