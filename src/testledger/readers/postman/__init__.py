"""What Newman and Apidog share: each iteration of a request becomes a test, with its assertions as checks."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field

from testledger.model import Check, Run, RunInfo, Status, TestResult
from testledger.model.ids import default_test_id
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_text,
    elapsed,
    parse_datetime,
    without_colour,
)
from testledger.readers.postman.http import path_variables, request_of, response_of

_COMPARED_TEXTS = re.compile(r"expected '([^\n]{0,1000}?)' to (?:deeply )?equal '([^\n]{0,1000})'\Z")
_BETWEEN_NOUN_PHRASES = (
    r"(?i)(?:\s*+(?:[:,()=]|\b(?:is|are|was|were|be|has|have|should|must|equals?|match(?:es)?|gives?|returns?|returned"
    r"|contains?|includes?|stays?|of|in|for|from|with|to|and|after|not)\b))++\s*+"
)
_ENDS_IN_A_CREDENTIAL = (
    r"(?i)(?:token|secret|password|passphrase|key|credential|cookie|session|auth\w*|jwt|otp|pin)s?"
    r"(?: (?:value|header|id))?\W*$"
)
_SCRIPT_ERRORS = ("prerequestScript", "testScript", "scriptErrors")


class CollectionItem(NamedTuple):
    """An item of a collection, under the names of its folders."""

    folders: tuple[str, ...]
    item: JsonObject


class Call(Struct):
    """What a report holds on one request in one iteration. Any part may be missing."""

    item: JsonObject = field(default_factory=dict)
    iteration: int = 0
    execution: JsonObject = field(default_factory=dict)
    failures: list[JsonObject] = field(default_factory=list)


def walk(parent: JsonObject, folders: tuple[str, ...] = ()) -> Iterator[CollectionItem]:
    """Every folder and request, in order."""
    for item in as_dicts(parent.get("item")):
        yield CollectionItem(folders, item)
        if "item" in item:
            yield from walk(item, (*folders, as_text(item.get("name"))))


def ref_of(entry: JsonObject) -> str:
    return as_text(as_dict(entry, "cursor").get("ref"))


def iteration_of(entry: JsonObject) -> int:
    return as_int(as_dict(entry, "cursor").get("iteration"))


def add_executions(calls: dict[str, Call], executions: list[JsonObject], *, cut_off: bool) -> None:
    """By `ref`, since each request that a script sends repeats the whole execution."""
    if cut_off and executions:
        # The last may have lost a broken assertion, or hold half of a secret, which masking would not recognise.
        executions = executions[:-1]
    for number, execution in enumerate(executions):
        if item := as_dict(execution, "item"):
            calls[ref_of(execution) or f"#{number}"] = Call(item, iteration_of(execution), execution)


def add_failures(calls: dict[str, Call], failures: Iterable[JsonObject]) -> None:
    """A failure may have no execution, as when a script fails and then skips its request."""
    for failure in failures:
        call = calls.setdefault(ref_of(failure), Call(iteration=iteration_of(failure)))
        call.item = call.item or as_dict(failure, "source")
        call.failures.append(failure)


def test_of(call: Call, collection: str, folders: tuple[str, ...], iterations: int) -> TestResult:
    execution, timings = call.execution, as_dict(call.execution, "timings")
    request = request_of(execution.get("request") or call.item.get("request"))
    response = response_of(as_dict(execution, "response"))
    written = request_of(call.item.get("request")) if not call.item.get("name") else None
    name = as_text(call.item.get("name")) or (f"{written.method} {written.url}" if written else "Unnamed request")
    description = call.item.get("description") or as_dict(call.item, "request").get("description")
    test = TestResult(
        name=without_colour(name),
        status=Status.PASSED,
        suite=without_colour(" > ".join(folders) or collection),
        module=without_colour(folders[0] if folders else collection),
        variant=f"iteration {call.iteration + 1}",
        started=parse_datetime(timings.get("started")),
        duration=response.duration if response else _span(timings),
        description=as_text(description.get("content") if isinstance(description, dict) else description),
        request=request,
        response=response,
        parameters=path_variables(call.item.get("request"), execution.get("request")) or None,
    )
    if iterations <= 1 and not call.iteration:
        # A lone iteration needs no label, but keeps its id for the day that a second row of data is added.
        test.id, test.variant = default_test_id(test), ""
    _set_outcome(test, call)
    return test


def run_of(tests: list[TestResult], outcome: JsonObject, environment: Any, properties: JsonObject) -> Run:
    timings, error = as_dict(outcome, "timings"), outcome.get("error")
    info = RunInfo(
        started=parse_datetime(timings.get("started")),
        duration=_span(timings),
        environment=as_text(environment) or None,
    )
    reason = as_text(error.get("message") or error.get("code")) if isinstance(error, dict) else as_text(error)
    crashed = None if error in (None, False, "") else f"The run was aborted: {reason or 'no reason is given.'}"
    return Run(tests, info, crashed, properties=properties or None)


def stated(outcome: JsonObject, kind: str, figure: str) -> int:
    return as_int(as_dict(outcome, "stats", kind).get(figure))


def _span(timings: JsonObject) -> float | None:
    started, completed = parse_datetime(timings.get("started")), parse_datetime(timings.get("completed"))
    return elapsed(started, completed)


def _set_outcome(test: TestResult, call: Call) -> None:
    assertions = as_dicts(call.execution.get("assertions"))
    broken, thrown = _errors(call, assertions)
    checks = [_check(assertion) for assertion in assertions]
    shown = {(check.name, check.message) for check in checks}
    checks += [check for check in map(_broken_check, broken) if (check.name, check.message) not in shown]
    test.checks = tuple(checks)

    lines = [f"{check.name}: {check.message}".rstrip(": ") for check in checks if check.status is Status.FAILED]
    unanswered = [error for at, error in thrown if at.startswith(("request", "prerequest"))]
    if unanswered or (thrown and not lines):
        # Assertions on an answer that never came, or on a request that was never prepared, are not the cause.
        cause = unanswered[0] if unanswered else thrown[0][1]
        test.status, test.message = Status.ERROR, _message(cause)
    elif lines or call.execution.get("passed") is False:
        cause = broken[0] if broken else {}
        test.status, test.message = Status.FAILED, "\n".join(lines)
    else:
        return
    name = as_text(cause.get("name"))
    test.error_type = "ContractError" if " " in name else name
    others = [error for _, error in thrown if error is not cause]
    test.trace = as_text(cause.get("stack"))
    test.error_output = "\n".join(f"{as_text(error.get('name')) or 'Error'}: {_message(error)}" for error in others)


def _errors(call: Call, assertions: list[JsonObject]) -> tuple[list[JsonObject], list[tuple[str, JsonObject]]]:
    """Broken assertions, and other errors with where they arose. The list of failures says most, but may be cut off."""
    found = [(as_text(failure.get("at")), _error_of(failure)) for failure in call.failures]
    if not found:
        execution = call.execution
        found += [("request", as_dict(execution, "requestError"))] if execution.get("requestError") is not None else []
        found += [(key, _error_of(entry)) for key in _SCRIPT_ERRORS for entry in as_dicts(execution.get(key))]
        found += [("assertion", _error_of(assertion)) for assertion in assertions if assertion.get("error")]
    broken, thrown = [], []
    for at, error in found:
        if at.startswith("assertion") or "test" in error:
            broken.append(error)
        elif not (broken and error.get("name") == "AssertionFailure"):  # How `--bail` repeats a broken assertion.
            thrown.append((at, error))
    return broken, thrown


def _error_of(entry: JsonObject) -> JsonObject:
    error = entry.get("error")
    return error if isinstance(error, dict) else {"message": error}


def _message(error: JsonObject) -> str:
    message, code = as_text(error.get("message")), as_text(error.get("code"))
    return message if code in message else f"{message} ({code})" if message else code


def _subject(title: str) -> str:
    """What a check compares, which only its title tells: "Access token" in "Access token is the stored one"."""
    phrases = [phrase for phrase in re.split(_BETWEEN_NOUN_PHRASES, title) if phrase]
    return next(
        (phrase for phrase in phrases if re.search(_ENDS_IN_A_CREDENTIAL, phrase)), phrases[0] if phrases else ""
    )


def _check(assertion: JsonObject) -> Check:
    name = as_text(assertion.get("assertion") or assertion.get("name"))
    if assertion.get("error"):
        return _broken_check({**_error_of(assertion), "test": name})
    if assertion.get("skipped"):  # Apidog calls these passed as well.
        return Check(name, Status.SKIPPED)
    return Check(name, Status.FAILED if assertion.get("passed") is False else Status.PASSED)


def _broken_check(error: JsonObject) -> Check:
    kind, message = as_text(error.get("name")), as_text(error.get("message"))
    # A broken contract has a sentence for a name, and the request's name where an assertion has its own.
    name = kind if " " in kind else as_text(error.get("test")) or "Assertion"
    check = Check(name, Status.FAILED, message)
    if error.get("expected") is not None:
        check.expected, check.actual = error["expected"], error.get("actual")
    elif compared := _COMPARED_TEXTS.search(message[:3000]):
        check.actual, check.expected = compared.groups()
    if isinstance(check.expected, str) or isinstance(check.actual, str):
        check.subject = _subject(name)
    return check
