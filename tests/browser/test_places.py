"""Every kind of page, in every place where it must work."""

import json

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.builders import MARKUP, hostile_run
from tests.conftest import run_testledger

JENKINS = "sandbox allow-same-origin; default-src 'none'; img-src 'self'; style-src 'self';"
SHAREPOINT = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data: blob:; connect-src 'none'; base-uri 'none'; form-action 'none'"
)
OPEN_EVERYTHING = "document.querySelectorAll('main details:not(.menu)').forEach((fold) => (fold.open = true))"
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def site_pages(sample):
    site = sample / "test-site"
    runs, bugs = (json.loads((site / f"data/{name}.json").read_text("utf-8")) for name in ("runs", "bugs"))
    crashed = next(run for run in runs if run["verdict"] == "crashed")
    branch = next(site.glob("streams/*gift-cards*")).relative_to(site).as_posix()
    lists = [f"{name}.html" for name in ("index", "runs", "verdicts", "modules", "bugs", "modules/checkout")]
    return [f"test-site/{page}" for page in [*lists, branch, *(each["page"] for each in [*runs[:2], crashed, bugs[0]])]]


@pytest.fixture(scope="module")
def standalone_pages(sample):
    run_testledger("digest", "--since", "2026-12-10", cwd=sample)
    run_testledger("report", "--run", "latest", cwd=sample)
    return ["test-digest.html", "test-report.html"]


def assert_whole(page):
    assert page.locator("h1").is_visible()
    assert page.evaluate("getComputedStyle(document.querySelector('.card')).borderRadius") == "10px"
    assert page.evaluate("[...document.images].every((image) => image.loading === 'lazy' || image.naturalWidth)")


@pytest.mark.parametrize("place", ["file", "sub-path", "scripts off", "jenkins"])
def test_the_site_works(new_page, serve, sample, site_pages, place):
    page = new_page(java_script_enabled=place != "scripts off")
    root = (
        sample.as_uri() if place in ("file", "scripts off") else serve(sample, JENKINS if place == "jenkins" else None)
    )
    for name in site_pages:
        page.goto(f"{root}/{name}")
        assert_whole(page)
    page.goto(f"{root}/{site_pages[0]}")
    scripted = place in ("file", "sub-path")
    page.locator(".plot").first.scroll_into_view_if_needed()
    page.locator(".plot .plotly" if scripted else ".plot > svg").first.wait_for()
    page.click(".bug-menu summary")
    page.click("text=Open Bug Section")
    assert page.locator("h1").inner_text() == "Bugs"
    # Jenkins' own refusal to run our one script is the only thing that a console may show.
    refusals = ("Blocked script execution", "Loading the script") if place == "jenkins" else ()
    assert [message for message in page.trouble if not message.startswith(refusals)] == []


def test_standalone_files_work_in_sharepoints_viewer(new_page, serve, sample, standalone_pages):
    page, root = new_page(), serve(sample, SHAREPOINT)
    for name in standalone_pages:
        page.goto(f"{root}/{name}")
        assert_whole(page)
    page.click("label[for=only-s]")
    assert page.locator(".rows > li:visible").count() == 2
    assert page.trouble == []


def test_nothing_scrolls_sideways_on_a_phone(new_page, sample, site_pages, standalone_pages):
    page = new_page(width=390)
    for name in site_pages + standalone_pages:
        page.goto((sample / name).as_uri())
        page.evaluate(OPEN_EVERYTHING)
        assert page.evaluate(OVERFLOW) == 0, name
        for menu in page.locator(".menu > summary").all():
            menu.click()
            assert page.evaluate(OVERFLOW) == 0, name
            page.keyboard.press("Escape")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(new_page, sample, site_pages, standalone_pages, theme):
    page, axe, found = new_page(color_scheme=theme), Axe(), []
    for name in site_pages + standalone_pages:
        page.goto((sample / name).as_uri())
        page.evaluate(OPEN_EVERYTHING)
        found += [
            (name, violation["id"], violation["nodes"][0]["html"][:150])
            for violation in axe.run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
    assert found == []


def test_hostile_results_stay_text_on_every_page(new_page, cli, tmp_path):
    cli("build", hostile_run(tmp_path, 1), hostile_run(tmp_path, 2), "--each")
    page = new_page(width=390)
    for path in (tmp_path / "test-site").rglob("*.html"):
        page.goto(path.as_uri())
        page.evaluate(OPEN_EVERYTHING)
        assert page.locator("[onerror], [href^=javascript], [src^=http]").count() == 0, path
        assert page.evaluate(OVERFLOW) == 0, path
    page.goto((tmp_path / "test-site/index.html").as_uri())
    page.locator(".plot").first.scroll_into_view_if_needed()
    page.locator(".plot .point").first.hover(force=True)
    page.fill(".search input", "onerror")
    assert MARKUP in page.locator(".search .popup a").first.inner_text()
    assert page.trouble == []
