"""One test's result and its evidence. Durations are seconds. Field names are keys of the JSON contract."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

Json = Any
"""Text, or any JSON value."""

MASK = "[masked]"
"""What stands where a secret was."""


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    UNVERIFIABLE = "unverifiable"
    NOT_RUN = "not_run"


FAILING = frozenset({Status.FAILED, Status.ERROR})


class Fact(Struct, omit_defaults=True, gc=False):
    """Facts form a tree, so the cycle collector need not visit the million of them in a large run."""


class Attachment(Fact):
    """Text is held in `text`, an image or other binary in `data`. With neither, only its name is known."""

    name: str
    media_type: str = ""
    path: str = ""  # Where the results say it is; emptied once it is loaded.
    text: str = ""
    data: bytes | None = None
    digest: str = ""  # SHA-256 of `data`, under which the archive keeps it.
    size: int | None = None
    absent_because: str = ""


class Check(Fact):
    """One assertion."""

    name: str
    status: Status
    message: str = ""
    subject: str = ""  # The checked field, such as `body.user.name`.
    expected: Json = None
    actual: Json = None


class Request(Fact):
    method: str = ""
    url: str = ""
    headers: dict[str, str] | None = None  # The values of a repeated header are joined by newlines.
    body: Json = None


class Response(Fact):
    status: int | None = None
    reason: str = ""
    headers: dict[str, str] | None = None
    body: Json = None
    duration: float | None = None


class Step(Fact):
    name: str
    status: Status
    duration: float | None = None
    message: str = ""
    trace: str = ""
    output: str = ""
    retries: int = 0  # Failed tries before the one recorded.
    prose: str = ""  # In a flow, the Markdown between the step before and this one.
    source: str = ""  # In a flow, the step as its author wrote it.
    parameters: dict[str, Json] | None = None
    request: Request | None = None
    response: Response | None = None
    checks: tuple[Check, ...] = ()
    steps: tuple[Step, ...] = ()
    attachments: tuple[Attachment, ...] = ()


class Attempt(Fact):
    """A try before the last one; the test itself holds the last."""

    status: Status
    duration: float | None = None
    message: str = ""
    trace: str = ""
    error_type: str = ""
    output: str = ""
    steps: tuple[Step, ...] = ()
    attachments: tuple[Attachment, ...] = ()


class TestResult(Fact):
    name: str
    status: Status
    suite: str = ""  # The class, file or describe path; levels are joined by " > ".
    duration: float | None = None
    id: str = ""  # Left empty by readers, unless the source states a stable one.
    file: str = ""
    variant: str = ""  # What tells equal names apart: a browser project, an iteration.
    module: str = ""  # Only where the source states one, as a flow's top folder does.
    version: str | None = None
    flaky: bool = False  # Passed on a retry.
    message: str = ""  # Why it failed or was skipped.
    trace: str = ""
    error_type: str = ""
    output: str = ""
    error_output: str = ""
    line: int | None = None
    started: datetime | None = None
    expected: Json = None
    actual: Json = None
    description: str = ""  # Markdown.
    closing: str = ""  # In a flow, the Markdown after the last step.
    tags: tuple[str, ...] = ()
    parameters: dict[str, Json] | None = None
    properties: dict[str, Json] | None = None
    request: Request | None = None
    response: Response | None = None
    checks: tuple[Check, ...] = ()
    steps: tuple[Step, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    passed_on_rerun: bool = False  # Failed in an earlier attempt of its CI job, which `attempts` then holds.
    load_error: bool = False  # No test, but a file or suite that failed to load or set up. It is absent once it loads.
    qualifier: str = ""  # Such as a target framework. It joins the variant only if another test has the same id.
