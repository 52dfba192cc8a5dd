"""JSON that a script wrote, checked against the model. What scripts commonly write is accepted first."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any, get_args, get_origin

import msgspec

from testledger.errors import LedgerError
from testledger.model import RunInfo, Status
from testledger.readers.values import moment

Tidier = Callable[[Any], Any]

_TYPE_WORDS = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
    "datetime": "an ISO 8601 time, such as 2026-03-01T09:30:00Z",
    "bytes": "base64 text",
}


def validated[Shape: msgspec.Struct](raw: object, shape: type[Shape], label: str, place: str = "") -> Shape:
    """`place` says where in the file `raw` is, such as "test 3"."""
    try:
        return msgspec.convert(_tidier(shape)(raw), shape, strict=False)
    except msgspec.ValidationError as error:
        where = f"{label}, {place}" if place else label
        raise LedgerError(f"{where}: {_fault(str(error))}. Correct the file and run again.") from None


def run_info(raw: dict[str, Any], label: str) -> RunInfo:
    info = validated(raw, RunInfo, label)
    if not info.id:
        info.id_from = "content"
    elif raw.get("id_from") is None:
        info.id_from = "source"
    for name in RunInfo.__struct_fields__:
        if name != "id" and getattr(info, name) == "":  # An unset variable in the script.
            setattr(info, name, None)
    return info


def _fault(error: str) -> str:
    """In our own words: msgspec's repeat the rejected value, which may be a secret."""
    located = re.fullmatch(r"(.*) - at `\$\.?([\w.\[\]]*)`", error, re.DOTALL)
    problem, field = located.groups() if located else (error, "")
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", problem):
        return f"`{field}.{missing[1]}` is missing" if field else f"`{missing[1]}` is missing"
    subject = f"`{field}`" if field else "it"
    if problem.startswith("Invalid enum") and field.endswith("status"):
        return f"{subject} must be one of {', '.join(Status)}"
    expected = re.match(r"Expected `(\w+)|Invalid RFC3339 encoded (datetime)", problem)
    words = _TYPE_WORDS.get(expected[1] or expected[2]) if expected else None
    return f"{subject} must be {words}" if words else f"{subject} has a value that the format does not allow"


@cache
def _tidier(kind: Any) -> Tidier:
    """What turns a script's spelling of this type into the model's. A value of the wrong shape is left as it is."""
    if kind is str:
        return lambda value: str(value) if type(value) in (int, float) else value
    if kind is Status:
        return lambda value: value.strip().lower() if isinstance(value, str) else value
    if kind is datetime:
        return lambda value: moment(value) or (None if value == "" else "unreadable")
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return _struct_tidier(kind)
    arguments = get_args(kind)
    if type(None) in arguments:
        return _tidier(arguments[0])
    if get_origin(kind) is tuple:
        return lambda items: list(map(_tidier(arguments[0]), items)) if isinstance(items, list) else items
    if arguments == (str, str):
        return lambda raw: {name: _header(value) for name, value in raw.items()} if isinstance(raw, dict) else raw
    return lambda value: value


def _struct_tidier(shape: type[msgspec.Struct]) -> Tidier:
    fields = {field.name: _tidier(field.type) for field in msgspec.structs.fields(shape)}

    def tidy(raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        return {name: fields[name](value) for name, value in raw.items() if value is not None and name in fields}

    return tidy


def _header(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
