"""The errors that reach users. Anything else is our bug and keeps its traceback."""


class LedgerError(Exception):
    """Something the user can fix. The message names the file, the cause and the remedy, and quotes no input."""

    exit_code = 2


class RemoteError(LedgerError):
    """A remote service failed."""

    exit_code = 3
