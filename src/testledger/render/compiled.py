"""Compiled templates, kept between commands: compiling them takes longer than the rest of a small report."""

from contextlib import suppress

from jinja2 import FileSystemBytecodeCache
from jinja2.bccache import Bucket

from testledger.version import __version__


class _ForgivingCache(FileSystemBytecodeCache):
    """A cache that cannot be read or written is only an empty one."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def compiled_templates() -> FileSystemBytecodeCache | None:
    """In Jinja's private folder for this user, if the machine can give one."""
    try:
        return _ForgivingCache(pattern=f"testledger-{__version__}-%s.cache")
    except OSError, RuntimeError:
        return None
