"""Visual Studio's TRX, which `dotnet test` writes for MSTest, NUnit and xUnit.net alike."""

import re
from pathlib import PurePosixPath

from testledger.model import FAILING, Attachment, Run, Status, TestResult
from testledger.readers.parsing.failures import error_type_from, paragraphs
from testledger.readers.parsing.names import target_framework
from testledger.readers.parsing.results import note_end, note_start
from testledger.readers.parsing.values import parse_datetime, parse_int
from testledger.readers.parsing.xml import (
    CUT_OFF,
    Element,
    XmlDocument,
    as_properties,
    text_at,
    texts_at,
    unless_cut_off,
)

NAME = "trx"

_RESULT_TAGS: tuple[str, ...] = (
    "UnitTestResult",
    "TestResult",
    "TestResultAggregation",
    "WebTestResult",
    "ManualTestResult",
)
_RESULT_TAGS += ("GenericTestResult", "LoadTestResult")
# Any other outcome is an error: Error, Timeout, Aborted, Disconnected, NotRunnable, or none at all.
_STATUSES = {
    **dict.fromkeys(("Passed", "PassedButRunAborted", "Completed", "Warning"), Status.PASSED),
    **dict.fromkeys(("NotExecuted", "Inconclusive"), Status.SKIPPED),
    **dict.fromkeys(("Pending", "InProgress"), Status.NOT_RUN),
    "Failed": Status.FAILED,
}


def recognises(document: XmlDocument) -> bool:
    return document.root == "TestRun"


def read(document: XmlDocument) -> Run:
    run = Run()
    results: list[tuple[str, TestResult]] = []
    rows: dict[Element, list[tuple[str, TestResult]]] = {}
    definitions: dict[str, TestResult] = {}
    deployment_root, claims_failure = "", False
    for element in document.elements(*_RESULT_TAGS, "UnitTest", "Times", "Deployment", "ResultSummary", "TestRun"):
        if element.tag in _RESULT_TAGS:
            result = (element.get("testId", ""), _result(element, document, deployment_root))
            outer = document.ancestors(element, *_RESULT_TAGS)
            siblings = rows.setdefault(outer[-1], []) if outer else results
            siblings += _in_place_of(result, rows.pop(element, []))
        elif element.tag == "UnitTest":
            definitions[element.get("id", "")] = _definition(element)
        elif element.tag == "Times":
            note_start(run, parse_datetime(element.get("start")))
            note_end(run, parse_datetime(element.get("finish")))
        elif element.tag == "Deployment":
            deployment_root = element.get("runDeploymentRoot", "")
        elif element.tag == "ResultSummary":
            run.output = paragraphs((*texts_at(element, "RunInfos/RunInfo/Text"), *texts_at(element, "Output/*")))
            run.crashed, claims_failure = _abort_reason(element), _claims_failure(element)
        elif run_id := element.get("id"):
            run.info.id, run.info.id_from = run_id, "source"
    run.tests = [_defined(test, definitions.get(test_id)) for test_id, test in results]
    if claims_failure and not run.crashed and not any(test.status in FAILING for test in run.tests):
        run.crashed = f"{document.label} says that the run failed, but none of its tests did."
    return run


def _result(element: Element, document: XmlDocument, deployment_root: str) -> TestResult:
    outcome = element.get("outcome", "")
    message = text_at(element, "Output/ErrorInfo/Message").strip()
    folder = f"{deployment_root}/In/{element.get('relativeResultsDirectory', '')}" if deployment_root else ""
    logs = ("Output/StdOut", "Output/DebugTrace", "Output/TextMessages/Message")
    test = TestResult(
        name=element.get("testName") or "(unnamed)",
        status=_STATUSES.get(outcome, Status.NOT_RUN if element.get(CUT_OFF) else Status.ERROR),
        duration=document.seconds(element.get("duration")),
        started=parse_datetime(element.get("startTime")),
        message=message or ("" if outcome in _STATUSES else f"Outcome: {outcome or 'not stated'}"),
    )
    if len(element):
        test.trace = text_at(element, "Output/ErrorInfo/StackTrace")
        test.error_type = error_type_from(re.sub(r"^Test method \S+ threw exception:", "", message))
        test.output = paragraphs(text for path in logs for text in texts_at(element, path))
        test.error_output = text_at(element, "Output/StdErr")
        test.attachments = tuple(_attachment(file, folder) for file in element.iterfind("ResultFiles/ResultFile"))
    if row := element.get("dataRowInfo"):
        test.variant = f"row {row}"
    return unless_cut_off(test, element)


def _attachment(file: Element, folder: str) -> Attachment:
    path = PurePosixPath(file.get("path", "").replace("\\", "/"))
    return Attachment(name=path.name, path=str(path if str(path)[1:2] == ":" else folder / path))


def _in_place_of(parent: tuple[str, TestResult], rows: list[tuple[str, TestResult]]) -> list[tuple[str, TestResult]]:
    """Data rows count instead of the result that holds them, unless that one alone failed."""
    failed_alone = parent[1].status in FAILING and not any(row.status in FAILING for _, row in rows)
    return [*rows, parent] if failed_alone or not rows else rows


def _definition(element: Element) -> TestResult:
    """What the file says about a test, as opposed to its result."""
    method = element.find("TestMethod")
    class_name, assembly = ("" if method is None else method.get(name, "") for name in ("className", "codeBase"))
    pairs = [(text_at(item, "Key"), text_at(item, "Value")) for item in element.iterfind("Properties/Property")]
    pairs += [("owner", owner.get("name", "")) for owner in element.iterfind("Owners/Owner")]
    return TestResult(
        name="",
        status=Status.NOT_RUN,
        suite=class_name.partition(", ")[0],  # Old files add the assembly and its version.
        description=text_at(element, "Description"),
        tags=tuple(item.get("TestCategory", "") for item in element.iterfind("TestCategory/TestCategoryItem")),
        properties=as_properties(pairs),
        qualifier=target_framework(assembly or element.get("storage", "")),
    )


def _defined(test: TestResult, definition: TestResult | None) -> TestResult:
    if definition:
        test.suite, test.description, test.tags = definition.suite, definition.description, definition.tags
        test.properties = dict(definition.properties) if definition.properties else None
        test.qualifier = definition.qualifier
        test.name = test.name.removeprefix(f"{test.suite}.") or test.name
    return test


def _abort_reason(summary: Element) -> str | None:
    for text in texts_at(summary, "RunInfos/RunInfo[@outcome='Error']/Text"):
        if aborted := re.search(r"(?im)^(?:the active test run was aborted|aborting test run).*", text):
            return aborted[0].strip()
    outcome = summary.get("outcome")
    return f"The test run ended as {outcome}." if outcome in ("Aborted", "Timeout", "Disconnected") else None


def _claims_failure(summary: Element) -> bool:
    counted = [counters.get(name) for counters in summary.iterfind("Counters") for name in ("failed", "error")]
    # The outcome is also Failed when tests were only inconclusive, but then no error is logged.
    logs_error = summary.find("RunInfos/RunInfo[@outcome='Error']") is not None
    has_inconclusive = any(parse_int(counters.get("inconclusive")) for counters in summary.iterfind("Counters"))
    failed = summary.get("outcome") in ("Failed", "Error") and (logs_error or not has_inconclusive)
    return failed or any(map(parse_int, counted))
