"""The runs that an archive holds, read from its records alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from testledger.archive import layout
from testledger.archive.identity import spans_key
from testledger.archive.merging import in_merging_order
from testledger.archive.records import Record, distinct_notes, start_of
from testledger.archive.run_files import RunFiles
from testledger.archive.saving import open_key
from testledger.archive.stores import Store
from testledger.errors import LedgerError
from testledger.model import RunInfo, Upload
from testledger.model.ids import digest
from testledger.model.merge import merge_infos
from testledger.model.text import one_line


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


class Listing(NamedTuple):
    runs: list[StoredRun]  # Oldest first.
    damaged: list[layout.Damage]

    @property
    def has_damaged_record(self) -> bool:
        """Whether a run is left out of the listing. It may be the latest, and it may have failed."""
        return any(damage.path.endswith(layout.RECORD) for damage in self.damaged)


def every_key(store: Store) -> Iterator[RunFiles]:
    for key, names in sorted(layout.by_key(store.names("runs")).items()):
        files = RunFiles(key, names, store.read)
        # What looks like damage may be another process replacing files since they were listed.
        yield open_key(store, key) if files.damage() else files


def list_runs(keys: Iterable[RunFiles]) -> Listing:
    runs, damaged = [], []
    for files in keys:
        runs += runs_of(files)
        damaged += files.damage()
    uses = Counter(run.info.id for run in runs)
    runs = [run if uses[run.info.id] == 1 else _under_long_id(run) for run in runs]
    return Listing(sorted(runs, key=lambda run: (start_of(run.info), run.info.id)), damaged)


def runs_of(files: RunFiles) -> list[StoredRun]:
    found = []
    groups = files.runs()
    for parts in map(in_merging_order, groups):
        info = merge_infos([record.info for record in parts])
        notes = [note for note in files.notes.values() if note.part in (layout.EVERY_PART, parts[0].part)]
        # Where the key alone names the run, its suffix outlasts new parts and revisions.
        part = "" if spans_key(info) and len(groups) == 1 else parts[0].part
        found.append(
            StoredRun(
                info=info,
                content=digest([record.name for record in parts]),
                tests=sum(record.tests for record in parts),
                parts=sum(record.parts for record in parts),
                uploads=tuple(note.upload for note in distinct_notes(notes)),
                thinned=any(record.thinned for record in parts),
                records=tuple(parts),
                long_id=f"{info.id}-{digest(files.key, part, length=10)}",
                given_id=info.id,
                shards=len({record.info.shard or record.slot for record in parts}),
            )
        )
    return found


def find(runs: Sequence[StoredRun], reference: str, place: object) -> StoredRun:
    if not runs:
        raise LedgerError(f"{place} holds no runs yet. Add some with `testledger add results.xml`.")
    if reference == "latest":
        return runs[-1]
    found = (
        [run for run in runs if reference in (run.info.id, run.long_id)]
        or [run for run in runs if run.info.build in (reference, reference.removeprefix("#"))]
        or [run for run in runs if reference and run.info.id.startswith(reference)]
    )
    if len(found) == 1:
        return found[0]
    if not found:
        raise LedgerError(f"No run in {place} has that id or build number. `testledger runs` lists them.")
    newest = ", ".join(one_line(run.info.id, 80) for run in found[:-6:-1])
    raise LedgerError(f"{len(found)} runs in {place} match. Name one by its id; the newest are {newest}.")


def _under_long_id(run: StoredRun) -> StoredRun:
    return run._replace(info=replace(run.info, id=run.long_id), content=digest(run.content, run.long_id))
