"""The facts that every stage shares: what the runner said."""

from testledger.model.results import (
    FAILING,
    MASK,
    Attachment,
    Attempt,
    Check,
    Json,
    Request,
    Response,
    Status,
    Step,
    TestResult,
)
from testledger.model.run import FailureKind, MaskedRun, Run, RunInfo, Stream, Totals, Upload, Verdict

__all__ = [
    "FAILING",
    "MASK",
    "Attachment",
    "Attempt",
    "Check",
    "FailureKind",
    "Json",
    "MaskedRun",
    "Request",
    "Response",
    "Run",
    "RunInfo",
    "Status",
    "Step",
    "Stream",
    "TestResult",
    "Totals",
    "Upload",
    "Verdict",
]
