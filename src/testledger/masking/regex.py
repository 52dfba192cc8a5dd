"""Patterns over UTF-8 bytes, compiled at first use.

Searching is left to re2, which is linear on any text. Python's own engine, whose calls cost far less, only reads on
from a place that re2 found, or judges a short value.
"""

import re
from functools import cache
from typing import Any

import re2

type Searcher = Any
"""A compiled re2 pattern."""


def options(*, unicode: bool = False) -> Any:
    chosen = re2.Options()
    chosen.log_errors = False
    if not unicode:
        chosen.encoding = re2.Options.Encoding.LATIN1
    return chosen


@cache
def compile_re2(source: bytes) -> Searcher:
    return re2.compile(source, options())


@cache
def compile_re2_set(sources: tuple[bytes, ...]) -> Any:
    """Tells in one pass which of the patterns occur."""
    patterns = re2.Set.SearchSet(options())
    for source in sources:
        patterns.Add(source)
    patterns.Compile()
    return patterns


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
