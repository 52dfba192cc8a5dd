"""Running every rule over a text, in one pass where the text is harmless."""

from collections.abc import Iterator, Sequence
from itertools import count

import re2

from testledger.errors import LedgerError
from testledger.masking import escapes, margins, phrases, shapes
from testledger.masking.assignments import Assignments
from testledger.masking.finds import Find, Rule
from testledger.masking.keys import Keys
from testledger.masking.layouts import Layouts
from testledger.masking.patterns import Searcher, options, searcher, set_of

_DEEPEST_ESCAPING = 3
_OVERLAP = 64  # How much of a trigger's match may hold the start of the next.
_MANY_MATCHES = 1000
_WINDOW = 4096


class Scanner:
    def __init__(self, keys: Keys, patterns: tuple[str, ...]) -> None:
        self._rules = [*shapes.RULES, *Assignments(keys).rules(), *Layouts(keys).rules(), *phrases.RULES]
        self._own = [_own_pattern(pattern, number) for number, pattern in enumerate(patterns, start=1)]
        self._escaped = (
            rb"""(?:%b|%b|(?i:bearer|basic)|KEY-+)["' :=|>]*(?:%b)"""
            rb"|(?i:%%3A%%2F%%2F[^\s&]*%%40|%%(?:3F|26)sig)|:\\/\\/[^\s/]*@"
            % (keys.trigger, keys.hint_trigger, escapes.ESCAPE)
        )
        self._opening = margins.openings(keys.trigger)
        self._triggers = set_of((*(rule.trigger for rule in self._rules), self._escaped, self._opening, escapes.COLOUR))

    def suspects(self, joined: bytes) -> bool:
        """Whether any of the texts joined by newlines may hold a secret."""
        # A user's pattern may be anchored to a whole text, which joining would hide.
        return bool(self._own or self._triggers.Match(joined))

    def finds(self, data: bytes) -> list[Find]:
        fired = self._triggers.Match(data) or ()
        if len(self._rules) + 2 in fired:
            return escapes.through_colour(data, self._search)
        return self._run(data, fired, 0)

    def _search(self, data: bytes, depth: int = 0) -> list[Find]:
        return self._run(data, self._triggers.Match(data) or (), depth)

    def _run(self, data: bytes, fired: Sequence[int], depth: int) -> list[Find]:
        finds: list[Find] = []
        for number in sorted(fired):
            if number < len(self._rules):
                finds += _apply(self._rules[number], data)
            elif number == len(self._rules) and depth < _DEEPEST_ESCAPING:
                finds += self._in_escaped_lines(data, depth + 1)
            elif number == len(self._rules) + 1 and depth < _DEEPEST_ESCAPING:
                finds += margins.through_margins(
                    data, self._opening, lambda text: self._search(text, _DEEPEST_ESCAPING)
                )
        for number, pattern in enumerate(self._own, start=1):
            finds += _apply_own(pattern, f"pattern {number}", data)
        return finds

    def _in_escaped_lines(self, data: bytes, depth: int) -> Iterator[Find]:
        end = 0
        while hit := searcher(self._escaped).search(data, end):
            start = data.rfind(b"\n", 0, hit.start()) + 1
            end = data.find(b"\n", hit.end()) + 1 or len(data)
            for find in escapes.through_escapes(data[start:end], lambda line: self._search(line, depth)):
                yield find._replace(start=start + find.start, end=start + find.end)


def _apply(rule: Rule, data: bytes) -> Iterator[Find]:
    search = searcher(rule.trigger).search
    at = 0
    while hit := search(data, at):
        start, end = hit.span()
        at = max(start + 1, end - _OVERLAP)
        # An empty span only says how far the rule has read.
        for span in rule.read(data, start, end):
            at = max(at, span.end)
            if span.start < span.end:
                yield Find(span.start, span.end, rule.name, data[span.start : span.end] if span.sure else b"")


def _own_pattern(pattern: str, number: int) -> Searcher:
    try:
        return re2.compile(b"(?m)" + pattern.encode(), options(unicode=True))
    except re2.error:
        # The library's message quotes the pattern, which may spell out a secret.
        raise LedgerError(
            f"Pattern {number} of the setting `masking.patterns` is not a valid regular expression. "
            "Correct it; the syntax is RE2's, which has no look-around and no back-references."
        ) from None


def _apply_own(pattern: Searcher, name: str, data: bytes) -> Iterator[Find]:
    group = pattern.groupindex.get(b"secret", 0)
    at = 0
    for matches in count():
        # One search is linear, but `a.*b|a` reads to the end again for every match. After many, look nearby first.
        match = pattern.search(data, at, at + _WINDOW) if matches > _MANY_MATCHES else None
        if not match or match.end() > at + _WINDOW // 2:
            match = pattern.search(data, at)
        if not match or at > len(data):
            return
        start, end = match.span(group)
        if start < end:
            yield Find(start, end, name, data[start:end])
        at = max(match.end(), match.start() + 1)
