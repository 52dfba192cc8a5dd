"""Applying the gate."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

from testledger.api.selection import NO_LABELS, Inputs, Selected, has_archive, select_runs
from testledger.ci.gate import Decision, decide
from testledger.history.judgements import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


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
    runs = [(each.judged, decision_on(each, settings, today)) for each in selected]
    return Checked(all(decision.passed for _, decision in runs), runs)


def runs_to_check(
    inputs: Inputs, run: str | None, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress
) -> Iterator[Selected]:
    """History is read only for a rule that needs it. A first build has none, which is no error."""
    rules = settings.check
    with_history = not run and (rules.only_new or rules.allow_flaky or rules.max_test_drop is not None)
    if with_history and not has_archive(settings):
        progress.warn(f"There is no archive at {settings.archive}, so there are no earlier runs to compare with.")
        with_history = False
    return select_runs(inputs, run, labels, grouping, settings, with_history, progress)


def decision_on(selected: Selected, settings: Settings, today: date | None = None) -> Decision:
    return decide(selected.run, selected.judged, settings.check, today or datetime.now(settings.zone).date())
