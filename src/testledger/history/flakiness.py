"""Telling a flaky test from a broken one, by its trail."""

import re
from collections.abc import Sequence

from testledger.history.model import RunRef
from testledger.history.state import StreamState, Trail

LEAST_FLIPS = 4
BROKEN_AFTER = 5
"""Failures running."""

_SPELL = re.compile("f+")
_NO_EVIDENCE = str.maketrans("r", "p", "esun-")


Commits = list[str | None]


def repeated_commits(window: Sequence[RunRef]) -> Commits:
    """The commit of each run, or nothing when none was run twice."""
    named = [run.commit for run in window if run.commit]
    return [run.commit for run in window] if len(set(named)) < len(named) else []


def flaky_because(trail: Trail, commits: Commits) -> str | None:
    """The evidence, to follow "It" or a test's name. The trail and the commits end with the same run."""
    marks = trail.lower()
    if retries := marks.count("r"):
        return "passed only on retry" + (f" in {retries} of the last {len(marks)} runs" if len(marks) > 1 else "")
    if commits and (commit := passed_on_failing_commit(trail, commits)):
        return f"failed and then passed on commit {commit[:8]}"
    if marks.count("f") > 1 and (flips := _flips(trail)) >= LEAST_FLIPS:
        return f"flipped between passing and failing {flips} times in the last {len(marks)} runs"
    return None


def passed_on_failing_commit(trail: Trail, commits: Commits) -> str | None:
    if not commits:
        return None
    failed_on: set[str | None] = set()
    for mark, commit in zip(_without_bugs(trail), commits[-len(trail) :], strict=True):
        if mark.isupper():
            failed_on.clear()
        if mark in "fF":
            failed_on.add(commit)
        elif commit and mark in "pr" and commit in failed_on:
            return commit
    return None


def failures_running(trail: Trail) -> int:
    results = trail.lower().translate(_NO_EVIDENCE)
    return len(results) - len(results.rstrip("f"))


def passes_before_failing(trail: Trail) -> int:
    """How many passes running came before the failures that end the trail."""
    results = trail.lower().translate(_NO_EVIDENCE).rstrip("f")
    return len(results) - len(results.rstrip("p"))


def flaky_tests(state: StreamState) -> dict[str, str]:
    """The evidence for each, leaving out those whose present failure is a bug."""
    found = {}
    commits = repeated_commits(state.window)
    for test_id, got_over in state.troubled.items():
        trail = state.tracks[test_id].trail
        if evidence := flaky_because(trail, commits):
            spell = state.failing.get(test_id)
            is_new = spell and spell.kind == "feature_bug" and got_over and spell.fingerprint not in got_over
            if not is_new and failures_running(trail) < BROKEN_AFTER:
                found[test_id] = evidence
    return found


def _without_bugs(trail: Trail) -> Trail:
    """Blanks each spell of failures that is too long to be chance."""
    if trail.lower().count("f") < BROKEN_AFTER:
        return trail
    return re.sub(rf"(?:[fF][esun-]*){{{BROKEN_AFTER},}}", lambda spell: re.sub("[fF]", _blank, spell[0]), trail)


def _blank(mark: re.Match[str]) -> str:
    return "S" if mark[0].isupper() else "s"


def _flips(trail: Trail) -> int:
    versions = [part.lower().translate(_NO_EVIDENCE) for part in re.split("(?=[A-Z])", _without_bugs(trail))]
    spells = [len(spell) for results in versions for spell in _SPELL.findall(results)]
    # Two spells that both lasted are a regression and its relapse.
    if len(spells) == 2 and min(spells) >= 3:
        return 0
    return sum(results.count("pf") + results.count("fp") for results in versions)
