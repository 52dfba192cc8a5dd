"""A run in the Common Test Report Format, whose schema allows no null and no key of our own outside `extra`."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec

from testledger.exports import entries, full_name
from testledger.model import Attachment, Attempt, Check, MaskedRun, RunInfo, Status, Step, TestResult
from testledger.version import __version__

SPEC_VERSION = "0.5.0"

_STATUSES = {
    Status.PASSED: "passed",
    Status.FAILED: "failed",
    Status.ERROR: "failed",
    Status.SKIPPED: "skipped",
    Status.NOT_RUN: "skipped",
    Status.UNVERIFIABLE: "other",
}


def document(run: MaskedRun) -> bytes:
    tests = entries(run)
    results = {
        "tool": {"name": "testledger", "version": __version__},
        "summary": _summary(tests, run.info),
        **_stated(environment=_environment(run.info)),
        "tests": [_test(test) for test in tests],
    }
    report = {"reportFormat": "CTRF", "specVersion": SPEC_VERSION, "generatedBy": "testledger", "results": results}
    return msgspec.json.format(msgspec.json.encode(report)) + b"\n"


def _stated(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "", (), [], {})}


def _milliseconds(seconds: float | None) -> int:
    return round((seconds or 0) * 1000)


def _epoch(moment: datetime | None) -> int | None:
    return _milliseconds(moment.timestamp()) if moment else None


def _summary(tests: Sequence[TestResult], info: RunInfo) -> dict[str, int]:
    counts = Counter(_STATUSES[test.status] for test in tests)
    start = _epoch(info.started) or 0
    return {
        "tests": len(tests),
        **{status: counts[status] for status in ("passed", "failed", "skipped", "pending", "other")},
        "flaky": sum(test.flaky and test.status is Status.PASSED for test in tests),
        "start": start,
        "stop": start + _milliseconds(info.duration or sum(test.duration or 0 for test in tests)),
    }


def _environment(info: RunInfo) -> dict[str, Any]:
    return _stated(
        buildId=info.build,
        buildNumber=int(info.build) if info.build and info.build.isdecimal() and len(info.build) < 16 else None,
        buildUrl=info.build_url,
        repositoryUrl=info.repository_url,
        commit=info.commit,
        branchName=info.branch,
        testEnvironment=info.environment,
    )


def _test(test: TestResult) -> dict[str, Any]:
    status = _STATUSES[test.status]
    steps: tuple[Step | Check, ...] = (*test.steps, *test.checks)
    return _stated(
        name=full_name(test),
        status=status,
        rawStatus=test.status if test.status != status else None,
        duration=_milliseconds(test.duration),
        start=_epoch(test.started),
        suite=test.suite and test.suite.split(" > "),
        filePath=test.file,
        line=test.line,
        message=test.message,
        trace=test.trace,
        tags=test.tags,
        parameters=test.parameters,
        flaky=test.flaky or None,
        retries=len(test.attempts) or None,
        retryAttempts=[_attempt(number, attempt) for number, attempt in enumerate(test.attempts, start=1)],
        stdout=_lines(test.output),
        stderr=_lines(test.error_output),
        steps=[{"name": step.name, "status": _STATUSES[step.status]} for step in steps],
        screenshot=_screenshot(test.attachments),
        extra={**(test.properties or {}), **_stated(errorType=test.error_type), **_compared(test)},
    )


def _compared(test: TestResult) -> dict[str, Any]:
    """An empty string or list is a value here."""
    return {key: value for key, value in (("expected", test.expected), ("actual", test.actual)) if value is not None}


def _attempt(number: int, attempt: Attempt) -> dict[str, Any]:
    return _stated(
        attempt=number,
        status=_STATUSES[attempt.status],
        duration=_milliseconds(attempt.duration),
        message=attempt.message,
        trace=attempt.trace,
        stdout=_lines(attempt.output),
    )


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _screenshot(attachments: Sequence[Attachment]) -> bytes | None:
    """The one attachment that CTRF can embed; its others are paths, and ours are not files."""
    return next((each.data for each in attachments if each.data and each.media_type.startswith("image/")), None)
