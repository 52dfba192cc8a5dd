"""What follows a TAP test point: a YAML block, or comments.

The block is read one level deep, as text, and not by a YAML parser: tape and others write blocks that are not valid
YAML, and a value that is never built cannot be an alias bomb.
"""

import re
from textwrap import dedent

from testledger.model import FAILING, TestResult
from testledger.readers.failure_text import error_type_from, message_from, paragraphs
from testledger.readers.values import integer, milliseconds, relative_path

_FIELD = re.compile(r"([\w-]++):(?: ++(.*)|$)")
_PLACES = (
    r"""(?:fileName|file): ['"]?([^\n'"]{1,500})['"]?\s++(?:lineNumber|line): (\d+)""",  # node-tap
    r"\(in test file ([^\n,]{1,500}), line (\d+)\)",  # Bats
    r"\bat (\S{1,500}) line (\d+)",  # Test::More
    r"(?m)(?:^|\()([^\n()]{1,500}?):(\d+):\d+\)?$",  # node, tape
)
_SEARCHED_CHARACTERS = 2000


def block_fields(lines: list[str]) -> dict[str, str]:
    """The top-level fields of a YAML block whose own indentation is already removed."""
    fields: dict[str, list[str]] = {}
    current: list[str] = []
    for line in dedent("\n".join(lines)).split("\n"):
        if field := _FIELD.match(line):
            current = fields[field[1]] = [field[2] or ""]
        else:
            current.append(line)
    return {name: _scalar(first.rstrip(), rest) for name, (first, *rest) in fields.items()}


def _scalar(first: str, rest: list[str]) -> str:
    more = dedent("\n".join(rest)).rstrip() if rest else ""
    if first in ("", "|", "|-", "|+", ">", ">-", ">+"):
        return more
    text = f"{first}\n{more}" if more else first
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "'\"":
        return text
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    return re.sub(r'\\(["\\nt])', lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), text[1:-1])


def describe(test: TestResult, fields: dict[str, str], comments: str) -> None:
    """Fields that have no place of their own become properties."""

    def take(*names: str) -> str:
        return next((fields.pop(name) for name in names if name in fields), "")

    if (duration := milliseconds(take("duration_ms"))) is not None:
        test.duration = duration
    take("type")
    _locate(test, take("location", "at") or (comments if test.status in FAILING else ""))
    test.expected, test.actual = take("expected", "wanted", "expect") or None, take("actual", "found", "got") or None
    message, test.trace = take("message", "error"), take("stack")
    if test.status in FAILING:
        test.trace = paragraphs([test.trace, take("diff"), comments])
        test.message = message or _message_in_comments(comments) or message_from(test.trace)
        test.error_type = take("name") or error_type_from(test.message)
        compared = re.search(r"(?m)^ *+got: (.*)\n *+expected: (.*)", comments)
        if compared:
            test.actual, test.expected = compared.groups()
    else:
        test.message, test.output = test.message or message, comments
    test.properties = {**fields} or None


def _locate(test: TestResult, text: str) -> None:
    for pattern in _PLACES if text else ():
        if place := re.search(pattern, text[:_SEARCHED_CHARACTERS]):
            test.file, test.line = relative_path(place[1].strip().removeprefix("at ")), integer(place[2])
            return


def _message_in_comments(comments: str) -> str:
    """Bats and Test::More say where before they say what, and pytest-tap puts a whole traceback there."""
    if raised := re.search(r"(?m)^E {3,}(\S.*)", comments):
        return raised[1]
    where = r"(?m)^ *+(?:\((?:in test file|from function) .*| in test file .*|Failed test.*|at \S++ line \d+\.)\n?"
    rest = re.sub(where, "", comments)
    return rest.strip() if rest != comments else ""
