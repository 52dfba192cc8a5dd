"""The `build` command."""

import sys

import click

from testledger.api import build as api
from testledger.api.job import Job
from testledger.cli import options
from testledger.cli.check import gate_options, refuse_gate_flags
from testledger.cli.summary import GATE_FAILED, conclude, conclude_build, say_build, say_decision
from testledger.cli.terminal import Terminal
from testledger.intake import Grouping, Labels
from testledger.model.wording import count
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger build results/
  testledger build junit.xml --kind unit --check
  testledger build results/ --remote git+origin#test-history --check --comment --notify
"""


@click.command(epilog=EXAMPLE)
@options.inputs_argument
@options.archive_option
@options.remote_option
@options.setting_option(
    "--out", "out", type=options.PATH, metavar="DIR", help="The site's folder. [default: test-site]"
)
@click.option("--site/--no-site", default=True, help="Whether to build the site, the slow part of a long history.")
@options.setting_option(
    "--changes-only", "changes_only", is_flag=True, help="Make only the files that differ from the site's manifest."
)
@options.setting_option("--title", "title", metavar="TEXT", help="The name at the top of every page.")
@options.source_root_option
@options.images_option
@options.max_size_option
@options.grouping_options
@options.label_options
@click.option("--upload", is_flag=True, help="Also send the runs' standalone reports to SharePoint.")
@click.option("--comment", is_flag=True, help="Also keep one comment on the pull request up to date.")
@click.option("--notify", is_flag=True, help="Also send a message if a tracked branch broke, crashed or recovered.")
@click.option("--dry-run", is_flag=True, help="Say what would be sent. Send nothing, to the remote either.")
@click.option("--check", is_flag=True, help="Also apply the gate, and exit 1 if it fails.")
@gate_options
@options.with_settings
def build(
    inputs: tuple[str, ...], labels: Labels, grouping: Grouping, settings: Settings, terminal: Terminal, **steps: bool
) -> None:
    """Add results, then bring the site up to date.

    INPUT takes result files, folders, zips and globs, or - for standard input. With none, the site is built from the
    archive alone, and the other steps are about the run that --run-id names, else this CI build, else the latest.
    """
    if not steps["check"]:
        refuse_gate_flags()
    job = Job(options.with_processes(settings), terminal)
    built, stored = api.take_steps(inputs, api.Steps(**steps), labels, grouping, job)
    if stored and built.added:
        conclude(built.added, stored, terminal, built.checked)
    elif stored and built.build:
        conclude_build(built.build, stored, terminal, built.checked)
    elif stored and built.runs:
        say_build(stored.history.build(built.runs[0].build_id), terminal)
    if built.page:
        changes = f"{count(len(built.runs), 'run')}; {count(built.written, 'file')} written, {built.removed:,} removed"
        terminal.result(f"Open {built.page} ({changes})")
    if built.checked is not None:
        say_decision(built.checked, terminal)
    gate_failed = built.checked is not None and not built.checked
    job.finish(tests_failed=gate_failed)
    if gate_failed:
        sys.exit(GATE_FAILED)
