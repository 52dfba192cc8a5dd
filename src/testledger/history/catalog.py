"""Which test a result belongs to. A test keeps its number when its file moves or its name changes by itself."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from operator import attrgetter

from msgspec import Struct

from testledger.history.model import TestInfo, grouped
from testledger.model import Run, TestResult
lazy from testledger.readers.parsing.names import stable_label

type Named = TestResult | TestInfo
type Known = tuple[int, TestInfo]

# Readers take out of a name only what can never tell two tests apart. These may, so they are ignored only when one
# name vanishes as another appears: dates and times, versions, ports, hashes and temporary folders.
_VOLATILE = (
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d[\d:.]*)?|\b\d\d:\d\d:\d\d[\d.]*|\b1\d{9}(?:\d{3})?\b"
    r"|\d+(?:[._]\d+){2,}|(?<=[a-z]):\d+\b|\b[Ll]ine:? ?\d+|\b[0-9a-f]{16,}\b|\btmp\w{6,8}\b|pytest-\d+"
)
_WORD = re.compile(r"[A-Z]?[a-z]+")
_LONG_NAME = 4  # Words.


class Catalog(Struct, dict=True):
    """Every test ever seen. A test's number is its place in `tests`."""

    tests: list[TestInfo] = []
    aliases: dict[str, int] = {}  # The other ids that tests have had.

    @cached_property
    def numbers(self) -> dict[str, int]:
        """By id."""
        return self.aliases | {test.id: number for number, test in enumerate(self.tests)}

    def number(
        self,
        run: Run,
        modules: Mapping[str, Sequence[TestResult]],
        vanished: Callable[[], Iterable[int]],
        rename: bool,
    ) -> Sequence[int]:
        """The number of each of the run's tests.

        An unknown id may be one of the `vanished` tests under a new name. With `rename`, the test is from now on
        shown under that name; only the default branch decides what all see.
        """
        ids = list(map(attrgetter("id"), run.tests))
        # Nearly every run has only known tests, and most have them in the order in which they were first seen.
        first = self.numbers.get(ids[0], 0) if ids else 0
        if ids == list(map(attrgetter("id"), self.tests[first : first + len(ids)])):
            return range(first, first + len(ids))
        if (known := self._known(ids)) is not None:
            return known

        strangers = [test for test in run.tests if test.id not in self.numbers or test.id in self.aliases]
        module_of = {test.id: name for name, tests in modules.items() for test in tests}
        unknown = [test for test in strangers if test.id not in self.numbers]
        moved = self._match(unknown, list(vanished()), run.tests) if unknown and self.tests else {}
        present, claimed, known_before = set(ids), set[int](), len(self.tests)
        for test in strangers:
            info = _info(test, module_of[test.id], run)
            number = moved.get(test.id, self.numbers.get(test.id))
            # Two names in one run are two tests, whatever was assumed before.
            if number is None or number in claimed or self.tests[number].id in present:
                number = len(self.tests)
                self.tests.append(info)
                self.aliases.pop(test.id, None)
            elif rename:
                self._rename(number, info)
            else:
                self.aliases[test.id] = number
            if number < known_before:  # A new test's id is among those present.
                claimed.add(number)
            self.numbers[test.id] = number
        return list(map(self.numbers.__getitem__, ids))

    def _known(self, ids: list[str]) -> list[int] | None:
        """Their numbers, if each is the id under which a test is shown now."""
        try:
            numbers = list(map(self.numbers.__getitem__, ids))
        except KeyError:
            return None
        return numbers if ids == list(map(attrgetter("id"), map(self.tests.__getitem__, numbers))) else None

    def _rename(self, number: int, info: TestInfo) -> None:
        old = self.tests[number].id
        self.aliases.pop(info.id, None)
        self.tests[number] = info
        # A name that changes in every run would fill the catalog with aliases.
        if _stable(old) == _stable(info.id):
            del self.numbers[old]
        else:
            self.aliases[old] = number

    def _match(self, unknown: list[TestResult], vanished: list[int], run: Sequence[TestResult]) -> dict[str, int]:
        """The number that each unknown id had before, where a vanished test fits it and no other."""
        if not vanished:
            return {}
        unknown_ids = {test.id for test in unknown}
        standing = {test.suite for test in run if test.id not in unknown_ids}
        moved: dict[str, int] = {}
        for key, is_move in _KEYS:
            taken = set(moved.values())
            known = ((number, self.tests[number]) for number in vanished if number not in taken)
            strangers = ((key(test), test) for test in unknown if test.id not in moved)
            pairs = list(_pairs(((key(each[1]), each) for each in known), strangers))
            routes = Counter((old.suite, test.suite) for (_, old), test in pairs)
            for (number, old), test in pairs:
                # One short name in two files that both go on may be chance; a whole file or several names are not.
                route = (old.suite, test.suite)
                is_plain = (
                    routes[route] > 1 or standing.isdisjoint(route) or len(_WORD.findall(test.name)) >= _LONG_NAME
                )
                if is_plain if is_move else _is_same_variant(old, test):
                    moved[test.id] = number
        return moved


def _info(test: TestResult, module: str, run: Run) -> TestInfo:
    place = (test.suite, test.file, module)
    return TestInfo(test.id, test.name, test.variant, *place, test.load_error, run.info.source_folder)


@lru_cache(maxsize=10_000)
def _stable(text: str) -> str:
    """Stored runs may hold names from before the readers learnt to take something out."""
    return re.sub(_VOLATILE, "", stable_label(text))


def _is_same_variant(old: Named, new: Named) -> bool:
    """A test that gains or loses a variant stays the same, but Firefox's is not Chrome's."""
    return not old.variant or not new.variant or _stable(old.variant) == _stable(new.variant)


def _pairs(
    before: Iterable[tuple[Hashable, Known]], after: Iterable[tuple[Hashable, TestResult]]
) -> Iterator[tuple[Known, TestResult]]:
    """Each test with the one vanished test that has its key."""
    olds, news = grouped(before), grouped(after)
    for key, new in news.items():
        old = olds.get(key, [])
        # Tests that only their order told apart can only be followed by their order.
        were_alike = len({(test.suite, test.name, test.variant) for _, test in old}) == 1
        if were_alike and len(old) == len(new):
            yield from zip(old, new, strict=True)


def _last_level(suite: str) -> str:
    return re.split(r"[./\\:]| > ", suite)[-1]


# From the strictest to the loosest, each with whether it lets the suite differ.
_KEYS: tuple[tuple[Callable[[Named], Hashable], bool], ...] = (
    (lambda test: (_stable(test.suite), _stable(test.name), _stable(test.variant)), False),
    (lambda test: (_stable(test.suite), _stable(test.name)), False),
    (lambda test: (_last_level(test.suite), test.name, test.variant), True),
    (lambda test: (test.name, test.variant), True),
)
