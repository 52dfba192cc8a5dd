"""Every kind of page, in every place where it must work."""

import json
import re
import shutil
from collections import defaultdict

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from testledger.views.links import Links
from tests.builders import MARKUP, broken_links, hostile_run, parse
from tests.conftest import run_testledger

JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"
SHAREPOINT = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data: blob:; connect-src 'none'; base-uri 'none'; form-action 'none'"
)
SERIOUS = ("serious", "critical")
OPEN_EVERYTHING = "document.querySelectorAll('main details:not(.menu)').forEach((fold) => (fold.open = true))"
IMAGES_LOADED = "[...document.images].every((image) => image.loading === 'lazy' || image.naturalWidth)"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
# The focusable elements whose ring reaches past a box that cuts it off.
CLIPPED_RINGS = """[...document.querySelectorAll("a[href], summary, button, select, [tabindex='0']")].filter((each) => {
  if (!each.checkVisibility() || each.closest("svg")) return false;
  each.focus({ preventScroll: true });
  const { outlineWidth, outlineOffset } = getComputedStyle(each);
  const reach = parseFloat(outlineWidth) + parseFloat(outlineOffset);
  const own = each.getBoundingClientRect();
  for (let box = each.parentElement; box !== document.body; box = box.parentElement) {
    const { overflowX, overflowClipMargin } = getComputedStyle(box);
    if (overflowX === "visible") continue;
    const outer = box.getBoundingClientRect();
    const gaps = [own.left - outer.left, own.top - outer.top, outer.right - own.right, outer.bottom - own.bottom];
    // A negative gap is an element that is scrolled or cut out of view itself.
    if (gaps.some((gap) => gap > -1 && gap + parseFloat(overflowClipMargin) < reach - 1)) return true;
  }
}).slice(0, 3).map((each) => `${each.parentElement.className} > ${each.outerHTML.slice(0, 100)}`)"""
# Text that would be too pale to read on white paper, unless it has a background of its own.
PALE_TEXT = """[...document.querySelectorAll("main *")].filter((each) => {
  const hasText = [...each.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const style = getComputedStyle(each);
  const ink = (each.closest("svg") ? style.fill : style.color).match(/[\\d.]+/g) ?? [0];
  const isPale = Math.min(...ink.slice(0, 3)) > 140;
  return hasText && isPale && each.checkVisibility() && style.backgroundColor === "rgba(0, 0, 0, 0)";
}).slice(0, 3).map((each) => each.outerHTML.slice(0, 100))"""
SETTINGS = """
title = "Storefront test results"
full_runs = 4
modules = [{ match = "checkout", owner = "Payments" }, { match = "inventory", owner = "Warehouse" }]
known_issues = [{ match = "reservation_expires", url = "https://tickets.example/7", note = "Races with the clock" }]
"""


@pytest.fixture(scope="module")
def folder(sample, tmp_path_factory):
    """The sample's site with owners and a known issue, so that it has every kind of page."""
    folder = tmp_path_factory.mktemp("places")
    shutil.copytree(sample / "test-archive", folder / "test-archive")
    (folder / "testledger.toml").write_text(SETTINGS)
    run_testledger("build", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site_pages(folder):
    """Of each kind of page, the one that uses most styles. A kind is a folder, or a name at the top of the site."""
    site, kinds = folder / "test-site", defaultdict(list)
    for path in sorted(site.rglob("*.html")):
        kinds[path.parent.name + "/" if path.parent != site else re.split("[-.]", path.name)[0]].append(path)
    del kinds["reports/"], kinds["tests/"]
    richest = [max(paths, key=lambda path: len(set(parse(path).xpath("//@class")))) for paths in kinds.values()]
    runs = json.loads((site / "data/runs.json").read_text("utf-8"))
    crashed = site / next(run["page"] for run in runs if run["verdict"] == "crashed")
    paths = dict.fromkeys([*richest, crashed, min(site.glob("streams/*gift-cards*.html"))])
    tests = ["tests.inventory.test_reservations::test_reservation_expires", "tests.accounts.test_login::test_logout"]
    return [path.relative_to(folder).as_posix() for path in paths] + [Links("test-site/").test(test) for test in tests]


@pytest.fixture(scope="module")
def standalone_pages(folder):
    run_testledger("digest", "--since", "2026-12-10", cwd=folder)
    latest = json.loads((folder / "test-site/data/runs.json").read_text("utf-8"))[0]
    run_testledger("report", "--run", latest["id"], cwd=folder)
    return ["test-digest.html", "test-report.html"]


def assert_whole(page, name):
    assert page.evaluate("[...document.querySelectorAll('h1')].filter((h1) => h1.checkVisibility()).length") == 1, name
    assert page.evaluate("getComputedStyle(document.querySelector('.card')).borderRadius") == "10px", name
    assert page.evaluate(IMAGES_LOADED), name


def test_no_link_or_anchor_is_broken(folder):
    assert broken_links(folder / "test-site") == []


@pytest.mark.parametrize("place", ["sub-path", "scripts off", "jenkins"])
def test_the_site_works(new_page, serve, folder, site_pages, place):
    page = new_page(java_script_enabled=place != "scripts off")
    root = folder.as_uri() if place == "scripts off" else serve(folder, JENKINS if place == "jenkins" else None)
    for name in site_pages:
        page.goto(f"{root}/{name}")
        assert_whole(page, name)
    page.goto(f"{root}/test-site/index.html")
    page.locator(".plot").first.scroll_into_view_if_needed()
    page.locator(".plot .plotly" if place == "sub-path" else ".plot > svg").first.wait_for()
    page.click(".bug-menu summary")
    page.click("text=Open Bug Section")
    assert page.locator("h1").inner_text() == "Bugs"
    # Jenkins' own refusal to run our one script is the only thing that a console may show.
    refusals = ("Blocked script execution", "Loading the script") if place == "jenkins" else ()
    assert [message for message in page.trouble if not message.startswith(refusals)] == []


def test_the_site_works_in_firefox(firefox, folder, site_pages):
    for name in site_pages:
        firefox.goto(f"{folder.as_uri()}/{name}")
        assert_whole(firefox, name)
        assert firefox.evaluate(OVERFLOW) == 0, name
        firefox.wait_for_function("!!document.querySelector('.bug-menu li')")
    firefox.wait_for_function("document.querySelectorAll('.results a.p').length > 30")
    firefox.fill(".search input", "test_summary_page")
    firefox.click(".search .popup a")
    firefox.wait_for_function("!!document.querySelector('.results a.f')")


def test_standalone_files_work_in_sharepoints_viewer(new_page, serve, folder, standalone_pages):
    page, root = new_page(), serve(folder, SHAREPOINT)
    for name in standalone_pages:
        page.goto(f"{root}/{name}")
        assert_whole(page, name)
    page.click("label[for=only-s]")
    assert page.locator(".rows > li:visible").count() == 2
    assert page.trouble == []


def opened(page, folder, names):
    """Shows each page in turn, once its scripts have drawn it and with every fold open."""
    for name in names:
        page.goto(f"{folder.as_uri()}/{name}")
        if "#" in name:
            page.locator(".results:visible").first.wait_for()
        page.evaluate(OPEN_EVERYTHING)
        yield name


def test_from_disk_on_a_phone_every_page_is_whole_and_none_scrolls_sideways(
    new_page, folder, site_pages, standalone_pages
):
    page = new_page(width=390)
    for name in opened(page, folder, site_pages + standalone_pages):
        assert_whole(page, name)
        assert page.evaluate(OVERFLOW) == 0, name
        for menu in page.locator(".menu > summary:visible").all():
            menu.click()
            assert page.evaluate(OVERFLOW) == 0, name
            page.keyboard.press("Escape")
    assert page.trouble == []


@pytest.mark.parametrize("width", [1001, 1024, 1201])
def test_a_long_title_and_every_tab_leave_the_bug_menu_on_screen(new_page, folder, width):
    page = new_page(width=width)
    page.goto((folder / "test-site/flaky.html").as_uri())
    page.click(".bug-menu summary")
    for part in (".bug-menu summary", ".bug-menu .popup", ".search input", ".topbar nav >> text=Owners"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate(OVERFLOW) == 0


def axe_findings(page, **options):
    violations = Axe().run(page, options={"resultTypes": ["violations"], **options}).response["violations"]
    return [(each["id"], each["nodes"][0]["html"][:150]) for each in violations if each["impact"] in SERIOUS]


def test_axe_finds_nothing_serious_and_no_focus_ring_is_clipped(new_page, folder, site_pages, standalone_pages):
    page, found = new_page(), []
    for name in opened(page, folder, site_pages + standalone_pages):
        found += [(name, each) for each in axe_findings(page)]
        page.keyboard.press("Tab")  # From now on the browser draws rings.
        found += [(name, "clipped", each) for each in page.evaluate(CLIPPED_RINGS)]
    assert found == []


def test_dark_mode_has_contrast_and_prints_in_dark_ink(new_page, folder, site_pages, standalone_pages):
    page, found = new_page(color_scheme="dark"), []
    for name in opened(page, folder, site_pages + standalone_pages):
        found += [(name, each) for each in axe_findings(page, runOnly=["color-contrast"])]
        page.emulate_media(media="print")
        found += [(name, "pale", each) for each in page.evaluate(PALE_TEXT)]
        page.emulate_media(media="screen")
    assert found == []


def test_hostile_results_stay_text_on_every_page(new_page, cli, tmp_path):
    runs = [hostile_run(tmp_path, day) for day in (1, 2, 3)]
    for path in runs[:2]:  # Only runs outside pull requests have bugs and charts.
        path.write_text(json.dumps(json.loads(path.read_text()) | {"pull_request": None}))
    cli("build", *runs, "--each")
    page = new_page(width=390)
    for path in (tmp_path / "test-site").rglob("*.html"):
        anchors = parse(path).xpath("//h1/@id")
        page.goto(path.as_uri() + "".join(f"#{anchor}" for anchor in anchors[:1]))
        if anchors:
            page.locator(".results:visible").first.wait_for()
        page.evaluate(OPEN_EVERYTHING)
        assert page.locator("[onerror], [href^=javascript], [src^=http]").count() == 0, path
        assert page.evaluate(OVERFLOW) == 0, path
    page.goto((tmp_path / "test-site/index.html").as_uri())
    page.fill(".search input", "onerror")
    assert MARKUP in page.locator(".search .popup a").first.inner_text()
    assert page.trouble == []


def test_printing_opens_folds_without_recent_css(new_page, folder):
    page = new_page()
    page.goto((folder / "test-site/releases.html").as_uri())
    page.locator("main a[href^='builds/']").first.click()
    page.wait_for_url("**/builds/*")
    closed = page.locator("main details:not([open], .menu)")
    before = closed.count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert closed.count() == 0 < before
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert closed.count() == before
