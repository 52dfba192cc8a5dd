"""The bug feed: what opened, reopened and was fixed."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from heapq import nlargest
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.model import Bug, BugEvent, BugState
from testledger.model.ids import digest
from testledger.model.wording import count, duration, listed
from testledger.settings import Settings
from testledger.views.bugs import BugLine, bug_line, event_label
from testledger.views.links import Links

MOST_ENTRIES = 100
MOST_FLAKY_ENTRIES = 10


class FeedEntry(NamedTuple):
    id: str
    title: str
    summary: str
    updated: str
    line: BugLine


class Feed(NamedTuple):
    id: str
    title: str
    url: str
    page_url: str
    updated: str
    entries: list[FeedEntry]


def feed(bugs: Iterable[Bug], history: History, links: Links, settings: Settings, owner: str = "") -> Feed:
    """A flaky test fails and passes again all the time, so it has one entry, and only the newest few have any."""
    events, flaky = [], {}
    for bug in bugs:  # Newest first, so a test keeps the oldest of its flaky bugs.
        if bug.kind == "flaky":
            flaky[bug.branch, bug.tests[0]] = (bug, bug.events[0])
        else:
            events += [(bug, event) for event in _news(bug, history)]
    events += nlargest(MOST_FLAKY_ENTRIES, flaky.values(), key=_age)
    newest = nlargest(MOST_ENTRIES, events, key=_age)
    entries = {
        entry.id: entry for entry in (_entry(bug_line(bug, links, settings), event, history) for bug, event in newest)
    }
    return Feed(
        id=f"urn:testledger:feed:{digest(settings.site_url or settings.title, *filter(None, [owner]))}",
        title=f"Bugs of {owner}" if owner else "Bugs",
        url=owner_feed(owner, links) if owner else links.to("feed.xml"),
        page_url=links.owner(owner) if owner else links.to("bugs.html"),
        updated=_stamp(newest[0][1].run.started if newest else datetime.fromtimestamp(0, UTC)),
        entries=list(entries.values()),
    )


def owner_feed(owner: str, links: Links) -> str:
    return links.owner(owner).removesuffix(".html") + ".xml"


def _age(found: tuple[Bug, BugEvent]) -> tuple[datetime, int, str]:
    bug, event = found
    return event.run.started, len(bug.tests), bug.id


def _news(bug: Bug, history: History) -> Iterator[BugEvent]:
    first, *later = bug.events
    # When the runs in which a bug began are pruned, it seems to open in the oldest run that is left.
    if not later or first.last_good or history.run(first.run.id).previous:
        yield first
    yield from (event for event in later if event.state != "gone")


def _entry(line: BugLine, event: BugEvent, history: History) -> FeedEntry:
    bug = line.bug
    word = "Flaky" if bug.kind == "flaky" else event_label(bug, event.state).word
    branch = "" if bug.branch == history.default_branch else f" on {bug.branch}"
    return FeedEntry(
        id=f"urn:testledger:{_lasting_id(bug, event, history)}",
        title=f"{word}{branch}{' (known issue)' if bug.known else ''}: {bug.title}",
        summary=" ".join(_sentences(line, event)),
        updated=_stamp(event.run.started),
        line=line,
    )


def _lasting_id(bug: Bug, event: BugEvent, history: History) -> str:
    """The ids of bugs and builds can change when runs are pruned or a late job arrives, so an entry's uses neither.

    It names the build by its commit, and the event by its position among those that the build saw at the time.
    """
    if bug.kind == "flaky":
        return f"flaky:{digest(bug.branch, bug.tests[0], length=12)}"
    build, direction = history.build(event.run.build_id), _direction(event.state)
    before = history.build_before(build)
    is_repeat = not build.commit or (before is not None and before.commit == build.commit)
    name = digest(bug.branch, build.commit, _stamp(build.started) if is_repeat else "", length=12)
    seen = [change.bug_id for change in build.bug_changes if _direction(change.state) == direction]
    # A bug that was later split from another is unknown to the build.
    return f"build:{name}:{direction}:{seen.index(bug.id) + 1 if bug.id in seen else bug.id}"


def _direction(state: BugState) -> str:
    """A bug that reopened has only opened, once its earlier runs are pruned."""
    return "open" if state == "reopened" else state


def _sentences(line: BugLine, event: BugEvent) -> Iterator[str]:
    bug, run = line.bug, event.run
    commit = f", commit {run.commit[:12]}" if run.commit else ""
    yield f"In build {run.label}{commit}."
    # Which tests failed, and where, is known only of the time since the bug last opened.
    if run.started >= bug.first_bad.started or bug.kind == "flaky":
        yield f"{line.kind.word}: {line.extent}{f' ({line.stream})' if line.stream else ''}."
    if event.last_good and event.last_good.commit and event.last_good.commit != run.commit:
        yield f"Last good commit: {event.last_good.commit[:12]}."
    if event is bug.events[-1] and bug.seconds_to_fix and bug.kind != "flaky":
        yield f"Time to fix: {duration(bug.seconds_to_fix)}."
    if bug.owners:
        yield f"{'Owner' if len(bug.owners) == 1 else count(len(bug.owners), 'owner')}: {listed(bug.owners)}."
    if line.known:
        yield f"{line.known.text}{f': {line.known.note.rstrip(".")}' if line.known.note else ''}."


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
