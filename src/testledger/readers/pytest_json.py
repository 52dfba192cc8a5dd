"""The report of the pytest-json-report plugin."""

import re
from datetime import timedelta

from testledger.model import FAILING, Json, Run, RunInfo, Status, TestResult
from testledger.readers.document import Document
from testledger.readers.failure_text import paragraphs
from testledger.readers.json_results import OUTSIDE_TESTS, assembled, name_of, suite_of, unrecorded_attempts
from testledger.readers.loose import Fields, fields, objects, text, texts, whole
from testledger.readers.values import moment, relative_path, seconds

NAME = "pytest"

_STAGES = ("setup", "call", "teardown")
_STATUSES = {"failed": Status.FAILED, "error": Status.ERROR, "skipped": Status.SKIPPED, "xfailed": Status.SKIPPED}
_STATUSES |= {"passed": Status.PASSED, "xpassed": Status.PASSED}
_TESTS_FAILED = 1
_NO_TESTS_COLLECTED = 5
_BREAKDOWNS = {2: "was interrupted", 3: "hit an internal error", 4: "was called wrongly"}
_NOT_TAGS = {"pytestmark", "parametrize", "skip", "skipif", "usefixtures", "filterwarnings"}


def recognises(document: Document) -> bool:
    report = fields(document.data)
    return "exitcode" in report and ("created" in report or "summary" in report)


def read(document: Document) -> Run:
    report, label = document.data, document.label
    project = re.split(r"[/\\]", text(report.get("root")))[-1]
    entries = [_test(case, project) for case in objects(report.get("tests"))]
    collectors = objects(report.get("collectors"))
    entries += [_collection_error(each) for each in collectors if each.get("outcome") == "failed"]

    # `created` is when the report was written, at the end.
    duration, ended = seconds(report.get("duration")), moment(report.get("created"))
    info = RunInfo(started=ended and ended - timedelta(seconds=duration or 0), duration=duration)
    summary, code = fields(report, "summary"), report.get("exitcode")
    failed = code not in (0, _NO_TESTS_COLLECTED) or whole(summary.get("failed")) + whole(summary.get("error")) > 0
    run = assembled(entries, info, label, claims_tests=whole(summary.get("total")) > 0, claims_failure=failed)
    if breakdown := _BREAKDOWNS.get(whole(code)):
        run.crashed = f"pytest {breakdown}, says {label} (exit code {code})."
    if code == _TESTS_FAILED and summary.keys() & {"subtests passed", "subtests skipped"}:
        run.notices = (f"{label} records only the last subtest of a unittest test, so earlier ones may have failed.",)
    run.properties = fields(report, "environment") or None
    run.output = "\n".join(
        f"{text(each.get('nodeid'))} was skipped: {_skip_reason(text(each.get('longrepr')))}"
        for each in collectors
        if each.get("outcome") == "skipped"
    )
    return run


def _test(case: Fields, project: str) -> TestResult | None:
    stages = {name: case[name] for name in _STAGES if isinstance(case.get(name), dict)}
    status = _status(text(case.get("outcome")), stages)
    if status is None:
        return None
    # A parameter id can hold anything, "::" included.
    head, bracket, parameters = text(case.get("nodeid")).partition("::")[2].partition("[")
    path = relative_path(text(case.get("nodeid")).partition("::")[0])
    *classes, function = head.split("::")
    durations = [taken for stage in stages.values() if (taken := seconds(stage.get("duration"))) is not None]
    not_tags = {*_NOT_TAGS, *path.split("/"), *classes, function, parameters[:-1], project}
    test = TestResult(
        name=name_of(function + bracket + parameters or path),
        status=status,
        suite=suite_of(path, *classes),
        duration=sum(durations) if durations else None,
        file=path,
        line=whole(case["lineno"]) + 1 if type(case.get("lineno")) is int else None,  # pytest counts from 0.
        output="".join([text(stage.get("stdout")) + _log(stage) for stage in stages.values()]),
        error_output="".join([text(stage.get("stderr")) for stage in stages.values()]),
        tags=tuple(
            sorted(word for word in texts(case.get("keywords")) if word not in not_tags and word.isidentifier())
        ),
        properties=_properties(case) or None,
    )
    if case["outcome"] == "rerun":  # How often is not recorded.
        test.attempts, test.flaky = unrecorded_attempts(1), status is Status.PASSED
    _add_reason(test, list(stages.values()), expected_to_fail=case["outcome"] == "xfailed")
    return test


def _status(outcome: str, stages: dict[str, Fields]) -> Status | None:
    """Plugins add outcomes of their own, such as "rerun"; the stages then say how the last attempt ended."""
    if outcome in _STATUSES or not outcome:
        return _STATUSES.get(outcome)
    ended = {name: text(stage.get("outcome")) for name, stage in stages.items()}
    if ended.get("call") == "failed" or "fail" in outcome:
        return Status.FAILED
    if "failed" in ended.values():
        return Status.ERROR
    if "skipped" in ended.values():
        return Status.SKIPPED
    return Status.PASSED if ended.get("call") == "passed" else Status.ERROR


def _add_reason(test: TestResult, stages: list[Fields], *, expected_to_fail: bool) -> None:
    stopped = [
        stage for stage in stages if stage.get("outcome") != "passed" and ("longrepr" in stage or "crash" in stage)
    ]
    if not stopped:
        return
    reports = [text(stage.get("longrepr")) for stage in stopped]
    message = text(fields(stopped[0].get("crash")).get("message"))
    if test.status in FAILING:
        test.message, test.trace = message or _last_error(reports[0]), paragraphs(reports)
        test.error_type = _error_type(test.message)
    elif expected_to_fail:
        test.message, test.trace = f"Expected failure: {message or _last_error(reports[0])}", paragraphs(reports)
    else:
        test.message = _skip_reason(reports[0])


def _skip_reason(report: str) -> str:
    """From the printed tuple (file, line, reason), whose absolute path is of no use."""
    printed = re.match(r"\(.{0,1000}?, \d+, ['\"](?:Skipped: )?", report)
    return report[printed.end() : -2] if printed else report


def _last_error(report: str) -> str:
    marked = [line[1:].strip() for line in report.splitlines() if line.startswith("E ")]
    return "\n".join(marked) or report.strip()


def _error_type(message: str) -> str:
    if message.startswith("assert "):
        return "AssertionError"
    named = re.match(r"((?:\w+\.){0,10}[A-Z]\w*)(?::|$)", message[:200])
    return named[1] if named else ""


def _log(stage: Fields) -> str:
    return "".join(
        f"{text(record.get('levelname'))} {text(record.get('name'))}: {text(record.get('msg'))}\n"
        for record in objects(stage.get("log"))
    )


def _properties(case: Fields) -> dict[str, Json]:
    recorded = {name: value for pair in objects(case.get("user_properties")) for name, value in pair.items()}
    return {**fields(case, "metadata"), **recorded}


def _collection_error(collector: Fields) -> TestResult:
    path, *classes = text(collector.get("nodeid")).split("::")
    path, trace = relative_path(path), text(collector.get("longrepr"))
    message = _last_error(trace)
    return TestResult(
        name=OUTSIDE_TESTS,
        status=Status.ERROR,
        suite=suite_of(path, *classes),
        file=path,
        message=message,
        trace=trace,
        error_type=_error_type(message),
    )
