"""One run, for its page on the site and for its standalone report alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

from testledger.history.model import Cause, JudgedRun
from testledger.history.modules import Modules
from testledger.model import MaskedRun, Status, TestResult, Upload
from testledger.model.wording import count
from testledger.settings import Settings
from testledger.views import test_list
from testledger.views.causes import CauseCard, Portion, commit_range, known_issue
from testledger.views.evidence import Evidence, EvidenceMaker, FileUrl, head_and_tail, lean, without_logs
from testledger.views.labels import VERDICTS
from testledger.views.links import Links, anchor, web_url
from testledger.views.repository import Repository
from testledger.views.run_line import run_line
from testledger.views.test_list import ModuleLine, ModuleList

NAMES_PER_CHANGE = 20
MOST_FEATURED = 50  # Of passes on retry, and of checks to verify by hand.
MOST_NAMED_SQUARES = 5000
MOST_NOTICES = 20
MOST_SLOWEST = 10
MOST_TESTS_UNFOLDED = 60


class Detail(NamedTuple):
    """How much of a run is shown."""

    passing_evidence: bool = True
    test_list: bool = True
    squares: bool = True
    full_failures: bool = True
    most_modules: int | None = None


class Change(NamedTuple):
    title: str
    tone: str
    tests: int
    names: list[tuple[str, str]]  # With the link to its evidence, if any.


class RunView:
    """Sections are made as a template reaches them, so that a large run is never held twice."""

    def __init__(
        self, run: MaskedRun, judged: JudgedRun, links: Links, settings: Settings, detail: Detail, file_url: FileUrl
    ) -> None:
        self.run, self.judged, self.links, self.detail = run, judged, links, detail
        self.line = run_line(judged, links, settings)
        self.notices = run.notices[:MOST_NOTICES]
        self.output = run.output if detail.full_failures else head_and_tail(run.output, 6000)
        self.properties = run.properties if detail.full_failures else None
        self.failures_placed = 0  # So far.
        self._settings = settings
        self._repository = Repository.of(judged.info, settings)
        self._modules = Modules(settings.modules)
        self._evidence = EvidenceMaker(judged, self._repository, file_url).of
        notable = [test for test in run.tests if test.status is not Status.PASSED or test.flaky]
        self._notable = {test.id: test for test in notable}
        self._retried = [test for test in notable if test.status is Status.PASSED][:MOST_FEATURED]
        self._pending = [test for test in notable if test.status is Status.UNVERIFIABLE][:MOST_FEATURED]
        self._urls: dict[str, str] = {}

    def place(self, pages: Mapping[str, Sequence[Portion]]) -> None:
        """Say which page holds which failures, the run's own first, so that squares and rows can link to them."""
        first = next(iter(pages))
        self._urls = {test.id: f"{first}#{anchor(test.id)}" for test in self._retried + self._pending}
        for page, portions in pages.items():
            self._urls |= {test: f"{page}#{anchor(test)}" for portion in portions for test in portion.test_ids}

    @property
    def failure_count(self) -> str:
        return f"{count(self.judged.totals.failed, 'test')}, {count(len(self.judged.causes), 'cause')}"

    @property
    def filters(self) -> list[tuple[str, str, int]]:
        return [(*share.label, share.tests) for share in self.line.shares]

    @property
    def is_small(self) -> bool:
        return len(self.run.tests) <= MOST_TESTS_UNFOLDED

    @property
    def is_large(self) -> bool:
        """Then the browser is told to lay out only what is in view."""
        return len(self.run.tests) > MOST_NAMED_SQUARES

    @property
    def upload(self) -> Upload | None:
        return max(self.run.uploads, key=lambda upload: upload.at, default=None)

    @property
    def upload_url(self) -> str:
        return web_url(self.upload.url) if self.upload else ""

    @cached_property
    def changes(self) -> list[Change]:
        if not (changes := self.judged.changes):
            return []
        groups: list[tuple[str, str, int, Sequence[str]]] = [
            ("newly failing", "f", len(changes.newly_failing), changes.newly_failing),
            ("still failing", "f", len(changes.still_failing), list(changes.still_failing)),
            ("fixed", "p", len(changes.fixed), changes.fixed),
            ("new", "u", changes.new.count, changes.new.ids),
            ("missing", "n", changes.missing.count, changes.missing.ids),
        ]
        return [
            Change(title, tone, size, [(test, self._urls.get(test, "")) for test in ids[:NAMES_PER_CHANGE]])
            for title, tone, size, ids in groups
            if size
        ]

    def is_new(self, cause: Cause) -> bool:
        return self.judged.changes is not None and cause.first_bad.id == self.judged.ref.id

    @property
    def slowest(self) -> list[TestResult]:
        timed = filter(attrgetter("duration"), self.run.tests) if self.detail.test_list else ()
        return nlargest(MOST_SLOWEST, timed, key=attrgetter("duration"))

    def causes(self, portions: Iterable[Portion]) -> Iterator[CauseCard]:
        judged = self.judged
        for portion in portions:
            cause = portion.cause
            yield CauseCard(
                cause=cause,
                label=VERDICTS[cause.kind],
                is_new=self.is_new(cause),
                since_url=self.links.run(cause.first_bad.id),
                commits=commit_range(cause.last_good, cause.first_bad, self._repository),
                known=known_issue(cause.known, judged.ref.started.date()),
                bug_url=self.links.bug(cause.id) if judged.on_default_branch else "",
                failures=self._featured(self._counted(portion.test_ids)),
                portion=portion,
                not_here=len(cause.tests) - (portion.stop - portion.start),
            )

    @property
    def retried(self) -> list[Evidence]:
        return list(self._featured(self._retried))

    @property
    def pending(self) -> list[Evidence]:
        return list(self._featured(self._pending))

    @cached_property
    def tests_by_module(self) -> dict[str, list[TestResult]]:
        grouped = self._modules.grouped(self.run.tests)
        return {name: grouped[name] for name in self._worst_first}

    @property
    def modules(self) -> Iterator[ModuleLine]:
        named = len(self.run.tests) <= MOST_NAMED_SQUARES and self.detail.test_list
        for name in self._worst_first[: self.detail.most_modules]:
            tests = self.tests_by_module[name] if self.detail.squares else []
            yield self._module_line(name, test_list.squares(tests, self._urls, name_passes=named))

    @property
    def more_modules(self) -> int:
        return len(self._worst_first[self.detail.most_modules :]) if self.detail.most_modules else 0

    def lists(self, modules: Mapping[str, list[TestResult]]) -> Iterator[ModuleList]:
        for name, tests in modules.items():
            yield test_list.module_list(self._module_line(name, []), tests, self._urls, self._in_list, self._evidence)

    def _module_line(self, name: str, squares: list[test_list.Square]) -> ModuleLine:
        return test_list.module_line(name, self.judged.modules[name], self.links.module(name), squares)

    @cached_property
    def _worst_first(self) -> list[str]:
        totals = self.judged.modules
        return sorted(totals, key=lambda name: (-totals[name].failed, -totals[name].flaky, name.casefold(), name))

    def _counted(self, test_ids: Iterable[str]) -> Iterator[TestResult]:
        for test_id in test_ids:
            self.failures_placed += 1
            yield self._notable[test_id]

    def _featured(self, tests: Iterable[TestResult]) -> Iterator[Evidence]:
        return map(self._evidence, tests if self.detail.full_failures else map(lean, tests))

    def _in_list(self, test: TestResult) -> TestResult | None:
        if not self.detail.passing_evidence:
            return None
        return test if self._settings.details == "all" else without_logs(test)
