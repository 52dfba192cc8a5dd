"""What the archive's files are called, and what the small ones hold.

A name is a path from the archive's root, with forward slashes.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple
lazy import gzip

import msgspec

from testledger.errors import LedgerError
from testledger.model import RunInfo, Upload

MARKER = "testledger-archive.json"
FORMAT = "testledger-archive"
VERSION = 2

RECORD = ".json"
TABLE = ".parquet"
PENDING = ".pending"  # A record that waits for its table.
NOTE = ".note"
PRUNED = ".pruned"
REPLACED = ".replaced"
RETRIED = ".retried"  # Unlike a tombstone, it leaves the part's files in place as evidence.
TOMBSTONES = (PRUNED, REPLACED)
EVERY_PART = "all"

ID_PREFIX_LENGTH = 8  # A key begins with a digest of its run's id.
# A part's name is a digest of its facts (statuses, durations and start), a sign, and a digest with its tests' names.
FACTS_LENGTH = 8
NAMES_MASKED = "x"
_ANY_NAMES = NAMES_MASKED + "0" * 8

MISSING = "is missing"
ALTERED = "does not match its recorded hash"

_RUN_FILE = re.compile(
    r"runs/(?P<folder>[0-9a-f]{2})/(?P<key>(?P=folder)[0-9a-f]{18})-(?:"
    r"[0-9a-fx]{17}-[0-9]{1,6}-[0-9a-f]{10}\.(?:json|parquet|pending)"
    r"|(?:all|[0-9a-fx]{17})\.(?:pruned|replaced|retried)"
    r"|[0-9a-f]{10}\.note)"
)
# Their places in such a name.
_ID_PREFIX, _KEY, _FACTS = slice(8, 8 + ID_PREFIX_LENGTH), slice(8, 28), slice(29, 29 + FACTS_LENGTH)
_ATTACHMENT = re.compile(r"attachments/[0-9a-f]{2}/[0-9a-f]{32}\.gz")
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff"  # It has no name, time or system, so every byte can be checked.
NO_TIME = datetime.fromtimestamp(0, UTC)


class Damage(NamedTuple):
    path: str  # From the archive's root.
    problem: str

    def __str__(self) -> str:
        return f"{self.path} {self.problem}"

    @property
    def is_record(self) -> bool:
        """Without its record, nothing says whether a part failed or which attachments it uses."""
        return self.path.endswith(RECORD)


class DamagedRun(LedgerError):
    """A stored file is missing or is not what was written."""

    def __init__(self, name: str, problem: str, remedy: str = "`testledger verify` tells how to restore it.") -> None:
        super().__init__(f"The archive's file {name} {problem}. {remedy}")
        self.damage = Damage(name, problem)


class RemovedRun(DamagedRun):
    """Another command removed the run after it was listed. Nothing is damaged, so leave the run out quietly."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "was removed by another command meanwhile", "Nothing is damaged; run this again.")


class Record(msgspec.Struct, kw_only=True, gc=False):
    """One revision of a part. A part is what one `add` brought: a whole run, a shard, or one state of a run."""

    format: int = 1
    key: str
    part: str
    slot: str  # Parts that share a slot are attempts at the same work.
    round: str  # Sorts later for a later attempt. It is text so that SQL can compare it in every format.
    repeat: bool = False  # An earlier run had the very same results, and so the same generated id.
    revision: int = 1
    remasks: tuple[str, ...] = ()  # One mark for each time it was masked again, on any copy of the archive.
    thinned: bool = False  # Its logs and attachments were stripped.
    info: RunInfo
    crashed: bool = False
    incomplete: bool = False  # It stopped early, or some of its tests failed to load.
    tests: int = 0
    failed: int = 0
    parts: int = 1
    masked: int = 0
    attachments: tuple[str, ...] = ()
    results: str = ""  # A digest of what its table says.
    stem: str | msgspec.UnsetType = msgspec.UNSET  # Not stored, since it holds the hash of the other fields.

    @property
    def name(self) -> str:
        """The name of its files, without their suffix."""
        return str(self.stem)


class Note(msgspec.Struct, frozen=True, gc=False):
    part: str  # Where several runs share a key, this tells which of them was uploaded.
    upload: Upload


class _Marker(msgspec.Struct):
    format: str
    version: int


def marker() -> bytes:
    return msgspec.json.encode(_Marker(FORMAT, VERSION))


def version_in(content: bytes, place: object) -> int:
    """The format that a marker states. A damaged marker and a newer format are refused."""
    try:
        found = msgspec.json.decode(content, type=_Marker)
    except msgspec.DecodeError, UnicodeDecodeError:
        found = None
    if found is None or found.format != FORMAT:
        raise lost_marker("is damaged", place)
    if found.version > VERSION:
        raise LedgerError(
            f"{place} is in archive format {found.version}, which is newer than the format {VERSION} that this "
            "testledger knows. It was left untouched; upgrade testledger to use it."
        )
    return found.version


def lost_marker(problem: str, place: object) -> DamagedRun:
    return DamagedRun(MARKER, problem, f"Write it again in {place}, holding {marker().decode()}")


def folder_of(key: str) -> str:
    return f"runs/{key[:2]}"


def run_file(key: str, *rest: object) -> str:
    return "-".join(map(str, (f"{folder_of(key)}/{key}", *rest)))


def stem_of(name: str) -> str:
    return name.rpartition(".")[0]


def record_of(name: str) -> str:
    return stem_of(name) + RECORD


def key_in(name: str) -> str:
    return name[_KEY]


def id_prefix_in(name: str) -> str:
    return name[_ID_PREFIX]


def part_in(name: str) -> str:
    return name.split("-")[1].partition(".")[0]


def revision_in(name: str) -> int:
    return int(name.split("-")[2])


def facts_of(part: str) -> str:
    return part[:FACTS_LENGTH]


def with_any_names(part: str) -> str:
    """For a tombstone that must not hold a digest of test names. It covers every part with the same facts."""
    return facts_of(part) + _ANY_NAMES


def by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """Files that we did not name are no part of the archive, and are never read, copied or deleted."""
    groups = defaultdict(list)
    for name in names:
        if match := _RUN_FILE.fullmatch(name):
            groups[match["key"]].append(name)
    return dict(groups)


def run_files_among(names: Iterable[str]) -> set[str]:
    return set(filter(_RUN_FILE.fullmatch, names))


def keys_by_facts(names: Iterable[str]) -> defaultdict[str, list[str]]:
    """Of each record and tombstone. A key may be repeated."""
    keys = defaultdict(list)
    for name in names:
        if not name.endswith((TABLE, NOTE)):
            keys[name[_FACTS]].append(name[_KEY])
    return keys


def unfinished(names: set[str]) -> set[str]:
    """Tables and pending records that have no record: a write that is under way, or one that broke off."""
    return {name for name in names if name.endswith((TABLE, PENDING)) and record_of(name) not in names}


def short_hash(content: bytes) -> str:
    """Ends the name of a record or note. Neither has a line end, so one that an editor adds is not damage."""
    return sha256(content.strip()).hexdigest()[:10]


def has_hash(name: str, content: bytes) -> bool:
    return stem_of(name).endswith(short_hash(content))


def decode[Small: (Record, Note)](name: str, content: bytes, kind: type[Small]) -> Small:
    if not has_hash(name, content):
        raise DamagedRun(name, ALTERED)
    try:
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError:
        raise DamagedRun(name, "is not in the archive's format") from None


def tombstone_content(name: str) -> bytes:
    """A tombstone's name says everything. It has content because some tools drop empty files."""
    return msgspec.json.encode({"tombstone": name})


def start_of(info: RunInfo) -> datetime:
    return info.started or NO_TIME


def arrival_of(record: Record) -> datetime:
    """Format 1 did not record it."""
    return record.info.added or NO_TIME


def attachment_name(digest: str) -> str:
    return f"attachments/{digest[:2]}/{digest[:32]}.gz"


def attachment_names(records: Iterable[Record]) -> set[str]:
    return {attachment_name(digest) for record in records for digest in record.attachments}


def is_attachment(name: str) -> bool:
    return _ATTACHMENT.fullmatch(name) is not None


def pack_attachment(data: bytes) -> bytes:
    """Images do not shrink, but a gzip header makes git see even an SVG as binary and leave its line ends alone."""
    return _GZIP_HEADER + gzip.compress(data, compresslevel=1, mtime=0)[len(_GZIP_HEADER) :]


def unpack_attachment(name: str, packed: bytes) -> bytes:
    try:
        data = gzip.decompress(packed)
    except OSError, EOFError, zlib.error:
        raise DamagedRun(name, ALTERED) from None
    if not packed.startswith(_GZIP_HEADER) or attachment_name(sha256(data).hexdigest()) != name:
        raise DamagedRun(name, ALTERED)
    return data
