"""The runs in a command's inputs: read, masked and judged, but not stored."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from testledger import intake
from testledger.api.job import Job, masker_for
from testledger.api.stored import Selected
from testledger.errors import LedgerError, RemoteError
from testledger.history import judge_alone
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.model import MaskedRun, Run, RunInfo
from testledger.progress import Progress
from testledger.settings import Settings
lazy from testledger.history.load import judge_beside

Inputs = str | Path | Sequence[str | Path]


def as_list(inputs: Inputs) -> list[str | Path]:
    return [inputs] if isinstance(inputs, str | Path) else list(inputs)


def refuse_both_or_neither(inputs: Inputs, run_id: str | None) -> None:
    if bool(as_list(inputs)) == bool(run_id):
        raise LedgerError("Name either result files or a stored run, as in `results.xml` or `--run latest`.")


def select_runs(
    inputs: Inputs,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    with_history: bool,
    progress: Progress,
) -> Iterator[Selected]:
    """Nothing is added to the archive."""
    job = Job(settings, progress) if with_history else None
    if job:
        job.archive()
    for run in masked_runs(inputs, labels, grouping, settings, progress, job):
        selected = Selected(run, judge_input(run, settings, job))
        if job:
            job.finish()
        yield selected


def masked_runs(
    inputs: Inputs, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress, job: Job | None
) -> Iterator[MaskedRun]:
    masker, memory = masker_for(settings), ArchiveMemory(job) if job else None
    for run in intake.collect(as_list(inputs), labels, grouping, settings, progress, memory=memory):
        masked = masker.mask(run, progress)
        for notice in masked.notices:
            progress.warn(notice)
        yield masked


def judge_input(run: MaskedRun, settings: Settings, job: Job | None) -> JudgedRun:
    """Against the job's archive, if it has one that can be read."""
    if job and job.has_archive():
        try:
            return judge_beside(run, job.archive(), settings, job.progress)
        except RemoteError as error:
            job.go_offline(error)
    return judge_alone(run, settings)


class ArchiveMemory:
    """What intake asks of the archive, which may not exist yet."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._masker = masker_for(job.settings)

    def holds(self, run: Run) -> bool:
        return self._job.has_archive() and self._job.archive().holds(self._masker.mask(deepcopy(run)))

    def stored_runs(self, beside: RunInfo | None) -> list[RunInfo]:
        if not self._job.has_archive():
            return []
        archive = self._job.archive()
        return [stored.info for stored in (archive.recent(beside) if beside else archive.listing()).runs]
