"""History is a fold over runs, oldest first: judge each against the past, then make it part of the past."""

from testledger.history.bugs import follow_bugs
from testledger.history.flakiness import BROKEN_AFTER, failures_running, flaky_tests
from testledger.history.judging import Judgement, is_far_smaller, judge, last_pass, size_of
from testledger.history.model import JudgedRun
from testledger.history.modules import Modules
from testledger.history.rules import Rules
from testledger.history.stand_ins import loaded_again
from testledger.history.state import (
    GONE_AFTER,
    WINDOW,
    BranchState,
    Ledger,
    Onset,
    Spell,
    StreamState,
    Track,
    marks_of,
)
from testledger.history.streams import baseline_for, stream_of
from testledger.history.symptoms import symptom_of
from testledger.model import FAILING, Check, MaskedRun, Status, Step, TestResult, Verdict
from testledger.model.text import one_line

_SIZES_KEPT = 5


def judge_next(ledger: Ledger, run: MaskedRun, rules: Rules) -> Judgement:
    """Leaves the ledger as it was."""
    stream = stream_of(run.info, ledger.default_branch)
    if stream.branch == ledger.default_branch:
        return judge(run, stream, True, ledger.streams.get(stream) or StreamState(stream), None, rules)
    return judge(run, stream, False, baseline_for(run, stream, ledger), ledger.branches.get(stream), rules)


def step(ledger: Ledger, run: MaskedRun, rules: Rules) -> None:
    judgement = judge_next(ledger, run, rules)
    judged = judgement.run
    ledger.runs.append(judged)
    if not judged.on_default_branch:
        onsets = {group.key: Onset(cause.first_bad, cause.last_good) for group, cause in judgement.groups}
        if not judged.is_complete and (before := ledger.branches.get(judged.stream)):
            onsets = before.onsets | onsets
        ledger.branches[judged.stream] = BranchState(judged.ref, onsets, judged.is_complete and not judgement.groups)
        return
    state = ledger.streams.setdefault(judged.stream, StreamState(judged.stream))
    marks = judgement.marks if state.tracks else marks_of(run.tests)
    mended = loaded_again(state, run.tests, marks) if judged.is_complete else []
    for test_id in mended:
        del state.failing[test_id], state.tracks[test_id]
    _note_recoveries(state, run, marks, judged)
    _note_failures(state, marks, judgement)
    _extend_tracks(state, run.tests, marks, rules.modules)
    state.window = [*state.window[1 - WINDOW :], judged.ref]
    _note_absences(state, marks, judged)
    _note_size(state, judged)
    unverifiable = run.tests if judged.totals.unverifiable else ()
    state.pending = {test.id: _why_unverifiable(test) for test in unverifiable if marks[test.id] == "u"}
    follow_bugs(state, marks | dict.fromkeys(mended, "p") if mended else marks, judgement)
    state.troubled = {
        test_id: got_over
        for test_id, got_over in state.troubled.items()
        if (track := state.tracks.get(test_id)) and track.trail.lower().strip("psun-")
    }
    ledger.flaky_counts[judged.ref.id] = len(flaky_tests(state))


def _note_recoveries(state: StreamState, run: MaskedRun, marks: dict[str, str], judged: JudgedRun) -> None:
    """A cause that a test got over quickly is one that it may be flaky with."""
    for test_id in [test_id for test_id in state.failing if marks.get(test_id) in ("p", "r")]:
        spell = state.failing.pop(test_id) if judged.is_complete else state.failing[test_id]
        if 0 < failures_running(state.tracks[test_id].trail) < BROKEN_AFTER and spell.kind != "environment_error":
            _got_over(state, test_id, [spell.fingerprint])
    for test in run.tests if judged.totals.flaky else ():
        if marks[test.id] == "r":
            told = [attempt for attempt in test.attempts if attempt.message or attempt.trace or attempt.steps]
            symptoms = [symptom_of(test, attempt) for attempt in told if attempt.status in FAILING]
            _got_over(state, test.id, [symptom.fingerprint for symptom in symptoms])


def _got_over(state: StreamState, test_id: str, fingerprints: list[str]) -> None:
    state.troubled[test_id] = list(dict.fromkeys(fingerprints + state.troubled.get(test_id, [])))[:WINDOW]


def _note_failures(state: StreamState, marks: dict[str, str], judgement: Judgement) -> None:
    for group, _ in judgement.groups:
        for test, symptom in group.failures:
            since = state.failing[test.id].since if test.id in state.failing else judgement.run.ref
            state.failing[test.id] = Spell(since, last_pass(test.id, state), symptom.fingerprint, group.key, group.kind)
            state.troubled.setdefault(test.id, [])
            if group.kind == "environment_error":
                marks[test.id] = "e"


def _extend_tracks(state: StreamState, tests: list[TestResult], marks: dict[str, str], modules: Modules) -> None:
    tracks = state.tracks
    for test in tests:
        mark = marks[test.id]
        duration = test.duration if mark == "p" else None
        track = tracks.get(test.id)
        if track is None:
            track = Track(test.name, test.variant, test.suite, test.file, modules.of(test), test.version, "", [])
            tracks[test.id] = track
        # A result is tied to a version only if the test really ran.
        if test.version != track.version and mark not in "sn":
            mark = mark.upper() if test.version and track.version else mark
            track.version = test.version
        if test.file != track.file or test.name != track.name or test.module:
            track.name, track.suite, track.file, track.module = test.name, test.suite, test.file, modules.of(test)
        track.absences, track.duration = 0, test.duration
        track.extend(mark, duration)


def _note_absences(state: StreamState, marks: dict[str, str], judged: JudgedRun) -> None:
    if len(marks) == len(state.tracks):
        return
    is_complete = judged.is_complete
    for test_id in state.tracks.keys() - marks.keys():
        track = state.tracks[test_id]
        track.absences += is_complete
        track.extend("-", None)
        is_gone = track.absences >= GONE_AFTER
        # A name that was seen only once probably changes in every run.
        is_forgotten = len(track.trail.replace("-", "")) <= is_gone
        if is_gone or is_forgotten:
            state.failing.pop(test_id, None)
        if is_forgotten:
            del state.tracks[test_id]


def _note_size(state: StreamState, judged: JudgedRun) -> None:
    if judged.is_complete:
        earlier = [] if is_far_smaller(judged.totals, state) else state.sizes[1 - _SIZES_KEPT :]
        state.sizes = [*earlier, size_of(judged.totals)]
        state.partial_streak = 0
        state.last_complete = judged.ref
    elif judged.partial and judged.verdict not in (Verdict.CRASHED, Verdict.EMPTY):
        state.partial_streak += 1


def _why_unverifiable(test: TestResult) -> str:
    parts: list[Check | Step] = [*test.checks, *test.steps, *(check for step in test.steps for check in step.checks)]
    reasons = (part.message or part.name for part in parts if part.status is Status.UNVERIFIABLE)
    return one_line(test.message or next(reasons, ""), 300)
