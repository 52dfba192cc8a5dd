"""A two-way union of two copies of an archive.

A file is deleted only because another file, which both sides hold by then, supersedes it. Absence means nothing, so an
empty, unreachable or half-copied side costs the other nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import sleep
from typing import NamedTuple

from testledger.archive import layout
from testledger.archive.buckets import SCHEMES, Bucket
from testledger.archive.layout import PENDING, RECORD, TABLE, DamagedRun
from testledger.archive.run_files import RunFiles
from testledger.archive.saving import delete, save
from testledger.archive.settling import Remask, settle
from testledger.archive.stores import Folder, Store
from testledger.archive.verifying import check
from testledger.errors import LedgerError, RemoteError
from testledger.model.wording import count
from testledger.progress import Progress

_TRANSFERS_AT_ONCE = 12
_PASSES = 4
_SECONDS_FOR_OTHERS = 0.5


class Synced(NamedTuple):
    received: int  # Runs that arrived, changed or went here.
    sent: int  # And there.
    deleted: int  # Superseded files, on both sides.


class _Side:
    """One copy, as it was listed at the start of a pass."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.changed: set[str] = set()
        self.runs: dict[str, set[str]] = {}
        self.attachments: set[str] = set()

    def list_files(self) -> None:
        # Runs first: they are written last, so every attachment that they need is in the later list.
        self.runs = {key: set(names) for key, names in layout.by_key(self.store.names("runs")).items()}
        self.attachments = set(filter(layout.is_attachment, self.store.names("attachments")))


class _Merged(NamedTuple):
    """One key, once both sides hold every file of it that is wanted."""

    obsolete: list[set[str]]  # For each side.
    used: set[str]  # Attachments.
    dropped: set[str]
    moved: bool


class _Unmerged(NamedTuple):
    damage: layout.Damage
    side: _Side


def open_store(url: str, own: Path, progress: Progress) -> Store:
    scheme, is_url, _ = url.partition("://")
    if is_url and scheme in SCHEMES:
        return Bucket(url)
    if (is_url and scheme != "file") or not url:
        raise LedgerError("That is no place to sync with. Name a folder, or an s3://, az:// or gs:// address.")
    path = _path_of(url) if is_url else Path(url).expanduser()
    if path.resolve().is_relative_to(own.resolve()):
        raise LedgerError(f"{path} is the archive itself, or inside it. Name another copy of it.")
    is_new = not (path / layout.MARKER).exists()
    folder = Folder(path, create=True)
    if is_new:
        progress.warn(f"There was no archive in {path}, so a new copy was begun. If you expected one, check the path.")
    return folder


def sync(local: Folder, remote: Store, remask: Remask, progress: Progress) -> Synced:
    here, there = sides = (_Side(local), _Side(remote))
    deleted = 0
    with ExitStack() as locks:
        # In one order everywhere, or two syncs in opposite directions would wait for each other.
        for folder in sorted((store for store in (local, remote) if isinstance(store, Folder)), key=_real_path):
            locks.enter_context(folder.locked())
            folder.delete_drafts()
        # A bucket has no lock, so go round again for whatever another machine did meanwhile.
        for passes_done in range(_PASSES):
            outcomes = _merge_all(sides, remask, progress)
            merged = [outcome for outcome in outcomes if isinstance(outcome, _Merged)]
            unmerged = [outcome for outcome in outcomes if isinstance(outcome, _Unmerged)]
            deleted += _delete_superseded(sides, merged, complete=not unmerged, progress=progress)
            if not unmerged and not any(key.moved or any(key.obsolete) for key in merged):
                break
            if unmerged and isinstance(remote, Bucket):
                sleep(_SECONDS_FOR_OTHERS * passes_done)
    if unmerged:
        damage, side = unmerged[0]
        raise (RemoteError if side is there else LedgerError)(
            f"{count(len(unmerged), 'run')} could not be synced; the rest were. In {side.store}, {damage}. "
            "Restore that file from another copy, or delete the files of its run, and sync again."
        )
    return Synced(len(here.changed), len(there.changed), deleted)


def _merge_all(sides: Sequence[_Side], remask: Remask, progress: Progress) -> list[_Merged | _Unmerged]:
    for side in sides:
        side.list_files()
    keys = sorted({key for side in sides for key in side.runs})
    return list(_in_parallel(lambda key: _KeyMerge(key, sides).merge(remask), keys, progress, "Syncing runs"))


class _KeyMerge:
    """Works out one key's union in memory, so that nothing superseded ever reaches the side that was rid of it."""

    def __init__(self, key: str, sides: Sequence[_Side]) -> None:
        self._key = key
        self._sides = sides
        self._held = {side: set(side.runs.get(key, ())) for side in sides}
        self._contents: dict[str, bytes] = {}
        self._at_fault: dict[str, _Side] = {}

    def merge(self, remask: Remask) -> _Merged | _Unmerged:
        try:
            return self._merge(remask)
        except DamagedRun as error:
            return _Unmerged(error.damage, self._at_fault.get(error.damage.path, self._sides[-1]))

    def _merge(self, remask: Remask) -> _Merged:
        names = {name for held in self._held.values() for name in held}
        # A table without its record is an upload under way, or one that broke off.
        loose = {name for name in names if name.endswith((TABLE, PENDING)) and _record_of(name) not in names}
        files = RunFiles(self._key, names - loose, self._read)
        wanted = settle(files, remask)
        used = {layout.attachment_name(digest) for record in files.current() for digest in record.attachments}
        # Everything is fetched and checked before anything is written.
        for name in sorted(wanted):
            if name.endswith(TABLE) and any({name, _record_of(name)} - held for held in self._held.values()):
                files.read(name)
        moved = False
        for side, held in self._held.items():
            lacking = used - side.attachments
            for name in sorted(lacking):
                side.store.write(name, self._fetch(name, [each for each in self._sides if name in each.attachments]))
                side.attachments.add(name)
            save(files, wanted - held, side.store)
            if lacking or wanted - held:
                side.changed.add(self._key)
                moved = True
        undecided = {name for name in loose if not files.is_covered(name)}
        obsolete = [side.runs.get(self._key, set()) - wanted - undecided for side in self._sides]
        ever_used = {layout.attachment_name(digest) for record in files.records for digest in record.attachments}
        return _Merged(obsolete, used, ever_used - used, moved)

    def _read(self, name: str) -> bytes:
        if name not in self._contents:
            self._contents[name] = self._fetch(name, [side for side, held in self._held.items() if name in held])
        return self._contents[name]

    def _fetch(self, name: str, holders: Sequence[_Side]) -> bytes:
        """The first sound copy. A side whose copy is damaged is given that one."""
        failure = DamagedRun(name, layout.MISSING)
        if not holders:  # The fault lies with a side whose records ask for it.
            claimants = [side for side, held in self._held.items() if _record_of(name) in held]
            self._at_fault[name] = (claimants or [side for side in self._sides if self._key in side.runs])[-1]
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
    unused = {name for key in merged for name in key.dropped}.difference(*(key.used for key in merged))
    deleted = 0
    for at, side in enumerate(sides):
        # Attachments go first, while the records that name them are there to tell a repeated command.
        unused_here = unused & side.attachments if complete else set()
        if unused_here and set(layout.by_key(side.store.names("runs"))) - {key for s in sides for key in s.runs}:
            continue  # Another machine has just added a run, which may use them. The next pass will know.
        obsolete = [key.obsolete[at] for key in merged if key.obsolete[at]]
        if obsolete and isinstance(side.store, Folder):
            side.store.clear_cache()
        for batches in ([{name} for name in unused_here], obsolete):
            deleted += sum(_in_parallel(partial(_delete, side.store), batches, progress, "Deleting superseded files"))
    return deleted


def _delete(store: Store, names: set[str]) -> int:
    delete(names, store)
    return len(names)


def _in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress, doing: str
) -> Iterator[Result]:
    pool = ThreadPoolExecutor(_TRANSFERS_AT_ONCE)
    try:
        for future in progress.track([pool.submit(work, item) for item in items], doing):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _record_of(name: str) -> str:
    return layout.stem_of(name) + RECORD


def _real_path(folder: Folder) -> Path:
    return folder.path.resolve()


def _path_of(file_url: str) -> Path:
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    parts = urlsplit(file_url)
    return Path(url2pathname(parts.path if parts.netloc in ("", "localhost") else f"//{parts.netloc}{parts.path}"))
