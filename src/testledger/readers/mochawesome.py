"""mochawesome's JSON report, from Mocha or Cypress, merged or not."""

import re
from collections.abc import Iterator

from testledger.model import Attachment, Json, Run, Status, TestResult
from testledger.readers.mocha import run_of
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import error_type_from, paragraphs
from testledger.readers.parsing.json import parse_embedded
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import embedded_attachment, name_of, suite_of
from testledger.readers.parsing.values import JsonObject, as_dict, as_dicts, as_list, as_text, parse_milliseconds

NAME = "mochawesome"

_MEDIA_PATH = r"(?i)(?!https?:)[^\n]{1,500}\.(?:png|jpe?g|gif|webp|mp4|webm)"


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    return "passes" in as_dict(report, "stats") and ("results" in report or "suites" in report)


def read(document: Document) -> Run:
    report = document.data
    roots = as_dicts(report.get("results") or report.get("suites"))  # The latter before version 4.
    entries = [entry for root in roots for entry in _entries(root, "", (), document.label)]
    run = run_of(entries, as_dict(report, "stats"), document.label)
    run.stopped_early = any(test.status is Status.NOT_RUN for test in run.tests)
    return run


def _entries(suite: JsonObject, path: str, titles: tuple[str, ...], label: str) -> Iterator[TestResult | None]:
    path = _path(suite) or path
    titles = (*titles, as_text(suite.get("title")))
    hooks = as_dicts(suite.get("beforeHooks")) + as_dicts(suite.get("afterHooks"))
    cases = [(case, _status(case)) for case in as_dicts(suite.get("tests"))]
    cases += [(hook, Status.ERROR) for hook in hooks if _status(hook) is Status.FAILED]
    for case, status in cases:
        yield _test(case, status, suite_of(path, *titles), path, label) if status else None
    for child in as_dicts(suite.get("suites")):
        yield from _entries(child, path, titles, label)


def _path(suite: JsonObject) -> str:
    file, full = (as_text(suite.get(key)).replace("\\", "/") for key in ("file", "fullFile"))
    if suite.get("root") and file.startswith("/"):
        return ""  # Mocha's root holds tests of every file but names just one. Cypress has a root for each.
    # `file` is `fullFile` less the working directory, if it lies there.
    return relative_path(file if file == full else file.lstrip("/"))


def _status(case: JsonObject) -> Status | None:
    state = case.get("state")
    if case.get("fail") or state == "failed":
        return Status.FAILED
    if case.get("pending") or state == "pending":
        return Status.SKIPPED
    if case.get("pass") or state == "passed":
        return Status.PASSED
    return Status.NOT_RUN if case.get("skipped") else None


def _test(case: JsonObject, status: Status, suite: str, path: str, label: str) -> TestResult:
    error = as_dict(case, "err")
    stack = as_text(error.get("estack") or error.get("stack"))
    test = TestResult(
        name=name_of(case.get("title")),
        status=status,
        suite=suite,
        duration=parse_milliseconds(case.get("duration")),
        file=path,
        message=as_text(error.get("message")).strip(),
        trace=paragraphs((stack, as_text(error.get("diff")))),
        error_type=error_type_from(stack),
        load_error=status is Status.ERROR,  # A hook.
    )
    if context := as_text(case.get("context")):
        items = parse_embedded(context, label)
        _add_context(test, as_list(items))
    return test


def _add_context(test: TestResult, items: list[Json]) -> None:
    """What `addContext` was given: text, a screenshot, or a title with either or with any value."""
    attachments, lines, properties = [], [], {}
    for number, item in enumerate(items, start=1):
        title, value = (as_text(item.get("title")), item.get("value")) if isinstance(item, dict) else ("", item)
        said = as_text(value)
        if inline := re.match(r"data:([\w/+.-]+);base64,", said):
            attachments.append(embedded_attachment(title or "screenshot", inline[1], said[inline.end() :]))
        elif re.fullmatch(_MEDIA_PATH, said):
            attachments.append(Attachment(title or re.split(r"[/\\]", said)[-1], path=said))
        elif title:
            properties[f"{title} {number}" if title in properties else title] = value
        else:
            lines.append(said)
    test.attachments, test.output, test.properties = tuple(attachments), "\n".join(lines), properties or None
