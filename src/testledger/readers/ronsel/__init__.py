"""A ronsel run: a folder with `run.json` and a copy of each finished flow, its results under its steps."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from testledger.errors import LedgerError
from testledger.files import decode
from testledger.limits import MAX_FILE_BYTES
from testledger.model import FAILING, Run, RunInfo, Status, TestResult, Upload
from testledger.model.wording import count
from testledger.readers.parsing import errors
from testledger.readers.parsing.json import ParsedJson, parse_json
from testledger.readers.parsing.values import JsonObject, as_dict, as_dicts, as_text, parse_datetime, parse_milliseconds
lazy from testledger.readers.ronsel.flow import read_flow
lazy from testledger.readers.ronsel.markdown import parse_flow

NAME = "ronsel"
IS_WHOLE_RUN = True

_INDEX = "run.json"
_INDEX_KEYS = {"id", "trigger", "environment", "folder", "view", "status", "times"}
_FLOW_SUFFIXES = (".md", ".markdown")
_FINISHED = ("passed", "failed")


def recognises(folder: Path) -> bool:
    try:
        parsed = _parse_index(folder, str(folder))
    except LedgerError:
        return False  # Whoever reads it next says what is wrong, under the name that the user knows.
    if parsed is None:
        return False
    index = as_dict(parsed.value)
    if "flows" in index:
        return not _INDEX_KEYS.isdisjoint(index) or any("file" in entry for entry in as_dicts(index["flows"]))
    if index and not parsed.cut_off:
        return False
    # ronsel rewrites the file in place, so it can be caught empty or before its list of flows.
    has_own_keys = "id" in index and index.keys() <= _INDEX_KEYS
    return has_own_keys or any(True for _ in _recorded_copies(folder, str(folder)))


def owns(file_name: str) -> bool:
    return file_name in (_INDEX, "report.html") or file_name.endswith(_FLOW_SUFFIXES)


def read(folder: Path, label: str) -> Run:
    parsed = _parse_index(folder, label) or ParsedJson()
    index = as_dict(parsed.value)
    half_written = parsed.cut_off or not index
    entries = _entries(index, half_written, label)
    if half_written:
        entries += [{"file": file} for file in _unlisted_copies(folder, entries, label)]
    run = Run(formats=(NAME,), notices=parsed.notices)
    records = _read_flows(run, folder, entries, label)
    run.info = _info(index, records, run.tests)
    run.properties = {"folder": index["folder"]} if index.get("folder") else None
    run.crashed = _crash(index, run.tests, half_written)
    _note_upload(run, as_dict(index, "upload"))
    return run


def flow_as_written(markdown: str, file: str) -> TestResult:
    """A flow's source document, without results."""
    document = parse_flow(markdown, file, file)
    document.frontmatter.pop("testRun", None)
    return read_flow(file, document._replace(steps=[step._replace(result=None) for step in document.steps]), {}, file)


def _parse_index(folder: Path, label: str) -> ParsedJson | None:
    content = _text_within(folder, _INDEX, label)
    return None if content is None else parse_json(content, f"{label}/{_INDEX}")


def _text_within(folder: Path, file: str, label: str) -> str | None:
    """None unless it is an ordinary file that lies, once links are followed, inside the folder."""
    try:
        path = Path(os.path.realpath(folder / file))
        if not (path.is_relative_to(os.path.realpath(folder)) and os.path.isfile(path)):  # noqa: PTH113 - never raises
            return None
        if path.stat().st_size > MAX_FILE_BYTES:
            raise errors.too_large(f"A file in {label}")
        return decode(path.read_bytes())
    except ValueError:  # No file has such a name.
        return None
    except OSError as error:
        raise LedgerError.from_os_error(error) from None


def _entries(index: JsonObject, half_written: bool, label: str) -> list[JsonObject]:
    flows = index.get("flows", [])
    entries = [entry for entry in as_dicts(flows) if isinstance(entry.get("file"), str) and entry["file"]]
    if not half_written and not (isinstance(flows, list) and len(entries) == len(flows)):
        raise LedgerError(
            f"{label}/{_INDEX} is not as ronsel writes it: `flows` must list objects that each have a `file`. "
            "Use the folder as ronsel left it."
        )
    errors.check_test_count(len(entries), label)
    for entry in entries:
        entry["file"] = entry["file"].replace("\\", "/").removeprefix("./")
    return entries


def _recorded_copies(folder: Path, label: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        # A folder with an index of its own is another run.
        folders[:] = sorted(name for name in folders if not Path(parent, name, _INDEX).exists())
        for name in sorted(names):
            file = os.fsencode(Path(parent, name).relative_to(folder).as_posix()).decode(errors="replace")
            if name.lower().endswith(_FLOW_SUFFIXES) and "\ntestRun:" in (_text_within(folder, file, label) or ""):
                yield file


def _unlisted_copies(folder: Path, entries: list[JsonObject], label: str) -> list[str]:
    known = {entry["file"] for entry in entries}
    return [file for file in _recorded_copies(folder, label) if file not in known]


def _read_flows(run: Run, folder: Path, entries: list[JsonObject], label: str) -> list[JsonObject]:
    """Fill in the run's tests, and return what each copy says about the run."""
    records = []
    missing = 0
    for number, entry in enumerate(entries, 1):
        file, flow_label = entry["file"], f"Flow {number} of {label}"
        is_copy = _stays_inside(file) and file.lower().endswith(_FLOW_SUFFIXES)
        content = _text_within(folder, file, label) if is_copy else None
        document = parse_flow(content, file, flow_label) if content and content.strip() else None
        test = read_flow(file, document, entry, flow_label)
        if not _stays_inside(file):
            test.file = test.suite = test.module = ""
        if document:
            records.append(as_dict(document.frontmatter, "testRun"))
        elif test.status is not Status.NOT_RUN:
            missing += 1
        run.tests.append(test)
    if missing:
        run.notices += (f"Steps are not shown for {count(missing, 'finished flow')} with no copy inside {label}.",)
    return records


def _stays_inside(file: str) -> bool:
    path = PurePosixPath(file)
    return not (path.is_absolute() or ".." in path.parts or file[1:3] == ":/")


def _info(index: JsonObject, records: list[JsonObject], tests: list[TestResult]) -> RunInfo:
    def stated(key: str) -> str | None:
        return next((as_text(source[key]) for source in (index, *records) if source.get(key)), None)

    times, run_id = as_dict(index, "times"), stated("id")
    # The id holds a local time with no zone, so it is never read as the start.
    started = parse_datetime(times.get("start")) or min((test.started for test in tests if test.started), default=None)
    return RunInfo(
        id=run_id or "",
        id_from="source" if run_id else "content",
        started=started,
        duration=parse_milliseconds(times.get("duration")),
        environment=stated("environment"),
        kind="e2e",
        trigger=stated("trigger"),
        view=stated("view"),
    )


def _crash(index: JsonObject, tests: list[TestResult], half_written: bool) -> str | None:
    if half_written:
        return "run.json is cut off: ronsel was stopped, or the folder was copied, while it was being written."
    unfinished = sum(test.status is Status.NOT_RUN for test in tests)
    if unfinished:
        return f"ronsel stopped before the run ended: {unfinished:,} of {count(len(tests), 'flow')} did not finish."
    if index.get("status") not in _FINISHED:
        return "ronsel stopped before it closed the run."
    if index["status"] == "failed" and not any(test.status in FAILING for test in tests):
        return "ronsel says that the run failed, but none of its flows did."
    return None


def _note_upload(run: Run, upload: JsonObject) -> None:
    at = parse_datetime(upload.get("at"))
    if upload.get("status") == "uploaded" and at:
        target = as_text(upload.get("target")) or "sharepoint"
        run.uploads = (Upload(at, as_text(upload.get("path")), as_text(upload.get("url")), target),)
    elif upload.get("status") == "failed":
        run.notices += (f"ronsel could not upload its report: {as_text(upload.get('error')) or 'no reason given.'}",)
