"""What one failure looks like, and a fingerprint that is equal for failures with one cause."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from testledger.history.http_status import error_status_in
from testledger.history.modules import default_module
from testledger.history.stack_frames import Origin, origin
from testledger.model import FAILING, Attempt, Step, TestResult
from testledger.model.ids import digest
from testledger.model.text import one_line, plain

Category = Literal["assertion", "programming_error", "other"]

_TITLE_LENGTH = 100
_TITLE_BEFORE_PLACE = 70
_PLACE_LENGTH = 40
_MESSAGE_LENGTH = 2000
_TRACE_LENGTH = 20_000
_SUMMARY_LINES = 3
_SUMMARY_LENGTH = 400
_PATTERN_LENGTH = 200  # Well short of the summary, whose cut moves with the length of its numbers.

_TYPED = re.compile(
    r"((?:\w+(?:\.|::|\\))*(?:[A-Z]\w*)?(?:Error|Exception|Failure)|(?:[a-z_]\w*\.)+[A-Z]\w+)(?: \[\w+\])?(?: ?:\s*|$)"
)
_END_OF_MESSAGE = re.compile(r"at \S.*[:(]|File \"|Call log:|Stack ?[Tt]race:|goroutine \d|\+ +where |>? ?\d+ \|")
_NOISE = re.compile(
    r"=== [A-Z]+|--- FAIL|Error Trace:|Test:|Failure/Error:|Traceback |note: run with|Use -v+ to|\(compared using"
    r"|[-+] (?:Expected|Received|actual|expected)\b[-+\s\d]*(?:expected|actual)?$|\W*$"
)
# pytest opens with the whole docstring, numbered; the last example in it is the one that failed.
_DOCTEST = r"(?m)^\d{3,} +>>> (.+)\n(?:\d{3,} +\.\.\..*\n)*(?:Expected|Differences|UNEXPECTED EXCEPTION)"
# Hurl and compilers give a heading, the line at fault, and the reason after carets under that line.
_POINTED_AT = r"(?m)^ *\| +\^+ (\S.*)"
# What the first test to meet a fault in shared set-up says, and what the tests after it say.
_WRAPPERS = {
    "application context": ("Failed to load ApplicationContext", "ApplicationContext failure threshold"),
    "static initialiser": ("ExceptionInInitializerError: ", "Could not initialize class"),
    "reflection": ("InvocationTargetException: ", ""),
    "bean": ("BeanCreationException: ", ""),
}
_WRAPPING = re.compile(r'^failed on (?:setup|teardown) with "|^:\s|\s// (?:Object\.is|deep) equality')
_PLACE = re.compile(r"(?:thread '.*' (?:\(\d+\) )?panicked at )?\S+\.\w+:\d+(?::\d+)?(?::\s*|$)")
_VARYING = re.compile(
    # The folders of an absolute path, but not the segments of a route such as /api/orders/7.
    r"(?<![\w./~-])(?:(?:[A-Za-z]:|~|/(?:home|Users|tmp|var|private|opt|mnt|builds?|root|__w))(?:[/\\]+[\w.@~+-]+)*[/\\]+"
    r"|(?:/[\w.@~+-]+)+/(?=[\w-]+\.[A-Za-z]))"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b|\b[AP]M\b"
    r"|\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b[0-9a-f]{6,}\b|\btmp\w{6,8}\b"
    r"|\b[A-Z]{2,5}-[A-Z\d]{4,}\b|(?<![\w.+-])[\w.+-]+@[\w.-]+|-?\b[^\W\d]*\d\w*"
)
_RUN_OF_VALUES = re.compile(r"#(?:[\s.,:/+#-]*#)?(?: ?(?:ms|s|seconds?)\b)?")
_MATCHER = re.compile(r"\.to[A-Z]\w*")
_WORD = re.compile(r"[^\W\d_]{2,}")
_SAYS_NOTHING = frozenset(
    """
    a actual actually after an and are areequal assert asserted assertfalse asserting assertion assertionerror
    asserttrue async at be been but call callback called check code compared comparison condition deep deeply did diff
    differ differs do does done empty ensure eq eql equal equality equals error errors evaluated exceeded exception
    exit exited expect expectation expected expecting expression fail failed failure false falsy for found got greater
    had has have hook hooks identical if in index invoked is isfalse isnotnull isnull istrue it jest left length less
    lhs match matches message ms must nil no none nonetype not null object of ok or out output promise received
    resolves result returning rhs right same satisfied settimeout should specified strict strictly test tests than
    that the these this threw thrown time timed timeout to
    true truthy two undefined unexpected unknown using value values want wanted was were which with
    within array called calls class contain contains dicts element elements function item items lists number pattern
    raise raised regex sequences sets substring throw times tuples
    """.split()  # noqa: SIM905
)
_PLACEHOLDERS = ("", "failed", "failure", "error", "test failure", "test setup failure", "collection failure")
_COMPARING = re.compile(
    r"(?i)\b(?:assert|expect(?:ed|ing|s)?\b|should\b|want(?:ed)?\b|not (?:equal|found in|raised?|thrown?))| [!=]= "
)
_ASSERTION_TYPE = re.compile(r"Assert|Comparison|Expectation")
_PROGRAMMING_ERROR = re.compile(
    r"(?:Type|Key|Index|Name|Attribute|Value|Syntax|Reference|Range|Import|ModuleNotFound|ZeroDivision|NoMethod"
    r"|NoSuchMethod|NotImplemented|UnboundLocal|Recursion|Indentation|Argument|NullPointer|NullReference|ClassCast"
    r"|InvalidCast|IllegalArgument|ArgumentNull|Arithmetic|DivideByZero|NumberFormat|\w*Out[Oo]f(?:Bounds|Range))"
    r"(?:Error|Exception)"
)


class FailureSignature(NamedTuple):
    fingerprint: str
    title: str
    where: str  # To follow the title, if that says too little: " in build_charge".
    category: Category
    is_informative: bool  # Whether its words say more than that something failed.
    is_specific: bool  # Whether they say enough to name one fault, in whichever test and at whichever commit.
    error_type: str  # Without its package.
    summary: str  # The first lines of the message, on one line.
    wording: str  # The summary without the values that vary.
    message: str  # This and the trace are free of colour and bounded in length.
    trace: str
    http_status: int | None  # Of the test's response.
    source: str  # For an exception, the innermost function of the project's code that is no test.
    wrapper: str  # The family of the error that wraps the real one, or that only repeats an earlier one.
    is_repeat: bool

    @property
    def is_blank(self) -> bool:
        return not self.error_type and self.summary.lower().strip(".") in _PLACEHOLDERS

    @property
    def got_status(self) -> int | None:
        """The HTTP error status that the test received, as its response or its message shows."""
        if self.http_status:
            return self.http_status if self.http_status >= 400 else None
        return error_status_in(self.summary)


def signature_of(test: TestResult, attempt: Attempt | None = None) -> FailureSignature:
    """Of the test's failure, or of one of its earlier attempts."""
    failure = attempt or test
    message, trace = failure.message, failure.trace
    response = None if attempt else test.response
    checks = () if attempt else test.checks
    for step in _failing_path(failure.steps):
        message, trace = message or step.message, trace or step.trace
        response, checks = step.response or response, step.checks or checks
    if not message and (check := next((check for check in checks if check.status in FAILING), None)):
        message = ": ".join(filter(None, (check.name, check.message)))
    if len(trace) > _TRACE_LENGTH:
        trace = f"{trace[: _TRACE_LENGTH // 2]}\n{trace[-_TRACE_LENGTH // 2 :]}"
    error = (failure.error_type, message[:_MESSAGE_LENGTH], trace, response.status if response else None)
    return _signature(test.name, test.suite, test.file, test.module, *error)


def function_of(name: str) -> str:
    """The name that the cases of a parametrised test share."""
    base_name = name.partition("[")[0].partition("(")[0].strip() or name
    if " " in name[: len(base_name) + 1] and not name.endswith(("]", ")")):
        base_name = re.sub(r"\[[^][]*\]|\([^()]*\)", "…", name)  # A sentence goes on after its values.
    # A Go test and its subtests are one function.
    return base_name.partition("/")[0] if base_name.startswith("Test") else base_name


@lru_cache(maxsize=4096)  # A test that stays broken fails in the same words run after run.
def _signature(
    name: str, suite: str, file: str, module: str, stated_type: str, message: str, trace: str, http_status: int | None
) -> FailureSignature:
    message, trace = _colourless(message), _colourless(trace)
    error_type, lines = _type_and_summary(stated_type, message, trace, name)
    wrapper, is_repeat = _wrapper(error_type, lines)
    if wrapper and (root := trace.rpartition("\nCaused by: "))[1]:
        error_type, lines = _type_and_summary("", root[2], "", name)
    summary = lines.replace("\n", " ")
    pattern = _pattern(summary.replace(name, "#") if _is_long(name) else summary)
    category = _category(error_type, summary)
    words = _informative_words(pattern)
    is_informative = bool(summary) if category == "programming_error" else bool(words)
    frame = origin(trace or message)
    # With no frame to tell them apart, comparisons of numbers that read alike in one module are one cause.
    is_bare_comparison = not (frame or is_informative) and category == "assertion" and pattern.count("#") > 1
    place = _place(name, suite, frame, is_informative)
    shared = (module or default_module(name, suite, file),) if is_bare_comparison else place
    title, where = _title(error_type, lines), ""
    if not is_informative:
        title, where = _cut(title, _TITLE_BEFORE_PLACE), f" ({_cut(place[-1], _PLACE_LENGTH)})"
    elif place and len(title) <= _TITLE_BEFORE_PLACE and place[-1] not in title:
        where = (" ({})" if category == "assertion" else " in {}").format(_cut(place[-1], _PLACE_LENGTH))
    is_raised = category != "assertion" and frame is not None and not frame.in_test_code
    return FailureSignature(
        fingerprint=_fingerprint(error_type, pattern[:_PATTERN_LENGTH], shared, http_status),
        title=title,
        where=where,
        category=category,
        is_informative=is_informative,
        is_specific=is_informative and (category != "assertion" or len(words) > 1),
        error_type=error_type,
        summary=summary,
        wording=pattern[:_PATTERN_LENGTH],
        message=message,
        trace=trace,
        http_status=http_status,
        source=frame.place if frame and is_raised else "",
        wrapper=wrapper,
        is_repeat=is_repeat,
    )


_fingerprint = lru_cache(maxsize=1024)(digest)


def _wrapper(error_type: str, lines: str) -> tuple[str, bool]:
    """The family of an error that says nothing of its own, and whether it only repeats an earlier failure."""
    text = f"{error_type}: {lines}"
    for family, (first, repeat) in _WRAPPERS.items():
        if first in text or (repeat and repeat in text):
            return family, first not in text
    return "", False


@lru_cache(maxsize=1024)
def _pattern(summary: str) -> str:
    return _RUN_OF_VALUES.sub("#", " ".join(map(_word_pattern, summary.split(" "))))


@lru_cache(maxsize=4096)
def _word_pattern(word: str) -> str:
    """Nothing that varies holds a space, and an outage's messages differ in only a word or two."""
    return _VARYING.sub("#", word)


@lru_cache(maxsize=1024)
def _informative_words(text: str) -> frozenset[str]:
    words = frozenset(_WORD.findall(_MATCHER.sub("", text).lower())) - _SAYS_NOTHING
    # "ValueError not raised" names what the test waited for, not what went wrong.
    return frozenset(word for word in words if not word.endswith(("error", "exception")))


def _title(error_type: str, lines: str) -> str:
    first, _, rest = lines.partition("\n")
    stands_alone = not rest or (_informative_words(first) and not re.search(r"(?i)^expected|[:,{(\[]$", first))
    # Some runners give a macro or a matcher as the type.
    is_class = error_type[:1].isupper() and not error_type.isupper()
    parts = (error_type if is_class else "", first if stands_alone else lines.replace("\n", " "))
    title = re.sub(r"(?i)^(?:(?:failed|error)[,:] +)+(?=\S)", "", ": ".join(filter(None, parts))).rstrip(",")
    return _cut(title, _TITLE_LENGTH) or "Failed without a message"


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit and text.isprintable() else one_line(text, limit)


def _failing_path(steps: Sequence[Step]) -> Iterator[Step]:
    while step := next((step for step in steps if step.status in FAILING), None):
        yield step
        steps = step.steps


def _colourless(text: str) -> str:
    return plain(text) if "\x1b" in text or "\r" in text else text


def _is_long(name: str) -> bool:
    """A short name may be part of a message by chance."""
    return len(name) >= 8


def _type_and_summary(stated_type: str, message: str, trace: str, name: str) -> tuple[str, str]:
    if ">>> " in message and (example := re.search(_DOCTEST, message)):
        return "", f"Doctest: {example[1]}"
    if "^ " in (text := f"{message}\n{trace}") and (pointed := re.search(_POINTED_AT, text)):
        heading = text.strip().partition("\n")[0]
        return "", f"{heading}: {pointed[1].strip()}"[:_SUMMARY_LENGTH]
    summary = _summary(_message_in(message) if "\nE   " in message else message.removeprefix(f"{name}: "))
    # Some runners give "Failed" or the test's name as the message, and the real one in the trace.
    if trace and (summary == name or summary.startswith("self = ") or summary.lower().strip(".") in _PLACEHOLDERS):
        summary = _summary(_message_in(trace).removeprefix(name)) or summary
    if typed := _TYPED.match(summary):
        stated_type, summary = typed[1], summary[typed.end() :]
    error_type = stated_type[:_TITLE_LENGTH].replace("::", ".").replace("\\", ".").rpartition(".")[2]
    return "" if error_type.lower() in ("error", "failure", "failed") else error_type, summary


def _message_in(trace: str) -> str:
    """Python ends a trace with its error; the others begin with it."""
    if marked := re.findall(r"(?m)(?:^E .*\n?)+", trace):
        return re.sub(r"(?m)^E ", "", marked[-1])
    if "Traceback (most recent call last)" in trace:
        return re.sub(r"\A.*\n(?:[ \t].*\n)*", "", trace.rpartition("Traceback (most recent call last)")[2])
    return trace


def _summary(message: str) -> str:
    """The first few lines that say something."""
    lines: list[str] = []
    heading, diff_follows, diff = message[:_MESSAGE_LENGTH].partition("\n+ Received ")
    if diff_follows:  # Jest's and Playwright's diffs begin with lines that are the same on both sides.
        message = "\n".join([heading, *(line for line in diff.splitlines() if line.startswith(("- ", "+ ")))])
    for line in message[:_MESSAGE_LENGTH].splitlines():
        line = line.strip()[:_SUMMARY_LENGTH]
        if _END_OF_MESSAGE.match(line):
            break
        if place := _PLACE.match(line):
            line = line[place.end() :]
        if not _NOISE.match(line):
            lines.append(line)
        # pytest follows a comparison with a diff of the same values.
        if len(lines) == _SUMMARY_LINES or line.startswith(("assert ", "AssertionError: assert ")):
            break
    summary = "\n".join(" ".join(line.split()) for line in lines)[:_SUMMARY_LENGTH]
    return _WRAPPING.sub("", summary.removesuffix('"') if summary.startswith("failed on ") else summary)


def _place(name: str, suite: str, frame: Origin | None, is_informative: bool) -> tuple[str, ...]:
    """What failures must share besides their words. When the words say nothing, that is a function or the test."""
    base_name = function_of(name)
    if frame and frame.function and frame.function != base_name.rpartition(".")[2]:
        return (frame.file, frame.function)
    if is_informative or (frame and frame.is_called):
        return (frame.file,) if frame else ()
    return (suite, base_name)


def _category(error_type: str, summary: str) -> Category:
    # Node's fetch reports a network fault as a TypeError.
    if _PROGRAMMING_ERROR.fullmatch(error_type) and not summary.startswith(("fetch failed", "Failed to fetch")):
        return "programming_error"
    return "assertion" if _ASSERTION_TYPE.search(error_type) or is_comparison(summary) else "other"


def is_comparison(summary: str) -> bool:
    return _COMPARING.search(summary) is not None
