"""The command line: a thin layer that parses flags, calls the API and prints."""

import gc
import os
import sys
from collections.abc import Callable
from io import StringIO
from pathlib import Path
lazy from difflib import get_close_matches
lazy from traceback import format_exc

import click

from testledger.cli.terminal import Terminal
from testledger.errors import LedgerError, os_errors_explained
from testledger.version import __version__
lazy from testledger.cli.add import add as add_command
lazy from testledger.cli.add import run as run_command
lazy from testledger.cli.bugs import bugs as bugs_command
lazy from testledger.cli.build import build as build_command
lazy from testledger.cli.check import check as check_command
lazy from testledger.cli.compare import compare as compare_command
lazy from testledger.cli.digest import digest as digest_command
lazy from testledger.cli.maintenance import prune as prune_command
lazy from testledger.cli.maintenance import remask as remask_command
lazy from testledger.cli.maintenance import sync as sync_command
lazy from testledger.cli.maintenance import verify as verify_command
lazy from testledger.cli.report import report as report_command
lazy from testledger.cli.runs import runs as runs_command
lazy from testledger.cli.tests import flaky as flaky_command
lazy from testledger.cli.tests import history as history_command
lazy from testledger.cli.upload import upload as upload_command

# Functions, so that naming a command here does not import it.
COMMANDS: dict[str, Callable[[], click.Command]] = {
    "build": lambda: build_command,
    "add": lambda: add_command,
    "report": lambda: report_command,
    "digest": lambda: digest_command,
    "check": lambda: check_command,
    "run": lambda: run_command,
    "upload": lambda: upload_command,
    "runs": lambda: runs_command,
    "compare": lambda: compare_command,
    "history": lambda: history_command,
    "bugs": lambda: bugs_command,
    "flaky": lambda: flaky_command,
    "prune": lambda: prune_command,
    "verify": lambda: verify_command,
    "remask": lambda: remask_command,
    "sync": lambda: sync_command,
}
INTERNAL_ERROR = 4
INTERRUPTED = 130  # As a shell reports Ctrl-C.
EXAMPLE = """\b
Example:
  testledger build results/     add the results, then open test-site/index.html
"""


class Commands(click.Group):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return COMMANDS[cmd_name]() if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            nearest = get_close_matches(args[0], COMMANDS, n=1) or [f"build {args[0]}"]
            ctx.fail(f"No such command {args[0]!r}. Did you mean `testledger {nearest[0]}`?")
        return super().resolve_command(ctx, args)


@click.group(cls=Commands, epilog=EXAMPLE, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="testledger")
def testledger() -> None:
    """Turn test results from any runner into a secret-free archive, a static site and standalone reports."""


def main() -> None:
    # A run is hundreds of thousands of objects without cycles; at its default pace the collector only rescans them.
    gc.set_threshold(200_000)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by whoever started us.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
    terminal = Terminal()
    try:
        with os_errors_explained():
            code = testledger(prog_name="testledger", obj=terminal, windows_expand_args=False, standalone_mode=False)
    except LedgerError as error:
        terminal.error(str(error))
        code = error.exit_code
    except click.ClickException as mistake:
        # click's own messages repeat what was typed.
        mistake.show(said := StringIO())
        terminal.aside(said.getvalue().rstrip())
        code = LedgerError.exit_code
    except click.Abort:
        terminal.error("Interrupted. Nothing was lost; run the command again to finish.")
        code = INTERRUPTED
    except Exception:
        # Our own bug. Its message may quote a result, so it is masked like any other line.
        terminal.aside(format_exc().rstrip())
        terminal.error("This is a fault in testledger, not a verdict on the tests.")
        code = INTERNAL_ERROR
    gc.freeze()  # Or Python would walk every object once more on its way out.
    sys.exit(code)
