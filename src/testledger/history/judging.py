"""Judging one run against a past, which it leaves as it was."""

from datetime import UTC
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from testledger.history.causes import Group, group_failures
from testledger.history.model import Cause, Changes, Findings, JudgedRun, Marks, ModuleTotals, RunRef, Sample
from testledger.history.rules import Rules
from testledger.history.stand_ins import is_stand_in
from testledger.history.state import GONE_AFTER, BranchState, Onset, StreamState, as_marks, marks_of
from testledger.history.verdicts import verdict_of
from testledger.model import FAILING, MaskedRun, Stream, TestResult, Totals
from testledger.model.ids import digest
from testledger.model.wording import run_label

PARTIAL_BELOW = 0.6
RECENT_RUNS = 10
SAMPLE_SIZE = 50

_PRECEDENCE = {"feature_bug": 0, "environment_error": 1, "flaky": 2}


class Judgement(NamedTuple):
    run: JudgedRun
    groups: list[tuple[Group, Cause]]
    marks: dict[str, str]  # By test id. Without a past, only of those that failed or retried.


def judge(
    run: MaskedRun,
    stream: Stream,
    on_default_branch: bool,
    past: StreamState,
    branch: BranchState | None,
    rules: Rules,
) -> Judgement:
    """For a side branch, `past` is the default branch's and `branch` its own, if it has run before."""
    assert run.info.started, "Intake gives every run a start."
    started = run.info.started.astimezone(UTC)
    info = replace(run.info, started=started)
    ref = RunRef(info.id, run_label(info, rules.zone), started, info.commit)
    totals = Totals.of(run.tests)
    modules = {name: _module_totals(tests) for name, tests in rules.modules.grouped(run.tests).items()}
    failed = [test for test in run.tests if test.status in FAILING]
    partial = _is_partial(totals, past)

    groups = []
    for group in group_failures(failed, modules, run.stated_verdict, ref, past, rules):
        onset = _onset(group, ref, past, branch)
        cause = Cause(
            id=digest(stream.kind, stream.environment, group.key, length=12),
            title=group.title,
            kind=group.kind,
            reason=group.reason,
            tests=[test.id for test, _ in group.failures],
            first_bad=onset.first_bad,
            last_good=onset.last_good,
            known=rules.known_label(group.failures),
            on_baseline=group.key in past.open_cases,
        )
        groups.append((group, cause))
    causes = sorted(
        (cause for _, cause in groups),
        key=lambda cause: (_PRECEDENCE[cause.kind], cause.first_bad is not ref, -len(cause.tests)),
    )
    verdict, reason = verdict_of(run.crashed, totals, causes, ref)
    marks = marks_of(run.tests if past.tracks else [test for test in run.tests if test.flaky] + failed)
    changes = _changes(marks, failed, past, can_fix=not partial and run.crashed is None) if past.tracks else None
    own_past = past.window if on_default_branch else [branch.latest] if branch else []
    judged = JudgedRun(
        info=info,
        ref=ref,
        stream=stream,
        on_default_branch=on_default_branch,
        totals=totals,
        duration=info.duration or sum(module.duration for module in modules.values()) or None,
        verdict=verdict,
        reason=reason,
        partial=partial,
        previous=own_past[-1] if own_past else None,
        modules=modules,
        packed_findings=Findings(changes, causes, _recent(marks, past)).packed(),
    )
    return Judgement(judged, groups, marks)


def size_of(totals: Totals) -> int:
    """Skipped tests do not count, since many runners report the tests that a filter left out as skipped."""
    return totals.passed + totals.failed + totals.unverifiable


def is_far_smaller(totals: Totals, past: StreamState) -> bool:
    usual = sorted(past.sizes)[len(past.sizes) // 2] if past.sizes else 0
    return size_of(totals) < min(usual * PARTIAL_BELOW, usual - 1)


def _is_partial(totals: Totals, past: StreamState) -> bool:
    # A suite that stays small has shrunk.
    return is_far_smaller(totals, past) and (past.partial_streak < GONE_AFTER or not size_of(totals))


def _module_totals(tests: list[TestResult]) -> ModuleTotals:
    totals, seconds = Totals.of(tests), sum(filter(None, map(attrgetter("duration"), tests)), 0.0)
    return ModuleTotals(totals.total, totals.passed, totals.failed, totals.flaky, seconds)


def _onset(group: Group, run: RunRef, past: StreamState, branch: BranchState | None) -> Onset:
    if group.key in past.open_cases:
        bug = past.cases[group.key].bug
        return Onset(bug.first_bad, bug.last_good)
    if branch and group.key in branch.onsets:
        return branch.onsets[group.key]
    if branch and branch.was_green:
        return Onset(run, branch.latest)
    passes = [ref for test, _ in group.failures if (ref := last_pass(test.id, past))]
    loaded = past.last_complete if any(is_stand_in(test) for test, _ in group.failures) else None
    return Onset(run, max(passes, key=lambda ref: (ref.started, ref.id), default=loaded))


def last_pass(test_id: str, past: StreamState) -> RunRef | None:
    if track := past.tracks.get(test_id):
        marks = track.trail.lower()
        if (at := max(marks.rfind("p"), marks.rfind("r"))) >= 0:
            return past.window[at - len(marks)]
    spell = past.failing.get(test_id)
    return spell.last_good if spell else None


def _changes(marks: dict[str, str], failed: list[TestResult], past: StreamState, can_fix: bool) -> Changes:
    new = [test_id for test_id in marks if test_id not in past.tracks]
    missing = []
    if len(marks) - len(new) < len(past.tracks):
        missing = [test_id for test_id, track in past.tracks.items() if not track.absences and test_id not in marks]
    return Changes(
        baseline=past.last_complete or past.window[-1],
        newly_failing=[test.id for test in failed if test.id not in past.failing],
        still_failing={test.id: past.failing[test.id].since for test in failed if test.id in past.failing},
        fixed=[test_id for test_id in past.failing if marks.get(test_id) in ("p", "r")] if can_fix else [],
        new=Sample(len(new), new[:SAMPLE_SIZE]),
        missing=Sample(len(missing), missing[:SAMPLE_SIZE]),
    )


def _recent(marks: dict[str, str], past: StreamState) -> dict[str, Marks]:
    earlier = min(len(past.window), RECENT_RUNS - 1)
    recent = {}
    for test_id in [test_id for test_id, mark in marks.items() if mark in "fr" or test_id in past.troubled]:
        track = past.tracks.get(test_id)
        shown = as_marks(track.trail[-earlier:] if track else "").rjust(earlier, "-") + marks[test_id]
        # One old failure is not worth keeping again for each of the nine runs that follow it.
        if "f" in shown[-2:] or shown[-1] == "r" or shown.count("f") + shown.count("r") > 1:
            recent[test_id] = shown
    return recent
