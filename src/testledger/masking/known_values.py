"""Finds known secrets by their value, in any of the forms that programs print."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import compress, count, filterfalse
from operator import ne
lazy import json
lazy from base64 import b64decode, b64encode
lazy from bisect import bisect_left, bisect_right
lazy from urllib.parse import quote, quote_plus

import re2

from testledger.masking import preprocess, values
from testledger.masking.matches import MASK_BYTES, Match
from testledger.masking.regex import compile_re, compile_re2, literal, options, to_bytes

SHORTEST = 8
_LONGEST = 1024  # A longer value is searched for in pieces.
_MOST_SEARCHED = 2000  # With more beginnings than this, re2's automaton outgrows its memory.
_MOST_REPEATS = 8
_MOST_SHORT = 20
_SHORTEST_HALF = 4
_ELLIPSIS = rb"[^\s.]{4}(?:\.\.\.|\xe2\x80\xa6)|(?:\.\.\.|\xe2\x80\xa6)[^\s.]{4}"
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_RULE = "known value"
_CODE_PAGES = (437, 850, 852, 866, 874, 932, 936, 949, 950, *range(1250, 1259))


def is_searchable(value: bytes) -> bool:
    """Searching for a short value, a path or a common word would spoil text that has nothing to do with the secret."""
    if MASK_BYTES in value or len(set(value)) < 3:
        return False
    if len(value.decode(errors="replace")) < SHORTEST:
        if value.isdigit():  # A one-time code is long enough not to turn up by chance, unless it is a favourite.
            return len(value) >= 6 and len(set(value)) > 3 and value not in b"01234567890 9876543210"
        return values.is_credential_like(value) and not values.is_digest(value)
    is_path = values.is_location(value) and not (b"://" in value and values.is_random(value))
    return not (is_path or values.is_placeholder(value) or values.is_common_word(value))


@lru_cache(maxsize=1024)  # A stream asks again about every secret that it has seen.
def secrets_within(value: bytes) -> frozenset[bytes]:
    """A value, and what it holds: its decoded form, its lines, the password in Basic credentials."""
    value = value.strip()
    held = {value, value.strip(b"\"'")}
    if not value.isalnum():
        held.add(preprocess.unescaped(value))
        held.add(
            compile_re(rb"(?:\\ue0\w\w|\xee[\x80\x81].|\\n|\{enter\})+$").sub(b"", value)
        )  # Keys pressed after it.
        lines = preprocess.unescaped(value).split()
        held.update(line for line in lines if len(line) >= 16 and b":" not in line and values.is_random(line))
    if len(value) % 4 == 0 and compile_re(rb"[A-Za-z0-9+/]{10,400}={0,2}").fullmatch(value):
        decoded = b64decode(value + b"==")
        if decoded.isascii() and decoded.decode().isprintable():
            held.add(decoded.partition(b":")[2] or decoded)
    return frozenset(filter(is_searchable, held))


def quoted_copies(data: bytes, matches: Iterable[Match], *, is_late: bool = False) -> Iterator[Match]:
    """A value that the run is not searched for is still masked in quotes in the text that names it.

    It is too short, as a PIN is, or was found too late, beside another's mask.
    """
    found = {match.secret for match in matches if len(match.secret) >= _SHORTEST_HALF}
    unsearched = sorted(secret for secret in found if is_late or len(secret) < SHORTEST)
    for secret in filterfalse(values.is_common, unsearched[:_MOST_SHORT]):
        for quoted in (b'"%b"' % secret, b"'%b'" % secret):
            at = 0
            while at := data.find(quoted, at) + 1:
                yield Match(at, at + len(secret), _RULE)


class KnownValueMatcher:
    def __init__(self, secrets: Iterable[bytes]) -> None:
        self.secrets = frozenset(secrets)
        self._secrets = sorted(self.secrets)
        short = [literal(form) for secret in self._secrets for form in _plain_forms(secret) if len(form) < SHORTEST]
        self._short = re2.compile(b"|".join(sorted(short, reverse=True)), options()) if short else None
        self.has_short_values = bool(short)
        self._reversed = sorted(secret[::-1] for secret in self._secrets)
        self._forms = sorted({piece for secret in self._secrets for form in _forms(secret) for piece in _pieces(form)})
        heads = {form[:SHORTEST] for form in self._forms}
        self._heads = frozenset(memoryview(b"".join(heads)).cast("Q"))
        self._search = None
        if len(heads) <= _MOST_SEARCHED:
            # Colour hides a value only if it stands inside it, so between two of its characters.
            inside = b"[%b]" % literal(bytes(sorted(set(b"".join([*self._forms, *short, ".…".encode()])))))
            coloured = b"%b(?:%b)+%b" % (inside, preprocess.COLOUR, inside)
            signs = [*map(literal, sorted(heads)), *short, _ELLIPSIS, coloured]
            self._search = re2.compile(b"|".join(signs), options()).search

    def may_match(self, joined: bytes) -> bool:
        return bool(self.matches(joined))

    def matches(self, data: bytes) -> list[Match]:
        return [] if self._search and not self._search(data) else preprocess.through_colour(data, self._in_plain)

    def _in_plain(self, data: bytes) -> list[Match]:
        matches = [Match(at, at + length, _RULE) for at in self._starts(data) if (length := self._length_at(data, at))]
        matches += self._short_values(data)
        return [*matches, *self._halves(data)] if b"..." in data or b"\xe2\x80\xa6" in data else matches

    def _short_values(self, data: bytes) -> Iterator[Match]:
        """A short value counts only as a whole word, since it may be part of a longer one by chance."""
        for hit in self._short.finditer(data) if self._short else ():
            start, end = hit.span()
            if not (data[start - 1 : start].isalnum() or data[end : end + 1].isalnum()):
                yield Match(start, end, _RULE)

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

    def _halves(self, data: bytes) -> Iterator[Match]:
        """The start of a secret before `...` and its end after, as test runners shorten long values."""
        at = 0
        while hit := compile_re2(_ELLIPSIS).search(data, at):
            dots = compile_re(rb"\.\.\.|\xe2\x80\xa6").search(data, hit.start())
            if not dots:
                return
            start, at = dots.span()
            left = _half(data[max(0, start - 200) : start], self._secrets)
            right = _half(data[at : at + 200][::-1], self._reversed)
            # One half that reads as a word, as in "Connecting...", is chance.
            if left and (right or not values.is_common(left)):
                yield Match(start - len(left), start, _RULE)
            if right and (left or not values.is_common(right[::-1])):
                yield Match(at, at + len(right), _RULE)


def _half(text: bytes, secrets: list[bytes]) -> bytes:
    """The longest end of the text that starts a word and begins one of the sorted secrets."""
    for word in compile_re(rb"(?<![A-Za-z0-9])\S").finditer(text, 0, max(0, len(text) - _SHORTEST_HALF + 1)):
        half = text[word.start() :]
        place = bisect_left(secrets, half)
        if place < len(secrets) and secrets[place].startswith(half):
            return half
    return b""


def _plain_forms(secret: bytes) -> set[bytes]:
    forms = {secret}
    if not secret.replace(b"-", b"").replace(b"_", b"").isalnum():
        text = secret.decode(errors="replace")
        forms.update(map(to_bytes, _escaped(text, secret)))
        forms.update(() if secret.isascii() else map(to_bytes, _in_code_pages(text)))
    return forms


def _in_code_pages(text: str) -> Iterator[str]:
    """What the text becomes when a Windows program prints it and we read that as UTF-8."""
    for page in _CODE_PAGES:
        with suppress(UnicodeEncodeError):
            printed = text.encode(f"cp{page}")
            yield from (printed.decode(errors="replace"), printed.decode(errors="surrogateescape"))


def _forms(secret: bytes) -> set[bytes]:
    forms = _plain_forms(secret)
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
        yield compile_re(rb"%[0-9A-F]{2}").sub(lambda escape: escape[0].lower(), encoded.encode()).decode()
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
