"""The stored runs with their judgements, worked out once for a command."""

from collections.abc import Iterable

from testledger.api.selection import NO_LABELS, Selected
from testledger.archive import Added, Archive, StoredRun, listing
from testledger.errors import LedgerError
from testledger.history.load import history_of
from testledger.history.model import JudgedRun
from testledger.intake import Labels
from testledger.progress import Progress
from testledger.settings import Settings


class StoredRuns:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.archive = Archive(settings.archive)
        self.history = history_of(self.archive, settings, progress)
        for problem in self.history.damaged:
            progress.warn(problem)

    def find(self, reference: str, labels: Labels = NO_LABELS) -> StoredRun:
        """By id or build number. "latest" is the latest of the kind, environment and branch that `labels` name."""
        runs = list(self.history.stored.values())
        if reference == "latest" and runs and not (runs := [run for run in runs if self._fits(run, labels)]):
            raise LedgerError(
                f"No run in {self.archive.path} has that kind, environment and branch. `testledger runs` lists them."
            )
        return listing.find(runs, reference, self.archive.path)

    def among(self, added: Iterable[Added]) -> list[StoredRun]:
        """Oldest first. A run goes by a longer id than it was added under once a later one shares its own."""
        ids = {each.id for each in added}
        return [run for run in self.history.stored.values() if ids & {run.info.id, run.long_id.rpartition("-")[0]}]

    def judged(self, run: StoredRun) -> JudgedRun:
        return self.history.run(run.info.id)

    def in_full(self, run: StoredRun) -> Selected:
        return Selected(self.archive.load_with_attachments(run), self.judged(run), stored=True)

    def failures_of(self, run: StoredRun) -> Selected:
        """Quick, as it leaves out attachments and the evidence of tests that passed."""
        return Selected(self.archive.load(run, "failures"), self.judged(run), stored=True)

    def _fits(self, run: StoredRun, labels: Labels) -> bool:
        info = run.info
        return (
            labels.kind in (None, info.kind)
            and labels.environment in (None, info.environment)
            and labels.branch in (None, info.branch or self.history.default_branch or labels.branch)
        )
