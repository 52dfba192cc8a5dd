"""A flow as a test: its document, the results in it, and what the run's index says of it."""

from pathlib import PurePosixPath

from testledger.model import FAILING, Status, TestResult
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_int,
    as_list,
    as_text,
    parse_datetime,
    parse_milliseconds,
    without_colour,
)
from testledger.readers.ronsel.markdown import FlowDocument
from testledger.readers.ronsel.steps import StepOutcome, read_step, without_step_prefix

_SHOWN_ELSEWHERE = {"title", "description", "tags", "testRun", "unverifiable"}


def read_flow(file: str, document: FlowDocument | None, entry: JsonObject, label: str) -> TestResult:
    """`entry` is the flow's place in run.json. Either it or the document may be missing."""
    path = PurePosixPath(file)
    front = document.frontmatter if document else {}
    record, times = as_dict(front, "testRun"), as_dict(entry, "times")
    outcomes = [read_step(step, number, label) for number, step in enumerate(document.steps if document else (), 1)]
    test = TestResult(
        name=without_colour(document.title if document else as_text(entry.get("title")).strip() or path.stem),
        status=Status.NOT_RUN,
        suite=" > ".join(path.parts[:-1]),
        id=file,  # Not the title, so that a retitled flow keeps its history.
        file=file,
        module=path.parts[0] if len(path.parts) > 1 else "",
        started=parse_datetime(times.get("start")) or parse_datetime(record.get("startedAt")),
        duration=parse_milliseconds(times.get("duration")),
        description=as_text(front.get("description")).strip(),
        closing=document.closing if document else "",
        tags=_tags(front),
        properties={key: value for key, value in front.items() if key not in _SHOWN_ELSEWHERE} or None,
        steps=tuple(outcome.step for outcome in outcomes),
    )
    ended = parse_datetime(times.get("end")) or parse_datetime(record.get("finishedAt"))
    if test.duration is None and test.started and ended and ended >= test.started:
        test.duration = (ended - test.started).total_seconds()
    _set_status(test, outcomes, entry, record)
    if test.status is Status.PASSED and _is_unverifiable(front, test.tags):
        test.status, test.flaky = Status.UNVERIFIABLE, False
        test.message = "The flow is marked unverifiable: its outcome needs a manual check."
    return test


def _set_status(test: TestResult, outcomes: list[StepOutcome], entry: JsonObject, record: JsonObject) -> None:
    """The index and the copy are written at different moments. A failure in either counts."""
    stated = (entry.get("status"), record.get("status"))
    error = without_step_prefix(as_text(entry.get("error") or record.get("error")))
    if failed := next((outcome for outcome in outcomes if outcome.step.status in FAILING), None):
        step, test.error_type = failed.step, failed.error_type
        test.status, test.message, test.trace = step.status, step.message or error, step.trace
    elif "failed" in stated or error or as_int(as_dict(entry, "steps").get("failed")):
        test.status = Status.FAILED if error.startswith("Test failed for step") else Status.ERROR
        test.message = error
    elif "passed" in stated:
        test.status, test.flaky = Status.PASSED, any(each.step.retries and not each.polls for each in outcomes)
    elif "running" in stated:
        test.message = "The run stopped while this flow was running."
    elif entry:
        test.message = "The run stopped before this flow."


def _tags(frontmatter: JsonObject) -> tuple[str, ...]:
    stated = frontmatter.get("tags")
    tags = stated.split(",") if isinstance(stated, str) else map(as_text, as_list(stated))
    return tuple(tag.strip() for tag in tags if tag.strip())


def _is_unverifiable(frontmatter: JsonObject, tags: tuple[str, ...]) -> bool:
    return frontmatter.get("unverifiable") is True or "unverifiable" in map(str.lower, tags)
