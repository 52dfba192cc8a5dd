"""Seeing through colour codes and escapes, and tracing what is found back to the text as written."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence

from testledger.masking.finds import Find
from testledger.masking.patterns import reader, searcher

# Reports that cannot hold the escape character spell it out, or leave a replacement character.
COLOUR = rb"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|#x1[bB]|&#27;|&#x1[bB];|\^\[|\xef\xbf\xbd|\xe2\x90\x9b)\[[0-9;:]*[mK]"
ESCAPE = rb"""\\["'\\/nrt]|(?:\\u00|%)[0-7][0-9a-fA-F]|&(?:quot|apos|lt|gt|amp|#0?\d\d|#x[2-7][0-9a-fA-F]);"""
_NAMED = {
    **{b"\\n": b"\n", b"\\r": b"\r", b"\\t": b"\t"},
    **{b"&quot;": b'"', b"&apos;": b"'", b"&lt;": b"<", b"&gt;": b">", b"&amp;": b"&"},
}

Search = Callable[[bytes], list[Find]]


def without_colour(data: bytes) -> bytes:
    return reader(COLOUR).sub(b"", data) if searcher(COLOUR).search(data) else data


def colours_in(data: bytes) -> bytes:
    return b"".join(reader(COLOUR).findall(data)) if b"[" in data else b""


def through_colour(data: bytes, search: Search) -> list[Find]:
    plain = without_colour(data)
    finds = search(plain)
    return list(traced_back(finds, _spans(COLOUR, data), 0)) if finds and plain is not data else finds


def unescaped(data: bytes) -> bytes:
    """Undo one level of backslash, percent and XML escapes."""
    return reader(ESCAPE).sub(lambda escape: _character(escape[0]), data)


def through_escapes(data: bytes, search: Search) -> list[Find]:
    plain = unescaped(data)
    finds = search(plain) if plain != data else []
    return list(traced_back(finds, _spans(ESCAPE, data), 1)) if finds else []


def _character(escape: bytes) -> bytes:
    if escape in _NAMED:
        return _NAMED[escape]
    if len(escape) == 2:
        return escape[1:]
    digits = escape.strip(b"\\u%&#x;")
    return bytes([int(digits, 10 if escape.startswith(b"&") and b"x" not in escape else 16) & 0x7F])


def _spans(pattern: bytes, data: bytes) -> Iterator[tuple[int, int]]:
    return (match.span() for match in reader(pattern).finditer(data))


def traced_back(finds: Sequence[Find], replaced: Iterable[tuple[int, int]], width: int) -> Iterator[Find]:
    """Move finds from a text in which each replaced span became `width` bytes."""
    places: list[int] = []
    shifts = [0]
    for start, end in replaced:
        places.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start - width)
    for start, end, rule, secret in finds:
        before_start = bisect_right(places, start - width)
        yield Find(start + shifts[before_start], end + shifts[bisect_left(places, end)], rule, secret)
