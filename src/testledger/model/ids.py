"""Ids of tests and runs. Masking comes first, or a secret could be guessed from its hash."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC
from hashlib import sha256
from itertools import chain, groupby, repeat
from operator import attrgetter

import msgspec

from testledger.model.results import TestResult
from testledger.model.run import Run

_ITEMS_AT_ONCE = 25  # Each may be a test with a megabyte of logs.


def digest(*values: object, length: int = 16) -> str:
    return sha256(msgspec.json.encode(values)).hexdigest()[:length]


def digest_of_list(items: Sequence[object], *, length: int) -> str:
    """What `digest` gives for this one list, whose JSON may be too large to hold."""
    hashed = sha256()
    for piece in chain([b"["], json_in_pieces(items), [b"]"]):
        hashed.update(piece)
    return hashed.hexdigest()[:length]


def json_in_pieces(items: Sequence[object]) -> Iterator[bytes]:
    yield b"["
    for start in range(0, len(items), _ITEMS_AT_ONCE):
        yield (b"," if start else b"") + msgspec.json.encode(items[start : start + _ITEMS_AT_ONCE])[1:-1]
    yield b"]"


def default_test_id(test: TestResult) -> str:
    base = f"{test.suite}::{test.name}" if test.suite else test.name
    return f"{base} [{test.variant}]" if test.variant else base


def assign_test_ids(tests: Sequence[TestResult]) -> None:
    """Give each test an id. Those that would share one are told apart by qualifier or file, and only then numbered."""
    for test in tests:
        if not test.id:
            test.id = default_test_id(test)
    if len({test.id for test in tests}) == len(tests):
        return
    _qualify(tests, attrgetter("qualifier"))
    _qualify(tests, attrgetter("file"))
    taken = {test.id for test in tests}
    last_number: dict[str, int] = {}
    for test in tests:
        shared = test.id
        if shared not in last_number:
            last_number[shared] = 1
            continue
        while test.id in taken:
            last_number[shared] += 1
            test.id = f"{shared} #{last_number[shared]}"
        taken.add(test.id)


def _qualify(tests: Sequence[TestResult], label_of: Callable[[TestResult], str]) -> None:
    """Where tests share an id and differ in this label, add it: their order may change from run to run."""
    labels: dict[str, set[str]] = {}
    for test in tests:
        labels.setdefault(test.id, set()).add(label_of(test))
    for test in tests:
        if len(labels[test.id]) > 1 and (label := label_of(test)):
            if test.id == default_test_id(test):
                test.variant = f"{test.variant}, {label}" if test.variant else label
                test.id = default_test_id(test)
            else:
                test.id += f" [{label}]"


def sorted_results(tests: Sequence[TestResult]) -> list[tuple[str, float]]:
    """Each status and duration, sorted so that the order in which shards were named does not matter."""
    durations: dict[str, list[float]] = {}
    for status, alike in groupby(tests, attrgetter("status")):
        durations.setdefault(status, []).extend([test.duration or 0.0 for test in alike])
    return [pair for status in sorted(durations) for pair in zip(repeat(str(status)), sorted(durations[status]))]


def content_digest(run: Run) -> str:
    """Of the stated start, the metadata, statuses and durations: nothing that copying or masking changes."""
    info = run.info
    started = None if info.start_is_guessed or not info.started else info.started.astimezone(UTC)
    place = (info.branch, info.commit, info.environment, info.kind, info.trigger)
    origin = (info.build, info.job, info.attempt, info.shard)
    return digest(started, place, origin, sorted_results(run.tests), run.crashed is not None, length=12)


def assign_run_id(run: Run) -> None:
    if run.info.id_from == "content":
        run.info.id = content_digest(run)
