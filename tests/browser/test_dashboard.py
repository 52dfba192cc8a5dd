"""The dashboard and the digest under a mouse, under a finger, without scripts and on paper."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

import testledger
from testledger import Settings
from tests.builders import FIRST_DAY, MARKUP, failed, passed, write_run

# Longer than a click waits to see whether it is half of a double click.
AFTER_DOUBLE_CLICK = 800


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Forty days in one environment, with an outage and a small bug. Fifteen more join on the last day."""
    folder = tmp_path_factory.mktemp("trends")
    for day in range(40):
        broken = {12: 1, 13: 1, 25: 20, 39: 1}.get(day, 0)
        tests = [(failed if at < broken else passed)(f"t{at}", module="cart") for at in range(20)]
        write_run(folder, day, tests, environment="e0")
    more = [write_run(folder / f"{at}", 39, tests[1:], id=f"more-{at}", environment=f"e{at}") for at in range(1, 16)]
    settings = Settings(archive=folder / "archive", out=folder / "site", full_runs=1)
    testledger.build([folder / "runs", *more], grouping="each", settings=settings)
    testledger.digest("30d", output=folder / "site.html", now=FIRST_DAY + timedelta(39), settings=settings)
    return folder / "site"


def open_chart(page, site):
    """The place of the pass rate's drawing area."""
    page.goto((site / "index.html").as_uri() + "#30d")
    area = page.locator(".zoomable .nsewdrag").first
    area.wait_for()
    return area.bounding_box()


def test_sixteen_streams_fit_on_the_first_screen(new_page, site):
    page = new_page(java_script_enabled=False)
    page.goto((site / "index.html").as_uri())
    rows = page.locator(".build-grid .lane:not(.dates, .builds)")
    expect(rows).to_have_count(16)
    expect(rows.last).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("name", ["index.html", "modules.html", "modules/cart.html"])
def test_periods_are_chosen_without_scripts(new_page, site, name):
    page = new_page(java_script_enabled=False)
    page.goto((site / name).as_uri())
    shown = page.locator(".period-panel:visible")
    expect(shown).to_contain_text("12 Mar to 10 Apr 2026")
    for choice, first_day in [("7 days", "4 Apr"), ("90 days", "2 Mar"), ("Year", "2 Mar"), ("30 days", "12 Mar")]:
        page.get_by_role("link", name=choice, exact=True).click()
        expect(shown).to_contain_text(f"{first_day} to 10 Apr 2026")


def test_an_outage_does_not_flatten_the_rest_and_a_point_opens_its_run(new_page, site):
    page = new_page()
    box = open_chart(page, site)
    chart = page.locator(".zoomable").first
    expect(chart.locator(".ytick").last).not_to_have_text("0%")
    expect(chart.locator(".annotation")).to_have_text("▼ 0%")
    point = (box["x"] + box["width"] * 2.5 / 30, box["y"] + box["height"] / 2)
    page.mouse.move(*point)
    expect(chart.locator(".hovertext")).to_have_text("14 Mar: 95%")
    page.mouse.click(*point)
    page.wait_for_url("**/runs/day-12.html")
    assert page.trouble == []


def test_a_double_click_resets_the_zoom_and_opens_nothing(new_page, site):
    page = new_page()
    box = open_chart(page, site)
    chart, y = page.locator(".zoomable").first, box["y"] + box["height"] / 2
    whole = chart.locator(".xtick").all_text_contents()
    page.mouse.move(box["x"] + 100, y)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, y, steps=4)
    page.mouse.up()
    expect(chart.locator(".xtick").first).to_contain_text("2026")
    page.wait_for_timeout(AFTER_DOUBLE_CLICK)
    page.mouse.dblclick(box["x"] + 200, y)
    expect(chart.locator(".xtick")).to_have_text(whole)
    page.wait_for_timeout(AFTER_DOUBLE_CLICK)
    assert (page.url.endswith("index.html#30d"), page.trouble) == (True, [])


def test_on_a_phone_a_swipe_on_a_chart_scrolls_and_no_build_is_hidden(new_page, site):
    page = new_page(width=390, has_touch=True, is_mobile=True)
    box = open_chart(page, site)
    x, y, top = box["x"] + box["width"] / 2, box["y"] + box["height"] - 5, page.evaluate("scrollY")
    page.touchscreen.tap(x, y)
    finger = page.context.new_cdp_session(page)
    for kind, rise in [("touchStart", 0), *(("touchMove", 20 * step) for step in range(1, 8)), ("touchEnd", None)]:
        points = [] if rise is None else [{"x": x, "y": y - rise}]
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.wait_for_function(f"scrollY > {top + 50}")
    page.wait_for_timeout(AFTER_DOUBLE_CLICK)
    assert page.url.endswith("index.html#30d")
    expect(page.locator(".builds .cells > a:visible")).to_have_count(30)
    page.goto((site / "modules/cart.html").as_uri())
    expect(page.locator(".tests .lane").nth(2).locator(".cells > a:visible")).to_have_count(30)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_names_from_results_stay_text_in_charts(new_page, here):
    for day, labels in enumerate(
        [{"kind": MARKUP}, {"kind": "unit"}, {"tag": MARKUP}, {"tag": "<b>1"}, {"kind": "unit"}]
    ):
        test = (passed if day else failed)(MARKUP, module=MARKUP)
        write_run(here, day, [test], **labels)
    testledger.build(here / "runs", grouping="each")
    page = new_page()
    box = open_chart(page, here / "test-site")
    for part in (0.1, 0.5):
        page.mouse.move(box["x"] + box["width"] * part, box["y"] + box["height"] / 2)
        expect(page.locator(".hovertext").first).to_contain_text("Mar: released <img" if part > 0.1 else "Mar: <img")
    expect(page.locator(".annotation").first).to_have_text("<b>1")
    assert (page.locator("[onerror]").count(), page.trouble) == (0, [])


def test_paper_is_light_and_keeps_a_chart_with_its_title(new_page, site):
    page = new_page(color_scheme="dark")
    open_chart(page, site)
    page.emulate_media(media="print")
    expect(page.locator(".plot > svg").first).to_be_visible()
    expect(page.locator(".zoomable").first).to_be_hidden()
    page.goto(site.with_suffix(".html").as_uri())
    expect(page.locator("h1")).to_have_css("color", "rgb(24, 32, 51)")
    expect(page.locator(".chart").first).to_have_css("break-inside", "avoid")
    # Columns break as pages do. What follows the headline must begin in the first of them.
    page.add_style_tag(content="body{height:960px;width:740px;columns:740px;column-fill:auto}")
    assert page.locator(".build-grid .lane").last.bounding_box()["x"] < 740
    for chart in page.locator(".chart").all():
        assert chart.evaluate("(chart) => chart.getClientRects().length") == 1
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) <= 3
