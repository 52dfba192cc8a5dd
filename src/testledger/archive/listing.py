"""The runs that an archive holds, read from its records alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import Damage, Record
from testledger.archive.masks import distinct_notes
from testledger.archive.run_files import RunFiles, open_key, run_of
from testledger.archive.storage import Store
from testledger.model import RunInfo, Upload
from testledger.model.ids import digest
from testledger.model.merge import merge_infos
from testledger.model.run import run_order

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

    @property
    def all_records(self) -> tuple[Record, ...]:
        """Of the current parts and of the earlier attempts."""
        return (*self.records, *self.earlier)


class Listing(NamedTuple):
    runs: list[StoredRun]  # Oldest first.
    damaged: list[Damage]
    summary: bytes = b""  # If the older runs are left out, what history keeps in their place.

    @property
    def has_damaged_record(self) -> bool:
        """Whether a run is left out of the listing. It may be the latest, and it may have failed."""
        return any(damage.is_record for damage in self.damaged)


def every_key(store: Store) -> Iterator[RunFiles]:
    for key, names in sorted(layout.by_key(store.names("runs")).items()):
        yield looked_at_again(RunFiles(key, names, store.read), store)


def looked_at_again(files: RunFiles, store: Store) -> RunFiles:
    """What looks like damage may be another process replacing the files since they were listed."""
    for _ in range(_TIMES_TO_LOOK_AGAIN):
        if not files.damage():
            break
        files = open_key(store, files.key)
    return files


def list_runs(keys: Iterable[RunFiles]) -> Listing:
    runs, damaged = [], []
    for files in keys:
        runs += runs_of(files)
        damaged += files.damage()
    return combine(runs, damaged)


def combine(runs: list[StoredRun], damaged: list[Damage]) -> Listing:
    """Puts the runs of several keys in order, each under an id of its own."""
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
