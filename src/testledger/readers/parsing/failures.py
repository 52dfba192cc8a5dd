"""Filling in what a format leaves out of a failure from the text that it does give."""

import re
from collections.abc import Iterable, Sequence

from testledger.model import FAILING, Json, TestResult
from testledger.readers.parsing.values import without_colour

_FRAME = r"(?m)^[ \t]*+(?:at |❯ |File \"|# \S+:\d)"
_NOISE: tuple[str, ...] = ("=== ", "--- FAIL", "--- SKIP", "FAILED:", "● Test suite failed to run")
_NOISE += ("(in test file ", "(from function ", "in test file ")
# PHPUnit first names the test, and Cucumber for Ruby its scenario. The message then lasts until the first frame.
_PREAMBLE = r"[\w\\]++::\w++(?: with data set .*)?\n|\s*+Scenario(?s:.*?)\nMessage:\n"
_BARE_FRAME = r"(?m)^\S{1,500}:\d++(?:$|:in )"
_ERROR_TYPE = r"\s*+((?:[\w$]++(?:\.|::|\\))*+[\w$]*(?:Error|Exception|Failure))(?: \[\w+\])? ?(?::|\r?\n|$)"
_SEARCHED_CHARACTERS = 20_000
_RUST_PANIC = r"(?s)thread '[^\n]*?' (?:\(\d+\) )?panicked at \S+:\n(.*?)(?:\n *(?:note: |stack backtrace:)|\n\n|\Z)"
_GOOGLETEST_FAILURE = r"(?s):\d+: Failure\n(.*?)(?:\n\n|\n\[|\n\S+:\d+: Failure|\Z)"
# A runner's own progress and totals, which say that something failed but not why.
_SUMMARY_LINE = (
    r"(?i)(?:test \S+ \.\.\. |test result:|failures:|running \d+ test"
    r"|\[[ =-]*+[A-Z]*+[ =-]*+\] (?=\d+ test|\S+(?: \(|$))"
    r"|(?:FAIL(?:ED)?|PASS|exit status \d+)(?:$|\t| \()|[-=~.*]{3}|\d+ (?:failed )?tests?\b|note: "
    r"|Generated test\.(?:log|err)|exec \$\{PAGER|Executing tests from )"  # Bazel.
)
# A line that is laid out as the report of an error, and one that only has a word which such reports have.
_ERROR_LINE = (
    r"(?i:(?:error|exception|\bfatal|\bpanic|\bfail(?:ed|ure)?) ?(?::|\](?!:))|\bassert.*\bfail|segmentation fault)"
    r"|\b(?:ERROR|FATAL|FAIL(?:ED)?)\b|\bwhat\(\): |^\S+\.\w+:\d+: .*\b(?:expected|want(?:ed)?|got|but)\b"
)
_ERROR_WORD = r"(?i)error\b|exception\b|\bfatal|\bpanic|\bassert|\bfail(?:ed|ure|s)?\b|\babort|segmentation|timed out"
_NO_ERRORS = r"(?i)\b(?:0|no) (?:error|fail)|\b(?:errors?|failed|failures?): 0(?![\w.])"
# Hurl gives a heading, the place, and a frame with the line at fault. The reason is below that line.
_HURL_ERROR = r"(.+)\n +--> \S.*:\d+:\d+\n(?: +\|.*\n)*+ *\d+ \| (.*)((?:\n +\|.*)++)"

UNLIKE_JSON = (
    r"\b(?:NaN|Infinity|undefined|Anything|Any<|Symbol\(|\w+Containing|\w+Matching|NumberCloseTo|\d+n\b)|\[Function"
    r"|\b(?!Object\b|Array\b)[A-Z]\w*(?:\(\d+\))? [{\[]|\[object |\.not\.|(?<= )-0\b(?!\.)"
)
"""How JavaScript runners print a value that JSON cannot hold, or a comparison whose values should have differed."""

# Failed comparisons whose two values are only in the message, by a text that each message has.
_COMPARISONS = {
    "Assert.AreEqual failed. Expected:<": (
        r"(?s)Expected:<(.*)>\. (?:Actual|Case is different for actual value):<(.*?)>\.(?:\s|\Z)"
    ),
    "] but found [": r"(?s)(?<!not )\bexpected \[(.*)\] but found \[(.*)\]\s*\Z",
    "ot equal:": r"(?:Not|Error message not) equal: *\n\s*expected: (.*)\n\s*actual *: (.*)",
}


def message_from(trace: str) -> str:
    """The part of a trace that says what went wrong."""
    if trace.startswith("Traceback (most recent call last)"):
        last_frame = trace.rfind('\n  File "')
        after_frames = re.compile(r"\n\S").search(trace, last_frame + 1)
        return trace[after_frames.start() + 1 :] if after_frames else ""
    if "' " in trace[:300] and (panic := re.match(_RUST_PANIC, trace[:_SEARCHED_CHARACTERS].lstrip())):
        return _unindented(panic[1])
    if preamble := re.compile(_PREAMBLE).match(trace, 0, _SEARCHED_CHARACTERS):
        return re.split(_BARE_FRAME, trace[preamble.end() :], maxsplit=1)[0].strip()
    if " --> " in trace[:300] and (hurl := re.compile(_HURL_ERROR).match(trace, 0, _SEARCHED_CHARACTERS)):
        reason = _unindented(re.sub(r"\n +\|(?: +\^+ )?", "\n", hurl[3]))
        return "\n".join([hurl[1], reason] if "^" in hurl[3] else [hurl[1], hurl[2].strip(), reason])
    frame = re.compile(_FRAME).search(trace, 0, _SEARCHED_CHARACTERS)
    before = trace[: frame.start()] if frame else trace
    for line in re.finditer(r"\S.*", before):
        if not line[0].startswith(_NOISE):
            return before[line.start() :].rstrip() if frame else line[0].rstrip()
    return ""


def message_in_output(*streams: str, may_guess: bool) -> str:
    """The cause in what a failed test printed. The guess is a line with a word such as "failed", or the last line."""
    text = without_colour("\n".join(stream[-_SEARCHED_CHARACTERS:] for stream in streams))
    if report := re.search(_RUST_PANIC, text) or re.search(_GOOGLETEST_FAILURE, text):
        return _unindented(report[1])
    if (start := text.rfind("Traceback (most recent call last)")) >= 0 and (raised := message_from(text[start:])):
        return raised.partition("\n")[0]
    lines = [line for line in map(str.strip, text.splitlines()) if line and not re.match(_SUMMARY_LINE, line)]
    suspects = [line for line in lines if not line.startswith(("at ", "WARN", "warning"))]
    for pattern in (_ERROR_LINE, _ERROR_WORD) if may_guess else (_ERROR_LINE,):
        for line in suspects:
            if re.search(pattern, line) and not re.search(_NO_ERRORS, line):
                return line
    return lines[-1] if may_guess and lines else ""


def _unindented(text: str) -> str:
    return "\n".join(map(str.strip, text.strip().splitlines()))


def add_compared_values(tests: Sequence[TestResult]) -> None:
    """Take `expected` and `actual` from the messages of MSTest, TestNG and testify."""
    failed = [test for test in tests if test.message and test.status in FAILING and test.expected is None]
    for mark, pattern in _COMPARISONS.items():
        for test in failed:
            # With the mark twice, it is unknown where one value ends.
            is_clear = (
                mark in test.message and test.message.count(mark) == 1 and len(test.message) < _SEARCHED_CHARACTERS
            )
            if is_clear and (found := re.search(pattern, test.message)):
                set_compared(test, found[1], found[2])


def set_compared(test: TestResult, expected: Json, actual: Json) -> None:
    """A missing value, or two that look the same, would give a diff that misleads."""
    if expected is not None and actual is not None and (expected != actual or type(expected) is not type(actual)):
        test.expected, test.actual = expected, actual


def before_frames(stack: str) -> str:
    """The message of an error that JavaScript, Java or Ruby printed with its stack."""
    frames = re.search(r"\n(?:(?:\x1b\[[0-9;]{0,12}m)?[ \t]{1,12}at |\S{1,500}:\d+:in )", stack)
    return (stack[: frames.start()] if frames else stack).strip()


def error_type_from(message: str) -> str:
    """`KeyError` in `KeyError: 'sku'`."""
    named = re.match(_ERROR_TYPE, without_colour(message[:300]))
    return named[1] if named else ""


def paragraphs(texts: Iterable[str]) -> str:
    """Those that say something new, with a blank line between them."""
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


def titled(title: str, text: str) -> str:
    """A suite's log, as it stands among the others in the run's output."""
    return f"--- {title} ---\n{text}" if title and text else text
