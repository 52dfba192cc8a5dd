"""Rewriting an archive in place, by pruning it or masking it again. Both also delete whatever is superseded."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import nullcontext
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import PRUNED, Damage, DamagedRun, Record
from testledger.archive.listing import StoredRun, every_key, list_runs
from testledger.archive.remask import remask_parts, strip_tombstone_names, under_masked_key
from testledger.archive.run_files import RunFiles, delete, open_key, run_of, save
from testledger.archive.storage import Folder
from testledger.archive.supersede import Remask, compact, revise, strip_logs
from testledger.model.run import default_branch_of, run_order, stream_of
from testledger.progress import Progress


class Rewritten(NamedTuple):
    runs: list[StoredRun]  # Those that changed or went, as they were before; oldest first.
    untouched: int
    freed: int  # Bytes.
    damaged: list[Damage]  # Their runs were left as they were.
    spared: int = 0  # Runs that were due to go, but stay without their logs.


class Retention(NamedTuple):
    """A run is due if it started before `before` and is not among the `keep` newest of its stream."""

    before: datetime | None
    keep: int | None
    default_branch: str | None
    now: datetime

    def due(self, runs: list[StoredRun]) -> list[StoredRun]:
        default_branch = default_branch_of([run.info for run in runs], self.default_branch)
        streams = defaultdict(list)
        for run in reversed(runs):
            streams[stream_of(run.info, default_branch)].append(run)
        beyond_count = [*newest_first[self.keep :] for newest_first in streams.values()]
        if self.before is None:
            return beyond_count
        # A start in the future is wrong, and says nothing of the run's age unless its arrival is known.
        dated = (run for run in beyond_count if run.info.added or layout.start_of(run.info) <= self.now)
        return [run for run in dated if run_order(run.info, self.now).started < self.before]


def prune(
    store: Folder, retention: Retention, *, spare: Collection[str], logs_only: bool, dry_run: bool, progress: Progress
) -> Rewritten:
    """Drop the runs that are due. Those whose ids are in `spare` lose only their logs."""
    with nullcontext() if dry_run else store.locked():
        rewrite = _Rewrite(store, dry_run)
        due = defaultdict(list)
        for run in retention.due(rewrite.runs):
            due[run.records[0].key].append(run)
        spared = set() if logs_only else {run.info.id for runs in due.values() for run in runs if run.info.id in spare}

        def change(files: RunFiles) -> list[StoredRun]:
            runs = due[files.key]
            dropped = [] if logs_only else [run for run in runs if run.info.id not in spared]
            for run in dropped:  # This comes first, so that a run with a damaged table can still be dropped.
                _drop(files, run)
            compact(files)
            stripped = [run for run in runs if run not in dropped and _strip(files, run)]
            return stripped if logs_only else dropped

        rewrite.each_key(change, progress, "Pruning")
        result = rewrite.finish()
    return result._replace(untouched=result.untouched - len(spared), spared=len(spared))


def _drop(files: RunFiles, stored: StoredRun) -> None:
    first = stored.records[0]
    if identity.is_revisable(first.info) and len(files.current()) == 1:
        # The key names this one run, so its tombstone also covers the states that only another copy has seen.
        files.stage_tombstone(layout.EVERY_PART, PRUNED)
    else:
        # An id from --run-id may be used again, and the new results are not the ones that were pruned.
        for record in stored.all_records:
            files.stage_tombstone(record.part, PRUNED)


def _strip(files: RunFiles, stored: StoredRun) -> bool:
    changed = False
    for record in files.kept():
        if run_of(record) == run_of(stored.records[0]) and not record.thinned:
            whole = files.load(record)
            if (run := strip_logs(whole)) != whole:
                revise(files, replace(record, thinned=True), run)
                changed = True
    return changed


def remask(store: Folder, rules: Remask, progress: Progress) -> Rewritten:
    with store.locked():
        rewrite = _Rewrite(store, dry_run=False, rules=rules)
        by_key = defaultdict(list)
        for run in rewrite.runs:
            by_key[run.records[0].key].append(run)
        masked_names = False

        def change(files: RunFiles) -> list[StoredRun]:
            nonlocal masked_names
            compact(files, rules)
            changed = []
            for run in by_key[files.key]:
                records = [record for record in files.kept() if _belongs_to(record, run)]
                if remask_parts(files, records, rules):
                    changed.append(run)
                    masked_names |= not {record.part for record in records} <= {r.part for r in files.records}
            return changed

        def strip_names(files: RunFiles) -> list[StoredRun]:
            strip_tombstone_names(files)
            return []

        rewrite.each_key(change, progress, "Masking again")
        result = rewrite.finish()
        if rewrite.moved_keys and rewrite.pruned_keys:
            progress.warn(
                "An id or a label was masked. Runs that were pruned earlier left *.pruned files, which are named after "
                "a digest of their id and labels. If those held the secret too, delete these files in every copy."
            )
        if masked_names:
            rewrite = _Rewrite(store, dry_run=False)
            rewrite.each_key(strip_names, progress, "Renaming tombstones")
            rewrite.finish()
    return result


def _belongs_to(record: Record, run: StoredRun) -> bool:
    first = run.records[0]
    return (
        run_of(record) == run_of(first)
        if first.info.id_from == "flag"
        else identity.has_same_facts(record.part, first.part)
    )


class _Rewrite:
    """One pass over the archive. Each key's new files are saved before its old ones are deleted."""

    def __init__(self, store: Folder, dry_run: bool, rules: Remask | None = None) -> None:
        self._store = store
        self._dry_run = dry_run
        self._rules = rules
        self._keys = list(every_key(store))
        self.runs = list_runs(self._keys).runs
        self.pruned_keys = sum(bool(files.tombstones) and not files.records for files in self._keys)
        self.moved_keys = 0
        self._changed: set[str] = set()
        self._damaged: list[Damage] = []
        self._used: set[str] = set()
        self._freed = 0

    def each_key(self, change: Callable[[RunFiles], list[StoredRun]], progress: Progress, doing: str) -> None:
        """`change` stages its changes and returns the runs that they are to."""
        for files in progress.track(self._keys, doing):
            stored = list(files.records)
            try:
                changed = change(files)
                target = under_masked_key(files)
                wanted = compact(target, self._rules)
            except DamagedRun as error:
                self._damaged.append(error.damage)
                self._used |= layout.attachment_names(stored)
            else:
                self._changed.update(run.info.id for run in changed)
                self._used |= layout.attachment_names(target.kept())
                self.moved_keys += target is not files
                self._apply(files, target, wanted)
            files.staged.clear()

    def _apply(self, files: RunFiles, target: RunFiles, wanted: set[str]) -> None:
        present = files.names if target is files else open_key(self._store, target.key).names
        added, obsolete = (wanted - present).intersection(target.staged), files.names - wanted
        self._freed += sum(map(self._store.size, obsolete)) - sum(len(target.staged[name]) for name in added)
        if not self._dry_run:
            _tombstone_unlabelled(files, self._store)
            save(target, added, self._store)
            delete(obsolete, self._store)

    def finish(self) -> Rewritten:
        store = self._store
        # An unreadable record may be the only user of any attachment.
        if not any(damage.is_record for files in self._keys for damage in files.damage()):
            unused = set(filter(layout.is_attachment, store.names("attachments"))) - self._used
            self._freed += sum(map(store.size, unused))
            if not self._dry_run:
                delete(unused, store)
        if not self._dry_run:
            store.delete_temp_files()
            store.clear_cache()
        runs = [run for run in self.runs if run.info.id in self._changed]
        return Rewritten(runs, len(self.runs) - len(runs), max(self._freed, 0), self._damaged)


def _tombstone_unlabelled(files: RunFiles, store: Folder) -> None:
    """A folder of old runs may come again without the labels that the CI host gave each, and must stay pruned."""
    for record in files.records:
        is_pruned = files.tombstones.get(record.part, "").endswith(PRUNED)
        if is_pruned and record.info.id_from == "content" and identity.has_loose_labels(record.info):
            infos = (record.info, replace(record.info, commit=None))
            for key in {identity.unlabelled_key(info, record.part) for info in infos}:
                name = layout.run_file(key, record.part) + PRUNED
                store.write(name, layout.tombstone_content(name))
