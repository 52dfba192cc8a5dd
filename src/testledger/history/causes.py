"""Grouping a run's failures by cause, and saying of what kind each cause is."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from testledger.history.flakiness import (
    BROKEN_AFTER,
    Commits,
    failures_running,
    flaky_because,
    passes_before_failing,
    repeated_commits,
)
from testledger.history.model import ModuleTotals, RunRef
from testledger.history.outages import Outage, outage_of
from testledger.history.rules import Rules
from testledger.history.state import WINDOW, StreamState, Trail
from testledger.history.symptoms import Symptom, symptom_of
from testledger.model import FailureKind, TestResult
from testledger.model.wording import count

LEAST_TOGETHER = 5
"""Fewer tests than this may well fail at once by chance."""

_JOINED = "together "
_UNLESS_IT_LASTS = "If that lasts another run, it counts as a feature bug."

_KIND_NAMES = {"feature_bug": "a feature bug", "environment_error": "an environment error", "flaky": "flaky"}

Failure = tuple[TestResult, Symptom]


class Group(Struct, gc=False):
    """The failures that share a cause. With no reason yet, its kind is still to be decided."""

    key: str
    failures: list[Failure]
    kind: FailureKind = "feature_bug"
    reason: str = ""
    kind_is_stated: bool = False
    took_module_down: bool = False

    @property
    def title(self) -> str:
        """It says where in the code only if the code is to blame, and every failure is there."""
        first = self.failures[0][1]
        is_shared = all(symptom.where == first.where for _, symptom in self.failures)
        if first.where and is_shared and self.kind != "environment_error":
            return first.title.rstrip(".") + first.where
        return first.title


def group_failures(
    failed: list[TestResult],
    modules: dict[str, ModuleTotals],
    stated: FailureKind | None,
    run: RunRef,
    past: StreamState,
    rules: Rules,
) -> list[Group]:
    groups = _by_error([(test, symptom_of(test)) for test in failed], past, rules)
    if past.tracks:
        groups = _join_modules_down(groups, _modules_down(failed, modules, past, rules), run, past, rules)
        groups = _join_timeouts(groups, past, rules)
    commits = repeated_commits([*past.window[1 - WINDOW :], run])
    for group in groups:
        if stated and not group.kind_is_stated:
            group.kind, group.kind_is_stated = stated, True
            group.reason = f"The results state that this is {_KIND_NAMES[stated]}."
        elif not group.reason:
            group.kind, group.reason = _flaky_or_bug(group, commits, past)
    return groups


def _by_error(failures: list[Failure], past: StreamState, rules: Rules) -> list[Group]:
    outages = [outage_of(symptom, test.name) for test, symptom in failures]
    struck = Counter(outages)
    groups: dict[str, Group] = {}
    for failure, outage in zip(failures, outages, strict=True):
        group = _group_for(failure, outage if outage and struck[outage] >= outage.least_tests else None, past, rules)
        groups.setdefault(group.key, group).failures.append(failure)
    return list(groups.values())


def _group_for(failure: Failure, outage: Outage | None, past: StreamState, rules: Rules) -> Group:
    test, symptom = failure
    if rule := rules.cause_rule(symptom):
        shared = rule.match if rule.kind == "environment_error" else outage.what if outage else symptom.fingerprint
        reason = f"A rule in the settings says that this is {_KIND_NAMES[rule.kind]}."
        return Group(f"{rule.kind} {shared}", [], rule.kind, reason, kind_is_stated=True)
    if outage:
        return Group(outage.what, [], "environment_error", f"The error shows {outage.what}.")
    # Tests that went down together stay one cause for as long as each fails in the same way.
    spell = past.failing.get(test.id)
    if spell and spell.fingerprint == symptom.fingerprint and spell.cause.startswith(_JOINED):
        return Group(spell.cause, [])
    return Group(symptom.fingerprint, [])


def _modules_down(
    failed: list[TestResult], modules: dict[str, ModuleTotals], past: StreamState, rules: Rules
) -> set[str]:
    """Those in which nothing passes now, though most of what fails passed the last time."""
    down = {name for name, totals in modules.items() if totals.failed >= LEAST_TOGETHER and not totals.passed}
    if not down:
        return down
    fell = Counter(rules.modules.of(test) for test in failed if test.id in past.tracks and test.id not in past.failing)
    return {name for name in down if fell[name] >= LEAST_TOGETHER and fell[name] * 2 > modules[name].failed}


def _join_modules_down(
    groups: list[Group], down: set[str], run: RunRef, past: StreamState, rules: Rules
) -> list[Group]:
    if not down:
        return groups
    same_code = run.commit is not None and run.commit == past.window[-1].commit
    kept: list[Group] = []
    joined: list[Group] = []
    for group in groups:
        inside = sum(rules.modules.of(test) in down for test, _ in group.failures)
        is_suspect = not group.reason and group.key not in past.open_cases and inside * 2 > len(group.failures)
        nature = group.failures[0][1].nature
        group.took_module_down = is_suspect and nature != "programming_error" and inside >= LEAST_TOGETHER
        (joined if is_suspect and (same_code or nature == "other") else kept).append(group)
    failures = [failure for group in joined for failure in group.failures]
    if len(failures) < LEAST_TOGETHER:
        return groups
    names = sorted(down.intersection(rules.modules.of(test) for test, _ in failures))
    key = joined[0].key if len(joined) == 1 else _JOINED + " ".join(names)
    reason = f"Every test of {listed(names)} failed at once. {_UNLESS_IT_LASTS}"
    return _with(kept, Group(key, failures, "environment_error", reason))


def _join_timeouts(groups: list[Group], past: StreamState, rules: Rules) -> list[Group]:
    """Steady tests of several modules that all time out in one run were waiting for the same thing."""
    sudden = {group.key: group for group in groups if not group.reason and _is_sudden_timeout(group, past)}
    failures = [failure for group in sudden.values() for failure in group.failures]
    if len(failures) < LEAST_TOGETHER or len({rules.modules.of(test) for test, _ in failures}) < 2:
        return groups
    key = next(iter(sudden)) if len(sudden) == 1 else f"{_JOINED}timed out"
    reason = f"Tests of several modules timed out at once. {_UNLESS_IT_LASTS}"
    kept = [group for group in groups if group.key not in sudden]
    return _with(kept, Group(key, failures, "environment_error", reason))


def _is_sudden_timeout(group: Group, past: StreamState) -> bool:
    symptom = group.failures[0][1]
    return (
        symptom.nature == "other"
        and re.search("(?i)time(?:d )?out", symptom.error_type + symptom.gist) is not None
        and not any(test.id in past.failing or past.troubled.get(test.id) for test, _ in group.failures)
    )


def _with(groups: list[Group], joined: Group) -> list[Group]:
    """More tests may fall while those that fell together earlier are still down."""
    for group in groups:
        if group.key == joined.key:
            group.failures += joined.failures
            return groups
    return [*groups, joined]


def _flaky_or_bug(group: Group, commits: Commits, past: StreamState) -> tuple[FailureKind, str]:
    evidence = ""
    for test, symptom in group.failures:
        got_over = past.troubled.get(test.id)
        if got_over is None:
            return "feature_bug", _record(group, past)
        track = past.tracks[test.id]
        is_edited = bool(test.version and track.version and test.version != track.version)
        trail = track.trail[1 - WINDOW :] + ("F" if is_edited else "f")
        if failures_running(trail) >= BROKEN_AFTER or not (found := flaky_because(trail, commits)):
            return "feature_bug", _record(group, past)
        if got_over and symptom.fingerprint not in got_over:
            subject = "The test" if len(group.failures) == 1 else "One of its tests"
            return "feature_bug", f"{subject} is flaky, but this cause is new."
        evidence = evidence or found
    if len(group.failures) == 1:
        return "flaky", f"The test {evidence}."
    return "flaky", f"All {count(len(group.failures), 'test')} are flaky; one {evidence}."


def _record(group: Group, past: StreamState) -> str:
    """How the tests fared up to this failure: the record that most of them share."""
    if not past.tracks:
        return "There is too little history to say when this began or whether it is flaky."
    trails = Counter(track.trail if (track := past.tracks.get(test.id)) else "" for test, _ in group.failures)
    records: Counter[str] = Counter()
    for trail, tests in trails.items():
        records[_record_of(trail)] += tests
    [(record, tests)] = records.most_common(1)
    total = len(group.failures)
    subject = (
        "The test" if total == 1 else f"All {total:,} tests" if tests == total else f"{tests:,} of {total:,} tests"
    )
    case = past.cases.get(group.key)
    is_back = case and case.bug.state in ("fixed", "reopened")
    return f"{'This has happened before. ' if is_back else ''}{subject} {record}."


def _record_of(trail: Trail) -> str:
    passes, failures = passes_before_failing(trail), failures_running(trail) + 1
    if not passes and failures == 1:
        return "had not passed before" if trail else "failed at the first try"
    at_least = "at least " if passes + failures > WINDOW else ""
    if not passes:
        return f"failed {at_least}{_running(failures)}"
    return f"passed {at_least}{_running(passes)}, then failed" + (f" {_running(failures)}" if failures > 1 else "")


def _running(times: int) -> str:
    return {1: "once", 2: "twice running"}.get(times, f"{times} times running")


def listed(names: Iterable[str]) -> str:
    """Such as "cart", "cart and tax" or "cart, tax and 3 more"."""
    *first, last = names
    if len(first) > 2:
        first, last = first[:2], f"{len(first) - 1} more"
    return f"{', '.join(first)} and {last}" if first else last
