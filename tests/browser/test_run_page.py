"""A run's pages and its standalone report, as a reader uses them."""

import base64
import json
import re

import pytest
from playwright.sync_api import expect

from testledger.views.links import FROM_ROOT
from tests.builders import failed, passed, write_run
from tests.conftest import run_testledger

JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"
LONG_NAME = "test_converts_the_total_of_a_large_order_with_discounts_and_vouchers_into_the_customers_currency"
LONG_REASON = "The exchange rate service cannot be reached from the CI network, so this waits for the promised stub."
INSTRUCTIONS = "Open the mailbox of the test customer. " * 12 + "Last, check the VAT number."
IS_TARGET_SHOWN = "document.querySelector(':target')?.checkVisibility()"
# The rule that older browsers ignore.
DROP_DETAILS_CONTENT = """[...document.styleSheets].forEach(function drop(owner) {
    [...owner.cssRules].forEach((rule, at, all) => rule.selectorText?.includes('::details-content')
        ? rule.style.removeProperty('content-visibility') : rule.media && drop(rule));
})"""
RECORD = """() => new Promise((done) => {
    const canvas = Object.assign(document.createElement('canvas'), { width: 64, height: 48 });
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: 'video/webm' });
    const painting = setInterval(() => canvas.getContext('2d').fillRect(0, 0, 9, 9), 20);
    const parts = [];
    recorder.ondataavailable = ({ data }) => data.size && parts.push(data) === 3 && recorder.stop();
    recorder.onstop = async () => (clearInterval(painting), done([...await new Blob(parts).bytes()]));
    recorder.start(50);
})"""


def case_id(name, suite="tests.cart.test_totals"):
    return f"{suite}::{name}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Run day-2 has 6,002 tests on several pages, with 400 failures of which 300 are new. Run day-3 is small."""
    folder = tmp_path_factory.mktemp("large-run")
    for day in (1, 2):
        tests = [passed(f"test_{n}", f"tests.zone{n % 3}.test_it", tags=["smoke"] * (n < 7)) for n in range(5600)]
        tests += [(failed if day == 2 or n < 100 else passed)(f"test_pay_{n}", output="paid") for n in range(400)]
        tests += [passed(LONG_NAME + end, status="skipped", message=LONG_REASON) for end in ("[EUR]", "[USD]")]
        write_run(folder, day, tests)
    trace = {"name": "trace", "media_type": "application/zip", "data": base64.b64encode(b"PK\3\4\0\0").decode()}
    small = [failed(f"test_{n}", trace="frame\n" * 25, attachments=[trace]) for n in range(8)]
    small += [passed("fine"), passed("receipt", status="unverifiable", message=INSTRUCTIONS)]
    small += [passed(LONG_NAME + end, status="skipped", message=LONG_REASON) for end in ("[EUR]", "[USD]")]
    write_run(folder, 3, small, kind="e2e")
    (folder / "testledger.toml").write_text("[attachments]\nbinaries = true\n")
    run_testledger("build", "runs", "--each", cwd=folder)
    return folder / "test-site"


@pytest.fixture
def page(new_page):
    page = new_page()
    yield page
    assert page.trouble == []


def test_the_finder_is_at_the_top_and_covers_every_page(page, site):
    page.goto(f"{site.as_uri()}/runs/day-2.html")
    expect(page.locator(".finder input[type=search]")).to_be_in_viewport()
    page.fill(".finder input[type=search]", "test_5597")
    expect(page.locator(".found li")).to_have_count(1)
    page.keyboard.press("Enter")
    page.wait_for_url("**/day-2.tests-2.html#t-*")
    expect(page.locator(":target")).to_contain_text("test_5597")
    expect(page.locator(":target")).to_be_in_viewport()
    page.fill(".finder input[type=search]", "test_pay_1")
    expect(page.locator(".found li a").first).to_have_text("test_pay_1")


def test_each_count_is_that_of_its_list_and_the_address_keeps_the_choice(page, site):
    page.goto(f"{site.as_uri()}/runs/day-2.html")
    for choice, tests in (("f", 400), ("s", 2), ("new", 300)):
        page.click(f"label[for=only-{choice}]")
        expect(page.locator(f"label[for=only-{choice}] b")).to_have_text(str(tests))
        expect(page.locator(".found li")).to_have_count(tests)
    page.locator(".found li a").last.click()
    page.wait_for_url(re.compile("#t-"))
    expect(page.locator(":target pre.error")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#only-new")).to_be_checked()
    expect(page.locator(".found li")).to_have_count(300)
    page.select_option(".finder select", "smoke")
    expect(page.locator(".found [role=status]")).to_contain_text("No test of this run matches")
    page.click("label[for=only-p]")
    page.reload()
    expect(page.locator(".found li")).to_have_count(7)
    page.select_option(".finder select", "")
    expect(page.locator(".found [role=status]")).to_have_text("5,600 tests match. The first 500 are shown.")
    page.click("text=Show 500 more")
    expect(page.locator(".found li")).to_have_count(1000)


@pytest.mark.parametrize("browser_name", ["chromium", "firefox"])
def test_a_link_that_names_the_run_and_the_test_opens_it_on_any_page(request, page, site, browser_name):
    tab = page if browser_name == "chromium" else request.getfixturevalue("firefox")
    for test_id, part in (
        (case_id("test_pay_7"), "day-2.html"),
        (case_id("test_pay_399"), "day-2.failures-2.html"),
        (case_id("test_5597", "tests.zone2.test_it"), "day-2.tests-2.html"),
    ):
        tab.goto(f"{site.as_uri()}/{FROM_ROOT.test_in_run('day-2', test_id)}")
        tab.wait_for_function(f"location.pathname.endsWith('{part}') && {IS_TARGET_SHOWN}")
    tab.goto(f"{site.as_uri()}/{FROM_ROOT.test_in_run('day-2', 'never ran')}")
    tab.wait_for_function("document.querySelector('main').innerText.includes('no result for the test')")


def test_a_passed_test_has_a_link_of_its_own_and_one_to_its_history(page, site):
    page.goto(f"{site.as_uri()}/runs/day-3.html")
    page.click(".rows >> text=fine")
    assert page.url.endswith(FROM_ROOT.test_in_run("day-3", case_id("fine")))
    page.click(":target .to-history")
    page.wait_for_url(f"**/{FROM_ROOT.test(case_id('fine'))}")


def test_without_scripts_a_link_still_leads_to_a_failure_on_a_later_page(new_page, site):
    page = new_page(java_script_enabled=False)
    page.goto(f"{site.as_uri()}/{FROM_ROOT.test_in_run('day-2', case_id('test_pay_399'))}")
    page.locator(".signpost:visible").click()
    page.wait_for_url("**/day-2.failures-2.html#t-*")
    expect(page.locator(":target pre.error")).to_be_in_viewport()
    expect(page.locator(".finder")).to_be_hidden()


@pytest.mark.parametrize("browser_name", ["chromium", "firefox"])
def test_a_reports_links_and_filters_need_no_recent_css(request, page, site, browser_name):
    tab = page if browser_name == "chromium" else request.getfixturevalue("firefox")
    shown = "[...document.querySelectorAll('{}')].filter((each) => each.checkVisibility()).length === {}".format
    tab.goto(f"{site.as_uri()}/reports/day-3.html")
    tab.evaluate(DROP_DETAILS_CONTENT)
    tab.click(".squares a.f:nth-of-type(5)")
    tab.wait_for_function(IS_TARGET_SHOWN)
    tab.goto(f"{site.as_uri()}/reports/day-2.html")
    tab.evaluate(DROP_DETAILS_CONTENT)
    tab.click("label[for=only-s]")
    tab.wait_for_function(shown(".rows > li, .test", 2))
    tab.click("label[for=only-new]")
    tab.wait_for_function(shown(".rows > li, .test", 300))


def test_long_names_and_skip_reasons_are_not_cut_on_a_phone(new_page, site):
    page = new_page(width=390)
    page.goto(f"{site.as_uri()}/runs/day-3.html")
    expect(page.locator(".rows > .s")).to_contain_text(
        [f"[EUR] (Skipped) {LONG_REASON}", f"[USD] (Skipped) {LONG_REASON}"]
    )
    texts = "[...document.querySelectorAll('.rows small, .title *')]"
    cut = f"{texts}.filter((each) => each.scrollWidth > each.clientWidth + 1)"
    assert page.evaluate(f"{cut}.filter((each) => each.clientWidth).length") == 0


def test_a_kept_video_plays_in_the_page(page, tmp_path):
    video = {
        "name": "video",
        "media_type": "video/webm",
        "data": base64.b64encode(bytes(page.evaluate(RECORD))).decode(),
    }
    write_run(tmp_path, 1, [failed("test_pay", attachments=[video])])
    (tmp_path / "testledger.toml").write_text("[attachments]\nbinaries = true\n")
    run_testledger("build", "runs", cwd=tmp_path)
    page.goto((tmp_path / "test-site/runs/day-1.html").as_uri())
    assert page.locator("video").evaluate("async (video) => (await video.play(), video.videoWidth)") == 64


def test_under_jenkins_downloads_say_why_not_and_the_report_is_readable(new_page, serve, site):
    page = new_page()
    page.goto(f"{serve(site, JENKINS)}/runs/day-3.html")
    assert "this server forbids downloads" in page.locator(".test[open] .attachments").inner_text()
    page.click(".toolbar noscript a")
    expect(page.locator(".unstyled")).to_be_visible()
    assert page.locator(".ring").bounding_box()["width"] == 128
    assert page.evaluate("getComputedStyle(document.querySelector('.ring circle')).fill") == "none"
    expect(page.locator("pre.error").first).to_be_visible()


@pytest.mark.parametrize("folder", ["runs", "reports"])
def test_print_shows_every_failure_and_instruction_in_dark_ink(new_page, site, folder):
    page = new_page(color_scheme="dark")
    page.goto(f"{site.as_uri()}/{folder}/day-3.html")
    assert page.locator("pre.error:visible").count() == 1
    page.emulate_media(media="print")
    assert page.locator("pre.error:visible").count() == 8
    expect(page.locator(".test.u pre")).to_have_text(INSTRUCTIONS)
    expect(page.locator(".test.u pre")).to_be_visible()
    assert max(map(int, re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).color")))) < 80
    # Grids are what overlapped where a page ended.
    holders = "[...document.querySelectorAll('main, .failures, .cause, .evidence')]"
    assert page.evaluate(f"{holders}.every((each) => getComputedStyle(each).display === 'block')")


def test_the_error_is_in_view_and_the_keyboard_opens_the_others(page, sample):
    latest = json.loads((sample / "test-site/data/runs.json").read_text("utf-8"))
    page.goto((sample / "test-site" / next(run["page"] for run in latest if run["totals"]["failed"] > 1)).as_uri())
    expect(page.locator("pre.error").first).to_be_in_viewport()
    page.locator(".test > summary").first.focus()
    while not page.evaluate("document.activeElement.matches('.test:not([open]) > summary')"):
        page.keyboard.press("Tab")
    # The card clips what leaves it, so the ring must be drawn inside.
    assert page.evaluate("getComputedStyle(document.activeElement).outlineOffset") == "-2px"
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.parentElement.open")
