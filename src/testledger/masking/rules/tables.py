"""Secrets known by their column: in drawn tables, CSV, SQL statements, parameter lists and page snapshots."""

import re
from collections.abc import Iterator
from itertools import cycle

from testledger.masking import value_spans, values
from testledger.masking.keys import CERTAIN, FOREIGN_LABEL, USER_FIELD, KeyKind, Keys, is_plain_token, key_at
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import compile_re

_RULE_ROW = rb"[ \t]*[|+][ :|+-]*-[ :|+-]*\r?(?:\n|$)"
_LONGEST_ROW = 2000
_OUTCOME = rb"[\d.%]{1,5}|(?i:yes|no|ok|true|false|pass(?:ed)?|fail(?:ed)?)|\W+"  # What else stands under `pass`.
_SQL_SLOT = rb"(?:\?|%s|\$\d+|:\w+|@p\d+)"
# One bound value, as Hibernate, Entity Framework, PostgreSQL and MyBatis log it.
_BOUND = (
    rb"binding parameter [^\n]*?- \[([^\n]*)\]|(?:@p\d++=|\$\d++ = )'([^'\n]*+)'"
    rb"|(?:Parameters:|\),) ([^\n(]{1,200}+)\([A-Z]\w++(?=\))"
)


class TableRules:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    def rules(self) -> list[MaskRule]:
        key, label = self._keys.trigger, self._keys.label_trigger
        return [
            MaskRule("table", key + rb"[`*]* *\|", self._table),
            MaskRule("table", rb"\| *(?i:%b) *\|" % FOREIGN_LABEL, _under_foreign_label),
            MaskRule("table", rb"""[,;]"?[\w-]*%b"?(?:[,;][\w" ,;-]*)?\r?\n""" % key, self._separated),
            MaskRule("statement", rb"(?i:into) \S+ ?\([^()]*%b[^()]*\)\s*(?i:values)\s*\(" % key, self._insert),
            MaskRule("table", rb"""\n"?[\w -]*%b"?[,;\t][^\s,;]+\r?(?:\n|$)""" % label, self._labelled_row),
            MaskRule("table", label + " *│".encode(), self._boxed),
            MaskRule("statement", rb"""%b["`\]]? ?= ?(?:\w+\()?%b""" % (label, _SQL_SLOT), self._assigned_slots),
            MaskRule("table", rb"""parametrize\(\s*[(\[]?["'][\w, "']*%b""" % label, self._parametrized),
            MaskRule("table", rb'columnheader "[^"\n]*%b' % label, self._snapshot),
        ]

    def _table(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """The cell beside the key or, if the key heads a column, the cells below it."""
        key = key_at(self._keys, data, start)
        cell = key and compile_re(rb"(?:^|\s)\|[ `*]*(?:\w+ )?$|\|.*\|[ `*]*$").search(key.before)
        line_end = value_spans.line_end(data, end)
        if not key or not cell or line_end - end >= _LONGEST_ROW:
            return
        line_start = data.rfind(b"\n", max(0, start - _LONGEST_ROW), start) + 1
        if not data[end - 1 : line_end].rstrip().endswith(b"|"):
            return
        beside = _cell(data, end, line_end, 0)
        previous = data[max(0, line_start - _LONGEST_ROW) : line_start].rstrip(b"\r\n").rpartition(b"\n")[2]
        is_first = not previous.lstrip().startswith(b"|")
        if not (is_first and _is_heading(data, line_start, line_end, beside)):
            if beside and not values.is_common(data[beside.start : beside.end]):
                yield from value_spans.secrets_in(data, beside, key.kind)
            return
        if start - line_start > _LONGEST_ROW:
            return
        kind = KeyKind.HINT if is_plain_token(key.name, key.kind) else key.kind
        if key.name.lower() in (b"pass", b"pw") and compile_re(USER_FIELD).search(data, line_start, start):
            kind = KeyKind.PASSWORD
        for below in _cells_below(data, start):
            if kind is key.kind or not compile_re(_OUTCOME).fullmatch(data, below.start, below.end):
                yield from value_spans.secrets_in(data, below, kind)

    def _boxed(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """A table with drawn borders, as `console.table` prints it. The plain borders have as many bytes."""
        first = max(0, start - _LONGEST_ROW)
        plain = data[first : end + 10 * _LONGEST_ROW]
        for drawn, border in (("│", b"|  "), ("├", b"+--"), ("┼", b"-+-"), ("┤", b"--+"), ("─", b"---"), ("'", b'"')):
            plain = plain.replace(drawn.encode(), border)
        for span in self._table(plain, start - first, end - first - 2):
            yield span._replace(start=first + span.start, end=first + span.end)

    def _separated(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """The secret columns of comma-separated values, as far as the rows fit the heading."""
        heading = data[max(0, start - _LONGEST_ROW) : end - 1].rpartition(b"\n")[2].strip()
        separator = data[start : start + 1]
        if not compile_re(rb"""(?:"?[\w -]*\w"?(?:[,;](?! )|$))++""").fullmatch(heading):
            return
        kinds = [self._keys.kind(name.decode()) for name in heading.split(separator)]
        cell = compile_re(rb""" *+(?:"((?:[^"\n]|"")*+)"|([^%b\r\n]*+))(?:%b|(\r?\n|$))""" % (separator, separator))
        while end < len(data):
            row: list[re.Match[bytes]] = []
            while len(row) < len(kinds) and (found := cell.match(data, end)):
                row.append(found)
                end = found.end()
                if found[3] is not None:
                    break
            if len(row) < len(kinds) or row[-1][3] is None:
                return
            for kind, found in zip(kinds, row, strict=True):
                if kind in CERTAIN:
                    yield from value_spans.secrets_in(data, ValueSpan(*found.span(1 if found[2] is None else 2)), kind)
            yield ValueSpan(end - 1, end - 1)

    def _labelled_row(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """A row of a name and a value, below another such row."""
        row = compile_re(rb"""\n"?([\w -]++)"?([,;\t])"?([^\s"]++)""").match(data, start, end)
        above = data[max(0, start - _LONGEST_ROW) : start].rpartition(b"\n")[2]
        if row and above.count(row[2]) == 1 and (kind := self._keys.label_in(row[1])):
            fits = values.could_be_password if kind is KeyKind.PASSWORD else values.is_likely_password
            yield from [ValueSpan(*row.span(3))] if fits(row[3]) else []

    def _insert(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        names = data[start:end].partition(b"(")[2].partition(b")")[0].decode(errors="replace").split(",")
        # A column that is given `default` or `now()` has no parameter.
        given = zip(names, value_spans.items_at(data, end - 1), strict=False)
        slot = compile_re(_SQL_SLOT)
        if bound := [name for name, (span, quoted) in given if not quoted and slot.search(data, span.start, span.end)]:
            yield from self._bound(data, end, bound)
        item = compile_re(
            rb"""\s*+(?:N?'((?:[^'\\]++|''|\\.)*+)'|"([^"]*+)"|([^,()'"]*+)(?:\(\))?)\s*+(?:,|\)(?:,\s*\()?)"""
        )
        for kind in cycle(map(self._keys.kind, names)):
            if not (value := item.match(data, end, end + _LONGEST_ROW)):
                return
            # Laravel prints its values without quotes.
            if kind and value.lastindex and (value[3] is None or (not bound and _is_bare_secret(value[3]))):
                yield from value_spans.secrets_in(data, ValueSpan(*value.span(value.lastindex)), kind)
            end = value.end()

    def _assigned_slots(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """As in `SET password = ? WHERE id = ?`, with the parameters listed after the statement."""
        lines = compile_re(rb".++(?:\n[ E]*+(?:FROM|SET|WHERE|AND|OR|ORDER|LIMIT|OFFSET) .++)*+")
        statement = next(line for line in lines.finditer(data, max(0, start - 400), end + 400) if line.end() > start)
        slots = compile_re(rb"""(\w++)["`\]]?(?: ?[=<>]{1,2} ?(?:\w++\()?|(?<=LIMIT|FFSET) )""" + _SQL_SLOT)
        names = slots.findall(statement[0])
        yield from self._bound(data, end, [name.decode() for name in names])

    def _bound(self, data: bytes, at: int, names: list[str]) -> Iterator[ValueSpan]:
        """The values of a statement's slots: in tuples, or one by one on the lines below it or the line above."""
        yield from self._rows(data, at, names)
        above = data.rfind(b"[Parameters=[", max(0, at - _LONGEST_ROW), at)
        bound = compile_re(_BOUND).finditer(data, above if above >= 0 else at, at + _LONGEST_ROW)
        # Drizzle joins them with commas.
        if joined := compile_re(rb""".*+\s++params: ([^\s(\[{"'].*+)""").match(data, at, at + _LONGEST_ROW):
            bound = compile_re(rb"([^,\r]*+)(?:,|\r?$)").finditer(data, *joined.span(1))
        for name, value in zip(names, bound, strict=False):
            if (kind := self._keys.label_in(name.encode())) and not values.is_common(value[value.lastindex or 0]):
                yield from value_spans.secrets_in(data, ValueSpan(*value.span(value.lastindex or 0)), kind)

    def _parametrized(self, data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
        """pytest's list of cases. The values are part of test names, so a plain word stays unless it is some user's."""
        heading = compile_re(rb"""parametrize\(\s*+[(\[]?([\w, "']++)[)\]]?,?\s*+\[""").match(data, start)
        if not heading:
            return
        names = re.findall(r"\w+", heading[1].decode())
        if len(names) > 1:
            spans = list(self._rows(data, heading.end(), names))
        else:
            items = value_spans.items_at(data, heading.end() - 1) if self._keys.label_in(heading[1]) else []
            spans = [span for span, is_quoted in items if is_quoted]
        has_user = len(names) > 1 and compile_re(USER_FIELD).search(heading[1])
        fits = values.could_be_password if has_user else values.is_chosen_password
        yield from (span for span in spans if fits(data[span.start : span.end]))

    def _rows(self, data: bytes, at: int, names: list[str]) -> Iterator[ValueSpan]:
        """The secret items of the tuples that follow, where a tuple has one item for each name."""
        kinds = [self._keys.label_in(name.encode()) for name in names]
        for opening in compile_re(rb"[(\[]").finditer(data, at, at + _LONGEST_ROW) if any(kinds) else ():
            row = value_spans.items_at(data, opening.start())
            # Rails lists each value in a pair with its column's name.
            if len(row) == len(kinds) and not _is_named_in(data, row[0].span, names):
                for kind, (span, is_quoted) in zip(kinds, row, strict=True):
                    value = data[span.start : span.end]
                    if kind and (not values.is_very_common(value) if is_quoted else values.is_pin(value)):
                        yield from value_spans.secrets_in(data, span, kind)

    def _snapshot(self, data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
        """A table in Playwright's snapshot of a page, which has a line for each cell."""
        row = data.rfind(b"- row", max(0, start - _LONGEST_ROW), start)
        kind = self._keys.kind(data[start : value_spans.line_end(data, end)].split(b'"')[1].decode(errors="replace"))
        if row < 0 or kind not in CERTAIN:
            return
        column, position = data.count(b"- columnheader", row, start), 0
        for line in compile_re(rb'- (table|row|(?:grid)?cell|rowheader)\b(?: "([^"\n]++)")?').finditer(
            data, end, end + 20_000
        ):
            if line[1] == b"table":
                return
            if line[1] != b"row" and position == column and line[2] and values.could_be_password(line[2]):
                yield from value_spans.secrets_in(data, ValueSpan(*line.span(2)), kind)
            position = 0 if line[1] == b"row" else position + 1


def _is_bare_secret(value: bytes) -> bool:
    """Rather than a variable, a column or a slot."""
    return value[:1].isalnum() and not values.is_name(value) and values.could_be_password(value)


def _is_named_in(data: bytes, span: ValueSpan, columns: list[str]) -> bool:
    return data[span.start : span.end] in (name.strip(' "`').encode() for name in columns)


def _under_foreign_label(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """A column that is headed "password" in another language. In a table of translations it heads none."""
    previous = data[max(0, start - _LONGEST_ROW) : start].split(b"\n")[-2:-1]
    if not any(line.lstrip().startswith(b"|") for line in previous):
        yield from (
            cell for cell in _cells_below(data, end - 1) if values.could_be_password(data[cell.start : cell.end])
        )


def _cells_below(data: bytes, at: int) -> Iterator[ValueSpan]:
    column = data[max(0, at - _LONGEST_ROW) : at].rpartition(b"\n")[2].count(b"|")
    line_end = value_spans.line_end(data, at)
    while row := compile_re(rb"\n[ \t]*[|+].*").match(data, line_end):
        line_end = row.end()
        cell = _cell(data, row.start(), line_end, column)
        if cell and not compile_re(_RULE_ROW).match(data, row.start() + 1):
            yield cell


def _is_heading(data: bytes, start: int, end: int, beside: ValueSpan | None) -> bool:
    """Whether a table's first row names its columns. A table of names and values has only two."""
    if not beside or values.is_common(data[beside.start : beside.end]) or compile_re(_RULE_ROW).match(data, end + 1):
        return True
    has_rows = compile_re(rb"\n[ \t]*+\|").match(data, end) is not None
    return has_rows and compile_re(rb"\s*+(?:\|[A-Za-z_ -]++){3,}\|\s*").fullmatch(data, start, end) is not None


def _cell(data: bytes, at: int, line_end: int, column: int) -> ValueSpan | None:
    for _ in range(column):
        at = data.find(b"|", at, line_end) + 1
        if not at:
            return None
    text = compile_re(rb"""[ `"]*+([^|]*[^|\s`"])""").match(data, at, line_end)
    return ValueSpan(*text.span(1)) if text else None
