"""Passing a command's output on, masked, and keeping its end."""

import os
import re
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread
from typing import IO, BinaryIO

from testledger.masking import Masker
from testledger.model import MASK

_TAIL_CHARACTERS = 20_000
_LONGEST_HELD_BYTES = 1024**2
_LONGEST_KEY_BYTES = 16 * 1024
# Lines by which a program tells its CI host to hide a value. Group 1 is the value, which runs to the end of the line.
_ADD_MASK = rb"(?i)(?:::add-mask::|##\[add-mask\])([^\r\n]*)"
_SET_SECRET = (
    rb"(?i)##vso\[task\.(?:setsecret[^\]\r\n]*|set(?:task)?variable[^\]\r\n]*issecret=\s*true[^\]\r\n]*"
    rb"|setendpoint[^\]\r\n]*field=authParameter[^\]\r\n]*)\]([^\r\n]*)"
)
_DECLARATIONS = {"github": _ADD_MASK, "azure": _SET_SECRET}
_ESCAPES = {"%0D": "\r", "%0A": "\n", "%25": "%", "%AZP25": "%"}


class OutputMask:
    """Masks a command's output, and learns the secrets that the command declares to a CI host.

    On its own host a declaration must arrive intact, or the host would hide the mask in place of the secret.
    """

    def __init__(self, masker: Masker, host: str | None) -> None:
        self.text = masker.stream()
        self._masker = masker
        self._host = host
        self._resume_token = b""  # After ::stop-commands::TOKEN, GitHub prints declarations until ::TOKEN::.

    def lines(self, content: bytes) -> tuple[bytes, str]:
        """What to pass on, and what to keep."""
        if not self._resume_token and not re.search(rb"(?i)add-mask|##vso\[|::stop-commands::", content):
            text = self.text(content.decode(errors="replace"))
            return text.encode(), text
        passed, kept, start, line_start = [], [], 0, 0
        for line in content.splitlines(keepends=True):
            for host, pattern in _DECLARATIONS.items():
                if found := re.search(pattern, line):
                    self._learn(found[1].decode(errors="replace"))
                    before = self.text(content[start : line_start + found.start()].decode(errors="replace"))
                    hidden = self.text(line[found.start() : found.start(1)].decode(errors="replace")) + MASK
                    is_obeyed = host == self._host and self._is_a_command(found)
                    passed += [before.encode(), found[0] if is_obeyed else hidden.encode()]
                    kept += [before, hidden]
                    start = line_start + found.end()
                    break
            self._follow_stop_commands(line.strip())
            line_start += len(line)
        rest = self.text(content[start:].decode(errors="replace"))
        return b"".join(passed) + rest.encode(), "".join(kept) + rest

    def _learn(self, escaped: str) -> None:
        value = re.sub("|".join(_ESCAPES), lambda found: _ESCAPES[found[0]], escaped)
        for spelling in dict.fromkeys((value.strip(), escaped.strip())):
            self._masker.add_secret(spelling)

    def _is_a_command(self, found: re.Match[bytes]) -> bool:
        """GitHub takes `::` for a command only at the start of a line."""
        is_mid_line = found[0].startswith(b"::") and found.string[: found.start()].strip()
        return not is_mid_line and not self._resume_token

    def _follow_stop_commands(self, line: bytes) -> None:
        if self._resume_token:
            if line.startswith(b"::%s::" % self._resume_token):
                self._resume_token = b""
        elif self._host == "github" and line.startswith(b"::stop-commands::"):
            self._resume_token = line.removeprefix(b"::stop-commands::")


class OutputRelay:
    """Threads only read. Masking and writing happen in `pass_on`, so the masker is never shared."""

    def __init__(self, pipes: dict[IO[bytes], BinaryIO], mask: OutputMask) -> None:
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
        return self._mask.text(tail)  # A later line may have shown an earlier word to be a secret.

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                self._chunks.put((pipe, chunk))
        self._chunks.put((pipe, b""))

    def _write(self, pipe: IO[bytes], content: bytes) -> None:
        if not content:
            return
        passed, kept = self._mask.lines(content)
        self._tail = (self._tail + kept)[-_TAIL_CHARACTERS:]
        with suppress(OSError):  # Whoever read our output has gone; the run is still worth recording.
            self._targets[pipe].write(passed)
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
