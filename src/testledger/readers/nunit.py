"""NUnit's XML: version 3 and later, which Unity also writes, and version 2, which Pester and others also write."""

import re
from pathlib import PureWindowsPath

from testledger.model import FAILING, Attachment, Check, Run, Status, TestResult
from testledger.readers.parsing.failures import error_type_from, paragraphs, titled
from testledger.readers.parsing.names import relative_path, target_framework
from testledger.readers.parsing.results import note_start, state_properties
from testledger.readers.parsing.values import parse_datetime, parse_int
from testledger.readers.parsing.xml import (
    CUT_OFF,
    Element,
    XmlDocument,
    as_properties,
    attributes_of,
    named_values,
    text_at,
    unless_cut_off,
)

NAME = "nunit3"

_STATUSES = {
    **dict.fromkeys(("Passed", "Warning"), Status.PASSED),
    **dict.fromkeys(("Skipped", "Inconclusive"), Status.SKIPPED),
    "Failed": Status.FAILED,
}

# Any other result is an error: Error, Cancelled, NotRunnable.
_STATUSES_2 = {
    **dict.fromkeys(("Success", "Passed"), Status.PASSED),
    **dict.fromkeys(("Failure", "Failed"), Status.FAILED),
    **dict.fromkeys(("Ignored", "Skipped", "Inconclusive"), Status.SKIPPED),
}


def recognises(document: XmlDocument) -> bool:
    if document.root == "test-suite":  # What the engine gives for one assembly.
        return bool(re.search(r"\s(?:testcasecount|runstate|result|fullname)=|<test-case\s", document.opening))
    return document.root in ("test-run", "test-results")


def read(document: XmlDocument) -> Run:
    is_version_2 = document.root == "test-results" or bool(re.match(r"[^>]*\s(?:executed|success)=", document.opening))
    return _read_version_2(document) if is_version_2 else _read_version_3(document)


def _read_version_3(document: XmlDocument) -> Run:
    results = _NunitResults(document)
    run = Run(results.tests)
    logs, properties = [], []
    for element in document.elements("test-case", "test-suite", "test-run"):
        if element.tag == "test-case":
            results.add(_test(element, document), element)
            continue
        place = _suite_name(element)
        failed = element.get("result", "").startswith("Failed")
        results.end_suite(element, place, failed=failed)
        teardown_failure = text_at(element, "failure") if element.get("site") == "TearDown" else ""
        logs.append(titled(place, paragraphs([text_at(element, "output"), teardown_failure])))
        if element.get("type") == "Assembly":
            properties += [pair for pair in named_values(element, "properties/property") if pair[0][:1] != "_"]
            properties += [pair for found in element.iterfind("environment") for pair in attributes_of(found).items()]
        if element.getparent() is None:
            early_start = f"{element.get('run-date')}T{element.get('start-time')}"
            note_start(run, parse_datetime(element.get("start-time")) or parse_datetime(early_start))
            run.info.duration = _duration(element, document)
            if element.get("label") == "Cancelled":
                run.crashed = "The test run was cancelled."
    run.output = paragraphs(logs)
    state_properties(run, properties)
    return run


def _suite_name(suite: Element) -> str:
    name = suite.get("fullname") or suite.get("name", "")
    return relative_path(name) if suite.get("type") in ("Assembly", "Project") else name


def _duration(element: Element, document: XmlDocument) -> float | None:
    return document.seconds(element.get("duration") or element.get("time"))


def _test(case: Element, document: XmlDocument) -> TestResult:
    status = _STATUSES.get(case.get("result", ""), Status.ERROR)
    if status is Status.FAILED and case.get("label") in ("Error", "Invalid", "Cancelled"):
        status = Status.ERROR
    name, full_name = case.get("name") or "(unnamed)", case.get("fullname", "")
    # The full name has a fixture's arguments, which `classname` lacks.
    suite = full_name.removesuffix(f".{name}") if full_name.endswith(f".{name}") else case.get("classname", "")
    test = TestResult(name, status, suite, _duration(case, document), started=parse_datetime(case.get("start-time")))
    if len(case):
        _described(test, case)
        test.output = text_at(case, "output")
        test.attachments = tuple(map(_attachment, case.iterfind("attachments/attachment")))
        assertions = case.findall("assertions/assertion")
        test.checks = tuple(map(_check, assertions)) if len(assertions) > 1 else ()  # One would repeat the message.
    if status in FAILING:
        test.message = test.message or case.get("label", "")  # A timeout is stated only there.
    suites = document.ancestors(case, "test-suite")
    test.tags = tuple(dict.fromkeys([*_inherited_categories(suites), *test.tags]))
    assemblies = (suite for suite in suites if suite.get("type") == "Assembly")
    test.qualifier = next((target_framework(assembly.get("fullname", "")) for assembly in assemblies), "")
    return test


def _inherited_categories(suites: list[Element]) -> list[str]:
    """A suite's properties are its first child, so they are known before its tests."""
    return [
        value
        for suite in suites
        if suite[0].tag == "properties"
        for name, value in named_values(suite[0], "property")
        if name == "Category"
    ]


def _attachment(attachment: Element) -> Attachment:
    path = text_at(attachment, "filePath").strip()
    return Attachment(name=text_at(attachment, "description").strip() or PureWindowsPath(path).name, path=path)


def _check(assertion: Element) -> Check:
    message = text_at(assertion, "message").strip()
    status = _STATUSES.get(assertion.get("result", ""), Status.ERROR)
    return Check(name=message.partition("\n")[0] or "Assertion", status=status, message=message)


def _read_version_2(document: XmlDocument) -> Run:
    results = _NunitResults(document)
    run = Run(results.tests, formats=("nunit2",))
    for element in document.elements("test-case", "test-suite", "environment", "test-results"):
        if element.tag == "test-case":
            results.add(_test_2(element, document), element)
        elif element.tag == "test-suite":
            # Old versions say success="False" of a suite that only has ignored tests.
            failed = _status_2(element) in FAILING and (element.get("result") or element.find("failure") is not None)
            results.end_suite(element, relative_path(element.get("name", "")), failed=bool(failed))
            run.info.duration = document.seconds(element.get("time"))  # The outermost suite ends last.
        elif element.tag == "environment":
            state_properties(run, list(attributes_of(element).items()))
        else:
            results.end_suite(element, "", failed=any(parse_int(element.get(name)) for name in ("failures", "errors")))
            run.info.started = parse_datetime(f"{element.get('date')}T{element.get('time')}")
    return run


def _status_2(element: Element) -> Status:
    if result := element.get("result"):
        return _STATUSES_2.get(result, Status.ERROR)
    if element.get("executed", "").lower() == "false":
        return Status.SKIPPED
    return Status.PASSED if element.get("success", "").lower() == "true" else Status.FAILED


def _test_2(case: Element, document: XmlDocument) -> TestResult:
    name = case.get("name") or "(unnamed)"
    if qualified := re.match(r"((?:[\w+`]++(?:[(<][^()<>]*+[)>])?\.)+)(?=[^\W\d])", name):
        suite, name = qualified[1][:-1], name[qualified.end() :]
    else:
        suites = document.ancestors(case, "test-suite")
        suite = relative_path(suites[-1].get("name", "")) if suites else ""
    duration = document.seconds(case.get("time"))
    return _described(TestResult(name, _status_2(case), suite, duration, description=case.get("description", "")), case)


class _NunitResults:
    """The tests of a document, with an entry for each suite whose failure none of its tests shows."""

    def __init__(self, document: XmlDocument) -> None:
        self.tests: list[TestResult] = []
        self._document = document
        self._explained: set[Element] = set()  # Open suites with a failure inside.

    def add(self, test: TestResult, element: Element) -> None:
        self.tests.append(unless_cut_off(test, element))
        if test.status in FAILING:
            self._explained.update(self._document.ancestors(element, "test-suite", "test-run", "test-results"))

    def end_suite(self, element: Element, place: str, *, failed: bool) -> None:
        is_explained = element in self._explained or element.get(CUT_OFF)
        self._explained.discard(element)
        if failed and not is_explained:
            entry = _described(TestResult("(suite)", Status.ERROR, place, load_error=True), element)
            entry.message = entry.message or "The suite is reported as failed, but none of its tests is."
            self.add(entry, element)


def _described(test: TestResult, element: Element) -> TestResult:
    """With the failure or the reason, and the properties, of a `test-case` or `test-suite`."""
    if not len(element):
        return test
    test.message = (text_at(element, "failure/message") or text_at(element, "reason/message")).strip()
    test.trace = text_at(element, "failure/stack-trace")
    test.error_type = error_type_from(test.message) if test.status in FAILING else ""
    pairs = [pair for pair in named_values(element, "properties/property") if not pair[0].startswith("_")]
    categories = [category.get("name", "") for category in element.iterfind("categories/category")]
    test.tags = (*categories, *(value for name, value in pairs if name == "Category"))
    test.description = next((value for name, value in pairs if name == "Description"), test.description)
    test.properties = as_properties([pair for pair in pairs if pair[0] not in ("Category", "Description")])
    return test
