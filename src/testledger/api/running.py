"""Running a test command and adding what it produced."""

import os
import sys
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from testledger.api.adding import store
from testledger.api.selection import NO_LABELS, Inputs, as_list
from testledger.archive import Added, Archive
from testledger.errors import LedgerError
from testledger.intake import Labels
from testledger.intake.changed_files import ChangedFiles
from testledger.intake.hosts import host_of
from testledger.masking import Masker
from testledger.model import Run, Totals
from testledger.progress import SILENT, Progress
from testledger.runner.command import CommandResult, abnormal_exit, execute
from testledger.runner.output import OutputMask
from testledger.settings import Settings, load_settings


class Ran(NamedTuple):
    # The command's own, or what a shell would give for a signal, a timeout or a missing program.
    # In place of 0 it is 1 if the results hold a failure, a crash or no test.
    exit_code: int
    added: Added


def run(
    command: Sequence[str],
    *,
    results: Inputs = (),
    timeout: float | None = None,
    labels: Labels = NO_LABELS,
    stdout: BinaryIO | None = None,
    stderr: BinaryIO | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Ran:
    """Run the command and store, as one run, what it wrote under `results` (by default, the working directory).

    Its output goes, masked, to `stdout` and `stderr`, which default to this process's.
    """
    if isinstance(command, str) or not command:
        raise LedgerError('Give the command as a list of words, such as ["pytest", "--junitxml=junit.xml"].')
    settings = settings or load_settings()
    # Whatever can be refused is refused now, not after an hour of tests.
    masker = Masker(settings.masking)
    host = host_of(os.environ)
    changed = ChangedFiles(as_list(results) or ["."], labels, settings, progress)
    Archive(settings.archive, create=True)
    if not os.access(settings.archive, os.W_OK):
        raise LedgerError(f"{settings.archive} cannot be written. Give this user access, or name another archive.")
    mask = OutputMask(masker, host.name if host else None)
    result = execute(command, timeout, mask, stdout or sys.stdout.buffer, stderr or sys.stderr.buffer)
    collected = changed.collect()
    _record_ending(collected, command, result)
    is_green = collected.tests and not collected.crashed and not Totals.of(collected.tests).failed
    # The same masker, since it has learnt secrets from the output.
    return Ran(result.exit_code or (0 if is_green else 1), store([collected], settings, progress, masker)[0])


def _record_ending(run: Run, command: Sequence[str], result: CommandResult) -> None:
    crash, code = result.crash, result.exit_code
    if code and not crash:
        failed = Totals.of(run.tests).failed
        if cause := abnormal_exit(command, result, failed):
            crash = f"The command exited with code {code} after {cause}."
        elif run.crashed or not failed:
            crash = f"The command exited with code {code}{'' if run.crashed else ', but no test failed'}."
    run.crashed = " ".join(filter(None, (crash, run.crashed))) or None
    if run.crashed:
        run.output = "\n".join(filter(None, (run.output, result.tail)))
    run.info.duration = run.info.duration or round(result.seconds, 3)
