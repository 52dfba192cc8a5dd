"""Sending standalone reports and digests to SharePoint."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from testledger.api.digests import render_digest
from testledger.api.reports import render_report
from testledger.api.selection import NO_LABELS, Inputs, Selected, as_list, select_runs
from testledger.api.stored import StoredRuns
from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.delivery.sharepoint import names
from testledger.delivery.sharepoint.destination import Destination, Placed
from testledger.delivery.sharepoint.libraries import parse_address
from testledger.errors import LedgerError
from testledger.gate import is_empty
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.model import Upload, Verdict
from testledger.model.ids import digest as digest_of
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


class Uploaded(NamedTuple):
    run_id: str | None  # None for a digest.
    path: str  # Within the library; in a dry run, below the place that `site_url` and `library` name.
    url: str | None  # Opens the viewer. None in a dry run.
    size: int


class _Parcel(NamedTuple):
    run_id: str | None
    path: tuple[str, ...]
    content: bytes
    note: Callable[[Placed], None] | None = None


def upload(
    run: str | None = None,
    *,
    pending: bool = False,
    digest: str | None = None,
    inputs: Inputs = (),
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    dry_run: bool = False,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[Uploaded]:
    """Send the report of a stored `run`, by default the latest; of all runs not yet sent; or of the `inputs`.

    `digest` is a period such as "7d", and sends that instead. A dry run needs no credential and no network.
    """
    settings = settings or load_settings()
    if sum(map(bool, (run, pending, digest is not None, as_list(inputs)))) > 1:
        raise LedgerError("Name one thing to upload: result files, --run, --pending or --digest.")
    if digest is not None:
        parcels = _digest(digest, settings, progress)
    elif as_list(inputs):
        parcels = _of_inputs(select_runs(inputs, None, labels, grouping, settings, False, progress), settings, progress)
    else:
        parcels = _of_archive(None if pending else run or "latest", labels, settings, progress)
    return _send(parcels, dry_run, settings, progress)


def upload_runs(
    runs: Sequence[StoredRun], stored: StoredRuns, settings: Settings, progress: Progress
) -> list[Uploaded]:
    parcels = (parcel for run in runs for parcel in _of_stored(run, stored, settings, progress))
    return _send(parcels, False, settings, progress)


def _send(parcels: Iterable[_Parcel], dry_run: bool, settings: Settings, progress: Progress) -> list[Uploaded]:
    """Parcels are made one at a time, and only once the settings are known to be sound."""
    names.check_templates(settings.sharepoint)
    if dry_run:
        return _rehearse(parcels, settings, progress)
    sent = []
    with closing(Destination(settings.sharepoint, os.environ, progress)) as destination:
        for parcel in _noticing_clashes(parcels, progress):
            placed = destination.put(parcel.path, parcel.content)
            progress.say(f"Uploaded {placed.path}")
            progress.say(f"View {placed.url}")
            if parcel.note:
                parcel.note(placed)
            sent.append(Uploaded(parcel.run_id, placed.path, placed.url, len(parcel.content)))
    return sent


def _rehearse(parcels: Iterable[_Parcel], settings: Settings, progress: Progress) -> list[Uploaded]:
    address = parse_address(settings.sharepoint.site_url)
    place = "/".join(filter(None, (address.host, *address.path, settings.sharepoint.library)))
    planned = []
    for parcel in _noticing_clashes(parcels, progress):
        path = "/".join(names.within_library(address.path, parcel.path))
        progress.say(f"Would upload {path} ({len(parcel.content):,} bytes) to {place}")
        planned.append(Uploaded(parcel.run_id, path, None, len(parcel.content)))
    return planned


def _noticing_clashes(parcels: Iterable[_Parcel], progress: Progress) -> Iterator[_Parcel]:
    taken = set()
    for parcel in parcels:
        if (path := "/".join(parcel.path).casefold()) in taken:
            progress.warn(f"Run {parcel.run_id} replaces another's report. Put {{run_id}} in `sharepoint.file_name`.")
        taken.add(path)
        yield parcel


def _digest(period: str, settings: Settings, progress: Progress) -> Iterator[_Parcel]:
    path = names.digest_path(period, datetime.now(UTC), settings.sharepoint, settings.zone)
    yield _Parcel(None, path, render_digest(period, "html", settings, progress))


def _of_inputs(runs: Iterable[Selected], settings: Settings, progress: Progress) -> Iterator[_Parcel]:
    for selected in runs:
        if _is_due(selected.judged, settings):
            yield _report(selected, settings)
        else:
            progress.say(_held_back(selected.judged))


def _of_archive(reference: str | None, labels: Labels, settings: Settings, progress: Progress) -> Iterator[_Parcel]:
    """With no reference, the runs not yet sent, oldest first."""
    stored = StoredRuns(settings, progress)
    if reference:
        yield from _of_stored(stored.find(reference, labels), stored, settings, progress)
        return
    due = [stored.history.stored[judged.info.id] for judged in stored.history.runs if _is_due(judged, settings)]
    pending = [run for run in due if not _was_sent(run)]
    if not pending:
        progress.say("There is nothing to upload.")
    for run in pending:
        try:
            yield from _of_stored(run, stored, settings, progress)
        except DamagedRun as damage:
            progress.warn(str(damage))


def _of_stored(run: StoredRun, stored: StoredRuns, settings: Settings, progress: Progress) -> Iterator[_Parcel]:
    if _is_due(judged := stored.judged(run), settings):
        yield _report(stored.in_full(run), settings)._replace(note=partial(_note, stored.archive, run))
    else:
        progress.say(_held_back(judged))


def _report(selected: Selected, settings: Settings) -> _Parcel:
    path = names.run_path(selected.judged, settings.sharepoint, settings.zone)
    return _Parcel(selected.judged.info.id, path, render_report(selected, "html", settings))


def _note(archive: Archive, run: StoredRun, placed: Placed) -> None:
    covers = _parts_of(run)
    if all((earlier.url, earlier.covers) != (placed.url, covers) for earlier in run.uploads):
        archive.note_upload(
            run, Upload(datetime.now(UTC).replace(microsecond=0), placed.path, placed.url, covers=covers)
        )


def _parts_of(run: StoredRun) -> str:
    """Names the parts that were sent, so that a later shard makes the run pending again and thinning does not."""
    return digest_of(sorted(record.part for record in run.records), length=10)


def _was_sent(run: StoredRun) -> bool:
    """A runner's own upload names no parts."""
    ours = {upload.covers for upload in run.uploads if upload.covers}
    return _parts_of(run) in ours if ours else bool(run.uploads)


def _is_due(judged: JudgedRun, settings: Settings) -> bool:
    went_wrong = judged.totals.failed > 0 or judged.verdict is Verdict.CRASHED or is_empty(judged.totals)
    return went_wrong or settings.sharepoint.when == "always"


def _held_back(judged: JudgedRun) -> str:
    return f"Run {judged.info.id} has no failure, so it is not uploaded. To send it anyway, pass --when always."
