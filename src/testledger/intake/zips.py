"""Unpacking zips into a scratch folder, within the limits and never outside it."""

import os
import re
import shutil
import stat
import zlib
from calendar import timegm
from contextlib import suppress
from lzma import LZMAError
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from testledger import limits
from testledger.errors import LedgerError

_ENCRYPTED = 0x1


class DamagedZip(LedgerError):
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
                if any(entry.filename.endswith(("trace.trace", "test.trace")) for entry in entries):
                    return False
                self._admit(entries, label)
                into.mkdir()
                for entry in entries:
                    _extract(archive, entry, into, label)
        except BadZipFile, zlib.error, LZMAError, EOFError, NotImplementedError, ValueError:
            raise DamagedZip(
                f"{label} is cut off, damaged or packed by a rare method. Download it again, or unpack it yourself."
            ) from None
        return True

    def _admit(self, entries: list[ZipInfo], label: str) -> None:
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


def _extract(archive: ZipFile, entry: ZipInfo, into: Path, label: str) -> None:
    name = entry.filename.replace("\\", "/")  # As PowerShell's Compress-Archive writes them.
    # A drive, a root or ".." is dropped, as unzip does, so the file stays inside and its results still count.
    parts = [re.sub(r'[:<>"|?*\x00-\x1f]', "_", part) for part in name.split("/") if part.strip(". ")]
    if not parts or name.endswith("/") or stat.S_ISLNK(entry.external_attr >> 16):
        return
    if entry.flag_bits & _ENCRYPTED:
        raise DamagedZip(f"{label} has a password. Unpack it yourself and name the folder.")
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
        raise DamagedZip(
            f"{label} cannot be unpacked: {error.strerror or 'it is damaged'}. Unpack it and name the folder."
        ) from None
    with suppress(ValueError, OverflowError):
        modified = timegm(entry.date_time)
        os.utime(target, (modified, modified))
