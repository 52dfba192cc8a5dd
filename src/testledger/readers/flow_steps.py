"""One step of a flow: what its author wrote, joined with what ronsel recorded under it."""

import re
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, NamedTuple

from testledger.model import Check, Request, Response, Status, Step
from testledger.readers.flow_checks import checks_of
from testledger.readers.flow_document import WrittenStep, yaml_fields
from testledger.readers.loose import Fields, fields, listed, objects, text, whole
from testledger.readers.values import integer, seconds

_HTTP_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_GATEWAY_STATUSES = (502, 503, 504)
_BROKEN_ASSERTION = "TestFailed"


class StepOutcome(NamedTuple):
    step: Step
    error_type: str = ""


def read_step(written: WrittenStep, number: int, label: str) -> StepOutcome:
    definition = yaml_fields(written.source, label)
    name = text(definition.get("description") or definition.get("slug")).strip() or _call(definition)
    status = Status.SKIPPED if definition.get("enabled") is False else Status.NOT_RUN
    step = Step(name or f"Step {number}", status, prose=written.prose, source=written.source.rstrip())
    if written.result is None:
        return StepOutcome(step)
    result = yaml_fields(written.result, label) or _execution_alone(written.result, step, label)
    execution, response, report = (fields(result, key) for key in ("execution", "response", "testReport"))
    step.duration = seconds(fields(execution, "times").get("duration"))  # Unlike those of run.json, in seconds.
    step.retries = whole(execution.get("attempt"))
    step.request, step.parameters = _request(result.get("request"), text(definition.get("method")))
    step.response = _response(response)
    step.checks = tuple(checks_of(fields(definition, "test"), report, response))

    stated, error = execution.get("status"), fields(execution, "error")
    broken = [check for check in step.checks if check.status is Status.FAILED]
    error_type = ""
    if error and error.get("name") != _BROKEN_ASSERTION:
        step.status, error_type = Status.ERROR, text(error.get("name")) or "Error"
        step.message, step.trace = _thrown_message(error), "\nCaused by: ".join(_stacks(error))
    elif broken or report.get("hasErrors") is True or stated in ("error", "failed"):
        step.status, error_type = Status.FAILED, _kind_of_mismatch(broken)
        step.message = _broken_message(broken, _call(definition)) or text(error.get("message"))
    elif stated == "passed":
        step.status = Status.PASSED
    elif stated == "skipped" and "times" in execution:  # A step that was never reached has no times at all.
        step.status = Status.SKIPPED
    if step.retries and (step.status is Status.FAILED or step.message == "max retries reached"):
        step.retries -= 1  # The recorded try is among the failed ones.
    return StepOutcome(step, error_type)


def without_step_prefix(message: str) -> str:
    """ronsel puts the step's id before every error, which would part one cause into a bug for each step."""
    return re.sub(r"\AError executing step [^\n]{1,200}?: ", "", message).strip()


def _execution_alone(result: str, step: Step, label: str) -> Fields:
    """A block with invalid YAML further down still opens with the step's outcome. The rest is kept as text."""
    step.output = result
    return yaml_fields(re.split(r"\n(?=\S)", result, maxsplit=1)[0], label)


def _call(definition: Fields) -> str:
    """What the step calls, as written, so without the ids that templates put in."""
    method, parameters = text(definition.get("method")), fields(definition, "parameters")
    path = parameters.get("path") or parameters.get("url")
    if method.upper() in _HTTP_METHODS and isinstance(path, str):
        return f"{method.upper()} {path.partition('?')[0]}"
    return ".".join(filter(None, (text(definition.get("application")), method)))


def _request(parameters: Any, method: str) -> tuple[Request | None, Fields | None]:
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


def _response(response: Fields) -> Response | None:
    status, headers, body = response.get("status"), _headers(fields(response, "headers")), response.get("body")
    if status is None and headers is None and body is None:
        return None
    code = integer(status)
    return Response(status=code, reason=text(status) if code is None else "", headers=headers, body=body)


def _headers(headers: Fields) -> dict[str, str] | None:
    return {name: "\n".join(map(text, listed(value))) for name, value in headers.items()} or None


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


def _thrown_message(error: Fields) -> str:
    message, code = without_step_prefix(text(error.get("message"))), error.get("code")
    return f"{message} ({code})".lstrip() if isinstance(code, str) and code not in message else message


def _stacks(error: Fields) -> Iterator[str]:
    headline = f"{text(error.get('name')) or 'Error'}: {without_step_prefix(text(error.get('message')))}"
    details = f"\nDetails: {text(error['details'])}" if error.get("details") else ""
    yield (text(error.get("stack")).rstrip() or headline) + details
    for cause in objects(error.get("causes")):
        yield from _stacks(cause)
