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
from testledger.intake.watching import Watch
from testledger.masking import Masker
from testledger.model import Run, Totals
from testledger.progress import SILENT, Progress
from testledger.runner.command import Ending, execute
from testledger.settings import Settings, load_settings


class Ran(NamedTuple):
    exit_code: int  # The command's own, or what a shell would give for a signal, a timeout or a missing program.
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
    mask = Masker(settings.masking).stream()
    watch = Watch(as_list(results) or ["."], labels, settings, progress)
    Archive(settings.archive, create=True)
    if not os.access(settings.archive, os.W_OK):
        raise LedgerError(f"{settings.archive} cannot be written. Give this user access, or name another archive.")
    ending = execute(command, timeout, mask, stdout or sys.stdout.buffer, stderr or sys.stderr.buffer)
    return Ran(ending.exit_code, store([_with_ending(watch.collect(), ending)], settings, progress)[0])


def _with_ending(run: Run, ending: Ending) -> Run:
    crash = ending.crash
    if not crash and ending.exit_code and (run.crashed or not Totals.of(run.tests).failed):
        crash = f"The command exited with code {ending.exit_code}{'' if run.crashed else ', but no test failed'}."
    run.crashed = " ".join(filter(None, (crash, run.crashed))) or None
    if run.crashed:
        run.output = "\n".join(filter(None, (run.output, ending.tail)))
    run.info.duration = run.info.duration or round(ending.seconds, 3)
    return run
