"""Filtering and sorting the lists of runs and builds."""

import os
import shutil
from hashlib import sha1

import pytest
from playwright.sync_api import expect

from tests.builders import failed, passed, write_run
from tests.conftest import run_testledger

ROWS, BUILDS = "tbody tr:visible th a", ".timeline li:visible .facts > a:first-of-type"


def commit(day):
    return sha1(str(day).encode()).hexdigest()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """205 runs: the oldest crashed, the next failed on another environment, and the newest failed."""
    folder = tmp_path_factory.mktemp("lists")
    for day in range(205):
        more = {0: {"crashed": "Out of memory"}, 1: {"environment": "arm"}}.get(day, {})
        tests = [failed("a") if day in (1, 204) else passed("a", duration=day)]
        write_run(folder, day, tests, **{"build": str(day), "commit": commit(day), "environment": "x86"} | more)
    (folder / "testledger.toml").write_text("full_runs = 1\n")
    run_testledger("build", "runs", "--each", cwd=folder)
    return folder


@pytest.fixture
def visit(new_page, folder):
    pages = []

    def visit(name, **options):
        pages.append(new_page(**options))
        pages[-1].goto((folder / "test-site" / name).as_uri())
        return pages[-1]

    yield visit
    assert [page.trouble for page in pages] == [[]] * len(pages)


def test_an_older_page_finds_a_full_commit_of_the_newest_and_says_when_nothing_matches(visit):
    page = visit("runs.html")
    page.click("text=Older")
    page.get_by_label("Filter runs").fill(commit(203).upper())
    expect(page.locator(ROWS)).to_have_text(["#203"])
    page.get_by_label("Filter runs").fill("nowhere")
    expect(page.get_by_text("No run matches, among 205")).to_be_visible()
    page.click("text=Clear filters")
    expect(page.locator(ROWS).first).to_have_text("#99")


def test_back_shows_rows_that_agree_with_the_menus(visit):
    page = visit("runs.html")
    page.click("label[for=only-f]")
    page.select_option("select[name=environment]", "arm")
    expect(page.locator(ROWS)).to_have_text(["#1"])
    page.click(ROWS)
    page.wait_for_url("**/runs/*")
    page.go_back()
    expect(page.locator(ROWS)).to_have_text(["#1"])
    expect(page.locator("select[name=environment]")).to_have_value("arm")
    page.go_back()
    expect(page.locator(ROWS)).to_have_text(["#204", "#1"])
    expect(page.locator("select[name=environment]")).to_have_value("")
    page.go_back()
    expect(page.locator("#only-all")).to_be_checked()
    expect(page.locator(ROWS)).to_have_count(105)


def test_the_timeline_finds_an_old_crash(visit):
    page = visit("verdicts.html")
    page.click("label[for=only-c]")
    expect(page.locator(BUILDS)).to_have_text(["#0"])
    page.click("label[for=only-e]")
    expect(page.get_by_text("No build matches")).to_be_visible()


def test_runs_sort_in_a_narrow_window_and_the_rest_is_one_click_away(visit):
    page = visit("runs.html", width=390)
    page.get_by_label("Sort by").select_option("-duration")
    expect(page.locator(ROWS).first).to_have_text("#203")
    page.click("text=Show more (105 left)")
    expect(page.locator(ROWS)).to_have_count(205)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_without_scripts_the_filter_says_that_it_covers_one_page(visit):
    page = visit("verdicts.html", java_script_enabled=False)
    page.click("label[for=only-f]")
    expect(page.locator(BUILDS)).to_have_text(["#204"])
    assert "only this page" in page.inner_text("main")


def test_one_reload_finds_a_new_run_with_a_warm_cache(browser, folder, serve, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "test-site").rglob("*"):
        os.utime(path, (1e9, 1e9))  # A browser keeps a file for a share of its age.
    # Not `new_page`, whose routing turns the cache off.
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{serve(tmp_path / 'test-site')}/runs-1.html#verdict=f")
        expect(page.locator(ROWS)).to_have_text(["#204", "#1"])
        run_testledger("build", write_run(tmp_path, 205, [failed("a")], build="205"), cwd=tmp_path)
        page.reload()
        expect(page.locator(ROWS)).to_have_text(["#205", "#204", "#1"])


def test_firefox_filters_from_the_address(firefox, folder):
    firefox.goto(f"{(folder / 'test-site/verdicts.html').as_uri()}#verdict=c")
    firefox.wait_for_function("document.querySelector('.list-status').innerText.includes('1 of 205 builds')")
    assert "Out of memory" in firefox.evaluate("document.querySelector('.timeline').innerText")


def test_a_builds_table_scrolls_by_itself_on_a_phone_and_leads_to_the_evidence(new_page, sample):
    page = new_page(width=390)
    page.goto((sample / "test-site/releases.html").as_uri())
    page.click("h2 >> text=v1.4.0")
    page.wait_for_url("**/builds/*")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator(".matrix td a").first.click()
    expect(page.locator("pre.error").first).to_contain_text("menu.showPopover")
    assert page.trouble == []
