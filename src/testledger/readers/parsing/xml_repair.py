"""Making well-formed XML of what runners really write, in linear time.

Only text is repaired. Where the structure is in doubt the document is marked as damaged, because a guess could hide a
failure.
"""

import re
from collections import Counter
from typing import NamedTuple

from testledger.readers.parsing.xml import CUT_OFF

ESCAPE_REPLACEMENT = "\ufdd0".encode()
"""A noncharacter, which XML allows and no text uses. It carries colour codes through the parser."""

_FORBIDDEN = {bytes([code]): chr(0x2400 + code).encode() for code in range(0x20) if code not in b"\t\n\r"}
_FORBIDDEN |= {b"\x1b": ESCAPE_REPLACEMENT} | dict.fromkeys(("\ufffe".encode(), "\uffff".encode()), "\ufffd".encode())
_REFERENCE = re.compile(rb"&#(?:x([0-9a-fA-F]{1,8})|([0-9]{1,10}));")
_SURROGATE_PAIR = re.compile(
    rb"&#(?:x([dD][89abAB][0-9a-fA-F]{2})|(5[56]\d{3}));&#(?:x([dD][c-fC-F][0-9a-fA-F]{2})|(5[67]\d{3}));"
)
_UNESCAPED = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,10}|#x[0-9a-fA-F]{1,8});)|<|(?<=\]\])>")

_NAME = rb"(?:[A-Za-z_][\w.-]*+:)?+([A-Za-z_][\w.-]*+)"
_AFTER_VALUE = rb"""\s*+(?:(?P<end>/?>)|(?P<key>[\w:.\x80-\xff-]++)\s*+=\s*+(?P<quote>["']))"""
_START_TAG = re.compile(rb"<" + _NAME + _AFTER_VALUE)
_END_TAG = re.compile(rb"</" + _NAME + rb"\s*+>")
# A quote ends a value only before another attribute or the tag's end, so unescaped quotes stay in the value.
_VALUE_END = {quote: re.compile(quote + _AFTER_VALUE) for quote in (b'"', b"'")}
_PLAIN_KEY = re.compile(rb"(?!xmlns)[A-Za-z_][\w.-]*")
_MARKUP = re.compile(rb"<[A-Za-z/!]")

# Elements that hold a message or a log. Inside them, any other tag is text that someone forgot to escape.
_TEXT_HOLDERS = frozenset(
    b"failure error skipped system-out system-err flakyFailure flakyError rerunFailure rerunError stackTrace "
    b"expected actual message stack-trace output reason Message StackTrace StdOut StdErr Text full-stacktrace "
    b"line value msg doc arg status throwable".split()
)


class Rebuilt(NamedTuple):
    pieces: list[bytes | memoryview]
    end: int  # Where the document ended in the original.
    cut_off: bool
    damaged: bool
    escaped: bool


def with_legal_characters(content: bytes) -> bytes:
    """Control characters become their visible pictures (␀), whether they are raw or written as references."""
    content = content.rstrip(b"\0")
    for character, replacement in _FORBIDDEN.items():
        if character in content:
            content = content.replace(character, replacement)
    if b"&#" not in content:
        return content
    content = _SURROGATE_PAIR.sub(_joined_pair, content)
    return _REFERENCE.sub(lambda found: _replacement(_number(found[1], found[2])) or found[0], content)


def _number(hexadecimal: bytes | None, decimal: bytes) -> int:
    return int(hexadecimal, 16) if hexadecimal else int(decimal)


def _joined_pair(found: re.Match[bytes]) -> bytes:
    high, low = _number(found[1], found[2]) - 0xD800, _number(found[3], found[4]) - 0xDC00
    return chr(0x10000 + (high << 10) + low).encode() if 0 <= high < 0x400 and 0 <= low < 0x400 else found[0]


def _replacement(code: int) -> bytes:
    """Empty for a character that XML allows."""
    if code < 0x20:
        return _FORBIDDEN.get(bytes([code]), b"")
    if 0xD800 <= code < 0xE000 or code in (0xFFFE, 0xFFFF) or code > 0x10FFFF:
        return "\ufffd".encode()
    return b""


def rebuild(content: bytes, start: int) -> Rebuilt:
    """The document whose root begins at `start`, well-formed. Its characters must be legal already."""
    return _Rebuilder(content).rebuild(start)


class _Rebuilder:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.output = bytearray()
        self.open: list[tuple[bytes, int]] = []  # Each open element's name, and where in the output its name ends.
        self.open_names: Counter[bytes] = Counter()
        self.damaged = False
        self.escaped = False

    def rebuild(self, position: int) -> Rebuilt:
        content = self.content
        position = self._markup(position)
        while self.open and position < len(content):
            markup = self._find(b"<", position)
            self.output += self._escape(self._text(position, markup))
            position = markup
            if markup == len(content) or (content.startswith(b"<?xml ", markup) and not self._in_text()):
                break  # A declaration means that the writer died and another began.
            position = self._markup(markup)
        return Rebuilt(self._closed(), position, bool(self.open), self.damaged, self.escaped)

    def _closed(self) -> list[bytes | memoryview]:
        output, done = memoryview(self.output), 0
        pieces: list[bytes | memoryview] = []
        for _, name_end in self.open:
            pieces += (output[done:name_end], f' {CUT_OFF}="true"'.encode())
            done = name_end
        return [*pieces, output[done:], *(b"</%b>" % name for name, _ in reversed(self.open))]

    def _markup(self, start: int) -> int:
        """Take whatever begins with the `<` at `start`, and return where it ends."""
        content = self.content
        if (tag := _START_TAG.match(content, start)) and (tag[1] in _TEXT_HOLDERS or not self._in_text()):
            return self._start_tag(tag)
        if (tag := _END_TAG.match(content, start)) and self.open_names[tag[1]]:
            self._close(tag[1])
            return tag.end()
        if content.startswith(b"<![CDATA[", start):
            end = self._find(b"]]>", start)
            self.output += b"<![CDATA[%b]]>" % self._text(start + 9, end)
            return end + 3
        if content.startswith(b"<!--", start) and not self._in_text():
            return self._find(b"-->", start) + 3
        if not self._in_text() and _MARKUP.match(content, start):
            self.damaged = True
        self.output += self._escape(b"<")
        return start + 1

    def _start_tag(self, tag: re.Match[bytes]) -> int:
        name = tag[1]
        attributes: dict[bytes, bytes] = {}
        while not tag["end"]:
            value_end = _VALUE_END[tag["quote"]].search(self.content, tag.end())
            if not value_end:
                return len(self.content)
            value = self.content[tag.end() : value_end.start()]
            if tag["quote"] in value:
                self.escaped = True
                # A missing quote would swallow the tags after it, which loses nothing only if this is a failure.
                self.damaged |= name not in (b"failure", b"error") and bool(_MARKUP.search(value))
            if _PLAIN_KEY.fullmatch(tag["key"]) and tag["key"] != CUT_OFF.encode():
                attributes.setdefault(tag["key"], self._escape(value).replace(b'"', b"&quot;"))
            tag = value_end
        self.output += b"<" + name
        if tag["end"] == b">":
            self.open.append((name, len(self.output)))
            self.open_names[name] += 1
        self.output += b"".join(b' %b="%b"' % pair for pair in attributes.items()) + tag["end"]
        return tag.end()

    def _close(self, name: bytes) -> None:
        while True:
            innermost, _ = self.open.pop()
            self.open_names[innermost] -= 1
            self.output += b"</%b>" % innermost
            if innermost == name:
                return
            self.damaged = True

    def _text(self, start: int, end: int) -> bytes:
        """A word that the file's end cuts in two is dropped: half of a secret would not be recognised as one."""
        if end == len(self.content):
            end = max(self.content.rfind(space, start) for space in (b" ", b"\n")) + 1
        return self.content[start:end]

    def _in_text(self) -> bool:
        return bool(self.open) and self.open[-1][0] in _TEXT_HOLDERS

    def _find(self, mark: bytes, start: int) -> int:
        found = self.content.find(mark, start)
        return len(self.content) if found < 0 else found

    def _escape(self, text: bytes) -> bytes:
        text, count = _UNESCAPED.subn(lambda found: b"&#%d;" % found[0][0], text)
        self.escaped |= count > 0
        return text
