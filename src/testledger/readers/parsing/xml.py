"""One XML document, streamed: an element is handed over when it ends and released straight after."""

import re
from collections.abc import Buffer, Callable, Iterable, Iterator
from functools import cached_property, partial
from io import SEEK_END, BufferedIOBase, BytesIO
from typing import Any, NamedTuple, Self
lazy from gzip import GzipFile

from lxml import etree

from testledger.limits import MAX_NESTING
from testledger.model import FAILING, Json, Status, TestResult
from testledger.readers.parsing import errors, values

type Element = etree._Element

CUT_OFF = "testledger-cut-off"
"""The attribute that repair puts on an element whose end is missing."""

_CHUNK_BYTES = 64 * 1024
_EXCERPT_BYTES = 4096
_FEW_ATTRIBUTES = 100
_TIME_ATTRIBUTE = rb""" (?:time|duration)=["']([\d,.]++)"""
_GROUPED_OR_DECIMAL = r"[1-9]\d{0,2},\d{3}"


class XmlSource(NamedTuple):
    """UTF-8 that can be read several times without being held in memory."""

    open: Callable[[], BufferedIOBase]
    start: int  # Where the root begins. The parser never sees a DTD, so no entity exists.

    @classmethod
    def of(cls, content: bytes, start: int = 0) -> Self:
        return cls(partial(BytesIO, content), start)

    @classmethod
    def compressed(cls, pieces: Iterable[Buffer]) -> Self:
        """For a repaired copy, which has secrets that must not reach the disk and may be too large to hold as it is."""
        packed = BytesIO()
        with GzipFile(fileobj=packed, mode="wb", compresslevel=1) as file:
            file.writelines(pieces)
        return cls(lambda: GzipFile(fileobj=BytesIO(packed.getvalue())), 0)

    def chunks(self) -> Iterator[bytes]:
        """Each ends before a space or a tag, so none splits a character or a character reference."""
        with self.open() as file:
            file.seek(self.start)
            rest = b""
            while block := file.read(_CHUNK_BYTES + len(rest)):
                end = max(block.rfind(b" "), block.rfind(b"<"))
                if end < 0:
                    rest += block
                else:
                    yield rest + block[:end]
                    rest = block[end:]
            yield rest

    def ending(self) -> bytes:
        with self.open() as file:
            file.seek(max(self.start, file.seek(0, SEEK_END) - _EXCERPT_BYTES))
            return file.read()

    def opening(self) -> str:
        with self.open() as file:
            file.seek(self.start)
            return file.read(_EXCERPT_BYTES).decode(errors="ignore")


class XmlDocument:
    def __init__(self, source: XmlSource, label: str, clean: Callable[[bytes], bytes] = bytes) -> None:
        """Each chunk passes through `clean` on its way to the parser."""
        self.label = label
        self.opening = source.opening()
        root = re.match(r"<(?:[\w.-]+:)?([\w.-]+)", self.opening)
        self.root = root[1] if root else ""
        self.notices: dict[str, None] = {}
        self._source = source
        self._clean = clean

    @cached_property
    def ending(self) -> bytes:
        return self._source.ending()

    def elements(self, test_tag: str, *other_tags: str) -> Iterator[Element]:
        """Each element with one of these names, without namespaces and without those that were yielded before it.

        Its ancestors have their attributes. Raises `etree.XMLSyntaxError` where the document needs repair.
        """
        start_tag = f"<{test_tag}".encode()
        errors.check_test_count(sum(chunk.count(start_tag) for chunk in self._source.chunks()), self.label)
        has_namespaces = False
        previous = None
        for event, found in self._events([f"{{*}}{tag}" for tag in (test_tag, *other_tags)]):
            if event == "start-ns":
                has_namespaces |= "/XMLSchema" not in found[1]
                continue
            # Not the newest element: the parser may still be adding to the text that follows it.
            if previous is not None:
                previous.getparent().remove(previous)
            if has_namespaces:
                for element in found.iter("{*}*"):
                    element.tag = local_name(element)
            yield found
            previous = found

    def _events(self, tags: list[str]) -> Iterator[tuple[str, Any]]:
        parser = etree.XMLPullParser(
            events=("end", "start-ns"),
            tag=tags,
            huge_tree=True,
            # With False, lxml lets an undefined entity end the document silently.
            resolve_entities="internal",  # type: ignore[arg-type]
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )
        for chunk in self._source.chunks():
            parser.feed(self._clean(chunk))
            yield from parser.read_events()
        parser.close()
        yield from parser.read_events()

    def ancestors(self, element: Element, *tags: str) -> list[Element]:
        """Those with one of these names, outermost first."""
        found = [ancestor for ancestor in element.iterancestors() if local_name(ancestor) in tags]
        if len(found) > MAX_NESTING:
            raise errors.too_deep(self.label)
        return found[::-1]

    def seconds(self, text: str | None) -> float | None:
        """Like `values.parse_seconds`, but the document's other times decide what `1,234` means."""
        if text and "," in text and re.fullmatch(_GROUPED_OR_DECIMAL, text):
            if self._comma_groups_thousands:
                return values.parse_seconds(text.replace(",", ""))
            self.notices[f"{self.label} has times such as 1,234; the comma was read as a decimal mark."] = None
        return values.parse_seconds(text)

    @cached_property
    def _comma_groups_thousands(self) -> bool:
        times = {time for chunk in self._source.chunks() for time in re.findall(_TIME_ATTRIBUTE, chunk)}
        has_decimal_comma = any(re.match(rb"0,|\d+,(?!\d{3}(?:[.,]|$))", time) for time in times)
        return not has_decimal_comma and any(re.match(rb"[\d,]+\.\d", time) for time in times)


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def attributes_of(element: Element) -> dict[str, str]:
    if len(element.attrib) > _FEW_ATTRIBUTES:  # `items` looks each one up by name, which takes quadratic time.
        return {value.attrname: str(value) for value in element.xpath("@*")}  # type: ignore[union-attr]
    return dict(element.items())  # type: ignore[arg-type]


def text_of(element: Element | None) -> str:
    """Its text, less the layout around it. The first line keeps its indentation, which a stack trace needs."""
    if element is None:
        return ""
    text = ("".join(map(str, element.itertext())) if len(element) else element.text or "").rstrip()
    if text[:1].isspace():
        text = text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]
    return with_colour_restored(text)


def with_colour_restored(text: str) -> str:
    """XML cannot hold the escape character, so pytest and Surefire spell it out."""
    return text.replace("#x1B[", "\x1b[").replace("&amp#27;[", "\x1b[") if "#" in text else text


def text_at(element: Element, path: str) -> str:
    return text_of(element.find(path))


def texts_at(element: Element, path: str) -> tuple[str, ...]:
    return tuple(text for found in element.iterfind(path) if (text := text_of(found).strip()))


def named_values(element: Element, path: str) -> list[tuple[str, str]]:
    """The pairs in elements such as `<property name="a" value="b"/>`."""
    return [(item.get("name", ""), item.get("value") or text_of(item).strip()) for item in element.iterfind(path)]


def as_properties(pairs: list[tuple[str, str]]) -> dict[str, Json] | None:
    """The values of a repeated name are joined by newlines."""
    gathered: dict[str, dict[str, None]] = {}
    for name, value in pairs:
        gathered.setdefault(name, {})[value] = None
    return {name: "\n".join(found) for name, found in gathered.items()} or None


def unless_cut_off(test: TestResult, element: Element) -> TestResult:
    """The part of a test that is missing may have held its failure."""
    if element.get(CUT_OFF) and test.status not in FAILING:
        test.status, test.flaky = Status.NOT_RUN, False
        test.message = errors.ENDS_INSIDE_TEST
    return test
