"""Finding the XML documents in a file and getting each to a reader, repaired if the parser will not take it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BytesIO

import msgspec
from lxml import etree

from testledger.model import Run
from testledger.readers.parsing import errors
from testledger.readers.parsing.xml import XmlDocument, XmlSource
lazy from testledger.readers.parsing.xml_repair import ESCAPE_REPLACEMENT, rebuild, with_legal_characters

type ReadXml = Callable[[XmlDocument], Run | None]

_SMALL_BYTES = 4096
_ROOTS = (
    b"testsuites testsuite TestRun test-results test-run test-suite testng-results robot assemblies assembly".split()
)
_ROOTS += (b"e:events", b"h:execution")
_PROLOG = (
    rb"(?s)(?:\s++|\xef\xbb\xbf|<\?.*?(?:\?>|\Z)|<!--.*?(?:-->|\Z)|<!DOCTYPE[^\[>]*+(?:\[.*?(?:\]\s*+>|\Z)|>|\Z))*+"
)
_ELEMENT = rb"<[A-Za-z_][\w:.-]*+\s*+(?:/?>|[\w:.-]++\s*+(?:=|\Z)|/?\Z)"
_RESULT_ROOT = rb"<(?:\w+:)?(%b)(?:\s++[\w:.-]++\s*+=|\s*+/?>)" % b"|".join(_ROOTS)
# At the start of a line, or after a declaration that is not inside a quoted string.
_AMID_CONSOLE_TEXT = rb"""(?m)^(?:[^\n"'`<]*+<\?xml [^<>]*+>)?[ \t]*+(?:\xef\xbb\xbf)?(%b)""" % _RESULT_ROOT


def _after_prolog(content: bytes) -> int:
    prolog = re.match(_PROLOG, content)
    return prolog.end() if prolog else 0


def root_at_start(content: bytes) -> int | None:
    """Where the root begins, if nothing but a prolog comes before it."""
    start = _after_prolog(content)
    return start if re.compile(_ELEMENT).match(content, start) else None


def root_after_console_text(content: bytes, *, must_end: bool) -> int | None:
    found = re.search(_RESULT_ROOT, content) and re.search(_AMID_CONSOLE_TEXT, content)
    if not found or (must_end and not re.compile(rb"</(?:\w+:)?%b>" % found[2]).search(content, found.end())):
        return None
    return found.start(1)


def ends_before_its_root(content: bytes) -> bool:
    """Whether this may be a result file that was cut off within its first tag."""
    start = _after_prolog(content)
    fragment = content[start : start + 20]
    tags = [b"<!--", *(b"<%b " % root for root in _ROOTS)]
    return content.find(b">", start) < 0 and any(tag.startswith(fragment) or fragment.startswith(tag) for tag in tags)


def read_documents(source: XmlSource, label: str, read: ReadXml) -> list[Run]:
    """A run for each document in the source, the first of which `read` must know."""
    cleaner, runs = _Cleaner(label), []
    document = XmlDocument(source, label)
    # Without its closing tag, the parser would refuse a large file only after reading all of it.
    if f"{document.root}>".encode() in document.ending or len(document.ending) < _SMALL_BYTES:
        with suppress(etree.XMLSyntaxError):
            return [read(document) or Run()]
        with suppress(etree.XMLSyntaxError):
            runs = [read(XmlDocument(source, label, cleaner.clean)) or Run()]
    runs = runs or list(_read_rebuilt(map(cleaner.clean, source.chunks()), label, read))
    runs[0].notices += tuple(cleaner.notices)
    return list(map(_with_escapes, runs)) if cleaner.notices else runs


class _Cleaner:
    """Replaces invalid bytes and the characters that XML forbids, and remembers that it did."""

    def __init__(self, label: str) -> None:
        self._label = label
        self.notices: dict[str, None] = {}

    def clean(self, chunk: bytes) -> bytes:
        valid = chunk.decode(errors="replace").encode()
        if valid != chunk:
            self.notices[errors.invalid_bytes_notice(self._label)] = None
        legal = with_legal_characters(valid)
        if legal != valid:
            notice = f"{self._label} has characters that XML forbids; colour codes were kept, others made visible."
            self.notices[notice] = None
        return legal


def _with_escapes(run: Run) -> Run:
    """An element cannot hold the escape character, so it goes back in once the elements are read."""

    def restored[Kind](fact: Kind) -> Kind:
        encoded = msgspec.json.encode(fact)
        if ESCAPE_REPLACEMENT not in encoded:
            return fact
        return msgspec.json.decode(encoded.replace(ESCAPE_REPLACEMENT, rb"\u001b"), type=type(fact))

    # One test at a time, so that a large run is never in memory twice.
    tests, run.tests = run.tests, []
    for position, test in enumerate(tests):
        tests[position] = restored(test)
    return msgspec.structs.replace(restored(run), tests=tests)


def _read_rebuilt(chunks: Iterable[bytes], label: str, read: ReadXml) -> Iterator[Run]:
    with BytesIO() as joined:  # Unlike `join`, this never holds every chunk as well as the whole.
        joined.writelines(chunks)
        content, start = joined.getvalue(), 0
    while True:
        rebuilt = rebuild(content, start)
        following = re.compile(_RESULT_ROOT).search(content, rebuilt.end)
        between = content[rebuilt.end : following.start() if following else None]
        if not following:
            content = b""  # It may be very large.
        repaired = XmlSource.compressed(rebuilt.pieces) if any(rebuilt.pieces) else None
        rebuilt.pieces.clear()
        try:
            run = (read(XmlDocument(repaired, label)) if repaired else None) or Run()
        except etree.XMLSyntaxError:
            raise errors.too_deep(label) from None  # The only limit that the parser has left to meet.
        other_text = between[_after_prolog(between) :]
        if rebuilt.cut_off or not repaired or (not following and _starts_a_document(between.strip())):
            run.crashed = errors.cut_off_reason(label)
        elif rebuilt.damaged or re.search(rb"<(?:test[\w-]*|failure|error)[ />]", other_text):
            run.crashed = f"{label} has tags that do not match, so results may be missing from it."
        elif rebuilt.escaped:
            run.notices += (f"{label} has unescaped markup or entities in its text; they were kept as written.",)
        if other_text and not run.crashed:
            run.notices += (f"{label} has other text after its XML, which was left out.",)
        yield run
        if not following:
            return
        start = following.start()


def _starts_a_document(rest: bytes) -> bool:
    """Whether what is left is the beginning of another document, which breaks off."""
    return rest.startswith((b"<", b"\xef\xbb\xbf<")) and ends_before_its_root(rest) and not rest.endswith(b"-->")
