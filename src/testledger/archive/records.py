"""The small JSON files: a record for each revision of each part of a run, and a note for each upload."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby

import msgspec

from testledger.archive import layout, masks
from testledger.model import MASK, RunInfo, Upload


class Record(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A part is what one `add` brought: a whole run, a shard of one, or a run's folder as it was at the time."""

    key: str
    part: str
    slot: str  # Parts that share a slot are goes at the same work,
    round: str  # of which the one that sorts last is the latest.
    revision: int = 1
    remasks: tuple[str, ...] = ()  # One mark for each time it was masked again, on any copy of the archive.
    thinned: bool = False
    info: RunInfo
    crashed: bool = False
    tests: int = 0
    failed: int = 0
    parts: int = 1
    masked: int = 0
    attachments: tuple[str, ...] = ()
    results: str = ""  # A digest of what its table says.
    stem: str | msgspec.UnsetType = msgspec.UNSET  # Not stored: it holds the hash of the rest.

    @property
    def name(self) -> str:
        """Of its files, less their suffix."""
        return str(self.stem)


class Note(msgspec.Struct, frozen=True, gc=False):
    part: str  # Where several runs share a key, which of them.
    upload: Upload


_NO_TIME = datetime.fromtimestamp(0, UTC)


def check(name: str, content: bytes) -> None:
    if not layout.stem_of(name).endswith(layout.short_hash(content)):
        raise layout.DamagedRun(name, layout.ALTERED)


def decode[Small: (Record, Note)](name: str, content: bytes, kind: type[Small]) -> Small:
    check(name, content)
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError:
        raise layout.DamagedRun(name, "is not in the archive's format") from None


def start_of(info: RunInfo) -> datetime:
    return info.started or _NO_TIME


def distinct_notes(notes: Iterable[Note]) -> list[Note]:
    """Oldest first. Copies of one upload that were masked differently become one, which hides what any of them does."""
    distinct: list[Note] = []
    for _, same_moment in groupby(sorted(notes, key=_note_order), key=lambda note: _note_order(note)[:3]):
        first = len(distinct)
        for note in same_moment:
            twin = next((at for at in range(first, len(distinct)) if same_upload(distinct[at], note)), None)
            if twin is None:
                distinct.append(note)
            else:
                distinct[twin] = masks.hide_as_both(distinct[twin], note)
    return distinct


def same_upload(one: Note, other: Note) -> bool:
    ours, theirs = one.upload, other.upload
    return (
        (one.part, ours.at, ours.target, ours.covers) == (other.part, theirs.at, theirs.target, theirs.covers)
        and masks.may_be_equal(ours.path, theirs.path)
        and masks.may_be_equal(ours.url, theirs.url)
    )


def _note_order(note: Note) -> tuple[object, ...]:
    upload = note.upload
    return (
        upload.at,
        upload.target,
        upload.covers,
        note.part,
        MASK not in upload.path + upload.url,
        upload.path,
        upload.url,
    )
