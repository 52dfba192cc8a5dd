"""Rows of marks: a string with one letter for each test, by its number, so that whole runs are compared at once."""

import re
from collections.abc import Iterable, Sequence
from operator import attrgetter, itemgetter

from testledger.history.model import PASSES, Mark, Marks
from testledger.model import Status, TestResult, Totals

type TestSet = int
"""Bit n is set if test n belongs to it."""

CHECKED = PASSES + Mark.FAILED + Mark.UNVERIFIABLE
"""Skipped tests are not among these, since many runners report the tests that a filter left out as skipped."""
PRESENT = CHECKED + Mark.SKIPPED + Mark.NOT_RUN

_MARK_OF = {
    Status.PASSED: Mark.PASSED,
    Status.FAILED: Mark.FAILED,
    Status.ERROR: Mark.FAILED,
    Status.SKIPPED: Mark.SKIPPED,
    Status.UNVERIFIABLE: Mark.UNVERIFIABLE,
    Status.NOT_RUN: Mark.NOT_RUN,
}
_ALL = "".join(Mark)
_RANKS = "0123456789"[: len(_ALL)]


def marks_of(tests: Sequence[TestResult]) -> Marks:
    """In the tests' own order, and without regard to retries."""
    return "".join(map(_MARK_OF.__getitem__, map(attrgetter("status"), tests)))


def row_of(marks: Marks, numbers: Sequence[int]) -> Marks:
    if isinstance(numbers, range):
        return Mark.ABSENT * numbers.start + marks
    return with_marks("", zip(numbers, marks, strict=True), max(numbers, default=-1) + 1)


def with_marks(row: Marks, changes: Iterable[tuple[int, str]], width: int = 0) -> Marks:
    cells = list(row.ljust(width, Mark.ABSENT))
    for number, mark in changes:
        cells[number] = mark
    return "".join(cells)


def mark_in(row: Marks, number: int) -> str:
    return row[number] if number < len(row) else Mark.ABSENT


def numbers_with(row: Marks, wanted: str) -> list[int]:
    return [found.start() for found in re.finditer(f"[{re.escape(wanted)}]", row)]


def tests_with(row: Marks, wanted: str = PRESENT) -> TestSet:
    bits = row.translate(str.maketrans(_ALL, "".join("01"[mark in wanted] for mark in _ALL)))
    return int(bits[::-1] or "0", 2)


def members(tests: TestSet) -> list[int]:
    return numbers_with(f"{tests:b}"[::-1], "1")


def worst(rows: Iterable[Marks]) -> Marks:
    """Each test's worst mark in any of the rows."""
    distinct = set(rows)
    if len(distinct) < 2:
        return next(iter(distinct), "")
    width = max(map(len, distinct))
    ranked = [row.ljust(width, Mark.ABSENT).translate(str.maketrans(_ALL, _RANKS)) for row in distinct]
    return "".join(map(max, zip(*ranked, strict=True))).translate(str.maketrans(_RANKS, _ALL))


def trails(rows: Sequence[Marks], numbers: Sequence[int]) -> list[Marks]:
    """For each of these tests, its mark in each row."""
    if not rows or not numbers:
        return [""] * len(numbers)
    width, pick = max(numbers) + 1, itemgetter(*numbers)
    picked = "".join("".join(pick(row.ljust(width, Mark.ABSENT))) for row in rows)
    return [picked[at :: len(numbers)] for at in range(len(numbers))]


def totals_of(row: Marks) -> Totals:
    return Totals(
        total=len(row) - row.count(Mark.ABSENT),
        passed=row.count(Mark.PASSED) + row.count(Mark.RETRIED),
        failed=row.count(Mark.FAILED),
        skipped=row.count(Mark.SKIPPED),
        unverifiable=row.count(Mark.UNVERIFIABLE),
        not_run=row.count(Mark.NOT_RUN),
        flaky=row.count(Mark.RETRIED),
    )
