"""The bug feed: what opened, reopened and was fixed."""

from datetime import UTC, datetime
from heapq import nlargest
from typing import NamedTuple

from testledger.history.load import History
from testledger.history.model import BugState, RunRef
from testledger.model.ids import digest
from testledger.settings import Settings
from testledger.views.bugs import EVENT_WORDS, BugLine, bug_line
from testledger.views.links import Links, slug

MOST_ENTRIES = 100


class Entry(NamedTuple):
    id: str
    title: str
    summary: str
    category: str
    updated: str
    url: str


class Feed(NamedTuple):
    id: str
    updated: str
    entries: list[Entry]


def feed(history: History, links: Links, settings: Settings) -> Feed:
    events = ((bug, event) for bug in history.bugs for event in bug.events if event.state != "gone")
    newest = nlargest(MOST_ENTRIES, events, key=lambda found: (found[1].run.started, found[0].id))
    entries = [_entry(bug_line(bug, links, settings), event.state, event.run) for bug, event in newest]
    updated = entries[0].updated if entries else _stamp(datetime.fromtimestamp(0, UTC))
    return Feed(f"urn:testledger:feed:{digest(settings.site_url or settings.title)}", updated, entries)


def _entry(line: BugLine, state: BugState, run: RunRef) -> Entry:
    return Entry(
        id=f"urn:testledger:bug:{line.bug.id}:{state}:{slug(run.id)}",
        title=f"{EVENT_WORDS[state]}: {line.bug.title}",
        summary=f"In run {run.label}. {line.kind.word}: {line.extent} ({line.stream}).",
        category=line.bug.kind,
        updated=_stamp(run.started),
        url=line.url,
    )


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
