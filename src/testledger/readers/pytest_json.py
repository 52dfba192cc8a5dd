"""The report of the pytest-json-report plugin."""

import re
from datetime import timedelta

from testledger.model import FAILING, Json, Run, RunInfo, Status, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import paragraphs
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import OUTSIDE_TESTS, checked_run, name_of, suite_of, unrecorded_attempts
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    as_texts,
    parse_datetime,
    parse_seconds,
)

NAME = "pytest"

_STAGES = ("setup", "call", "teardown")
_STATUSES = {"failed": Status.FAILED, "error": Status.ERROR, "skipped": Status.SKIPPED, "xfailed": Status.SKIPPED}
_STATUSES |= {"passed": Status.PASSED, "xpassed": Status.PASSED}
_TESTS_FAILED = 1
_NO_TESTS_COLLECTED = 5
_BREAKDOWNS = {2: "was interrupted", 3: "hit an internal error", 4: "was called wrongly"}
_NOT_TAGS = {"pytestmark", "parametrize", "skip", "skipif", "usefixtures", "filterwarnings"}


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    return "exitcode" in report and ("created" in report or "summary" in report)


def read(document: Document) -> Run:
    report, label = document.data, document.label
    project = re.split(r"[/\\]", as_text(report.get("root")))[-1]
    cases = as_dicts(report.get("tests"))
    entries = [_test(case, project) for case in cases]
    collectors = as_dicts(report.get("collectors"))
    entries += [_collection_error(each) for each in collectors if each.get("outcome") == "failed"]

    # `created` is when the report was written, at the end.
    duration, ended = parse_seconds(report.get("duration")), parse_datetime(report.get("created"))
    info = RunInfo(started=ended and ended - timedelta(seconds=duration or 0), duration=duration)
    summary, code = as_dict(report, "summary"), report.get("exitcode")
    failed = code not in (0, _NO_TESTS_COLLECTED) or as_int(summary.get("failed")) + as_int(summary.get("error")) > 0
    run = checked_run(entries, info, label, claims_tests=as_int(summary.get("total")) > 0, claims_failure=failed)
    if breakdown := _BREAKDOWNS.get(as_int(code)):
        run.crashed = f"pytest {breakdown}, says {label} (exit code {code})."
        for case, test in zip(cases, entries, strict=False):
            if test and test.status is Status.PASSED and "call" not in case:  # It was running at the time.
                test.status = Status.NOT_RUN
    selected = as_int(summary.get("collected")) - as_int(summary.get("deselected"))
    run.stopped_early = failed and as_int(summary.get("total")) < selected
    if code == _TESTS_FAILED and summary.keys() & {"subtests passed", "subtests skipped"}:
        run.notices = (f"{label} records only the last subtest of a unittest test, so earlier ones may have failed.",)
    run.properties = as_dict(report, "environment") or None
    run.output = "\n".join(
        f"{as_text(each.get('nodeid'))} was skipped: {_skip_reason(as_text(each.get('longrepr')))}"
        for each in collectors
        if each.get("outcome") == "skipped"
    )
    return run


def _test(case: JsonObject, project: str) -> TestResult | None:
    stages = {name: case[name] for name in _STAGES if isinstance(case.get(name), dict)}
    status = _status(as_text(case.get("outcome")), stages)
    if status is None:
        return None
    # A parameter id can hold anything, "::" included.
    head, bracket, parameters = as_text(case.get("nodeid")).partition("::")[2].partition("[")
    path = relative_path(as_text(case.get("nodeid")).partition("::")[0])
    *classes, function = head.split("::")
    durations = [taken for stage in stages.values() if (taken := parse_seconds(stage.get("duration"))) is not None]
    not_tags = {*_NOT_TAGS, *path.split("/"), *classes, function, parameters[:-1], project}
    test = TestResult(
        name=name_of(function + bracket + parameters or path),
        status=status,
        suite=suite_of(path, *classes),
        duration=sum(durations) if durations else None,
        file=path,
        line=as_int(case["lineno"]) + 1 if type(case.get("lineno")) is int else None,  # pytest counts from 0.
        output="".join([as_text(stage.get("stdout")) + _log(stage) for stage in stages.values()]),
        error_output="".join([as_text(stage.get("stderr")) for stage in stages.values()]),
        tags=tuple(
            sorted(word for word in as_texts(case.get("keywords")) if word not in not_tags and word.isidentifier())
        ),
        properties=_properties(case) or None,
    )
    if case["outcome"] == "rerun":  # How often is not recorded.
        test.attempts, test.flaky = unrecorded_attempts(1), status is Status.PASSED
    _add_reason(test, list(stages.values()), expected_to_fail=case["outcome"] == "xfailed")
    return test


def _status(outcome: str, stages: dict[str, JsonObject]) -> Status | None:
    """Plugins add outcomes of their own, such as "rerun"; the stages then say how the last attempt ended."""
    if outcome in _STATUSES or not outcome:
        return _STATUSES.get(outcome)
    ended = {name: as_text(stage.get("outcome")) for name, stage in stages.items()}
    if ended.get("call") == "failed" or "fail" in outcome:
        return Status.FAILED
    if "failed" in ended.values():
        return Status.ERROR
    if "skipped" in ended.values():
        return Status.SKIPPED
    return Status.PASSED if ended.get("call") == "passed" else Status.ERROR


def _add_reason(test: TestResult, stages: list[JsonObject], *, expected_to_fail: bool) -> None:
    stopped = [
        stage for stage in stages if stage.get("outcome") != "passed" and ("longrepr" in stage or "crash" in stage)
    ]
    if not stopped:
        return
    reports = [as_text(stage.get("longrepr")) for stage in stopped]
    message = as_text(as_dict(stopped[0].get("crash")).get("message"))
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


def _log(stage: JsonObject) -> str:
    return "".join(
        f"{as_text(record.get('levelname'))} {as_text(record.get('name'))}: {as_text(record.get('msg'))}\n"
        for record in as_dicts(stage.get("log"))
    )


def _properties(case: JsonObject) -> dict[str, Json]:
    recorded = {name: value for pair in as_dicts(case.get("user_properties")) for name, value in pair.items()}
    return {**as_dict(case, "metadata"), **recorded}


def _collection_error(collector: JsonObject) -> TestResult:
    path, *classes = as_text(collector.get("nodeid")).split("::")
    path, trace = relative_path(path), as_text(collector.get("longrepr"))
    message = _last_error(trace)
    return TestResult(
        name=OUTSIDE_TESTS,
        status=Status.ERROR,
        suite=suite_of(path, *classes),
        file=path,
        message=message,
        trace=trace,
        error_type=_error_type(message),
        load_error=True,
    )
