"""Failed assertions about a secret, which print it beside the value that it should have had."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import KeyKind, Keys
from testledger.masking.matches import MASK_BYTES, MaskRule, ValueSpan
from testledger.masking.regex import compile_re
from testledger.masking.value_spans import STRING

_SIDE = rb"""["'<][^\s"'<>]+["'>]"""
_HIDDEN_SIDE = rb"""["'<]\[masked\]["'>]"""
_VERSUS = rb"(?:,? (?:[=!]==?|but (?:got|was|found):?|to (?:equal|be)|want:?)|\s+Received:) b?"
_NAMED = rb"(?i:password|passwd|secret|token|api_?key)"
# A value as assertion libraries print it: after a word, around an operator, or on a line of a diff.
_PRINTED = (
    rb"""(?m)(?:(?i:expected|received|actual|got|was|want|equal|to be|but|assert|error|value)"""
    rb"""(?: (?:sub)?string| value)? *+:?(?: not)?"""
    rb"""|[=!]==?|^E? *+[+-]|^(?=\S++ != )) *+b?["'<]?([^\s"'<>]{6,}+)(?:["'>]|,?[ \r]|$)"""
)
_SIDE_NAME = rb"(?i:expected|received|actual|got|want|but was|left|right)(?: string| value)? *:"
_SHOULD = rb" (?:to (?:be|equal)|should (?:be|equal)|does(?:n't| not) match)"
_EQUALITY = rb"(?i) == |equals?\(|\.toBe\(|\.to eq\b|toHaveValue|toHaveProperty"
_ABOUT_FORM = rb"(?i)err|message|msg|valid|label|text|token|field|type"
_BOTH_SIDES = (
    rb"(?:assert|Error:|expected|%(name)b) ++b?(%(value)b)(?: [=!]=| to (?:equal|be)|\s++%(name)b) ++b?(%(value)b)"
    % {
        b"name": _SIDE_NAME,
        b"value": STRING,
    }
)
_REACH = 1500
_MESSAGE_REACH = 300


class ComparisonRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        beside_mask = b"%b%b%b|%b%b%b" % (_SIDE, _VERSUS, _HIDDEN_SIDE, _HIDDEN_SIDE, _VERSUS, _SIDE)
        return [
            # pytest explains where a compared value came from; chai names the property.
            MaskRule(
                "assertion",
                rb"""(?:where|and) +b?%b = (?:[^\n]*[.\[])?['"]?\w*%b(?:['"]\]|\(\))?(?:\r?\n|$)""" % (STRING, _NAMED),
                _literals,
            ),
            MaskRule("assertion", rb"property '\w*%b' of %b(?:, but got %b)?" % (_NAMED, STRING, STRING), _literals),
            MaskRule("assertion", beside_mask, _compared),
            MaskRule("assertion", _SIDE_NAME + rb"[^\n]*\[masked\]", _opposite_mask, signs=(rb"\[masked\]",)),
            MaskRule("assertion", rb"%b\]?(?: ==>)? expected: ?%b%b%b" % (_NAMED, _SIDE, _VERSUS, _SIDE), _compared),
            MaskRule(
                "assertion",
                rb"(?:(?i:assert|expect\(|should_)|Locator:|Expected path:)[^\n]*?" + self._keys.label_trigger,
                self._around_statement,
            ),
            MaskRule("assertion", self._keys.label_trigger + _SHOULD + rb"""(?:\.?\r?\n| ["'<])""", _around_message),
        ]

    def _around_statement(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """The values printed above or below the failed statement, if one of its operands is a secret."""
        first = data.rfind(b"\n", max(0, start - 200), start) + 1
        last = value_spans.line_end(data, end)
        # A code frame also shows the lines around the failed one. They have a number and no arrow.
        is_context = compile_re(rb" *+\d++ *+\|").match(data, first) and not compile_re(rb"\n[ |]*+\^").match(
            data, last
        )
        if not is_context and last - start < 400 and self._has_secret_operand(data, start, last):
            yield from _printed_secrets(data, max(0, first - _REACH), last + _REACH)
            # Playwright names the matcher above the locator.
            matcher = max(0, first - 100) if data.startswith(b"Locator", start) else first
            is_equality = compile_re(_EQUALITY).search(data, matcher, last)
            if is_equality and not compile_re(_ABOUT_FORM).search(data, start, last):
                yield from _nearest_sides(data, first, last)
        yield ValueSpan(last, last)

    def _has_secret_operand(self, data: bytes, start: int, end: int) -> bool:
        for label in self._keys.labels(data, start, end):
            ends_operand = compile_re(rb"""(?:\(\))?["'\]})]*+(?: [=!]=|\.(?:to|is|should|not)|[,;]|\s*$)""")
            # In `assert fetch(token) == …` the secret is only passed on.
            is_passed_on = compile_re(rb"(\w++)\((?:[^()\"']*[ =])?[\w.]*+$").search(data, start, label.start)
            if is_passed_on and not compile_re(rb"(?i)assert|expect|equal|should|^to|^that").search(is_passed_on[1]):
                continue
            if ends_operand.match(data, label.end, end):
                return True
        return False


def _around_message(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """As in `Expected user.ApiKey to be "…", but "…" differs`."""
    return _printed_secrets(data, max(0, end - 12), end + _MESSAGE_REACH)


def _printed_secrets(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    for span in printed_values(data, start, end):
        if values.is_likely_password(data[span.start : span.end].replace(b"...", b"")):
            yield span


def _nearest_sides(data: bytes, first: int, last: int) -> Iterator[ValueSpan]:
    """What a statement compared is printed right below it or, by Jest, above its frame. Plain words count too."""
    printed = compile_re(_BOTH_SIDES).finditer
    if compile_re(rb" *+> *+\d++ \|").match(data, first):
        nearest = list(printed(data, max(0, first - 2 * _MESSAGE_REACH), first))[-1:]
    else:
        nearest = list(printed(data, last, last + _MESSAGE_REACH))[:1]
    for sides in nearest:
        for start, end in (sides.span(1), sides.span(2)):
            value = data[start + 1 : end - 1]
            if values.could_be_password(value) or values.is_pin(value):
                yield ValueSpan(start + 1, end - 1, sure=b"..." not in value)


def _opposite_mask(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """Where one side of a comparison has a mask, the other has a secret: `Expected: "ann", "…"`."""
    last = value_spans.line_end(data, end)
    first = data.rfind(b"\n", max(0, start - _MESSAGE_REACH), start)
    above = data.rfind(b"\n", max(0, first - _MESSAGE_REACH), max(0, first)) + 1
    own = [data[span.start : span.end] for span in value_spans.literals(data, start, last)]
    is_first = data[start : start + 4].lower() in (b"expe", b"left")
    other_line = (last + 1, value_spans.line_end(data, last + 1)) if is_first else (above, first)
    if other := compile_re(_SIDE_NAME).search(data, *other_line):
        spans = list(value_spans.literals(data, other.end(), other_line[1]))
        for span, opposite in zip(spans, own, strict=True) if len(spans) == len(own) else ():
            if opposite == MASK_BYTES and values.could_be_password(data[span.start : span.end]):
                yield span
    yield ValueSpan(last, last)


def printed_values(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    for printed in compile_re(_PRINTED).finditer(data, start, end):
        if printed.end(1) < end or end >= len(data):
            yield ValueSpan(*printed.span(1), sure=b"..." not in printed[1] and "…".encode() not in printed[1])


def _literals(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    for literal in compile_re(STRING).finditer(data, start, end):
        if not values.is_common(literal[0][1:-1]) and not values.is_name(literal[0][1:-1]):
            yield from value_spans.secrets_in(data, ValueSpan(literal.start() + 1, literal.end() - 1), KeyKind.TOKEN)


def _compared(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """What a secret is compared with is one too, if it looks like one."""
    for side in compile_re(rb"""["'<]([^\s"'<>]++)["'>]""").finditer(data, start, end):
        kind = KeyKind.PASSWORD if values.is_likely_password(side[1]) else KeyKind.HINT
        yield from value_spans.secrets_in(data, ValueSpan(*side.span(1)), kind)
