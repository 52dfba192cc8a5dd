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
from itertools import compress, repeat
from operator import attrgetter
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
_STORED_BYTES_READ_AT_ONCE = 128 * 1024
_ROWS_WRITTEN_AT_ONCE = 16_384
_BYTES_WRITTEN_AT_ONCE = 4 * 1024**2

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
    batches = _batches(run.tests)
    first = next(batches)
    constant = _constant_columns(first) if first.num_rows == len(run.tests) else []
    about = b64encode(zlib.compress(_encode(replace(run, tests=[], info=RunInfo(), uploads=())))).decode()
    file = BytesIO()
    with _as_stream(first, batches) as stream:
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


def _constant_columns(batch: RecordBatch) -> list[str]:
    """A dictionary holds these in a few bytes, and setting up a compressor for them would take longer."""
    columns = zip(batch.column_names, batch.columns, strict=True)
    return [name for name, column in columns if _is_constant(column) and column.nbytes < _BYTES_WRITTEN_AT_ONCE]


def _batches(tests: list[TestResult]) -> Iterator[RecordBatch]:
    """At least one. Each holds a few megabytes of evidence, so that a run's logs are never in memory twice."""
    start = 0
    while True:
        evidence, pass_evidence = _evidence(tests[start : start + _ROWS_WRITTEN_AT_ONCE])
        rows = tests[start : start + len(evidence)]
        columns: dict[str, list[Any]] = {name: list(map(attrgetter(name), rows)) for name in _COLUMNS}
        columns["id"] = [None if test.id == default_test_id(test) else test.id for test in rows]
        columns |= {_EVIDENCE: evidence, _PASS_EVIDENCE: pass_evidence}
        yield RecordBatch.from_pydict({name: _array(name, values) for name, values in columns.items()})
        if (start := start + len(rows)) == len(tests):
            return


def _array(column: str, values: list[Any]) -> Array:
    if column in ("flaky", "duration"):
        return Array(values, DataType.bool() if column == "flaky" else DataType.float64())
    # With no text at all an array has no memory, and some processors are ten times slower to compare its values.
    return Array([".", *values], DataType.large_string()).slice(1)


def _evidence(tests: list[TestResult]) -> tuple[list[str | None], list[str | None]]:
    """The two columns of evidence, for as many of the first tests as fill a batch."""
    evidence: list[str | None] = [None] * len(tests)
    pass_evidence, size = evidence[:], 0
    for row, values in enumerate(map(_rest_of, tests)):
        if values != _NO_REST:
            rest = _encode(_Rest(*values))
            _decode_rest(rest)  # What could not be read back must fail now, not in a year.
            is_plain_pass = tests[row].status is Status.PASSED and not (tests[row].flaky or tests[row].passed_on_rerun)
            (pass_evidence if is_plain_pass else evidence)[row] = rest.decode()
            if (size := size + len(rest)) > _BYTES_WRITTEN_AT_ONCE:
                return evidence[: row + 1], pass_evidence[: row + 1]
    return evidence, pass_evidence


@contextmanager
def _as_stream(first: RecordBatch, others: Iterator[RecordBatch]) -> Iterator[RecordBatchReader]:
    """The library would turn whatever is raised while it asks for a batch, even Ctrl-C, into an error of its own."""
    raised = []

    def each() -> Iterator[RecordBatch]:
        try:
            yield first
            yield from others
        except (Exception, KeyboardInterrupt) as error:
            raised.append(error)

    yield RecordBatchReader.from_batches(first.schema, each())
    if raised:
        raise raised[0]


def check(content: bytes, stem: str) -> None:
    at = _hash_position(content)
    if content[at : at + _HASH_LENGTH] != _hash(content, at, stem):
        raise layout.DamagedRun(stem + layout.TABLE, layout.ALTERED)


def decode(content: bytes, stem: str, evidence: Evidence, rows: int = 0) -> Run:
    """If the number of `rows` is known, large ones are read a few at a time."""
    check(content, stem)
    share = rows * _STORED_BYTES_READ_AT_ONCE // len(content) + 1 if rows else _ROWS_AT_ONCE
    reader = read_parquet(content, batch_size=min(share, _ROWS_AT_ONCE))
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
