"""Bodies, parameters and compared values as readable text, and the difference between two of them."""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple
lazy import json
lazy from difflib import SequenceMatcher

import msgspec

from testledger.model import Json
from testledger.model.text import plain

CONTEXT_LINES = 3
CONTEXT_CHARACTERS = 300
MOST_DIFF_LINES = 2000
# difflib is quadratic; past this the changed middle is shown as one block.
MOST_LINES_TO_ALIGN = 400
# How JUnit, NUnit, xUnit, Jest, Playwright and RSpec word a failed comparison.
_COMPARISON = (
    r"(?i)\bexpected: ?<(.{0,2000}?)> ?but was: ?<(.{0,2000})>"
    r"|(?m:^[ \t]*expected(?: string| value)?:[ \t]+(.{1,2000})\n"
    r"[ \t]*(?:received(?: string| value)?|actual|but was|got):[ \t]+(.{1,2000})$)"
)
# Such as Jest's "not 3" and "> 3", and xUnit's "Not 3".
_CONDITION = r"(?i)not |[<>]=? "
_STARTS_WITH_WORDS = r"[A-Za-z]++ (?![{\[(])"
# Unicode has a picture for each control character. Line feeds and tabs show themselves.
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\n\t"} | {0x7F: 0x2421}
_INVISIBLE = "[\x80-\xa0\xad\u200b\u200e\u200f\u2028-\u202f\u2060-\u2069\ufeff]"


class DiffLine(NamedTuple):
    side: str  # "expected", "actual", "same", or "gap" for lines left out.
    before: str
    changed: str = ""
    after: str = ""


def as_text(value: Json) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode()


def as_lines(value: Json) -> str:
    """Like `as_text`, but a list of texts has one on each line, without quotes."""
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return as_text(value)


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
    found = re.search(_COMPARISON, plain(message[:10_000])) if "xpected" in message else None
    if not found:
        return []
    expected, actual = found.group(1, 2) if found[1] is not None else found.group(3, 4)
    # NUnit's "greater than 3" and Dart's "contains 'a'" have words where the actual value has none.
    is_described = re.match(_STARTS_WITH_WORDS, expected) and not re.match(r"[A-Za-z]", actual)
    if re.match(_CONDITION, expected) or (is_described and found[1] is None):
        return []
    is_several = "but was:" in actual  # Several failures on one line.
    return [] if is_several or _goes_on(expected) or _goes_on(actual) else diff(expected, actual)


def _goes_on(value: str) -> bool:
    """Whether this is only the first line of a value."""
    unquoted = re.sub(r'"(?:[^"\\]|\\.)*+"', "", value)
    is_open = unquoted.startswith('"') or unquoted.endswith(("[", "{", "(", ","))
    return is_open or value.endswith("\\n'")  # Dart starts a new line after each line break in a string.


def diff(expected: Json, actual: Json) -> list[DiffLine]:
    """Empty if the values look the same, as they do when only a masked part differed."""
    if expected is None or actual is None:
        # A side that the runner did not record cannot be told from null, so neither is claimed.
        old, new = (["(null or missing)"] if value is None else _lines(value) for value in (expected, actual))
        return [] if old == new else _capped(_replaced(old, new))
    old, new = _lines(expected), _lines(actual)
    if old == new:
        if isinstance(expected, str) == isinstance(actual, str):
            return []
        # They differ only in type, which quotes make visible.
        old, new = ([json.dumps(value)] if isinstance(value, str) else _lines(value) for value in (expected, actual))
    if old[-1] == new[-1] == "" and min(len(old), len(new)) > 1:
        old, new = old[:-1], new[:-1]
    elif (old[-1] == "") != (new[-1] == ""):
        old, new = _with_visible_end(old), _with_visible_end(new)
    head, tail = _equal_ends(old, new)
    middle = _aligned(old[head : len(old) - tail], new[head : len(new) - tail])
    return _capped([*_unchanged(old[:head]), *middle, *_unchanged(old[len(old) - tail :])])


def _lines(value: Json) -> list[str]:
    """Keys are sorted, since their order is no difference. Unlike msgspec, `json` keeps NaN apart from null."""
    text = value
    if not isinstance(value, str):
        # Without commas, a key that is added at the end does not also change the line before it.
        text = json.dumps(_sorted(value), indent=2, separators=("", ": "), ensure_ascii=False, default=str)
    return re.sub(_INVISIBLE, lambda found: f"\\u{ord(found[0]):04x}", text.translate(_CONTROL_PICTURES)).split("\n")


def _sorted(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return list(map(_sorted, value)) if isinstance(value, list | tuple) else value


def _with_visible_end(lines: list[str]) -> list[str]:
    return [*lines[:-2], f"{lines[-2]}␊"] if len(lines) > 1 and not lines[-1] else lines


def _capped(lines: list[DiffLine]) -> list[DiffLine]:
    hidden = len(lines) - MOST_DIFF_LINES
    if hidden <= 0:
        return lines
    half = MOST_DIFF_LINES // 2
    return [*lines[:half], DiffLine("gap", f"{hidden:,} more lines of this difference"), *lines[-half:]]


def _aligned(old: list[str], new: list[str]) -> list[DiffLine]:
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
    before, changed, after = line[:head], line[head : len(line) - tail], line[len(line) - tail :]
    if len(before) > CONTEXT_CHARACTERS:
        before = f"…{before[-CONTEXT_CHARACTERS:]}"
    if len(after) > CONTEXT_CHARACTERS:
        after = f"{after[:CONTEXT_CHARACTERS]}…"
    return DiffLine(side, before, changed, after)


def _equal_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    head = sum(takewhile(bool, map(eq, one, other, strict=False)))
    return head, sum(takewhile(bool, map(eq, one[head:][::-1], other[head:][::-1], strict=False)))
