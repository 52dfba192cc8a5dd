"""The stored runs with their judgements, worked out once for a command, and finding those that a user names."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from testledger.api.job import Job
from testledger.errors import LedgerError
from testledger.history.builds import same_commit
from testledger.history.marks import CHECKED, tests_with, worst
from testledger.history.model import JudgedBuild, JudgedRun, Mark
from testledger.intake import Labels
from testledger.model import MaskedRun, RunInfo
from testledger.model.run import short_branch, stream_of
from testledger.model.text import one_line
from testledger.progress import Progress
from testledger.settings import Settings
lazy from testledger.archive import Added, StoredRun
lazy from testledger.history.load import history_of

NO_LABELS = Labels()
LATEST = "latest"
_SHORTEST_ID = 4
_SHORTEST_NUMERIC_ID = 7  # Anything shorter may be the number of a build that was never stored.


class Selected(NamedTuple):
    run: MaskedRun
    judged: JudgedRun
    stored: bool = False  # Only then has it a page on the site.


class StoredRuns:
    def __init__(self, settings: Settings, progress: Progress, job: Job | None = None) -> None:
        """Without a `job`, as for a command that only reads, a failure of the remote is raised at once."""
        self.job = job or Job(settings, progress)
        self.archive = self.job.archive()
        if not job:
            self.job.finish()
            self.archive.listing()  # Such a command needs the older runs too, and any damage to them must show now.
        self._read_history()
        for problem in self.history.damaged:
            progress.warn(problem)

    def refresh(self, *, fetch: bool = False) -> None:
        """Take in what was stored since the history was read: here or, with `fetch`, in the remote too."""
        if fetch:
            self.job.fetch()
        self.archive = self.job.archive()
        if self.archive.recent() != self._listing:
            self._read_history()

    def _read_history(self) -> None:
        self._listing = self.archive.recent()
        self.history = history_of(self.archive, self.job.settings, self.job.progress)
        self.job.save_again()

    def select(self, reference: str, labels: Labels = NO_LABELS) -> list[StoredRun]:
        """The runs that a run's id, a build number, a tag, a commit or "latest" stands for, oldest first.

        They are narrowed to the kind, environment and branch that `labels` name. Attempts that were replaced are left
        out, unless one is named by its id.
        """
        history, place = self.history, self.archive.path
        if not history.stored:
            raise LedgerError(f"{place} holds no runs yet. Add some with `testledger add results.xml`.")
        fitting = [run for run in history.stored.values() if self._fits(run.info, labels)]
        if not fitting:
            raise LedgerError(f"No run in {place} has that kind, environment and branch. `testledger runs` lists them.")
        if reference == LATEST:
            ids = {run.info.id for run in fitting}
            latest = next(plan for plan in reversed(history.plans) if any(info.id in ids for info in plan.runs))
            return self._of_builds({latest.id}, fitting)
        by_id = [run for run in fitting if reference in (run.info.id, run.long_id, run.given_id)]
        named = [run for run in fitting if _names_its_build(reference, run.info)]
        # An id that is also its build's number stands for the whole build, with the jobs that passed no id.
        if by_id and not any(run in named for run in by_id):
            return self._by_id(by_id, reference)
        if named:
            self._refuse_several_commits(named, reference)
            return self._of_builds({history.plan_of(run.info.id).id for run in named}, fitting)
        if any(plan.id == reference for plan in history.plans) and (runs := self._of_builds({reference}, fitting)):
            return runs
        # Only ids that we made may be shortened: `build-12` is not `build-120`.
        if len(reference) >= (_SHORTEST_NUMERIC_ID if reference.isdigit() else _SHORTEST_ID):
            generated = (run for run in fitting if run.info.id_from == "content")
            if named := [run for run in generated if run.info.id.startswith(reference)]:
                return self._by_id(named, reference)
        raise LedgerError(f"No run in {place} has that id, build number, commit or tag. `testledger runs` lists them.")

    def among(self, added: Sequence[Added]) -> list[StoredRun]:
        # Runs that share an id are all recent or all older, and the older ones take time to list.
        recent = runs_among(self.history.recent, added)
        found = {*(run.info.id, run.long_id, run.given_id) for run in recent}
        return recent if all(each.id in found for each in added) else runs_among(self.history.stored.values(), added)

    def judged(self, run: StoredRun) -> JudgedRun:
        return self.history.run(run.info.id)

    def build_of(self, run: StoredRun) -> JudgedBuild:
        return self.history.build(self.history.plan_of(run.info.id).id)

    def in_full(self, run: StoredRun) -> Selected:
        return Selected(self.archive.load_with_attachments(run), self.judged(run), stored=True)

    def failures_of(self, run: StoredRun) -> Selected:
        """Quick, as it leaves out attachments and the evidence of tests that passed."""
        return Selected(self.archive.load(run, "failures"), self.judged(run), stored=True)

    def _fits(self, info: RunInfo, labels: Labels) -> bool:
        if labels.kind not in (None, info.kind) or labels.environment not in (None, info.environment):
            return False
        if labels.branch is None:
            return True
        wanted, default_branch = short_branch(labels.branch), self.history.default_branch
        if info.pull_request:
            # A fork's branch may be named like our default one.
            return wanted != default_branch and wanted == short_branch(info.branch or "")
        return stream_of(info, default_branch).branch in (wanted, "")

    def _by_id(self, runs: list[StoredRun], reference: str) -> list[StoredRun]:
        """Jobs that passed one --run-id belong together. Other runs that share an id do not."""
        if len(runs) > 1 and not all(run.info.id_from == "flag" and run.given_id == reference for run in runs):
            raise self._ambiguous(runs)
        return runs

    def _refuse_several_commits(self, runs: list[StoredRun], reference: str) -> None:
        """A tag may have been moved to another commit, but one number may be several workflows' builds."""
        commits = [run.info.commit for run in runs if run.info.commit]
        is_tag = all(run.info.tag == reference.removeprefix("refs/tags/") for run in runs)
        if not is_tag and not all(same_commit(commit, commits[0]) for commit in commits):
            raise self._ambiguous(runs)

    def _ambiguous(self, runs: list[StoredRun]) -> LedgerError:
        newest = ", ".join(one_line(run.info.id, 80) for run in runs[:-6:-1])
        return LedgerError(
            f"{len(runs)} runs in {self.archive.path} match. Name one by its id or its commit; the newest are {newest}."
        )

    def _of_builds(self, build_ids: set[str], fitting: list[StoredRun]) -> list[StoredRun]:
        """A commit may have been built several times. A run then counts until a later build repeats it."""
        history, wanted = self.history, {run.info.id for run in fitting}
        counted: list[JudgedRun] = []
        unreadable: set[str] = set()
        for plan in (plan for plan in history.plans if plan.id in build_ids):
            build = history.build(plan.id)
            later = [run for run in build.runs if run.info.id in wanted]
            counted = [*(run for run in counted if not _is_repeated(run, later)), *later]
            unreadable |= {info.id for info in plan.runs} - {run.info.id for run in build.all_runs}
        chosen = unreadable | {run.info.id for run in counted}
        return [run for run in fitting if run.info.id in chosen]


def _is_repeated(earlier: JudgedRun, later: list[JudgedRun]) -> bool:
    """Whether these runs checked much the same tests in its stream, all those that failed among them."""
    same_stream = [run for run in later if run.stream == earlier.stream]
    if not same_stream:
        return False
    marks, checked = earlier.outcomes.marks, tests_with(worst(run.outcomes.marks for run in same_stream), CHECKED)
    if not (own := tests_with(marks, CHECKED)):
        return any(run.info.job == earlier.info.job for run in same_stream)
    return bool(own & checked) and not tests_with(marks, Mark.FAILED) & ~checked


def runs_among(stored: Iterable[StoredRun], added: Iterable[Added]) -> list[StoredRun]:
    """Oldest first. A run goes by a longer id than it was added under once a later one shares its own."""
    ids = {each.id for each in added}
    return [run for run in stored if run.info.id in ids or run.long_id in ids or run.given_id in ids]


def _names_its_build(reference: str, info: RunInfo) -> bool:
    return (
        info.build in (reference, reference.removeprefix("#"))
        or info.tag == reference.removeprefix("refs/tags/")
        or same_commit(info.commit, reference)
    )
