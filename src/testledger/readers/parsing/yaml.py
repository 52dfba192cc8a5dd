"""YAML 1.2 as JSON values.

PyYAML's loaders follow YAML 1.1 (`NO` is false, `12:30:45` a number), recurse without a limit and expand any number
of aliases, so only its parser is used and values are built from the events.
"""

import re
from collections.abc import Callable
from copy import deepcopy
from math import isfinite
from typing import Any, NamedTuple

import yaml

from testledger.errors import LedgerError
from testledger.limits import MAX_NESTING, MAX_YAML_ALIASES
from testledger.readers.parsing.errors import too_deep
from testledger.readers.parsing.values import nesting_depth

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Integers past 64 bits, infinities and NaN stay text, since JSON readers would change them.
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,18})|(?P<based>0o[0-7]{1,20}|0x[0-9a-fA-F]{1,15})"
    r"|[-+]?(?:(?:\.[0-9]+|[0-9]+\.[0-9]*)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)"
)

# libyaml refuses these characters or takes them for line ends, so they cross it disguised as private ones.
_AWKWARD = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_DISGUISED = re.compile("[\U00100000-\U0010009f\U00102028\U00102029\U0010feff\U0010fffe\U0010ffff]")
_DISGUISE = 0x100000
_SURROGATE_ESCAPES = r"\\\\|(?:\\u[dD][89a-fA-F][0-9a-fA-F]{2})+"
_TAB_OPENING_A_BLOCK = r"\|[-+]?(?:\n *+)++\t"
# Valid YAML that libyaml refuses. Each is mended only once refused, since elsewhere the same spelling is only text.
_REPAIRS: dict[str, Callable[[str], str]] = {
    "found invalid Unicode character escape code": lambda text: re.sub(_SURROGATE_ESCAPES, _join_surrogates, text),
    "found a tab character where an indentation space is expected": (
        lambda text: re.sub(_TAB_OPENING_A_BLOCK, _disguise, text)
    ),
}


class InvalidYaml(LedgerError):
    """Bad syntax, which a reader may be able to do without. Passing a limit is a plain LedgerError."""


class _Anchored(NamedTuple):
    value: Any
    aliases: int  # How many it holds, counting those within them: a few nested ones can expand to billions.


def parse_yaml(text: str, label: str) -> Any:
    """The first document's value. Keys are always text, and tags other than `!!str` are ignored."""
    text, disguised = _AWKWARD.subn(_disguise, text.removeprefix("\ufeff"))
    return _parse(text, label, disguised > 0, dict(_REPAIRS))


def _parse(text: str, label: str, disguised: bool, repairs: dict[str, Callable[[str], str]]) -> Any:
    try:
        return _first_document(text, label, disguised)
    except yaml.MarkedYAMLError as error:
        if "nesting" in str(error.problem):  # libyaml looks ahead, and may reach its own limit first.
            raise too_deep(label) from None
        if repair := repairs.pop(str(error.problem), None):
            return _parse(repair(text), label, True, repairs)
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidYaml(f"{label} is not valid YAML{line}. Correct it or write it again.") from None
    except yaml.YAMLError, UnicodeError:
        raise InvalidYaml(f"{label} is not valid YAML. Correct it or write it again.") from None


def _first_document(text: str, label: str, disguised: bool) -> Any:
    next_event: Any = yaml.CBaseLoader(text).get_event
    anchors: dict[str, _Anchored] = {}
    aliases = 0

    def value_of(event: Any, depth: int) -> Any:
        nonlocal aliases
        kind, aliases_before = type(event), aliases
        value: Any
        if kind is yaml.ScalarEvent:
            value = _undisguised(event.value) if disguised else event.value
            if not event.style and event.tag != "tag:yaml.org,2002:str":
                value = _plain_scalar(value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise yaml.MarkedYAMLError(problem_mark=event.start_mark)
            anchored = anchors[event.anchor]
            aliases += 1 + anchored.aliases
            if aliases > MAX_YAML_ALIASES:
                raise LedgerError(f"{label} expands more than {MAX_YAML_ALIASES} YAML aliases. Write the values out.")
            if depth + nesting_depth(anchored.value) > MAX_NESTING:
                raise too_deep(label)
            return deepcopy(anchored.value)
        elif depth >= MAX_NESTING:
            raise too_deep(label)
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := next_event()) is not yaml.SequenceEndEvent:
                value.append(value_of(item, depth + 1))
        else:
            value = {}
            while type(key := next_event()) is not yaml.MappingEndEvent:
                if type(key) is yaml.ScalarEvent and not (key.anchor or disguised):
                    name = key.value
                else:
                    name = str(value_of(key, depth + 1))
                value[name] = value_of(next_event(), depth + 1)
        if event.anchor:
            anchors[event.anchor] = _Anchored(value, aliases - aliases_before)
        return value

    next_event()  # The start of the stream.
    if type(next_event()) is yaml.StreamEndEvent:
        return None
    document = value_of(next_event(), 0)
    while type(next_event()) not in (yaml.StreamEndEvent, yaml.DocumentStartEvent):
        pass  # Text left over after the value is only reported when the parser reaches it.
    return document


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] > "9" or not (number := _NUMBER.fullmatch(text)):
        return text
    if number.lastgroup:
        return int(text, 10 if number.lastgroup == "whole" else 0)
    return value if isfinite(value := float(text)) else text


def _disguise(found: re.Match[str]) -> str:
    return found[0][:-1] + chr(ord(found[0][-1]) + _DISGUISE)


def _undisguised(text: str) -> str:
    return _DISGUISED.sub(lambda found: chr(ord(found[0]) - _DISGUISE), text)


def _join_surrogates(escapes: re.Match[str]) -> str:
    if escapes[0] == "\\\\":
        return escapes[0]
    return bytes.fromhex(escapes[0].replace("\\u", "")).decode("utf-16-be", "replace")
