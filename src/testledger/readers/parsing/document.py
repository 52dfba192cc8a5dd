"""A result file as the readers see it."""

from functools import cached_property
from pathlib import Path
from typing import Any

from testledger.files import decode, encoding_and_text
from testledger.readers.parsing.errors import invalid_bytes_notice
lazy from testledger.readers.parsing.json import ParsedJson, parse_json

_HEAD_BYTES = 8 * 1024


class Document:
    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label  # What messages call it: the name the user gave, or its place in a zip.
        self.notices: tuple[str, ...] = ()  # About its bytes; known once `text` has been read.
        with path.open("rb") as file:
            self.head_bytes = file.read(_HEAD_BYTES)
        self.encoding, head = encoding_and_text(self.head_bytes)
        self.head = head.lstrip("\ufeff \t\r\n")  # Enough to recognise most unrelated files.

    @cached_property
    def text(self) -> str:
        content = self.path.read_bytes()
        text = decode(content)
        if "\ufffd" in text and "\ufffd".encode() not in content:
            self.notices = (invalid_bytes_notice(self.label),)
        return text

    @cached_property
    def json(self) -> ParsedJson:
        return parse_json(self.text, self.label)

    @property
    def data(self) -> Any:
        """The JSON value that it holds, as much of it as is readable, or None."""
        return self.json.value
