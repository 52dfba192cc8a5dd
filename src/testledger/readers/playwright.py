"""Playwright's JSON report. A test is one spec in one project, and its `results` are its attempts."""

import re
from collections.abc import Iterator
from posixpath import dirname

from testledger.model import FAILING, Attachment, Json, Run, RunInfo, Status, Step, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import before_frames, error_type_from, paragraphs
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import (
    checked_run,
    embedded_attachment,
    load_error,
    name_of,
    status_of,
    suite_of,
    with_attempts,
)
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    as_texts,
    parse_datetime,
    parse_milliseconds,
    without_colour,
)

NAME = "playwright"

_OUTCOMES = {"expected": Status.PASSED, "flaky": Status.PASSED, "unexpected": Status.FAILED, "skipped": Status.SKIPPED}
_UNFINISHED = {"skipped": Status.SKIPPED, "interrupted": Status.NOT_RUN}
_STOPPED_EARLY = "Testing stopped early"
_NOT_FAILURES = ("Error: No tests found", _STOPPED_EARLY)
_GLOBAL_TIMEOUT = r"Timed out waiting \S+ for the (?:entire test run|test suite to run)"


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    config = report.get("config")
    return isinstance(config, dict) and (isinstance(report.get("suites"), list) or "forbidOnly" in config)


def read(document: Document) -> Run:
    report = document.data
    config, stats = as_dict(report, "config"), as_dict(report, "stats")
    folder = _test_folder(config)
    found = [each for suite in as_dicts(report.get("suites")) for each in _cases(suite, ())]
    entries = [_test(case, spec, titles, folder) for case, spec, titles in found]
    remarks = []
    for error in as_dicts(report.get("errors")):
        if (message := without_colour(as_text(error.get("message")))).startswith(_NOT_FAILURES):
            remarks.append(message)
        else:
            entries.append(_run_error(error, as_text(config.get("rootDir")), folder))

    info = _info(as_dict(config, "metadata"))
    starts = (test.started for test in entries if test and test.started)
    info.started = parse_datetime(stats.get("startTime")) or min(starts, default=None)
    info.duration = parse_milliseconds(stats.get("duration"))
    run = checked_run(entries, info, document.label, claims_failure=as_int(stats.get("unexpected")) > 0)
    run.output = paragraphs(remarks)
    run.stopped_early = any(remark.startswith(_STOPPED_EARLY) for remark in remarks)
    # Reaching --max-failures interrupts tests too, but that is a run which failed, not one which broke.
    attempts = (result for case, _, _ in found for result in as_dicts(case.get("results")))
    if not remarks and any(result.get("status") == "interrupted" for result in attempts):
        run.crashed = f"{document.label} says that the run was interrupted."
    if any(test.load_error and re.match(_GLOBAL_TIMEOUT, without_colour(test.message)) for test in run.tests):
        run.crashed = f"{document.label} says that the run reached its global timeout."
    return run


def _info(metadata: JsonObject) -> RunInfo:
    commit, ci = as_dict(metadata, "gitCommit"), as_dict(metadata, "ci")
    branch = as_text(ci.get("branch") or commit.get("branch"))
    return RunInfo(
        commit=as_text(commit.get("hash") or ci.get("commitHash") or metadata.get("revision.id")) or None,
        branch=branch if branch not in ("", "HEAD") else None,
        build_url=as_text(ci.get("buildHref") or metadata.get("ci.link")) or None,
        pull_request_url=as_text(ci.get("prHref")) or None,
    )


def _test_folder(config: JsonObject) -> str:
    """Files are named from the test folder; this is that folder as seen from the project."""
    project, tests = (as_text(config.get(key)).replace("\\", "/") for key in ("configFile", "rootDir"))
    project = dirname(project)
    return f"{tests[len(project) + 1 :]}/" if project and tests.startswith(f"{project}/") else ""


def _cases(suite: JsonObject, titles: tuple[str, ...]) -> Iterator[tuple[JsonObject, JsonObject, tuple[str, ...]]]:
    title = as_text(suite.get("title"))
    titles = (*titles, title if titles else title.replace("\\", "/"))
    for spec in as_dicts(suite.get("specs")):
        for case in as_dicts(spec.get("tests")):
            yield case, spec, titles
    for child in as_dicts(suite.get("suites")):
        yield from _cases(child, titles)


def _test(case: JsonObject, spec: JsonObject, titles: tuple[str, ...], folder: str) -> TestResult | None:
    status = status_of(case.get("status"), _OUTCOMES)
    if status is None:
        return None
    expected = as_text(case.get("expectedStatus")) or "passed"
    tries = [_attempt(result, expected) for result in as_dicts(case.get("results"))] or [TestResult("", status)]
    # In a serial group, the retry of a failed test is skipped when one before it fails; the failure is the result.
    while status is not Status.SKIPPED and len(tries) > 1 and tries[-1].status in _UNFINISHED.values():
        tries.pop()
    test = with_attempts(tries[-1], tries[:-1])
    test.name, test.suite, test.variant = (
        name_of(spec.get("title")),
        suite_of(*titles),
        as_text(case.get("projectName")),
    )
    test.status, test.flaky = status, case["status"] == "flaky"
    test.file = folder + relative_path(as_text(spec.get("file")) or titles[0])
    test.line = as_int(spec.get("line")) or None
    test.tags = tuple(tag.removeprefix("@") for tag in as_texts(spec.get("tags")))
    notes = _annotations(case)
    if status is Status.SKIPPED:
        test.message = as_text(notes.get("skip") or notes.get("fixme"))
        if expected != "skipped" and not notes.keys() & {"skip", "fixme"} and "expectedStatus" in case:
            test.status = Status.NOT_RUN
    test.properties = {kind: note for kind, note in notes.items() if kind not in ("skip", "serial")} or None
    return test


def _annotations(case: JsonObject) -> dict[str, Json]:
    notes: dict[str, list[str]] = {}
    for note in as_dicts(case.get("annotations")):
        notes.setdefault(as_text(note.get("type")), []).extend(as_texts(note.get("description")))
    return {kind: "\n".join(descriptions) for kind, descriptions in notes.items()}


def _attempt(result: JsonObject, expected: str) -> TestResult:
    ended = as_text(result.get("status"))
    tried = TestResult(
        name="",
        status=_UNFINISHED.get(ended) or (Status.PASSED if ended == expected else Status.FAILED),
        duration=parse_milliseconds(result.get("duration")),
        started=parse_datetime(result.get("startTime")),
        output=_stream(result.get("stdout")),
        error_output=_stream(result.get("stderr")),
        steps=tuple(map(_step, as_dicts(result.get("steps")))),
        attachments=tuple(map(_attachment, as_dicts(result.get("attachments")))),
    )
    errors = as_dicts(result.get("errors"))
    first = as_dict(result, "error") or next(iter(errors), {})
    # Each of `errors` is the whole report of one: message, source lines and frames.
    reports = [as_text(error.get("stack") or error.get("message")) for error in errors]
    tried.trace = paragraphs(reports) or _trace(first)
    if tried.status in FAILING:
        tried.message = _message(first) or ("Expected to fail, but passed." if ended == "passed" else "")
        tried.error_type = error_type_from(as_text(first.get("stack")) or tried.message)
    return tried


def _message(error: JsonObject) -> str:
    return before_frames(as_text(error.get("message") or error.get("value") or error.get("stack")))


def _trace(error: JsonObject) -> str:
    return paragraphs((as_text(error.get("stack")), as_text(error.get("snippet"))))


def _stream(chunks: object) -> str:
    return "".join(
        as_text(chunk.get("text")) or embedded_attachment("", "text/plain", as_text(chunk.get("buffer"))).text
        for chunk in as_dicts(chunks)
    )


def _step(step: JsonObject) -> Step:
    error = as_dict(step, "error")
    return Step(
        name=as_text(step.get("title")),
        status=Status.FAILED if error else Status.PASSED,
        duration=parse_milliseconds(step.get("duration")),
        message=_message(error),
        steps=tuple(map(_step, as_dicts(step.get("steps")))),
    )


def _attachment(attached: JsonObject) -> Attachment:
    name, media_type = as_text(attached.get("name")), as_text(attached.get("contentType"))
    if body := as_text(attached.get("body")):
        return embedded_attachment(name, media_type, body)
    return Attachment(name, media_type, path=as_text(attached.get("path")))


def _run_error(error: JsonObject, root: str, folder: str) -> TestResult:
    """A file that did not load, a failed global setup, a web server that did not start."""
    path = relative_path(as_text(as_dict(error, "location").get("file")), root)
    return load_error(path, _message(error), _trace(error), file=path and folder + path)
