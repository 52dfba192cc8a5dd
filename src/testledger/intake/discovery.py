"""Finding what the inputs hold, before any result is read."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from enum import IntEnum
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple
lazy import shutil

from testledger import limits, readers
from testledger.errors import LedgerError
from testledger.intake import folders, names
from testledger.intake.folders import real
from testledger.intake.names import printable
from testledger.model import RunInfo
lazy from testledger.intake import zips
lazy from testledger.readers import run_metadata

RUN_FILE = "run.json"
_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")


class Reached(IntEnum):
    """How a source came to be an input, the most deliberate way first."""

    NAMED = 1
    MATCHED = 2  # By a glob.
    FOUND = 3  # In a folder or a zip.


class RunFolder(NamedTuple):
    path: Path
    label: str
    info: RunInfo | None  # From our run.json. None if a folder reader reads the whole run.


class Source(NamedTuple):
    """A file, a folder that one reader reads whole, or something that could not be opened."""

    path: Path
    label: str  # What messages call it.
    reached: Reached
    root: Path  # The input's folder, resolved. Text attachments must lie under it.
    place: tuple[str, ...]  # The input's label, then the names that lead down from it.
    run_folder: RunFolder | None = None
    among_source_code: bool = False
    folder_reader: readers.FolderReader | None = None
    problem: str = ""  # Why it could not be opened, as a message.

    def child(self, name: str) -> Source:
        label = printable(name if self.label == "." else f"{self.label.rstrip('/')}/{name}")
        place = (*self.place, name)
        return Source(self.path / name, label, Reached.FOUND, self.root, place, self.run_folder, self.among_source_code)


class _FolderKind(NamedTuple):
    run_folder: RunFolder | None
    reader: readers.FolderReader | None


class Discovery:
    """Zips and standard input are put in a private temporary folder, which lasts as long as `cleanup`."""

    def __init__(self, cleanup: ExitStack, is_stale: Callable[[Path], bool] | None = None) -> None:
        self.run_folders: list[RunFolder] = []
        self._is_stale = is_stale
        self._cleanup = cleanup
        self._sources: dict[Path, Source] = {}  # By resolved path, so that what is reached twice counts once.
        self._unfollowed: dict[Path, Source] = {}
        self._visited: set[Path] = set()
        self._kinds: dict[Path, _FolderKind] = {}
        self._temporary_folder: Path | None = None
        self._numbers = count()
        self._unpacker: zips.Unpacker | None = None

    @property
    def sources(self) -> list[Source]:
        """A link that was not followed is no problem if another input leads to the same place."""
        missed = [
            link
            for target, link in self._unfollowed.items()
            if target not in self._sources and target not in self._visited
        ]
        return [*self._sources.values(), *missed]

    def add(self, inputs: Sequence[str | Path]) -> None:
        for given in dict.fromkeys(map(str, inputs)):
            if given == "-":
                if sys.stdin is None or sys.stdin.isatty():
                    raise LedgerError(
                        "Nothing is piped to standard input. Pipe results in, or name a file instead of -."
                    )
                self._add_stream(sys.stdin.buffer, "standard input")
                continue
            paths, base, not_searched = folders.expand(given)
            among_source_code = bool(base and folders.list_folder(base, real(base)).is_source_code)
            for path in (*paths, *not_searched):
                label = printable(str(path))
                reached = Reached.MATCHED if base else Reached.NAMED
                source = Source(path, label, reached, real(path.parent), (label,), None, among_source_code)
                if path not in not_searched:
                    self._add_input(source)
                elif path.is_symlink():
                    self._add_unfollowed_link(source)
                else:
                    self._add_unreadable_folder(source)

    def _add_stream(self, stream: BinaryIO, label: str) -> None:
        path = self._temporary_path() / "input"
        path.parent.mkdir()
        with path.open("xb") as file:
            while chunk := stream.read(1024**2):
                file.write(chunk)
                if file.tell() > limits.MAX_FILE_BYTES:
                    size = limits.MAX_FILE_BYTES / 1024**3
                    raise LedgerError(f"{label} brings more than {size:g} GB, which is the limit. Split the results.")
        self._add_input_file(Source(path, label, Reached.NAMED, real(path.parent), (label,)))

    def _add_input(self, source: Source) -> None:
        if source.path.is_dir():
            self._walk(source._replace(root=real(source.path)))
        elif source.path.is_file():
            self._add_input_file(source)
        else:  # A pipe, such as a shell's <(command), can be read only once.
            with source.path.open("rb") as stream:
                self._add_stream(stream, source.label)

    def _add_input_file(self, file: Source) -> None:
        if self._is_stale and self._is_stale(file.path):
            return
        name = file.path.name
        is_wanted = file.reached is Reached.NAMED or names.may_hold_results(name)
        if is_wanted and _is_zip(file.path):
            self._add_zip(file)
            return
        label = printable(str(file.path.parent))
        folder = file._replace(path=file.path.parent, label=label, place=(label,))
        run_folder, reader = self._kind_of(folder)
        if reader and reader.owns(name):
            self._keep(folder._replace(folder_reader=reader, run_folder=run_folder))
        elif run_folder and name == RUN_FILE:
            self._walk(folder)
        elif is_wanted:
            self._keep(file._replace(run_folder=run_folder if run_folder and run_folder.info else None))
        else:
            self._add_if_compressed_results(file)

    def _walk(self, top: Source) -> None:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            resolved = real(folder.path)
            if resolved not in self._visited:
                self._visited.add(resolved)
                waiting += reversed(self._enter(folder))

    def _enter(self, folder: Source) -> list[Source]:
        """Keep what the folder holds, and return the subfolders to search."""
        listing = folders.list_folder(folder.path, folder.root)
        if not listing.is_readable:
            self._add_unreadable_folder(folder)
            return []
        if listing.is_ours and folder.reached is Reached.NAMED:
            raise LedgerError(
                f"{folder.label} is a testledger archive or site, not results. "
                "Pass an archive as --archive, or merge two with `testledger sync`."
            )
        if listing.is_excluded and folder.reached is not Reached.NAMED:
            return []
        files = self._current(folder, listing.files)
        run_folder, reader = self._kind_of(folder, files)
        folder = folder._replace(
            run_folder=run_folder or folder.run_folder,
            among_source_code=listing.is_source_code or (folder.among_source_code and not run_folder),
        )
        if reader:
            self._keep(folder._replace(folder_reader=reader))
            if reader.IS_WHOLE_RUN:
                return []
            files = [name for name in files if not reader.owns(name)]
        if run_folder:
            self.run_folders.append(run_folder)
            files = [name for name in files if name != RUN_FILE]
        for name in listing.outward_links:
            self._add_unfollowed_link(folder.child(name))
        for name in files:
            if name.lower().endswith(".zip"):
                self._add_zip(folder.child(name))
            elif names.may_hold_results(name):
                self._keep(folder.child(name))
            elif names.compressed_results(name):
                self._add_if_compressed_results(folder.child(name))
        return [folder.child(name) for name in listing.folders]

    def _kind_of(self, folder: Source, files: list[str] | None = None) -> _FolderKind:
        resolved = real(folder.path)
        if resolved not in self._kinds:
            if files is None:
                files = self._current(folder, folders.list_folder(folder.path, folder.root).files)
            reader = readers.folder_reader(folder.path, files)
            run_folder = None
            if reader and reader.IS_WHOLE_RUN:
                run_folder = RunFolder(folder.path, folder.label, None)
            elif RUN_FILE in files:
                file = folder.child(RUN_FILE)
                if info := run_metadata.read(file.path, file.label):
                    run_folder = RunFolder(folder.path, folder.label, info)
            self._kinds[resolved] = _FolderKind(run_folder, reader)
        return self._kinds[resolved]

    def _add_zip(self, packed: Source) -> None:
        resolved = real(packed.path)
        if resolved in self._visited:
            return
        self._visited.add(resolved)
        outer = self._unpacker
        self._unpacker = unpacker = outer or zips.Unpacker()
        into = self._temporary_path()
        unpacker.depth += 1
        try:
            if unpacker.unpack(packed.path, packed.label, into):
                self._walk(packed._replace(path=into, root=real(into)))
        except zips.UnreadableZip as error:
            self._keep(packed._replace(problem=str(error)))
        finally:
            unpacker.depth -= 1
            self._unpacker = outer

    def _add_if_compressed_results(self, file: Source) -> None:
        unpacked = names.compressed_results(file.path.name)
        if unpacked and not file.path.with_name(unpacked).exists():
            self._keep(file._replace(problem=f"{file.label} is compressed, but is not a zip. Unpack it or zip it."))

    def _add_unreadable_folder(self, folder: Source) -> None:
        problem = f"{folder.label} may not be read. Correct its permissions."
        if folder.reached is Reached.NAMED:
            raise LedgerError(problem)
        self._keep(folder._replace(problem=problem))

    def _add_unfollowed_link(self, link: Source) -> None:
        """Only the names behind the link are looked at, to tell whether results are being missed."""
        target = real(link.path)
        behind = folders.files_under(target) if target.is_dir() else (link.path, target)
        may_be_results = any(file.suffix.lower() in (*names.RESULT_SUFFIXES, ".zip") for file in behind)
        if target.exists():
            problem = f"{link.label} is a link that leads out of the input, so it was not read. Name it to add it."
        else:
            problem = f"{link.label} is a link to something that is missing. Correct or remove it."
            may_be_results |= not link.path.suffix
        if may_be_results:
            self._unfollowed.setdefault(target, link._replace(problem=problem))

    def _current(self, folder: Source, files: list[str]) -> list[str]:
        return [name for name in files if not self._is_stale(folder.path / name)] if self._is_stale else files

    def _without_stale_files(self, folder: Source) -> Source:
        """A runner may add to its folder without clearing it, and a folder reader takes all that is there."""
        copy = self._temporary_path()
        copy.mkdir()
        for name in self._current(folder, folders.list_folder(folder.path, folder.root).files):
            shutil.copy2(folder.path / name, copy)
        return folder._replace(path=copy, root=real(copy))

    def _keep(self, source: Source) -> None:
        resolved = real(source.path)
        if known := self._sources.get(resolved):
            self._sources[resolved] = known._replace(reached=min(source.reached, known.reached))
        elif self._is_stale and source.folder_reader and not source.folder_reader.IS_WHOLE_RUN:
            self._sources[resolved] = self._without_stale_files(source)
        else:
            self._sources[resolved] = source

    def _temporary_path(self) -> Path:
        if not self._temporary_folder:
            self._temporary_folder = self._cleanup.enter_context(zips.private_folder())
        return self._temporary_folder / str(next(self._numbers))


def _is_zip(path: Path) -> bool:
    if path.suffix.lower() == ".zip":
        return True
    with suppress(PermissionError), path.open("rb") as file:  # Reading the file will report that.
        return file.read(4) in _ZIP_SIGNATURES
    return False
