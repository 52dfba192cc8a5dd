"""The JSON report of Jest and of Vitest."""

import re
from collections.abc import Iterator
from textwrap import dedent

from testledger.model import Attempt, Json, Run, RunInfo, Status, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import UNLIKE_JSON, before_frames, error_type_from, paragraphs, set_compared
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import (
    checked_run,
    load_error,
    name_of,
    status_of,
    suite_of,
    unrecorded_attempts,
)
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    as_texts,
    elapsed,
    parse_datetime,
    parse_milliseconds,
    without_colour,
)

NAME = "jest"

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED}
_STATUSES |= dict.fromkeys(("pending", "skipped", "todo", "disabled"), Status.SKIPPED)
_EQUALITY_MATCHERS = ("toBe", "toEqual", "toStrictEqual", "toMatchSnapshot", "toMatchInlineSnapshot")
_FILE_FAILED = "Test suite failed to run"


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    return not report.keys().isdisjoint(("numTotalTests", "numTotalTestSuites", "numFailedTestSuites"))


def read(document: Document) -> Run:
    report = document.data
    files = as_dicts(report.get("testResults"))
    entries = [entry for file in files for entry in _entries(file)]
    started = parse_datetime(report.get("startTime"))
    ended = max(filter(None, (parse_datetime(file.get("endTime")) for file in files)), default=None)
    info = RunInfo(started=started, duration=elapsed(started, ended))
    # Vitest calls a run without test files unsuccessful; that one is only empty.
    failed = as_int(report.get("numFailedTests")) > 0 or (report.get("success") is False and bool(files))
    claims_tests = as_int(report.get("numTotalTests")) > 0
    run = checked_run(entries, info, document.label, claims_tests=claims_tests, claims_failure=failed)
    if report.get("wasInterrupted"):
        run.crashed = f"{document.label} says that the run was interrupted."
    # After --bail, Jest leaves out the files that it did not reach, and Vitest lists their tests as pending.
    lacks_files = "wasInterrupted" in report and as_int(report.get("numTotalTestSuites")) > len(files)
    run.stopped_early = lacks_files or any(test.status is Status.NOT_RUN for test in run.tests)
    return run


def _entries(file: JsonObject) -> Iterator[TestResult | None]:
    # The second spelling of each key is what Jest hands to a results processor, which many save as it is.
    path = relative_path(as_text(file.get("name") or file.get("testFilePath")))
    message = as_text(file.get("message") or file.get("failureMessage"))
    cases = as_dicts(file.get("assertionResults") or file.get("testResults"))
    yield from (_test(case, path) for case in cases)

    failed = file.get("status") == "failed" or bool(file.get("testExecError"))
    explained = any(case.get("status") == "failed" for case in cases)
    # Jest's message repeats its tests' failures, each under a bullet; Vitest's holds only the file's own error.
    has_own_error = _FILE_FAILED in message or (bool(message.strip()) and "●" not in message)
    if failed and (has_own_error or not explained):
        yield _file_error(path, message)


def _file_error(path: str, report: str) -> TestResult:
    detail = dedent(without_colour(report).rpartition(_FILE_FAILED)[2]).strip()
    message = before_frames(detail).partition("\n\n")[0] or "A hook failed, or the file did not load."
    return load_error(path, message, detail, file=path)


def _test(case: JsonObject, path: str) -> TestResult | None:
    status = status_of(case.get("status"), _STATUSES)
    if status is None:
        return None
    if case["status"] == "pending" and "meta" in case:  # Only Vitest has `meta`, and it calls a skip "skipped".
        status = Status.NOT_RUN
    test = TestResult(
        name=name_of(case.get("title") or case.get("fullName")),
        status=status,
        suite=suite_of(path, *as_texts(case.get("ancestorTitles"))),
        duration=parse_milliseconds(case.get("duration")),
        file=path,
        line=as_int(as_dict(case, "location").get("line")) or None,
        started=parse_datetime(case["startAt"]) if "startAt" in case else None,
        tags=tuple(as_texts(case.get("tags"))),
        properties=as_dict(case, "meta") or None,
    )
    errors = as_texts(case.get("failureMessages"))
    if status is Status.PASSED and errors:  # Vitest's only sign of a retry.
        test.attempts = tuple(map(_attempt, errors))
    elif retries := as_int(as_int(case.get("invocations")) - 1):
        reasons = tuple(map(_attempt, as_texts(case.get("retryReasons"))))
        test.attempts = reasons + unrecorded_attempts(retries - len(reasons))
    test.flaky = status is Status.PASSED and bool(test.attempts)
    if errors and status is not Status.PASSED:
        _add_failure(test, errors, as_dicts(case.get("failureDetails")))
    elif case["status"] == "todo":
        test.message = "To do"
    return test


def _add_failure(test: TestResult, errors: list[str], details: list[JsonObject]) -> None:
    test.message, test.error_type = before_frames(errors[0]), error_type_from(errors[0])
    test.trace = paragraphs(dict.fromkeys(errors))
    compared = as_dict(details[0].get("matcherResult") or details[0]) if details else {}
    values = compared.get("expected"), compared.get("actual")
    is_equality = compared.get("name", "toEqual") in _EQUALITY_MATCHERS and not compared.get("pass")
    if is_equality and (all(isinstance(value, str) for value in values) or _survived_as_json(values, test.message)):
        set_compared(test, *map(_with_sorted_keys, values))


def _survived_as_json(values: tuple[Json, Json], message: str) -> bool:
    """The report has `{}` for a Set or a Date, null for NaN, and a matcher's own fields for `expect.any(String)`."""
    return not re.search(UNLIKE_JSON, without_colour(message)) and not re.search(r'\{\}|"inverse":', as_text(values))


def _with_sorted_keys(value: Json) -> Json:
    """As Jest compares and prints objects."""
    if isinstance(value, dict):
        return {key: _with_sorted_keys(value[key]) for key in sorted(value)}
    return list(map(_with_sorted_keys, value)) if isinstance(value, list) else value


def _attempt(stack: str) -> Attempt:
    return Attempt(Status.FAILED, message=before_frames(stack), trace=stack, error_type=error_type_from(stack))
