"""JSON as runners leave it: amid console text, one report after another, or cut off."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

lazy import jiter

from testledger.errors import LedgerError
from testledger.limits import MAX_NESTING
from testledger.readers.parsing.errors import too_deep

# Each failed start costs a pass over the text before it, in which the decoder counts lines.
_MAX_FAILED_STARTS = 100
# The start of an object or of a list of objects; or, at the very end, an empty one or what is left of one.
_OPENING = r'\[\s*+(?:\{\s*+"[^"\n]{0,100}"?|[\]{]?\s*+\Z)|\{\s*+(?:"[^"\n]{0,100}"?|\}?\s*+\Z)'
# A report on a line that a test or a progress bar left unfinished: an indented one, or RSpec's.
MID_LINE_OPENING = r'\{(?:\r?\n  "|"version":"[\w.]++","(?:messages|seed|examples)":)'
_OUTLINE_CHARACTERS = 1_000_000
_SURROGATE = r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
_SURROGATE_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"


class ParsedJson(NamedTuple):
    value: Any = None
    cut_off: bool = False
    notices: tuple[str, ...] = ()
    faulty_line: int | None = None  # Set if it is `cut_off` by a mistake in its syntax, not by the end of the text.


class _Piece(NamedTuple):
    """A JSON value in the text. One that breaks off has no `value` and ends at its fault."""

    opening: str  # Up to its first key, which tells a runner's reports from what its tests logged.
    start: int
    end: int
    value: Any
    is_faulty: bool


def parse_json(text: str, label: str) -> ParsedJson:
    """The largest object or list in the text, joined with any others that open the same way."""
    text = _without_lone_surrogates(text)
    pieces: list[_Piece] = []
    for piece in _pieces(text, label):
        if not (pieces and _is_log_line(piece.value)):
            pieces.append(piece)
    if not pieces:
        return ParsedJson()
    main = max(pieces, key=lambda piece: (not _is_log_line(piece.value), piece.end - piece.start))
    if _is_log_line(main.value):
        return ParsedJson(main.value)
    pieces = [piece for piece in pieces if main.opening.startswith(piece.opening)]
    values = [_readable_part(text, piece, label) if piece.value is None else piece.value for piece in pieces]
    _check_nesting(values, label)
    value = values[0]
    for other in values[1:]:
        value = _joined(value, other)

    notices = []
    fault = next((piece.end for piece in pieces if piece.value is None), None)
    line = next((text.count("\n", 0, piece.end) + 1 for piece in pieces if piece.is_faulty), None)
    if line:
        notices.append(f"{label} stops being valid JSON at line {line}; what follows was left out.")
    if text[: pieces[0].start].strip() or (fault is None and text[pieces[-1].end :].strip()):
        notices.append(f"{label} has other text around its JSON, which was left out.")
    if len(pieces) > 1:
        notices.append(f"{label} holds {len(pieces):,} reports, which were read as one.")
    return ParsedJson(value if value or fault is None else None, fault is not None, tuple(notices), line)


def parse_embedded(text: str, label: str) -> Any:
    """The JSON value that a string holds, of any type, or else the string itself."""
    try:
        value = json.loads(_without_lone_surrogates(text))
    except ValueError, RecursionError:
        return text
    _check_nesting([[value]], label)
    return value


def outline(text: str) -> str:
    """The opening of a text that is past a limit, less what is too deep or too long: enough to tell its format."""
    kept, depth = [], 0
    for token in re.findall(r'(?s)"(?:[^"\\]++|\\.)*+"?|\d++|.', text[:_OUTLINE_CHARACTERS]):
        depth += token in ("[", "{")
        if depth < MAX_NESTING:
            kept.append(token[:20] if token.isdecimal() else token)
        elif depth == MAX_NESTING and token in ("[", "{"):
            kept.append("null")
        depth -= token in ("]", "}")
    return "".join(kept)


def _is_log_line(value: Any) -> bool:
    """A report has lists or objects inside it."""
    return isinstance(value, dict) and not any(isinstance(child, dict | list) for child in value.values())


def _without_lone_surrogates(text: str) -> str:
    """JavaScript writes half of a character when it shortens a string; no UTF-8 file can hold that."""
    if not re.search(_SURROGATE, text):
        return text
    return re.sub(rf"\\\\|{_SURROGATE_PAIR}|({_SURROGATE})", lambda found: "\ufffd" if found[1] else found[0], text)


def _pieces(text: str, label: str) -> Iterator[_Piece]:
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)  # NaN and Infinity say nothing.
    openings = re.compile(_OPENING)
    position = last_end = failed_starts = 0
    while failed_starts < _MAX_FAILED_STARTS and (found := openings.search(text, position)):
        start, position = found.span()
        follows_last = last_end >= 0 and not text[last_end:start].strip()
        last_end = -1
        if not (follows_last or _stands_alone(text, start)):
            continue
        try:
            value, last_end = decoder.raw_decode(text, start)
            end, is_faulty = last_end, False
        except json.JSONDecodeError as error:
            value, end = None, error.pos
            is_faulty = not error.msg.startswith("Unterminated") and text.find("}", end) >= 0
            failed_starts += 1
        except RecursionError:
            raise too_deep(label) from None
        except ValueError:
            raise LedgerError(f"{label} holds a number with thousands of digits. Write it as text.") from None
        yield _Piece("".join(found[0].split()), start, end, value, is_faulty)
        position = max(end, start + 1)


def _stands_alone(text: str, start: int) -> bool:
    """At the start of a line, or indented as a top-level value is: not a fragment quoted in a log or in other JSON."""
    return text[start - 1] in "\r\n" or bool(re.compile(MID_LINE_OPENING).match(text, start))


def _readable_part(text: str, piece: _Piece, label: str) -> Any:
    # A string that breaks off is dropped whole: half of a secret would not be recognised as one.
    head = re.sub(r"[\x00-\x1f]", " ", text[piece.start : piece.end])
    try:
        return jiter.from_json(head.encode(), partial_mode=True)
    except ValueError as error:
        if "recursion" in str(error):
            raise too_deep(label) from None
        return None


def _check_nesting(level: list[Any], label: str) -> None:
    containers = {dict, list}
    level = [value for value in level if value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in containers
        ]
        if not level:
            return
    raise too_deep(label)


def _joined(first: Any, second: Any) -> Any:
    """Lists follow each other. Of two numbers the larger stays, so that no exit code or count of errors is lost."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key, value in second.items():
            first[key] = _joined(first.get(key), value)
        return first
    if isinstance(first, list) and isinstance(second, list):
        first.extend(second)
        return first
    if isinstance(first, int | float) and isinstance(second, int | float):
        return max(first, second)
    return second if first is None else first


def json_lines(text: str) -> Iterator[dict[str, Any] | None]:
    """The object on each line that has one, and None for a line that starts as an object and is not valid."""
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    for line in re.finditer(r"[^\r\n]++", _without_lone_surrogates(text)):
        if (start := line[0].find('{"')) < 0 and line[0] != "{":
            continue
        try:
            yield decoder.raw_decode(line[0], max(start, 0))[0]  # A CI log puts its own time before each line.
        except ValueError, RecursionError:
            if start <= 0:
                yield None
