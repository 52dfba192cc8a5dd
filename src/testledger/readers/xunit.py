"""The XML of xUnit.net v2 and v3, and of v1, which differs only in what holds the tests."""

import re
from binascii import a2b_base64
from contextlib import suppress
from pathlib import PureWindowsPath

from testledger.model import FAILING, Attachment, Run, Status, TestResult
from testledger.readers.parsing.failures import paragraphs
from testledger.readers.parsing.names import relative_path, target_framework
from testledger.readers.parsing.results import note_start, state_properties
from testledger.readers.parsing.values import parse_datetime, parse_int
from testledger.readers.parsing.xml import (
    CUT_OFF,
    Element,
    XmlDocument,
    as_properties,
    named_values,
    text_at,
    text_of,
    texts_at,
    unless_cut_off,
)

NAME = "xunit"

_STATUSES = {"Pass": Status.PASSED, "Fail": Status.FAILED, "Skip": Status.SKIPPED, "NotRun": Status.SKIPPED}
# Maven descriptors and Windows manifests have an `assembly` root too.
_OPENING = r"\s(?:test-framework|run-date|total|passed|failed)=|<(?:collection|test)\s"
_WITHOUT_ASSEMBLY = r"<assemblies[^<]*+(?:</assemblies>|(?:<[^>]*+)?\Z)"  # Empty, or cut off before the first.


def recognises(document: XmlDocument) -> bool:
    if document.root not in ("assemblies", "assembly"):
        return False
    return bool(re.search(_OPENING, document.opening) or re.match(_WITHOUT_ASSEMBLY, document.opening))


def read(document: XmlDocument) -> Run:
    run = Run()
    properties: list[tuple[str, str]] = []
    assembly_start = 0
    for element in document.elements("test", "assembly", "assemblies"):
        if element.tag == "test":
            run.tests.append(unless_cut_off(_test(element, document), element))
        elif element.tag == "assembly":
            run.tests += _failures_outside_tests(element, run.tests[assembly_start:])
            framework = target_framework(element.get("name", "")) or element.get("target-framework", "")
            for test in run.tests[assembly_start:]:
                test.qualifier = framework
            date_and_time = f"{element.get('run-date')}T{element.get('run-time')}"
            note_start(run, parse_datetime(element.get("start-rtf")) or parse_datetime(date_and_time))
            run.info.duration = None if assembly_start else document.seconds(element.get("time"))
            properties += [(name, value) for name in ("test-framework", "environment") if (value := element.get(name))]
            assembly_start = len(run.tests)
        elif run_id := element.get("id"):
            run.info.id, run.info.id_from = run_id, "source"
    state_properties(run, properties)
    return run


def _test(element: Element, document: XmlDocument) -> TestResult:
    suite = element.get("type", "")
    test = TestResult(
        name=element.get("name", "").removeprefix(f"{suite}.") or element.get("method") or "(unnamed)",
        status=_STATUSES.get(element.get("result", ""), Status.ERROR),
        suite=suite,
        duration=document.seconds(element.get("time")),
        file=relative_path(file) if (file := element.get("source-file")) else "",
        line=parse_int(element.get("source-line")),
        started=parse_datetime(element.get("start-rtf")),
    )
    if len(element):
        _read_failure(element, test)
        test.message = test.message or text_at(element, "reason").strip()
        test.output = paragraphs([text_at(element, "output"), *texts_at(element, "warnings/warning")])
        traits = named_values(element, "traits/trait")
        test.tags = tuple(value for name, value in traits if name.lower() == "category")
        test.properties = as_properties([trait for trait in traits if trait[0].lower() != "category"])
        test.attachments = tuple(map(_attachment, element.iterfind("attachments/attachment")))
    return test


def _read_failure(element: Element, test: TestResult) -> TestResult:
    failure = element.find("failure")
    if failure is not None:
        test.message, test.trace = text_at(failure, "message").strip(), text_at(failure, "stack-trace")
        test.error_type = failure.get("exception-type", "")
    return test


def _attachment(element: Element) -> Attachment:
    attachment = Attachment(element.get("name", ""), element.get("media-type", ""))
    if not attachment.media_type:
        attachment.text = text_of(element)
    else:
        with suppress(ValueError):
            attachment.data = a2b_base64(text_of(element))
    return attachment


def _failures_outside_tests(assembly: Element, tests: list[TestResult]) -> list[TestResult]:
    """Failed clean-up of a fixture, or failures that the header counts and no test shows."""
    place = PureWindowsPath(assembly.get("name", "")).stem
    entries = [
        _read_failure(
            error,
            TestResult(f"({error.get('type', 'error')})", Status.ERROR, error.get("name") or place, load_error=True),
        )
        for error in assembly.iterfind("errors/error")
    ]
    claims_failure = any(parse_int(assembly.get(name)) for name in ("failed", "errors")) and not assembly.get(CUT_OFF)
    if claims_failure and not entries and not any(test.status in FAILING for test in tests):
        message = "The assembly reports failures that none of its tests shows."
        return [TestResult("(suite)", Status.ERROR, place, message=message, load_error=True)]
    return entries
