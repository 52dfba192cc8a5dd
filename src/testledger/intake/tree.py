"""Listing folders and expanding globs, past what is never a result and never through a link that leads out."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from testledger.intake.names import RESULT_SUFFIXES, suggests_results
from testledger.progress import Progress

OUR_MARKERS = frozenset({"testledger-archive.json", "testledger-site.json"})
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_FOREIGN_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".idea", ".vscode", ".vs", "__MACOSX"}
    | {"node_modules", "bower_components", ".yarn", ".pnpm-store", ".npm", ".gradle", ".m2", ".nuget", ".cargo"}
    | {"site-packages", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"}
)


class Listing(NamedTuple):
    """Names, sorted."""

    files: list[str]
    folders: list[str]
    outward_links: list[str]

    @property
    def is_ours(self) -> bool:
        return not OUR_MARKERS.isdisjoint(self.files)

    @property
    def is_foreign(self) -> bool:
        return self.is_ours or not _ENVIRONMENT_MARKERS.isdisjoint((*self.files, *self.folders))


def list_folder(folder: Path, root: Path) -> Listing:
    """Links are listed if they end under `root`, a resolved path. Pipes and devices are not listed."""
    files, folders, outward_links = [], [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name in _FOREIGN_FOLDERS or entry.name.startswith("._"):
                continue
            if entry.is_symlink() and not _ends_under(entry.path, root):
                outward_links.append(entry.name)
            elif entry.is_dir():
                folders.append(entry.name)
            elif entry.is_file():
                files.append(entry.name)
    return Listing(sorted(files), sorted(folders), sorted(outward_links))


def real(path: Path | str) -> Path:
    """Unlike `Path.resolve`, it takes a loop of links calmly."""
    return Path(os.path.realpath(path))


def _ends_under(link: str, root: Path) -> bool:
    target = real(link)
    return target.is_relative_to(root) and target.exists()


def files_under(root: Path) -> Iterator[Path]:
    return (folder / name for folder, listing in _folders_under(root, real(root)) for name in listing.files)


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[")


def expand(pattern: str, progress: Progress) -> list[Path]:
    """As a shell with `**` would."""
    parts = Path(pattern).parts
    first = next(position for position, part in enumerate(parts) if is_glob(part))
    base = Path(*parts[:first])
    root = real(base)
    found = [base]
    for part in parts[first:]:
        folders = [path for path in found if path.is_dir()]
        if part == "**":
            found = [below for folder in folders for below, _ in _folders_under(folder, root)]
        else:
            found = [folder / name for folder in folders for name in _matching(folder, part, root, progress)]
    return found


def _matching(folder: Path, part: str, root: Path, progress: Progress) -> Iterable[str]:
    if not is_glob(part):
        return [part] if (folder / part).exists() else []
    listing = readable_listing(folder, root)
    if listing.is_foreign:
        return []

    def fits(name: str) -> bool:
        return fnmatch(name, part) and (part[0] == "." or name[0] != ".")

    mention_links(folder, filter(fits, listing.outward_links), progress)
    return sorted(filter(fits, (*listing.files, *listing.folders)))


def mention_links(folder: Path, outward_links: Iterable[str], progress: Progress) -> None:
    """Results that are left out must not go unnoticed."""
    for name in outward_links:
        if name.lower().endswith(RESULT_SUFFIXES) or suggests_results(name):
            progress.warn(
                f"{folder / name} is a link that leads out of the input, so it was not read. Name it to add it."
            )


def _folders_under(top: Path, root: Path) -> Iterator[tuple[Path, Listing]]:
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        listing = readable_listing(folder, root)
        if folder is top or not listing.is_foreign:
            yield folder, listing
            # A link that is listed ends inside the tree, where the walk comes anyway.
            waiting += [folder / name for name in reversed(listing.folders) if not (folder / name).is_symlink()]


def readable_listing(folder: Path, root: Path) -> Listing:
    try:
        return list_folder(folder, root)
    except PermissionError:
        return Listing([], [], [])
