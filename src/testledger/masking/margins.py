"""Seeing through what a log puts before every line: a time, a level, a container's name, pytest's `E`."""

from collections.abc import Iterator
from itertools import compress, count
from operator import ne

from testledger.masking import escapes
from testledger.masking.finds import Find
from testledger.masking.patterns import searcher

_WIDEST = 200
_MOST_LINES = 400
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")


def openings(key: bytes) -> bytes:
    """Matches the end of a line whose secret stands on the lines below."""
    return (
        rb"""(?:%b["']?(?:: ?[|>\[{]?[+-]?\d?| ?= ?[\[{(]|>)|(?i:name|key)["']?[:=] ?["']?[\w.\[-]*%b["'\]]*,?"""
        rb"|KEY(?: BLOCK)?-----|kind: Secret|stringData:)[ \t]*\r?\n" % (key, key)
    )


def through_margins(data: bytes, opening: bytes, search: escapes.Search) -> Iterator[Find]:
    """A margin is the words that an opening line and the next both start with, whatever their digits."""
    searched: dict[bytes, int] = {}
    at = 0
    while hit := searcher(opening).search(data, at):
        start, at = data.rfind(b"\n", 0, hit.start()) + 1, hit.end()
        margin = _shared_words(_shape(data, start, _WIDEST), _shape(data, at, _WIDEST))
        if not margin or start < searched.get(margin, 0):
            continue
        lines, end = _lines_behind(data, start, margin)
        # An opening in the second half of a full window gets a window of its own.
        searched[margin] = lines[_MOST_LINES // 2] if len(lines) == _MOST_LINES else end
        cuts = [(line, line + len(margin)) for line in lines]
        plain = b"".join(data[line + len(margin) : stop] for line, stop in zip(lines, [*lines[1:], end], strict=True))
        finds = [find._replace(start=start + find.start, end=start + find.end) for find in search(plain)]
        yield from escapes.traced_back(finds, cuts, 0)


def _shape(data: bytes, at: int, length: int) -> bytes:
    return data[at : at + length].translate(_DIGITS_ALIKE)


def _shared_words(first: bytes, second: bytes) -> bytes:
    first, second = first.partition(b"\n")[0], second.partition(b"\n")[0].rstrip() + b" "
    length = next(compress(count(), map(ne, first, second, strict=False)), len(second))
    return first[: max(0, first.rfind(b" ", 0, length), first.rfind(b"\t", 0, length))].rstrip()


def _lines_behind(data: bytes, at: int, margin: bytes) -> tuple[list[int], int]:
    """Where each line with this margin starts, and where the last ends."""
    lines: list[int] = []
    while len(lines) < _MOST_LINES and _shape(data, at, len(margin)) == margin:
        lines.append(at)
        at = data.find(b"\n", at) + 1 or len(data)
    return lines, at
