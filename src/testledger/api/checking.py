"""Applying the gate."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import NamedTuple

from testledger.api.selection import Inputs, has_archive, refuse_both_or_neither, select_runs
from testledger.api.stored import LATEST, NO_LABELS, Selected, StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.gate import Decision, decide
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
lazy from testledger.archive import StoredRun


class Checked(NamedTuple):
    passed: bool  # Whether every run passed.
    runs: list[tuple[JudgedRun, Decision]]

    def __bool__(self) -> bool:
        """A tuple is always true, which would turn `if check(...)` green."""
        return self.passed

    @classmethod
    def of(cls, runs: list[tuple[JudgedRun, Decision]]) -> Checked:
        return cls(bool(runs) and all(decision.passed for _, decision in runs), runs)


@os_errors_explained()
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
    """Apply `settings.check` to each run in the inputs, or to the stored runs that `run` names. Nothing is added."""
    settings = settings or load_settings()
    refuse_both_or_neither(inputs, run)
    if run:
        stored = StoredRuns(settings, progress)
        return check_stored(runs_to_check(stored, run, labels), stored, settings, today)
    selected = inputs_to_check(inputs, labels, grouping, settings, progress)
    return Checked.of([check_input(each, settings, today) for each in selected])


def inputs_to_check(
    inputs: Inputs, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress
) -> Iterator[Selected]:
    """History is read only for a rule that needs it. A first build has none, which is no error."""
    rules = settings.check
    compares = rules.only_new or rules.allow_flaky or rules.max_test_drop is not None
    if compares and not has_archive(settings):
        progress.warn(f"There is no archive at {settings.archive}, so there are no earlier runs to compare with.")
    # The other excuses need history only to tell whether the run is complete.
    with_history = (compares or rules.allow_known or rules.min_pass_rate is not None) and has_archive(settings)
    return select_runs(inputs, None, labels, grouping, settings, with_history, progress)


def runs_to_check(stored: StoredRuns, reference: str, labels: Labels) -> list[StoredRun]:
    """A run whose record is damaged is not listed, and the others must not pass in its place."""
    runs = stored.select(reference, labels)
    is_one_run = reference != LATEST and [reference] == [run.info.id for run in runs]
    if not is_one_run and stored.history.damaged and stored.archive.listing().has_damaged_record:
        raise LedgerError(
            f"{stored.archive.path} has a damaged run, which may belong to this build. "
            "Name the run by its id, or see `testledger verify`."
        )
    return runs


def check_input(selected: Selected, settings: Settings, today: date | None = None) -> tuple[JudgedRun, Decision]:
    return selected.judged, decide(selected.judged, selected.run.parts, settings.check, today or _today(settings))


def check_stored(
    runs: Sequence[StoredRun], stored: StoredRuns, settings: Settings, today: date | None = None
) -> Checked:
    # In a build of several suites, --shards is about those that were added as shards.
    sharded = [run for run in runs if run.info.id_from == "flag"] if any(run.shards > 1 for run in runs) else runs
    decisions = []
    for run in runs:
        judged, shards = stored.judged(run), run.shards if run in sharded else None
        decisions.append((judged, decide(judged, shards, settings.check, today or _today(settings))))
    return Checked.of(decisions)


def _today(settings: Settings) -> date:
    return datetime.now(settings.zone).date()
