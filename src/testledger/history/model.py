"""What history concludes. All of it is derived when reading, so better rules also improve old runs."""

from array import array
from collections.abc import Iterable
from compression import zstd
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property
from typing import Literal

from msgspec import Struct, msgpack

from testledger.model import FailureKind, RunInfo, Stream, Totals, Verdict


class Mark(StrEnum):
    """How one test fared in one run, from the best outcome to the worst. Each is one letter, so many make a string."""

    ABSENT = "-"
    SKIPPED = "s"
    NOT_RUN = "n"
    UNVERIFIABLE = "u"
    PASSED = "p"
    RETRIED = "r"  # Passed, but not at the first try.
    FAILED = "f"


type Marks = str
"""A mark for each run of one test, oldest first, or for each test of one run, by the test's number."""

PASSES = Mark.PASSED + Mark.RETRIED
BugState = Literal["open", "reopened", "fixed", "gone"]
OPEN_STATES = ("open", "reopened")
KIND_ORDER: dict[FailureKind, int] = {"feature_bug": 0, "environment_error": 1, "flaky": 2}


class RunRef(Struct, frozen=True, array_like=True, gc=False):
    id: str
    label: str
    started: datetime
    commit: str | None
    build_id: str


class KnownLabel(Struct, frozen=True, gc=False):
    url: str | None
    owner: str | None
    expires: date | None
    note: str | None

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today


class TestInfo(Struct, array_like=True, gc=False):
    """A test across all runs and environments, as it was last named."""

    id: str
    name: str
    variant: str
    suite: str
    file: str
    module: str
    load_error: bool = False
    source_folder: str | None = None

    @property
    def full_name(self) -> str:
        return f"{self.name} [{self.variant}]" if self.variant else self.name


class Onset(Struct, frozen=True, array_like=True, gc=False):
    first_bad: RunRef
    last_good: RunRef | None


class Cause(Struct, array_like=True, gc=False):
    """The failures of one run that have one signature and belong to one bug."""

    id: str
    title: str
    kind: FailureKind
    reason: str
    tests: list[str]
    first_bad: RunRef  # Where its earliest test began to fail; the run itself when the cause is new.
    last_good: RunRef | None
    known: KnownLabel | None = None
    later_onsets: dict[str, Onset] = {}  # Of the tests that began to fail at another time.


class RunBug(Struct, array_like=True, gc=False):
    """The failures of one run that are taken for one bug."""

    id: str | None  # None unless the bug is on a tracked branch, as only those have a page.
    title: str
    kind: FailureKind
    is_new: bool  # Whether it began, or came back, in this run's build.
    causes: list[Cause]

    @property
    def tests(self) -> list[str]:
        return [*cause.tests for cause in self.causes]


class Sample(Struct, gc=False):
    """How many tests there are, and the ids of the first few."""

    count: int = 0
    ids: list[str] = []


class Changes(Struct, gc=False):
    """Against the baseline: the stream's earlier builds or, for a side branch, those of the branch it will join."""

    baseline: RunRef
    newly_failing: list[str]
    still_failing: dict[str, RunRef]  # Since when.
    already_failing: list[str]  # Those of `still_failing` that failed on the baseline with the same cause.
    fixed: list[str]
    new: Sample
    missing: Sample
    checked_before: int  # How many tests passed, failed or were unverifiable.
    checked_now: int  # With the other shards of its build.


class ModuleTotals(Struct, array_like=True, gc=False):
    total: int
    passed: int
    failed: int
    flaky: int
    duration: float
    environment_errors: int = 0  # These two are counted in `failed` too.
    flaky_failures: int = 0


class FailureNote(Struct, array_like=True, gc=False):
    message: str  # Its beginning.
    bug_id: str | None  # As its run saw it; `History.bug_of` says where it belongs today.


class Findings(Struct, gc=False):
    """All that names a run's tests. It is most of a history and is seldom read, so it is kept packed."""

    changes: Changes | None
    bugs: list[RunBug]
    recent: dict[str, Marks]
    failures: dict[int, FailureNote]


class Outcomes(Struct, array_like=True, gc=False):
    """Every result of a run, by the test's number."""

    marks: Marks
    packed_seconds: bytes

    @property
    def seconds(self) -> array[float]:
        """As long as `marks`, with NaN where the duration is unknown."""
        return array("f", self.packed_seconds)


def grouped[Key, Value](entries: Iterable[tuple[Key, Value]]) -> dict[Key, list[Value]]:
    found: dict[Key, list[Value]] = {}
    for key, value in entries:
        found.setdefault(key, []).append(value)
    return found


def pack(value: object) -> bytes:
    return zstd.compress(msgpack.encode(value), level=1)


def unpack[Value](packed: bytes, kind: type[Value]) -> Value:
    return msgpack.decode(zstd.decompress(packed), type=kind)


class JudgedRun(Struct, dict=True):
    """Depends on its own build and those before it, never on a later one."""

    info: RunInfo
    ref: RunRef
    stream: Stream
    tracked: bool  # Whether its branch has bugs and trends.
    replaced: bool  # By a later attempt of its job. It is then only evidence, and counts towards nothing.
    totals: Totals
    duration: float | None  # Wall time where stated, else the sum of its tests' times.
    verdict: Verdict
    reason: str
    partial: bool
    left_unchecked: str  # Why tests may not have had their turn, such as "a file did not load"; else empty.
    previous: RunRef | None  # In its stream.
    modules: dict[str, ModuleTotals]
    packed_findings: bytes
    packed_outcomes: bytes

    @cached_property
    def _findings(self) -> Findings:
        return unpack(self.packed_findings, Findings)

    @property
    def build_id(self) -> str:
        return self.ref.build_id

    @property
    def changes(self) -> Changes | None:
        """None without a past to compare with."""
        return self._findings.changes

    @property
    def bugs(self) -> list[RunBug]:
        """Every failure is in exactly one. Feature bugs come first, then the new, then the large."""
        return self._findings.bugs

    @cached_property
    def causes(self) -> list[Cause]:
        """Those of all its bugs, feature bugs first."""
        return sorted([*bug.causes for bug in self.bugs], key=lambda cause: KIND_ORDER[cause.kind])

    @property
    def recent(self) -> dict[str, Marks]:
        """Up to ten runs ending with this one, for tests that fail or retry now, failed last time or twice in them."""
        return self._findings.recent

    @property
    def failures(self) -> dict[int, FailureNote]:
        """By the test's number."""
        return self._findings.failures

    @property
    def outcomes(self) -> Outcomes:
        """Unpacked at each use, since a long history's would not fit in memory together."""
        return unpack(self.packed_outcomes, Outcomes)

    @property
    def is_complete(self) -> bool:
        """Only such a run can fix a bug or move a trend."""
        return not self.partial and self.verdict not in (Verdict.CRASHED, Verdict.EMPTY)


class BugChange(Struct, array_like=True, gc=False):
    bug_id: str
    state: BugState  # The state that it entered.


class JudgedBuild(Struct, gc=False):
    """The runs of one commit on one branch, tag or pull request."""

    id: str
    label: str
    commit: str | None
    branch: str  # As its streams name it: "main", "pull request 12" or "tag v1.4".
    tag: str | None  # A tag's build is a release.
    tracked: bool
    started: datetime
    verdict: Verdict  # The worst of the runs that count.
    reason: str
    totals: Totals  # Each test once, with its worst outcome in any environment.
    duration: float | None  # Of its longest run.
    all_runs: list[JudgedRun]  # Oldest first, with the attempts that were replaced.
    damaged: int  # How many more of its runs could not be read.
    unlabelled_matrix: bool  # Whether runs of one job and attempt have the same tests.
    bug_changes: list[BugChange]
    flaky_tests: int  # On its branch after it, each counted once.

    @property
    def runs(self) -> list[JudgedRun]:
        """Those that count."""
        return [run for run in self.all_runs if not run.replaced]

    @property
    def is_complete(self) -> bool:
        return not self.damaged and all(run.is_complete for run in self.runs)


class BugEvent(Struct, array_like=True, gc=False):
    state: BugState  # The state that it entered.
    run: RunRef
    last_good: RunRef | None = None  # When it opened or reopened.


class Example(Struct, array_like=True, gc=False):
    """A cause's latest failure, shortened."""

    run: RunRef
    test_id: str
    file: str
    message: str
    trace: str


class BugCause(Struct, gc=False):
    title: str
    kind: FailureKind
    tests: list[str]  # Those of `Bug.tests` that have this cause.
    example: Example


class Bug(Struct, gc=False):
    """One thing that went wrong on one tracked branch, in however many environments, tests and wordings.

    While it is open, `tests`, `modules` and `streams` are those that fail now. Once it is closed, they are all
    those that failed since it last opened.
    """

    id: str
    branch: str
    title: str
    kind: FailureKind
    reason: str
    state: BugState
    tests: list[str]
    unchecked: list[str]  # Failed when they last ran, and have been skipped, absent or failing otherwise since.
    recovered: list[str]  # Failed since it last opened, and pass again.
    modules: list[str]  # The one with most tests first.
    streams: list[Stream]
    passing_streams: list[Stream]  # Streams of its branch in which its tests run and pass.
    causes: list[BugCause]  # The one with most tests first.
    owners: list[str]
    first_seen: RunRef
    last_seen: RunRef
    last_good: RunRef | None  # These two are the commit range of its latest opening, narrowed by all its streams.
    first_bad: RunRef
    seen_in: int  # How many builds.
    events: list[BugEvent]
    seconds_to_fix: float | None  # Since it last opened, once fixed.
    known: KnownLabel | None
    aliases: list[str]  # Ids under which it may have been shown before later evidence came.

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def stream(self) -> Stream:
        return self.streams[0]

    @property
    def example(self) -> Example:
        return self.causes[0].example


class FlakyTest(Struct, gc=False):
    id: str
    name: str
    module: str
    reason: str
    runs_spoiled: int  # By failing or retrying, in the last 30 runs of each of its streams.
    marks: Marks  # In the first of its streams.
    streams: list[Stream]  # The most spoiled first.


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
    streams: list[Stream]  # The figures are those of the first, in which it lost most time.


class TestTrack(Struct, gc=False):
    """One test over the stream's window."""

    id: str
    name: str
    suite: str
    file: str
    module: str
    marks: Marks  # One for each run of the window.
    now: Mark  # In the stream's latest build, or NOT_RUN when stale.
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
    window: list[JudgedRun]  # A run for each of its last 30 builds, oldest first.
    tests: list[TestTrack]
    flaky: list[FlakyTest]  # Most runs spoiled first.
    slower: list[Slowdown]  # Most time lost first.
    pending: list[PendingCheck]
    stopped: bool = False  # Whether it has long given no results while others did.


class TestOutcome(Struct, gc=False):
    """One result in a test's history."""

    run: JudgedRun
    mark: Mark
    duration: float | None
    message: str  # Of a failure.
    bug_id: str | None
