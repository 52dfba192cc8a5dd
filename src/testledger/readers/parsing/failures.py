"""Filling in what a format leaves out of a failure from the text that it does give."""

import re
from collections.abc import Iterable

from testledger.readers.parsing.values import without_colour

_FRAME = r"(?m)^[ \t]*+(?:at |❯ |File \"|# \S+:\d)"
_NOISE: tuple[str, ...] = ("=== ", "--- FAIL", "--- SKIP", "FAILED:", "● Test suite failed to run")
_NOISE += ("(in test file ", "(from function ", "in test file ")
# PHPUnit first names the test, and Cucumber for Ruby its scenario. The message then lasts until the first frame.
_PREAMBLE = r"[\w\\]++::\w++(?: with data set .*)?\n|\s*+Scenario(?s:.*?)\nMessage:\n"
_BARE_FRAME = r"(?m)^\S{1,500}:\d++(?:$|:in )"
_ERROR_TYPE = r"\s*+((?:[\w$]++(?:\.|::|\\))*+[\w$]*(?:Error|Exception|Failure))(?: \[\w+\])? ?(?::|\r?\n|$)"
_SEARCHED_CHARACTERS = 20_000


def message_from(trace: str) -> str:
    """The part of a trace that says what went wrong."""
    if trace.startswith("Traceback (most recent call last)"):
        last_frame = trace.rfind('\n  File "')
        after_frames = re.compile(r"\n\S").search(trace, last_frame + 1)
        return trace[after_frames.start() + 1 :] if after_frames else ""
    if preamble := re.compile(_PREAMBLE).match(trace, 0, _SEARCHED_CHARACTERS):
        return re.split(_BARE_FRAME, trace[preamble.end() :], maxsplit=1)[0].strip()
    frame = re.compile(_FRAME).search(trace, 0, _SEARCHED_CHARACTERS)
    before = trace[: frame.start()] if frame else trace
    for line in re.finditer(r"\S.*", before):
        if not line[0].startswith(_NOISE):
            return before[line.start() :].rstrip() if frame else line[0].rstrip()
    return ""


def before_frames(stack: str) -> str:
    """The message of an error that JavaScript, Java or Ruby printed with its stack."""
    frames = re.search(r"\n(?:(?:\x1b\[[0-9;]{0,12}m)?[ \t]{1,12}at |\S{1,500}:\d+:in )", stack)
    return (stack[: frames.start()] if frames else stack).strip()


def error_type_from(message: str) -> str:
    """`KeyError` in `KeyError: 'sku'`."""
    named = re.match(_ERROR_TYPE, without_colour(message[:300]))
    return named[1] if named else ""


def paragraphs(texts: Iterable[str]) -> str:
    """Those that say something new, with a blank line between them."""
    return "\n\n".join(dict.fromkeys(filter(None, texts)))


def titled(title: str, text: str) -> str:
    """A suite's log, as it stands among the others in the run's output."""
    return f"--- {title} ---\n{text}" if title and text else text
