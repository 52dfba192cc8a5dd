"""A flow step's assertions. ronsel records only the broken ones; those that held are known from the step's `test`."""

import re
from collections.abc import Iterator
from typing import Any

from testledger.model import Check, Status
from testledger.readers.loose import Fields, fields, listed, objects, text

_PATH_IN_MESSAGE = re.compile(r"Missing key '(.*)' in |.*? at (.+)")


def checks_of(test: Fields, report: Fields, response: Fields) -> Iterator[Check]:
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


def _status_checks(wanted: Any, failures: list[Fields], actual: Any) -> Iterator[Check]:
    for failure in failures:
        expected, got = listed(failure.get("expected", wanted)), failure.get("actual")
        yield Check(
            name=f"Status is {_either(expected)}",
            status=Status.FAILED,
            message=f"Expected status {_either(expected)}, got {'none' if got is None else text(got)}",
            subject="status",
            expected=expected[0] if len(expected) == 1 else expected,
            actual=got,
        )
    if wanted is not None and not failures:
        name = f"Status is {_either(listed(wanted))}"
        yield Check(name, Status.PASSED, subject="status", expected=wanted, actual=actual)


def _either(statuses: list[Any]) -> str:
    return " or ".join(map(text, statuses))


def _body_checks(wanted: Any, failures: list[Fields]) -> Iterator[Check]:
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


def _broken(aspect: str, failure: Fields) -> Check:
    message = text(failure.get("message"))
    path = _PATH_IN_MESSAGE.match(message)
    subject = f"{aspect}.{path[1] or path[2]}" if path else aspect
    expected, actual = failure.get("expected"), failure.get("actual")
    if "expression" in failure:
        expected, actual = f"$expr: {text(failure['expression']).strip()}", failure.get("actualValue")
    return Check(subject, Status.FAILED, message or f"The {aspect} check failed", subject, expected, actual)


def _queue_checks(wanted: Any, failures: list[Fields]) -> Iterator[Check]:
    for failure in failures:
        name = f"Messages of {text(failure.get('application')) or 'a queue'}"
        errors = listed(failure.get("errors"))
        said = [text(fields(error).get("message")) if isinstance(error, dict) else text(error) for error in errors]
        reason = "; ".join(filter(None, said)) or "not as expected"
        yield Check(name, Status.FAILED, f"{name}: {reason}", actual=objects(errors) or None)
    blamed = {text(failure.get("application")) for failure in failures}
    for queue in objects(wanted):
        if "" not in blamed and (application := text(queue.get("application"))) not in blamed:
            yield Check(f"Messages of {application or 'a queue'}", Status.PASSED, expected=queue.get("test"))
