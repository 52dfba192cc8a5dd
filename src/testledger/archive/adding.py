"""Adding a run: as a new one, as a part or a revision of a stored one, or not at all."""

from contextlib import suppress
from copy import deepcopy
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec.structs import replace

from testledger.archive import attachments, identity, layout
from testledger.archive.layout import DamagedRun
from testledger.archive.listing import StoredRun, runs_of
from testledger.archive.locating import Locator
from testledger.archive.records import Note, Record, same_upload
from testledger.archive.replacing import bury_replaced
from testledger.archive.run_files import RunFiles
from testledger.archive.saving import delete, names_under, save
from testledger.archive.settling import inherit_masks
from testledger.archive.stores import Folder
from testledger.archive.verifying import damage_among
from testledger.model import Run, RunInfo, Upload
from testledger.model.run import attachments_of
from testledger.model.text import one_line
from testledger.model.wording import count

Outcome = Literal["added", "part", "revised", "duplicate", "pruned"]


class Added(NamedTuple):
    id: str
    outcome: Outcome
    message: str


def add(store: Folder, locator: Locator, run: Run) -> Added:
    part = identity.part_of(run)
    with store.locked():
        files, known = locator.locate(run, part)
        if known and files.is_buried(known) and not files.buried.get(known, "").endswith(layout.REPLACED):
            message = f"Run {one_line(run.info.id)} was already stored and has been pruned, so it is not added again."
            return Added(run.info.id, "pruned", message)
        before = files.current()
        repaired = bool(known) and _repair(store, files, run, known or part)
        if not known:
            _draft(store, files, run, part)
        with suppress(DamagedRun):  # A damaged part stays as it is, for `verify` to name.
            bury_replaced(files)
            if not known:
                inherit_masks(files)
        noted = [draft_upload(files, run.info, known or part, upload) for upload in run.uploads]
        outdated = {record.name for record in files.records} - {record.name for record in files.latest_revisions()}
        save(files, [name for name in files.drafts if layout.stem_of(name) not in outdated], store)
        if known:
            subject = "This part of run" if run.info.id_from == "flag" else "Run"
            change = "its damaged files were restored" if repaired else "its upload was noted" if any(noted) else ""
            account: tuple[Outcome, str] = ("duplicate", f"{subject} {{}} is already stored; {change or 'skipped'}.")
        else:
            account = _account(files, run, part, before)
        run_id = _listed_id(store, files, run.info.id, known or part)
    warning = " Some of its stored files are damaged: see `testledger verify`." if files.damage() else ""
    return Added(run_id, account[0], account[1].replace("{}", one_line(run_id)) + warning)


def draft_upload(files: RunFiles, info: RunInfo, part: str, upload: Upload) -> bool:
    """False if it is noted already, however it was masked then."""
    note = Note(layout.EVERY_PART if identity.spans_key(info) else part, upload)
    is_new = not any(same_upload(note, stored) for stored in files.notes.values())
    if is_new:
        files.draft_note(note)
    return is_new


def _draft(store: Folder, files: RunFiles, run: Run, part: str) -> None:
    slot = identity.slot_of(run, part)
    rivals = [record for record in files.latest_revisions() if record.slot == slot]
    record = Record(key=files.key, part=part, slot=slot, round=identity.round_of(run, part, rivals), info=run.info)
    files.draft_part(record, _store_attachments(store, run))


def _store_attachments(store: Folder, run: Run) -> Run:
    """Returns the run with digests in place of data. The caller's own is left as it is."""
    if not any(attachment.data is not None or attachment.digest for attachment in attachments_of(run)):
        return run
    run = replace(run, tests=[deepcopy(test) if any(attachments_of(Run([test]))) else test for test in run.tests])
    for attachment in attachments_of(run):
        if attachment.data is not None:
            attachment.digest = sha256(attachment.data).hexdigest()
            name = layout.attachment_name(attachment.digest)
            if damage_among(store, [name]):
                store.write(name, attachments.pack(attachment.data))
            attachment.data = None
        elif attachment.digest and damage_among(store, [layout.attachment_name(attachment.digest)]):
            attachment.digest = ""
            attachment.absent_because = attachment.absent_because or "Its content did not come with the results."
    return run


def _repair(store: Folder, files: RunFiles, run: Run, part: str) -> bool:
    """Writes a part's damaged files anew, unless that would bring back what was removed from it."""
    record = next((record for record in files.latest_revisions() if record.part == part), None)
    if record is None or record.revision > 1:
        return False
    if not damage_among(store, [record.name + layout.TABLE, *map(layout.attachment_name, record.attachments)]):
        return False
    restored = files.draft_part(record, replace(_store_attachments(store, run), info=record.info))
    if restored.name != record.name:
        save(files, files.drafts, store)
        files.drafts.clear()
        files.records.remove(record)
        delete([record.name + layout.TABLE, record.name + layout.RECORD], store)
    return True


def _listed_id(store: Folder, files: RunFiles, run_id: str, part: str) -> str:
    """As the listing will show it, without reading the whole archive."""
    runs = runs_of(files)
    if not runs:
        return run_id
    own = next((run for run in runs if any(record.part == part for record in run.records)), runs[0])
    neighbours = names_under(store, identity.id_prefix(own.info.id)).items()
    others: list[StoredRun] = [run for run in runs if run is not own]
    shared = bool(others) or any(
        run.info.id == own.info.id
        for key, names in neighbours
        if key != files.key
        for run in runs_of(RunFiles(key, names, store.read))
    )
    return own.long_id if shared else own.info.id


def _account(files: RunFiles, run: Run, part: str, before: list[Record]) -> tuple[Outcome, str]:
    """What adding a new part did, with {} for the run's id."""
    after = files.current()
    tests = count(len(run.tests), "test")
    kept = {record.part for record in after}
    replaced = [record for record in before if record.part not in kept]
    in_parts = run.info.id_from == "flag"
    if part not in kept:
        if in_parts:
            return "duplicate", "A later go at this part of run {} is already stored, and stays in its place."
        return "duplicate", (
            "Run {} is already stored in a fuller state (it finished, or has more results or failures), which stays. "
            "If this is another run, give it its own --run-id."
        )
    if replaced:
        what = "Replaced a part of run {}" if in_parts else "Updated run {}"
        return "revised", f"{what} ({tests}).{_failures_gone(files, run, replaced)}"
    if in_parts and before:
        slot = next(record.slot for record in after if record.part == part)
        twins = " Another part looks the same; both count. Give each job its own --shard to tell them apart."
        has_twin = any(record.slot == slot for record in before)
        return "part", f"Added a part to run {{}} ({tests}), which now has {len(after)}.{twins if has_twin else ''}"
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
                gone.update(identity.failure_labels(files.load(record, "failures")))
    gone.difference_update(identity.failure_labels(run))
    return f" It no longer shows {count(len(gone), 'failure')} stored before." if gone else ""
