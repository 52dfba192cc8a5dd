"""Rewriting an archive in place: pruning and masking again. Both also delete whatever is superseded."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import Damage, DamagedRun
from testledger.archive.listing import StoredRun, every_key, list_runs, runs_of
from testledger.archive.locating import has_loose_labels
from testledger.archive.records import Note, start_of
from testledger.archive.run_files import RunFiles, results_digest
from testledger.archive.saving import delete, save
from testledger.archive.settling import Remask, settle
from testledger.archive.stores import Folder
from testledger.archive.thinning import thin
from testledger.model import MaskedRun
from testledger.progress import Progress


class Rewritten(NamedTuple):
    runs: list[StoredRun]  # Those that changed or went, as they were before; oldest first.
    untouched: int
    freed: int  # Bytes.
    damaged: list[Damage]  # Their runs were left as they were.


def prune(
    store: Folder, before: datetime | None, keep: int | None, *, logs_only: bool, dry_run: bool, progress: Progress
) -> Rewritten:
    """A run goes if it started before `before` and is not among the `keep` newest of its stream."""

    def choose(runs: Sequence[StoredRun]) -> list[StoredRun]:
        streams = defaultdict(list)
        for run in reversed(runs):
            streams[run.info.kind, run.info.environment, run.info.branch].append(run)
        beyond_count = (run for newest_first in streams.values() for run in newest_first[keep:])
        return [run for run in beyond_count if before is None or start_of(run.info) < before]

    return _rewrite(store, choose, _thin if logs_only else _bury, None, dry_run, progress, "Pruning")


def remask(store: Folder, rules: Remask, progress: Progress) -> Rewritten:
    def change(files: RunFiles, stored: StoredRun) -> bool:
        changed = False
        for record in stored.records:
            notes = list(files.notes.values())
            run = rules(MaskedRun(replace(files.load(record), uploads=tuple(note.upload for note in notes))))
            if run is None:
                continue
            changed = True
            files.notes.clear()
            for note, upload in zip(notes, run.uploads, strict=True):
                files.draft_note(Note(note.part, upload))
            # The count of masks also rises with a note, which needs no new revision.
            if (results := results_digest(replace(run, uploads=(), masked=record.masked))) != record.results:
                # Drawn from the outcome, so two machines with the same rules write the same file.
                mark = layout.short_hash(f"{results}{record.revision}".encode())[:6]
                files.draft_part(replace(record, remasks=tuple(sorted({*record.remasks, mark}))), run)
        return changed

    return _rewrite(store, list, change, rules, False, progress, "Masking again")


def _bury(files: RunFiles, stored: StoredRun) -> bool:
    record = stored.records[0]
    # A tombstone for the whole key also covers the parts and revisions that only another copy has seen.
    whole = identity.spans_key(record.info) and len(files.current()) == len(stored.records)
    files.draft_tombstone(layout.EVERY_PART if whole else record.part, layout.PRUNED)
    return True


def _bury_unlabelled(files: RunFiles, store: Folder) -> None:
    """A folder of old runs comes again without the labels that the CI host gave each, and must not bring them back."""
    for record in files.records:
        is_pruned = files.buried.get(record.part, "").endswith(layout.PRUNED)
        if is_pruned and record.info.id_from == "content" and has_loose_labels(record.info):
            infos = (record.info, replace(record.info, commit=None))
            for key in {identity.unlabelled_key(info, record.part) for info in infos}:
                name = layout.run_file(key, record.part) + layout.PRUNED
                store.write(name, layout.tombstone_content(name))


def _thin(files: RunFiles, stored: StoredRun) -> bool:
    changed = False
    for record in stored.records:
        if not record.thinned and results_digest(run := thin(files.load(record))) != record.results:
            files.draft_part(replace(record, thinned=True), run)
            changed = True
    return changed


def _rewrite(
    store: Folder,
    choose: Callable[[Sequence[StoredRun]], list[StoredRun]],
    change: Callable[[RunFiles, StoredRun], bool],
    rules: Remask | None,
    dry_run: bool,
    progress: Progress,
    doing: str,
) -> Rewritten:
    with nullcontext() if dry_run else store.locked():
        keys = list(every_key(store))
        listed = list_runs(keys).runs
        chosen = {(record.key, record.part): run.info.id for run in choose(listed) for record in run.records}
        changed: set[str] = set()
        damaged: list[Damage] = []
        used: set[str] = set()
        freed = 0
        for files in progress.track(keys, doing):
            stored_before = list(files.records)
            try:
                ids, wanted = _change_key(files, chosen, change, rules)
            except DamagedRun as error:
                damaged.append(error.damage)
                used.update(digest for record in stored_before for digest in record.attachments)
            else:
                changed.update(ids)
                used.update(digest for record in files.current() for digest in record.attachments)
                added, obsolete = (wanted - files.names).intersection(files.drafts), files.names - wanted
                freed += sum(map(store.size, obsolete)) - sum(len(files.drafts[name]) for name in added)
                if not dry_run:
                    _bury_unlabelled(files, store)
                    save(files, added, store)
                    delete(obsolete, store)
            files.drafts.clear()
        # An unreadable record may be the only user of any attachment.
        if not any(damage.path.endswith(layout.RECORD) for files in keys for damage in files.damage()):
            unused = set(filter(layout.is_attachment, store.names("attachments")))
            unused.difference_update(map(layout.attachment_name, used))
            freed += sum(map(store.size, unused))
            if not dry_run:
                delete(unused, store)
        if not dry_run:
            store.delete_drafts()
            store.clear_cache()
    runs = [run for run in listed if run.info.id in changed]
    return Rewritten(runs, len(listed) - len(runs), max(freed, 0), damaged)


def _change_key(
    files: RunFiles,
    chosen: dict[tuple[str, str], str],
    change: Callable[[RunFiles, StoredRun], bool],
    rules: Remask | None,
) -> tuple[list[str], set[str]]:
    """The ids of the runs that changed, and the files to keep."""
    if change is not _bury:  # A run with damaged results can still be dropped.
        settle(files, rules)
    ids = []
    for run in runs_of(files):
        if (run_id := chosen.get((files.key, run.records[0].part))) is not None and change(files, run):
            ids.append(run_id)
    return ids, settle(files, rules)
