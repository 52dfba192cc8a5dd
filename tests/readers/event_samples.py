"""Small reports in the formats that record events, each with a test that passes and then one that fails."""

import json

from tests.readers.json_samples import STACK, START


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def dart_test(number, name, *events, result="success", groups=(1, 2), **done):
    test = {"id": number, "name": name, "suiteID": 0, "groupIDs": list(groups), "line": 7}
    return [
        {"test": test, "type": "testStart", "time": 10},
        *({"testID": number, **event} for event in events),
        {"testID": number, "result": result, "type": "testDone", "time": 260, **done},
    ]


def dart_error(message, *, is_failure=True):
    return {"type": "error", "error": message, "stackTrace": "test/cart_test.dart 9:5  main", "isFailure": is_failure}


def dart_print(message, kind="print"):
    return {"type": "print", "messageType": kind, "message": message}


def dart(*tests, success=False, planned=0):
    return [
        {"protocolVersion": "0.1.1", "runnerVersion": "1.26.0", "pid": 1, "type": "start", "time": 0},
        {"suite": {"id": 0, "platform": "vm", "path": "test/cart_test.dart"}, "type": "suite"},
        *dart_test(99, "loading test/cart_test.dart", groups=(), hidden=True),
        {"group": {"id": 1, "parentID": None, "name": "", "testCount": planned}, "type": "group"},
        {"group": {"id": 2, "parentID": 1, "name": "Cart"}, "type": "group"},
        *(event for test in tests for event in test),
        {"success": success, "type": "done", "time": 900},
    ]


def scenario_messages(name, *attempts, row=None):
    """Each attempt is the status of the scenario's one step."""
    key = f"{name}{row or ''}"
    step = {"id": f"{key}-step", "text": f"a price of {row or 1}", "astNodeIds": [f"{name}-written"]}
    nodes = [name, *([f"row{row}"] if row else [])]
    pickle = {"id": key, "uri": "features/cart.feature", "name": name, "astNodeIds": nodes, "steps": [step]}
    yield {"pickle": pickle | {"tags": [{"name": "@shop"}]}}
    yield {"testCase": {"id": key, "pickleId": key, "testSteps": [{"id": "1", "pickleStepId": step["id"]}]}}
    for number, status in enumerate(attempts):
        place = {"testCaseStartedId": f"{key}{number}", "testStepId": "1"}
        result = {"status": status, "duration": {"seconds": 1, "nanos": 500_000_000}}
        yield {"testCaseStarted": {"id": f"{key}{number}", "testCaseId": key, "timestamp": {"seconds": START // 1000}}}
        yield {"attachment": place | {"body": "opened", "mediaType": "text/x.cucumber.log+plain"}}
        yield {
            "testStepFinished": place | {"testStepResult": result | ({"message": STACK} if status == "FAILED" else {})}
        }
        yield {"testCaseFinished": {"testCaseStartedId": f"{key}{number}"}}


def cucumber_messages(*scenarios):
    def written(name, **more):
        steps = [{"id": f"{name}-written", "keyword": "Given "}]
        return {"scenario": {"id": name, "location": {"line": 3}, "steps": steps, **more}}

    rows = [{"id": f"row{n}", "location": {"line": 8 + n}, "cells": [{"value": str(n)}]} for n in (1, 2)]
    examples = [{"tableHeader": {"cells": [{"value": "price"}]}, "tableBody": rows}]
    children = [written("adds"), {"rule": {"children": [written("totals", examples=examples)]}}]
    return [
        {"meta": {"protocolVersion": "30.0.0", "ci": {"git": {"revision": "0a1b2c3", "branch": "main"}}}},
        {"gherkinDocument": {"uri": "features/cart.feature", "feature": {"name": "Cart", "children": children}}},
        {"testRunStarted": {"timestamp": {"seconds": START // 1000, "nanos": 0}}},
        *(message for scenario in scenarios for message in scenario),
        {"testRunFinished": {"timestamp": {"seconds": START // 1000 + 4, "nanos": 0}}},
    ]


def robot_json(teardown="PASS"):
    times = {"start_time": "2026-03-01T09:30:00.000000", "elapsed_time": 0.5}
    log = {"name": "Log", "args": ["hi"], "body": [{"type": "MESSAGE", "message": "a < b\b"}], "status": "PASS"}
    turn = {"type": "ITERATION", "assign": {"${n}": "1"}, "body": [log], "status": "PASS"}
    loop = {"type": "FOR", "flavor": "IN", "assign": ["${n}"], "values": ["1"], "body": [turn], "status": "PASS"}
    tests = [
        {"name": "adds", "setup": log, "body": [loop], "tags": ["smoke"], "lineno": 4, "status": "PASS", **times},
        {"name": "totals", "doc": "Sums", "status": "FAIL", "message": "1 != 2", **times},
    ]
    closing = {"name": "Close", "status": teardown, "message": "no browser"}
    suite = {"name": "Cart", "source": "/ci/cart.robot", "tests": tests, "teardown": closing, "status": "FAIL"}
    return {"generator": "Robot 7.3 (Python 3.15.0 on linux)", "suite": suite, "errors": [{"message": "old keyword"}]}


def open_test_events(*events):
    schemas = "https://schemas.opentest4j.org/reporting"
    return (
        f'<e:events xmlns="{schemas}/core/0.2.0" xmlns:e="{schemas}/events/0.2.0" xmlns:java="{schemas}/java/0.2.0" '
        f'xmlns:git="{schemas}/git/0.2.0" xmlns:junit="https://schemas.junit.org/open-test-reporting">\n'
        "<infrastructure><git:branch>main</git:branch><git:commit>0a1b2c3</git:commit></infrastructure>\n"
        f"{''.join(events)}</e:events>"
    )


def open_test_node(name, *children, status="SUCCESSFUL", source="", result="", attached=""):
    kind = "TEST" if "methodSource" in source and not children else "CONTAINER"
    inside = "".join(children).replace(" PARENT", f' parentId="{name}"')
    return (
        f'<e:started id="{name}" PARENT name="{name}" time="2026-03-01T09:30:00Z">'
        f"<metadata><junit:type>{kind}</junit:type></metadata><sources>{source}</sources></e:started>\n{inside}"
        f'<e:reported id="{name}"><attachments>{attached}</attachments></e:reported>\n'
        f'<e:finished id="{name}" time="2026-03-01T09:30:01.5Z">'
        f'<result status="{status}">{result}</result></e:finished>\n'
    )


def open_test_class(*tests, **outcome):
    cart = open_test_node("The cart", *tests, source='<java:classSource className="shop.CartTest"/>', **outcome)
    return open_test_events(open_test_node("JUnit Jupiter", cart).replace(" PARENT", ""))


def open_test_method(name, *invocations, **outcome):
    return open_test_node(name, *invocations, source='<java:methodSource className="shop.CartTest"/>', **outcome)


def thrown(message, is_assertion="true"):
    text = f"shop.CartError: {message}\n\tat shop.Cart.total(Cart.java:4)"
    return f'<java:throwable type="shop.CartError" assertionError="{is_assertion}">{text}</java:throwable>'


DART = dart(
    dart_test(3, "Cart adds", dart_print("opened")),
    dart_test(4, "Cart totals", dart_error("Expected: <8>\n  Actual: <10>\n"), result="failure"),
)
CUCUMBER_MESSAGES = cucumber_messages(
    scenario_messages("adds", "PASSED"), scenario_messages("totals", "FAILED", "FAILED", row=2)
)
TEXTS = {
    "dart": lines(DART),
    "cucumber-messages": lines(CUCUMBER_MESSAGES),
    "robot": json.dumps(robot_json()),
    "open-test-reporting": open_test_class(
        open_test_method("adds", attached='<output source="stdout">opened</output>'),
        open_test_method("totals", status="FAILED", result=thrown("a line is left")),
    ),
}
