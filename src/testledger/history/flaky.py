"""Telling a flaky test from a bug that came back, by how its failures ended."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from testledger.history.builds import same_commit
from testledger.history.marks import mark_in
from testledger.history.model import PASSES, RunRef, grouped
from testledger.history.state import WINDOW, Evidence, Recovery, Streak, StreamState

ON_ITS_OWN = (Evidence.ALONE, Evidence.HERE_AND_THERE)
BROKEN_AFTER = 5
"""So many failures in a row are a bug, whatever the test did before."""
LEAST_TOGETHER = 5
"""Fewer tests than this may well fail at once by chance."""
NEVER_BY_CHANCE = 10
"""So many tests do not fail at once, and pass at the next try, without a common reason."""
_LEAST_FLIPS = 4
_LEAST_ACROSS_STREAMS = 3


class Ended(NamedTuple):
    """A streak that a build ended."""

    stream: StreamState
    test: int
    streak: Streak
    run: RunRef
    passed: bool
    got_further: bool = False  # The test still fails, but no longer through this.

    @property
    def was_brief(self) -> bool:
        """Whether it can have been chance: the test passed again soon, without being edited."""
        return self.passed and 0 < self.streak.failures < BROKEN_AFTER and not self.streak.edited

    @property
    def on_same_commit(self) -> bool:
        return self.was_brief and same_commit(self.streak.last_commit, self.run.commit)


def flaky_because(stream: StreamState, test: int, failing: bool = False) -> str | None:
    """The evidence, to follow "It" or a test's name. `failing` counts a failure that has not ended yet."""
    recoveries = stream.recoveries.get(test, ())
    if not recoveries:
        return None
    runs = min(stream.builds, WINDOW)
    kinds = Counter(recovery.evidence for recovery in recoveries)
    if retries := kinds[Evidence.RETRY]:
        return "passed only on retry" + (f" in {retries} of the last {runs} runs" if 1 < runs >= retries else "")
    if kinds[Evidence.RERUN]:
        return "failed, and passed when its job was run again"
    if commits := [recovery.commit for recovery in recoveries if recovery.evidence is Evidence.SAME_COMMIT]:
        return f"failed and then passed on commit {(commits[-1] or '')[:8]}"
    if kinds[Evidence.HERE_AND_THERE]:
        return "failed briefly in one environment after another"
    alone = [recovery for recovery in recoveries if recovery.evidence is Evidence.ALONE]
    # An exception from the project's code that never comes again was a regression.
    times = Counter(recovery.fingerprints[0] for recovery in alone)
    alone = [recovery for recovery in alone if not recovery.was_raised or times[recovery.fingerprints[0]] > 1]
    flips = sum(1 + recovery.had_passed for recovery in alone) + failing
    if flips >= _LEAST_FLIPS and not _may_be_regressions(alone):
        return f"flipped between passing and failing {flips} times in the last {runs} runs"
    return None


def _may_be_regressions(recoveries: Sequence[Recovery]) -> bool:
    """Two streaks are a regression and its relapse if one lasted, and two regressions if their errors differ."""
    if len(recoveries) != 2:
        return False
    first, second = recoveries
    return first.failures + second.failures > 2 or first.fingerprints != second.fingerprints


def has_recovered_from(stream: StreamState, test: int, fingerprint: str) -> bool:
    """Also true if the runner did not say how the test's earlier tries failed."""
    known = [
        *recovery.fingerprints for recovery in stream.recoveries[test] if recovery.evidence is not Evidence.TOGETHER
    ]
    return not known or fingerprint in known


def flaky_tests(stream: StreamState) -> dict[int, str]:
    """The evidence for each, leaving out those whose present failure is a bug."""
    found = {}
    for test in stream.recoveries:
        streak = stream.failing[test][-1] if test in stream.failing else None
        if (not streak or streak.kind != "feature_bug") and (evidence := flaky_because(stream, test, bool(streak))):
            found[test] = evidence
    return found


def note_recoveries(ended: Iterable[Ended], streams: Sequence[StreamState]) -> None:
    """Records what the streaks that one build ended say about flakiness, in all the streams of its branch at once."""
    brief = [each for each in ended if each.was_brief]
    failed_in = Counter((each.test, each.streak.position) for each in brief)

    def is_local(each: Ended) -> bool:
        """Whether the test failed in just one of several environments."""
        passes_in = sum(mark_in(stream.window[-1].marks, each.test) in PASSES for stream in streams if stream.window)
        return failed_in[each.test, each.streak.position] == 1 and passes_in > 1

    # What fails in one environment has nothing to do with what fails in another, unless a wider failure links them.
    wide = {each.streak.position for each in brief if not is_local(each)}
    keys = ((each.streak.position, each.streak.position in wide or each.stream.stream) for each in brief)
    for group in grouped(zip(keys, brief, strict=True)).values():
        are_many = len({each.test for each in group}) >= LEAST_TOGETHER
        together = _broke_together(group)
        for each in group:
            evidence = Evidence.TOGETHER if together else Evidence.ALONE
            # Many tests that fail and pass together on one commit show a change in their environment.
            if each.on_same_commit and not (together and are_many):
                evidence = Evidence.SAME_COMMIT
            streak = each.streak
            facts = (
                streak.failures,
                streak.position,
                streak.last_good is not None,
                each.run.commit,
                bool(streak.source),
            )
            recovery = Recovery(evidence, each.stream.builds, [streak.fingerprint], *facts)
            each.stream.recoveries.setdefault(each.test, []).append(recovery)
    for test, fingerprint in {(each.test, each.streak.fingerprint) for each in brief}:
        _note_here_and_there(test, fingerprint, streams)


def _note_here_and_there(test: int, fingerprint: str, streams: Sequence[StreamState]) -> None:
    """In a matrix, a test may flake often and yet seldom twice in one environment."""
    alike = [
        (stream.stream, recovery)
        for stream in streams
        for recovery in stream.recoveries.get(test, ())
        if recovery.evidence in ON_ITS_OWN and recovery.failures == 1 and recovery.fingerprints == [fingerprint]
    ]
    if len({each.position for _, each in alike}) >= _LEAST_ACROSS_STREAMS and len({stream for stream, _ in alike}) > 1:
        for _, recovery in alike:
            recovery.evidence = Evidence.HERE_AND_THERE


def _broke_together(group: Sequence[Ended]) -> bool:
    """Whether tests that began to fail in one build and recovered in one build did so for one reason.

    In a suite with many flaky tests some always coincide. But those have failed before, and with other company.
    """
    if len(group) < 2:
        return False
    pasts = [each.stream.recoveries.get(each.test, []) for each in group]
    company = Counter(past[-1].position for past in pasts if past and past[-1].failures)
    steady = sum(all(recovery.evidence is Evidence.TOGETHER for recovery in past) for past in pasts)
    return max([steady, *company.values()]) * 2 > len(group)


def forget_old_recoveries(stream: StreamState) -> None:
    oldest = stream.builds - WINDOW
    for test in [test for test, recoveries in stream.recoveries.items() if recoveries[0].at <= oldest]:
        if recent := [recovery for recovery in stream.recoveries[test] if recovery.at > oldest]:
            stream.recoveries[test] = recent
        else:
            del stream.recoveries[test]
