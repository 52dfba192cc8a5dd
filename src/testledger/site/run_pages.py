"""Writing runs' pages. They never depend on a later run, so they are written once and again when the run grows old."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.history.load import History
from testledger.history.model import JudgedRun
from testledger.progress import Progress
from testledger.settings import Settings
from testledger.site.folder import Files
from testledger.site.pages import Frame, Pages
from testledger.site.run_files import RunSiteFiles
from testledger.views.links import FROM_FOLDER, FROM_ROOT
from testledger.views.run_line import run_line

# Starting processes takes about as long as listing 25,000 tests.
WORK_WORTH_SHARING = 60_000


class _Job(NamedTuple):
    group: str
    key: str
    stored: StoredRun
    judged: JudgedRun
    full: bool

    @property
    def work(self) -> int:
        """Roughly, in tests listed."""
        totals = self.judged.totals
        return 150 + 15 * totals.failed + (totals.total if self.full else totals.total // 12)


class _Made(NamedTuple):
    group: str
    files: Files
    damage: str = ""


def write_run_pages(pages: Pages, archive: Archive, history: History, progress: Progress) -> None:
    folder, first_full = pages.folder, len(history.runs) - pages.settings.full_runs
    jobs = {}
    for position, judged in enumerate(history.runs):
        stored, full = history.stored[judged.info.id], position >= first_full
        group, key = f"run {judged.info.id}", pages.key(judged, stored.content, stored.uploads, full)
        if not folder.keep(group, key):
            jobs[group] = _Job(group, key, stored, judged, full)
    with closing(_make_all(pages, archive, list(jobs.values()))) as results:
        for _, made in zip(progress.track(range(len(jobs)), "Writing run pages"), results, strict=True):
            job = jobs[made.group]
            if made.damage:
                progress.warn(made.damage)
                line = run_line(job.judged, FROM_FOLDER, pages.settings)
                pages.write(FROM_ROOT.run(job.judged.info.id), "damaged.html", "runs", line=line)
            else:
                folder.replace_group(job.group, job.key, made.files)


def _make_all(frame: Frame, archive: Archive, jobs: Sequence[_Job]) -> Generator[_Made]:
    work, processes = [job.work for job in jobs], frame.settings.processes or 1
    if processes > 1 and sum(work) - max(work, default=0) >= WORK_WORTH_SHARING:
        from testledger.site.processes import in_processes

        yield from in_processes(partial(_worker, frame.settings), jobs, processes)
    else:
        yield from (_make(frame, archive, job) for job in jobs)


def _worker(settings: Settings) -> Callable[[_Job], _Made]:
    frame, archive = Frame(settings), Archive(settings.archive)

    def make_at_once(job: _Job) -> _Made:
        made = _make(frame, archive, job)
        return made._replace(files=list(made.files))

    return make_at_once


def _make(frame: Frame, archive: Archive, job: _Job) -> _Made:
    try:
        run = archive.load_with_attachments(job.stored, "all" if job.full else "failures")
    except DamagedRun as damage:
        return _Made(job.group, (), str(damage))
    files = RunSiteFiles(frame, run, job.judged, full=job.full, version=job.key[:8])
    return _Made(job.group, files.all(thinned=job.stored.thinned))
