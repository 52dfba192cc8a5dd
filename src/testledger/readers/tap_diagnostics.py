"""What follows a TAP test point: a YAML block, or comments.

The block is read one level deep, as text, and not by a YAML parser: tape and others write blocks that are not valid
YAML, and a value that is never built cannot be an alias bomb.
"""

import re
from textwrap import dedent

from testledger.model import FAILING, TestResult
from testledger.readers.failure_text import error_type_from, message_from, paragraphs
from testledger.readers.values import milliseconds

_FIELD = re.compile(r"([\w-]++):(?: ++(.*)|$)")


def block_fields(lines: list[str]) -> dict[str, str]:
    """The top-level fields of a YAML block."""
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
    """Fields that have no place of their own become properties.

    So does the location: runners give it only for a failure, and a test's module must not change when it fails.
    """

    def take(*names: str) -> str:
        return next((fields.pop(name) for name in names if name in fields), "")

    if (duration := milliseconds(take("duration_ms"))) is not None:
        test.duration = duration
    take("type")
    test.expected, test.actual = take("expected", "wanted", "expect") or None, take("actual", "found", "got") or None
    message, test.trace = take("message", "error"), take("stack")
    if test.status in FAILING:
        difference = take("diff")  # All that node-tap says of the cause: its stack has only frames.
        test.trace = paragraphs([test.trace, difference, comments])
        test.message = message or _message_in_comments(comments) or difference or message_from(test.trace)
        test.error_type = take("name") or error_type_from(test.message)
        compared = re.search(r"(?m)^ *+got: (.*)\n *+expected: (.*)", comments)
        if compared:
            test.actual, test.expected = compared.groups()
    else:
        test.message, test.output = test.message or message, comments
    test.properties = {**fields} or None


def _message_in_comments(comments: str) -> str:
    """Bats and Test::More say where before they say what."""
    where = r"(?m)^ *+(?:\((?:in test file|from function) .*| in test file .*|Failed test.*|at \S++ line \d+\.)\n?"
    rest = re.sub(where, "", comments)
    return dedent(rest).strip() if rest != comments else ""
