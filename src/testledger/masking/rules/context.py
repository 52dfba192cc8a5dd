"""Values that look like a password or a token, in a place where a credential is expected.

No syntax ties these values to a key, so each rule needs both the place and the look. The less the place says, the more
the value must look like a secret.
"""

from collections.abc import Iterator
from itertools import islice

from testledger.masking import value_spans, values
from testledger.masking.keys import LOG_IN, PASSWORD_LABEL, KeyKind, Keys, SecretLabel, describes
from testledger.masking.matches import MASK_BYTES, MaskRule, ValueSpan
from testledger.masking.regex import any_of, compile_re, compile_re2
from testledger.masking.rules.typed_values import ORDINARY_FIELD

_TAKES_ACCOUNT = rb"(?:%b|regist[a-z]+|connect(?:ion)?|user|account|bind|session|database|token)" % LOG_IN
CREDENTIAL_TALK = (
    rb"(?i)%b|pass(?:w|ph|code)|pwd?\b|secret|regist|\buser|account|admin|@[a-z][\w-]*\.[a-z]{2}|\btest\w*\["
    rb"|connect to|sequentially\(" % LOG_IN
)
"""Any sign that a text is about accounts. A pytest id counts, so that it is masked alike when it passes and fails."""

_PASSWORD_TALK = rb"(?i)(?<![a-z])%b(?![a-z])|pass(?:w|ph)|\bpwd?\b|secret|connect[(_']" % LOG_IN
_TOKEN_TALK = (
    rb"(?i)token|secret|credential|(?:api|access|private|set-?up|signing|licen[cs]e|new|the|your|with|using)[ _-]?key"
)
_PIN = (
    rb"(?i:pin|t?otp|cv[vc]2?|passcode"
    rb"|(?:verification|security|confirmation|2fa|mfa|sms|otp|time|auth[a-z]*|access|reset|login|pin)[ _-]?code)"
)
_PIN_LINK = rb"""(?:["':()\]| ]|is|was|with|to|of|as|field|for [a-z@.]+|->|\[(?:active|ref=\w+))+"""
_USER_NAME = rb"""["'](?:[A-Za-z][A-Za-z._-]*\d{0,3}|[\w.+-]+@[\w.-]+)["']"""
_MIXED = (
    rb"[\w\x80-\xff!@#$%^&*?+./~-]*"
    rb"(?:[A-Za-z]_?[0-9]|[0-9][A-Za-z]|[a-z][A-Z][A-Za-z]*[a-z][A-Z]|\w[!@#$%^&*]|[a-z]-[a-z]+-[a-z]"
    rb"|swordfish|letmein)"
)
_GENERATED = rb"[\w-]*(?:[a-z][A-Z]+\d|[A-Z][a-z]?[A-Z][a-z]|\d[a-z]+[A-Z])[\w-]{8,}(?:[^\w.-]|\.\s|\.?$)"
# These keys say nothing about their value, so a label further off still applies.
_NEUTRAL_KEYS = any_of("""
    values? text input input_?value data content args? arguments? params? parameters expected received actual got was
    result returned old new code definition cell paragraph generic textbox strong status with
""")
_BEFORE_VALUE = (
    rb"""(?:(?:[^:=\s] ?|  |(?i:%b)["']?[:=] ?|[^"']: )["'`]|[^"']: +|[(>,\t]|e \[|[|>] +|  )""" % _NEUTRAL_KEYS
)
# What may follow a label that is the last thing on its line: quotes, brackets, attributes and closing tags.
_LABEL_END = rb"""(?:["':,*)\]}]| is| \[[\w=]+\]|</\w+>)* ?\r?\n"""
# A label ends its word, but for a few suffixes. Stack traces are full of others, such as `PasswordEncoder`.
_AFTER_LABEL = rb"(?:[^A-Za-z]|(?i:field|input|text|box|loc|el|conf|val|str|again|rep|new|old|header))"
_QUOTED_USER = rb"""["'][^"'\n]+["'][A-Za-z ,/]+["']"""
_BARE_USER = rb"\(?[\w.@-]+( with | using | and | / |, |[/:])"
_SIGNS = rb"[!@#$%^&*?]"
_WORD = rb"[\w\x80-\xff!@#$%^&*?+]*"
_WORD_END = rb"""(?:[\s"'`)\],|<;-]|\.\s|\.?$)"""
_OWN_KEY = rb"""([A-Za-z_][\w-]*+)(["']? ?(?:=>|[:=]) *+b?["'`]?)$"""
_LABEL_REACH = 160
_MOST_LABELLED = 6
_TALK_REACH = 600
_TEXT_REACH = 6000


class ContextRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        return [*self._label_rules(), *self._login_rules()]

    def _label_rules(self) -> list[MaskRule]:
        label = self._keys.label_trigger
        same_line = rb"(?:%b[^\n]*?)?%b%b" % (_AFTER_LABEL, _BEFORE_VALUE, _MIXED)
        next_line = rb"%b(?:[^\n]*?(?:%b|\} ?= ?'?)|[ \t+-]*[\"']?)%b" % (_LABEL_END, _BEFORE_VALUE, _MIXED)
        further_on = rb"(?:(?s:.*?)%b| [\"']?)%b" % (_BEFORE_VALUE, _GENERATED)
        return [
            MaskRule("label nearby", rb"%b(?:%b|%b)" % (label, same_line, next_line), self._after_label),
            MaskRule("label nearby", rb"(?:%b|(?i: key))%b" % (label, further_on), _token),
            MaskRule("label nearby", rb"""["'#](?i:%b)(?:\}|["'](?:[^:]|$))""" % PASSWORD_LABEL, _before_label),
        ]

    def _login_rules(self) -> list[MaskRule]:
        log_in = rb"(?i:%b)" % LOG_IN
        arguments = rb"""\w*["']?(?: ?[:=] ?)?[(\[](?:[^\n()]|\n )*?,\s*b?["'`]"""
        user = rb"(?:_[a-z]+)*:?(?: [A-Za-z]+)* (?:%b|%b%b)" % (_QUOTED_USER, _BARE_USER, _MIXED)
        strong = rb"%b(?:\d%b%b|%b%b\d)%b" % (_WORD, _WORD, _SIGNS, _SIGNS, _WORD, _WORD)
        return [
            MaskRule("login", rb"(?i:%b)%b" % (_TAKES_ACCOUNT, arguments), _in_arguments),
            MaskRule("login", log_in + user, _after_user),
            MaskRule("login", log_in + rb" (?:with|using) [\"']?" + _MIXED, _without_user),
            MaskRule(
                "login", _USER_NAME + rb"""(?:,| and | with )\s*(?:[+-] +)?["'][^\s"']{7,}["'][\s,)\]]""", _in_pair
            ),
            MaskRule("label nearby", rb"\d{4} (?:is your|to (?:sign in|log in|verify))", _pin_first),
            MaskRule("label nearby", _PIN + _PIN_LINK + rb"\d{3}", _pin),
            MaskRule("password shape", rb"""(?:^|[\s"'`(\[,|=:>/-])%b%b""" % (strong, _WORD_END), _unmistakable),
        ]

    def _after_label(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        start = max(start - 40, end - 2 * _LABEL_REACH, data.rfind(b"\n", max(0, start - 40), start) + 1)
        for label in self._keys.labels(data, start, end):
            yield from _labelled(data, label)
        yield ValueSpan(end, end)


def _labelled(data: bytes, label: SecretLabel) -> Iterator[ValueSpan]:
    """The first few values after a label: on its line or, if the label ends its line, on the next."""
    word = compile_re(rb" ([A-Za-z]+)").match(data, label.end)
    if word and describes(word[1].decode()) and word[1].lower() not in (b"field", b"input"):
        return
    if compile_re(rb" ?= ?[^\s{(\[]").match(data, label.end):
        return  # It has its own value.
    line_break = compile_re(_LABEL_END).match(data, label.end)
    start = line_break.end() if line_break else label.end
    end = value_spans.line_end(data, start, longest=_LABEL_REACH + values.LONGEST_JUDGED)
    if statement_end := compile_re(rb"\); |\) (?i:values)").search(data, start, end):
        end = statement_end.start() + 1
    for number, span in enumerate(islice(_delimited(data, start, end, starts_line=bool(line_break)), _MOST_LABELLED)):
        is_first = not word and not number and span.start - label.end < 50
        is_adjacent = is_first or data.endswith(b"input_value='", 0, span.start)
        if span.start - start < _LABEL_REACH and _fits(data, span, label, is_adjacent=is_adjacent):
            yield span


def _before_label(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """A quoted value, and then the name of its field: `should have value '…' {#password}`, in any language."""
    first = max(start - _LABEL_REACH, data.rfind(b"\n", max(0, start - _LABEL_REACH), start) + 1)
    for span in list(_delimited(data, first, start, starts_line=False))[-1:]:
        # In a plain list, the value before the word is a user's name.
        is_listed = compile_re(rb"""["'](?:[,\s]++| and | with )""").fullmatch(data, span.end, start)
        is_other_field = compile_re(ORDINARY_FIELD).search(data, first, start)
        is_quoted = data[span.start - 1 : span.start] in (b'"', b"'")
        if is_quoted and not (is_listed or is_other_field) and values.is_likely_password(data[span.start : span.end]):
            yield span
    yield ValueSpan(end - 1, end - 1)


def _delimited(data: bytes, start: int, end: int, *, starts_line: bool) -> Iterator[ValueSpan]:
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
        if (is_first or set_off.search(data, max(0, at - 8), at)) and not _has_own_key(data, at, word.end()):
            yield ValueSpan(at, word.end() - word[0].endswith(b"."))


def _has_own_key(data: bytes, start: int, end: int) -> bool:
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


def _fits(data: bytes, span: ValueSpan, label: SecretLabel, *, is_adjacent: bool) -> bool:
    value = data[span.start : span.end]
    if values.is_uuid(value) or values.is_digest(value):
        return is_adjacent and len(value) >= 20
    if label.kind is KeyKind.PASSWORD:
        return values.is_likely_password(value) if is_adjacent else values.is_chosen_password(value)
    if len(value) < 8 or not values.is_credential_like(value):
        return False
    if values.is_strong_password(value) or values.is_generated(value):
        return True
    # A person may choose a "secret", but never a token.
    return b"token" not in data[label.start : label.end].lower() and values.has_mixed_case(value)


def _in_arguments(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """As in `login("ann", "…")` and `'auth': ('ann', '…')`: the password follows the user's name."""
    call = compile_re(rb"([^(\[]*+)[(\[]").match(data, start)
    if not call:
        return
    is_login = (
        compile_re(rb"""(?i)%b(?:_?(?:as|with|user|async|ui|via_?(?:ui|api)))*["']? ?[:=]? ?""" % LOG_IN).fullmatch(
            call[1]
        )
        is not None
    )
    arguments = value_spans.items_at(data, call.end() - 1)
    last_literal = max((position for position, item in enumerate(arguments) if item.is_quoted), default=0)
    for position, (span, is_quoted) in enumerate(arguments):
        value = data[span.start : span.end]
        if not position or not is_quoted:
            continue
        previous, follows_literal = arguments[position - 1]
        follows_user = (
            is_login or values.is_user_name(data[previous.start : previous.end]) or b"://" in data[start : span.start]
        )
        is_last_of_pair = position == last_literal and follows_literal and position <= 2
        if not (is_login or follows_literal or values.is_strong_password(value)):
            continue
        if is_login and is_last_of_pair and values.could_be_password(value):
            yield span
        elif value == MASK_BYTES or _fits_argument(value, follows_user=follows_user):
            yield span._replace(sure=value != MASK_BYTES)
            if not is_login:
                return  # Such a call takes one password, and other things after it.


def _fits_argument(value: bytes, *, follows_user: bool) -> bool:
    stands_out = values.has_mixed_case(value) or values.is_strong_password(value) or values.is_well_known(value)
    if follows_user:
        return values.is_likely_password(value) and not values.is_digest(value)
    return values.is_passphrase(value) or (stands_out and values.is_credential_like(value))


def _after_user(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """As in `I log in with "ann" and "…"` and `signing in as ann / …`."""
    user = rb"""\w++(?:[ _-][io]n)?:?(?: [A-Za-z]++){0,6}? """
    quoted = compile_re(user + rb"""(["'])[^"'\n]++\1([A-Za-z ,/]{1,40}+)(?=["'])""").match(data, start)
    if quoted:
        span = value_spans.value_at(data, quoted.end())
        value = data[span.start : span.end]
        is_pair = quoted[2].strip() in (b"and", b"with", b"using", b"/", b",")
        if values.could_be_password(value) if is_pair else values.is_strong_password(value):
            yield span
    elif bare := compile_re(user + rb"%b(?=%b)" % (_BARE_USER, _MIXED)).match(data, start):
        span = value_spans.bare_at(data, bare.end())
        value = data[span.start : span.end]
        is_pair = bare[1] != b", " and compile_re(rb"[a-z][a-z\d-]{3,}\W?").fullmatch(value) is not None
        if values.is_distinct_password(value) or (is_pair and values.is_chosen_password(value)):
            yield span


def _without_user(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """As in `ann signs in with …`. If more follows, this is the user's name."""
    link = compile_re(rb" (?:with|using) ").search(data, start, end)
    span = value_spans.value_at(data, link.end() if link else end)
    value = data[span.start : span.end]
    is_last = not compile_re(rb"""["']?(?: and| with|,| ?/)""").match(data, span.end)
    is_button = data.startswith((b"Sign in", b"Log in", b"Login", b"Sign up"), start)
    is_users_own = data.endswith((b'" ', b"' "), 0, start) and span.start > (link.end() if link else end)
    fits = values.is_likely_password if is_users_own else values.is_distinct_password
    if is_last and not is_button and fits(value):
        yield span


def _in_pair(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """A name and then a password, in any list near talk of logging in. An email address is talk enough."""
    user = ValueSpan(start + 1, min(at for quote in (b'"', b"'") if (at := data.find(quote, start + 1, end)) > 0))
    span = ValueSpan(max(data.rfind(quote, start, end - 2) for quote in (b'"', b"'")) + 1, end - 2)
    value, name = data[span.start : span.end], data[user.start : user.end]
    follows_another = compile_re(rb"""["'],\s*$""").search(data, max(0, start - 40), start)
    is_long_list = follows_another and compile_re(rb""".,\s*["']""").match(data, span.end)
    is_password = not is_long_list and values.is_chosen_password(value) and not _is_id(value)
    is_field = name[:1].isupper() and compile_re(ORDINARY_FIELD).search(name)
    if is_password and not is_field and not _has_own_key(data, user.start, user.end):
        talk = compile_re(_PASSWORD_TALK).search(data, max(0, start - _TALK_REACH), end + _TALK_REACH)
        if talk or values.is_well_known(value) or (values.is_user_name(name) and values.has_mixed_case(value)):
            yield span
    yield ValueSpan(span.start - 1, span.start - 1)


def _is_id(value: bytes) -> bool:
    named = compile_re(rb"[a-z]{2,8}_[A-Za-z\d]{10,}|(?i:(?:test)?user)[a-z]*\d+")
    return values.is_uuid(value) or named.fullmatch(value) is not None


def _pin(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """As in `your verification code is 481516`."""
    shortest = 3 if data[start : start + 2].lower() == b"cv" else 4
    digits = compile_re(rb"\d{%d,8}+(?![\w-]|[.:,]\d| ?(?:ms|s)\b)" % shortest).match(data, end - 3)
    if digits and not (data[start - 1 : start].isalpha() and data[start : start + 1].islower()):
        yield ValueSpan(*digits.span())


def _pin_first(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """As in `481516 is your code`."""
    message = compile_re(rb"(?<![\w.#-])(\d{4,8}+) (?:to |is your [\w -]{0,30}(?i:code|otp|pin))")
    if digits := message.search(data, max(0, start - 4), start + 60):
        yield ValueSpan(*digits.span(1))


def _token(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """A generated value with no key of its own, some lines below the mention of a token, as on a settings page."""
    first = data.rfind(b"\n", max(0, end - 2 * _LABEL_REACH), end - 1) + 1 or max(0, end - 2 * _LABEL_REACH)
    if compile_re(_TOKEN_TALK).search(data, max(0, end - _TALK_REACH), end):
        last = value_spans.line_end(data, min(len(data), end + _LABEL_REACH))
        for span in _delimited(data, first, last, starts_line=False):
            value = data[span.start : span.end]
            if len(value) >= 24 and value_spans.is_secret(value, KeyKind.WEAK) and _is_bare_token(value):
                yield span
    yield ValueSpan(end, end)


def _is_bare_token(value: bytes) -> bool:
    return compile_re(rb"(?!sha\d|[a-z]{2,8}_[A-Za-z\d]+$)[\w-]{24,200}").fullmatch(value) is not None


def _unmistakable(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """Letters, digits and signs mixed as only passwords mix them, in a text that is about accounts."""
    core = compile_re(rb"(?:[\w!@#$%^&*?+]|[\xc3-\xd1][\x80-\xbf]){8,}+").search(data, start, end)
    if core and values.is_strong_password(core[0]):
        span = _whole_word(data, *core.span())
        is_expected = compile_re2(CREDENTIAL_TALK).search(data, max(0, start - _TEXT_REACH), end + _TEXT_REACH)
        key = compile_re(_OWN_KEY).search(data, max(0, span.start - 50), span.start)
        is_ordinary = key and (describes(key[1].decode()) or compile_re(ORDINARY_FIELD).search(key[1]))
        if is_expected and not (is_ordinary and _has_own_key(data, span.start, span.end)):
            yield span
    yield ValueSpan(end - 1, end - 1)


def _whole_word(data: bytes, start: int, end: int) -> ValueSpan:
    """Hyphens belong to the value, except in a pytest id, where they separate the parameters."""
    before = compile_re(rb"(?:[\w!@#$%^&*?+.]++-)*+$").search(data, max(0, start - 60), start)
    after = compile_re(rb"(?:-[\w!@#$%^&*?+]++)*+").match(data, end, end + 60)
    if not before or not after or data[before.start() - 1 : before.start()] == b"[":
        return ValueSpan(start, end)
    return ValueSpan(before.start(), after.end())
