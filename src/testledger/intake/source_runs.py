"""Reading the sources of one run, and deciding what it means when one of them gives no results."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from testledger import limits, readers
from testledger.errors import LedgerError
from testledger.files import decode
from testledger.intake import names
from testledger.intake.discovery import Reached, Source
from testledger.model import Run
from testledger.model.run import attachments_of
from testledger.progress import Progress

_HEAD_BYTES = 4096
_WRITTEN_BY_US = rb'"id_from":|"generatedBy": ?"testledger"|<!-- Written by testledger'
_FORMATS_WE_WRITE = frozenset({"testledger", "ctrf", "junit"})
_OTHER_CONTENT = (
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


class SourceRun(NamedTuple):
    """What one source says about a run."""

    source: Source
    run: Run

    @property
    def format(self) -> str:
        """Empty if the source could not be read."""
        return next(iter(self.run.formats), "")

    @property
    def started(self) -> datetime:
        return self.run.info.started or modified(self.source.path)


def sharing_a_suite(parts: Sequence[SourceRun]) -> list[SourceRun]:
    """Only these can have a test in common. With a file for each class, that saves comparing any tests."""
    suites = [set(map(attrgetter("suite"), part.run.tests)) for part in parts]
    shared = {suite for suite, holders in Counter([*held for held in suites]).items() if holders > 1}
    return [part for part, held in zip(parts, suites, strict=True) if not held.isdisjoint(shared)]


def modified(path: Path) -> datetime:
    status = path.stat() if path.exists() else path.lstat()
    return datetime.fromtimestamp(status.st_mtime, UTC)


def read_sources(sources: Iterable[Source], progress: Progress) -> list[SourceRun]:
    """Leaves out unrelated files. What looks like results and cannot be read is a crashed run without tests."""
    parts, tests = [], 0
    for source in sources:
        if part := _read(source):
            parts.append(part)
            tests += len(part.run.tests)
            if tests > limits.MAX_TESTS_PER_RUN:
                raise LedgerError(
                    f"With {source.label} the run has more than {limits.MAX_TESTS_PER_RUN:,} tests, which is the "
                    "limit. Add the files as several runs, with --each or a --kind for each."
                )
        else:
            tell = progress.warn if names.is_usual_result_name(source.path.name) else progress.detail
            tell(f"{source.label} holds no test results and was ignored.")
    if not all(part.format for part in parts):
        parts = _without_unrelated(parts, progress)
    return _without_our_reports(parts, progress) if len(parts) > 1 else parts


def refuse_unrecognised(sources: Iterable[Source]) -> None:
    """Read now the named files that look like something else, so that the error comes before any run is stored."""
    for source in sources:
        is_named_file = source.reached is Reached.NAMED and not (source.folder_reader or source.problem)
        if is_named_file and (not names.has_result_suffix(source.path.name) or _other_content(source.path)):
            _read(source)


def is_written_by_us(path: Path) -> bool:
    return bool(re.search(_WRITTEN_BY_US, _head(path)[:400]))


def _read(source: Source) -> SourceRun | None:
    is_named = source.reached is Reached.NAMED
    if source.problem:
        return _unreadable(source, source.problem)
    if source.folder_reader:
        run = source.folder_reader.read(source.path, source.label)
        run.formats = run.formats or (source.folder_reader.NAME,)
        return SourceRun(source, run)
    is_expected = is_named or names.has_result_suffix(source.path.name)
    if not is_named and not os.access(source.path, os.R_OK):
        return _unreadable(source, f"{source.label} may not be read. Correct its permissions.") if is_expected else None
    if found := readers.read_file(source.path, source.label):
        return SourceRun(source, found)
    # A machine that lost power leaves zeros where the text should be.
    if is_expected and not decode(_head(source.path)).strip("\0 \t\r\n\ufffd"):
        return _unreadable(source, f"{source.label} is empty: the runner stopped before it wrote any results.")
    if is_named:
        unknown = "holds no test results in a known format. Name a result file, such as JUnit XML, or its folder"
        raise LedgerError(f"{source.label} {_other_content(source.path) or unknown}.")
    return None


def _unreadable(source: Source, problem: str) -> SourceRun:
    return SourceRun(source._replace(problem=problem), Run(crashed=problem))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _other_content(path: Path) -> str | None:
    head = decode(_head(path)).lstrip(" \t\r\n")
    return next((what for pattern, what in _OTHER_CONTENT if re.search(pattern, head)), None)


def _without_unrelated(parts: Sequence[SourceRun], progress: Progress) -> list[SourceRun]:
    """With no content to go by, name and place must tell whether something unreadable held results."""
    results = [part for part in parts if part.format]
    attached = {PureWindowsPath(each.path).name for part in results for each in attachments_of(part.run)}
    result_names = {part.source.path.name for part in results}
    result_places = {(part.source.path.parent, part.source.path.suffix) for part in results}

    def looks_like_results(source: Source) -> bool:
        path = source.path
        if source.reached is Reached.NAMED or path.name in result_names:
            return True
        if path.name in attached:
            return False
        if names.is_usual_result_name(path.name):
            return True
        if any(map(names.suggests_other_output, (path.name, *source.place[1:-1][-1:]))):
            return False
        # A reader that gives no format has still seen the start of results, or a format that it cannot read.
        if not source.among_source_code or not source.problem:
            return True
        if source.reached is Reached.MATCHED and path.is_file():
            return True
        container = path.parent if names.has_result_suffix(path.name) else path
        is_beside_results = (path.parent, path.suffix) in result_places
        return is_beside_results or any(map(names.suggests_results, {container.name, path.parent.name}))

    kept = []
    for part in parts:
        if part.format or part.run.tests or looks_like_results(part.source):
            kept.append(part)
        else:
            progress.detail(f"{part.source.label} cannot be read, and was ignored as it does not look like results.")
    return kept


def _without_our_reports(parts: list[SourceRun], progress: Progress) -> list[SourceRun]:
    """A report that we wrote earlier, found among a runner's own files, is no part of their run."""
    ours = {
        part.source.label
        for part in parts
        if part.source.reached is not Reached.NAMED
        and not part.source.folder_reader
        and not _FORMATS_WE_WRITE.isdisjoint(part.run.formats)
        and is_written_by_us(part.source.path)
    }
    if len(ours) == len(parts):
        return parts
    for label in sorted(ours):
        progress.say(f"{label} is a report that testledger wrote, so it was ignored. Name it to add it.")
    return [part for part in parts if part.source.label not in ours]
