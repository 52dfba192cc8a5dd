"""Common Test Report Format, read leniently: real reporters stray from its schema."""

from testledger.model import FAILING, Attachment, Json, Run, RunInfo, Status, Step, TestResult
from testledger.readers.document import Document
from testledger.readers.failure_text import error_type_from, paragraphs
from testledger.readers.json_results import (
    assembled,
    embedded,
    name_of,
    status_of,
    suite_of,
    unrecorded_attempts,
    with_attempts,
)
from testledger.readers.loose import Fields, fields, listed, objects, text, texts, whole
from testledger.readers.values import elapsed, milliseconds, moment, relative_path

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
    report = fields(document.data)
    results = fields(report, "results")
    parts = sum(key in results for key in ("tool", "summary", "tests"))
    return report.get("reportFormat") == "CTRF" or parts > 1


def read(document: Document) -> Run:
    results = fields(document.data.get("results"))
    summary, environment = fields(results, "summary"), fields(results, "environment")
    run = assembled(
        [_test(case) for case in objects(results.get("tests"))],
        _info(document.data, summary, environment),
        document.label,
        claims_tests=whole(summary.get("tests")) > 0,
        claims_failure=whole(summary.get("failed")) > 0,
    )
    run.properties = {key: value for key, value in environment.items() if key not in _RUN_FIELDS} or None
    return run


def _info(report: Fields, summary: Fields, environment: Fields) -> RunInfo:
    started, stopped = moment(summary.get("start")), moment(summary.get("stop"))
    info = RunInfo(started=started or moment(report.get("timestamp")), duration=elapsed(started, stopped))
    if run_id := text(report.get("runId")):  # Not `reportId`, which differs between the shards of a run.
        info.id, info.id_from = run_id, "source"
    for key, field in _RUN_FIELDS.items():
        if value := text(environment.get(key)):
            setattr(info, field, value)
    return info


def _status(case: Fields) -> Status | None:
    word = text(case.get("status"))
    return _FINER.get((word, text(case.get("rawStatus")).lower())) or status_of(word, _STATUSES)


def _test(case: Fields) -> TestResult | None:
    status = _status(case)
    if status is None:
        return None
    test = _try(case, status)
    test.name, test.file = name_of(case.get("name")), relative_path(text(case.get("filePath")))
    test.suite = suite_of(*texts(case.get("suite"))) or test.file
    test.variant = ", ".join(texts([case.get("browser"), case.get("device")]))
    test.line, test.started = whole(case.get("line")) or None, moment(case.get("start"))
    test.tags = tuple(tag.removeprefix("@") for tag in texts(case.get("tags")))
    test.parameters = fields(case, "parameters") or None
    test.steps = tuple(
        Step(text(step.get("name")), _status(step) or Status.PASSED) for step in objects(case.get("steps"))
    )
    extra: dict[str, Json] = {**fields(case, "labels"), **fields(case, "extra")}
    test.expected, test.actual = extra.pop("expected", None), extra.pop("actual", None)
    test.error_type = text(extra.pop("errorType", "")) or test.error_type
    test.properties = {key: value for key, value in extra.items() if value not in ([], {}, None)} or None
    _add_attempts(test, case)
    return test


def _add_attempts(test: TestResult, case: Fields) -> None:
    retries = whole(case.get("retries"))
    earlier = [_try(attempt, _status(attempt) or Status.FAILED) for attempt in objects(case.get("retryAttempts"))]
    # Some reporters list the last attempt too, which the test itself already holds.
    if earlier and earlier[-1].status is test.status and len(earlier) != retries:
        lists_last = len(earlier) > retries > 0 or test.status is Status.PASSED
        earlier = earlier[:-1] if lists_last else earlier
    with_attempts(test, earlier)
    if not earlier and (test.status in FAILING or case.get("flaky") is not False):
        test.attempts = unrecorded_attempts(retries)
    retried = any(attempt.status in FAILING for attempt in test.attempts)
    test.flaky = test.status is Status.PASSED and (retried or case.get("flaky") is True)


def _try(case: Fields, status: Status) -> TestResult:
    message = text(case.get("message"))
    attachments = [
        Attachment(text(file.get("name")), text(file.get("contentType")), path=text(file.get("path")))
        for file in objects(case.get("attachments"))
    ]
    if screenshot := text(case.get("screenshot")):
        attachments.append(embedded("screenshot", "image/png", screenshot.rpartition("base64,")[2]))
    return TestResult(
        name="",
        status=status,
        duration=milliseconds(case.get("duration")),
        message=message,
        trace=paragraphs((text(case.get("trace")), text(case.get("snippet")))),
        error_type=error_type_from(message) if message else "",
        output=_lines(case.get("stdout")),
        error_output=_lines(case.get("stderr")),
        attachments=tuple(attachments),
    )


def _lines(stream: object) -> str:
    """Lines by the specification, though some reporters write chunks that end in their own newline."""
    return "\n".join(text(line).removesuffix("\n") for line in listed(stream))
