"""From a file to a run: which reader takes it, and what holds for every format.

A format is a module with `NAME`, `recognises(document)` and `read(document)`. It is imported only when a file's syntax
calls for it. The XML formats are given an `XmlDocument`, the others a `Document`.
"""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from testledger.errors import LedgerError
from testledger.limits import MAX_FILE_BYTES
from testledger.model import Run
from testledger.model.merge import merge_runs
from testledger.readers import refusals, values, xml_syntax
from testledger.readers.document import Document
from testledger.readers.xml_document import XmlDocument

__all__ = ["read_file"]

_XML_FORMATS = ("junit", "trx", "nunit3", "nunit2", "xunit", "testng", "robot")
# The first to recognise a file takes it. Apidog's report extends Newman's, and mochawesome's has Mocha's `stats`.
_JSON_FORMATS = (
    *("native", "ctrf", "playwright", "jest", "mochawesome", "mocha", "pytest_json", "rspec"),
    *("apidog", "newman", "cucumber"),
)

_RESULT_SUFFIXES = {".xml", ".trx", ".tap", ".json", ".jsonl", ".ndjson"}
# Results may follow console text only in files like these. In source code or a manual, they are an example.
_CAPTURE_SUFFIXES = {*_RESULT_SUFFIXES, "", ".txt", ".log", ".out", ".output", ".stdout", ".junit", ".results"}
_RESULT_NAME = r"^test-.*\.xml$|(?:junit|result|report).*\.(?:xml|json)$|\.trx$|^output\.xml$"
_JSON_START = r'[ \t]*+(?:\{\s*+(?:"|\Z)|\[\s*+(?:[{\]]|\Z))'
_TAP_START = r"TAP version \d|1\.\.\d|(?:not )?ok\b"


def read_file(path: Path, label: str) -> Run | None:
    """The results in a file, or None if it is blank or holds something else. Messages call the file `label`."""
    document = Document(path, label)
    try:
        runs = _read(document)
    except OSError as error:
        raise LedgerError(f"{label} cannot be read: {error.strerror}. Check the path and its permissions.") from None
    if not runs:
        return None
    run = _joined(runs, label)
    refusals.check_test_count(len(run.tests), label)
    run.notices += document.notices
    return run


def _read(document: Document) -> list[Run]:
    head, suffix = document.head, document.path.suffix.lower()
    starts_as_result = bool(re.match(f"<|{_JSON_START}|{_TAP_START}", head))
    is_program = head.startswith("#!") or "\0" in head[:1000]
    may_be_capture = suffix in _CAPTURE_SUFFIXES and not is_program
    if document.path.stat().st_size > MAX_FILE_BYTES:
        if starts_as_result or suffix in _RESULT_SUFFIXES:
            raise refusals.too_large(document.label)
        return []
    if not head or not (starts_as_result or may_be_capture):
        return []
    if head.startswith("<") and (runs := _read_plain_xml(document)) is not None:
        return runs
    if re.match(_JSON_START, head) and (runs := _read_json(document)):
        return runs
    if may_be_capture and (runs := _read_xml_after_console_text(document)):
        return runs
    if run := _read_as(("tap",), document):
        _stabilise_names(run)
        return [run]
    from testledger.readers.json_syntax import MID_LINE_OPENING

    return _read_json(document) if re.search(f"\n{_JSON_START}|{MID_LINE_OPENING}", document.text) else []


def _read_as(formats: Sequence[str], document: Document | XmlDocument) -> Run | None:
    for name in formats:
        reader = import_module(f"{__name__}.{name}")
        try:
            if not reader.recognises(document):
                continue
            run: Run = reader.read(document)
        except RecursionError:
            raise refusals.too_deep(document.label) from None
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            if isinstance(document, XmlDocument):
                raise  # In XML every value is text, so no shape is wrong and the fault is ours.
            raise refusals.wrong_shape(document.label, reader.NAME) from error
        run.formats = run.formats or (reader.NAME,)
        return run
    return None


def _read_plain_xml(document: Document) -> list[Run] | None:
    """None if the file does not start as XML after all."""
    head = document.head.encode()
    start = xml_syntax.root_at_start(head)
    if start is not None and not xml_syntax.ends_before_its_root(head):
        opening = XmlDocument(head, start, document.label)
        if not _is_any_of(_XML_FORMATS, opening):
            return []
    content = document.as_utf8()
    if xml_syntax.ends_before_its_root(content):
        return _cut_off_too_early(document, is_result=b"<test" in content.lower())
    start = xml_syntax.root_at_start(content)
    return None if start is None else _read_xml(content, start, document.label)


def _read_xml_after_console_text(document: Document) -> list[Run]:
    content = document.text.encode()
    start = xml_syntax.root_after_console_text(content, must_end=document.path.suffix.lower() not in (".xml", ".trx"))
    runs = [] if start is None else _read_xml(content, start, document.label)
    if runs:
        runs[0].notices += (f"{document.label} has other text before its XML, which was left out.",)
    return runs


def _read_xml(content: bytes, start: int, label: str) -> list[Run]:
    def read(document: XmlDocument) -> Run | None:
        if run := _read_as(_XML_FORMATS, document):
            run.notices += tuple(document.notices)
        return run

    runs = xml_syntax.read_documents(content, start, label, read)
    for run in runs:
        _stabilise_names(run)
    return runs


def _read_json(document: Document) -> list[Run]:
    if run := _read_as(("go_test",), document):  # A stream of lines, never parsed as a whole.
        return [run]
    if _is_unrelated_and_past_a_limit(document):
        return []
    run = _read_as(_JSON_FORMATS, document)
    if not run:
        return _cut_off_too_early(document, is_result=False) if document.json.cut_off else []
    run.notices += document.json.notices
    if document.json.cut_off:
        run.crashed = refusals.cut_off_reason(document.label)
    return [run]


def _is_unrelated_and_past_a_limit(document: Document) -> bool:
    """The limits are for results: a syntax tree that lies in the same folder must not stop the run."""
    from testledger.readers.json_syntax import outline

    try:
        _ = document.json
    except LedgerError:
        shallow = Document(document.path, document.label)
        shallow.text = outline(document.text)
        if _is_any_of(_JSON_FORMATS, shallow):
            raise
        return True
    return False


def _is_any_of(formats: Sequence[str], document: Document | XmlDocument) -> bool:
    return any(import_module(f"{__name__}.{name}").recognises(document) for name in formats)


def _cut_off_too_early(document: Document, *, is_result: bool) -> list[Run]:
    """Too little is left to tell its format. Passing over a shard like that would turn its run green."""
    if is_result or re.search(_RESULT_NAME, document.path.name.lower()):
        return [Run(crashed=refusals.cut_off_reason(document.label))]
    return []


def _stabilise_names(run: Run) -> None:
    places = {test.suite for test in run.tests} | {test.variant for test in run.tests}
    if changed := {place: stable for place in places if (stable := values.stable_name(place)) != place}:
        for test in run.tests:
            test.suite, test.variant = changed.get(test.suite, test.suite), changed.get(test.variant, test.variant)
    if not values.may_be_unstable("\n".join([test.name for test in run.tests])):
        return
    for test in run.tests:
        reported, test.name = values.without_colour(test.name), values.stable_name(test.name)
        if test.name != reported:
            test.properties = {**(test.properties or {}), "reported as": reported}


def _joined(runs: list[Run], label: str) -> Run:
    """The documents of one file are shards of one run."""
    run = merge_runs(runs)
    if len(runs) > 1:
        run.notices += (f"{label} holds {len(runs):,} documents, which were read as one run.",)
    return run
