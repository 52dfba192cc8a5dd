"""What the archive's files are called. A name is a path from the archive's root, with forward slashes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

import msgspec

from testledger.errors import LedgerError

MARKER = "testledger-archive.json"
FORMAT = "testledger-archive"
VERSION = 1

RECORD = ".json"
TABLE = ".parquet"
PENDING = ".pending"  # A record that waits for its table.
NOTE = ".note"
PRUNED = ".pruned"
REPLACED = ".replaced"
EVERY_PART = "all"

MISSING = "is missing"
ALTERED = "does not match its recorded hash"

_RUN_FILE = re.compile(
    r"runs/(?P<folder>[0-9a-f]{2})/(?P<key>(?P=folder)[0-9a-f]{18})-(?:"
    r"[0-9a-fx]{17}-[0-9]{1,6}-[0-9a-f]{10}\.(?:json|parquet|pending)"
    r"|(?:all|[0-9a-fx]{17})\.(?:pruned|replaced)"
    r"|[0-9a-f]{10}\.note)"
)
_ATTACHMENT = re.compile(r"attachments/[0-9a-f]{2}/[0-9a-f]{32}\.gz")


class Damage(NamedTuple):
    path: str  # From the archive's root.
    problem: str

    def __str__(self) -> str:
        return f"{self.path} {self.problem}"


class DamagedRun(LedgerError):
    """A stored file is missing or is not what was written."""

    def __init__(self, name: str, problem: str, remedy: str = "`testledger verify` tells how to restore it.") -> None:
        super().__init__(f"The archive's file {name} {problem}. {remedy}")
        self.damage = Damage(name, problem)


class _Marker(msgspec.Struct):
    format: str
    version: int


def marker() -> bytes:
    return msgspec.json.encode(_Marker(FORMAT, VERSION))


def check_marker(content: bytes, place: object) -> None:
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


def lost_marker(problem: str, place: object) -> DamagedRun:
    return DamagedRun(MARKER, problem, f"Write it anew in {place}, holding {marker().decode()}")


def refuse_foreign(names: Iterable[str], place: object) -> None:
    """An archive may begin beside what a fresh branch, drive or bucket holds, but not among other things."""
    harmless = (".", "readme", "license", "lost+found", "thumbs.db", "desktop.ini")
    if not all(name.lower().startswith(harmless) for name in names):
        raise LedgerError(
            f"{place} holds other files and is not an archive: it has no {MARKER}. Name a new or empty folder."
        )


def folder_of(key: str) -> str:
    return f"runs/{key[:2]}"


def run_file(key: str, *rest: object) -> str:
    return "-".join(map(str, (f"{folder_of(key)}/{key}", *rest)))


def stem_of(name: str) -> str:
    return name.rpartition(".")[0]


def part_of(name: str) -> str:
    return name.split("-")[1].partition(".")[0]


def revision_of(name: str) -> int:
    return int(name.split("-")[2])


def by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """Files that we did not name are no part of the archive: never read, copied or deleted."""
    groups = defaultdict(list)
    for name in names:
        if match := _RUN_FILE.fullmatch(name):
            groups[match["key"]].append(name)
    return dict(groups)


def attachment_name(digest: str) -> str:
    return f"attachments/{digest[:2]}/{digest[:32]}.gz"


def is_attachment(name: str) -> bool:
    return _ATTACHMENT.fullmatch(name) is not None


def short_hash(content: bytes) -> str:
    """Ends the name of a record or note. Neither has a line end, so one that an editor adds is no damage."""
    return sha256(content.strip()).hexdigest()[:10]


def tombstone_content(name: str) -> bytes:
    """A tombstone's name says everything. It has content because some tools drop empty files."""
    return msgspec.json.encode({"tombstone": name})
