"""A test's Markdown as HTML. Raw HTML, images and links other than to the web stay text."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from markupsafe import Markup, escape
lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

from testledger.views.links import web_url

# The parser is slow on hostile nesting, and no author writes this much between two steps.
LONGEST_PROSE = 50_000


@lru_cache(maxsize=4096)
def prose(markdown: str) -> Markup:
    if len(markdown) > LONGEST_PROSE:
        return Markup("<pre>{}</pre>").format(markdown)
    parser = _parser()
    tokens = parser.parse(markdown)
    for token in tokens:
        if token.type.startswith("heading"):
            # The author's headings sit inside a test, so they must not enter the page's outline.
            token.tag = "p"
            token.attrs = {"class": "heading"} if token.nesting == 1 else {}
        elif token.tag in ("th", "td"):
            token.attrs = {}  # Alignment comes as `style`, which Jenkins forbids.
    return Markup(parser.renderer.render(tokens, parser.options, {}))


@cache
def _parser() -> MarkdownIt:
    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(web_url(url))

    parser = WebLinksOnly("js-default", {"maxNesting": 20})
    parser.add_render_rule("image", _image_as_text)
    return parser


def _image_as_text(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return str(escape(f"![{tokens[index].content}]({tokens[index].attrGet('src')})"))
