"""The dashboards, the module pages, their data and the digest, from real archives."""

import csv
import email.policy
import json
from dataclasses import replace
from datetime import timedelta
from io import BytesIO
from pathlib import Path

import pytest

import testledger
from testledger import LedgerError, Settings
from testledger.settings.schema import KnownIssue, ModuleRule
from tests.builders import FIRST_DAY, contents, failed, parse, passed, text_of, write_run

SITE = Path("test-site")
REFUSED = "ConnectionRefusedError: [Errno 111] Connection refused"
OWNERS = (ModuleRule("cart", owner="@shop/basket"), ModuleRule("tax", owner="@shop/finance"))
OWNED = Settings(modules=OWNERS, full_runs=1)


def shop(**failing):
    """Four tests in each module. Half of them fail in the modules that are given a message."""
    return [
        failed(f"{module}_{at}", failing[module], module=module)
        if module in failing and at < 2
        else passed(f"{module}_{at}", module=module)
        for module in ("cart", "search", "tax")
        for at in range(4)
    ]


def write_job(folder, day, tests, **labels):
    name = "-".join(labels.values())
    return write_run(folder / name, day, tests, **{"id": f"{name}-{day}", "branch": "main", **labels})


def digest(day, format="md", settings=OWNED, **options):
    document = BytesIO()
    testledger.digest(format=format, output=document, now=FIRST_DAY + timedelta(day), settings=settings, **options)
    return document.getvalue().decode()


def data(name):
    return json.loads((SITE / f"data/{name}.json").read_text())


def test_a_year_names_its_worst_quarter_with_module_and_owner(here):
    for day in range(0, 360, 6):
        write_run(here, day, shop(cart="KeyError: 'price'") if 130 < day < 200 else shop())
    testledger.build(here / "runs", grouping="each", settings=OWNED)
    [year] = parse(SITE / "index.html").xpath("//div[contains(@class, 'in-1y')]//*[@class='low-point']")
    assert " ".join(year.text_content().split()) == (
        "Worst quarter Q3 2026 (Jul to Sep): 86.6% passed cart (@shop/basket) had 100% of its failures"
    )
    trends = data("trends")
    assert (len(trends["days"]), trends["days"][0]["date"]) == (60, "2026-03-02")
    assert sum(day["failed"] for day in trends["days"]) == sum(day["failed"] for day in trends["modules"]["cart"]) == 24


def test_an_outage_beside_a_regression_is_not_its_modules_bug_and_a_known_issue_shows(here):
    write_run(here, 1, shop())
    write_run(here, 2, shop(cart="KeyError: 'price'", tax=REFUSED))
    testledger.build(here / "runs", grouping="each", settings=Settings(known_issues=(KnownIssue("price"),)))
    rows = {row.findtext(".//a"): row for row in parse(SITE / "index.html").xpath("//div[@class='lane part']")}
    assert {name: row.xpath("div/a/@class") for name, row in rows.items()} == {"cart": ["f"], "tax": ["e"]}
    assert ["Known issue" in row.text_content() for row in rows.values()] == [True, False]


def test_the_grid_opens_builds_and_runs_and_a_kind_has_a_dashboard(here):
    jobs = [("unit", "linux"), ("unit", "macos"), ("e2e", "staging")]
    runs = [
        write_job(here, day, shop(cart="no") if (day, place) == (2, "macos") else shop(), kind=kind, environment=place)
        for day in (1, 2)
        for kind, place in jobs
    ]
    testledger.build(runs, grouping="each")
    page = parse(SITE / "index.html")
    assert page.xpath("//div[@class='lane builds']//a/@href") == [build["page"] for build in data("builds")[::-1]]
    assert page.xpath("//div[@class='lane']/div/a[@class='f']/@href") == ["runs/unit-macos-2.html"]
    [unit] = page.xpath("//nav[@class='picker']/a[.='unit']/@href")
    assert len(parse(SITE / unit).xpath("//section[contains(@class, 'build-grid')]//div[@class='lane']")) == 2
    assert ">2 failing<" in (SITE / "badge.svg").read_text()


def test_a_stream_that_stopped_is_shown_so_and_the_badge_is_not_green(here):
    runs = [write_job(here, day, shop(), kind="e2e") for day in (0, 1, 2)]
    testledger.build(runs + [write_job(here, day, shop(), kind="unit") for day in range(0, 50, 4)], grouping="each")
    assert parse(SITE / "index.html").xpath("//span[@class='lane-end n']/a/text()") == ["Stopped 4 Mar"]
    assert "Stopped: no runs since 4 Mar" in text_of(next(SITE.glob("streams/e2e*")))
    assert [stream["kind"] for stream in data("health")["stopped"]] == ["e2e"]
    assert ">stopped<" in (SITE / "badge.svg").read_text()


def test_a_spreadsheet_finds_no_formula(here):
    names = ["=1+1", "a;=cmd()", " @SUM(1)", "-2", "café"]
    testledger.build(write_run(here, 1, [passed(f"t{at}", module=name) for at, name in enumerate(names)]))
    text = (SITE / "data/modules.csv").read_text("utf-8-sig")
    for separator in ",;":
        cells = [*row for row in csv.reader(text.splitlines(), delimiter=separator)]
        assert [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))] == []
    assert "café,,2026-03-03,1,1,1,0,0" in text


def test_one_more_run_leaves_quiet_modules_alone_but_none_stale(here):
    def add(day, *broken):
        tests = [(failed if at in broken else passed)(f"t{at}", module=f"m{at}") for at in range(70)]
        testledger.build(write_run(here, day, tests))
        return contents(SITE / "modules")

    add(20, 1)
    before, after = add(31), add(32, 2)
    assert {name for name in after if after[name] != before[name]} == {"m1.html", "m2.html"}
    assert "failure in this module since 31 Mar 2026, where the charts end" in text_of(SITE / "modules/m3.html")
    testledger.build(settings=Settings(out=Path("fresh")))
    assert contents(Path("fresh/modules")) == after


def test_a_pull_requests_stream_has_a_light_page(here):
    testledger.build(
        [write_run(here, 1, shop()), write_run(here, 2, shop(cart="no"), pull_request="7")], grouping="each"
    )
    [page] = SITE.glob("streams/*request-7*")
    assert "pull request 7: Feature bug" in text_of(page)
    assert page.stat().st_size < 6000


def test_a_mornings_digest_agrees_with_the_site(here):
    for day in range(15):
        write_run(here, day, shop(tax=REFUSED) if day == 7 else shop())
    testledger.build(here / "runs", grouping="each", settings=OWNED)
    assert data("health")["trend"] == "better"
    for day in (14, 15):
        assert data("health")["headline"] in digest(day)
        assert "10 Mar to 16 Mar 2026" in digest(day)


def test_a_digest_is_narrowed_to_an_owner_or_to_streams(here):
    for day in (1, 2, 3):
        testledger.add(write_job(here, day, shop(cart="KeyError: 'price'") if day > 1 else shop(), environment="linux"))
        testledger.add(write_job(here, day, shop(), environment="macos"))
    basket = digest(3, owner="Shop/Basket")
    for expected in ("2 tests fail in cart", "| Suite size | 4 |", "| Pass rate | 83.3% |", "linux · "):
        assert expected in basket
    assert "shop/basket" in digest(3)
    assert "All 4 tests pass" in digest(3, owner="@shop/finance")
    assert "KeyError" not in digest(3, owner="@shop/finance") + digest(3, environment="macos", branch="origin/main")
    with pytest.raises(LedgerError, match="The choices are @shop/basket, @shop/finance"):
        digest(3, owner="nobody")
    with pytest.raises(LedgerError, match="The choices are linux · main, macos · main"):
        digest(3, kind="e2e")


def test_the_command_narrows_the_digest_that_it_writes_or_sends(here, cli):
    testledger.add(write_job(here, 1, shop(cart="no"), kind="e2e"))
    testledger.add(write_job(here, 1, shop(), kind="unit"))
    (here / "testledger.toml").write_text(
        '[mail]\nto = ["team@shop.example"]\nsender = "ci@shop.example"\nsmtp_host = "127.0.0.1"'
    )
    assert "| Pass rate | 100% |" in cli("digest", "--since", "2026-03-01", "--kind", "unit", "--format", "md").stdout
    assert "team@shop.example" in cli("digest", "--kind", "unit", "--send", "--dry-run").stdout
    assert "No tracked stream" in cli("digest", "--kind", "load", "--send", "--dry-run", expect=2).stderr


def test_a_digest_says_what_it_leaves_out(here):
    names = ["Key", "Value", "Type", "Index", "Name", "Lookup", "Zero", "Attribute"]
    for day in range(10):
        tests = [
            failed(name, f"{name}Error: no {name}", module=name) if at < day else passed(name, module=name)
            for at, name in enumerate(names)
        ]
        write_run(here, day, tests, environment="e0", **({"crashed": "Killed."} if day == 9 else {}))
    others = [write_job(here, 8, shop(), environment=f"e{at}") for at in range(1, 10)]
    testledger.add([here / "runs", *others], grouping="each")
    mail = email.message_from_string(digest(9, "eml", replace(OWNED, modules=())), policy=email.policy.default)
    for text in (mail.get_body((kind,)).get_content() for kind in ("plain", "html")):
        assert text.count("and 2 more") >= 2
        assert "and 2 more streams" in text
        assert "leaves out 1 run that crashed" in text
    assert "- and 2 more" in digest(9)
    assert "and 2 more" in text_of(digest(9, "html"))
