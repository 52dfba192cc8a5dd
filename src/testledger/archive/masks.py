"""Comparing and merging copies of a text that were masked under different rules."""

from collections.abc import Iterator
from os.path import commonprefix
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from testledger.model import MASK, Run

Value = TypeVar("Value")
_SHORTEST_HUNTED = 6


def may_be_equal(one: str, other: str) -> bool:
    """Whether one text could have given both."""
    if MASK in one and MASK in other:
        ours, theirs = one.split(MASK), other.split(MASK)
        same_head = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
        return same_head and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
    return _hidden_in(one, other) is not None or _hidden_in(other, one) is not None


def hide_as_both(ours: Value, theirs: Any) -> Value:
    """`ours`, less whatever `theirs`, another copy of the same facts, has masked."""
    merged: Any = ours
    if ours == theirs:
        return ours
    if theirs == MASK and ours is not None:
        merged = MASK
    elif type(ours) is not type(theirs):
        pass
    elif type(ours) is str:
        merged = _common_text(ours, theirs)
    elif isinstance(ours, Struct):
        merged = type(ours)(*map(hide_as_both, astuple(ours), astuple(theirs)))
    elif isinstance(ours, dict) and len(ours) == len(theirs):
        merged = dict(map(hide_as_both, ours.items(), theirs.items()))
    elif isinstance(ours, list | tuple) and len(ours) == len(theirs):
        merged = type(ours)(map(hide_as_both, ours, theirs))
    return merged  # type: ignore[no-any-return]


def values_hidden(remasked: Run, other: Run) -> set[str]:
    """What `other`, an earlier revision or another go at the same tests, shows where `remasked` has masks."""
    by_id = {test.id: test for test in other.tests}
    by_position = dict(enumerate(other.tests))
    pairs = [(test, by_id.get(test.id) or by_position.get(at)) for at, test in enumerate(remasked.tests)]
    found = {
        value
        for ours, theirs in (*pairs, *zip(astuple(remasked), astuple(other), strict=True))
        if ours is not remasked.tests
        for value in _hidden_values(ours, theirs)
    }
    return {value for value in found if len(value) >= _SHORTEST_HUNTED and MASK not in value}


def without_values(facts: Value, values: set[str]) -> Value:
    longest_first = sorted(values, key=lambda value: (-len(value), value))

    def clean(item: Any) -> Any:
        if type(item) is str:
            for value in longest_first:
                item = item.replace(value, MASK)
        elif isinstance(item, Struct):
            return type(item)(*map(clean, astuple(item)))
        elif isinstance(item, dict):
            return dict(map(clean, item.items()))
        elif isinstance(item, list | tuple):
            return type(item)(map(clean, item))
        return item

    return clean(facts) if values else facts  # type: ignore[no-any-return]


def _hidden_values(masked: Any, other: Any) -> Iterator[str]:
    if type(masked) is not type(other) or masked == other:
        return
    if type(masked) is str:
        if MASK in masked:
            whole = _hidden_in(masked, other)
            lines = zip(masked.split("\n"), other.split("\n"), strict=False)
            yield from whole or (value for pair in lines for value in _hidden_in(*pair) or ())
    elif isinstance(masked, Struct):
        yield from _hidden_values(astuple(masked), astuple(other))
    elif isinstance(masked, dict):
        for key, value in masked.items():
            yield from _hidden_values(value, other.get(key))
    elif isinstance(masked, list | tuple):
        for pair in zip(masked, other, strict=False):
            yield from _hidden_values(*pair)


def _hidden_in(masked: str, other: str) -> list[str] | None:
    """The pieces of `other` that the masks stand for, or None if the rest differs."""
    head, *pieces = masked.split(MASK)
    if not pieces:
        return [] if masked == other else None
    tail = pieces.pop()
    position, end = len(head), len(other) - len(tail)
    if position > end or not other.startswith(head) or not other.endswith(tail):
        return None
    hidden = []
    for piece in pieces:
        found = other.find(piece, position, end)
        if found < 0:
            return None
        hidden.append(other[position:found])
        position = found + len(piece)
    return [*hidden, other[position:end]]


def _common_text(ours: str, theirs: str) -> str:
    if ours == theirs or MASK not in theirs or _hides_more(ours, theirs):
        return ours
    if _hides_more(theirs, ours):
        return theirs
    for separator in "\n ":
        if 0 < ours.count(separator) == theirs.count(separator):
            return separator.join(map(_common_text, ours.split(separator), theirs.split(separator)))
    head = commonprefix([ours.partition(MASK)[0], theirs.partition(MASK)[0]])  # noqa: RUF071
    tail = commonprefix([ours.rpartition(MASK)[2][::-1], theirs.rpartition(MASK)[2][::-1]])  # noqa: RUF071
    return head + MASK + tail[::-1]


def _hides_more(one: str, other: str) -> bool:
    return _hidden_in(one, other) is not None
