"""A run's tests as pieces of HTML. Rendering each by itself lets a page be filled up to a size."""

from collections.abc import Iterable, Iterator, Mapping

from markupsafe import Markup

from testledger.model import TestResult
from testledger.render.renderer import Renderer
from testledger.views import test_list
from testledger.views.attachments import EvidenceFiles
from testledger.views.evidence import full_name, has_more_than_logs, summary_of, without_logs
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

    def failure(self, test: TestResult, *, with_evidence: bool = True) -> Markup:
        failures = self._view.failures
        return self._featured(
            test,
            self.evidence(test, anchor(test.id)) if with_evidence else "",
            said=failures.title_above(test),
            is_open=failures.is_first_of_its_bug(test),
            own_start=failures.own_start(test),
        )

    def featured(self, test: TestResult) -> Markup:
        """A pass on retry, or a check to make by hand."""
        return self._featured(test, self.evidence(test, anchor(test.id)), said="", is_open=False, own_start=None)

    def evidence(self, test: TestResult, test_anchor: str) -> Markup:
        return self._evidence(self._view.evidence(test, self._files), test_anchor, self._files)

    def rows(self, tests: Iterable[TestResult], urls: Mapping[str, str], *, evidence: bool = True) -> Iterator[Row]:
        body = self._row_body if evidence else None
        return test_list.rows(tests, urls, self._view.failures.newly_failing, body, anchors=self._anchors)

    def module_list(self, name: str, rows: Iterable[Row]) -> ModuleList:
        return test_list.module_list(name, self._view.judged.modules[name], list(rows), unfolded=self._view.is_small)

    def _featured(self, test: TestResult, body: str, *, said: str, is_open: bool, own_start: object) -> Markup:
        view, summary = self._view, summary_of(test)
        is_new, gist = test.id in view.failures.newly_failing, "" if summary in said else summary
        heading = (status_of(test), full_name(test), gist, view.recent(test), is_new, own_start)
        return self._test(test, heading, body, "" if body else anchor(test.id), is_open)

    def _row_body(self, test: TestResult, test_anchor: str) -> str:
        if self._view.settings.details != "all":
            test = without_logs(test)
        if has_more_than_logs(test):
            return self.evidence(test, test_anchor)
        return self._logs(test, test_anchor, self._files) if test.output or test.error_output else ""
