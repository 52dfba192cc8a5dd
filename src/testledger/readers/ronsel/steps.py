"""One step of a flow: what its author wrote, joined with what ronsel recorded under it."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, NamedTuple

from testledger.model import Check, Request, Response, Status, Step
from testledger.readers.parsing.values import (
    JsonObject,
    as_dict,
    as_dicts,
    as_int,
    as_list,
    as_text,
    parse_int,
    parse_seconds,
)
from testledger.readers.ronsel.markdown import WrittenStep, yaml_fields

_HTTP_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_GATEWAY_STATUSES = (502, 503, 504)
_BROKEN_ASSERTION = "TestFailed"

_PATH_IN_MESSAGE = re.compile(r"Missing key '(.*)' in |.*? at (.+)")


class StepOutcome(NamedTuple):
    step: Step
    error_type: str = ""
    polls: bool = False  # It repeats until its assertions hold, so a second try is no sign of flakiness.


def read_step(written: WrittenStep, number: int, label: str) -> StepOutcome:
    definition = yaml_fields(written.source, label)
    name = as_text(definition.get("description") or definition.get("slug")).strip() or _call(definition)
    status = Status.SKIPPED if definition.get("enabled") is False else Status.NOT_RUN
    step = Step(name or f"Step {number}", status, prose=written.prose, source=written.source.rstrip())
    if written.result is None:
        return StepOutcome(step)
    result = yaml_fields(written.result, label) or _execution_alone(written.result, step, label)
    execution, response, report = (as_dict(result, key) for key in ("execution", "response", "testReport"))
    step.duration = parse_seconds(as_dict(execution, "times").get("duration"))  # Unlike those of run.json, in seconds.
    step.retries = as_int(execution.get("attempt"))
    step.request, step.parameters = _request(result.get("request"), as_text(definition.get("method")))
    step.response = _response(response)
    step.checks = tuple(_checks(as_dict(definition, "test"), report, response))

    stated, error = execution.get("status"), as_dict(execution, "error")
    broken = [check for check in step.checks if check.status is Status.FAILED]
    error_type = ""
    if error and error.get("name") != _BROKEN_ASSERTION:
        step.status, error_type = Status.ERROR, as_text(error.get("name")) or "Error"
        step.message, step.trace = _thrown_message(error), "\nCaused by: ".join(_stacks(error))
    elif broken or report.get("hasErrors") is True or stated in ("error", "failed"):
        step.status, error_type = Status.FAILED, _kind_of_mismatch(broken)
        step.message = _broken_message(broken, _call(definition)) or as_text(error.get("message"))
    elif stated == "passed":
        step.status = Status.PASSED
    elif stated == "skipped" and "times" in execution:  # A step that was never reached has no times at all.
        step.status = Status.SKIPPED
    if step.retries and (step.status is Status.FAILED or step.message == "max retries reached"):
        step.retries -= 1  # The recorded try is among the failed ones.
    return StepOutcome(step, error_type, polls=bool(as_dict(definition, "test").get("retry")))


def without_step_prefix(message: str) -> str:
    """ronsel puts the step's id before every error, which would part one cause into a bug for each step."""
    return re.sub(r"\AError executing step [^\n]{1,200}?: ", "", message).strip()


def _execution_alone(result: str, step: Step, label: str) -> JsonObject:
    """A block with invalid YAML further down still opens with the step's outcome. The rest is kept as text."""
    step.output = result
    return yaml_fields(re.split(r"\n(?=\S)", result, maxsplit=1)[0], label)


def _call(definition: JsonObject) -> str:
    """What the step calls, as written, so without the ids that templates put in."""
    method, parameters = as_text(definition.get("method")), as_dict(definition, "parameters")
    path = parameters.get("path") or parameters.get("url")
    if method.upper() in _HTTP_METHODS and isinstance(path, str):
        return f"{method.upper()} {path.partition('?')[0]}"
    return ".".join(filter(None, (as_text(definition.get("application")), method)))


def _request(parameters: Any, method: str) -> tuple[Request | None, JsonObject | None]:
    """Parameters have any shape. Those that look like HTTP become a request and the others stay parameters."""
    if not isinstance(parameters, dict):
        return None if parameters is None else Request(body=parameters), None
    rest = dict(parameters)
    address = next((key for key in ("url", "path") if isinstance(rest.get(key), str)), None)
    is_http = method.upper() in _HTTP_METHODS
    if not (is_http or "body" in rest or "headers" in rest):
        return None, rest or None
    request = Request(
        method=method.upper() if is_http else "",
        url=rest.pop(address) if address else "",
        headers=_headers(rest.pop("headers")) if isinstance(rest.get("headers"), dict) else None,
        body=rest.pop("body", None),
    )
    return request, rest or None


def _response(response: JsonObject) -> Response | None:
    status, headers, body = response.get("status"), _headers(as_dict(response, "headers")), response.get("body")
    if status is None and headers is None and body is None:
        return None
    code = parse_int(status)
    return Response(status=code, reason=as_text(status) if code is None else "", headers=headers, body=body)


def _headers(headers: JsonObject) -> dict[str, str] | None:
    return {name: "\n".join(map(as_text, as_list(value))) for name, value in headers.items()} or None


def _kind_of_mismatch(broken: list[Check]) -> str:
    aspect = broken[0].subject.partition(".")[0] if broken else ""
    return {"status": "StatusAssertion", "body": "BodyAssertion"}.get(aspect, "Assertion")


def _broken_message(broken: list[Check], call: str) -> str:
    """Compared values stay out: they vary within one cause, and only their check says whether they are secret."""
    if not broken:
        return ""
    first = broken[0]
    if first.subject == "status" and first.actual in _GATEWAY_STATUSES:
        # The call never reached its endpoint, so neither that nor what was expected of it is the cause.
        return f"The response was HTTP {first.actual} {HTTPStatus(first.actual).phrase}"
    others = [check.message for check in broken[1:]]
    return "\n".join([f"{first.message} ({call})" if call else first.message, *others])


def _thrown_message(error: JsonObject) -> str:
    message, code = without_step_prefix(as_text(error.get("message"))), error.get("code")
    return f"{message} ({code})".lstrip() if isinstance(code, str) and code not in message else message


def _stacks(error: JsonObject) -> Iterator[str]:
    headline = f"{as_text(error.get('name')) or 'Error'}: {without_step_prefix(as_text(error.get('message')))}"
    details = f"\nDetails: {as_text(error['details'])}" if error.get("details") else ""
    yield (as_text(error.get("stack")).rstrip() or headline) + details
    for cause in as_dicts(error.get("causes")):
        yield from _stacks(cause)


def _checks(test: JsonObject, report: JsonObject, response: JsonObject) -> Iterator[Check]:
    for aspect, entries in report.items():
        if not isinstance(entries, list):
            continue
        failures = [entry if isinstance(entry, dict) else {"message": entry} for entry in entries]
        if aspect == "status":
            yield from _status_checks(test.get("status"), failures, response.get("status"))
        elif aspect == "body":
            yield from _body_checks(test.get("body"), failures)
        elif aspect == "latentApplications":
            yield from _queue_checks(test.get(aspect), failures)
        else:
            yield from (_broken(aspect, failure) for failure in failures)


def _status_checks(wanted: Any, failures: list[JsonObject], actual: Any) -> Iterator[Check]:
    for failure in failures:
        expected, got = as_list(failure.get("expected", wanted)), failure.get("actual")
        yield Check(
            name=f"Status is {_either(expected)}",
            status=Status.FAILED,
            message=f"Expected status {_either(expected)}, got {'none' if got is None else as_text(got)}",
            subject="status",
            expected=expected[0] if len(expected) == 1 else expected,
            actual=got,
        )
    if wanted is not None and not failures:
        name = f"Status is {_either(as_list(wanted))}"
        yield Check(name, Status.PASSED, subject="status", expected=wanted, actual=actual)


def _either(statuses: list[Any]) -> str:
    return " or ".join(map(as_text, statuses))


def _body_checks(wanted: Any, failures: list[JsonObject]) -> Iterator[Check]:
    broken = [_broken("body", failure) for failure in failures]
    yield from broken
    if not isinstance(wanted, dict):
        if wanted is not None and not broken:
            yield Check("body", Status.PASSED, subject="body", expected=wanted)
        return
    # A field is said to have held only if every failure is known to be about another.
    blamed = {re.split(r"[.\[]", check.subject.removeprefix("body."))[0] for check in broken}
    if blamed <= wanted.keys():
        for key, expected in wanted.items():
            if key not in blamed and not (broken and re.search(r"[.\[]", key)):
                yield Check(f"body.{key}", Status.PASSED, subject=f"body.{key}", expected=expected)


def _broken(aspect: str, failure: JsonObject) -> Check:
    message = as_text(failure.get("message"))
    path = _PATH_IN_MESSAGE.match(message)
    subject = f"{aspect}.{path[1] or path[2]}" if path else aspect
    expected, actual = failure.get("expected"), failure.get("actual")
    if "expression" in failure:
        expected, actual = f"$expr: {as_text(failure['expression']).strip()}", failure.get("actualValue")
    return Check(subject, Status.FAILED, message or f"The {aspect} check failed", subject, expected, actual)


def _queue_checks(wanted: Any, failures: list[JsonObject]) -> Iterator[Check]:
    for failure in failures:
        name = f"Messages of {as_text(failure.get('application')) or 'a queue'}"
        errors = as_list(failure.get("errors"))
        said = [
            as_text(as_dict(error).get("message")) if isinstance(error, dict) else as_text(error) for error in errors
        ]
        reason = "; ".join(filter(None, said)) or "not as expected"
        yield Check(name, Status.FAILED, f"{name}: {reason}", actual=as_dicts(errors) or None)
    blamed = {as_text(failure.get("application")) for failure in failures}
    for queue in as_dicts(wanted):
        if "" not in blamed and (application := as_text(queue.get("application"))) not in blamed:
            yield Check(f"Messages of {application or 'a queue'}", Status.PASSED, expected=queue.get("test"))
