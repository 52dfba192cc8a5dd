"""The errors that reach users. Anything else is our bug and keeps its traceback."""

import errno
from pathlib import Path
from typing import Self

_REMEDIES = {
    errno.ENOSPC: "Free some space and run the command again.",
    errno.EACCES: "Give this user access, or name another place.",
    errno.EPERM: "Give this user access, or name another place.",
    errno.EROFS: "Name a place that can be written.",
}


class LedgerError(Exception):
    """Something the user can fix. The message names the file, the cause and the remedy, and quotes no input."""

    exit_code = 2

    @classmethod
    def from_os_error(cls, error: OSError, path: Path | None = None) -> Self:
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and run the command again.")
        return cls(f"Cannot use {path or error.filename or 'a file'}: {error.strerror or error}. {remedy}")


class RemoteError(LedgerError):
    """A remote service failed."""

    exit_code = 3
