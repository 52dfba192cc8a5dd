"""Choosing the runs that a command is about: those in its inputs, or some from the archive."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from testledger import intake
from testledger.api.stored import NO_LABELS, Selected, StoredRuns
from testledger.errors import LedgerError
from testledger.history import judge_alone
from testledger.intake import Grouping, Labels
from testledger.masking import Masker
from testledger.model import Run, RunInfo
from testledger.progress import Progress
from testledger.settings import Settings
lazy from testledger.archive import MARKER, Archive
lazy from testledger.history.load import judge_beside

Inputs = str | Path | Sequence[str | Path]
__all__ = ["NO_LABELS", "Selected"]


def as_list(inputs: Inputs) -> list[str | Path]:
    return [inputs] if isinstance(inputs, str | Path) else list(inputs)


def refuse_both_or_neither(inputs: Inputs, run_id: str | None) -> None:
    if bool(as_list(inputs)) == bool(run_id):
        raise LedgerError("Name either result files or a stored run, as in `results.xml` or `--run latest`.")


def select_runs(
    inputs: Inputs,
    run_id: str | None,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    with_history: bool,
    progress: Progress,
) -> Iterator[Selected]:
    """Nothing is added to the archive."""
    named = as_list(inputs)
    refuse_both_or_neither(named, run_id)
    if run_id:
        stored = StoredRuns(settings, progress)
        yield from map(stored.in_full, stored.select(run_id, labels))
        return
    masker = Masker(settings.masking)
    memory = ArchiveMemory(settings) if with_history else None
    for run in intake.collect(named, labels, grouping, settings, progress, memory=memory):
        masked = masker.mask(run, progress)
        for notice in masked.notices:
            progress.warn(notice)
        if with_history:
            yield Selected(masked, judge_beside(masked, Archive(settings.archive), settings, progress))
        else:
            yield Selected(masked, judge_alone(masked, settings))


class ArchiveMemory:
    """What intake asks of the archive, which may not exist yet."""

    def __init__(self, settings: Settings) -> None:
        self._archive = Archive(settings.archive) if has_archive(settings) else None
        self._masker = Masker(settings.masking)

    def holds(self, run: Run) -> bool:
        return self._archive is not None and self._archive.holds(self._masker.mask(deepcopy(run)))

    def stored_runs(self) -> list[RunInfo]:
        return [stored.info for stored in self._archive.listing().runs] if self._archive else []


def has_archive(settings: Settings) -> bool:
    return (settings.archive / MARKER).exists()
