import json

import pytest

from testledger.errors import LedgerError
from tests.readers.api_reports import START, URL, assertion_error, cursor, execution, failure, item, masked_report, read


def report(order, failures=(), steps=None, passed=None, failed=None, iterations=1, options=None, **more):
    """`order` holds the (name, iteration) of each step that ran."""
    failed = len({each["cursor"]["ref"] for each in failures}) if failed is None else failed
    counts = {"total": 2, "passed": len(order) - failed if passed is None else passed, "failed": failed}
    outcome = {
        "stats": {"steps": counts, "iterations": {"total": iterations}},
        "timings": {"started": START, "completed": START + 900},
        **more,
        "transfers": {},
        "stepTree": [{"ref": cursor(*step)["ref"], "type": "http"} for step in order],
    }
    scenario = {"name": "Shop", "item": steps or [item("A", type="http"), item("B", type="http")]}
    return {
        "result": outcome | {"failures": [{k: v for k, v in each.items() if k != "source"} for each in failures]},
        "run": outcome | {"failures": failures},
        "options": {"apidogVersion": "2.2.9", **(options or {})},
        "collection": {"apidogCli": "1.1.0", "name": "Shop", "item": [scenario], "environment": {"name": "uat"}},
    }


ONCE = [("A", 0), ("B", 0)]


def outcomes(run):
    return [(test.name, test.status) for test in run.tests]


@pytest.mark.parametrize("separated", [False, True])
def test_steps_are_named_by_their_order_in_each_iteration(tmp_path, separated):
    failures = [failure("A", assertion_error(expected=200, actual=500), iteration=1)]
    rows = {"iterationData": [{"user": "one"}, {"user": "two"}]}
    content = report([*ONCE, ("A", 1), ("B", 1)], failures, iterations=2, options=rows)
    if separated:
        del content["result"]["failures"]
    run = read(tmp_path, content)
    assert outcomes(run) == [("A", "passed"), ("B", "passed"), ("A", "failed"), ("B", "passed")]
    test = run.tests[2]
    assert (test.variant, test.suite, test.module, test.parameters) == ("iteration 2", "Shop", "Shop", {"user": "two"})
    assert [(check.expected, check.actual) for check in test.checks] == [(200, 500)]
    assert (run.formats, run.info.environment, test.request.url) == (
        ("apidog",),
        "uat",
        "https://shop.test:8443/orders",
    )
    assert "--verbose" in run.notices[0]


@pytest.mark.parametrize("spell", [float, str])
def test_numbers_rewritten_by_a_converter_read_the_same(tmp_path, spell):
    content = report([*ONCE, ("A", 1), ("B", 1)], [failure("A", assertion_error(), iteration=1)], iterations=2)
    assert read(tmp_path, json.loads(json.dumps(content), parse_int=spell)).tests == read(tmp_path, content).tests


def test_a_scenario_that_stops_at_its_failure(tmp_path):
    steps = [item("A"), item("Off", disabled=True), {"name": "Group", "item": [item("B")]}, item("C")]
    run = read(tmp_path, report(ONCE, [failure("B", assertion_error())], steps))
    assert [(test.suite, test.name, test.status) for test in run.tests] == [
        ("Shop", "A", "passed"),
        ("Group", "B", "failed"),
    ]


def test_order_is_not_trusted_in_a_loop(tmp_path):
    steps = [{"name": "Twice", "type": "loop", "item": [item("A")]}, item("B")]
    run = read(tmp_path, report([("A", 0), ("A", 1), ("B", 0)], [failure("B", assertion_error())], steps))
    assert outcomes(run) == [("B", "failed"), ("Unnamed step", "passed"), ("Unnamed step", "passed")]
    assert "2 steps that it does not name" in run.notices[0]


def test_failures_of_later_scenarios_and_of_the_console_are_kept(tmp_path):
    content = report(ONCE, passed=2, failed=2)
    content["result"]["failures"] = [{"error": assertion_error(), "at": "assertion:0", "cursor": cursor("Elsewhere")}]
    assert outcomes(read(tmp_path, content))[2:] == [("Unnamed request", "failed"), ("Unnamed failed step", "failed")]


def test_a_console_error_leaves_no_step_wrongly_passed(tmp_path):
    assert outcomes(read(tmp_path, report(ONCE, failed=1))) == [
        ("Unnamed failed step", "failed"),
        ("Unnamed step", "passed"),
    ]


def test_verbose_reports_add_exchanges_and_contracts(tmp_path):
    skipped = [{"assertion": "later", "skipped": True, "passed": True}]
    validation = {"responseCode": {"valid": True}, "schema": {"valid": False, "message": "uptime is required"}}
    executions = [
        execution("A", assertions=skipped, passed=True),
        execution("B", passed=False, responseValidation=validation),
    ]
    contract = {"name": "Response data differs from API specification", "test": "B", "message": "uptime is required"}
    for failures in ([failure("B", contract, at=None)], []):
        run = read(tmp_path, report(ONCE, failures, failed=1, executions=executions))
        first, second = run.tests
        assert (first.status, first.checks[0].status, first.response.body, run.notices) == ("passed", "skipped", {}, ())
        assert (second.status, second.error_type) == ("failed", "ContractError")
        assert "uptime is required" in second.message
        assert sorted(check.status for check in second.checks) == ["failed", "passed"]


def test_older_apifox_reports_name_their_steps(tmp_path):
    result = report(ONCE, [failure("B", assertion_error())])["result"]
    result["steps"] = [{"id": "A-0", "name": "A"}, {"id": "B-0", "name": "B"}]
    assert outcomes(read(tmp_path, {"result": result})) == [("A", "passed"), ("B", "failed")]


def test_a_cut_off_report_is_crashed(tmp_path):
    whole = json.dumps(report(ONCE, [failure("B", assertion_error())]))
    assert all(read(tmp_path, whole[:length]).crashed for length in range(20, len(whole), 11))


def test_totals_past_the_limit_are_refused(tmp_path):
    with pytest.raises(LedgerError, match="more than"):
        read(tmp_path, report(ONCE, passed=10**9))


def test_the_access_token_and_secret_variables_are_masked_wherever_they_return(cli, tmp_path):
    request = {"method": "GET", "url": URL | {"path": ["orders", "planted-for-cli", "planted-41f9c2"]}}
    options = {"accessToken": "planted-for-cli", "envVar": [{"key": "dbPassword", "value": "planted-41f9c2"}]}
    options["iterationData"] = [{"password": "planted-in-row"}]
    written = masked_report(cli, tmp_path, report(ONCE, options=options, executions=[execution("A", request=request)]))
    assert "planted" not in written
    assert "/orders/[masked]/[masked]" in written
