"""Finding the XML documents in a file and getting each to a reader, repaired if the parser will not take it."""

import re
from collections.abc import Callable, Iterator

import msgspec
from lxml import etree

from testledger.model import Run
from testledger.readers.parsing import errors
from testledger.readers.parsing.xml import XmlDocument
lazy from testledger.readers.parsing.xml_repair import ESCAPE_REPLACEMENT, rebuild, with_legal_characters

ReadXml = Callable[[XmlDocument], Run | None]

_ROOTS = b"testsuites testsuite TestRun test-results test-run testng-results robot assemblies assembly".split()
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


def read_documents(content: bytes, start: int, label: str, read: ReadXml) -> list[Run]:
    """A run for each document that `read` knows. None of them, if it does not know the first."""
    try:
        run = read(XmlDocument(content, start, label))
    except etree.XMLSyntaxError:
        pass  # Repair starts outside this block, which lets go of what was read so far.
    else:
        return [run] if run else []
    legal = with_legal_characters(content[start:])
    if len(legal) == len(content) - start and content.endswith(legal):
        del legal
        return list(_read_rebuilt(content, start, label, read))
    try:
        runs = [read(XmlDocument(legal, 0, label)) or Run()]
    except etree.XMLSyntaxError:
        runs = []
    runs = runs or list(_read_rebuilt(legal, 0, label, read))
    runs[0].notices += (f"{label} has characters that XML forbids; colour codes were kept, others made visible.",)
    # An element cannot hold the escape character, so it goes back in once the elements are read.
    return msgspec.json.decode(msgspec.json.encode(runs).replace(ESCAPE_REPLACEMENT, rb"\u001b"), type=list[Run])


def _read_rebuilt(content: bytes, start: int, label: str, read: ReadXml) -> Iterator[Run]:
    next_root = re.compile(_RESULT_ROOT)
    while True:
        rebuilt = rebuild(content, start)
        try:
            run = (read(XmlDocument(rebuilt.content, 0, label)) if rebuilt.content else None) or Run()
        except etree.XMLSyntaxError:
            raise errors.too_deep(label) from None  # The only limit that the parser has left to meet.
        following = next_root.search(content, rebuilt.end)
        between = content[rebuilt.end : following.start() if following else None]
        between = between[_after_prolog(between) :]
        if rebuilt.cut_off or not rebuilt.content or (not following and _starts_a_document(content, rebuilt.end)):
            run.crashed = errors.cut_off_reason(label)
        elif rebuilt.damaged or re.search(rb"<(?:test[\w-]*|failure|error)[ />]", between):
            run.crashed = f"{label} has tags that do not match, so results may be missing from it."
        elif rebuilt.escaped:
            run.notices += (f"{label} has unescaped markup or entities in its text; they were kept as written.",)
        if between and not run.crashed:
            run.notices += (f"{label} has other text after its XML, which was left out.",)
        yield run
        if not following:
            return
        start = following.start()


def _starts_a_document(content: bytes, position: int) -> bool:
    """Whether what is left is the beginning of another document, which breaks off."""
    rest = content[position:].strip()
    return rest.startswith((b"<", b"\xef\xbb\xbf<")) and ends_before_its_root(rest) and not rest.endswith(b"-->")
