import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.conftest import PLAIN_ENVIRONMENT
from tests.readers.markup import outcomes, read, read_fixture, suite


def test_everything_in_a_report_is_kept():
    run = read_fixture("junit.xml")
    plain, flaky, skipped, failed = run.tests
    assert (run.formats, run.crashed, run.notices) == (("junit",), None, ())
    assert (run.info.commit, run.info.branch, run.info.duration) == ("0a1b2c3d4e", "release", 4.5)
    assert run.info.started == datetime(2025, 3, 4, 9, 15, tzinfo=UTC)
    assert run.output == "--- com.acme.billing.TaxTest ---\npool closed"
    assert (plain.name, plain.suite, plain.duration) == ("größe", "com.acme.billing.TaxTest", 0.25)
    assert (flaky.status, flaky.flaky) == ("passed", True)
    assert [(each.message, each.output) for each in flaky.attempts] == [("broker not ready", "first try")]
    assert (skipped.status, skipped.message, skipped.duration) == ("skipped", "no printer", None)
    assert (failed.status, failed.flaky, failed.message) == ("failed", False, "12 € < 13 €")
    assert (failed.error_type, failed.file, failed.line) == ("java.lang.AssertionError", "src/TaxTest.java", 31)
    assert failed.trace.endswith("(TaxTest.java:33)")
    assert (failed.tags, failed.properties, failed.output) == (("money",), {"ticket": "TAX-4"}, "rate <19%>")
    assert [each.path for each in failed.attachments] == ["shots/rounds [1].png"]
    assert [each.status for each in failed.attempts] == ["error"]


@pytest.mark.parametrize(
    ("attributes", "children", "status"),
    [
        ('status="run"', "", "passed"),
        ('status="notrun"', "", "skipped"),
        ('status="run" result="skipped"', "", "skipped"),
        ('status="failed"', "", "failed"),
        ("", "<skipped/><error/>", "error"),
        ("", "<error/><failure/>", "failed"),
        ("", "<rerunFailure/>", "failed"),
        ("", '<skipped type="unverifiable"/>', "unverifiable"),
        ("", '<skipped message="Unverifiable: needs a card reader"/>', "unverifiable"),
        ("", '<properties><property name="unverifiable" value="by hand"/></properties>', "unverifiable"),
        ("", '<properties><property name="unverifiable" value="false"/></properties>', "passed"),
        ("", '<properties><property name="unverifiable" value="true"/></properties><failure/>', "failed"),
    ],
)
def test_status(attributes, children, status):
    assert outcomes(read(suite(f'<testcase name="a" {attributes}>{children}</testcase>'))) == [("a", status)]


@pytest.mark.parametrize(
    ("trace", "message", "error_type"),
    [
        ("TypeError: no sku\n\nGot: 1\n    at run (a.js:1:2)", "TypeError: no sku\n\nGot: 1", "TypeError"),
        ('Traceback (most recent call last):\n  File "a.py", line 1\n    x\nKeyError: 1', "KeyError: 1", "KeyError"),
        ("=== RUN   TestA\n    a_test.go:9: wrong sum\n--- FAIL: TestA", "a_test.go:9: wrong sum", ""),
    ],
)
def test_a_missing_message_comes_from_the_trace(trace, message, error_type):
    [test] = read(suite(f'<testcase name="a"><failure message="Failed">{trace}</failure></testcase>')).tests
    assert (test.message, test.error_type) == (message, error_type)


def test_equal_names_stay_apart_and_several_failures_stay_together():
    run = read(suite('<testcase name="a"><failure message="x"/><failure message="y"/></testcase><testcase name="a"/>'))
    assert [(test.status, test.message) for test in run.tests] == [("failed", "x\n\ny"), ("passed", "")]


@pytest.mark.parametrize(
    ("root", "outer", "case", "place"),
    [
        ("", 'name="cart"', 'classname="cart adds" name="cart adds"', ("cart", "", "")),
        ("", 'name="cart" file="/ci/test/a.js"', 'classname="adds" name="cart adds"', ("cart", "test/a.js", "")),
        ("", 'name="cart"', 'classname="test" name="adds"', ("cart", "", "")),
        ("", 'name="src\\a.test.js"', 'classname="x › y" name="z"', ("src/a.test.js > x > y", "src/a.test.js", "")),
        ('id=""', 'name="a.ts" hostname="webkit"', 'classname="a.ts" name="z"', ("a.ts", "a.ts", "webkit")),
        ("", 'name="a.ts" hostname="agent-7"', 'classname="a.ts" name="z"', ("a.ts", "a.ts", "")),
        ("", f'name="Auth / Log in" id="{"1" * 36}"', 'classname="AuthLogIn" name="z"', ("Auth > Log in", "", "")),
        ("", f'id="{"1" * 36}"', 'classname="Shop" name="z"', ("Shop", "", "step 1")),
        ("", 'name="TaxTest-20250304091500"', 'name="z"', ("TaxTest", "", "")),
        ("", "", 'name="com.acme.TaxTest.rounds"', ("com.acme.TaxTest", "", "")),
    ],
)
def test_each_dialect_gives_a_useful_place(root, outer, case, place):
    [test] = read(f"<testsuites {root}>{suite(f'<testcase {case}/>', outer)}</testsuites>").tests
    assert (test.suite, test.file, test.variant) == place


def test_cypress_names_the_file_on_an_empty_suite_before_the_tests():
    suites = suite("", 'name="Root Suite" file="cypress/e2e/cart.cy.js"') + suite('<testcase name="a"/>')
    assert read(f"<testsuites>{suites}</testsuites>").tests[0].file == "cypress/e2e/cart.cy.js"


@pytest.mark.parametrize(
    "report",
    [
        suite('<testcase name="a"/>', 'failures="1"'),
        suite('<testcase name="a"/><error message="no schema"/>'),
        '<testsuites errors="2"><testsuite errors="2"><testcase name="a"/></testsuite></testsuites>',
        '<testsuites failures="1"><testsuite><testcase name="a"/></testsuite></testsuites>',
        '<testsuites><testcase name="a"/><!-- fail 1 --></testsuites>',
    ],
)
def test_a_failure_that_no_case_shows_becomes_one_entry(report):
    passed, entry = read(report).tests
    assert (passed.status, entry.name) == ("passed", "(suite)")
    assert entry.status in ("failed", "error")


def test_a_suite_that_failed_alone_keeps_its_log():
    [entry] = read(suite("<system-err>socket hang up</system-err>", 'name="Refund" errors="1"')).tests
    assert (entry.suite, entry.output) == ("Refund", "socket hang up")


@pytest.mark.parametrize(("other", "duration", "is_noted"), [("0.5", 1234, False), ("0,5", 1.234, True)])
def test_other_times_decide_what_a_comma_means(other, duration, is_noted):
    run = read(suite(f'<testcase name="a" time="1,234"/><testcase name="b" time="{other}"/>'))
    assert (run.tests[0].duration, bool(run.notices)) == (duration, is_noted)


@pytest.mark.parametrize(("count", "expected"), [(2, ["passed"] * 2), (3, ["passed"] * 3), (9, ["passed"] * 3)])
def test_pytest_reruns_are_the_entries_beyond_the_headers_count(count, expected):
    cases = "".join(f'<testcase classname="m" name="{name}"/>' for name in "aba")
    run = read(suite(cases, f'name="pytest" tests="{count}"'))
    assert [test.status for test in run.tests] == expected
    assert run.tests[0].flaky == (count < 3)


def test_real_pytest_output(tmp_path):
    (tmp_path / "test_broken.py").write_text("import no_such_module")
    (tmp_path / "test_tax.py").write_text(
        "import pytest\n"
        "@pytest.fixture\n"
        "def db():\n    yield\n    raise OSError('still locked')\n"
        "def test_both(db):\n    print('\\x1b[31mred')\n    raise KeyError('sku')\n"
        "@pytest.mark.xfail(reason='known')\n"
        "def test_known(): assert False\n"
    )
    options = ["--junitxml=out.xml", "--continue-on-collection-errors", "-o", "junit_logging=all"]
    environment = {**PLAIN_ENVIRONMENT, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, env=environment, capture_output=True)
    broken, both, known = read((tmp_path / "out.xml").read_bytes()).tests
    assert (broken.suite, broken.status, broken.error_type) == ("test_broken", "error", "ModuleNotFoundError")
    assert (both.status, both.error_type, both.error_output) == ("failed", "KeyError", "")
    assert "still locked" in both.message
    assert "\x1b[31mred" in both.output
    assert (known.status, known.message) == ("skipped", "Expected failure: known")


def test_an_unstable_name_is_kept_beside_the_stable_one():
    [test] = read(suite('<testcase name="t[Cart at 0x7f3a9c001b20]"/>')).tests
    assert (test.name, test.properties) == ("t[Cart at 0x…]", {"reported as": "t[Cart at 0x7f3a9c001b20]"})
