"""Adding a run: as a new one, as a part or a revision of a stored one, or not at all if it is stored already."""

from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec.structs import replace

from testledger.archive import identity, layout
from testledger.archive.layout import EVERY_PART, DamagedRun, Note, Record
from testledger.archive.listing import runs_of
from testledger.archive.locate import Locator
from testledger.archive.masks import is_same_upload
from testledger.archive.run_files import RunFiles, delete, names_under, run_of, save
from testledger.archive.storage import Folder, Store
from testledger.archive.supersede import inherit_masks, mark_replaced
from testledger.archive.verify import damage_among
from testledger.model import Run, RunInfo, Upload
from testledger.model.run import attachments_of
from testledger.model.text import one_line
from testledger.model.wording import count

Outcome = Literal["added", "part", "revised", "duplicate", "pruned"]


class Added(NamedTuple):
    id: str
    outcome: Outcome
    message: str


def add(store: Store, folder: Folder, locator: Locator, run: Run) -> Added:
    """`folder` is the part of `store` that is on this machine."""
    with store.locked():
        files, part, is_known = locator.locate(run)
        if is_known and (files.tombstone_of(part) or "").endswith(layout.PRUNED):
            message = f"Run {one_line(run.info.id)} was already stored and has been pruned, so it is not added again."
            return Added(run.info.id, "pruned", message)
        before, retried = files.current(), set(files.retried.values())
        repaired = is_known and _repair(store, folder, files, run, part)
        if not is_known:
            _stage(folder, files, run, part)
        noted = [stage_upload(files, run.info, part, upload) for upload in run.uploads]
        with suppress(DamagedRun):  # A damaged part stays as it is, for `verify` to name.
            mark_replaced(files)
            if not is_known:
                inherit_masks(files)
        latest = files.latest_revisions()
        # Inheriting masks may have given the part another name.
        parts = [record.part for record in latest if record.name + layout.RECORD in files.staged]
        part = next((other for other in parts if identity.has_same_facts(other, part)), part)
        wanted = {record.name for record in latest}
        unsaved = [name for name in files.staged if name not in files.names or repaired]
        is_part = (layout.RECORD, layout.TABLE)
        save(files, [name for name in unsaved if not name.endswith(is_part) or layout.stem_of(name) in wanted], store)
        # Under the lock, an unfinished part is one that an interrupted command left.
        pending = {layout.stem_of(name) for name in files.names if name.endswith(layout.PENDING)} - wanted
        delete({name for name in layout.unfinished(files.names) if layout.stem_of(name) in pending}, store)
        delete(retried.difference(files.retried.values()), store)
        if is_known:
            subject = "This part of run" if run.info.id_from == "flag" else "Run"
            change = "its damaged files were restored" if repaired else "its upload was noted" if any(noted) else ""
            outcome: Outcome = "duplicate"
            message = f"{subject} {{}} is already stored; {change or 'skipped'}."
        else:
            outcome, message = _describe(files, run, part, before)
        run_id = _listed_id(store, files, run.info, part)
    warning = " Some of its stored files are damaged: see `testledger verify`." if files.damage() else ""
    return Added(run_id, outcome, message.replace("{}", one_line(run_id)) + warning)


def stage_upload(files: RunFiles, info: RunInfo, part: str, upload: Upload) -> bool:
    """False if it is noted already, however it was masked then."""
    note = Note(EVERY_PART if identity.is_revisable(info) else part, upload)
    alike = (replace(stored, part=note.part) for stored in files.notes.values() if stored.part in (EVERY_PART, part))
    is_new = not any(is_same_upload(note, stored) for stored in alike)
    if is_new:
        files.stage_note(note)
    return is_new


def _stage(folder: Folder, files: RunFiles, run: Run, part: str) -> None:
    slot, worker = identity.slot_of(run, part), identity.worker_of(run.info)
    stored = files.latest_revisions()
    candidates = [
        record
        for record in stored
        if record.slot == slot or (run.info.shard and identity.worker_of(record.info) == worker)
    ]
    is_repeat = run.info.id_from != "flag" and any(
        identity.has_same_names(part, other) for other in (*files.tombstones, *(record.part for record in stored))
    )
    info = replace(run.info, added=arrival_after(stored))
    record = Record(
        key=files.key,
        part=part,
        slot=slot,
        round=identity.round_of(run, part, candidates),
        repeat=is_repeat and run.info.id_from == "content",
        info=info,
    )
    # A damaged record of these very results is deleted, since the new one has another arrival and so another name.
    damaged = [damage.path for damage in files.damage() if layout.part_in(damage.path) == part]
    files.stage_part(record, replace(_store_attachments(folder, run), info=info))
    if damaged:
        save(files, files.staged, folder)
        delete([layout.stem_of(name) + suffix for name in damaged for suffix in (layout.RECORD, layout.TABLE)], folder)


def arrival_after(records: list[Record]) -> datetime:
    """The time now. It follows these arrivals even where the clock ticks slowly or was set back."""
    earlier = [record.info.added + timedelta(microseconds=1) for record in records if record.info.added]
    return max([datetime.now(UTC), *earlier])


def _store_attachments(folder: Folder, run: Run) -> Run:
    """Returns the run with digests in place of data. The caller's run is left as it is."""
    if not any(attachment.data is not None or attachment.digest for attachment in attachments_of(run)):
        return run
    run = replace(run, tests=[deepcopy(test) if any(attachments_of(Run([test]))) else test for test in run.tests])
    for attachment in attachments_of(run):
        if attachment.data is not None:
            attachment.digest = sha256(attachment.data).hexdigest()
            name = layout.attachment_name(attachment.digest)
            if damage_among(folder, [name]):
                folder.write(name, layout.pack_attachment(attachment.data))
            attachment.data = None
        elif attachment.digest and damage_among(folder, [layout.attachment_name(attachment.digest)]):
            attachment.digest = ""
            attachment.absent_because = attachment.absent_because or "Its content did not come with the results."
    return run


def _repair(store: Store, folder: Folder, files: RunFiles, run: Run, part: str) -> bool:
    """Writes a part's damaged files again, unless that would bring back what was removed from it."""
    record = next((record for record in files.latest_revisions() if record.part == part), None)
    if record is None or record.revision > 1 or folder.stamp(record.name + layout.RECORD) is None:
        return False
    if not damage_among(folder, [record.name + layout.TABLE, *layout.attachment_names([record])]):
        return False
    restored = files.stage_part(record, replace(_store_attachments(folder, run), info=record.info))
    if restored.name != record.name:
        save(files, files.staged, store)
        files.records.remove(record)
        delete([record.name + layout.TABLE, record.name + layout.RECORD], store)
    return True


def _listed_id(store: Store, files: RunFiles, info: RunInfo, part: str) -> str:
    """As the listing will show it, without reading the whole archive."""
    runs = runs_of(files)
    if not runs:
        return info.id
    own = next((run for run in runs if any(record.part == part for record in run.all_records)), runs[0])
    neighbours = names_under(store, identity.id_prefix(own.info.id)).items()
    others = [run for key, names in neighbours if key != files.key for run in runs_of(RunFiles(key, names, store.read))]
    is_shared = any(run is not own and run.info.id == own.info.id for run in (*runs, *others))
    return own.long_id if is_shared else own.info.id


def _describe(files: RunFiles, run: Run, part: str, before: list[Record]) -> tuple[Outcome, str]:
    """What adding a new part did, with {} for the run's id."""
    after = {record.part: record for record in files.current()}
    tests = count(len(run.tests), "test")
    replaced = [record for record in before if record.part not in after]
    in_parts = run.info.id_from == "flag"
    if part not in after:
        if in_parts:
            return "part", f"Added an earlier attempt to run {{}} ({tests}). The newer attempt still counts."
        return "duplicate", (
            "Run {} is already stored in a fuller state (it finished, or has more results or failures), which stays. "
            "If this is another run, give it its own --run-id."
        )
    if replaced:
        what = "Replaced a part of run {}" if in_parts else "Updated run {}"
        return "revised", f"{what} ({tests}).{_failures_gone(files, run, replaced)}"
    if in_parts and (siblings := [record for record in before if run_of(record) == run_of(after[part])]):
        message = f"Added a part to run {{}} ({tests}), which now has {len(siblings) + 1}."
        if any(record.slot == after[part].slot for record in siblings):
            message += " Another part looks the same; both count. Give each job its own --environment or --shard."
        return "part", message
    if before and identity.is_revisable(run.info):
        return (
            "added",
            f"Added run {{}} ({tests}). A stored run has the same id and start but other results; both stay.",
        )
    return "added", f"Added run {{}} ({tests})."


def _failures_gone(files: RunFiles, run: Run, replaced: list[Record]) -> str:
    gone: set[str] = set()
    for record in replaced:
        if record.failed:
            with suppress(DamagedRun):
                gone.update(identity.failure_labels(files.load(record, "failures").tests))
    gone.difference_update(identity.failure_labels(run.tests))
    return f" It no longer shows {count(len(gone), 'failure')} stored before." if gone else ""
