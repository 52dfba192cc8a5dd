"""Secrets given away by the key before them: `key=value` in the syntax of any language or log."""

from collections.abc import Iterator
from typing import NamedTuple

from testledger.masking import extents, values
from testledger.masking.finds import Rule, Span
from testledger.masking.keys import CERTAIN, Keys, Kind, describes
from testledger.masking.patterns import reader

_KEY_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_CLOSERS = rb"""(?:["'`*\]]|\(\)|\} |":\w+(?:":\w+)?\]|</(?:b|strong|code|span)>)*"""
_SEPARATOR = rb"(===?|!==?|=>|:=|\?=|->|[=:]|\xef\xbc\x9a)"
# What languages print between the separator and the literal: types, wrappers and string prefixes.
_WRAPPERS = (
    rb"(?:\*\*\s|</(?:b|strong)> ?|(?:<(?:code|span)>)|\s{0,40}string\(\d+\) "
    rb"|\(string\) (?:\(len=\d+\) )?|!!\w+ |&(?=\")"
    rb"|(?:&(?:'static )?)?(?:[Ss]tr(?:ing)?|SecretStr|bytes|Optional\[str\])\??(?: \| None)? = "
    rb"|(?:new )?(?:Some|Ok|Optional(?:\.of)?|Just|Secret\w*(?:::new)?|String(?:::from)?|Text"
    rb"|\[\]byte|Buffer\.from|Value)\((?=b?[\"'])"
    rb"|Optional\[(?=\w*\d)|\[\]string(?=\{)"
    rb"|\r?\n[ \t]{1,80}+(?=\"[^\"\n]{1,4096}+\"(?! ?:))|(?:<<|\")(?=\"\w)|(?:[bBuUrRfLN@$]|rb|br)(?=[\"']))*+"
)
_DEEPEST = 3
_MOST_LINES = 200


class Key(NamedTuple):
    name: bytes
    kind: Kind
    before: bytes  # The end of the line's text before it.
    end: int


def key_at(keys: Keys, data: bytes, at: int) -> Key | None:
    """The whole key around the secret word that starts here."""
    rest = reader(rb"(?:[A-Za-z]++ (?=(?i:key)))?[\w.\x80-\xff-]*+").match(data, at)
    end = rest.end() if rest else at
    line = data[max(0, at - 120) : at].rpartition(b"\n")[2]
    before = line.rstrip(_KEY_BYTES)
    start = at - len(line) + len(before)
    if start < at and before.endswith(b"\\"):
        start += 1
    name = data[start:end]
    kind = keys.kind(name.decode(errors="replace"))
    return Key(name, kind, before, end) if kind else None


class Assignments:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[Rule]:
        gap = rb"%b[ \t]*%b[ \t]*" % (_CLOSERS, _SEPARATOR)
        # Counts of tokens and passes fill ordinary logs, so a short number does not even trigger.
        value = rb"(?:[^\d \t]|\d+[^\d\s,;)}]|\d{4})"
        return [
            Rule("key", self._keys.trigger + gap + value, self._read),
            Rule("key", rb"(?i:password|passwd|pwd)" + gap + rb"\d", self._read),
            Rule("key", self._keys.hint_trigger + gap + rb"""b?["']?(?:\w+[ :=])?[\w+/%.!#-]{12}""", self._read),
        ]

    def _read(self, data: bytes, start: int, _: int) -> Iterator[Span]:
        key = key_at(self._keys, data, start)
        gap = key and reader(rb"%b([ \t]*+)%b([ \t]*+)%b" % (_CLOSERS, _SEPARATOR, _WRAPPERS)).match(data, key.end)
        if not key or not gap:
            return
        at, separator, kind = gap.end(), gap[2], key.kind
        if key.name == b"PASS" and separator == b":":
            return  # A test's status.
        if separator == b":" and not gap[3] and _is_part_of_address(data, key, at):
            return
        if separator in (b"==", b"===", b"!=", b"!==", b"->") and kind is Kind.TOKEN:
            kind = Kind.HINT
        if quoted := extents.quoted_at(data, at):
            yield from _in_quotes(data, key._replace(kind=kind), quoted[0])
            # A plan or an audit log shows the old value, then the new.
            if changed := reader(rb""" [-=]> (?=["'])""").match(data, quoted[1]):
                yield from extents.secrets_in(data, extents.value_at(data, changed.end()), kind)
        elif extents.placeholder_at(data, at):
            return
        elif block := reader(rb"([|>][+-]?\d?|<<[-~]?[A-Z]+)?[ \t]*\r?\n").match(data, at):
            if kind in CERTAIN and block[1]:
                yield from _block_text(data, key, block.end())
            elif kind in CERTAIN and separator == b":":
                yield from self._in_block(data, key, block.end())
        elif data[at : at + 1] in (b"[", b"{", b"("):
            yield from self._in_brackets(data, at, kind)
        elif kind is Kind.COOKIE:
            yield from extents.cookies(data, at, len(data))
        elif kind is Kind.AUTHORIZATION or (kind is not Kind.FAINT and extents.scheme_at(data, at)):
            yield from extents.credentials(data, at, len(data))
        elif not (separator == b"=" and gap[3] and not gap[1] and _is_next_setting(data, key, at)):
            yield from _bare(data, key._replace(kind=kind), separator, bool(gap[3]), extents.bare_at(data, at))

    def _in_brackets(self, data: bytes, at: int, kind: Kind) -> Iterator[Span]:
        """The items of a list, or the values of an object, under a secret key."""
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
                yield from self._member(data, span, inner, kind, is_quoted=bool(match[5]))

    def _member(self, data: bytes, span: Span, inner: str, outer: Kind, *, is_quoted: bool) -> Iterator[Span]:
        value = data[span.start : span.end]
        own = self._keys.kind(inner)
        if own in CERTAIN and (is_quoted or not values.is_name(value)):
            yield from extents.secrets_in(data, span, own)
        elif describes(inner) or values.is_common(value):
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

    def _in_block(self, data: bytes, key: Key, at: int) -> Iterator[Span]:
        """The indented lines under a YAML key: a list or a table."""
        if key.before.strip(b" \t-\"'"):
            return
        indent = len(key.before) - len(key.before.lstrip())
        lines = reader(rb"([ \t]*+)(- ++)?(?:([\w.-]++):(?: ++|(?=\s)))?([^\r\n]*+)\r?\n?")
        for _ in range(_MOST_LINES):
            line = lines.match(data, at)
            if not line or not line[4] or len(line[1]) + bool(line[2]) <= indent:
                return
            span = extents.value_at(data, line.start(4))
            if line.end(4) - span.end <= 1:
                inner = (line[3] or b"").decode()
                yield from self._member(data, span, inner, key.kind, is_quoted=span.start > line.start(4))
            at = line.end()


def _block_text(data: bytes, key: Key, at: int) -> Iterator[Span]:
    """The indented text after `key: |` or a here-document's opening, also behind the `E` of pytest's errors."""
    before = b" " + key.before[1:] if key.before.startswith(b"E ") else key.before
    first = b"E" if before != key.before else rb"[ \t]"
    margin = rb"%b[ \t]{%d,}+" % (first, min(len(before) - len(before.lstrip()), 40))
    text = reader(rb"%b(\S.*+(?:\s*\n%b\S.*+)*+)" % (margin, margin)).match(data, at)
    if text and not values.is_placeholder(text[1].strip()):
        yield Span(text.start(1), text.start(1) + len(text[1].rstrip()))


def _is_part_of_address(data: bytes, key: Key, at: int) -> bool:
    """As in `token::parse`, `//token:…@host`, `secret:prod/db` in an ARN, or an image's tag."""
    if data[key.end] != ord(":"):
        return reader(rb"\]:[a-z-]+").match(data, key.end) is not None  # A style's selector.
    if key.before.endswith((b"//", b":")) or data[at : at + 1] == b":":
        return True
    return (
        reader(rb"(?:[a-z][\w.-]{0,60}:)?v?\d+[.:]\d|latest\b|(?:read|write|list|create|delete|jar)\b").match(data, at)
        is not None
    )


def _is_next_setting(data: bytes, key: Key, at: int) -> bool:
    """What follows an empty `password= ` in a log or a shell."""
    return reader(rb"[\w.-]{1,60}=[^=\s]" + (rb"|[a-z./]+ " if key.name.isupper() else b"")).match(data, at) is not None


def _in_quotes(data: bytes, key: Key, span: Span) -> Iterator[Span]:
    value = data[span.start : span.end]
    opened = key.before.count(data[span.start - 1 : span.start]) % 2 and data[key.end] != data[span.start - 1]
    # The quote closes a string that holds the key, as in `print("token: " + token)`.
    if opened and reader(rb"[\s,;)\]}+.%]|$").match(value):
        return
    if key.kind is Kind.TOKEN and _is_lexical(key) and not values.is_password_like(value):
        return
    yield from extents.secrets_in(data, span, key.kind)


def _is_lexical(key: Key) -> bool:
    return (
        reader(rb"(?i)(?:expected|illegal|unknown|unrecogni[sz]ed|near|next|current) $").search(key.before) is not None
    )


def _bare(data: bytes, key: Key, separator: bytes, spaced: bool, span: Span) -> Iterator[Span]:
    value = data[span.start : span.end]
    if len(value) > values.LONGEST_JUDGED:
        # Even under a mere hint, so that no long stretch is read twice.
        yield span if key.kind in CERTAIN or extents.is_secret(value, key.kind) else Span(span.end, span.end)
        return
    if key.kind is Kind.HINT and _is_short_password(key, separator, value):
        yield span
        return
    after = data[span.end : span.end + 200].partition(b"\n")[0].rstrip()
    if not extents.is_secret(value, key.kind) or _is_code(key, separator, spaced, value, after):
        return
    if separator == b":" and _is_prose(key, value, after):
        return
    if key.kind is Kind.PASSWORD:
        span = Span(span.start, span.end + _further_words(key, spaced, after))
    yield span._replace(sure=not values.is_name(value) or (separator == b"=" and key.name.isupper()))


def _is_short_password(key: Key, separator: bytes, value: bytes) -> bool:
    if key.name.lower() in (b"pass", b"pw") and separator == b"=":
        return len(value) >= 6 and value.isalpha() and not values.is_common(value)
    return key.name.lower() in (b"pin", b"otp", b"totp", b"cvv", b"cvc") and value.isdigit() and len(value) >= 4


def _is_code(key: Key, separator: bytes, spaced: bool, value: bytes, after: bytes) -> bool:
    """A line of source, in a traceback say, names where the secret comes from."""
    is_statement = spaced and separator != b":" and bool(key.before)
    if call := reader(rb"[$@&*!]?([A-Za-z_][\w.:?>$-]*+)(?:[(\[{]|<[A-Z])").match(value):
        callee = call[1]
        if (
            values.is_name(callee)
            or values.is_common(callee)
            or (callee.isalpha() and callee.islower() and (spaced or after))
        ):
            return True
        if is_statement and reader(rb"[._]|[a-z]{4}").search(callee):
            return True
    if reader(
        rb"(?:\[[BC]|[\w.$]+\.[A-Z][\w$]+)@[0-9a-f]{4,8}|0x[0-9a-f]{6,16}|[:@]\w*(?i:pass|token|secret)\w*"
    ).fullmatch(value):
        return True
    if key.name.isupper() and not spaced:
        return False
    if value.lower() == key.name.lower().rpartition(b".")[2]:
        return bool(after or key.before.strip()) or separator != b":"
    in_source = is_statement or after.startswith((b",", b")", b";", b"}", b" = ", b" | "))
    if in_source and value.isalpha() and key.before.endswith((b'"', b"'")) and separator == b":" and len(value) < 8:
        return True
    if values.is_name(value):
        dotted = reader(rb"\.|::|->").search(value) and any(map(values.is_common, reader(rb"\w+").findall(value)))
        return bool(dotted) or (in_source and (spaced or values.is_common(value)))
    if is_statement and reader(rb"_[a-z]+|[a-z_]+(?:\.\w+)+").fullmatch(value):
        return not values.is_random(value.rpartition(b".")[0])
    return is_statement and (
        values.is_common(value) or (key.kind is Kind.TOKEN and value.isalpha() and len(value) < 10)
    )


def _is_prose(key: Key, value: bytes, after: bytes) -> bool:
    """As in `failed to refresh token: connection refused`."""
    if key.name.startswith((b"test_", b"Test")) and not values.is_password_like(value):
        return True
    goes_on = reader(rb""" [\w"'(/]""").match(after) is not None and not reader(rb" [\w.-]+[=:]\S").match(after)
    in_sentence = reader(rb"[A-Za-z] $|/$").search(key.before) is not None
    if value.isdigit():
        return goes_on and len(value) < 4
    if not values.is_plain_word(value.replace(b"'", b"")):
        return key.kind is Kind.TOKEN and in_sentence and not values.is_password_like(value) and len(value) < 20
    if key.kind is Kind.TOKEN:
        return values.is_common_word(value) or (len(value) < 8 and (in_sentence or goes_on))
    return goes_on and (values.is_common_word(value) or (values.is_message(value + after[:20]) and len(value) < 6))


def _further_words(key: Key, spaced: bool, after: bytes) -> int:
    """How far a password with spaces goes on, where the syntax lets it: to a semicolon, or the line's end."""
    if key.before.endswith(b";"):
        rest = reader(rb"(?: [^\s;=]+)+(?=;)").match(after)
    elif (spaced or b"phrase" in key.name.lower()) and not key.before.strip(b" \t-"):
        rest = reader(rb"(?: [^\s=:#(\[|-][^\s=:]*)+(?= +#|$)").match(after)
    else:
        return 0
    if not rest or (not key.before.endswith(b";") and values.is_common_word(rest[0].split()[0])):
        return 0
    return rest.end()
