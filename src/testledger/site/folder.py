"""The site's folder: writes only what changed, and never touches a file that is not its own."""

import re
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path
from types import TracebackType
from typing import Self

import msgspec
from filelock import FileLock

from testledger.errors import LedgerError

MANIFEST = "testledger-site.json"
REMOVED = "testledger-removed.txt"
_JOURNAL = ".testledger-journal"
_TEMP_FILE = ".testledger-draft"
_LOCK = ".testledger-lock"
_HARMLESS = {".git", ".gitkeep", ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found", _LOCK, _TEMP_FILE}
# Every name that we write. A manifest that lists anything else was edited, and is not obeyed.
_OWN_PATH = re.compile(r"(?:[a-z]+/)?[a-z0-9_][a-z0-9_.-]*")
_UNFINISHED = ("", -1)  # In place of a file's digest and size.

Files = Iterable[tuple[str, bytes]]


class Manifest(msgspec.Struct):
    files: dict[str, tuple[str, int]] = {}  # Digest and size.
    groups: dict[str, tuple[str, list[str]]] = {}  # The key that a group of files was made from, and their paths.


def refuse_foreign(folder: Path, archive: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise LedgerError(f"{folder} is a file, so the site cannot go there. Name a folder with --out.")
    if archive.resolve().is_relative_to(folder.resolve()) and not (folder / MANIFEST).exists():
        raise LedgerError(f"The site's folder {folder} would hold the archive {archive}. Name another with --out.")
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if names - _HARMLESS and not (folder / MANIFEST).exists():
        raise LedgerError(
            f"{folder} holds files that testledger did not write, and was left alone. "
            "Name a new or empty folder with --out."
        )


class SiteFolder:
    """Each path is noted in a journal before it is written, so a killed build's files are still known to be ours."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.written = self.removed = 0
        # The site is published elsewhere, so a file that the manifest lists need not be here.
        self.changes_only = False
        self._new = Manifest()
        self._lock = FileLock(path / _LOCK)
        self._folders: set[Path] = set()

    def __enter__(self) -> Self:
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock.acquire()
        try:
            self._old = self._read_manifest()
            self._journal = (self.path / _JOURNAL).open("a+b", buffering=0)
        except BaseException:
            self._lock.release()
            raise
        self._journal.seek(0)
        for name in self._journal.read().decode("ascii", "replace").split():
            self._old.files[name] = _UNFINISHED
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: BaseException | TracebackType | None) -> None:
        try:
            self._journal.close()
            if kind is None:
                self._remove_unused()
                self._save_manifest(self._new)
                (self.path / _JOURNAL).unlink()
            (self.path / _TEMP_FILE).unlink(missing_ok=True)
        finally:
            self._lock.release()

    def write(self, name: str, content: bytes) -> None:
        if name in self._new.files:
            return
        entry = (sha256(content).hexdigest()[:16], len(content))
        if self._old.files.get(name) != entry or not self._is_intact(name):
            target = self.path / name
            if name not in self._old.files and target.exists() and target.read_bytes() != content:
                raise LedgerError(f"{target} is in the way of a page, and testledger did not write it. Move it away.")
            self._journal.write(f"\n{name}\n".encode())
            self._replace(target, content)
            self.written += 1
        self._new.files[name] = entry

    def version_of(self, name: str) -> str:
        """Changes with the content of a file that this build has written or kept."""
        return self._new.files[name][0][:8]

    def keep(self, group: str, key: str) -> bool:
        """Keeps a group of files as it is, if it was made from the same key and is still whole."""
        old_key, names = self._old.groups.get(group, ("", []))
        if old_key != key or not all(map(self._is_intact, names)):
            return False
        self._new.groups[group] = (key, names)
        for name in names:
            self._new.files.setdefault(name, self._old.files[name])
        return True

    def write_group(self, group: str, key: str, make: Callable[[], Files]) -> list[str]:
        """`make` is called only if the key, a digest of all that the files show, has changed. Returns their paths."""
        if not self.keep(group, key):
            self.replace_group(group, key, make())
        return self._new.groups[group][1]

    def replace_group(self, group: str, key: str, files: Files) -> None:
        names = []
        for name, content in files:
            self.write(name, content)
            names.append(name)
        self.record_group(group, key, names)

    def record_group(self, group: str, key: str, names: Iterable[str]) -> None:
        """Of files that are already written."""
        self._new.groups[group] = (key, sorted(set(names)))

    def _is_intact(self, name: str) -> bool:
        size = self._old.files.get(name, _UNFINISHED)[1]
        try:
            return (self.path / name).stat().st_size == size
        except OSError:
            return self.changes_only and size >= 0

    def _replace(self, target: Path, content: bytes) -> None:
        if target.parent not in self._folders:
            target.parent.mkdir(exist_ok=True)
            self._folders.add(target.parent)
        temp_file = self.path / _TEMP_FILE
        try:
            temp_file.write_bytes(content)
            temp_file.replace(target)
        except OSError as error:
            raise LedgerError.from_os_error(error, target) from None

    def _read_manifest(self) -> Manifest:
        path = self.path / MANIFEST
        if not path.exists():
            self._save_manifest(Manifest())
        try:
            return msgspec.json.decode(path.read_bytes(), type=Manifest)
        except msgspec.DecodeError:
            raise LedgerError(
                f"{path} is damaged, so the site's own files cannot be told from others. "
                f"Delete the folder {self.path} and build again: the archive holds everything."
            ) from None

    def _save_manifest(self, manifest: Manifest) -> None:
        path, content = self.path / MANIFEST, msgspec.json.encode(manifest, order="sorted")
        if not path.exists() or path.read_bytes() != content:
            self._replace(path, content)

    def _remove_unused(self) -> None:
        names = set(filter(_OWN_PATH.fullmatch, self._old.files.keys() - self._new.files))
        unused = [self.path / name for name in names]
        self._list_removed(names)
        for path in unused:
            self.removed += self.changes_only or path.is_file()
            if path.is_file():
                path.unlink()
        for folder in {path.parent for path in unused} - {self.path}:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    def _list_removed(self, names: set[str]) -> None:
        """For whoever publishes the changes. A job may build twice before that, so the list keeps what it had."""
        path = self.path / REMOVED
        if not self.changes_only:
            path.unlink(missing_ok=True)
            return
        earlier = path.read_text("ascii", "replace").split() if path.exists() else []
        gone = names.union(filter(_OWN_PATH.fullmatch, earlier)).difference(self._new.files)
        self._replace(path, "".join(f"{name}\n" for name in sorted(gone)).encode())
