import base64
import os
import random
from pathlib import Path

import pytest

import testledger
from testledger import LedgerError, Settings
from testledger.settings.schema import AttachmentSettings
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


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="the cache's folder is named by user id")
def test_an_unusable_template_cache_is_no_error(cli, tmp_path):
    (tmp_path / f"_jinja2-cache-{os.getuid()}").write_text("a file in its way")
    cli("report", write_run(tmp_path, 1, [passed("a")]), env={"TMPDIR": str(tmp_path)})
    assert "1 passed" in text_of(tmp_path / REPORT)
