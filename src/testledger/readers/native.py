"""Our own JSON format, which `report --format json` writes and any script may."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from math import isfinite
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Struct

from testledger.errors import LedgerError
from testledger.model import FAILING, Attempt, Run, Status, Step, TestResult, Totals
from testledger.model.ids import content_digest
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.results import OUTSIDE_TESTS
from testledger.readers.parsing.values import parse_datetime
from testledger.readers.run_metadata import invalid_value, run_info, without_none

NAME = "testledger"
FORMAT = "testledger-run"
VERSION = 1

_TEST_KEYS = frozenset(TestResult.__struct_fields__)

type _Normaliser = Callable[[Any], Any]


class _Claims(Struct):
    """What the file says about itself. It is judged again, but a claim of trouble is not dropped."""

    version: int
    verdict: str = ""
    totals: Totals = Totals()


def recognises(document: Document) -> bool:
    return isinstance(document.data, dict) and document.data.get("format") == FORMAT


def read(document: Document) -> Run:
    raw, label = document.data, document.label
    if line := document.json.faulty_line:
        raise LedgerError(f"{label} is not valid JSON at line {line}. Correct the file and run again.")
    claims = _converted(raw, _Claims, label)
    if claims.version > VERSION:
        raise LedgerError(f"{label} is in a newer version of the {FORMAT} format. Upgrade testledger to read it.")
    if claims.version < 1:
        raise LedgerError(f"{label}: `version` must be {VERSION}. Correct the file and run again.")

    reason = raw.get("crashed")
    stated_crash = reason is True or claims.verdict == "crashed"
    reason = None if isinstance(reason, bool) or reason == "" else reason
    run = _converted({**raw, "tests": None, "info": None, "crashed": reason}, Run, label)
    run.info = run_info(raw, label)
    run.tests = _tests(document)
    if stated_crash and not run.crashed:
        run.crashed = f"{label} says that the run crashed, and gives no reason."
    if claims.totals.failed > 0 and not run.crashed and not any(test.status in FAILING for test in run.tests):
        run.crashed = f"{label} counts failures in its totals but lists none."
    if run.info.id and run.info.id_from == "content" and run.info.id != content_digest(run):
        run.info.id_from = "source"  # It could not be derived again, so it would be lost.
    return run


def _tests(document: Document) -> list[TestResult]:
    entries = document.data.get("tests")
    if not isinstance(entries, list | None):
        raise LedgerError(f"{document.label}: `tests` must be a list. Correct the file and run again.")
    entries = entries or []
    try:
        tests = msgspec.convert(list(map(_normaliser(TestResult), entries)), list[TestResult], strict=False)
    except msgspec.ValidationError:
        tests = list(_until_the_fault(entries, document))
    for test, entry in zip(tests, entries, strict=False):
        _complete(test, entry)
    _drop_impossible_durations(tests)
    _drop_impossible_durations([*test.attempts for test in tests])
    return tests


def _until_the_fault(entries: list[Any], document: Document) -> Iterator[TestResult]:
    """Raises an error that names the faulty test, unless that is where the file breaks off."""
    for number, entry in enumerate(entries, start=1):
        try:
            yield _converted(entry, TestResult, f"{document.label}, test {number}")
        except LedgerError:
            if number < len(entries) or not document.json.cut_off:
                raise


def _complete(test: TestResult, entry: Any) -> None:
    if not entry.keys() <= _TEST_KEYS:
        others = {key: value for key, value in entry.items() if key not in _TEST_KEYS and value is not None}
        test.properties = {**others, **(test.properties or {})} or None
    if test.attempts and test.status is Status.PASSED and any(attempt.status in FAILING for attempt in test.attempts):
        test.flaky = True
    if test.status in FAILING and "load_error" not in entry:
        test.load_error = is_named_like_a_load_error(test)


def is_named_like_a_load_error(test: TestResult) -> bool:
    """Exports of version 0.1 have no `load_error`, and only name such an entry."""
    if test.status is Status.ERROR and test.name in (test.suite, test.file):
        return True
    return test.status in FAILING and test.name in (OUTSIDE_TESTS, "(suite)")


def _drop_impossible_durations(parts: Sequence[TestResult | Attempt | Step]) -> None:
    for part in parts:
        if part.duration is not None and not (isfinite(part.duration) and part.duration >= 0):
            part.duration = None
        if part.steps:
            _drop_impossible_durations(part.steps)


def _converted[Shape: Struct](raw: object, shape: type[Shape], where: str) -> Shape:
    raw = _normaliser(shape)(raw)
    try:
        return msgspec.convert(raw, shape, strict=False)
    except msgspec.ValidationError:
        # msgspec's own text repeats the rejected value, which may be a secret.
        raise _first_fault(raw, shape, where, "") from None


def _first_fault(raw: object, annotation: Any, where: str, name: str) -> LedgerError:
    """The error for the innermost part of `raw` that does not fit its type."""
    kind = without_none(annotation)
    parts: list[tuple[object, Any, str]] = []
    if isinstance(raw, list) and get_origin(kind) is tuple:
        parts = [(item, get_args(kind)[0], f"{name}[{index}]") for index, item in enumerate(raw)]
    elif isinstance(raw, dict) and _is_struct(kind):
        for field in msgspec.structs.fields(kind):
            inner = f"{name}.{field.name}" if name else field.name
            if field.name in raw:
                parts.append((raw[field.name], field.type, inner))
            elif field.required:
                return LedgerError(f"{where}: `{inner}` is missing. Correct the file and run again.")
    for value, value_type, inner in parts:
        try:
            msgspec.convert(value, value_type, strict=False)
        except msgspec.ValidationError:
            return _first_fault(value, value_type, where, inner)
    return invalid_value(where, name, kind)


def _is_struct(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


@cache
def _normaliser(kind: Any) -> _Normaliser:
    """What turns a script's spelling of this type into the model's. A value of the wrong shape is left as it is."""
    if kind is str:
        return lambda value: str(value) if type(value) in (int, float) else value
    if kind is Status:
        return lambda value: value.strip().lower() if isinstance(value, str) else value
    if kind is datetime:
        return lambda value: parse_datetime(value) or (None if value == "" else "unreadable")
    if _is_struct(kind):
        return _struct_normaliser(kind)
    arguments = get_args(kind)
    if type(None) in arguments:
        return _normaliser(arguments[0])
    if get_origin(kind) is tuple:
        return lambda items: list(map(_normaliser(arguments[0]), items)) if isinstance(items, list) else items
    if arguments == (str, str):
        return lambda raw: {name: _header(value) for name, value in raw.items()} if isinstance(raw, dict) else raw
    return lambda value: value


def _struct_normaliser(shape: type[msgspec.Struct]) -> _Normaliser:
    fields = {field.name: _normaliser(field.type) for field in msgspec.structs.fields(shape)}
    # Most values are text or numbers that stay as they are, and a call for each would be most of the reading.
    kinds = {field.name: without_none(field.type) for field in msgspec.structs.fields(shape)}

    def normalise(raw: Any) -> Any:
        if not isinstance(raw, dict):
            return raw
        return {
            name: value if type(value) is kinds[name] else fields[name](value)
            for name, value in raw.items()
            if value is not None and name in fields
        }

    return normalise


def _header(value: object) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
