"""The runs that an archive holds, read from its records alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import NOTE, RECORD, TABLE, Damage, DamagedRun, Record
from testledger.archive.masks import distinct_notes
from testledger.archive.run_files import RunFiles, open_key, run_of
from testledger.archive.storage import Folder, Store
from testledger.model import RunInfo, Upload
from testledger.model.ids import digest
from testledger.model.merge import merge_infos
from testledger.model.run import run_order
lazy from testledger.archive import parquet

_CHECKED_FILES = "checked-files"
_TIMES_TO_LOOK_AGAIN = 3


class StoredRun(NamedTuple):
    info: RunInfo  # Its id is unique in the listing.
    content: str  # Changes whenever what is loaded does, uploads aside.
    tests: int
    parts: int
    uploads: tuple[Upload, ...]
    thinned: bool
    records: tuple[Record, ...] = ()
    long_id: str = ""  # The id that it goes by while another run shares its own.
    given_id: str = ""  # The id as it was added, which several runs may share.
    shards: int = 1  # Parts with one label count once, as do unlabelled parts with the same tests.
    earlier: tuple[Record, ...] = ()  # Attempts that later ones replaced, oldest first.


class Listing(NamedTuple):
    runs: list[StoredRun]  # Oldest first.
    damaged: list[Damage]

    @property
    def has_damaged_record(self) -> bool:
        """Whether a run is left out of the listing. It may be the latest, and it may have failed."""
        return any(damage.path.endswith(RECORD) for damage in self.damaged)


class _CheckedFile(msgspec.Struct, array_like=True, gc=False):
    stamp: int
    content: bytes = b""  # Of a record or note.


class Lister:
    """Lists an archive. It reads and checks a file of the local folder again only if the file has been touched."""

    def __init__(self, store: Store, folder: Folder) -> None:
        self._store = store
        self._folder = folder
        self._checked: dict[str, _CheckedFile] | None = None
        self._is_saved = True
        self._stamps: dict[str, int | None] = {}  # None for a file that only the remote has.
        self._by_key: dict[str, tuple[list[str], Listing]] = {}
        self._listing = Listing([], [])

    def listing(self) -> Listing:
        names = self._store.names("runs")
        own = set(names if self._store is self._folder else self._folder.names("runs"))
        stamps = {name: self._folder.stamp(name) if name in own else None for name in names}
        changed = {name for name, _ in stamps.items() ^ self._stamps.items()} if self._stamps else names
        self._stamps = stamps
        for key, changed_names in layout.by_key(changed).items():
            before = self._by_key[key][0] if key in self._by_key else ()
            present = [name for name in {*before, *changed_names} if name in stamps]
            self._by_key[key] = (present, self._list_key(key, present))
        if changed:
            self._listing = _combine(listing for _, listing in self._by_key.values())
        return Listing(self._listing.runs[:], self._listing.damaged[:])

    def save(self) -> None:
        if not self._is_saved:
            present = {name: file for name, file in self._checked_files().items() if name in self._stamps}
            self._folder.write_cache(_CHECKED_FILES, msgspec.msgpack.encode(present))
            self._is_saved = True

    def _list_key(self, key: str, names: list[str]) -> Listing:
        files = _looked_at_again(RunFiles(key, names, self._read), self._store)
        # What is cached about a run would hide later damage to its table. Another `content` makes it load again.
        runs = [
            run if self._has_valid_tables(run) else run._replace(content=digest(run.content, "damaged"))
            for run in runs_of(files)
        ]
        return Listing(runs, files.damage())

    def _has_valid_tables(self, run: StoredRun) -> bool:
        try:
            for record in (*run.records, *run.earlier):
                if self._stamps.get(record.name + RECORD) is not None:  # A remote's table is checked when it is read.
                    self._read(record.name + TABLE)
        except DamagedRun:
            return False
        return True

    def _read(self, name: str) -> bytes:
        """The content of a record or note. A table is only checked."""
        stamp, checked = self._stamps.get(name), self._checked_files()
        if stamp is not None and (known := checked.get(name)) and known.stamp == stamp:
            return known.content
        content = self._store.read(name)
        if name.endswith(TABLE):
            parquet.check(content, layout.stem_of(name))
        if stamp is not None:
            checked[name] = _CheckedFile(stamp, content if name.endswith((RECORD, NOTE)) else b"")
            self._is_saved = False
        return content

    def _checked_files(self) -> dict[str, _CheckedFile]:
        if self._checked is None:
            self._checked = {}
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                content = self._folder.read_cache(_CHECKED_FILES) or b""
                self._checked = msgspec.msgpack.decode(content, type=dict[str, _CheckedFile])
        return self._checked


def every_key(store: Store) -> Iterator[RunFiles]:
    for key, names in sorted(layout.by_key(store.names("runs")).items()):
        yield _looked_at_again(RunFiles(key, names, store.read), store)


def _looked_at_again(files: RunFiles, store: Store) -> RunFiles:
    """What looks like damage may be another process replacing the files since they were listed."""
    for _ in range(_TIMES_TO_LOOK_AGAIN):
        if not files.damage():
            break
        files = open_key(store, files.key)
    return files


def list_runs(keys: Iterable[RunFiles]) -> Listing:
    return _combine(Listing(runs_of(files), files.damage()) for files in keys)


def _combine(listings: Iterable[Listing]) -> Listing:
    runs, damaged = [], []
    for listing in listings:
        runs += listing.runs
        damaged += listing.damaged
    uses = Counter(run.info.id for run in runs)
    runs = [run if uses[run.info.id] == 1 else _under_long_id(run) for run in runs]
    now = datetime.now(UTC)
    return Listing(sorted(runs, key=lambda run: run_order(run.info, now)), sorted(damaged))


def _under_long_id(run: StoredRun) -> StoredRun:
    return run._replace(info=replace(run.info, id=run.long_id), content=digest(run.content, run.long_id))


def runs_of(files: RunFiles) -> list[StoredRun]:
    groups = files.runs()
    current = {record.part for parts in groups for record in parts}
    replaced = [record for record in files.kept() if record.part not in current] if len(files.records) > 1 else []
    return [_stored_run(files, parts, replaced, is_alone=len(groups) == 1) for parts in groups]


def _stored_run(files: RunFiles, parts: list[Record], replaced: list[Record], *, is_alone: bool) -> StoredRun:
    if len(parts) > 1:
        parts = sorted(parts, key=_merging_order)
    first = parts[0]
    earlier = sorted(
        (record for record in replaced if run_of(record) == run_of(first)), key=lambda r: (r.round, r.part)
    )
    info = merge_infos([record.info for record in parts])
    shards = len(set(map(identity.shard_of, parts)))
    if shards > 1:
        info.shard = None
    if first.repeat:
        info = replace(info, id=digest(info.id, layout.facts_of(first.part), length=12))
    every = (*parts, *earlier)
    uploads: tuple[Upload, ...] = ()
    if files.notes:
        owners = {layout.EVERY_PART, *(record.part for record in every)}
        uploads = tuple(note.upload for note in distinct_notes(n for n in files.notes.values() if n.part in owners))
    # The suffix is made of what outlasts new parts and revisions.
    lasting = (
        run_of(first) if info.id_from == "flag" else "" if identity.is_revisable(info) and is_alone else first.part
    )
    return StoredRun(
        info=info,
        content=digest([record.name for record in every]),
        tests=sum(record.tests for record in parts),
        parts=sum(record.parts for record in parts),
        uploads=uploads,
        thinned=any(record.thinned for record in parts),
        records=tuple(parts),
        long_id=f"{info.id}-{digest(files.key, lasting, length=10)}",
        given_id=info.id,
        shards=shards,
        earlier=tuple(earlier),
    )


def _merging_order(record: Record) -> tuple[object, ...]:
    """The same from run to run, so that tests which share a name keep their numbers. Shard 2 comes before shard 10."""
    labels = [
        [(text, int(number or -1)) for text, number in re.findall(r"([^0-9]*)([0-9]{0,30})", label)]
        for label in identity.worker_of(record.info)
    ]
    return labels, record.slot, record.round, record.part
