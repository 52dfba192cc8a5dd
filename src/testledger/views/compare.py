"""Two runs, builds or releases side by side. Tests are matched by their numbers, so a moved test is still itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import product
from operator import or_
from typing import Any, NamedTuple

from msgspec import Struct

from testledger.history.history import History
from testledger.history.marks import PRESENT, TestSet, members, numbers_with, tests_with, worst
from testledger.history.model import PASSES, JudgedBuild, Mark, Marks, TestInfo
from testledger.model import RunInfo
from testledger.model.wording import count, duration, listed
from testledger.settings import Settings
from testledger.views.jobs import BuildJob, gaps_in, jobs_of, where
from testledger.views.labels import MARKS
from testledger.views.links import Links
from testledger.views.repository import Repository
from testledger.views.run_line import BuildLine, build_line

# Each side has one sample of a duration, so only a large step is more than noise.
SLOWER_RATIO = 2.0
SLOWER_SECONDS = 0.25


class ChangedTest(Struct, gc=False):
    id: str
    name: str
    suite: str
    module: str
    environments: list[str]  # Those in which this is true of it.
    note: str = ""  # Such as "only on linux-arm64".
    message: str = ""  # The beginning of its failure's.
    run: str | None = None  # The id of a run in which it failed.
    bug: str | None = None
    seconds_before: float | None = None
    seconds_after: float | None = None


class ChangeList(NamedTuple):
    key: str  # In JSON.
    title: str
    tone: str
    total: int
    tests: list[ChangedTest]  # The first few.


class Comparison:
    """Jobs of the same kind and environment are compared with each other. Without any, whole sides are compared."""

    def __init__(self, before: JudgedBuild, after: JudgedBuild, history: History) -> None:
        self.before, self.after, self._history = before, after, history
        self._old, self._new = jobs_of(before.runs), jobs_of(after.runs)
        old = {(job.kind, job.environment): job for job in self._old}
        self._pairs = {job: old[key] for job in self._new if (key := (job.kind, job.environment)) in old}
        self._failed_before = _in_any(self._old, Mark.FAILED)
        self._failing = _in_any(self._new, Mark.FAILED)

    @property
    def newly_failing(self) -> list[ChangedTest]:
        """Also those that fail in one more environment than before."""
        return self._list("newly_failing")

    @property
    def still_failing(self) -> list[ChangedTest]:
        return self._list("still_failing")

    @property
    def fixed(self) -> list[ChangedTest]:
        """They pass wherever they failed."""
        return self._list("fixed")

    @property
    def unchecked(self) -> list[ChangedTest]:
        """They failed, and have neither passed nor failed there since."""
        return self._list("unchecked")

    @property
    def added(self) -> list[ChangedTest]:
        return self._list("added")

    @property
    def removed(self) -> list[ChangedTest]:
        return self._list("removed")

    @property
    def slower(self) -> list[ChangedTest]:
        """Most time lost first."""
        return self._list("slower")

    def lists(self, most: int | None = None) -> list[ChangeList]:
        return [
            ChangeList(key, title, tone, len(self._numbers[key]), self._list(key, most))
            for key, (title, tone) in _LISTS.items()
        ]

    @cached_property
    def warnings(self) -> list[str]:
        """What makes the two sides hard to compare."""
        said = [f"{side.label}: {gap}" for side in (self.before, self.after) for gap in gaps_in(side)]
        if not self._pairs:
            old, new = (listed([job.name for job in jobs] or ["nothing"]) for jobs in (self._old, self._new))
            return [*said, f"The two have no kind and environment in common, so {old} is compared with {new}."]
        if gone := [job.name for job in self._old if job not in self._pairs.values()]:
            said.append(f"{self.after.label} has no run of {listed(gone)}, which {self.before.label} has.")
        if new_jobs := [job.name for job in self._new if job not in self._pairs]:
            said.append(f"{self.before.label} has no run of {listed(new_jobs)}, so every failure there counts as new.")
        return said

    @property
    def summary(self) -> str:
        """Such as "2 newly failing, 1 fixed."."""
        counts = [f"{len(tests):,} {_LISTS[key][0].lower()}" for key, tests in self._numbers.items() if tests]
        if counts:
            return f"{', '.join(counts)}."
        return f"No difference among {count(self.after.totals.total, 'test')}."

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        newly = _union(self._newly_failing_in.values())
        no_longer = self._failed_before & ~self._failing
        had, has = _in_any(self._old, PRESENT), _in_any(self._new, PRESENT)
        # A job that crashed, or that only one side has, says nothing about which tests were written or deleted.
        pairs = self._pairs.items() or list(product(self._new, self._old))
        added = {new for new, old in pairs if not old.crashed}
        removed = {old for new, old in pairs if not new.crashed}
        found = {
            "newly_failing": newly,
            "still_failing": self._failing & ~newly,
            "fixed": no_longer & ~self._unconfirmed,
            "unchecked": no_longer & self._unconfirmed,
            "added": _in_any(added, PRESENT) & ~had,
            "removed": _in_any(removed, PRESENT) & ~has,
        }
        return {key: members(tests) for key, tests in found.items()} | {"slower": list(self._slowdowns)}

    @cached_property
    def _newly_failing_in(self) -> dict[BuildJob, TestSet]:
        def before(job: BuildJob) -> TestSet:
            if not self._pairs:
                return self._failed_before
            return tests_with(self._pairs[job].marks, Mark.FAILED) if job in self._pairs else 0

        return {job: tests_with(job.marks, Mark.FAILED) & ~before(job) for job in self._new}

    @cached_property
    def _marks_now(self) -> dict[BuildJob, Marks]:
        """For each earlier job, what became of its tests."""
        if not self._pairs:
            return dict.fromkeys(self._old, worst(job.marks for job in self._new))
        return dict.fromkeys(self._old, "") | {old: new.marks for new, old in self._pairs.items()}

    @cached_property
    def _unconfirmed(self) -> TestSet:
        now = self._marks_now
        return _union(tests_with(job.marks, Mark.FAILED) & ~tests_with(now[job], PASSES) for job in self._old)

    @cached_property
    def _slowdowns(self) -> dict[int, list[tuple[float, float, BuildJob]]]:
        """A test's seconds before and after in each job where it slowed, the largest loss first."""
        only = [(self._new[0], self._old[0])] if len(self._new) == len(self._old) == 1 else []
        found = defaultdict(list)
        for new, old in self._pairs.items() or only:
            before = dict(_seconds(old))
            for test, after in dict(_seconds(new)).items():
                if test in before and after >= max(before[test] * SLOWER_RATIO, before[test] + SLOWER_SECONDS):
                    found[test].append((round(before[test], 3), round(after, 3), new))
        for steps in found.values():
            steps.sort(key=lambda step: step[0] - step[1])
        return dict(sorted(found.items(), key=lambda entry: entry[1][0][0] - entry[1][0][1]))

    def _list(self, key: str, most: int | None = None) -> list[ChangedTest]:
        return [self._changed(key, test) for test in self._numbers[key][:most]]

    def _changed(self, key: str, test: int) -> ChangedTest:
        info = self._history.tests[test]
        if key == "slower":
            before, after, _ = self._slowdowns[test][0]
            jobs = [job for _, _, job in self._slowdowns[test]]
            note = f"{duration(before)} → {duration(after)} {where(jobs, self._new, [test])}".strip()
            return _named(info, jobs, note=note, seconds_before=before, seconds_after=after)
        side = self._new if key in ("newly_failing", "still_failing", "added") else self._old
        if key in ("added", "removed"):
            return _named(info, [job for job in side if job.mark(test) is not Mark.ABSENT])
        jobs = [job for job in side if job.failed(test)]
        note = where(jobs, side, [test])
        if key == "newly_failing":
            if len(fresh := [job for job in jobs if self._newly_failing_in[job] >> test & 1]) < len(jobs):
                older = listed(job.name for job in jobs if job not in fresh)
                jobs, note = fresh, f"now also on {listed(job.name for job in fresh)}; already failed on {older}"
        elif key == "unchecked":
            now = {job: self._marks_now[job][test : test + 1] or Mark.ABSENT for job in jobs}
            jobs = [job for job in jobs if now[job] not in PASSES]
            place = f" on {listed(job.name for job in jobs)}" if len(side) > 1 else ""
            note = f"failed{place}; now {MARKS[now[jobs[0]]].word.lower()}"
        elif key == "fixed" and note:
            note = f"had failed {note}"
        run = jobs[0].failed_run(test)
        failure = run.failures[test]
        bug = self._history.bug_of(failure.bug_id, test)
        return _named(info, jobs, note=note, message=failure.message, run=run.info.id, bug=bug and bug.id)


_LISTS = {
    "newly_failing": ("Newly failing", "f"),
    "still_failing": ("Still failing", "f"),
    "fixed": ("Fixed", "p"),
    "unchecked": ("Failed before and not checked now", "n"),
    "added": ("Added", "u"),
    "removed": ("Removed", "s"),
    "slower": ("Slower", "e"),
}


class ComparisonView(NamedTuple):
    before: BuildLine
    after: BuildLine
    compare_url: str
    summary: str
    warnings: list[str]
    lists: list[ChangeList]  # Those that have tests.
    links: Links


def comparison_view(comparison: Comparison, links: Links, settings: Settings, most: int) -> ComparisonView:
    before, after = comparison.before, comparison.after
    url = Repository.of(after.runs[0].info if after.runs else RunInfo(), settings).compare(before.commit, after.commit)
    lines = build_line(before, links, settings), build_line(after, links, settings)
    lists = [each for each in comparison.lists(most) if each.total]
    return ComparisonView(*lines, url, comparison.summary, comparison.warnings, lists, links)


def _union(sets: Iterable[TestSet]) -> TestSet:
    return reduce(or_, sets, 0)


def _in_any(jobs: Iterable[BuildJob], marks: str) -> TestSet:
    return _union(tests_with(job.marks, marks) for job in jobs)


def _seconds(job: BuildJob) -> Iterator[tuple[int, float]]:
    """Of the tests that passed at the first try, as a failure or a retry takes its own time. Unknown is NaN."""
    for run in job.runs:
        outcomes = run.outcomes
        seconds = outcomes.seconds
        yield from ((test, seconds[test]) for test in numbers_with(outcomes.marks, Mark.PASSED) if seconds[test] >= 0)


def _named(test: TestInfo, jobs: Sequence[BuildJob], **facts: Any) -> ChangedTest:
    environments = list(dict.fromkeys(job.environment for job in jobs if job.environment))
    return ChangedTest(test.id, test.full_name, test.suite, test.module, environments, **facts)
