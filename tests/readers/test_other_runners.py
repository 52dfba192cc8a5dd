import json

import pytest

from testledger.model import MASK
from testledger.readers import allure
from tests.readers.json_samples import (
    ALLURE_RESULT,
    STACK,
    START,
    STARTED,
    cucumber,
    event,
    example,
    outcomes,
    pytest_case,
    pytest_report,
    read,
    rspec,
    scenario,
    step,
    stream,
)

OUTSIDE = ("(outside any test)", "error")


def said(test, line):
    return event("output", test, Output=f"{line}\n")


def test_go_gathers_interleaved_output_and_counts_parents(tmp_path):
    events = stream(
        *(event("run", name) for name in ("TestTax", "TestTax/eu", "TestLater")),
        said("TestTax/eu", "=== RUN   TestTax/eu"),
        said("TestTax/eu", "    tax_test.go:9: got 1"),
        said("TestLater", "    tax_test.go:20: not on CI"),
        "a line of the test's own",
        said("TestTax/eu", "        want 2"),
        "2026-03-01T09:30:01Z " + json.dumps(event("fail", "TestTax/eu", Elapsed=0.25)),
        event("fail", "TestTax"),
        event("skip", "TestLater"),
        event("fail"),
        event("skip", package="example.com/docs"),
    )
    run = read(tmp_path, events, "go.out")
    assert [(test.name, test.status, test.message) for test in run.tests] == [
        ("TestTax", "failed", "got 1\nwant 2"),
        ("TestTax/eu", "failed", "got 1\nwant 2"),
        ("TestLater", "skipped", "not on CI"),
    ]
    assert (run.tests[1].duration, run.output, run.crashed, run.notices) == (0.25, "a line of the test's own", None, ())


def test_a_go_test_that_runs_again_is_a_retry(tmp_path):
    tries = [[event("run", "TestA"), event(verdict, "TestA"), event(verdict)] for verdict in ("fail", "pass")]
    [test] = read(tmp_path, stream(*tries[0], *tries[1])).tests
    assert (test.status, test.flaky, len(test.attempts)) == ("passed", True, 1)


@pytest.mark.parametrize(
    ("verdict", "status", "message"), [("fail", "failed", "panic: timed out"), ("pass", "passed", "")]
)
def test_a_go_test_without_a_verdict_follows_its_package(tmp_path, verdict, status, message):
    run = read(tmp_path, stream(event("run", "TestA"), said("", message), event(verdict)))
    [test] = run.tests
    assert (test.status, test.message, run.stopped_early) == (status, message, verdict == "fail")


@pytest.mark.parametrize(
    "events",
    [
        ["# example.com/tax", "tax.go:3:1: undefined: rate", "FAIL\texample.com/tax [build failed]"],
        [
            {"ImportPath": "tax.test", "Action": "build-output", "Output": "tax.go:3:1: undefined: rate\n"},
            {"ImportPath": "tax.test", "Action": "build-fail"},
            event("fail", package="example.com/tax", FailedBuild="tax.test"),
        ],
        [
            event("output", package="example.com/tax", Output="tax.go:3:1: undefined: rate\n"),
            event("fail", package="example.com/tax"),
        ],
    ],
)
def test_a_go_package_that_fails_outside_tests_is_an_entry(tmp_path, events):
    run = read(tmp_path, stream(*events, event("run", "TestA"), event("pass", "TestA"), event("pass")))
    assert (outcomes(run), run.crashed) == ([("TestA", "passed"), OUTSIDE], None)
    assert (run.tests[1].suite, run.tests[1].message) == ("example.com/tax", "tax.go:3:1: undefined: rate")


def test_a_go_stream_that_ends_at_a_failed_build_crashed(tmp_path):
    assert read(
        tmp_path, stream(event("pass", "TestA"), event("pass"), {"ImportPath": "a", "Action": "build-fail"})
    ).crashed


def test_cucumber_backgrounds_hooks_and_unfinished_steps(tmp_path):
    failing = step("a database", "failed", error=STACK)
    report = cucumber(
        scenario("", failing, type="background"),
        scenario("after a background", step("a cart", "skipped")),
        scenario("after hook", step("a cart"), after=[{"result": failing["result"]}]),
        scenario("step hook", step("a cart", after=[{"result": failing["result"]}])),
        scenario("pending", step("a cart"), step("a tax", "pending")),
        scenario("undefined", step("a tax", "undefined")),
        scenario("clean", step("a cart"), before=[{"result": {"status": "passed"}}], tags=[{"name": "@fast"}]),
    )
    tests = read(tmp_path, report).tests
    assert [(test.status, test.message) for test in tests] == [
        *[("failed", "TypeError: no price")] * 3,
        ("skipped", "Pending: Given a tax"),
        ("error", "No step definition matches: Given a tax"),
        ("passed", ""),
    ]
    assert [each.name for each in tests[0].steps] == ["Given a database", "Given a cart"]
    assert (tests[-1].file, tests[-1].tags, len(tests[-1].steps)) == ("features/cart.feature", ("shop", "fast"), 1)


def test_cucumber_rows_tables_and_embeddings(tmp_path):
    embeddings = [
        {"mime_type": "text/x.cucumber.log+plain", "data": "bG9nZ2Vk"},
        {"media": {"type": "text/plain"}, "data": "not encoded!"},
        {"mime_type": "image/png", "data": "AAEC"},
    ]
    given = step("rows", embeddings=embeddings, rows=[{"cells": ["a", "b"]}], doc_string={"value": "hello"})
    tests = read(tmp_path, cucumber(*(scenario("sizes", given, id=f"cart;sizes;;{row}") for row in (2, 3)))).tests
    assert [test.variant for test in tests] == ["row 1", "row 2"]
    [shown] = tests[0].steps
    assert (shown.output, shown.parameters["text"]) == ("logged", "hello")
    assert [each.text or each.data for each in shown.attachments] == ["not encoded!", b"\0\1\2"]


@pytest.mark.parametrize(
    ("duration", "marks", "seconds"),
    [
        (250_000_000, {"arguments": []}, 0.25),
        (250, {"arguments": []}, 0.25),
        (0.25, {"step_type": "given"}, 0.25),
        (250, {}, 2.5e-7),
    ],
)
def test_cucumber_duration_units(tmp_path, duration, marks, seconds):
    assert read(tmp_path, cucumber(scenario("a", step("a", duration=duration, **marks)))).tests[0].duration == seconds


def test_behave_states_a_hook_error_on_the_scenario(tmp_path):
    background = scenario("", {"keyword": "Given", "name": "a cart"}, type="background")
    report = cucumber(background, scenario("a", step("a cart")), scenario("b", step("a cart"), status="hook_error"))
    assert outcomes(read(tmp_path, report)) == [("a", "passed"), ("b", "error")]


def test_an_empty_list_is_a_run_if_its_name_says_cucumber(tmp_path):
    assert read(tmp_path, [], "cucumber.json").formats == ("cucumber",)


def test_pytest_keeps_the_evidence_of_a_failure(tmp_path):
    call = {
        "duration": 0.5,
        "outcome": "failed",
        "crash": {"message": "assert 1 == 2"},
        "longrepr": "E   assert 1 == 2",
    }
    call |= {"stdout": "out\n", "stderr": "err\n", "log": [{"levelname": "INFO", "name": "shop", "msg": "hi"}]}
    case = pytest_case("TestTax::test_rate[a::b]", "failed", call=call, user_properties=[{"ticket": "S-1"}])
    case["keywords"] = ["test_rate[a::b]", "slow", "parametrize", "TestTax", "test_cart.py", "tests", "shop", ""]
    run = read(tmp_path, pytest_report(case, exitcode=1))
    [test] = run.tests
    assert (test.suite, test.name, test.line) == ("tests/test_cart.py > TestTax", "test_rate[a::b]", 5)
    assert (test.message, test.error_type, test.duration) == ("assert 1 == 2", "AssertionError", 0.75)
    assert (test.output, test.error_output) == ("out\nINFO shop: hi\n", "err\n")
    assert (test.tags, test.properties, run.info.started.isoformat()) == (("slow",), {"ticket": "S-1"}, STARTED)


def test_pytest_outcomes(tmp_path):
    passed, failed = {"outcome": "passed"}, {"outcome": "failed", "longrepr": "a.py:1\nE   OSError: cleanup"}
    report = pytest_report(
        pytest_case("a", "skipped", setup={"outcome": "skipped", "longrepr": "('/home/ci/a.py', 3, 'Skipped: later')"}),
        pytest_case("b", "xfailed", call={"outcome": "skipped", "crash": {"message": "assert 0"}}),
        pytest_case("c", "rerun", call=passed),
        pytest_case("d", "rerun", call=passed, teardown=failed),
        pytest_case("e", "error", call=passed, teardown=failed),
    )
    assert [(test.status, test.flaky, test.message) for test in read(tmp_path, report).tests] == [
        ("skipped", False, "later"),
        ("skipped", False, "Expected failure: assert 0"),
        ("passed", True, ""),
        *[("error", False, "OSError: cleanup")] * 2,
    ]


def test_a_pytest_module_that_cannot_be_collected_is_an_entry(tmp_path):
    collectors = [{"nodeid": "tests/test_tax.py", "outcome": "failed", "longrepr": "Hint\nE   ImportError: no tax"}]
    [test] = read(tmp_path, pytest_report(exitcode=2, collectors=collectors)).tests
    assert (test.status, test.file, test.error_type) == ("error", "tests/test_tax.py", "ImportError")


@pytest.mark.parametrize(("code", "crashed"), [(0, False), (1, True), (2, True), (3, True), (4, True), (5, False)])
def test_pytest_exit_codes_that_no_test_explains(tmp_path, code, crashed):
    assert bool(read(tmp_path, pytest_report(pytest_case("a"), exitcode=code)).crashed) is crashed


def test_a_pytest_summary_without_its_tests_is_not_empty(tmp_path):
    assert read(tmp_path, {**pytest_report(), "summary": {"total": 3}}).crashed


def test_rspec_examples(tmp_path):
    exception = {
        "class": "KeyError",
        "message": "\nno sku\n",
        "backtrace": ["./lib/cart.rb:3", "./spec/cart_spec.rb:4"],
    }
    report = rspec(
        example("totals", "failed", exception=exception),
        example("exports", "pending", pending_message="later"),
        example("is eq #<Cart:0x00007f1007fedf58>", file_path="./spec/support/shared.rb"),
    )
    failed, pending, shared = read(tmp_path, report).tests
    assert (failed.suite, failed.line, failed.duration) == ("spec/cart_spec.rb > Cart", 3, 0.5)
    assert (failed.message, failed.error_type, failed.trace.count("\n")) == ("no sku", "KeyError", 1)
    assert (pending.status, pending.message) == ("skipped", "later")
    assert (shared.file, shared.line) == ("spec/cart_spec.rb", None) and "7f1007" not in shared.name


def test_an_rspec_error_outside_examples_is_an_entry(tmp_path):
    messages = [
        "Run options: none",
        "\nAn error occurred while loading ./spec/tax_spec.rb.\nLoadError\n# ./spec/a.rb:1",
    ]
    run = read(tmp_path, rspec(example("adds"), outside=1, messages=messages))
    assert (outcomes(run), run.tests[1].file) == ([("adds", "passed"), OUTSIDE], "spec/tax_spec.rb")


def read_allure(folder, *results, **others):
    for number, result in enumerate(results):
        (folder / f"{number}-result.json").write_text(json.dumps({**ALLURE_RESULT, **result}))
    for name, content in others.items():
        (folder / f"x-{name}.json").write_text(json.dumps(content))
    assert allure.recognises(folder)
    return allure.read(folder, "allure-results")


def test_allure_folds_attempts_in_the_order_of_their_starts(tmp_path):
    retry = {"status": "passed", "statusDetails": {}, "start": START + 500, "stop": START + 1000}
    (tmp_path / "environment.properties").write_text("# made by CI\nbrowser = webkit\n")
    (tmp_path / "executor.json").write_text('{"buildOrder": 12}')
    run = read_allure(tmp_path, retry, {}, attachment=ALLURE_RESULT)
    [test] = run.tests
    assert (test.status, test.flaky, test.duration, test.attempts[0].error_type) == ("passed", True, 0.5, "KeyError")
    assert (test.suite, test.file, test.tags) == ("test_cart", "tests/test_cart.py", ("slow",))
    assert (test.properties, test.steps[0].attachments[0].path) == (
        {"links": "https://example.com/S-1"},
        "a-attachment.png",
    )
    assert (run.info.build, run.info.duration, run.properties) == ("12", 1, {"browser": "webkit"})


def test_allure_results_without_a_history_id_stay_apart(tmp_path):
    run = read_allure(
        tmp_path, *({"historyId": None, "status": status} for status in ("broken", "unknown", None, "passed"))
    )
    assert [test.status for test in run.tests] == ["error", "error", "error", "passed"]


def test_allure_parameters_tell_rows_apart_and_keep_their_secrets(tmp_path):
    parameters = [
        {"name": "size", "value": "2"},
        {"name": "pin", "value": "1234", "mode": "masked"},
        {"name": "at", "value": "09:30", "excluded": True},
    ]
    [test] = read_allure(tmp_path, {"parameters": parameters}).tests
    assert (test.variant, test.parameters) == (f"pin={MASK}, size=2", {"size": "2", "pin": MASK, "at": "09:30"})


@pytest.mark.parametrize(("status", "entries"), [("passed", [("db (fixture)", "error")]), ("broken", [])])
def test_a_failed_allure_fixture_is_an_entry_unless_its_test_shows_it(tmp_path, status, entries):
    container = {
        "children": ["u1"],
        "afters": [{"name": "db", "status": "broken", "statusDetails": {"message": "gone"}}],
    }
    run = read_allure(tmp_path, {"status": status}, container=container)
    assert (outcomes(run)[1:], run.tests[0].steps[-1].message) == (entries, "gone")


def test_allure_errors_of_the_whole_run(tmp_path):
    run = read_allure(tmp_path, {"status": "passed"}, globals={"errors": [{"message": "setup failed"}]})
    assert outcomes(run) == [("totals", "passed"), OUTSIDE]


def test_allure_follows_no_link_out_of_its_folder(tmp_path):
    (tmp_path / "elsewhere.json").write_text(json.dumps({**ALLURE_RESULT, "historyId": "h2"}))
    (folder := tmp_path / "results").mkdir()
    (folder / "link-result.json").symlink_to(tmp_path / "elsewhere.json")
    run = read_allure(folder, {})
    assert len(run.tests) == 1 and run.crashed


def test_a_file_name_alone_does_not_make_an_allure_folder(tmp_path):
    (tmp_path / "test-result.json").write_text(json.dumps(pytest_report()))
    assert not allure.recognises(tmp_path)
