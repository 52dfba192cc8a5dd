"""Who owns a test: the settings first, then the repository's CODEOWNERS file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase, translate
from functools import cached_property
from pathlib import Path, PurePosixPath

lazy from codeowners import CodeOwners

from testledger.errors import LedgerError
from testledger.files import decode
from testledger.history.model import TestInfo
from testledger.model.text import one_line
from testledger.settings import Settings

_LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS", ".bitbucket/CODEOWNERS")
_MOST_NAMED = 30
# GitLab's `^[Name][2] @default`: optional or not, the approvals that it needs, and the owners of lines that name none.
_SECTION = r"\^?\[(?P<name>[^]]+)](?:\[\d*])?(?:\s+(?P<owners>.*))?"
_ENTRY = r"(?P<pattern>(?:\\.|\S)+)(?P<owners>.*)"
_COMMENT = r"(?:^|(?<!\\)\s)#.*"

type _Place = tuple[str, str, str, str | None]


class Owners:
    """Applied when reading and never stored, so that an edit of CODEOWNERS shows at once."""

    def __init__(self, settings: Settings) -> None:
        self._rules = [(rule, rule.owner) for rule in settings.modules if rule.owner]
        self._start = (settings.source_root or Path()).resolve()
        self._by_place: dict[_Place, tuple[int, tuple[str, ...]]] = {}

    def of(self, test: TestInfo) -> tuple[str, ...]:
        # All but the match of its id is the same for every test of a suite.
        place = (test.suite, test.file, test.module, test.source_folder)
        if place not in self._by_place:
            self._by_place[place] = self._of_place(test)
        position, owners = self._by_place[place]
        if position and (by_id := self._first_rule(test.id)) < position:
            return (self._rules[by_id][1],)
        return owners

    def of_all(self, tests: Iterable[TestInfo]) -> list[str]:
        """The owner of most tests first."""
        if not self._rules and not self._sections:
            return []
        return [owner for owner, _ in Counter([*self.of(test) for test in tests]).most_common()]

    def named(self, typed: str, tests: Iterable[TestInfo]) -> set[str]:
        """The owners that a user means. It is an error if none of these tests has such an owner."""
        owners = self.of_all(tests)
        if found := same_names(typed, owners):
            return found
        remedy = "Name owners in `modules` or CODEOWNERS."
        if owners:
            rest = f" and {len(owners) - _MOST_NAMED:,} more" if len(owners) > _MOST_NAMED else ""
            remedy = f"The owners are {', '.join(sorted(owners[:_MOST_NAMED]))}{rest}."
        raise LedgerError(f"No test belongs to {one_line(typed, 80)}. {remedy}")

    @cached_property
    def file(self) -> Path | None:
        """The CODEOWNERS file of the repository around the source root or the working folder."""
        folders = [self._start, *self._start.parents]
        root = next((folder for folder in folders if (folder / ".git").exists()), None)
        candidates = (folder / name for folder in ([root] if root else [self._start, Path()]) for name in _LOCATIONS)
        return next((path for path in candidates if path.is_file()), None)

    @cached_property
    def _sections(self) -> list[_Section]:
        return _sections_of(decode(self.file.read_bytes()), self.file.parent.name) if self.file else []

    @cached_property
    def _globs(self) -> re.Pattern[str]:
        """A group for each rule, and a last one that matches anything."""
        return re.compile("|".join([*(f"({translate(rule.match)})" for rule, _ in self._rules), "()"]))

    def _first_rule(self, text: str) -> int:
        """The position of the first rule whose glob matches, else the number of rules."""
        found = self._globs.match(text)
        assert found and found.lastindex
        return found.lastindex - 1

    def _of_place(self, test: TestInfo) -> tuple[int, tuple[str, ...]]:
        """The first rule that fits the test's file, suite or module, and the owners unless an earlier fits its id."""
        paths = list(_paths(test))
        texts = filter(None, [test.file.replace("\\", "/"), test.suite, *paths])
        position = min(map(self._first_rule, texts), default=len(self._rules))
        for at, (rule, owner) in enumerate(self._rules):
            # A rule without a name may also give a module's name as its pattern.
            if at == position or (test.module == rule.name if rule.name else fnmatchcase(test.module, rule.match)):
                return at, (owner,)
        # A section that gives the whole repository an owner says least about a test, so its owners come last.
        found = sorted((section.owners_of(paths) for section in self._sections), key=lambda each: each[0] == "*")
        return position, tuple(dict.fromkeys([*owners for _, owners in found]))


class _Section:
    """GitLab applies each section of a file by itself. The lines before the first, or a file without any, are one."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = CodeOwners("\n".join(entry for entry in entries if not entry.startswith("!")))
        self._excluded = CodeOwners("\n".join(entry[1:] for entry in entries if entry.startswith("!")))

    def owners_of(self, paths: Sequence[str]) -> tuple[str | None, list[str]]:
        """The pattern and the owners of the last line that matches."""
        lines = [self._entries.matching_line(path) for path in paths if not self._excluded.matching_line(path)[1]]
        if not lines:
            return None, []
        owners, _, pattern, _ = max(lines, key=lambda line: line[1] or 0)
        return pattern, [name for _, name in owners]


def same_names(typed: str, owners: Iterable[str]) -> set[str]:
    """In any case, and with or without the @, which is awkward to type in a shell or a YAML file."""
    return {name for name in owners if name.casefold().lstrip("@") == typed.casefold().lstrip("@")}


def _sections_of(text: str, folder: str) -> list[_Section]:
    """The library matches paths. It knows neither sections with owners of their own, nor exclusions, nor comments."""
    lines = [line for written in text.splitlines() if (line := re.sub(_COMMENT, "", written).strip())]
    is_gitlab = folder == ".gitlab" or (folder != ".github" and any(re.fullmatch(_SECTION, line) for line in lines))
    entries: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}  # Hosts ignore the case of an owner's name.
    section, default_owners = "", ""
    for line in lines:
        if is_gitlab and (heading := re.fullmatch(_SECTION, line)):
            section, default_owners = heading["name"].strip().casefold(), heading["owners"] or ""
        elif (entry := re.match(_ENTRY, line)) and (pattern := _pattern(entry["pattern"], is_gitlab)):
            names = (entry["owners"].strip() or default_owners).split()
            owners = [spellings.setdefault(name.casefold(), name) for name in names]
            entries.setdefault(section, []).append(" ".join([pattern, *owners]))
    return list(map(_Section, entries.values()))


def _pattern(written: str, is_gitlab: bool) -> str:
    """As the library must be given it to match as the host does. Hosts skip a line that is not valid, as this does."""
    pattern = written.removeprefix("!")
    exclusion = "!" if pattern != written else ""
    if not is_gitlab:
        # GitHub has neither exclusions nor character ranges, and a folder such as [id] is common in web projects.
        return "" if exclusion else re.sub(r"(?<!\\)[][]", r"\\\g<0>", pattern)
    # On GitLab a path that does not begin with a slash matches at any depth.
    if "/" in pattern.rstrip("/") and not pattern.startswith(("/", "**/")):
        pattern = f"**/{pattern}"
    try:
        CodeOwners(pattern)
    except ValueError, re.PatternError:
        return ""
    return pattern and exclusion + pattern


def _paths(test: TestInfo) -> Iterator[str]:
    """Where the test's file is in the repository or, if the results name none, where its suite suggests."""
    if test.file:
        guesses = [test.file.replace("\\", "/")]
    elif "/" in test.suite:
        # A path, or the import path of a Go package.
        path = test.suite.partition(" > ")[0]
        parts = path.split("/")
        guesses = ["/".join([*parts[3:], "_test.go"]) if "." in parts[0].strip(".") else path]
    else:
        parts = test.suite.split(".")
        packages = next((at for at, part in enumerate(parts) if part[:1].isupper()), len(parts))
        guesses = [f"{'/'.join(parts[:packages])}.py"] if packages else []
        if 0 < packages < len(parts):
            path = "/".join(parts[: packages + 1])
            guesses += [f"src/test/java/{path}.java", f"src/test/kotlin/{path}.kt"]
    for guess in guesses:
        yield str(PurePosixPath(test.source_folder or "", guess))
