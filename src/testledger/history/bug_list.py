"""The tracked bugs as people see them now."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import tzinfo

from msgspec.structs import replace

from testledger.history.bugs import Member, members_by_bug
from testledger.history.flaky import BROKEN_AFTER, ON_ITS_OWN, flaky_tests
from testledger.history.marks import mark_in
from testledger.history.model import PASSES, Bug, BugCause, KnownLabel, Mark, grouped
from testledger.history.owners import Owners
from testledger.history.rules import first_to_expire
from testledger.history.state import Ledger, StreamState, TrackedBug
from testledger.history.streaks import is_stopped
from testledger.model.wording import count, day, listed


def describe_bugs(ledger: Ledger, owners: Owners, zone: tzinfo) -> list[Bug]:
    bugs = []
    for name, branch in ledger.branches.items():
        streams = [state for state in ledger.streams.values() if state.stream.branch == name and not is_stopped(state)]
        members = members_by_bug(streams)
        flaky = {*bug.tests.items() for bug in branch.bugs.values() if bug.kind == "flaky"}
        flaky |= {
            (test, fingerprint)
            for stream in streams
            for test in flaky_tests(stream)
            for recovery in stream.recoveries[test]
            if recovery.evidence in ON_ITS_OWN and not recovery.was_raised
            for fingerprint in recovery.fingerprints
        }
        tracked = [_with_hindsight(bug, flaky) for bug in branch.bugs.values()]
        bugs += [_described(bug, name, members.get(bug.id, []), streams, ledger, owners) for bug in tracked]
    taken = {bug.id for bug in bugs}
    for bug in bugs:
        bug.aliases = [alias for alias in bug.aliases if alias not in taken]
    _tell_titles_apart(bugs, zone)
    return sorted(bugs, key=lambda bug: (bug.first_bad.started, len(bug.tests), bug.id), reverse=True)


def _with_hindsight(bug: TrackedBug, flaky: set[tuple[int, str]]) -> TrackedBug:
    """A flaky test's first failures look like bugs. `flaky` has the tests and causes that are now known for flaky."""
    is_brief = bug.seen_in < BROKEN_AFTER and not bug.is_open
    if bug.kind == "feature_bug" and is_brief and not bug.kind_is_stated and flaky.issuperset(bug.tests.items()):
        return replace(bug, kind="flaky", reason="Later runs showed this failure to come and go by itself.")
    return bug


def _described(
    bug: TrackedBug, branch: str, members: list[Member], streams: list[StreamState], ledger: Ledger, owners: Owners
) -> Bug:
    catalog = ledger.catalog.tests
    # While none of an open bug's tests runs, it stands for those that failed when they last did.
    failing = [member for member in members if member.streak.failing_now] or members
    if bug.is_open and failing:
        tests = {test: streak.cause if streak.cause in bug.causes else bug.tests[test] for _, test, streak in failing}
        failing_in = sorted({member.stream.stream for member in failing}, key=bug.streams.index)
    else:
        tests, failing_in = bug.tests, bug.streams
    by_cause = grouped((key, catalog[test].id) for test, key in sorted(tests.items()))
    keys = sorted(by_cause, key=lambda key: (bug.causes[key].kind != bug.kind, -len(by_cause[key])))
    causes = [(bug.causes[key], by_cause[key]) for key in keys]
    unresolved = {member.test for member in members}
    # A feature bug's reason counts the tests of one cause in one run.
    is_one_story = bug.kind != "feature_bug" or len(bug.causes) == len(bug.streams) == 1
    fixed_at = bug.events[-1].run.started if bug.state == "fixed" else None
    return Bug(
        id=bug.id,
        branch=branch,
        title=bug.title,
        kind=bug.kind,
        reason=bug.reason if is_one_story else f"Seen in {count(bug.seen_in, 'build')}.",
        state=bug.state,
        tests=[catalog[test].id for test in sorted(tests)],
        unchecked=[catalog[test].id for test in sorted(unresolved - tests.keys())],
        recovered=[catalog[test].id for test in sorted(bug.tests.keys() - tests.keys() - unresolved)],
        modules=[name for name, _ in Counter(catalog[test].module for test in tests).most_common()],
        streams=failing_in,
        passing_streams=[
            state.stream for state in streams if state.stream not in failing_in and _passes_in(state, list(tests), bug)
        ],
        causes=[BugCause(cause.title, cause.kind, ids, cause.example) for cause, ids in causes],
        owners=owners.of_all(catalog[test] for test in tests),
        first_seen=bug.events[0].run,
        last_seen=bug.last_seen,
        last_good=bug.last_good,
        first_bad=bug.first_bad,
        seen_in=bug.seen_in,
        events=bug.events,
        seconds_to_fix=(fixed_at - bug.first_bad.started).total_seconds() if fixed_at else None,
        known=_known([cause.known for cause, _ in causes]),
        aliases=bug.aliases,
    )


def _passes_in(stream: StreamState, tests: Sequence[int], bug: TrackedBug) -> bool:
    """Whether the tests passed in the stream at a time when they failed elsewhere."""
    during = [row for row in stream.window if row.position >= bug.position]
    row = next((row for row in reversed(during) if bug.is_open or row.ref.started < bug.events[-1].run.started), None)
    marks = {mark_in(row.marks, test) for test in tests} if row else set()
    return Mark.FAILED not in marks and not marks.isdisjoint(PASSES)


def _known(labels: list[KnownLabel | None]) -> KnownLabel | None:
    """Only if all its causes are known, or a new failure would hide under an old one's label."""
    known = [label for label in labels if label]
    return first_to_expire(known) if len(known) == len(labels) else None


def _tell_titles_apart(bugs: list[Bug], zone: tzinfo) -> None:
    """Bugs that would share a title each get the first detail in which they differ."""
    details: list[Callable[[Bug], str]] = [
        lambda bug: f"in {listed(bug.modules)}",
        lambda bug: f"on {bug.branch}",
        lambda bug: f"from {day(bug.first_bad.started, zone)}",
        lambda bug: f"from {(bug.first_bad.commit or '')[:7] or bug.first_bad.label}",
        lambda bug: f"bug {bug.id}",
    ]
    for detail in details:
        for same in grouped((bug.title, bug) for bug in bugs).values():
            if len(same) > 1 and len(set(found := list(map(detail, same)))) > 1:
                for bug, text in zip(same, found, strict=True):
                    bug.title = f"{bug.title.rstrip('.')}, {text}"
