"""Adding results to the archive, and saving them to its remote."""

import os
from collections.abc import Iterable

from testledger import intake
from testledger.api.job import Job, masker_for
from testledger.api.selection import ArchiveMemory, Inputs, as_list
from testledger.api.stored import NO_LABELS, StoredRuns
from testledger.archive import Added
from testledger.errors import RemoteError, os_errors_explained
from testledger.intake import Grouping, Labels
from testledger.intake.hosts import from_host
from testledger.masking import Masker
from testledger.model import Run
from testledger.progress import SILENT, Progress
from testledger.settings import Settings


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
        for run in runs:
            masked = masker.mask(run, job.progress)
            added.append(job.archive(create=True).add(masked))
            all_of_pull_requests &= bool(masked.info.pull_request)
            job.progress.say(added[-1].message)
            for notice in masked.notices:
                job.progress.warn(notice)
    finally:
        if added:  # Even if a later input is refused.
            job.save(is_pull_request=all_of_pull_requests or in_pull_request())
    return added


def in_pull_request() -> bool:
    return bool((host := from_host(os.environ)) and host.pull_request)


def read_history(job: Job) -> StoredRuns | None:
    """None if it needs files that the remote does not give."""
    job.archive()
    try:
        return StoredRuns(job.settings, job.progress, job)
    except RemoteError as error:
        job.go_offline(error)
        return None
