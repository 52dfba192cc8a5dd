"""Archives that are empty, tiny, or too large for one page."""

import base64
import json
from pathlib import Path

import testledger
from testledger import Settings
from testledger.archive import Archive
from testledger.progress import SILENT
from testledger.settings.schema import AttachmentSettings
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
    failures = [
        anchor
        for page in pages
        for anchor in page.xpath("//details[@class='test f']/div/@id | //p[@class='test f']/@id")
    ]
    assert len(set(failures)) == len(failures) == 560
    assert sum(len(page.xpath("//ul[@class='rows']/li")) for page in pages) == len(tests)
    assert broken_links(SITE) == []


def test_a_long_history_is_paged_and_every_run_is_there_once(long_history):
    lists = (("runs", "//tbody/tr/th/a/@href", 2), ("verdicts", "//ol/li//a[starts-with(@href, 'runs/')]/@href", 4))
    for name, row, count in lists:
        pages = [parse(path) for path in long_history.glob(f"{name}*.html")]
        links = [link for page in pages for link in page.xpath(row)]
        assert len(pages) == count
        assert len(set(links)) == len(links) == 205


def test_long_logs_go_into_files_and_no_page_passes_five_megabytes(here):
    tests = [failed(f"test_{n}", output=f"<{word(n)}> & so on\n" * 1100) for n in range(300)]
    tests += [passed(f"quiet_{n}", output="<&>" * 5000) for n in range(100)]
    tests += [passed("soak", output="début\n" + "a line\n" * 20_000 + "the end")]
    tests += [passed("keywords", steps=[{"name": f"step {n}", "status": "passed"} for n in range(5000)])]
    testledger.build(write_run(here, 1, tests))
    pages = [*SITE.glob("runs/*.html"), *SITE.glob("reports/*.html")]
    assert max(page.stat().st_size for page in pages) < 5_000_000
    soak, keywords = sorted((path.read_text("utf-8-sig") for path in SITE.glob("files/*.txt")), key=len)
    assert soak == tests[-2]["output"]
    assert len(json.loads(keywords)["steps"]) == 5000
    assert sum(len(parse(page).xpath("//a[text()='Open the whole text']")) for page in pages) == 2
    assert broken_links(SITE) == []


def test_thousands_of_causes_make_few_run_pages(here):
    testledger.build(write_run(here, 1, [failed(f"test_{n}", f"no {word(n)}") for n in range(3000)]))
    assert len(list(SITE.glob("runs/*failures*"))) == 3


def test_kept_files_have_their_ending_unless_a_browser_would_run_it(here):
    def binary(name, media_type):
        return {"name": name, "media_type": media_type, "data": base64.b64encode(b"\0\1" + name.encode()).decode()}

    attachments = [binary("video", "video/webm"), binary("trace", "application/zip"), binary("dump.pcap", "")]
    attachments += [binary("page.html", "application/x-page"), binary("logo.svg", "image/svg+xml")]
    settings = Settings(attachments=AttachmentSettings(binaries=True))
    testledger.build(write_run(here, 1, [failed("a", attachments=attachments)]), settings=settings)
    assert sorted(path.suffix for path in SITE.glob("files/*")) == [".bin", ".bin", ".pcap", ".webm", ".zip"]
    page = parse(SITE / "runs/day-1.html")
    assert page.xpath("//video/@src")[0].endswith(".webm")
    saved_as = page.xpath("//div[@class='attachments']//@download")
    assert saved_as == ["video.webm", "trace.zip", "dump.pcap", "page.html", "logo.svg"]
    assert "npx playwright show-trace" in text_of(SITE / "runs/day-1.html")


def test_the_latest_run_of_each_tracked_stream_stays_whole(here):
    runs = [write_run(here, day, [passed("a")], branch="main", kind=kind) for day, kind in enumerate("aab")]
    runs += [write_run(here, day, [passed("a")], branch="topic", kind="a") for day in (3, 4)]
    testledger.build(runs, grouping="each", settings=Settings(full_runs=1))
    assert sorted(path.stem for path in SITE.glob("reports/*")) == ["day-1", "day-2", "day-4"]


def test_a_run_pruned_during_a_build_is_not_called_damaged(here, cli, monkeypatch):
    testledger.add([write_run(here, day, [passed("a")]) for day in (1, 2)], grouping="each")
    load, warnings = Archive.load_with_attachments, []

    def prune_first(*arguments):
        cli("prune", "--keep", "1")
        monkeypatch.setattr(Archive, "load_with_attachments", load)
        return load(*arguments)

    monkeypatch.setattr(Archive, "load_with_attachments", prune_first)
    monkeypatch.setattr(type(SILENT), "warn", lambda _, warning: warnings.append(warning))
    testledger.build()
    assert warnings == []
    assert "was pruned or changed while" in text_of(SITE / "runs/day-1.html")
