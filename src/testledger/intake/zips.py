"""Unpacking zips, within the limits, into a private folder that does not outlast the command."""

import os
import re
import shutil
import stat
import subprocess
import sys
import zlib
from calendar import timegm
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile, ZipInfo

from testledger import limits
from testledger.errors import LedgerError
from testledger.intake import names

_ENCRYPTED = 0x1
# It waits for its standard input to end, which happens when we do, even if we are killed.
_CLEANUP_SCRIPT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def private_folder() -> Iterator[Path]:
    """For unpacked input, which is not yet masked."""
    with TemporaryDirectory(prefix="testledger-") as folder:
        cleaner = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _CLEANUP_SCRIPT, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with cleaner:
            try:
                yield Path(folder)
            finally:
                cleaner.kill()  # We are alive to remove the folder ourselves.


class UnreadableZip(LedgerError):
    pass


class Unpacker:
    """The limits hold for a zip together with the zips inside it."""

    def __init__(self) -> None:
        self._bytes = 0
        self._entries = 0
        self.depth = 0

    def unpack(self, path: Path, label: str, into: Path) -> bool:
        """False if it is a Playwright trace, which is an attachment and holds no results."""
        try:
            with ZipFile(path) as archive:
                entries = archive.infolist()
                if _is_browser_trace([entry.filename for entry in entries]):
                    return False
                self._check_limits(entries, label)
                into.mkdir()
                for entry in entries:
                    _extract(archive, entry, into, label)
        except BadZipFile, zlib.error, LZMAError, EOFError, NotImplementedError, ValueError:
            raise UnreadableZip(
                f"{label} is cut off, damaged or packed by a rare method. Download it again, or unpack it yourself."
            ) from None
        except PermissionError:
            raise UnreadableZip(f"{label} may not be read. Correct its permissions.") from None
        return True

    def _check_limits(self, entries: list[ZipInfo], label: str) -> None:
        # zipfile reads no more of an entry than its header states, so the headers can be trusted.
        self._bytes += sum(entry.file_size for entry in entries)
        self._entries += len(entries)
        if self._bytes > limits.MAX_UNPACKED_ZIP_BYTES:
            past = f"unpacks to more than {limits.MAX_UNPACKED_ZIP_BYTES / 1024**3:g} GB"
        elif self._entries > limits.MAX_ZIP_ENTRIES:
            past = f"has more than {limits.MAX_ZIP_ENTRIES:,} entries"
        elif self.depth > limits.MAX_NESTING:
            past = f"is nested in more than {limits.MAX_NESTING} zips"
        else:
            return
        raise LedgerError(f"{label} {past}, which is the limit. Unpack it yourself and name the folder.")


def _is_browser_trace(members: Sequence[str]) -> bool:
    """A trace keeps the pages' own XML and JSON under resources/, and holds nothing else that could be results."""
    others = [name for name in members if not name.startswith("resources/") and not name.endswith("/")]
    return any(name.endswith(".trace") and "/" not in name for name in others) and all(
        name.endswith((".trace", ".network", ".stacks")) or not names.may_hold_results(name) for name in others
    )


def _extract(archive: ZipFile, entry: ZipInfo, into: Path, label: str) -> None:
    name = entry.filename.replace("\\", "/")  # As PowerShell's Compress-Archive writes them.
    # A drive, a root or ".." is dropped, as unzip does, so the file stays inside and its results still count.
    parts = [re.sub(r'[:<>"|?*\x00-\x1f]', "_", part) for part in name.split("/") if part.strip(". ")]
    if not parts or name.endswith("/") or stat.S_ISLNK(entry.external_attr >> 16):
        return
    if entry.flag_bits & _ENCRYPTED:
        raise UnreadableZip(f"{label} has a password. Unpack it yourself and name the folder.")
    if len(parts) > limits.MAX_NESTING:
        raise LedgerError(f"{label} nests folders more than {limits.MAX_NESTING} deep. Zip the results alone.")
    target = into.joinpath(*parts)
    try:
        if target.exists():  # Shards that were zipped under one name all count.
            target = target.with_stem(f"{target.stem}-{entry.header_offset}")
        target.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(entry) as packed, target.open("xb") as file:
            shutil.copyfileobj(packed, file)
    except OSError as error:
        raise UnreadableZip(
            f"{label} cannot be unpacked: {error.strerror or 'it is damaged'}. Unpack it and name the folder."
        ) from None
    with suppress(ValueError, OverflowError):
        modified = timegm(entry.date_time)
        os.utime(target, (modified, modified))
