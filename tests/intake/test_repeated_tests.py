import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testledger.model.ids import assign_test_ids
from tests.conftest import PLAIN_ENVIRONMENT
from tests.intake.making import NOON, one, suite, write

LATER, LATEST = "2026-03-02T12:01:00", "2026-03-02T12:02:00"


def outcomes(run):
    return [(test.name, test.status, [attempt.status for attempt in test.attempts]) for test in run.tests]


def identified(folder):
    tests = one(folder).tests
    assign_test_ids(tests)
    return tests


def is_red(run):
    return any(test.status == "failed" for test in run.tests)


def test_real_pytest_last_failed():
    write("test_a.py", "import os\ndef test_a(): pass\ndef test_b(): assert os.path.exists('r/1.xml')\n")
    environment = PLAIN_ENVIRONMENT | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    for name in "12":
        command = [sys.executable, "-m", "pytest", "--lf", f"--junitxml=r/{name}.xml"]
        subprocess.run(command, env=environment, capture_output=True, check=False)
    run = one("r")
    assert outcomes(run) == [("test_a", "passed", []), ("test_b", "passed", ["failed"])]
    assert run.tests[1].flaky
    assert "assert False" in run.tests[1].attempts[0].message


def test_reruns_of_reruns_whatever_the_files_are_called():
    write("c.xml", suite("a", "b!", "c!", "d!", at=NOON))
    write("b.xml", suite("b", "c!", "d!", at=LATER))
    write("a.xml", suite("c", "d!", at=LATEST))
    assert outcomes(one(".")) == [
        ("a", "passed", []),
        ("b", "passed", ["failed"]),
        ("c", "passed", ["failed", "failed"]),
        ("d", "failed", ["failed", "failed"]),
    ]


@pytest.mark.parametrize(
    ("first", "name", "second"),
    [
        (suite("a", "b!", at=NOON), "2.xml", suite("a", "b", at=LATER)),
        (suite("b!", at=NOON), "2.xml", suite("b", at=LATER)),
        (suite("a", "b!", at=LATER), "2.xml", suite("b", at=NOON)),
        (suite("a", "b!"), "2.xml", suite("b")),
        (suite("a", "b!", at=NOON), "other/2.xml", suite("b", at=LATER)),
        (suite("a", "b!", at=NOON), "py315.xml", suite("b", at=LATER)),
        (suite("a", "b!", at=NOON, classname="Cart page"), "2.xml", suite("b", at=LATER, classname="Cart page")),
        (suite("a", "b!", at=NOON, classname="a.test.js"), "2.xml", suite("b", at=LATER, classname="a.test.js")),
        (suite("a", "b!", at=NOON), "2.xml", suite("b", at=LATER).replace("></testcase", "><skipped/></testcase")),
    ],
    ids=["all again", "no subset", "earlier", "undated", "elsewhere", "interpreter", "titles", "vitest", "skipped"],
)
def test_without_evidence_of_a_passing_retry_the_failure_stands(first, name, second):
    write("1.xml", first)
    write(name, second)
    assert is_red(one("."))


def test_a_rerun_that_is_named_so_belongs_to_its_own_job():
    for job in ("left", "right"):
        write(f"{job}/junit.xml", suite("b!", at=NOON, out=job))
    write("left/rerun/junit.xml", suite("b", at=LATER))
    assert [(test.variant, test.status) for test in identified(".")] == [("left", "passed"), ("right", "failed")]


def test_bazel_attempts():
    write("logs/cart_test/test_attempts/attempt_1.xml", suite("a", "b!", "c!"))
    write("logs/cart_test/test_attempts/attempt_2.xml", suite("a!", "b", "c!"))
    write("logs/cart_test/test_attempts/attempt_3.xml")
    write("logs/cart_test/test.xml", suite("a", "b", "c!"))
    run = one("logs")
    assert [(test.name, test.status, test.flaky) for test in run.tests] == [
        ("a", "passed", True),
        ("b", "passed", True),
        ("c", "failed", False),
    ]
    assert run.crashed is None


@pytest.mark.parametrize("target", ["shop/cart_test", "shop/cart_test_shard_2/3"])
def test_a_bazel_target_that_died_once_is_flaky(target):
    write("logs/cart_test/test_attempts/attempt_1.xml", suite(f"{target}!", classname=""))
    write("logs/cart_test/test.xml", suite("a"))
    assert outcomes(one("logs")) == [("a", "passed", []), (target, "passed", ["failed"])]


def trx(framework, outcome):
    return (
        '<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>'
        f'<UnitTestResult testId="1" testName="Rounds" outcome="{outcome}"/></Results><TestDefinitions>'
        f'<UnitTest id="1" storage="/w/bin/debug/{framework}/shop.dll"><TestMethod className="Shop.Prices"/></UnitTest>'
        "</TestDefinitions></TestRun>"
    )


@pytest.mark.parametrize("order", ["12", "21"])
def test_equal_names_are_told_apart_by_target_framework(order):
    write(f"{order[0]}.trx", trx("net472", "Failed"))
    write(f"{order[1]}.trx", trx("net10.0", "Passed"))
    assert {test.variant: test.status for test in identified(".")} == {"net472": "failed", "net10.0": "passed"}


def test_equal_names_are_told_apart_by_their_file_or_by_the_stable_part_of_the_result_files_name():
    for name, file in (("1", "web/a.js"), ("2", "admin/a.js")):
        write(f"files/{name}.xml", suite("a").replace("<testcase", f'<testcase file="{file}"'))
    assert [test.variant for test in identified("files")] == ["web/a.js", "admin/a.js"]
    write("names/junit-3.14-20260302120000.xml", suite("a", "only here"))
    write("names/junit-3.15-20260302120100.xml", suite("a"))
    assert [test.variant for test in identified("names")] == ["3.14", "", "3.15"]


def robot(*tests):
    """Each test is its name, its status and its start."""
    cases = "".join(
        f'<test name="{name}"><status status="{status}" start="{start}" elapsed="0.250001"/></test>'
        for name, status, start in tests
    )
    return f'<robot generator="Robot 7.4"><suite name="Shop">{cases}<status status="PASS"/></suite></robot>'


def test_robots_rerun_beside_its_junit_and_its_merged_output():
    steady, failed, passed = ("Logs In", "PASS", NOON), ("Pays Up", "FAIL", NOON), ("Pays Up", "PASS", LATER)
    write("output.xml", robot(steady, failed))
    write("second.xml", robot(passed))
    write("merged.xml", robot(steady, passed))
    write("xunit.xml", suite("Logs In", "Pays Up!", classname="Shop", at=NOON))
    write("xunit2.xml", suite("Pays Up", classname="Shop", at=LATER))
    assert outcomes(one(".")) == [("Logs In", "passed", []), ("Pays Up", "passed", ["failed"])]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], derandomize=True, max_examples=60)
@given(st.integers(1, 3), st.lists(st.tuples(st.sets(st.integers(0, 2)), st.integers(0, 3)), min_size=3, max_size=3))
def test_no_job_of_a_matrix_hides_anothers_failure(size, jobs):
    for number, (failing, minute) in enumerate(jobs):
        tests = [f"t{test}!" if test in failing else f"t{test}" for test in range(size)]
        write(f"{number}.xml", suite(*tests, at=f"2026-03-02T12:0{minute}:00"))
    failed = {test.name for test in one(".").tests if test.status == "failed"}
    assert failed == {f"t{test}" for failing, _ in jobs for test in failing if test < size}
