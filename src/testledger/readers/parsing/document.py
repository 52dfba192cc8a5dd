"""A result file as the readers see it."""

from functools import cached_property
from pathlib import Path
from typing import Any

from testledger.files import decode, encoding_and_text
lazy from testledger.readers.parsing.json import ParsedJson

_HEAD_BYTES = 8 * 1024


class Document:
    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label  # What messages call it: the name the user gave, or its place in a zip.
        self.notices: tuple[str, ...] = ()  # About its bytes; known once it has been decoded.

    @cached_property
    def head(self) -> str:
        """Its opening, which is enough to pass over most unrelated files."""
        with self.path.open("rb") as file:
            return decode(file.read(_HEAD_BYTES)).lstrip("\ufeff \t\r\n")

    @cached_property
    def text(self) -> str:
        return self._decode(self.path.read_bytes())

    def as_utf8(self) -> bytes:
        """Without keeping `text`, which one emoji makes four times as large."""
        content = self.path.read_bytes()
        text = self._decode(content)
        return content if text.isascii() and len(text) == len(content) else text.encode()

    @cached_property
    def json(self) -> ParsedJson:
        from testledger.readers.parsing.json import parse_json

        return parse_json(self.text, self.label)

    @property
    def data(self) -> Any:
        """The JSON value that it holds, as much of it as is readable, or None."""
        return self.json.value

    def _decode(self, content: bytes) -> str:
        encoding, text = encoding_and_text(content)
        if "\ufffd" in text and "\ufffd".encode() not in content:
            self.notices = (f"{self.label} has bytes that are not valid in its encoding; each is shown as \ufffd.",)
        elif not (encoding.startswith("utf") or text.isascii() or " encoding=" in text[:60]):
            self.notices = (f"{self.label} is not valid UTF-8 and was read as {encoding}; accents may be wrong.",)
        return text
