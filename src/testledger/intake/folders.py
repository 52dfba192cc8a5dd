"""Listing folders and expanding globs, without entering tool folders or following links that lead out of the input."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from testledger.errors import LedgerError
from testledger.intake import names

OUR_MARKERS = frozenset({"testledger-archive.json", "testledger-site.json"})
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".idea", ".vscode", ".vs", "__MACOSX"}
    | {"node_modules", "bower_components", ".yarn", ".pnpm-store", ".npm", ".gradle", ".m2", ".nuget", ".cargo"}
    | {"site-packages", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}
)


class FolderListing(NamedTuple):
    """Names, sorted."""

    files: list[str]
    folders: list[str]
    outward_links: list[str]
    is_source_code: bool = False
    is_readable: bool = True

    @property
    def is_ours(self) -> bool:
        return not OUR_MARKERS.isdisjoint(self.files)

    @property
    def is_excluded(self) -> bool:
        """An archive, a site or a virtual environment."""
        return self.is_ours or not _ENVIRONMENT_MARKERS.isdisjoint((*self.files, *self.folders))


class Expansion(NamedTuple):
    """The paths that an input stands for."""

    paths: list[Path]
    glob_base: Path | None = None  # The folder in which a glob starts. None if the input is a plain path.
    not_searched: tuple[Path, ...] = ()  # Links and unreadable folders that may hide more matches.


def list_folder(folder: Path, root: Path) -> FolderListing:
    """Links count as files or folders if they end under `root`, a resolved path. Pipes and devices are not listed."""
    files, folders, outward_links = [], [], []
    try:
        entries = list(os.scandir(folder))
    except PermissionError:
        return FolderListing([], [], [], is_readable=False)
    if entries and not os.access(folder, os.X_OK):
        return FolderListing([], [], [], is_readable=False)
    for entry in entries:
        if entry.name in _TOOL_FOLDERS or entry.name.startswith("._"):
            continue
        if entry.is_symlink() and not _ends_under(entry.path, root):
            outward_links.append(entry.name)
        elif entry.is_dir():
            folders.append(entry.name)
        elif entry.is_file():
            files.append(entry.name)
    is_source_code = names.is_source_code(folder.name, (entry.name for entry in entries))
    return FolderListing(sorted(files), sorted(folders), sorted(outward_links), is_source_code)


def real(path: Path | str) -> Path:
    """Resolves links, with no error for a loop of them."""
    return Path(os.path.realpath(path))


def _ends_under(link: str, root: Path) -> bool:
    target = real(link)
    return target.is_relative_to(root) and target.exists()


def walk(top: Path, root: Path) -> Iterator[tuple[Path, FolderListing]]:
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        listing = list_folder(folder, root)
        if folder is top or not listing.is_excluded:
            yield folder, listing
            # A link that is listed as a folder ends inside the tree, which the walk covers anyway.
            waiting += [folder / name for name in reversed(listing.folders) if not (folder / name).is_symlink()]


def files_under(root: Path) -> Iterator[Path]:
    return (folder / name for folder, listing in walk(root, real(root)) for name in listing.files)


def expand(given: str) -> Expansion:
    if not given:
        raise LedgerError("An input is empty text, perhaps from a variable that is not set. Name a file or folder.")
    if "://" in given:
        raise LedgerError("An input is a URL. Download the results, then name the file.")
    # A path that was quoted, or written for Windows, reaches us with its ~ and its backslashes.
    spellings = dict.fromkeys((os.path.expanduser(given), given.replace("\\", "/")))  # noqa: PTH111
    for spelling in spellings:
        if os.path.exists(spelling):  # noqa: PTH110
            return Expansion([Path(spelling)])
    if not _is_glob(given):
        raise LedgerError(f"{given} does not exist. Check the path, and that the tests wrote their results there.")
    for spelling in spellings:
        if (expansion := _expand_glob(spelling)).paths:
            return expansion
    raise LedgerError(f"No file matches {given}. Check the pattern, and that the tests wrote their results there.")


def _is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def _expand_glob(pattern: str) -> Expansion:
    """As a shell with `**` would."""
    parts = Path(pattern).parts
    first = next(position for position, part in enumerate(parts) if _is_glob(part))
    base = Path(*parts[:first])
    root = real(base)
    found, not_searched = [base], []
    for position, part in enumerate(parts[first:], start=first + 1):
        folders, found = [path for path in found if path.is_dir()], []
        if not _is_glob(part):
            found = [folder / part for folder in folders if os.path.lexists(folder / part)]
            not_searched += [folder for folder in folders if not os.access(folder, os.X_OK)]
            continue
        listings = (
            [*walk(folder, root) for folder in folders]
            if part == "**"
            else [(folder, list_folder(folder, root)) for folder in folders]
        )
        for folder, listing in listings:
            if not listing.is_readable:
                not_searched.append(folder)
            elif part == "**" or not listing.is_excluded:
                links = [folder / name for name in listing.outward_links if _fits(name, part)]
                not_searched += [link for link in links if position == len(parts) or link.is_dir()]
                entries = sorted((*listing.files, *listing.folders))
                found += [folder] if part == "**" else [folder / name for name in entries if _fits(name, part)]
    not_searched += [path for path in found if not path.exists()]
    return Expansion([path for path in found if path.exists()], base, tuple(not_searched))


def _fits(name: str, pattern: str) -> bool:
    return fnmatch(name, pattern) and (pattern[0] == "." or name[0] != ".")
