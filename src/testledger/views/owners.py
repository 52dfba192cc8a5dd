"""What each owner has that is broken, flaky, slower or quarantined, and how their modules fare."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.marks import PRESENT, numbers_with, totals_of, with_marks, worst
from testledger.history.model import Bug, Mark, Marks, Slowdown, TestInfo
from testledger.history.owners import same_names
from testledger.model import Totals
from testledger.views.known_issues import Quarantine
from testledger.views.labels import Label, Share, shares
from testledger.views.test_rankings import FlakyCost, flaky_costs, number_of

NOBODY = ""


class OwnedModule(NamedTuple):
    """The figures are of one owner's tests only."""

    name: str
    totals: Totals
    shares: list[Share]
    open_bugs: int
    flaky: int
    slower: int


@dataclass
class Owned:
    """One owner's part of the tracked branches. Each test counts once, with its worst result in any stream."""

    name: str
    marks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # Of the present tests, by module.
    bugs: list[Bug] = field(default_factory=list)  # Newest first, open or not.
    bugs_by_module: Counter[str] = field(default_factory=Counter)  # The open ones.
    tests_by_bug: Counter[str] = field(default_factory=Counter)  # How many of an open bug's tests are this owner's.
    flaky: list[FlakyCost] = field(default_factory=list)
    slower: list[Slowdown] = field(default_factory=list)
    quarantines: list[Quarantine] = field(default_factory=list)

    @property
    def totals(self) -> Totals:
        return totals_of("".join([*marks for marks in self.marks.values()]))

    @property
    def shares(self) -> list[Share]:
        return shares(self.totals)

    @property
    def open_bugs(self) -> list[Bug]:
        return [bug for bug in self.bugs if bug.is_open]

    @property
    def standing(self) -> Label:
        if any(bug.kind != "flaky" for bug in self.open_bugs):
            return Label("Broken", "f")
        if self.flaky or self.open_bugs:
            return Label("Flaky", "r")
        return Label("Passing", "p") if self.totals.passed else Label("Not checked", "s")

    @property
    def modules(self) -> list[OwnedModule]:
        """The one with most failing tests first."""
        flaky, slower = Counter(test.module for test in self.flaky), Counter(each.module for each in self.slower)
        totals = {name: totals_of("".join(marks)) for name, marks in self.marks.items()}
        rows = [
            OwnedModule(name, own, shares(own), self.bugs_by_module[name], flaky[name], slower[name])
            for name, own in totals.items()
        ]
        return sorted(rows, key=lambda row: (-row.totals.failed, -row.flaky, -row.slower, -row.totals.total, row.name))


class Ownership(NamedTuple):
    owners: list[Owned]  # The one with most failing tests first.
    unowned: Owned
    tests: int


def ownership(history: History, quarantines: Sequence[Quarantine]) -> Ownership | None:
    """None if no test has an owner. An owner whose tests were all removed stays, since old pages link to them."""
    names = history.owners.of_all(history.tests)
    if not names:
        return None
    owned = {name: Owned(name) for name in (*names, NOBODY)}

    def owners_of(tests: Iterable[TestInfo]) -> list[Owned]:
        return [owned[name] for name in {*(history.owners.of(test) or (NOBODY,)) for test in tests}]

    def infos(ids: Iterable[str]) -> list[TestInfo]:
        return [history.tests[number_of(history, test_id)] for test_id in ids]

    marks = _present_marks(history)
    present = numbers_with(marks, PRESENT)
    for number in present:
        test = history.tests[number]
        for owner in owners_of([test]):
            owner.marks[test.module].append(marks[number])
    for bug in history.bugs:
        tests = infos(bug.tests)
        for owner in owners_of(tests):
            owner.bugs.append(bug)
        places = Counter((owner.name, test.module) for test in tests if bug.is_open for owner in owners_of([test]))
        for (name, module), failing in places.items():
            owned[name].bugs_by_module[module] += 1
            owned[name].tests_by_bug[bug.id] += failing
    for cost in flaky_costs(history):
        for name in cost.owners or (NOBODY,):
            owned[name].flaky.append(cost)
    for slowdown in history.slower:
        own = history.owners.of(*infos([slowdown.test_id])) if slowdown.test_id else None
        for name in (history.module_owners.get(slowdown.module) if own is None else own) or (NOBODY,):
            owned[name].slower.append(slowdown)
    for row in quarantines:
        concerned = {owner.name for owner in owners_of(infos([*row.failing, *row.passing]))}
        for name in concerned | same_names(row.issue.owner or "", names):
            owned[name].quarantines.append(row)

    unowned = owned.pop(NOBODY)
    ranked = sorted(owned.values(), key=lambda each: (-each.totals.failed, -len(each.flaky), each.name.casefold()))
    return Ownership(ranked, unowned, len(present))


def _present_marks(history: History) -> Marks:
    """Each test's worst mark in the latest complete build of any live stream. Those of open bugs have failed."""
    rows = []
    for stream in history.tracked_streams:
        runs = [] if history.is_stopped(stream) else history.runs_by_stream.get(stream, [])
        latest = next((run for run in reversed(runs) if run.is_complete), runs[-1] if runs else None)
        rows += [run.outcomes.marks for run in runs if latest and run.build_id == latest.build_id]
    failing = [(number_of(history, test), Mark.FAILED) for bug in history.bugs if bug.is_open for test in bug.tests]
    return with_marks(worst(rows), failing, len(history.tests))
