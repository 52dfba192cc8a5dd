"""Common Test Report Format, read leniently: real reporters stray from its schema."""

from testledger.model import FAILING, Attachment, Json, Run, RunInfo, Status, Step, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import error_type_from, paragraphs
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import (
    checked_run,
    embedded_attachment,
    name_of,
    status_of,
    suite_of,
    unrecorded_attempts,
    with_attempts,
)
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_list,
    as_text,
    as_texts,
    elapsed,
    parse_datetime,
    parse_milliseconds,
)

NAME = "ctrf"

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED}
_STATUSES |= dict.fromkeys(("skipped", "pending", "other"), Status.SKIPPED)
# By `status` and `rawStatus`: CTRF has no word for these, and some reporters file a breakdown under "other".
_FINER = {("skipped", "not_run"): Status.NOT_RUN, ("other", "unverifiable"): Status.UNVERIFIABLE}
_FINER |= {("failed", raw): Status.ERROR for raw in ("error", "broken")}
_FINER |= {("other", raw): Status.ERROR for raw in ("error", "broken", "failed", "timedout")}
_RUN_FIELDS = {
    "branchName": "branch",
    "commit": "commit",
    "testEnvironment": "environment",
    "buildId": "build",
    "buildNumber": "build",
    "buildUrl": "build_url",
    "repositoryUrl": "repository_url",
}


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    results = as_dict(report, "results")
    parts = sum(key in results for key in ("tool", "summary", "tests"))
    return report.get("reportFormat") == "CTRF" or parts > 1


def read(document: Document) -> Run:
    results = as_dict(document.data.get("results"))
    summary, environment = as_dict(results, "summary"), as_dict(results, "environment")
    run = checked_run(
        [_test(case) for case in as_dicts(results.get("tests"))],
        _info(document.data, summary, environment),
        document.label,
        claims_tests=as_int(summary.get("tests")) > 0,
        claims_failure=as_int(summary.get("failed")) > 0,
    )
    run.properties = {key: value for key, value in environment.items() if key not in _RUN_FIELDS} or None
    return run


def _info(report: JsonObject, summary: JsonObject, environment: JsonObject) -> RunInfo:
    started, stopped = parse_datetime(summary.get("start")), parse_datetime(summary.get("stop"))
    info = RunInfo(started=started or parse_datetime(report.get("timestamp")), duration=elapsed(started, stopped))
    if run_id := as_text(report.get("runId")):  # Not `reportId`, which differs between the shards of a run.
        info.id, info.id_from = run_id, "source"
    for key, field in _RUN_FIELDS.items():
        if value := as_text(environment.get(key)):
            setattr(info, field, value)
    return info


def _status(case: JsonObject) -> Status | None:
    word = as_text(case.get("status"))
    return _FINER.get((word, as_text(case.get("rawStatus")).lower())) or status_of(word, _STATUSES)


def _test(case: JsonObject) -> TestResult | None:
    status = _status(case)
    if status is None:
        return None
    test = _attempt(case, status)
    test.name, test.file = name_of(case.get("name")), relative_path(as_text(case.get("filePath")))
    test.suite = suite_of(*as_texts(case.get("suite"))) or test.file
    test.variant = ", ".join(as_texts([case.get("browser"), case.get("device")]))
    test.line, test.started = as_int(case.get("line")) or None, parse_datetime(case.get("start"))
    test.tags = tuple(tag.removeprefix("@") for tag in as_texts(case.get("tags")))
    test.parameters = as_dict(case, "parameters") or None
    test.steps = tuple(
        Step(as_text(step.get("name")), _status(step) or Status.PASSED) for step in as_dicts(case.get("steps"))
    )
    extra: dict[str, Json] = {**as_dict(case, "labels"), **as_dict(case, "extra")}
    test.expected, test.actual = extra.pop("expected", None), extra.pop("actual", None)
    test.error_type = as_text(extra.pop("errorType", "")) or test.error_type
    test.properties = {key: value for key, value in extra.items() if value not in ([], {}, None)} or None
    _add_attempts(test, case)
    return test


def _add_attempts(test: TestResult, case: JsonObject) -> None:
    retries = as_int(case.get("retries"))
    earlier = [_attempt(attempt, _status(attempt) or Status.FAILED) for attempt in as_dicts(case.get("retryAttempts"))]
    # Some reporters list the last attempt too, which the test itself already holds.
    if earlier and earlier[-1].status is test.status and len(earlier) != retries:
        lists_last = len(earlier) > retries > 0 or test.status is Status.PASSED
        earlier = earlier[:-1] if lists_last else earlier
    with_attempts(test, earlier)
    if not earlier and (test.status in FAILING or case.get("flaky") is not False):
        test.attempts = unrecorded_attempts(retries)
    retried = any(attempt.status in FAILING for attempt in test.attempts)
    test.flaky = test.status is Status.PASSED and (retried or case.get("flaky") is True)


def _attempt(case: JsonObject, status: Status) -> TestResult:
    message = as_text(case.get("message"))
    attachments = [
        Attachment(as_text(file.get("name")), as_text(file.get("contentType")), path=as_text(file.get("path")))
        for file in as_dicts(case.get("attachments"))
    ]
    if screenshot := as_text(case.get("screenshot")):
        attachments.append(embedded_attachment("screenshot", "image/png", screenshot.rpartition("base64,")[2]))
    return TestResult(
        name="",
        status=status,
        duration=parse_milliseconds(case.get("duration")),
        message=message,
        trace=paragraphs((as_text(case.get("trace")), as_text(case.get("snippet")))),
        error_type=error_type_from(message) if message else "",
        output=_lines(case.get("stdout")),
        error_output=_lines(case.get("stderr")),
        attachments=tuple(attachments),
    )


def _lines(stream: object) -> str:
    """Lines by the specification, though some reporters write chunks that end in their own newline."""
    return "\n".join(as_text(line).removesuffix("\n") for line in as_list(stream))
