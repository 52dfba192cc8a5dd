"""Writing runs' pages. They never depend on a later run, so they are written once and again when the run grows old."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from testledger.archive import Archive, DamagedRun, RemovedRun, StoredRun
from testledger.archive.layout import TABLE
from testledger.history.load import History
from testledger.history.model import JudgedRun
from testledger.model import FAILING, Status
from testledger.progress import Progress
from testledger.settings import Settings
from testledger.site.pages import Frame, Pages
from testledger.site.run_files import RunSiteFiles
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.run_line import run_line
lazy from testledger.processes import in_processes

# Starting processes takes about as long as listing 25,000 tests.
WORK_WORTH_SHARING = 40_000
# A run takes about twenty times its stored size in memory, so larger ones are made one at a time.
LARGEST_SHARED_RUN = 5_000_000


class _RunJob(NamedTuple):
    key: str
    stored: StoredRun
    judged: JudgedRun
    full: bool  # With the list of all tests, and the report.
    failed_before: list[str]  # The tests that failed in earlier attempts of its job, if those are runs of their own.

    @property
    def group(self) -> str:
        return f"run {self.judged.info.id}"

    @property
    def work(self) -> int:
        """Roughly, in tests listed."""
        totals = self.judged.totals
        return 150 + 15 * totals.failed + (totals.total if self.full else totals.total // 12)


class _RunFile(NamedTuple):
    path: str
    content: bytes


class _RunDone(NamedTuple):
    group: str
    damage: str = ""
    is_removed: bool = False  # Another command pruned or changed the run after it was listed.


@contextmanager
def writing_run_pages(pages: Pages, archive: Archive, history: History, progress: Progress) -> Iterator[None]:
    """A few pages are written before the block. Many are made by other processes during it, and written after it."""
    jobs = [job for job in _jobs(pages, history) if not pages.folder.keep(job.group, job.key)]
    archive.prefetch([job.stored for job in jobs], attachments=True)
    make = partial(_make, pages, archive)
    workers = (pages.settings.processes or 1) - 1
    shared = _worth_sharing(archive, jobs) if workers else {}
    own = [job for job in jobs if job.group not in shared]
    _write(pages, own, chain.from_iterable(map(make, own)), progress)
    if not shared:
        yield
        return
    with in_processes(partial(_worker, pages.settings), make, list(shared.values()), workers) as results:
        yield
        _write(pages, list(shared.values()), results, progress)


def _write(pages: Pages, jobs: Sequence[_RunJob], results: Iterator[_RunFile | _RunDone], progress: Progress) -> None:
    by_group = {job.group: job for job in jobs}
    for _ in progress.track(jobs, "Writing run pages"):
        paths = []
        while isinstance(result := next(results), _RunFile):
            pages.folder.write(result.path, result.content)
            paths.append(result.path)
        job = by_group[result.group]
        if result.damage:
            progress.warn(result.damage)
        if result.damage or result.is_removed:
            line, path = run_line(job.judged, FROM_FOLDER, pages.settings), FROM_ROOT.run(job.judged.info.id)
            pages.write(path, "damaged.html", "runs", line=line, is_removed=result.is_removed)
        else:
            pages.folder.record_group(job.group, job.key, paths)


def _jobs(pages: Pages, history: History) -> Iterator[_RunJob]:
    first_full = len(history.runs) - pages.settings.full_runs
    latest = {run.stream: run.info.id for run in history.runs if run.tracked and not run.replaced}
    replaced = defaultdict(list)
    for run in filter(attrgetter("replaced"), history.runs):
        replaced[run.build_id, run.stream].append(run)
    for position, judged in enumerate(history.runs):
        stored = history.stored[judged.info.id]
        full = position >= first_full or latest.get(judged.stream) == judged.info.id
        failed_before = _failed_before(judged, replaced.get((judged.build_id, judged.stream), ()))
        # Only failures show their owners, so the pages of other runs outlast an edit of CODEOWNERS.
        code_owners = judged.totals.failed and pages.code_owners_key
        key = pages.key(judged, stored.content, stored.uploads, full, failed_before, code_owners)
        yield _RunJob(key, stored, judged, full, failed_before)


def _failed_before(run: JudgedRun, replaced: Sequence[JudgedRun]) -> list[str]:
    attempts = [] if run.replaced else [other for other in replaced if other.info.job == run.info.job]
    return sorted({*cause.tests for attempt in attempts for cause in attempt.causes})


def _worth_sharing(archive: Archive, jobs: Sequence[_RunJob]) -> dict[str, _RunJob]:
    small = [job for job in jobs if _stored_size(archive, job.stored) <= LARGEST_SHARED_RUN]
    work = [job.work for job in small]
    return {job.group: job for job in small} if sum(work) - max(work, default=0) >= WORK_WORTH_SHARING else {}


def _stored_size(archive: Archive, run: StoredRun) -> int:
    try:
        return sum((archive.path / (record.name + TABLE)).stat().st_size for record in run.records)
    except OSError:
        return 0  # Loading it will say what is wrong.


def _worker(settings: Settings) -> Callable[[_RunJob], Iterator[_RunFile | _RunDone]]:
    """The parent has fetched all that the jobs need into the archive's folder, so a worker needs no remote."""
    return partial(_make, Frame(settings), Archive(settings.archive))


def _make(frame: Frame, archive: Archive, job: _RunJob) -> Iterator[_RunFile | _RunDone]:
    try:
        run = archive.load_with_attachments(job.stored, "all" if job.full else "failures")
    except RemovedRun:
        yield _RunDone(job.group, is_removed=True)
        return
    except DamagedRun as damage:
        yield _RunDone(job.group, str(damage))
        return
    # A run that was revised meanwhile loads as it is now, and may no longer be the one that was judged.
    failing = {test.id for test in run.tests if test.status in FAILING}
    judged_failing = {test_id for cause in job.judged.causes for test_id in cause.tests}
    if failing != judged_failing or len(run.tests) != job.judged.totals.total:
        yield _RunDone(job.group, is_removed=True)
        return
    if failed_before := set(job.failed_before):
        for test in run.tests:
            test.passed_on_rerun |= test.status is Status.PASSED and test.id in failed_before
    files = RunSiteFiles(frame, run, job.judged, full=job.full, version=job.key[:8])
    for path, content in files.all(thinned=job.stored.thinned):
        yield _RunFile(path, content)
    yield _RunDone(job.group)
