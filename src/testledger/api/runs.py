"""Listing the stored runs."""

from testledger.api.stored import NO_LABELS, StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.history.model import JudgedRun
from testledger.intake import Labels
from testledger.model import Verdict
from testledger.model.run import short_branch
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


@os_errors_explained()
def runs(
    *,
    labels: Labels = NO_LABELS,
    verdict: str | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[JudgedRun]:
    """The stored runs, newest first, narrowed to a verdict and to the kind, environment and branch of `labels`."""
    if verdict is not None and verdict not in Verdict:
        raise LedgerError(f"That is no verdict. Choose from {', '.join(Verdict)}.")
    stored = StoredRuns(settings or load_settings(), progress)
    return [run for run in reversed(stored.history.runs) if verdict in (None, run.verdict) and _fits(run, labels)]


def _fits(run: JudgedRun, labels: Labels) -> bool:
    """A branch is named as the list shows it, so a pull request's runs are found by theirs."""
    branches = (None, run.stream.branch, short_branch(run.info.branch or ""))
    return (
        labels.kind in (None, run.info.kind)
        and labels.environment in (None, run.info.environment)
        and (labels.branch and short_branch(labels.branch)) in branches
    )
