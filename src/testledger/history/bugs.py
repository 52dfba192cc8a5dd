"""Following each cause through a stream: opened, fixed, reopened or gone."""

from msgspec.structs import replace

from testledger.history.causes import Group
from testledger.history.flakiness import (
    BROKEN_AFTER,
    failures_running,
    flaky_because,
    passed_on_failing_commit,
    repeated_commits,
)
from testledger.history.judging import Judgement
from testledger.history.model import Bug, BugEvent, BugState, Cause, JudgedRun, RunRef
from testledger.history.state import GONE_AFTER, WINDOW, Case, StreamState

_EXAMPLE_MESSAGE = 1000
_EXAMPLE_TRACE = 2000


def follow_bugs(state: StreamState, marks: dict[str, str], judgement: Judgement) -> None:
    """The state's tracks already end with this run."""
    run = judgement.run
    seen = {group.key for group, _ in judgement.groups}
    for key in [key for key in state.open_cases if key not in seen]:
        case = state.cases[key]
        _reconsider(case, state, marks)
        if run.is_complete and (ending := _ending(case, marks)):
            _enter(case.bug, ending, run.ref)
            case.waiting = []
            del state.open_cases[key]
    for group, cause in judgement.groups:
        _note_sighting(state, group, cause, run)


def bugs_of(state: StreamState) -> list[Bug]:
    return [replace(case.bug, tests=list(case.tests)) for case in state.cases.values()]


def _note_sighting(state: StreamState, group: Group, cause: Cause, run: JudgedRun) -> None:
    is_new_spell = group.key not in state.open_cases
    case = state.cases.get(group.key)
    if case is None:
        case = state.cases[group.key] = Case(_opened(cause, run), {}, [])
    elif is_new_spell:
        _enter(case.bug, "reopened", run.ref)
    state.open_cases[group.key] = None
    case.tests.update(dict.fromkeys(cause.tests))
    case.waiting = list(dict.fromkeys([*cause.tests, *filter(state.failing.__contains__, case.waiting)]))
    case.some_passed, case.unseen = False, 0
    case.kind_is_stated = group.kind_is_stated
    case.took_module_down = group.took_module_down

    bug = case.bug
    test, symptom = group.failures[0]
    bug.title, bug.kind, bug.reason, bug.known = cause.title, cause.kind, cause.reason, cause.known
    bug.first_bad, bug.last_good, bug.last_seen = cause.first_bad, cause.last_good, run.ref
    bug.seen_in += 1
    bug.modules = list(dict.fromkeys([*bug.modules, *(state.tracks[test_id].module for test_id in cause.tests)]))
    bug.example_test, bug.example_file = test.id, test.file
    bug.example_message = _shortened(symptom.message, _EXAMPLE_MESSAGE)
    bug.example_trace = _shortened(symptom.trace, _EXAMPLE_TRACE)


def _opened(cause: Cause, run: JudgedRun) -> Bug:
    return Bug(
        id=cause.id,
        stream=run.stream,
        title=cause.title,
        kind=cause.kind,
        reason=cause.reason,
        state="open",
        tests=[],
        modules=[],
        first_seen=run.ref,
        last_seen=run.ref,
        last_good=cause.last_good,
        first_bad=cause.first_bad,
        seen_in=0,
        events=[BugEvent("open", run.ref)],
        seconds_to_fix=None,
        example_test="",
        example_file="",
        example_message="",
        example_trace="",
    )


def _enter(bug: Bug, state: BugState, run: RunRef) -> None:
    bug.state = state
    bug.events.append(BugEvent(state, run))
    bug.seconds_to_fix = (run.started - bug.first_bad.started).total_seconds() if state == "fixed" else None


def _ending(case: Case, marks: dict[str, str]) -> BugState | None:
    """What a complete run without this cause says of it."""
    waiting = [test_id for test_id in case.waiting if marks.get(test_id) not in ("p", "r")]
    case.some_passed |= len(waiting) < len(case.waiting)
    case.waiting = waiting
    now = {marks.get(test_id, "-") for test_id in waiting}
    # A test that gets as far as failing in another way is past an outage.
    if case.bug.kind == "environment_error" and (case.some_passed or "f" in now):
        return "fixed"
    if case.some_passed and now <= {"f"}:
        return "fixed"
    # A skipped test, or one that an outage stopped, may well have the bug still.
    if now <= {"f", "-"}:
        case.unseen += 1
    # So may one that fails in another way, but an error that changes in every run must not pile up bugs for ever.
    if case.unseen < (WINDOW if "f" in now and not case.some_passed else GONE_AFTER):
        return None
    return "fixed" if case.some_passed else "gone"


def _reconsider(case: Case, state: StreamState, marks: dict[str, str]) -> None:
    """How a bug's tests came to pass again can show that it never was a feature bug."""
    bug = case.bug
    if bug.kind != "feature_bug" or case.kind_is_stated or case.some_passed:
        return
    if not all(marks.get(test_id) in ("p", "r") and test_id in state.tracks for test_id in case.waiting):
        return
    tracks = [state.tracks[test_id] for test_id in case.waiting]
    if any(track.trail[-1].isupper() or failures_running(track.trail[:-1]) >= BROKEN_AFTER for track in tracks):
        return
    if case.took_module_down and state.window[-2] == bug.last_seen:
        bug.kind, bug.reason = "environment_error", "A whole module was down for one run, and passed in the next."
        for track in tracks:
            track.trail = track.trail[:-2] + ("E" if track.trail[-2].isupper() else "e") + track.trail[-1]
        return
    commit, commits = state.window[-1].commit, repeated_commits(state.window)
    if commit == bug.last_seen.commit and all(passed_on_failing_commit(track.trail, commits) for track in tracks):
        bug.kind, bug.reason = "flaky", f"It failed and then passed on commit {(commit or '')[:8]}."
    elif len(bug.events) > 1 and all(found := [flaky_because(track.trail, commits) for track in tracks]):
        bug.kind, bug.reason = "flaky", f"{'The test' if len(tracks) == 1 else 'One of its tests'} {found[0]}."


def _shortened(text: str, limit: int) -> str:
    """Keeps both ends, since languages differ on which holds the innermost frame."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[-limit // 2 :]}"
