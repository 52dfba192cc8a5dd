"""What Go tests print, whether it arrives as the events of `go test -json` or inside JUnit XML."""

import re
from collections.abc import Collection, Sequence
from textwrap import dedent

from testledger.model import FAILING, Status, TestResult

_FRAMING = r"(?m)^[ \t]*(?:=== (?:RUN|PAUSE|CONT|NAME|ATTR) |--- (?:PASS|FAIL|SKIP|BENCH): ).*\n?"
_LOG_ENTRY = r"(?m)^[ \t]*(?:Test\S*: )?([\w./-]+\.go:\d+): ?"
_TESTIFY = r"(?s)\bError: +\t(.*?)(?:\n\s*Diff:.*?)?\n\s*Test: +\t[^\n]*(?:\n\s*Messages: +\t(.*))?"
_COMPARISON = r"(?i)\b(?:got ?[:=]|(?:want(?:ed)?(?! to\b)|(?:un)?expect(?:ed)?|mismatch|should)\b)"
_TROUBLE = r"(?i)\b(?:err(?:or)?|fail(?:ed|ure)?|cannot|unable|invalid|missing|not|no|timed out|timeout|wrong)\b"
_PROGRESS = r"(?i)(?:\w+ing|clean ?up|tear ?down|stopped|closed|removed|done|finished)\b(?!.*: )"


def describe(tests: Sequence[TestResult]) -> None:
    """Work out each test's message from its output, which is in `trace` if it failed and in `output` if not."""
    if not any(test.status is not Status.PASSED or test.attempts for test in tests):
        return
    # A line of source that a passing test logged from is not one that reports a failure.
    harmless = {
        (test.suite, place)
        for test in tests
        if test.status is Status.PASSED and test.output
        for place in re.findall(_LOG_ENTRY, test.output)
    }
    for test in tests:
        if test.status in FAILING and test.trace:
            entries = [text for place, text in _entries(test.trace) if (test.suite, place) not in harmless]
            cause = _cause(entries or [text for _, text in _entries(test.trace)] or [dedent(test.trace).strip()])
            test.message = panic_in(test.trace) or test.message or _testify_error(test.trace) or cause
            test.error_type = "panic" if test.message.startswith("panic: ") else ""
        elif test.status is Status.SKIPPED and test.output:
            test.message = next((text for _, text in reversed(_entries(test.output))), test.output.strip())
    _explain_parents(tests)


def has_panic(tests: Sequence[TestResult]) -> bool:
    """A panic ends its package, and the tests after it leave no trace."""
    return any(test.error_type == "panic" for test in tests)


def without_framing(output: str) -> str:
    return re.sub(_FRAMING, "", output).rstrip()


def panic_in(output: str) -> str:
    found = re.search(r"(?m)^(?:panic|fatal error): .*", output)
    return found[0].partition(" [recovered")[0] if found else ""


def package_failure(output: str) -> str:
    lines = (line for line in output.splitlines() if line.strip() and not line.startswith(("#", "PASS", "FAIL")))
    usual = "The package did not build." if "[build failed]" in output else "The package failed outside its tests."
    return panic_in(output) or next(lines, usual)


def parents_of(name: str) -> list[str]:
    """`TestA` and `TestA/b` for `TestA/b/c`."""
    return [name[: slash.start()] for slash in re.finditer("/", name)]


def fail_parents_of_failures(tests: Sequence[TestResult]) -> None:
    """Each failed subtest is rerun on its own, so a parent's last result covers only one of them."""
    failing = {(test.suite, name) for test in tests if test.status in FAILING for name in parents_of(test.name)}
    for test in tests if failing else ():
        if test.flaky and (test.suite, test.name) in failing:
            failure = next(attempt for attempt in reversed(test.attempts) if attempt.status in FAILING)
            test.status, test.flaky = failure.status, False
            test.message, test.trace, test.error_type = failure.message, failure.trace, failure.error_type


def _entries(output: str) -> list[tuple[str, str]]:
    """Each call of `t.Log` or `t.Error`, which Go prints alike: its place in the source, and its text."""
    parts = re.split(_LOG_ENTRY, output)
    return [(place, _entry_text(text)) for place, text in zip(parts[1::2], parts[2::2], strict=True)]


def first_entry(output: str) -> str:
    return next((text for _, text in _entries(output)), "")


def _testify_error(output: str) -> str:
    """Unlike other entries, one of testify's is known to be a failure."""
    texts = re.split(_LOG_ENTRY, output)[2::2] if "Error Trace:" in output else []
    return next((_entry_text(text) for text in texts if "Error Trace:" in text), "")


def _entry_text(text: str) -> str:
    if "Error Trace:" in text and (testify := re.search(_TESTIFY, text)):
        text = "\n".join(filter(None, testify.groups()))
    return "\n".join(filter(None, map(str.strip, text.splitlines())))


def _cause(entries: Collection[str]) -> str:
    """The first failed comparison, or else the last entry that is no progress message."""
    said = [entry for entry in entries if not re.match(_PROGRESS, entry) or re.search(_TROUBLE, entry)] or [*entries]
    return next((entry for entry in said if re.search(_COMPARISON, entry)), said[-1])


def _explain_parents(tests: Sequence[TestResult]) -> None:
    """A parent that failed through a subtest takes that failure, so that the two count as one bug."""
    failed = [test for test in tests if test.status in FAILING]
    causes: dict[tuple[str, str], TestResult] = {}
    for test in sorted(failed, key=lambda test: -test.name.count("/")):
        child = causes.get((test.suite, test.name))
        if child and not (test.error_type or re.search(_COMPARISON, test.message)):
            test.output = test.output or test.trace
            test.message, test.trace, test.error_type = child.message, child.trace, child.error_type
        for name in parents_of(test.name) if test.message else ():
            causes.setdefault((test.suite, name), test)
