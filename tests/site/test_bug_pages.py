import json
from datetime import date
from pathlib import Path

import lxml.etree
import pytest

import testledger
from testledger.model import Stream
from testledger.settings import Settings
from testledger.settings.schema import KnownIssue
from testledger.views.bugs import where_it_fails
from testledger.views.links import anchor
from tests.builders import MARKUP, broken_links, contents, failed, parse, passed, text_of, write_run

SITE = Path("test-site")
ATOM = {"a": "http://www.w3.org/2005/Atom"}
STEADY = [passed(f"steady_{number}", suite="tests.other.test_it") for number in range(10)]
REFUSED = "connect ECONNREFUSED 127.0.0.1:5432"


class Notes(testledger.Progress):
    def __init__(self):
        self.lines = []

    def warn(self, message):
        self.lines.append(message)


def add_day(folder, day, tests, environment=None, **more):
    """Each environment is a job of that day's build."""
    labels = {"environment": environment, "id": f"{environment}-{day}"} if environment else {}
    return write_run(folder / (environment or ""), day, [*tests, *STEADY], **{"branch": "main", **labels, **more})


def build(folder, progress=None, **settings):
    files = sorted(folder.glob("**/runs/*.json"))
    runs = [path for path in files if "test-archive" not in path.parts]
    testledger.build(runs, grouping="each", settings=Settings(**settings), progress=progress or Notes())
    return json.loads((SITE / "data/bugs.json").read_text())


def entries(feed="feed.xml"):
    """Titles by id."""
    found = lxml.etree.parse(SITE / feed).xpath("a:entry", namespaces=ATOM)
    return {entry.findtext("a:id", namespaces=ATOM): entry.findtext("a:title", namespaces=ATOM) for entry in found}


def titles(page):
    return [link.text for link in parse(SITE / page).xpath("//ul[@class='bugs']/li/div/p[1]/a")]


def test_a_page_says_where_a_bug_fails_and_which_tests_still_do(here):
    for environment in ("linux-arm64", "linux-x64", "macos"):
        add_day(here, 1, map(passed, "abc"), environment)
        broken = environment == "linux-arm64"
        add_day(here, 2, map(failed if broken else passed, "abc"), environment)
        later = [failed("a"), passed("b"), passed("c", status="skipped")] if broken else map(passed, "abc")
        add_day(here, 3, later, environment)
    [bug] = build(here)
    page, text = parse(SITE / bug["page"]), text_of(SITE / bug["page"])
    assert (bug["tests"], [stream["environment"] for stream in bug["streams"]]) == (1, ["linux-arm64"])
    assert "1 test in cart only on linux-arm64" in text
    assert "Passes in 2 linux-x64 macos" in text
    listed = [[link.text for link in each.xpath("li/p/a")] for each in page.find_class("affected")]
    assert listed == [["a"], ["c"], ["b"]]
    assert text.index("Failing tests") < text.index("Unchecked tests") < text.index("Recovered tests")
    evidence = f"../runs/linux-arm64-3.html#{anchor('tests.cart.test_totals::a')}"
    assert page.xpath("//a[text()='Evidence']/@href") == [evidence]
    assert f"Last good commit: `{1:040x}`\n- First bad commit: `{2:040x}`" in page.find_class("brief")[0].text
    assert broken_links(SITE) == []


def test_a_test_fails_only_somewhere_if_it_passed_elsewhere(here):
    for environment in ("one", "two"):
        add_day(here, 1, map(passed, "abc"), environment)
    add_day(here, 2, map(failed, "abc"), "one")
    add_day(here, 2, [failed("a"), passed("b"), passed("c", status="skipped")], "two")
    [bug] = build(here)
    rows = parse(SITE / bug["page"]).xpath("//ul[@class='affected']/li/p")
    assert [row.xpath("a/text() | span[@class='tag']/text()") for row in rows] == [["a"], ["b", "only on one"], ["c"]]


def test_a_bug_older_than_the_archive_blames_no_commit(here):
    add_day(here, 1, [failed("a")])
    [bug] = build(here)
    text = text_of(SITE / bug["page"])
    assert "When it began is unknown" in text
    assert "first bad" not in text.lower()
    assert "first seen 3 Mar" in text_of(SITE / "bugs.html")


def test_a_huge_bug_has_a_small_page_that_counts_what_it_leaves_out(here):
    names = ["".join(chr(97 + int(digit)) for digit in f"{number:04}") for number in range(1500)]
    add_day(here, 1, map(passed, names))
    add_day(here, 2, [failed(name, f"AssertionError: the {name} field is wrong") for name in names])
    [bug] = build(here)
    assert (bug["tests"], bug["cause_count"], len(bug["causes"])) == (1500, 1500, 100)
    assert (SITE / bug["page"]).stat().st_size < 120_000
    text = text_of(SITE / bug["page"])
    assert "And 1,470 more causes of 1,470 tests" in text
    assert "And 1,300 more" in text
    whole = testledger.bugs(bug["id"])
    assert (len(whole.failing_tests), len(whole.examples)) == (1500, 1500)
    assert len(whole.brief) < 4000


def test_a_link_survives_when_its_bug_is_joined_to_another(here):
    add_day(here, 1, [failed("a", "AssertionError: no total"), failed("b", "AssertionError: the name is wrong")])
    before = build(here)
    add_day(here, 2, [passed("a"), passed("b")])
    [after] = build(here)
    [old] = [bug for bug in before if bug["id"] != after["id"]]
    moved = parse(SITE / old["page"])
    assert moved.xpath("//a/@href") == [f"../{after['page']}"]
    assert moved.xpath("//meta[@http-equiv='refresh']/@content") == [f"0;url=../{after['page']}"]
    assert testledger.bugs(old["id"]).id == after["id"]


def test_the_list_puts_new_regressions_and_large_bugs_first_and_outages_apart(here):
    large = [f"large_{number}" for number in range(3)]
    old = [failed("small", "ValueError: small"), *(failed(name, "KeyError: 'large'") for name in large)]
    add_day(here, -100, [*old, passed("new"), passed("db")])
    add_day(here, 1, [*old, passed("new"), passed("db")])
    add_day(here, 2, [*old, failed("new", "TypeError: new"), failed("db", REFUSED)])
    add_day(here, 3, [failed("x", "OSError: elsewhere")], branch="next")
    build(here, branches=("next",))
    assert [title.split()[0] for title in titles("bugs.html")] == [
        "TypeError:",
        "KeyError:",
        "ValueError:",
        "connect",
        "OSError:",
    ]
    text = text_of(SITE / "bugs.html")
    assert "Open on main 4 bugs, 2 from the last 7 days · 6 failing tests Feature bugs 3" in text
    assert "Environment errors 1" in text
    assert "first seen 22 Nov 2025" in text
    assert "New since 4 Mar " in text


def test_no_open_bugs_is_not_good_news_after_a_crash(here, cli):
    add_day(here, 1, [passed("a")])
    add_day(here, 2, [], crashed="out of memory")
    build(here)
    assert "The latest run crashed. Tests that did not run may have bugs" in text_of(SITE / "bugs.html")
    assert "The latest run crashed." in cli("bugs").stdout


def test_a_branch_that_has_stopped_leaves_the_list(here):
    for day in range(-90, -87):
        add_day(here, day, [failed("a")], branch="release/1")
    for day in range(1, 13):
        add_day(here, day, [passed("a")])
    [bug] = build(here, branches=("release/*",))
    assert bug["state"] == "gone"
    assert parse(SITE / "bugs.html").xpath("normalize-space(//h2[@class='branch'])") == "Open on main"
    assert "Open on release/1" not in text_of(SITE / "bugs.html")


@pytest.mark.parametrize(
    ("failing", "passing", "words"),
    [
        ("a", "", "unit · a"),
        ("a b", "", "unit, on a and b"),
        ("a b c d", "", "unit, on all 4 environments"),
        ("a", "b", "unit, only on a"),
        ("a b c d", "e", "unit, everywhere but on e"),
        ("a b c d", "e f g", "unit, on 4 of 7 environments"),
        ("win-1 win-2 win-3 win-4", "mac-1 mac-2", "unit, only on win (4 of 6 environments)"),
    ],
)
def test_where_a_bug_fails_is_one_phrase(failing, passing, words):
    sides = ([Stream("unit", name, "main") for name in side.split()] for side in (failing, passing))
    assert where_it_fails(*sides) == words


def test_feed_entries_keep_their_ids_when_the_start_of_a_bug_is_pruned(here):
    for day, mark in enumerate("pffppfp", 1):
        add_day(here, day, [(failed if mark == "f" else passed)(name) for name in "abcde"])
    build(here)
    before = entries()
    assert [title.partition(":")[0] for title in before.values()] == ["Fixed", "Reopened", "Fixed", "Opened"]
    testledger.prune(keep=5)
    testledger.build()
    assert list(entries()) == list(before)[:3]


def test_feed_entries_keep_their_ids_when_a_job_arrives_or_a_bug_is_split(here):
    def tests(tax):
        return [failed("a", "AssertionError: no total"), tax("b", suite="tests.tax.test_rates")]

    def wrong_rate(name, suite):
        return failed(name, "AssertionError: the rate is not the usual one", suite=suite)

    for environment in ("one", "two"):
        add_day(here, 1, [passed("a"), passed("b", suite="tests.tax.test_rates")], environment)
    add_day(here, 2, tests(wrong_rate), "two")
    build(here)
    [first] = entries()
    add_day(here, 2, tests(wrong_rate), "one")
    build(here)
    assert list(entries()) == [first]
    for environment in ("one", "two"):
        add_day(here, 3, tests(passed), environment)
    assert len(build(here)) == 2
    assert len(entries()) == 3
    assert "no total" in entries()[first]


def test_a_flaky_test_has_one_entry(here):
    for day in range(1, 13):
        add_day(here, day, [passed("a") if day % 2 else failed("a")], commit="c" * 40, build=str(day))
    [bug] = build(here)
    assert bug["kind"] == "flaky"
    assert [title.partition(":")[0] for title in entries().values()] == ["Flaky"]


def test_a_known_issue_shows_with_its_bug_and_one_that_matches_nothing_is_reported(here):
    add_day(here, 1, [passed("a"), passed("idle")])
    add_day(here, 2, [failed("a"), passed("idle")])
    add_day(here, 3, [failed("a", "OSError: only on a branch")], branch="try")
    note = f"Waits for {MARKUP}"
    issues = (
        KnownIssue("KeyError", "https://tickets.example/1", expires=date(2026, 3, 1), note=note),
        KnownIssue("idle$"),
        KnownIssue("only on a branch"),
        KnownIssue("tpyo", url="javascript:alert(1)"),
    )
    [bug] = build(here, notes := Notes(), known_issues=issues)
    [warning] = [line for line in notes.lines if "known issue" in line]
    assert warning.startswith("1 known issue matches nothing in the archive: `tpyo` (entry 4).")
    for page in ("bugs.html", "known-issues.html", bug["page"]):
        assert note in text_of(SITE / page)
        assert parse(SITE / page).xpath("//main//img | //main//script | //a[starts-with(@href, 'javascript')]") == []
    assert note in lxml.etree.parse(SITE / "feed.xml").findtext("a:entry/a:summary", namespaces=ATOM)
    assert "Waits for \\<img" in testledger.bugs(bug["id"], settings=Settings(known_issues=issues)).brief
    standings = [each.findtext("b") for each in parse(SITE / "known-issues.html").find_class("when")]
    assert standings == ["Failing", "Matches nothing", "Nothing fails now", "Nothing fails now"]
    assert "Expired 2026-03-01" in text_of(SITE / "known-issues.html")
    assert "1 known issue matches nothing" in text_of(SITE / "bugs.html")


def test_a_passing_run_rewrites_no_page_of_a_closed_bug(here):
    for day, test in enumerate([passed("a"), failed("a"), passed("a")]):
        add_day(here, day, [test])
    [bug] = build(here)
    before = contents(SITE)
    add_day(here, 400, [passed("a")])
    build(here)
    after = contents(SITE)
    assert all(before[name] == after[name] for name in (bug["page"], "all-bugs.html", "feed.xml", "data/bugs.json"))


def test_the_command_lists_bugs_and_gives_a_brief(here, cli):
    add_day(here, 1, [passed("a")])
    add_day(here, 2, [failed("a", "KeyError: \x1b[31m'price'\n::error::forged")])
    [bug] = build(here)
    listed = cli("bugs").stdout
    assert listed.startswith(f"1 open bug on main, 1 failing test\n  {bug['id']}  KeyError")
    assert json.loads(cli("bugs", "--json").stdout) == [bug]
    brief = cli("bugs", bug["page"]).stdout
    assert brief.startswith("## Feature bug: `KeyError")
    assert "\x1b" not in brief
    assert "\n::error" not in brief
    assert json.loads(cli("bugs", bug["id"][:6], "--json").stdout)["failing_tests"] == ["tests.cart.test_totals::a"]
    with pytest.raises(testledger.LedgerError, match="No bug has the id nope"):
        testledger.bugs("nope")


def test_a_bug_whose_test_is_now_skipped_says_so_and_does_not_count_as_failing(tmp_path):
    tax = failed("tax", "ValueError: no rate", suite="tests.tax.test_rates")
    add_day(tmp_path, 0, [passed("sum"), passed("tax", tax["suite"])])
    add_day(tmp_path, 1, [failed("sum"), passed("tax", tax["suite"])])
    add_day(tmp_path, 2, [passed("sum", status="skipped"), tax])
    build(tmp_path)
    text = text_of(SITE / "bugs.html")
    assert "2 bugs" in text and "· 1 failing test " in text
    assert parse(SITE / "bugs.html").xpath("//li[p/b='Unchecked']/div/p[1]//text()") == ["KeyError: 'price'"]
    for page in ("index.html", "bugs.html"):
        assert parse(SITE / page).xpath("//summary/img/@src") == ["assets/bug-count.svg?v=2"]
