"""Markdown that GitHub and GitLab will show and not act on: no mention, reference or quick action."""

import re
from collections.abc import Iterable, Iterator

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

from testledger.model.text import plain
from testledger.model.wording import count

# Both hosts find these in the rendered text, so a backslash does not stop them. An invisible word joiner does.
_JOINER = "\u2060"
_ACTIVE = (
    r"(?:@|#(?=\w)|\bGH(?=-\d)|:(?=//)"  # Mentions, issues, and bare URLs, which may point to issues.
    r"""|[!$&](?=\d)|&amp;(?=\d)|(?<!~)[~%](?=[\w"])"""  # GitLab's merge requests, labels and the like.
    r"|&(?=(?:commat|num|excl|dollar|percnt|colon|sol);))"  # The same marks as entities.
    f"(?!{_JOINER})"
)
_LINK_TARGET = r"\]\((?:<https?://[^\s<>]*>|https?://[^\s<>()]*)\)"
_CODE_SPAN = r"(?<![`\\])(?P<ticks>`++).*?(?<!`)(?P=ticks)(?!`)"
# GitLab and many bots look for commands in the raw text, with their own idea of where code ends.
_COMMAND = r"(?m)^[^\S\n]*(?=/\w)"


def comment_text(markdown: str, max_length: int) -> str:
    """The Markdown made inert and, if need be, cut at a line so that it has at most `max_length` characters."""
    lines = plain(markdown).strip().split("\n")
    kept = len(lines)
    while True:
        # The note comes first, since the cut may leave a code block or a <details> element open.
        note = f"_Shortened to fit: {count(len(lines) - kept, 'line')} left out._\n\n" if kept < len(lines) else ""
        text = note + _inert("\n".join(lines[:kept]))
        if len(text) <= max_length or not kept:
            return text
        kept = min(kept - 1, kept * max_length // len(text))


def _inert(markdown: str) -> str:
    """Leaves code and link targets alone, so that a test's name can be copied and links work.

    Patterns can mistake prose for those, so a real parser checks the result. If a mark is still active, code gets
    joiners too, and as a last resort so do link targets.
    """
    markdown = re.sub(_COMMAND, rf"\g<0>{_JOINER}", markdown)
    parser = MarkdownIt("commonmark").enable("table")
    fences = (token.map for token in parser.parse(markdown) if token.type == "fence" and token.map)
    fenced = {number for start, end in fences for number in range(start, end)}
    outside_code = "\n".join(
        line if number in fenced else _with_joiners(line, skip=f"{_LINK_TARGET}|{_CODE_SPAN}")
        for number, line in enumerate(markdown.split("\n"))
    )
    for candidate in (outside_code, _with_joiners(markdown, skip=_LINK_TARGET)):
        if not any(re.search(_ACTIVE, text) for text in _prose(parser.parse(candidate))):
            return candidate
    return re.sub(_ACTIVE, rf"\g<0>{_JOINER}", markdown)


def _with_joiners(text: str, skip: str) -> str:
    return re.sub(f"(?P<skipped>{skip})|{_ACTIVE}", lambda found: found["skipped"] or found[0] + _JOINER, text)


def _prose(tokens: Iterable[Token]) -> Iterator[str]:
    for token in tokens:
        if token.type in ("text", "html_block", "html_inline"):
            yield token.content
        yield from _prose(token.children or ())
