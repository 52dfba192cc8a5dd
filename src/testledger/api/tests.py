"""Questions about single tests: how one has fared, and which are flaky."""

from collections.abc import Callable, Iterable
from datetime import datetime
lazy from difflib import get_close_matches

from msgspec import Struct

from testledger.api.stored import StoredRuns
from testledger.archive import DamagedRun
from testledger.errors import LedgerError, os_errors_explained
from testledger.history.history import History
from testledger.history.model import KnownLabel, Mark, TestInfo, TestOutcome
from testledger.model import FAILING, Status
from testledger.model.text import one_line, plain
from testledger.model.wording import count
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.views.links import FROM_ROOT
from testledger.views.test_rankings import FlakyCost, KnownLabels, flaky_costs

MOST_CANDIDATES = 20
_STATUSES = {
    Mark.PASSED: Status.PASSED,
    Mark.RETRIED: Status.PASSED,
    Mark.FAILED: Status.FAILED,
    Mark.SKIPPED: Status.SKIPPED,
    Mark.UNVERIFIABLE: Status.UNVERIFIABLE,
    Mark.NOT_RUN: Status.NOT_RUN,
}


class PastResult(Struct):
    status: Status  # An error counts as failed.
    started: datetime
    commit: str | None
    duration: float | None
    message: str  # The beginning of a failure's.
    retried: bool  # Whether it passed only on a retry.
    bug: str | None
    run: str
    build: str | None
    kind: str
    environment: str
    branch: str
    replaced: bool  # Whether its job was run again.


class LatestFailure(Struct):
    run: str
    message: str
    trace: str


class TestHistory(Struct):
    id: str
    name: str
    suite: str
    file: str
    module: str
    owners: tuple[str, ...]
    flaky: str | None  # Why it is taken to be, as is `slower`.
    slower: str | None
    known_issue: KnownLabel | None  # That of its latest failure.
    page: str  # From the top of the site.
    latest_failure: LatestFailure | None
    results: list[PastResult]  # Newest first.


@os_errors_explained()
def test_history(test: str, *, settings: Settings | None = None, progress: Progress = SILENT) -> TestHistory:
    """Every stored result of one test, named by its id, an id that it had, its name, or a part that no other has."""
    stored = StoredRuns(settings or load_settings(), progress)
    history = stored.history
    if not history.tests:
        raise LedgerError(f"{stored.archive.path} holds no tests yet. Add some with `testledger add results.xml`.")
    number = _find(test, history)
    info, outcomes = history.tests[number], list(history.outcomes_of(number))
    failure = next((outcome for outcome in outcomes if outcome.mark is Mark.FAILED), None)
    return TestHistory(
        id=info.id,
        name=info.full_name,
        suite=info.suite,
        file=info.file,
        module=info.module,
        owners=history.owners.of(info),
        flaky=next((each.reason for each in history.flaky if each.id == info.id), None),
        slower=next((each.reason for each in history.slower if each.test_id == info.id), None),
        known_issue=KnownLabels(history).of(number, failure.run if failure else None),
        page=FROM_ROOT.test(info.id),
        latest_failure=_in_full(failure, number, stored, progress) if failure else None,
        results=list(map(_result, outcomes)),
    )


# Or pytest would collect it from every test module that imports it.
test_history.__test__ = False  # type: ignore[attr-defined]


@os_errors_explained()
def flaky(
    *, owner: str | None = None, settings: Settings | None = None, progress: Progress = SILENT
) -> list[FlakyCost]:
    """The flaky tests of the tracked branches, the one that failed most builds first."""
    history = StoredRuns(settings or load_settings(), progress).history
    if owner is None:
        return flaky_costs(history)
    named = history.owners.named(owner, history.tests)
    return [test for test in flaky_costs(history) if named.intersection(test.owners)]


def _find(reference: str, history: History) -> int:
    if (number := history.number_of(reference)) is not None:
        return number
    if not reference.strip():
        raise LedgerError("Name a test by its id, its name or a part of either.")
    for fits in _ways_to_name_a_test(reference.strip()):
        found = [number for number, test in enumerate(history.tests) if fits(test)]
        if len(found) == 1:
            return found[0]
        if found:
            ids = _lines(history.tests[number].id for number in found[:MOST_CANDIDATES])
            rest = f"\n  and {len(found) - MOST_CANDIDATES:,} more" if len(found) > MOST_CANDIDATES else ""
            raise LedgerError(f"{count(len(found), 'test')} match. Name one by its id:{ids}{rest}")
    nearest = get_close_matches(reference, {test.name for test in history.tests}, cutoff=0.75)
    remedy = f"The nearest names are:{_lines(nearest)}" if nearest else "Try a shorter part of its name."
    raise LedgerError(f"No stored test matches {one_line(reference, 120)}. {remedy}")


def _ways_to_name_a_test(reference: str) -> list[Callable[[TestInfo], bool]]:
    """From the most exact. A reference such as pytest's `tests/test_cart.py::test_total` ends with the name."""
    lowered = reference.casefold()
    place, _, name = reference.rpartition("::")
    levels = place.replace(".py", "").replace("::", ".").replace("/", ".")
    return [
        lambda test: reference == test.full_name,
        lambda test: reference == test.name,
        lambda test: name == test.name and (place == test.file or test.suite.endswith(levels)),
        lambda test: lowered in (test.full_name.casefold(), test.name.casefold()),
        lambda test: lowered in test.full_name.casefold(),
        lambda test: lowered in test.id.casefold(),
    ]


def _lines(texts: Iterable[str]) -> str:
    return "".join(f"\n  {one_line(text, 1000)}" for text in texts)


def _result(outcome: TestOutcome) -> PastResult:
    run = outcome.run
    return PastResult(
        status=_STATUSES[outcome.mark],
        started=run.ref.started,
        commit=run.info.commit,
        duration=outcome.duration,
        message=plain(outcome.message),
        retried=outcome.mark is Mark.RETRIED,
        bug=outcome.bug_id,
        run=run.info.id,
        build=run.info.build,
        kind=run.stream.kind,
        environment=run.stream.environment,
        branch=run.stream.branch,
        replaced=run.replaced,
    )


def _in_full(failure: TestOutcome, number: int, stored: StoredRuns, progress: Progress) -> LatestFailure:
    """History keeps only the beginning of a message, so this one is read from its run."""
    history, run_id = stored.history, failure.run.info.id
    try:
        tests = stored.archive.load(history.stored[run_id], "failures").tests
    except DamagedRun as damage:
        progress.warn(str(damage))
        tests = []
    for test in tests:
        if test.status in FAILING and history.number_of(test.id) == number:
            return LatestFailure(run_id, plain(test.message), plain(test.trace))
    return LatestFailure(run_id, plain(failure.message), "")
