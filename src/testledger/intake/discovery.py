"""Finding what the inputs hold, before any result is read."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from enum import Enum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

from testledger import limits
from testledger.errors import LedgerError
from testledger.intake import names, tree
from testledger.model import RunInfo
from testledger.progress import Progress

if TYPE_CHECKING:
    from testledger.intake.zips import Unpacker

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")


class Reached(Enum):
    NAMED = 1
    MATCHED = 2  # By a glob.
    MET = 3  # In a folder or a zip.


class RunFolder(NamedTuple):
    path: Path
    label: str
    info: RunInfo | None  # None for ronsel's, whose reader reads run.json.


class Source(NamedTuple):
    """A file, or a folder that one reader reads whole."""

    path: Path
    label: str
    reached: Reached
    root: Path  # The input's folder, resolved. Text attachments must lie under it.
    place: tuple[str, ...]  # The input's label, then the names that lead down from it.
    run_folder: RunFolder | None = None
    kind: Literal["file", "allure", "ronsel"] = "file"

    def child(self, name: str) -> Source:
        label = _printable(name if self.label == "." else f"{self.label.rstrip('/')}/{name}")
        return Source(self.path / name, label, Reached.MET, self.root, (*self.place, name), self.run_folder)


class Discovery:
    """Zips and standard input are put in a private scratch folder, which lasts as long as `cleanup`."""

    def __init__(self, progress: Progress, cleanup: ExitStack, is_stale: Callable[[Path], bool] | None = None) -> None:
        self._is_stale = is_stale
        self.sources: dict[Path, Source] = {}  # By resolved path, so that what is reached twice counts once.
        self.run_folders: list[RunFolder] = []
        self._progress = progress
        self._cleanup = cleanup
        self._scratch: Path | None = None
        self._numbers = count()
        self._visited: set[Path] = set()
        self._surveyed: dict[Path, tuple[RunFolder | None, bool]] = {}
        self._unpacker: Unpacker | None = None

    def add(self, inputs: Sequence[str | Path]) -> None:
        for given in dict.fromkeys(map(str, inputs)):
            if given == "-":
                self._add_standard_input()
                continue
            paths, reached = paths_for(given, self._progress)
            for path in paths:
                self._add_input(path, _printable(str(path)), reached)

    def _add_standard_input(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise LedgerError("Nothing is piped to standard input. Pipe results in, or name a file instead of -.")
        self._add_stream(sys.stdin.buffer, "standard input")

    def _add_stream(self, stream: BinaryIO, label: str) -> None:
        path = self._scratch_path() / "input"
        path.parent.mkdir()
        with path.open("xb") as file:
            while chunk := stream.read(1024**2):
                file.write(chunk)
                if file.tell() > limits.MAX_FILE_BYTES:
                    size = limits.MAX_FILE_BYTES / 1024**3
                    raise LedgerError(f"{label} brings more than {size:g} GB, which is the limit. Split the results.")
        self._add_input(path, label, Reached.NAMED)

    def _add_input(self, path: Path, label: str, reached: Reached) -> None:
        if path.is_dir():
            self._walk(Source(path, label, reached, tree.real(path), (label,)))
        elif path.is_file():
            self._add_input_file(path, label, reached)
        else:  # A pipe, such as a shell's <(command), can be read only once.
            with path.open("rb") as stream:
                self._add_stream(stream, label)

    def _add_input_file(self, path: Path, label: str, reached: Reached) -> None:
        if self._is_stale and self._is_stale(path):
            return
        around = _printable(str(path.parent))
        folder = Source(path.parent, around, reached, tree.real(path.parent), (around,))
        if _is_zip(path):
            if reached is Reached.NAMED or names.may_hold_results(path.name):
                self._add_zip(folder._replace(path=path, label=label, place=(label,)))
            return
        run_folder, is_allure = self._survey(folder)
        if is_allure and names.belongs_to_allure(path.name):
            self._keep(folder._replace(kind="allure", run_folder=run_folder))
        elif run_folder and (path.name == "run.json" or (not run_folder.info and names.belongs_to_ronsel(path.name))):
            self._walk(folder)
        elif reached is Reached.NAMED or names.may_hold_results(path.name):
            ours = run_folder if run_folder and run_folder.info else None
            self._keep(Source(path, label, reached, folder.root, (label,), ours))

    def _walk(self, top: Source) -> None:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            resolved = tree.real(folder.path)
            if resolved in self._visited:
                continue
            self._visited.add(resolved)
            waiting += reversed(self._enter(folder))

    def _enter(self, folder: Source) -> list[Source]:
        """Keep what the folder holds, and return the subfolders to search."""
        try:
            listing = tree.list_folder(folder.path, folder.root)
        except PermissionError:
            if folder.reached is Reached.NAMED:
                raise LedgerError(f"{folder.label} may not be read. Correct its permissions.") from None
            self._progress.warn(f"{folder.label} may not be read, so it was not searched for results.")
            return []
        if listing.is_ours and folder.reached is Reached.NAMED:
            raise LedgerError(
                f"{folder.label} is a testledger archive or site, not results. "
                "Pass an archive as --archive, or merge two with `testledger sync`."
            )
        if listing.is_foreign and folder.reached is not Reached.NAMED:
            return []
        tree.mention_links(folder.path, listing.outward_links, self._progress)
        files = self._current(folder, listing.files)
        run_folder, is_allure = self._survey(folder, files)
        folder = folder._replace(run_folder=run_folder or folder.run_folder)
        if run_folder and not run_folder.info:
            self._keep(folder._replace(kind="ronsel"))
            return []
        if run_folder:
            self.run_folders.append(run_folder)
            files = [name for name in files if name != "run.json"]
        if is_allure:
            self._keep(folder._replace(kind="allure"))
            files = [name for name in files if names.promises_results(name) and not names.belongs_to_allure(name)]
        for name in filter(names.may_hold_results, files):
            if name.lower().endswith(".zip"):
                self._add_zip(folder.child(name))
            else:
                self._keep(folder.child(name))
        return [folder.child(name) for name in listing.folders]

    def _survey(self, folder: Source, files: list[str] | None = None) -> tuple[RunFolder | None, bool]:
        """The run that the folder is, if any, and whether it holds Allure results."""
        resolved = tree.real(folder.path)
        if resolved not in self._surveyed:
            if files is None:
                files = self._current(folder, tree.readable_listing(folder.path, folder.root).files)
            run_folder = _run_folder(folder) if "run.json" in files else None
            is_allure = False
            if any(name.endswith("-result.json") for name in files):
                from testledger.readers import allure

                is_allure = allure.recognises(folder.path)
            self._surveyed[resolved] = run_folder, is_allure
        return self._surveyed[resolved]

    def _add_zip(self, packed: Source) -> None:
        from testledger.intake.zips import DamagedZip, Unpacker

        resolved = tree.real(packed.path)
        if resolved in self._visited:
            return
        self._visited.add(resolved)
        outer = self._unpacker
        self._unpacker = unpacker = outer or Unpacker()
        into = self._scratch_path()
        unpacker.depth += 1
        try:
            if unpacker.unpack(packed.path, packed.label, into):
                self._walk(packed._replace(path=into, root=tree.real(into)))
        except DamagedZip as error:
            if packed.reached is not Reached.MET or packed.run_folder or names.suggests_results(packed.path.name):
                raise
            self._progress.warn(f"Passed over: {error}")
        finally:
            unpacker.depth -= 1
            self._unpacker = outer

    def _current(self, folder: Source, files: list[str]) -> list[str]:
        return [name for name in files if not (self._is_stale and self._is_stale(folder.path / name))]

    def _without_stale_results(self, allure: Source) -> Source:
        """Allure adds to its folder without clearing it, and its reader takes a whole folder."""
        files = self._current(allure, tree.list_folder(allure.path, allure.root).files)
        copy = self._scratch_path()
        copy.mkdir()
        for name in files:
            shutil.copy2(allure.path / name, copy)
        return allure._replace(path=copy, root=tree.real(copy))

    def _keep(self, source: Source) -> None:
        resolved = tree.real(source.path)
        if source.kind == "allure" and self._is_stale and resolved not in self.sources:
            source = self._without_stale_results(source)
        known = self.sources.setdefault(resolved, source)
        if source.reached.value < known.reached.value:
            self.sources[resolved] = known._replace(reached=source.reached)

    def _scratch_path(self) -> Path:
        if not self._scratch:
            from testledger.intake.scratch import scratch_folder

            self._scratch = self._cleanup.enter_context(scratch_folder())
        return self._scratch / str(next(self._numbers))


def paths_for(given: str, progress: Progress) -> tuple[list[Path], Reached]:
    if not given:
        raise LedgerError("An input is empty text, perhaps from a variable that is not set. Name a file or folder.")
    if "://" in given:
        raise LedgerError("An input is a URL. Download the results, then name the file.")
    # Quoted, or written for Windows, a path reaches us with its ~ and its backslashes.
    spellings = [os.path.expanduser(given), given.replace("\\", "/")]  # noqa: PTH111
    for spelling in spellings:
        if os.path.exists(spelling):  # noqa: PTH110
            return [Path(spelling)], Reached.NAMED
    if not tree.is_glob(given):
        raise LedgerError(f"{given} does not exist. Check the path, and that the tests wrote their results there.")
    for spelling in dict.fromkeys(spellings):
        if matches := tree.expand(spelling, progress):
            return matches, Reached.MATCHED
    raise LedgerError(f"No file matches {given}. Check the pattern, and that the tests wrote their results there.")


def _printable(name: str) -> str:
    """The bytes of a name that is not valid UTF-8 stay apart, but can be stored."""
    return name.encode(errors="backslashreplace").decode()


def _is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _ZIP_SIGNATURES or path.suffix.lower() == ".zip"


def _run_folder(folder: Source) -> RunFolder | None:
    from testledger.readers import ronsel, run_metadata

    if ronsel.recognises(folder.path):
        return RunFolder(folder.path, folder.label, None)
    file = folder.child("run.json")
    info = run_metadata.read(file.path, file.label)
    return RunFolder(folder.path, folder.label, info) if info else None
