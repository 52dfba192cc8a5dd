"""TestNG's own testng-results.xml."""

from testledger.model import FAILING, Attempt, Run, Status, TestResult
from testledger.readers.parsing.failures import paragraphs
from testledger.readers.parsing.names import stable_name
from testledger.readers.parsing.results import note_end, note_start
from testledger.readers.parsing.values import parse_datetime, parse_int, parse_milliseconds
from testledger.readers.parsing.xml import (
    CUT_OFF,
    Element,
    XmlDocument,
    as_properties,
    local_name,
    text_at,
    text_of,
    texts_at,
    unless_cut_off,
)

NAME = "testng"

_STATUSES = {
    "PASS": Status.PASSED,
    "FAIL": Status.FAILED,
    "SKIP": Status.SKIPPED,
    "SUCCESS_PERCENTAGE_FAILURE": Status.SKIPPED,  # A failure that the test's author allowed for.
}
_DEFAULT_TEST_NAMES = {"Surefire test", "Command line test", "Default test", "Gradle test", "Ant test"}
_LONGEST_VARIANT = 200

_Key = tuple[str, str, str]


def recognises(document: XmlDocument) -> bool:
    return document.root == "testng-results"


def read(document: XmlDocument) -> Run:
    run = Run()
    groups: dict[tuple[str, str], dict[str, None]] = {}
    retried: dict[_Key, list[TestResult]] = {}
    for element in document.elements("test-method", "group", "suite", "testng-results"):
        if element.tag == "test-method":
            test = _test(element, document)
            test.tags = tuple(groups.get((test.suite, test.name), ()))
            if element.get("is-config") == "true":
                if test.status in FAILING:
                    test.name, test.status = f"{test.name} (configuration)", Status.ERROR
                    test.load_error = True
                    run.tests.append(test)
            elif element.get("retried") == "true":
                retried.setdefault(_key(test), []).append(test)
            else:
                run.tests.append(unless_cut_off(_after(test, retried.pop(_key(test), [])), element))
        elif element.tag == "group":
            for method in element:
                groups.setdefault((method.get("class", ""), method.get("name", "")), {})[element.get("name", "")] = None
        elif element.tag == "suite":
            note_start(run, parse_datetime(element.get("started-at")))
            note_end(run, parse_datetime(element.get("finished-at")))
        else:
            _place_leftover_attempts(run.tests, retried)
            run.output = "\n".join(texts_at(element, "reporter-output/line"))
            is_red = any(test.status in FAILING for test in run.tests)
            if parse_int(element.get("failed")) and not is_red and not element.get(CUT_OFF):
                run.crashed = f"{document.label} counts failed tests, but lists none."
    return run


def _test(method: Element, document: XmlDocument) -> TestResult:
    around = {local_name(outer): outer.get("name", "") for outer in document.ancestors(method, "test", "class")}
    parameters = [text_at(parameter, "value").strip() for parameter in method.iterfind("params/param")]
    is_config = method.get("is-config") == "true"
    row = "" if is_config else stable_name(", ".join(parameters))
    block = "" if around.get("test") in _DEFAULT_TEST_NAMES else around.get("test", "")
    test = TestResult(
        name=method.get("name") or "(unnamed)",
        status=_STATUSES.get(method.get("status", ""), Status.ERROR),
        suite=around.get("class", ""),
        duration=parse_milliseconds(method.get("duration-ms")),
        variant=": ".join(filter(None, [block, row if len(row) <= _LONGEST_VARIANT else ""])),
        started=parse_datetime(method.get("started-at")),
        description=method.get("description", ""),
        parameters={str(index): value for index, value in enumerate(parameters)} or None,
        properties=as_properties(
            [(item.get("name", ""), text_of(item).strip()) for item in method.iterfind("attributes/attribute")]
        ),
        output="\n".join(texts_at(method, "reporter-output/line")),
    )
    exception = method.find("exception")
    # A passing test has one too, when it expected that exception.
    if exception is not None and test.status is not Status.PASSED:
        test.error_type = exception.get("class", "")
        test.message = text_at(exception, "message").strip() or test.error_type
        test.trace = (text_at(exception, "full-stacktrace") or text_at(exception, "short-stacktrace")).strip()
    return test


def _key(test: TestResult) -> _Key:
    return test.suite, test.name, paragraphs([test.variant, *map(stable_name, (test.parameters or {}).values())])


def _after(test: TestResult, earlier: list[TestResult]) -> TestResult:
    test.attempts += tuple(
        Attempt(Status.FAILED, tried.duration, tried.message, tried.trace, tried.error_type, tried.output)
        for tried in earlier
    )
    test.flaky = bool(test.attempts) and test.status is Status.PASSED
    return test


def _place_leftover_attempts(tests: list[TestResult], retried: dict[_Key, list[TestResult]]) -> None:
    """Attempts listed after their test join it. With no test to join, the last attempt stands, and it failed."""
    latest = {_key(test): test for test in tests} if retried else {}
    for key, attempts in retried.items():
        if key not in latest:
            latest[key] = attempts.pop()
            latest[key].status = Status.FAILED
            tests.append(latest[key])
        _after(latest[key], attempts)
