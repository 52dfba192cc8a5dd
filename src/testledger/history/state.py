"""What history remembers between builds. It is all serialisable, and it grows with the suite, not with the runs."""

from enum import Enum, auto

from msgspec import Struct, field

from testledger.history.catalog import Catalog
from testledger.history.model import OPEN_STATES, BugEvent, BugState, Example, KnownLabel, Marks, RunRef
from testledger.model import FailureKind, Stream

WINDOW = 30
"""How many of a stream's builds bear on flakiness and slowdowns."""

GONE_AFTER = 5
"""How many complete runs a test must be absent from before it counts as removed."""

NEVER = -1
"""In place of a build's position."""


class Row(Struct, array_like=True, gc=False):
    """A stream's results in one build."""

    ref: RunRef
    position: int  # Of the build, counted from the first one stored.
    marks: Marks
    complete: bool


class Streak(Struct, array_like=True, gc=False):
    """A test's failures in one stream, from the first until it passes in a complete run."""

    since: RunRef
    position: int
    last_good: RunRef | None
    good_position: int
    passes_before: int  # In a row.
    cause: str  # The key of its latest cause.
    fingerprint: str
    source: str  # The project's function that raised its latest exception, if any did.
    kind: FailureKind
    is_outage: bool
    last_commit: str | None
    builds: int = 0  # In which it failed.
    failures: int = 0  # The same, without those through the environment.
    failing_now: bool = True
    edited: bool = False  # Whether the test has been edited since it began.
    absences: int = 0  # Complete runs that lacked the test, or in which another failure hid this one.
    bug: str | None = None
    passing_jobs: list[str] = []  # Other jobs of its stream, in which the test passed when it last failed.


class Evidence(Enum):
    """What a test's return to passing says about flakiness."""

    RETRY = auto()
    RERUN = auto()  # Of the CI job.
    SAME_COMMIT = auto()
    ALONE = auto()
    HERE_AND_THERE = auto()  # Alone, as it also did in other environments at other times.
    TOGETHER = auto()  # With other tests, which is how a bug comes and goes.


class Recovery(Struct, array_like=True, gc=False):
    evidence: Evidence
    at: int  # How many builds its stream had then.
    fingerprints: list[str]
    failures: int = 0
    position: int = NEVER  # Of the build in which it began to fail.
    had_passed: bool = True
    commit: str | None = None
    was_raised: bool = False  # By the project's code, as opposed to a failed assertion or a timeout.


class StreamState(Struct):
    """Tests are known by their number in the catalog."""

    stream: Stream
    builds: int = 0
    window: list[Row] = []  # A side branch keeps only its latest row, without marks.
    last_complete: Row | None = None
    last_in_full: Marks = ""  # The latest complete row that did not look stopped by a failure.
    last_tests: list[int] = []  # Those that ended the runs of that row.
    jobs: dict[str, Marks] = {}  # The rows of its jobs by name, where several share the stream.
    sizes: list[int] = []  # Of the last few complete rows.
    partial_streak: int = 0
    overdue: int = 0  # Builds that came after it should have run again.
    failing: dict[int, list[Streak]] = {}  # The last is what the test shows now, and hides those before it.
    recoveries: dict[int, list[Recovery]] = {}
    versions: dict[int, str] = {}
    pending: dict[int, str] = {}  # The messages of the latest row's unverifiable tests.


class CauseFacts(Struct, array_like=True, gc=False):
    """What a bug remembers of one of its causes."""

    title: str
    kind: FailureKind
    reason: str
    error_type: str  # Empty for an assertion.
    wording: str  # Equal for messages that read alike, wherever they arose.
    status: int | None  # The HTTP status that it got.
    is_specific: bool  # Whether it names one fault, wherever and whenever it shows.
    is_raised: bool  # Whether it is an exception from the project's code.
    is_blank: bool  # Whether it has no message worth showing.
    known: KnownLabel | None
    example: Example


class TrackedBug(Struct, array_like=True, gc=False):
    """All but `events`, `seen_in` and `earlier_tests` describe the time since it last opened."""

    id: str
    events: list[BugEvent]
    first_bad: RunRef
    position: int
    last_seen: RunRef
    last_good: RunRef | None = None
    good_position: int = NEVER
    title: str = ""
    kind: FailureKind = "feature_bug"
    reason: str = ""
    seen_in: int = 0
    tests: dict[int, str] = {}  # The key of each test's latest cause.
    causes: dict[str, CauseFacts] = {}
    streams: list[Stream] = []
    earlier_tests: list[int] = []
    aliases: list[str] = []
    some_passed: bool = False
    kind_is_stated: bool = False
    took_module_down: bool = False
    split_from: str | None = None

    @property
    def state(self) -> BugState:
        return self.events[-1].state

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES


class BranchState(Struct):
    """The bugs of a tracked branch."""

    bugs: dict[str, TrackedBug] = {}
    open: list[str] = []
    closed_by_cause: dict[str, list[str]] = {}  # The bugs that last had each cause, the latest first.


class Ledger(Struct):
    default_branch: str
    builds: int = 0
    catalog: Catalog = field(default_factory=Catalog)
    streams: dict[Stream, StreamState] = {}
    branches: dict[str, BranchState] = {}
    damaged: list[str] = []  # The ids of runs that could not be read.
