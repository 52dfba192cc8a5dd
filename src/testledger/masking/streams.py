"""Masking output as it arrives, when a secret's key may have come in an earlier piece."""

from collections.abc import Callable, Collection

from testledger.masking.hunting import Hunter
from testledger.masking.scanner import Scanner
from testledger.masking.texts import Texts

_CONTEXT_CHARACTERS = 1000
_MOST_REMEMBERED = 200  # Each new secret rebuilds the hunter, so only the latest are kept.


class Stream:
    def __init__(
        self, scanner: Scanner, allowed: Collection[bytes], hunter_of: Callable[[set[bytes]], Hunter | None]
    ) -> None:
        self._scanner = scanner
        self._allowed = allowed
        self._hunter_of = hunter_of
        self._hunter = hunter_of(set())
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
        texts = Texts(self._scanner, self._allowed, [[text]])
        if new := texts.secrets().difference(self._secrets):
            self._hunter = self._hunter_of(new.union(self._secrets))
            self._secrets = [*self._secrets, *sorted(new)][-_MOST_REMEMBERED:]
        changed = texts.changes(self._hunter).get(text)
        return changed.text if changed else text
