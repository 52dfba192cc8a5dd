"""Judging one run against its past: how complete it is, what changed, and its verdict."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
lazy from statistics import median_high

from msgspec.structs import replace

from testledger.history.catalog import Catalog
from testledger.history.causes import CauseGroup, Failure, Past
from testledger.history.joining import facts_of, join_causes, title_of
from testledger.history.marks import CHECKED, TestSet, mark_in, members, tests_with, trails
from testledger.history.model import (
    KIND_ORDER,
    PASSES,
    Cause,
    Changes,
    JudgedRun,
    Mark,
    Marks,
    Onset,
    RunBug,
    RunRef,
    Sample,
    TestInfo,
)
from testledger.history.results import RunResults, StreamResults
from testledger.history.state import GONE_AFTER, Streak, StreamState, TrackedBug
from testledger.model import Totals, Verdict
from testledger.model.ids import digest
from testledger.model.text import one_line
from testledger.model.wording import count

PARTIAL_BELOW = 0.6
RECENT_RUNS = 10
SAMPLE_SIZE = 50


class Coverage(NamedTuple):
    """How much of the suite a run got through."""

    is_far_smaller: bool
    looks_stopped: bool
    partial: bool
    complete: bool
    left_unchecked: str


def coverage_of(run: RunResults, stream: StreamResults, baseline: StreamState) -> Coverage:
    checked, present = stream.checked_with(run).bit_count(), stream.present_with(run)
    usual = median_high(baseline.sizes) if baseline.sizes else 0
    shrank = is_far_smaller(checked, usual)
    # Of several jobs in one stream, each answers only for its own tests: the others may not have finished yet.
    own_row = baseline.jobs.get(run.run.info.job or "")
    expected = tests_with(own_row or baseline.last_in_full, CHECKED)
    looks_stopped = run.looks_stopped(expected & ~present, baseline.last_tests)
    # A suite that stays small has shrunk.
    has_shrunk = baseline.partial_streak >= GONE_AFTER and checked > 0
    partial = run.run.stopped_early or ((shrank or looks_stopped) and not has_shrunk)
    if run.run.stopped_early or looks_stopped:
        why = "the runner stopped before its last test"
    elif partial and (not own_row or is_far_smaller(run.checked.bit_count(), expected.bit_count())):
        why = f"only {checked:,} of the usual {count(usual, 'test')} ran"
    elif any(failure.test.load_error for failure in run.failures):
        why = "a file or suite did not load"
    else:
        why = f"{count(run.totals.not_run, 'test')} never ran" if run.totals.not_run else ""
    return Coverage(shrank, looks_stopped, partial, not (partial or run.is_broken), why)


def is_far_smaller(size: int, usual: int) -> bool:
    return size < min(usual * PARTIAL_BELOW, usual - 1)


def changes_of(
    run: RunResults,
    stream: StreamResults,
    past: Past,
    excusing: Sequence[StreamState],
    complete: bool,
    catalog: Catalog,
) -> Changes | None:
    """A failure counts as already failing only if it fails, with the same cause, in all the `excusing` streams."""
    baseline = past.baseline
    if not any(row.marks for row in baseline.window):
        return None
    new = run.tests
    for row in reversed(baseline.window):
        if not (new := new & ~tests_with(row.marks)):
            break
    before = baseline.last_complete or baseline.window[-1]
    missing = tests_with(before.marks) & ~stream.present_with(run)
    failing = baseline.failing
    fixed = [number for number in failing if mark_in(run.row, number) in PASSES] if complete else []
    return Changes(
        baseline=before.ref,
        newly_failing=[each.test.id for each in run.failures if each.number not in failing],
        still_failing={each.test.id: failing[each.number][0].since for each in run.failures if each.number in failing},
        already_failing=[
            failure.test.id
            for group in run.groups
            for failure in group.failures
            if all(_fails_with(stream, failure.number, group.key, run.run.info.job) for stream in excusing)
        ],
        fixed=[run.ids[number] for number in fixed],
        new=_sample(new, run.ids if new else {}),
        missing=_sample(missing, {number: catalog.tests[number].id for number in members(missing)[:SAMPLE_SIZE]}),
        checked_before=tests_with(before.marks, CHECKED).bit_count(),
        checked_now=stream.checked_with(run).bit_count(),
    )


def _fails_with(stream: StreamState, test: int, cause: str, job: str | None) -> bool:
    streaks = stream.failing.get(test, ())
    is_same = any(streak.cause == cause and job not in streak.passing_jobs for streak in streaks)
    return is_same and mark_in(stream.window[-1].marks, test) not in PASSES


def _sample(tests: TestSet, ids: Mapping[int, str]) -> Sample:
    return Sample(tests.bit_count(), [ids[number] for number in members(tests)[:SAMPLE_SIZE]])


def recent_marks(run: RunResults, baseline: StreamState) -> dict[str, Marks]:
    ids = {failure.number: failure.test.id for failure in run.failures}
    troubled = {*run.retries, *baseline.failing, *baseline.recoveries} - ids.keys()
    ids |= {number: run.ids[number] for number in sorted(troubled) if mark_in(run.row, number) != Mark.ABSENT}
    rows = [*(row.marks for row in baseline.window[1 - RECENT_RUNS :]), run.row]
    return {
        test_id: trail
        for test_id, trail in zip(ids.values(), trails(rows, list(ids)), strict=True)
        # One old failure is not worth keeping again for each of the nine runs that follow it.
        if Mark.FAILED in trail[-2:]
        or trail[-1] == Mark.RETRIED
        or trail.count(Mark.FAILED) + trail.count(Mark.RETRIED) > 1
    }


def bugs_in(run: RunResults, own: StreamState, bugs: Mapping[str, TrackedBug], has_past: bool) -> list[RunBug]:
    """The run's failures by bug. Its stream already includes the run."""
    # By the bug's id or, for failures that have none, by when they began.
    by_origin: dict[str | int | None, dict[str, CauseGroup]] = defaultdict(dict)
    streaks: dict[int, Streak] = {}
    for group in run.groups:
        for failure in group.failures:
            streak = own.failing[failure.number][-1] if failure.number in own.failing else None
            origin = None
            if streak and (streak.cause == group.key or not run.replaced):
                streaks[failure.number] = streak
                origin = streak.bug if streak.bug in bugs else streak.position
            causes = by_origin[origin]
            if group.key not in causes:
                causes[group.key] = replace(group, failures=[])
            causes[group.key].failures.append(failure)
    found = []
    for origin, causes in by_origin.items():
        if isinstance(origin, str):
            found.append(_run_bug(list(causes.values()), streaks, bugs[origin]))
        else:
            found += [_run_bug(groups, streaks, None) for groups in join_causes(list(causes.values()), has_past)]
    return sorted(found, key=lambda bug: (KIND_ORDER[bug.kind], not bug.is_new, -len(bug.tests)))


def _run_bug(groups: list[CauseGroup], streaks: Mapping[int, Streak], bug: TrackedBug | None) -> RunBug:
    groups.sort(key=lambda group: (KIND_ORDER[group.kind], -len(group.failures)))
    causes = [_cause(group, streaks) for group in groups]
    build_id = groups[0].failures[0].run.build_id
    if bug:
        return RunBug(bug.id, bug.title, groups[0].kind, bug.first_bad.build_id == build_id, causes)
    tests = [(_as_info(failure), group.key) for group in groups for failure in group.failures]
    title = title_of(tests, {group.key: facts_of(group, with_trace=False) for group in groups})
    return RunBug(None, title, groups[0].kind, all(cause.first_bad.build_id == build_id for cause in causes), causes)


def _as_info(failure: Failure) -> TestInfo:
    test = failure.test
    return TestInfo(test.id, test.name, test.variant, test.suite, test.file, failure.module)


def _cause(group: CauseGroup, streaks: Mapping[int, Streak]) -> Cause:
    run = group.failures[0].run
    known = {each.test.id: streaks[each.number] for each in group.failures if each.number in streaks}
    first = min(known.values(), key=lambda streak: (streak.position, -streak.good_position), default=None)
    first_bad, last_good = (first.since, first.last_good) if first else (run, None)
    return Cause(
        id=digest(group.key, first_bad.id, length=12),
        title=group.title,
        kind=group.kind,
        reason=group.reason,
        tests=[failure.test.id for failure in group.failures],
        first_bad=run if first_bad.build_id == run.build_id else first_bad,
        last_good=last_good,
        known=group.known,
        later_onsets={
            test_id: Onset(streak.since, streak.last_good)
            for test_id, streak in known.items()
            if first and streak.position != first.position
        },
    )


def verdict_of(crashed: str | None, totals: Totals, bugs: Sequence[RunBug], run: RunRef) -> tuple[Verdict, str]:
    """With its reason in a sentence. `bugs` come in order of precedence."""
    if crashed is not None:
        return Verdict.CRASHED, one_line(crashed.strip().partition("\n")[0], 300) or "The run ended before it finished."
    if bugs:
        return Verdict(bugs[0].kind), _failures(bugs, totals, run)
    if totals.flaky:
        return Verdict.FLAKY, f"Nothing failed, but {count(totals.flaky, 'test')} passed only on retry."
    if not totals.total:
        return Verdict.EMPTY, "The run holds no tests."
    others = {"skipped": totals.skipped, "not run": totals.not_run, "pending manual verification": totals.unverifiable}
    unchecked = ", ".join(f"{tests:,} {word}" for word, tests in others.items() if tests)
    if not totals.passed and totals.unverifiable:
        return Verdict.PASSED, f"Nothing failed, but nothing was confirmed either: {unchecked}."
    if not totals.passed:
        return Verdict.EMPTY, f"No test passed or failed: {unchecked}."
    if unchecked:
        return Verdict.PASSED, f"{count(totals.passed, 'test')} passed and none failed; {unchecked}."
    return Verdict.PASSED, f"All {totals.passed:,} tests passed." if totals.passed > 1 else "Its one test passed."


def worst_run(runs: Iterable[JudgedRun]) -> JudgedRun:
    return min(runs, key=lambda run: (list(Verdict).index(run.verdict), -run.totals.failed))


def _failures(bugs: Sequence[RunBug], totals: Totals, run: RunRef) -> str:
    first = bugs[0]
    leading = [bug for bug in bugs if bug.kind == first.kind]
    causes = [*bug.causes for bug in leading]
    tests = sum(len(cause.tests) for cause in causes)
    sentence = f"{count(tests, 'test')} failed"
    if tests > 1 and len(causes) == 1:
        sentence += " with one cause"
    elif tests > 1 and first.kind == "feature_bug" and len(leading) == 1:
        sentence += " through one bug"
    if all(cause.first_bad != run for cause in causes):
        later = [onset.first_bad for cause in causes for onset in cause.later_onsets.values()]
        began = sorted([*(cause.first_bad for cause in causes), *later], key=lambda first_bad: first_bad.started)
        sentence += f", {'since' if began[0] == began[-1] else 'some since'} {began[0].label}"
    if first.kind == "feature_bug":
        sentence += ":" if len(leading) == 1 else f". One of the {len(leading):,} bugs:"
        sentence += f" {first.title.rstrip('.')}."
    else:
        sentence += f". {first.causes[0].reason}"
    if rest := totals.failed - tests:
        kinds = {"environment_error": "the environment", "flaky": "flakiness"}
        blamed = dict.fromkeys(kinds[bug.kind] for bug in bugs if bug.kind != first.kind)
        sentence += f" Another {rest:,} failed through {' or '.join(blamed)}."
    return sentence
