import json
import re

import pytest

from testledger.model.ids import assign_test_ids
from tests.readers import event_samples as samples
from tests.readers.event_samples import TEXTS, dart, dart_error, dart_print, dart_test, lines, scenario_messages
from tests.readers.json_samples import outcomes, read
from tests.readers.test_damaged_reports import assert_storable, places, replaced


@pytest.mark.parametrize("name", TEXTS)
def test_each_sample_is_read_whole(tmp_path, name):
    run = read(tmp_path, TEXTS[name], "a.log")
    assert (run.formats, run.crashed, run.notices, run.stopped_early) == ((name,), None, (), False)
    assert outcomes(run) == [("adds", "passed"), ("totals", "failed")]


@pytest.mark.parametrize("name", TEXTS)
def test_cut_anywhere_it_is_crashed_and_the_failure_never_passes(tmp_path, name):
    text = TEXTS[name].rstrip()
    for length in range(1, len(text), 7):
        run = read(tmp_path, text[:length], "a.xml" if text.startswith("<") else "a.json")
        assert run and "a." in run.crashed, text[:length]
        assert ("totals", "passed") not in outcomes(run)


@pytest.mark.parametrize("report", [samples.DART, samples.CUCUMBER_MESSAGES, samples.robot_json()], ids=len)
def test_each_field_may_hold_any_other_type(tmp_path, report):
    for place in places(report):
        for value in (None, 7, "x", [7], {"a": []}):
            changed = replaced(report, place, value)
            if run := read(tmp_path, lines(changed) if isinstance(report, list) else json.dumps(changed)):
                assert_storable(run)


@pytest.mark.parametrize("name", TEXTS)
def test_a_secret_in_any_text_is_masked(cli, tmp_path, name):
    words = r"\b(opened|adds|totals|Cart|no price|a line is left|1 != 2|a price of|Sums|hi|smoke|shop|Actual)\b"
    token = "gh" + "p_" + "Hq2mWv81xLr0" * 3
    (tmp_path / "a.log").write_text(re.sub(words, rf"\1 {token} ", TEXTS[name]))
    cli("report", "a.log", "--format", "json", "-o", "out.json")
    written = (tmp_path / "out.json").read_text("utf-8")
    assert "Hq2mWv81" not in written and written.count("[masked]") > 4


def test_dart_keeps_groups_output_and_errors(tmp_path):
    adds, totals = read(tmp_path, "Resolving dependencies...\n" + TEXTS["dart"]).tests
    assert (adds.suite, adds.file, adds.line) == ("test/cart_test.dart > Cart", "test/cart_test.dart", 7)
    assert (adds.output, adds.duration) == ("opened", 0.25)
    assert totals.message == "Expected: <8>\n  Actual: <10>" and "9:5" in totals.trace


def test_dart_retries_skips_and_late_errors(tmp_path):
    events = dart(
        dart_test(3, "Cart retried", dart_error("not yet"), dart_print("Retry: Cart retried")),
        dart_test(4, "Cart skipped", dart_print("Skip: no card", "skip"), skipped=True),
        dart_test(5, "Cart late"),
        dart_test(6, "Cart (tearDownAll)", hidden=True),
        [{"testID": number, **dart_error("StateError: closed", is_failure=False)} for number in (5, 6)],
    )
    retried, skipped, late, hook = read(tmp_path, lines(events)).tests
    assert (retried.status, retried.flaky, retried.attempts[0].message) == ("passed", True, "not yet")
    assert (skipped.status, skipped.message) == ("skipped", "no card")
    assert [(test.status, test.load_error) for test in (late, hook)] == [("error", False), ("error", True)]


@pytest.mark.parametrize("thrown", ["TestFailure", "TestFailure object"])
def test_a_flutter_widget_test_takes_its_message_from_the_log(tmp_path, thrown):
    printed = f"══╡ EXCEPTION CAUGHT ╞══\nThe following {thrown} was thrown running a test:\nNo button\n\nWhen the"
    error = dart_error("Test failed. See exception logs above.\nThe test description was: taps", is_failure=False)
    (test,) = read(tmp_path, lines(dart(dart_test(3, "Cart taps", dart_print(printed), error, result="error")))).tests
    assert (test.status, test.message) == ("failed", "No button")


def test_dart_runs_that_did_not_finish(tmp_path):
    failed = dart_test(3, "Cart totals", dart_error("off"), result="failure")
    assert read(tmp_path, lines(dart(failed, planned=3))).stopped_early
    assert "interrupted" in read(tmp_path, lines(dart(dart_test(3, "Cart adds"), success=None))).crashed
    assert read(tmp_path, lines(dart(dart_test(3, "Cart adds"), success=False))).crashed


def test_two_dart_packages_in_one_file_share_no_ids(tmp_path):
    assert len(read(tmp_path, TEXTS["dart"] * 2).tests) == 4


def test_cucumber_messages_keep_retries_steps_and_rows(tmp_path):
    events = samples.cucumber_messages(
        scenario_messages("adds", "FAILED", "PASSED"), scenario_messages("totals", "PASSED", row=2)
    )
    run = read(tmp_path, lines(events))
    adds, row = run.tests
    assert (adds.flaky, adds.attempts[0].message, adds.tags) == (True, "TypeError: no price", ("shop",))
    assert [(step.name, step.duration, step.output) for step in adds.steps] == [("Given a price of 1", 1.5, "opened")]
    assign_test_ids(run.tests)
    assert (row.id, row.parameters, row.line) == ("Cart::totals [Given a price of 2]", {"price": "2"}, 10)
    assert (run.info.commit, run.info.branch, run.info.duration) == ("0a1b2c3", "main", 4)


@pytest.mark.parametrize("rest", [(), ("SKIPPED",)])
def test_cucumber_fail_fast_stops_early(tmp_path, rest):
    events = samples.cucumber_messages(scenario_messages("adds", "FAILED"), scenario_messages("totals", *rest))
    assert read(tmp_path, lines(events)).stopped_early


def test_a_feature_that_does_not_parse_is_a_load_error(tmp_path):
    error = {"parseError": {"source": {"uri": "features/a.feature"}, "message": "(3:1): expected Scenario"}}
    (entry,) = read(tmp_path, lines(samples.cucumber_messages([error]))).tests
    assert (entry.load_error, entry.file, entry.message) == (True, "features/a.feature", "(3:1): expected Scenario")


def test_robot_json_keeps_what_its_xml_would(tmp_path):
    run = read(tmp_path, samples.robot_json())
    adds, totals = run.tests
    assert [step.name for step in adds.steps] == ["Setup: Log", "FOR ${n} IN 1"]
    assert (adds.steps[0].output, adds.steps[1].steps[0].name) == ("a < b", "ITERATION ${n} = 1")
    assert (adds.suite, adds.file, adds.line, adds.tags, adds.duration) == ("Cart", "cart.robot", 4, ("smoke",), 0.5)
    assert (totals.message, totals.description) == ("1 != 2", "Sums") and "old keyword" in run.output
    assert outcomes(read(tmp_path, samples.robot_json(teardown="FAIL")))[0] == ("adds", "failed")


def test_open_test_reporting_keeps_classes_output_and_the_commit(tmp_path):
    run = read(tmp_path, TEXTS["open-test-reporting"])
    adds, totals = run.tests
    assert (adds.suite, adds.output, adds.duration) == ("shop.CartTest", "opened", 1.5)
    assert (totals.message, totals.error_type) == ("a line is left", "shop.CartError")
    assert (run.info.commit, run.info.branch) == ("0a1b2c3", "main")


def test_open_test_containers_count_only_for_their_own_outcome(tmp_path):
    method = samples.open_test_method
    report = samples.open_test_class(
        method("rows(int)", method("[1] 5")),
        method("assumes", status="ABORTED", result=samples.thrown("no card")),
        method("throws", status="FAILED", result=samples.thrown("no db", "false")),
        status="FAILED",
        result=samples.thrown("no docker"),
    )
    assert [(test.suite, test.name, test.status, test.load_error) for test in read(tmp_path, report).tests] == [
        ("shop.CartTest", "(suite)", "error", True),
        ("shop.CartTest > rows(int)", "[1] 5", "passed", False),
        ("shop.CartTest", "assumes", "skipped", False),
        ("shop.CartTest", "throws", "error", False),
    ]


def test_an_open_test_that_never_finishes_crashes_the_run(tmp_path):
    run = read(tmp_path, samples.open_test_events('<e:started id="1" name="hangs" time="2026-03-01T09:30:00Z"/>'))
    assert outcomes(run) == [("hangs", "not_run")] and run.crashed


def test_open_test_hierarchy(tmp_path):
    report = (
        '<h:execution xmlns:h="https://schemas.opentest4j.org/reporting/hierarchy/0.2.0"><h:root name="Cart">'
        '<result status="FAILED"/><h:child name="adds" duration="PT1M0.5S"><result status="SUCCESSFUL"/></h:child>'
        '<h:child name="totals"><result status="ERRORED"><reason>off</reason></result></h:child></h:root></h:execution>'
    )
    assert [(test.suite, test.name, test.status, test.duration) for test in read(tmp_path, report).tests] == [
        ("Cart", "adds", "passed", 60.5),
        ("Cart", "totals", "error", None),
    ]


@pytest.mark.parametrize("success", [True, False])
def test_a_pending_step_fails_the_run_if_cucumber_says_so(tmp_path, success):
    events = samples.cucumber_messages(scenario_messages("adds", "PASSED"), scenario_messages("totals", "PENDING"))
    events[-1]["testRunFinished"]["success"] = success
    run = read(tmp_path, lines(events))
    assert outcomes(run) == [("adds", "passed"), ("totals", "skipped")]
    assert run.crashed is None if success else "pending step" in run.crashed


def test_an_open_test_may_start_before_its_parent(tmp_path):
    events = samples.open_test_events(
        '<e:started id="2" parentId="1" name="adds"/><e:started id="1" name="cart"/>',
        '<e:finished id="2"><result status="SUCCESSFUL"/></e:finished><e:finished id="1"/>',
    )
    assert [(test.suite, test.name) for test in read(tmp_path, events, "a.xml").tests] == [("cart", "adds")]


def test_a_skipped_class_is_its_own_suite(tmp_path):
    assert read(tmp_path, samples.open_test_class(status="SKIPPED"), "a.xml").tests[0].suite == "shop.CartTest"


def test_phpunit_states_retries_values_and_its_own_errors(tmp_path):
    source = '<fileSource path="CartTest.php"/><java:methodSource className="shop.CartTest"/>'
    values = "<comparisonFailure><expected>8</expected><actual>10</actual></comparisonFailure>"
    wordless = '<java:throwable type="NoStock">NoStock: \n\n/ci/CartTest.php:5\n/ci/Cart.php:2</java:throwable>'
    report = samples.open_test_class(
        samples.open_test_node("shop.CartTest::adds", samples.open_test_node("adds (attempt 2 of 3)", source=source)),
        samples.open_test_method("totals", status="FAILED", result=wordless + values),
        samples.open_test_method("pays", attached='<issue type="phpunit-error" message="No such provider"/>'),
    )
    adds, totals, pays = read(tmp_path, report, "a.xml").tests
    assert (adds.suite, adds.name, adds.flaky) == ("shop.CartTest", "adds", True)
    assert (totals.message, totals.expected, totals.actual) == ("NoStock", "8", "10")
    assert (pays.status, pays.message) == ("error", "No such provider")
