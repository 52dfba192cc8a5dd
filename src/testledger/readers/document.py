"""A result file as the readers see it."""

from functools import cached_property
from pathlib import Path
from typing import Any

from testledger.files import decode


class Document:
    def __init__(self, path: Path, label: str) -> None:
        self.path = path
        self.label = label  # What messages call it: the name the user gave, or its place in a zip.

    @cached_property
    def text(self) -> str:
        return decode(self.path.read_bytes())

    @cached_property
    def data(self) -> Any:
        """The JSON value that it holds, as much of it as is readable, or None."""
        from testledger.readers.json_syntax import parse_json

        return parse_json(self.text, self.label).value
