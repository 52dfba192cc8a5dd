"""Values that look like a password or a token, in a place where a credential is expected.

No syntax ties these values to a key, so each rule needs both the place and the look. The less the place says, the more
the value must look like a secret.
"""

from collections.abc import Iterator
from itertools import islice

from testledger.masking import value_spans, values
from testledger.masking.keys import (
    FOREIGN_LABEL,
    LOG_IN,
    PASSWORD_LABEL,
    USER_FIELD,
    KeyKind,
    Keys,
    SecretLabel,
    describes,
)
from testledger.masking.matches import MASK_BYTES, MaskRule, ValueSpan
from testledger.masking.regex import compile_re
from testledger.masking.rules.free_values import BEFORE_VALUE, delimited, has_own_key
from testledger.masking.rules.typed_values import ORDINARY_FIELD

_TAKES_ACCOUNT = rb"(?:%b|regist[a-z]+|connect(?:ion)?|user|account|bind|session|database|token)" % LOG_IN
_PASSWORD_TALK = (
    rb"(?i)(?:(?<![a-z])|(?<=basic))%b(?![a-z])|pass(?:w|ph)|\bpwd?\b|secret|connect[(_']|create_?\w*user" % LOG_IN
)
_LOGIN_CALL = (
    rb"(?i)%b(?:_?(?:as|with|user(?:name)?|email|and|password|async|ui|via_?(?:ui|api)|page|form|(?:in)?to_?[a-z]+))*"
    rb"""(?:\)?\.(?:submit|fill|enter|perform|do|assert_|toHaveBeen|called)\w*)?["']? ?(?:=>|[:=])? ?""" % LOG_IN
)
_TAKES_KEY = (
    rb"(?i:hmac(?:\.new)?|(?:en|de|b|s)crypt(?:\.\w+)?|(?:hash|check)pw|pbkdf2\w*|fernet|secretkeyspec"
    rb"|jwt\.(?:sign|verify|encode|decode)|cookieparser|client)"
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
# What may follow a label that is the last thing on its line: quotes, brackets, attributes and closing tags.
_LABEL_END = rb"""(?:["':,*)\]}]| is| \[[\w=]+\]|</\w+>)* ?\r?\n"""
# A label ends its word, but for a few suffixes. Stack traces are full of others, such as `PasswordEncoder`.
_AFTER_LABEL = rb"(?:[^A-Za-z]|(?i:field|input|text|box|loc|el|conf|val|str|again|rep|new|old|header))"
_QUOTED_USER = rb"""["'][^"'\n]+["'][A-Za-z ,/]+["']"""
_BARE_USER = rb"\(?[\w.@-]+( with | using | and | / |, |[/:])"
_USERS_PASSWORD = rb"(?:(?:username \S+ and|(?:a user|as) \S+ with) (?:the )?password|my password is)"
_LABEL_REACH = 160
_MOST_LABELLED = 6
_TALK_REACH = 600


class ContextRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        return [*self._label_rules(), *self._login_rules()]

    def _label_rules(self) -> list[MaskRule]:
        label = b"(?:%b|(?i:%b))" % (self._keys.label_trigger, FOREIGN_LABEL)
        further_on = rb"(?:(?:%b|%b)[^\n]*?)?%b" % (_AFTER_LABEL, _LABEL_END, BEFORE_VALUE)
        next_line = rb"""%b(?:[^\n]*?\} ?= ?'?|[ \t+-]*["']?)""" % _LABEL_END
        return [
            MaskRule("label nearby", rb"%b(?:%b|%b)%b" % (label, further_on, next_line, _MIXED), self._after_label),
            MaskRule(
                "label nearby",
                rb"""["'#](?i:%b)(?:\}|["'](?:[^:]|$))""" % PASSWORD_LABEL,
                _before_label,
            ),
        ]

    def _login_rules(self) -> list[MaskRule]:
        log_in = rb"(?i:%b)" % LOG_IN
        arguments = rb"""\w*(?:\)?\.\w+)?["']?(?: ?(?:=>|[:=]) ?)?[(\[](?:[^\n()]|\n )*?,\s*b?["'`]"""
        user = rb"(?:_[a-z]+)*:?(?: [A-Za-z]+)* (?:%b|%b%b)" % (_QUOTED_USER, _BARE_USER, _MIXED)
        return [
            MaskRule("login", rb"(?i:%b)%b" % (_TAKES_ACCOUNT, arguments), _in_arguments),
            MaskRule(
                "argument",
                rb"""%b\((?:[^\n()]|\([^\n()]*\))*?["']""" % _TAKES_KEY,
                _in_key_call,
                signs=(_TAKES_KEY + rb"\(",),
            ),
            MaskRule("login", rb"\b(?:(?:AUTH|LOGIN) (?:[\w@.-]+ )?|PASS [A-Za-z]+[\d!])\S", _in_protocol),
            MaskRule("login", rb"""(?i:(?:unlock|decrypt)[a-z ]* (?:with|using)|%b) ["']""" % FOREIGN_LABEL, _password),
            MaskRule("login", _USERS_PASSWORD + rb" \w", _password),
            MaskRule("login", log_in + user, _after_user),
            MaskRule("login", log_in + rb" (?:with|using) [\"']?" + _MIXED, _without_user),
            MaskRule(
                "login",
                _USER_NAME + rb"""(?:,| and | with )\s*(?:[+-] +)?["'][^\s"']{7,}["'](?:[\s,)\]]|$)""",
                _in_pair,
            ),
            MaskRule("label nearby", rb"\d (?:is your|to (?:sign in|log in|verify))", _pin_first),
            MaskRule("label nearby", _PIN + _PIN_LINK + rb"\d{3}", _pin),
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
    for number, span in enumerate(islice(delimited(data, start, end, starts_line=bool(line_break)), _MOST_LABELLED)):
        is_adjacent = not word and not number and span.start - label.end < 50
        if span.start - start < _LABEL_REACH and _fits(data, span, label, is_adjacent=is_adjacent):
            yield span


def _before_label(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """A quoted value, and then the name of its field: `should have value '…' {#password}`, in any language."""
    first = max(start - _LABEL_REACH, data.rfind(b"\n", max(0, start - _LABEL_REACH), start) + 1)
    for span in list(delimited(data, first, start, starts_line=False))[-1:]:
        # In a plain list, the value before the word is a user's name.
        is_listed = compile_re(rb"""["'](?:[,\s]++| and | with )""").fullmatch(data, span.end, start)
        is_other_field = compile_re(ORDINARY_FIELD).search(data, first, start)
        is_quoted = data[span.start - 1 : span.start] in (b'"', b"'")
        if is_quoted and not (is_listed or is_other_field) and values.is_likely_password(data[span.start : span.end]):
            yield span
    yield ValueSpan(end - 1, end - 1)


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
    is_login = compile_re(_LOGIN_CALL).fullmatch(call[1]) is not None
    arguments = value_spans.items_at(data, call.end() - 1)
    last_literal = max((position for position, item in enumerate(arguments) if item.is_quoted), default=0)
    for position, (span, is_quoted) in enumerate(arguments):
        value = data[span.start : span.end]
        if not position or not is_quoted:
            continue
        previous, follows_literal = arguments[position - 1]
        if not (is_login or follows_literal or values.is_strong_password(value)):
            continue
        follows_user_name = values.is_user_name(data[previous.start : previous.end])
        follows_user = is_login or follows_user_name or b"://" in data[start : span.start]
        follows_name = follows_literal or compile_re(USER_FIELD).search(data, previous.start, previous.end)
        is_last_of_pair = position == last_literal and follows_name and position <= 2
        is_second = position == 1 and follows_user_name
        is_short = position == 1 and _is_short_password(call[1], value)
        if is_login and (is_last_of_pair or is_second) and (is_short or values.could_be_password(value)):
            yield span
        elif value == MASK_BYTES or _fits_argument(value, follows_user=follows_user):
            yield span._replace(sure=value != MASK_BYTES)
            if not is_login:
                return  # Such a call takes one password, and other things after it.


def _is_short_password(call: bytes, value: bytes) -> bool:
    """After the user's name even a short word is the password, except in `loginAs`, which may take a role."""
    is_word = compile_re(rb"\w{4,7}").fullmatch(value) is not None
    return is_word and not values.is_common(value) and not call.lower().endswith(b"as")


def _in_key_call(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """A literal given to a function that signs, encrypts or hashes, or a token given to an API's client."""
    is_client = data[start : start + 6].lower() == b"client"
    for span, is_quoted in value_spans.items_at(data, data.index(b"(", start)):
        value = data[span.start : span.end]
        names_itself = compile_re(rb"(?i)[\w-]*(?:secret|key)[\w-]*").fullmatch(value) and not values.is_common(value)
        fits = (
            value_spans.is_secret(value, KeyKind.WEAK)
            if is_client
            else names_itself or values.is_likely_password(value)
        )
        if is_quoted and len(value) >= 8 and fits:
            yield span


def _password(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """A value in quotes, or one that ends its line."""
    span = value_spans.value_at(data, end - 1)
    is_set_off = span.start == end or data[span.end : span.end + 1] in b"\r\n"
    yield from [span] if is_set_off and values.could_be_password(data[span.start : span.end]) else []


def _in_protocol(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """Redis, IMAP and FTP send a command, perhaps a user's name, and the password."""
    command = compile_re(rb"""(?:PASS|(?:AUTH|LOGIN)(?: [\w@.-]++)?) ([^\s"'\\]++)(?=["'\\\r\n]|$)""").match(
        data, start
    )
    fits = values.is_invented if data.startswith(b"PASS", start) else values.is_chosen_password
    if command and fits(command[1]):
        yield ValueSpan(*command.span(1))


def _fits_argument(value: bytes, *, follows_user: bool) -> bool:
    if follows_user:
        return values.is_likely_password(value) and not values.is_digest(value)
    stands_out = values.has_mixed_case(value) or values.is_strong_password(value) or values.is_well_known(value)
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
    closing = end - 1 if data[end - 1] in b"\"'" else end - 2
    span = ValueSpan(max(data.rfind(quote, start, closing) for quote in (b'"', b"'")) + 1, closing)
    value, name = data[span.start : span.end], data[user.start : user.end]
    follows_another = compile_re(rb"""["'],\s*$""").search(data, max(0, start - 40), start)
    is_long_list = follows_another and compile_re(rb""".,\s*["']""").match(data, span.end)
    is_word = values.is_email(name) and compile_re(rb"[a-z]{8,}+").fullmatch(value) and not values.is_common(value)
    is_password = not is_long_list and (is_word or values.is_chosen_password(value)) and not _is_id(value)
    is_field = name[:1].isupper() and compile_re(ORDINARY_FIELD).search(name)
    if is_password and not is_field and not has_own_key(data, user.start, user.end):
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
    if digits := message.search(data, max(0, start - 7), start + 60):
        yield ValueSpan(*digits.span(1))
