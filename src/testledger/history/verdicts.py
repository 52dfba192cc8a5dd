"""A run's verdict, and its reason in a sentence."""

from collections.abc import Sequence

from testledger.history.model import Cause, RunRef
from testledger.model import Totals, Verdict
from testledger.model.text import one_line
from testledger.model.wording import count


def verdict_of(crashed: str | None, totals: Totals, causes: Sequence[Cause], run: RunRef) -> tuple[Verdict, str]:
    """`causes` come in order of precedence."""
    if crashed is not None:
        return Verdict.CRASHED, one_line(crashed.strip().partition("\n")[0], 300) or "The run ended before it finished."
    if causes:
        return Verdict(causes[0].kind), _failures(causes, totals, run)
    if totals.flaky:
        return Verdict.FLAKY, f"Nothing failed, but {count(totals.flaky, 'test')} passed only on retry."
    if not totals.total:
        return Verdict.EMPTY, "The run holds no tests."
    others = {"skipped": totals.skipped, "not run": totals.not_run, "pending manual verification": totals.unverifiable}
    unchecked = ", ".join(f"{tests:,} {word}" for word, tests in others.items() if tests)
    if not totals.passed and totals.unverifiable:
        return Verdict.PASSED, f"Nothing failed, but nothing was confirmed either: {unchecked}."
    if not totals.passed:
        return Verdict.EMPTY, f"No test passed or failed: {unchecked}."
    if unchecked:
        return Verdict.PASSED, f"{count(totals.passed, 'test')} passed and none failed; {unchecked}."
    return Verdict.PASSED, f"All {totals.passed:,} tests passed." if totals.passed > 1 else "Its one test passed."


def _failures(causes: Sequence[Cause], totals: Totals, run: RunRef) -> str:
    first = causes[0]
    leading = [cause for cause in causes if cause.kind == first.kind]
    tests = sum(len(cause.tests) for cause in leading)
    sentence = f"{count(tests, 'test')} failed"
    if tests > 1:
        sentence += " with one cause" if len(leading) == 1 else f" with {len(leading):,} causes"
    if all(cause.first_bad != run for cause in leading):
        sentence += f", since {min(leading, key=lambda cause: cause.first_bad.started).first_bad.label}"
    if first.kind == "feature_bug":
        sentence += f"{':' if len(leading) == 1 else ', among them'} {first.title.rstrip('.')}."
    else:
        sentence += f". {first.reason}"
    if rest := totals.failed - tests:
        kinds = {"environment_error": "the environment", "flaky": "flakiness"}
        blamed = dict.fromkeys(kinds[cause.kind] for cause in causes if cause.kind != first.kind)
        sentence += f" Another {rest:,} failed through {' or '.join(blamed)}."
    return sentence
