"""A run's results as a Parquet file, one row a test.

The file carries its own hash. Its name therefore rests on what it says and not on its bytes, which differ between
versions of polars, and any copy of it can stand in for any other.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import sha256
from io import BytesIO
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec.structs import asdict, fields, replace

from testledger.archive import layout
from testledger.model import Run, RunInfo, Status, TestResult
from testledger.model.ids import default_test_id

if TYPE_CHECKING:
    import polars as pl

Evidence = Literal["all", "failures"]

_TEXT_COLUMNS = ("suite", "name", "variant", "id", "file", "module", "version", "status", "message", "error_type")
_COLUMNS = (*_TEXT_COLUMNS, "flaky", "duration")
# Whatever else a test holds, now or in a later model, is JSON. Plain passes have their own column so that history,
# which does not need their logs, never unpacks them.
_EVIDENCE = "evidence"
_PASS_EVIDENCE = "pass_evidence"
_RUN = "testledger.run"
_HASH = "testledger.sha256"
_HASH_PREFIX = b"sha256:"
_UNSEALED = b"0" * 64

_FIELDS = fields(TestResult)
_Rest = msgspec.defstruct(
    "_Rest",
    [
        (field.name, field.type, msgspec.field(default=field.default, default_factory=field.default_factory))  # type: ignore[call-overload]
        for field in _FIELDS
        if field.name not in _COLUMNS
    ],
    omit_defaults=True,
    gc=False,
)
_LEADING_FIELDS = _FIELDS[: 1 + max(map(TestResult.__struct_fields__.index, _COLUMNS))]
_STATUSES = {status.value: status for status in Status}
_rest_of = attrgetter(*_Rest.__struct_fields__)
_decode_rest = msgspec.json.Decoder(_Rest).decode
_encode = msgspec.json.Encoder().encode


def encode(run: Run, stem: str) -> bytes:
    """Everything but the run's info and uploads, which its record and notes hold."""
    import polars as pl

    tests = run.tests
    columns: dict[str, list[Any]] = {name: list(map(attrgetter(name), tests)) for name in _COLUMNS}
    columns["id"] = [None if test.id == default_test_id(test) else test.id for test in tests]
    columns["status"] = list(map(str, columns["status"]))
    columns[_EVIDENCE], columns[_PASS_EVIDENCE] = [None] * len(tests), [None] * len(tests)
    for row, test in enumerate(tests):
        if (rest := _encode(_Rest(*_rest_of(test)))) != b"{}":
            _decode_rest(rest)  # What could not be read back must fail now, not in a year.
            plain_pass = test.status is Status.PASSED and not test.flaky
            columns[_PASS_EVIDENCE if plain_pass else _EVIDENCE][row] = rest.decode()
    types = {"flaky": pl.Boolean, "duration": pl.Float64}
    frame = pl.DataFrame(columns, schema={name: types.get(name, pl.String) for name in columns})
    about = _encode(replace(run, tests=[], info=RunInfo(), uploads=()))
    file = BytesIO()
    frame.write_parquet(
        file,
        compression="zstd",
        compression_level=3,
        statistics=False,
        row_group_size=250_000,
        metadata={_RUN: b64encode(zlib.compress(about)).decode(), _HASH: (_HASH_PREFIX + _UNSEALED).decode()},
    )
    content = file.getvalue()
    at = _hash_position(content)
    return b"".join((content[:at], _hash(content, at, stem), content[at + len(_UNSEALED) :]))


def check(content: bytes, stem: str) -> None:
    at = _hash_position(content)
    if content[at : at + len(_UNSEALED)] != _hash(content, at, stem):
        raise layout.DamagedRun(stem + layout.TABLE, layout.ALTERED)


def decode(content: bytes, stem: str, evidence: Evidence) -> Run:
    import polars as pl

    check(content, stem)
    wanted = [_EVIDENCE, _PASS_EVIDENCE] if evidence == "all" else [_EVIDENCE]
    frame = pl.read_parquet(BytesIO(content), columns=[*_COLUMNS, *wanted])
    about = pl.read_parquet_metadata(BytesIO(content))[_RUN]
    run = msgspec.json.decode(zlib.decompress(b64decode(about)), type=Run)
    run.tests = tests = list(map(TestResult, *(_values(frame, field) for field in _LEADING_FIELDS), strict=False))
    for test in tests:
        if test.id is None:
            test.id = default_test_id(test)
    for column in map(frame.get_column, wanted):
        if column.null_count() < len(tests):
            for row, rest in enumerate(column.to_list()):
                if rest:
                    tests[row] = replace(tests[row], **asdict(_decode_rest(rest)))
    return run


def _values(frame: pl.DataFrame, field: msgspec.structs.FieldInfo) -> Iterable[Any]:
    if field.name not in _COLUMNS:
        return repeat(field.default)
    values = frame.get_column(field.name).to_list()
    return map(_STATUSES.__getitem__, values) if field.name == "status" else values


def _hash_position(content: bytes) -> int:
    # The footer ends the file, so no text of a test can come after ours.
    return content.rfind(_HASH_PREFIX) + len(_HASH_PREFIX)


def _hash(content: bytes, at: int, stem: str) -> bytes:
    """Of the name too, so that a sound file in another's place is noticed."""
    view = memoryview(content)
    hashed = sha256(stem.encode())
    hashed.update(view[:at])
    hashed.update(view[at + len(_UNSEALED) :])
    return hashed.hexdigest().encode()
