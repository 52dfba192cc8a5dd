"""Reading one source, and deciding what it means when it holds no results."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from testledger import readers
from testledger.errors import LedgerError
from testledger.files import decode
from testledger.intake import names
from testledger.intake.discovery import Reached, Source
from testledger.model import Run
from testledger.progress import SILENT, Progress

_HEAD_BYTES = 4096
_XML_BEFORE_ITS_ROOT = r"(?:<[?!][^>]*>\s*)*+(?:<[^>]*)?"
WRITTEN_BY_US = rb'"id_from":|"generatedBy": ?"testledger"|<!-- Written by testledger'
_OTHER_THINGS = (
    (
        r"<coverage\b|<CoverageSession|(?i:jacoco)|\A(?:TN|SF):|\Amode: (?:set|count|atomic)"
        r'|"(?:statementMap|executed_lines|branch_coverage|covered)"',
        "is a coverage report, not test results. Name the file that the test runner's own reporter writes",
    ),
    (
        r"(?i)\A(?:<!doctype html|<html)",
        "is a web page, not test results. Have the runner write JUnit XML or JSON too, and name that file",
    ),
    (r"\A\x1f|(?s:\A.{257}ustar)", "is a gzip or tar file. Unpack it and name the folder, or zip it instead"),
)


class Report(NamedTuple):
    """What one source says about a run."""

    source: Source
    run: Run


def read(source: Source, progress: Progress) -> Report | None:
    """None if it is an unrelated file that was not asked for by name."""
    if source.kind == "ronsel":
        from testledger.readers import ronsel

        return Report(source, ronsel.read(source.path, source.label))
    if source.kind == "allure":
        from testledger.readers import allure

        return Report(source, allure.read(source.path, source.label))
    run = readers.read_file(source.path, source.label) or _without_results(source, progress)
    return Report(source, run) if run else None


def refuse_strays(sources: Iterable[Source]) -> None:
    """Read now the named files that look like something else, so that the refusal comes before any run is stored."""
    for source in sources:
        if source.reached is Reached.NAMED and source.kind == "file":
            name = source.path.name.lower()
            if not name.endswith(names.RESULT_SUFFIXES) or _other_thing(decode(_start_of(source))):
                read(source, SILENT)


def without_our_reports(reports: list[Report], progress: Progress) -> list[Report]:
    """A report that we wrote earlier, found among a runner's own files, is no part of their run."""
    ours = {
        report.source.label for report in reports if report.source.reached is not Reached.NAMED and _is_ours(report)
    }
    if len(ours) == len(reports):
        return reports
    for label in sorted(ours):
        progress.say(f"{label} is a report that testledger wrote, so it was passed over. Name it to add it.")
    return [report for report in reports if report.source.label not in ours]


def _is_ours(report: Report) -> bool:
    if not {"testledger", "ctrf", "junit"}.intersection(report.run.formats):
        return False
    return bool(re.search(WRITTEN_BY_US, _start_of(report.source)[:400]))


def _start_of(source: Source) -> bytes:
    with source.path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _other_thing(head: str) -> str | None:
    return next((what for pattern, what in _OTHER_THINGS if re.search(pattern, head)), None)


def _without_results(source: Source, progress: Progress) -> Run | None:
    name = source.path.name
    if not (
        source.reached is Reached.NAMED
        or names.promises_results(name)
        or (source.reached is Reached.MATCHED and name.lower().endswith(names.RESULT_SUFFIXES))
    ):
        progress.detail(f"{source.label} holds no test results and was passed over.")
        return None
    start = _start_of(source)
    # A machine that lost power leaves zeros where the text should be.
    head = decode(start).strip("\0 \t\r\n\ufffd")
    if not head:
        return Run(crashed=f"{source.label} is empty: the runner stopped before it wrote any results.")
    if _is_cut_off(source, head, whole=len(start) < _HEAD_BYTES):
        return Run(crashed=f"{source.label} is cut off before its first result.")
    if source.reached is Reached.NAMED:
        unknown = "holds no test results in a known format. Name a result file, such as JUnit XML, or its folder"
        raise LedgerError(f"{source.label} {_other_thing(head) or unknown}.")
    tell = progress.warn if names.promises_results(name) and not head.startswith("<") else progress.detail
    tell(f"{source.label} holds no test results and was passed over.")
    return None


def _is_cut_off(source: Source, head: str, *, whole: bool) -> bool:
    if head.startswith("<"):
        return whole and bool(re.fullmatch(_XML_BEFORE_ITS_ROOT, head))
    if not re.match(r'(?:\[\s*)?(?:\{\s*(?:"|\Z)|\Z)', head):
        return False
    from testledger.readers.json_syntax import parse_json

    return parse_json(decode(source.path.read_bytes()), source.label).cut_off
