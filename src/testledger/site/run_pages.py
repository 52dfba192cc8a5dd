"""Writing runs' pages. They never depend on a later run, so they are written once and again when the run grows old."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.history.load import History
from testledger.history.model import JudgedRun
from testledger.progress import Progress
from testledger.settings import Settings
from testledger.site.pages import Frame, Pages
from testledger.site.run_files import RunSiteFiles
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.run_line import run_line
lazy from testledger.site.processes import in_processes

# Starting processes takes about as long as listing 25,000 tests.
WORK_WORTH_SHARING = 60_000


class _RunJob(NamedTuple):
    key: str
    stored: StoredRun
    judged: JudgedRun
    full: bool  # With the list of all tests, and the report.

    @property
    def group(self) -> str:
        return f"run {self.judged.info.id}"

    @property
    def work(self) -> int:
        """Roughly, in tests listed."""
        totals = self.judged.totals
        return 150 + 15 * totals.failed + (totals.total if self.full else totals.total // 12)


class _RunFile(NamedTuple):
    group: str
    path: str
    content: bytes


class _RunDone(NamedTuple):
    group: str
    damage: str = ""


def write_run_pages(pages: Pages, archive: Archive, history: History, progress: Progress) -> None:
    jobs = [job for job in _jobs(pages, history) if not pages.folder.keep(job.group, job.key)]
    archive.prefetch([job.stored for job in jobs], attachments=True)
    if not (failed := _write(pages, archive, jobs, progress)):
        return
    # Another command may have pruned, remasked or replaced these runs since they were listed. That is no damage.
    listed = {run.info.id: run for run in archive.listing().runs}
    for job, damage in failed:
        now = listed.get(job.stored.info.id)
        is_changed = now is None or now.records != job.stored.records
        if not is_changed:
            progress.warn(damage)
        line = run_line(job.judged, FROM_FOLDER, pages.settings)
        pages.write(FROM_ROOT.run(job.judged.info.id), "damaged.html", "runs", line=line, is_changed=is_changed)


def _jobs(pages: Pages, history: History) -> Iterator[_RunJob]:
    first_full = len(history.runs) - pages.settings.full_runs
    latest = {run.stream: run.info.id for run in history.runs if run.tracked}
    for position, judged in enumerate(history.runs):
        stored = history.stored[judged.info.id]
        full = position >= first_full or latest.get(judged.stream) == judged.info.id
        yield _RunJob(pages.key(judged, stored.content, stored.uploads, full), stored, judged, full)


def _write(pages: Pages, archive: Archive, jobs: Sequence[_RunJob], progress: Progress) -> list[tuple[_RunJob, str]]:
    """Returns the runs that could not be loaded, each with the reason."""
    by_group, paths, failed = {job.group: job for job in jobs}, defaultdict(list), []
    with closing(_make_all(pages, archive, jobs)) as results:
        for _ in progress.track(jobs, "Writing run pages"):
            while isinstance(result := next(results), _RunFile):
                pages.folder.write(result.path, result.content)
                paths[result.group].append(result.path)
            job = by_group[result.group]
            if result.damage:
                failed.append((job, result.damage))
            else:
                pages.folder.record_group(job.group, job.key, paths.pop(job.group))
    return failed


def _make_all(frame: Frame, archive: Archive, jobs: Sequence[_RunJob]) -> Generator[_RunFile | _RunDone]:
    work, processes = [job.work for job in jobs], frame.settings.processes or 1
    if processes > 1 and sum(work) - max(work, default=0) >= WORK_WORTH_SHARING:
        yield from in_processes(partial(_worker, frame.settings), jobs, processes)
    else:
        for job in jobs:
            yield from _make(frame, archive, job)


def _worker(settings: Settings) -> Callable[[_RunJob], Iterator[_RunFile | _RunDone]]:
    """The parent has fetched all that the jobs need, so a worker reads only the archive's folder."""
    return partial(_make, Frame(settings), Archive(settings.archive))


def _make(frame: Frame, archive: Archive, job: _RunJob) -> Iterator[_RunFile | _RunDone]:
    try:
        run = archive.load_with_attachments(job.stored, "all" if job.full else "failures")
    except DamagedRun as damage:
        yield _RunDone(job.group, str(damage))
        return
    files = RunSiteFiles(frame, run, job.judged, full=job.full, version=job.key[:8])
    for path, content in files.all(thinned=job.stored.thinned):
        yield _RunFile(job.group, path, content)
    yield _RunDone(job.group)
