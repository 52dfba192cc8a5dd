"""Text that a test types into a form or pipes to a program, in source code, call logs, step titles and Gherkin."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import FOREIGN_LABEL, PASSWORD_LABEL, KeyKind, Keys
from testledger.masking.matches import MASK_BYTES, MaskRule, ValueSpan
from testledger.masking.regex import compile_re

_VERB = (
    rb"(?i:fill(?:s|ed|ing)?|typ(?:e|es|ed|ing)|enter(?:s|ed|ing)?|inputs?|send[ _]?keys|set[ _]?(?:value|text)"
    rb"|press[ _]?(?:sequentially|keys)|(?:insert|replace)[ _]?text|addValue|theValue"
    rb"|saisi[st]|rempli[st]|gebe|introduzco|ingreso|escribo|digito|preencho)"  # Gherkin in other languages.
)
_FILLER = rb"(?i:[ _]?(?:in|into|out|the|my|a|text|field|password|secret|async))*"
# A selector, or a locator of Robot or Selenium.
_SELECTOR = rb"(?:[#.][A-Za-z][\w-]*|\[[\w-]+[=*^$].*|\(?//.*|(?:id|name|css|xpath|label|text)[=:].*|input\b.*)"
_ONLY_A_LABEL = rb"(?i:%b|%b)" % (PASSWORD_LABEL, FOREIGN_LABEL)
ORDINARY_FIELD = (
    rb"(?i)user|mail|nick|name(?![\"']?[:=])|search|query|coupon|promo|voucher|discount|title|comment|address|phone|message"
    rb"|order|sku|slug|tag|url|city|zip|post|product|reference|filter"
)
# A field with any other name says what it is for, and that is not a password.
_UNTELLING_NAMES = frozenset(
    b"repeat again confirm confirmation retype verify current input textbox field name text type data testid".split()
)
# How Playwright, WebdriverIO and WebDriver log the search for an element.
_LOCATED = (
    rb"""(?m)(?:waiting for (?=get|loc|frame|selector)|COMMAND findElement\("[^"]*+","""
    rb"""|using["']: ?[^,]++, ?["']value["']: ?)"""
    rb"(.*?(?:\n.* resolved to .*)?)(?:\} ?\||\}?$)"
)
_REACH = 300
_LOG_REACH = 4000
_MOST_FIELDS = 5
_CHARACTER = rb"""(?:'(?:[^'\\]|\\.)'|"(?:[^"\\]|\\.)")"""


class TypedValueRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        arguments = rb"""\((?:[^\n()"']*(?:\([^\n()]*\))?, ?|(?:selector|text|value)=|[\w.]+ (?:\?\?|\|\|) )?["'`]"""
        into_field = rb" \S+ (?:in|into|as) (?:[a-z]+ )*" + self._keys.label_trigger
        setting = (
            rb"""(?:\)\.(?:set|val)\(|target: ?\{ ?value: ?)["']|(?:fill_in|sets?(?: the)?) %b(?:, w|(?: field)? to )"""
            % value_spans.STRING
        )
        return [
            MaskRule("typed text", rb"""%b%b(?:%b|(?: [A-Za-z]+)? ["'`])""" % (_VERB, _FILLER, arguments), self._typed),
            MaskRule("typed text", _VERB + into_field, _in_prose, signs=(into_field,)),
            MaskRule("typed text", rb"""["'] (?:as|for) (?:[a-z]+ ){0,2}(?i:password)""", _quoted_before_use),
            MaskRule("typed text", setting, self._typed),
            MaskRule("typed text", rb"""- '?(?:textbox|spinbutton) ["\[]""", self._in_snapshot),
            MaskRule("typed text", rb"""keyDown["'], ?["']value""", self._key_presses),
            MaskRule(
                "typed text", rb"(?i:set ?value|send ?keys| val|[)|] (?:type|append))[(:] ?[^\s\"'`)]", self._unquoted
            ),
            MaskRule("typed text", rb"sendKeysToElement \{id=[\w.-]+, value=\[", self._in_java_error),
            MaskRule("typed text", rb"""value["']?[:=] ?\[["'].["'], ?["'].["'], ?["']""", self._spelled_out),
            MaskRule("command", rb"--password-stdin|--with-token|--passphrase-fd|sudo[\"', ]+-S", _standard_input),
        ]

    def _typed(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        if data[start - 1 : start].isalpha() and data[start : start + 1].islower():
            return
        # On its own, "type" is more often the noun.
        if data.startswith(b"type ", start) and not compile_re(rb"\b(?:I|we|they|and) $").search(
            data[max(0, start - 6) : start]
        ):
            return
        for _ in range(_MOST_FIELDS):
            first, last = _statement(data, start)
            literals = list(value_spans.literals(data, start, last))
            if typed := next((span for span in literals if not self._names_field(data, span, literals)), None):
                yield from self._judged(data, typed, data[first : typed.start] + b" " + data[typed.end : last], first)
            # One verb may serve several fields: `I enter "ann" in "User" and "…" in "Password"`.
            if not data.startswith((b' and "', b" and '"), last):
                return
            start = last + len(b" and ")

    def _names_field(self, data: bytes, span: ValueSpan, literals: list[ValueSpan]) -> bool:
        """Whether a literal says where the text goes, as the first does in `fill("#pin", "…")`."""
        if span != literals[-1] and compile_re(
            rb""".\)?(?:, ?(?:with: |value=|text=)?|(?: field| input)? (?:with|as|to) )["'`]"""
        ).match(data, span.end):
            return True
        if span != literals[-1] and compile_re(_ONLY_A_LABEL).fullmatch(data, span.start, span.end):
            return True
        is_argument = compile_re(rb"(?:By\w*|locator|[Ss]elector)\(.$|name: ?.$").search(
            data[max(0, span.start - 24) : span.start]
        )
        return bool(is_argument or compile_re(_SELECTOR).fullmatch(data, span.start, span.end))

    def _in_snapshot(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        """A field in Playwright's snapshot of a page. One with a placeholder has its text on a line below."""
        field = compile_re(
            rb"""- '?\w++((?: "[^"\n]++")?)(?: \[[\w=]++\])*+'?:(?:\s++- /placeholder: (.*+)\s++- text:)?"""
            rb' ("?+)(.+?)\3\r?(?:\n|$)'
        ).match(data, start, start + 2 * _REACH)
        if not field:
            return
        # A label that is not tied to its field is the text above it.
        name = field[1] if compile_re(rb"\w").search(field[1]) else _line_above(data, start).rpartition(b": ")[2]
        if not compile_re(rb"(?i)name|hint|search|mail|forgot").search(name):
            kind = self._keys.label_in(b" ".join((name, field[1], field[2] or b"")))
            if kind and not values.is_very_common(field[4]):
                yield from value_spans.secrets_in(data, ValueSpan(*field.span(4)), kind)

    def _unquoted(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """Selenide's `#password | set value(…)`."""
        first, last = _statement(data, start)
        typed = compile_re(rb"\[?(\S.*?)\]?\)?(?= *+(?:\||$))").match(data, end - 1, last)
        # In source code the same words are a call, and the argument a variable.
        if typed and b" " in data[start:end] and typed[1] != MASK_BYTES[1:-1]:
            yield from self._judged(data, ValueSpan(*typed.span(1)), data[first:start], first)

    def _in_java_error(self, data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
        """Selenium's exceptions list the command and, a line or two below, its element."""
        error = compile_re(rb"(.{1,200}?)\]\}\]\s(?:(?:.*\n)?.*?Element: .* -> (.*))?").match(
            data, end, end + _LOG_REACH
        )
        if error:
            yield from self._judged(data, ValueSpan(*error.span(1)), b'"%b"' % (error[2] or b""), end)

    def _judged(self, data: bytes, span: ValueSpan, statement: bytes, start: int) -> Iterator[ValueSpan]:
        """Anything typed into a secret field is secret. Elsewhere it must look like a password."""
        value = data[span.start : span.end]
        shows_dots = "••••".encode() in statement or b"****" in statement  # As a password field's placeholder does.
        kind = KeyKind.PASSWORD if shows_dots else self._keys.label_in(statement)
        if not kind and (element := _element_named_above(data, statement, start)):
            statement, kind = element, self._keys.label_in(element)
        if kind:
            if not values.is_very_common(value) and not values.is_email(value):
                yield from value_spans.secrets_in(data, span, kind)
        elif _is_password_in(statement, value):
            yield span

    def _spelled_out(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        """WebDriver sends keys twice: `{'text': 'abc', 'value': ['a', 'b', 'c']}`."""
        listed = compile_re(rb"[^\[]++\[(%b(?:, ?%b)*+)" % (_CHARACTER, _CHARACTER)).match(data, start)
        if not listed:
            return
        spelled = b"".join(character[1:-1] for character in compile_re(_CHARACTER).findall(listed[1]))
        text = compile_re(rb"""text["']?[:=] ?["'](.{1,200})["'], ?["']?$""").search(data, max(0, start - 220), start)
        text = text or compile_re(rb"""\], ?["']text["']: ?["'](.{1,200}?)["'][,}]""").match(data, listed.end())
        if (text and MASK_BYTES in text[1]) or self._is_sent_secret(data, start, spelled):
            yield ValueSpan(*listed.span(1), sure=False)
            yield from [ValueSpan(*text.span(1))] if text else []

    def _key_presses(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        """A chain of WebDriver actions has an entry for each key."""
        end = value_spans.line_end(data, start, longest=10_000)
        presses = list(
            compile_re(rb"""key(Down|Up)["'], ?["']value["']: ?(%b)""" % _CHARACTER).finditer(data, start, end)
        )
        spelled = b"".join(press[2][1:-1] for press in presses if press[1] == b"Down")
        if len(spelled) > 3 and self._is_sent_secret(data, start, spelled):
            yield ValueSpan(presses[0].start(2) + 1, presses[-1].end(2) - 1, sure=False)
        yield ValueSpan(end, end)

    def _is_sent_secret(self, data: bytes, at: int, value: bytes) -> bool:
        field = _located_last(data, at)
        return self._keys.label_in(field) is not None or _is_password_in(field, value)


def _element_named_above(data: bytes, statement: bytes, start: int) -> bytes:
    """A log names the element before it types into it, and a chain of calls does so on the line before."""
    is_logged = compile_re(rb"^[\sE]*+(?:- |elementHandle\.)|COMMAND elementSendKeys").search(statement)
    if is_logged and (located := _located_last(data, start)):
        return located
    names_none = compile_re(rb"""(?:[\s\dE>|.-]*+|.*\bkeyboard\.)\w++\(["'] ["'](?:, ?\{.*\})?\)\s*""")
    return _line_above(data, start) if names_none.fullmatch(statement) else b""


def _line_above(data: bytes, start: int) -> bytes:
    return data[max(0, start - _REACH) : start].rstrip().rpartition(b"\n")[2]


def _located_last(data: bytes, at: int) -> bytes:
    """In a log, keys most likely go to the element that was located last."""
    located: list[bytes] = compile_re(_LOCATED).findall(data, max(0, at - _LOG_REACH), at)
    return located[-1] if located else b""


def _in_prose(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """As in `she types … into the password field`, with no quotes."""
    word = compile_re(rb"""(?:[A-Za-z_]++ )+?([^\s"'`]++) (?:in|into|as) """).match(data, start, end)
    if word and values.could_be_password(word[1]):
        yield ValueSpan(*word.span(1))


def _quoted_before_use(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """As in `I use "…" as my password`."""
    quoted = compile_re(rb"""(?:uses?|provides?|gives?|chooses?|submits?|with) ["']([^"'\n]++)$""")
    given = quoted.search(data, max(0, start - _REACH), start)
    if given and values.could_be_password(given[1]) and not data[end : end + 1].isalpha():
        yield ValueSpan(*given.span(1))


def _is_password_in(field: bytes, value: bytes) -> bool:
    """For a field that is not named as secret, or not named at all."""
    if compile_re(ORDINARY_FIELD).search(field):
        return False
    names = compile_re(rb"[A-Za-z][a-z]{3,}").findall(b" ".join(compile_re(value_spans.STRING).findall(field)))
    names += compile_re(rb" (?:in|into|as) (?:the|my|a) ([A-Za-z]{4,})").findall(field)
    if any(name.lower() not in _UNTELLING_NAMES for name in names):
        return values.is_strong_password(value) or values.is_well_known(value)
    is_ordinary = not values.is_distinct_password(value) and compile_re(ORDINARY_FIELD).search(value)
    return values.is_chosen_password(value) and not values.is_uuid(value) and not is_ordinary


def _statement(data: bytes, at: int) -> tuple[int, int]:
    """The part of a line that describes one action."""
    start = data.rfind(b"\n", max(0, at - _REACH), at) + 1 or max(0, at - _REACH)
    end = min(value_spans.line_end(data, at), at + _REACH)
    for piece in compile_re(rb"""(;| and |=> ?\{)|"[^"]*+"|(?<!\w)'[^']*+'""").finditer(data, start, end):
        if piece[1] and piece.start() > at:
            return start, piece.start()
        if piece[1]:
            start = piece.end()
    return start, end


def _standard_input(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """What is given to a command that reads its password there, as a traceback's locals show it."""
    given = compile_re(rb"""\b(?:input|stdin) *+[:=] ?b?(?=["'])""").finditer(
        data, max(0, start - _REACH), end + _REACH
    )
    for argument in given:
        yield from value_spans.secrets_in(data, value_spans.value_at(data, argument.end()), KeyKind.PASSWORD)
