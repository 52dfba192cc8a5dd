"""Archives that are empty, tiny, or too large for one page."""

import json
from pathlib import Path

import testledger
from testledger import Settings
from tests.builders import broken_links, failed, parse, passed, text_of, write_run

SITE = Path("test-site")


def word(number):
    return "".join("bcdfghjklm"[int(digit)] for digit in f"{number:04}")


def test_an_empty_archive_says_what_to_do(here, cli):
    testledger.add(write_run(here, 1, [passed("a")]))
    cli("prune", "--older-than", "1d")
    testledger.build()
    for page in ("index", "runs", "verdicts", "modules"):
        assert "testledger build path/to/results" in text_of(SITE / f"{page}.html")
    assert json.loads((SITE / "data/runs.json").read_text()) == []
    assert broken_links(SITE) == []


def test_one_run_admits_too_little_history(here):
    testledger.build(write_run(here, 1, [passed("a")]))
    assert "Too little history" in text_of(SITE / "index.html")
    assert "No open bugs" in (SITE / "assets/bug-count.svg").read_text()


def test_only_side_branches_still_make_a_site(here):
    testledger.build(write_run(here, 1, [failed("a")], branch="fix"), settings=Settings(default_branch="main"))
    assert "fix: Feature bug" in text_of(SITE / "index.html")
    assert broken_links(SITE) == []


def test_a_large_run_is_paged_and_every_test_and_failure_is_there_once(here):
    tests = [passed(f"test_{n}", f"tests.area_{n % 3}.test_it") for n in range(5200)]
    tests += [failed(f"shared_{n}") for n in range(300)] + [failed(f"own_{n}", f"no {word(n)}") for n in range(260)]
    testledger.build(write_run(here, 1, tests))
    pages = [parse(path) for path in (SITE / "runs").iterdir()]
    failures = [anchor for page in pages for anchor in page.xpath("//details[@class='test f']/div/@id | //p[@class='test f']/@id")]
    assert len(set(failures)) == len(failures) == 560
    assert sum(len(page.xpath("//ul[@class='rows']/li")) for page in pages) == len(tests)
    assert len(parse(SITE / "all-bugs.html").xpath("//ul[@class='bugs rows']/li")) == 261
    assert (SITE / "assets/bugs.js").read_text().count("bugs/") == 10
    assert broken_links(SITE) == []


def test_a_long_history_is_paged_and_every_run_is_there_once(long_history):
    for name, row in (("runs", "//tbody/tr/th/a/@href"), ("verdicts", "//ol/li//a[1]/@href")):
        pages = [parse(path) for path in long_history.glob(f"{name}*.html")]
        links = [link for page in pages for link in page.xpath(row)]
        assert len(pages) == 2
        assert len(set(links)) == len(links) == 205
