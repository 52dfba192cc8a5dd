"""History goes through the builds, oldest first: it judges each against the past, then makes it part of the past."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from testledger.history import analysis
from testledger.history.analysis import Coverage
from testledger.history.builds import BuildPlan, plan_builds, start_of
from testledger.history.causes import Past, group_failures
from testledger.history.flaky import Ended, flaky_tests, note_recoveries
from testledger.history.marks import members, tests_with, totals_of, worst
from testledger.history.model import (
    BugChange,
    Changes,
    FailureNote,
    Findings,
    JudgedBuild,
    JudgedRun,
    Marks,
    RunRef,
    grouped,
    pack,
)
from testledger.history.results import RunResults, StreamResults
from testledger.history.rules import Rules
from testledger.history.state import Ledger, Row, StreamState, TrackedBug
from testledger.model import MaskedRun, Stream, Verdict
from testledger.model.run import default_branch_of, stream_of
from testledger.model.wording import count, day_and_time, run_label
from testledger.settings import Settings
lazy from testledger.history import streaks
lazy from testledger.history.bugs import BugTracker
lazy from testledger.history.streaks import Sighting

_SIDE_BRANCH_REMEMBERED = timedelta(days=30)
_TARGET_REMEMBERED = timedelta(days=365)
_MESSAGE_LENGTH = 300
_SAMPLED_TESTS = 200


class _Draft(NamedTuple):
    """What is known of a run before its build's failures are given to bugs."""

    results: RunResults
    past: Past
    coverage: Coverage
    changes: Changes | None
    recent: dict[str, Marks]
    previous: RunRef | None
    has_past: bool


def judge_alone(run: MaskedRun, settings: Settings) -> JudgedRun:
    """Judges a run that has no past. Its tests need no lasting numbers, which spares a large report much work."""
    default_branch = default_branch_of([run.info], settings.default_branch)
    [plan] = plan_builds([run.info], [run.info.id], default_branch, settings.branches)
    rules, stream = Rules(settings), stream_of(run.info, default_branch)
    results = RunResults(run, _ref(run, plan, rules), stream, rules.modules.grouped(run.tests), range(len(run.tests)))
    state = StreamState(stream)
    draft = _draft(
        results, StreamResults([results], state), Past(state, state, state), [], Ledger(default_branch), rules
    )
    return _judged_run(draft, plan, {}, packed_outcomes=b"")


def step(ledger: Ledger, plan: BuildPlan, runs: Sequence[MaskedRun], rules: Rules) -> JudgedBuild:
    """`runs` are those of the plan that could be read."""
    by_stream = grouped((stream_of(run.info, ledger.default_branch), run) for run in runs)
    streams: list[StreamResults] = []
    drafts: list[_Draft] = []
    sightings: list[Sighting] = []
    ended: list[Ended] = []
    for stream, own_runs in by_stream.items():
        past, excusing = _past(ledger, plan, stream, own_runs[0])
        results = _results(ledger, plan, own_runs, past, rules)
        own_drafts = [_draft(run, results, past, excusing, ledger, rules) for run in results.all_runs]
        seen, over = _remember(ledger, plan, results, past, [each for each in own_drafts if not each.results.replaced])
        streams.append(results)
        drafts += own_drafts
        sightings += seen
        ended += over

    changes: list[BugChange] = []
    if plan.tracked and streams:
        note_recoveries(ended, [state for state in ledger.streams.values() if state.stream.branch == plan.branch])
        changes = _follow_bugs(ledger, plan, streams[0].ref, sightings, ended)
    place = {run.info.id: at for at, run in enumerate(runs)}
    drafts.sort(key=lambda draft: place[draft.results.ref.id])
    judged = [_judged_run(each, plan, _bugs_of(ledger, each), pack(each.results.outcomes())) for each in drafts]
    ledger.builds += 1
    _forget_side_branches(ledger, plan)
    return _judged_build(ledger, plan, streams, judged, changes, rules)


def _past(ledger: Ledger, plan: BuildPlan, stream: Stream, run: MaskedRun) -> tuple[Past, list[StreamState]]:
    """What the stream is judged against, and the streams in which a failure must be old for the gate to excuse it."""
    own = ledger.streams.setdefault(stream, StreamState(stream))
    if plan.tracked:
        # A branch that is tracked only for one suite of its own must not excuse what it broke in the others.
        default = None if plan.by_setting else _nearest(ledger, stream, ledger.default_branch, run)
        return Past(own, own, own), [own, default] if default and default.window else [own]
    target = _nearest(ledger, stream, plan.baseline, run)
    if target.window and plan.baseline in ledger.branches:
        return Past(own, target, target), [target]
    default = _nearest(ledger, stream, ledger.default_branch, run)
    return Past(own, target if target.window else default, default), [target]


def _nearest(ledger: Ledger, stream: Stream, branch: str, run: MaskedRun) -> StreamState:
    """The branch's stream of the same kind and environment, else the likest that has most of the run's tests."""
    twin = replace(stream, branch=branch)
    if twin != stream and twin in ledger.streams:
        return ledger.streams[twin]
    sample = [ledger.catalog.numbers.get(test.id) for test in run.tests[:: len(run.tests) // _SAMPLED_TESTS + 1]]
    wanted = sum(1 << number for number in set(sample) if number is not None)
    return max(
        (
            state
            for state in ledger.streams.values()
            if state.stream.branch == branch != stream.branch
            and (tests_with(state.last_in_full) & wanted).bit_count() * 2 > len(sample)
        ),
        key=lambda state: (
            state.stream.kind == stream.kind,
            state.stream.environment == stream.environment,
            state.window[-1].position,
        ),
        default=StreamState(twin),
    )


def _results(ledger: Ledger, plan: BuildPlan, runs: Sequence[MaskedRun], past: Past, rules: Rules) -> StreamResults:
    catalog, baseline = ledger.catalog, past.baseline

    @cache
    def vanished() -> list[int]:
        rows = [*baseline.window[-2:], *filter(None, [baseline.last_complete])]
        present = {catalog.numbers.get(test.id) for run in runs for test in run.tests}
        return [n for n in members(reduce(or_, (tests_with(row.marks) for row in rows), 0)) if n not in present]

    numbered = []
    for run in runs:
        modules = rules.modules.grouped(run.tests)
        numbers = catalog.number(run, modules, vanished, rename=plan.branch == ledger.default_branch)
        numbered.append(RunResults(run, _ref(run, plan, rules), past.own.stream, modules, numbers))
    return StreamResults(numbered, baseline)


def _ref(run: MaskedRun, plan: BuildPlan, rules: Rules) -> RunRef:
    return RunRef(run.info.id, run_label(run.info, rules.zone), start_of(run.info), run.info.commit, plan.id)


def _draft(
    run: RunResults, stream: StreamResults, past: Past, excusing: list[StreamState], ledger: Ledger, rules: Rules
) -> _Draft:
    run.groups = group_failures(run.failures, run.modules, run.run.stated_verdict, past, rules)
    for group in run.groups:
        for failure in group.failures if group.kind != "feature_bug" else ():
            run.modules[failure.module].environment_errors += group.kind == "environment_error"
            run.modules[failure.module].flaky_failures += group.kind == "flaky"
    coverage = analysis.coverage_of(run, stream, past.baseline)
    changes = analysis.changes_of(run, stream, past, excusing, coverage.complete, ledger.catalog)
    previous = past.own.window[-1].ref if past.own.window else None
    recent = analysis.recent_marks(run, past.baseline)
    return _Draft(run, past, coverage, changes, recent, previous, bool(previous or past.baseline.window))


def _remember(
    ledger: Ledger, plan: BuildPlan, results: StreamResults, past: Past, drafts: list[_Draft]
) -> tuple[list[Sighting], list[Ended]]:
    own, coverages = past.own, [draft.coverage for draft in drafts]
    complete = all(coverage.complete for coverage in coverages)
    if plan.tracked:
        streaks.note_versions(results, own)
        streaks.note_pending(results, own)
    followed = streaks.follow_streaks(results, complete, past, ledger.builds, ledger.catalog)
    keeps_rows = plan.tracked or plan.is_target or plan.is_long_lived
    streaks.add_row(
        own,
        Row(results.ref, ledger.builds, results.row if keeps_rows else "", complete),
        shrank=any(coverage.is_far_smaller for coverage in coverages),
        partial=any(draft.coverage.partial and not draft.results.is_broken for draft in drafts),
    )
    if not keeps_rows:
        own.window = own.window[-1:]
    elif complete and not any(coverage.looks_stopped for coverage in coverages):
        streaks.note_whole_run(results, own)
    # A retry shows that a test is flaky wherever it happens, and most runs are those of pull requests.
    if past.flakiness.window:
        streaks.note_retries(results, past.flakiness)
    return followed


def _follow_bugs(
    ledger: Ledger, plan: BuildPlan, run: RunRef, sightings: list[Sighting], ended: list[Ended]
) -> list[BugChange]:
    with_stopped_streams = set()
    for state in ledger.streams.values():
        is_running = state.stream.branch in ledger.branches and not streaks.is_stopped(state)
        if is_running and streaks.is_overdue(state, plan.branch, run.started):
            state.overdue += 1
            if streaks.is_stopped(state):
                with_stopped_streams.add(state.stream.branch)
    for branch in sorted(with_stopped_streams - {plan.branch}):
        BugTracker(ledger, branch, run).follow([], [])
    return BugTracker(ledger, plan.branch, run).follow(sightings, ended)


def _forget_side_branches(ledger: Ledger, plan: BuildPlan) -> None:
    now = start_of(plan.runs[0])
    for stream, state in list(ledger.streams.items()):
        remembered = _TARGET_REMEMBERED if state.last_in_full else _SIDE_BRANCH_REMEMBERED
        if now - state.window[-1].ref.started > remembered and stream.branch not in ledger.branches:
            del ledger.streams[stream]


def _bugs_of(ledger: Ledger, draft: _Draft) -> Mapping[str, TrackedBug]:
    branch = ledger.branches.get(draft.past.baseline.stream.branch)
    return branch.bugs if branch else {}


def _judged_run(draft: _Draft, plan: BuildPlan, tracked: Mapping[str, TrackedBug], packed_outcomes: bytes) -> JudgedRun:
    results = draft.results
    run, ref = results.run, results.ref
    bugs = analysis.bugs_in(results, draft.past.own, tracked, draft.has_past)
    verdict, reason = analysis.verdict_of(run.crashed, results.totals, bugs, ref)
    bug_ids = {test_id: bug.id for bug in bugs for test_id in bug.tests}
    notes = {
        each.number: FailureNote(
            (each.signature.message.strip() or each.signature.title)[:_MESSAGE_LENGTH], bug_ids[each.test.id]
        )
        for each in results.failures
    }
    return JudgedRun(
        info=replace(run.info, started=ref.started, added=None),
        ref=ref,
        stream=results.stream,
        tracked=plan.tracked,
        replaced=results.replaced,
        totals=results.totals,
        duration=run.info.duration or sum(module.duration for module in results.modules.values()) or None,
        verdict=verdict,
        reason=reason,
        partial=draft.coverage.partial,
        left_unchecked=draft.coverage.left_unchecked,
        previous=draft.previous,
        modules=results.modules,
        packed_findings=pack(Findings(draft.changes, bugs, draft.recent, notes)),
        packed_outcomes=packed_outcomes,
    )


def _judged_build(
    ledger: Ledger,
    plan: BuildPlan,
    streams: list[StreamResults],
    runs: list[JudgedRun],
    changes: list[BugChange],
    rules: Rules,
) -> JudgedBuild:
    info, counted, damaged = plan.runs[0], [run for run in runs if not run.replaced], len(plan.runs) - len(runs)
    totals = totals_of(worst(stream.row for stream in streams))
    if damaged:
        verdict, reason = Verdict.CRASHED, f"{count(damaged, 'run')} of this build could not be read from the archive."
    else:
        lead = analysis.worst_run(counted)
        verdict, reason = lead.verdict, _build_reason(lead, counted, totals.passed)
    number = info.build and (f"#{info.build}" if info.build.isdigit() else info.build)
    branch = [state for state in ledger.streams.values() if state.stream.branch == plan.branch and plan.tracked]
    return JudgedBuild(
        id=plan.id,
        label=info.tag or number or (info.commit or "")[:7] or day_and_time(start_of(info), rules.zone),
        commit=info.commit,
        branch=plan.branch,
        tag=None if info.pull_request else info.tag,
        tracked=plan.tracked,
        started=start_of(info),
        verdict=verdict,
        reason=reason,
        totals=totals,
        duration=max((run.duration for run in counted if run.duration), default=None),
        all_runs=runs,
        damaged=damaged,
        unlabelled_matrix=any(stream.is_matrix for stream in streams),
        bug_changes=changes,
        flaky_tests=len({*flaky_tests(state) for state in branch if not streaks.is_stopped(state)}),
    )


def _build_reason(lead: JudgedRun, runs: list[JudgedRun], passed: int) -> str:
    if len(runs) == 1:
        return lead.reason
    if lead.verdict is Verdict.PASSED:
        return f"All {len(runs):,} runs passed, with {count(passed, 'passing test')}."
    not_passed = sum(run.verdict is not Verdict.PASSED for run in runs)
    where = " ".join(filter(None, (lead.stream.kind, lead.stream.environment))) or lead.info.job or lead.ref.label
    if not_passed > 1:
        return f"{not_passed:,} of {len(runs):,} runs did not pass. In {where}: {lead.reason}"
    return f"In {where}: {lead.reason} The other {'run' if len(runs) == 2 else 'runs'} passed."
