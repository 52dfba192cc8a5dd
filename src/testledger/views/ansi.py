"""Terminal text as HTML: colour codes become colour, and nothing else in it becomes markup."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape

from testledger.model.results import MASK
from testledger.model.text import plain

_STYLE_CODE = r"\x1b\[([0-9;]{0,64})m"
# In the terminal's order. Black and white keep the page's own colour, which suits both themes.
_COLOURS = ("", "red", "green", "yellow", "blue", "magenta", "cyan", "")
_URL = r"""(?<![^\s(])https?://[^\s<>"]*[^\s<>".,;:!?)']"""


class LinkSpan(NamedTuple):
    """A link over part of the colour-free text."""

    start: int
    end: int
    url: str


class AnsiStyle(NamedTuple):
    colour: str = ""
    weight: str = ""


def escaped(text: str) -> str:
    """For the content of an element. Logs are full of quotes, which only attributes must escape."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def coloured(text: str, links: Sequence[LinkSpan] = ()) -> Markup:
    if "\x1b" not in text and not links:
        return Markup(escaped(text))
    parts = []
    for piece, style, url in _cut_at_links(_pieces(text), links):
        inner = escaped(piece)
        if style.colour or style.weight:
            inner = f'<span class="{" ".join(f"ansi-{name}" for name in style if name)}">{inner}</span>'
        parts.append(f'<a href="{escape(url)}">{inner}</a>' if url else inner)
    return Markup("".join(parts))


def with_links(text: str) -> Markup:
    """Like `coloured`, and a URL that stands as a word of its own is a link, unless part of it was masked."""
    urls = re.finditer(_URL, plain(text)) if "://" in text else ()
    return coloured(text, [LinkSpan(*url.span(), url[0]) for url in urls if MASK not in url[0]])


def _pieces(text: str) -> Iterator[tuple[str, AnsiStyle]]:
    style = AnsiStyle()
    for position, part in enumerate(re.split(_STYLE_CODE, text)):
        if position % 2:
            style = _apply(style, part)
        elif piece := plain(part):
            yield piece, style


def _cut_at_links(
    pieces: Iterator[tuple[str, AnsiStyle]], links: Sequence[LinkSpan]
) -> Iterator[tuple[str, AnsiStyle, str]]:
    ahead = sorted(links, reverse=True)
    offset = 0
    for piece, style in pieces:
        at, end = offset, offset + len(piece)
        while at < end:
            while ahead and ahead[-1].end <= at:
                ahead.pop()
            inside = bool(ahead) and ahead[-1].start <= at
            stop = min(end, ahead[-1].end if inside else ahead[-1].start) if ahead else end
            yield piece[at - offset : stop - offset], style, ahead[-1].url if inside else ""
            at = stop
        offset = end


@lru_cache(maxsize=512)
def _apply(style: AnsiStyle, parameters: str) -> AnsiStyle:
    colour, weight = style
    codes = (int(code or 0) for code in parameters.split(";"))
    for code in codes:
        if code == 0:
            colour = weight = ""
        elif code in (1, 2, 22):
            weight = {1: "bold", 2: "dim", 22: ""}[code]
        elif code == 90:
            colour = "dim"
        elif 30 <= code <= 37 or 91 <= code <= 97:
            colour = _COLOURS[code % 10]
        elif code == 39:
            colour = ""
        elif code in (38, 48):
            nearest = _nearest_colour(codes)
            colour = nearest if code == 38 else colour
    return AnsiStyle(colour, weight)


def _nearest_colour(codes: Iterator[int]) -> str:
    """Reads the rest of a 256-colour or true-colour code."""
    if next(codes, 0) == 5:
        index = next(codes, 0)
        if index < 16:
            return _COLOURS[index % 8]
        channels = [(index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6] if index < 232 else [0, 0, 0]
    else:
        channels = [next(codes, 0) for _ in range(3)]
    return _COLOURS[sum(1 << bit for bit, level in enumerate(channels) if level > max(channels) * 0.6)]
