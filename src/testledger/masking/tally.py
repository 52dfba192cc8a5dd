"""How many values were masked in a run, where and by which rule."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from testledger.masking.fields import facts_in
from testledger.model import Run, RunInfo, TestResult
from testledger.model.wording import count


class Tally:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.masks: Counter[tuple[int | None, str, str]] = Counter()
        self.shortened = 0

    def add(self, owner: Struct, field: str, rules: Iterable[str]) -> None:
        part = field if isinstance(owner, Run | RunInfo | TestResult) else f"{type(owner).__name__.lower()} {field}"
        self.masks.update((self.test_of(owner), part, rule) for rule in rules)

    def test_of(self, fact: Struct) -> int | None:
        """The position of the test that a fact belongs to."""
        if isinstance(fact, Run | RunInfo):
            return None
        return (self._tests if isinstance(fact, TestResult) else self._parts).get(id(fact))

    def sentences(self) -> Iterator[str]:
        # A test goes by its number, since its name may hold a secret that no rule knew.
        for (test, part, rule), number in self.masks.items():
            place = f"the run's {part}" if test is None else f"test {test + 1}, {part}"
            yield f"Masked {count(number, 'value')} in {place} (rule: {rule})."

    @cached_property
    def _tests(self) -> dict[int, int]:
        return {id(test): position for position, test in enumerate(self._run.tests)}

    @cached_property
    def _parts(self) -> dict[int, int]:
        return {id(fact): position for position, test in enumerate(self._run.tests) for fact in facts_in(test)}
