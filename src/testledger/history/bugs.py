"""Following the bugs of a tracked branch from build to build: opened, joined, split, fixed, reopened or gone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from testledger.history.causes import CauseGroup
from testledger.history.flaky import LEAST_TOGETHER, Ended, flaky_because
from testledger.history.joining import facts_of, join_causes, title_of
from testledger.history.model import KIND_ORDER, BugChange, BugEvent, BugState, RunRef, grouped
from testledger.history.signature import function_of
from testledger.history.state import NEVER, BranchState, CauseFacts, Ledger, Streak, StreamState, TrackedBug
from testledger.history.streaks import Sighting, is_stopped
from testledger.model import Stream
from testledger.model.ids import digest

_MOST_ALIASES = 40
_BUGS_PER_CAUSE = 8
_DENIALS = (401, 403, 407, 429)
_CAUSES_WITH_TRACES = 30


class Member(NamedTuple):
    """A test in one stream whose streak belongs to a bug."""

    stream: StreamState
    test: int
    streak: Streak


def members_by_bug(streams: Iterable[StreamState]) -> dict[str | None, list[Member]]:
    return grouped(
        (streak.bug, Member(stream, test, streak))
        for stream in streams
        for test, streaks in stream.failing.items()
        for streak in streaks
    )


def cause_id(stream: Stream, key: str, default_branch: str) -> str:
    """A bug takes the id of its first cause, so the id is the same wherever and whenever history is replayed."""
    branch = () if stream.branch == default_branch else (stream.branch,)
    return digest(key, *branch, length=12)


class BugTracker:
    """Applies one build to the bugs of one branch. The streams' streaks already include that build."""

    def __init__(self, ledger: Ledger, branch: str, run: RunRef) -> None:
        self._ledger, self._run = ledger, run
        self._branch = ledger.branches.setdefault(branch, BranchState())
        self._bugs = self._branch.bugs
        self._streams = [stream for stream in ledger.streams.values() if stream.stream.branch == branch]
        self._changes: list[BugChange] = []

    def follow(self, sightings: Sequence[Sighting], ended: Sequence[Ended]) -> list[BugChange]:
        for has_past in (True, False):
            if fresh := [each for each in sightings if each.streak.bug is None and each.has_past == has_past]:
                self._assign(fresh, has_past)
        seen = grouped((each.streak.bug, each) for each in sightings)
        for bug_id, shown in seen.items():
            self._note(self._bugs[bug_id or ""], shown)
        members, endings = members_by_bug(self._streams), grouped((each.streak.bug, each) for each in ended)
        for bug_id in list(self._branch.open):
            self._settle(self._bugs[bug_id], members.get(bug_id, []), endings.get(bug_id, []), seen.get(bug_id, []))
        self._merge_fixed_together()
        return self._changes

    def _assign(self, fresh: list[Sighting], has_past: bool) -> None:
        """Gives each streak that began in this build to an open bug, a closed one or a new one."""
        by_cause = grouped((each.group.key, each) for each in fresh)
        named = {
            key: bug_id
            for bug_id in self._branch.open
            for key, cause in self._bugs[bug_id].causes.items()
            if cause.is_specific and key in by_cause
        }
        named = self._renamed(fresh) | named
        elsewhere = {key: self._failing_elsewhere(same) for key, same in by_cause.items() if key not in named}
        groups = [
            replace(same[0].group, failures=[each.failure for each in same])
            for key, same in by_cause.items()
            if key not in named
        ]
        owners = dict(named)
        for causes in join_causes(groups, has_past):
            sizes: Counter[str | None] = Counter()
            for group in causes:
                sizes[elsewhere[group.key]] += len(group.failures)
            # A stream that runs less often may show a few more tests of a bug that others have shown already.
            [(usual, _)] = sizes.most_common(1)
            rest = [group for group in causes if not elsewhere[group.key]]
            if rest and not (usual and has_past):
                sightings = [*by_cause[group.key] for group in rest]
                denial = _denial(each.group.signature.got_status for each in sightings)
                usual = (self._denied(denial, sightings[0].streak) or self._open(sightings, rest)).id
            owners |= {group.key: elsewhere[group.key] or usual or "" for group in causes}
        for each in fresh:
            each.streak.bug = owners[each.group.key]
            _narrow(self._bugs[each.streak.bug], each.streak)

    def _renamed(self, fresh: list[Sighting]) -> dict[str, str]:
        """For the cause of a new test, the bug of one that failed in its suite in those words and has just vanished."""
        new = [each for each in fresh if each.has_past and not each.streak.last_good]
        vanished = {}
        for stream in {each.failure.stream for each in new}:
            for test, (*_, streak) in self._ledger.streams[stream].failing.items():
                bug = self._bugs.get(streak.bug or "")
                if streak.absences == 1 and bug and bug.is_open and (cause := bug.causes.get(streak.cause)):
                    vanished[stream, self._ledger.catalog.tests[test].suite, cause.wording] = bug.id
        places = {
            each.group.key: (each.failure.stream, each.failure.test.suite, each.group.signature.wording) for each in new
        }
        others = {each.group.key for each in fresh if each.streak.last_good}
        return {key: vanished[place] for key, place in places.items() if place in vanished and key not in others}

    def _denied(self, status: int | None, first: Streak) -> TrackedBug | None:
        """The bug, reopened if need be, in which many tests were last denied with this status, in whatever words."""
        candidates = [*self._branch.open, *self._branch.closed_by_cause.get(f"status {status}", ())] if status else []
        bug = next((bug for bug in map(self._bugs.get, candidates) if bug and _denial_of(bug) == status), None)
        if bug and not bug.is_open:
            self._reopen(bug, first.since, first.position)
        return bug

    def _failing_elsewhere(self, same_cause: list[Sighting]) -> str | None:
        """The bug through which most of these tests fail in other streams, if it can have begun at the same commit."""
        votes: Counter[str | None] = Counter()
        for failure, group, streak, has_past in same_cause:
            others = (
                stream.failing.get(failure.number, ()) for stream in self._streams if stream.stream != failure.stream
            )
            fitting = (
                other.bug
                for other in [*streaks for streaks in others]
                if other.bug in self._branch.open
                and streak.good_position < other.position
                and (other.cause == group.key or (has_past and other.kind == group.kind == "feature_bug"))
            )
            votes[next(fitting, None)] += 1
        return votes.most_common(1)[0][0]

    def _open(self, sightings: list[Sighting], groups: list[CauseGroup]) -> TrackedBug:
        first = min((each.streak for each in sightings), key=lambda streak: (streak.since.started, streak.since.id))
        tests = {each.failure.number: each.group.key for each in sightings}
        # The jobs of a build come in any order, and each alone would have named the bug after its own first cause.
        leads = {each.failure.run: each for each in reversed(sightings)}
        named = [leads[first.since], *leads.values()]
        ids = [cause_id(each.failure.stream, each.group.key, self._ledger.default_branch) for each in named]
        lasting = {group.key for group in groups if group.is_specific or group.kind == "flaky"}
        return self._begin(tests, lasting, first, ids)

    def _begin(self, tests: dict[int, str], lasting: set[str], first: Streak, ids: list[str]) -> TrackedBug:
        """A closed bug that these failures bring back, else a new one. The `lasting` causes name a fault alone."""
        if bug := self._relapse(tests, lasting):
            self._reopen(bug, first.since, first.position)
        else:
            bug_id = ids[0]
            while bug_id in self._bugs:
                bug_id = digest(bug_id, first.since.build_id, length=12)
            bug = self._bugs[bug_id] = TrackedBug(bug_id, [], first.since, first.position, first.since)
            self._enter(bug, "open", first.since)
        bug.aliases = [alias for alias in dict.fromkeys([*bug.aliases, *ids]) if alias != bug.id][:_MOST_ALIASES]
        return bug

    def _relapse(self, tests: dict[int, str], lasting: set[str]) -> TrackedBug | None:
        """Two faults may well break one assertion, so most of the failures must be the same, seen from both sides."""
        best, best_share = None, 0.0
        for bug_id in dict.fromkeys(
            [*self._branch.closed_by_cause.get(key, ()) for key in dict.fromkeys(tests.values())]
        ):
            if (bug := self._bugs.get(bug_id)) and not bug.is_open:
                again = {
                    test: key
                    for test, key in tests.items()
                    if key in bug.causes and (key in lasting or test in bug.tests)
                }
                named = lasting.intersection(again.values())
                share = sum(test in again or key in named for test, key in bug.tests.items()) / len(bug.tests)
                if len(again) * 2 > len(tests) and share >= 0.5 and share > best_share:
                    best, best_share = bug, share
        return best

    def _reopen(self, bug: TrackedBug, run: RunRef, position: int) -> None:
        bug.earlier_tests = sorted({*bug.earlier_tests, *bug.tests})
        bug.first_bad, bug.position, bug.last_good, bug.good_position = run, position, None, NEVER
        bug.tests, bug.causes, bug.streams, bug.some_passed = {}, {}, [], False
        self._enter(bug, "reopened", run)

    def _enter(self, bug: TrackedBug, state: BugState, run: RunRef) -> None:
        bug.events.append(BugEvent(state, run))
        self._changes.append(BugChange(bug.id, state))
        if bug.is_open:
            self._branch.open.append(bug.id)
        else:
            self._branch.open.remove(bug.id)
            self._index(bug)

    def _index(self, closed: TrackedBug) -> None:
        by_cause = self._branch.closed_by_cause
        for key in (*closed.causes, f"status {_denial_of(closed)}"):
            by_cause[key] = list(dict.fromkeys([closed.id, *by_cause.get(key, ())]))[:_BUGS_PER_CAUSE]

    def _note(self, bug: TrackedBug, shown: list[Sighting]) -> None:
        if not bug.is_open:  # Its stream had stopped, and runs again.
            self._enter(bug, "reopened", shown[0].failure.run)
        by_cause = sorted(grouped((each.group.key, each) for each in shown).values(), key=len, reverse=True)
        for at, same in enumerate(by_cause):
            group = replace(same[0].group, failures=[each.failure for each in same])
            bug.causes[group.key] = facts_of(group, with_trace=at < _CAUSES_WITH_TRACES)
        bug.tests |= {each.failure.number: each.group.key for each in reversed(shown)}
        # An error that is worded differently in every run must not pile up.
        if len(bug.causes) > 2 * len(bug.tests) + _CAUSES_WITH_TRACES:
            used = {*bug.tests.values(), *(each.group.key for each in shown)}
            bug.causes = {key: cause for key, cause in bug.causes.items() if key in used}
        bug.streams = list(dict.fromkeys([*bug.streams, *(each.failure.stream for each in shown)]))
        lead = min((same[0].group for same in by_cause), key=lambda group: KIND_ORDER[group.kind])
        bug.kind, bug.kind_is_stated, bug.took_module_down = lead.kind, lead.kind_is_stated, lead.took_module_down
        bug.reason = ("This has happened before. " if bug.state == "reopened" else "") + lead.reason
        bug.last_seen = by_cause[0][0].failure.run
        bug.seen_in += 1

    def _settle(self, bug: TrackedBug, members: list[Member], ended: list[Ended], shown: list[Sighting]) -> None:
        recovered = [each for each in ended if each.passed or each.got_further]
        bug.some_passed |= bool(recovered)
        live = [member for member in members if not is_stopped(member.stream)]
        if live and not (bug.some_passed and _may_be_over(bug, live)):
            if recovered and shown:
                self._split(bug, live, recovered, shown)
            if bug.is_open and (ended or shown):
                failing = {member.test: member.streak.cause for member in live if member.streak.failing_now}
                self._name(bug, failing or bug.tests)
            return
        for stream, test, streak in live:
            stream.failing[test].remove(streak)
            if not stream.failing[test]:
                del stream.failing[test]
        self._close(bug, ended)

    def _close(self, bug: TrackedBug, ended: list[Ended]) -> None:
        self._name(bug, bug.tests)
        if ended and all(each.passed for each in ended):
            _reconsider(bug, ended)
        self._enter(bug, "fixed" if bug.some_passed else "gone", ended[0].run if ended else self._run)

    def _name(self, bug: TrackedBug, tests: Mapping[int, str]) -> None:
        known = [(test, key if key in bug.causes else bug.tests[test]) for test, key in sorted(tests.items())]
        bug.title = title_of([(self._ledger.catalog.tests[test], key) for test, key in known], bug.causes)

    def _split(self, bug: TrackedBug, live: list[Member], recovered: list[Ended], shown: list[Sighting]) -> None:
        """Tests that recover while others go on failing, with no cause in common, had a bug of their own."""
        beside = {each.failure.stream for each in shown}
        remaining = {member.test for member in live}
        recovered = [each for each in recovered if each.test not in remaining and each.stream.stream in beside]
        if not recovered or bug.kind == "environment_error":
            return
        in_common = {*self._traits(bug, test, streak) for _, test, streak in live}
        parted = [each for each in recovered if in_common.isdisjoint(self._traits(bug, each.test, each.streak))]
        # If most of them do share a cause with the rest, the bug is being fixed in steps.
        if len(parted) * 2 <= len(recovered):
            return
        earlier = set(bug.earlier_tests)
        if earlier.isdisjoint(remaining) and not earlier.isdisjoint(each.test for each in parted):
            # The bug's past belongs to the tests that recovered, so the others are the ones to leave.
            self._name(other := self._move(bug, live), other.tests)
            self._close(bug, recovered)
        else:
            other = self._move(bug, [Member(each.stream, each.test, each.streak) for each in parted])
            bug.some_passed, other.some_passed = len(parted) < len(recovered), True
            self._close(other, parted)

    def _traits(self, bug: TrackedBug, test: int, streak: Streak) -> tuple[object, ...]:
        info, cause = self._ledger.catalog.tests[test], bug.causes.get(streak.cause) or bug.causes[bug.tests[test]]
        function = (info.suite, function_of(info.name))
        return (
            streak.cause,
            function,
            ("alike", cause.error_type, cause.wording, info.module),
            cause.status or function,
        )

    def _move(self, bug: TrackedBug, members: list[Member]) -> TrackedBug:
        tests = {test: bug.tests.pop(test) for test in dict.fromkeys(member.test for member in members)}
        causes: dict[str, CauseFacts] = {key: bug.causes[key] for key in tests.values()}
        first = min(members, key=lambda member: member.streak.position)
        lasting = {key for key, cause in causes.items() if cause.is_specific}
        ids = [cause_id(first.stream.stream, first.streak.cause, self._ledger.default_branch)]
        other = self._begin(tests, lasting, first.streak, ids)
        lead = causes[tests[first.test]]
        other.tests, other.causes, other.split_from = tests, causes, bug.id
        other.kind, other.reason, other.last_seen = lead.kind, lead.reason, lead.example.run
        other.streams = list(dict.fromkeys(member.stream.stream for member in members))
        other.seen_in += max(member.streak.builds for member in members)
        for member in members:
            member.streak.bug = other.id
            _narrow(other, member.streak)
        kept = set(bug.tests.values())
        bug.causes = {key: cause for key, cause in bug.causes.items() if key in kept or key not in causes}
        return other

    def _merge_fixed_together(self) -> None:
        """Joins bugs that began together and ended together, if one is an outage or how they began is unknown."""
        fixed = (self._bugs[change.bug_id] for change in self._changes if change.state == "fixed")
        for together in grouped((bug.position, bug) for bug in fixed if bug.kind != "flaky").values():
            keeper = max(together, key=lambda bug: (bug.kind == "environment_error", len(bug.events), len(bug.tests)))
            for bug in together:
                is_explained = keeper.kind == "environment_error" or not (keeper.last_good or bug.last_good)
                is_own_fault = bug.kind_is_stated or any(cause.is_raised for cause in bug.causes.values())
                if bug is not keeper and len(bug.events) == 2 and is_explained and not is_own_fault:
                    self._merge(bug, keeper)

    def _merge(self, bug: TrackedBug, into: TrackedBug) -> None:
        into.tests, into.causes = bug.tests | into.tests, into.causes | bug.causes
        into.streams = list(dict.fromkeys([*into.streams, *bug.streams]))
        into.aliases = list(dict.fromkeys([bug.id, *into.aliases, *bug.aliases]))
        self._index(into)
        self._changes = [change for change in self._changes if change.bug_id != bug.id]
        del self._bugs[bug.id]
        if into.kind != "environment_error":
            self._name(into, into.tests)


def _denial(statuses: Iterable[int | None]) -> int | None:
    """The status with which most of many tests were turned away. It is about the caller, not about any one request."""
    counts = Counter(statuses)
    is_usual = (status for status in _DENIALS if counts[status] >= max(LEAST_TOGETHER, counts.total() / 2))
    return next(is_usual, None)


def _denial_of(bug: TrackedBug) -> int | None:
    return _denial(bug.causes[key].status for key in bug.tests.values())


def _narrow(bug: TrackedBug, streak: Streak) -> None:
    """The last good commit is the latest, before the bug began, at which any of its tests passed in any stream."""
    if bug.good_position < streak.good_position < bug.position:
        bug.last_good, bug.good_position = streak.last_good, streak.good_position
        bug.events[-1].last_good = streak.last_good


def _may_be_over(bug: TrackedBug, live: list[Member]) -> bool:
    """Whether the tests that have not passed, once some have, are no reason to keep the bug open."""
    if bug.kind == "environment_error":
        return not any(member.streak.failing_now for member in live)
    # A test that is skipped, or stopped by an outage, may well have the bug still. One that fails otherwise is moot.
    shown = [(streak, stream.failing[test][-1]) for stream, test, streak in live]
    return all(now is not streak and not now.is_outage for streak, now in shown)


def _reconsider(bug: TrackedBug, ended: list[Ended]) -> None:
    """How a bug's tests came to pass again can show that it never was a feature bug."""
    if bug.kind != "feature_bug" or bug.kind_is_stated or len({each.test for each in ended}) < len(bug.tests):
        return
    commit = (ended[0].run.commit or "")[:8]
    if bug.took_module_down and all(each.streak.builds == 1 and not each.streak.edited for each in ended):
        bug.kind, bug.reason = "environment_error", "A whole module was down for one run, and passed in the next."
    elif len(bug.tests) >= LEAST_TOGETHER and all(each.on_same_commit for each in ended):
        bug.kind, bug.reason = "environment_error", f"Its tests failed and then passed together on commit {commit}."
    elif all(each.on_same_commit for each in ended):
        bug.kind, bug.reason = "flaky", f"It failed and then passed on commit {commit}."
    elif len(bug.events) > 1 and all(each.was_brief for each in ended):
        found = [flaky_because(each.stream, each.test) for each in ended]
        if all(found):
            bug.kind, bug.reason = "flaky", f"{'The test' if len(bug.tests) == 1 else 'One of its tests'} {found[0]}."
