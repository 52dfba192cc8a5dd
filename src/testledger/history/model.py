"""What history concludes. All of it is derived when reading, so better rules also improve old runs."""

import zlib
from datetime import date, datetime
from functools import cached_property
from typing import Literal

from msgspec import Struct, msgpack

from testledger.model import FailureKind, RunInfo, Stream, Totals, Verdict

Marks = str
"""One letter a run, oldest first: p passed, r passed on retry, f failed or error, s skipped, u unverifiable,
n not run, and "-" for absent."""

BugState = Literal["open", "reopened", "fixed", "gone"]


class RunRef(Struct, frozen=True, array_like=True, gc=False):
    id: str
    label: str
    started: datetime
    commit: str | None


class KnownLabel(Struct, frozen=True, gc=False):
    url: str | None
    owner: str | None
    expires: date | None


class Cause(Struct, array_like=True, gc=False):
    """The failures of one run that share a cause, judged from that run's past only."""

    id: str  # On the default branch, the id of its bug.
    title: str
    kind: FailureKind
    reason: str
    tests: list[str]
    first_bad: RunRef  # Where its present spell began; the run itself when the cause is new.
    last_good: RunRef | None
    known: KnownLabel | None = None
    on_baseline: bool = False  # Whether it was already open on the default branch.


class Sample(Struct, gc=False):
    """How many tests there are, and the ids of the first few."""

    count: int = 0
    ids: list[str] = []


class Changes(Struct, gc=False):
    """Against `baseline`: the stream's earlier runs. A side branch takes the default branch's of that time."""

    baseline: RunRef
    newly_failing: list[str]
    still_failing: dict[str, RunRef]  # Since when.
    fixed: list[str]
    new: Sample
    missing: Sample


class ModuleTotals(Struct, array_like=True, gc=False):
    total: int
    passed: int
    failed: int
    flaky: int
    duration: float


class Findings(Struct, gc=False):
    """All that names a run's tests. It is most of a history, yet few runs' are read in a build, so it is packed."""

    changes: Changes | None
    causes: list[Cause]
    recent: dict[str, Marks]

    def packed(self) -> bytes:
        return zlib.compress(msgpack.encode(self), level=1)


class JudgedRun(Struct, dict=True):
    """Never depends on a later run."""

    info: RunInfo
    ref: RunRef
    stream: Stream
    on_default_branch: bool
    totals: Totals
    duration: float | None  # Wall time where stated, else the sum of its tests' times.
    verdict: Verdict
    reason: str
    partial: bool
    previous: RunRef | None  # In its stream.
    modules: dict[str, ModuleTotals]
    packed_findings: bytes

    @cached_property
    def _findings(self) -> Findings:
        return msgpack.decode(zlib.decompress(self.packed_findings), type=Findings)

    @property
    def changes(self) -> Changes | None:
        """None without a past to compare with."""
        return self._findings.changes

    @property
    def causes(self) -> list[Cause]:
        """Every failure is in exactly one. Feature bugs first, then the new, then the large."""
        return self._findings.causes

    @property
    def recent(self) -> dict[str, Marks]:
        """Up to ten runs ending with this one, for tests that fail or retry now, failed last time or twice in them."""
        return self._findings.recent

    @property
    def is_complete(self) -> bool:
        """Only such a run can fix a bug or move a trend."""
        return not self.partial and self.verdict not in (Verdict.CRASHED, Verdict.EMPTY)


class BugEvent(Struct, array_like=True, gc=False):
    state: BugState  # The state it entered.
    run: RunRef


class Bug(Struct, gc=False):
    """One cause, followed through a stream of the default branch."""

    id: str
    stream: Stream
    title: str
    kind: FailureKind
    reason: str
    state: BugState
    tests: list[str]
    modules: list[str]
    first_seen: RunRef
    last_seen: RunRef
    last_good: RunRef | None  # These two bracket the start of its latest spell.
    first_bad: RunRef
    seen_in: int  # How many runs.
    events: list[BugEvent]
    seconds_to_fix: float | None  # Of its latest spell, once fixed.
    example_test: str  # With the next three, from its latest failure, shortened.
    example_file: str
    example_message: str
    example_trace: str
    known: KnownLabel | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "reopened")


class FlakyTest(Struct, gc=False):
    id: str
    name: str
    module: str
    reason: str
    runs_spoiled: int
    marks: Marks


class Slowdown(Struct, gc=False):
    """A lasting step in the duration of a test or, when `test_id` is None, of a module."""

    name: str
    module: str
    test_id: str | None
    before: float
    after: float
    since: RunRef
    reason: str
    durations: list[float]  # Oldest first.


class TestTrack(Struct, gc=False):
    """One test over the stream's window."""

    id: str
    name: str
    suite: str
    file: str
    module: str
    marks: Marks  # One for each run of the window.
    now: str  # One mark: in the stream's latest run, or "n" when stale.
    stale: bool  # Edited since its last result.
    version: str | None
    duration: float | None


class PendingCheck(Struct, gc=False):
    """An unverifiable test of the stream's latest run, pending manual verification."""

    id: str
    name: str
    module: str
    message: str


class StreamHealth(Struct, gc=False):
    """Where a stream stands now. A side branch has only its `window`."""

    stream: Stream
    window: list[JudgedRun]  # Its last 30 runs, oldest first.
    tests: list[TestTrack]
    flaky: list[FlakyTest]  # Most runs spoiled first.
    slower: list[Slowdown]  # Most time lost first.
    pending: list[PendingCheck]


class Figures(Struct, gc=False):
    """A period's figures. None is unknown, not zero."""

    runs: int
    pass_rate: float | None
    open_bugs: int | None
    flaky_tests: int | None
    duration: float | None  # Of a usual complete run, summed over the streams.
    suite_size: int | None


class Headline(Struct, gc=False):
    trend: Literal["worse", "better", "steady", "unknown"]
    failing: bool  # Whether anything fails or has crashed right now.
    text: str  # "Worse since 9 Dec: checkout, 8 tests, one cause"
    reason: str
    bug_id: str | None  # The bug behind it, if one is.
    start: datetime
    end: datetime
    now: Figures
    before: Figures  # The period of equal length before `start`.
