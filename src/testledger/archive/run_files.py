"""The files that share a key, and what they add up to. The answer depends on the set of files and nothing else."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from testledger.archive import layout, records, tables
from testledger.archive.layout import NOTE, PENDING, PRUNED, RECORD, REPLACED, TABLE, Damage, DamagedRun
from testledger.archive.records import Note, Record
from testledger.model import FAILING, Run
from testledger.model.run import attachments_of


class RunFiles:
    """Changes are drafted here, in memory, and reach a store through `saving.save`."""

    def __init__(self, key: str, names: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.key = key
        self.names = set(names)
        self.drafts: dict[str, bytes] = {}
        self.records: list[Record] = []
        self.notes: dict[str, Note] = {}
        self.buried = {layout.part_of(name): name for name in sorted(self.names) if name.endswith((PRUNED, REPLACED))}
        self._read = read
        self._unreadable: list[Damage] = []
        for name in sorted(self.names):
            try:
                if name.endswith(RECORD):
                    self.records.append(replace(records.decode(name, read(name), Record), stem=layout.stem_of(name)))
                elif name.endswith(NOTE):
                    self.notes[name] = records.decode(name, read(name), Note)
                elif name.endswith(TABLE) and self.names.isdisjoint(_beside(name, RECORD, PENDING)):
                    raise DamagedRun(layout.stem_of(name) + RECORD, layout.MISSING)
            except DamagedRun as error:
                self._unreadable.append(error.damage)

    def read(self, name: str) -> bytes:
        return self.drafts.get(name) or self._read(name)

    def load(self, record: Record, evidence: tables.Evidence = "all") -> Run:
        return load(record, self.read, evidence)

    def is_buried(self, part: str) -> bool:
        return part in self.buried or layout.EVERY_PART in self.buried

    def latest_revisions(self) -> list[Record]:
        """One for each part that no tombstone covers."""
        ranked = sorted(self.records, key=lambda record: (record.revision, record.masked, record.name))
        return [record for part, record in sorted({r.part: r for r in ranked}.items()) if not self.is_buried(part)]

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
            if not any(
                later > record.round and size >= rounds[record.slot][record.round]
                for later, size in rounds[record.slot].items()
            )
        ]

    def runs(self) -> list[list[Record]]:
        """The current parts, grouped into runs. None while a record is unreadable, as it may hold a failure."""
        if any(damage.path.endswith(RECORD) for damage in self.damage()):
            return []
        current = self.current()
        if current and current[0].info.id_from == "flag":
            return [current]
        return [[record] for record in current]

    def damage(self) -> list[Damage]:
        """Unreadable records and notes for which no tombstone or other revision stands in."""
        return [damage for damage in self._unreadable if not self.is_covered(damage.path, by_equal=True)]

    def is_covered(self, name: str, *, by_equal: bool = False) -> bool:
        """Whether a tombstone or a higher revision supersedes the file, which its name is enough to tell."""
        part = layout.part_of(name)
        if name.endswith(NOTE) or self.is_buried(part):
            return self.is_buried(part)
        lowest = layout.revision_of(name) + (0 if by_equal else 1)
        return any(record.part == part and record.revision >= lowest for record in self.records)

    def draft_part(self, record: Record, run: Run) -> Record:
        """Store `run` as the revision that `record` describes."""
        run = replace(run, uploads=())
        record = replace(
            record,
            revision=1 + 2 * len(record.remasks) + record.thinned,
            info=run.info,
            crashed=run.crashed is not None,
            tests=len(run.tests),
            failed=sum(test.status in FAILING for test in run.tests),
            parts=run.parts,
            masked=run.masked,
            attachments=tuple(sorted({attachment.digest for attachment in attachments_of(run)} - {""})),
            results=results_digest(run),
            stem=msgspec.UNSET,
        )
        content = msgspec.json.encode(record)
        stem = layout.run_file(self.key, record.part, record.revision, layout.short_hash(content))
        self.drafts |= {stem + RECORD: content, stem + TABLE: tables.encode(run, stem)}
        record = replace(record, stem=stem)
        self.records = [*(other for other in self.records if other.name != stem), record]
        self._unreadable = [damage for damage in self._unreadable if damage.path != stem + RECORD]
        return record

    def draft_note(self, note: Note) -> str:
        content = msgspec.json.encode(note)
        name = layout.run_file(self.key, layout.short_hash(content)) + NOTE
        if name not in self.notes:
            self.drafts[name] = content
            self.notes[name] = note
        return name

    def draft_tombstone(self, part: str, suffix: str) -> None:
        name = self.buried[part] = layout.run_file(self.key, part) + suffix
        self.drafts[name] = layout.tombstone_content(name)


def load(record: Record, read: Callable[[str], bytes], evidence: tables.Evidence) -> Run:
    run = tables.decode(read(record.name + TABLE), record.name, evidence)
    run.info = copy(record.info)
    return run


def results_digest(run: Run) -> str:
    hashed = sha256(msgspec.json.encode(replace(run, tests=[])))
    for start in range(0, len(run.tests), 1000):
        hashed.update(msgspec.json.encode(run.tests[start : start + 1000]))
    return hashed.hexdigest()[:16]


def _beside(name: str, *suffixes: str) -> list[str]:
    return [layout.stem_of(name) + suffix for suffix in suffixes]
