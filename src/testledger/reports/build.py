"""A whole build as one file: Markdown, a standalone page, a draft email, or one run for other tools."""

import sys
from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from markupsafe import Markup
from msgspec.structs import replace

from testledger.errors import LedgerError
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.history.owners import Owners
from testledger.model import MaskedRun, Run, TestResult
from testledger.model.merge import merge_runs
from testledger.model.run import attachments_of
from testledger.model.text import for_log
from testledger.render import Renderer
from testledger.render.run_html import RunHtml, size_of
from testledger.reports.report import BYTES_PER_MB, SHORT_TEXT
from testledger.views.attachments import EvidenceFiles, is_image
from testledger.views.builds import BuildBug, BuildBugSection, BuildView
from testledger.views.jobs import jobs_of
from testledger.views.links import anchor, slug
from testledger.views.run import RunView
lazy from testledger.reports.mail import BODY_BYTES, draft_message

type LoadRun = Callable[[JudgedRun], MaskedRun]
"""Reads a run from the archive, with at least the evidence of its failures."""


class SummaryLimits(NamedTuple):
    bugs: int
    tests: int  # Of each bug, and of each further list.
    jobs: int
    messages: int  # How many bugs come with an example, and how many of those with its stack trace.
    traces: int


_SUMMARY_LIMITS = [
    SummaryLimits(bugs=50, tests=25, jobs=60, messages=20, traces=10),
    SummaryLimits(bugs=30, tests=10, jobs=40, messages=10, traces=3),
    SummaryLimits(bugs=15, tests=5, jobs=20, messages=5, traces=0),
    SummaryLimits(bugs=5, tests=3, jobs=10, messages=1, traces=0),
    SummaryLimits(bugs=1, tests=1, jobs=3, messages=0, traces=0),
    SummaryLimits(bugs=0, tests=0, jobs=0, messages=0, traces=0),
]
_BUGS_IN_PAGE = (2000, 200, 20, 0)
_NO_IMAGE = "Left out of this file."


def build_markdown(view: BuildView, load: LoadRun, max_bytes: int) -> str:
    """Names fewer and fewer bugs and tests until it fits; empty if even the verdict does not."""
    renderer = Renderer(view.settings)
    runs = {run.info.id: run for run in view.build.runs}
    tests_of = cache(lambda run_id: {test.id: test for test in load(runs[run_id]).tests})

    def example(bug: BuildBug) -> TestResult:
        _, run, own, _ = bug.parts[0]
        return tests_of(run.info.id)[own.causes[0].tests[0]]

    for limits in _SUMMARY_LIMITS:
        context = _brief_context(view, limits)
        markdown = for_log(renderer.render("markdown/build.md", **context, example=example).decode())
        if len(markdown.encode()) <= max_bytes:
            return markdown
    return ""


def build_draft(view: BuildView, load: LoadRun, owners: Owners) -> bytes:
    renderer = Renderer(view.settings)
    for limits in _SUMMARY_LIMITS[2:]:
        context = _brief_context(view, limits)
        body = renderer.render("mail/build.html", **context)
        if len(body) <= BODY_BYTES:
            break
    # Without images: mail filters distrust base64 inside an attached page.
    page = BuildReport(view, load, owners, renderer, images=False).page()
    subject, text = (renderer.render(name, **context) for name in ("mail/build-subject.txt", "mail/build.txt"))
    return draft_message(subject.decode(), text, body, f"test-report-{slug(view.build.id)}.html", page)


def _brief_context(view: BuildView, limits: SummaryLimits) -> dict[str, Any]:
    jobs = view.job_lines
    if len(jobs) > limits.jobs:
        jobs = sorted(jobs, key=lambda job: (job.replaced, job.run.verdict.tone == "p"))[: limits.jobs]
    return {
        "view": view,
        "limits": limits,
        "jobs": jobs,
        "more_jobs": len(view.job_lines) - len(jobs),
        "sections": view.sections(limits.bugs, limits.tests),
    }


class FailureToShow(NamedTuple):
    bug: int  # Its place among the build's.
    job: str
    run: JudgedRun
    test_id: str


class BuildReport:
    """One page within `max_size`. Bugs take turns to add the evidence of a failure while there is room."""

    def __init__(
        self, view: BuildView, load: LoadRun, owners: Owners, renderer: Renderer, *, images: bool = True
    ) -> None:
        self._view, self._load, self._owners, self._renderer, self._images = view, load, owners, renderer, images
        self._limit = int(view.settings.max_size * BYTES_PER_MB) or sys.maxsize
        self._runs: dict[str, RunView] = {}
        self._html: dict[tuple[str, bool], RunHtml] = {}
        self._embedded: set[int] = set()

    def page(self) -> bytes:
        view, is_limited = self._view, self._limit < sys.maxsize
        for most in _BUGS_IN_PAGE if is_limited else (sys.maxsize,):
            sections = view.sections(most, 0)
            tables = list(view.tables(most if is_limited else None))
            failures = list(_in_turns([*section.bugs for section in sections]))
            # The notes on what was left out are at their longest when everything is.
            room = self._limit - len(self._render(sections, tables, failures, {}, shortened=len(failures)))
            if room > self._limit // 2 or (room >= 0 and not most):
                return self._render(sections, tables, failures, *self._evidence(failures, room))
        megabytes = view.settings.max_size
        raise LedgerError(f"No report of build {view.line.label} fits in {megabytes:g} MB. Raise --max-size.")

    def _evidence(self, failures: list[FailureToShow], room: int) -> tuple[dict[int, Markup], int]:
        """By the failure's place, with how many lost their screenshots or the middle of long logs.

        All get their shortened text first, so that one failure's screenshots never cost another its message.
        """
        shown: dict[int, Markup] = {}
        heading = 200  # Bytes around the job's name above a failure, and of the link to it.
        for place, failure in enumerate(failures):
            html = self._failure_html(failure, place, whole=False)
            if (size := size_of(html) + heading + 5 * size_of(failure.job)) > room:
                break
            shown[place], room = html, room - size
        shortened = 0
        for place, short in shown.items():
            whole = self._failure_html(failures[place], place, whole=True)
            if (more := size_of(whole) - size_of(short)) <= room:
                shown[place], room = whole, room - more
            else:
                shortened += 1
        return shown, shortened

    def _failure_html(self, failure: FailureToShow, place: int, *, whole: bool) -> Markup:
        run_id, view = failure.run.info.id, self._view
        if run_id not in self._runs:
            self._runs[run_id] = RunView(self._load(failure.run), failure.run, view.links, view.settings, self._owners)
        run = self._runs[run_id]
        if (run_id, whole) not in self._html:
            embedded: Container[int] = self._embedded if whole and self._images else ()
            files = EvidenceFiles(sys.maxsize if whole else SHORT_TEXT, embedded, _NO_IMAGE)
            self._html[run_id, whole] = RunHtml(run, self._renderer, files, anchors=False)
        test = run.notable[failure.test_id]
        self._embedded.update(id(each) for each in attachments_of(Run([test])) if is_image(each))
        # One test may be shown for several jobs, and ids must differ.
        return self._html[run_id, whole].failure(test).replace(anchor(test.id), f"{anchor(test.id)}-{place}")

    def _render(
        self,
        sections: list[BuildBugSection],
        tables: Sequence[object],
        failures: list[FailureToShow],
        shown: dict[int, Markup],
        shortened: int,
    ) -> bytes:
        evidence: dict[int, dict[str, list[Markup]]] = {}
        for place, html in shown.items():
            evidence.setdefault(failures[place].bug, {}).setdefault(failures[place].job, []).append(html)
        in_page = {failures[at].test_id: f"#{anchor(failures[at].test_id)}-{at}" for at in reversed(shown)}
        logo = self._renderer.logo
        return self._renderer.render(
            "standalone/build.html",
            view=self._view,
            sections=sections,
            tables=tables,
            evidence=evidence,
            in_page=in_page,
            not_shown=Counter(failure.bug for place, failure in enumerate(failures) if place not in shown),
            shortened=shortened,
            max_size=f"{self._view.settings.max_size:g} MB",
            stylesheet=self._renderer.stylesheet("run", "builds"),
            logo_url=logo.data_url if logo and self._images else "",
        )


def _in_turns(bugs: Sequence[BuildBug]) -> Iterator[FailureToShow]:
    """A test that fails with one cause in several jobs is shown once."""
    queues = []
    for place, bug in enumerate(bugs):
        distinct: dict[tuple[str, str], FailureToShow] = {}
        for job, run, own, _ in bug.parts:
            for cause in own.causes:
                for test_id in cause.tests:
                    distinct.setdefault((cause.title, test_id), FailureToShow(place, job.name, run, test_id))
        queues.append(list(enumerate(distinct.values())))
    return (failure for _, failure in sorted(chain(*queues), key=lambda entry: entry[0]))


def as_one_run(build: JudgedBuild, load: LoadRun) -> MaskedRun:
    """For formats that hold a single run. A test that several jobs ran gets each job's name as a variant."""
    loaded = [(job, position, load(run)) for job in jobs_of(build.runs) for position, run in enumerate(job.runs, 1)]
    times = Counter(test.id for _, _, run in loaded for test in run.tests)
    runs: list[Run] = []
    for job, position, run in loaded:
        name = f"{job.name} {position}" if len(job.runs) > 1 else job.name
        tests = [_in_job(test, name) if times[test.id] > 1 else test for test in run.tests]
        runs.append(replace(run, tests=tests))
    merged = merge_runs(runs)
    return MaskedRun(replace(merged, info=replace(merged.info, id=f"build-{build.id}", id_from="source")))


def _in_job(test: TestResult, job: str) -> TestResult:
    return replace(test, id=f"{test.id} [{job}]", variant=f"{test.variant}, {job}" if test.variant else job)
