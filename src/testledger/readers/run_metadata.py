"""What a run.json, or the head of our own JSON, says about where and when a run was made."""

from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict, get_args, get_origin

import msgspec
lazy from pydantic import BeforeValidator, TypeAdapter, ValidationError, with_config

from testledger.errors import LedgerError
from testledger.files import decode
from testledger.model import RunInfo, Status
from testledger.readers.parsing.json import parse_json
from testledger.readers.parsing.values import JsonObject, parse_datetime

_SET_BY_THE_ARCHIVE = {"added"}
# Other tools' files use these names too, so they alone do not show that a run.json is meant for us.
_COMMON_KEYS = {"id", "duration", "view", "workflow", "job", "job_id", "attempt", "shard"}
_OUR_KEYS = set(RunInfo.__struct_fields__) - _COMMON_KEYS - _SET_BY_THE_ARCHIVE
_KEYS_OF_RESULTS = {"flows", "format", "tests", "exitcode"}
_TYPE_WORDS: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    bytes: "base64 text",
    tuple: "a list",
    list: "a list",
    datetime: "an ISO 8601 time, such as 2026-03-01T09:30:00Z",
    Status: f"one of {', '.join(Status)}",
}


def read(path: Path, label: str) -> RunInfo | None:
    """None if the file only shares the name: ronsel's, a result file, or another tool's."""
    parsed = parse_json(decode(path.read_bytes()), label)
    raw = parsed.value
    if isinstance(raw, list) or (raw and (raw.keys() & _KEYS_OF_RESULTS or not raw.keys() & _OUR_KEYS)):
        return None
    if raw is None or parsed.cut_off:
        raise LedgerError(
            f"{label} is not valid JSON, so the run's branch and commit are unknown. Correct or remove it."
        )
    return run_info(raw, label)


def run_info(raw: JsonObject, label: str) -> RunInfo:
    # A script writes null or empty text for a variable that is not set.
    stated = {name: value for name, value in raw.items() if value not in (None, "")}
    try:
        info = RunInfo(**_validator().validate_python(stated))
    except ValidationError as error:
        # Pydantic's own text repeats the rejected value, which may be a secret.
        name = str(error.errors()[0]["loc"][0])
        raise invalid_value(label, name, _input_fields()[name]) from None
    if not info.id:
        info.id_from = "content"
    elif "id_from" not in stated:
        info.id_from = "source"
    return info


def invalid_value(where: str, name: str, annotation: Any) -> LedgerError:
    kind = without_none(annotation)
    if get_origin(kind) is Literal:
        wanted = f"one of {', '.join(get_args(kind))}"
    else:
        wanted = _TYPE_WORDS.get(get_origin(kind) or kind, "an object")
    return LedgerError(f"{where}: {f'`{name}`' if name else 'it'} must be {wanted}. Correct the file and run again.")


def without_none(annotation: Any) -> Any:
    """`str` for `str | None`."""
    return get_args(annotation)[0] if type(None) in get_args(annotation) else annotation


def _input_fields() -> dict[str, Any]:
    fields = msgspec.structs.fields(RunInfo)
    return {field.name: field.type for field in fields if field.name not in _SET_BY_THE_ARCHIVE}


@cache
def _validator() -> TypeAdapter[Any]:
    time = Annotated[datetime, BeforeValidator(parse_datetime)]
    types = {name: time if without_none(kind) is datetime else kind for name, kind in _input_fields().items()}
    shape = TypedDict("RunInfo", types, total=False)  # type: ignore[misc]
    return TypeAdapter(with_config(coerce_numbers_to_str=True, allow_inf_nan=False)(shape))
