"""Mocha's JSON report. An entry has no status: the list that it is in gives it."""

import re

from testledger.model import Run, RunInfo, Status, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import before_frames, error_type_from, set_compared
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import checked_run, name_of, suite_of, unrecorded_attempts
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    parse_datetime,
    parse_milliseconds,
)

NAME = "mocha"

_EQUALITY_OPERATORS = ("strictEqual", "deepStrictEqual", "deepEqual", "equal", "==", "===")
_INEQUALITY = r" to (?:not|be (?:above|below|at least|at most)|include|match)\b"
_LISTS = {"failures": Status.FAILED, "pending": Status.SKIPPED, "passes": Status.PASSED}


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    is_mochawesome = "results" in report or "suites" in report
    return {"passes", "failures"} <= as_dict(report, "stats").keys() and not is_mochawesome


def read(document: Document) -> Run:
    report = document.data
    in_lists = [(_key(case), case, status) for name, status in _LISTS.items() for case in as_dicts(report.get(name))]
    statuses = {key: status for key, _, status in reversed(in_lists)}
    cases = [(_key(case), case) for case in as_dicts(report.get("tests"))]
    entries = [_test(case, statuses.get(key) or _evident_status(case)) for key, case in cases]
    # A failed hook is among the failures only. A test that fails after passing is in two lists, and counts once.
    among_tests = {key for key, _ in cases}
    for key, case, status in in_lists:
        if key not in among_tests and status is statuses[key]:
            is_hook = status is Status.FAILED and '" hook' in as_text(case.get("title"))
            entries.append(_test(case, Status.ERROR if is_hook else status))
    return run_of(entries, as_dict(report, "stats"), document.label)


def run_of(entries: list[TestResult | None], stats: JsonObject, label: str) -> Run:
    """mochawesome has the same `stats`, and counts failed hooks as `other`."""
    info = RunInfo(started=parse_datetime(stats.get("start")), duration=parse_milliseconds(stats.get("duration")))
    failed = as_int(stats.get("failures")) + as_int(stats.get("other")) > 0
    return checked_run(entries, info, label, claims_tests=as_int(stats.get("tests")) > 0, claims_failure=failed)


def _key(case: JsonObject) -> tuple[str, ...]:
    """Titles can be equal, so an entry is matched to its copy by how it ended too."""
    error = as_dict(case, "err")
    return (
        *map(as_text, map(case.get, ("fullTitle", "title", "file", "duration", "speed"))),
        as_text(error.get("message")),
    )


def _evident_status(case: JsonObject) -> Status | None:
    """For a file cut off before the lists."""
    if "err" not in case:
        return None
    if case["err"]:
        return Status.FAILED
    return Status.PASSED if "speed" in case else Status.SKIPPED


def _compares_for_equality(error: JsonObject) -> bool:
    """Chai gives both values for `above` and `not.equal` too, and Mocha prints every Set as `[object Set]`."""
    operator = as_text(error.get("operator"))
    is_equality = (
        operator in _EQUALITY_OPERATORS if operator else not re.search(_INEQUALITY, as_text(error.get("message")))
    )
    return is_equality and error.get("showDiff") is not False and "[object " not in as_text(error.get("actual"))


def _test(case: JsonObject, status: Status | None) -> TestResult | None:
    if status is None:
        return None
    path, title = relative_path(as_text(case.get("file"))), as_text(case.get("title"))
    test = TestResult(
        name=name_of(title),
        status=status,
        suite=suite_of(path, as_text(case.get("fullTitle")).removesuffix(title).strip()),
        duration=parse_milliseconds(case.get("duration")),
        file=path,
        attempts=unrecorded_attempts(as_int(case.get("currentRetry"))),
    )
    test.load_error = status is Status.ERROR  # A hook.
    test.flaky = status is Status.PASSED and bool(test.attempts)
    if status is not Status.PASSED and (error := as_dict(case, "err")):
        test.trace = as_text(error.get("stack"))
        test.message = as_text(error.get("message")).strip() or before_frames(test.trace)
        test.error_type = as_text(error.get("name")) or error_type_from(test.trace)
        if _compares_for_equality(error):
            set_compared(test, error.get("expected"), error.get("actual"))
    return test
