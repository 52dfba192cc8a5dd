"""Bugs as programs read them: in data/bugs.json, from `bugs --json` and from the API."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from testledger.history.model import Bug, BugState, KnownLabel
from testledger.model import FailureKind, Stream
from testledger.model.text import plain
from testledger.views.links import FROM_ROOT

MOST_CAUSES_IN_A_LIST = 100


class CauseRecord(Struct):
    title: str
    kind: FailureKind
    tests: int


class BugRecord(Struct):
    """While a bug is open, its tests, modules, streams, causes and owners are those that fail now."""

    id: str
    title: str
    kind: FailureKind
    state: BugState
    branch: str
    tests: int
    modules: list[str]
    stream: Stream  # The first of `streams`.
    streams: list[Stream]
    passing_streams: list[Stream]
    causes: list[CauseRecord]  # The largest hundred.
    cause_count: int
    owners: list[str]
    first_seen: datetime
    last_seen: datetime
    seconds_to_fix: float | None
    last_good_commit: str | None
    first_bad_commit: str | None  # Without a last good one, it is only where the bug was first seen.
    known_issue: KnownLabel | None
    aliases: list[str]
    page: str  # From the top of the site.


class ExampleRecord(Struct):
    """The latest failure of one cause."""

    cause: str
    run: str
    test: str
    file: str
    message: str
    trace: str


class EventRecord(Struct):
    state: BugState
    started: datetime
    commit: str | None
    run: str


class BugDetails(BugRecord):
    """One bug, with nothing left out."""

    reason: str
    failing_tests: list[str]  # Once it is closed, those that failed.
    unchecked_tests: list[str]
    recovered_tests: list[str]
    examples: list[ExampleRecord]  # One for each of `causes`.
    events: list[EventRecord]  # Oldest first.
    brief: str  # Markdown.


def bug_record(bug: Bug, most_causes: int | None = MOST_CAUSES_IN_A_LIST) -> BugRecord:
    return BugRecord(
        id=bug.id,
        title=bug.title,
        kind=bug.kind,
        state=bug.state,
        branch=bug.branch,
        tests=len(bug.tests),
        modules=bug.modules,
        stream=bug.stream,
        streams=bug.streams,
        passing_streams=bug.passing_streams,
        causes=[CauseRecord(cause.title, cause.kind, len(cause.tests)) for cause in bug.causes[:most_causes]],
        cause_count=len(bug.causes),
        owners=bug.owners,
        first_seen=bug.first_seen.started,
        last_seen=bug.last_seen.started,
        seconds_to_fix=bug.seconds_to_fix,
        last_good_commit=bug.last_good.commit if bug.last_good else None,
        first_bad_commit=bug.first_bad.commit,
        known_issue=bug.known,
        aliases=bug.aliases,
        page=FROM_ROOT.bug(bug.id),
    )


def bug_details(bug: Bug, brief: str) -> BugDetails:
    examples = [(cause.title, cause.example) for cause in bug.causes]
    return BugDetails(
        **asdict(bug_record(bug, most_causes=None)),
        reason=bug.reason,
        failing_tests=bug.tests,
        unchecked_tests=bug.unchecked,
        recovered_tests=bug.recovered,
        examples=[
            ExampleRecord(title, each.run.id, each.test_id, each.file, plain(each.message), plain(each.trace))
            for title, each in examples
        ],
        events=[EventRecord(event.state, event.run.started, event.run.commit, event.run.id) for event in bug.events],
        brief=brief,
    )
