"""Bugs: in a list, and each on its own page."""

from typing import NamedTuple

from markupsafe import Markup

from testledger.history.load import History
from testledger.history.model import Bug, BugState, RunRef
from testledger.model.text import plain
from testledger.model.wording import count, day, duration
from testledger.settings import Settings
from testledger.views.causes import CommitRange, Known, commit_range, known_issue
from testledger.views.evidence import linked_trace
from testledger.views.labels import BUG_STATES, VERDICTS, Label, stream_name
from testledger.views.links import Links, anchor
from testledger.views.repository import Repository

MOST_TESTS_LISTED = 200
BUGS_PER_SECTION = 200
LONGEST_MODULE_PAIR = 40
EVENT_WORDS: dict[BugState, str] = {"open": "Opened", "reopened": "Reopened", "fixed": "Fixed", "gone": "Gone"}


class BugLine(NamedTuple):
    bug: Bug
    url: str
    kind: Label
    state: Label
    stream: str
    extent: str  # "8 tests in checkout"
    period: str  # "since 9 Dec"
    known: Known | None


class Event(NamedTuple):
    word: str
    tone: str
    run: RunRef


class BugPage(NamedTuple):
    line: BugLine
    commits: CommitRange
    time_to_fix: str
    events: list[Event]
    tests: list[str]
    example_url: str
    trace: Markup
    error: str  # Colour-free, for the brief.


class BugSection(NamedTuple):
    title: str
    lines: list[BugLine]
    total: int


def bug_line(bug: Bug, links: Links, settings: Settings) -> BugLine:
    zone = settings.zone
    began, ended = day(bug.first_bad.started, zone), day(bug.last_seen.started, zone)
    where = ", ".join(bug.modules)
    if len(bug.modules) > 2 or (len(bug.modules) == 2 and len(where) > LONGEST_MODULE_PAIR):
        where = count(len(bug.modules), "module")
    return BugLine(
        bug=bug,
        url=links.bug(bug.id),
        kind=VERDICTS[bug.kind],
        state=BUG_STATES[bug.state],
        stream=stream_name(bug.stream),
        extent=f"{count(len(bug.tests), 'test')} in {where}",
        period=f"since {began}" if bug.is_open else began if began == ended else f"{began} to {ended}",
        # Pages never read the clock, so a label expires with the first failure after its date.
        known=known_issue(bug.known, bug.last_seen.started.date()),
    )


def bug_page(bug: Bug, repository: Repository, links: Links, settings: Settings, *, on_first_page: bool) -> BugPage:
    message, trace = plain(bug.example.message), plain(bug.example.trace)
    return BugPage(
        line=bug_line(bug, links, settings),
        commits=commit_range(bug.last_good, bug.first_bad, repository),
        time_to_fix=duration(bug.seconds_to_fix),
        events=[Event(EVENT_WORDS[event.state], BUG_STATES[event.state].tone, event.run) for event in bug.events[::-1]],
        tests=bug.tests[:MOST_TESTS_LISTED],
        example_url=links.run(bug.last_seen.id) + (f"#{anchor(bug.example.test_id)}" if on_first_page else ""),
        trace=linked_trace(bug.example.trace, bug.example.message, bug.example.file, bug.last_seen.commit, repository),
        error=trace if message in trace else f"{message}\n\n{trace}".strip(),
    )


def open_bugs(history: History) -> list[Bug]:
    """The most recently broken first."""
    return sorted((bug for bug in history.bugs if bug.is_open), key=lambda bug: bug.first_bad.started, reverse=True)


def bug_sections(history: History, links: Links, settings: Settings) -> list[BugSection]:
    closed = sorted(
        (bug for bug in history.bugs if not bug.is_open), key=lambda bug: bug.last_seen.started, reverse=True
    )
    groups = {"Open": open_bugs(history)} | {
        BUG_STATES[state].word: [bug for bug in closed if bug.state == state] for state in ("fixed", "gone")
    }
    return [
        BugSection(title, [bug_line(bug, links, settings) for bug in bugs[:BUGS_PER_SECTION]], len(bugs))
        for title, bugs in groups.items()
    ]
