"""Everything that history concludes from an archive, worked out or read from its cache only when it is asked for."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property
from math import isnan
from typing import Protocol

from testledger.archive import StoredRun
from testledger.errors import LedgerError
from testledger.history.bug_list import describe_bugs
from testledger.history.builds import BuildPlan
from testledger.history.health import flaky_in, flaky_once, health_of, slower_in, slower_once
from testledger.history.marks import mark_in
from testledger.history.model import (
    Bug,
    FlakyTest,
    JudgedBuild,
    JudgedRun,
    Mark,
    Slowdown,
    StreamHealth,
    TestInfo,
    TestOutcome,
    grouped,
)
from testledger.history.owners import Owners
from testledger.history.state import WINDOW, Ledger
from testledger.history.streaks import is_stopped
from testledger.model import Stream, Verdict
from testledger.settings import Settings

_EVENTS_KEPT = 4


class JudgedBuilds(Protocol):
    """By position. Each may be read only when it is asked for."""

    def __getitem__(self, position: int, /) -> JudgedBuild: ...

    def __iter__(self) -> Iterator[JudgedBuild]: ...


class History:
    """`builds`, `runs` and what is made of them read the whole history. Single builds and the bugs are cheap."""

    def __init__(
        self,
        ledger: Ledger,
        plans: Sequence[BuildPlan],
        builds: JudgedBuilds,
        stored: Mapping[str, StoredRun],
        damaged: list[str],
        settings: Settings,
        recent: Sequence[StoredRun] = (),
    ) -> None:
        self.default_branch = ledger.default_branch
        self.plans = plans  # Oldest first.
        self.stored = stored  # By id, oldest first.
        self.recent = recent  # The last of those, which are at hand.
        self.damaged = damaged  # A sentence for each run that is.
        self.tests = ledger.catalog.tests  # By number.
        self.aliases = ledger.catalog.aliases  # The other ids that tests have had.
        self.owners = Owners(settings)
        self._ledger, self._builds, self._zone = ledger, builds, settings.zone
        self._positions: dict[str, int] = {}
        self._plans_by_run: dict[str, BuildPlan] = {}
        self._unseen = len(plans)
        self._slower: dict[Stream, list[Slowdown]] = {}

    def build(self, build_id: str) -> JudgedBuild:
        return self._builds[self._look_up(build_id, self._positions)]

    def build_before(self, build: JudgedBuild) -> JudgedBuild | None:
        """On the same branch."""
        earlier = map(self.plans.__getitem__, reversed(range(self._look_up(build.id, self._positions))))
        return next((self.build(plan.id) for plan in earlier if plan.branch == build.branch), None)

    def plan_of(self, run_id: str) -> BuildPlan:
        return self._look_up(run_id, self._plans_by_run)

    def run(self, run_id: str) -> JudgedRun:
        runs = self.build(self.plan_of(run_id).id).all_runs if run_id in self.stored else []
        if found := next((run for run in runs if run.info.id == run_id), None):
            return found
        raise LedgerError(f"Run {run_id} is damaged or not in the archive. `testledger verify` tells which.")

    def _look_up[Value](self, key: str, table: dict[str, Value]) -> Value:
        """The tables are filled from the latest build back, only as far as needed, since older plans cost more."""
        while key not in table and self._unseen:
            self._unseen -= 1
            plan = self.plans[self._unseen]
            self._positions.setdefault(plan.id, self._unseen)
            self._plans_by_run.update((info.id, plan) for info in plan.runs)
        return table[key]

    @cached_property
    def builds(self) -> list[JudgedBuild]:
        """Oldest first."""
        return list(self._builds)

    @cached_property
    def runs(self) -> list[JudgedRun]:
        """Oldest first, with the attempts that were replaced."""
        judged = {run.info.id: run for build in self.builds for run in build.all_runs}
        return [judged[run_id] for run_id in self.stored if run_id in judged]

    @cached_property
    def runs_by_stream(self) -> dict[Stream, list[JudgedRun]]:
        """The runs that count, in the order of their builds."""
        return grouped((run.stream, run) for build in self.builds for run in build.runs)

    @cached_property
    def tracked_streams(self) -> list[Stream]:
        """Those of the default branch first."""
        tracked = (stream for stream in self._ledger.streams if stream.branch in self._ledger.branches)
        return sorted(tracked, key=lambda stream: (stream.branch != self.default_branch, stream.branch, stream))

    @cached_property
    def streams(self) -> list[Stream]:
        """The tracked ones first."""
        return [*self.tracked_streams, *sorted(self.runs_by_stream.keys() - self.tracked_streams)]

    def is_stopped(self, stream: Stream) -> bool:
        """Whether a tracked stream has long given no results while other builds went on."""
        return stream in self._ledger.streams and is_stopped(self._ledger.streams[stream])

    @cached_property
    def bugs(self) -> list[Bug]:
        """Newest first, by when they last opened."""
        return describe_bugs(self._ledger, self.owners, self._zone)

    def bug(self, bug_id: str) -> Bug | None:
        """By its id, or by one that it had before later evidence joined or split it."""
        return self._bugs_by_id.get(bug_id)

    @cached_property
    def _bugs_by_id(self) -> dict[str, Bug]:
        return {alias: bug for bug in self.bugs[::-1] for alias in bug.aliases} | {bug.id: bug for bug in self.bugs}

    def bug_of(self, bug_id: str | None, test: int) -> Bug | None:
        """Where a failure belongs today that its run put down to this bug."""
        bug = self.bug(bug_id) if bug_id else None
        return self._split_bugs.get((bug.id, test), bug) if bug else None

    @cached_property
    def _split_bugs(self) -> dict[tuple[str, int], Bug]:
        return {
            (tracked.split_from, test): self._bugs_by_id[tracked.id]
            for branch in self._ledger.branches.values()
            for tracked in branch.bugs.values()
            if tracked.split_from
            for test in tracked.tests
        }

    def runs_to_keep(self, due: Set[str]) -> set[str]:
        """Of the runs that are due to be pruned, those without which what stays would tell another story.

        An open bug must keep its start, its state and its kind, and what is left of a failed build must not pass.
        """
        refs = [
            ref
            for bug in self.bugs
            if bug.is_open
            for event in (bug.events[0], *bug.events[-_EVENTS_KEPT:])
            for ref in (event.run, event.last_good, bug.last_seen)
        ]
        kept = {ref.id for ref in refs if ref and ref.id in due}
        for plan in self.plans:
            ids = {info.id for info in plan.runs}
            if (going := (ids & due) - kept) and going != ids:
                runs = self.build(plan.id).all_runs
                if any(run.verdict is not Verdict.PASSED or run.replaced for run in runs):
                    kept |= going
        return kept

    @cached_property
    def flaky(self) -> list[FlakyTest]:
        """Each test once, with its streams. Most runs spoiled first."""
        states = [self._ledger.streams[stream] for stream in self.tracked_streams if not self.is_stopped(stream)]
        return flaky_once([*flaky_in(state, self.tests) for state in states])

    @cached_property
    def slower(self) -> list[Slowdown]:
        """Each test or module once, with its streams. Most time lost first."""
        return slower_once([*self._slower_in(stream) for stream in self.tracked_streams if not self.is_stopped(stream)])

    def _slower_in(self, stream: Stream) -> list[Slowdown]:
        if stream not in self._slower:
            self._slower[stream] = slower_in(self._ledger.streams[stream], self._window(stream), self.tests)
        return self._slower[stream]

    def _window(self, stream: Stream) -> list[list[JudgedRun]]:
        builds = (self._builds[row.position] for row in self._ledger.streams[stream].window)
        return [[run for run in build.runs if run.stream == stream] for build in builds]

    def health(self, stream: Stream, versions: Mapping[str, str] | None = None) -> StreamHealth:
        """`versions` are the tests' present ones, by id: a result for any other is stale."""
        if stream.branch not in self._ledger.branches:
            return StreamHealth(stream, self.runs_by_stream[stream][-WINDOW:], [], [], [], [])
        state = self._ledger.streams[stream]
        return health_of(state, self._window(stream), self.tests, self._slower_in(stream), versions or {})

    @cached_property
    def module_owners(self) -> dict[str, list[str]]:
        tests = grouped((test.module, test) for test in self.tests)
        return {module: self.owners.of_all(own) for module, own in tests.items()}

    def number_of(self, test_id: str) -> int | None:
        """A test's number, from any id that it has had."""
        return self._ledger.catalog.numbers.get(test_id)

    def test(self, test_id: str) -> TestInfo | None:
        number = self.number_of(test_id)
        return None if number is None else self.tests[number]

    def outcomes_of(self, test: int) -> Iterator[TestOutcome]:
        """Every result of one test, newest first."""
        for run in reversed(self.runs):
            outcomes = run.outcomes
            if (mark := Mark(mark_in(outcomes.marks, test))) is Mark.ABSENT:
                continue
            seconds = outcomes.seconds[test]
            failure = run.failures.get(test) if mark is Mark.FAILED else None
            bug = self.bug_of(failure.bug_id, test) if failure else None
            duration = None if isnan(seconds) else float(f"{seconds:.7g}")
            yield TestOutcome(run, mark, duration, failure.message if failure else "", bug.id if bug else None)
