"""What history remembers between runs. All of it can be serialised, and none of it has an order left to chance."""

from msgspec import Struct

from testledger.history.model import Bug, JudgedRun, Marks, RunRef
from testledger.model import FailureKind, Status, Stream, TestResult

WINDOW = 30
"""How many of a stream's runs are remembered test by test."""

GONE_AFTER = 5
"""Complete runs."""

Trail = str
"""Marks that also tell an environment error ("e") from other failures, and are upper case at a new version."""

_MARK_OF = {
    Status.PASSED: "p",
    Status.FAILED: "f",
    Status.ERROR: "f",
    Status.SKIPPED: "s",
    Status.UNVERIFIABLE: "u",
    Status.NOT_RUN: "n",
}


def marks_of(tests: list[TestResult]) -> dict[str, str]:
    return {test.id: "r" if test.flaky and test.status is Status.PASSED else _MARK_OF[test.status] for test in tests}


def as_marks(trail: Trail) -> Marks:
    return trail.lower().replace("e", "f")


class Track(Struct, array_like=True, gc=False):
    """One test. Its trail and durations end with the stream's latest run and start no earlier than the window."""

    name: str
    variant: str
    suite: str
    file: str
    module: str
    version: str | None
    trail: Trail
    durations: list[float | None]  # Of clean passes only.
    duration: float | None = None  # Of its latest result.
    absences: int = 0  # Complete runs since it was last seen.

    @property
    def full_name(self) -> str:
        return f"{self.name} [{self.variant}]" if self.variant else self.name

    def extend(self, mark: str, duration: float | None) -> None:
        self.trail += mark
        self.durations.append(duration)
        if len(self.trail) > WINDOW:
            self.trail = self.trail[1:]
            del self.durations[0]


class Spell(Struct, array_like=True, gc=False):
    """A test that failed and has not passed in a complete run since."""

    since: RunRef
    last_good: RunRef | None
    fingerprint: str
    cause: str  # The key of the cause that it was counted under, which an outage shares among fingerprints.
    kind: FailureKind


class Onset(Struct, array_like=True, gc=False):
    first_bad: RunRef
    last_good: RunRef | None


class Case(Struct, array_like=True, gc=False):
    """A bug, and what is needed to follow it."""

    bug: Bug  # Its `tests` are filled in from the next field when it is handed out.
    tests: dict[str, None]
    waiting: list[str]  # Tests of its present spell that have not passed yet.
    some_passed: bool = False
    unseen: int = 0  # Complete runs that could have shown it.
    kind_is_stated: bool = False
    took_module_down: bool = False  # In the only run of its present spell.


class StreamState(Struct):
    """A stream of the default branch."""

    stream: Stream
    window: list[RunRef] = []
    last_complete: RunRef | None = None
    sizes: list[int] = []  # Of the last few complete runs.
    partial_streak: int = 0
    tracks: dict[str, Track] = {}
    failing: dict[str, Spell] = {}
    troubled: dict[str, list[str]] = {}  # Tests that failed or retried in the window: the fingerprints they got over.
    pending: dict[str, str] = {}  # The messages of the latest run's unverifiable tests.
    cases: dict[str, Case] = {}  # By the key of their cause.
    open_cases: dict[str, None] = {}


class BranchState(Struct):
    """A stream of a side branch, which borrows the rest of its past from the default branch."""

    latest: RunRef
    onsets: dict[str, Onset]  # Of the causes in its latest run.
    was_green: bool  # Whether that run was complete and without failures.


class Ledger(Struct):
    default_branch: str
    runs: list[JudgedRun] = []
    flaky_counts: dict[str, int] = {}  # By run id: how many tests of its stream were flaky after it.
    streams: dict[Stream, StreamState] = {}
    branches: dict[Stream, BranchState] = {}
