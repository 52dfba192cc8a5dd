"""Retries, stopped runs, load errors and causes, which each runner writes into JUnit XML in its own way."""

from xml.sax.saxutils import escape

import pytest

from tests.readers.markup import is_red, outcomes, read, suite

GO = '<properties><property name="go.version" value="go1.26"/></properties>'
GRADLE = 'name="shop.CartTest" hostname="ci"'
FAILURE = '<failure message="not yet"/>'
JUNIT_4_FAILURE = '<failure message="not yet">at shop.CartTest.syncs(CartTest.java:4)\nat org.junit.runners.A</failure>'
# As Gradle leaves the stack of a parameterised or repeated test.
INVOCATION_FAILURE = (
    '<failure message="not yet">at java.lang.reflect.Method.invoke(Method.java:5)\n'
    "at java.util.stream.ForEachOps$ForEachOp.accept(ForEachOps.java:1)</failure>"
)


def case(name, inside="", classname="shop.CartTest", more=""):
    return f'<testcase name="{name}" classname="{classname}" {more}>{inside}</testcase>'


def go_failure(name, *entries):
    logged = "".join(f"    cart_test.go:{line}: {escape(entry)}\n" for line, entry in enumerate(entries, 1))
    return case(name, f'<failure message="Failed">=== RUN   {name}\n{logged}--- FAIL: {name} (0.00s)</failure>')


def retried(name, classname="shop.CartTest"):
    return case(name, FAILURE, classname) + case("other", "", classname) + case(name, "", classname)


@pytest.mark.parametrize(
    "report",
    [
        suite(GO + retried("TestSync")),
        suite(retried("syncs()")),
        suite(retried("syncs the cart(int, String)[2]")),
        suite("<properties/>" + retried("syncs"), GRADLE),
        suite(retried("test_sync[a]", "tests.test_cart"), 'name="pytest"'),
        f'<testsuites name="All tests">{suite(retried("testSync"))}</testsuites>',
        suite(case("syncs", FAILURE, more='flaky="true"') + case("other"), 'name="Pixel" failures="0" flakes="1"'),
        suite(retried("syncs").replace(FAILURE, JUNIT_4_FAILURE)),
        suite(retried("syncs(int)[2]").replace(FAILURE, INVOCATION_FAILURE)),
        f'<testsuites name="PARALLEL_TESTS">{suite(retried("testSync", "CartTests"))}</testsuites>',
    ],
    ids=["gotestsum", "junit5", "parameterised", "gradle", "pytest", "xcbeautify", "flank", "junit4", "row", "clones"],
)
def test_a_retry_is_folded(report):
    run = read(report)
    assert [(test.status, test.flaky) for test in run.tests] == [("passed", True), ("passed", False)]
    assert run.tests[0].attempts[0].message == "not yet" and not run.crashed


@pytest.mark.parametrize(
    "report",
    [
        suite(retried("rejects bad input", "validator")),
        suite(retried("total()", "total()")),
        suite(retried("testRow")),
        suite("<properties/>" + retried("[1] red"), GRADLE),
        suite("<properties/>" + retried("red") + case("adds()"), GRADLE),
        suite("<properties/>" + retried("syncs(int)").replace(FAILURE, INVOCATION_FAILURE), GRADLE),
        suite(case("syncs()") + case("syncs()", FAILURE)),
        suite(case("syncs()", FAILURE) + case("syncs()", "<skipped/>")),
        suite(retried("syncs()") + case("other")),
        suite(GO + go_failure("TestSync", "off") + case("TestSync") * 2),
        f"<testsuites>{suite(case('a()', FAILURE))}{suite(case('a()'))}</testsuites>",
        suite(case("known", FAILURE, more='flaky="true"'), 'name="s" failures="1"'),
    ],
)
def test_a_repeat_that_may_be_another_test_stays_red(report):
    run = read(report)
    assert is_red(run) and not any(test.flaky for test in run.tests)


def test_rows_that_share_a_name_do_not_keep_a_retry_apart():
    run = read(suite("<properties/>" + case("[1] red") * 2 + retried("syncs()"), GRADLE))
    assert [test.flaky for test in run.tests] == [False, False, True, False]


def test_a_go_parent_fails_while_any_subtest_does():
    first = go_failure("TestTable/a", "off") + go_failure("TestTable/b", "slow") + go_failure("TestTable")
    reruns = go_failure("TestTable/a", "off") + go_failure("TestTable") + case("TestTable/b") + case("TestTable")
    run = read(suite(GO + first + reruns))
    assert outcomes(run) == [("TestTable/a", "failed"), ("TestTable/b", "passed"), ("TestTable", "failed")]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["listening on :80", "the discount was applied twice"], "the discount was applied twice"),
        (["the discount was applied twice", "stopping the server"], "the discount was applied twice"),
        (["seed is 4", "got 2,\n        want 3", "cart: [a b]"], "got 2,\nwant 3"),
        (["got 3 rows", "want to retry", "connection refused"], "connection refused"),
        (["should be quick", "\n\tError Trace:\ta.go:2\n\tError: \tNo cart\n\tTest: \tTestCart", "dump"], "No cart"),
        (["set up", "reading config: no such file"], "reading config: no such file"),
    ],
)
def test_a_go_failure_is_not_its_log_lines(entries, message):
    assert read(suite(go_failure("TestCart", *entries))).tests[0].message == message


def test_a_go_parent_takes_its_subtests_failure():
    run = read(suite(GO + go_failure("TestTable", "table is ready") + go_failure("TestTable/b", "rounding is off")))
    assert [test.message for test in run.tests] == ["rounding is off"] * 2


def test_testify_gives_its_error_and_values():
    rows = ["Error Trace:\tcart_test.go:9", "Error:      \tNot equal: ", "\texpected: 3", "\tactual  : 2"]
    entry = "".join(f"\n        \t{row}" for row in [*rows, "Test:       \tTestCart", "Messages:   \tthe total"])
    (test,) = read(suite(GO + go_failure("TestCart", entry))).tests
    assert (test.message, test.expected, test.actual) == ("Not equal:\nexpected: 3\nactual  : 2\nthe total", "3", "2")


@pytest.mark.parametrize(
    ("failure", "output", "message"),
    [
        ('<failure message=""/>', "start\nerror: the index is corrupt\ndone", "error: the index is corrupt"),
        ('<failure message="Failed"/>', "0 errors so far\nthe cache is stale\n1 test failed", "the cache is stale"),
        ("<failure/>", "test a ... FAILED\nthread 'a' (7) panicked at a.rs:1:5:\nno index\nnote: run", "no index"),
        ("<failure/>", "[ RUN      ] A.b\na.cc:4: Failure\nValue of: ok\n[  FAILED  ] A.b (0 ms)", "Value of: ok"),
        (
            '<error message="exited with error code 1"/>',
            'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3\nbye',
            "KeyError: 3",
        ),
        ("<failure>thread 'a' panicked at a.rs:1:5:\nleft is 0\nnote: run</failure>", "", "left is 0"),
        ("<failure/>", "testing error paths\ncart.c:9: got 3, wanted 4\nbye", "cart.c:9: got 3, wanted 4"),
        ("<failure/>", "3 loaded, 0 failed\nthe cache is stale", "the cache is stale"),
        ('<error message="exited with error code 1"/>', "Executing tests from //a:fail\nno index", "no index"),
        ('<failure message="SEGFAULT"/>', "starting", "SEGFAULT"),
        ('<failure message="Subprocess aborted"/>', "go\nAssertion `n' failed.", "Assertion `n' failed."),
        ('<failure type="test timeout"/>', "waiting", "test timeout"),
        ('<failure type="test failure with exit code 3"/>', "running 1 test", "test failure with exit code 3"),
        ('<failure type="test failure with exit code 3"/>', "no index", "no index"),
        ('<failure message="too slow"/>', "error: something else", "too slow"),
    ],
)
def test_a_failure_without_a_reason_takes_one_from_the_output(failure, output, message):
    assert read(suite(case("a", f"{failure}<system-out>{output}</system-out>"))).tests[0].message == message


def playwright(cases):
    file = suite(cases, 'name="a.spec.js" hostname="" timestamp="2026-03-01T09:30:00Z"')
    return read(f'<testsuites id="" name="">{file}</testsuites>')


def test_a_playwright_message_has_its_values():
    text = "  a.spec.js:3:1 › totals ───\n\n    Error: toBe\n\n    Expected: 2\n    Received: 1\n\n      2 | test("
    (test,) = playwright(case("totals", f'<failure message="toBe">{text}</failure>')).tests
    assert test.message == "Error: toBe\n\nExpected: 2\nReceived: 1"


def test_playwright_tests_that_were_not_reached_are_no_skips():
    meant = case("meant", '<properties><property name="skip" value=""/></properties><skipped/>')
    assert not playwright(meant).crashed
    run = playwright(meant + case("cut", "<skipped/>"))
    assert outcomes(run) == [("meant", "skipped"), ("cut", "not_run")] and run.crashed
    after_failure = playwright(case("a", FAILURE) + case("cut", "<skipped/>"))
    assert (after_failure.stopped_early, after_failure.crashed) == (True, None)


@pytest.mark.parametrize("name", ["pytest", "nightly"])
def test_an_interrupted_pytest_is_a_crash(name):
    header = f'name="{name}" errors="0" failures="0" skipped="0" tests="1" time="1" timestamp="" hostname="ci"'
    run = read(suite(case("test_a") + '<testcase time="0.000"/>', header))
    assert [test.status for test in run.tests] == ["passed", "not_run"] and "interrupted" in run.crashed


def test_pytests_internal_and_collection_errors():
    internal = read(suite(case("internal", '<error message="internal error"/>', "pytest"), 'name="pytest"'))
    assert "internal error" in internal.crashed
    uncollected = case("tests.test_a", '<error message="collection failure">E   ImportError</error>', "")
    stopped, went_on = (read(suite(uncollected + more, 'name="pytest"')) for more in ("", case("test_b")))
    assert (stopped.tests[0].load_error, stopped.stopped_early, went_on.stopped_early) == (True, True, False)


@pytest.mark.parametrize(
    ("name", "classname", "is_load_error"),
    [
        ("initializationError", "shop.CartTest", True),
        ("", "shop.CartTest", True),
        ("shop.CartTest", "shop.CartTest", True),
        ("setUpClass (tests.CartTest)", "", True),
        ("src/a.test.ts", "Test suite failed to run", True),
        ("src/a.test.ts", "src/a.test.ts", True),
        ("cart &quot;before all&quot; hook for adds", "cart", True),
        ("Cart.Totals", "Cart.Totals", False),
        ("tests/cart.hurl", "", False),
        ("(empty cart)", "cart", False),
    ],
)
def test_load_errors_are_marked(name, classname, is_load_error):
    assert read(suite(case(name, FAILURE, classname), GRADLE)).tests[0].load_error is is_load_error


@pytest.mark.parametrize("printed", [{}, {"Log": "a"}, {"Out": "  b"}, {"Log": "a\n\nb", "Err": "c"}])
def test_only_pytests_empty_sections_are_left_out(printed):
    sections = {name: f"{f' Captured {name} ':-^80}\n{printed.get(name, '')}\n" for name in ("Log", "Out", "Err")}
    run = read(suite(case("adds", f"<system-out>{''.join(sections.values())}</system-out>")))
    assert run.tests[0].output == "".join(sections[name] for name in printed).rstrip()
