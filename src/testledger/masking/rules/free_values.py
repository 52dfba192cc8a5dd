"""Values with no key and no place of their own, judged by their look and by what the text around them is about."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import LOG_IN, KeyKind, Keys, describes
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import any_of, compile_re, compile_re2
from testledger.masking.rules.typed_values import ORDINARY_FIELD

CREDENTIAL_TALK = (
    rb"(?i)%b|pass(?:w|ph|code)|pwd?\b|secret|regist|\buser|account|admin|@[a-z][\w-]*\.[a-z]{2}|\btest\w*\["
    rb"|crypt|hash(?:e[sr]|ing)|unlock|connect to|sequentially\(" % LOG_IN
)
"""Any sign that a text is about accounts. A pytest id counts, so that it is masked alike when it passes and fails."""

_TOKEN_TALK = (
    rb"(?i)token|secret|credential|(?:api|access|private|set-?up|signing|licen[cs]e|new|the|your|with|using)[ _-]?key"
)
_PASSWORD_USE = rb"(?i:passw|passph|pwd|crypt|hash(?:e[sr]|ing))"
_ACCOUNT_USE = rb"""(?i:log ?in|sign ?in|auth[^o]|credential|unlock|\b(?:root|admin)["'])"""
_INVENTED = rb"""["'<(][A-Za-z][A-Za-z_.-]*(?:[A-Za-z][01345]+[a-z]|[A-Za-z]{3}[_.-]?\d)[\w!@#$%^&*?.-]*["'>)]"""
_GENERATED_END = rb"(?:[a-z][A-Z]+\d|[A-Z][a-z]?[A-Z][a-z]|\d[a-z]+[A-Z]|\d[A-Z][a-z]\d)[\w-]{8,}(?:[^\w.-]|\.\s|\.?$)"
# These keys say nothing about their value, so a label further off still applies.
_NEUTRAL_KEYS = any_of("""
    values? text input input_?value data content args? arguments? params? parameters expected received actual got was
    result returned old new code definition cell paragraph generic textbox strong status with
""")
BEFORE_VALUE = (
    rb"""(?:(?:[^:=\s] ?|  |(?i:%b)["']?[:=] ?|[^"']: )["'`]|[^"']: +|[(>,\t]|e \[|[|>] +|  )""" % _NEUTRAL_KEYS
)
_SIGNS = rb"[!@#$%^&*?]"
_WORD = rb"[\w\x80-\xff!@#$%^&*?+]*"
_WORD_END = rb"""(?:[\s"'`)\]},|<>;\\-]|\.\s|\.?$)"""
_OWN_KEY = rb"""([A-Za-z_][\w-]*+)(["']? ?(?:=>|[:=]) *+b?["'`]?)$"""
_LINE_REACH = 160
_TALK_REACH = 600
_TEXT_REACH = 6000


def rules(keys: Keys) -> list[MaskRule]:
    token = rb"(?:%b|(?i: key))" % keys.label_trigger, _GENERATED_END
    invented = b"(?:%b|%b)" % (_PASSWORD_USE, _ACCOUNT_USE), _INVENTED
    further_on = rb"""(?:(?s:.*?)%b| ["']?)[\w-]*%b""" % (BEFORE_VALUE, _GENERATED_END)
    strong = rb"%b(?:\d%b%b|%b%b\d)%b" % (_WORD, _WORD, _SIGNS, _SIGNS, _WORD, _WORD)
    return [
        MaskRule("label nearby", token[0] + further_on, _token, signs=token),
        MaskRule("password shape", rb"""(?:^|[\s"'`(\[{,|=:>/-]|\\n)%b%b""" % (strong, _WORD_END), _unmistakable),
        MaskRule("password shape", b"(?s:.*?)".join(invented), _invented, signs=invented),
    ]


def delimited(data: bytes, start: int, end: int, *, starts_line: bool) -> Iterator[ValueSpan]:
    """Values that are set off from the text around them, and have no key of their own."""
    set_off = compile_re(
        rb"""(?:["'`,>\t]|(?<!\w)\(|(?i:val(?:ue)?|text|keys|fill|type)\(|value \[|[:|>=] +|  | key )$"""
    )
    for word in compile_re(rb"""[^\s"'`()<>\[\]{},;|=:\\]{6,}+=*+(?=[\s"'`)<\],;|]|$)""").finditer(data, start, end):
        at = word.start()
        is_user = compile_re(rb"""\b(?:for|of|by|user|as|link|button) ["']$""").search(data, max(0, at - 9), at)
        if is_user or (values.is_plain_word(word[0]) and not values.is_well_known(word[0])):
            continue
        is_first = starts_line and not data[start:at].strip(b" \t+-")
        if (is_first or set_off.search(data, max(0, at - 8), at)) and not has_own_key(data, at, word.end()):
            yield ValueSpan(at, word.end() - word[0].endswith(b"."))


def has_own_key(data: bytes, start: int, end: int) -> bool:
    """Whether the value is a key itself, or stands under one that names something else."""
    if compile_re(rb"""["'] ?(?::|=>)| = """).match(data, end):
        return True
    key = compile_re(_OWN_KEY).search(data, max(0, start - 50), start)
    if not key or compile_re(rb"(?i)%b\d?|\w*(?:error|exception)" % _NEUTRAL_KEYS).fullmatch(key[1]):
        return False
    # In "a new token for ann: …" the word before the colon is no key.
    in_sentence = key[2].startswith(b": ") and compile_re(rb"[A-Za-z] ").fullmatch(
        data, max(0, key.start() - 2), key.start()
    )
    return not in_sentence or describes(key[1].decode())


def _invented(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """Quoted values such as `Gondola77` or `n1ghtShift`, in the lines below a mention of passwords or logging in."""
    first = max(0, end - _TALK_REACH)
    if talk := compile_re(b"%b|%b" % (_PASSWORD_USE, _ACCOUNT_USE)).search(data, first, end):
        for quoted in compile_re(_INVENTED).finditer(data, talk.end(), end + _TALK_REACH):
            span = ValueSpan(quoted.start() + 1, quoted.end() - 1)
            if values.is_invented(quoted[0][1:-1]) and _stands_as_password(data, span, first):
                yield span
    yield ValueSpan(end, end)


def _stands_as_password(data: bytes, span: ValueSpan, talk_start: int) -> bool:
    before = data[max(0, span.start - 60) : span.start].rpartition(b"\n")[2]
    starts_pair = compile_re(rb"[(\[] ?.$").search(before) and compile_re(rb""".,\s*["']""").match(data, span.end)
    is_user = starts_pair or compile_re(rb"\b(?:for|of|by|as|cell) .$").search(before)
    is_other_field = compile_re(ORDINARY_FIELD).search(compile_re(rb""", ?["']""").split(before)[-1])
    if is_user or is_other_field or has_own_key(data, span.start, span.end):
        return False
    value = data[span.start : span.end]
    if compile_re(_PASSWORD_USE).search(data, talk_start, span.start) or not values.is_numbered_name(value):
        return True
    # Users and companies are named so too, and a test of logging in may well compare those.
    return values.has_mixed_case(value) and compile_re(rb"(?:, ?|[^=]=| with ).$").search(before) is not None


def _token(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """A generated value with no key of its own, some lines below the mention of a token, as on a settings page."""
    first = data.rfind(b"\n", max(0, end - 2 * _LINE_REACH), end - 1) + 1 or max(0, end - 2 * _LINE_REACH)
    if compile_re(_TOKEN_TALK).search(data, max(0, end - _TALK_REACH), end):
        last = value_spans.line_end(data, min(len(data), end + _LINE_REACH))
        for span in delimited(data, first, last, starts_line=False):
            value = data[span.start : span.end]
            is_adjacent = compile_re(rb"""key ["']?$""").search(data, max(0, span.start - 5), span.start)
            if (
                (is_adjacent or len(value) >= 24)
                and value_spans.is_secret(value, KeyKind.WEAK)
                and _is_bare_token(value)
            ):
                yield span
    yield ValueSpan(end, end)


def _is_bare_token(value: bytes) -> bool:
    return compile_re(rb"(?!sha\d|[a-z]{2,8}_[A-Za-z\d]+$)[\w-]{16,200}").fullmatch(value) is not None


def _unmistakable(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """Letters, digits and signs mixed as only passwords mix them, in a text about accounts or around invented words."""
    core = compile_re(rb"(?:[\w!@#$%^&*?+]|[\xc3-\xd1][\x80-\xbf]){8,}+").search(
        data, start + 2 * data.startswith(b"\\n", start), end
    )
    if core and values.is_strong_password(core[0]):
        span = _whole_word(data, *core.span())
        is_expected = compile_re2(CREDENTIAL_TALK).search(data, max(0, start - _TEXT_REACH), end + _TEXT_REACH)
        key = compile_re(_OWN_KEY).search(data, max(0, span.start - 50), span.start)
        is_ordinary = key and (describes(key[1].decode()) or compile_re(ORDINARY_FIELD).search(key[1]))
        if (is_expected or values.is_invented(core[0])) and not (
            is_ordinary and has_own_key(data, span.start, span.end)
        ):
            yield span
    yield ValueSpan(end - 1, end - 1)


def _whole_word(data: bytes, start: int, end: int) -> ValueSpan:
    """Hyphens belong to the value, except in a pytest id, where they separate the parameters."""
    before = compile_re(rb"(?:[\w!@#$%^&*?+.]++-)*+$").search(data, max(0, start - 60), start)
    after = compile_re(rb"(?:-[\w!@#$%^&*?+]++)*+").match(data, end, end + 60)
    if not before or not after or data[before.start() - 1 : before.start()] == b"[":
        return ValueSpan(start, end)
    return ValueSpan(before.start(), after.end())
