"""Each test's history and the lists of flaky and slow tests, as they are without scripts."""

from pathlib import Path

import testledger
from testledger.views.links import FROM_ROOT
from tests.builders import broken_links, contents, failed, parse, passed, text_of, write_run

SITE = Path("test-site")
STEADY = [passed(f"test_{n}", "tests.tax.test_rates") for n in range(12)]


def section_of(name, suite="tests.cart.test_totals"):
    path, _, anchor = FROM_ROOT.test(f"{suite}::{name}").partition("#")
    (section,) = parse(SITE / path).xpath(f"//main/div[.//h1[@id='{anchor}']]")
    return section


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def test_an_old_failure_keeps_its_date_commit_message_bug_owner_and_note(here):
    (here / "testledger.toml").write_text(
        "[[modules]]\nmatch = 'tests.cart.*'\nowner = 'payments'\n"
        "[[known_issues]]\nmatch = 'price'\nnote = 'Waits for the new price list'\n"
    )
    for day in range(36):
        for at, environment in enumerate(["linux", "windows"]):
            test = failed("test_sum") if (day, environment) == (2, "windows") else passed("test_sum")
            labels = {"id": f"{environment}-{day}", "environment": environment, "commit": f"c{day}"}
            write_run(here / environment, day, [test, *STEADY[at:]], **labels)
    testledger.build([*here.glob("*/runs/*.json")], grouping="each")
    section = section_of("test_sum")
    for fact in [
        "Passing",
        "Owner payments",
        "Waits for the new price list",
        "windows Failed in 1 run. Passed in every run since 5 Mar 2026.",
        "It never failed in: linux.",
        "KeyError: 'price' Bug:",
        "4 Mar 2026, 09:00 windows c2",
    ]:
        assert fact in words(section)
    assert f"../{FROM_ROOT.test_in_run('windows-2', 'tests.cart.test_totals::test_sum')}" in section.xpath(".//@href")
    assert section.xpath(".//polyline")
    assert broken_links(SITE) == []


def test_a_run_that_changes_no_status_leaves_every_test_page_alone(here):
    for day in range(3):
        write_run(here, day, [failed("a") if day == 1 else passed("a"), *STEADY])
    testledger.build("runs", grouping="each")
    before = contents(SITE / "tests")
    testledger.build(write_run(here, 3, [passed("a"), *STEADY]))
    assert contents(SITE / "tests") == before
    testledger.build(write_run(here, 4, [failed("a"), *STEADY]))
    assert sum(content != before[name] for name, content in contents(SITE / "tests").items()) == 1


def test_thousands_of_tests_share_a_few_files(here):
    testledger.build(write_run(here, 0, [passed(f"test_{n}") for n in range(5000)]))
    files = contents(SITE / "tests") | contents(SITE / "history")
    assert len(files) <= 70
    assert sum(map(len, files.values())) < 5000 * 200
    assert "drawn by a script" in words(section_of("test_4999"))


def test_a_test_that_is_gone_or_only_on_a_branch_says_so(here):
    write_run(here, 0, [failed("old"), *STEADY], branch="main")
    for day in range(1, 7):
        write_run(here, day, STEADY, branch="main")
    write_run(here, 7, [failed("draft", "assert False", suite="tests.gifts"), *STEADY], branch="gifts")
    testledger.build("runs", grouping="each")
    assert "No longer runs" in words(section_of("old"))
    assert "Only on other branches" in words(section_of("draft", "tests.gifts"))


def test_the_lists_rank_flaky_and_slow_tests(here):
    for day in range(14):
        tests = [
            passed("test_poll", flaky=day == 9),
            failed("test_wait", "assert 0") if day % 4 == 1 else passed("test_wait"),
            passed("test_export", "tests.admin.test_export", duration=9 if day > 7 else 2),
        ]
        write_run(here, day, tests + STEADY, duration=30)
    testledger.build("runs", grouping="each")
    first, second = map(words, parse(SITE / "flaky.html").xpath("//main//ol/li"))
    assert first.startswith("test_wait")
    assert first.endswith("Builds failed 4 Retried in 0 Time lost 2 min")
    assert second.startswith("test_poll")
    slowest = text_of(SITE / "slowest.html")
    assert "Before 2.0 s Now 9.0 s Longest running test_export" in slowest
    assert "Slower It took 2.0 s" in words(section_of("test_export", "tests.admin.test_export"))


def test_the_owners_tab_is_there_only_with_owners(here):
    testledger.build(write_run(here, 0, STEADY))
    assert "Owners" not in text_of(SITE / "runs/day-0.html")
    (here / "CODEOWNERS").write_text("/docs/ @writers\n")
    testledger.build()
    assert "Bugs Owners" in text_of(SITE / "runs/day-0.html")
    assert broken_links(SITE) == []


def test_a_moved_tests_failures_still_lead_to_their_evidence(here):
    write_run(here, 0, [failed("a", suite="tests.old.test_it"), passed("b", "tests.old.test_it")])
    write_run(here, 1, [passed("a", "tests.new.test_it"), passed("b", "tests.new.test_it")])
    testledger.build("runs", grouping="each")
    assert "Failed in 1 run" in words(section_of("a", "tests.new.test_it"))
    assert "has kept its history" in words(section_of("a", "tests.old.test_it"))
    evidence = "../" + FROM_ROOT.test_in_run("day-0", "tests.old.test_it::a")
    assert evidence in section_of("a", "tests.new.test_it").xpath(".//@href")
