"""Looking after the archive: thinning it out, checking it, masking it again and merging it with another copy."""

from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

from testledger.archive import DamagedRun, syncing, upkeep, verifying
from testledger.archive.stores import Folder
from testledger.archive.syncing import Synced
from testledger.archive.upkeep import Rewritten
from testledger.archive.verifying import Verified
from testledger.errors import LedgerError
from testledger.masking import Masker
from testledger.model import MaskedRun
from testledger.model.periods import parse_since
from testledger.model.wording import count
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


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
    store = Folder(settings.archive, create=False)
    pruned = upkeep.prune(store, before, keep, logs_only=logs_only, dry_run=dry_run, progress=progress)
    for damage in pruned.damaged:
        progress.warn(f"{damage}, so its run was left as it is. See `testledger verify`.")
    return pruned


def verify(*, settings: Settings | None = None, progress: Progress = SILENT) -> Verified:
    """Check every stored file against its recorded hash. Changes nothing."""
    settings = settings or load_settings()
    try:
        store = Folder(settings.archive, create=False)
    except DamagedRun as error:
        return Verified(0, 1, [error.damage], {})
    return verifying.verify(store, progress)


def remask(*, settings: Settings | None = None, progress: Progress = SILENT) -> Rewritten:
    """Apply today's masking rules to every stored run, and delete the files that held the old text."""
    settings = settings or load_settings()
    remasked = upkeep.remask(Folder(settings.archive, create=False), Masker(settings.masking).remask, progress)
    if remasked.damaged:
        raise LedgerError(
            f"{count(len(remasked.damaged), 'damaged run')} could not be masked again and may still hold secrets; "
            f"the rest were. {remasked.damaged[0]}. See `testledger verify`, then run this again."
        )
    return remasked


def sync(url: str | Path, *, settings: Settings | None = None, progress: Progress = SILENT) -> Synced:
    """Merge the archive with its copy in a folder or at an s3://, az:// or gs:// address. Either may be new."""
    settings = settings or load_settings()
    masker, turn = Masker(settings.masking), Lock()

    def remask_in_turn(run: MaskedRun) -> MaskedRun | None:
        with turn:
            return masker.remask(run)

    if settings.archive.exists():
        Folder(settings.archive, create=True)  # If this side is refused, the other is never begun.
    remote = syncing.open_store(str(url), settings.archive, progress)
    return syncing.sync(Folder(settings.archive, create=True), remote, remask_in_turn, progress)
