"""Where an archive's files are kept."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from testledger.archive import layout
from testledger.errors import LedgerError
from testledger.files import write_atomically

_CACHE = ".cache"
_LOCK = "lock"
_IGNORE = ".gitignore"


class Store(ABC):
    """Every write is atomic."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Every file below the folder."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """Raises DamagedRun if there is no such file."""

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None:
        """It is no error if the file has gone already."""

    def commit(self, stem: str, table: bytes, record: bytes) -> None:
        """The record is what makes results visible, so it comes last."""
        self.write(stem + layout.TABLE, table)
        self.write(stem + layout.RECORD, record)


class Folder(Store):
    def __init__(self, path: Path, *, create: bool) -> None:
        self.path = path
        marker = path / layout.MARKER
        if path.is_file():
            raise LedgerError(f"{path} is a file, but an archive is a folder. Name the archive, or a new folder.")
        with _explained(path):
            # Listed first: a racing creator writes the marker before anything else.
            present = os.listdir(path) if path.exists() else []  # noqa: PTH208
            if marker.exists():
                layout.check_marker(marker.read_bytes(), path)
                return
            if layout.by_key(self.names("runs")):
                raise layout.lost_marker(layout.MISSING, path)
            if not create:
                raise LedgerError(
                    f"There is no archive in {path}. Name its folder with --archive, "
                    "or start one with `testledger add results.xml`."
                )
            layout.refuse_foreign(present, path)
            self.write(layout.MARKER, layout.marker())

    def __str__(self) -> str:
        return str(self.path)

    def names(self, folder: str) -> list[str]:
        found = []
        with _explained(self.path), suppress(FileNotFoundError), os.scandir(self.path / folder) as entries:
            for entry in entries:
                name = f"{folder}/{entry.name}"
                found += self.names(name) if entry.is_dir(follow_symlinks=False) else [name]
        return found

    def read(self, name: str) -> bytes:
        try:
            with open(f"{self.path}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs more than the read.
                return file.readall()
        except FileNotFoundError:
            raise layout.DamagedRun(name, layout.MISSING) from None
        except OSError as error:
            raise layout.DamagedRun(name, f"cannot be read ({error.strerror})") from None

    def write(self, name: str, content: bytes) -> None:
        with _explained(self.path):
            write_atomically(self.path / name, [content], durable=True)

    def delete(self, name: str) -> None:
        with _explained(self.path):
            (self.path / name).unlink(missing_ok=True)

    def commit(self, stem: str, table: bytes, record: bytes) -> None:
        # The pending record tells a table that an interrupted command left from one whose record was lost.
        self.write(stem + layout.PENDING, record)
        self.write(stem + layout.TABLE, table)
        with _explained(self.path):
            (self.path / (stem + layout.PENDING)).replace(self.path / (stem + layout.RECORD))

    def size(self, name: str) -> int:
        with suppress(OSError):
            return (self.path / name).stat().st_size
        return 0

    def stamp(self, name: str) -> str:
        """Changes when the file is written to."""
        with suppress(OSError):
            status = os.stat(f"{self.path}/{name}")  # noqa: PTH116 - a Path costs more than the call.
            return f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out, so that `prune` never deletes an attachment which an `add` is about to use."""
        from filelock import FileLock

        with _explained(self.path):
            self._prepare_cache()
            if not (self.path / ".gitattributes").exists():
                self.write(".gitattributes", b"runs/** -text\nattachments/** -text\n")
            # The system releases this lock when its holder dies.
            with FileLock(self.path / _CACHE / _LOCK):
                yield

    def delete_drafts(self) -> None:
        """Those that killed writers left. Call it under the lock."""
        for name in (*self.names("runs"), *self.names("attachments")):
            if name.endswith(".tmp") and "/." in name:
                self.delete(name)

    def read_cache(self, name: str) -> bytes | None:
        with suppress(OSError):
            return (self.path / _CACHE / name).read_bytes()
        return None

    def write_cache(self, name: str, content: bytes) -> None:
        with suppress(OSError):
            self._prepare_cache()
            write_atomically(self.path / _CACHE / name, [content])

    def clear_cache(self) -> None:
        for name in self.names(_CACHE):
            if name not in (f"{_CACHE}/{_LOCK}", f"{_CACHE}/{_IGNORE}"):
                self.delete(name)

    def _prepare_cache(self) -> None:
        if not (self.path / _CACHE / _IGNORE).exists():
            write_atomically(self.path / _CACHE / _IGNORE, [b"*\n"])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LedgerError.from_os_error(error, path) from None
