"""The end-to-end runs: a ronsel folder for each."""

import json
from datetime import UTC, date, datetime, timedelta
from email.utils import format_datetime
from random import Random

from tests.samples.flow_suite import CREDIT_NOTE, FLOWS
from tests.samples.ronsel_output import block, flow_copy, half_masked, iso, moment_of
from tests.samples.unit_runs import FIRST_DAY, LAST_DAY

REFUND_BROKEN = ((date(2026, 11, 25), date(2026, 11, 27)), (date(2026, 12, 21), LAST_DAY))
KILLED = date(2026, 12, 4)
GATEWAY_DOWN = date(2026, 12, 9)
IMPORT_RETRIED = (date(2026, 11, 20), date(2026, 12, 2), date(2026, 12, 14))
UAT_DAYS = (date(2026, 11, 19), date(2026, 12, 3), date(2026, 12, 17))

_KILLED_IN = "checkout/guest-order.md"
_BEHIND_GATEWAY = ("catalog/", "checkout/")
_SHORT_CREDIT_NOTE = CREDIT_NOTE.replace("Delivery       3.50\n", "").replace("42.50", "39.00")


def flow_files():
    days = (FIRST_DAY + timedelta(days=offset) for offset in range((LAST_DAY - FIRST_DAY).days + 1))
    files = {}
    for day in days:
        if day.weekday() in (0, 2, 4):
            files |= _run(day, 2, "staging", "cli", "Nightly")
        if day in UAT_DAYS:
            files |= _run(day, 15, "uat", "folder", "Release check")
    return files


def _run(day, hour, environment, trigger, view):
    random = Random(f"flows {day} {environment}")
    start = int(datetime(day.year, day.month, day.day, hour, tzinfo=UTC).timestamp()) * 1000 + random.randrange(90_000)
    about = {"id": f"{moment_of(start):%Y-%m-%d_%H-%M-%S}-{environment}", "trigger": trigger}
    about["environment"] = environment
    entries = [{"file": file, "title": flow.front["title"], "status": "pending"} for file, flow in FLOWS.items()]
    index = {**about, "folder": "", "view": view, "status": "running", "times": {"start": start}, "flows": entries}
    files, clock = {}, start
    for entry in entries:
        clock += random.randrange(8, 30)
        if day == KILLED and entry["file"] == _KILLED_IN:
            entry |= {"status": "running", "times": {"start": clock}}
            break
        files[entry["file"]] = _play_flow(entry, about, day, clock, random)
        clock = entry["times"]["end"]
    else:
        index["status"] = "failed" if any(entry["status"] == "failed" for entry in entries) else "passed"
        index["times"] = _times(start, clock + 6)
    if environment == "uat":
        index["upload"] = _upload(about["id"], clock + 1800)
    files["run.json"] = json.dumps(index, indent=2)
    return {f"e2e/{about['id']}/{file}": content.encode() for file, content in files.items()}


def _play_flow(entry, about, day, start, random):
    """Record the flow's outcome in its entry, and return its copy."""
    flow = FLOWS[entry["file"]]
    methods = [call.request.split()[0] for call in flow.calls]
    parts, clock, passed, error = [], start + 30, 0, {}
    for position, (call, method) in enumerate(zip(flow.calls, methods, strict=True)):
        if error or not call.enabled:
            result = {"execution": {"status": "skipped"} | ({} if call.enabled else {"times": {}})}
        else:
            result = _play_call(entry["file"], call, day, clock, random)
            execution = result["execution"]
            clock = execution["times"]["end"] + 2
            if result["testReport"]["hasErrors"]:
                step = f"shop-{method}" + (f"-{position}" if methods.count(method) > 1 else "")
                error = {"error": f"Error executing step {step}: Test failed for step {step}"}
                execution["error"] = {"name": "TestFailed", "message": error["error"], "code": 4, "stepId": step}
            else:
                passed += 1
        parts += [call.prose, block("step", _definition(call)), block("step-result", result)]
    status = "failed" if error else "passed"
    steps = {"total": sum(call.enabled for call in flow.calls), "passed": passed, "failed": len(error)}
    entry |= {"status": status, "times": _times(start, clock), "steps": steps, **error}
    record = {**about, "status": status, "startedAt": iso(start), "finishedAt": iso(clock), **error}
    return flow_copy({**flow.front, "testRun": record}, [*parts, flow.closing])


def _definition(call):
    method, path = call.request.split()
    test = {"status": call.status, "body": {key: call.answer[key] for key in call.checked}, "retry": call.retry}
    return {
        "application": "shop",
        "method": method,
        "description": call.description,
        **({} if call.enabled else {"enabled": False}),
        "parameters": {"path": path, **(call.parameters or {})},
        "test": {key: value for key, value in test.items() if value},
    }


def _play_call(file, call, day, start, random):
    retries = random.randrange(1, 3) if call.retry and day in IMPORT_RETRIED else 0
    start += retries * 640
    end = start + round(Random(call.request).uniform(90, 420) * random.uniform(0.88, 1.14))
    status, body = _answer(file, call, day)
    report = {"status": [], **({"body": list(_mismatches(call, body))} if call.checked else {})}
    if status != call.status:
        message = "Expected status does not match actual status"
        report["status"].append({"message": message, "expected": [call.status], "actual": status})
    has_errors = any(report.values())
    headers = {"content-type": "application/json", "date": format_datetime(moment_of(end), usegmt=True)}
    return {
        "execution": {
            "status": "error" if has_errors else "passed",
            "times": {"start": start, "end": end, "duration": (end - start) / 1000},
            **({"attempt": retries} if retries else {}),
        },
        "request": half_masked(_definition(call)["parameters"]),
        "response": {"headers": headers, "status": status, "body": half_masked(body)},
        "testReport": {"hasErrors": has_errors, **report},
    }


def _answer(file, call, day):
    if day == GATEWAY_DOWN and file.startswith(_BEHIND_GATEWAY):
        return 503, {"error": "no healthy upstream"}
    if call.request.endswith("/refund") and any(first <= day <= last for first, last in REFUND_BROKEN):
        return 200, {"refunded": 39, "credit_note": _SHORT_CREDIT_NOTE}
    return call.status, call.answer


def _mismatches(call, body):
    for key in call.checked:
        if key not in body:
            yield {"message": f"Missing key '{key}' in actual object", "expected": call.answer[key]}
        elif body[key] != call.answer[key]:
            yield {"message": f"Value mismatch at {key}", "expected": call.answer[key], "actual": body[key]}


def _times(start, end):
    return {"start": start, "end": end, "duration": end - start}


def _upload(run_id, at):
    return {
        "target": "sharepoint",
        "status": "uploaded",
        "at": at,
        "path": f"Test reports/{run_id}.html",
        "url": f"https://sharepoint.shop.example/sites/QA/Shared%20Documents/Test%20reports/{run_id}.html",
        "library": "Documents",
        "site": "QA",
    }
