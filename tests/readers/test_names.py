"""A test keeps its id from run to run, and never takes another's."""

import pytest

from testledger.model.ids import assign_test_ids
from testledger.readers.parsing.names import stable_label
from tests.readers import json_samples as samples
from tests.readers.markup import read, suite


def ids(*runs):
    tests = [test for run in runs for test in run.tests]
    assign_test_ids(tests)
    return {test.id: test.status for test in tests}


@pytest.mark.parametrize(
    ("reported", "stable"),
    [
        ("[1] a.Rules$$Lambda$396/0x00007fe9680d1000@79da8dc5", "[1] a.Rules$$Lambda"),
        ("[1] a.Rules$$Lambda/0x…@2b71fc7e", "[1] a.Rules$$Lambda"),
        ("a.Rules$$Lambda$12/1831932724@5e91993f, 2", "a.Rules$$Lambda, 2"),
        ("pays(a.Bank$MockitoMock$Xk3fZq1a)", "pays(a.Bank$MockitoMock)"),
        ("Chrome_Headless_131_0_6701_0_(Linux_x86_64).Cart", "Chrome_Headless_(Linux_x86_64).Cart"),
        ("Safari 17.1 (Mac OS 10.15.7) cart adds", "Safari (Mac OS) cart adds"),
        ("adds[js, ChromeHeadless131.0.6701.0, Linux]", "adds[js, ChromeHeadless, Linux]"),
        ("[1] Mock for Bank, hashCode: 1831932724", "[1] Mock for Bank"),
        ("[2:10] prices an order", "prices an order"),
        ("[2.3:14] prices an order", "prices an order [3]"),
        ("cart.spec.ts:12:5 › adds", "cart.spec.ts › adds"),
        ("src/lib.rs - total (line 12)", "src/lib.rs - total"),
        ("connects to db.local:5432 at 10:30", "connects to db.local:5432 at 10:30"),
        ("Edge case 1.5", "Edge case 1.5"),
        ("slices [1:3]", "slices [1:3]"),
    ],
)
def test_what_changes_by_itself_is_taken_out(reported, stable):
    (test,) = read(suite(f'<testcase name="{reported}" classname="c"/>')).tests
    assert (test.name, stable_label(reported), stable_label(stable)) == (stable, stable, stable)


def test_webdriverio_has_the_browsers_version_in_the_class():
    (test,) = read(suite('<testcase name="adds" classname="chrome.131_0_6701_0.linux.Cart"/>')).tests
    assert (test.suite, test.qualifier) == ("chrome.linux.Cart", "131.0.6701.0")


def trx(framework, outcome):
    method = rf'<TestMethod className="Dates" codeBase="C:\src\bin\Debug\{framework}\Shop.dll"/>'
    result = f'<Results><UnitTestResult testId="1" testName="Weeks" outcome="{outcome}"/></Results>'
    return read(f'<TestRun>{result}<TestDefinitions><UnitTest id="1">{method}</UnitTest></TestDefinitions></TestRun>')


def xunit(framework, outcome):
    test = f'<test name="Weeks" type="Dates" result="{outcome[:4]}"/>'
    return read(f'<assemblies><assembly name="/bin/{framework}/Shop.dll" total="1">{test}</assembly></assemblies>')


def nunit(framework, outcome):
    test = f'<test-case name="Weeks" classname="Dates" result="{outcome}"/>'
    return read(f'<test-suite type="Assembly" fullname="/bin/{framework}/Shop.dll">{test}</test-suite>')


@pytest.mark.parametrize("report", [trx, xunit, nunit])
def test_target_frameworks_tell_equal_names_apart_in_any_order(report):
    expected = {"Dates::Weeks [net48]": "failed", "Dates::Weeks [net8.0]": "passed"}
    assert ids(report("net48", "Failed"), report("net8.0", "Passed")) == expected
    assert ids(report("net8.0", "Passed"), report("net48", "Failed")) == expected
    assert ids(report("net8.0", "Passed")) == {"Dates::Weeks": "passed"}


@pytest.mark.parametrize(
    "place",
    [
        '<testsuite name="s"><testcase classname="c" name="a" file="x{}.js">',
        '<testsuite name="Pixel{}"><testcase classname="c" name="a">',
        '<testsuite name="s"><testcase classname="Chrome_12{}_0.c" name="a">',
    ],
)
def test_files_devices_and_browser_versions_do_too(place):
    suites = [f"{place.format(1)}<failure/></testcase></testsuite>", f"{place.format(2)}</testcase></testsuite>"]
    forwards, backwards = (ids(read(f"<testsuites>{''.join(order)}</testsuites>")) for order in (suites, suites[::-1]))
    assert forwards == backwards and len(forwards) == 2


def test_an_outlines_row_keeps_its_id_alone_and_under_a_new_row(tmp_path):
    def failing_id(*prices):
        rows = [
            samples.scenario("adds", samples.step(f"a price of {price}", "failed" if price == 2 else "passed", line=4))
            | {"line": line, "keyword": "Szenariogrundriss"}
            for line, price in enumerate(prices, 7)
        ]
        found = ids(samples.read(tmp_path, samples.cucumber(*rows)))
        return [test_id for test_id, status in found.items() if status == "failed"]

    assert failing_id(1, 2) == failing_id(2) == failing_id(0, 1, 2) != []
