"""The `upload` command."""

import click

from testledger.cli import options
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.intake import Grouping, Labels
from testledger.settings import Settings
lazy from testledger.api import upload as api

EXAMPLE = """\b
Example:
  testledger upload --dry-run
  testledger upload --pending --when failure
  testledger upload --digest --since 14d
"""


@click.command(epilog=EXAMPLE)
@options.inputs_argument
@options.run_option
@click.option("--pending", is_flag=True, help="Send every stored run that was not sent before.")
@click.option("--digest", is_flag=True, help="Send the digest instead of a run's report.")
@click.option("--since", metavar="PERIOD", help="The digest's period, such as 12h, 8w or a date. [default: 7d]")
@click.option("--dry-run", is_flag=True, help="Say what would go where, without signing in.")
@options.setting_option("--to", "sharepoint.site_url", metavar="URL", help="The site, library or folder.")
@options.setting_option("--library", "sharepoint.library", metavar="NAME", help="[default: the site's own]")
@options.setting_option("--folder", "sharepoint.folder", metavar="TEMPLATE", help="[default: Test reports]")
@options.setting_option(
    "--file-name", "sharepoint.file_name", metavar="TEMPLATE", help="[default: {date}_{time}_{run_id}.html]"
)
@options.setting_option(
    "--when", "sharepoint.when", type=click.Choice(["always", "failure"]), help="Which runs to send. [default: always]"
)
@options.archive_option
@options.max_size_option
@options.grouping_options
@options.label_options
@options.with_settings
def upload(
    inputs: tuple[str, ...],
    run_id: str | None,
    pending: bool,
    digest: bool,
    since: str | None,
    dry_run: bool,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Send a standalone report or the digest to SharePoint.

    With nothing named, sends the latest build. Credentials come from the environment: AZURE_CLIENT_SECRET,
    AZURE_CLIENT_CERTIFICATE_PATH, AZURE_FEDERATED_TOKEN_FILE, or GitHub's OIDC token.
    """
    if since and not digest:
        raise LedgerError("--since is the period of a digest. Add --digest, or remove it.")
    api.upload(
        run_id,
        pending=pending,
        digest=(since or "7d") if digest else None,
        inputs=inputs,
        labels=labels,
        grouping=grouping,
        dry_run=dry_run,
        settings=settings,
        progress=terminal,
    )
