"""The gate: whether a run may pass, and which rule says so."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from testledger.history.model import Cause, JudgedRun
from testledger.model import Totals, Verdict
from testledger.model.text import one_line
from testledger.model.wording import count, percent
from testledger.settings.schema import CheckSettings

_NAMED_TESTS = 3
_NAME_LENGTH = 120
_EXCUSED_AS = {"allow-known": "known", "allow-flaky": "flaky", "only-new": "old"}


class Decision(NamedTuple):
    """Each sentence starts with the name of its rule."""

    passed: bool
    refusals: tuple[str, ...]
    allowances: tuple[str, ...]


class _Ruling(NamedTuple):
    allowed: bool
    rule: str
    sentence: str


def decide(judged: JudgedRun, shards: int | None, rules: CheckSettings, today: date) -> Decision:
    """`shards` is how many the run has, or None if it is not expected to have any."""
    rulings = [
        *_completeness(judged),
        *_shards(shards, rules.shards),
        *_test_drop(judged, rules.max_test_drop),
        *_failures(judged, rules, today),
    ]
    refusals = tuple(f"{rule}: {sentence}" for allowed, rule, sentence in rulings if not allowed)
    allowances = tuple(f"{rule}: {sentence}" for allowed, rule, sentence in rulings if allowed)
    return Decision(not refusals, refusals, allowances)


def is_empty(totals: Totals) -> bool:
    """An unverifiable test did run, and never fails a run."""
    return not totals.passed + totals.failed + totals.unverifiable


def _completeness(judged: JudgedRun) -> Iterator[_Ruling]:
    totals = judged.totals
    if judged.verdict is Verdict.CRASHED:
        yield _Ruling(False, "no-crash", f"the run crashed. {judged.reason}")
    elif is_empty(totals):
        sentence = f"none of the run's {count(totals.total, 'test')} ran." if totals.total else "the run has no tests."
        yield _Ruling(False, "not-empty", sentence)


def _shards(arrived: int | None, expected: int | None) -> Iterator[_Ruling]:
    if expected is None or arrived in (None, expected):
        return
    sentence = f"expected {count(expected, 'shard')}, but the run has {arrived}."
    if arrived == 1:
        sentence += " The files of one call count as one: add each shard with the same --run-id and its own --shard."
    yield _Ruling(False, "shards", sentence)


def _test_drop(judged: JudgedRun, most: float | None) -> Iterator[_Ruling]:
    if most is None:
        return
    if judged.changes is None:
        yield _Ruling(True, "max-test-drop", "there is no earlier run to compare with.")
        return
    before, now = judged.changes.checked_before, judged.changes.checked_now
    if before > now:
        allowed = round(100 * (before - now) / before, 9) <= most
        sentence = (
            f"the number of tests that ran fell from {before:,} to {now:,}, {'within' if allowed else 'more than'}"
        )
        yield _Ruling(allowed, "max-test-drop", f"{sentence} the {most:g}% allowed.")


def _failures(judged: JudgedRun, rules: CheckSettings, today: date) -> Iterator[_Ruling]:
    if not judged.totals.failed:
        return
    can_excuse = rules.only_new or rules.allow_flaky or rules.allow_known or rules.min_pass_rate is not None
    # Behind a failure that may be excused, there may be others in tests that never had their turn.
    if can_excuse and (judged.left_unchecked or judged.verdict is Verdict.CRASHED):
        failed = [*cause.tests for cause in judged.causes]
        why = judged.left_unchecked or "the run crashed"
        sentence = (
            f"{count(len(failed), 'test')} failed, and no failure is let through because {why}: {_named(failed)}."
        )
        yield _Ruling(False, "complete-run", sentence)
        return
    yield from _excuses(judged, rules, today)
    yield from _pass_rate(judged, rules)


def _excuses(judged: JudgedRun, rules: CheckSettings, today: date) -> Iterator[_Ruling]:
    by_excuse: dict[str | None, list[str]] = {}
    old = set(judged.changes.already_failing if judged.changes else ())
    for cause in judged.causes:
        for test in cause.tests:
            by_excuse.setdefault(_excuse(cause, test in old, rules, today), []).append(test)
    left = by_excuse.pop(None, [])
    for rule, adjective in _EXCUSED_AS.items():
        if tests := by_excuse.get(rule):
            yield _Ruling(True, rule, f"{count(len(tests), f'{adjective} failure')} let through: {_named(tests)}.")
    if not left or _rate_decides(rules):
        return
    if rules.only_new:
        why = "" if judged.changes else " With no earlier run to compare with, every failure is new."
        yield _Ruling(False, "only-new", f"{count(len(left), 'new failure')}: {_named(left)}.{why}")
    else:
        yield _Ruling(False, "no-failures", f"{count(len(left), 'test')} failed: {_named(left)}.")
    if rules.allow_known:
        refused = set(left)
        for cause in judged.causes:
            if cause.known and not refused.isdisjoint(cause.tests):
                sentence = f"the known issue for {_named(cause.tests)} expired on {cause.known.expires}."
                yield _Ruling(False, "allow-known", sentence)


def _excuse(cause: Cause, is_old: bool, rules: CheckSettings, today: date) -> str | None:
    """The rule that lets this failure through, if one does."""
    if rules.allow_known and cause.known and not cause.known.has_expired(today):
        return "allow-known"
    if rules.allow_flaky and cause.kind == "flaky":
        return "allow-flaky"
    return "only-new" if rules.only_new and is_old else None


def _rate_decides(rules: CheckSettings) -> bool:
    """Beside `only_new` the least pass rate is only a floor; otherwise that option would mean nothing."""
    return rules.min_pass_rate is not None and not rules.only_new


def _pass_rate(judged: JudgedRun, rules: CheckSettings) -> Iterator[_Ruling]:
    rate, least = judged.totals.pass_rate, rules.min_pass_rate
    if rate is None or least is None:
        return
    stands = f"{count(judged.totals.failed, 'test')} failed and the pass rate is {percent(rate)}"
    if round(rate * 100, 9) < least:
        yield _Ruling(False, "min-pass-rate", f"{stands}, below the {least:g}% required.")
    elif _rate_decides(rules):
        yield _Ruling(True, "min-pass-rate", f"{stands}, which meets the {least:g}% required.")


def _named(tests: list[str]) -> str:
    names = ", ".join(one_line(test, _NAME_LENGTH) for test in tests[:_NAMED_TESTS])
    return f"{names} and {len(tests) - _NAMED_TESTS:,} more" if len(tests) > _NAMED_TESTS else names
