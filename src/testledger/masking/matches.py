"""What a rule is, what it finds, and how matches are replaced by the mask."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from testledger.model import MASK

MASK_BYTES = MASK.encode()


class ValueSpan(NamedTuple):
    start: int
    end: int
    sure: bool = True  # Sure enough to search for the value through the rest of the run.


class MaskRule(Struct, frozen=True):
    """Wherever `trigger` (re2) matches, `read` gets the text and the match's start and end.

    Many strings are screened joined together, so a trigger has no anchors. A trigger that is costly to screen for
    names `signs` instead: simpler patterns that all occur wherever it matches.
    """

    name: str
    trigger: bytes
    read: Callable[[bytes, int, int], Iterable[ValueSpan]]
    signs: tuple[bytes, ...] = ()

    @property
    def screened_by(self) -> tuple[bytes, ...]:
        return self.signs or (self.trigger,)


class Match(NamedTuple):
    start: int
    end: int
    rule: str
    secret: bytes = b""  # The decoded value, if it is to be searched for.


def apply_masks(data: bytes, matches: Iterable[Match], kept: Callable[[bytes], bytes]) -> tuple[bytes, list[str]]:
    """Mask the matches, and name one rule for each new mask. `kept` picks what outlives the text it stood in."""
    pieces: list[bytes] = []
    rules: list[str] = []
    done = 0
    for start, end, rule in _merged(data, matches):
        hidden = data[start:end]
        remains = kept(hidden)
        if len(hidden.replace(MASK_BYTES, b"")) > len(remains):
            pieces += data[done:start], MASK_BYTES, remains
            rules.append(rule)
            done = end
    return b"".join([*pieces, data[done:]]) if rules else data, rules


def _merged(data: bytes, matches: Iterable[Match]) -> Iterator[tuple[int, int, str]]:
    spans = [(_widened(data, match.start)[0], _widened(data, match.end)[1], match.rule) for match in matches]
    spans.sort(key=itemgetter(0))
    if not spans:
        return
    start, end, rule = spans[0]
    for next_start, next_end, next_rule in spans:
        if next_start > end:
            yield start, end, rule
            start, rule = next_start, next_rule
        end = max(end, next_end)
    yield start, end, rule


def _widened(data: bytes, edge: int) -> tuple[int, int]:
    """The earlier mask, or the character, that an edge would cut in two."""
    mask = data.find(MASK_BYTES, max(0, edge - len(MASK_BYTES) + 1), edge + len(MASK_BYTES) - 1)
    if mask >= 0:
        return mask, mask + len(MASK_BYTES)
    start = end = edge
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    while start < len(data) and data[start] & 0xC0 == 0x80:
        start -= 1
    return start, end
