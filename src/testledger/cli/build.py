import os
import sys
from dataclasses import replace

import click

from testledger.api import building
from testledger.api.checking import decision_on, find_to_check
from testledger.api.stored import StoredRuns
from testledger.archive import StoredRun
from testledger.cli import options
from testledger.cli.check import announce, gate_flags_given, gate_options
from testledger.cli.closing import conclude, say_verdict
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

    INPUT takes result files, folders, zips and globs, or - for standard input. With none, the site is built from the
    archive alone, and --check and --upload are about the run that --run-id names, else the latest.
    """
    if not check and (flags := gate_flags_given()):
        raise LedgerError(f"{flags[0]} is a rule of the gate, which applies only with --check. Add --check.")
    # Only here, as a program that starts processes must guard its main module, and the API cannot know if it does.
    settings = replace(settings, processes=settings.processes or min(_cores(), MOST_PROCESSES))
    built, stored = building.build_site(inputs, labels, grouping, settings, terminal)
    subjects = stored.among(built.added)
    if subjects:
        conclude(subjects[-1], stored, settings, terminal)
    elif not inputs and (check or upload):
        subjects = [find_to_check(stored, labels.run_id or "latest", labels)]
        say_verdict(stored.judged(subjects[0]), terminal)
    elif not inputs and built.runs:
        say_verdict(built.runs[0], terminal)
    changes = f"{count(len(built.runs), 'run')}; {count(built.written, 'file')} written, {built.removed:,} removed"
    terminal.result(f"Open {built.page} ({changes})")
    passed = not check or _pass_the_gate(subjects, stored, settings, terminal)
    try:
        if upload:
            _upload(subjects, stored, settings, terminal)
    except LedgerError as error:
        if passed:
            raise
        # A job that tolerates a failed upload must still fail with its tests.
        terminal.error(str(error))
    if not passed:
        sys.exit(1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _pass_the_gate(runs: list[StoredRun], stored: StoredRuns, settings: Settings, terminal: Terminal) -> bool:
    if not runs:
        raise LedgerError(f"These results were pruned from {settings.archive}. Use `testledger check` on the files.")
    decisions = [decision_on(stored.judged(run), run.parts, settings) for run in runs]
    for run, decision in zip(runs, decisions, strict=True):
        if len(runs) > 1:
            terminal.result(f"Run {run.info.id}:")
        announce(decision, terminal)
    return all(decision.passed for decision in decisions)


def _upload(runs: list[StoredRun], stored: StoredRuns, settings: Settings, terminal: Terminal) -> None:
    from testledger.api.uploading import upload_runs

    try:
        upload_runs(runs, stored, settings, terminal)
    finally:
        # The pages of the runs that were sent now show where.
        building.build(settings=settings)
