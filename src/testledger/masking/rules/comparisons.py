"""Failed assertions about a secret, which print it beside the value that it should have had."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import KeyKind, Keys
from testledger.masking.matches import MaskRule, ValueSpan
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
_SHOULD = rb" (?:to (?:be|equal)|should (?:be|equal)|does(?:n't| not) match)"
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
            MaskRule("assertion", rb"%b\]?(?: ==>)? expected: ?%b%b%b" % (_NAMED, _SIDE, _VERSUS, _SIDE), _compared),
            MaskRule(
                "assertion",
                rb"(?:(?i:assert|expect\(|should_)|Locator:)[^\n]*?" + self._keys.label_trigger,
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
