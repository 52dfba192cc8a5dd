"""A test's history as its page has it without scripts, for tests that have failed, flaked or slowed.

Each stream is shown up to the run in which the test's status last changed. So a test that only passes again leaves its
page as it is, and a new run rewrites few pages.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, cached_property, reduce
from hashlib import sha256
from math import isnan
from operator import or_
from typing import NamedTuple

import msgspec

from testledger.history.history import History
from testledger.history.marks import PRESENT, numbers_with, tests_with
from testledger.history.model import FailureNote, JudgedRun, Mark, Marks, StreamHealth, TestInfo
from testledger.model import Stream
from testledger.model.wording import count, day, day_and_time, duration
from testledger.settings import Settings
from testledger.views.causes import Known, known_issue
from testledger.views.charts import sparkline
from testledger.views.labels import MARKS, Label
from testledger.views.links import FROM_FOLDER, anchor
from testledger.views.repository import Commit, Repository
from testledger.views.test_rankings import KnownLabels, number_of, streams_in_brief

OTHER_BRANCHES = "Other branches"
RUNS_IN_CHART = 60
MOST_STREAKS = 120
NARROWEST_STREAK = 0.6  # Percent.
BRANCH_ONLY, REMOVED = "b", "x"
STANDINGS = MARKS | {
    Mark.PASSED: Label("Passing", "p"),
    Mark.FAILED: Label("Failing", "f"),
    BRANCH_ONLY: Label("Only on other branches", "n"),
    REMOVED: Label("No longer runs", "s"),
}
"""How a test stands now: its worst latest mark in a tracked stream, or why it has none."""
_TROUBLE = Mark.FAILED + Mark.RETRIED
_RANKS = {mark: rank for rank, mark in enumerate(Mark)}


class Lane:
    """The runs of one tracked stream, or those of all other branches."""

    def __init__(self, name: str, runs: list[JudgedRun], contents: Mapping[str, str]) -> None:
        self.name, self.runs = name, runs
        rows = [run.outcomes.marks for run in runs]
        self.troubled = {*numbers_with(row, _TROUBLE) for row in set(rows)}
        self._present = f"{reduce(or_, map(tests_with, set(rows)), 0):b}"[::-1]
        self._width = max(map(len, rows), default=0)
        self._marks = "".join(row.ljust(self._width, Mark.ABSENT) for row in rows)
        self.digests = [b""]  # Each stands for all the runs before its place.
        for run in runs:
            facts = (self.digests[-1], contents[run.info.id], run.info, run.ref, run.replaced, run.packed_findings)
            self.digests.append(sha256(msgspec.msgpack.encode(facts)).digest()[:8])

    def has(self, test: int) -> bool:
        return self._present[test : test + 1] == "1"

    def trail(self, test: int) -> Marks:
        """The test's mark in each run, up to its last result."""
        return self._marks[test :: self._width].rstrip(Mark.ABSENT)


class Trail(NamedTuple):
    lane: str
    marks: Marks
    digest: bytes  # Of the runs that the marks are from.


class Summary(NamedTuple):
    """All that decides what a test's section shows, and cheap enough to make for every build of the site."""

    number: int
    test: TestInfo
    standing: str
    owners: tuple[str, ...]
    flaky: str
    slower: str
    known: Known | None
    trails: list[Trail]  # The first is charted.
    steady_lanes: list[str]
    failures: int
    bugs: dict[str, tuple[str, str]]  # The id and title of today, by the id that its runs gave.


class Strip(NamedTuple):
    lane: str
    story: str
    streaks: list[tuple[str, float, float]]  # A tone, a left edge and a width, in percent.
    first_day: str
    last_day: str


class DurationChart(NamedTuple):
    caption: str
    top: str
    points: str  # In a box of 100 by 100.


class Occurrence(NamedTuple):
    """A run in which tests failed."""

    when: str
    url: str
    where: str
    commit: Commit | None


class FailureGroup(NamedTuple):
    """The failures that have one message and one bug."""

    message: str
    bug_title: str
    bug_url: str
    occurrences: list[tuple[Occurrence, str]]  # Each with the test's anchor on that run's page.


class Section(NamedTuple):
    about: Summary
    standing: Label
    strips: list[Strip]
    chart: DurationChart | None
    failures: list[FailureGroup]
    unlisted: int


class TestHistories:
    def __init__(self, history: History, health: Mapping[Stream, StreamHealth], settings: Settings) -> None:
        self._history, self._health, self._settings = history, health, settings
        runs: dict[str, list[JudgedRun]] = {self._name_of(stream): [] for stream in history.tracked_streams}
        for run in history.runs:
            runs.setdefault(self.lane_of(run), []).append(run)
        contents = {run_id: stored.content for run_id, stored in history.stored.items()}
        self.lanes = {name: Lane(name, own, contents) for name, own in runs.items()}
        self._failed_in: dict[int, list[tuple[JudgedRun, FailureNote]]] = defaultdict(list)  # Newest first.
        for run in reversed(history.runs):
            for number, note in run.failures.items() if run.totals.failed else ():
                self._failed_in[number].append((run, note))
        self.old_ids = sorted(history.aliases.items())  # Each with its test's number.
        self._moved = {number for _, number in self.old_ids}
        self._runs = {run.info.id: run for run in history.runs}
        self._seconds = cache(lambda run_id: self._runs[run_id].outcomes.seconds)
        self._failed_ids = cache(self._failed_ids_in)
        self._occurrence = cache(self._occurrence_in)

    def lane_of(self, run: JudgedRun) -> str:
        return self._name_of(run.stream) if run.tracked else OTHER_BRANCHES

    def _name_of(self, stream: Stream) -> str:
        return streams_in_brief([stream], self._history.default_branch)

    @cached_property
    def standings(self) -> str:
        """A key of STANDINGS for each test, by its number."""
        latest: dict[str, str] = {}
        for stream in self._history.tracked_streams:
            for track in () if self._health[stream].stopped else self._health[stream].tests:
                mark = track.marks.rstrip(Mark.ABSENT)[-1]
                if (other := latest.setdefault(track.id, mark)) != mark:
                    latest[track.id] = max(mark, other, key=lambda each: _RANKS[Mark(each)])
        tracked = [lane for lane in self.lanes.values() if lane.name != OTHER_BRANCHES]
        return "".join(
            latest.get(test.id) or (REMOVED if any(lane.has(number) for lane in tracked) else BRANCH_ONLY)
            for number, test in enumerate(self._history.tests)
        )

    @cached_property
    def summaries(self) -> dict[int, Summary]:
        """By the test's number."""
        history, known = self._history, KnownLabels(self._history)
        flaky = {test.id: test.reason for test in history.flaky}
        slower = {number_of(history, slow.test_id): slow for slow in history.slower if slow.test_id}
        found = {}
        for number in {*lane.troubled for lane in self.lanes.values()} | slower.keys():
            test, slow, failed_in = history.tests[number], slower.get(number), self._failed_in[number]
            trails, steady = self._trails(number, [self._name_of(stream) for stream in slow.streams] if slow else [])
            bug_ids = dict.fromkeys(note.bug_id for _, note in failed_in)
            bugs = {given: history.bug_of(given, number) for given in bug_ids if given}
            last_failed = failed_in[0][0] if failed_in and self._settings.known_issues else None
            found[number] = Summary(
                number=number,
                test=test,
                standing=self.standings[number],
                owners=history.owners.of(test),
                flaky=flaky.get(test.id, ""),
                slower=slow.reason if slow else "",
                known=known_issue(known.of(number, last_failed), last_failed.ref.started.date())
                if last_failed
                else None,
                trails=trails,
                steady_lanes=steady,
                failures=len(failed_in),
                bugs={given: (bug.id, bug.title) for given, bug in bugs.items() if bug},
            )
        return found

    def _trails(self, number: int, slow_lanes: list[str]) -> tuple[list[Trail], list[str]]:
        """Those of the lanes in which the test had trouble, and the names of its other lanes."""
        trails, steady = [], []
        for lane in self.lanes.values():
            if number in lane.troubled or lane.name in slow_lanes:
                marks = lane.trail(number)
                if marks[-1] not in _TROUBLE and lane.name not in slow_lanes:
                    marks = marks[: marks.index(marks[-1], len(marks.rstrip(marks[-1] + Mark.ABSENT))) + 1]
                trails.append(Trail(lane.name, marks, lane.digests[len(marks)]))
            elif lane.has(number) and lane.name != OTHER_BRANCHES:
                steady.append(lane.name)
        return sorted(trails, key=lambda trail: trail.lane not in slow_lanes[:1]), steady

    def section(self, summary: Summary, most_failures: int) -> Section:
        number, groups = summary.number, dict[tuple[str, str], FailureGroup]()
        own_anchor = anchor(summary.test.id)
        for run, note in self._failed_in[number][:most_failures]:
            message, (bug_id, title) = note.message, summary.bugs.get(note.bug_id or "", ("", ""))
            if (message, bug_id) not in groups:
                groups[message, bug_id] = FailureGroup(message, title, bug_id and FROM_FOLDER.bug(bug_id), [])
            # In a run from before the test moved, its evidence is under the id that it had then.
            id_then = self._failed_ids(run.info.id).get(number) if number in self._moved else None
            target = anchor(id_then) if id_then else own_anchor
            groups[message, bug_id].occurrences.append((self._occurrence(run.info.id), target))
        return Section(
            about=summary,
            standing=STANDINGS[summary.standing],
            strips=list(map(self._strip, summary.trails)),
            chart=self._chart(summary.trails[0], number),
            failures=list(groups.values()),
            unlisted=max(summary.failures - most_failures, 0),
        )

    def _failed_ids_in(self, run_id: str) -> dict[int | None, str]:
        return {self._history.number_of(test_id): test_id for bug in self._runs[run_id].bugs for test_id in bug.tests}

    def _occurrence_in(self, run_id: str) -> Occurrence:
        run = self._runs[run_id]
        where = self._name_of(run.stream) + (", run again" if run.replaced else "")
        commit = Repository.of(run.info, self._settings).commit(run.info.commit)
        return Occurrence(day_and_time(run.ref.started, self._settings.zone), FROM_FOLDER.run(run_id), where, commit)

    def _day(self, trail: Trail, position: int) -> str:
        return day(self.lanes[trail.lane].runs[position].ref.started, self._settings.zone)

    def _strip(self, trail: Trail) -> Strip:
        marks, last = trail.marks, trail.marks[-1]
        found = list(re.finditer(rf"([{PRESENT}])(?:-*\1)*", marks))[-MOST_STREAKS:]
        sizes = [streak[0].count(streak[1]) for streak in found]
        scale, left, streaks = 100 / sum(sizes), 0.0, []
        for streak, size in zip(found, sizes, strict=True):
            width = max(size * scale, NARROWEST_STREAK)
            streaks.append((streak[1], round(min(left, 100 - width), 1), round(width, 1)))
            left += size * scale
        # Failures are drawn last, so that no neighbour covers a narrow one.
        streaks.sort(key=lambda streak: _RANKS[Mark(streak[0])])
        troubles = {"Failed in": marks.count(Mark.FAILED), "Passed on retry in": marks.count(Mark.RETRIED)}
        story = [f"{words} {count(runs, 'run')}." for words, runs in troubles.items() if runs]
        story.append(f"{MARKS[last].word} in every run since {self._day(trail, found[-1].start())}.")
        return Strip(
            trail.lane, " ".join(story), streaks, self._day(trail, found[0].start()), self._day(trail, len(marks) - 1)
        )

    def _chart(self, trail: Trail, number: int) -> DurationChart | None:
        runs = self.lanes[trail.lane].runs
        positions = numbers_with(trail.marks, Mark.PASSED + _TROUBLE)[-RUNS_IN_CHART:]
        times = [seconds for at in positions if not isnan(seconds := self._seconds(runs[at].info.id)[number])]
        if len(times) < 2 or not (top := max(times)):
            return None
        caption = f"{trail.lane}, {self._day(trail, positions[0])} to {self._day(trail, positions[-1])}"
        return DurationChart(caption, duration(top), sparkline(times, digits=0))
