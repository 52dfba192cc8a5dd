"""Mocha's JSON report. An entry has no status: the list that it is in gives it."""

from testledger.model import Run, RunInfo, Status, TestResult
from testledger.readers.document import Document
from testledger.readers.failure_text import before_frames, error_type_from
from testledger.readers.json_results import assembled, name_of, suite_of, unrecorded_attempts
from testledger.readers.loose import Fields, fields, objects, text, whole
from testledger.readers.values import milliseconds, moment, relative_path

NAME = "mocha"

_LISTS = {"failures": Status.FAILED, "pending": Status.SKIPPED, "passes": Status.PASSED}


def recognises(document: Document) -> bool:
    report = fields(document.data)
    is_mochawesome = "results" in report or "suites" in report
    return {"passes", "failures"} <= fields(report, "stats").keys() and not is_mochawesome


def read(document: Document) -> Run:
    report = document.data
    in_lists = [(_key(case), case, status) for name, status in _LISTS.items() for case in objects(report.get(name))]
    statuses = {key: status for key, _, status in reversed(in_lists)}
    cases = [(_key(case), case) for case in objects(report.get("tests"))]
    entries = [_test(case, statuses.get(key) or _evident_status(case)) for key, case in cases]
    # A failed hook is among the failures only. A test that fails after passing is in two lists, and counts once.
    among_tests = {key for key, _ in cases}
    for key, case, status in in_lists:
        if key not in among_tests and status is statuses[key]:
            is_hook = status is Status.FAILED and '" hook' in text(case.get("title"))
            entries.append(_test(case, Status.ERROR if is_hook else status))
    return run_of(entries, fields(report, "stats"), document.label)


def run_of(entries: list[TestResult | None], stats: Fields, label: str) -> Run:
    """mochawesome has the same `stats`, and counts failed hooks as `other`."""
    info = RunInfo(started=moment(stats.get("start")), duration=milliseconds(stats.get("duration")))
    failed = whole(stats.get("failures")) + whole(stats.get("other")) > 0
    return assembled(entries, info, label, claims_tests=whole(stats.get("tests")) > 0, claims_failure=failed)


def _key(case: Fields) -> tuple[str, ...]:
    """Titles can be equal, so an entry is matched to its copy by how it ended too."""
    error = fields(case, "err")
    return (*map(text, map(case.get, ("fullTitle", "title", "file", "duration", "speed"))), text(error.get("message")))


def _evident_status(case: Fields) -> Status | None:
    """For a file cut off before the lists."""
    if "err" not in case:
        return None
    if case["err"]:
        return Status.FAILED
    return Status.PASSED if "speed" in case else Status.SKIPPED


def _test(case: Fields, status: Status | None) -> TestResult | None:
    if status is None:
        return None
    path, title = relative_path(text(case.get("file"))), text(case.get("title"))
    test = TestResult(
        name=name_of(title),
        status=status,
        suite=suite_of(path, text(case.get("fullTitle")).removesuffix(title).strip()),
        duration=milliseconds(case.get("duration")),
        file=path,
        attempts=unrecorded_attempts(whole(case.get("currentRetry"))),
    )
    test.flaky = status is Status.PASSED and bool(test.attempts)
    if status is not Status.PASSED and (error := fields(case, "err")):
        test.trace = text(error.get("stack"))
        test.message = text(error.get("message")).strip() or before_frames(test.trace)
        test.error_type = text(error.get("name")) or error_type_from(test.trace)
        test.expected, test.actual = error.get("expected"), error.get("actual")
    return test
