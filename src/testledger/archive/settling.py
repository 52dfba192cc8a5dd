"""Reducing a key's files, wherever they came from, to the fewest that say the same and reveal no more."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from testledger.archive import identity, layout, masks, tables
from testledger.archive.layout import RECORD, REPLACED, TABLE, DamagedRun
from testledger.archive.records import Record, distinct_notes
from testledger.archive.replacing import bury_replaced, is_copy_of
from testledger.archive.run_files import RunFiles, results_digest
from testledger.archive.thinning import thin
from testledger.model import MaskedRun, Run
from testledger.model.ids import assign_test_ids

Remask = Callable[[MaskedRun], MaskedRun | None]
"""Applies today's rules to a stored run. None if they change nothing."""


def settle(files: RunFiles, remask: Remask | None = None) -> set[str]:
    """Draft whatever is needed, and return the names that are then worth keeping."""
    if damage := files.damage():
        raise DamagedRun(*damage[0])
    for record in files.latest_revisions():
        _join_revisions(files, record)
    bury_replaced(files)
    inherit_masks(files, remask)
    current = files.current()
    for part in {record.part for record in files.latest_revisions()} - {record.part for record in current}:
        files.draft_tombstone(part, REPLACED)
    if layout.EVERY_PART in files.buried:
        return {files.buried[layout.EVERY_PART]}
    if len(files.records) > len(current):
        for record in current:  # Nothing is given up for a file that turns out to be damaged.
            tables.check(files.read(record.name + TABLE), record.name)
    notes = distinct_notes(note for note in files.notes.values() if not files.is_buried(note.part))
    return {
        *(record.name + suffix for record in current for suffix in (RECORD, TABLE)),
        *map(files.draft_note, notes),
        *files.buried.values(),
    }


def inherit_masks(files: RunFiles, remask: Remask | None = None) -> None:
    """What `remask` removed from a part must not come back with the part that replaces it."""
    current = files.current()
    kept = {record.part for record in current}
    remasked = [record for record in files.records if record.remasks and record.part not in kept]
    for heir in current:
        forebears = [
            record
            for record in remasked
            if not set(record.remasks) <= set(heir.remasks)
            and (record.slot == heir.slot or identity.worker_of(record.info) == identity.worker_of(heir.info))
        ]
        if not forebears:
            continue
        run = files.load(heir)
        values: set[str] = set()
        for forebear in forebears:
            with suppress(DamagedRun):
                masked = files.load(forebear)
                if identity.has_same_facts(forebear.part, heir.part) and is_copy_of(files, forebear, run):
                    run = _hide_as_both(run, masked)
                values |= masks.values_hidden(masked, run)
                for earlier in files.records:
                    if earlier.part == forebear.part and earlier.revision < forebear.revision:
                        values |= masks.values_hidden(masked, files.load(earlier))
        run = masks.without_values(run, sorted(values, key=lambda value: (-len(value), value)))
        run.info.id = heir.info.id
        assign_test_ids(run.tests)
        run = (remask and remask(MaskedRun(run))) or run
        if results_digest(run) != heir.results:
            files.draft_part(replace(heir, remasks=_all_remasks([heir, *forebears])), run)


def _join_revisions(files: RunFiles, latest: Record) -> None:
    """Copies that were thinned or masked again apart from each other get a revision that removes what any did."""
    revisions = [record for record in files.records if record.part == latest.part]
    joined = replace(latest, remasks=_all_remasks(revisions), thinned=any(record.thinned for record in revisions))
    if joined == latest:
        return
    shape = thin if joined.thinned else lambda run: run
    run = shape(files.load(latest))
    for other in sorted(revisions, key=lambda record: record.name):
        if not set(other.remasks) <= set(latest.remasks):
            run = _hide_as_both(run, shape(files.load(other)))
    assign_test_ids(run.tests)
    files.draft_part(joined, run)


def _hide_as_both(run: Run, copy: Run) -> Run:
    merged: Run = masks.hide_as_both(run, copy)
    return replace(merged, masked=max(run.masked, copy.masked))


def _all_remasks(records: list[Record]) -> tuple[str, ...]:
    return tuple(sorted({mark for record in records for mark in record.remasks}))
