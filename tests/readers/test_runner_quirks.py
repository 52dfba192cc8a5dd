"""Shapes that particular runners write, each of which once lost a result or its cause."""

import json

import pytest

from testledger.errors import LedgerError
from testledger.readers import allure
from tests.readers.markup import outcomes, read, suite


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("<failure>Shop\\CartTest::testSum\nNot equal.\n-1\n+2\n\n/ci/CartTest.php:5</failure>", "Not equal.\n-1\n+2"),
        ('<error>CartTest::testSum with data set "two" (2)\nNo stock\n\n/ci/CartTest.php:5</error>', "No stock"),
        (
            '<failure message="failed pays" type="failed">Scenario: pays\n\nMessage:\n'
            "  declined (CardError)\n./features/pay.rb:1:in `pay'</failure>",
            "declined (CardError)",
        ),
        (
            "<error>Assert status code\n  --> a.hurl:2:6\n   |\n   | GET /a\n 2 | HTTP 200\n"
            "   |      ^^^ actual value is 404\n   |</error>",
            "Assert status code\nactual value is 404",
        ),
        (
            "<failure>Assert failure\n  --> a.hurl:4:0\n   |\n   | ...\n 4 | status == 2\n"
            "   |   actual:   1\n   |   expected: 2\n   |</failure>",
            "Assert failure\nstatus == 2\nactual:   1\nexpected: 2",
        ),
        ("<failure>(in test file a.bats, line 2)\n  `false' failed</failure>", "`false' failed"),
        (
            "<failure message='Traceback (most recent call last):&#10;  File \"a.py\", line 1&#10;KeyError: 1'/>",
            "KeyError: 1",
        ),
    ],
)
def test_the_message_is_the_cause_and_not_the_place(fault, message):
    [test] = read(suite(f'<testcase name="pays">{fault}</testcase>')).tests
    assert test.message == message
    assert len(test.trace) > len(message)


def test_phpunit_keeps_its_warning():
    [test] = read(suite('<testcase name="a"><warning>deprecated call</warning></testcase>')).tests
    assert (test.status, test.error_output) == ("passed", "deprecated call")


@pytest.mark.parametrize(
    ("stated", "reason", "status"),
    [
        ("notrun", "Unable to find executable", "error"),
        ("notrun", "Failed to change working directory", "error"),
        ("notrun", "Fixture dependency failed", "not_run"),
        ("notrun", "SKIP_RETURN_CODE=77", "skipped"),
        ("", "Insufficient resources", "skipped"),
    ],
)
def test_a_program_that_ctest_could_not_start_is_an_error(stated, reason, status):
    case = f'<testcase name="a" status="{stated}"><skipped message="{reason}"/></testcase>'
    assert outcomes(read(suite(case))) == [("a", status)]


def test_go_output_that_is_marked_as_an_error_is_the_message():
    events = [
        {"Action": "output", "Test": "TestA", "Output": "    a_test.go:3: expected to be slow\n"},
        {"Action": "output", "Test": "TestA", "Output": "    a_test.go:4: no cart\n", "OutputType": "error"},
        {"Action": "output", "Test": "TestA", "Output": "        for Ann\n", "OutputType": "error-continue"},
        {"Action": "output", "Test": "TestA", "Output": "    a_test.go:5: bye\n"},
        {"Action": "fail", "Test": "TestA"},
    ]
    assert read("\n".join(map(json.dumps, events)), "go.json").tests[0].message == "no cart\nfor Ann"


def test_a_great_many_attributes_are_all_kept():
    recorded = {f"key{number}": str(number) for number in range(500)}
    attributes = " ".join(f'{key}="{value}"' for key, value in recorded.items())
    assert read(suite(f'<testcase name="a" {attributes}/>')).tests[0].properties == recorded


def test_tap_points_need_no_space_before_their_dash():
    run = read("1..4\nnot ok-a\nok 2-b\nnot ok 3-# TODO\nok 4 -5 is negative\n", "out.tap")
    assert outcomes(run) == [("a", "failed"), ("b", "passed"), ("test 3", "skipped"), ("-5 is negative", "passed")]
    assert not run.crashed


def test_node_tap_explains_a_failure_by_its_diff():
    block = "  ---\n  stack: |\n    run (a.js:1:1)\n  diff: |\n    -1\n    +2\n  ...\n"
    assert read(f"1..1\nnot ok 1 sums\n{block}", "out.tap").tests[0].message == "-1\n+2"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_go_stream_is_whole_whatever_follows_its_verdict(line_end):
    events = [{"Action": "run", "Test": "T"}, {"Action": "pass", "Test": "T"}, {"Action": "pass"}]
    events.append({"Action": "output", "Output": "coverage: 80%\n"})
    run = read(line_end.join(json.dumps({**event, "Package": "shop"}) for event in events), "go.json")
    assert (outcomes(run), run.crashed, run.output) == ([("T", "passed")], None, "coverage: 80%")


def test_rspec_may_write_its_report_after_progress_dots():
    report = '{"version":"3.12.0","examples":[{"description":"adds","status":"failed"}],"summary_line":""}'
    assert outcomes(read(f"..F{report}", "rspec.json")) == [("adds", "failed")]


def cucumber(*steps):
    return json.dumps([{"elements": [{"keyword": "Scenario", "name": "pays", "steps": steps}]}])


def test_a_cucumber_hook_without_a_result_skips_nothing():
    report = cucumber({"name": "a cart", "result": {"status": "passed"}}, {"keyword": "After", "hidden": True})
    assert outcomes(read(report, "out.json")) == [("pays", "passed")]


@pytest.mark.parametrize(("status", "kept_as"), [("failed", "failed"), ("passed", "not_run")])
def test_the_scenario_that_a_cucumber_report_ends_in_is_kept(status, kept_as):
    run = read(cucumber({"name": "a cart", "result": {"status": status}})[:-4], "out.json")
    assert run.crashed
    assert outcomes(run) == [("pays", kept_as)]


def test_an_allure_result_needs_only_a_status(tmp_path):
    (tmp_path / "a-result.json").write_text('{"fullName": "pays", "status": "failed"}')
    assert outcomes(allure.read(tmp_path, "results")) == [("pays", "failed")]


@pytest.mark.parametrize("excess", ["[" * 150 + "]" * 150, "[" * 20_000 + "]" * 20_000, "1" * 5000], ids=len)
def test_the_limits_on_json_apply_only_to_results(excess):
    assert read(f'{{"tree": {excess}, "kind": "module"}}', "ast.json") is None
    with pytest.raises(LedgerError, match=r"nested more than|thousands of digits"):
        read(f'{{"tests": {excess}, "format": "testledger-run"}}', "ast.json")


@pytest.mark.parametrize(("file", "name"), [("CartTest.php", "testSum"), ("cart.js", "testSum (attempt 3 of 4)")])
def test_phpunit_numbers_its_last_attempt_in_the_name(file, name):
    [test] = read(suite(f'<testcase name="testSum (attempt 3 of 4)" file="{file}"/>')).tests
    assert (test.name, test.flaky, len(test.attempts)) == ((name, True, 2) if name == "testSum" else (name, False, 0))


@pytest.mark.parametrize(("signal", "has_stopped"), [("2 (SIGINT)", True), ("6 (SIGABRT)", False)])
def test_an_interrupted_nextest_stopped_early(signal, has_stopped):
    failure = f'<failure message="process aborted with signal {signal}" type="test abort"/>'
    assert read(suite(f'<testcase name="a">{failure}</testcase>')).stopped_early is has_stopped


def test_nunit_states_a_timeout_only_as_a_label():
    case = '<test-case name="a" result="Failed" label="Test exceeded Timeout value 1ms."><failure/></test-case>'
    assert read(f"<test-run>{case}</test-run>").tests[0].message == "Test exceeded Timeout value 1ms."
