"""The event stream of `dart test --reporter json` and `flutter test --machine`."""

import re

from testledger.model import FAILING, Attempt, Run, Status, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.errors import ENDS_INSIDE_TEST, cut_off_reason
from testledger.readers.parsing.failures import error_type_from, paragraphs
from testledger.readers.parsing.json import json_lines
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import OUTSIDE_TESTS, name_of, status_of, suite_of
from testledger.readers.parsing.values import JsonObject, as_dict, as_int, as_text, as_texts, parse_milliseconds

NAME = "dart"

_START = r'(?m)^(?=.*"protocolVersion")(?=.*"runnerVersion").*\{'
_SEARCHED_CHARACTERS = 100_000
_STATUSES = {"success": Status.PASSED, "failure": Status.FAILED}
_HOOK = r"\((?:setUp|tearDown)All\)"
# Flutter prints a widget test's failure, and reports only that there was one.
_SEE_THE_LOG = "Test failed. See exception logs above."
_PRINTED_FAILURE = (
    r"(?s)The following (?:(\w+)(?: object)?|[^\n]*?) was thrown[^:]{0,200}:\n(.*?)(?:\n\n|\nWhen the exception|\Z)"
)


def recognises(document: Document) -> bool:
    opening = document.text[:_SEARCHED_CHARACTERS]
    return '"runnerVersion"' in opening and bool(re.search(_START, opening))


def read(document: Document) -> Run:
    run, session = Run(), None
    for event in json_lines(document.text):
        if event is None:
            run.crashed = cut_off_reason(document.label)
        elif event.get("type") == "start":  # A script may append one package's stream to another's.
            if session:
                session.add_to(run, document.label)
            session = _DartSession()
        elif session:
            session.take(event)
    (session or _DartSession()).add_to(run, document.label)
    return run


class _DartSession:
    """The events of one `dart test` process, within which ids are unique."""

    def __init__(self) -> None:
        self._suites: dict[str, JsonObject] = {}
        self._groups: dict[str, JsonObject] = {}
        self._tests: dict[str, TestResult] = {}
        self._starts: dict[str, int] = {}
        self._output: dict[str, list[str]] = {}
        self._hidden: set[str] = set()
        self._done: JsonObject | None = None

    def take(self, event: JsonObject) -> None:
        kind, test_id = event.get("type"), as_text(event.get("testID"))
        if kind in ("suite", "group"):
            found = as_dict(event, kind)
            (self._suites if kind == "suite" else self._groups)[as_text(found.get("id"))] = found
        elif kind == "testStart":
            self._start(as_dict(event, "test"), as_int(event.get("time")))
        elif kind == "done":
            self._done = event
        elif test := self._tests.get(test_id):
            if kind == "print":
                self._print(test, event, self._output[test_id])
            elif kind == "error":
                _add_error(test, event)
            elif kind == "testDone":
                self._finish(test_id, test, event)

    def _start(self, case: JsonObject, time: int) -> None:
        suite = self._suites.get(as_text(case.get("suiteID")), {})
        path = relative_path(as_text(suite.get("path")))
        # Each name starts with that of the group around it.
        levels, outer = [], ""
        for group_id in as_texts(case.get("groupIDs")):
            name = as_text(self._groups.get(group_id, {}).get("name"))
            levels.append(name.removeprefix(outer).strip())
            outer = name
        name = as_text(case.get("name")).removeprefix(outer).strip()
        is_loading = not case.get("groupIDs") and name.startswith(("loading ", "compiling "))
        test_id = as_text(case.get("id"))
        self._tests[test_id] = TestResult(
            name=OUTSIDE_TESTS if is_loading else name_of(name),
            status=Status.NOT_RUN,
            suite=suite_of(path, *levels),
            file=path,
            variant="" if suite.get("platform") == "vm" else as_text(suite.get("platform")),
            line=as_int(case.get("root_line") or case.get("line")) or None,
            load_error=is_loading or bool(re.fullmatch(_HOOK, name)),
        )
        self._starts[test_id], self._output[test_id] = time, []

    def _print(self, test: TestResult, event: JsonObject, output: list[str]) -> None:
        message = as_text(event.get("message"))
        if event.get("messageType") == "skip":
            test.message = test.message or message.removeprefix("Skip: ")
        elif message.startswith("Retry: ") and test.status in FAILING:
            _explain(test, output)
            test.attempts += (Attempt(test.status, None, test.message, test.trace, test.error_type, test.output),)
            test.status = Status.NOT_RUN
            test.message = test.trace = test.error_type = ""
            output.clear()
        else:
            output.append(message)

    def _finish(self, test_id: str, test: TestResult, event: JsonObject) -> None:
        test.duration = parse_milliseconds(as_int(event.get("time")) - self._starts[test_id])
        stated = status_of(event.get("result"), _STATUSES) or Status.ERROR
        if test.status not in FAILING:
            test.status = Status.SKIPPED if event.get("skipped") is True and stated is Status.PASSED else stated
        if event.get("hidden") is True:
            self._hidden.add(test_id)

    def add_to(self, run: Run, label: str) -> None:
        # An error may follow a test's end, and then even a hidden one has failed.
        shown = {key: test for key, test in self._tests.items() if key not in self._hidden or test.status in FAILING}
        for test_id, test in shown.items():
            _explain(test, self._output[test_id])
            test.flaky = test.status is Status.PASSED and bool(test.attempts)
            test.message = ENDS_INSIDE_TEST if test.status is Status.NOT_RUN else test.message
        tests = [test for test in shown.values() if not test.load_error or test.status in FAILING]
        run.tests += tests
        failed = any(test.status in FAILING for test in tests)
        planned = sum(
            as_int(group.get("testCount")) for group in self._groups.values() if group.get("parentID") is None
        )
        run.stopped_early |= failed and sum(not test.load_error for test in tests) < planned
        if self._done is None:
            run.crashed = cut_off_reason(label)
        elif self._done.get("success") is None:
            run.crashed = f"{label} says that the run was interrupted."
        elif self._done["success"] is False and tests and not failed:
            run.crashed = f"{label} says that the run failed but lists no failed test."
        if self._done:
            run.info.duration = (run.info.duration or 0) + (parse_milliseconds(self._done.get("time")) or 0)


def _add_error(test: TestResult, event: JsonObject) -> None:
    message = as_text(event.get("error")).strip()
    if test.status not in FAILING:
        test.status = Status.FAILED if event.get("isFailure") is True else Status.ERROR
        test.message, test.error_type = message, error_type_from(message)
    test.trace = paragraphs([test.trace, f"{message}\n{as_text(event.get('stackTrace'))}".strip()])


def _explain(test: TestResult, output: list[str]) -> None:
    test.output = "\n".join(output)
    if test.message.startswith(_SEE_THE_LOG) and (printed := re.search(_PRINTED_FAILURE, test.output)):
        test.message, test.error_type = printed[2].strip(), printed[1] or ""
        test.status = Status.FAILED if test.error_type == "TestFailure" else test.status
