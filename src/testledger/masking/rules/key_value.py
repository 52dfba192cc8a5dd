"""Secrets that follow their key: `key=value` in any language or log, and values nested under a key."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import CERTAIN, Key, KeyKind, Keys, describes, holds_several, is_plain_token, key_at
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import compile_re

_CLOSERS = rb"""(?:["'`*\]]|\(\)|\} |":\w+(?:":\w+)?\]|</(?:b|strong|code|span)>)*"""
_SEPARATOR = rb"(===?|\}=|!==?|=>|:=|\?=|->|[=:]|\xef\xbc\x9a)"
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
_NO_SCALAR = rb"$|[\[{#*&]|[\w.]+[(\[]|.*,$"
_CUT_KEY = rb"(?:s?s?word|ord|e?cret|o?ken|p?i_key)"
_HINTED = rb"(?:(?:\w+[ :=])?[\w+/%.!#-]{12}|[A-Za-z]+\d[\w!#]{4}|(?:[a-z]+ ){4})"
_DEEPEST = 3
_MOST_LINES = 200


class KeyValueRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        gap = rb"%b[ \t]*%b[ \t]*" % (_CLOSERS, _SEPARATOR)
        # Counts of tokens and passes fill ordinary logs, so a short number does not even trigger.
        value = rb"(?:[^\d \t]|\d+[^\d\s,;)}]|\d{4})"
        return [
            MaskRule("key", self._keys.trigger + gap + value, self._read),
            MaskRule("key", rb"(?i:password|passwd|pwd|cv[vc]2?|security_?code)" + gap + rb"\d", self._read),
            MaskRule("key", rb"""\.\.\.%b(?:['"]: |=)['"]""" % _CUT_KEY, _after_cut_key),
            MaskRule("key", rb"""authorization_code["']?[,&]\s*["']?code["']?[:=] ?\S""", _oauth_code),
            MaskRule("key", rb"(?:KEY|AUTH)=[a-z:]{10}|(?i:key): [|>]", self._read),
            MaskRule("key", self._keys.hint_trigger + gap + rb"""b?["']?""" + _HINTED, self._read),
        ]

    def _read(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        key = key_at(self._keys, data, start)
        gap = key and compile_re(rb"%b([ \t]*+)%b([ \t]*+)%b" % (_CLOSERS, _SEPARATOR, _WRAPPERS)).match(data, key.end)
        if not key or not gap:
            return
        at, separator, kind = gap.end(), gap[2], key.kind
        if gap[0] == b"} = " and key.before.endswith(b"${"):
            key = key._replace(before=b"")  # Robot logs `${name} = value`, which is no line of source.
        if key.name == b"PASS" and separator == b":":
            return  # A test's status.
        if separator == b":" and not gap[3] and _is_part_of_address(data, key, at):
            return
        if not gap[3] and compile_re(rb"[A-Za-z0-9+/]{24}==").fullmatch(data, max(0, key.end - 24), key.end + 2):
            return  # Base64 that happens to end in a secret word.
        ends_sentence = data[key.end] in b"\"'" and compile_re(rb"[A-Za-z] $").search(key.before)
        if separator in (b"==", b"===", b"!=", b"!==", b"->") and (kind is KeyKind.TOKEN or ends_sentence):
            kind = KeyKind.HINT
        if quoted := value_spans.quoted_at(data, at):
            yield from _in_quotes(data, key._replace(kind=kind), quoted[0])
            # A plan or an audit log shows the old value, then the new.
            if changed := compile_re(rb""" [-=]> (?=["'])""").match(data, quoted[1]):
                yield from value_spans.secrets_in(data, value_spans.value_at(data, changed.end()), kind)
        elif value_spans.placeholder_at(data, at):
            return
        elif block := compile_re(rb"([|>][+-]?\d?|<<[-~]?[A-Z]+)?[ \t]*\r?\n").match(data, at):
            if block[1] and (kind in CERTAIN or starts_like_key(data, block.end())):
                yield from block_text(data, key, block.end())
            elif kind in CERTAIN and separator == b":":
                yield from in_block(self._keys, data, key, block.end())
        elif data[at : at + 1] in (b"[", b"{", b"("):
            yield from in_brackets(self._keys, data, at, key._replace(kind=kind))
        elif kind is KeyKind.COOKIE:
            yield from value_spans.cookies(data, at, len(data))
        elif kind is KeyKind.AUTHORIZATION or (kind is not KeyKind.WEAK and value_spans.scheme_at(data, at)):
            yield from value_spans.credentials(data, at, len(data))
        elif not (separator == b"=" and gap[3] and not gap[1] and _is_next_setting(data, key, at)):
            separator = b"=" if gap[0].endswith(b" = ") else separator  # After a type.
            yield from _bare(data, key._replace(kind=kind), separator, bool(gap[3]), value_spans.bare_at(data, at))


def _after_cut_key(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """A long repr loses its middle, and with it the start of a key: `{'host': 'db', ...sword': '…'}`."""
    span = value_spans.value_at(data, end - 1)
    yield from [span] if values.could_be_password(data[span.start : span.end]) else []


def _oauth_code(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    return value_spans.secrets_in(data, value_spans.value_at(data, end - 1), KeyKind.HINT)


def _is_part_of_address(data: bytes, key: Key, at: int) -> bool:
    """As in `token::parse`, `//token:…@host`, `secret:prod/db` in an ARN, or an image's tag."""
    if data[key.end] != ord(":"):
        return compile_re(rb"\]:[a-z-]+").match(data, key.end) is not None  # A style's selector.
    if key.before.endswith((b"//", b":")) or data[at : at + 1] == b":":
        return True
    return (
        compile_re(
            rb"(?:[a-z][\w.-]{0,60}:)?v?\d+[.:]\d|latest\b|(?:amd|arm)64\b|(?:read|write|list|create|delete|jar)\b"
        ).match(data, at)
        is not None
    )


def _is_next_setting(data: bytes, key: Key, at: int) -> bool:
    """What follows an empty `password= ` in a log or a shell."""
    return (
        compile_re(rb"[\w.-]{1,60}=[^=\s]" + (rb"|[a-z./]+ " if key.name.isupper() else b"")).match(data, at)
        is not None
    )


def _in_quotes(data: bytes, key: Key, span: ValueSpan) -> Iterator[ValueSpan]:
    value = data[span.start : span.end]
    opened = key.before.count(data[span.start - 1 : span.start]) % 2 and data[key.end] != data[span.start - 1]
    # The quote closes a string that holds the key, as in `print("token: " + token)`.
    if opened and compile_re(rb"[\s,;)\]}+.%]|$").match(value):
        return
    if key.kind is KeyKind.TOKEN and _is_lexical(key) and not values.is_password_like(value):
        return
    if is_plain_token(key.name, key.kind) and values.is_lexeme(value):
        return
    if key.name.lower() in (b"pw", b"psw", b"pass") and values.could_be_password(value):
        yield span
    if _is_sent_session(key, value):
        yield span
    yield from value_spans.secrets_in(data, span, key.kind)


def _is_sent_session(key: Key, value: bytes) -> bool:
    """A session's id in a body, a URL or a header. Logs also number their own sessions with UUIDs."""
    is_sent = key.before.endswith((b'"', b"'", b"{ ", b"?", b"&")) or key.name.lower().startswith(b"x-")
    return key.kind is KeyKind.SESSION and is_sent and values.is_uuid(value)


def _is_lexical(key: Key) -> bool:
    return (
        compile_re(rb"(?i)(?:expected|illegal|unknown|unrecogni[sz]ed|near|next|current) $").search(key.before)
        is not None
    )


def _bare(data: bytes, key: Key, separator: bytes, spaced: bool, span: ValueSpan) -> Iterator[ValueSpan]:
    value = data[span.start : span.end]
    if len(value) > values.LONGEST_JUDGED:
        # Even under a mere hint, so that no long stretch is read twice.
        yield span if key.kind in CERTAIN or value_spans.is_secret(value, key.kind) else ValueSpan(span.end, span.end)
        return
    after = data[span.end : span.end + 200].partition(b"\n")[0].rstrip()
    is_set = (separator == b"=" and not spaced) or not after
    if _is_sent_session(key, value) or (key.kind is KeyKind.HINT and _is_short_password(key, is_set, value)):
        yield span
        return
    if not value_spans.is_secret(value, key.kind) or _is_code(key, separator, spaced, value, after):
        return
    if separator == b":" and _is_prose(key, value, after):
        return
    if is_plain_token(key.name, key.kind) and not value.islower() and values.is_lexeme(value):
        return
    if key.kind is KeyKind.PASSWORD or key.name.lower().endswith(b"secret"):
        span = ValueSpan(span.start, span.end + _further_words(key, spaced, after))
    elif key.before.endswith((b"?", b"&")) and (fragment := compile_re(rb"#[a-z/-]+$").search(value)):
        span = ValueSpan(span.start, span.start + fragment.start())
    is_setting = (separator == b"=" and key.name.isupper()) or not (after or key.before.strip() or b"." in value)
    yield span._replace(sure=is_setting or not values.is_name(value))


def _is_short_password(key: Key, is_setting: bool, value: bytes) -> bool:
    if key.name.lower().lstrip(b"-") in (b"pass", b"pw") and is_setting:
        return len(value) >= 6 and value.isalpha() and not values.is_common(value)
    if key.name.endswith((b"_KEY", b"_AUTH")) and is_setting:
        word = value.rpartition(b":")[2]
        return len(word) >= 10 and word.isalpha() and word.islower() and not values.is_common(word)
    return False


def _is_code(key: Key, separator: bytes, spaced: bool, value: bytes, after: bytes) -> bool:
    """A line of source, in a traceback say, names where the secret comes from."""
    is_statement = spaced and separator != b":" and bool(key.before)
    if call := compile_re(rb"[$@&*!]?([A-Za-z_][\w.:?>$-]*+)(?:[(\[{]|<[A-Z])").match(value):
        callee = call[1]
        if compile_re(rb"""[(\[]["'][\w.-]++(?:["']|$)""").match(value + after[:1], call.end(1)):
            return True
        if (
            values.is_name(callee)
            or values.is_common(callee)
            or (callee.isalpha() and callee.islower() and (spaced or after))
        ):
            return True
        if (is_statement or (spaced and after.startswith((b")", b"]", b",")))) and compile_re(rb"[._]|[a-z]{3}").search(
            callee
        ):
            return True
    if compile_re(
        rb"(?:\[[BC]|[\w.$]+\.[A-Z][\w$]+)@[0-9a-f]{4,8}|0x[0-9a-f]{6,16}|[:@]\w*(?i:pass|token|secret)\w*"
    ).fullmatch(value):
        return True
    is_in_settings = separator == b"=" and compile_re(rb"(?:^| )\w++=[^\s,(]++ $").search(key.before)
    if (key.name.isupper() or is_in_settings) and not spaced:
        return False
    if key.before.endswith((b":param ", b":type ", b"@param ")) or (spaced and compile_re(_TYPE).fullmatch(value)):
        return True
    is_argument = key.before.startswith((b"    ", b"\t", b">")) and separator == b"=" and not spaced
    if is_argument and after.startswith((b",", b")", b" ")) and compile_re(_VARIABLE).fullmatch(value):
        return True
    if value.lower() == key.name.lower().rpartition(b".")[2]:
        return bool(after or key.before.strip()) or separator != b":"
    in_source = is_statement or after.startswith((b",", b")", b";", b"}", b" = ", b" | "))
    if in_source and value.isalpha() and key.before.endswith((b'"', b"'")) and separator == b":" and len(value) < 8:
        return True
    if values.is_name(value):
        dotted = compile_re(rb"\.|::|->").search(value) and any(
            map(values.is_common, compile_re(rb"\w+").findall(value))
        )
        return bool(dotted) or (in_source and (spaced or values.is_common(value)))
    if is_statement and compile_re(rb"_[a-z]+|[a-z_]+(?:\.\w+)+").fullmatch(value):
        return not values.is_random(value.rpartition(b".")[0])
    return is_statement and (
        values.is_common(value) or (key.kind is KeyKind.TOKEN and value.isalpha() and len(value) < 10)
    )


def _is_prose(key: Key, value: bytes, after: bytes) -> bool:
    """As in `failed to refresh token: connection refused`."""
    if key.name.startswith((b"test_", b"Test")) and not values.is_password_like(value):
        return True
    goes_on = compile_re(rb""" [\w"'(/]""").match(after) is not None and not compile_re(rb" [\w.-]+[=:]\S").match(after)
    in_sentence = compile_re(rb"[A-Za-z] $|/$").search(key.before) is not None
    if value.isdigit():
        return goes_on and len(value) < 4
    if not values.is_plain_word(value.replace(b"'", b"")):
        is_short_word = not values.is_password_like(value) and len(value) < 20
        return key.kind is KeyKind.TOKEN and in_sentence and (is_short_word or _is_path(value))
    if key.kind is KeyKind.TOKEN:
        return values.is_common_word(value) or (len(value) < 8 and (in_sentence or goes_on))
    return goes_on and (values.is_common_word(value) or (values.is_message(value + after[:20]) and len(value) < 6))


def _is_path(value: bytes) -> bool:
    """Where a vault keeps a secret, as in `prod/payments/stripe`."""
    return b"/" in value and values.is_label(value)


def _further_words(key: Key, spaced: bool, after: bytes) -> int:
    """How far a password with spaces goes on, where the syntax lets it: to a semicolon, or the line's end."""
    if key.before.endswith(b";"):
        rest = compile_re(rb"(?: [^\s;=]+)+(?=;)").match(after)
    elif (spaced or b"phrase" in key.name.lower()) and not key.before.strip(b" \t-"):
        rest = compile_re(rb"(?: [^\s=:#(\[|-][^\s=:]*)+(?= +#|$)").match(after)
    else:
        return 0
    if not rest or (not key.before.endswith(b";") and values.is_common_word(rest[0].split()[0])):
        return 0
    return rest.end()


def in_brackets(keys: Keys, data: bytes, at: int, key: Key) -> Iterator[ValueSpan]:
    """The items of a list, or the values of an object, under a secret key."""
    kind = key.kind
    if kind is KeyKind.AUTHORIZATION and data[at + 1 : at + 2].isalpha():
        yield from value_spans.credentials(data, at + 1, len(data))
        return
    if kind is KeyKind.COOKIE and compile_re(rb"\[[\w.-]+=").match(data, at):
        yield from value_spans.cookies(data, at + 1, len(data))
        return
    spans_lines = compile_re(rb".[ \t]*\r?\n").match(data, at) is not None
    token = compile_re(rb"""(\[masked\])|([\[{(])|([\]})])|(\n)|(["'])|[^\s"'\[\]{}(),:=]++""")
    limit, depth, inner = at + 65_536, 0, ""
    while match := token.search(data, at, limit):
        at = match.end()
        depth += bool(match[2]) - bool(match[3])
        if not 0 < depth <= _DEEPEST or (match[4] and not spans_lines):
            return
        if match.lastindex and not match[5]:
            inner = "" if match[1] or match[3] else inner
            continue
        span, at = value_spans.quoted_at(data, match.start()) or (ValueSpan(*match.span()), at)
        if compile_re(rb" ?(?::|=(?![=,\])}]))").match(data, at):
            inner = data[span.start : span.end].decode(errors="replace")
        else:
            yield from _member(keys, data, span, inner, key, is_quoted=bool(match[5]))


def _member(keys: Keys, data: bytes, span: ValueSpan, inner: str, key: Key, *, is_quoted: bool) -> Iterator[ValueSpan]:
    value, outer = data[span.start : span.end], key.kind
    own = keys.kind(inner)
    if own in CERTAIN and (is_quoted or not values.is_name(value)):
        yield from value_spans.secrets_in(data, span, own)
    elif describes(inner) or (not inner and values.is_listed_message(value)):
        return
    elif inner and _is_table_of_secrets(key, value) and (is_quoted or not values.is_name(value)):
        yield from value_spans.secrets_in(data, span, outer)
    elif values.is_common(value) or (is_plain_token(key.name, key.kind) and values.is_lexeme(value)):
        return
    elif outer is KeyKind.COOKIE and inner:
        yield from value_spans.secrets_in(data, span, KeyKind.HINT)
    elif outer is KeyKind.TOKEN and (
        values.is_name(value)
        or (value.isalpha() and value.isupper())
        or not compile_re(rb"[\w+/=.:~!@#$%*-]{8,}").fullmatch(value)
    ):
        return  # A lexer's tokens.
    elif is_quoted:
        spans = value_spans.secrets_in(data, span, outer)
        yield from (found._replace(sure=values.is_password_like(data[found.start : found.end])) for found in spans)
    elif outer is not KeyKind.WEAK:
        yield from value_spans.secrets_in(data, span, KeyKind.HINT)


def in_block(keys: Keys, data: bytes, key: Key, at: int) -> Iterator[ValueSpan]:
    """The indented lines under a YAML key: a list or a table."""
    if key.before.strip(b" \t-\"'"):
        return
    indent = len(key.before) - len(key.before.lstrip())
    lines = compile_re(rb"([ \t]*+)(- ++)?(?:([\w.-]++):(?: ++|(?=\s)))?([^\r\n]*+)\r?\n?")
    for _ in range(_MOST_LINES):
        line = lines.match(data, at)
        if not line or line.end() == at or (line[0].strip() and len(line[1]) + bool(line[2]) <= indent):
            return
        at, inner = line.end(), (line[3] or b"").decode()
        span = value_spans.value_at(data, line.start(4))
        is_quoted = span.start > line.start(4)
        if inner and compile_re(rb"[|>][+-]?\d? *").fullmatch(line[4]) and not describes(inner):
            yield from block_text(data, key._replace(before=line[1]), at)
        elif inner and holds_several(key.name.decode(errors="replace")) and not compile_re(_NO_SCALAR).match(line[4]):
            # Here a bare value is a string, and runs to the end of its line.
            whole = ValueSpan(span.start, span.start + len(line[4].partition(b" #")[0].rstrip()))
            yield from _member(keys, data, span if is_quoted else whole, inner, key, is_quoted=True)
        elif line[4] and line.end(4) - span.end <= 1:
            yield from _member(keys, data, span, inner, key, is_quoted=is_quoted)


def _is_table_of_secrets(key: Key, value: bytes) -> bool:
    """A lexer's `tokens` are none."""
    is_plain = compile_re(rb"[\w-]{8,}").fullmatch(value) and not values.is_name(value) and not value.isupper()
    return (
        key.kind in CERTAIN
        and holds_several(key.name.decode(errors="replace"))
        and (key.name.lower() != b"tokens" or bool(is_plain))
    )


def block_text(data: bytes, key: Key, at: int) -> Iterator[ValueSpan]:
    """The indented text after `key: |` or a here-document's opening."""
    margin = rb"[ \t]{%d,}+" % (min(len(key.before) - len(key.before.lstrip(b" \t-")), 40) + 1)
    text = compile_re(rb"%b(\S.*+(?:\s*\n%b\S.*+)*+)" % (margin, margin)).match(data, at)
    if text and not values.is_placeholder(text[1].strip()):
        yield ValueSpan(text.start(1), text.start(1) + len(text[1].rstrip()))


def starts_like_key(data: bytes, at: int) -> bool:
    line = compile_re(rb"[ \t]++([\w+/=-]{32,}+)(?!\S)").match(data, at)
    return line is not None and value_spans.is_secret(line[1], KeyKind.WEAK)
