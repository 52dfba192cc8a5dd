"""Grouping a run's failures by cause, and saying of what kind each cause is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from testledger.history.builds import same_commit
from testledger.history.environment_errors import Outage, outage_of
from testledger.history.flaky import BROKEN_AFTER, LEAST_TOGETHER, NEVER_BY_CHANCE, flaky_because, has_recovered_from
from testledger.history.marks import mark_in
from testledger.history.model import PASSES, KnownLabel, Mark, ModuleTotals, RunRef
from testledger.history.rules import Rules
from testledger.history.signature import FailureSignature, function_of
from testledger.history.state import WINDOW, Streak, StreamState
from testledger.model import FailureKind, Stream, TestResult
from testledger.model.wording import count, listed

_UNLESS_IT_LASTS = "If that lasts another run, it counts as a feature bug."
_KIND_NAMES = {"feature_bug": "a feature bug", "environment_error": "an environment error", "flaky": "flaky"}


class Failure(Struct, gc=False):
    test: TestResult
    number: int
    module: str
    signature: FailureSignature
    run: RunRef
    stream: Stream
    tries: int = 1  # With the earlier attempts of its job, in which it failed too.

    @property
    def function(self) -> tuple[str, str]:
        return (self.test.suite, function_of(self.test.name))


class CauseGroup(Struct, gc=False):
    """The failures that share a cause. While it has no reason, its kind is still to be decided."""

    key: str
    failures: list[Failure]
    kind: FailureKind = "feature_bug"
    reason: str = ""
    kind_is_stated: bool = False
    is_outage: bool = False  # Its error is a sign of one, as opposed to the pattern of its failures.
    took_module_down: bool = False
    known: KnownLabel | None = None

    @property
    def signature(self) -> FailureSignature:
        return self.failures[0].signature

    @property
    def is_specific(self) -> bool:
        return self.is_outage or self.signature.is_specific

    @property
    def source(self) -> str:
        """The project's code that raised the exception. Where the runner gives no trace, the module stands in."""
        signature = self.signature
        is_untraced = signature.category == "programming_error" and not signature.trace
        return signature.source or (self.failures[0].module if is_untraced else "")

    @property
    def title(self) -> str:
        """It says where in the code only if the code is to blame, and every failure is there."""
        first = self.signature
        is_shared = all(failure.signature.where == first.where for failure in self.failures)
        title = _common_words({failure.signature.title for failure in self.failures}) or first.title
        return (
            title.rstrip(".") + first.where if first.where and is_shared and self.kind != "environment_error" else title
        )


def _common_words(titles: set[str]) -> str:
    """Where many failures differ only in a few values, no one failure's values should stand for them all."""
    rows = [title.split() for title in titles]
    if len(rows) < LEAST_TOGETHER or len(set(map(len, rows))) > 1:
        return ""
    columns = [set(column) for column in zip(*rows, strict=True)]
    if sum(len(words) > 1 for words in columns) * 3 > len(columns):
        return ""
    return " ".join(
        min(words) if len(words) == 1 else "N" if all(map(str.isdigit, words)) else "…" for words in columns
    )


class Past(Struct):
    """What a run is judged against. On a tracked branch all three are the run's own stream."""

    own: StreamState
    baseline: StreamState  # What it is compared with.
    flakiness: StreamState  # Where evidence of flaky tests is kept.

    def streak(self, test: int) -> Streak | None:
        """The test's present failure on the run's own branch, else on the baseline."""
        streaks = self.own.failing.get(test) or self.baseline.failing.get(test)
        return streaks[-1] if streaks else None


def group_failures(
    failures: list[Failure], modules: Mapping[str, ModuleTotals], stated: FailureKind | None, past: Past, rules: Rules
) -> list[CauseGroup]:
    _resolve_repeats(failures)
    groups = _by_error(failures, rules)
    if past.baseline.window and groups:
        _note_modules_down(groups, _modules_down(failures, modules, past), past)
        _note_sudden_timeouts(groups, past)
    for group in groups:
        if stated and not group.kind_is_stated:
            group.kind, group.kind_is_stated = stated, True
            group.reason = f"The results state that this is {_KIND_NAMES[stated]}."
        elif not group.reason:
            group.kind, group.reason = _flaky_or_bug(group, past)
        group.known = rules.known_label([(failure.test, failure.signature) for failure in group.failures])
    _note_flaky_together([group for group in groups if group.kind == "flaky" and not group.kind_is_stated], past)
    return groups


def passes_in_a_row(stream: StreamState, test: int) -> int:
    """Up to the stream's latest build. A run that skipped or lacked the test does not interrupt them."""
    passes = 0
    for row in reversed(stream.window):
        if (mark := mark_in(row.marks, test)) == Mark.FAILED:
            break
        passes += mark in PASSES
    return passes


def _resolve_repeats(failures: list[Failure]) -> None:
    """A test that only reports that shared set-up failed earlier takes the signature of that first failure."""
    wrapped = [failure for failure in failures if failure.signature.wrapper]
    firsts: dict[str, FailureSignature] = {}
    for failure in sorted(wrapped, key=lambda failure: failure.signature.is_repeat):
        first = firsts.setdefault(failure.signature.wrapper, failure.signature)
        if failure.signature.is_repeat:
            failure.signature = first


def _by_error(failures: list[Failure], rules: Rules) -> list[CauseGroup]:
    outages = [outage_of(failure.signature, failure.test.name) for failure in failures]
    struck = Counter(outages)
    groups: dict[str, CauseGroup] = {}
    for failure, outage in zip(failures, outages, strict=True):
        group = _group_for(
            failure.signature, outage if outage and struck[outage] >= outage.least_tests else None, rules
        )
        groups.setdefault(group.key, group).failures.append(failure)
    return list(groups.values())


def _group_for(signature: FailureSignature, outage: Outage | None, rules: Rules) -> CauseGroup:
    if rule := rules.cause_rule(signature):
        is_outage = rule.kind == "environment_error"
        shared = rule.match if is_outage else outage.what if outage else signature.fingerprint
        reason = f"A rule in the settings says that this is {_KIND_NAMES[rule.kind]}."
        return CauseGroup(f"{rule.kind} {shared}", [], rule.kind, reason, kind_is_stated=True, is_outage=is_outage)
    if outage:
        return CauseGroup(outage.what, [], "environment_error", f"The error shows {outage.what}.", is_outage=True)
    return CauseGroup(signature.fingerprint, [])


def _modules_down(failures: list[Failure], modules: Mapping[str, ModuleTotals], past: Past) -> set[str]:
    """Those in which nothing passes now, though most of what fails passed the last time."""
    down = {name for name, totals in modules.items() if totals.failed >= LEAST_TOGETHER and not totals.passed}
    fell = Counter(
        failure.module
        for failure in failures
        if failure.module in down and not past.streak(failure.number) and passes_in_a_row(past.baseline, failure.number)
    )
    return {name for name in down if fell[name] >= LEAST_TOGETHER and fell[name] * 2 > modules[name].failed}


def _note_modules_down(groups: list[CauseGroup], down: set[str], past: Past) -> None:
    if not down:
        return
    same_code = same_commit(groups[0].failures[0].run.commit, past.baseline.window[-1].ref.commit)
    suspects = []
    categories: Counter[str] = Counter()
    for group in groups:
        inside = sum(failure.module in down and not past.streak(failure.number) for failure in group.failures)
        if not group.reason and inside * 2 > len(group.failures):
            category = group.signature.category
            group.took_module_down = category != "programming_error" and inside >= LEAST_TOGETHER
            categories[category] += len(group.failures)
            suspects.append(group)
    names = sorted(down.intersection(failure.module for group in suspects for failure in group.failures))
    # Failed assertions and programming errors at a new commit point to the commit.
    if names and (same_code or categories["other"] * 2 > categories.total()):
        _blame_environment(suspects, f"Every test of {listed(names)} failed at once.")


def _note_sudden_timeouts(groups: list[CauseGroup], past: Past) -> None:
    """Steady tests of several modules that all time out in one run were waiting for the same thing."""
    sudden = [group for group in groups if not group.reason and _is_sudden_timeout(group, past)]
    if len({failure.module for group in sudden for failure in group.failures}) > 1:
        _blame_environment(sudden, "Tests of several modules timed out at once.")


def _is_sudden_timeout(group: CauseGroup, past: Past) -> bool:
    signature = group.signature
    return (
        signature.category == "other"
        and not any(past.streak(each.number) or each.number in past.flakiness.recoveries for each in group.failures)
        and re.search("(?i)time(?:d )?out", signature.error_type + signature.summary) is not None
    )


def _blame_environment(groups: Sequence[CauseGroup], why: str) -> None:
    if sum(len(group.failures) for group in groups) >= LEAST_TOGETHER:
        for group in groups:
            group.kind, group.reason = "environment_error", f"{why} {_UNLESS_IT_LASTS}"


def _flaky_or_bug(group: CauseGroup, past: Past) -> tuple[FailureKind, str]:
    evidence, flakiness = "", past.flakiness
    for failure in group.failures:
        test, version = failure.number, failure.test.version
        if not (found := flaky_because(flakiness, test, failing=True)):
            return "feature_bug", _record(group, past)
        streak = past.streak(test)
        is_edited = bool(version) and flakiness.versions.get(test, version) != version
        if is_edited or (streak.failures if streak else 0) + failure.tries >= BROKEN_AFTER:
            return "feature_bug", _record(group, past)
        if not has_recovered_from(flakiness, test, failure.signature.fingerprint):
            subject = "The test" if len(group.failures) == 1 else "One of its tests"
            return "feature_bug", f"{subject} is flaky, but this cause is new."
        evidence = evidence or found
    if len(group.failures) == 1:
        return "flaky", f"The test {evidence}."
    return "flaky", f"All {count(len(group.failures), 'test')} are flaky; one {evidence}."


def _note_flaky_together(flaky: Sequence[CauseGroup], past: Past) -> None:
    """Flaky tests fail on their own. Many that last recovered in one build, and now all fail, have a common reason."""
    recovered_at = {each.number: past.flakiness.recoveries[each.number][-1].at for each in [*g.failures for g in flaky]}
    company = Counter(recovered_at.values())
    for group in flaky:
        if (tests := company[recovered_at[group.failures[0].number]]) >= NEVER_BY_CHANCE:
            group.kind = "feature_bug"
            group.reason = f"{tests:,} tests that last recovered together now fail together, which is not chance."


def _record(group: CauseGroup, past: Past) -> str:
    """How the tests fared up to this failure: the record that most of them share."""
    if not past.baseline.window and not past.own.window:
        return "There is too little history to say when this began or whether it is flaky."
    records = Counter(
        (streak.passes_before, streak.builds + 1)
        if (streak := past.streak(failure.number))
        else (passes_in_a_row(past.baseline, failure.number), 1)
        for failure in group.failures
    )
    [((passes, failures), tests)] = records.most_common(1)
    total = len(group.failures)
    subject = (
        "The test" if total == 1 else f"All {total:,} tests" if tests == total else f"{tests:,} of {total:,} tests"
    )
    if not passes:
        return f"{subject} had not passed before." if failures == 1 else f"{subject} failed {_in_a_row(failures)}."
    then = f" {_in_a_row(failures)}" if failures > 1 else ""
    return f"{subject} passed {'at least ' if passes >= WINDOW else ''}{_in_a_row(passes)}, then failed{then}."


def _in_a_row(times: int) -> str:
    return {1: "once", 2: "twice in a row"}.get(times, f"{times} times in a row")
