"""Secrets nested under a key: in brackets, or on the indented lines below it."""

from collections.abc import Iterator

from testledger.masking import extents, values
from testledger.masking.finds import Span
from testledger.masking.keys import CERTAIN, Key, Keys, Kind, describes, holds_several
from testledger.masking.patterns import reader

_NO_SCALAR = rb"$|[\[{#*&]|[\w.]+[(\[]|.*,$"
_DEEPEST = 3
_MOST_LINES = 200


def in_brackets(keys: Keys, data: bytes, at: int, key: Key) -> Iterator[Span]:
    """The items of a list, or the values of an object, under a secret key."""
    kind = key.kind
    if kind is Kind.AUTHORIZATION and data[at + 1 : at + 2].isalpha():
        yield from extents.credentials(data, at + 1, len(data))
        return
    if kind is Kind.COOKIE and reader(rb"\[[\w.-]+=").match(data, at):
        yield from extents.cookies(data, at + 1, len(data))
        return
    spans_lines = reader(rb".[ \t]*\r?\n").match(data, at) is not None
    token = reader(rb"""(\[masked\])|([\[{(])|([\]})])|(\n)|(["'])|[^\s"'\[\]{}(),:=]++""")
    limit, depth, inner = at + 65_536, 0, ""
    while match := token.search(data, at, limit):
        at = match.end()
        depth += bool(match[2]) - bool(match[3])
        if not 0 < depth <= _DEEPEST or (match[4] and not spans_lines):
            return
        if match.lastindex and not match[5]:
            inner = "" if match[1] or match[3] else inner
            continue
        span, at = extents.quoted_at(data, match.start()) or (Span(*match.span()), at)
        if reader(rb" ?(?::|=(?![=,\])}]))").match(data, at):
            inner = data[span.start : span.end].decode(errors="replace")
        else:
            yield from _member(keys, data, span, inner, key, is_quoted=bool(match[5]))


def _member(keys: Keys, data: bytes, span: Span, inner: str, key: Key, *, is_quoted: bool) -> Iterator[Span]:
    value, outer = data[span.start : span.end], key.kind
    own = keys.kind(inner)
    if own in CERTAIN and (is_quoted or not values.is_name(value)):
        yield from extents.secrets_in(data, span, own)
    elif describes(inner):
        return
    elif inner and _is_table_of_secrets(key, value) and (is_quoted or not values.is_name(value)):
        yield from extents.secrets_in(data, span, outer)
    elif values.is_common(value):
        return
    elif outer is Kind.COOKIE and inner:
        yield from extents.secrets_in(data, span, Kind.HINT)
    elif outer is Kind.TOKEN and (
        values.is_name(value)
        or (value.isalpha() and value.isupper())
        or not reader(rb"[\w+/=.:~!@#$%*-]{8,}").fullmatch(value)
    ):
        return  # A lexer's tokens.
    elif is_quoted:
        spans = extents.secrets_in(data, span, outer)
        yield from (found._replace(sure=values.is_password_like(data[found.start : found.end])) for found in spans)
    elif outer is not Kind.FAINT:
        yield from extents.secrets_in(data, span, Kind.HINT)


def in_block(keys: Keys, data: bytes, key: Key, at: int) -> Iterator[Span]:
    """The indented lines under a YAML key: a list or a table."""
    if key.before.strip(b" \t-\"'"):
        return
    indent = len(key.before) - len(key.before.lstrip())
    lines = reader(rb"([ \t]*+)(- ++)?(?:([\w.-]++):(?: ++|(?=\s)))?([^\r\n]*+)\r?\n?")
    for _ in range(_MOST_LINES):
        line = lines.match(data, at)
        if not line or line.end() == at or (line[0].strip() and len(line[1]) + bool(line[2]) <= indent):
            return
        at, inner = line.end(), (line[3] or b"").decode()
        span = extents.value_at(data, line.start(4))
        is_quoted = span.start > line.start(4)
        if inner and reader(rb"[|>][+-]?\d? *").fullmatch(line[4]) and not describes(inner):
            yield from block_text(data, key._replace(before=line[1]), at)
        elif inner and holds_several(key.name.decode(errors="replace")) and not reader(_NO_SCALAR).match(line[4]):
            # Here a bare value is a string, and runs to the end of its line.
            whole = Span(span.start, span.start + len(line[4].partition(b" #")[0].rstrip()))
            yield from _member(keys, data, span if is_quoted else whole, inner, key, is_quoted=True)
        elif line[4] and line.end(4) - span.end <= 1:
            yield from _member(keys, data, span, inner, key, is_quoted=is_quoted)


def _is_table_of_secrets(key: Key, value: bytes) -> bool:
    """A lexer's `tokens` are none."""
    is_plain = reader(rb"[\w-]{8,}").fullmatch(value) and not values.is_name(value) and not value.isupper()
    return (
        key.kind in CERTAIN
        and holds_several(key.name.decode(errors="replace"))
        and (key.name.lower() != b"tokens" or bool(is_plain))
    )


def block_text(data: bytes, key: Key, at: int) -> Iterator[Span]:
    """The indented text after `key: |` or a here-document's opening."""
    margin = rb"[ \t]{%d,}+" % (min(len(key.before) - len(key.before.lstrip(b" \t-")), 40) + 1)
    text = reader(rb"%b(\S.*+(?:\s*\n%b\S.*+)*+)" % (margin, margin)).match(data, at)
    if text and not values.is_placeholder(text[1].strip()):
        yield Span(text.start(1), text.start(1) + len(text[1].rstrip()))


def starts_like_key(data: bytes, at: int) -> bool:
    line = reader(rb"[ \t]++([\w+/=-]{32,}+)(?!\S)").match(data, at)
    return line is not None and extents.is_secret(line[1], Kind.FAINT)
