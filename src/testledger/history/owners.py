"""Who owns a test: the settings first, then the repository's CODEOWNERS file."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

lazy from codeowners import CodeOwners

from testledger.errors import LedgerError
from testledger.files import decode
from testledger.history.model import TestInfo
from testledger.history.modules import matches
from testledger.model.text import one_line
from testledger.settings import Settings

_LOCATIONS = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS", ".bitbucket/CODEOWNERS")
_MOST_NAMED = 30


class Owners:
    """Applied when reading and never stored, so that an edit of CODEOWNERS shows at once."""

    def __init__(self, settings: Settings) -> None:
        self._rules = [(rule, rule.owner) for rule in settings.modules if rule.owner]
        self._start = (settings.source_root or Path()).resolve()
        self._by_place: dict[tuple[str, str, str | None], tuple[str, ...]] = {}

    def of(self, test: TestInfo) -> tuple[str, ...]:
        for rule, owner in self._rules:
            # A rule without a name may also give a module's name as its pattern.
            in_module = test.module == rule.name if rule.name else fnmatchcase(test.module, rule.match)
            if in_module or matches(test, rule.match) or any(fnmatchcase(path, rule.match) for path in _paths(test)):
                return (owner,)
        place = (test.suite, test.file, test.source_folder)
        if self._code_owners and place not in self._by_place:
            self._by_place[place] = self._from_file(test)
        return self._by_place.get(place, ())

    def of_all(self, tests: Iterable[TestInfo]) -> list[str]:
        """The owner of most tests first."""
        if not self._rules and not self._code_owners:
            return []
        return [owner for owner, _ in Counter([*self.of(test) for test in tests]).most_common()]

    def named(self, typed: str, tests: Iterable[TestInfo]) -> set[str]:
        """The owners that a user means, in any case and with or without the @, which is awkward in a shell or YAML."""
        owners = self.of_all(tests)
        if found := {name for name in owners if name.casefold().lstrip("@") == typed.casefold().lstrip("@")}:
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
    def _code_owners(self) -> CodeOwners | None:
        return CodeOwners(decode(self.file.read_bytes())) if self.file else None

    def _from_file(self, test: TestInfo) -> tuple[str, ...]:
        assert self._code_owners
        # As in the file itself, the last line that matches wins.
        lines = [self._code_owners.matching_line(path) for path in _paths(test)]
        owners = max(lines, key=lambda line: line[1] or 0)[0] if lines else []
        return tuple(name for _, name in owners)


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
