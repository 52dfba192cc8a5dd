"""What a reader does on the pages."""

import pytest
from playwright.sync_api import expect


@pytest.fixture
def page(new_page, sample):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto((sample / "test-site/index.html").as_uri())
    yield page
    assert page.trouble == []


def test_the_cause_and_the_commit_are_one_click_from_the_headline(page):
    page.click("text=See the bug")
    expect(page.locator("pre.error")).to_contain_text("KeyError: 'currency'")
    expect(page.get_by_text("Compare commits")).to_be_in_viewport()
    page.click("text=Copy as Markdown")
    assert page.evaluate("navigator.clipboard.readText()").startswith("## Feature bug")


def test_search_finds_an_always_green_test_by_keyboard(page):
    page.keyboard.press("/")
    page.keyboard.type("percent_off")
    expect(page.locator(".search .popup a")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.locator(":target")).to_contain_text("test_percent_off")
    expect(page.locator(":target")).to_be_in_viewport()
    expect(page.locator(".search input")).to_be_in_viewport()


def test_the_bug_menu_is_current_on_an_old_page(page, sample):
    page.goto(min((sample / "test-site/runs").glob("2026-11-*")).as_uri())
    page.click(".bug-menu summary")
    expect(page.locator(".bug-menu li")).to_have_count(2)


def test_runs_filter_by_environment_and_sort_by_score(page):
    page.click("nav >> text=Runs")
    page.select_option("select[aria-label=Environment]", "uat")
    expect(page.locator("tbody tr:visible")).to_have_count(3)
    page.select_option("select[aria-label=Environment]", "")
    page.click("button:text('Score')")
    expect(page.locator("tbody tr").first).to_contain_text("Environment error")


def test_filters_cover_the_whole_history(page, long_history):
    page.goto((long_history / "runs.html").as_uri())
    expect(page.locator("tbody tr")).to_have_count(105)
    page.click("label[for=only-f]")
    expect(page.locator("tbody tr:visible th a")).to_have_text(["#0"])
