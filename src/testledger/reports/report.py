"""One run as one HTML file, within a size limit."""

import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from markupsafe import Markup

from testledger.errors import LedgerError
from testledger.history.model import JudgedRun
from testledger.model import Attachment, MaskedRun, Run, TestResult
from testledger.model.run import attachments_of
from testledger.model.wording import count
from testledger.render.renderer import Renderer
from testledger.render.run_html import RunHtml, size_of
from testledger.views.attachments import EvidenceFiles, is_image
from testledger.views.evidence import text_size, without_logs
from testledger.views.links import Links, anchor
from testledger.views.run import RunView
from testledger.views.test_list import ModuleList

BYTES_PER_MB = 1_000_000
SHORT_TEXT = 3000
SMALLEST_ROW = 35  # Bytes of a test's square and its row in the list, without its name.
IMAGE_MARKUP = 100  # Bytes that an image takes beside its content, at most.
_TOO_LARGE = "Left out to keep this file small."
_NOT_IN_MAIL = "Left out, since mail filters distrust images inside an attached page."


class ReportPlan(NamedTuple):
    """What a report keeps of a run's text."""

    left_out: tuple[str, ...] = ()
    passing_evidence: bool = True
    test_list: bool = True
    squares: bool = True
    most_modules: int | None = None
    longest_text: int = sys.maxsize
    featured: bool = True
    listed: int = sys.maxsize  # How many failures are named, and how many of those come with evidence.
    detailed: int = sys.maxsize


_ALL = ReportPlan()
_NO_PASSING_LOGS = ReportPlan(("the logs and steps of tests that did not fail",), passing_evidence=False)
_NO_LIST = _NO_PASSING_LOGS._replace(
    left_out=("the list of tests that did not fail, with their logs",), test_list=False
)
_NO_SQUARES = _NO_LIST._replace(left_out=(*_NO_LIST.left_out, "the squares"), squares=False, most_modules=100)
_SHORTENED = _NO_SQUARES._replace(
    left_out=(*_NO_SQUARES.left_out, "the middle of any long log"), longest_text=SHORT_TEXT
)


def standalone_report(
    run: MaskedRun, judged: JudgedRun, links: Links, renderer: Renderer, *, images: bool = True
) -> Iterable[bytes]:
    view = RunView(run, judged, links, renderer.settings)
    return StandaloneReport(view, renderer, renderer.settings.max_size, images=images).chunks()


class StandaloneReport:
    """Text is fitted first. Screenshots then fill the room that is left, those of failures before the others."""

    def __init__(self, view: RunView, renderer: Renderer, megabytes: float, *, images: bool = True) -> None:
        self._view, self._renderer, self._megabytes, self._images = view, renderer, megabytes, images
        self._limit = int(megabytes * BYTES_PER_MB)
        self._failures = view.failures.by_priority
        self._has_images = images and any(map(is_image, attachments_of(view.run)))
        self._use(_ALL)

    def chunks(self) -> Iterable[bytes]:
        if not self._limit:
            return self._with_images(_ALL, sys.maxsize)
        for plan in self._plans():
            if text := _if_within(self._render(plan, self._screenshots(plan)), self._limit):
                room = self._limit - sum(map(len, text))
                return self._with_images(plan, room) if self._has_images else text
        run_id = self._view.judged.info.id
        raise LedgerError(f"No report of run {run_id} fits in {self._megabytes:g} MB. Raise --max-size.")

    def _plans(self) -> Iterator[ReportPlan]:
        """From the fullest to the smallest, without those that cannot fit, since trying one takes a whole rendering."""
        view, limit = self._view, self._limit
        if text_size(self._failures) <= limit and (room := limit - self._evidence_size(limit)) > 0:
            tests = view.run.tests
            room -= sum(map(len, map(attrgetter("name"), tests))) + SMALLEST_ROW * len(tests)
            if room > 0:
                if view.settings.details != "all" or text_size(tests) - text_size(self._failures) < room:
                    yield _ALL
                yield _NO_PASSING_LOGS
            yield from (_NO_LIST, _NO_SQUARES)
        self._use(_SHORTENED)
        if self._evidence_size(limit) < limit:
            yield _SHORTENED
        yield from (self._fewer_failures(limit * 0.85**step) for step in range(1, 30))

    def _fewer_failures(self, room: float) -> ReportPlan:
        """Every failure's name if they fit in most of the room, and the evidence of as many as fit in the rest."""
        total, listed, detailed, used = len(self._failures), 0, 0, 0
        while listed < total and used + (size := size_of(self._name_html(self._failures[listed]))) < room * 0.7:
            listed, used = listed + 1, used + size
        for test in self._failures[:listed]:
            used += size_of(self._failure_html(test)) - size_of(self._name_html(test))
            if used > room:
                break
            detailed += 1
        gone = ["the passes on retry and the pending checks"] if self._view.featured else []
        if listed < total:
            gone.append(f"{total - listed:,} of the {total:,} failures, and the evidence of all but {detailed:,}")
        elif detailed < total:
            gone.append(f"the evidence of {count(total - detailed, 'failure')}")
        left_out = (*_SHORTENED.left_out, *gone)
        return _SHORTENED._replace(left_out=left_out, most_modules=10, featured=False, listed=listed, detailed=detailed)

    def _with_images(self, plan: ReportPlan, room: int) -> Iterator[bytes]:
        embedded, dropped = set(), []
        for test, image in self._screenshots(plan):
            size = len(image.data or b"") * 4 // 3 + IMAGE_MARKUP
            if size <= room:
                embedded.add(id(image))
                room -= size
            else:
                dropped.append((test, image))
        self._use(plan, embedded)
        return self._render(plan, dropped)

    def _screenshots(self, plan: ReportPlan) -> list[tuple[TestResult, Attachment]]:
        """Of the tests whose evidence the plan shows, the most wanted first."""
        if not self._has_images:
            return []
        view = self._view
        tests = [*self._failures[: plan.detailed], *self._featured(plan)]
        if plan.passing_evidence:
            shown = {test.id for test in tests}
            others = (test for test in view.run.tests if test.id not in shown)
            tests += others if view.settings.details == "all" else map(without_logs, others)
        return [(test, each) for test in tests for each in attachments_of(Run([test])) if is_image(each)]

    def _featured(self, plan: ReportPlan) -> list[TestResult]:
        return [test for section in self._view.featured for test in section.tests] if plan.featured else []

    def _use(self, plan: ReportPlan, embedded: Container[int] = ()) -> None:
        """Starts again with other rules for long texts and images."""
        self._files = EvidenceFiles(plan.longest_text, embedded, _TOO_LARGE if self._images else _NOT_IN_MAIL)
        # On a large run, an anchor for every row would double the size of the list.
        self._html = RunHtml(self._view, self._renderer, self._files, anchors=not self._view.is_large)
        self._rendered: dict[tuple[str, bool], Markup] = {}

    def _failure_html(self, test: TestResult, *, with_evidence: bool = True) -> Markup:
        if not (html := self._rendered.get((test.id, with_evidence))):
            html = self._rendered[test.id, with_evidence] = self._html.failure(test, with_evidence=with_evidence)
        return html

    def _name_html(self, test: TestResult) -> Markup:
        return self._failure_html(test, with_evidence=False)

    def _evidence_size(self, enough: int) -> int:
        """Of all failures. It stops counting when it has passed `enough`."""
        size = 0
        for test in self._failures:
            if (size := size + size_of(self._failure_html(test))) > enough:
                break
        return size

    def _render(self, plan: ReportPlan, dropped: Sequence[tuple[TestResult, Attachment]]) -> Iterator[bytes]:
        view, html, logo = self._view, self._html, self._renderer.logo
        failures = {
            test.id: self._failure_html(test, with_evidence=position < plan.detailed)
            for position, test in enumerate(self._failures[: plan.listed])
        }
        featured = {test.id: html.featured(test) for test in self._featured(plan)}
        urls = {test_id: f"#{anchor(test_id)}" for test_id in failures | featured}
        screenshots = [count(len(dropped), "screenshot")] if dropped else []
        return self._renderer.chunks(
            "standalone/report.html",
            view=view,
            files=self._files,
            urls=urls,
            cards=view.failures.cards(failures),
            test_html=failures | featured,
            unlisted=len(self._failures) - len(failures),
            modules=view.module_squares(urls, named=plan.test_list)
            if plan.squares
            else view.module_totals(plan.most_modules),
            most_modules=plan.most_modules,
            lists=self._lists(plan, urls) if plan.test_list and view.run.tests else None,
            left_out=[*plan.left_out, *screenshots],
            dropped_images=dropped,
            max_size=f"{self._megabytes:g} MB",
            stylesheet=self._renderer.stylesheet("run"),
            logo_url=logo.data_url if logo and self._images else "",
        )

    def _lists(self, plan: ReportPlan, urls: Mapping[str, str]) -> Iterator[ModuleList]:
        for name, tests in self._view.tests_by_module.items():
            yield self._html.module_list(name, self._html.rows(tests, urls, evidence=plan.passing_evidence))


def _if_within(chunks: Iterable[bytes], limit: int) -> list[bytes]:
    """Stops rendering as soon as the limit is passed."""
    kept = []
    for chunk in chunks:
        limit -= len(chunk)
        if limit < 0:
            return []
        kept.append(chunk)
    return kept
