"""Folding an archive's runs into a history."""

from collections.abc import Sequence

from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.history.checkpoints import Checkpoints, Progressed
from testledger.history.fold import judge_next, step
from testledger.history.history import History
from testledger.history.model import JudgedRun
from testledger.history.rules import Rules
from testledger.history.state import Ledger
from testledger.history.streams import default_branch_of
from testledger.model import MaskedRun
from testledger.progress import SILENT, Progress
from testledger.settings import Settings

__all__ = ["History", "history_of", "judge_beside"]


def history_of(archive: Archive, settings: Settings, progress: Progress = SILENT) -> History:
    listing = archive.listing()
    default_branch = default_branch_of((run.info for run in listing.runs), settings.default_branch)
    ledger, problems = _replay(archive, listing.runs, default_branch, settings, progress, save=True)
    damaged = [str(DamagedRun(damage.path, damage.problem)) for damage in listing.damaged]
    return History(ledger, {run.info.id: run for run in listing.runs}, damaged + problems, settings.zone)


def judge_beside(run: MaskedRun, archive: Archive, settings: Settings, progress: Progress = SILENT) -> JudgedRun:
    """Judge a run, stored or not, against the stored runs before it. Nothing is written."""
    others = [stored for stored in archive.listing().runs if stored.info.id != run.info.id]
    default_branch = default_branch_of([run.info, *(stored.info for stored in others)], settings.default_branch)
    earlier = [stored for stored in others if (stored.info.started, stored.info.id) < (run.info.started, run.info.id)]
    ledger, problems = _replay(archive, earlier, default_branch, settings, progress, save=False)
    for problem in problems:
        progress.warn(problem)
    return judge_next(ledger, run, Rules(settings)).run


def _replay(
    archive: Archive, runs: Sequence[StoredRun], default_branch: str, settings: Settings, progress: Progress, save: bool
) -> tuple[Ledger, list[str]]:
    """The state after these runs, and a sentence for each that was damaged."""
    rules = Rules(settings)
    checkpoints = Checkpoints(archive, runs, default_branch, settings)
    saved = checkpoints.furthest()
    retried = [_load(archive, runs[at]) for at in (saved.skipped if saved else ())]
    problems = [problem for problem in retried if isinstance(problem, str)]
    if saved is None or len(problems) < len(retried):  # A damaged run has been repaired.
        saved, problems = Progressed(Ledger(default_branch), 0, []), []
    ledger, done, skipped = saved
    for at in progress.track(range(done, len(runs)), "Reading history"):
        loaded = _load(archive, runs[at])
        if isinstance(loaded, str):
            skipped.append(at)
            problems.append(loaded)
        else:
            step(ledger, loaded, rules)
        if save:
            checkpoints.offer(Progressed(ledger, at + 1, skipped))
    return ledger, problems


def _load(archive: Archive, stored: StoredRun) -> MaskedRun | str:
    try:
        return archive.load(stored, "failures")
    except DamagedRun as damage:
        return str(damage)
