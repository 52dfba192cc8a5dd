"""The commands that store results without building the site: `add` and `run`."""

import sys

import click

from testledger.api.add import add_inputs, read_history
from testledger.api.job import Job
from testledger.cli import options
from testledger.cli.check import gate_options, refuse_gate_flags
from testledger.cli.summary import conclude, on_github, say_decision
from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError
from testledger.intake import Grouping, Labels
from testledger.settings import Settings
lazy from testledger.api.run import gated, run_and_store

ADD_EXAMPLE = """\b
Example:
  testledger add junit.xml --kind unit
  testledger add old-results/ --each
"""
RUN_EXAMPLE = """\b
Example:
  testledger run -- pytest --junitxml=junit.xml
  testledger run --results target/surefire-reports --timeout 1800 -- mvn test
  testledger run --remote git+origin#test-history --check --only-new -- npm test
"""


@click.command(epilog=ADD_EXAMPLE)
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
@options.archive_option
@options.remote_option
@options.source_root_option
@options.images_option
@options.grouping_options
@options.label_options
@options.with_settings
def add(inputs: tuple[str, ...], labels: Labels, grouping: Grouping, settings: Settings, terminal: Terminal) -> None:
    """Add results to the archive, without building the site.

    INPUT takes result files, folders, zips and globs, or - for standard input.
    """
    job = Job(options.with_processes(settings), terminal)
    added = add_inputs(inputs, labels, grouping, job)
    # A back-fill has no one verdict to tell, so judging it is left to the command that needs it.
    if (len(added) == 1 or job.is_saved or on_github()) and (stored := read_history(job)):
        conclude(added, stored, terminal)
    terminal.result(f"Archive: {settings.archive}")
    job.finish()


@click.command(epilog=RUN_EXAMPLE, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--results",
    multiple=True,
    metavar="PATH",
    help="A file, folder or glob where the command writes results; repeatable. [default: the working directory]",
)
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="S", help="Stop the command after so many seconds."
)
@click.option("--exit-zero", is_flag=True, help="Exit 0 once the run is stored, as a later step is the gate.")
@click.option("--check", is_flag=True, help="Exit with the gate's 0 or 1, not with the command's code.")
@gate_options
@options.archive_option
@options.remote_option
@options.source_root_option
@options.images_option
@options.label_options
@options.with_settings
def run(
    command: tuple[str, ...],
    results: tuple[str, ...],
    timeout: float | None,
    exit_zero: bool,
    check: bool,
    labels: Labels,
    settings: Settings,
    terminal: Terminal,
) -> None:
    """Run a test command, and add the results that it wrote.

    The exit code is the command's, or 1 in place of 0 if its results hold a failure, a crash or no test. The run is a
    crash if the command is interrupted, times out, has an internal error, writes no results, or fails although no
    test did.
    """
    if not check:
        refuse_gate_flags()
    elif exit_zero:
        raise LedgerError("--check and --exit-zero contradict each other. Pass one of them.")
    job = Job(settings, terminal)
    ran = run_and_store(command, results, timeout, labels, job)
    stored = read_history(job)
    if check:
        ran = gated(ran, stored, job)
    if stored:
        conclude([ran.added], stored, terminal, ran.checked)
    if ran.checked is not None:
        say_decision(ran.checked, terminal)
    exit_code = 0 if exit_zero else ran.exit_code
    job.finish(tests_failed=exit_code != 0)
    sys.exit(exit_code)
