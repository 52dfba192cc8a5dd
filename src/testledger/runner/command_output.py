"""Passing a command's output on, masked, and keeping its end."""

import os
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread
from typing import IO, BinaryIO

_TAIL_CHARACTERS = 20_000
_LONGEST_HELD_BYTES = 1024**2
_LONGEST_KEY_BYTES = 16 * 1024


class Relay:
    """Threads only read. Masking and writing happen in `pass_on`, so the masker is never shared."""

    def __init__(self, pipes: dict[IO[bytes], BinaryIO], mask: Callable[[str], str]) -> None:
        self._tail = ""
        self._mask = mask
        self._chunks: Queue[tuple[IO[bytes], bytes]] = Queue(maxsize=64)
        self._targets = pipes
        self._held = dict.fromkeys(pipes, b"")
        for pipe in pipes:
            Thread(target=self._read, args=(pipe,), daemon=True).start()

    @property
    def is_open(self) -> bool:
        return bool(self._held)

    def pass_on(self, wait: float) -> bool:
        """Write the whole lines of the next chunk. False if none came within `wait` seconds."""
        try:
            pipe, chunk = self._chunks.get(timeout=wait)
        except Empty:
            return False
        content = self._held.pop(pipe) + chunk
        end = _end_of_whole_lines(content) if chunk else len(content)
        self._write(pipe, content[:end])
        if chunk:
            self._held[pipe] = content[end:]
        return True

    def finish(self) -> str:
        """Write what is still held, and return the last of the output."""
        while self._held:
            self._write(*self._held.popitem())
        was_cut = len(self._tail) == _TAIL_CHARACTERS
        tail = self._tail[self._tail.find("\n", 0, -1) + 1 :] if was_cut else self._tail
        return self._mask(tail)  # A later line may have shown an earlier word to be a secret.

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                self._chunks.put((pipe, chunk))
        self._chunks.put((pipe, b""))

    def _write(self, pipe: IO[bytes], content: bytes) -> None:
        if not content:
            return
        text = self._mask(content.decode(errors="replace"))
        self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
        with suppress(OSError):  # Whoever read our output has gone; the run is still worth recording.
            self._targets[pipe].write(text.encode())
            self._targets[pipe].flush()


def _end_of_whole_lines(content: bytes) -> int:
    """How much can be masked now: half a line could hold half a secret."""
    end = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
    # The lines of a private key are secret only by virtue of the first, so they wait for the last.
    opening = content.rfind(b"-----BEGIN", max(0, end - _LONGEST_KEY_BYTES), end)
    if opening >= 0 and b"PRIVATE KEY" in content[opening : opening + 60] and b"-----END" not in content[opening:end]:
        end = content.rfind(b"\n", 0, opening) + 1
    if len(content) - end > _LONGEST_HELD_BYTES:
        return content.rfind(b",", end) + 1 or len(content)
    return end
