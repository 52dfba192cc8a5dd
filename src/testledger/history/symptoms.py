"""What one failure looks like, and a fingerprint that is equal for failures with one cause."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from testledger.history.modules import Modules
from testledger.history.stack_frames import Origin, origin
from testledger.model import FAILING, Attempt, Step, TestResult
from testledger.model.ids import digest
from testledger.model.text import one_line, plain

Nature = Literal["assertion", "programming_error", "other"]

_TITLE_LENGTH = 100
_TITLE_BEFORE_PLACE = 70
_PLACE_LENGTH = 40
_MESSAGE_LENGTH = 2000
_TRACE_LENGTH = 20_000
_GIST_LINES = 3
_GIST_LENGTH = 400
_PATTERN_LENGTH = 200  # Well short of the gist, whose cut moves with the length of its numbers.

_TYPED = re.compile(
    r"((?:\w+(?:\.|::|\\))*(?:[A-Z]\w*)?(?:Error|Exception|Failure)|(?:[a-z_]\w*\.)+[A-Z]\w+)(?: \[\w+\])?(?: ?:\s*|$)"
)
_END_OF_MESSAGE = re.compile(r"at \S.*[:(]|File \"|Call log:|Stack ?[Tt]race:|goroutine \d|\+ +where |>? ?\d+ \|")
_NOISE = re.compile(
    r"=== [A-Z]+|--- FAIL|Error Trace:|Test:|Failure/Error:|Traceback |note: run with|Use -v+ to|\(compared using"
    r"|[-+] (?:Expected|Received|actual|expected)\b[-+\s\d]*(?:expected|actual)?$|\W*$"
)
# pytest opens with the whole docstring, numbered; the last example in it is the one that failed.
_DOCTEST = re.compile(r"(?m)^\d{3,} +>>> (.+)\n(?:\d{3,} +\.\.\..*\n)*(?:Expected|Differences|UNEXPECTED EXCEPTION)")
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
    that the these this threw thrown time timed timeout to tobe tobedefined tobefalsy tobenull tobetruthy toequal
    tostrictequal true truthy two undefined unexpected unknown using value values want wanted was were which with
    within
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


class Symptom(NamedTuple):
    fingerprint: str
    title: str
    where: str  # To follow the title, if that says too little: " in build_charge".
    nature: Nature
    is_telling: bool  # Whether its words say more than that something failed.
    error_type: str  # Without its package.
    gist: str  # The first lines of the message, on one line.
    message: str  # This and the trace are free of colour and bounded in length.
    trace: str
    http_status: int | None


def symptom_of(test: TestResult, attempt: Attempt | None = None) -> Symptom:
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
    message = _colourless(message[:_MESSAGE_LENGTH])
    if len(trace) > _TRACE_LENGTH:
        trace = f"{trace[: _TRACE_LENGTH // 2]}\n{trace[-_TRACE_LENGTH // 2 :]}"
    trace = _colourless(trace)

    error_type, lines = _type_and_gist(failure.error_type, message, trace, test.name)
    gist = lines.replace("\n", " ")
    pattern = _pattern(gist.replace(test.name, "#") if _is_long(test.name) else gist)
    nature = _nature(error_type, gist)
    is_telling = bool(gist) if nature == "programming_error" else _tells(pattern)
    frame = origin(trace or message)
    # With no frame to tell them apart, comparisons of numbers that read alike in one module are one cause.
    is_bare_comparison = not (frame or is_telling) and nature == "assertion" and pattern.count("#") > 1
    place = _place(test, frame, is_telling)
    shared = (Modules().of(test),) if is_bare_comparison else place
    http_status = response.status if response else None
    title, where = _title(error_type, lines), ""
    if not is_telling:
        title, where = _cut(title, _TITLE_BEFORE_PLACE), f" ({_cut(place[-1], _PLACE_LENGTH)})"
    elif place and len(title) <= _TITLE_BEFORE_PLACE and place[-1] not in title:
        where = (" ({})" if nature == "assertion" else " in {}").format(_cut(place[-1], _PLACE_LENGTH))
    return Symptom(
        digest(error_type, pattern[:_PATTERN_LENGTH], shared, http_status),
        title,
        where,
        nature,
        is_telling,
        error_type,
        gist,
        message,
        trace,
        http_status,
    )


@lru_cache(maxsize=1024)
def _pattern(gist: str) -> str:
    return _RUN_OF_VALUES.sub("#", _VARYING.sub("#", gist))


def _tells(words: str) -> bool:
    return not _SAYS_NOTHING.issuperset(_WORD.findall(words.lower()))


def _title(error_type: str, lines: str) -> str:
    first, _, rest = lines.partition("\n")
    stands_alone = not rest or (_tells(first) and not re.search(r"(?i)^expected|[:,{(\[]$", first))
    # Some runners give a macro or a matcher as the type.
    is_class = error_type[:1].isupper() and not error_type.isupper()
    parts = (error_type if is_class else "", first if stands_alone else lines.replace("\n", " "))
    return _cut(": ".join(filter(None, parts)), _TITLE_LENGTH) or "Failed without a message"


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


def _type_and_gist(stated_type: str, message: str, trace: str, name: str) -> tuple[str, str]:
    if example := _DOCTEST.search(message):
        return "", f"Doctest: {example[1]}"
    gist = _gist(_message_in(message) if "\nE   " in message else message.removeprefix(f"{name}: "))
    # Some runners give "Failed" or the test's name as the message, and the real one in the trace.
    if trace and (gist == name or gist.startswith("self = ") or gist.lower().strip(".") in _PLACEHOLDERS):
        gist = _gist(_message_in(trace).removeprefix(name)) or gist
    if typed := _TYPED.match(gist):
        stated_type, gist = typed[1], gist[typed.end() :]
    error_type = stated_type[:_TITLE_LENGTH].replace("::", ".").replace("\\", ".").rpartition(".")[2]
    return "" if error_type.lower() in ("error", "failure", "failed") else error_type, gist


def _message_in(trace: str) -> str:
    """Python ends a trace with its error; the others begin with it."""
    if marked := re.findall(r"(?m)(?:^E .*\n?)+", trace):
        return re.sub(r"(?m)^E ", "", marked[-1])
    if "Traceback (most recent call last)" in trace:
        return re.sub(r"\A.*\n(?:[ \t].*\n)*", "", trace.rpartition("Traceback (most recent call last)")[2])
    return trace


def _gist(message: str) -> str:
    """The first few lines that say something."""
    lines: list[str] = []
    for line in message[:_MESSAGE_LENGTH].splitlines():
        line = line.strip()[:_GIST_LENGTH]
        if _END_OF_MESSAGE.match(line):
            break
        if place := _PLACE.match(line):
            line = line[place.end() :]
        if not _NOISE.match(line):
            lines.append(line)
        # pytest follows a comparison with a diff of the same values.
        if len(lines) == _GIST_LINES or line.startswith(("assert ", "AssertionError: assert ")):
            break
    gist = "\n".join(" ".join(line.split()) for line in lines)[:_GIST_LENGTH]
    return _WRAPPING.sub("", gist.removesuffix('"') if gist.startswith("failed on ") else gist)


def _place(test: TestResult, frame: Origin | None, is_telling: bool) -> tuple[str, ...]:
    """What failures must share besides their words. When the words say nothing, that is a function or the test."""
    base_name = test.name.partition("[")[0].partition("(")[0].strip() or test.name
    if base_name.startswith("Test"):
        base_name = base_name.partition("/")[0]  # A Go test and its subtests are one function.
    if frame and frame.function and frame.function != base_name.rpartition(".")[2]:
        return (frame.file, frame.function)
    if is_telling or (frame and frame.is_called):
        return (frame.file,) if frame else ()
    return (test.suite, base_name)


def _nature(error_type: str, gist: str) -> Nature:
    # Node's fetch reports a network fault as a TypeError.
    if _PROGRAMMING_ERROR.fullmatch(error_type) and not gist.startswith(("fetch failed", "Failed to fetch")):
        return "programming_error"
    return "assertion" if _ASSERTION_TYPE.search(error_type) or is_comparison(gist) else "other"


def is_comparison(gist: str) -> bool:
    return _COMPARING.search(gist) is not None
