"""Taking values from JSON or YAML whose shape nothing promises: what has another shape counts as absent."""

import json
from typing import Any

from testledger.readers.values import integer

Fields = dict[str, Any]


def fields(value: Any, *keys: str) -> Fields:
    """The object at the end of these keys."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    """A list as it is, and a single value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def objects(value: Any) -> list[Fields]:
    return [item for item in listed(value) if isinstance(item, dict)]


def text(value: Any) -> str:
    """Any value as text: headers, titles and tags need not be strings."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def texts(value: object) -> list[str]:
    """A list of strings, which some runners shorten to a lone string."""
    return list(filter(None, map(text, listed(value))))


def whole(value: Any) -> int:
    """A count or a line number; 0 where there is none."""
    return integer(value) or 0


def height(value: Any) -> int:
    """How many levels of objects and lists it has."""
    levels, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        levels += 1
        level = [child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent)]
    return levels
