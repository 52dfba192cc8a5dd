"""Results that are unusual in their text, their commits or their number of streams."""

import re
from pathlib import Path

import pytest

import testledger
from testledger import Labels
from tests.builders import broken_links, failed, parse, passed, text_of, write_run

SITE = Path("test-site")


def test_no_control_character_reaches_a_page_and_none_eats_markup(here):
    odd = "a\x1b[31mb\x07\x00\u202ec\x1b"
    test = failed("t", "bell\x07", module=odd, tags=[odd], parameters={odd: odd}, description=odd, output="x\x08y")
    testledger.build(write_run(here, 1, [test], kind=odd, build=odd))
    for page in [*SITE.rglob("*.html"), SITE / "feed.xml", SITE / "assets/search.js", SITE / "assets/bugs.js"]:
        assert not re.search(r"[\x00-\x08\x1b\u202e]|\[31m", page.read_text("utf-8")), page
    assert parse(SITE / "runs/day-1.html").xpath("string(//p[@class='facts']/span[@class='tag'])") == "abc"
    assert broken_links(SITE) == []


def test_commits_that_begin_alike_are_still_a_range(here):
    testledger.build([write_run(here, 1, [passed("a")]), write_run(here, 2, [failed("a")])], grouping="each")
    assert "first bad" in text_of(SITE / "runs/day-2.html")


def test_many_streams_fold_into_a_menu(here):
    runs = [write_run(here, day, [passed("a")], environment=f"site-{day}") for day in range(7)]
    testledger.build(runs, grouping="each")
    picker = parse(SITE / "index.html").find_class("picker")[0]
    assert (len(picker.xpath("a")), len(picker.xpath("details//a"))) == (1, 7)


def test_300_tests_with_tags_parameters_and_some_logs_make_a_small_report(here):
    log = 'INFO "GET /api/cart" handled in 12 ms\n' * 15
    tests = [
        passed(f"test_total_{n}", tags=["smoke"], parameters={"size": n}, output="" if n % 10 else log)
        for n in range(300)
    ]
    testledger.build(write_run(here, 1, tests))
    assert "size=299 · smoke" in text_of(SITE / "reports/day-1.html")
    assert (SITE / "reports/day-1.html").stat().st_size < 130_000


def test_editing_a_failing_test_does_not_give_its_module_a_tick(here, cli):
    source = here / "test_cart.py"
    source.write_text("before")
    cli("build", write_run(here, 1, [failed("a", file=source.name, module="cart"), passed("b")]), "--source-root", ".")
    source.write_text("after")
    cli("build", "--source-root", ".")
    assert "1 failing" in text_of(SITE / "modules.html")
    assert "Not run since it was edited" in text_of(SITE / "modules/cart.html")


@pytest.mark.parametrize("run_id", [None, "one-id"])
def test_a_pass_in_a_later_attempt_of_the_job_says_so(here, run_id):
    job = {"commit": "c" * 40, "branch": "main", "build": "7", "job": "unit"}
    for attempt, test in ((1, failed("shaky")), (2, passed("shaky"))):
        results = write_run(here, attempt, [test, passed("steady")], attempt=attempt, **job)
        testledger.build(results, labels=Labels(run_id=run_id))
    section = "//section[starts-with(h2, 'Passed when the job was run again')]"
    page = parse(SITE / f"runs/{run_id or 'day-2'}.html")
    assert page.xpath(f"{section}//span[@class='title']/b/text()") == ["shaky"]
    assert broken_links(SITE) == []
