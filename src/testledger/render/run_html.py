"""A run's tests as pieces of HTML. Rendering each by itself lets a page be filled up to a size."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from markupsafe import Markup

from testledger.model import TestResult
from testledger.render.renderer import Renderer
from testledger.views import test_list
from testledger.views.attachments import EvidenceFiles
from testledger.views.causes import OwnFacts
from testledger.views.evidence import full_name, has_more_than_logs, says_only_its_summary, summary_of, without_logs
from testledger.views.labels import status_of
from testledger.views.links import anchor
from testledger.views.run import RunView
from testledger.views.test_list import ModuleList, Row


def size_of(html: str) -> int:
    return len(html) if html.isascii() else len(html.encode())


class RunHtml:
    def __init__(self, view: RunView, renderer: Renderer, files: EvidenceFiles, *, anchors: bool) -> None:
        """With `anchors`, every row of the list has one. Failures always do."""
        self._view, self._files, self._anchors = view, files, anchors
        self._evidence, self._logs, self._test = (
            renderer.macro("parts/evidence.html", name) for name in ("evidence", "logs_only", "featured_test")
        )
        # Many tests share these.
        self._dots = cache(renderer.macro("parts/marks.html", "dots"))
        self._own_facts = cache(renderer.macro("parts/evidence.html", "own_facts"))

    def failure(self, test: TestResult, *, with_evidence: bool = True) -> Markup:
        failures, summary = self._view.failures, summary_of(test)
        is_open, own = failures.is_first_of_its_bug(test), failures.own_facts(test)
        has_body = with_evidence and bool(is_open or own or not says_only_its_summary(test, summary))
        gist = "" if summary in failures.title_above(test) else summary
        return self._featured(test, gist, own, has_body=has_body, is_open=is_open)

    def featured(self, test: TestResult) -> Markup:
        """A pass on retry or in a later attempt, or a check to make by hand."""
        return self._featured(test, summary_of(test), None, has_body=True, is_open=False)

    def evidence(self, test: TestResult, test_anchor: str) -> Markup:
        return self._evidence(self._view.evidence(test, self._files), test_anchor, self._files)

    def rows(self, tests: Iterable[TestResult], urls: Mapping[str, str], *, evidence: bool = True) -> Iterator[Row]:
        body = self._row_body if evidence else None
        return test_list.rows(
            tests, urls, self._view.failures.newly_failing, body, self._view.links if self._anchors else None
        )

    def module_list(self, name: str, rows: Iterable[Row]) -> ModuleList:
        return test_list.module_list(name, self._view.judged.modules[name], list(rows), unfolded=self._view.is_small)

    def _featured(self, test: TestResult, gist: str, own: OwnFacts | None, *, has_body: bool, is_open: bool) -> Markup:
        view, test_anchor = self._view, anchor(test.id)
        heading = (
            status_of(test),
            full_name(test),
            gist,
            self._dots(marks) if (marks := view.recent(test)) else "",
            test.id in view.failures.newly_failing,
            own,
            self._own_facts(own) if own else "",
            "" if has_body else view.source_url(test),
            "" if has_body else view.links.test(test.id),
        )
        return self._test(test, heading, self.evidence(test, test_anchor) if has_body else "", test_anchor, is_open)

    def _row_body(self, test: TestResult, test_anchor: str) -> str:
        if self._view.settings.details != "all":
            test = without_logs(test)
        if has_more_than_logs(test):
            return self.evidence(test, test_anchor)
        if test.output or test.error_output:
            return self._logs(test, test_anchor, test_anchor and self._view.links.test(test.id), self._files)
        return ""
