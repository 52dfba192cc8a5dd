"""Where a value ends, and which parts of it are secret, given the kind of its key."""

from collections.abc import Iterator
from typing import NamedTuple

from testledger.masking import values
from testledger.masking.keys import KeyKind
from testledger.masking.matches import MASK_BYTES, ValueSpan
from testledger.masking.regex import any_of, compile_re

# A quote is doubled in SQL, YAML and CSV. One that is never closed, in a line cut short, runs to the line's end.
_QUOTED = (
    rb'"""((?s:.){0,4096}?)"""|\'\'\'((?s:.){0,4096}?)\'\'\''
    rb'|"((?:[^"\\\r\n]++|\\.?|""(?=\w))*+)"?'
    rb"|'((?:[^'\\\r\n]++|\\.?|''(?=\w)|(?<=[a-z])'(?=[ts] ))*+)'?"
    rb"|`([^`\r\n]*+)`?"
    rb"|\xe2\x80[\x98\x9c]((?:[^\xe2\r\n]++|\xe2(?!\x80[\x99\x9d]))*+)(?:\xe2\x80[\x99\x9d])?"
)
# Punctuation ends a bare value only where it looks like syntax, since passwords hold punctuation too.
_BARE = (
    rb"(?:[\w!#$%*+./:=?@^~(\x80-\xff-]++|\[masked\]|\{|\[(?!\\[rn])"
    rb"|&(?![\w.\[\]%-]{1,60}=|&|\s|$|\w{2,4};|#\w{2,4};)|[;,|](?![\w. -]{1,40}[=:]|[\s\"'{\[\\]|$)"
    rb"|[\"'`)\]}>]++(?=[\w!#$%*@^~])|<(?!/|br\b)|\\(?![nrt\"']) ?)++"
)
# A theme's colour, a lexer's pattern, an anchor, a duration, a name in a standard, a header's name.
_NO_TOKEN = rb"#[0-9A-Fa-f]{6}|\(\?[:=!<P].*|\^?\[\^?\\.*|#[a-z-]+|[\d.]{1,7}[mun]?s|urn:[a-z:-]+|X(?:-[A-Z][a-z]+)+"
_SCHEMES = "bearer basic token digest negotiate ntlm oauth apikey api-key key bot ssws jwt hawk dpop splunk sharedkey"
_CODE = rb"(?:\$?\{)?[A-Za-z_.]+(?:64[a-z.]*)?[(\[]|[a-z]+\.[a-z_.]+$|[a-z_]*(?:auth_[a-z]+|_auth|_header)$"
STRING = rb"""(?:"[^"\n]*"|'[^'\n]*')"""
_LONGEST_LINE = 2000
_MOST_ITEMS = 40
COOKIE_ATTRIBUTES = frozenset(b"path domain expires max-age samesite priority version comment".split())


class ListItem(NamedTuple):
    span: ValueSpan
    is_quoted: bool


def line_end(data: bytes, at: int, longest: int = _LONGEST_LINE) -> int:
    end = data.find(b"\n", at, at + longest)
    return end if end >= 0 else min(len(data), at + longest)


def quoted_at(data: bytes, at: int) -> tuple[ValueSpan, int] | None:
    """The inside of the quotes that open here, and where they end."""
    match = compile_re(_QUOTED).match(data, at)
    return (ValueSpan(*match.span(match.lastindex or 0)), match.end()) if match else None


def literals(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """The inside of each quoted string that opens between the two places."""
    while (quote := compile_re(rb"""(?<![A-Za-z]{2})["'`]""").search(data, start, end)) and (
        quoted := quoted_at(data, quote.start())
    ):
        span, start = quoted
        yield span


def items_at(data: bytes, at: int) -> list[ListItem]:
    """The items of the argument list or tuple that opens here. Empty if it is not a plain, closed one."""
    item = compile_re(
        rb"""\s*+(?:[bu]?(?:"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)'|`([^`\n]*+)`)(?=\s*+[,)\]])"""
        rb"""|((?:[^,()\[\]{}\n]|\([^()\n]*+\)|\[[^\[\]\n]*+\]|\{[^{}\n]*+\})++))\s*+(,\s*+[)\]]|[,)\]])"""
    )
    items: list[ListItem] = []
    limit, at = at + _LONGEST_LINE, at + 1
    while len(items) < _MOST_ITEMS and (found := item.match(data, at, limit)):
        group = next(number for number in (1, 2, 3, 4) if found[number] is not None)
        items.append(ListItem(ValueSpan(*found.span(group)), is_quoted=group < 4))
        if found[5] != b",":
            return items
        at = found.end()
    return []


def bare_at(data: bytes, at: int) -> ValueSpan:
    match = compile_re(_BARE).match(data, at)
    if not match:
        return ValueSpan(at, at)
    ends_sentence = len(match[0]) > 1 and match[0].endswith((b".", b":")) and not match[0].endswith(b"..")
    return ValueSpan(at, match.end() - ends_sentence)


def value_at(data: bytes, at: int) -> ValueSpan:
    """A quoted or bare value; an empty span where a placeholder stands."""
    if quoted := quoted_at(data, at):
        return quoted[0]
    return ValueSpan(at, at) if placeholder_at(data, at) else bare_at(data, at)


def placeholder_at(data: bytes, at: int) -> bool:
    whole = rb"(?:%b)(?![\w!#$%%*+@^~-])" % values.PLACEHOLDER
    return compile_re(whole).match(data, at, at + values.LONGEST_JUDGED) is not None


def secrets_in(data: bytes, span: ValueSpan, kind: KeyKind) -> Iterator[ValueSpan]:
    """The secret parts of a value whose extent is known."""
    start, end, _ = span
    value = data[start:end]
    if values.is_placeholder(value):
        return
    if kind is KeyKind.COOKIE:
        yield from cookies(data, start, end)
    elif kind is KeyKind.AUTHORIZATION or (kind is not KeyKind.WEAK and scheme_at(data, start)):
        yield from credentials(data, start, end)
    elif is_secret(value, kind):
        yield ValueSpan(start, end, kind is KeyKind.PASSWORD or not _names_a_secret(value))


def _names_a_secret(value: bytes) -> bool:
    """As `next_token` or `AWS_SECRET_ACCESS_KEY` does, which other lines may well mention."""
    return values.is_name(value) and compile_re(rb"(?i)token|key|secret|password|cred").search(value) is not None


def is_secret(value: bytes, kind: KeyKind) -> bool:
    if values.is_seed_phrase(value):
        return True
    if kind is KeyKind.WEAK:
        mixed_case = len(compile_re(rb"[a-z0-9][A-Z]").findall(value, 0, 100)) > 1 and not value.isupper()
        return len(value) >= 16 and mixed_case and values.is_random(value) and not values.is_location(value)
    if kind is KeyKind.PIN and compile_re(rb"\d{3,10}|\d{3}[ -]\d{3}").fullmatch(value):
        return True
    if kind is KeyKind.HINT and (values.is_uuid(value) or values.is_invented(value)):
        return True
    if kind in (KeyKind.HINT, KeyKind.SESSION, KeyKind.PIN):
        return not values.is_uuid(value) and values.is_password_like(value) and not values.is_label(value)
    if len(value) > values.LONGEST_JUDGED:
        return True
    if values.is_placeholder(value) or values.is_location(value) or values.is_message(value):
        return False
    if kind is KeyKind.PASSWORD:
        # A form's label or selector.
        return not compile_re(
            rb"(?:Passwor[dt]|Mot de passe|Contrase..a|Senha|Wachtwoord):?|[#.][a-z_-]*pass[A-Za-z_-]*|input\[.*"
        ).fullmatch(value)
    if compile_re(_NO_TOKEN).fullmatch(value):
        return False
    return len(value) >= 8 if value.isdigit() else compile_re(rb"[\w\x80-\xff].*\w\w|.{8}").search(value) is not None


def scheme_at(data: bytes, at: int) -> bool:
    return compile_re(rb"(?i)(?:bearer|basic|token) +[^\s=]").match(data, at) is not None


def credentials(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """What follows the scheme in an Authorization header."""
    scheme = compile_re(rb"(?:(?i:%b)|[A-Z][\w-]{1,30}+(?= +[^\s]{16}| +\w+=))(?: +|\+|%%20)" % any_of(_SCHEMES))
    named = scheme.match(data, start, end)
    at = named.end() if named else start
    if compile_re(rb"[\w-]{1,30}=[^=\s]").match(data, at, end):
        # Digest, OAuth 1 and signed requests list parameters, of which some are secret.
        listed = compile_re(rb"""(?:[\w-]++=(?:"[^"\r\n]*+"|[^\s,"'\\]++)(?:, *+(?=[\w-]++=))?)++""").match(
            data, at, end
        )
        yield ValueSpan(at, listed.end() if listed else at, sure=False)
        return
    span = value_at(data, at)
    value = data[span.start : min(span.end, end)]
    is_prose = values.is_common_word(value) and (not named or data[span.end : span.end + 1] == b" ")
    is_code = compile_re(_CODE).match(value) is not None
    if len(value) > 2 and not (values.is_placeholder(value) or is_prose or is_code):
        yield ValueSpan(span.start, span.start + len(value), not values.is_name(value))


def cookies(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """Every cookie's value, since any may be the session. Names and attributes stay."""
    pair = compile_re(
        rb"""([\w.$%\[\]|-]++)(?:=("[^"\r\n]*+"(?=[;\s]|$)"""
        rb"""|\{[^;\s]{0,4096}\}|(?:\[masked\]|[^\s;,"'\\<\]}])*+))?"""
    )
    at = start
    while cookie := pair.match(data, at, end):
        value, at = cookie[2], cookie.end()
        if value is None and cookie.start() == start:
            if values.is_password_like(cookie[1]):
                yield ValueSpan(*cookie.span(1))
            return
        if cookie[1].lower() in COOKIE_ATTRIBUTES:
            date = compile_re(rb", \d[\w :-]{1,30}").match(data, at, end)
            at = date.end() if date else at
        elif value and value != MASK_BYTES and not values.is_placeholder(value):
            yield ValueSpan(*cookie.span(2), sure=values.is_password_like(value) and not values.is_label(value))
        gap = compile_re(rb"""; *|, *(?=[\w.-]{1,60}=)|[^;\r\n"']{1,200}+; (?=[\w.-]{1,60}=)""").match(data, at, end)
        if not gap:
            return
        at = gap.end()
