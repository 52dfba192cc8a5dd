"""Building tests and runs from the values in a runner's report."""

import re
from base64 import b64decode
from collections.abc import Iterable, Mapping
from datetime import datetime

from testledger.files import decode
from testledger.model import FAILING, Attachment, Attempt, Run, RunInfo, Status, TestResult
from testledger.model.wording import count
from testledger.readers.parsing.failures import error_type_from
from testledger.readers.parsing.names import stable_name
from testledger.readers.parsing.values import as_text
from testledger.readers.parsing.xml import as_properties

OUTSIDE_TESTS = "(outside any test)"
"""The name of the entry that stands for a failure which belongs to no test."""

_MOST_RETRIES = 100

_COMMIT_NAMES = ("commit", "gitcommit", "gitcommitid", "commitsha", "commithash", "gitsha", "githubsha", "cicommitsha")
_BRANCH_NAMES = ("branch", "gitbranch", "branchname", "cicommitbranch")


def name_of(value: object) -> str:
    return stable_name(as_text(value)) or "(unnamed)"


def suite_of(*levels: str) -> str:
    return " > ".join([stable_name(level) for level in levels if level])


def status_of(word: object, words: Mapping[str, Status]) -> Status | None:
    """None where there is no word. One that the format does not define is an error, never a pass."""
    return words.get(word.strip().lower(), Status.ERROR) if word and isinstance(word, str) else None


def load_error(suite: str, message: str, trace: str = "", *, name: str = OUTSIDE_TESTS, file: str = "") -> TestResult:
    """The entry for a file, suite or hook that failed outside any test."""
    entry = TestResult(name, Status.ERROR, suite, file=file, message=message, trace=trace, load_error=True)
    entry.error_type = error_type_from(message) or error_type_from(trace)
    return entry


def embedded_attachment(name: str, media_type: str, content: str) -> Attachment:
    """From base64. Text is unpacked so that it can be masked; older runners do not encode it at all."""
    try:
        data = b64decode("".join(content.split()), validate=True)
        if not any(kind in media_type for kind in ("text/", "json", "xml", "yaml")):
            return Attachment(name, media_type, data=data)
        data.decode()  # A plain word can be valid base64 by chance, but then seldom of valid text.
    except ValueError:
        return Attachment(name, media_type, text=content)
    return Attachment(name, media_type, text=decode(data))


def unrecorded_attempts(retries: int) -> tuple[Attempt, ...]:
    """For runners that count the failed tries but keep nothing of them."""
    return tuple(Attempt(Status.FAILED) for _ in range(min(retries, _MOST_RETRIES)))


def with_phpunit_attempts(test: TestResult) -> TestResult:
    """PHPUnit reports only the last attempt, and numbers it in the test's name."""
    if test.file.endswith(".php") and (last := re.fullmatch(r"(.+) \(attempt (\d{1,9}) of \d+\)", test.name)):
        test.name, test.attempts = last[1], unrecorded_attempts(int(last[2]) - 1)
        test.flaky = test.status is Status.PASSED and bool(test.attempts)
    return test


def with_attempts(test: TestResult, earlier: Iterable[TestResult]) -> TestResult:
    test.attempts = tuple(
        Attempt(
            status=tried.status,
            duration=tried.duration,
            message=tried.message,
            trace=tried.trace,
            error_type=tried.error_type,
            output="\n".join(filter(None, (tried.output, tried.error_output))),
            steps=tried.steps,
            attachments=tried.attachments,
        )
        for tried in earlier
    )
    test.flaky = test.status is Status.PASSED and any(attempt.status in FAILING for attempt in test.attempts)
    return test


def checked_run(
    entries: list[TestResult | None],
    info: RunInfo,
    label: str,
    *,
    claims_tests: bool = False,
    claims_failure: bool = False,
) -> Run:
    """The run, crashed if its entries fall short of what its header claims. None is an entry without a result."""
    run = Run([test for test in entries if test], info)
    failing = [test for test in run.tests if test.status in FAILING]
    for test in failing:
        if test.status is Status.ERROR and not (test.message or test.trace):
            test.message = "The runner recorded neither a clear result nor a reason."
    if missing := len(entries) - len(run.tests):
        run.crashed = f"{label} lists {count(missing, 'test')} without a result."
    elif claims_failure and not failing:
        run.crashed = f"{label} says that the run failed but lists no failed test."
    elif claims_tests and not entries:
        run.crashed = f"{label} counts tests but lists none."
    return run


def note_start(run: Run, started: datetime | None) -> None:
    """The run began with the earliest thing in it."""
    if started and (not run.info.started or started < run.info.started):
        run.info.started = started


def note_end(run: Run, ended: datetime | None) -> None:
    if ended and run.info.started and ended >= run.info.started:
        run.info.duration = max((ended - run.info.started).total_seconds(), run.info.duration or 0)


def state_properties(run: Run, pairs: list[tuple[str, str]]) -> None:
    """Keep the suites' properties, and take the commit and branch from those with the usual names."""
    run.properties = as_properties(pairs)
    stated = {re.sub(r"^env\.|[^a-z]", "", name.lower()): value for name, value in (run.properties or {}).items()}
    commits = (stated.get(name, "") for name in _COMMIT_NAMES)
    run.info.commit = next((commit for commit in commits if re.fullmatch(r"[0-9a-fA-F]{7,64}", commit)), None)
    branches = (stated.get(name, "") for name in _BRANCH_NAMES)
    branch = next((branch for branch in branches if re.fullmatch(r"[^\s$]+", branch)), "")
    run.info.branch = branch.removeprefix("refs/heads/").removeprefix("origin/") or None
