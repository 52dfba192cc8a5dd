"""Finding known secrets by their value, in any of the forms that programs print."""

import json
from base64 import b64decode, b64encode
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import compress, count
from operator import ne
from urllib.parse import quote, quote_plus

import re2

from testledger.masking import escapes, values
from testledger.masking.finds import MASK_BYTES, Find
from testledger.masking.patterns import literal, options, reader, searcher

SHORTEST = 8
_LONGEST = 1024  # A longer value is hunted in pieces.
_MOST_SEARCHED = 2000  # With more beginnings than this, re2's automaton outgrows its memory.
_MOST_REPEATS = 8
_SHORTEST_HALF = 4
_ELLIPSIS = rb"[^\s.]{4}(?:\.\.\.|\xe2\x80\xa6)|(?:\.\.\.|\xe2\x80\xa6)[^\s.]{4}"
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_RULE = "known value"


def is_huntable(value: bytes) -> bool:
    """Hunting a short value, a path or a common word would spoil text that has nothing to do with the secret."""
    if len(value.decode(errors="replace")) < SHORTEST or MASK_BYTES in value or len(set(value)) < 3:
        return False
    is_path = values.is_location(value) and not (b"://" in value and values.is_random(value))
    return not (is_path or values.is_placeholder(value) or values.is_common_word(value))


def secrets_within(value: bytes) -> set[bytes]:
    """A value, and what it holds: its decoded form, its lines, the password in Basic credentials."""
    value = value.strip()
    held = {value, value.strip(b"\"'")}
    if not value.isalnum():
        held.add(escapes.unescaped(value))
        lines = escapes.unescaped(value).split()
        held.update(line for line in lines if len(line) >= 16 and b":" not in line and values.is_random(line))
    if len(value) % 4 == 0 and reader(rb"[A-Za-z0-9+/]{10,400}={0,2}").fullmatch(value):
        decoded = b64decode(value + b"==")
        if decoded.isascii() and decoded.decode().isprintable():
            held.add(decoded.partition(b":")[2] or decoded)
    return set(filter(is_huntable, held))


class Hunter:
    def __init__(self, secrets: Iterable[bytes]) -> None:
        self._secrets = sorted(secrets)
        self._reversed = sorted(secret[::-1] for secret in self._secrets)
        self._forms = sorted({piece for secret in self._secrets for form in _forms(secret) for piece in _pieces(form)})
        heads = {form[:SHORTEST] for form in self._forms}
        self._heads = frozenset(memoryview(b"".join(heads)).cast("Q"))
        self._search = None
        if len(heads) <= _MOST_SEARCHED:
            signs = [*map(literal, sorted(heads)), _ELLIPSIS, escapes.COLOUR]
            self._search = re2.compile(b"|".join(signs), options()).search

    def suspects(self, joined: bytes) -> bool:
        return bool(self.finds(joined))

    def finds(self, data: bytes) -> list[Find]:
        return [] if self._search and not self._search(data) else escapes.through_colour(data, self._in_plain)

    def _in_plain(self, data: bytes) -> list[Find]:
        finds = [Find(at, at + length, _RULE) for at in self._starts(data) if (length := self._length_at(data, at))]
        return [*finds, *self._halves(data)] if b"..." in data or b"\xe2\x80\xa6" in data else finds

    def _starts(self, data: bytes) -> Iterator[int]:
        """Where a form may start, going by its first eight bytes."""
        if self._search:
            at = 0
            while hit := self._search(data, at):
                yield hit.start()
                at = hit.start() + 1
            return
        for offset in range(min(SHORTEST, len(data))):
            whole = (len(data) - offset) // SHORTEST * SHORTEST
            numbers = memoryview(data)[offset : offset + whole].cast("Q")
            if not self._heads.isdisjoint(numbers):
                yield from compress(count(offset, SHORTEST), map(self._heads.__contains__, numbers))

    def _length_at(self, data: bytes, at: int) -> int:
        """The length of the longest form that starts here."""
        text = data[at : at + _LONGEST]
        while len(text) >= SHORTEST and (place := bisect_right(self._forms, text)):
            form = self._forms[place - 1]
            if text.startswith(form):
                return len(form)
            text = text[: next(compress(count(), map(ne, text, form, strict=False)))]
        return 0

    def _halves(self, data: bytes) -> Iterator[Find]:
        """The start of a secret before `...` and its end after, as test runners shorten long values."""
        at = 0
        while hit := searcher(_ELLIPSIS).search(data, at):
            dots = reader(rb"\.\.\.|\xe2\x80\xa6").search(data, hit.start())
            if not dots:
                return
            start, at = dots.span()
            left = _half(data[max(0, start - 200) : start], self._secrets)
            right = _half(data[at : at + 200][::-1], self._reversed)
            # One half that reads as a word, as in "Connecting...", is chance.
            if left and (right or not values.is_common(left)):
                yield Find(start - len(left), start, _RULE)
            if right and (left or not values.is_common(right[::-1])):
                yield Find(at, at + len(right), _RULE)


def _half(text: bytes, secrets: list[bytes]) -> bytes:
    """The longest end of the text that starts a word and begins one of the sorted secrets."""
    for word in reader(rb"(?<![A-Za-z0-9])\S").finditer(text, 0, max(0, len(text) - _SHORTEST_HALF + 1)):
        half = text[word.start() :]
        place = bisect_left(secrets, half)
        if place < len(secrets) and secrets[place].startswith(half):
            return half
    return b""


def _forms(secret: bytes) -> set[bytes]:
    forms = {secret}
    if not secret.replace(b"-", b"").replace(b"_", b"").isalnum():
        forms.update(form.encode() for form in _escaped(secret.decode(errors="replace"), secret))
    # Inside longer base64, a value has one of three spellings, less the characters that it shares with neighbours.
    for shift in range(3):
        encoded = b64encode(bytes(shift) + secret)
        inner = encoded[(0, 2, 3)[shift] : (shift + len(secret)) * 4 // 3]
        forms.update((inner, inner.translate(_URL_SAFE)))
    return forms | {b64encode(secret)}


def _escaped(text: str, secret: bytes) -> Iterator[str]:
    for quoted in (json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]):
        yield from (quoted, quoted.replace("/", "\\/"), json.dumps(quoted)[1:-1])
        yield quoted.replace("&", "\\u0026").replace("<", "\\u003c").replace(">", "\\u003e")
    yield from (repr(text)[1:-1], repr(text + '"')[1:-2], repr(secret)[2:-1], text.replace("'", "''"))
    for encoded in (
        quote(secret),
        quote(secret, ""),
        quote(secret, "!*'()"),
        quote_plus(secret),
        quote_plus(secret, "*"),
    ):
        yield encoded
        yield reader(rb"%[0-9A-F]{2}").sub(lambda escape: escape[0].lower(), encoded.encode()).decode()
    xml = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    for double in ('"', "&quot;", "&#34;"):
        for single in ("'", "&apos;", "&#39;", "&#x27;"):
            yield xml.replace('"', double).replace("'", single)


def _pieces(form: bytes) -> Iterator[bytes]:
    for start in range(0, len(form), _LONGEST):
        piece = form[start : start + _LONGEST] if start + _LONGEST < len(form) else form[-_LONGEST:]
        # Padding and other repetition would match at every step of its own kind.
        if len(piece) >= SHORTEST and piece.count(piece[:SHORTEST]) <= _MOST_REPEATS:
            yield piece
