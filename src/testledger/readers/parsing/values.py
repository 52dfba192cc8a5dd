"""Values as runners write them: numbers, times, and JSON or YAML of any shape.

Nothing here raises. A `parse_` function gives None for what it cannot read, and an `as_` function gives an empty value.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from typing import Any
lazy import json
lazy from email.utils import parsedate_to_datetime

_LONGEST_DURATION = 10**9
_LONGEST_VALUE = 64
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "m": 60, "min": 60, "h": 3600}
_UNITS |= dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1)

# Hours from UTC. Abbreviations with several meanings (IST, CST, BST, AST) are left out, and so read as UTC.
_ZONES = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "WEST": 1, "MSK": 3, "SAST": 2, "JST": 9, "KST": 9, "SGT": 8}
_ZONES |= {"HKT": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}

_COLOUR = r"\x1b\[[0-9;:]*[A-Za-z]"

type JsonObject = dict[str, Any]


def parse_seconds(text: object) -> float | None:
    """A duration: `1.5`, `1,5`, `2,503.1`, `2.503,1`, `150ms` or `00:01:02.5`. A lone comma is a decimal comma."""
    if not isinstance(text, str | int | float) or isinstance(text, bool):
        return None
    try:
        value = float(text)
    except ValueError, OverflowError:
        value = _spelled_seconds(text.strip()) if isinstance(text, str) and len(text) < _LONGEST_VALUE else -1
    return value if 0 <= value < _LONGEST_DURATION else None


def parse_milliseconds(value: object) -> float | None:
    """A duration stated in milliseconds, as seconds."""
    stated = parse_seconds(value)
    return None if stated is None else stated / 1000


def _spelled_seconds(text: str) -> float:
    if clock := re.fullmatch(r"(?:(?:(\d+)\.)?(\d+):)?(\d+):(\d+(?:[.,]\d+)?)", text):
        days, hours, minutes, rest = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + rest
    amount = re.fullmatch(r"([\d.,]+(?:e[-+]?\d+)?)([a-zµμ]*)", re.sub(r"[\s'’_]", "", text.lower()))
    if not amount or amount[2] not in _UNITS:
        return -1
    number = amount[1]
    if number.count(",") == 1 and number.rfind(",") > number.rfind("."):
        number = number.replace(".", "").replace(",", ".")
    try:
        return float(number.replace(",", "")) * _UNITS[amount[2]]
    except ValueError:
        return -1


def parse_int(value: object) -> int | None:
    """A count, a code or a line number, even where a converter has written it as `3.0` or `"3"`."""
    if isinstance(value, str):
        digits = value.strip()
        return int(digits) if digits.isdecimal() and len(digits) < 10 else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return int(value) if 0 <= value < 2**31 and value % 1 == 0 else None


def parse_datetime(value: object) -> datetime | None:
    """A time with its zone, UTC where none is given: ISO 8601, a mail date, or epoch seconds or milliseconds."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            found = _spelled_moment(value.strip()) if 0 < len(value) < _LONGEST_VALUE else None
        else:
            found = _from_epoch(value) if isinstance(value, int | float) else None
        # Runners write the year 1 or 1970 for "never started".
        if found and 1980 < found.year < 3000:
            return found if found.tzinfo else found.replace(tzinfo=UTC)
    return None


def elapsed(started: datetime | None, ended: datetime | None) -> float | None:
    """Seconds from one to the other, if both are known and in order."""
    return parse_seconds((ended - started).total_seconds()) if started and ended else None


def _from_epoch(number: float) -> datetime:
    return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)


def _spelled_moment(text: str) -> datetime:
    if len(text) > 8 and text.replace(".", "", 1).isdecimal():
        return _from_epoch(float(text))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if zoned := re.fullmatch(r"(\d{4}\S.*?\d) ?(?:(?:GMT|UTC)?([-+]\d\d:?\d\d)|([A-Z]{1,5}))?(?:\[.+\])?", text):
        local = datetime.fromisoformat(zoned[1].replace("/", "-") + (zoned[2] or ""))
        return local if local.tzinfo else local.replace(tzinfo=timezone(timedelta(hours=_ZONES.get(zoned[3], 0))))
    return parsedate_to_datetime(text)


def without_colour(text: str) -> str:
    return re.sub(_COLOUR, "", text) if "\x1b" in text else text


def as_dict(value: Any, *keys: str) -> JsonObject:
    """The object at the end of these keys."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    """A list as it is, and a single value as a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def as_dicts(value: Any) -> list[JsonObject]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: Any) -> str:
    """Any value as text: headers, titles and tags need not be strings."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def as_texts(value: object) -> list[str]:
    """A list of strings, which some runners shorten to a lone string."""
    return list(filter(None, map(as_text, as_list(value))))


def as_int(value: Any) -> int:
    """A count or a line number; 0 where there is none."""
    return parse_int(value) or 0


def nesting_depth(value: Any) -> int:
    """How many levels of objects and lists it has."""
    levels, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        levels += 1
        level = [child for parent in level for child in (parent.values() if isinstance(parent, dict) else parent)]
    return levels
