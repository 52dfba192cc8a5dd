"""Adding results to the archive, and saving them to its remote."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
lazy import ctypes

from testledger import intake
from testledger.api.job import Job, masker_for
from testledger.api.selection import ArchiveMemory, Inputs, as_list
from testledger.api.stored import NO_LABELS, StoredRuns
from testledger.archive import Added, Archive
from testledger.errors import RemoteError, os_errors_explained
from testledger.intake import Grouping, Labels
from testledger.intake.hosts import from_host
from testledger.masking import Masker
from testledger.model import MaskedRun, Run
from testledger.progress import SILENT, Progress
from testledger.settings import Settings
lazy from testledger.processes import in_background

RUNS_BEFORE_A_WORKER = 32  # Starting a process takes about as long as adding so many.


class _Stored(NamedTuple):
    added: Added
    is_pull_request: bool
    notices: tuple[str, ...]


@os_errors_explained()
def add(
    inputs: Inputs,
    *,
    remote: str | None = None,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[Added]:
    """Read, mask and store the inputs, and save them to the `remote`. Adding the same thing twice changes nothing."""
    job = Job(settings, progress, remote)
    added = add_inputs(inputs, labels, grouping, job)
    if job.is_saved:
        read_history(job)  # This saves its cache too, which spares the next job the work.
    job.finish()
    return added


def add_inputs(inputs: Inputs, labels: Labels, grouping: Grouping, job: Job) -> list[Added]:
    runs = intake.collect(as_list(inputs), labels, grouping, job.settings, job.progress, memory=ArchiveMemory(job))
    return store(runs, masker_for(job.settings), job)


def store(runs: Iterable[Run], masker: Masker, job: Job) -> list[Added]:
    added = []
    all_of_pull_requests = True
    try:
        for stored in _add_each((masker.mask(run, job.progress) for run in runs), job):
            added.append(stored.added)
            all_of_pull_requests &= stored.is_pull_request
            job.progress.say(stored.added.message)
            for notice in stored.notices:
                job.progress.warn(notice)
    finally:
        if added:  # Even if a later input is refused.
            job.save(is_pull_request=all_of_pull_requests or in_pull_request())
    return added


def _add_each(runs: Iterator[MaskedRun], job: Job) -> Iterator[_Stored]:
    """In a long back-fill, another process stores each run while this one reads and masks the next."""

    def add_here(run: MaskedRun) -> _Stored:
        return _add(job.archive(create=True), run)

    # A worker would lack the connection to a remote.
    may_share = (job.settings.processes or 1) > 1 and not job.settings.remote
    yield from map(add_here, islice(runs, RUNS_BEFORE_A_WORKER if may_share else None))
    for following in islice(runs, 1):
        yield from in_background(partial(_worker, job.settings.archive), add_here, chain([following], runs))


def _worker(archive: Path) -> Callable[[MaskedRun], _Stored]:
    return partial(_add, Archive(archive))


def _add(archive: Archive, run: MaskedRun) -> _Stored:
    return _Stored(archive.add(run), bool(run.info.pull_request), run.notices)


def in_pull_request() -> bool:
    return bool((host := from_host(os.environ)) and host.pull_request)


def read_history(job: Job) -> StoredRuns | None:
    """None if it needs files that the remote does not give."""
    job.archive()
    _return_freed_memory()
    try:
        return StoredRuns(job.settings, job.progress, job)
    except RemoteError as error:
        job.go_offline(error)
        return None


def _return_freed_memory() -> None:
    """glibc keeps what the added run's logs took, where the small objects of history cannot use it."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # Other C libraries lack the function.
            ctypes.CDLL(None).malloc_trim(0)
