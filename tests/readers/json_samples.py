"""Small reports in the shapes that the runners write, and the way to read one."""

import json

from testledger.readers import read_file

STACK = "TypeError: no price\n    at total (/home/ci/shop/src/cart.js:4:9)"
START = 1772357400000
STARTED = "2026-03-01T09:30:00+00:00"


def read(folder, content, name="results.json"):
    path = folder / name
    path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
    return read_file(path, name)


def outcomes(run):
    return [(test.name, test.status) for test in run.tests]


def jest_case(title, status="passed", **more):
    return {"ancestorTitles": ["cart"], "failureMessages": [], "status": status, "title": title, **more}


def jest(*cases, root="/home/ci/shop", status="passed", message="", **more):
    file = {"assertionResults": list(cases), "endTime": START + 1500, "message": message, "status": status}
    file["name"] = f"{root}/src/cart.test.js"
    return {"numFailedTestSuites": 0, "numTotalTests": len(cases), "startTime": START, "testResults": [file], **more}


def mocha_case(title, **more):
    file = "/home/ci/shop/test/cart.js"
    return {
        "title": title,
        "fullTitle": f"cart {title}",
        "file": file,
        "currentRetry": 0,
        **more,
        "err": more.get("err", {}),
    }


def mocha(passes=(), failures=(), pending=(), hooks=()):
    tests = [*passes, *failures, *pending]
    stats = {"tests": len(tests), "passes": len(passes), "failures": len([*failures, *hooks]), "start": STARTED}
    return {"stats": stats, "tests": tests, "pending": [*pending], "failures": [*failures, *hooks], "passes": [*passes]}


def mochawesome(*tests, file="/test/cart.js", **more):
    suite = {"title": "cart", "fullFile": f"/srv/shop{file}", "file": file, "tests": list(tests), "suites": [], **more}
    root = {"title": "", "file": "", "tests": [], "suites": [suite], "root": True}
    return {"stats": {"tests": len(tests), "passes": 1, "failures": 0}, "results": [root]}


def playwright_case(status, *results, project="chromium", expected="passed", annotations=()):
    return {
        "annotations": list(annotations),
        "expectedStatus": expected,
        "projectName": project,
        "results": list(results),
        "status": status,
    }


def playwright(*cases, errors=(), **metadata):
    spec = {"title": "pays", "tags": ["smoke"], "tests": list(cases), "file": "cart.spec.ts", "line": 7}
    config = {"configFile": "/w/playwright.config.ts", "rootDir": "/w/e2e", "forbidOnly": False, "metadata": metadata}
    suites = [{"title": "cart.spec.ts", "specs": [], "suites": [{"title": "checkout", "specs": [spec]}]}]
    return {
        "config": config,
        "suites": suites,
        "errors": list(errors),
        "stats": {"startTime": STARTED, "duration": 900},
    }


def ctrf(*tests, failed=0, **more):
    summary = {"tests": len(tests), "failed": failed, "start": START, "stop": START + 2000}
    return {"results": {"tool": {"name": "jest"}, "summary": summary, "tests": list(tests), **more}}


def step(name, status="passed", duration=2_000_000, error=None, **more):
    result = {"status": status, "duration": duration, **({"error_message": error} if error else {})}
    return {"keyword": "Given ", "name": name, "result": result, **more}


def scenario(name, *steps, **more):
    return {"keyword": "Scenario", "line": 3, "name": name, "steps": list(steps), "type": "scenario", **more}


def cucumber(*elements, uri="classpath:features/cart.feature"):
    return [{"elements": list(elements), "keyword": "Feature", "name": "Cart", "tags": [{"name": "@shop"}], "uri": uri}]


def pytest_case(name, outcome="passed", **stages):
    stages = {"setup": {"duration": 0.25, "outcome": "passed"}, **stages}
    return {"nodeid": f"tests/test_cart.py::{name}", "lineno": 4, "outcome": outcome, **stages}


def pytest_report(*tests, exitcode=0, **more):
    head = {"created": START / 1000 + 2, "duration": 2, "exitcode": exitcode, "root": "/home/ci/shop"}
    return {**head, "summary": {"total": len(tests)}, "tests": list(tests), **more}


def example(description, status="passed", **more):
    place = {"id": "./spec/cart_spec.rb[1:1]", "description": description, "full_description": f"Cart {description}"}
    return {**place, "status": status, "file_path": "./spec/cart_spec.rb", "line_number": 3, "run_time": 0.5, **more}


def rspec(*examples, outside=0, messages=()):
    summary = {"example_count": len(examples), "errors_outside_of_examples_count": outside}
    return {"messages": list(messages), "examples": list(examples), "summary": summary, "summary_line": "examples"}


def event(action, test="", package="example.com/shop", **more):
    return {"Time": STARTED, "Action": action, "Package": package, **({"Test": test} if test else {}), **more}


def stream(*events):
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in events)


def native(*tests, **more):
    return {"format": "testledger-run", "version": 1, **more, "tests": list(tests)}


_ERROR = {"message": "no price", "stack": STACK}
_CRASH = {
    "outcome": "failed",
    "crash": {"message": "KeyError: 'sku'"},
    "longrepr": "E   KeyError",
    "log": [{"msg": "m"}],
}
_RESULT = {
    "status": "failed",
    "error": _ERROR,
    "errors": [_ERROR],
    "stdout": [{"text": "a"}],
    "steps": [{"title": "s"}],
}
_EMBEDDED = [{"mime_type": "text/plain", "data": "bm90ZQ=="}]
_STEP = {
    "name": "s",
    "status": "failed",
    "request": {"headers": {"a": "b"}},
    "checks": [{"name": "c", "status": "failed"}],
}

# In each, a test that passes comes before one that fails, so most of its beginnings look green.
REPORTS = {
    "jest": jest(
        jest_case("adds", invocations=2, retryReasons=[STACK], location={"line": 1}, duration=1),
        jest_case("totals", "failed", failureMessages=[STACK], failureDetails=[{"matcherResult": {"actual": 1}}]),
    ),
    "mocha": mocha([mocha_case("adds", speed="fast", duration=1)], [mocha_case("totals", err=_ERROR)]),
    "mochawesome": mochawesome(
        {"title": "adds", "pass": True, "duration": 1, "context": '[{"title": "t", "value": "a.png"}]'},
        {"title": "totals", "fail": True, "err": {"message": "m", "estack": STACK}},
    ),
    "playwright": playwright(
        playwright_case("expected", {"status": "passed", "attachments": [{"name": "n", "body": "bm90ZQ=="}]}),
        playwright_case("unexpected", _RESULT, _RESULT, project="webkit", annotations=[{"type": "issue"}]),
        errors=[_ERROR],
        gitCommit={"hash": "abc"},
    ),
    "ctrf": ctrf(
        {"name": "adds", "status": "passed", "retries": 1, "retryAttempts": [{"status": "failed"}], "suite": ["a"]},
        {"name": "totals", "status": "failed", "steps": [{"name": "s"}], "stdout": ["a"], "screenshot": "AAAA"},
        environment={"commit": "abc"},
    ),
    "cucumber": cucumber(
        scenario("adds", step("a cart", embeddings=_EMBEDDED, rows=[{"cells": ["a"]}])),
        scenario("totals", step("a cart"), step("a total", "failed", error=STACK), after=[step("")]),
    ),
    "pytest": pytest_report(
        pytest_case("test_adds", keywords=["slow"], user_properties=[{"a": 1}]),
        pytest_case("test_totals", "failed", call=_CRASH),
        exitcode=1,
        collectors=[{"nodeid": "a.py", "outcome": "failed", "longrepr": "E   ImportError"}],
    ),
    "rspec": rspec(
        example("adds"), example("totals", "failed", exception={"message": "m", "backtrace": ["a"]}), outside=1
    ),
    "testledger": native(
        {
            "name": "adds",
            "status": "passed",
            "duration": 1,
            "tags": ["a"],
            "attachments": [{"name": "a", "data": "AAAA"}],
        },
        {
            "name": "totals",
            "status": "failed",
            "steps": [_STEP],
            "attempts": [{"status": "failed"}],
            "started": STARTED,
        },
        id="nightly",
        started=STARTED,
        crashed=None,
        totals={"failed": 1},
    ),
}
GO_EVENTS = [
    event("start"),
    event("run", "TestAdds"),
    event("pass", "TestAdds", Elapsed=0.5),
    event("run", "TestTotals"),
    event("output", "TestTotals", Output="    cart_test.go:9: got 1\n"),
    event("fail", "TestTotals", Elapsed=0.5),
    event("fail", Elapsed=1),
]
ALLURE_RESULT = {
    "uuid": "u1",
    "name": "totals",
    "historyId": "h1",
    "status": "failed",
    "statusDetails": {"message": "KeyError: 'sku'", "trace": "at line 3"},
    "start": START,
    "stop": START + 250,
    "fullName": "tests.test_cart#totals",
    "titlePath": ["tests", "test_cart.py"],
    "labels": [
        {"name": "suite", "value": "test_cart"},
        {"name": "tag", "value": "slow"},
        {"name": "host", "value": "h"},
    ],
    "links": [{"url": "https://example.com/S-1"}],
    "steps": [{"name": "open", "attachments": [{"name": "page", "type": "image/png", "source": "a-attachment.png"}]}],
}
