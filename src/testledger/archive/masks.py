"""Comparing and merging copies of a text that were masked under different rules."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from testledger.archive.layout import Note
from testledger.model import MASK, Run

_SHORTEST_VALUE = 6


def may_be_equal(one: str, other: str) -> bool:
    """Whether one text could have given both."""
    if MASK in one and MASK in other:
        ours, theirs = one.split(MASK), other.split(MASK)
        same_head = ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])
        return same_head and (ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1]))
    return _hidden_in(one, other) is not None or _hidden_in(other, one) is not None


def hide_as_both(ours: Any, theirs: Any) -> Any:
    """`ours`, less whatever `theirs`, another copy of the same facts, has masked."""
    if ours is None or ours == theirs:
        return ours
    if theirs == MASK:
        return MASK
    if type(ours) is not type(theirs):
        return ours
    if type(ours) is str:
        return _common_text(ours, theirs) if MASK in theirs else ours
    if isinstance(ours, Struct):
        return type(ours)(*map(hide_as_both, astuple(ours), astuple(theirs), strict=False))
    if isinstance(ours, dict):
        if len(ours) == len(theirs):
            return dict(map(hide_as_both, ours.items(), theirs.items(), strict=False))
        # Masking made keys equal on one side, so only entries that both have can be trusted.
        return {key: hide_as_both(value, theirs[key]) for key, value in ours.items() if key in theirs}
    if isinstance(ours, list | tuple) and len(ours) == len(theirs):
        return type(ours)(map(hide_as_both, ours, theirs, strict=False))
    return ours


def values_hidden(remasked: Run, other: Run) -> set[str]:
    """What `other`, an earlier revision or another attempt at the same tests, shows where `remasked` has masks."""
    by_id = {test.id: test for test in other.tests}
    pairs = [(test, by_id[test.id]) for test in remasked.tests if test.id in by_id]
    pairs += [
        (ours, theirs)
        for ours, theirs in zip(remasked.tests, other.tests, strict=False)
        if ours.id not in by_id and may_be_equal(ours.id, theirs.id)
    ]
    found = {
        value
        for ours, theirs in (*pairs, *zip(astuple(remasked), astuple(other), strict=True))
        if ours is not remasked.tests
        for value in _hidden_values(ours, theirs)
    }
    return {value for value in found if len(value) >= _SHORTEST_VALUE and MASK not in value}


def without_values(facts: Any, values: Sequence[str]) -> Any:
    if type(facts) is str:
        for value in values:
            facts = facts.replace(value, MASK)
    elif isinstance(facts, Struct):
        return type(facts)(*without_values(astuple(facts), values))
    elif isinstance(facts, dict):
        return dict(without_values(list(facts.items()), values))
    elif isinstance(facts, list | tuple):
        return type(facts)(without_values(item, values) for item in facts)
    return facts


def distinct_notes(notes: Iterable[Note]) -> list[Note]:
    """Oldest first. Copies of one upload that were masked differently become one, which hides what any of them does."""
    distinct: list[Note] = []
    for _, same_time in groupby(sorted(notes, key=_note_order), key=lambda note: _note_order(note)[:3]):
        first = len(distinct)
        for note in same_time:
            copy = next((at for at in range(first, len(distinct)) if is_same_upload(distinct[at], note)), None)
            if copy is None:
                distinct.append(note)
            else:
                distinct[copy] = hide_as_both(distinct[copy], note)
    return distinct


def is_same_upload(one: Note, other: Note) -> bool:
    ours, theirs = one.upload, other.upload
    return (
        (one.part, ours.at, ours.target) == (other.part, theirs.at, theirs.target)
        and may_be_equal(ours.covers, theirs.covers)
        and may_be_equal(ours.path, theirs.path)
        and may_be_equal(ours.url, theirs.url)
    )


def _note_order(note: Note) -> tuple[object, ...]:
    upload = note.upload
    texts = (upload.covers, upload.path, upload.url)
    return (upload.at, upload.target, note.part, MASK not in "".join(texts), *texts)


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
    """Only what both show."""
    if _hides_more(ours, theirs):
        return ours
    if _hides_more(theirs, ours):
        return theirs
    for separator in "\n ":
        if 0 < ours.count(separator) == theirs.count(separator):
            return separator.join(map(_common_text, ours.split(separator), theirs.split(separator), strict=False))
    head = _common_start(ours.partition(MASK)[0], theirs.partition(MASK)[0])
    tail = _common_start(ours.rpartition(MASK)[2][::-1], theirs.rpartition(MASK)[2][::-1])
    return head + MASK + tail[::-1]


def _common_start(one: str, other: str) -> str:
    return "".join(pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _hides_more(one: str, other: str) -> bool:
    return _hidden_in(one, other) is not None
