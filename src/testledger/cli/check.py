"""The `check` command, and the gate's flags, which `build` and `run` share."""

import sys

import click

from testledger.api import check as api
from testledger.api.check import Checked
from testledger.api.job import Job
from testledger.api.selection import refuse_both_or_neither
from testledger.api.stored import Selected
from testledger.cli import options
from testledger.cli.summary import GATE_FAILED, on_github, print_document, publish_to_github, say_decision, say_verdict
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.intake import Grouping, Labels
from testledger.settings import Settings
lazy from testledger.site.data import json_document

EXAMPLE = """\b
Example:
  testledger check junit.xml
  testledger check --run latest --only-new --max-test-drop 10
"""
_SWITCHES = {
    "only_new": "Let through tests that already failed, for the same cause.",
    "allow_flaky": "Let through failures that history shows to be flaky.",
    "allow_known": "Let through known issues that have not expired.",
}
_LIMITS = {
    "min_pass_rate": (float, "PERCENT", "Let failures through down to this pass rate, and no further."),
    "max_test_drop": (float, "PERCENT", "Refuse a run that lost or skipped more than this share of its tests."),
    "shards": (int, "N", "Refuse a run to which any other number of shards was added."),
}


def gate_options(command: options.Command) -> options.Command:
    """Flags that override `settings.check`. Needs `with_settings` below it."""
    for name, (kind, metavar, description) in reversed(_LIMITS.items()):
        flag = name.replace("_", "-")
        option = options.setting_option(f"--{flag}", f"check.{name}", type=kind, metavar=metavar, help=description)
        command = option(command)
    for name, description in reversed(_SWITCHES.items()):
        flag = name.replace("_", "-")
        command = options.setting_option(f"--{flag}/--no-{flag}", f"check.{name}", help=description)(command)
    return command


def refuse_gate_flags() -> None:
    """For a command that was not given --check."""
    for name in (*_SWITCHES, *_LIMITS):
        if options.was_given(f"check.{name}"):
            flag = f"--{name.replace('_', '-')}"
            raise LedgerError(f"{flag} is a rule of the gate, which applies only with --check. Add --check.")


@click.command(epilog=EXAMPLE)
@options.inputs_argument
@options.run_option
@gate_options
@click.option("--json", "as_json", is_flag=True, help="Print the decision on each run as JSON.")
@options.archive_option
@options.remote_option
@options.grouping_options
@options.label_options
@options.with_settings
def check(
    inputs: tuple[str, ...],
    run_id: str | None,
    as_json: bool,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Exit 1 if a run has a failure, crashed or is empty.

    Options relax or tighten that, but none excuses a failure in a run that is not complete. Nothing is added to the
    archive.
    """
    terminal.stdout_is_taken = as_json
    refuse_both_or_neither(inputs, run_id)

    def publish(selected: Selected) -> None:
        if on_github() and not as_json:  # Workflow commands would spoil the JSON.
            publish_to_github(selected, settings, terminal)

    job = Job(settings, terminal)
    if run_id:
        checked = api.check_named(run_id, labels, job)  # A stored run was published when it was added.
    else:
        checked = api.check_inputs(inputs, labels, grouping, job, on_run=publish)
    for run, _ in checked.runs:
        say_verdict(run, terminal)
    say_decision(checked, terminal)
    if as_json:
        print_document(_as_json(checked), "json", terminal)
    job.finish(tests_failed=not checked)
    if not checked:
        sys.exit(GATE_FAILED)


def _as_json(checked: Checked) -> bytes:
    runs = [
        {"id": run.info.id, "stream": run.stream, "verdict": run.verdict, "reason": run.reason, "totals": run.totals}
        | decision._asdict()
        for run, decision in checked.runs
    ]
    return json_document({"passed": checked.passed, "runs": runs})
