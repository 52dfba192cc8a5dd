"""The words and tones for statuses, verdicts and states. A tone is a CSS class that sets a colour and a shape."""

from typing import NamedTuple

from testledger.history.model import JudgedRun
from testledger.model import Status, Stream, TestResult, Totals, Verdict
from testledger.model.wording import count, percent


class Label(NamedTuple):
    word: str
    tone: str


STATUSES = {
    Status.PASSED: Label("Passed", "p"),
    Status.FAILED: Label("Failed", "f"),
    Status.ERROR: Label("Error", "f"),
    Status.SKIPPED: Label("Skipped", "s"),
    Status.UNVERIFIABLE: Label("Unverifiable", "u"),
    Status.NOT_RUN: Label("Not run", "n"),
}
RETRIED = Label("Passed on retry", "r")
MARKS = {
    "p": STATUSES[Status.PASSED],
    "r": RETRIED,
    "f": STATUSES[Status.FAILED],
    "s": STATUSES[Status.SKIPPED],
    "u": STATUSES[Status.UNVERIFIABLE],
    "n": STATUSES[Status.NOT_RUN],
    "-": Label("Absent", "a"),
}
VERDICTS: dict[str, Label] = {
    Verdict.CRASHED: Label("Crashed", "c"),
    Verdict.FEATURE_BUG: Label("Feature bug", "f"),
    Verdict.ENVIRONMENT_ERROR: Label("Environment error", "e"),
    Verdict.FLAKY: Label("Flaky", "r"),
    Verdict.EMPTY: Label("Empty", "s"),
    Verdict.PASSED: Label("Passed", "p"),
}
# A tone's shape where there is no stylesheet: in Markdown, and in mail.
SYMBOLS = {"p": "✅", "f": "❌", "e": "⚠️", "r": "🔁", "c": "💥", "s": "➖"}
GLYPHS = {"p": "✓", "f": "✕", "e": "!", "r": "↻", "c": "↯", "s": "–"}
# For SVG attributes, which still apply where a server blocks the styles.
COLOURS = {
    "p": "#2a9560",
    "f": "#d23535",
    "e": "#bd5a09",
    "r": "#edbb22",
    "c": "#8f3aa6",
    "u": "#2f72d6",
    "s": "#c6ccd8",
    "n": "#c6ccd8",
}
BUG_STATES = {
    "open": Label("Open", "f"),
    "reopened": Label("Reopened", "f"),
    "fixed": Label("Fixed", "p"),
    "gone": Label("Gone", "s"),
}


class Share(NamedTuple):
    """One status's part of a bar or ring, in percent."""

    label: Label
    tests: int
    start: float
    size: float


def status_of(test: TestResult) -> Label:
    return RETRIED if test.flaky and test.status is Status.PASSED else STATUSES[test.status]


def shares(totals: Totals) -> list[Share]:
    counts = {
        "f": totals.failed,
        "r": totals.flaky,
        "p": totals.passed - totals.flaky,
        "u": totals.unverifiable,
        "n": totals.not_run,
        "s": totals.skipped,
    }
    # One failure in a thousand tests must still be seen.
    weights = {mark: max(tests / totals.total, 0.02) for mark, tests in counts.items() if tests}
    scale = 100 / (sum(weights.values()) or 1)
    result, start = [], 0.0
    for mark, weight in weights.items():
        result.append(Share(MARKS[mark], counts[mark], round(start, 2), round(weight * scale, 2)))
        start += weight * scale
    return result


def pass_rate(run: JudgedRun) -> float | None:
    """A crashed run shows none: 100% of the few tests that it reached would look like good news."""
    return None if run.verdict is Verdict.CRASHED else run.totals.pass_rate


def outcome(run: JudgedRun) -> str:
    """Such as "300 tests, 8 failed, 290 passed, 2 skipped (pass rate 97.3%)"."""
    totals, rate = run.totals, pass_rate(run)
    counts = {
        "failed": totals.failed,
        "passed": totals.passed,
        "skipped": totals.skipped,
        "unverifiable": totals.unverifiable,
        "not run": totals.not_run,
    }
    parts = [count(totals.total, "test"), *(f"{tests:,} {word}" for word, tests in counts.items() if tests)]
    if run.verdict is Verdict.CRASHED and totals.total:
        return ", ".join(parts) + " before the crash"
    return ", ".join(parts) + ("" if rate is None else f" (pass rate {percent(rate)})")


def stream_name(stream: Stream, *, with_branch: bool = False) -> str:
    parts = [stream.kind, stream.environment, stream.branch if with_branch else ""]
    return " · ".join(filter(None, parts)) or "Tests"
