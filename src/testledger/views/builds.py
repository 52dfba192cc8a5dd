"""One build, for its page on the site, its standalone report, its email and its Markdown."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.marks import members, numbers_with, tests_with, worst
from testledger.history.model import KIND_ORDER, JudgedBuild, JudgedRun, Mark, RunBug, Sample
from testledger.settings import Settings
from testledger.views.causes import FailingSince, Known, commit_range, known_issue
from testledger.views.jobs import BuildJob, gaps_in, jobs_of, where
from testledger.views.labels import MARKS, VERDICTS, Label
from testledger.views.links import Links
from testledger.views.repository import Repository
from testledger.views.run_line import RunLine, build_line, run_line

NAMES_PER_CHANGE = 50
MOST_ROWS = 500  # Of the tables of failing tests, together.
MOST_CELLS = 8000
MOST_OLD_TESTS = 5  # Named for a bug that was already failing.
_ALREADY_FAILING = "Already failing"

type TestKey = int | str
"""A test's number or, for a name that changed by itself and is no longer known, its id."""


class JobLine(NamedTuple):
    name: str
    run: RunLine
    replaced: bool
    newly_failing: int
    fixed: int


class NamedTest(NamedTuple):
    id: str
    where: str
    url: str
    is_new: bool = False


class BuildChange(NamedTuple):
    title: str
    tone: str
    total: int
    tests: list[NamedTest]  # The first few.
    is_exact: bool = True  # Otherwise there are at least `total`.


class BugInRun(NamedTuple):
    job: BuildJob
    run: JudgedRun
    bug: RunBug
    newly_failing: list[str]


class BuildBug(NamedTuple):
    """One bug, across the build's jobs."""

    title: str
    label: Label
    total: int
    new_tests: int
    causes: int
    where: str
    since: FailingSince | None  # None without history.
    owners: list[str]
    known: Known | None  # Only if it covers every cause.
    page: str  # Its own, if it has one.
    tests: list[NamedTest]  # The first few, new ones first.
    parts: list[BugInRun]


class BuildBugSection(NamedTuple):
    title: str
    is_old: bool
    total: int
    bugs: list[BuildBug]  # The first few.
    more_bugs: int


class FailingRow(NamedTuple):
    id: str  # In the first run in which it failed.
    name: str
    suite: str
    message: str
    url: str
    is_new: bool
    where: str
    cells: list[tuple[Label, str]]  # With a link to the evidence where it failed.


class FailingTable(NamedTuple):
    kind: str
    environments: list[str]  # Empty if there is only one.
    total: int
    rows: list[FailingRow]


class BuildView:
    """Reads only this build and the catalog of tests, so its cost does not grow with the history."""

    def __init__(self, build: JudgedBuild, history: History, links: Links, settings: Settings) -> None:
        self.build, self.links, self.settings, self._history = build, links, settings, history
        self.line = build_line(build, links, settings)
        self.jobs = jobs_of(build.runs)
        self.gaps = gaps_in(build)
        self._changes = [(job, run, run.changes) for job in self.jobs for run in job.runs if run.changes]

    @cached_property
    def job_lines(self) -> list[JobLine]:
        """A job's replaced attempts follow it."""
        lines = []
        for job in self.jobs:
            for run in (*job.runs, *self._attempts(job)):
                changes = None if run.replaced else run.changes
                counts = (len(changes.newly_failing), len(changes.fixed)) if changes else (0, 0)
                name = f"{job.name} · {run.info.job}" if len(job.runs) > 1 and run.info.job else job.name
                lines.append(JobLine(name, run_line(run, self.links, self.settings), run.replaced, *counts))
        return lines

    @property
    def has_past(self) -> bool:
        return bool(self._changes)

    @cached_property
    def baseline(self) -> tuple[str, str]:
        """What its jobs are compared with, and the URL of that if it is one build."""
        baselines = {changes.baseline.build_id for _, _, changes in self._changes}
        if len(baselines) == 1:
            [build_id] = baselines
            return self._history.build(build_id).label, self.links.build(build_id)
        return f"each job's last run{self._on_baseline_branch}", ""

    @cached_property
    def changes(self) -> list[BuildChange]:
        """Each test once. One that fails in one more environment than before is newly failing."""
        newly = self._gather((job, run, changes.newly_failing) for job, run, changes in self._changes)
        still = self._gather((job, run, changes.still_failing) for job, run, changes in self._changes)
        fixed = self._gather((job, run, changes.fixed) for job, run, changes in self._changes)
        every = [
            self._change("newly failing", "f", newly),
            self._change("still failing", "f", {test: own for test, own in still.items() if test not in newly}),
            self._change("fixed", "p", {test: own for test, own in fixed.items() if test not in self._failing}),
            self._sampled("new", "u", [changes.new for _, _, changes in self._changes]),
            self._sampled("missing", "n", [changes.missing for _, _, changes in self._changes]),
        ]
        return [change for change in every if change.total]

    def sections(self, most_bugs: int, most_tests: int) -> list[BuildBugSection]:
        """The bugs by what a reader must do about them. New ones are the last to be left out."""
        sections = []
        for title, bugs in self._bugs_by_section.items():
            is_old = title.startswith(_ALREADY_FAILING)
            named = min(most_tests, MOST_OLD_TESTS) if is_old else most_tests
            shown = [self._bug(parts, named) for parts in bugs[:most_bugs]]
            sections.append(BuildBugSection(title, is_old, len(bugs), shown, len(bugs) - len(shown)))
            most_bugs = min(most_bugs, max(most_bugs - len(shown), 3))
        return sections

    def featured(self, most: int) -> Iterator[tuple[str, int, list[NamedTest]]]:
        """Tests that did not fail, yet need someone's attention: a title, how many, and the first few."""
        retried, pending = self._marked(Mark.RETRIED), self._marked(Mark.UNVERIFIABLE)
        for job in self.jobs:
            for attempt in self._attempts(job):
                for test in (test for test in attempt.failures if job.mark(test) is Mark.PASSED):
                    retried.setdefault(test, _Seen(self._history.tests[test].id, attempt, [])).add(job)
        lists = {"Flaky: passed only when tried again": retried, "Pending manual verification": pending}
        for title, seen in lists.items():
            if tests := sorted(seen.keys() - self._failing):
                yield title, len(tests), [self._named(test, seen[test]) for test in tests[:most]]

    def tables(self, most_rows: int | None = MOST_ROWS) -> Iterator[FailingTable]:
        """One for each kind that has failures, with a column for each environment that has any of those tests."""
        kinds = [list(jobs) for _, jobs in groupby(self.jobs, attrgetter("kind"))]
        failing = [jobs for jobs in kinds if any(run.totals.failed for job in jobs for run in job.runs)]
        for jobs in failing:
            failed = tests_with(worst(job.marks for job in jobs), Mark.FAILED)
            columns = [job for job in jobs if tests_with(job.marks) & failed]
            columns = columns if len(columns) > 1 else jobs
            most = most_rows and max(min(most_rows, MOST_CELLS // len(columns)) // len(failing), 1)
            tests = sorted(members(failed), key=lambda test: test not in self._newly_failing)
            environments = [job.environment or "no environment" for job in columns] if len(columns) > 1 else []
            kind = jobs[0].kind if len(kinds) > 1 else ""
            yield FailingTable(kind, environments, len(tests), [self._row(test, columns) for test in tests[:most]])

    @property
    def _on_baseline_branch(self) -> str:
        """Such as " on main", for a build that is compared with another branch than its own."""
        branch = self._history.plan_of(self.jobs[0].runs[0].info.id).baseline if self.has_past else ""
        return f" on {branch}" if branch and not self.build.tracked else ""

    def _attempts(self, job: BuildJob) -> list[JudgedRun]:
        """Those that were replaced, the latest first."""
        return [run for run in reversed(self.build.all_runs) if run.replaced and run.stream == job.runs[0].stream]

    def _key(self, test_id: str) -> TestKey:
        number = self._history.number_of(test_id)
        return test_id if number is None else number

    def _marked(self, mark: Mark) -> dict[int, _Seen]:
        tests: dict[int, _Seen] = {}
        for job in self.jobs:
            for test in numbers_with(job.marks, mark):
                tests.setdefault(test, _Seen(self._history.tests[test].id, job.runs[0], [])).add(job)
        return tests

    @cached_property
    def _failing(self) -> set[int]:
        return {*run.failures for job in self.jobs for run in job.runs if run.totals.failed}

    @cached_property
    def _newly_failing(self) -> set[TestKey]:
        return {self._key(test_id) for _, _, changes in self._changes for test_id in changes.newly_failing}

    def _gather(self, found: Iterable[tuple[BuildJob, JudgedRun, Iterable[str]]]) -> dict[TestKey, _Seen]:
        tests: dict[TestKey, _Seen] = {}
        for job, run, test_ids in found:
            for test_id in test_ids:
                tests.setdefault(self._key(test_id), _Seen(test_id, run, [])).add(job)
        return tests

    def _named(self, test: TestKey, seen: _Seen, *, is_new: bool = False) -> NamedTest:
        place = where(seen.jobs, self.jobs, [test] if isinstance(test, int) else None)
        if isinstance(test, int) and any(job.failed(test) for job in self.jobs if job not in seen.jobs):
            # It fails elsewhere too, for longer or through another bug.
            place = place.removeprefix("only ")
        return NamedTest(seen.test_id, place, self._evidence_url(seen.run, test), is_new)

    def _change(self, title: str, tone: str, tests: dict[TestKey, _Seen]) -> BuildChange:
        named = [self._named(test, tests[test]) for test in list(tests)[:NAMES_PER_CHANGE]]
        if tone == "p":
            named = [test._replace(where=test.where and f"had failed {test.where}") for test in named]
        return BuildChange(title, tone, len(tests), named)

    def _sampled(self, title: str, tone: str, samples: Sequence[Sample]) -> BuildChange:
        """A run keeps only the first few of these ids, so the total of several runs may not be known."""
        ids = list(dict.fromkeys([*sample.ids for sample in samples]))
        total = max([len(ids), *(sample.count for sample in samples)])
        is_exact = sum(bool(each.count) for each in samples) < 2 or all(len(each.ids) == each.count for each in samples)
        return BuildChange(title, tone, total, [NamedTest(each, "", "") for each in ids[:NAMES_PER_CHANGE]], is_exact)

    @cached_property
    def _bugs_by_section(self) -> dict[str, list[list[BugInRun]]]:
        joined = defaultdict(list)
        for job in self.jobs:
            for run in job.runs:
                for part in _bugs_in(job, run) if run.totals.failed else ():
                    # Bugs of a side branch have no id, and are told apart by their leading cause.
                    joined[part.bug.id or (part.bug.causes[0].title, part.bug.kind)].append(part)
        new, old, flaky = [], [], []
        for parts in joined.values():
            parts.sort(key=lambda part: KIND_ORDER[part.bug.kind])
        for parts in sorted(joined.values(), key=_importance):
            if parts[0].bug.kind == "flaky":
                flaky.append(parts)
            elif all(part.run.changes and not part.bug.is_new and not part.newly_failing for part in parts):
                old.append(parts)
            else:
                new.append(parts)
        sections = {
            "New failures" if self.has_past else "Failures": new,
            _ALREADY_FAILING + self._on_baseline_branch: old,
            "Flaky failures": flaky,
        }
        return {heading: bugs for heading, bugs in sections.items() if bugs}

    def _bug(self, parts: list[BugInRun], most_tests: int) -> BuildBug:
        lead, causes = parts[0].bug, [*part.bug.causes for part in parts]
        tests = self._gather((job, run, bug.tests) for job, run, bug, _ in parts)
        numbers = [test for test in tests if isinstance(test, int)]
        new = {self._key(test_id) for part in parts for test_id in part.newly_failing}
        first_few = sorted(tests, key=lambda test: test not in new)[:most_tests]
        labels = {cause.known for cause in causes}
        return BuildBug(
            title=lead.title,
            label=VERDICTS[lead.kind],
            total=len(tests),
            new_tests=len(new),
            causes=len({cause.title for cause in causes}),
            where=where(list(dict.fromkeys(part.job for part in parts)), self.jobs, numbers or None),
            since=self._since(parts) if self.has_past else None,
            owners=self._history.owners.of_all(self._history.tests[test] for test in numbers),
            known=known_issue(labels.pop(), self.build.started.date()) if len(labels) == 1 else None,
            page=self.links.bug(lead.id) if lead.id else "",
            tests=[self._named(test, tests[test], is_new=test in new) for test in first_few],
            parts=parts,
        )

    def _since(self, parts: list[BugInRun]) -> FailingSince:
        """From the last build in which any of these jobs was good to the first in which one was bad."""
        onsets = [min(part.bug.causes, key=lambda cause: cause.first_bad.started) for part in parts]
        bad = min((cause.first_bad for cause in onsets), key=attrgetter("started"))
        earlier = [good for cause in onsets if (good := cause.last_good) and good.started <= bad.started]
        good = max(earlier, key=attrgetter("started"), default=None)
        commits = commit_range(good, bad, Repository.of(parts[0].run.info, self.settings))
        return FailingSince(bad.build_id == self.build.id, bad.label, self.links.build(bad.build_id), commits)

    @cached_property
    def _ids_in_runs(self) -> dict[tuple[str, TestKey], str]:
        """A failure's id in its run, which differs from today's if the test has moved since."""
        runs = [run for run in self.build.all_runs if run.totals.failed]
        return {(run.info.id, self._key(test)): test for run in runs for bug in run.bugs for test in bug.tests}

    def _evidence_url(self, run: JudgedRun, test: TestKey) -> str:
        test_id = self._ids_in_runs.get((run.info.id, test))
        return self.links.test_in_run(run.info.id, test_id) if test_id else self.links.run(run.info.id)

    def _row(self, test: int, jobs: list[BuildJob]) -> FailingRow:
        info, runs = self._history.tests[test], {job: job.failed_run(test) for job in jobs if job.failed(test)}
        urls = {job: self._evidence_url(run, test) for job, run in runs.items()}
        first = next(iter(runs.values()))
        return FailingRow(
            id=self._ids_in_runs.get((first.info.id, test), info.id),
            name=info.full_name,
            suite=info.suite,
            message=first.failures[test].message,
            url=self._evidence_url(first, test),
            is_new=test in self._newly_failing,
            where=where(list(runs), jobs, [test]),
            cells=[(MARKS[job.mark(test)], urls.get(job, "")) for job in jobs] if len(jobs) > 1 else [],
        )


class _Seen(NamedTuple):
    test_id: str
    run: JudgedRun  # The first that has it.
    jobs: list[BuildJob]

    def add(self, job: BuildJob) -> None:
        if job not in self.jobs:
            self.jobs.append(job)


def _bugs_in(job: BuildJob, run: JudgedRun) -> Iterator[BugInRun]:
    """As for the gate, a side branch's failure is old only if its target fails with the same cause."""
    changes = run.changes
    old = set(changes.still_failing if run.tracked else changes.already_failing) if changes else set()
    for bug in run.bugs:
        yield BugInRun(job, run, bug, [test_id for test_id in bug.tests if changes and test_id not in old])


def _importance(parts: list[BugInRun]) -> tuple[int, int]:
    return KIND_ORDER[parts[0].bug.kind], -sum(len(cause.tests) for part in parts for cause in part.bug.causes)
