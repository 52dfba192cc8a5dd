"""A two-way union of two copies of an archive.

A file is deleted only because another file, which both sides hold by then, supersedes it. Absence means nothing, so an
empty, unreachable or half-copied side costs the other nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from time import sleep
from typing import NamedTuple

from testledger.archive import identity, layout
from testledger.archive.layout import RECORD, TABLE, DamagedRun, record_of
from testledger.archive.remask import remask_parts, under_masked_key
from testledger.archive.run_files import RunFiles, delete, save
from testledger.archive.storage import Folder, Store, in_parallel
from testledger.archive.supersede import Remask, compact, is_copy_of
from testledger.archive.verify import check
from testledger.errors import LedgerError, RemoteError
from testledger.model.wording import count
from testledger.progress import Progress

_PASSES = 8
_TRIES_AT_DAMAGE = 3
_SECONDS_FOR_OTHERS = 0.5


class Synced(NamedTuple):
    received: int  # Runs that arrived, changed or went here.
    sent: int  # And there.
    deleted: int  # Superseded files, on both sides.


class _Side:
    """One copy, as it was listed at the start of a pass."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.is_writable = store.is_writable()
        self.changed: set[str] = set()
        self.runs: dict[str, set[str]] = {}
        self.attachments: set[str] = set()

    def list_files(self) -> None:
        # Runs are listed first. They are written last, so every attachment that they need is in the later list.
        self.runs = {key: set(names) for key, names in layout.by_key(self.store.names("runs")).items()}
        self.attachments = set(filter(layout.is_attachment, self.store.names("attachments")))

    def names(self) -> set[str]:
        return self.attachments.union(*self.runs.values())


class _Merged(NamedTuple):
    """One key, once both sides hold every file of it that is wanted."""

    obsolete: list[set[str]]  # For each side.
    used: set[str]  # Attachments.
    dropped: set[str]
    moved: bool
    is_remasked: bool


class _Unmerged(NamedTuple):
    damage: layout.Damage
    side: _Side


def sync(local: Folder, remote: Store, rules: Remask, progress: Progress) -> Synced:
    """A remote that cannot be written is only read."""
    here, there = sides = (_Side(local), _Side(remote))
    here.is_writable = True  # If it is not, the first write says so.
    deleted = 0
    sightings: Counter[layout.Damage] = Counter()
    with ExitStack() as locks:
        folders = [side.store for side in sides if isinstance(side.store, Folder) and side.is_writable]
        # Locks are taken in one order everywhere, or two syncs in opposite directions would wait for each other.
        for folder in sorted(folders, key=lambda folder: folder.path.resolve()):
            locks.enter_context(folder.locked())
            folder.delete_temp_files()
        if remote.version is None and there.is_writable:
            remote.mark_format()
        # Only folders have locks, so go round again for whatever another machine did meanwhile.
        for _ in range(_PASSES):
            outcomes = _merge_all(here, there, rules, progress)
            remote.publish()
            merged = [outcome for outcome in outcomes if isinstance(outcome, _Merged)]
            unmerged = [outcome for outcome in outcomes if isinstance(outcome, _Unmerged)]
            deleted += _delete_superseded(sides, merged, complete=not unmerged, progress=progress)
            # What looks like damage may be another machine replacing files, unless it stays.
            sightings.update(key.damage for key in unmerged)
            tries = min((sightings[key.damage] for key in unmerged), default=_TRIES_AT_DAMAGE)
            if tries >= _TRIES_AT_DAMAGE and not any(key.moved or any(key.obsolete) for key in merged):
                break
            if unmerged and not isinstance(remote, Folder):
                sleep(_SECONDS_FOR_OTHERS * tries)
            remote.refresh()
    if unmerged:
        damage, side = unmerged[0]
        raise (RemoteError if side is there else LedgerError)(
            f"{count(len(unmerged), 'run')} could not be synced; the rest were. In {side.store}, {damage}. "
            "Restore that file from another copy, or delete the files of its run, and sync again."
        )
    return Synced(len(here.changed), len(there.changed), deleted)


def _merge_all(here: _Side, there: _Side, rules: Remask, progress: Progress) -> list[_Merged | _Unmerged]:
    for side in (here, there):
        side.list_files()
    there.store.prefetch(there.names() - here.names())
    merges = {key: _KeyMerge(key, (here, there)) for key in sorted({*here.runs, *there.runs})}
    moved = _moved_keys(here, there, merges)
    outcomes = in_parallel(
        lambda key: merges.pop(key).merge(rules), [key for key in merges if key not in moved], progress, "Syncing runs"
    )
    for key in moved:
        obsolete = [side.runs.get(key, set()) if side.is_writable else set() for side in (here, there)]
        outcomes.append(_Merged(obsolete, used=set(), dropped=set(), moved=False, is_remasked=True))
    return outcomes


def _moved_keys(here: _Side, there: _Side, merges: dict[str, _KeyMerge]) -> set[str]:
    """The keys whose runs `remask` has moved. No tombstone says so, as it would reveal the old labels."""
    remasked = defaultdict(set)
    facts_by_key = defaultdict(set)
    for key, names in (*here.runs.items(), *there.runs.items()):
        for name in names:
            if name.endswith(RECORD):
                facts_by_key[key].add(facts := layout.facts_of(layout.part_in(name)))
                if layout.revision_in(name) > 2:
                    remasked[facts].add(key)
    moved: set[str] = set()
    for key in here.runs.keys() ^ there.runs.keys():
        for other in {*remasked.get(facts, ()) for facts in facts_by_key[key]} - {key} - moved:
            is_on_other_side = other in (there.runs if key in here.runs else here.runs)
            with suppress(DamagedRun):
                if is_on_other_side and _is_masked_copy(merges[other].files(), of=merges[key].files()):
                    moved.add(key)
    return moved


def _is_masked_copy(masked: RunFiles, of: RunFiles) -> bool:
    return bool(of.runs()) and all(
        not identity.has_masked_label(record.info)
        and any(
            identity.has_masked_label(copy.info)
            and identity.has_same_facts(copy.part, record.part)
            and identity.labels_agree(copy.info, record.info)
            and is_copy_of(masked, copy, of.load(record, "failures"))
            for copy in masked.kept()
        )
        for record in of.kept()
    )


class _KeyMerge:
    """Works out one key's union in memory, so that nothing superseded or unmasked reaches a side that lacks it."""

    def __init__(self, key: str, sides: Sequence[_Side]) -> None:
        self._key = key
        self._sides = sides
        self._held = {side: set(side.runs.get(key, ())) for side in sides}
        self._names = {*held for held in self._held.values()}
        self._contents: dict[str, bytes] = {}
        self._at_fault: dict[str, _Side] = {}

    def files(self) -> RunFiles:
        return RunFiles(self._key, self._names - layout.unfinished(self._names), self._read)

    def merge(self, rules: Remask) -> _Merged | _Unmerged:
        try:
            return self._merge(rules)
        except DamagedRun as error:
            return _Unmerged(error.damage, self._at_fault.get(error.damage.path, self._sides[-1]))

    def _merge(self, rules: Remask) -> _Merged:
        files = target = self.files()
        ever_used = layout.attachment_names(files.records)
        wanted = compact(files, rules)
        if received := wanted - self._held[self._sides[0]]:
            has_new_note = any(name.endswith(layout.NOTE) for name in received)
            remask_parts(
                files, [part for part in files.kept() if has_new_note or part.name + RECORD in received], rules
            )
            target = under_masked_key(files)
            wanted = compact(target, rules)
        used = layout.attachment_names(target.kept())
        writable = [side for side in self._sides if side.is_writable]
        held = {side: self._held[side] if target is files else side.runs.get(target.key, set()) for side in writable}
        # Everything is fetched and checked before anything is written.
        for name in sorted(wanted):
            if name.endswith(TABLE) and any({name, record_of(name)} - names for names in held.values()):
                target.read(name)
        moved = False
        for side in writable:
            lacking = used - side.attachments
            for name in sorted(lacking):
                side.store.write(name, self._fetch(name, [each for each in self._sides if name in each.attachments]))
                side.attachments.add(name)
            save(target, wanted - held[side], side.store)
            if lacking or wanted - held[side]:
                side.changed.add(target.key)
                moved = True
        obsolete = [self._obsolete(side, files, wanted) for side in self._sides]
        has_old_note = any(name.endswith(layout.NOTE) for name in obsolete[-1])
        is_remasked = has_old_note or any(record.remasks for record in files.records)
        return _Merged(obsolete, used, ever_used - used, moved, is_remasked)

    def _obsolete(self, side: _Side, files: RunFiles, wanted: set[str]) -> set[str]:
        if not side.is_writable:
            return set()
        # A table without a record may be an upload under way, unless the side is locked.
        is_locked = isinstance(side.store, Folder)
        remasked = {layout.facts_of(record.part) for record in files.records if record.remasks}
        undecided = {
            name
            for name in layout.unfinished(self._names)
            if not files.is_covered(name, by_equal=is_locked) and layout.facts_of(layout.part_in(name)) not in remasked
        }
        return side.runs.get(self._key, set()) - wanted - undecided

    def _read(self, name: str) -> bytes:
        if name not in self._contents:
            self._contents[name] = self._fetch(name, [side for side, held in self._held.items() if name in held])
        return self._contents[name]

    def _fetch(self, name: str, holders: Sequence[_Side]) -> bytes:
        """The first valid copy. A side whose copy is damaged is given that one."""
        failure = DamagedRun(name, layout.MISSING)
        if not holders:  # The fault lies with a side whose records ask for it.
            asking = [side for side, held in self._held.items() if record_of(name) in held]
            self._at_fault[name] = (asking or [side for side in self._sides if self._key in side.runs])[-1]
        for side in holders:
            try:
                content = side.store.read(name)
                check(name, content)
                return content
            except DamagedRun as error:
                failure, self._at_fault[name] = error, side
                self._held[side].discard(name)
        raise failure


def _delete_superseded(sides: Sequence[_Side], merged: list[_Merged], *, complete: bool, progress: Progress) -> int:
    unused = {*key.dropped for key in merged}.difference(*(key.used for key in merged))
    deleted = 0
    for at, side in enumerate(sides):
        store = side.store
        unused_here = unused & side.attachments if complete and side.is_writable else set()
        obsolete = [key.obsolete[at] for key in merged if key.obsolete[at]]
        if not (unused_here or obsolete):
            continue
        store.refresh()
        if unused_here and set(layout.by_key(store.names("runs"))) - {*each.runs for each in sides} - side.changed:
            continue  # Another machine has just added a run, which may use them. The next pass will know.
        # The cache is cleared before, in case this is interrupted, and after, in case a job has filled it meanwhile.
        store.clear_cache()
        store.publish()
        # Attachments go first, while the records that name them are there to tell a repeated command.
        for batches in ([{name} for name in unused_here], obsolete):
            in_parallel(partial(delete, store=store), batches, progress, "Deleting superseded files")
            deleted += sum(map(len, batches))
        store.clear_cache()
        store.publish(erase_history=any(key.is_remasked and key.obsolete[at] for key in merged))
    return deleted
