"""One test with everything known about it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from markupsafe import Markup
from msgspec.structs import replace

from testledger.history.model import JudgedRun, RunRef
from testledger.history.stack_frames import frames
from testledger.model import FAILING, Attachment, Status, TestResult
from testledger.model.text import one_line, plain
from testledger.views.ansi import LinkSpan, coloured
from testledger.views.labels import Label, status_of
from testledger.views.links import anchor
from testledger.views.repository import Repository
from testledger.views.values import DiffLine, diff, diff_in_message

FileUrl = Callable[[Attachment], str]
"""Where a page finds an attachment's bytes; empty if it does not have them."""

LEAN_TEXT = 3000
PARAMETERS_IN_A_ROW = 60  # Characters.
_PYTEST_ERROR_LINES = re.compile(r"(?m)^E  .*(?:\nE(?:  .*)?$)*")
_WITHOUT_A_MESSAGE = {
    Status.FAILED: "The runner reported a failure but gave no message. Its own log may say more.",
    Status.ERROR: "The runner reported an error but gave no message. Its own log may say more.",
    Status.SKIPPED: "Skipped; the runner gave no reason.",
    Status.UNVERIFIABLE: "It could not be checked automatically, so someone needs to verify it by hand.",
    Status.NOT_RUN: "Planned, but the run never reached it.",
}


class Evidence(NamedTuple):
    test: TestResult
    label: Label
    anchor: str
    summary: str  # The message on one line, or a sentence that says why there is none.
    diff: list[DiffLine]
    trace: Markup
    location: str
    location_url: str
    history_url: str
    recent: str
    failing_since: RunRef | None
    file_url: FileUrl


def summary_of(test: TestResult) -> str:
    earlier = next((attempt.message for attempt in test.attempts if attempt.message), "") if test.flaky else ""
    if text := test.message or test.trace or earlier:
        return one_line(text)
    failed_check = next((check for check in test.checks if check.status in FAILING), None)
    return one_line(failed_check.name) if failed_check else _WITHOUT_A_MESSAGE.get(test.status, "")


def has_more_than_logs(test: TestResult) -> bool:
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
        or len(test.message) > 200
    )


def without_logs(test: TestResult) -> TestResult:
    """Without its logs and HTTP exchanges."""
    steps = tuple(replace(step, output="", request=None, response=None, steps=()) for step in test.steps)
    return replace(test, output="", error_output="", request=None, response=None, steps=steps)


def lean(test: TestResult) -> TestResult:
    """Only what a diagnosis needs, for a report that must be small."""
    return TestResult(
        test.name,
        test.status,
        test.suite,
        test.duration,
        test.id,
        test.file,
        test.variant,
        test.module,
        flaky=test.flaky,
        line=test.line,
        message=head_and_tail(test.message or summary_of(test), LEAN_TEXT),
        trace=head_and_tail(test.trace, LEAN_TEXT),
        output=head_and_tail(test.output, LEAN_TEXT),
        error_output=head_and_tail(test.error_output, LEAN_TEXT),
    )


def head_and_tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… {len(text) - limit:,} characters left out …]\n{text[-(limit // 2) :]}"


class EvidenceMaker(NamedTuple):
    judged: JudgedRun
    repository: Repository
    file_url: FileUrl

    def of(self, test: TestResult) -> Evidence:
        judged, failing = self.judged, test.status in FAILING
        return Evidence(
            test=test,
            label=status_of(test),
            anchor=anchor(test.id),
            summary=summary_of(test),
            diff=_difference(test) if failing else [],
            trace=linked_trace(test.trace, test.message, test.file, judged.info.commit, self.repository),
            location=f"{test.file}:{test.line}" if test.file and test.line else test.file,
            location_url=test.file and self.repository.line(judged.info.commit, test.file, test.line),
            history_url="",
            recent=judged.recent.get(test.id, "") if judged.changes else "",
            failing_since=judged.changes.still_failing.get(test.id) if judged.changes else None,
            file_url=self.file_url,
        )


def _difference(test: TestResult) -> list[DiffLine]:
    """Unless a failed check shows its own."""
    checks = [*test.checks, *(check for step in test.steps for check in step.checks)]
    if any(check.status in FAILING and (check.expected, check.actual) != (None, None) for check in checks):
        return []
    return diff(test.expected, test.actual) or diff_in_message(test.message)


def linked_trace(trace: str, message: str, file: str, commit: str | None, repository: Repository) -> Markup:
    """With the project's own frames linked to their source at that commit. It does not repeat the message."""
    # Java and JavaScript open a trace with the whole message, which is already in view.
    before, found, after = trace.partition(message.strip()) if message.strip() else ("", "", "")
    if found and "\n" not in before and (not after or after[0] in "\r\n") and (not before or before.endswith(": ")):
        trace = f"{before.removesuffix(': ')}{after}".lstrip("\r\n")
    if not trace.strip():
        return Markup()
    links = []
    if commit and repository.url:
        for frame in frames(plain(trace)):
            if frame.in_project and (url := repository.line(commit, frame.file, frame.line, file)):
                links.append(LinkSpan(frame.start, frame.end, url))
    html = coloured(trace, links)
    return html if "\x1b" in trace else Markup(_PYTEST_ERROR_LINES.sub(_in_red, str(html)))


def _in_red(lines: re.Match[str]) -> str:
    return f'<span class="ansi-red">{lines[0]}</span>'
