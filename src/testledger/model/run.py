"""A run: its tests, and where and when they ran."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, Literal, NamedTuple, NewType, Self

from msgspec import Struct, field

from testledger.model.results import Attachment, Attempt, Fact, Json, Status, Step, TestResult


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
    """What is known about a run apart from its results.

    A field added here is read from run.json, masked, stored and merged with no further code.
    """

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
    tag: str | None = None
    target_branch: str | None = None  # What its pull request is to be merged into.
    default_branch: str | None = None  # As the CI host states it.
    workflow: str | None = None  # Tells apart jobs of one name that belong to different pipelines.
    job_id: int | None = None  # Rises with each try of a job, on hosts that do not count attempts.
    source_folder: str | None = None  # Where the runner ran, from the repository's root.
    added: datetime | None = None  # When it reached the archive.


class Stream(Struct, frozen=True, order=True, gc=False):
    """The runs of one kind, environment and branch. An unstated kind or environment is empty."""

    kind: str
    environment: str
    branch: str


def short_branch(branch: str) -> str:
    return branch.removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix("origin/")


def stream_of(info: RunInfo, default_branch: str) -> Stream:
    """Tags and pull requests have streams of their own, since a fork's branch may be named like one of ours."""
    branch = short_branch(info.branch) if info.branch else default_branch
    if info.pull_request:
        branch = f"pull request {info.pull_request}"
    elif info.tag:
        branch = f"tag {info.tag}"
    return Stream(info.kind or "", info.environment or "", branch)


def default_branch_of(runs: Sequence[RunInfo], setting: str | None) -> str:
    """The setting, else what the CI host last said, else main or master, else the first branch stored."""
    if stated := setting or next((info.default_branch for info in reversed(runs) if info.default_branch), None):
        return short_branch(stated)
    pushed = [short_branch(info.branch) for info in runs if info.branch and not (info.pull_request or info.tag)]
    targets = [short_branch(info.target_branch) for info in runs if info.target_branch]
    usual = next((name for name in ("main", "master") if name in pushed), None)
    return usual or next(iter(pushed or targets), "")


class RunOrder(NamedTuple):
    """Sorts runs from the oldest to the latest."""

    started: datetime
    build: tuple[int, ...]
    attempt: int
    added: datetime
    id: str


_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


@lru_cache(maxsize=4096)
def numbers_in(label: str | None) -> tuple[int, ...]:
    """For ordering labels such as build numbers, in which 9 comes before 10."""
    return tuple(map(int, re.findall(r"[0-9]{1,30}", label))) if label else ()


def run_order(info: RunInfo, now: datetime) -> RunOrder:
    """A run cannot have started after it was added, so a wrong clock does not keep it the latest."""
    started = info.started or _LONG_AGO
    if info.added:
        started = min(started, info.added)
    elif started > now:
        started = _LONG_AGO
    return RunOrder(started, numbers_in(info.build), info.attempt or 0, info.added or _LONG_AGO, info.id)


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
    stopped_early: bool = False  # The runner says that it stopped before its last test, as after `pytest -x`.


def attachments_of(run: Run) -> Iterator[Attachment]:
    """Those of its tests, their earlier attempts and their steps at any depth."""
    for test in run.tests:
        if test.attachments or test.steps or test.attempts:
            yield from _held_by((test, *test.attempts))


def _held_by(holders: Iterable[TestResult | Attempt | Step]) -> Iterator[Attachment]:
    for holder in holders:
        yield from holder.attachments
        if holder.steps:
            yield from _held_by(holder.steps)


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
