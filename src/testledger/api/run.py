"""Running a test command and adding what it produced."""

import os
import sys
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from testledger.api.add import read_history, store
from testledger.api.check import Checked, check_stored, check_without_history
from testledger.api.job import Job, masker_for
from testledger.api.selection import Inputs, as_list
from testledger.api.stored import NO_LABELS, StoredRuns
from testledger.archive import Added, Archive
from testledger.errors import LedgerError, os_errors_explained
from testledger.intake import Labels
from testledger.intake.changed_files import ChangedFiles
from testledger.intake.hosts import host_of
from testledger.model import Run, Totals
from testledger.progress import SILENT, Progress
from testledger.runner.command import CommandResult, abnormal_exit, execute, stopped_early
from testledger.runner.output import OutputMask
from testledger.settings import Settings


class Ran(NamedTuple):
    # The command's own, or what a shell would give for a signal, a timeout or a missing program.
    # In place of 0 it is 1 if the results hold a failure, a crash or no test. With `check` it is the gate's 0 or 1.
    exit_code: int
    added: Added
    checked: Checked | None = None


@os_errors_explained()
def run(
    command: Sequence[str],
    *,
    results: Inputs = (),
    timeout: float | None = None,
    check: bool = False,
    remote: str | None = None,
    labels: Labels = NO_LABELS,
    stdout: BinaryIO | None = None,
    stderr: BinaryIO | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Ran:
    """Run the command and store, as one run, what it wrote under `results` (by default, the working directory).

    Its output goes, masked, to `stdout` and `stderr`, which default to this process's. `check` applies the gate.
    """
    job = Job(settings, progress, remote)
    ran = run_and_store(command, results, timeout, labels, job, stdout, stderr)
    stored = read_history(job) if check or job.is_saved else None
    if check:
        ran = gated(ran, stored, job)
    job.finish(tests_failed=ran.exit_code != 0)
    return ran


def run_and_store(
    command: Sequence[str],
    results: Inputs,
    timeout: float | None,
    labels: Labels,
    job: Job,
    stdout: BinaryIO | None = None,
    stderr: BinaryIO | None = None,
) -> Ran:
    """The remote is first contacted after the tests, so that the job sees what others saved while they ran."""
    if isinstance(command, str) or not command:
        raise LedgerError('Give the command as a list of words, such as ["pytest", "--junitxml=junit.xml"].')
    # Whatever can be refused is refused now, not after an hour of tests.
    settings = job.settings
    masker = masker_for(settings)
    host = host_of(os.environ)
    changed = ChangedFiles(as_list(results) or ["."], labels, settings, job.progress)
    Archive(settings.archive, create=True)
    if not os.access(settings.archive, os.W_OK):
        raise LedgerError(f"{settings.archive} cannot be written. Give this user access, or name another archive.")
    mask = OutputMask(masker, host.name if host else None)
    result = execute(command, timeout, mask, stdout or sys.stdout.buffer, stderr or sys.stderr.buffer)
    collected = changed.collect()
    _record_ending(collected, command, result)
    is_green = collected.tests and not collected.crashed and not Totals.of(collected.tests).failed
    # The same masker, since it has learnt secrets from the output.
    return Ran(result.exit_code or (0 if is_green else 1), store([collected], masker, job)[0])


def gated(ran: Ran, stored: StoredRuns | None, job: Job) -> Ran:
    checked = check_stored(stored.among([ran.added]), stored) if stored else check_without_history([ran.added], job)
    return ran._replace(exit_code=0 if checked else 1, checked=checked)


def _record_ending(run: Run, command: Sequence[str], result: CommandResult) -> None:
    crash, code = result.crash, result.exit_code
    if code and not crash:
        failed = Totals.of(run.tests).failed
        if cause := abnormal_exit(command, result, failed):
            crash = f"The command exited with code {code} after {cause}."
        elif run.crashed or not failed:
            crash = f"The command exited with code {code}{'' if run.crashed else ', but no test failed'}."
    run.crashed = " ".join(filter(None, (crash, run.crashed))) or None
    run.stopped_early |= stopped_early(result)
    if run.crashed:
        run.output = "\n".join(filter(None, (run.output, result.tail)))
    run.info.duration = run.info.duration or round(result.seconds, 3)
