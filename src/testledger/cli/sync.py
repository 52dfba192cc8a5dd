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
"""


@click.command(epilog=EXAMPLE)
@click.argument("url")
@options.archive_option
@options.with_settings
def sync(url: str, settings: Settings, terminal: Terminal) -> None:
    """Merge the archive with another copy, in both directions.

    URL is a folder, or an s3://, az:// or gs:// address with credentials in the service's usual environment variables.
    What `prune` or `remask` removed on one side is removed on the other.
    """
    synced = upkeep.sync(url, settings=settings, progress=terminal)
    if not any(synced):
        terminal.result(f"{settings.archive} and {url} are already the same.")
        return
    deleted = f" Deleted {count(synced.deleted, 'superseded file')}." if synced.deleted else ""
    terminal.result(f"Synced with {url}: {count(synced.received, 'run')} updated here, {synced.sent:,} there.{deleted}")
