"""Finding the folder of the repository that a runner's file paths start from.

In a monorepo, a runner in web/ reports e2e/pay.spec.js, and a link to the source needs web/e2e/pay.spec.js. Results do
not say where the runner ran, so the answer is the folder in which the reported files exist.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from pathlib import Path, PureWindowsPath

from testledger.intake import folders, hosts
from testledger.intake.folders import real
from testledger.intake.source_runs import SourceRun

_FILES_SAMPLED = 20
_MOST_FOLDERS_SEARCHED = 3000


class Checkout:
    def __init__(self, environ: Mapping[str, str], source_root: Path | None) -> None:
        host = hosts.host_of(environ)
        stated = host and hosts.fill(host.checkout, environ)
        self._stated_root = real(stated) if stated else None
        self._source_root = real(source_root) if source_root else None
        self._working_folder = real(".")
        self._root_above = cache(self._find_root_above)
        self._folder_of = cache(self._find_folder)
        self._all_folders = cache(_all_folders)

    def set_source_folder(self, parts: Sequence[SourceRun]) -> None:
        """A run has one source folder. If its parts have several, each test's `file` gets its folder instead."""
        found = [(part.run, self._folder_for(part)) for part in parts if part.run.tests]
        is_shared = len({folder for _, folder in found if folder is not None}) < 2
        for run, folder in found:
            if is_shared:
                run.info.source_folder = folder or None
                continue
            run.info.source_folder = None
            for test in run.tests:
                if folder and _is_relative(test.file):
                    test.file = f"{folder}/{test.file.removeprefix('./')}"

    def _folder_for(self, part: SourceRun) -> str | None:
        """Empty for the repository's root, None if it is not known."""
        if part.run.info.source_folder:
            return part.run.info.source_folder
        beside = part.source.path.parent
        if not (self._root_above(beside) or self._root_above(self._working_folder)):
            return None
        files = sorted(set(map(attrgetter("file"), part.run.tests)) - {""})
        sample = tuple(filter(_is_relative, files[:: len(files) // _FILES_SAMPLED + 1]))
        return self._folder_of(beside, sample) if sample else None

    def _find_root_above(self, folder: Path) -> Path | None:
        resolved = real(folder)
        return next(
            (
                above
                for above in (resolved, *resolved.parents)
                if above == self._stated_root or (above / ".git").exists()
            ),
            None,
        )

    def _find_folder(self, beside_results: Path, files: tuple[str, ...]) -> str | None:
        root = self._root_above(self._working_folder) or self._root_above(beside_results)
        assert root

        def hits(folder: Path) -> int:
            return sum((folder / file.replace("\\", "/")).is_file() for file in files)

        # With a source root, the files that were found have been renamed to start from it.
        starts = filter(None, (self._source_root, real(beside_results), self._working_folder))
        above = dict.fromkeys(folder for start in starts for folder in (start, *start.parents))
        nearby = [folder for folder in above if folder.is_relative_to(root) and folder != root]
        best = max((*nearby, root), key=hits)
        if 2 * hits(best) <= len(files):
            first = files[0].replace("\\", "/").removeprefix("./").partition("/")[0]
            fitting = [
                folder for folder, held in self._all_folders(root) if first in held and 2 * hits(folder) > len(files)
            ]
            # Two packages may have files of one name. Then the one around the results or the working folder counts.
            narrowed = ([folder for folder in fitting if folder.is_relative_to(around)] for around in (*nearby, root))
            fitting = next(filter(None, narrowed), [])
            if len(fitting) != 1:
                return None
            best = fitting[0]
        return "/".join(best.relative_to(root).parts)


def _all_folders(root: Path) -> list[tuple[Path, set[str]]]:
    """Each with the names that it holds. None of a repository too large to search, where a match may not be unique."""
    walked = list(islice(folders.walk(root, root), _MOST_FOLDERS_SEARCHED + 1))
    if len(walked) > _MOST_FOLDERS_SEARCHED:
        return []
    return [(folder, {*listing.files, *listing.folders}) for folder, listing in walked]


def _is_relative(file: str) -> bool:
    return bool(file) and not PureWindowsPath(file).anchor
