from datetime import UTC, datetime

import pytest

from tests.readers.markup import is_red, outcomes, read, read_fixture

START = datetime(2025, 3, 4, 9, 15, tzinfo=UTC)


def test_trx():
    run = read_fixture("results.trx")
    assert outcomes(run) == [
        *[("Größe", "passed"), ("Rows (1)", "passed"), ("Rows (2)", "failed"), ("Later", "skipped"), ("Hangs", "error")]
    ]
    first, _, row, *_ = run.tests
    assert (first.suite, first.duration, first.tags) == ("Shop.TaxTests", 62.5, ("money",))
    assert (row.error_type, row.output) == ("System.DivideByZeroException", "rate 19")
    assert row.attachments[0].path == "agent_2025/In/r2/AGENT/page.png"
    assert (run.info.id_from, run.info.duration, run.crashed) == ("source", 30, None)


def test_a_test_host_that_died_crashes_the_run():
    reason = "The active test run was aborted. Reason: Test host process crashed"
    info = f'<RunInfos><RunInfo outcome="Error"><Text>{reason}</Text></RunInfo></RunInfos>'
    assert read(f'<TestRun><ResultSummary outcome="Failed">{info}</ResultSummary></TestRun>').crashed == reason


def test_nunit2():
    run = read_fixture("nunit2.xml")
    assert outcomes(run) == [("Größe(1.5)", "passed"), ("Later", "skipped"), ("Private", "error"), ("Rounds", "failed")]
    first, later, _, rounds = run.tests
    assert (first.suite, first.duration, first.tags) == ("Shop.TaxTests", 0.25, ("money",))
    assert (later.message, rounds.message, rounds.trace) == ("no printer", "Expected: 13", "at Shop.TaxTests.Rounds()")
    assert (run.info.started, run.info.duration, run.properties) == (START, 1.5, {"nunit-version": "2.6.4"})


def test_nunit3():
    run = read_fixture("nunit3.xml")
    assert outcomes(run) == [("Größe", "passed"), ("Later", "skipped"), ("Rounds", "error")]
    first, _, rounds = run.tests
    assert (first.suite, first.tags) == ('Shop.TaxTests("de")', ("money",))
    assert (rounds.error_type, rounds.attachments[0].name) == ("System.IO.IOException", "page.png")
    assert [check.name for check in rounds.checks] == ["net differs", "gross differs"]
    assert run.info.started == START
    assert run.output.endswith("fixture log\n\nTearDown : database is locked")


def test_an_nunit3_teardown_is_an_entry_when_no_test_shows_a_failure():
    failure = "<failure><message>locked</message></failure>"
    fixture = f'<test-suite result="Failed" site="TearDown">{failure}<test-case result="Passed"/></test-suite>'
    _, entry = read(f"<test-run>{fixture}</test-run>").tests
    assert (entry.status, entry.message) == ("error", "locked")


def test_xunit():
    run = read_fixture("xunit.xml")
    assert [test.status for test in run.tests] == ["passed", "skipped", "failed", "error"]
    first, later, rounds, cleanup = run.tests
    assert (first.name, first.duration, first.tags) == ("Größe", 0.014, ("money",))
    assert (first.properties, later.message, cleanup.message) == (
        {"Ticket": "TAX-4"},
        "no printer",
        "database is locked",
    )
    assert (rounds.file, rounds.line, rounds.error_type) == ("tests/Tax.cs", 9, "Xunit.Sdk.EqualException")
    assert [(each.text, each.data) for each in rounds.attachments] == [("plain", None), ("", b"\0\1\2")]
    assert run.info.started == START


def test_testng():
    run = read_fixture("testng.xml")
    assert outcomes(run) == [("pays", "passed"), ("pays", "failed"), ("tearDown (configuration)", "error")]
    card, transfer, _ = run.tests
    assert (card.variant, card.flaky, card.duration, card.tags) == ("chrome: shop.Card@…", True, 0.25, ("money",))
    assert [(each.status, each.message) for each in card.attempts] == [("failed", "gateway not ready")]
    assert (transfer.parameters, transfer.output, transfer.attempts) == ({"0": "Überweisung"}, "rate 19", ())
    assert (run.info.started, run.info.duration) == (START, 30)


def test_robot():
    run = read_fixture("robot.xml")
    assert outcomes(run) == [("Größe", "passed"), ("Second Try", "passed"), ("Valid", "failed")]
    first, merged, valid = run.tests
    assert (first.suite, first.file, first.line, first.tags) == ("Shop > Cart", "shop/cart.robot", 2, ("smoke",))
    [loop] = first.steps
    [keyword] = loop.steps[0].steps
    assert (loop.name, loop.steps[0].name) == ("FOR ${i} IN 1", "ITERATION ${i} = 1")
    assert (keyword.status, keyword.output, keyword.attachments[0].path) == ("failed", "WARN: slow", "page 1.png")
    assert (merged.flaky, merged.message, merged.attempts[0].message) == (True, "", "1 < 2")
    assert (valid.duration, valid.message) == (0.25, "Parent suite teardown failed:\nno browser")
    assert (run.info.started, run.info.commit) == (START, "0a1b2c3d4e")
    assert "library not found" in run.output


def test_runaway_robot_recursion_is_shortened_not_refused():
    keywords = "<kw>" * 150 + "</kw>" * 150
    run = read(
        f'<robot generator="Robot"><suite name="s"><test>{keywords}<status status="FAIL"/></test></suite></robot>'
    )
    assert run.tests[0].status == "failed"
    assert "levels deep" in run.notices[0]


@pytest.mark.parametrize(
    "report",
    [
        '<TestRun><Results><UnitTestResult outcome="Passed"/></Results><ResultSummary outcome="Failed"/></TestRun>',
        '<TestRun><Results><UnitTestResult outcome="Failed"><InnerResults><UnitTestResult outcome="Passed"/>'
        "</InnerResults></UnitTestResult></Results></TestRun>",
        '<test-results errors="1"><test-suite><test-case result="Success"/></test-suite></test-results>',
        '<test-run><test-suite result="Failed" label="Invalid"/></test-run>',
        '<test-run><test-case result="Unheard of"/></test-run>',
        '<assembly total="1" failed="1"><test result="Pass"/></assembly>',
        '<testng-results failed="1"><test-method status="PASS"/></testng-results>',
        '<testng-results><test-method status="SKIP" retried="true"/></testng-results>',
    ],
)
def test_a_failure_outside_the_listed_tests_is_never_green(report):
    assert is_red(read(report))
