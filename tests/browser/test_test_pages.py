"""A test's history as scripts draw it, search, and the top bar after the site has changed."""

import os

import pytest
from playwright.sync_api import expect

import testledger
from testledger.views.links import FROM_ROOT
from tests.builders import failed, passed, write_run
from tests.conftest import run_testledger

LOGIN = "tests.auth.test_login"
COMMIT = "4f0c9d2e8b7a61535d4c3b2a19087f6e5d4c3b2a"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Seventy days, so that results fill two spans. The last run has enough tests for two ranges."""
    folder = tmp_path_factory.mktemp("histories")
    (folder / "testledger.toml").write_text(
        "full_runs = 1\nmodules = [{ match = 'cart', owner = 'Payments' }]\n"
        "known_issues = [{ match = 'test_refund', note = 'Bank sandbox is down' }]\n"
    )
    for day in range(70):
        tests = [passed(f"test_login_{n}", LOGIN) for n in range(10)]
        tests += [
            passed("test_login", LOGIN, file="tests/auth/login_spec.py", tags=["smoke"], duration=(day + 1) / 10),
            failed("test_sum") if day == 1 else passed("test_sum"),
            (failed if day == 2 else passed)("test_moved", suite=f"tests.{'old' if day < 5 else 'new'}.test_place"),
            failed("test_refund", "assert 502 == 200") if day > 67 else passed("test_refund"),
        ]
        tests += [passed(f"test_bulk_{n}", "tests.bulk.test_it", duration=n) for n in range(2100 if day == 69 else 0)]
        write_run(folder, day, tests, branch="main", build=str(100 + day), **({"commit": COMMIT} if day == 3 else {}))
    write_run(folder, 70, [passed("test_gift_card")], branch="gifts")
    write_run(folder, 71, [passed("test_sum")], tag="v2.4.0")
    run_testledger("build", "runs", "--each", cwd=folder)
    return (folder / "test-site").as_uri()


@pytest.fixture
def page(new_page, site):
    page = new_page()
    page.goto(f"{site}/flaky.html")
    yield page
    assert page.trouble == []


def test_a_test_that_never_failed_has_every_result_and_its_durations(page, site):
    page.goto(f"{site}/{FROM_ROOT.test(f'{LOGIN}::test_login')}")
    expect(page.locator(".results a.p")).to_have_count(70)
    expect(page.locator(".timing:visible")).to_contain_text("Median 3.6 s, latest 7 s")
    expect(page.locator(".page-head:visible")).to_contain_text("tests/auth/login_spec.py")
    page.goto(f"{site}/{FROM_ROOT.test('tests.bulk.test_it::test_bulk_2090')}")
    expect(page.locator(".timing:visible")).to_contain_text("latest 35 min")


def test_on_a_phone_an_old_failure_still_shows_and_opens_its_evidence(new_page, site):
    page = new_page(width=390)
    page.goto(f"{site}/{FROM_ROOT.test('tests.cart.test_totals::test_sum')}")
    page.click("button:has-text('Last')")
    expect(page.locator(".results a.f")).to_have_count(0)
    page.click("button:has-text('All 71 builds')")
    page.click(".results a.f")
    page.wait_for_url("**/" + FROM_ROOT.test_in_run("day-1", "tests.cart.test_totals::test_sum"))
    expect(page.locator("pre.error")).to_be_in_viewport()


def test_a_moved_tests_old_link_leads_to_its_whole_history(page, site):
    page.goto(f"{site}/{FROM_ROOT.test('tests.old.test_place::test_moved')}")
    page.wait_for_url("**/" + FROM_ROOT.test("tests.new.test_place::test_moved"))
    expect(page.locator(".results a")).to_have_count(70)


def test_a_moved_tests_new_id_finds_it_in_an_old_run(page, site):
    page.goto(f"{site}/{FROM_ROOT.test_in_run('day-2', 'tests.new.test_place::test_moved')}")
    page.wait_for_url("**/" + FROM_ROOT.test_in_run("day-2", "tests.old.test_place::test_moved"))
    expect(page.locator(":target pre.error")).to_be_in_viewport()


def test_search_puts_the_best_match_first(page):
    for query, name, note in [
        ("test_login", "test_login", LOGIN),
        (f"{LOGIN}::test_login_3", "test_login_3", LOGIN),
        ("tests/auth/test_login.py::test_login_4", "test_login_4", LOGIN),
        ("login_spec.py", "test_login", LOGIN),
        ("smoke", "test_login", "smoke"),
        ("gift_card", "test_gift_card", "Only on other branches"),
        ("sandbox", "test_refund", "Known issue · Bank sandbox is down"),
        ("cart", "cart", ""),
        ("payments", "Payments", ""),
        ("142", "#142", "Passed · main"),
        (COMMIT, "#103", COMMIT[:12]),
        ("v2.4.0", "v2.4.0", "Passed"),
    ]:
        page.fill(".search input", query)
        first = page.locator(".search li").first
        expect(first.locator("a")).to_have_text(name)
        expect(first.locator(".note")).to_contain_text(note)


def test_search_has_more_and_escape_keeps_the_focus(page):
    page.fill(".search input", "test_login")
    page.click("text=Show 5 more")
    expect(page.locator(".search li")).to_have_count(11)
    page.keyboard.press("Escape")
    expect(page.locator(".search .popup")).to_be_hidden()
    expect(page.locator(".search input")).to_be_focused()
    expect(page.locator(".search input")).to_have_value("test_login")


def test_the_bug_menu_shows_a_known_issue_and_escape_keeps_the_focus(page):
    page.click(".bug-menu summary")
    expect(page.locator(".bug-menu li")).to_contain_text("Known issue · Bank sandbox is down")
    page.keyboard.press("Tab")
    page.keyboard.press("Escape")
    expect(page.locator(".bug-menu summary")).to_be_focused()


def test_with_a_warm_cache_an_old_page_is_current_after_one_reload(browser, serve, here):
    testledger.build(write_run(here, 0, [passed("test_sum")]))
    for path in (here / "test-site").rglob("*"):
        os.utime(path, (0, 0))  # A browser keeps a file for a tenth of its age.
    old_page = (here / "test-site/runs/day-0.html").read_bytes()
    # Not `new_page`, whose routing turns the cache off.
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{serve(here / 'test-site')}/runs/day-0.html")
        page.fill(".search input", "test_")
        expect(page.locator(".search li")).to_have_count(1)
        testledger.build(write_run(here, 1, [passed("test_sum"), failed("test_new")]))
        page.reload()
        expect(page.locator(".bug-menu li")).to_have_count(1)
        shown = page.evaluate("fetch(document.querySelector('.bug-menu img').src).then((image) => image.text())")
        assert "1 open bug" in shown
        page.fill(".search input", "test_new")
        expect(page.locator(".search li").first).to_contain_text("Failing")
    assert (here / "test-site/runs/day-0.html").read_bytes() == old_page
