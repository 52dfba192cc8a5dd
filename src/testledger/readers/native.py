"""Our own JSON format, which `report --format json` writes and any script may."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from msgspec import Struct

from testledger.errors import LedgerError
from testledger.model import FAILING, Attempt, Run, Status, Step, TestResult, Totals
from testledger.model.ids import content_digest
from testledger.readers.document import Document
from testledger.readers.native_fields import run_info, validated

NAME = "testledger"
FORMAT = "testledger-run"
VERSION = 1

_TEST_KEYS = frozenset(TestResult.__struct_fields__)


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
    claims = validated(raw, _Claims, label)
    if claims.version > VERSION:
        raise LedgerError(f"{label} is in a newer version of the {FORMAT} format. Upgrade testledger to read it.")
    if claims.version < 1:
        raise LedgerError(f"{label}: `version` must be {VERSION}. Correct the file and run again.")

    reason = raw.get("crashed")
    stated_crash = reason is True or claims.verdict == "crashed"
    reason = None if isinstance(reason, bool) or reason == "" else reason
    run = validated({**raw, "tests": None, "info": None, "crashed": reason}, Run, label)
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
    tests = []
    for number, entry in enumerate(entries or (), start=1):
        try:
            tests.append(_test(entry, document.label, f"test {number}"))
        except LedgerError:
            if number < len(entries or ()) or not document.json.cut_off:
                raise
    return tests


def _test(entry: Any, label: str, place: str) -> TestResult:
    test = validated(entry, TestResult, label, place)
    if not entry.keys() <= _TEST_KEYS:
        others = {key: value for key, value in entry.items() if key not in _TEST_KEYS and value is not None}
        test.properties = {**others, **(test.properties or {})} or None
    if test.status is Status.PASSED and any(attempt.status in FAILING for attempt in test.attempts):
        test.flaky = True
    _drop_impossible_durations((test, *test.attempts))
    return test


def _drop_impossible_durations(parts: Sequence[TestResult | Attempt | Step]) -> None:
    for part in parts:
        if part.duration is not None and not (isfinite(part.duration) and part.duration >= 0):
            part.duration = None
        _drop_impossible_durations(part.steps)
