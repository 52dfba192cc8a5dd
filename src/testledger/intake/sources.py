"""Versions of tests, taken from their source files, to tell which results are stale."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from hashlib import sha256
from pathlib import Path, PurePosixPath

from testledger import limits
from testledger.errors import LedgerError
from testledger.files import decode
from testledger.intake import folders
from testledger.model import TestResult
lazy from testledger.readers.ronsel import flow_as_written

_FILE_VERSION = "file:"
_FLOW_SUFFIXES = (".md", ".markdown")
_CLASS_SUFFIXES = frozenset({".py", ".java", ".kt", ".scala", ".groovy", ".cs", ".fs", ".vb", ".php", ".rb", ".swift"})


class SourceTree:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise LedgerError(f"The source root {root} is not a folder. Give --source-root the tests' checkout.")
        self._root = folders.real(root)
        self._found: dict[tuple[str, str], str | None] = {}
        self._versions: dict[str, str] = {}

    def stamp(self, tests: Iterable[TestResult]) -> None:
        """Give each test that has no version, and is no flow, that of its source file."""
        for test in tests:
            is_flow = any(step.source for step in test.steps)
            if test.version is None and not is_flow and (file := self.find(test.suite, test.file)):
                test.file, test.version = file, self.version(file)

    def find(self, suite: str, file: str) -> str | None:
        """The path below the root; None if there is no such file, or several that fit equally well."""
        key = (suite, file)
        if key not in self._found:
            name = suite.partition(" > ")[0]
            self._found[key] = self._by_path(file) if file else self._by_path(name) or self._by_class(name)
        return self._found[key]

    def text(self, file: str) -> str:
        return decode((self._root / file).read_bytes()).replace("\r\n", "\n").replace("\r", "\n")

    def version(self, file: str) -> str:
        if file not in self._versions:
            self._versions[file] = _FILE_VERSION + sha256(self.text(file).encode()).hexdigest()[:12]
        return self._versions[file]

    def _by_path(self, stated: str) -> str | None:
        path = PurePosixPath(stated.replace("\\", "/"))
        if not path.suffix:
            return None
        if str(path) in self._by_ending.get(path.parts, ()):
            return str(path)
        parts = path.parts[-limits.MAX_NESTING :]
        # A path may start below the root (at the runner's own folder) or above it (on another machine).
        for start in range(len(parts)):
            if files := self._by_ending.get(parts[start:]):
                fitting = [file for file in files if not start or file.count("/") == len(parts) - start - 1]
                if fitting:
                    return fitting[0] if len(fitting) == 1 else None
        return None

    def _by_class(self, name: str) -> str | None:
        parts = re.split(r"[.\\]", re.split(r"[$+(\[`]", name, maxsplit=1)[0])[-limits.MAX_NESTING :]
        if len(parts) == 1 and not re.search("(?i)test|spec", name):
            return None  # A title such as "Cart" would find the code under test.
        while parts:
            for start in range(len(parts)):
                files = self._by_ending.get((*parts[start:-1], f"{parts[-1]}.*"), [])
                # C# namespaces need not follow folders, but a module's folders must all be there.
                files = [
                    file
                    for file in files
                    if not start or parts[-1][:1].isupper() or file.count("/") == len(parts) - start - 1
                ]
                if files:
                    return files[0] if len(files) == 1 else None
            if not parts.pop()[:1].isupper():  # Only a class can be inside the file that the rest names.
                break
        return None

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[str]]:
        """Each file under every ending of its path, and a class's file under "Name.*" as well."""
        index = defaultdict(list)
        for path in folders.files_under(self._root):
            *above, name = parts = path.relative_to(self._root).parts
            file = "/".join(parts)
            for last in (name, f"{path.stem}.*") if path.suffix in _CLASS_SUFFIXES else (name,):
                for start in range(len(parts)):
                    index[(*above[start:], last)].append(file)
        return index


def current_versions(
    tests: Iterable[tuple[str, str, str, str | None]], root: Path, flow_version: Callable[[TestResult], str]
) -> dict[str, str]:
    """Today's version of each (id, suite, file, stored version) whose source is found and whose version we made."""
    sources = SourceTree(root)
    versions = {}
    for test_id, suite, file, stored in tests:
        if stored and stored.startswith(_FILE_VERSION):
            if found := sources.find(suite, file):
                versions[test_id] = sources.version(found)
        elif stored and file.lower().endswith(_FLOW_SUFFIXES) and (found := _flow_file(sources, file)):
            flow = flow_as_written(sources.text(found), file)
            flow.version = stored  # It names the lines that are left out of the digest.
            if any(step.source for step in flow.steps) and _shape(today := flow_version(flow)) == _shape(stored):
                versions[test_id] = today
    return versions


def _flow_file(sources: SourceTree, file: str) -> str | None:
    """ronsel keeps flows under flows/, and copies of them, at the same paths, in every run folder."""
    return sources.find("", f"flows/{file}") or sources.find("", file)


def _shape(version: str) -> str:
    """What all digests of one kind share, and a version that was stated in native input does not."""
    return re.sub("[0-9a-f]", "0", version)
