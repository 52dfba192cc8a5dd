"""One run, for its pages on the site, its standalone report, its email and its Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

from testledger.history.model import JudgedRun
from testledger.history.modules import Modules
from testledger.history.owners import Owners
from testledger.model import MaskedRun, Status, TestResult, Upload, Verdict
from testledger.settings import Settings
from testledger.views import test_list
from testledger.views.attachments import EvidenceFiles
from testledger.views.causes import RunFailures
from testledger.views.evidence import TestEvidence, evidence_of
from testledger.views.labels import RETRIED
from testledger.views.links import Links, web_url
from testledger.views.repository import Repository
from testledger.views.run_line import run_line
from testledger.views.test_list import ModuleLine

NAMES_PER_CHANGE = 20
MOST_FEATURED = 50  # Of passes on retry, and of checks to verify by hand.
MOST_NAMED_SQUARES = 5000
MOST_NOTICES = 20
MOST_SLOWEST = 10
MOST_TESTS_UNFOLDED = 60


class Change(NamedTuple):
    title: str
    tone: str
    filter: str  # The finder's filter that lists them all, if one does.
    tests: int
    ids: Sequence[str]  # The first few.


class FilterChoice(NamedTuple):
    value: str  # A class of the rows that it shows.
    word: str
    tone: str
    tests: int


class FeaturedSection(NamedTuple):
    title: str
    total: int
    tests: list[TestResult]  # The first few.


class RunView:
    """Sections are made when a template first asks for them, so that a short output pays only for its own."""

    def __init__(
        self, run: MaskedRun, judged: JudgedRun, links: Links, settings: Settings, owners: Owners | None = None
    ) -> None:
        """Many views can share one `owners`, so that CODEOWNERS is read once."""
        self.run, self.judged, self.links, self.settings = run, judged, links, settings
        self.line = run_line(judged, links, settings)
        self.notices = run.notices[:MOST_NOTICES]
        self.crashed = judged.verdict is Verdict.CRASHED
        self.is_small = len(run.tests) <= MOST_TESTS_UNFOLDED
        self.is_large = len(run.tests) > MOST_NAMED_SQUARES  # Then the browser lays out only what is in view.
        self.modules = Modules(settings.modules)
        self._repository = Repository.of(judged.info, settings)
        passed = Status.PASSED
        self.notable = {test.id: test for test in run.tests if test.status is not passed or test.flaky}
        self.failures = RunFailures(judged, self.notable, links, settings, owners or Owners(settings))

    def evidence(self, test: TestResult, files: EvidenceFiles) -> TestEvidence:
        return evidence_of(test, self.judged, self._repository, self.links, files)

    def source_url(self, test: TestResult) -> str:
        return test.file and self._repository.line(self.judged.info.commit, test.file, test.line)

    def recent(self, test: TestResult) -> str:
        marks = self.judged.recent.get(test.id, "") if self.judged.changes else ""
        return marks if len(marks) > 1 else ""

    @property
    def filters(self) -> list[FilterChoice]:
        choices = [FilterChoice(tone, word, tone, tests) for (word, tone), tests, _, _ in self.line.shares]
        if self.failures.newly_failing:
            choices.insert(1, FilterChoice("new", "Newly failing", "f", len(self.failures.newly_failing)))
        return choices

    @property
    def upload(self) -> Upload | None:
        return max(self.run.uploads, key=attrgetter("at"), default=None)

    @property
    def upload_url(self) -> str:
        return web_url(self.upload.url) if self.upload else ""

    @cached_property
    def changes(self) -> list[Change]:
        if not (changes := self.judged.changes):
            return []
        every = [
            Change("newly failing", "f", "new", len(changes.newly_failing), changes.newly_failing),
            Change("still failing", "f", "f", len(changes.still_failing), list(changes.still_failing)),
            Change("fixed", "p", "", len(changes.fixed), changes.fixed),
            Change("new", "u", "", changes.new.count, changes.new.ids),
            Change("missing", "n", "", changes.missing.count, changes.missing.ids),
        ]
        return [change._replace(ids=change.ids[:NAMES_PER_CHANGE]) for change in every if change.tests]

    @cached_property
    def featured(self) -> list[FeaturedSection]:
        """Tests that did not fail, yet need someone's attention."""
        notable, rerun = self.notable.values(), filter(attrgetter("passed_on_rerun"), self.run.tests)
        sections = {
            RETRIED.word: [test for test in notable if test.status is Status.PASSED],
            "Passed when the job was run again": [test for test in rerun if test.id not in self.notable],
            "Pending manual verification": [test for test in notable if test.status is Status.UNVERIFIABLE],
        }
        return [FeaturedSection(title, len(tests), tests[:MOST_FEATURED]) for title, tests in sections.items() if tests]

    @cached_property
    def slowest(self) -> list[TestResult]:
        return nlargest(MOST_SLOWEST, filter(attrgetter("duration"), self.run.tests), key=attrgetter("duration"))

    @cached_property
    def tests_by_module(self) -> dict[str, list[TestResult]]:
        grouped = self.modules.grouped(self.run.tests)
        return {name: grouped[name] for name in self._worst_first}

    def module_totals(self, most: int | None) -> Iterator[ModuleLine]:
        """The worst modules, each with a bar."""
        return (self._module_line(name, []) for name in self._worst_first[:most])

    def module_squares(self, urls: Mapping[str, str], *, named: bool) -> Iterable[ModuleLine]:
        for name, tests in self.tests_by_module.items():
            yield self._module_line(name, test_list.squares(tests, urls, name_passes=named and not self.is_large))

    def _module_line(self, name: str, squares: list[test_list.Square]) -> ModuleLine:
        return test_list.module_line(name, self.judged.modules[name], self.links.module(name), squares)

    @cached_property
    def _worst_first(self) -> list[str]:
        totals = self.judged.modules
        return sorted(totals, key=lambda name: (-totals[name].failed, -totals[name].flaky, name.casefold(), name))
