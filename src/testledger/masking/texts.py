"""Masking many texts together, so that a secret found in one is hunted in all."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from testledger.limits import MAX_TEXT_CHARACTERS
from testledger.masking import escapes
from testledger.masking.finds import Find, cover
from testledger.masking.hunting import Hunter
from testledger.masking.patterns import to_bytes, to_text
from testledger.masking.scanner import Scanner
from testledger.masking.shortening import shortened

_SHORT = 400  # Texts under this length are screened many at a time.
_BATCH = 64
_MOST_ROUNDS = 6


class Masked(NamedTuple):
    text: str
    rules: list[str]  # One for each new mask.
    was_shortened: bool = False


class Texts:
    def __init__(self, scanner: Scanner, allowed: Collection[bytes], groups: Iterable[Sequence[str]]) -> None:
        self._scanner = scanner
        self._allowed = allowed
        self._batches = [batch for group in groups for batch in _batches(group)]
        self._finds = dict(self._search(scanner))

    def secrets(self) -> set[bytes]:
        return {find.secret for finds in self._finds.values() for find in finds if find.secret}

    def changes(self, hunter: Hunter | None) -> dict[str, Masked]:
        """What each text that changes becomes."""
        for text, finds in self._search(hunter) if hunter else ():
            self._finds[text] = self._finds.get(text, []) + finds
        changes = {text: self._settled(text, finds, hunter) for text, finds in self._finds.items()}
        for text in {*changes, *(batch[0] for batch in self._batches if len(batch[0]) > MAX_TEXT_CHARACTERS)}:
            masked = changes.get(text) or Masked(text, [])
            if len(masked.text) > MAX_TEXT_CHARACTERS:
                cut = shortened(masked.text)
                again = self._settled(cut, self._all_finds(to_bytes(cut), hunter), hunter)
                changes[text] = Masked(again.text, masked.rules, was_shortened=True)
        return {text: masked for text, masked in changes.items() if masked.text != text}

    def _search(self, finder: Scanner | Hunter) -> Iterator[tuple[str, list[Find]]]:
        for batch in self._batches:
            if len(batch) == 1 or finder.suspects(to_bytes("\n".join(batch))):
                for text in batch:
                    if finds := finder.finds(to_bytes(text)):
                        yield text, finds

    def _all_finds(self, data: bytes, hunter: Hunter | None) -> list[Find]:
        return self._scanner.finds(data) + (hunter.finds(data) if hunter else [])

    def _settled(self, text: str, finds: list[Find], hunter: Hunter | None) -> Masked:
        """A mask changes how its neighbours read, so look again until a later pass would find nothing."""
        data = to_bytes(text)
        rules: list[str] = []
        for _ in range(_MOST_ROUNDS):
            wanted = (find for find in finds if data[find.start : find.end] not in self._allowed)
            data, new = cover(data, wanted, escapes.colours_in)
            if not new:
                break
            rules += new
            finds = self._all_finds(data, hunter)
        return Masked(to_text(data) if rules else text, rules)


def _batches(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    distinct = list(dict.fromkeys(texts))
    if distinct and max(map(len, distinct)) >= _SHORT:
        yield from ((text,) for text in distinct if len(text) >= _SHORT)
        distinct = [text for text in distinct if len(text) < _SHORT]
    yield from (distinct[start : start + _BATCH] for start in range(0, len(distinct), _BATCH))
