"""Applying the gate."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import TYPE_CHECKING, NamedTuple

from testledger.api.selection import NO_LABELS, Inputs, Selected, has_archive, refuse_both_or_neither, select_runs
from testledger.errors import LedgerError
from testledger.gate import Decision, decide
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings

if TYPE_CHECKING:
    from testledger.api.stored import StoredRuns
    from testledger.archive import StoredRun


class Checked(NamedTuple):
    passed: bool  # Whether every run passed.
    runs: list[tuple[JudgedRun, Decision]]

    def __bool__(self) -> bool:
        """A tuple is always true, which would turn `if check(...)` green."""
        return self.passed


def check(
    inputs: Inputs = (),
    *,
    run: str | None = None,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    today: date | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Checked:
    """Apply `settings.check` to each run in the inputs, or to the stored `run`. The archive is never changed."""
    settings = settings or load_settings()
    selected = runs_to_check(inputs, run, labels, grouping, settings, progress)
    runs = [(each.judged, decision_on(each.judged, each.run.parts, settings, today)) for each in selected]
    return Checked(all(decision.passed for _, decision in runs), runs)


def runs_to_check(
    inputs: Inputs, run: str | None, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress
) -> Iterator[Selected]:
    """History is read only for a rule that needs it. A first build has none, which is no error."""
    refuse_both_or_neither(inputs, run)
    if run:
        from testledger.api.stored import StoredRuns

        stored = StoredRuns(settings, progress)
        return iter([stored.failures_of(find_to_check(stored, run, labels))])
    rules = settings.check
    with_history = rules.only_new or rules.allow_flaky or rules.max_test_drop is not None
    if with_history and not has_archive(settings):
        progress.warn(f"There is no archive at {settings.archive}, so there are no earlier runs to compare with.")
        with_history = False
    return select_runs(inputs, None, labels, grouping, settings, with_history, progress)


def find_to_check(stored: StoredRuns, reference: str, labels: Labels) -> StoredRun:
    """A run whose record is damaged is not listed, and the one before must not pass in its place."""
    if reference == "latest" and stored.history.damaged:
        from testledger.archive.layout import RECORD

        if any(damage.path.endswith(RECORD) for damage in stored.archive.listing().damaged):
            raise LedgerError(
                f"{stored.archive.path} has a damaged run, which may be the latest. "
                "Name the run by its id, or see `testledger verify`."
            )
    return stored.find(reference, labels)


def decision_on(judged: JudgedRun, parts: int, settings: Settings, today: date | None = None) -> Decision:
    return decide(judged, parts, settings.check, today or datetime.now(settings.zone).date())
