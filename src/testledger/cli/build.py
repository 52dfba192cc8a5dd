import sys

import click

from testledger.api import building
from testledger.api.checking import decision_on
from testledger.api.selection import select_stored
from testledger.cli import options
from testledger.cli.check import announce, gate_options
from testledger.cli.closing import on_github, publish_to_github, say_verdict
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.intake import Grouping, Labels
from testledger.model.wording import count
from testledger.settings import Settings

EXAMPLE = """\b
Example:
  testledger build results/
  testledger build junit.xml --kind unit --check
"""


@click.command(epilog=EXAMPLE)
@options.inputs_argument
@options.archive_option
@options.setting_option(
    "--out", "out", type=options.PATH, metavar="DIR", help="The site's folder. [default: test-site]"
)
@options.setting_option("--title", "title", metavar="TEXT", help="The name at the top of every page.")
@options.source_root_option
@options.max_size_option
@options.grouping_options
@options.label_options
@click.option("--upload", is_flag=True, help="Also send the runs' standalone reports to SharePoint.")
@click.option("--check", is_flag=True, help="Also apply the gate, and exit 1 if it says no.")
@gate_options
@options.with_settings
def build(
    inputs: tuple[str, ...],
    labels: Labels,
    grouping: Grouping,
    upload: bool,
    check: bool,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Add results, then bring the site up to date.

    An INPUT is a file, folder, glob or zip, or - for standard input. With none, the site is built from the archive
    alone, and --check and --upload are about its latest run.
    """
    built = building.build(inputs, labels=labels, grouping=grouping, settings=settings, progress=terminal)
    ids = {each.id for each in built.added}
    subjects = [run for run in built.runs if run.info.id in ids] if inputs else built.runs[:1]
    if subjects:
        if inputs and on_github():
            publish_to_github([select_stored(subjects[0].info.id, settings, terminal)], settings)
        say_verdict(subjects[0], terminal)
    changes = f"{count(len(built.runs), 'run')}; {count(built.written, 'file')} written, {built.removed:,} removed"
    terminal.result(f"Open {built.page} ({changes})")
    subject_ids = [run.info.id for run in reversed(subjects)]
    passed = not check or _pass_the_gate(subject_ids, settings, terminal)
    if upload:
        _upload(subject_ids, settings, terminal)
    if not passed:
        sys.exit(1)


def _pass_the_gate(ids: list[str], settings: Settings, terminal: Terminal) -> bool:
    if not ids:
        raise LedgerError(f"{settings.archive} holds no run to check. Name the results to add.")
    passed = True
    for run_id in ids:
        decision = decision_on(select_stored(run_id, settings, terminal), settings)
        announce(decision, terminal)
        passed &= decision.passed
    return passed


def _upload(ids: list[str], settings: Settings, terminal: Terminal) -> None:
    from testledger.api.uploading import upload_runs

    try:
        upload_runs(ids, settings, terminal)
    finally:
        # The pages of the runs that were sent now show where.
        building.build(settings=settings)
