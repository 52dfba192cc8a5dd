"""RSpec's JSON report."""

from testledger.model import Run, RunInfo, Status, TestResult
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import paragraphs
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import checked_run, load_error, name_of, status_of, suite_of
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    as_texts,
    parse_seconds,
    without_colour,
)

NAME = "rspec"

_STATUSES = {"passed": Status.PASSED, "failed": Status.FAILED, "pending": Status.SKIPPED}


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    examples = report.get("examples")
    # The summary comes last, so a file that is cut off is known by its examples.
    return isinstance(examples, list) and (
        "summary_line" in report or any("full_description" in example for example in as_dicts(examples[:1]))
    )


def read(document: Document) -> Run:
    report = document.data
    summary, messages = as_dict(report, "summary"), as_texts(report.get("messages"))
    entries = [_test(example) for example in as_dicts(report.get("examples"))]
    if as_int(summary.get("errors_outside_of_examples_count")):
        errors = [message for message in messages if "error occurred" in message]
        entries += map(_outside_error, errors or [paragraphs(messages)])
    run = checked_run(
        entries,
        RunInfo(duration=parse_seconds(summary.get("duration"))),
        document.label,
        claims_tests=as_int(summary.get("example_count")) > 0,
        claims_failure=as_int(summary.get("failure_count")) > 0,
    )
    run.output = paragraphs(messages)
    run.properties = {"seed": report["seed"]} if "seed" in report else None
    return run


def _test(example: JsonObject) -> TestResult | None:
    status = status_of(example.get("status"), _STATUSES)
    if status is None:
        return None
    # For a shared example, `file_path` is where it is defined and `id` starts with the spec that ran it.
    defined_in = relative_path(as_text(example.get("file_path")))
    path = relative_path(as_text(example.get("id")).rpartition("[")[0]) or defined_in
    description = as_text(example.get("description"))
    error = as_dict(example, "exception")
    message = as_text(error.get("message")).strip("\n")
    return TestResult(
        name=name_of(description),
        status=status,
        suite=suite_of(path, as_text(example.get("full_description")).removesuffix(description).strip()),
        duration=parse_seconds(example.get("run_time")),
        file=path,
        line=(as_int(example.get("line_number")) or None) if path == defined_in else None,
        message=message or as_text(example.get("pending_message")),
        trace="\n".join(as_texts(error.get("backtrace"))),
        error_type=as_text(error.get("class")),
    )


def _outside_error(report: str) -> TestResult:
    """A spec that did not load, or a failed suite or context hook."""
    trace = without_colour(report).strip()
    headline = trace.partition("\n")[0]
    path = relative_path(headline.partition("while loading ")[2].removesuffix("."))
    message = trace.partition("\n# ")[0].strip()
    return load_error(path, message, trace, file=path)
