"""Applying the gate."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from testledger.api.job import Job
from testledger.api.selection import Inputs, judge_input, masked_runs, refuse_both_or_neither
from testledger.api.stored import LATEST, NO_LABELS, Selected, StoredRuns, runs_among
from testledger.errors import LedgerError, os_errors_explained
from testledger.gate import Decision, decide
from testledger.history import judge_alone
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.progress import SILENT, Progress
from testledger.settings import Settings
lazy from testledger.archive import Added, StoredRun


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
    remote: str | None = None,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    today: date | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Checked:
    """Apply `settings.check` to each run in the inputs, or to the stored runs that `run` names. Nothing is added."""
    job = Job(settings, progress, remote)
    refuse_both_or_neither(inputs, run)
    checked = check_named(run, labels, job, today) if run else check_inputs(inputs, labels, grouping, job, today)
    job.finish(tests_failed=not checked)
    return checked


def check_inputs(
    inputs: Inputs,
    labels: Labels,
    grouping: Grouping,
    job: Job,
    today: date | None = None,
    on_run: Callable[[Selected], None] = lambda _: None,
) -> Checked:
    """History is read only for a rule that needs it. A first build has none, which is no error."""
    settings, rules = job.settings, job.settings.check
    compares = rules.only_new or rules.allow_flaky or rules.max_test_drop is not None
    if compares and not job.has_archive() and not job.offline_because:
        job.progress.warn(f"There is no archive at {settings.archive}, so there are no earlier runs to compare with.")
    # The other excuses need history only to tell whether the run is complete.
    with_history = job if compares or rules.allow_known or rules.min_pass_rate is not None else None
    judged = []
    for run in masked_runs(inputs, labels, grouping, settings, job.progress, with_history):
        on_run(selected := Selected(run, judge_input(run, settings, with_history)))
        judged.append((selected.judged, run.parts))
    return _decided(judged, job, today)


def check_named(reference: str, labels: Labels, job: Job, today: date | None = None) -> Checked:
    stored = StoredRuns(job.settings, job.progress, job)
    try:
        return check_stored(runs_to_check(stored, reference, labels), stored, today)
    except LedgerError:
        job.finish()  # If the remote failed, that is why the run is not here.
        raise


def runs_to_check(stored: StoredRuns, reference: str, labels: Labels) -> list[StoredRun]:
    """A run whose record is damaged is not listed, and the others must not pass in its place."""
    runs, job = stored.select(reference, labels), stored.job
    if job.offline_because and not all(map(job.is_local, runs)):
        raise job.offline_because  # They come from an earlier job's listing, and may have been superseded since.
    is_one_run = reference != LATEST and [reference] == [run.info.id for run in runs]
    if not is_one_run and stored.history.damaged and stored.archive.listing().has_damaged_record:
        raise LedgerError(
            f"{stored.archive.path} has a damaged run, which may belong to this build. "
            "Name the run by its id, or see `testledger verify`."
        )
    return runs


def check_stored(runs: Sequence[StoredRun], stored: StoredRuns, today: date | None = None) -> Checked:
    return _decided(list(zip(map(stored.judged, runs), _shards_of(runs), strict=True)), stored.job, today)


def check_without_history(added: Sequence[Added], job: Job) -> Checked:
    """For a job whose remote failed while the history was being read."""
    archive = job.archive()
    runs = runs_among(archive.listing().runs, added)
    judged = [judge_alone(archive.load(run, "failures"), job.settings) for run in runs]
    return _decided(list(zip(judged, _shards_of(runs), strict=True)), job, None)


def _shards_of(runs: Sequence[StoredRun]) -> list[int | None]:
    """In a build of several suites, --shards is about those that were added as shards."""
    # Without a shared id, each of a host's parallel jobs is a run of its own, with its index as its shard.
    parallel = Counter(
        suite
        for suite, _ in {
            (_suite_of(run), run.info.shard) for run in runs if run.info.shard and run.info.id_from != "flag"
        }
    )
    counts = [
        run.shards if run.info.id_from == "flag" or not run.info.shard else parallel[_suite_of(run)] for run in runs
    ]
    if max(counts, default=1) == 1:
        return list(counts)
    return [
        count if run.info.id_from == "flag" or run.info.shard else None for run, count in zip(runs, counts, strict=True)
    ]


def _suite_of(run: StoredRun) -> tuple[str | None, ...]:
    return (run.info.kind, run.info.environment, run.info.workflow)


def _decided(runs: Sequence[tuple[JudgedRun, int | None]], job: Job, today: date | None) -> Checked:
    rules, today = job.gate_rules(), today or datetime.now(job.settings.zone).date()
    return Checked.of([(judged, decide(judged, shards, rules, today)) for judged, shards in runs])
