"""Looking after the archive: pruning it, checking it, masking it again and merging it with another copy."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from testledger.api.job import masker_for
from testledger.archive import Archive, DamagedRun, open_remote
from testledger.archive.prune import Retention, Rewritten
from testledger.archive.prune import prune as prune_folder
from testledger.archive.prune import remask as remask_folder
from testledger.archive.remote import POINTER, check_remote, remote_of
from testledger.archive.storage import Folder, open_folder
from testledger.archive.supersede import Remask
from testledger.archive.sync import Synced
from testledger.archive.sync import sync as sync_stores
from testledger.archive.verify import Verified
from testledger.archive.verify import verify as verify_folder
from testledger.errors import LedgerError, RemoteError, os_errors_explained
from testledger.model import MaskedRun
from testledger.model.periods import parse_since
from testledger.model.wording import count
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
lazy from testledger.history.load import history_of


@os_errors_explained()
def prune(
    *,
    older_than: str | None = None,
    keep: int | None = None,
    logs_only: bool = False,
    dry_run: bool = False,
    now: datetime | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Rewritten:
    """Drop runs, or only their logs and attachments.

    `older_than` is a period ("90d") or a date. `keep` spares the newest runs of each stream, whatever their age.
    Runs that tell where an open bug began, or why a build that stays has failed, are kept without their logs.
    """
    settings = settings or load_settings()
    if older_than is None and keep is None:
        raise LedgerError("Say which runs to prune, as in `--older-than 90d`, `--keep 500` or both.")
    if keep is not None and keep < 0:
        raise LedgerError("The number of runs to keep cannot be negative.")
    now = now or datetime.now(UTC)
    before = None if older_than is None else parse_since(older_than, now)
    if before and before > now:
        raise LedgerError("--older-than names a date in the future, which would prune every run. Check the date.")
    folder = _whole_archive(settings)
    retention, spare = Retention(before, keep, settings.default_branch, now), set()
    if not logs_only:
        history = history_of(Archive(folder.path), settings, progress)
        spare = history.runs_to_keep({run.info.id for run in retention.due(list(history.stored.values()))})
    pruned = prune_folder(folder, retention, spare=spare, logs_only=logs_only, dry_run=dry_run, progress=progress)
    for damage in pruned.damaged:
        progress.warn(f"{damage}, so its run was left as it is. See `testledger verify`.")
    return pruned


@os_errors_explained()
def verify(*, settings: Settings | None = None, progress: Progress = SILENT) -> Verified:
    """Check every stored file against its recorded hash. Changes nothing."""
    try:
        folder = _whole_archive(settings or load_settings())
    except DamagedRun as error:
        return Verified(0, 1, [error.damage], {})
    return verify_folder(folder, progress)


@os_errors_explained()
def remask(*, settings: Settings | None = None, progress: Progress = SILENT) -> Rewritten:
    """Apply today's masking rules to every stored run, and delete the files that held the old text."""
    settings = settings or load_settings()
    remasked = remask_folder(_whole_archive(settings), _masking_rules(settings), progress)
    if remasked.damaged:
        raise LedgerError(
            f"{count(len(remasked.damaged), 'damaged run')} could not be masked again and may still hold secrets; "
            f"the rest were. {remasked.damaged[0]}. See `testledger verify`, then run this again."
        )
    return remasked


@os_errors_explained()
def sync(url: str | Path | None = None, *, settings: Settings | None = None, progress: Progress = SILENT) -> Synced:
    """Merge the archive with its copy in a folder, in a bucket or on a git branch. Either may be new.

    The copy is `url`, else the setting `remote`, else the remote that the archive was fetched from.
    """
    settings = settings or load_settings()
    folder = Folder(settings.archive)
    folder.check_format()  # If this side is refused, the other is never begun.
    fetched_from = remote_of(folder)
    if not (url := url or settings.remote or fetched_from):
        raise LedgerError("Name the copy to sync with, as in `testledger sync s3://bucket/folder`, or set `remote`.")
    remote = open_remote(str(url))
    if fetched_from not in (None, remote.url):
        raise _only_a_part(folder, fetched_from)
    check_remote(remote, folder.path)
    if remote.version is None and (fetched_from or not remote.is_writable()):
        raise RemoteError(f"There is no archive in {remote}. Check the URL.")
    if remote.version is None:
        progress.warn(f"There was no archive in {remote}, so a new copy was begun. If you expected one, check the URL.")
    elif not remote.is_writable():
        progress.warn(f"{remote} cannot be written, so its runs are only fetched. Nothing is sent or deleted there.")
    synced = sync_stores(open_folder(folder.path, create=True), remote, _masking_rules(settings), progress)
    folder.delete(POINTER)
    if (synced.sent or synced.deleted) and remote.is_writable():
        # Otherwise the next job that starts with nothing would have to fetch every run to judge its own.
        with suppress(RemoteError):
            archive = Archive(folder.path, remote=remote)
            history_of(archive, settings, progress)
            archive.save()
    return synced


def _whole_archive(settings: Settings) -> Folder:
    folder = open_folder(settings.archive, create=False)
    if url := remote_of(folder):
        raise _only_a_part(folder, url)
    return folder


def _only_a_part(folder: Folder, url: str | None) -> LedgerError:
    return LedgerError(
        f"{folder} holds only part of the archive at {url}. Run `testledger sync {url}` to fetch the rest."
    )


def _masking_rules(settings: Settings) -> Remask:
    masker, turn = masker_for(settings), Lock()

    def remask_run(run: MaskedRun) -> MaskedRun | None:
        # The masker leaves the id alone. As a notice it is masked like any text, also by what the rest reveals.
        is_generated = run.info.id_from == "content"
        run.notices = ("" if is_generated else run.info.id, *run.notices)
        with turn:  # `sync` works in threads.
            masked = masker.remask(run)
        run.info.id, run.notices = run.notices[0] or run.info.id, run.notices[1:]
        return masked

    return remask_run
