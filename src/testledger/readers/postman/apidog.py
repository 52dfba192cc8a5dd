"""The JSON report of Apidog's command-line runner, and of its sibling Apifox."""

from collections import Counter
from collections.abc import Iterator
from itertools import cycle

from testledger.model import FAILING, Check, Run, Status, TestResult
from testledger.model.wording import count
from testledger.readers import postman
from testledger.readers.parsing import errors
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.values import JsonObject, as_dict, as_dicts, as_text
from testledger.readers.postman import Call
from testledger.readers.postman.http import secret_properties

NAME = "apidog"

_CONTRACTS = {"responseCode": "Status matches the specification", "schema": "Body matches the specification"}
_FLOW_CONTROL = {"if", "else", "loop", "for", "forEach", "break"}


def recognises(document: Document) -> bool:
    report = as_dict(document.data)
    if not (as_dict(report, "result", "stats") or as_dict(report, "run", "stats")):
        return False
    # A report that is cut off has lost both marks of its maker, which come last.
    is_marked = "apidogCli" in as_dict(report, "collection") or "apidogVersion" in as_dict(report, "options")
    return is_marked or {"steps", "iterations"} <= as_dict(report, "result", "stats").keys()


def read(document: Document) -> Run:
    report = as_dict(document.data)
    collection, options = as_dict(report, "collection"), as_dict(report, "options")
    # For a folder of scenarios, `result` covers them all and `run` only the first.
    outcome = as_dict(report, "run") | as_dict(report, "result")
    executions = as_dicts(outcome.get("executions"))
    name = as_text(collection.get("name") or as_dict(collection, "info").get("name"))
    placed = [(path[1:], item) for path, item in postman.walk(collection)]  # The top folder is the scenario itself.
    folders = {as_text(item.get("id")): path for path, item in placed}
    failures = _failures(report)

    calls = _calls_in_order(outcome, [item for _, item in placed], failures)
    postman.add_executions(
        calls, executions, cut_off=document.json.cut_off and "transfers" not in as_dict(report, "result")
    )
    postman.add_failures(calls, failures)
    iterations = postman.stated(outcome, "iterations", "total")
    rows = as_dicts(options.get("iterationData"))
    tests = []
    for call in calls.values():
        test = postman.test_of(call, name, folders.get(as_text(call.item.get("id")), ()), iterations)
        test.module = name
        test.checks += tuple(_contracts(call.execution, test))
        if call.iteration < len(rows):
            test.parameters = rows[call.iteration] | (test.parameters or {})
        tests.append(test)
    unnamed = _unnamed_steps(tests, outcome, name, document.label)

    owners = [collection, *(item for _, item in placed), *executions]
    owners += [as_dict(owner, "request") for owner in owners]
    properties = {"scenario": name} if name else {}
    properties |= secret_properties(list(_variables(collection, options)), owners, [options.get("accessToken")])
    run = postman.run_of(tests + unnamed, outcome, as_dict(collection, "environment").get("name"), properties)
    if unnamed:
        run.notices += (f"{document.label} counts {count(len(unnamed), 'step')} that it does not name.",)
    if not executions:
        run.notices += ("The Apidog report has no responses or times. `apidog --verbose run` records them.",)
    return run


def _failures(report: JsonObject) -> list[JsonObject]:
    """Those of `run` name their step, and those of `result` cover later scenarios too."""

    def identity(failure: JsonObject) -> tuple[str, ...]:
        error = as_dict(failure, "error")
        return postman.ref_of(failure), *(as_text(error.get(key)) for key in ("name", "index", "message"))

    named, others = (as_dicts(as_dict(report, part).get("failures")) for part in ("run", "result"))
    known = set(map(identity, named))
    return named + [failure for failure in others if identity(failure) not in known]


def _calls_in_order(outcome: JsonObject, items: list[JsonObject], failures: list[JsonObject]) -> dict[str, Call]:
    """Without `--verbose`, steps are listed with no names. Where there is no loop or condition, order gives them."""
    if named := as_dicts(outcome.get("steps")):
        return {as_text(step.get("id")): Call(step) for step in named}
    executed = as_dicts(outcome.get("stepTree"))
    kinds = {as_text(entry.get("type")) for entry in executed}
    steps = [
        item
        for item in items
        if "item" not in item and not item.get("disabled") and as_text(item.get("type") or "http") in kinds
    ]
    if not steps or any(as_text(item.get("type")) in _FLOW_CONTROL for item in items):
        return {}
    order = zip(executed, cycle(steps), strict=False)
    calls = {as_text(entry.get("ref")): Call(step, index // len(steps)) for index, (entry, step) in enumerate(order)}
    return calls if _order_holds(calls, len(steps), outcome, failures) else {}


def _order_holds(calls: dict[str, Call], steps: int, outcome: JsonObject, failures: list[JsonObject]) -> bool:
    """Whether everything else in the report agrees with the names and outcomes that order gives."""
    failed = {ref: failure for failure in failures if (ref := postman.ref_of(failure)) in calls}
    for ref, failure in failed.items():
        step = calls[ref].item.get("id")
        if calls[ref].iteration != postman.iteration_of(failure) or as_dict(failure, "source").get("id", step) != step:
            return False
    # A step that logs a console error fails with no entry, and then no step can be said to have passed.
    has_silent_failure = postman.stated(outcome, "steps", "failed") > len(failed)
    if has_silent_failure and postman.stated(outcome, "steps", "passed") < len(calls) - len(failed):
        return False
    is_complete = len(calls) == steps * max(1, postman.stated(outcome, "iterations", "total"))
    return is_complete or next(reversed(calls)) in failed


def _contracts(execution: JsonObject, test: TestResult) -> Iterator[Check]:
    """A broken one is normally among the failures, and so a check already."""
    listed_failures = "\n".join(check.message for check in test.checks)
    for key, name in _CONTRACTS.items():
        validation = as_dict(execution, "responseValidation", key)
        message = as_text(validation.get("message"))
        if validation.get("valid") is True:
            yield Check(name, Status.PASSED)
        elif validation.get("valid") is False and not (message and message in listed_failures):
            if test.status is Status.PASSED or not test.message:
                test.status, test.message, test.error_type = Status.FAILED, message, "ContractError"
            yield Check(name, Status.FAILED, message)


def _unnamed_steps(tests: list[TestResult], outcome: JsonObject, scenario: str, label: str) -> list[TestResult]:
    """Steps that only the totals know: those of loops and later scenarios, and one that logged a console error."""
    shown = Counter(test.status in FAILING for test in tests)
    failed = max(postman.stated(outcome, "steps", "failed"), min(1, postman.stated(outcome, "requests", "failed")))
    more_failed = max(0, failed - shown[True])
    more_passed = max(0, postman.stated(outcome, "steps", "passed") - shown[False])
    errors.check_test_count(more_failed + more_passed, label)
    why = "Apidog counts a failed step that its report does not name. `apidog --verbose run` shows which."
    return [
        *(
            TestResult("Unnamed failed step", Status.FAILED, scenario, module=scenario, message=why)
            for _ in range(more_failed)
        ),
        *(TestResult("Unnamed step", Status.PASSED, scenario, module=scenario) for _ in range(more_passed)),
    ]


def _variables(collection: JsonObject, options: JsonObject) -> Iterator[JsonObject]:
    for scope in ("environment", "globals", "teamGlobals"):
        yield from as_dicts(as_dict(collection, scope, "variable").get("values"))
        yield from as_dicts(as_dict(options, scope).get("values"))
    for given in (collection.get("variable"), options.get("envVar"), options.get("globalVar")):
        yield from as_dicts(given)
