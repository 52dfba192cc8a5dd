"""Listing an archive without reading every record again.

Files are named by their content, so the runs of a key follow from the names of its files. The index keeps both for
each key, and an entry counts only while the store has exactly those names. So any index may be used, however old.

The index is cut in two where history says. A CI job reads and sends only the recent part, while the cut lists the
names of the older files, so that any change to them is still noticed.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain

import msgspec
from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import NOTE, RECORD, TABLE, Damage, DamagedRun
from testledger.archive.listing import Listing, StoredRun, combine, looked_at_again, runs_of
from testledger.archive.packing import pack, unpack
from testledger.archive.run_files import RunFiles
from testledger.archive.storage import Folder, Store
from testledger.files import code_digest
from testledger.model import RunInfo
from testledger.model.ids import digest
lazy from testledger.archive import parquet

_OLDER, _CUT, _RECENT = "index-older", "index-cut", "index-recent"
_MOST_KEYS_FETCHED = 48  # If more are unknown, the older part is asked first.
_CHECKED_FILES = "checked-files"


class _Entry(msgspec.Struct, array_like=True, gc=False):
    names: list[str]
    runs: list[StoredRun]


class _IndexFile(msgspec.Struct):
    """It is JSON, which unlike MessagePack keeps the zone of a time."""

    code: str
    entries: dict[str, _Entry]


class _Cut(msgspec.Struct, dict=True):
    code: str = ""
    names: list[str] = []  # Of all the files of the older keys.
    last_start: datetime = layout.NO_TIME
    summary: bytes = b""

    @cached_property
    def prefixes(self) -> set[str]:
        return set(map(layout.id_prefix_in, self.names))

    def has(self, key: str) -> bool:
        """Keys that may share an id are on one side, since each run's listed id depends on the others."""
        return key[: layout.ID_PREFIX_LENGTH] in self.prefixes


class Index:
    """A file of the local folder is read and checked again only if it has been touched."""

    def __init__(self, store: Store, folder: Folder) -> None:
        self._store = store
        self._folder = folder
        self._entries: dict[str, _Entry] = {}  # By key.
        self._cut = _Cut()  # Empty once an older key has changed.
        self._older: dict[str, _Entry] | None = None  # As that file has them. Until it is read, `_entries` lacks them.
        self._damage: dict[str, list[Damage]] = {}  # Of the keys that must be checked again by every command.
        self._names: set[str] = set()
        self._stamps: dict[str, int | None] = {}  # Of the local folder's files.
        self._listings: dict[bool, Listing] = {}
        self._is_loaded = self._is_cut_unsaved = False
        self._unsaved_keys = 0

    def listing(self, *, whole: bool, beside: RunInfo | None = None) -> Listing:
        if not self._is_loaded:
            self._load()
        cut = self._cut
        if beside and (layout.start_of(beside) <= cut.last_start or cut.has(identity.id_prefix(beside.id))):
            whole = True
        self._update(whole)
        if whole not in self._listings:
            cut = _Cut() if whole else self._cut
            runs = [*entry.runs for key, entry in self._entries.items() if not cut.has(key)]
            listing = combine(runs, [*damage for damage in self._damage.values()])
            self._listings[whole] = listing._replace(summary=cut.summary)
        listing = self._listings[whole]
        return Listing(listing.runs[:], listing.damaged[:], listing.summary)

    def record(self, name: str) -> bytes | None:
        """The content of a listed record, if encoding it again gives the same bytes. In format 1 it does not."""
        if self._cut.has(key := layout.key_in(name)):
            self._load_older()
        for run in self._entries[key].runs if key in self._entries else ():
            for record in run.all_records:
                if record.name + RECORD == name:
                    content = msgspec.json.encode(replace(record, stem=msgspec.UNSET))
                    return content if layout.has_hash(name, content) else None
        return None

    def cut(self, older: Sequence[StoredRun], summary: bytes) -> None:
        """These come from the whole listing. Nothing happens if they cannot be parted from the other runs."""
        contents = {run.records[0].name: run.content for run in older}
        listed = self.listing(whole=True).runs
        keys = {run.records[0].key for run in older}.union(
            key for key, entry in self._entries.items() if not entry.runs
        )
        keys = keys.intersection(self._entries).difference(self._damage)
        names = [*entry.names for key, entry in sorted(self._entries.items()) if key in keys]
        cut = _Cut(code_digest(), names, max(layout.start_of(run.info) for run in older), summary)
        is_clean = not any(map(cut.has, self._entries.keys() - keys)) and contents == {
            run.records[0].name: run.content for run in listed if run.records[0].key in keys
        }
        # A run that starts in the future may take another place in the order later.
        if is_clean and cut.last_start < datetime.now(UTC):
            self._cut, self._is_cut_unsaved = cut, True
            self._listings.pop(False, None)

    def save(self, *, may_lack: int = 0) -> None:
        """Does nothing if there is a saved index that lacks no more than so many keys."""
        is_new = self._unsaved_keys >= len(self._entries)
        if self._unsaved_keys <= (0 if is_new else may_lack) and not self._is_cut_unsaved:
            return
        sound = {key: entry for key, entry in self._entries.items() if key not in self._damage}
        if self._older is not None:
            older = {key: entry for key, entry in sound.items() if self._cut.has(key)}
            # The file must also be rid of a run that was deleted.
            if (self._cut.names and older != self._older) or not self._older.keys() <= self._entries.keys():
                self._write(_OLDER, older)
                self._older = older
            sound = {key: entry for key, entry in sound.items() if self._older.get(key) != entry}
        if self._is_cut_unsaved:
            self._store.write_cache(_CUT, pack(self._cut))
        self._write(_RECENT, sound)
        checked = {name: stamp for name, stamp in self._stamps.items() if layout.key_in(name) not in self._damage}
        self._folder.write_cache(_CHECKED_FILES, pack(checked))
        self._unsaved_keys, self._is_cut_unsaved = 0, False

    def _load(self) -> None:
        self._store.prefetch_caches([_CUT, _RECENT])
        if (cut := unpack(self._store.read_cache(_CUT), _Cut)) and cut.code == code_digest():
            self._cut = cut
        older = set(self._cut.names)
        self._entries = {key: entry for key, entry in self._read(_RECENT).items() if not older.issuperset(entry.names)}
        self._names = older.union(_names_of(self._entries.values()))
        self._stamps = unpack(self._folder.read_cache(_CHECKED_FILES), dict[str, int | None]) or {}
        self._is_loaded = True
        if any(map(self._cut.has, self._entries)):
            self._drop_cut()

    def _load_older(self) -> None:
        if self._older is None:
            self._older = self._read(_OLDER)
            self._entries = self._older | self._entries
            self._listings.clear()

    def _drop_cut(self) -> None:
        self._load_older()
        self._cut = _Cut()
        self._listings.clear()

    def _update(self, whole: bool) -> None:
        own = self._folder.names("runs")
        names = set(own if self._store is self._folder else self._store.names("runs"))
        stamps = {name: self._folder.stamp(name) for name in own if name in names}
        touched = {name for name, _ in stamps.items() ^ self._stamps.items()}
        changed = layout.by_key(touched | (names ^ self._names))
        if any(map(self._cut.has, changed)):
            self._drop_cut()
        elif whole or not self._cut.names or len(changed) > _MOST_KEYS_FETCHED:
            self._load_older()
        if self._older is not None:
            # The older part may lack some of the keys that the cut names, or have others.
            changed = layout.by_key(touched | (names ^ set(_names_of(self._entries.values()))))
        self._names, self._stamps, earlier = names, stamps, (self._names, self._stamps)
        try:
            self._list_keys(changed)
        except BaseException:
            self._names, self._stamps = earlier  # So that the next call lists these keys again.
            raise
        if any(map(self._cut.has, self._damage)):
            self._drop_cut()

    def _read(self, name: str) -> dict[str, _Entry]:
        file = unpack(self._store.read_cache(name), _IndexFile, msgspec.json.decode)
        return file.entries if file and file.code == code_digest() else {}

    def _write(self, name: str, entries: dict[str, _Entry]) -> None:
        in_order = dict(sorted(entries.items(), key=_start))  # It is then smaller, and its runs are quick to sort.
        self._store.write_cache(name, pack(_IndexFile(code_digest(), in_order), msgspec.json.encode))

    def _list_keys(self, changed: dict[str, list[str]]) -> None:
        present = {
            key: sorted(self._names.intersection([*names, *(self._entries[key].names if key in self._entries else ())]))
            for key, names in changed.items()
        }
        self._store.prefetch([name for names in present.values() for name in names if name.endswith((RECORD, NOTE))])
        for key, names in present.items():
            self._listings.clear()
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
        return _Entry(names, runs)

    def _has_valid_tables(self, run: StoredRun) -> bool:
        try:
            for record in run.all_records:
                if record.name + RECORD in self._stamps:  # A remote's table is checked when it is read.
                    parquet.check(self._store.read(record.name + TABLE), record.name)
        except DamagedRun:
            return False
        return True


def _names_of(entries: Iterable[_Entry]) -> Iterable[str]:
    return chain.from_iterable(entry.names for entry in entries)


def _start(item: tuple[str, _Entry]) -> tuple[datetime, str]:
    key, entry = item
    return layout.start_of(entry.runs[0].info) if entry.runs else layout.NO_TIME, key
