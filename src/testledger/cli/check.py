import sys

import click

from testledger.api.checking import decision_on, runs_to_check
from testledger.cli import options
from testledger.cli.closing import on_github, publish_to_github, say_verdict
from testledger.cli.terminal import Terminal
from testledger.gate import Decision
from testledger.intake import Grouping, Labels
from testledger.settings import Settings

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
    "max_test_drop": (float, "PERCENT", "Refuse a run that lost more than this share of its tests."),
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


def gate_flags_given() -> list[str]:
    return [f"--{name.replace('_', '-')}" for name in (*_SWITCHES, *_LIMITS) if options.was_given(f"check.{name}")]


def announce(decision: Decision, terminal: Terminal) -> None:
    if decision.passed:
        terminal.result("The gate says yes.", "green")
    else:
        terminal.result("The gate says no.", "red")
    for sentence in decision.refusals:
        terminal.result(f"  Refused by {sentence}", "red")
    for sentence in decision.allowances:
        terminal.result(f"  Allowed by {sentence}", "yellow")


@click.command(epilog=EXAMPLE)
@options.inputs_argument
@options.run_option
@gate_options
@options.archive_option
@options.grouping_options
@options.label_options
@options.with_settings
def check(
    inputs: tuple[str, ...],
    run_id: str | None,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Exit 1 if a run has a failure, crashed or is empty.

    Options relax or tighten that, but none lets a crash or an empty run through. Nothing is added to the archive.
    """
    passed = True
    for selected in runs_to_check(inputs, run_id, labels, grouping, settings, terminal):
        # A stored run was published when it was added.
        if on_github() and not selected.stored:
            publish_to_github(selected, settings, terminal)
        say_verdict(selected.judged, terminal)
        decision = decision_on(selected.judged, selected.run.parts, settings)
        announce(decision, terminal)
        passed &= decision.passed
    if not passed:
        sys.exit(1)
