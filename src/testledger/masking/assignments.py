"""Secrets given away by the key before them: `key=value` in the syntax of any language or log."""

from collections.abc import Iterator

from testledger.masking import extents, nesting, values
from testledger.masking.finds import Rule, Span
from testledger.masking.keys import CERTAIN, Key, Keys, Kind, key_at
from testledger.masking.patterns import reader

_CLOSERS = rb"""(?:["'`*\]]|\(\)|\} |":\w+(?:":\w+)?\]|</(?:b|strong|code|span)>)*"""
_SEPARATOR = rb"(===?|!==?|=>|:=|\?=|->|[=:]|\xef\xbc\x9a)"
# What languages print between the separator and the literal: types, wrappers and string prefixes.
_WRAPPERS = (
    rb"(?:\*\*\s|</(?:b|strong)> ?|(?:<(?:code|span)>)|\s{0,40}string\(\d+\) "
    rb"|\(string\) (?:\(len=\d+\) )?|!!\w+ |&(?=\")"
    rb"|(?:&(?:'static )?)?(?:[Ss]tr(?:ing)?|SecretStr|bytes|Optional\[str\])\??(?: \| None)? = "
    rb"|(?:new )?(?:Some|Ok|Optional(?:\.of)?|Just|Secret\w*(?:::new)?|String(?:::from)?|Text"
    rb"|\[\]byte|Buffer\.from|Value)\((?=b?[\"'])"
    rb"|[A-Z]\w{0,40}[({\[](?i:value)(?:=|: ?)|bytearray\((?=b)|(?:Optional[\[(]|Some\()(?=\w*\d)|\[\]string(?=\{)"
    rb"|\r?\n[ \t]{1,80}+(?=\"[^\"\n]{1,4096}+\"(?! ?:))|(?:<<|\")(?=\"\w)|(?:[bBuUrRfLN@$]|rb|br)(?=[\"']))*+"
)
_TYPE = rb"(?:[a-z_.]+\d*\.)?[A-Z]\w*(?:(?:Private|Public)Key\w*|Credentials?)|Secret(?:Str|Bytes)"
_VARIABLE = rb"[a-z]{1,3}|tokens?|password|credentials|creds|lambda"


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
            Rule("key", rb"(?:KEY|AUTH)=[a-z:]{10}|(?i:key): [|>]", self._read),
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
        if not gap[3] and reader(rb"[A-Za-z0-9+/]{24}==").fullmatch(data, max(0, key.end - 24), key.end + 2):
            return  # Base64 that happens to end in a secret word.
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
            if block[1] and (kind in CERTAIN or nesting.starts_like_key(data, block.end())):
                yield from nesting.block_text(data, key, block.end())
            elif kind in CERTAIN and separator == b":":
                yield from nesting.in_block(self._keys, data, key, block.end())
        elif data[at : at + 1] in (b"[", b"{", b"("):
            yield from nesting.in_brackets(self._keys, data, at, key._replace(kind=kind))
        elif kind is Kind.COOKIE:
            yield from extents.cookies(data, at, len(data))
        elif kind is Kind.AUTHORIZATION or (kind is not Kind.FAINT and extents.scheme_at(data, at)):
            yield from extents.credentials(data, at, len(data))
        elif not (separator == b"=" and gap[3] and not gap[1] and _is_next_setting(data, key, at)):
            separator = b"=" if gap[0].endswith(b" = ") else separator  # After a type.
            yield from _bare(data, key._replace(kind=kind), separator, bool(gap[3]), extents.bare_at(data, at))


def _is_part_of_address(data: bytes, key: Key, at: int) -> bool:
    """As in `token::parse`, `//token:…@host`, `secret:prod/db` in an ARN, or an image's tag."""
    if data[key.end] != ord(":"):
        return reader(rb"\]:[a-z-]+").match(data, key.end) is not None  # A style's selector.
    if key.before.endswith((b"//", b":")) or data[at : at + 1] == b":":
        return True
    return (
        reader(
            rb"(?:[a-z][\w.-]{0,60}:)?v?\d+[.:]\d|latest\b|(?:amd|arm)64\b|(?:read|write|list|create|delete|jar)\b"
        ).match(data, at)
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
    after = data[span.end : span.end + 200].partition(b"\n")[0].rstrip()
    if key.kind is Kind.HINT and _is_short_password(key, (separator == b"=" and not spaced) or not after, value):
        yield span
        return
    if not extents.is_secret(value, key.kind) or _is_code(key, separator, spaced, value, after):
        return
    if separator == b":" and _is_prose(key, value, after):
        return
    if key.name in (b"token", b"Token") and reader(rb"[A-Z]{1,12}").fullmatch(value):
        return  # A lexer's, such as `EOF`.
    if key.kind is Kind.PASSWORD or key.name.lower().endswith(b"secret"):
        span = Span(span.start, span.end + _further_words(key, spaced, after))
    elif key.before.endswith((b"?", b"&")) and (fragment := reader(rb"#[a-z/-]+$").search(value)):
        span = Span(span.start, span.start + fragment.start())
    is_setting = (separator == b"=" and key.name.isupper()) or not (after or key.before.strip() or b"." in value)
    yield span._replace(sure=is_setting or not values.is_name(value))


def _is_short_password(key: Key, is_setting: bool, value: bytes) -> bool:
    if key.name.lower().lstrip(b"-") in (b"pass", b"pw") and is_setting:
        return len(value) >= 6 and value.isalpha() and not values.is_common(value)
    if key.name.endswith((b"_KEY", b"_AUTH")) and is_setting:
        word = value.rpartition(b":")[2]
        return len(word) >= 10 and word.isalpha() and word.islower() and not values.is_common(word)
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
        if (is_statement or (spaced and after.startswith((b")", b"]", b",")))) and reader(rb"[._]|[a-z]{3}").search(
            callee
        ):
            return True
    if reader(
        rb"(?:\[[BC]|[\w.$]+\.[A-Z][\w$]+)@[0-9a-f]{4,8}|0x[0-9a-f]{6,16}|[:@]\w*(?i:pass|token|secret)\w*"
    ).fullmatch(value):
        return True
    if key.name.isupper() and not spaced:
        return False
    if key.before.endswith((b":param ", b":type ", b"@param ")) or (spaced and reader(_TYPE).fullmatch(value)):
        return True
    is_argument = key.before.startswith((b"    ", b"\t", b">")) and separator == b"=" and not spaced
    if is_argument and after.startswith((b",", b")", b" ")) and reader(_VARIABLE).fullmatch(value):
        return True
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
