"""One test with everything known about it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from markupsafe import Markup
from msgspec.structs import replace

from testledger.history.model import JudgedRun, RunRef
from testledger.history.stack_frames import project_frames
from testledger.model import FAILING, Check, Status, Step, TestResult
from testledger.model.text import one_line, plain
from testledger.views.ansi import LinkSpan, coloured
from testledger.views.attachments import EvidenceFiles
from testledger.views.labels import Label, status_of
from testledger.views.links import Links
from testledger.views.repository import Repository
from testledger.views.values import DiffLine, diff, diff_in_message

LONGEST_NAME = 2000
LONGEST_SUMMARY = 200
PARAMETERS_IN_A_ROW = 60  # Characters.
_PYTEST_ERROR_LINES = r"(?m)^E  .*(?:\nE(?:  .*)?$)*"
_NO_TRACE = Markup()
_WITHOUT_A_MESSAGE = {
    Status.FAILED: "The runner reported a failure but gave no message. Its own log may say more.",
    Status.ERROR: "The runner reported an error but gave no message. Its own log may say more.",
    Status.SKIPPED: "Skipped; the runner gave no reason.",
    Status.UNVERIFIABLE: "It could not be checked automatically, so someone needs to verify it by hand.",
    Status.NOT_RUN: "Planned, but the run never reached it.",
}


class TestEvidence(NamedTuple):
    test: TestResult
    label: Label
    diff: list[DiffLine]
    trace: Markup
    trace_url: str  # Of the whole trace, if the page has only part of it.
    location: str
    location_url: str
    history_url: str
    failing_since: RunRef | None
    has_linked_property: bool


def elided(text: str, limit: int) -> str:
    """On one line, without its middle if it is too long. Names often differ only at the end."""
    line = one_line(text, max(len(text), 1))
    return line if len(line) <= limit else f"{line[: limit * 2 // 3]}…{line[-(limit // 3 - 1) :]}"


def full_name(test: TestResult) -> str:
    name = f"{test.name} [{test.variant}]" if test.variant else test.name
    return name if len(name) <= LONGEST_NAME else elided(name, LONGEST_NAME)


def summary_of(test: TestResult) -> str:
    """The message on one line, or a sentence that says why there is none."""
    failed_before = test.flaky or test.passed_on_rerun
    earlier = next((attempt.message for attempt in test.attempts if attempt.message), "") if failed_before else ""
    if text := test.message or test.trace or earlier:
        return _first_words(text[: LONGEST_SUMMARY * 8])
    failed_check = next((check for check in test.checks if check.status in FAILING), None)
    return one_line(failed_check.name) if failed_check else _WITHOUT_A_MESSAGE.get(test.status, "")


@lru_cache(maxsize=4096)
def _first_words(text: str) -> str:
    """Cached, since many failures share a message and each is asked for several times."""
    return one_line(text, LONGEST_SUMMARY)


def step_message(step: Step, said: str) -> str:
    """Empty if the text above the step, or its failed checks, already say all of it."""
    if step.message in said:
        return ""
    rest = step.message
    for check in step.checks:
        if check.status in FAILING:
            rest = rest.replace(check.message, "").replace(check.name, "")
    return step.message if rest == step.message or re.search(r"\w", rest) else ""


def has_more_than_logs(test: TestResult) -> bool:
    """Whether one row of a list is too little for it."""
    return bool(
        test.trace
        or test.steps
        or test.checks
        or test.request
        or test.response
        or test.attempts
        or test.attachments
        or test.description
        or (test.parameters and len(str(test.parameters)) > PARAMETERS_IN_A_ROW)
        or test.properties
        or (test.tags and any("://" in tag for tag in test.tags))
        or len(test.message) > LONGEST_SUMMARY
    )


def says_only_its_summary(test: TestResult, summary: str) -> bool:
    """Then opening it would show nothing new."""
    has_more = test.output or test.error_output or test.tags or test.parameters or has_more_than_logs(test)
    return not has_more and test.message in (summary, "") and not _difference(test)


def without_logs(test: TestResult) -> TestResult:
    """Without its logs and HTTP exchanges."""
    steps = tuple(replace(step, output="", request=None, response=None, steps=()) for step in test.steps)
    return replace(test, output="", error_output="", request=None, response=None, steps=steps)


def text_size(tests: Sequence[TestResult]) -> int:
    """About the least that the evidence of these tests can take, in bytes."""
    return sum(sum(map(len, map(attrgetter(field), tests))) for field in ("trace", "output", "error_output"))


def evidence_of(
    test: TestResult, judged: JudgedRun, repository: Repository, links: Links, files: EvidenceFiles
) -> TestEvidence:
    commit, changes = judged.info.commit, judged.changes
    trace, trace_url = files.excerpt(test.trace)
    return TestEvidence(
        test=test,
        label=status_of(test),
        diff=_difference(test) if test.status in FAILING else [],
        trace=linked_trace(trace, test.message, test.file, commit, repository),
        trace_url=trace_url,
        location=f"{test.file}:{test.line}" if test.file and test.line else test.file,
        location_url=test.file and repository.line(commit, test.file, test.line),
        history_url=links.test(test.id),
        failing_since=changes.still_failing.get(test.id) if changes else None,
        has_linked_property=bool(test.properties) and "://" in str(test.properties),
    )


def check_diff(check: Check) -> list[DiffLine]:
    return diff(check.expected, check.actual) if check.status in FAILING else []


def _difference(test: TestResult) -> list[DiffLine]:
    """Empty if a failed check shows its own."""
    if test.checks or test.steps:
        checks = [*test.checks, *(check for step in test.steps for check in step.checks)]
        if any(check.status in FAILING and (check.expected, check.actual) != (None, None) for check in checks):
            return []
    if test.expected is None and test.actual is None:
        return diff_in_message(test.message)
    return diff(test.expected, test.actual)


def linked_trace(trace: str, message: str, file: str, commit: str | None, repository: Repository) -> Markup:
    """With the project's own frames linked to their source at that commit. It does not repeat the message."""
    if not trace:
        return _NO_TRACE
    # Java and JavaScript open a trace with the whole message, which is already in view.
    before, found, after = trace.partition(message.strip()) if message.strip() else ("", "", "")
    if found and "\n" not in before and (not after or after[0] in "\r\n") and (not before or before.endswith(": ")):
        trace = f"{before.removesuffix(': ')}{after}".lstrip("\r\n")
    if not trace.strip():
        return _NO_TRACE
    links = []
    if commit and repository.url:
        for frame in project_frames(plain(trace)):
            if url := repository.line(commit, frame.file, frame.line, file):
                links.append(LinkSpan(frame.start, frame.end, url))
    html = coloured(trace, links)
    if "\x1b" in trace or "E  " not in trace:
        return html
    return Markup(re.sub(_PYTEST_ERROR_LINES, r'<span class="ansi-red">\g<0></span>', str(html)))
