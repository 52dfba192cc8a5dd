"""Where an archive's files are kept: what every store offers, and the store that is a folder."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from time import sleep
lazy from concurrent.futures import ThreadPoolExecutor

lazy from filelock import FileLock

from testledger.archive import layout
from testledger.archive.layout import MARKER, DamagedRun
from testledger.errors import LedgerError, RemoteError
from testledger.files import write_atomically
from testledger.progress import SILENT, Progress

CACHE = ".cache"
GENERATION = "generation"  # A cache entry that changes whenever the cache is cleared.
GIT_ATTRIBUTES = (".gitattributes", b"runs/** -text\nattachments/** -text\n")

_LOCK = f"{CACHE}/lock"
_IGNORE = f"{CACHE}/.gitignore"
_IN_A_NEW_PLACE = (".", "readme", "license", "lost+found", "thumbs.db", "desktop.ini")
_TRANSFERS_AT_ONCE = 12
# Windows cannot replace or delete a file while a reader or a virus scanner has it open.
_WAITS_FOR_OPEN_FILE = (0.01, 0.05, 0.2, 0.5, 1.0, 2.0) if os.name == "nt" else ()


class RemoteDenied(RemoteError):
    """There are no credentials for a remote, or they do not allow what was asked."""


class Store(ABC):
    """Every write of a file is atomic."""

    url: str  # Names the store again later. It holds no credentials.
    version: int | None = None  # The archive's format, once `check_format` has found one.
    charges_by_file = False  # Whether each file that is read costs a request of its own.

    def __str__(self) -> str:
        return self.url

    @abstractmethod
    def top_names(self) -> list[str]:
        """The files and folders in the root."""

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
        """It is not an error if the file has gone already."""

    def write_part(self, stem: str, table: bytes, record: bytes) -> None:
        """The record is what makes results visible, so it comes last."""
        self.write(stem + layout.TABLE, table)
        self.write(stem + layout.RECORD, record)

    def prefetch(self, names: Collection[str]) -> None:  # noqa: B027
        """Prepare to read these files, where fetching them together is cheaper."""

    def prefetch_caches(self, names: Iterable[str]) -> None:  # noqa: B027
        """Likewise, for cache entries."""

    def refresh(self) -> None:  # noqa: B027
        """Catch up with other writers, where the store works on a snapshot."""

    def publish(self, *, erase_history: bool = False) -> None:  # noqa: B027
        """Send the writes and deletions so far, where the store collects them."""

    def locked(self) -> AbstractContextManager[None]:
        """Keeps other writers out, where the store can."""
        return nullcontext()

    def is_writable(self) -> bool:
        """False only where that is known without trying."""
        return True

    def check_format(self) -> None:
        """Refuse a place that holds something other than an archive that we can read. An empty place is fine."""
        # Listed first, because a process that is creating the archive writes the marker before anything else.
        present = self.top_names()
        try:
            content = self.read(MARKER)
        except DamagedRun as error:
            if error.damage.problem != layout.MISSING:
                raise
            if "runs" in present and layout.by_key(self.names("runs")):
                raise layout.lost_marker(layout.MISSING, self) from None
            if not all(name.lower().startswith(_IN_A_NEW_PLACE) for name in present):
                raise LedgerError(
                    f"{self} holds other files and is not an archive: it has no {MARKER}. Name a new or empty place."
                ) from None
        else:
            self.version = layout.version_in(content, self)

    def mark_format(self) -> None:
        """Call it before writing a run's files, so that an older testledger refuses what it would misread."""
        if self.version != layout.VERSION:
            self.write(MARKER, layout.marker())
            self.version = layout.VERSION

    def cache_names(self) -> list[str]:
        return [name.removeprefix(f"{CACHE}/") for name in self.names(CACHE) if name not in (_LOCK, _IGNORE)]

    def read_cache(self, name: str) -> bytes | None:
        with suppress(DamagedRun):
            return self.read(f"{CACHE}/{name}")
        return None

    def write_cache(self, name: str, content: bytes) -> None:
        self.write(f"{CACHE}/{name}", content)

    def clear_cache(self) -> None:
        """The new generation tells commands that are under way not to write back what they derived before."""
        self.write_cache(GENERATION, os.urandom(8).hex().encode())
        for name in self.cache_names():
            if name != GENERATION:
                self.delete(f"{CACHE}/{name}")


class Folder(Store):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.url = str(path.absolute())
        self._root = f"{path}/"  # A Path for each file would cost more than reading it.

    def __str__(self) -> str:
        return str(self.path)

    def top_names(self) -> list[str]:
        if self.path.is_file():
            raise LedgerError(f"{self.path} is a file, but an archive is a folder. Name the archive, or a new folder.")
        with self._explained(), suppress(FileNotFoundError):
            return [entry.name for entry in self.path.iterdir()]
        return []

    def names(self, folder: str) -> list[str]:
        found = []
        with self._explained(), suppress(FileNotFoundError), os.scandir(self._root + folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found += self.names(f"{folder}/{entry.name}")
                else:
                    found.append(f"{folder}/{entry.name}")
        return found

    def read(self, name: str) -> bytes:
        try:
            with open(self._root + name, "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()
        except FileNotFoundError:
            raise DamagedRun(name, layout.MISSING) from None
        except OSError as error:
            raise DamagedRun(name, f"cannot be read ({error.strerror})") from None

    def write(self, name: str, content: bytes) -> None:
        self._change(lambda: write_atomically(self.path / name, [content], durable=not name.startswith(CACHE)))

    def delete(self, name: str) -> None:
        self._change(lambda: (self.path / name).unlink(missing_ok=True))

    def write_part(self, stem: str, table: bytes, record: bytes) -> None:
        # The pending record tells a table that an interrupted command left from one whose record was lost.
        self.write(stem + layout.PENDING, record)
        self.write(stem + layout.TABLE, table)
        self._change(lambda: (self.path / (stem + layout.PENDING)).replace(self.path / (stem + layout.RECORD)))

    def write_cache(self, name: str, content: bytes) -> None:
        self._prepare_cache()
        super().write_cache(name, content)

    def size(self, name: str) -> int:
        with suppress(OSError):
            return (self.path / name).stat().st_size
        return 0

    def stamp(self, name: str) -> int | None:
        """A number that changes when the file is written to, or None if there is no such file."""
        try:
            status = os.stat(self._root + name)  # noqa: PTH116
        except OSError:
            return None
        return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """With this lock, `prune` never deletes an attachment that an `add` is about to use."""
        with self._explained():
            self._prepare_cache()
            if self.stamp(GIT_ATTRIBUTES[0]) is None:
                self.write(*GIT_ATTRIBUTES)
            with self._lock:
                yield

    @cached_property
    def _lock(self) -> AbstractContextManager[object]:
        """The system releases it when its holder dies."""
        return FileLock(self.path / _LOCK)

    def is_writable(self) -> bool:
        return all(os.access(path, os.W_OK) for path in (self.path, self.path / "runs") if path.exists())

    def delete_temp_files(self) -> None:
        """Those that killed writers left. Call it under the lock."""
        for name in (*self.names("runs"), *self.names("attachments")):
            if name.endswith(".tmp") and "/." in name:
                self.delete(name)

    def _prepare_cache(self) -> None:
        if self.stamp(_IGNORE) is None:
            self.write(_IGNORE, b"*\n")

    def _change(self, change: Callable[[], object]) -> None:
        with self._explained():
            for seconds in _WAITS_FOR_OPEN_FILE:
                with suppress(PermissionError):
                    change()
                    return
                sleep(seconds)
            change()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._error(error) from None

    def _error(self, error: OSError) -> LedgerError:
        return LedgerError.from_os_error(error, self.path)


def open_folder(path: Path, *, create: bool) -> Folder:
    folder = Folder(path)
    if not create and folder.stamp(MARKER) is None and "runs" not in folder.top_names():
        raise _no_archive(path)
    folder.check_format()
    if folder.version is None:
        if not create:
            raise _no_archive(path)
        folder.mark_format()
    return folder


def _no_archive(path: Path) -> LedgerError:
    return LedgerError(
        f"There is no archive in {path}. Name its folder with --archive, "
        "or start one with `testledger add results.xml`."
    )


def in_parallel[Item, Result](
    work: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = SILENT,
    doing: str = "",
    at_once: int = _TRANSFERS_AT_ONCE,
) -> list[Result]:
    """For transfers, which mostly wait."""
    if len(items) < 2:
        return list(map(work, items))
    pool = ThreadPoolExecutor(at_once)
    try:
        return [future.result() for future in progress.track([pool.submit(work, item) for item in items], doing)]
    finally:
        pool.shutdown(cancel_futures=True)
