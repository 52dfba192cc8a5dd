"""A flow's Markdown, split into frontmatter, prose, steps and the results recorded under them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from frontmatter.default_handlers import YAMLHandler

from testledger.readers.parsing.values import JsonObject, as_dict, as_text
from testledger.readers.parsing.yaml import InvalidYaml, parse_yaml

# Each pattern starts with its line end, which `re` finds far faster than `^`.
_OPENING_FENCE = re.compile(r"\n( {0,3})(`{3,}+(?![^\n`]*+`)|~{3,}+)([^\n]*)")
_CLOSING_FENCE = re.compile(r"\n {0,3}(`{3,}+|~{3,}+)[ \t]*+(?=\n)")
_HEADING = re.compile(r"\n {0,3}#{1,6}[ \t]++(\S[^\n]*)")


class WrittenStep(NamedTuple):
    prose: str
    source: str
    result: str | None = None


class FlowDocument(NamedTuple):
    title: str
    frontmatter: JsonObject
    steps: list[WrittenStep]
    closing: str


class _Block(NamedTuple):
    start: int
    end: int
    words: list[str]
    content: str


def parse_flow(markdown: str, file: str, label: str) -> FlowDocument:
    markdown = markdown.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").lstrip("\n")
    frontmatter, body = _split_frontmatter(markdown, label)
    body = "\n" + body.removesuffix("\n") + "\n"
    steps: list[WrittenStep] = []
    prose: list[str] = []
    heading = None
    prose_start = last_block_end = 0
    for block in _fenced_blocks(body):
        heading = heading or _HEADING.search(body, last_block_end, block.start)
        last_block_end = block.end
        is_result = "step-result" in block.words
        if not (is_result or "step" in block.words or "flow-step" in block.words):
            continue
        prose.append(body[prose_start : block.start])
        prose_start = block.end
        if not is_result:
            steps.append(WrittenStep(_joined(prose), block.content))
            prose = []
        elif steps and steps[-1].result is None:
            steps[-1] = steps[-1]._replace(result=block.content)
    heading = heading or _HEADING.search(body, last_block_end)
    title = as_text(frontmatter.get("title")).strip() or (_heading_text(heading[1]) if heading else "")
    return FlowDocument(title or PurePosixPath(file).stem, frontmatter, steps, _joined([*prose, body[prose_start:]]))


def yaml_fields(source: str, label: str) -> JsonObject:
    """Authors write invalid YAML too; ronsel then fails the flow and says why, so here it only counts as empty."""
    try:
        return as_dict(parse_yaml(source, label))
    except InvalidYaml:
        return {}


def _split_frontmatter(markdown: str, label: str) -> tuple[JsonObject, str]:
    handler = YAMLHandler()
    if not handler.detect(markdown):
        return {}, markdown
    try:
        head, body = handler.split(markdown)
    except ValueError:  # Never closed.
        return {}, markdown
    return yaml_fields(head, label), body


def _fenced_blocks(body: str) -> Iterator[_Block]:
    position = 0
    while opening := _OPENING_FENCE.search(body, position):
        indent, fence, info = opening.groups()
        closings = _CLOSING_FENCE.finditer(body, opening.end())
        closing = next((found for found in closings if found[1].startswith(fence)), None)
        content_end, position = closing.span() if closing else (len(body) - 1, len(body))
        content = body[opening.end() + 1 : content_end + 1]
        if indent:
            content = re.sub(f"(?m)^ {{1,{len(indent)}}}", "", content)
        yield _Block(opening.start(), position, info.lower().split(), content)


def _heading_text(line: str) -> str:
    unclosed = line.rstrip().rstrip("#")
    return (unclosed if unclosed.endswith(" ") else line).strip()


def _joined(pieces: list[str]) -> str:
    """The same text whether or not results, with their blank lines, stood between the pieces."""
    return "\n\n".join(piece.lstrip("\n").rstrip() for piece in pieces if piece.strip())
