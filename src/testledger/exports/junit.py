"""A run as JUnit XML, with earlier attempts written as Maven Surefire writes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC

import msgspec
from lxml import etree

from testledger.exports import entries, full_name
from testledger.model import FAILING, Attempt, Json, MaskedRun, Status, TestResult
from testledger.readers.parsing.values import without_colour

_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_FAULTS = {Status.FAILED: "failure", Status.ERROR: "error"}
_RUN_FACTS = ("branch", "commit", "environment", "kind", "trigger", "build", "build_url")


def document(run: MaskedRun) -> bytes:
    tests, info = entries(run), run.info
    by_suite: dict[str, list[TestResult]] = defaultdict(list)
    for test in tests:
        by_suite[test.suite].append(test)
    started = info.started.astimezone(UTC).isoformat(timespec="seconds") if info.started else ""
    root = etree.Element("testsuites", _counts(tests, info.duration))
    root.addprevious(etree.Comment(" Written by testledger "))  # So that a search for results ignores it.
    for position, (name, members) in enumerate(by_suite.items()):
        suite = _add(root, "testsuite", name=name, **_counts(members), timestamp=started)
        if position == 0:
            _add_properties(suite, ((fact, value) for fact in _RUN_FACTS if (value := getattr(info, fact))))
        for test in members:
            _add_case(suite, test)
    return etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _counts(tests: Sequence[TestResult], duration: float | None = None) -> dict[str, str]:
    count = Counter(test.status for test in tests)
    return {
        "tests": str(len(tests)),
        "failures": str(count[Status.FAILED]),
        "errors": str(count[Status.ERROR]),
        "skipped": str(count[Status.SKIPPED] + count[Status.UNVERIFIABLE] + count[Status.NOT_RUN]),
        "time": _time(duration or sum(test.duration or 0 for test in tests)),
    }


def _time(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.6f}".rstrip("0").rstrip(".")


def _add(parent: etree._Element, tag: str, text: str = "", /, **attributes: str) -> etree._Element:
    stated = {key: _legal(value) for key, value in attributes.items() if value or key == "name"}
    element = etree.SubElement(parent, tag, stated)
    element.text = _legal(text) or None
    return element


def _legal(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return text if text.isprintable() else re.sub(_NOT_XML, "\ufffd", without_colour(text))


def _add_properties(parent: etree._Element, pairs: Iterable[tuple[str, Json]]) -> None:
    holder = None
    for name, value in pairs:
        holder = _add(parent, "properties") if holder is None else holder
        value = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        _add(holder, "property", name=name, value=value)


def _add_case(suite: etree._Element, test: TestResult) -> None:
    place = {"classname": test.suite, "file": test.file, "line": str(test.line or "")}
    case = _add(suite, "testcase", name=full_name(test), **place, time=_time(test.duration))
    tags = (("tag", tag) for tag in test.tags)
    _add_properties(case, (*tags, *(test.parameters or {}).items(), *(test.properties or {}).items()))
    if test.status in FAILING:
        _add(case, _FAULTS[test.status], _failure_text(test), message=test.message, type=test.error_type)
    elif test.status is not Status.PASSED:
        _add(case, "skipped", message=test.message, type="" if test.status is Status.SKIPPED else test.status.value)
    failed = [attempt for attempt in test.attempts if attempt.status in FAILING]
    for attempt in failed or ([Attempt(Status.FAILED)] if test.flaky else []):
        _add_attempt(case, attempt, "flaky" if test.status is Status.PASSED else "rerun")
    for tag, text in (("system-out", test.output), ("system-err", test.error_output)):
        if text:
            _add(case, tag, text)


def _failure_text(test: TestResult) -> str:
    """GitLab shows the element's text and not its `message`."""
    return test.trace if test.message in test.trace else f"{test.message}\n\n{test.trace}".rstrip()


def _add_attempt(case: etree._Element, attempt: Attempt, kind: str) -> None:
    tag = kind + _FAULTS[attempt.status].title()
    element = _add(case, tag, message=attempt.message, type=attempt.error_type, time=_time(attempt.duration))
    _add(element, "stackTrace", attempt.trace)
    if attempt.output:
        _add(element, "system-out", attempt.output)
