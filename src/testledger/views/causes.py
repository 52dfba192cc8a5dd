"""A run's failures, grouped by bug and then by cause."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from testledger.history.model import Cause, JudgedRun, KnownLabel, Onset, RunBug, RunRef, TestInfo
from testledger.history.modules import Modules
from testledger.history.owners import Owners
from testledger.model import TestResult
from testledger.model.wording import count
from testledger.settings import Settings
from testledger.views.labels import VERDICTS, Label
from testledger.views.links import Links, web_url
from testledger.views.repository import Commit, Repository


class CommitRange(NamedTuple):
    good: Commit | None
    bad: Commit | None
    compare_url: str
    is_one_commit: bool  # The tests also passed on the commit where they failed.


class Known(NamedTuple):
    text: str
    url: str
    note: str = ""


class FailingSince(NamedTuple):
    is_new: bool
    label: str  # Of the first bad run.
    url: str
    commits: CommitRange


class CauseSection(NamedTuple):
    title: str  # Empty if the bug's title, or each test's own message, says it.
    total: int
    tests: list[TestResult]


class BugCard(NamedTuple):
    """One bug, with those of its failures that one page lists."""

    bug: RunBug
    anchor: str
    label: Label
    total: int
    reason: str  # Empty if its causes have different ones.
    owners: list[str]
    since: FailingSince | None  # None without history.
    known: Known | None  # Only if it covers every cause.
    url: str
    sections: list[CauseSection]
    has_new_tests: bool
    not_here: int

    @property
    def tests(self) -> list[TestResult]:
        return [test for section in self.sections for test in section.tests]


class OwnFacts(NamedTuple):
    """What is true of one failure, but not of its whole bug."""

    since: FailingSince | None
    known: Known | None


class FailurePlace(NamedTuple):
    bug: int
    cause: int
    test: int


def commit_range(good: RunRef | None, bad: RunRef, repository: Repository) -> CommitRange:
    before = good.commit if good else None
    compare_url = repository.compare(before, bad.commit)
    return CommitRange(repository.commit(before), repository.commit(bad.commit), compare_url, before == bad.commit)


def known_issue(label: KnownLabel | None, on: date) -> Known | None:
    if not label:
        return None
    expiry = f"{'expired' if label.has_expired(on) else 'until'} {label.expires}" if label.expires else None
    return Known(" · ".join(filter(None, ["Known issue", label.owner, expiry])), web_url(label.url), label.note or "")


class RunFailures:
    def __init__(
        self, judged: JudgedRun, tests: Mapping[str, TestResult], links: Links, settings: Settings, owners: Owners
    ) -> None:
        self._judged, self._tests, self._links, self._owners = judged, tests, links, owners
        self._repository, self._modules = Repository.of(judged.info, settings), Modules(settings.modules)
        self.newly_failing = frozenset(judged.changes.newly_failing if judged.changes else ())
        self._bugs = judged.bugs
        self._onsets = [_onset(min(bug.causes, key=lambda cause: cause.first_bad.started)) for bug in self._bugs]
        self._known = [_shared(cause.known for cause in bug.causes) for bug in self._bugs]
        # In each bug, the causes that several tests share come first.
        self._causes = [sorted(bug.causes, key=lambda cause: len(cause.tests) == 1) for bug in self._bugs]
        self._places = {
            test_id: FailurePlace(bug, cause, test)
            for bug, causes in enumerate(self._causes)
            for cause, each in enumerate(causes)
            for test, test_id in enumerate(each.tests)
        }
        self._since: dict[Onset, FailingSince] = {}

    @property
    def summary(self) -> str:
        """Such as "110 tests, 2 bugs, 80 causes"."""
        bugs, causes = len(self._bugs), sum(map(len, self._causes))
        parts = [count(len(self._places), "test"), count(bugs, "bug") if bugs < causes else "", count(causes, "cause")]
        return ", ".join(filter(None, parts))

    @property
    def in_order(self) -> list[TestResult]:
        return [self._tests[test_id] for test_id in self._places]

    @cached_property
    def by_priority(self) -> list[TestResult]:
        """Bugs take turns, as do the causes of each, so that the first few failures show as many as they can."""
        turns = []
        for bug, causes in enumerate(self._causes):
            own = sorted((turn, at, test) for at, cause in enumerate(causes) for turn, test in enumerate(cause.tests))
            turns += [(turn, bug, test_id) for turn, (_, _, test_id) in enumerate(own)]
        return [self._tests[test_id] for _, _, test_id in sorted(turns)]

    def has(self, test: TestResult) -> bool:
        return test.id in self._places

    def is_first_of_its_bug(self, test: TestResult) -> bool:
        return self._places[test.id][1:] == (0, 0)

    def title_above(self, test: TestResult) -> str:
        """What the page says just above this failure, which its own line need not repeat."""
        bug, cause, _ = self._places[test.id]
        own = self._causes[bug][cause]
        return own.title if len(own.tests) > 1 and len(self._causes[bug]) > 1 else self._bugs[bug].title

    def own_facts(self, test: TestResult) -> OwnFacts | None:
        bug, position, _ = self._places[test.id]
        cause = self._causes[bug][position]
        onset = cause.later_onsets.get(test.id) or _onset(cause)
        began_apart = onset.first_bad.build_id != self._onsets[bug].first_bad.build_id
        if not began_apart and cause.known == self._known[bug]:
            return None
        since = self._failing_since(onset) if began_apart else None
        return OwnFacts(since, None if self._known[bug] else self._known_issue(cause.known))

    def cards(self, test_ids: Iterable[str]) -> list[BugCard]:
        places = sorted((self._places[test_id], test_id) for test_id in test_ids)
        return [self._card(bug, list(own)) for bug, own in groupby(places, lambda each: each[0].bug)]

    def _card(self, position: int, places: list[tuple[FailurePlace, str]]) -> BugCard:
        judged, bug, causes = self._judged, self._bugs[position], self._causes[position]
        total = sum(len(cause.tests) for cause in causes)
        return BugCard(
            bug=bug,
            anchor=f"bug-{position + 1}",
            label=VERDICTS[bug.kind],
            total=total,
            reason=_shared(cause.reason for cause in causes) or "",
            owners=self._owners.of_all(self._info(self._tests[test]) for cause in causes for test in cause.tests),
            since=self._failing_since(self._onsets[position]) if judged.changes else None,
            known=self._known_issue(self._known[position]),
            url=self._links.bug(bug.id) if bug.id else "",
            sections=list(self._sections(causes, places)),
            has_new_tests=any(test_id in self.newly_failing for _, test_id in places),
            not_here=total - len(places),
        )

    def _sections(self, causes: Sequence[Cause], places: list[tuple[FailurePlace, str]]) -> Iterator[CauseSection]:
        """A section for each cause that tests share, and one for all the others."""
        shared = sum(len(cause.tests) > 1 for cause in causes)
        for position, own in groupby(places, lambda each: min(each[0].cause, shared)):
            tests = [self._tests[test_id] for _, test_id in own]
            if position < shared:
                cause = causes[position]
                yield CauseSection(cause.title if len(causes) > 1 else "", len(cause.tests), tests)
            else:
                yield CauseSection("With a message of their own" if shared else "", len(causes) - shared, tests)

    def _info(self, test: TestResult) -> TestInfo:
        module, folder = self._modules.of(test), self._judged.info.source_folder
        return TestInfo(test.id, test.name, test.variant, test.suite, test.file, module, source_folder=folder)

    def _known_issue(self, label: KnownLabel | None) -> Known | None:
        return known_issue(label, self._judged.ref.started.date())

    def _failing_since(self, onset: Onset) -> FailingSince:
        if onset not in self._since:
            bad = onset.first_bad
            commits = commit_range(onset.last_good, bad, self._repository)
            is_new = bad.build_id == self._judged.build_id
            self._since[onset] = FailingSince(is_new, bad.label, self._links.run(bad.id), commits)
        return self._since[onset]


def _onset(cause: Cause) -> Onset:
    return Onset(cause.first_bad, cause.last_good)


def _shared[Value](values: Iterable[Value]) -> Value | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
