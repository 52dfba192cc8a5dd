"""The files that share a key, and the runs that they add up to. The answer depends only on the set of files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from copy import copy
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from testledger.archive import layout
from testledger.archive.layout import (
    EVERY_PART,
    NOTE,
    PENDING,
    RECORD,
    RETRIED,
    TABLE,
    TOMBSTONES,
    Damage,
    DamagedRun,
    Note,
    Record,
)
from testledger.archive.storage import Store
from testledger.model import FAILING, Run, TestResult
from testledger.model.ids import json_in_pieces
from testledger.model.run import attachments_of
lazy from testledger.archive import parquet


class RunFiles:
    """Changes are staged here, in memory, and reach a store through `save`."""

    def __init__(self, key: str, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.key = key
        self.names = set(names)
        self.staged: dict[str, bytes] = {}
        self.records: list[Record] = []
        self.notes: dict[str, Note] = {}
        self.tombstones: dict[str, str] = {}  # File names, by part.
        self.retried: dict[str, str] = {}  # Likewise.
        self._read = read
        self._unreadable: list[Damage] = []
        for name in sorted(self.names):
            try:
                self._take(name)
            except DamagedRun as error:
                self._unreadable.append(error.damage)

    def _take(self, name: str) -> None:
        stem = layout.stem_of(name)
        if name.endswith(RECORD):
            record = layout.decode(name, self._read(name), Record)
            record.stem = stem
            self.records.append(record)
        elif name.endswith(TABLE):
            if stem + RECORD not in self.names and stem + PENDING not in self.names:
                raise DamagedRun(stem + RECORD, layout.MISSING)
        elif name.endswith(NOTE):
            self.notes[name] = layout.decode(name, self._read(name), Note)
        elif name.endswith(TOMBSTONES):
            self.tombstones[layout.part_in(name)] = name
        elif name.endswith(RETRIED):
            self.retried[layout.part_in(name)] = name

    def read(self, name: str) -> bytes:
        return self.staged.get(name) or self._read(name)

    def load(self, record: Record, evidence: parquet.Evidence = "all") -> Run:
        return load(record, self.read, evidence)

    def tombstone_of(self, part: str) -> str | None:
        if not self.tombstones:
            return None
        return next(filter(None, map(self.tombstones.get, (EVERY_PART, layout.with_any_names(part), part))), None)

    def latest_revisions(self) -> list[Record]:
        """One for each part that no tombstone covers."""
        if len(self.records) == 1 and not self.tombstones:
            return self.records[:]
        # Of the records that two machines wrote for the same results, the first to arrive counts.
        ranked = sorted(sorted(self.records, key=lambda record: record.name), key=layout.arrival_of, reverse=True)
        ranked.sort(key=lambda record: (record.revision, record.masked))
        latest = {record.part: record for record in ranked}
        live = [latest[part] for part in sorted(latest) if not self.tombstone_of(part)]
        # While a pruned part's record is still here, pruning is under way, and takes the run's older parts too.
        for pruned in ranked if self.tombstones else ():
            if self.tombstones.get(pruned.part, "").endswith(layout.PRUNED):
                run, arrival = run_of(pruned), layout.arrival_of(pruned)
                live = [record for record in live if run_of(record) != run or layout.arrival_of(record) > arrival]
        return live

    def current(self) -> list[Record]:
        """The parts that count. A later round takes a slot over once it has as many parts as the round before.

        Until then nothing says which of a matrix's look-alike jobs ran again, and so whose failure would be hidden.
        """
        latest = self.latest_revisions()
        if len(latest) < 2:
            return latest
        rounds: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for record in latest:
            rounds[record.slot][record.round] += 1
        return [
            record
            for record in latest
            if record.part not in self.retried and not has_later_round(record, rounds[record.slot])
        ]

    def kept(self) -> list[Record]:
        """The parts whose files stay: the current ones, and the earlier attempts of a run's jobs."""
        latest = self.latest_revisions()
        return latest if latest and latest[0].info.id_from == "flag" else self.current()

    def runs(self) -> list[list[Record]]:
        """The current parts, grouped into runs. There are none while a record is unreadable, as it may have failed."""
        if any(damage.is_record for damage in self.damage()):
            return []
        groups = defaultdict(list)
        for record in self.current():
            groups[run_of(record)].append(record)
        return list(groups.values())

    def damage(self) -> list[Damage]:
        """Unreadable records and notes that no tombstone or other revision makes up for."""
        return [damage for damage in self._unreadable if not self.is_covered(damage.path, by_equal=True)]

    def is_covered(self, name: str, *, by_equal: bool = False) -> bool:
        """Whether a tombstone or a higher revision supersedes the file, which its name is enough to tell."""
        part = layout.part_in(name)
        if name.endswith(NOTE):
            return EVERY_PART in self.tombstones
        lowest = layout.revision_in(name) + (0 if by_equal else 1)
        is_revised = any(record.part == part and record.revision >= lowest for record in self.records)
        return is_revised or self.tombstone_of(part) is not None

    def stage_part(self, record: Record, run: Run) -> Record:
        """Store `run` as the revision that `record` describes."""
        run = replace(run, uploads=())
        failures = [test for test in run.tests if test.status in FAILING]
        record = replace(
            record,
            format=layout.VERSION,
            key=self.key,
            revision=1 + 2 * len(record.remasks) + record.thinned,
            info=run.info,
            crashed=run.crashed is not None,
            incomplete=run.stopped_early or any(test.load_error for test in failures),
            tests=len(run.tests),
            failed=len(failures),
            parts=run.parts,
            masked=run.masked,
            attachments=tuple(sorted({attachment.digest for attachment in attachments_of(run)} - {""})),
            results=results_digest(run),
            stem=msgspec.UNSET,
        )
        content = msgspec.json.encode(record)
        record.stem = stem = layout.run_file(self.key, record.part, record.revision, layout.short_hash(content))
        self.staged |= {stem + RECORD: content, stem + TABLE: parquet.encode(run, stem)}
        self.records = [*(other for other in self.records if other.name != stem), record]
        self._unreadable = [damage for damage in self._unreadable if damage.path != stem + RECORD]
        return record

    def stage_note(self, note: Note) -> str:
        content = msgspec.json.encode(note)
        name = layout.run_file(self.key, layout.short_hash(content)) + NOTE
        if name not in self.notes:
            self.staged[name] = content
            self.notes[name] = note
        return name

    def stage_tombstone(self, part: str, suffix: str) -> None:
        name = layout.run_file(self.key, part) + suffix
        (self.retried if suffix == RETRIED else self.tombstones)[part] = name
        self.staged[name] = layout.tombstone_content(name)

    def forget(self, part: str, *, successor: str) -> None:
        """Leave a part out with no tombstone, whose name would be a digest of the text that was masked."""
        self.records = [record for record in self.records if record.part != part]
        for name, note in list(self.notes.items()):
            if note.part == part:
                del self.notes[name]
                self.stage_note(Note(successor, note.upload))


def has_later_round(record: Record, sizes: Counter[str]) -> bool:
    return any(later > record.round and size >= sizes[record.round] for later, size in sizes.items())


def run_of(record: Record) -> tuple[str, ...]:
    """What the parts of one run share, among the parts of a key."""
    info = record.info
    return (info.kind or "", info.environment or "") if info.id_from == "flag" else (record.part,)


def load(record: Record, read: Callable[[str], bytes], evidence: parquet.Evidence) -> Run:
    run = parquet.decode(read(record.name + TABLE), record.name, evidence, record.tests)
    run.info = copy(record.info)
    if record.format == 1 and record.failed:
        for test in run.tests:
            test.load_error = test.status in FAILING and _is_named_as_load_error(test)
    return run


def _is_named_as_load_error(test: TestResult) -> bool:
    """Format 1 has no field for it. Readers named one in brackets, as in "(suite)", or after its file."""
    return test.name in (test.suite, test.file) or (test.name.startswith("(") and test.name.endswith(")"))


def results_digest(run: Run) -> str:
    hashed = sha256(msgspec.json.encode(replace(run, tests=[], info=replace(run.info, added=None))))
    for start in range(0, len(run.tests), 1000):
        for piece in json_in_pieces(run.tests[start : start + 1000]):
            hashed.update(piece)
    return hashed.hexdigest()[:16]


def names_under(store: Store, prefix: str) -> dict[str, list[str]]:
    """The files of the keys that begin with the prefix."""
    start = layout.run_file(prefix)
    return layout.by_key(name for name in store.names(layout.folder_of(prefix)) if name.startswith(start))


def open_key(store: Store, key: str) -> RunFiles:
    return RunFiles(key, names_under(store, key).get(key, ()), store.read)


def save(files: RunFiles, names: Collection[str], store: Store) -> None:
    """Write in an order that is safe to stop at any point: a part comes before the tombstone of the one it replaces."""
    if names:
        store.mark_format()
    for name in sorted(names):
        if name.endswith(NOTE):
            store.write(name, files.read(name))
    for stem in sorted({layout.stem_of(name) for name in names if name.endswith((RECORD, TABLE))}):
        store.write_part(stem, files.read(stem + TABLE), files.read(stem + RECORD))
    # The tombstone of a run's newest part covers the older ones, so a run never shows with only some of its parts.
    arrivals = {record.part: layout.arrival_of(record) for record in files.records}
    tombstones = sorted(name for name in names if name.endswith((*TOMBSTONES, RETRIED)))
    for name in sorted(tombstones, key=lambda name: arrivals.get(layout.part_in(name), layout.NO_TIME), reverse=True):
        store.write(name, layout.tombstone_content(name))


def delete(names: Collection[str], store: Store) -> None:
    """A record goes before its table and a pending one after it, so what is left at any point is not damage."""
    for name in sorted(names, key=lambda name: (not name.endswith(RECORD), not name.endswith(TABLE), name)):
        store.delete(name)
