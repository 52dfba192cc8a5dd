"""Secrets that stand beside their key without an equals sign: in pairs, elements, calls, flags and prose."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import CERTAIN, KeyKind, Keys, is_plain_token, key_at
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import compile_re

_VALUE_FOLLOWS = (
    rb"""["']?(?:,?\s*["']?(?i:type|id|class|enabled|description)["']?\s?[:=]\s?(?:"[^"\n]*"|'?[\w-]+'?)"""
    rb"""| [\w:-]+="[^"<>\n]*")*?"""
    rb"""(?:[,;]?\s*["':]?(?i:(?:parameter|current|initial)?_?value|content)["']?\s*(?:=>|[:=])[ \t]*"""
    rb"""|</(?i:name|key|td|th|dt)>\s*<(?i:value|string|td|dd)>|>\s*<value>|";s:\d+:)"""
)
_NAME_BEFORE = (
    rb"""(?i:name|key|field|header|id|<input[^<>]* type)["']?\s*(?:=>|[:=])\s*["']?(?:[\w/]+[ \[:/]|/)?$"""
    rb"""|[<>](?:\w+ )?$|s:\d+:"$"""
)
_PART_FOLLOWS = rb"""\]?["']?\r?\n(?: *(?i:content)-[^\n]*\n)* *\r?\n"""
_VALUE_FIRST = (
    rb"""(?:(?i:value)["']?\s?[:=]\s?["'][^"'\n]+["'],?\s*["']?(?i:name|key)["']?\s?[:=]\s?["']"""
    rb"""|value="[^"\n]+"(?: [\w-]+(?:="[^"\n]*")?)* type=["']"""
    rb"""|- value: [^\n]+\n +(?:name|key): ["']?)[\w.-]*?"""
)
# A validation error names the field, says what is wrong, and repeats what it was given.
_INPUT_FOLLOWS = (
    rb"""(?:\r?\n[^\n]*?input_value=|["'],?\s*[)\]],\s*["']msg["'][^{}]*?["']input["']: ?|': rejected value \[)"""
)
_ELEMENT = rb"""["']?(?: [\w:]+=["'][^"'<>\n]*["'])*>\s*"""
_WRAPPING = rb"""(?: ?\(|\{)(?:value ?[=:] ?)?["']?"""
_AFTER_KEY = rb"""(?:,|\*\*|["'] (?:is|to|as))?"""
_LINK = (
    rb"(?:(?:is|was|from|to|be|of|as|now|set|being|used|value|for [\w@.-]+|changed|reset|updated|provided|equals?"
    rb"|field with|\xe2\x80[\x93\x94]|\xe2\x94\x82):? +)*"  # The last are dashes and a table's drawn border.
)
_TAKES_SECRET = rb"(?i:fill|type|send_?keys|set_?(?:text|value)|to_?(?:be|equal)|is_?equal_?to|equals?|should\(\)\.be)"
_USUAL_DEFAULTS = frozenset(b"postgres secret admin root changeme changeit guest test mysql oracle minioadmin".split())
_FLAGS = {
    b"pass": KeyKind.PASSWORD,
    b"pw": KeyKind.PASSWORD,
    b"key": KeyKind.HINT,
}  # Surer than the same word as a key.
_DIRECTIVE = rb"(?:login \S+\s+password|requirepass|masterauth|(?:ENV|ARG|setenv|setx|set -g?x) \w*%b) +\S"


class KeyNearbyRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        key = self._keys.trigger
        any_key = b"(?:%b|%b)" % (key, self._keys.hint_trigger)
        unusual = (
            rb"""(?:["'`]|[A-Za-z]+-(?:[a-z]+-|\d{3})|\xe2\x80|[^\s=]*(?:[A-Za-z][0-9!@#$]|[0-9][A-Za-z]|[a-z][A-Z]))"""
        )
        return [
            MaskRule("name and value", any_key + b"(?:%b|%b)" % (_VALUE_FOLLOWS, _PART_FOLLOWS), self._pair),
            MaskRule("name and value", _VALUE_FIRST + key, self._reversed_pair),
            MaskRule("name and value", key + _INPUT_FOLLOWS + rb"[^{\[(<]", self._rejected_input),
            MaskRule("element", key + _ELEMENT + rb"(?:[^<\s]|<!\[)", self._element),
            MaskRule(
                "argument", key + rb"""(?:["']\)?,\s*|["']?\)*\.%b\(|\(|,<<)b?["']""" % _TAKES_SECRET, self._argument
            ),
            MaskRule("argument", rb"""[A-Z]_KEY["'],\s+["']""", self._listed_key),
            MaskRule("flag", rb"(?:^|[^\w-])--?(?:[\w.-]*?)" + any_key + rb"[ \t]+[^\s-]", self._flag),
            MaskRule("prose", key + _AFTER_KEY + rb"[ \t]+" + _LINK + unusual, self._prose),
            # The text ends at no colon, unlike the file's name in a stack frame.
            MaskRule("argument", key + _WRAPPING + rb"[\w+/-]{16}[\w+/=.-]*(?:[^\w+/=.:-]|$)", self._wrapped),
            MaskRule("prose", _DIRECTIVE % key, self._directive),
        ]

    def _pair(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        key = key_at(self._keys, data, start)
        if not key or not compile_re(_NAME_BEFORE).search(key.before):
            return
        if data[end - 1] == ord("\n") and not compile_re(rb"(?i)form-data").search(key.before):
            return
        if data[end - 1] in b"\n>":
            whole = compile_re(rb" *+([^\r\n]*+)" if data[end - 1] == ord("\n") else rb"([^<\r\n]*+)").match(data, end)
            span = ValueSpan(*whole.span(1)) if whole else ValueSpan(end, end)
        elif value_spans.scheme_at(data, end) or (key.kind is KeyKind.COOKIE and data[end : end + 1].isalpha()):
            span = ValueSpan(end, value_spans.line_end(data, end))
        else:
            span = value_spans.value_at(data, end)
        yield from value_spans.secrets_in(data, span, key.kind)

    def _reversed_pair(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        key = key_at(self._keys, data, end - 1)
        opening = compile_re(rb"""(?:- )?\w+["']?\s?[:=]\s?""").match(data, start)
        if key and opening:
            yield from value_spans.secrets_in(data, value_spans.value_at(data, opening.end()), key.kind)

    def _rejected_input(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        if key := key_at(self._keys, data, start):
            span = value_spans.value_at(data, end - 1 + data.startswith(b"b'", end - 1))
            value = data[span.start : span.end]
            is_object = span.start < end and b"(" in value
            if not is_object and not (is_plain_token(key.name, key.kind) and values.is_lexeme(value)):
                yield from value_spans.secrets_in(data, span, key.kind)

    def _element(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        key = key_at(self._keys, data, start)
        if not key or not compile_re(
            rb"""<(?:\w+:)?$|<(?!label|a |button|span|div|h\d|p )\w+ [^<>]*(?i:name|key)=["']$"""
        ).search(key.before):
            return
        text = compile_re(_ELEMENT + rb"(?:<!\[CDATA\[(.{1,4096}?)\]\]>|([^<]{1,16384}+)</)").match(data, key.end)
        if text:
            group = text.lastindex or 0
            is_password = key.name.lower() in (b"pass", b"pw") and len(text[group]) >= 6
            span = ValueSpan(text.start(group), text.start(group) + len(text[group].rstrip()))
            yield from value_spans.secrets_in(data, span, KeyKind.PASSWORD if is_password else key.kind)

    def _argument(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """As in `setPassword("…")`, `("Authorization", "…")` and `["--token", "…"]`."""
        key = key_at(self._keys, data, start)
        quoted = key and value_spans.quoted_at(data, end - 1)
        if not key or not quoted:
            return
        span, closed = quoted
        value = data[span.start : span.end]
        if key.name.startswith(b"-"):
            is_value = not value.startswith(b"-") and _takes_value(key.name)
        elif data[key.end] == ord("("):
            is_value = (
                compile_re(rb"(?i).*\.[a-z]{0,14}|(?:.*\.)?(?:set|with)[a-z_]{0,24}").fullmatch(key.name) is not None
            )
            is_value |= key.kind is KeyKind.PASSWORD and values.could_be_password(value) and not values.is_name(value)
            # With more arguments, the first may say whose password it is.
            is_only = data[closed : closed + 1] != b"," or values.is_chosen_password(value)
            is_value = (
                is_value
                and is_only
                and not values.is_common(value)
                and not compile_re(rb"(?i)get|read|load|fetch|find").search(key.name)
            )
        else:
            is_header = key.name.lower().startswith(b"x-") and len(value) >= 12 and b"-" not in value
            is_pair = is_header or (key.before[-2:-1] == b"(" and data[closed : closed + 1] == b")")
            is_value = is_pair and not (values.is_common(value) or values.is_name(value) or b" " in value)
        if is_value or (key.kind in (KeyKind.AUTHORIZATION, KeyKind.COOKIE) and compile_re(rb"\w+[ =]\S").match(value)):
            yield from value_spans.secrets_in(data, span, key.kind)
        elif key.kind in CERTAIN:
            yield from value_spans.secrets_in(data, span, KeyKind.HINT)

    def _listed_key(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """A variable's name and then its value, as in `stubEnv("MAPS_KEY", "…")`."""
        if key := key_at(self._keys, data, start):
            yield from value_spans.secrets_in(
                data, value_spans.value_at(data, end - 1), KeyKind.HINT if key.kind in CERTAIN else key.kind
            )

    def _wrapped(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        """As in `AccessToken(…)` and `your API key (…)`."""
        key = key_at(self._keys, data, start)
        text = key and compile_re(_WRAPPING + rb"([\w+/=.-]++)").match(data, key.end)
        if key and text:
            is_secret = key.kind in CERTAIN and values.is_random(text[1]) and not values.is_uuid(text[1])
            yield ValueSpan(text.start(1) if is_secret else text.end(), text.end())

    def _flag(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        key = key_at(self._keys, data, data.index(b"-", start))
        if not key or not _takes_value(key.name):
            return
        span = value_spans.value_at(data, end - 1)
        value = data[span.start : span.end]
        # Help texts and errors talk about flags: `--token TOKEN`, `--password is required`.
        is_talk = values.is_common(value) and (value.isupper() or (value.isalpha() and value not in _USUAL_DEFAULTS))
        if span.start >= end or not is_talk:
            yield from value_spans.secrets_in(data, span, _FLAGS.get(key.name.lstrip(b"-").lower(), key.kind))

    def _prose(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        key = key_at(self._keys, data, start)
        link = key and compile_re(_AFTER_KEY + rb"[ \t]++" + _LINK).match(data, key.end)
        if not key or not link or key.kind not in CERTAIN:
            return
        if link[0].startswith(b",") and not key.before.endswith(b"["):
            return
        span = value_spans.value_at(data, link.end())
        value = data[span.start : span.end]
        is_quoted = span.start > link.end()
        if value.startswith((b"(", b"<", b"${")) and not is_quoted:
            return
        if len(value) > values.LONGEST_JUDGED:
            yield span if values.is_random(value) else ValueSpan(span.end, span.end)
        elif values.is_uuid(value):
            yield from [span] if key.name.lower().endswith((b"token", b"key", b"password")) else []
        elif is_quoted and _is_words_as_key(key.name, link[0], value):
            yield span
        elif key.kind is not KeyKind.PASSWORD:
            is_digest = (
                len(value) in (7, 8, 40)
                and value.isalnum()
                and value.islower()
                and link[0].strip() not in (b"", b"is", b"is:")
            )
            if (
                len(value) >= 8
                and not is_digest
                and b"=" not in value.rstrip(b"=")
                and value_spans.is_secret(value, KeyKind.HINT)
            ):
                yield span
        elif is_quoted:
            if not (values.is_common(value) or values.is_name(value) or key.name.startswith(b"test")):
                yield from value_spans.secrets_in(data, span, key.kind)
                if link[0].endswith(b"from ") and (changed := compile_re(rb""". to (?=["'])""").match(data, span.end)):
                    yield from value_spans.secrets_in(data, value_spans.value_at(data, changed.end()), key.kind)
        elif (
            (values.is_likely_password(value) and not compile_re(rb"[=(]").search(value))
            or (link[0].split() == [b"is"] and _is_coded(value))
            or (b"=" not in value.rstrip(b"=") and b"(" not in value and value_spans.is_secret(value, KeyKind.HINT))
        ):
            yield span

    def _directive(self, data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
        """As in a Dockerfile or .netrc."""
        key = key_at(self._keys, data, len(data[max(0, end - 80) : end - 1].rstrip()) + max(0, end - 80) - 1)
        span = value_spans.value_at(data, end - 1)
        if key and not values.is_common_word(data[span.start : span.end]):
            yield from value_spans.secrets_in(data, span, key.kind)


def _is_words_as_key(key: bytes, link: bytes, value: bytes) -> bool:
    """People choose keys and secrets too. But `secret "db-main"` names one, where `secret is "…"` gives it."""
    if len(value) < 10 or values.is_common(value):
        return False
    if key.lower().endswith(b"secret") and link.strip():
        return compile_re(rb"[a-z-]++").fullmatch(value) is not None
    return key.lower().endswith(b"key") and values.is_plain_word(value)


def _is_coded(value: bytes) -> bool:
    """As temporary passwords are: `Tmp-8842-xk`."""
    return compile_re(rb"(?=.*\d{3})[A-Za-z]{2,}+(?:-[A-Za-z\d]{2,}+){1,4}").fullmatch(value) is not None


def _takes_value(flag: bytes) -> bool:
    return not compile_re(rb"-+(?:no|ask|with|without|use|show|skip|prompt|reset|generate|print)-").match(flag)
