from pathlib import Path

import pytest

import testledger
from testledger.history.model import TestInfo
from testledger.history.owners import Owners
from testledger.settings import Settings
from testledger.settings.schema import KnownIssue, ModuleRule
from testledger.views.links import FROM_ROOT
from tests.builders import MARKUP, broken_links, failed, parse, passed, text_of
from tests.site.test_bug_pages import SITE, add_day, build, entries, titles

SECTIONS = """\
* @everyone

[Payments][2] @pay
/pay/
/pay/cards/ @cards
!/pay/generated/

^[Docs] @Writers
guide/examples/
[broken @nobody

[payments] @refunds
/pay/refunds/ # and a comment
/site/ @writers
"""


def owners_of(text, path, place="CODEOWNERS"):
    Path(place).parent.mkdir(exist_ok=True)
    Path(place).write_text(text)
    return " ".join(Owners(Settings()).of(TestInfo("t", "t", "", "", path, "module")))


@pytest.mark.parametrize(
    ("path", "owners"),
    [
        ("pay/test_a.py", "@pay @everyone"),
        ("pay/cards/test_a.py", "@cards @everyone"),
        ("pay/generated/test_a.py", "@everyone"),
        ("pay/refunds/test_a.py", "@refunds @everyone"),
        ("pay/guide/examples/test_a.py", "@pay @Writers @everyone"),
        ("site/test_a.py", "@Writers @everyone"),
        ("P/test_a.py", "@everyone"),
    ],
)
def test_each_gitlab_section_applies_by_itself(here, path, owners):
    assert owners_of(SECTIONS, path) == owners


@pytest.mark.parametrize(
    ("path", "owners"),
    [("app/[id]/a.test.ts", "@pages"), ("app/i/a.test.ts", "@all"), ("old/a.py", ""), ("my tests/a.py", "a@b.example")],
)
def test_a_github_file_is_read_as_github_does(here, path, owners):
    text = "* @all # ask @ops\r\n/app/[id]/ @pages\r\n/old/\r\n!/app/ @no\r\n/my\\ tests/ a@b.example\r\n[oops @no\r\n"
    assert owners_of(text, path, ".github/CODEOWNERS") == owners


def test_the_first_rule_wins_whether_it_fits_an_id_or_a_suite(here):
    rules = (ModuleRule("*::slow_*", owner="Speed"), ModuleRule("cart", owner="Cart"), ModuleRule("*", owner="Rest"))
    owners = Owners(Settings(modules=rules))
    tests = [("cart", "slow_sum"), ("cart", "sum"), ("tax", "sum")]
    found = [owners.of(TestInfo(f"{suite}::{name}", name, "", suite, "", "m")) for suite, name in tests]
    assert found == [("Speed",), ("Cart",), ("Rest",)]


def add_two_teams(here):
    tax = {"suite": "tests.tax.test_rates"}
    add_day(here, 1, [passed("a"), passed("b"), passed("rate", **tax)])
    add_day(here, 2, [failed("a"), passed("b"), passed("rate", flaky=True, **tax)])


def test_each_owner_has_a_page_and_a_feed_of_their_own(here):
    add_two_teams(here)
    (here / "CODEOWNERS").write_text("/tests/cart/ @shop/cart\n")
    rules, issues = (ModuleRule("tax", owner=MARKUP),), (KnownIssue("::b$", note="Fails on Mondays."),)
    [bug] = build(here, modules=rules, known_issues=issues)
    cart, tax = FROM_ROOT.owner("@shop/cart"), FROM_ROOT.owner(MARKUP)
    assert bug["owners"] == ["@shop/cart"]
    assert "10 of 13 tests have no owner." in text_of(SITE / "owners.html")
    assert parse(SITE / "owners.html").xpath("//tbody//a/text()") == ["@shop/cart", MARKUP, "No owner"]
    assert "Tests 2 Failing 1 Open bugs 1 Flaky 0 Slower 0 Known issues 1" in text_of(SITE / cart)
    assert "Fails on Mondays." in text_of(SITE / cart)
    assert (titles(cart), titles(tax)) == ([bug["title"]], ["rate"])
    assert [len(entries(page.replace(".html", ".xml"))) for page in (cart, tax)] == [1, 0]
    assert broken_links(SITE) == []
    assert [each.id for each in testledger.bugs(owner="Shop/Cart")] == [bug["id"]]
    with pytest.raises(testledger.LedgerError, match=r"No test belongs to tax\. The owners are @shop/cart\."):
        testledger.bugs(owner="tax")


def test_pages_follow_an_edit_of_codeowners(here):
    add_two_teams(here)
    (here / "CODEOWNERS").write_text("* @before\n")
    build(here)
    (here / "CODEOWNERS").write_text("* @after\n")
    [bug] = build(here)
    assert "@after" in text_of(SITE / bug["page"])
    assert [path for path in SITE.rglob("*.*") if b"@before" in path.read_bytes()] == []
    (here / "CODEOWNERS").unlink()
    build(here)
    assert list(SITE.glob("owners*")) == []
    assert broken_links(SITE) == []
