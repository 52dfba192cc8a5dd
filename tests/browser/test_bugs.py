"""The pages of bugs, owners and known issues."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.browser.test_places import JENKINS, OPEN_EVERYTHING, OVERFLOW
from tests.builders import failed, passed, write_run
from tests.conftest import run_testledger

SETTINGS = """
[[modules]]
match = "cart"
owner = "cart"

[[known_issues]]
match = "KeyError"
note = "Waits for the new price list."
url = "https://tickets.example/1"

[[known_issues]]
match = "nothing at all"
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two bugs of the first run were joined in the second, and another is open."""
    folder = tmp_path_factory.mktemp("bugs")
    (folder / "testledger.toml").write_text(SETTINGS)
    long_name = "test_" + "very_long_" * 20
    first = [failed("a", "AssertionError: no total"), failed("b", "AssertionError: the name is wrong")]
    write_run(folder, 1, [*first, passed(long_name)])
    write_run(folder, 2, [passed("a"), passed("b"), passed(long_name)])
    write_run(folder, 3, [passed("a"), passed("b", flaky=True), failed(long_name)])
    run_testledger("build", "runs", "--each", cwd=folder)
    return folder / "test-site"


def bugs(site):
    return json.loads((site / "data/bugs.json").read_text("utf-8"))


def test_an_old_link_leads_to_its_bug_without_scripts_and_under_jenkins(new_page, serve, site):
    [joined] = [bug for bug in bugs(site) if bug["aliases"]]
    old = f"bugs/{joined['aliases'][0]}.html"
    page = new_page(java_script_enabled=False)
    page.goto((site / old).as_uri())
    page.wait_for_url((site / joined["page"]).as_uri())
    page.goto(f"{serve(site, JENKINS)}/{old}")
    page.click("a")
    assert page.locator("h1").inner_text() == joined["title"]


def test_the_pages_fit_a_phone_and_are_accessible(new_page, site):
    page = new_page(width=360)
    lists = ["bugs.html", "all-bugs.html", "known-issues.html", "owners.html", "owners/cart.html"]
    for name in [*lists, *(bug["page"] for bug in bugs(site))]:
        page.goto((site / name).as_uri())
        page.evaluate(OPEN_EVERYTHING)
        assert page.evaluate(OVERFLOW) == 0, name
        if name in ("known-issues.html", "owners.html", "owners/cart.html"):
            found = Axe().run(page)
            assert found.violations_count == 0, found.generate_report()
