"""The JSON report of Newman, Postman's command-line runner."""

from collections import Counter

from testledger.model import FAILING, Run, Status, Step, TestResult
from testledger.readers import postman
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.values import JsonObject, as_dict, as_dicts, as_text
from testledger.readers.postman.http import request_of, secret_properties

NAME = "newman"


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    collection, run = as_dict(report, "collection"), as_dict(report, "run")
    if "result" in report or "apidogCli" in collection:
        return False
    if as_dict(run, "stats"):
        return "collection" in report or "executions" in run
    return document.json.cut_off and next(iter(report), "") == "collection"  # Its results come last.


def read(document: Document) -> Run:
    report = as_dict(document.data)
    collection, outcome = as_dict(report, "collection"), as_dict(report, "run")
    name = as_text(as_dict(collection, "info").get("name") or collection.get("name"))
    placed = list(postman.walk(collection))
    folders = {_identity(item): path for path, item in placed}
    executions = as_dicts(outcome.get("executions"))
    calls: dict[str, postman.Call] = {}
    postman.add_executions(calls, executions, cut_off=document.json.cut_off and "transfers" not in outcome)
    postman.add_failures(calls, as_dicts(outcome.get("failures")))

    iterations = max([postman.stated(outcome, "iterations", "total"), *(call.iteration + 1 for call in calls.values())])
    requests_sent = Counter(map(postman.ref_of, executions))
    tests = []
    for ref, call in calls.items():
        test = postman.test_of(call, name, folders.get(_identity(call.item), ()), iterations)
        if "scriptId" in as_dict(call.execution, "cursor"):
            _set_script_request_apart(test, call.item, call.execution, requests_sent[ref])
        tests.append(test)
    if not any(test.status in FAILING for test in tests):
        tests += _unexplained_failure(outcome, name)

    scopes = (as_dict(report, "environment").get("values"), as_dict(report, "globals").get("values"))
    owners = [collection, *(item for _, item in placed)]
    variables = [variable for scope in (*scopes, *(o.get("variable") for o in owners)) for variable in as_dicts(scope)]
    owners += [as_dict(owner, "request") for owner in (*owners, *executions)]
    properties = {"collection": name} if name else {}
    environment = as_dict(report, "environment").get("name")
    run = postman.run_of(tests, outcome, environment, properties | secret_properties(variables, owners))
    errors = (as_dict(failure, "error") for failure in as_dicts(outcome.get("failures")))
    run.stopped_early = any(error.get("name") == "AssertionFailure" for error in errors)  # Only --bail raises that.
    return run


def _identity(item: JsonObject) -> tuple[str, str]:
    return as_text(item.get("id")), as_text(item.get("name"))


def _set_script_request_apart(test: TestResult, item: JsonObject, execution: JsonObject, requests_sent: int) -> None:
    """Newman keeps only the last exchange of an execution, and here that is one that a script made."""
    status = Status.PASSED if test.response else Status.ERROR
    name = "Request sent by a script, which Newman recorded in place of this one"
    test.steps = (Step(name, status, test.duration, request=test.request, response=test.response),)
    test.request, test.response, test.duration = request_of(item.get("request")), None, None
    if requests_sent == 1 and test.status is Status.PASSED and not execution.get("assertions"):
        test.status, test.message = Status.SKIPPED, "A script skipped this request."


def _unexplained_failure(outcome: JsonObject, collection: str) -> list[TestResult]:
    if not any(postman.stated(outcome, kind, "failed") for kind in as_dict(outcome, "stats")):
        return []
    message = "The report counts failures, but does not say in which requests."
    return [
        TestResult(
            "Failures without details", Status.ERROR, collection, module=collection, message=message, load_error=True
        )
    ]
