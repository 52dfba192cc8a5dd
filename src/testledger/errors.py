"""The errors that are explained to users. No other exception is caught, so a defect shows where it arose."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

_FILE_IN_THE_WAY = "A file stands where a folder is needed. Name another place."
_REMEDIES = {
    errno.ENOSPC: "Free some space and run the command again.",
    errno.EACCES: "Give this user access, or name another place.",
    errno.EPERM: "Give this user access, or name another place.",
    errno.EROFS: "Name a place that can be written.",
    errno.EEXIST: _FILE_IN_THE_WAY,
    errno.ENOTDIR: _FILE_IN_THE_WAY,
}


class LedgerError(Exception):
    """Something the user can fix. The message names the file, the cause and the remedy, and quotes no input."""

    exit_code = 2

    @classmethod
    def from_os_error(cls, error: OSError, path: Path | str | None = None) -> Self:
        if str(error.strerror).startswith("No usable temporary directory"):
            return cls("No temporary folder can be written. Set TMPDIR to a folder that this user may write to.")
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and run the command again.")
        return cls(f"Cannot use {path or error.filename or 'a file'}: {error.strerror or error}. {remedy}")


class RemoteError(LedgerError):
    """A remote service failed."""

    exit_code = 3


@contextmanager
def os_errors_explained() -> Iterator[None]:
    """Also a decorator."""
    try:
        yield
    except OSError as error:
        raise LedgerError.from_os_error(error) from error
