"""A run: its tests, and where and when they ran."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NewType, Self

from msgspec import Struct, field

from testledger.model.results import Fact, Json, Status, TestResult


class Verdict(StrEnum):
    """In order of precedence."""

    CRASHED = "crashed"
    FEATURE_BUG = "feature_bug"
    ENVIRONMENT_ERROR = "environment_error"
    FLAKY = "flaky"
    EMPTY = "empty"
    PASSED = "passed"


FailureKind = Literal["feature_bug", "environment_error", "flaky"]


class RunInfo(Fact):
    """What is known about a run apart from its results."""

    id: str = ""
    id_from: Literal["flag", "source", "content"] = "content"
    started: datetime | None = None  # With a zone. Always known once the inputs are collected.
    start_is_guessed: bool = False  # Taken from a file's modification time or the clock.
    duration: float | None = None  # Wall time, where stated.
    branch: str | None = None
    commit: str | None = None
    environment: str | None = None
    kind: str | None = None
    trigger: str | None = None
    view: str | None = None
    build: str | None = None
    build_url: str | None = None
    job: str | None = None
    attempt: int | None = None  # From 1.
    shard: str | None = None
    pull_request: str | None = None
    pull_request_url: str | None = None
    repository_url: str | None = None


class Upload(Fact):
    """Where a run's report was sent."""

    at: datetime
    path: str = ""
    url: str = ""
    target: str = "sharepoint"
    covers: str = ""  # A digest of the parts that the report had. Empty when the runner itself sent it.


class Run(Fact):
    tests: list[TestResult] = field(default_factory=list)
    info: RunInfo = field(default_factory=RunInfo)
    crashed: str | None = None  # The reason.
    stated_verdict: FailureKind | None = None
    formats: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()  # Repairs made and things left out, as sentences.
    properties: dict[str, Json] | None = None
    output: str = ""  # Logs that belong to no one test.
    uploads: tuple[Upload, ...] = ()
    parts: int = 1  # How many jobs added to it.
    masked: int = 0


# A run that has been through masking, with its ids settled. Only these reach the archive or a page.
if TYPE_CHECKING:
    # What NewType means, spelled out: mypy crashes on a NewType of a struct.
    class MaskedRun(Run):
        def __init__(self, run: Run) -> None: ...

else:
    MaskedRun = NewType("MaskedRun", Run)


class Totals(Struct, frozen=True, gc=False):
    """`failed` includes errors; `flaky` counts passes on retry, which are in `passed` too."""

    total: int = 0
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    unverifiable: int = 0
    not_run: int = 0
    flaky: int = 0

    @classmethod
    def of(cls, tests: Sequence[TestResult]) -> Self:
        count = Counter(map(attrgetter("status"), tests))
        return cls(
            total=len(tests),
            passed=count[Status.PASSED],
            failed=count[Status.FAILED] + count[Status.ERROR],
            skipped=count[Status.SKIPPED],
            unverifiable=count[Status.UNVERIFIABLE],
            not_run=count[Status.NOT_RUN],
            flaky=sum(test.status is Status.PASSED for test in filter(attrgetter("flaky"), tests)),
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))

    @property
    def pass_rate(self) -> float | None:
        judged = self.passed + self.failed
        return self.passed / judged if judged else None
