"""The same made-up suite in each format that has a reader."""

import json
import random
from typing import NamedTuple

from tests.benchmarks import workloads

START = 1_767_592_800_000
ERROR = "expected 3 items but found 2"
MOCHA_STATS = {"passes": 0, "failures": 0}


class Case(NamedTuple):
    number: int
    suite: str
    name: str
    failed: bool

    def says(self, passed, failed):
        return failed if self.failed else passed


def cases(total):
    rng = random.Random("formats")
    named = [(suite, name) for suite, tests in workloads.suite(total) for name, _ in tests]
    return [Case(number, suite, name, rng.random() < 0.01) for number, (suite, name) in enumerate(named)]


def _lines(opening, line, closing=""):
    return lambda tests: "\n".join([opening, *map(line, tests), closing])


def _json(wrap, entry):
    return lambda tests: json.dumps(wrap(list(map(entry, tests))))


def _trx(tests):
    results = "".join(
        f'<UnitTestResult testId="{t.number}" testName="{t.name}" outcome="{t.says("Passed", "Failed")}" '
        'duration="00:00:00.0120000"/>'
        for t in tests
    )
    definitions = "".join(f'<UnitTest id="{t.number}"><TestMethod className="{t.suite}"/></UnitTest>' for t in tests)
    return f"<TestRun><Results>{results}</Results><TestDefinitions>{definitions}</TestDefinitions></TestRun>"


def _go(tests):
    events = [
        {"Package": t.suite, "Test": t.name, "Action": action, "Output": "=== RUN\n" if action == "output" else ""}
        for t in tests
        for action in ("run", "output", t.says("pass", "fail"))
    ]
    verdicts = {t.suite: "pass" for t in tests} | {t.suite: "fail" for t in tests if t.failed}
    events += [{"Package": package, "Action": verdict} for package, verdict in verdicts.items()]
    return "\n".join(map(json.dumps, events))


def _dart(tests):
    events = [{"protocolVersion": "0.1.1", "runnerVersion": "1.26.0", "type": "start"}]
    for t in tests:
        events.append({"type": "testStart", "test": {"id": t.number, "name": f"{t.suite} {t.name}"}})
        events.append({"type": "testDone", "testID": t.number, "result": t.says("success", "failure")})
    return "\n".join(map(json.dumps, [*events, {"type": "done", "success": not any(t.failed for t in tests)}]))


def _cucumber_messages(tests):
    events = [{"testRunStarted": {}}]
    for t in tests:
        key, result = str(t.number), {"status": t.says("PASSED", "FAILED")}
        events += [
            {"pickle": {"id": key, "name": f"{t.suite} {t.name}", "steps": [{"id": key, "text": "it works"}]}},
            {"testCase": {"id": key, "pickleId": key, "testSteps": [{"id": key, "pickleStepId": key}]}},
            {"testCaseStarted": {"id": key, "testCaseId": key}},
            {"testStepFinished": {"testCaseStartedId": key, "testStepId": key, "testStepResult": result}},
            {"testCaseFinished": {"testCaseStartedId": key}},
        ]
    return "\n".join(map(json.dumps, [*events, {"testRunFinished": {}}]))


def _mocha(tests):
    entries = [
        {"title": t.name, "fullTitle": f"{t.suite} {t.name}", "err": t.says({}, {"message": ERROR})} for t in tests
    ]
    passes, failures = ([entry for entry in entries if bool(entry["err"]) is failed] for failed in (False, True))
    return json.dumps({"stats": MOCHA_STATS, "tests": entries, "pending": [], "passes": passes, "failures": failures})


def _execution(test):
    assertion = {"assertion": "is ok"} | test.says({}, {"error": {"name": "AssertionError", "message": ERROR}})
    return {
        "id": str(test.number),
        "name": test.name,
        "cursor": {"ref": str(test.number), "iteration": 0},
        "item": {"id": str(test.number), "name": f"{test.suite} {test.name}"},
        "request": {"method": "GET", "url": {"protocol": "https", "host": ["shop", "test"], "path": [test.name]}},
        "response": {"code": 200, "stream": {"type": "Buffer", "data": list(b'{"items":[1,2,3],"total":4.5}')}},
        "assertions": [assertion],
    }


def _api_run(executions):
    return {"stats": {"assertions": {}}, "timings": {"started": START}, "executions": executions, "failures": []}


WRITERS = {
    "trx": _trx,
    "nunit2": _lines(
        "<test-results>",
        lambda t: f'<test-case name="{t.suite}.{t.name}" result="{t.says("Success", "Failure")}" time="0.01"/>',
        "</test-results>",
    ),
    "nunit3": _lines(
        "<test-run>",
        lambda t: f'<test-case name="{t.name}" classname="{t.suite}" result="{t.says("Passed", "Failed")}"/>',
        "</test-run>",
    ),
    "xunit": _lines(
        "<assemblies><assembly><collection>",
        lambda t: f'<test name="{t.suite}.{t.name}" type="{t.suite}" result="{t.says("Pass", "Fail")}" time="0.01"/>',
        "</collection></assembly></assemblies>",
    ),
    "testng": _lines(
        "<testng-results><suite><test>",
        lambda t: f'<class name="{t.suite}"><test-method name="{t.name}" status="{t.says("PASS", "FAIL")}"/></class>',
        "</test></suite></testng-results>",
    ),
    "robot": _lines(
        '<robot generator="Robot 7.0"><suite name="Shop">',
        lambda t: (
            f'<test name="{t.name} {t.number}"><kw name="Log"><arg>hi</arg><status status="PASS"/></kw>'
            f'<status status="{t.says("PASS", "FAIL")}" elapsed="0.01"/></test>'
        ),
        "</suite></robot>",
    ),
    "tap": lambda tests: _lines(f"1..{len(tests)}", lambda t: f"{t.says('ok', 'not ok')} - {t.suite} {t.name}")(tests),
    "ctrf": _json(
        lambda tests: {"results": {"summary": {}, "tests": tests}},
        lambda t: {"name": t.name, "suite": t.suite, "status": t.says("passed", "failed"), "duration": 12},
    ),
    "playwright": _json(
        lambda specs: {"config": {}, "suites": [{"title": "shop.spec.ts", "specs": specs}]},
        lambda t: {
            "title": f"{t.suite} {t.name}",
            "tests": [
                {"status": t.says("expected", "unexpected"), "results": [{"status": t.says("passed", "failed")}]}
            ],
        },
    ),
    "jest": _json(
        lambda tests: {"numTotalTests": len(tests), "testResults": [{"name": "a.test.js", "assertionResults": tests}]},
        lambda t: {"title": t.name, "ancestorTitles": [t.suite], "status": t.says("passed", "failed"), "duration": 12},
    ),
    "mocha": _mocha,
    "mochawesome": _json(
        lambda suites: {"stats": MOCHA_STATS, "results": [{"title": "", "tests": [], "suites": suites}]},
        lambda t: {
            "title": t.suite,
            "suites": [],
            "tests": [{"title": t.name, "pass": not t.failed, "fail": t.failed}],
        },
    ),
    "go": _go,
    "dart": _dart,
    "cucumber-messages": _cucumber_messages,
    "open-test-reporting": _lines(
        '<events xmlns="https://schemas.opentest4j.org/reporting/events/0.2.0">',
        lambda t: (
            f'<started id="{t.number}" name="{t.suite} {t.name}"/>'
            f'<finished id="{t.number}"><result status="{t.says("SUCCESSFUL", "FAILED")}"/></finished>'
        ),
        "</events>",
    ),
    "cucumber": _json(
        lambda scenarios: [{"keyword": "Feature", "name": "Shop", "uri": "shop.feature", "elements": scenarios}],
        lambda t: {
            "type": "scenario",
            "name": f"{t.suite} {t.name}",
            "steps": [{"keyword": "Then ", "name": "it works", "result": {"status": t.says("passed", "failed")}}],
        },
    ),
    "pytest": _json(
        lambda tests: {"exitcode": 1, "summary": {}, "tests": tests},
        lambda t: {"nodeid": f"{t.suite.replace('.', '/')}.py::{t.name}", "outcome": t.says("passed", "failed")},
    ),
    "rspec": _json(
        lambda examples: {"examples": examples, "summary_line": ""},
        lambda t: {
            "description": t.name,
            "full_description": f"{t.suite} {t.name}",
            "status": t.says("passed", "failed"),
        },
    ),
    "newman": _json(lambda executions: {"collection": {"item": []}, "run": _api_run(executions)}, _execution),
    "apidog": _json(lambda executions: {"collection": {"apidogCli": {}}, "run": _api_run(executions)}, _execution),
    "testledger": _json(
        lambda tests: {"format": "testledger-run", "version": 1, "tests": tests},
        lambda t: {"name": t.name, "suite": t.suite, "status": t.says("passed", "failed"), "duration": 0.01},
    ),
}


def write(format, folder, total):
    folder.mkdir(parents=True)
    if format != "allure":
        (folder / "results.txt").write_text(WRITERS[format](cases(total)), "utf-8")
        return
    for t in cases(total):
        result = {"uuid": str(t.number), "name": t.name, "fullName": f"{t.suite}#{t.name}", "start": START}
        (folder / f"{t.number}-result.json").write_text(json.dumps(result | {"status": t.says("passed", "failed")}))
