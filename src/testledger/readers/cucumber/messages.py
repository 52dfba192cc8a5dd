"""Cucumber messages: one event a line. Unlike Cucumber's JSON report, they keep each retry."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from testledger.model import FAILING, Attachment, Run, RunInfo, Status, Step, TestResult
from testledger.readers import cucumber
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.errors import ENDS_INSIDE_TEST, cut_off_reason
from testledger.readers.parsing.failures import before_frames
from testledger.readers.parsing.json import json_lines
from testledger.readers.parsing.results import checked_run, embedded_attachment, load_error, suite_of, with_attempts
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    as_texts,
    elapsed,
    parse_datetime,
    parse_seconds,
)

NAME = "cucumber-messages"

_FIRST_MESSAGE = (
    r'(?m)^\{\s?"(?:meta":\s?\{.*"protocolVersion"|gherkinDocument":|source":\s?\{.*cucumber\.gherkin|testRunStarted":)'
)
_SEARCHED_CHARACTERS = 100_000


def recognises(document: Document) -> bool:
    return bool(re.search(_FIRST_MESSAGE, document.text[:_SEARCHED_CHARACTERS]))


def read(document: Document) -> Run:
    messages = _Messages(document.text)
    entries: list[TestResult | None] = [*messages.tests(), *messages.failures_outside_tests()]
    ends = messages.of("testRunFinished")
    failed = any(end.get("success") is False for end in ends)
    run = checked_run(entries, messages.info(), document.label, claims_failure=failed)
    results = (as_dict(end, "testStepResult") for end in messages.of("testStepFinished"))
    if run.crashed and any(result.get("status") == "PENDING" for result in results):
        run.crashed = f"{document.label} says that the run failed for a pending step, as it does in strict mode."
    run.stopped_early = cucumber.skips_the_rest(run.tests) or any(test.status is Status.NOT_RUN for test in run.tests)
    if messages.damaged or len(ends) < max(1, len(messages.of("testRunStarted"))):
        run.crashed = cut_off_reason(document.label)
    return run


class _Messages:
    """Every message by its kind. They refer to each other by id."""

    def __init__(self, text: str) -> None:
        self.damaged = False
        self._by_kind: dict[str, list[JsonObject]] = defaultdict(list)
        for envelope in json_lines(text):
            self.damaged |= envelope is None
            for kind, message in (envelope or {}).items():
                self._by_kind[kind].append(as_dict(message))
        self._pickles = self._by("pickle", "id")
        self._starts = self._by("testCaseStarted", "testCaseId")
        self._ends = self._by("testCaseFinished", "testCaseStartedId")
        self._results = self._by("testStepFinished", "testCaseStartedId", "testStepId")
        self._attachments = self._by("attachment", "testCaseStartedId", "testStepId")
        self._features = self._by("gherkinDocument", "uri")
        self._nodes = {
            as_text(node.get("id")): node
            for document in self.of("gherkinDocument")
            for node in _gherkin_nodes(as_dict(document, "feature"))
        }

    def of(self, kind: str) -> list[JsonObject]:
        return self._by_kind[kind]

    def _by(self, kind: str, *keys: str) -> dict[str, list[JsonObject]]:
        found = defaultdict(list)
        for message in self.of(kind):
            found[" ".join(as_text(message.get(key)) for key in keys)].append(message)
        return found

    def info(self) -> RunInfo:
        ci = as_dict(_first(self.of("meta")), "ci")
        started = _time(_first(self.of("testRunStarted")))
        return RunInfo(
            started=started,
            duration=elapsed(started, _time(_first(self.of("testRunFinished")[-1:]))),
            commit=as_text(as_dict(ci, "git").get("revision")) or None,
            branch=as_text(as_dict(ci, "git").get("branch")) or None,
            build_url=as_text(ci.get("url")) or None,
        )

    def tests(self) -> Iterator[TestResult]:
        for case in self.of("testCase"):
            pickle = _first(self._pickles[as_text(case.get("pickleId"))])
            starts = self._starts[as_text(case.get("id"))] or [{}]
            *earlier, last = [self._attempt(case, pickle, start) for start in starts]
            yield with_attempts(last, earlier)

    def _attempt(self, case: JsonObject, pickle: JsonObject, start: JsonObject) -> TestResult:
        start_id, uri = as_text(start.get("id")), as_text(pickle.get("uri"))
        written = {as_text(step.get("id")): step for step in as_dicts(pickle.get("steps"))}
        steps: list[Step] = []
        own_steps: list[Step] = []
        for planned in as_dicts(case.get("testSteps")):
            step = written.get(as_text(planned.get("pickleStepId")))
            steps.append(self._step(f"{start_id} {as_text(planned.get('id'))}", step, is_after=bool(own_steps)))
            if step:
                own_steps.append(steps[-1])
        scenario, *row = [self._nodes.get(node, {}) for node in as_texts(pickle.get("astNodeIds"))] or [{}]
        line = as_dict(row[0] if row else scenario, "location").get("line")
        test = cucumber.scenario_result({**scenario, "id": "", "name": pickle.get("name"), "line": line}, steps)
        test.file, test.started = cucumber.feature_path(uri), _time(start)
        test.suite = suite_of(as_text(as_dict(_first(self._features[uri]), "feature").get("name"))) or test.file
        test.tags = tuple(as_text(tag.get("name")).removeprefix("@") for tag in as_dicts(pickle.get("tags")))
        if row:
            # Without the background's steps, as in the JSON report of Cucumber for Java.
            cucumber.identify_row(test, own_steps[-len(as_dicts(scenario.get("steps"))) :])
            test.parameters = as_dict(row[0], "values") or None
        if not self._ends[start_id] and test.status not in FAILING:
            test.status, test.message = Status.NOT_RUN, ENDS_INSIDE_TEST if start else ""
        return test

    def _step(self, key: str, written: JsonObject | None, *, is_after: bool) -> Step:
        """By way of the shape that a step has in the JSON report. A hook has no `written` step."""
        result = as_dict(_first(self._results[key]), "testStepResult")
        node = self._nodes.get(next(iter(as_texts(as_dict(written).get("astNodeIds"))), ""), {})
        argument = as_dict(written, "argument")
        rows = as_dicts(as_dict(argument, "dataTable").get("rows"))
        step = {
            "keyword": node.get("keyword") if written else "After" if is_after else "Before",
            "name": as_dict(written).get("text"),
            "content": as_dict(argument, "docString").get("content"),
            "rows": [{"cells": [cell.get("value") for cell in as_dicts(row.get("cells"))]} for row in rows],
            "result": {
                "status": result.get("status"),
                "duration": _seconds(as_dict(result, "duration")),
                "error_message": _error_text(result),
            },
        }
        return cucumber.step_result(step, 1, [_attachment(each) for each in self._attachments[key]])

    def failures_outside_tests(self) -> Iterator[TestResult]:
        for error in self.of("parseError"):
            path = cucumber.feature_path(as_text(as_dict(error, "source").get("uri")))
            yield load_error(path, as_text(error.get("message")), file=path)
        hooks = [as_dict(end, "result") for end in self.of("testRunHookFinished")]
        failures = [result for result in hooks if result.get("status") == "FAILED"]
        for failure in failures or [end for end in self.of("testRunFinished") if end.get("exception")]:
            yield load_error("", before_frames(_error_text(failure)), _error_text(failure))


def _gherkin_nodes(parent: JsonObject) -> Iterator[JsonObject]:
    """Scenarios, steps and example rows. A row gains its `values` by column."""
    for child in as_dicts(parent.get("children")):
        yield from _gherkin_nodes(as_dict(child, "rule"))
        scenario = as_dict(child, "scenario") or as_dict(child, "background")
        yield from (scenario, *as_dicts(scenario.get("steps")))
        for examples in as_dicts(scenario.get("examples")):
            names = _cells(as_dict(examples, "tableHeader"))
            for row in as_dicts(examples.get("tableBody")):
                yield {**row, "values": dict(zip(names, _cells(row), strict=False))}


def _cells(row: JsonObject) -> list[str]:
    return [as_text(cell.get("value")) for cell in as_dicts(row.get("cells"))]


def _attachment(message: JsonObject) -> Attachment:
    name, media_type = as_text(message.get("fileName")) or "attachment", as_text(message.get("mediaType"))
    if message.get("contentEncoding") == "BASE64":
        return embedded_attachment(name, media_type, as_text(message.get("body")))
    return Attachment(name, media_type, text=as_text(message.get("body")))


def _error_text(result: JsonObject) -> str:
    exception = as_dict(result, "exception")
    message, stack = as_text(exception.get("message")), as_text(exception.get("stackTrace"))
    return as_text(result.get("message")) or (stack if message in stack else f"{message}\n{stack}")


def _first(messages: list[JsonObject]) -> JsonObject:
    return messages[0] if messages else {}


def _seconds(time: JsonObject) -> float:
    return (parse_seconds(time.get("seconds")) or 0) + as_int(time.get("nanos")) / 1e9


def _time(message: JsonObject) -> datetime | None:
    timestamp = as_dict(message, "timestamp")
    second = parse_datetime(timestamp.get("seconds"))
    return second and second + timedelta(microseconds=as_int(timestamp.get("nanos")) // 1000)
