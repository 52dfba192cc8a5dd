"""From a file or folder to a run: which reader takes it, and what holds for every format.

A reader is a module that fits `FileReader` or `FolderReader`. It is imported only when it has to look at something.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from testledger.errors import LedgerError
from testledger.limits import MAX_FILE_BYTES
from testledger.model import FAILING, Run
from testledger.model.merge import merge_runs
from testledger.readers import unreadable
from testledger.readers.parsing import errors, failures, names, xml_files
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.xml import XmlDocument, XmlSource
lazy from testledger.readers import (
    allure,
    ctrf,
    cucumber,
    dart,
    jest,
    junit,
    mocha,
    mochawesome,
    native,
    nunit,
    open_test_reporting,
    playwright,
    pytest_json,
    robot,
    ronsel,
    rspec,
    tap,
    testng,
    trx,
    xunit,
)
lazy from testledger.readers.cucumber import messages as cucumber_messages
lazy from testledger.readers.go import events as go_events
lazy from testledger.readers.parsing.json import MID_LINE_OPENING, outline
lazy from testledger.readers.postman import apidog, newman
lazy from testledger.readers.robot import output_json as robot_json

__all__ = ["FolderReader", "folder_reader", "read_file"]

_RESULT_SUFFIXES = {".xml", ".trx", ".tap", ".json", ".jsonl", ".ndjson"}
# Results may follow console text only in files like these. In source code or a manual, they are an example.
_CAPTURE_SUFFIXES = {*_RESULT_SUFFIXES, "", ".txt", ".log", ".out", ".output", ".stdout", ".junit", ".results"}
_JSON_START = r'[ \t]*+(?:\{\s*+(?:"|\Z)|\[\s*+(?:[{\]]|\Z))'
_TAP_START = r"TAP version \d|1\.\.\d|(?:not )?ok\b"


class FileReader[Source: (Document, XmlDocument)](Protocol):
    NAME: str

    def recognises(self, document: Source) -> bool: ...

    def read(self, document: Source) -> Run:
        """A value of the wrong shape counts as absent. Any exception but `LedgerError` is a bug in the reader."""


class FolderReader(Protocol):
    NAME: str
    IS_WHOLE_RUN: bool
    """Whether the folder, with all that is below it, is one run. If not, other results may lie in it and join it."""

    def recognises(self, folder: Path) -> bool: ...

    def owns(self, file_name: str) -> bool:
        """Whether a file of this name, directly in the folder, is part of the format."""

    def read(self, folder: Path, label: str) -> Run: ...


def _xml_readers() -> Iterator[FileReader[XmlDocument]]:
    """A generator, so that the readers after the one that takes a file are never imported."""
    yield junit
    yield from (trx, nunit, xunit, testng, robot, open_test_reporting)


def _json_lines_readers() -> Iterator[FileReader[Document]]:
    """Of streams with one event a line, which are never parsed as a whole."""
    yield from (go_events, dart, cucumber_messages)


def _json_readers() -> Iterator[FileReader[Document]]:
    """The first to recognise a file takes it. Apidog's report extends Newman's, and mochawesome's extends Mocha's."""
    yield from (native, ctrf, playwright, jest)
    yield from (mochawesome, mocha, pytest_json, rspec)
    yield from (apidog, newman, cucumber, robot_json)


def folder_reader(folder: Path, file_names: Collection[str]) -> FolderReader | None:
    """The reader that takes this folder as a whole, if any. `file_names` are those of the files directly in it."""
    if "run.json" in file_names and ronsel.recognises(folder):
        return ronsel
    if any(name.endswith("-result.json") for name in file_names) and allure.recognises(folder):
        return allure
    return None


def read_file(path: Path, label: str) -> Run | None:
    """The results in a file, or None if it is blank or holds something else. Messages call the file `label`.

    Results that are cut off, or in a format that no reader takes, give a crashed run.
    """
    try:
        document = Document(path, label)
        runs = _read(document)
    except OSError as error:
        raise LedgerError(f"{label} cannot be read: {error.strerror}. Check the path and its permissions.") from None
    if not runs:
        return None
    run = merge_runs(runs)
    errors.check_test_count(len(run.tests), label)
    if run.formats != ("testledger",):  # Our own format states its names and values as they should be.
        names.stabilise(run.tests)
        failures.add_compared_values(run.tests)
    if len(runs) > 1:
        run.notices += (f"{label} holds {len(runs):,} documents, which were read as one run.",)
    run.notices += document.notices
    if run.stopped_early and not run.crashed and not any(test.status in FAILING for test in run.tests):
        run.crashed = f"{label} shows that the runner stopped before its last test, though no test failed."
    return run


def _read(document: Document) -> list[Run]:
    head, suffix = document.head, document.path.suffix.lower()
    starts_as_result = bool(re.match(f"<|{_JSON_START}|{_TAP_START}", head))
    is_program = head.startswith("#!") or "\0" in head[:1000]
    may_be_capture = suffix in _CAPTURE_SUFFIXES and not is_program
    if document.path.stat().st_size > MAX_FILE_BYTES:
        if starts_as_result or suffix in _RESULT_SUFFIXES:
            raise errors.too_large(document.label)
        return []
    if not head or not (starts_as_result or may_be_capture):
        return []
    if head.startswith("<") and (runs := _read_plain_xml(document)) is not None:
        return runs
    if re.match(_JSON_START, head) and (runs := _read_json(document)):
        return runs
    if may_be_capture and (runs := _read_xml_after_console_text(document)):
        return runs
    if run := _read_as([tap], document):
        return [run]
    return _read_json(document) if re.search(f"\n{_JSON_START}|{MID_LINE_OPENING}", document.text) else []


def _read_as[Source: (Document, XmlDocument)](readers: Iterable[FileReader[Source]], document: Source) -> Run | None:
    for reader in readers:
        if not reader.recognises(document):
            continue
        try:
            run = reader.read(document)
        except RecursionError:
            raise errors.too_deep(document.label) from None
        run.formats = run.formats or (reader.NAME,)
        return run
    return None


def _read_plain_xml(document: Document) -> list[Run] | None:
    """None if the file does not start as XML after all."""
    start = xml_files.root_at_start(document.head_bytes) if document.encoding == "utf-8" else None
    if start is not None and not xml_files.ends_before_its_root(document.head_bytes):
        return _read_xml(XmlSource(lambda: document.path.open("rb"), start), document.label)
    content = document.text.encode()
    if xml_files.ends_before_its_root(content):
        return _as_list(unreadable.cut_off_xml(document))
    start = xml_files.root_at_start(content)
    return None if start is None else _read_xml(XmlSource.of(content, start), document.label)


def _read_xml_after_console_text(document: Document) -> list[Run]:
    content = document.text.encode()
    start = xml_files.root_after_console_text(content, must_end=document.path.suffix.lower() not in (".xml", ".trx"))
    runs = [] if start is None else _read_xml(XmlSource.of(content, start), document.label)
    if runs:
        runs[0].notices += (f"{document.label} has other text before its XML, which was left out.",)
    return runs


def _read_xml(source: XmlSource, label: str) -> list[Run]:
    def read(document: XmlDocument) -> Run | None:
        if run := _read_as(_xml_readers(), document):
            run.notices += tuple(document.notices)
        return run

    first = XmlDocument(source, label)
    if run := unreadable.unsupported_xml(first.root, first.opening, label):
        return [run]
    if not any(reader.recognises(first) for reader in _xml_readers()):
        return _as_list(unreadable.unknown_xml(first.opening, label))
    return xml_files.read_documents(source, label, read)


def _read_json(document: Document) -> list[Run]:
    if run := _read_as(_json_lines_readers(), document):
        return [run]
    if _is_unrelated_and_past_a_limit(document):
        return []
    run = _read_as(_json_readers(), document)
    if not run:
        return _as_list(unreadable.unknown_json(document))
    run.notices += document.json.notices
    if line := document.json.faulty_line:
        run.crashed = f"{document.label} is cut off or is not valid JSON at line {line}."
    elif document.json.cut_off:
        run.crashed = errors.cut_off_reason(document.label)
    return [run]


def _is_unrelated_and_past_a_limit(document: Document) -> bool:
    """The limits are for results: a syntax tree that lies in the same folder must not stop the run."""
    try:
        _ = document.json
    except LedgerError:
        shallow = Document(document.path, document.label)
        shallow.text = outline(document.text)
        if any(reader.recognises(shallow) for reader in _json_readers()):
            raise
        return True
    return False


def _as_list(run: Run | None) -> list[Run]:
    return [run] if run else []
