"""What needs someone's attention: open bugs, and tests that are flaky, slower, unverified or stale."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from testledger.history.headline import Headline
from testledger.history.load import History
from testledger.history.model import Bug, StreamHealth
from testledger.model.wording import duration
from testledger.settings import Settings
from testledger.views.bugs import BugLine, bug_line, open_bugs
from testledger.views.charts import sparkline
from testledger.views.labels import stream_name
from testledger.views.links import Links

ITEMS_IN_LIST = 6
MOST_ITEMS = 200
RUNS_TO_TELL = 5


class Item(NamedTuple):
    name: str
    url: str
    note: str
    marks: str = ""
    sparkline: str = ""
    figure: str = ""


class ItemList(NamedTuple):
    first: list[Item]
    rest: list[Item]
    total: int

    @classmethod
    def of(cls, items: list[Item]) -> ItemList:
        return cls(items[:ITEMS_IN_LIST], items[ITEMS_IN_LIST:MOST_ITEMS], len(items))


class Watchlist(NamedTuple):
    bugs: list[BugLine]
    open_bugs: int
    fixed: list[BugLine]
    fixed_bugs: int
    flaky: ItemList
    slower: ItemList
    pending: ItemList
    stale: ItemList
    enough_history: bool
    several_streams: bool

    @property
    def titled_bugs(self) -> list[tuple[str, int, list[BugLine]]]:
        return [("Open bugs", self.open_bugs, self.bugs), ("Fixed in this period", self.fixed_bugs, self.fixed)]

    @property
    def titled(self) -> list[tuple[str, ItemList]]:
        titles = ("Flakiest tests", "Slowing down", "Pending manual verification", "Edited since their last result")
        return list(zip(titles, (self.flaky, self.slower, self.pending, self.stale), strict=True))


def watchlist(
    history: History, streams: Sequence[StreamHealth], headline: Headline, links: Links, settings: Settings
) -> Watchlist:
    shown = {health.stream for health in streams}
    still_open = sorted(
        (bug for bug in open_bugs(history) if bug.stream in shown),
        key=lambda bug: (bug.kind != "feature_bug", -len(bug.tests)),
    )
    fixed = [bug for bug in history.bugs if bug.stream in shown and _fixed_since(bug, headline.start)]
    return Watchlist(
        bugs=[bug_line(bug, links, settings) for bug in still_open[:ITEMS_IN_LIST]],
        open_bugs=len(still_open),
        fixed=[bug_line(bug, links, settings) for bug in fixed[:ITEMS_IN_LIST]],
        fixed_bugs=len(fixed),
        flaky=ItemList.of(_flaky(streams, links)),
        slower=ItemList.of(_slower(streams, links)),
        pending=ItemList.of(_pending(streams, links)),
        stale=ItemList.of(_stale(streams, links)),
        enough_history=any(len(health.window) >= RUNS_TO_TELL for health in streams),
        several_streams=len(streams) > 1,
    )


def _flaky(streams: Sequence[StreamHealth], links: Links) -> list[Item]:
    found = [(health.stream, test) for health in streams for test in health.flaky]
    found.sort(key=lambda pair: -pair[1].runs_spoiled)
    return [
        Item(test.name, links.test_in_module(stream, test.module, test.id), test.reason, test.marks)
        for stream, test in found
    ]


def _slower(streams: Sequence[StreamHealth], links: Links) -> list[Item]:
    found = [(health.stream, slowdown) for health in streams for slowdown in health.slower]
    found.sort(key=lambda pair: pair[1].before - pair[1].after)
    return [
        Item(
            name=slow.name if slow.test_id else f"Module {slow.name}",
            url=links.test_in_module(stream, slow.module, slow.test_id) if slow.test_id else links.module(slow.module),
            note=slow.reason,
            sparkline=sparkline(slow.durations),
            figure=f"{duration(slow.before)} → {duration(slow.after)}",
        )
        for stream, slow in found
    ]


def _pending(streams: Sequence[StreamHealth], links: Links) -> list[Item]:
    return [
        Item(
            name=check.name,
            url=links.test_in_module(health.stream, check.module, check.id),
            note=f"{stream_name(health.stream)} · {check.message or check.module}",
        )
        for health in streams
        for check in health.pending
    ]


def _stale(streams: Sequence[StreamHealth], links: Links) -> list[Item]:
    return [
        Item(test.name, links.test_in_module(health.stream, test.module, test.id), test.file or test.module)
        for health in streams
        for test in health.tests
        if test.stale
    ]


def _fixed_since(bug: Bug, start: datetime) -> bool:
    return bug.state == "fixed" and bug.kind == "feature_bug" and bug.events[-1].run.started >= start
