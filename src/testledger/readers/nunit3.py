"""The XML of NUnit 3 and later, which Unity also writes."""

from pathlib import PureWindowsPath

from testledger.model import Attachment, Check, Run, Status, TestResult
from testledger.readers.failure_text import paragraphs, titled
from testledger.readers.nunit import Results, described
from testledger.readers.run_facts import note_start, state_properties
from testledger.readers.values import moment, relative_path
from testledger.readers.xml_document import Element, XmlDocument, attributes_of, named_values, text_at

NAME = "nunit3"

_STATUSES = {
    **dict.fromkeys(("Passed", "Warning"), Status.PASSED),
    **dict.fromkeys(("Skipped", "Inconclusive"), Status.SKIPPED),
    "Failed": Status.FAILED,
}


def recognises(document: XmlDocument) -> bool:
    return document.root == "test-run"


def read(document: XmlDocument) -> Run:
    results = Results(document)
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
        if element.tag == "test-run":
            early_start = f"{element.get('run-date')}T{element.get('start-time')}"
            note_start(run, moment(element.get("start-time")) or moment(early_start))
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
    test = TestResult(name, status, suite, _duration(case, document), started=moment(case.get("start-time")))
    if len(case):
        described(test, case)
        test.output = text_at(case, "output")
        test.attachments = tuple(map(_attachment, case.iterfind("attachments/attachment")))
        assertions = case.findall("assertions/assertion")
        test.checks = tuple(map(_check, assertions)) if len(assertions) > 1 else ()  # One would repeat the message.
    test.tags = tuple(dict.fromkeys([*_inherited_categories(case, document), *test.tags]))
    return test


def _inherited_categories(case: Element, document: XmlDocument) -> list[str]:
    """A suite's properties are its first child, so they are known before its tests."""
    return [
        value
        for suite in document.ancestors(case, "test-suite")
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
