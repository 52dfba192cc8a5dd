"""What needs someone's attention: open bugs, and tests that are flaky, slower, unverified or stale."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from testledger.history.model import KIND_ORDER, Bug, StreamHealth
from testledger.history.trends import Trends
from testledger.model import Stream
from testledger.model.periods import Period, day_of
from testledger.model.wording import count, duration, listed, short_date
from testledger.views.bugs import where_it_fails
from testledger.views.causes import Known, known_issue
from testledger.views.charts import sparkline
from testledger.views.labels import VERDICTS, stream_name
from testledger.views.links import Links

BUILDS_TO_TELL = 5


class Item(NamedTuple):
    name: str
    url: str
    tone: str
    note: str
    about: str = ""  # Its streams and its owners.
    known: Known | None = None
    marks: str = ""
    sparkline: str = ""
    figure: str = ""


class ItemList(NamedTuple):
    title: str
    items: list[Item]
    total: int
    when_empty: str = ""  # Without this, an empty list is not shown.
    url: str = ""  # Of the page that has them all. Without one, those beyond the first few are folded.


class Watchlist:
    """Each list is cut to `most` items, or to many more where no other page has the rest."""

    def __init__(self, trends: Trends, period: Period, links: Links, most: int) -> None:
        self._trends, self._period, self._links, self._most = trends, period, links, most
        self._history = trends.history

    def lists(self, health: Mapping[Stream, StreamHealth], *, with_fixed: bool) -> list[ItemList]:
        trends, links = self._trends, self._links
        running = [health[stream] for stream in trends.streams if not health[stream].stopped]
        can_tell = any(len(builds) >= BUILDS_TO_TELL for builds in trends.streams.values())
        unknown = "" if can_tell else "Too little history to tell."
        fixed = [bug for bug in trends.bugs if with_fixed and self._was_fixed(bug)]
        found = [
            self.bugs("Open bugs", trends.open_bugs(self._period.last))._replace(when_empty="No bug is open."),
            self.bugs("Fixed in this period", fixed),
            ItemList(
                "Flaky tests", self._flaky(), len(trends.flaky), unknown or "No test is flaky.", links.to("flaky.html")
            ),
            self._folded("Slowing down", self._slower(), unknown or "Nothing has become slower."),
            self._folded("Pending manual verification", self._pending(running)),
            self._folded("Edited since their last result", self._stale(running)),
        ]
        return [each for each in found if each.total or each.when_empty]

    def _folded(self, title: str, items: list[Item], when_empty: str = "") -> ItemList:
        return ItemList(title, items[: 20 * self._most], len(items), when_empty)

    def bugs(self, title: str, bugs: Sequence[Bug]) -> ItemList:
        """Feature bugs on the default branch first, and among them the largest."""
        default = self._history.default_branch
        ranked = sorted(bugs, key=lambda bug: (KIND_ORDER[bug.kind], bug.branch != default, -len(bug.tests)))
        return ItemList(
            title, [self._bug(bug) for bug in ranked[: self._most]], len(bugs), url=self._links.to("bugs.html")
        )

    def _bug(self, bug: Bug) -> Item:
        zone, today = self._trends.zone, self._period.last
        began = short_date(day_of(bug.first_bad.started, zone), today.year)
        is_fixed = self._was_fixed(bug)
        when = f"fixed in {duration(bug.seconds_to_fix)}" if is_fixed else f"since {began}"
        note = f"{count(len(bug.tests), 'test')} in {listed(bug.modules)} · {when}"
        where = where_it_fails(bug.streams, bug.passing_streams) if len(self._history.tracked_streams) > 1 else ""
        if bug.branch != self._history.default_branch:
            where = " · ".join(filter(None, (where, bug.branch)))
        return Item(
            bug.title,
            self._links.bug(bug.id),
            "p" if is_fixed else VERDICTS[bug.kind].tone,
            note + (" · reopened" if bug.state == "reopened" else ""),
            " · ".join(filter(None, (where, listed(bug.owners) if bug.owners else ""))),
            known_issue(bug.known, today),
        )

    def _was_fixed(self, bug: Bug) -> bool:
        is_fixed = bug.state == "fixed" and bug.kind == "feature_bug"
        return is_fixed and day_of(bug.events[-1].run.started, self._trends.zone) in self._period

    def _flaky(self) -> list[Item]:
        return [
            self._test(test.id, test.name, "r", test.reason, test.streams)._replace(marks=test.marks)
            for test in self._trends.flaky[: self._most]
        ]

    def _slower(self) -> list[Item]:
        items = []
        for found in self._trends.slower:
            if found.test_id:
                item = self._test(found.test_id, found.name, "e up", found.reason, found.streams)
            else:
                about = self._about(found.streams, self._history.module_owners.get(found.module, ()))
                item = Item(f"Module {found.name}", self._links.module(found.module), "e up", found.reason, about)
            figure = f"{duration(found.before)} → {duration(found.after)}"
            items.append(item._replace(sparkline=sparkline(found.durations), figure=figure))
        return items

    def _pending(self, streams: Sequence[StreamHealth]) -> list[Item]:
        return self._once(
            streams, "u", lambda it: [(each.id, each.name, each.message or each.module) for each in it.pending]
        )

    def _stale(self, streams: Sequence[StreamHealth]) -> list[Item]:
        return self._once(
            streams, "n", lambda it: [(each.id, each.name, each.file or each.module) for each in it.tests if each.stale]
        )

    def _once(
        self, streams: Sequence[StreamHealth], tone: str, tests_of: Callable[[StreamHealth], list[tuple[str, str, str]]]
    ) -> list[Item]:
        """`tests_of` gives each test's id, name and note."""
        found: dict[str, list[tuple[str, str, Stream]]] = defaultdict(list)
        for health in streams:
            for test_id, name, note in tests_of(health):
                found[test_id].append((name, note, health.stream))
        return [
            self._test(test_id, own[0][0], tone, own[0][1], [stream for *_, stream in own])
            for test_id, own in found.items()
            if self._trends.has_test(test_id)
        ]

    def _test(self, test_id: str, name: str, tone: str, note: str, streams: Sequence[Stream]) -> Item:
        info = self._history.test(test_id)
        owners = self._history.owners.of(info) if info else ()
        return Item(name, self._links.test(test_id), tone, note, self._about(streams, owners))

    def _about(self, streams: Sequence[Stream], owners: Sequence[str]) -> str:
        where = _places(streams, self._history.default_branch) if len(self._history.tracked_streams) > 1 else ""
        return " · ".join(filter(None, (where, listed(owners) if owners else "")))


def _places(streams: Sequence[Stream], default_branch: str) -> str:
    """Such as "unit · linux", or "linux, macos and 3 more on release". What the streams share is said once."""
    branches = {stream.branch for stream in streams}
    by_environment = len(streams) > 1 and len({stream.kind for stream in streams}) == 1
    names = dict.fromkeys((by_environment and stream.environment) or stream_name(stream) for stream in streams)
    return listed(names) + ("" if branches == {default_branch} else f" on {listed(sorted(branches))}")
