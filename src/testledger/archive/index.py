"""Listing an archive without reading every record again.

Files are named by their content, so the runs of a key follow from the names of its files. The index keeps both for
each key, and an entry counts only while the store has exactly those names. So any index may be used, however old.
"""

from datetime import datetime
from itertools import chain

import msgspec
from msgspec.structs import replace

from testledger.archive import layout
from testledger.archive.layout import NOTE, RECORD, TABLE, Damage, DamagedRun
from testledger.archive.listing import Listing, StoredRun, combine, looked_at_again, runs_of
from testledger.archive.packing import pack, unpack
from testledger.archive.run_files import RunFiles
from testledger.archive.storage import Folder, Store
from testledger.files import code_digest
from testledger.model.ids import digest
lazy from testledger.archive import parquet

# The index is in two files, so that a job sends only the small one.
_OLDER, _RECENT = "index-older", "index-recent"
_MOST_RECENT_KEYS = 256
_CHECKED_FILES = "checked-files"


class _Entry(msgspec.Struct, array_like=True, gc=False):
    names: list[str]
    runs: list[StoredRun]


class _IndexFile(msgspec.Struct):
    """It is JSON, which unlike MessagePack keeps the zone of a time."""

    code: str
    entries: dict[str, _Entry]


class Index:
    """A file of the local folder is read and checked again only if it has been touched."""

    def __init__(self, store: Store, folder: Folder) -> None:
        self._store = store
        self._folder = folder
        self._entries: dict[str, _Entry] = {}  # By key.
        self._older: dict[str, _Entry] = {}  # As that file has them.
        self._damage: dict[str, list[Damage]] = {}  # Of the keys that must be checked again by every command.
        self._names: set[str] = set()
        self._stamps: dict[str, int | None] = {}  # Of the local folder's files.
        self._listing: Listing | None = None
        self._unsaved_keys = 0

    def listing(self) -> Listing:
        if self._listing is None:
            self._load()
        own = self._folder.names("runs")
        names = set(own if self._store is self._folder else self._store.names("runs"))
        stamps = {name: self._folder.stamp(name) for name in own if name in names}
        touched = {name for name, _ in stamps.items() ^ self._stamps.items()}
        changed = layout.by_key(touched | (names ^ self._names))
        self._names, self._stamps, earlier = names, stamps, (self._names, self._stamps)
        try:
            self._list_keys(changed)
        except BaseException:
            self._names, self._stamps = earlier  # So that the next call lists these keys again.
            raise
        if changed or self._listing is None:
            runs = [*entry.runs for entry in self._entries.values()]
            self._listing = combine(runs, [*damage for damage in self._damage.values()])
        return Listing(self._listing.runs[:], self._listing.damaged[:])

    def record(self, name: str) -> bytes | None:
        """The content of a listed record, if encoding it again gives the same bytes. In format 1 it does not."""
        entry = self._entries.get(layout.key_in(name))
        for run in entry.runs if entry else ():
            for record in (*run.records, *run.earlier):
                if record.name + RECORD == name:
                    content = msgspec.json.encode(replace(record, stem=msgspec.UNSET))
                    return content if layout.has_hash(name, content) else None
        return None

    def save(self, *, may_lack: int = 0) -> None:
        """Does nothing if there is an index that lacks no more than so many keys."""
        if self._unsaved_keys <= (may_lack if self._older else 0):
            return
        sound = {key: entry for key, entry in self._entries.items() if key not in self._damage}
        recent = {key: entry for key, entry in sound.items() if self._older.get(key) is not entry}
        has_removed_run = not self._older.keys() <= self._entries.keys()
        if not self._older or has_removed_run or len(recent) > _MOST_RECENT_KEYS:
            self._write(_OLDER, dict(sorted(sound.items(), key=_start)))  # In order, it is smaller and quick to sort.
            self._older = sound
        # They stay in this file too for now, since another job may have just read the last version of the other.
        self._write(_RECENT, dict(sorted(recent.items(), key=_start)[-2 * _MOST_RECENT_KEYS :]))
        checked = {name: stamp for name, stamp in self._stamps.items() if layout.key_in(name) not in self._damage}
        self._folder.write_cache(_CHECKED_FILES, pack(checked))
        self._unsaved_keys = 0

    def _load(self) -> None:
        self._store.prefetch_caches([_OLDER, _RECENT])
        self._older, recent = self._read(_OLDER), self._read(_RECENT)
        self._entries = self._older | {key: entry for key, entry in recent.items() if entry != self._older.get(key)}
        self._names = set(chain.from_iterable(entry.names for entry in self._entries.values()))
        self._stamps = unpack(self._folder.read_cache(_CHECKED_FILES), dict[str, int | None]) or {}

    def _read(self, name: str) -> dict[str, _Entry]:
        file = unpack(self._store.read_cache(name), _IndexFile, msgspec.json.decode)
        return file.entries if file and file.code == code_digest() else {}

    def _write(self, name: str, entries: dict[str, _Entry]) -> None:
        self._store.write_cache(name, pack(_IndexFile(code_digest(), entries), msgspec.json.encode))

    def _list_keys(self, changed: dict[str, list[str]]) -> None:
        present = {
            key: sorted(self._names.intersection([*names, *(self._entries[key].names if key in self._entries else ())]))
            for key, names in changed.items()
        }
        self._store.prefetch([name for names in present.values() for name in names if name.endswith((RECORD, NOTE))])
        for key, names in present.items():
            self._damage.pop(key, None)
            if names:
                self._entries[key] = self._list_key(key, names)
            else:
                self._entries.pop(key, None)
        self._unsaved_keys += len(present)

    def _list_key(self, key: str, names: list[str]) -> _Entry:
        files = looked_at_again(RunFiles(key, names, self._store.read), self._store)
        listed = runs_of(files)
        # What is cached about a run would hide later damage to its table. Another `content` makes it load again.
        runs = [
            run if self._has_valid_tables(run) else run._replace(content=digest(run.content, "damaged"))
            for run in listed
        ]
        if files.damage() or runs != listed or files.names != set(names):
            self._damage[key] = files.damage()
        entry = _Entry(names, runs)
        return self._older[key] if entry == self._older.get(key) else entry

    def _has_valid_tables(self, run: StoredRun) -> bool:
        try:
            for record in (*run.records, *run.earlier):
                if record.name + RECORD in self._stamps:  # A remote's table is checked when it is read.
                    parquet.check(self._store.read(record.name + TABLE), record.name)
        except DamagedRun:
            return False
        return True


def _start(item: tuple[str, _Entry]) -> datetime:
    return layout.start_of(item[1].runs[0].info) if item[1].runs else layout.NO_TIME
