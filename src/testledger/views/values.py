"""Bodies, parameters and compared values as readable text, and the difference between two of them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

import msgspec

from testledger.model import Json
from testledger.model.text import plain

CONTEXT_LINES = 3
# difflib is quadratic; past this the changed middle is shown as one block.
MOST_LINES_TO_ALIGN = 400
# How JUnit, NUnit, xUnit, Jest, Playwright and RSpec word a failed comparison.
_COMPARISON = re.compile(
    r"(?i)\bexpected: ?<(.{0,2000}?)> ?but was: ?<(.{0,2000})>"
    r"|(?m:^[ \t]*expected(?: string| value)?:[ \t]+(.{1,2000})\n"
    r"[ \t]*(?:received(?: string| value)?|actual|but was|got):[ \t]+(.{1,2000})$)"
)


class DiffLine(NamedTuple):
    side: str  # "expected", "actual", "same", or "gap" for lines left out.
    before: str
    changed: str = ""
    after: str = ""


def as_text(value: Json) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def as_body(value: Json) -> str:
    """Like `as_text`, but text that holds JSON is indented too."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return msgspec.json.format(value, indent=2)
        except msgspec.DecodeError, RecursionError:
            return value
    return as_text(value)


def diff_in_message(message: str) -> list[DiffLine]:
    """For formats that give the two values only inside the message."""
    found = _COMPARISON.search(plain(message[:10_000])) if "xpected" in message else None
    return diff(*(found.group(1, 2) if found[1] is not None else found.group(3, 4))) if found else []


def diff(expected: Json, actual: Json) -> list[DiffLine]:
    if expected is None and actual is None:
        return []
    if isinstance(expected, str) != isinstance(actual, str) and as_text(expected) == as_text(actual):
        # They differ only in type, which quotes make visible.
        expected, actual = (msgspec.json.encode(value).decode() for value in (expected, actual))
    trailing = "\n" if all(str(value).endswith("\n") for value in (expected, actual)) else ""
    old, new = (
        ["(nothing)"] if value is None else plain(as_text(value)).removesuffix(trailing).split("\n")
        for value in (expected, actual)
    )
    if old == new or len(old) == len(new) == 1:
        return _replaced(old, new)
    head, tail = _equal_ends(old, new)
    middle = _aligned(old[head : len(old) - tail], new[head : len(new) - tail])
    return [*_unchanged(old[:head]), *middle, *_unchanged(old[len(old) - tail :])]


def _aligned(old: list[str], new: list[str]) -> list[DiffLine]:
    from difflib import SequenceMatcher

    if max(len(old), len(new)) > MOST_LINES_TO_ALIGN:
        return _replaced(old, new)
    lines = []
    for action, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        taken = old[old_from:old_to]
        lines += _unchanged(taken) if action == "equal" else _replaced(taken, new[new_from:new_to])
    return lines


def _unchanged(lines: list[str]) -> list[DiffLine]:
    hidden = len(lines) - 2 * CONTEXT_LINES
    if hidden < 2:
        return [DiffLine("same", line) for line in lines]
    gap = DiffLine("gap", f"{hidden:,} equal lines")
    return [*_unchanged(lines[:CONTEXT_LINES]), gap, *_unchanged(lines[-CONTEXT_LINES:])]


def _replaced(old: list[str], new: list[str]) -> list[DiffLine]:
    if len(old) != len(new):
        return [*(DiffLine("expected", line) for line in old), *(DiffLine("actual", line) for line in new)]
    pairs = list(zip(old, new, strict=True))
    return [*(_marked("expected", a, b) for a, b in pairs), *(_marked("actual", b, a) for a, b in pairs)]


def _marked(side: str, line: str, other: str) -> DiffLine:
    head, tail = _equal_ends(line, other)
    end = len(line) - tail
    return DiffLine(side, line[:head], line[head:end], line[end:])


def _equal_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    head = sum(takewhile(bool, map(eq, one, other, strict=False)))
    return head, sum(takewhile(bool, map(eq, one[head:][::-1], other[head:][::-1], strict=False)))
