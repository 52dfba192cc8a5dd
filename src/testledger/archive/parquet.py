"""A run's results as a Parquet file, one row a test.

The file carries its own hash. Its name therefore rests on what it says and not on its bytes, which differ between
Parquet libraries and their versions, and any copy of it can take the place of any other.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from io import BytesIO
from itertools import compress, count, repeat
from operator import attrgetter, is_not
from typing import Any, Literal

import msgspec
from msgspec.structs import astuple, fields, replace
lazy from arro3.core import Array, DataType, RecordBatch, RecordBatchReader
lazy from arro3.io import read_parquet, write_parquet

from testledger.archive import layout
from testledger.model import Run, RunInfo, Status, TestResult
from testledger.model.ids import default_test_id

Evidence = Literal["all", "failures"]

_TEXT_COLUMNS = ("suite", "name", "variant", "id", "file", "module", "version", "status", "message", "error_type")
_REPEATING = ("suite", "file")
_COLUMNS = (*_TEXT_COLUMNS, "flaky", "duration")
# Whatever else a test holds, now or in a later model, is JSON. Plain passes have their own column so that history,
# which does not need their logs, never parses them.
_EVIDENCE = "evidence"
_PASS_EVIDENCE = "pass_evidence"
# The footer has one entry, because the library writes several in no fixed order.
_FOOTER = "testledger.run"
_HASH_PREFIX = "sha256:"
_HASH_LENGTH = 64
_ROWS_AT_ONCE = 2048
_ROWS_WRITTEN_AT_ONCE = 4096
_BYTES_WRITTEN_AT_ONCE = 1024**2
_SHORT_VALUE = 1000  # Bytes.

_FIELDS = fields(TestResult)
_REST_FIELDS = [field for field in _FIELDS if field.name not in _COLUMNS]
_Rest = msgspec.defstruct(
    "_Rest",
    [
        (field.name, field.type, msgspec.field(default=field.default, default_factory=field.default_factory))  # type: ignore[call-overload]
        for field in _REST_FIELDS
    ],
    omit_defaults=True,
    gc=False,
)
_LEADING_FIELDS = _FIELDS[: 1 + max(map(TestResult.__struct_fields__.index, _COLUMNS))]
_NO_REST = astuple(_Rest())
_STATUSES = {status.value: status for status in Status}
_rest_of = attrgetter(*_Rest.__struct_fields__)
_decode_rest = msgspec.json.Decoder(_Rest).decode
_encode = msgspec.json.Encoder().encode


def encode(run: Run, stem: str) -> bytes:
    """Everything but the run's info and uploads, which its record and notes hold."""
    columns = _columns(run.tests)
    # A dictionary holds a constant column in a few bytes, and setting up a compressor for it would take longer.
    constant = [name for name, values in columns.items() if _is_one_short_value(values)]
    about = b64encode(zlib.compress(_encode(replace(run, tests=[], info=RunInfo(), uploads=())))).decode()
    file = BytesIO()
    with _as_stream(_batches(columns)) as stream:
        write_parquet(
            stream,
            file,
            compression="zstd(3)",
            column_compression=dict.fromkeys(constant, "snappy"),
            dictionary_enabled=False,
            column_dictionary_enabled=dict.fromkeys([*constant, *_REPEATING, "status"], True),
            max_row_group_size=250_000,
            skip_arrow_metadata=True,
            key_value_metadata={_FOOTER: f"{about} {_HASH_PREFIX}{'0' * _HASH_LENGTH}"},
        )
    content = file.getvalue()
    at, view = _hash_position(content), memoryview(content)
    return b"".join((view[:at], _hash(content, at, stem), view[at + _HASH_LENGTH :]))


def _columns(tests: list[TestResult]) -> dict[str, list[Any]]:
    """Evidence is not yet JSON here, so that no log is copied."""
    columns: dict[str, list[Any]] = {name: list(map(attrgetter(name), tests)) for name in _COLUMNS}
    columns["id"] = [None if test.id == default_test_id(test) else test.id for test in tests]
    columns[_EVIDENCE], columns[_PASS_EVIDENCE] = [None] * len(tests), [None] * len(tests)
    for row, values in enumerate(map(_rest_of, tests)):
        if values != _NO_REST:
            is_plain_pass = tests[row].status is Status.PASSED and not (tests[row].flaky or tests[row].passed_on_rerun)
            columns[_PASS_EVIDENCE if is_plain_pass else _EVIDENCE][row] = _Rest(*values)
    return columns


def _is_one_short_value(values: list[Any]) -> bool:
    if not values or values[-1] != values[0]:
        return False
    return len(_encode(values[0])) < _SHORT_VALUE and values.count(values[0]) == len(values)


def _batches(columns: dict[str, list[Any]]) -> Iterator[RecordBatch]:
    """At least one. Each holds about a megabyte of evidence, so that a run's logs are never in memory twice."""
    start, total = 0, len(columns["name"])
    while True:
        part = {name: values[start : start + _ROWS_WRITTEN_AT_ONCE] for name, values in columns.items()}
        rows = _evidence_to_json(part[_EVIDENCE], part[_PASS_EVIDENCE])
        arrays = {name: _array(name, values[:rows]) for name, values in part.items()}
        yield RecordBatch.from_pydict(arrays)  # type: ignore[arg-type]
        if (start := start + rows) == total:
            return


def _array(column: str, values: list[Any]) -> Array:
    if column in ("flaky", "duration"):
        return Array(values, DataType.bool() if column == "flaky" else DataType.float64())
    # With no text at all an array has no memory, and some processors are ten times slower to compare its values.
    return Array([".", *values], DataType.large_string()).slice(1)


def _evidence_to_json(evidence: list[Any], pass_evidence: list[Any]) -> int:
    """In place, until there is enough for a batch. Returns how many rows that is."""
    size = 0
    # The other rows have None in both.
    for row in compress(count(), map(is_not, evidence, pass_evidence, strict=True)):
        column = pass_evidence if evidence[row] is None else evidence
        rest = _encode(column[row])
        _decode_rest(rest)  # What could not be read back must fail now, not in a year.
        column[row] = rest.decode()
        if (size := size + len(rest)) > _BYTES_WRITTEN_AT_ONCE:
            return row + 1
    return len(evidence)


@contextmanager
def _as_stream(batches: Iterator[RecordBatch]) -> Iterator[RecordBatchReader]:
    """The library would turn whatever is raised while it asks for a batch, even Ctrl-C, into an error of its own."""
    first, raised = next(batches), []

    def each() -> Iterator[RecordBatch]:
        try:
            yield first
            yield from batches
        except (Exception, KeyboardInterrupt) as error:
            raised.append(error)

    yield RecordBatchReader.from_batches(first.schema, each())
    if raised:
        raise raised[0]


def check(content: bytes, stem: str) -> None:
    at = _hash_position(content)
    if content[at : at + _HASH_LENGTH] != _hash(content, at, stem):
        raise layout.DamagedRun(stem + layout.TABLE, layout.ALTERED)


def decode(content: bytes, stem: str, evidence: Evidence) -> Run:
    check(content, stem)
    reader = read_parquet(content, batch_size=_ROWS_AT_ONCE)
    about = reader.schema.metadata_str[_FOOTER].partition(" ")[0]
    run = msgspec.json.decode(zlib.decompress(b64decode(about)), type=Run)
    for batch in reader:
        run.tests += _tests(batch, (_EVIDENCE, _PASS_EVIDENCE) if evidence == "all" else (_EVIDENCE,))
    return run


def _tests(batch: RecordBatch, evidence_columns: Iterable[str]) -> list[TestResult]:
    tests = list(map(TestResult, *(_values(batch, field) for field in _LEADING_FIELDS), strict=False))
    for test in tests:
        if test.id is None:
            test.id = default_test_id(test)
    for column in map(batch.column, evidence_columns):
        if column.null_count < len(tests):
            texts = column.to_pylist()
            for test, text in compress(zip(tests, texts, strict=True), texts):
                for name, value in msgspec.structs.asdict(_decode_rest(text)).items():
                    setattr(test, name, value)
    return tests


def _values(batch: RecordBatch, field: msgspec.structs.FieldInfo) -> Iterable[Any]:
    if field.name not in _COLUMNS:
        return repeat(field.default)
    column = batch.column(field.name)
    # Most columns of most runs hold one value, and telling so is ten times quicker than converting them.
    values = column.slice(0, 1).to_pylist() * len(column) if _is_constant(column) else column.to_pylist()
    if field.name in _REPEATING:  # One object for each value, not for each row.
        return map(dict(zip(values, values, strict=True)).__getitem__, values)
    return map(_STATUSES.__getitem__, values) if field.name == "status" else values


def _is_constant(column: Array) -> bool:
    return len(column) > 0 and column.slice(1) == column.slice(0, len(column) - 1)


def _hash_position(content: bytes) -> int:
    # The footer ends the file, so no text of a test can come after ours.
    return content.rfind(_HASH_PREFIX.encode()) + len(_HASH_PREFIX)


def _hash(content: bytes, at: int, stem: str) -> bytes:
    """It covers the name too, so that a valid file in another's place is noticed."""
    view = memoryview(content)
    hashed = sha256(stem.encode())
    hashed.update(view[:at])
    hashed.update(view[at + _HASH_LENGTH :])
    return hashed.hexdigest().encode()
