"""Masking stored runs again, so that neither the old text nor a digest of it remains."""

from collections.abc import Iterable

from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import EVERY_PART, Note, Record
from testledger.archive.run_files import RunFiles, results_digest
from testledger.archive.supersede import Remask, revise, with_new_mark
from testledger.model import MASK, MaskedRun, Run
from testledger.model.ids import content_digest, digest


def remask_parts(files: RunFiles, records: Iterable[Record], rules: Remask) -> bool:
    """Stage a revision of each of these parts in which the rules find something. False if they find nothing."""
    changed = False
    for record in records:
        notes = list(files.notes.values())
        stored = files.load(record)
        before = results_digest(stored)
        # Format 1 kept a part's name when it masked the tests' names, so that may be left to do.
        has_old_name = bool(record.remasks) and record.part != identity.renamed(record.part, stored)
        masked = rules(MaskedRun(replace(stored, uploads=tuple(note.upload for note in notes))))
        if masked is None and not has_old_name:
            continue
        changed = True
        run = masked or replace(stored, uploads=tuple(note.upload for note in notes))
        # The count of masks also rises with a note, which needs no new revision.
        is_revised = has_old_name or results_digest(replace(run, uploads=(), masked=record.masked)) != before
        files.notes.clear()
        for note, upload in zip(notes, run.uploads, strict=True):
            # `covers` is a digest of the old content, and the report that was sent is out of date anyway.
            files.stage_note(Note(note.part, replace(upload, covers=MASK) if is_revised and upload.covers else upload))
        if is_revised:
            revise(files, with_new_mark(record, run), run)
    return changed


def under_masked_key(files: RunFiles) -> RunFiles:
    """A key is a digest of a run's id or labels. If those were masked later, its files are staged under a new key."""
    kept = files.kept()
    first = next((record for record in kept if record.remasks and identity.has_masked_label(record.info)), None)
    if first is None or (key := _masked_key(files, first, kept)) == files.key:
        return files
    moved = RunFiles(key, (), files.read)
    for record in kept:
        run = _with_masked_id(files.load(record))
        run.info.id = run.info.id if record.info.id_from == "content" else first.info.id
        moved.stage_part(record, run)
    for note in files.notes.values():
        moved.stage_note(note)
    for part, name in files.tombstones.items():
        moved.stage_tombstone(part, name.removeprefix(layout.stem_of(name)))
    return moved


def _masked_key(files: RunFiles, record: Record, kept: list[Record]) -> str:
    if record.info.id_from != "flag":
        return identity.key_of(_with_masked_id(files.load(record, "failures")))
    prefix = identity.id_prefix(record.info.id)
    # Different ids may look the same once they are masked, and their runs must stay apart.
    facts = min(layout.facts_of(other.part) for other in kept)
    return files.key if files.key.startswith(prefix) else prefix + digest(record.info.id, facts, length=12)


def _with_masked_id(run: Run) -> Run:
    """A generated id is a digest of the labels too."""
    if run.info.id_from == "content":
        run.info.id = content_digest(run)
    return run


def strip_tombstone_names(files: RunFiles) -> None:
    """A part that is gone may have had the secret in a test's name, and its tombstone has a digest of those names."""
    in_use = {layout.facts_of(record.part) for record in files.latest_revisions()}
    for part, name in list(files.tombstones.items()):
        if part != EVERY_PART and layout.facts_of(part) not in in_use:
            files.stage_tombstone(layout.with_any_names(part), name.removeprefix(layout.stem_of(name)))
