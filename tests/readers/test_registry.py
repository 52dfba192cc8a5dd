import json
import subprocess
import sys

import pytest

from testledger.errors import LedgerError
from testledger.limits import MAX_FILE_BYTES, MAX_TESTS_PER_RUN
from testledger.readers import read_file
from tests.readers.markup import FIXTURES, read, suite

REPORT = suite('<testcase name="a"/>')


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("blank.xml", " \n"),
        ("coverage.xml", '<?xml version="1.0"?><coverage><class name="testsuite"/></coverage>'),
        ("phpunit.xml", '<phpunit>\n<testsuites>\n<testsuite name="a"/></testsuites></phpunit>'),
        ("arm.xml", '<robot name="arm"><link/></robot>'),
        ("bin.xml", '<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.1.0"><id>bin</id></assembly>'),
        ("test_a.py", f'EXAMPLE = """\n{REPORT}\n"""'),
        ("README.md", f"```\n{REPORT}\n```\nTAP version 13\n1..1\nok 1"),
        ("make-report", f"#!/bin/sh\ncat <<END\n{REPORT}\nEND"),
        ("build.log", 'wrote <testsuite name="a"> to disk\n<testsuite name="b">\nok\nok  \tshop/cart\t0.1s'),
        ("health.txt", "ok"),
        ("package.json", json.dumps({"name": "a", "example": f'<?xml version="1.0"?>{REPORT}'})),
        ("image.png", b"\x89PNG\r\n\x1a\n\0\0\0"),
        ("a.out", b"\x7fELF\0\0\n1..1\nok 1\n"),
    ],
)
def test_unrelated_files_are_passed_over(name, content):
    assert read(content, name) is None


@pytest.mark.parametrize("name", ["results.json", "results.bin", "results"])
def test_the_content_decides_not_the_suffix(name):
    assert read(REPORT, name).formats == ("junit",)


def test_cut_off_json_keeps_what_was_readable():
    run = read('{"format": "testledger-run", "version": 1, "tests": [{"name": "a", "status": "passed"}, {"na', "a.json")
    assert ([test.name for test in run.tests], run.crashed) == (
        ["a"],
        "a.json is cut off: the runner stopped while writing it.",
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [("report.json", '{"sta'), ("TEST-a.xml", "<?xml "), ("a.xml", "<testsui"), ("TestResult.xml", "<?xml ?><!")],
)
def test_a_result_file_too_short_to_recognise_is_still_a_crash(name, content):
    assert "cut off" in read(content, name).crashed


@pytest.mark.parametrize(
    "content",
    [
        "<testsuite>" * 150 + '<testcase name="a"/>' + "</testsuite>" * 150,
        "<testsuite>" + "<a>" * 5000 + "</a>" * 5000 + "</testsuite>",
        "TAP version 14\n" + "".join(" " * depth + "ok\n" for depth in range(200)),
    ],
    ids=["suites", "elements", "subtests"],
)
def test_deep_nesting_is_refused(content):
    with pytest.raises(LedgerError, match=r"results\.xml is nested more than 100"):
        read(content)


def test_too_many_tests_are_refused_before_they_are_read():
    with pytest.raises(LedgerError, match="more than 2,000,000 tests"):
        read(suite("<testcase/>" * (MAX_TESTS_PER_RUN + 1)))


def test_a_huge_result_file_is_refused_and_a_huge_video_passed_over(tmp_path):
    for name in ("a.xml", "a.mp4"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(MAX_FILE_BYTES + 1)
    assert read_file(tmp_path / "a.mp4", "a.mp4") is None
    with pytest.raises(LedgerError, match=r"a\.xml is larger than"):
        read_file(tmp_path / "a.xml", "a.xml")


def test_a_file_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(LedgerError, match=r"gone\.xml cannot be read"):
        read_file(tmp_path / "gone.xml", "gone.xml")


def test_junit_loads_no_other_reader():
    script = (
        "import sys, pathlib, testledger.readers as r; r.read_file(pathlib.Path(sys.argv[1]), ''); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, FIXTURES / "junit.xml"], text=True).split()
    assert "testledger.readers.junit" in loaded
    assert not {f"testledger.readers.{name}" for name in ("parsing.json", "tap", "trx", "parsing.xml_repair")} & set(
        loaded
    )


def test_the_command_reports_a_cut_off_file_as_crashed(cli, tmp_path):
    (tmp_path / "a.xml").write_text(REPORT.removesuffix("</testsuite>"))
    cli("report", "a.xml", "--format", "json", "-o", "out.json")
    report = json.loads((tmp_path / "out.json").read_text("utf-8"))
    assert (report["verdict"], report["totals"]["passed"]) == ("crashed", 1)


def test_a_recognised_file_of_the_wrong_shape_is_refused_without_quoting_it():
    with pytest.raises(LedgerError, match=r"a\.json") as refusal:
        read('{"format": "testledger-run", "version": 1, "tests": "private words"}', "a.json")
    assert "private words" not in str(refusal.value)
