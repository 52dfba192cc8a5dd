"""What the children of a JUnit `testcase` say: its status, its evidence and its earlier attempts."""

import re
from collections.abc import Sequence
from functools import lru_cache

from testledger.model import FAILING, Attachment, Attempt, Status, TestResult
from testledger.readers.parsing.failures import (
    before_frames,
    error_type_from,
    message_from,
    message_in_output,
    paragraphs,
    set_compared,
)
from testledger.readers.parsing.values import parse_seconds, without_colour
from testledger.readers.parsing.xml import (
    Element,
    as_properties,
    named_values,
    text_at,
    text_of,
    with_colour_restored,
)

_RETRIES = {
    "flakyFailure": Status.FAILED,
    "flakyError": Status.ERROR,
    "rerunFailure": Status.FAILED,
    "rerunError": Status.ERROR,
}
_PLACEHOLDER_MESSAGES = {"", "Failed", "failed", "FAILED", "Skipped", "true"}
# What Bazel, CTest and nextest say of any test whose process failed.
_NO_REASON = re.compile(
    r"(?i)|(?:test )?fail(?:ed|ure)(?:\.| with exit code \d+)?|exited with error code \d+|process exited with .{1,30}"
)
# These say more than the test's last line of output does, but less than an error that it printed.
_CRASH = re.compile(r"(?i)(?:subprocess |child )?aborted|segfault|process aborted with signal .{1,30}")
# nextest puts how the process ended where the error's type belongs.
_PROCESS_ENDING = re.compile(r"test (?:failure|abort|timeout)\b.*")
_PANIC_HEADLINE = re.compile(r"thread '.*' (?:\(\d+\) )?panicked at \S+")
_PLAYWRIGHT_ERROR = (
    r"(?s)\n\n    (\S.*?)(?:\n\n +(?:> )? *\d+ \||\n {8}at |\n\n    (?:Error Context:|attachment #|Retry #)|\Z)"
)
_SEARCHED_CHARACTERS = 20_000
_PLACEHOLDER_TYPES = {"failure", "error", "FAILURE", "failed", "testCodeFailure"}
# CTest fails a test that it cannot start, yet writes it as skipped.
_COULD_NOT_START = {"Unable to find executable", "Required Files Missing", "Missing Configuration", "Failed to start"}
_COULD_NOT_START |= {"Failed to change working directory", "Insufficient resources"}
_ATTACHMENT = (
    r"\[\[ATTACHMENT\|([^\[\]\n|]{1,1000}(?:\[[^\[\]\n]{0,200}\][^\[\]\n|]{0,200}){0,4})(?:\|[^\]\n]{0,1000})?\]\]"
)
_EMPTY_PYTEST_SECTION = r"\n-{20,40}+ Captured \w++ -{20,40}+\s*(?=\n-{20,40}+ Captured |\Z)"


def read_children(case: Element, test: TestResult) -> None:
    faults, retries, outputs, error_outputs, skip = [], [], [], [], None
    properties: list[tuple[str, str]] = []
    for child in case:
        tag = child.tag
        if tag == "system-out":
            outputs.append(text_of(child))
        elif tag in ("system-err", "warning"):
            error_outputs.append(text_of(child))
        elif tag in ("failure", "error"):
            faults.append(child)
        elif tag == "skipped":
            skip = child
        elif tag in _RETRIES:
            retries.append(child)
        elif tag == "properties":
            properties += named_values(child, "property")
    if outputs or error_outputs:
        test.output, test.error_output = _log("\n".join(outputs), test), _log("\n".join(error_outputs), test)
    if properties:
        _read_properties(properties, test)
    if faults:
        read_faults(faults, test)
    elif skip is not None and test.status not in FAILING:
        _read_skip(skip, test)
    if retries:
        _read_retries(retries, test)
    if test.properties and test.status not in FAILING:
        _read_unverifiable(test, test.properties.get("unverifiable"))


def read_faults(faults: list[Element], test: TestResult) -> None:
    """Several `failure` and `error` elements are still one test."""
    described = [_describe(fault) for fault in faults]
    test.status = Status.FAILED if any(fault.tag == "failure" for fault in faults) else Status.ERROR
    test.message = paragraphs(message for message, _, _ in described)
    test.trace = paragraphs(trace for _, trace, _ in described)
    test.error_type = described[0][2]
    test.load_error = faults[0].get("message") == "collection failure"
    if len(faults[0]):
        set_compared(test, text_at(faults[0], "expected") or None, text_at(faults[0], "actual") or None)


def _describe(fault: Element) -> tuple[str, str, str]:
    """Its message, trace and error type."""
    stack = fault.find("stackTrace") if len(fault) else None
    trace = text_of(fault if stack is None else stack)
    message = with_colour_restored(fault.get("message", "").strip())
    if not trace and message.startswith("Traceback (most recent call last):\n"):
        message, trace = "", message
    only_names_the_test = fault.get("type") == "failed" and message.startswith("failed ")  # Cucumber for Ruby.
    if " › " in trace[:500] and (printed := _playwright_error(trace)):
        message = printed
    elif message in _PLACEHOLDER_MESSAGES or only_names_the_test or _PANIC_HEADLINE.fullmatch(message):
        message = message_from(trace) or message
    elif message == "internal error":
        message = message_from(trace).partition("\n")[0] or message
    elif message == "collection failure" and (cause := re.findall(r"(?m)^E   (\w.*)", trace)):
        message = cause[-1]
    stated_type = fault.get("type", "")
    if _PROCESS_ENDING.fullmatch(stated_type):
        message, stated_type = message or stated_type, ""
    error_type = "" if stated_type in _PLACEHOLDER_TYPES else stated_type
    return message, trace, error_type or error_type_from(message)


def _playwright_error(trace: str) -> str:
    """Its `message` attribute has only the first line, without the values."""
    heading, _, rest = without_colour(trace[:_SEARCHED_CHARACTERS]).partition("\n")
    found = re.search(r":\d+:\d+ › ", heading) and re.match(_PLAYWRIGHT_ERROR, f"\n{rest}")
    return found[1].replace("\n    ", "\n").strip() if found else ""


def explain_from_output(tests: Sequence[TestResult]) -> None:
    """Where a failure has no reason of its own, take one from what the test printed."""
    for test in tests:
        if test.status not in FAILING or not (test.output or test.error_output):
            continue
        has_no_reason = bool(_NO_REASON.fullmatch(test.message) or _PANIC_HEADLINE.fullmatch(test.message))
        if has_no_reason or _CRASH.fullmatch(test.message):
            test.message = message_in_output(test.output, test.error_output, may_guess=has_no_reason) or test.message
            test.error_type = test.error_type or error_type_from(test.message)


def _read_skip(skip: Element, test: TestResult) -> None:
    kind, is_marked_not_run = skip.get("type", ""), test.status is Status.SKIPPED  # By the case's `status`.
    message = skip.get("message", "").strip()
    if message in _PLACEHOLDER_MESSAGES:
        message = text_of(skip).strip()
    if "\n\tat " in message:  # JUnit 5 gives the stack of a failed assumption.
        message = before_frames(message)
    if kind == "pytest.xfail":
        message = f"Expected failure: {message}" if message else "Expected failure"
    test.message = message or ("To do" if kind == "todo" else "")
    if kind.lower() == "unverifiable" or message[:12].lower() == "unverifiable":
        test.status = Status.UNVERIFIABLE
    elif message in _COULD_NOT_START and is_marked_not_run:
        test.status = Status.ERROR
    elif kind == "not_run" or message == "Fixture dependency failed":
        test.status = Status.NOT_RUN
    else:
        test.status = Status.SKIPPED


def _read_unverifiable(test: TestResult, stated: str | None) -> None:
    if stated is not None and stated.lower() not in ("false", "no", "0"):
        test.status = Status.UNVERIFIABLE
        test.message = test.message or ("" if stated.lower() in ("true", "yes", "1") else stated)


def _read_retries(retries: list[Element], test: TestResult) -> None:
    attempts = []
    for retry in retries:
        message, trace, error_type = _describe(retry)
        output = paragraphs([text_at(retry, "system-out"), text_at(retry, "system-err")])
        duration = parse_seconds(retry.get("time"))
        attempts.append(Attempt(_RETRIES[retry.tag], duration, message, trace, error_type, output))
    test.attempts = tuple(attempts)
    if test.status is Status.PASSED and any(retry.tag.startswith("rerun") for retry in retries):
        # Reruns belong to a test that never passed, even if the element for its first failure is missing.
        last = attempts.pop()
        test.status, test.message, test.trace, test.error_type = last.status, last.message, last.trace, last.error_type
        test.attempts = tuple(attempts)
    test.flaky = test.status is Status.PASSED


def _read_properties(pairs: list[tuple[str, str]], test: TestResult) -> None:
    test.tags += tuple(value for name, value in pairs if name in ("tag", "category"))
    test.attachments += tuple(_attachment(value) for name, value in pairs if name == "attachment")
    kept = as_properties([pair for pair in pairs if pair[0] not in ("tag", "category", "attachment")])
    test.properties = {**(test.properties or {}), **(kept or {})} or None


def _log(text: str, test: TestResult) -> str:
    """The log without its attachment markers, which go to the test, and without pytest's empty sections."""
    if "[[ATTACHMENT|" in text:
        test.attachments += tuple(map(_attachment, dict.fromkeys(re.findall(_ATTACHMENT, text))))
        text = re.sub(_ATTACHMENT, "", text).strip()
    return _without_empty_sections(text) if text.startswith("-----") else text


@lru_cache(maxsize=16)  # Most tests print nothing, and so have the very same headings.
def _without_empty_sections(log: str) -> str:
    return re.sub(_EMPTY_PYTEST_SECTION, "", f"\n{log}").strip()


def _attachment(path: str) -> Attachment:
    return Attachment(name=re.split(r"[/\\]", path.strip())[-1], path=path.strip())
