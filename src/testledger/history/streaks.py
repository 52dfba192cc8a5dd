"""Making a build's results part of its stream's past."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import compress, pairwise
from operator import attrgetter
from typing import NamedTuple

from testledger.history.catalog import Catalog
from testledger.history.causes import CauseGroup, Failure, Past, passes_in_a_row
from testledger.history.flaky import Ended, forget_old_recoveries
from testledger.history.marks import CHECKED, mark_in, tests_with, worst
from testledger.history.model import PASSES, Mark, RunRef, TestInfo, grouped
from testledger.history.results import StreamResults
from testledger.history.state import GONE_AFTER, NEVER, WINDOW, Recovery, Row, Streak, StreamState
from testledger.model import Check, Status, Step, TestResult
from testledger.model.text import one_line

_SIZES_KEPT = 5
_MOST_HIDDEN = 3
_BUILDS_TO_BE_STOPPED = 3
_QUIET_STREAM = timedelta(days=7)
_QUIET_BRANCH = timedelta(days=30)


class Sighting(NamedTuple):
    """A test that fails in a stream in this build."""

    failure: Failure
    group: CauseGroup
    streak: Streak
    has_past: bool  # Whether there are earlier runs to tell when it began.


def follow_streaks(
    results: StreamResults, complete: bool, past: Past, position: int, catalog: Catalog
) -> tuple[list[Sighting], list[Ended]]:
    """Starts, continues and ends the streaks of the run's own stream."""
    own = past.own
    ended = list(_end_streaks(results, complete, own, catalog))
    # Where jobs of a matrix disagree, the failure that is least excusable stands for the test.
    groups = sorted([*run.groups for run in results.runs], key=lambda group: group.kind != "feature_bug")
    failures: dict[int, tuple[Failure, CauseGroup]] = {}
    for group in groups:
        for failure in group.failures:
            failures.setdefault(failure.number, (failure, group))
    new_causes = {group.key for number, (_, group) in failures.items() if number not in own.failing}
    has_past = bool(own.window or past.baseline.window)

    sightings = []
    for number, (failure, group) in failures.items():
        stack = own.failing.setdefault(number, [])
        while stack and _is_past(stack, group):
            ended.append(Ended(own, number, stack.pop(), failure.run, passed=False, got_further=True))
        if not stack or (len(stack) <= _MOST_HIDDEN and _hides(stack[-1], group, new_causes)):
            stack.append(_begin(failure, group, past, position))
        for hidden in stack[:-1]:
            hidden.failing_now = False
            hidden.absences += complete and not group.is_outage
        if len(stack) > 1 and stack[0].absences >= WINDOW:
            ended.append(Ended(own, number, stack.pop(0), failure.run, passed=False))
        _continue(stack[-1], failure, group)
        if len(results.runs) > 1:
            stack[-1].passing_jobs = _passing_jobs(results, number)
        sightings.append(Sighting(failure, group, stack[-1], has_past))
    return sightings, ended


def _passing_jobs(results: StreamResults, test: int) -> list[str]:
    marks = grouped((run.run.info.job, mark_in(run.row, test)) for run in results.runs)
    return [job for job, own in marks.items() if job and Mark.FAILED not in own and not set(own).isdisjoint(PASSES)]


def _is_past(stack: list[Streak], group: CauseGroup) -> bool:
    """Whether the test's present streak is over: it got further than an outage, or shows an earlier failure again."""
    if stack[-1].cause == group.key:
        return False
    return (stack[-1].is_outage and not group.is_outage) or any(streak.cause == group.key for streak in stack)


def _hides(streak: Streak, group: CauseGroup, new_causes: set[str]) -> bool:
    """Whether a test's changed failure is another fault on top of the first, rather than the first in other words."""
    if streak.cause == group.key or streak.is_outage:
        return False
    is_new_exception = bool(group.source) and group.source != streak.source
    return group.is_outage or group.key in new_causes or is_new_exception or streak.kind == "flaky"


def _begin(failure: Failure, group: CauseGroup, past: Past, position: int) -> Streak:
    number, own, baseline = failure.number, past.own, past.baseline
    streak = Streak(failure.run, position, None, NEVER, 0, group.key, "", "", group.kind, group.is_outage, None)
    inherited = (each for each in baseline.failing.get(number, ()) if each.cause == group.key)
    if baseline is not own and (old := next(inherited, None)):
        streak.since, streak.position, streak.bug = old.since, old.position, old.bug
        streak.last_good, streak.good_position, streak.passes_before = (
            old.last_good,
            old.good_position,
            old.passes_before,
        )
        streak.builds, streak.failures = old.builds, old.failures
        return streak
    streak.passes_before = passes_in_a_row(baseline, number)
    good: Row | None
    if own.failing[number] and not own.failing[number][-1].is_outage:
        good = own.window[-1]  # It failed there too, but not in this way.
    elif failure.test.load_error:
        good = baseline.last_complete  # Such an entry never passes: it is absent while all is well.
    else:
        good = next((row for row in reversed(baseline.window) if mark_in(row.marks, number) in PASSES), None)
        # A side branch keeps no marks, but its last complete run would have begun this streak had the test failed.
        if good and baseline is not own and own.last_complete and not own.failing[number]:
            good = own.last_complete
    if good:
        streak.last_good, streak.good_position = good.ref, good.position
    return streak


def _continue(streak: Streak, failure: Failure, group: CauseGroup) -> None:
    streak.cause, streak.kind, streak.last_commit = group.key, group.kind, failure.run.commit
    streak.fingerprint, streak.source = failure.signature.fingerprint, group.source
    streak.failing_now, streak.absences = True, 0
    streak.builds += 1
    streak.failures += failure.tries if group.kind != "environment_error" else 0


def _end_streaks(results: StreamResults, complete: bool, own: StreamState, catalog: Catalog) -> Iterator[Ended]:
    # The tests of a file that did not load are absent without having been removed.
    all_loaded = not any(failure.test.load_error for run in results.runs for failure in run.failures)
    for number, stack in list(own.failing.items()):
        mark = mark_in(results.row, number)
        if mark == Mark.FAILED or not (complete or mark in PASSES):
            continue
        stack[-1].failing_now = False
        if not complete:
            continue
        test = catalog.tests[number]
        passed = mark in PASSES or (mark == Mark.ABSENT and test.load_error and _loads_again(test, results))
        stack[-1].absences += mark == Mark.ABSENT and all_loaded
        if passed or stack[-1].absences >= GONE_AFTER:
            yield from (Ended(own, number, streak, results.ref, passed) for streak in own.failing.pop(number))


def _loads_again(entry: TestInfo, results: StreamResults) -> bool:
    """Whether a test has passed in the file or suite that once failed to load."""
    places = {(test.suite, test.file) for run in results.runs for test in run.run.tests if test.status is Status.PASSED}
    suites = {suite[: end.start()] for suite, _ in places for end in re.finditer(r"[.:\\/]| > |$", suite)}
    return bool({entry.suite, entry.name} & suites or {entry.file, entry.name} & {file for _, file in places if file})


def note_versions(results: StreamResults, stream: StreamState) -> None:
    """What an edited test did before is no evidence about it now."""
    for run in results.runs:
        tests = run.run.tests
        for number, test in compress(zip(run.numbers, tests, strict=True), map(attrgetter("version"), tests)):
            before = stream.versions.get(number)
            # A result is tied to a version only if the test really ran.
            if test.version and test.version != before and run.row[number] in CHECKED:
                stream.versions[number] = test.version
                if before:
                    stream.recoveries.pop(number, None)
                    for streak in stream.failing.get(number, ()):
                        streak.edited = True


def note_retries(results: StreamResults, stream: StreamState) -> None:
    for number, (evidence, fingerprints) in results.retries.items():
        recoveries = stream.recoveries.setdefault(number, [])
        recoveries.append(Recovery(evidence, stream.builds, fingerprints))
        del recoveries[:-WINDOW]


def add_row(stream: StreamState, row: Row, shrank: bool, partial: bool) -> None:
    """`shrank` says that the row is far smaller than usual, so that its size becomes the usual one if it counts."""
    stream.window = [*stream.window[1 - WINDOW :], row]
    stream.builds, stream.overdue = stream.builds + 1, 0
    if row.complete:
        stream.sizes = [
            *([] if shrank else stream.sizes[1 - _SIZES_KEPT :]),
            tests_with(row.marks, CHECKED).bit_count(),
        ]
        stream.last_complete, stream.partial_streak = row, 0
    else:
        stream.partial_streak += partial
    forget_old_recoveries(stream)


def note_whole_run(results: StreamResults, stream: StreamState) -> None:
    """Remembers what a run looks like that no failure cut short."""
    stream.last_in_full = results.row
    stream.last_tests = [run.numbers[-1] for run in results.runs]
    by_job = grouped((run.run.info.job, run.row) for run in results.runs)
    stream.jobs = {job: worst(rows) for job, rows in by_job.items() if job} if len(by_job) > 1 else {}


def note_pending(results: StreamResults, stream: StreamState) -> None:
    stream.pending = {
        number: _why_unverifiable(test)
        for run in results.runs
        if run.totals.unverifiable
        for number, test in zip(run.numbers, run.run.tests, strict=True)
        if test.status is Status.UNVERIFIABLE
    }


def _why_unverifiable(test: TestResult) -> str:
    parts: list[Check | Step] = [*test.checks, *test.steps, *(check for step in test.steps for check in step.checks)]
    reasons = (part.message or part.name for part in parts if part.status is Status.UNVERIFIABLE)
    return one_line(test.message or next(reasons, ""), 300)


def is_stopped(stream: StreamState) -> bool:
    return stream.overdue >= _BUILDS_TO_BE_STOPPED


def is_overdue(stream: StreamState, branch: str, now: datetime) -> bool:
    """Whether a build of this branch at this time finds the stream silent for far longer than it usually is."""
    # A release branch may rest for weeks while the others are busy.
    least = _QUIET_STREAM if branch == stream.stream.branch else _QUIET_BRANCH
    silence = now - stream.window[-1].ref.started
    refs: list[RunRef] = [row.ref for row in stream.window[-10:]] if silence > least else []
    return bool(refs) and all(silence > 4 * (later.started - earlier.started) for earlier, later in pairwise(refs))
