"""Compared values that are right or absent, runs that stopped early, and files that cannot be read."""

import pytest

from testledger.readers import junit
from tests.readers import json_samples as samples
from tests.readers import markup
from tests.readers.json_samples import jest, jest_case, pytest_case, pytest_report, read
from tests.readers.markup import suite


@pytest.mark.parametrize(
    ("matcher", "expected", "actual", "printed", "kept"),
    [
        ("toBe", 1, 2, "", True),
        ("toBe", "a\nNaN", "a\r\nNaN", "NaN", True),
        ("toEqual", {"a": None, "b": 1}, {"b": 1}, '- "a": null', True),
        ("toBe", 1, None, "Received: NaN", False),
        ("toEqual", {"a": 1}, {"a": None}, '+ "a": NaN', False),
        ("toEqual", {"id": {"inverse": False}}, {"id": 1}, "", False),
        ("toEqual", {"at": {}, "n": 1}, {"at": {}, "n": 2}, "", False),
        ("toStrictEqual", {"a": 1}, {"a": 2}, "- Object {\n+ Cart {", False),
        ("toEqual", {"a": 0, "b": 1}, {"a": 0, "b": 2}, '+ "a": -0,', False),
        ("toBeWithin", 3, 9, "", False),
    ],
)
def test_jests_values_are_kept_only_if_json_can_hold_them(tmp_path, matcher, expected, actual, printed, kept):
    details = [{"matcherResult": {"name": matcher, "expected": expected, "actual": actual, "pass": False}}]
    case = jest_case("a", "failed", failureMessages=[f"Error: expect()\n\n{printed}"], failureDetails=details)
    (test,) = read(tmp_path, jest(case)).tests
    assert (test.expected, test.actual) == ((expected, actual) if kept else (None, None))


@pytest.mark.parametrize(
    ("message", "values"),
    [
        ("Assert.AreEqual failed. Expected:<3>. Actual:<2>. The total", ("3", "2")),
        ("Assert.AreEqual failed. Expected:<a>. Case is different for actual value:<A>. ", ("a", "A")),
        ('Error message not equal:\nexpected: "a"\nactual  : "b"', ('"a"', '"b"')),
        ("Assert.AreEqual failed. Expected:<a\nb>. Actual:<>. ", ("a\nb", "")),
        ("Assert.AreNotEqual failed. Expected any value except:<3>. Actual:<3>. ", (None, None)),
        ("The total expected [[1, 2]] but found [[1]]", ("[1, 2]", "[1]")),
        ("did not expect [3] but found [3]", (None, None)),
        ("expected [1] but found [2],\nexpected [3] but found [4]", (None, None)),
    ],
)
def test_values_in_the_messages_of_mstest_and_testng(message, values):
    message = message.replace("<", "&lt;").replace("\n", "&#10;")
    (test,) = markup.read(suite(f'<testcase name="a"><failure message="{message}"/></testcase>')).tests
    assert (test.expected, test.actual) == values


@pytest.mark.parametrize(("deselected", "stopped"), [(0, True), (2, False)])
def test_pytest_json_shows_tests_that_were_not_reached(tmp_path, deselected, stopped):
    report = pytest_report(pytest_case("test_a", "failed"), exitcode=1)
    report["summary"] |= {"collected": 3, "deselected": deselected}
    assert read(tmp_path, report).stopped_early is stopped


def test_the_test_that_pytest_was_interrupted_in_did_not_pass(tmp_path):
    run = read(tmp_path, pytest_report(pytest_case("a", call={"outcome": "passed"}), pytest_case("b"), exitcode=2))
    assert samples.outcomes(run) == [("a", "passed"), ("b", "not_run")] and run.crashed


def test_bail_in_vitest_jest_and_robot(tmp_path):
    failed = jest_case("a", "failed")
    assert not read(tmp_path, jest(failed, jest_case("b", "pending"))).stopped_early
    assert read(tmp_path, jest(failed, jest_case("b", "pending", meta={}))).stopped_early
    assert read(tmp_path, jest(failed, numTotalTestSuites=2, wasInterrupted=False)).stopped_early
    test = '<test name="b"><tag>robot:exit</tag><status status="FAIL"/></test>'
    run = markup.read(f'<robot generator="Robot 7"><suite name="s">{test}</suite></robot>')
    assert (run.tests[0].status, run.stopped_early) == ("not_run", True) and run.crashed


@pytest.mark.parametrize("name", ["playwright", "pytest", "rspec"])
def test_only_the_failure_outside_tests_is_a_load_error(tmp_path, name):
    assert [test.load_error for test in read(tmp_path, samples.REPORTS[name]).tests] == [False, False, True]


@pytest.mark.parametrize("name", sorted(path.name for path in markup.FIXTURES.glob("*") if path.suffix != ".tap"))
def test_xml_cut_in_its_opening_is_a_crash_whatever_its_name(name):
    content = (markup.FIXTURES / name).read_bytes()
    for length in range(1, 260):
        run = markup.read(content[:length], "unit.xml")
        assert run and "unit.xml" in run.crashed, content[:length]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('<Catch2TestRun name="a"><TestCase name="b"/></Catch2TestRun>', "Catch2"),
        ('<ns2:test-suite xmlns:ns2="urn:model.allure.qatools.yandex.ru"/>', "Allure 1"),
        ("<TestLog><TestSuite/></TestLog>", "Boost"),
        ("<TestRun>\n<FailedTests><FailedTest/></FailedTests></TestRun>", "CppUnit"),
        ('<testsuites xmlns="http://check.sourceforge.net/ns"><suite/></testsuites>', "Check"),
        ('<report><testcase name="a"><failure/></testcase></report>', "unknown root"),
        ('{"tests": 1, "failures": 1, "disabled": 0, "testsuites": []}', "GoogleTest"),
        ('[\n  {\n    "Action": "run",\n    "Package": "shop"\n  }\n]', "one to a line"),
        ('{ "type": "suite", "event": "started" }\n{ "type": "test", "event": "failed" }', "Rust"),
    ],
)
def test_an_unsupported_format_is_a_crash(content, named):
    reason = markup.read(content, "unit.out").crashed
    assert reason.startswith("unit.out") and named in reason


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("coverage.xml", '<?xml version="1.0"?>'),
        ("a.xml", '<coverage line-rate="1"><packages>'),
        ("trace.json", '[{"ph": "B", "ts": 1},'),
        ("tasks.json", '{"version": "2.0.0", // a comment\n"tasks": []}'),
    ],
)
def test_other_damaged_files_are_harmless(name, content):
    assert markup.read(content, name) is None


@pytest.mark.parametrize(
    "log", [b"<![CDATA[<meta charset=koi8-r>]]>", b"\xff", b"x " * 70_000 + b"\x1b[0m\xfe"], ids=len
)
@pytest.mark.parametrize("declaration", [b"", b'<?xml version="1.0"?>', b"<?xml version='1.0' encoding='utf-8'?>"])
def test_nothing_in_a_log_garbles_a_name(declaration, log):
    report = suite('<testcase name="größe"><system-out>ü LOG</system-out></testcase>').encode().replace(b"LOG", log)
    (test,) = markup.read(declaration + report).tests
    assert (test.name, test.output[0]) == ("größe", "ü")


def test_a_fault_in_a_reader_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setattr(junit, "read", lambda document: document.missing)
    with pytest.raises(AttributeError):
        markup.read(suite(""))
