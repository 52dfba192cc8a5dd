"""Patterns over UTF-8 bytes, compiled at first use.

Searching is left to re2, which is linear on any text. Python's own engine, whose calls cost far less, only reads on
from a place that re2 found, or judges a short value.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import re2

_AUTOMATON_BYTES = 32 * 1024**2  # Used only as needed. Past it, re2 forgets its states and builds them again.

type Searcher = Any
"""A compiled re2 pattern."""


def options(*, unicode: bool = False) -> Any:
    chosen = re2.Options()
    chosen.log_errors = False
    chosen.max_mem = _AUTOMATON_BYTES
    if not unicode:
        chosen.encoding = re2.Options.Encoding.LATIN1
    return chosen


@cache
def compile_re2(source: bytes) -> Searcher:
    return re2.compile(source, options())


@cache
def _compile_re2_set(sources: tuple[bytes, ...]) -> Any:
    patterns = re2.Set.SearchSet(options())
    for source in sources:
        patterns.Add(source)
    patterns.Compile()
    return patterns


class PatternSet:
    """Tells in one pass which of many patterns occur in a text.

    A `screen` is a list of smaller patterns that match wherever these do. These are then compiled only if it matches.
    """

    def __init__(self, patterns: Iterable[bytes], screen: Iterable[bytes] = ()) -> None:
        self._patterns = tuple(patterns)
        self._screen = tuple(screen)

    def found_in(self, data: bytes) -> list[bytes]:
        if self._screen and not _compile_re2_set(self._screen).Match(data):
            return []
        self._screen = ()  # The patterns are compiled now, so the screen has nothing left to save.
        return [self._patterns[number] for number in _compile_re2_set(self._patterns).Match(data) or ()]


@cache
def compile_re(source: bytes) -> re.Pattern[bytes]:
    return re.compile(source)


def any_of(words: str) -> bytes:
    return b"(?:" + b"|".join(words.encode().split()) + b")"


def literal(text: bytes) -> bytes:
    return bytes(re2.escape(text))


def to_bytes(text: str) -> bytes:
    # A file name on its way to the terminal may hold lone surrogates.
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
