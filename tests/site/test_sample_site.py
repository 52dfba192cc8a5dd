import json

import lxml.etree
import pytest

from tests.builders import broken_links, contents, parse, text_of


@pytest.fixture
def site(sample):
    return sample / "test-site"


def data(site, name):
    return json.loads((site / "data" / f"{name}.json").read_text("utf-8"))


def test_no_link_is_broken(site):
    assert broken_links(site) == []


def test_no_planted_secret_reaches_it(site):
    assert [name for name, content in contents(site).items() if b"fake-" in content and "plotly" not in name] == []


def test_runs_are_listed_newest_first_with_the_contracts_keys(site):
    runs = data(site, "runs")
    assert len(runs) == 78
    assert [run["started"] for run in runs] == sorted((run["started"] for run in runs), reverse=True)
    assert {"id", "started", "verdict", "totals", "branch", "commit", "environment", "page"} <= runs[0].keys()
    assert {run["verdict"] for run in runs} == {"passed", "feature_bug", "environment_error", "flaky", "crashed"}
    assert all((site / run["page"]).is_file() for run in runs)


def test_it_shows_a_matrix_a_job_that_was_run_again_two_releases_and_a_screenshot(site):
    builds = data(site, "builds")
    newer, _ = (text_of(site / build["page"]) for build in builds if build["tag"])
    assert "2 newly failing, 5 fixed" in newer
    assert "only on webkit" in newer
    [again] = (build for build in builds if build["replaced_runs"])
    assert again["verdict"] == "passed"
    assert "test_gallery_zoom only on firefox" in text_of(site / again["page"])
    assert parse(site / data(site, "runs")[0]["page"]).xpath("//figure//img")


def test_the_open_bug_has_its_commits_and_a_brief(site):
    bug = next(bug for bug in data(site, "bugs") if bug["tests"] == 8)
    assert (bug["kind"], bug["state"]) == ("feature_bug", "open")
    page = parse(site / bug["page"])
    compare = f"/compare/{bug['last_good_commit']}...{bug['first_bad_commit']}"
    assert any(link.endswith(compare) for link in page.xpath("//@href"))
    brief = page.find_class("brief")[0].text
    assert bug["first_bad_commit"] in brief
    assert "test_guest_order" in brief


def test_the_dashboard_says_what_the_data_says(site):
    health = data(site, "health")
    assert health["headline"].endswith("checkout and billing; worse since 18 Dec")
    assert parse(site / "index.html").findtext(".//h1") == health["headline"]
    assert "test_reservation_expires" in [test["name"] for test in health["flaky"]]
    assert [slow["name"] for slow in health["slower"]] == ["search"]


def test_the_feed_is_atom_with_distinct_entries(site):
    atom = {"a": "http://www.w3.org/2005/Atom"}
    feed = lxml.etree.parse(site / "feed.xml")
    ids, titles = (feed.xpath(f"a:entry/a:{name}/text()", namespaces=atom) for name in ("id", "title"))
    assert len(set(ids)) == len(ids)
    assert {title.split(":")[0] for title in titles} == {"Opened", "Reopened", "Fixed", "Flaky"}


def test_a_failure_links_its_frames_to_the_source_at_that_commit(site):
    latest = data(site, "runs")[0]
    links = parse(site / latest["page"]).xpath("//pre/a/@href")
    assert any(link.endswith(f"/blob/{latest['commit']}/shop/checkout/payment.py#L118") for link in links)


def test_a_crashed_run_says_why_and_claims_no_pass_rate(site):
    crashed = next(run for run in data(site, "runs") if run["verdict"] == "crashed")
    shown = text_of(site / crashed["page"])
    assert "did not finish" in shown
    assert "100%" not in shown


def test_only_the_newest_runs_list_every_test_and_offer_their_file(site):
    pages = [parse(site / run["page"]) for run in data(site, "runs")]
    assert [bool(page.xpath("//a[@download]")) for page in pages] == [True] * 30 + [False] * 48
    for page, run in zip(pages, data(site, "runs"), strict=True):
        assert len(page.xpath("//*[starts-with(@class, 'test f')]")) == run["totals"]["failed"]
    assert len(pages[0].xpath("//ul[@class='rows']/li")) == data(site, "runs")[0]["totals"]["total"]


def test_every_page_links_the_bug_section_and_uses_nothing_that_jenkins_forbids(site):
    for path in site.rglob("*.html"):
        if path.parent.name != "reports":
            page = parse(path)
            assert page.xpath("//a[text()='Open Bug Section']"), path
            assert not page.xpath("//style | //@style | //iframe | //img[starts-with(@src, 'data:')]"), path
