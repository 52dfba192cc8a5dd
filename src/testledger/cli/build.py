"""The `build` command."""

import os
import sys
from dataclasses import replace

import click

from testledger.api import building
from testledger.api.checking import check_stored
from testledger.cli import options
from testledger.cli.check import GATE_FAILED, announce, gate_flags_given, gate_options
from testledger.cli.closing import conclude, say_build
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.intake import Grouping, Labels
from testledger.model.wording import count
from testledger.settings import Settings

MOST_PROCESSES = 4  # Unless the settings say more: each holds a run in memory.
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
@options.images_option
@options.max_size_option
@options.grouping_options
@options.label_options
@click.option("--upload", is_flag=True, help="Also send the runs' standalone reports to SharePoint.")
@click.option("--check", is_flag=True, help="Also apply the gate, and exit 1 if it fails.")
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

    INPUT takes result files, folders, zips and globs, or - for standard input. With none, the site is built from the
    archive alone, and --check and --upload are about the run that --run-id names, else the latest build.
    """
    if not check and (flags := gate_flags_given()):
        raise LedgerError(f"{flags[0]} is a rule of the gate, which applies only with --check. Add --check.")
    # Only here, as a program that starts processes must guard its main module, and the API cannot know if it does.
    settings = replace(settings, processes=settings.processes or min(os.process_cpu_count() or 1, MOST_PROCESSES))
    built, stored = building.build_site(inputs, labels, grouping, settings, terminal)
    if added := stored.among(built.added):
        conclude(added[-1], stored, settings, terminal)
    subjects = building.subjects_of(built, stored, labels) if check or upload else []
    if not inputs and built.runs:
        say_build(stored.history.build((stored.judged(subjects[-1]) if subjects else built.runs[0]).build_id), terminal)
    changes = f"{count(len(built.runs), 'run')}; {count(built.written, 'file')} written, {built.removed:,} removed"
    terminal.result(f"Open {built.page} ({changes})")
    checked = check_stored(subjects, stored, settings) if check else None
    if checked is not None:
        announce(checked, terminal)
    if upload:
        building.upload_built(subjects, checked, stored, settings, terminal)
    if checked is not None and not checked.passed:
        sys.exit(GATE_FAILED)
