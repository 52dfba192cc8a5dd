import base64
import os
import random
from pathlib import Path

import pytest

import testledger
from testledger import LedgerError, Settings
from testledger.settings.schema import AttachmentSettings, KnownIssue, ModuleRule
from tests.benchmarks import workloads
from tests.builders import MARKUP, contents, failed, hostile_run, parse, passed, text_of, write_run
from tests.samples.screenshot import error_page

REPORT = Path("test-report.html")
WITH_IMAGES = AttachmentSettings(images=True)


def shown(here, tests, **settings):
    testledger.report(write_run(here, 1, tests), settings=Settings(**settings))
    return text_of(REPORT)


def test_it_is_one_small_file_without_scripts_and_with_a_square_for_each_test(here):
    testledger.report(workloads.junit(here / "junit.xml", 300, failing=0.03))
    page = parse(REPORT)
    assert sorted(contents(here)) == ["junit.xml", "test-report.html"]
    assert not page.xpath("//script | //link | //@src")
    assert len(page.xpath("//div[@class='squares']/*")) == 300
    assert REPORT.stat().st_size < 130_000 + len("".join(page.xpath("//ul//pre/text()")))


def test_results_stay_text(here):
    testledger.report(hostile_run(here))
    page = parse(REPORT)
    assert not page.xpath("//script | //img | //@onerror")
    assert [link for link in page.xpath("//@href") if not link.startswith("#")] == []
    assert MARKUP in text_of(REPORT)
    assert "[click](javascript:alert(3)) ![remote](https://outside.example/y.png)" in text_of(REPORT)


def test_missing_information_gets_a_sentence(here):
    text = shown(here, [failed("mute", ""), passed("later", status="skipped")])
    assert "reported a failure but gave no message" in text
    assert "This test left no log" in text
    assert "Skipped; the runner gave no reason" in text


def test_evidence_shows_the_exchange_attempts_and_screenshot(here):
    response = {"status": 502, "headers": {"Retry-After": "3"}, "body": '{"error":{"code":7}}', "duration": 0.25}
    evidence = {"request": {"method": "PUT", "url": "https://shop.example/cart"}, "response": response}
    evidence["attempts"] = [{"status": "failed", "message": "first try broke"}]
    evidence["attachments"] = [{"name": "page", "data": base64.b64encode(error_page()).decode()}]
    text = shown(here, [failed("pay", variant="iteration 2", **evidence)], attachments=WITH_IMAGES)
    for expected in (
        "pay [iteration 2]",
        "PUT https://shop.example/cart 502 250 ms",
        "Retry-After 3",
        "first try broke",
    ):
        assert expected in text
    assert '"error": { "code": 7 }' in text
    assert parse(REPORT).xpath("//figure/img/@src")[0].startswith("data:image/png;base64,")


def test_a_message_is_not_repeated_by_the_trace_or_the_step(here):
    step = {"name": "pay", "status": "failed", "message": "card\nwas refused"}
    trace = "shop.PayError: card\nwas refused\n\tat shop.Pay.charge(Pay.java:7)"
    shown(here, [failed("a", step["message"], trace=trace, steps=[step])])
    blocks = [block.text_content() for block in parse(REPORT).xpath("//pre")]
    assert blocks == ["card\nwas refused", "shop.PayError\n\tat shop.Pay.charge(Pay.java:7)"]


def test_the_details_setting_keeps_logs_for_failures_only(here):
    tests = [passed("a", output="quiet log"), failed("b", output="loud log")]
    assert "quiet log" in shown(here, tests)
    text = shown(here, tests, details="failures")
    assert "quiet log" not in text
    assert "loud log" in text


def test_the_size_limit_drops_passing_detail_first_and_failures_last(here):
    rng = random.Random(1)
    tests = [passed(f"pass_{n}", output=f"passing-log {workloads.log(rng)}") for n in range(1500)]
    tests += [failed(f"fail_{n}", trace=f"deep-trace {workloads.log(rng, 80)}") for n in range(60)]
    marks = ("passing-log", "pass_1499", "deep-trace", "fail_59", "fail_0")
    for megabytes, kept in ((0, 5), (1, 4), (0.5, 3), (0.15, 3), (0.04, 1)):
        text = shown(here, tests, max_size=megabytes)
        assert not megabytes or REPORT.stat().st_size <= megabytes * 1e6
        assert all(mark in text for mark in marks[-kept:]), megabytes
        assert ("passing-log" in text) == (not megabytes)
        assert ("this file leaves out" in text) == bool(megabytes)
        assert "60 failed" in text
    with pytest.raises(LedgerError, match="Raise --max-size"):
        shown(here, tests, max_size=0.001)


def test_with_an_archive_it_shows_history_and_writes_nothing_there(here):
    testledger.add(write_run(here, 1, [passed("a"), failed("b")]))
    before = contents(here / "test-archive")
    testledger.report(write_run(here, 2, [failed("a", "ValueError: no"), passed("b")]), history=True)
    assert "1 newly failing" in text_of(REPORT)
    assert "1 fixed" in text_of(REPORT)
    assert contents(here / "test-archive") == before


def test_a_logo_is_embedded_and_a_wrong_one_is_named(here):
    Path("logo.png").write_bytes(error_page())
    shown(here, [passed("a")], logo=Path("logo.png"))
    assert parse(REPORT).xpath("//header//img/@src")[0].startswith("data:image/png")
    with pytest.raises(LedgerError, match=r"missing\.png"):
        shown(here, [passed("a")], logo=Path("missing.png"))


def test_a_broken_template_override_names_its_line(here):
    (here / "mine/parts").mkdir(parents=True)
    (here / "mine/parts/run-foot.html").write_text("\n{% if %}")
    with pytest.raises(LedgerError, match=r"parts/run-foot\.html, line 2"):
        shown(here, [passed("a")], templates=Path("mine"))


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("run-foot.html", "{{ 1 / 0 }}"),
        ("marks.html", "{% set share = 1 / 0 %}"),
    ],
)
def test_any_error_in_a_template_override_is_the_users_to_correct(here, name, source):
    (here / "mine/parts").mkdir(parents=True)
    (here / "mine/parts" / name).write_text(source)
    with pytest.raises(LedgerError, match=rf"\(parts/{name}\): ZeroDivisionError"):
        shown(here, [passed("a")], templates=Path("mine"))


def test_our_own_bug_is_not_blamed_on_an_override(here, monkeypatch):
    (here / "mine/standalone").mkdir(parents=True)
    (here / "mine/standalone/frame.html").write_text('{% extends "builtin/standalone/frame.html" %}')
    monkeypatch.setattr("testledger.views.test_list.squares", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        shown(here, [passed("a")], templates=Path("mine"))


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="the cache's folder is named by user id")
def test_an_unusable_template_cache_is_no_error(cli, tmp_path):
    (tmp_path / f"_jinja2-cache-{os.getuid()}").write_text("a file in its way")
    cli("report", write_run(tmp_path, 1, [passed("a")]), env={"TMPDIR": str(tmp_path)})
    assert "1 passed" in text_of(tmp_path / REPORT)


def with_screenshot(test, number, size):
    image = error_page() + random.Random(number).randbytes(size)
    return test | {"attachments": [{"name": f"shot-{number}", "data": base64.b64encode(image).decode()}]}


def test_a_report_over_its_limit_drops_only_the_screenshots_that_it_must_and_names_them(here):
    check = {"name": "total", "status": "failed", "expected": 12, "actual": 21}
    evidence = {"checks": [check], "request": {"method": "GET", "url": "https://shop.example/cart"}}
    tests = [with_screenshot(passed("fine", output="a passing log"), 99, 30_000)]
    tests += [with_screenshot(failed(f"test_{n}", **evidence), n, 30_000) for n in range(20)]
    text = shown(here, tests, max_size=0.7, attachments=WITH_IMAGES)
    page = parse(REPORT)
    kept = page.xpath("//figure/figcaption/text()")
    dropped = [item.text.partition(",")[0] for item in page.xpath("//div[@class='notice']//li")]
    assert 700_000 - len(page.xpath("//figure/img/@src")[0]) - 5000 < REPORT.stat().st_size <= 700_000
    assert sorted(kept + dropped) == sorted(test["attachments"][0]["name"] for test in tests)
    assert "shot-99" in dropped
    assert f"leaves out {len(dropped)} screenshots." in text
    assert len(page.find_class("absent")) == len(dropped)
    assert len(page.find_class("diff")) == text.count("GET https://shop.example/cart") == 20
    assert "a passing log" in text


def test_long_logs_lose_their_middle_before_any_check_is_dropped(here):
    check = {"name": "total is twelve", "status": "failed"}
    text = shown(here, [failed("a", output=f"first {'x ' * 200_000} last", checks=[check])], max_size=0.1)
    for expected in ("first x", "x last", "total is twelve", "the middle of any long log"):
        assert expected in text


def test_a_screenshot_that_is_switched_off_leaves_its_name(here):
    text = shown(here, [with_screenshot(failed("a"), 1, 0)])
    assert "Image left out: shot-1" in text
    assert "attachments.images" in text


def test_a_failed_step_keeps_its_message_beside_passing_checks(here):
    checks = [{"name": "status is 200", "status": "passed"}]
    step = {"name": "pay", "status": "failed", "message": "the script threw", "checks": checks}
    assert "the script threw" in shown(here, [failed("a", steps=[step])])


def test_a_crashed_run_has_no_green_in_its_ring(here):
    testledger.report(write_run(here, 1, [passed("a")], crashed="Segmentation fault"))
    assert parse(REPORT).xpath("//svg[@class='ring']//circle/@class") == ["track", "c"]


def test_ticket_urls_are_links_unless_masked(here):
    properties = {"issue": "See https://tracker.example/PAY-1.", "job": "https://ci.example/?token=hunter2hunter2"}
    shown(here, [passed("a", properties=properties, tags=["https://tracker.example/PAY-2"])])
    links = parse(REPORT).xpath("//a[starts-with(@href, 'http')]/@href")
    assert links == ["https://tracker.example/PAY-1", "https://tracker.example/PAY-2"]


def test_a_bug_shows_its_owner_and_its_known_issues_note(here):
    known = KnownIssue("price", url="https://tracker.example/PAY-3", note="Waits for the new price list.")
    text = shown(here, [failed("a")], known_issues=(known,), modules=(ModuleRule("cart", owner="Team Basket"),))
    assert "Owner: Team Basket" in text
    assert "Waits for the new price list." in text


def test_a_test_that_joins_an_older_bug_shows_its_own_commits(here):
    def run(day, failing):
        tests = [failed(name) if name in failing else passed(name) for name in "abcdef"]
        return write_run(here, day, tests, commit=str(day) * 40, branch="main")

    testledger.add([run(1, ""), run(2, "a"), run(3, "a")], grouping="each")
    testledger.report(run(4, "ab"), history=True)
    (card,) = parse(REPORT).find_class("cause")
    assert card.xpath("header//code/text()") == ["1111111", "2222222"]
    assert card.xpath("details[.//b='b']/p//code/text()") == ["3333333", "4444444"]


def test_the_cases_of_one_test_are_one_card_and_each_keeps_its_message(here):
    tests = [failed(f"test_rate[{name}]", f"AssertionError: no rate for {name}") for name in ("euro", "yen", "rand")]
    text = shown(here, [*tests, passed("b")])
    assert len(parse(REPORT).find_class("cause")) == 1
    assert all(test["message"] in text for test in tests)
