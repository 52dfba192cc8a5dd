"""Removes colour codes, escapes and log prefixes for a search, and maps its matches back to the original text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, count
from operator import ne
lazy from bisect import bisect_left, bisect_right

from testledger.masking.matches import Match
from testledger.masking.regex import compile_re, compile_re2

# Reports that cannot hold the escape character spell it out, or leave a replacement character.
_SPELLED_ESCAPE = rb"\\(?:u001[bB]|x1[bB]|033|e)|#x1[bB]|&#27;|&#x1[bB];|\^\[|\xef\xbf\xbd|\xe2\x90\x9b"
_CODE = rb"\[[0-9;:]*[mK]"
COLOUR = rb"(?:\x1b|%b)%b" % (_SPELLED_ESCAPE, _CODE)
ESCAPE = rb"""\\["'\\/nrt]|(?:\\u00|%)[0-7][0-9a-fA-F]|&(?:quot|apos|lt|gt|amp|#0?\d\d|#x[2-7][0-9a-fA-F]);"""
_NAMED = {
    **{b"\\n": b"\n", b"\\r": b"\r", b"\\t": b"\t"},
    **{b"&quot;": b'"', b"&apos;": b"'", b"&lt;": b"<", b"&gt;": b">", b"&amp;": b"&"},
}

type Search = Callable[[bytes], list[Match]]
_WIDEST = 200
_MOST_LINES = 400
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")


def without_colour(data: bytes) -> bytes:
    if compile_re2(b"(?:%b)%b" % (_SPELLED_ESCAPE, _CODE)).search(data):
        return compile_re(COLOUR).sub(b"", data)
    # Python's engine is several times faster when a pattern starts with one fixed byte.
    return compile_re(rb"\x1b" + _CODE).sub(b"", data) if b"\x1b" in data else data


def colours_in(data: bytes) -> bytes:
    return b"".join(compile_re(COLOUR).findall(data)) if b"[" in data else b""


def through_colour(data: bytes, search: Search) -> list[Match]:
    plain = without_colour(data)
    matches = search(plain)
    return list(mapped_back(matches, _spans(COLOUR, data), 0)) if matches and plain is not data else matches


def unescaped(data: bytes) -> bytes:
    """Undo one level of backslash, percent and XML escapes."""
    return compile_re(ESCAPE).sub(lambda escape: _character(escape[0]), data)


def through_escapes(data: bytes, search: Search) -> list[Match]:
    plain = unescaped(data)
    matches = search(plain) if plain != data else []
    return list(mapped_back(matches, _spans(ESCAPE, data), 1)) if matches else []


def _character(escape: bytes) -> bytes:
    if escape in _NAMED:
        return _NAMED[escape]
    if len(escape) == 2:
        return escape[1:]
    digits = escape.strip(b"\\u%&#x;")
    return bytes([int(digits, 10 if escape.startswith(b"&") and b"x" not in escape else 16) & 0x7F])


def _spans(pattern: bytes, data: bytes) -> Iterator[tuple[int, int]]:
    return (match.span() for match in compile_re(pattern).finditer(data))


def mapped_back(matches: Sequence[Match], replaced: Iterable[tuple[int, int]], width: int) -> Iterator[Match]:
    """Move matches from a text in which each replaced span became `width` bytes."""
    places: list[int] = []
    shifts = [0]
    for start, end in replaced:
        places.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start - width)
    for start, end, rule, secret in matches:
        before_start = bisect_right(places, start - width)
        yield Match(start + shifts[before_start], end + shifts[bisect_left(places, end)], rule, secret)


def openings(key: bytes) -> bytes:
    """Matches the end of a line whose secret stands on the lines below."""
    return (
        rb"""(?:%b["']?(?:: ?[|>\[{]?[+-]?\d?| ?= ?[\[{(]|>)|(?i:name|key)["']?[:=] ?["']?[\w.\[-]*%b["'\]]*,?"""
        rb"|KEY(?: BLOCK)?-----|kind: Secret|stringData:)[ \t]*\r?\n" % (key, key)
    )


def through_log_prefixes(data: bytes, opening: bytes, search: Search) -> Iterator[Match]:
    """Search multi-line secrets without what a log puts before each line: a time, a level, pytest's `E`.

    The prefix is the words that the opening line and the next both start with, whatever their digits.
    """
    searched: dict[bytes, int] = {}
    at = 0
    while hit := compile_re2(opening).search(data, at):
        start, at = data.rfind(b"\n", 0, hit.start()) + 1, hit.end()
        prefix = _shared_words(_shape(data, start, _WIDEST), _shape(data, at, _WIDEST))
        if not prefix or start < searched.get(prefix, 0):
            continue
        lines, end = _lines_behind(data, start, prefix)
        # An opening in the second half of a full window gets a window of its own.
        searched[prefix] = lines[_MOST_LINES // 2] if len(lines) == _MOST_LINES else end
        cuts = [(line, line + len(prefix)) for line in lines]
        plain = b"".join(data[line + len(prefix) : stop] for line, stop in zip(lines, [*lines[1:], end], strict=True))
        matches = [match._replace(start=start + match.start, end=start + match.end) for match in search(plain)]
        yield from mapped_back(matches, cuts, 0)


def _shape(data: bytes, at: int, length: int) -> bytes:
    return data[at : at + length].translate(_DIGITS_ALIKE)


def _shared_words(first: bytes, second: bytes) -> bytes:
    first, second = first.partition(b"\n")[0], second.partition(b"\n")[0].rstrip() + b" "
    length = next(compress(count(), map(ne, first, second, strict=False)), len(second))
    return first[: max(0, first.rfind(b" ", 0, length), first.rfind(b"\t", 0, length))].rstrip()


def _lines_behind(data: bytes, at: int, prefix: bytes) -> tuple[list[int], int]:
    """Where each line with this prefix starts, and where the last ends."""
    lines: list[int] = []
    while len(lines) < _MOST_LINES and _shape(data, at, len(prefix)) == prefix:
        lines.append(at)
        at = data.find(b"\n", at) + 1 or len(data)
    return lines, at
