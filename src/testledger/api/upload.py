"""Sending standalone reports and digests to a target that keeps them, and noting that in the archive."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from testledger.api.add import in_pull_request
from testledger.api.job import Job
from testledger.api.report import render_report
from testledger.api.selection import Inputs, as_list, select_runs
from testledger.api.stored import LATEST, NO_LABELS, Selected, StoredRuns
from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.delivery import Receipt, ReportFile, ReportTarget, sender
from testledger.delivery.sharepoint import SharePoint
from testledger.errors import LedgerError, os_errors_explained
from testledger.gate import is_empty
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.model import Upload, Verdict
from testledger.model.ids import digest as digest_of
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
lazy from testledger.api.digest import render_digest


class Uploaded(NamedTuple):
    run_id: str | None  # None for a digest.
    path: str  # Within the library; in a dry run, below the place that `site_url` and `library` name.
    url: str | None  # Opens the viewer. None in a dry run.
    size: int


@os_errors_explained()
def upload(
    run: str | None = None,
    *,
    pending: bool = False,
    digest: str | None = None,
    inputs: Inputs = (),
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    dry_run: bool = False,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[Uploaded]:
    """Send the reports of the stored runs that `run` names, by default the latest build.

    Or send those of all runs not yet sent, those of the `inputs`, or the `digest` of a period such as "7d".
    A dry run needs no credential and no network.
    """
    settings = settings or load_settings()
    if sum(map(bool, (run, pending, digest is not None, as_list(inputs)))) > 1:
        raise LedgerError("Name one thing to upload: result files, --run, --pending or --digest.")
    uploader = _Uploader(_target(settings, progress), settings, progress)
    if digest is not None:
        items = uploader.of_digest(digest)
    elif as_list(inputs):
        items = uploader.of_inputs(select_runs(inputs, labels, grouping, settings, False, progress))
    elif pending:
        items = uploader.of_pending()
    else:
        items = uploader.of_reference(run or LATEST, labels)
    try:
        return uploader.send(items, dry_run=dry_run)
    finally:
        if not dry_run:
            uploader.save_notes()


def upload_runs(runs: Sequence[StoredRun], stored: StoredRuns, *, dry_run: bool) -> list[Uploaded]:
    settings, progress = stored.job.settings, stored.job.progress
    uploader = _Uploader(_target(settings, progress), settings, progress)
    try:
        return uploader.send((item for run in runs for item in uploader.of_stored(run, stored)), dry_run=dry_run)
    finally:
        stored.job.save_again()  # So that other jobs do not find these runs pending.


def _target(settings: Settings, progress: Progress) -> ReportTarget:
    return SharePoint(settings.sharepoint, settings.zone, os.environ, progress)


class _UploadItem(NamedTuple):
    file: ReportFile
    stored: tuple[Archive, StoredRun] | None = None  # Where to note the upload.


class _Uploader:
    """The `of_` methods are generators, so that reports are rendered one at a time, after the target is opened."""

    def __init__(self, target: ReportTarget, settings: Settings, progress: Progress) -> None:
        self._target = target
        self._settings = settings
        self._progress = progress
        self._job: Job | None = None

    def send(self, items: Iterable[_UploadItem], *, dry_run: bool) -> list[Uploaded]:
        sent = []
        with sender(self._target, dry_run=dry_run) as send:
            for file, stored in items:
                if receipt := send(file):
                    if stored and not dry_run:
                        self._note(*stored, receipt)
                    run_id = file.run.info.id if file.run else None
                    sent.append(Uploaded(run_id, receipt.place, receipt.url, len(file.content)))
        return sent

    def save_notes(self) -> None:
        """So that other jobs do not find the same runs pending."""
        if self._job:
            self._job.save(is_pull_request=in_pull_request())
            self._job.finish()

    def of_digest(self, period: str) -> Iterator[_UploadItem]:
        yield _UploadItem(ReportFile(render_digest(period, "html", self._settings, self._progress), period=period))

    def of_inputs(self, runs: Iterable[Selected]) -> Iterator[_UploadItem]:
        for selected in runs:
            if self._is_wanted(selected.judged):
                yield _UploadItem(self._report(selected))
            else:
                self._say_skipped(selected.judged)

    def of_reference(self, reference: str, labels: Labels) -> Iterator[_UploadItem]:
        stored = self._stored_runs()
        for run in stored.select(reference, labels):
            yield from self.of_stored(run, stored)

    def of_pending(self) -> Iterator[_UploadItem]:
        """The runs that this target does not have yet, oldest first."""
        stored = self._stored_runs()
        wanted = [stored.history.stored[judged.info.id] for judged in stored.history.runs if self._is_wanted(judged)]
        pending = [run for run in wanted if not self._was_sent(run)]
        if not pending:
            self._progress.say("There is nothing to upload.")
        for run in pending:
            try:
                yield from self.of_stored(run, stored)
            except DamagedRun as error:
                self._progress.warn(str(error))

    def of_stored(self, run: StoredRun, stored: StoredRuns) -> Iterator[_UploadItem]:
        if self._is_wanted(judged := stored.judged(run)):
            yield _UploadItem(self._report(stored.in_full(run)), (stored.archive, run))
        else:
            self._say_skipped(judged)

    def _stored_runs(self) -> StoredRuns:
        stored = StoredRuns(self._settings, self._progress)
        self._job = stored.job
        return stored

    def _report(self, selected: Selected) -> ReportFile:
        return ReportFile(render_report(selected, "html", self._settings), selected.judged)

    def _is_wanted(self, judged: JudgedRun) -> bool:
        went_wrong = judged.totals.failed > 0 or judged.verdict is Verdict.CRASHED or is_empty(judged.totals)
        return went_wrong or not self._target.only_failures

    def _say_skipped(self, judged: JudgedRun) -> None:
        self._progress.say(
            f"Run {judged.info.id} has no failure, so it is not uploaded. To send it anyway, pass --when always."
        )

    def _note(self, archive: Archive, run: StoredRun, receipt: Receipt) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        note = Upload(now, receipt.place, receipt.url or "", self._target.name, _parts_digest(run))
        if all((earlier.url, earlier.covers) != (note.url, note.covers) for earlier in self._uploads(run)):
            archive.note_upload(run, note)

    def _was_sent(self, run: StoredRun) -> bool:
        """An upload that the test runner made itself does not say which parts it covers, and counts for all."""
        uploads = self._uploads(run)
        covered = {upload.covers for upload in uploads if upload.covers}
        return _parts_digest(run) in covered if covered else bool(uploads)

    def _uploads(self, run: StoredRun) -> list[Upload]:
        return [upload for upload in run.uploads if upload.target == self._target.name]


def _parts_digest(run: StoredRun) -> str:
    """Changes when the run gains a shard, which makes it pending again, but not when its logs are pruned."""
    return digest_of(sorted(record.part for record in run.records), length=10)
