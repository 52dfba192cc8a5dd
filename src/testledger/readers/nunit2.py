"""NUnit 2's XML, which Pester and others also write."""

import re

from testledger.model import FAILING, Run, Status, TestResult
from testledger.readers.nunit import Results, described
from testledger.readers.run_facts import state_properties
from testledger.readers.values import integer, moment, relative_path
from testledger.readers.xml_document import Element, XmlDocument, attributes_of

NAME = "nunit2"

# Any other result is an error: Error, Cancelled, NotRunnable.
_STATUSES = {
    **dict.fromkeys(("Success", "Passed"), Status.PASSED),
    **dict.fromkeys(("Failure", "Failed"), Status.FAILED),
    **dict.fromkeys(("Ignored", "Skipped", "Inconclusive"), Status.SKIPPED),
}


def recognises(document: XmlDocument) -> bool:
    return document.root == "test-results"


def read(document: XmlDocument) -> Run:
    results = Results(document)
    run = Run(results.tests)
    for element in document.elements("test-case", "test-suite", "environment", "test-results"):
        if element.tag == "test-case":
            results.add(_test(element, document), element)
        elif element.tag == "test-suite":
            # Old versions say success="False" of a suite that only has ignored tests.
            failed = _status(element) in FAILING and (element.get("result") or element.find("failure") is not None)
            results.end_suite(element, relative_path(element.get("name", "")), failed=bool(failed))
            run.info.duration = document.seconds(element.get("time"))  # The outermost suite ends last.
        elif element.tag == "environment":
            state_properties(run, list(attributes_of(element).items()))
        else:
            results.end_suite(element, "", failed=any(integer(element.get(name)) for name in ("failures", "errors")))
            run.info.started = moment(f"{element.get('date')}T{element.get('time')}")
    return run


def _status(element: Element) -> Status:
    if result := element.get("result"):
        return _STATUSES.get(result, Status.ERROR)
    if element.get("executed", "").lower() == "false":
        return Status.SKIPPED
    return Status.PASSED if element.get("success", "").lower() == "true" else Status.FAILED


def _test(case: Element, document: XmlDocument) -> TestResult:
    name = case.get("name") or "(unnamed)"
    if qualified := re.match(r"((?:[\w+`]++(?:[(<][^()<>]*+[)>])?\.)+)(?=[^\W\d])", name):
        suite, name = qualified[1][:-1], name[qualified.end() :]
    else:
        suites = document.ancestors(case, "test-suite")
        suite = relative_path(suites[-1].get("name", "")) if suites else ""
    duration = document.seconds(case.get("time"))
    return described(TestResult(name, _status(case), suite, duration, description=case.get("description", "")), case)
