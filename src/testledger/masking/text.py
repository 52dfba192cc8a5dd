"""Masks plain text: one text, many texts together, or a command's output as it arrives."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache

import re2
from msgspec import Struct

from testledger.errors import LedgerError
from testledger.limits import MAX_TEXT_CHARACTERS
from testledger.masking import preprocess
from testledger.masking.keys import Keys
from testledger.masking.matches import MaskRule, Match, apply_masks
from testledger.masking.regex import PatternSet, Searcher, compile_re2, options, to_bytes, to_text
from testledger.masking.rules import commands, free_values, pytest_ids, token_formats
from testledger.masking.rules.comparisons import ComparisonRules
from testledger.masking.rules.context import ContextRules
from testledger.masking.rules.key_nearby import KeyNearbyRules
from testledger.masking.rules.key_value import KeyValueRules
from testledger.masking.rules.tables import TableRules
from testledger.masking.rules.typed_values import TypedValueRules
from testledger.model.wording import count
lazy from testledger.masking.known_values import KnownValueMatcher, quoted_copies

_DEEPEST_ESCAPING = 3
_OVERLAP = 64  # How much of a trigger's match may hold the start of the next.
_MANY_MATCHES = 1000
_WINDOW = 4096
_BATCH_CHARACTERS = 16_000
_MOST_IN_BATCH = 128
_DENSE = 4  # One suspect in this many texts.
_WORTH_REMEMBERING = 200  # A shorter text is read again faster than it is looked up.
_MOST_ROUNDS = 6
_MOST_REMEMBERED_TEXTS = 512
_CONTEXT_CHARACTERS = 1000
_MOST_REMEMBERED = 200  # Each new secret rebuilds the matcher, so only the latest are kept.
_HALF = MAX_TEXT_CHARACTERS // 2 - 1000  # Leaves room for the notice, so a shortened text is never shortened again.
_LONGEST_LINE = 2000


class Scanner:
    """Runs every rule over a text. A few fast passes tell which rules need to look at it at all."""

    def __init__(self, keys: Keys, patterns: tuple[str, ...]) -> None:
        # One automaton for all triggers would have so many states that building them took far longer than three passes.
        groups = [
            [*token_formats.RULES, *commands.RULES, *TypedValueRules(keys).rules()],
            [*KeyValueRules(keys).rules(), *KeyNearbyRules(keys).rules(), *TableRules(keys).rules()],
            [*ComparisonRules(keys).rules(), *ContextRules(keys).rules(), *free_values.rules(keys), *pytest_ids.RULES],
        ]
        self._rules = [rule for group in groups for rule in group]
        self._in_parts = [rule for rule in self._rules if rule.signs]
        self._own = [_own_pattern(pattern, number) for number, pattern in enumerate(patterns, start=1)]
        self._escaped = (
            rb"""(?:%b|%b|(?i:bearer|basic)|KEY-+)["' :=|>]*(?:%b)"""
            rb"|(?i:%%3A%%2F%%2F[^\s&]*%%40|%%(?:3F|26)sig)|:\\/\\/[^\s/]*@"
            % (keys.trigger, keys.hint_trigger, preprocess.ESCAPE)
        )
        self._opening = preprocess.openings(keys.trigger)
        by_shape, by_key, by_place = ([sign for rule in group for sign in rule.screened_by] for group in groups)
        by_key += self._escaped, self._opening
        self._by_shape = PatternSet([*by_shape, preprocess.COLOUR])
        self._by_key = PatternSet(by_key, screen=keys.screen_for(by_key))
        self._by_place = PatternSet(by_place)
        # The runs of a history repeat their names, and the tests of an outage their traces.
        self._remembered = lru_cache(maxsize=_MOST_REMEMBERED_TEXTS)(self._scan)

    def may_match(self, joined: bytes) -> bool:
        """Whether any of the texts joined by newlines may hold a secret."""
        # A user's pattern may be anchored to a whole text, which joining would hide.
        return bool(self._own or self._fired(joined))

    def matches(self, data: bytes) -> list[Match]:
        if b"\x1b" not in data and preprocess.COLOUR not in (fired := self._fired(data)):
            return self._run(data, fired, 0)
        return preprocess.through_colour(data, self._search)

    def _fired(self, data: bytes) -> list[bytes]:
        return self._remembered(data) if len(data) <= 2 * _BATCH_CHARACTERS else self._scan(data)

    def _scan(self, data: bytes) -> list[bytes]:
        """The triggers that may match."""
        found = self._by_shape.found_in(data) + self._by_key.found_in(data) + self._by_place.found_in(data)
        for rule in self._in_parts if found else ():
            rest = [sign for sign in found if sign not in rule.signs]
            found = [*rest, rule.trigger] if len(found) - len(rest) == len(rule.signs) else rest
        return found

    def _search(self, data: bytes, depth: int = 0) -> list[Match]:
        return self._run(data, self._fired(data), depth)

    def _run(self, data: bytes, fired: list[bytes], depth: int) -> list[Match]:
        matches: list[Match] = []
        if fired:
            for rule in self._rules:
                if rule.trigger in fired:
                    matches += _apply(rule, data)
            if self._escaped in fired and depth < _DEEPEST_ESCAPING:
                matches += self._in_escaped_lines(data, depth + 1)
            if self._opening in fired and depth < _DEEPEST_ESCAPING:
                matches += preprocess.through_log_prefixes(
                    data, self._opening, lambda text: self._search(text, _DEEPEST_ESCAPING)
                )
        for number, pattern in enumerate(self._own, start=1):
            matches += _apply_own(pattern, f"pattern {number}", data)
        return matches

    def _in_escaped_lines(self, data: bytes, depth: int) -> Iterator[Match]:
        end = 0
        while hit := compile_re2(self._escaped).search(data, end):
            start = data.rfind(b"\n", 0, hit.start()) + 1
            end = data.find(b"\n", hit.end()) + 1 or len(data)
            for match in preprocess.through_escapes(data[start:end], lambda line: self._search(line, depth)):
                yield match._replace(start=start + match.start, end=start + match.end)


def _apply(rule: MaskRule, data: bytes) -> Iterator[Match]:
    search = compile_re2(rule.trigger).search
    at = 0
    while hit := search(data, at):
        start, end = hit.span()
        at = max(start + 1, end - _OVERLAP)
        # An empty span only says how far the rule has read.
        for span in rule.read(data, start, end):
            at = max(at, span.end)
            if span.start < span.end:
                yield Match(span.start, span.end, rule.name, data[span.start : span.end] if span.sure else b"")


def _own_pattern(pattern: str, number: int) -> Searcher:
    try:
        return re2.compile(b"(?m)" + pattern.encode(), options(unicode=True))
    except re2.error:
        # The library's message quotes the pattern, which may spell out a secret.
        raise LedgerError(
            f"Pattern {number} of the setting `masking.patterns` is not a valid regular expression. "
            "Correct it; the syntax is RE2's, which has no look-around and no back-references."
        ) from None


def _apply_own(pattern: Searcher, name: str, data: bytes) -> Iterator[Match]:
    group = pattern.groupindex.get(b"secret", 0)
    at = 0
    for found in itertools.count():
        # One search is linear, but `a.*b|a` reads to the end again for every match. After many, look nearby first.
        match = pattern.search(data, at, at + _WINDOW) if found > _MANY_MATCHES else None
        if not match or match.end() > at + _WINDOW // 2:
            match = pattern.search(data, at)
        if not match or at > len(data):
            return
        start, end = match.span(group)
        if start < end:
            yield Match(start, end, name, data[start:end])
        at = max(match.end(), match.start() + 1)


class MaskedText(Struct, frozen=True):
    text: str
    rules: list[str]  # One for each new mask.
    was_shortened: bool = False


class TextSet:
    """Many texts masked together, so that a secret found in one is searched for in all."""

    def __init__(self, scanner: Scanner, allowed: Collection[bytes], groups: Iterable[Sequence[str]]) -> None:
        self._scanner = scanner
        self._allowed = allowed
        self._batches = list(_batches(groups))
        self._matches = dict(self._search(scanner))

    def secrets(self, besides: Collection[str] = ()) -> set[bytes]:
        return {secret for text in self._matches if text not in besides for secret in self.secrets_in(text)}

    def secrets_in(self, text: str) -> set[bytes]:
        return {match.secret for match in self._matches.get(text, ()) if match.secret}

    def changes(self, matcher: KnownValueMatcher | None) -> dict[str, MaskedText]:
        """What each text that changes becomes."""
        for text, matches in self._search(matcher) if matcher else ():
            self._matches[text] = self._matches.get(text, []) + matches
        changes = {text: self._masked_until_stable(text, matches, matcher) for text, matches in self._matches.items()}
        for text in {*changes, *(batch[0] for batch in self._batches if len(batch[0]) > MAX_TEXT_CHARACTERS)}:
            masked = changes.get(text) or MaskedText(text, [])
            if len(masked.text) > MAX_TEXT_CHARACTERS:
                cut = _shortened(masked.text)
                again = self._masked_until_stable(cut, self._all_matches(to_bytes(cut), matcher), matcher)
                changes[text] = MaskedText(again.text, masked.rules, was_shortened=True)
        return {text: masked for text, masked in changes.items() if masked.text != text}

    def _search(self, finder: Scanner | KnownValueMatcher) -> Iterator[tuple[str, list[Match]]]:
        suspects: Sequence[str] = ()
        for batch in self._batches:
            # Where one batch had many suspects, as tracebacks have, screening the next would only read it twice.
            if len(batch) == 1:
                suspects = batch
            elif len(suspects) * _DENSE >= len(batch) or finder.may_match(to_bytes("\n".join(batch))):
                suspects = [text for text in batch if finder.may_match(to_bytes(text))]
            else:
                suspects = ()
            for text in suspects:
                if matches := finder.matches(to_bytes(text)):
                    yield text, matches

    def _all_matches(self, data: bytes, matcher: KnownValueMatcher | None) -> list[Match]:
        return self._scanner.matches(data) + (matcher.matches(data) if matcher else [])

    def _masked_until_stable(self, text: str, matches: list[Match], matcher: KnownValueMatcher | None) -> MaskedText:
        """A mask changes how its neighbours read, so look again until a later pass would find nothing."""
        data = to_bytes(text)
        rules: list[str] = []
        matches = [*matches, *quoted_copies(data, matches)]
        for _ in range(_MOST_ROUNDS):
            wanted = (match for match in matches if data[match.start : match.end] not in self._allowed)
            data, new = apply_masks(data, wanted, preprocess.colours_in)
            if not new:
                break
            rules += new
            # A new mask cannot complete a known value, but it can make a short one a whole word.
            matches = self._all_matches(data, matcher if matcher and matcher.has_short_values else None)
            matches += list(quoted_copies(data, matches, is_late=True))
        return MaskedText(to_text(data) if rules else text, rules)


def _batches(groups: Iterable[Sequence[str]]) -> Iterator[Sequence[str]]:
    """Texts to screen together, since a call to re2 costs as much as reading a few hundred bytes."""
    seen: set[str] = set()
    for texts in groups:
        distinct = list(dict.fromkeys(texts))
        longest = max(map(len, distinct), default=0)
        if longest > _WORTH_REMEMBERING:
            distinct = list(itertools.filterfalse(seen.__contains__, distinct))
            seen.update(distinct)
        if longest >= _BATCH_CHARACTERS // 2:
            yield from ((text,) for text in distinct if len(text) >= _BATCH_CHARACTERS // 2)
            distinct = [text for text in distinct if len(text) < _BATCH_CHARACTERS // 2]
        if distinct:
            size = _BATCH_CHARACTERS * len(distinct) // (sum(map(len, distinct)) + 1)
            yield from itertools.batched(distinct, min(size, _MOST_IN_BATCH), strict=False)


class StreamMasker:
    """Masks output as it arrives, when a secret's key may have come in an earlier piece."""

    def __init__(
        self, scanner: Scanner, allowed: Collection[bytes], matcher_of: Callable[[set[bytes]], KnownValueMatcher | None]
    ) -> None:
        self._scanner = scanner
        self._allowed = allowed
        self._matcher_of = matcher_of
        self._secrets: list[bytes] = []
        self._context = ""

    def masked(self, piece: str) -> str:
        joined = self._masked(self._context + piece)
        if not joined.startswith(self._context):
            self._context = self._masked(self._context)  # It held a secret that only now is known.
        masked = joined[len(self._context) :] if joined.startswith(self._context) else self._masked(piece)
        latest = self._context + masked
        if len(latest) > _CONTEXT_CHARACTERS:
            latest = latest[-_CONTEXT_CHARACTERS:].partition("\n")[2]
        self._context = latest if latest.endswith("\n") else ""
        return masked

    def _masked(self, text: str) -> str:
        texts = TextSet(self._scanner, self._allowed, [[text]])
        new = texts.secrets().difference(self._secrets)
        matcher = self._matcher_of(new.union(self._secrets))
        self._secrets = [*self._secrets, *sorted(new)][-_MOST_REMEMBERED:]
        changed = texts.changes(matcher).get(text)
        return changed.text if changed else text


def _shortened(text: str) -> str:
    head_end = text.rfind("\n", _HALF - _LONGEST_LINE, _HALF)
    head = text[: head_end if head_end >= 0 else _HALF]
    tail_start = len(text) - _HALF
    tail = text[text.find("\n", tail_start, tail_start + _LONGEST_LINE) + 1 or tail_start :]
    return f"{head}\n[… {count(len(text) - len(head) - len(tail), 'character')} left out …]\n{tail}"


def shortening_notice(texts: int) -> str:
    return f"Only the start and end were kept of {count(texts, 'text')} over {MAX_TEXT_CHARACTERS:,} characters long."
