import json

import pytest

from testledger.model import Request, Status
from testledger.model.ids import assign_test_ids
from tests.readers.api_reports import (
    START,
    URL,
    assertion_error,
    cursor,
    execution,
    failure,
    item,
    masked_report,
    read,
    response,
)


def report(executions, failures=(), items=None, variables=(), iterations=1, **run):
    stats = {"iterations": {"total": iterations, "failed": 0}}
    timings = {"started": START, "completed": START + 1500}
    outcome = {"stats": stats, "timings": timings, "executions": executions, "transfers": {}, "failures": failures}
    return {
        "collection": {"item": items or [each["item"] for each in executions], "info": {"name": "Shop"}},
        "environment": {"name": "uat", "values": variables},
        "run": {**outcome, "error": None, **run},
    }


def test_requests_are_placed_by_their_folders(tmp_path):
    items = [{"name": "Billing", "item": [{"name": "Refunds", "item": [item("Refund")]}]}, item("Health")]
    run = read(tmp_path, report([execution("Refund"), execution("Health")], items=items))
    assert [(test.module, test.suite, test.name, test.status, test.duration) for test in run.tests] == [
        ("Billing", "Billing > Refunds", "Refund", "passed", 0.04),
        ("Shop", "Shop", "Health", "passed", 0.04),
    ]
    assert (run.formats, run.info.environment, run.info.duration, run.info.started.year) == (
        ("newman",),
        "uat",
        1.5,
        2026,
    )


def test_a_second_iteration_leaves_the_id_of_the_first_alone(tmp_path):
    one = read(tmp_path, report([execution("A")])).tests
    two = read(tmp_path, report([execution("A"), execution("A", 1)], iterations=2)).tests
    assign_test_ids(two)
    assert [test.variant for test in one + two] == ["", "iteration 1", "iteration 2"]
    assert one[0].id == two[0].id != two[1].id


def test_assertions_are_checks_and_bail_does_not_repeat_them(tmp_path):
    error = assertion_error("state", "expected 'open' to deeply equal 'paid'")
    assertions = [{"assertion": "ok"}, {"assertion": "state", "error": error}, {"assertion": "later", "skipped": True}]
    failures = [failure("A", error), failure("A", {"name": "AssertionFailure", "message": "state"}, "test-script:9")]
    (test,) = read(tmp_path, report([execution("A", assertions=assertions)], failures)).tests
    assert (test.status, test.error_type, test.error_output) == ("failed", "AssertionError", "")
    assert test.message == "state: expected 'open' to deeply equal 'paid'"
    assert [check.status for check in test.checks] == ["passed", "failed", "skipped"]
    assert (test.checks[1].expected, test.checks[1].actual) == ("paid", "open")


def test_errors_of_requests_and_scripts(tmp_path):
    dropped = execution("Dropped", response=None, requestError={"code": "ECONNRESET"})
    failures = [
        failure("Dropped", {"name": "Error", "message": "socket hang up", "code": "ECONNRESET"}, "request"),
        failure("Dropped", assertion_error()),
        failure("Throws", {"name": "ReferenceError", "message": "boom is not defined"}, "test-script"),
        failure("Skips itself", assertion_error()),
    ]
    run = read(tmp_path, report([dropped, execution("Throws", assertions=[{"assertion": "ok"}])], failures))
    assert [(test.name, test.status, test.message) for test in run.tests] == [
        ("Dropped", "error", "socket hang up (ECONNRESET)"),
        ("Throws", "error", "boom is not defined"),
        ("Skips itself", "failed", "status is 200: expected 500 to equal 200"),
    ]


def test_a_request_sent_by_a_script_counts_once_and_is_not_shown_as_the_tests_own(tmp_path):
    other = {"method": "DELETE", "url": "https://shop.test/cleanup"}
    overwritten = execution("A", request=other, cursor=cursor("A") | {"scriptId": "s"})
    skipped = execution("C", request=other, cursor=cursor("C") | {"scriptId": "s"})
    first, second, third = read(
        tmp_path, report([overwritten, overwritten, execution("B"), execution("B"), skipped])
    ).tests
    assert (first.status, first.request.method, first.response) == ("passed", "GET", None)
    assert first.steps[0].request.method == "DELETE"
    assert (second.response.status, second.steps, third.status) == (200, (), Status.SKIPPED)


@pytest.mark.parametrize(
    ("content", "media_type", "body"),
    [
        ('{"name": "Zoë"}'.encode(), "text/plain", {"name": "Zoë"}),
        (b"caf\xe9", "text/plain; charset=iso-8859-1", "café"),
        (b'{"a": ', "application/json", '{"a": '),
        (b"[" * 70 + b"]" * 70, "application/json", "[" * 70 + "]" * 70),
        (b'["\\ud83d"]', "application/json", '["\\ud83d"]'),
        (b"\x89PNG\0\0", "image/png", "6 bytes of image/png, which were not kept."),
        (b"", "application/json", None),
    ],
)
def test_response_bodies(tmp_path, content, media_type, body):
    (test,) = read(tmp_path, report([execution("A", response=response(content, media_type))])).tests
    assert test.response.body == body


@pytest.mark.parametrize(
    ("mode", "content", "body"),
    [
        ("raw", '{"a": 1}', {"a": 1}),
        ("urlencoded", [{"key": "a", "value": "1"}, {"key": "b", "value": "2", "disabled": True}], {"a": "1"}),
        ("formdata", [{"key": "f", "type": "file", "src": "a.csv"}], {"f": "File a.csv"}),
        ("graphql", {"query": "{a}", "variables": '{"b": 1}'}, {"query": "{a}", "variables": {"b": 1}}),
    ],
)
def test_requests_are_put_together_from_their_parts(tmp_path, mode, content, body):
    query = [{"key": "q", "value": "1"}, {"key": "bare", "value": None}, {"key": "off", "disabled": True}]
    url = URL | {"path": ["orders", ":id"], "variable": [{"key": "id", "value": "7"}], "query": query}
    header = [{"key": "X", "value": 1}, {"key": "X", "value": "2"}]
    request = {"method": "PUT", "url": url, "header": header, "body": {"mode": mode, mode: content}}
    (test,) = read(tmp_path, report([execution("A", request=request)])).tests
    assert test.request == Request("PUT", "https://shop.test:8443/orders/7?q=1&bare", {"X": "1\n2"}, body)


def test_no_failure_is_lost(tmp_path):
    assert "timed out" in read(tmp_path, report([execution("A")], error={"message": "timed out"})).crashed
    counted = report([execution("A")], stats={"assertions": {"total": 1, "failed": 1}})
    placeless = report([execution("A")], [{"error": {"message": "bad data"}, "at": "iteration", "cursor": {}}])
    for each in (counted, placeless):
        assert [test.status for test in read(tmp_path, each).tests] == ["passed", "error"]


def test_a_cut_off_report_is_crashed_and_passes_nothing_that_failed(tmp_path):
    failed = execution(
        "A", response=response(b"0123456789"), assertions=[{"assertion": "a", "error": assertion_error()}]
    )
    whole = json.dumps(report([failed, execution("B")], [failure("A", assertion_error())]))
    kept = set()
    for length in range(20, len(whole), 7):
        run = read(tmp_path, whole[:length])
        assert run.crashed
        kept |= {(test.name, test.status, str(test.response.body)) for test in run.tests if test.response}
        assert ("A", "passed") not in [(test.name, test.status) for test in run.tests]
    assert kept == {("A", "failed", "0123456789"), ("B", "passed", "{}")}


def test_an_exported_collection_is_no_report(tmp_path):
    assert read(tmp_path, {"collection": {"info": {"name": "Shop"}, "item": [item("A")]}}) is None


def test_secrets_known_by_type_or_place_are_masked_wherever_they_return(cli, tmp_path):
    planted = ["planted-walrus", "planted-heron", "planted-otter", "plantedQ7x9Lm2Zp4Rt"]
    variables = [
        {"key": "one", "value": planted[0], "type": "secret"},
        {"key": "three", "value": planted[2], "type": "any"},
        {"key": "four", "value": planted[3], "type": "any"},
        {"key": "unused", "value": "planted-but-unused", "type": "any"},
        {"key": "host", "value": "shop.test", "type": "any"},
    ]
    auth = {"type": "apikey", "apikey": [{"key": "key", "value": "orders"}, {"key": "value", "value": planted[1]}]}
    folder = {"name": "F", "auth": {"bearer": [{"key": "token", "value": "{{three}}"}]}, "item": [item("A")]}
    request = {"method": "GET", "url": URL | {"path": ["orders", *planted]}, "auth": auth}
    echo = response(json.dumps({"seen": planted}).encode())
    written = masked_report(
        cli, tmp_path, report([execution("A", request=request, response=echo)], (), [folder], variables)
    )
    assert "planted" not in written
    assert "https://shop.test:8443/orders/" in written


def test_a_path_variable_keeps_its_name(tmp_path):
    sent = execution("A")
    sent["item"] = sent["item"] | {"request": {"url": {"path": ["reset", ":token"]}}}
    sent["request"] = {"url": {"path": ["v1", "reset", "Z9L8YXxDhjcT"]}}
    assert read(tmp_path, report([sent])).tests[0].parameters == {"token": "Z9L8YXxDhjcT"}


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Password reset gives 200", "Password reset"),
        ("Access token is the stored one", "Access token"),
        ("Response has the right API key", "the right API key"),
    ],
)
def test_a_checks_subject_is_what_its_title_compares(tmp_path, title, subject):
    assertion = {"assertion": title, "error": {"name": "AssertionError", "message": "expected 'a' to equal 'b'"}}
    assert read(tmp_path, report([execution("A", assertions=[assertion])])).tests[0].checks[0].subject == subject
