import re
from datetime import UTC, datetime

import pytest

from testledger.delivery.github import publish
from testledger.history import judge_alone
from testledger.model import Run, RunInfo, Status, TestResult
from testledger.model.ids import assign_test_ids
from testledger.settings import Settings

MEBIBYTE = 1024**2
SOURCES = (
    "tests/test_cart.py",
    "shop/cart.py",
    "web/tests/pay,now.spec.ts",
    "api/src/test/java/shop/cart/TotalTest.java",
    "api/src/test/java/shop/tax/TotalTest.java",
    "api/src/main/java/shop/tax/Rates.java",
    "stock/count_test.go",
    "node_modules/kit/hidden.js",
)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    root = tmp_path / "shop"
    for name in (".git/HEAD", *SOURCES):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (tmp_path / "outside.py").touch()
    monkeypatch.chdir(root)
    return root


def failed(name="adds", **facts):
    return TestResult(name, Status.FAILED, **{"message": "wrong total"} | facts)


def published(workspace, *tests, crashed=None, folder=None, summary=lambda room: "# Failed", **environ):
    assign_test_ids(tests)
    run = Run(list(tests), RunInfo(id="a", started=datetime(2026, 12, 9, tzinfo=UTC), source_folder=folder), crashed)
    lines = []
    environ = {"GITHUB_WORKSPACE": str(workspace)} | environ
    publish(run, judge_alone(run, Settings()), summary, environ, lines.append)
    return lines


def test_nothing_happens_on_other_hosts(workspace, cli):
    (workspace / "junit.xml").write_text('<testsuite><testcase name="a"><failure/></testcase></testsuite>')
    host = {"GITHUB_ACTIONS": "false", "GITHUB_STEP_SUMMARY": "summary.md"}
    assert "::error" not in cli("check", "junit.xml", cwd=workspace, env=host, expect=1).said
    assert not (workspace / "summary.md").exists()


@pytest.mark.parametrize(
    ("facts", "place"),
    [
        ({"file": "tests/test_cart.py", "line": 4}, "file=tests/test_cart.py,line=4,"),
        ({"file": ".\\tests\\test_cart.py"}, "file=tests/test_cart.py,"),
        (
            {"file": "tests/test_cart.py", "line": 4, "trace": "shop/cart.py:30: in add\ntests/test_cart.py:9: Error"},
            "file=tests/test_cart.py,line=9,",
        ),
        (
            {"suite": "tests.test_cart", "trace": "\x1b[1m\x1b[31mtests/test_cart.py\x1b[0m:9: AssertionError"},
            "file=tests/test_cart.py,line=9,",
        ),
        ({"trace": 'File "/app/shop/cart.py", line 30, in add'}, "file=shop/cart.py,line=30,"),
        ({"file": "C:\\a\\shop\\tests\\test_cart.py", "line": 2}, "file=tests/test_cart.py,line=2,"),
        ({"file": "pay,now.spec.ts", "line": 7}, "file=web/tests/pay%2Cnow.spec.ts,line=7,"),
        (
            {
                "suite": "shop.tax.TotalTest",
                "trace": "\tat org.junit.Assert.fail(Assert.java:89)\n\tat shop.tax.Rates.of(Rates.java:5)\n"
                "\tat shop.tax.TotalTest.adds(TotalTest.java:21)",
            },
            "file=api/src/test/java/shop/tax/TotalTest.java,line=21,",
        ),
        ({"message": "count_test.go:12: got 3"}, "file=stock/count_test.go,line=12,"),
        ({"file": "TotalTest.java", "line": 3}, ""),
        ({"file": "../outside.py", "line": 3}, ""),
        ({"file": "hidden.js"}, ""),
        ({"file": "/lib/other/cart.py"}, ""),
        ({"file": "a\0" + "b" * 5000}, ""),
    ],
)
def test_an_annotation_is_on_the_repositorys_file_or_on_none(workspace, facts, place):
    [line] = published(workspace, failed(**facts))
    assert line.startswith(f"::error {place}title=")


def test_paths_are_from_the_repositorys_root_whatever_the_working_folder(workspace, monkeypatch):
    monkeypatch.chdir(workspace / "api/src/test/java/shop/cart")
    lines = published(workspace, failed(file="TotalTest.java"), failed("b", file=str(workspace / "shop/cart.py")))
    assert [re.search("file=(.*?),", line)[1] for line in lines] == [SOURCES[3], SOURCES[1]]


def test_without_a_checkout_a_relative_path_is_trusted(tmp_path):
    lines = published(tmp_path, failed(file="tests/test_tax.py", line=3), failed("b", file="/app/test_tax.py"))
    assert lines[0].startswith("::error file=tests/test_tax.py,line=3,")
    assert lines[1].startswith("::error title=")


@pytest.mark.parametrize("checked_out", [True, False])
@pytest.mark.parametrize("file", ["e2e/pay.spec.js", "web/e2e/pay.spec.js", "../web/e2e/pay.spec.js"])
def test_the_package_folder_of_a_monorepo_is_kept(tmp_path, monkeypatch, checked_out, file):
    monkeypatch.chdir(tmp_path)
    for name in (".git/HEAD", "e2e/pay.spec.js", "web/e2e/pay.spec.js", "admin/e2e/pay.spec.js") * checked_out:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    [line] = published(tmp_path, failed(file=file, line=3), folder="web")
    assert line.startswith("::error file=web/e2e/pay.spec.js,line=3,")


def test_the_source_folder_decides_between_files_of_one_name_but_invents_none(workspace):
    tests = failed(file="TotalTest.java"), failed("b", file="e2e/gone.spec.js")
    lines = published(workspace, *tests, folder="api/src/test/java/shop/tax")
    assert [line.partition("title=")[0] for line in lines] == [f"::error file={SOURCES[4]},", "::error "]


def test_text_from_results_stays_inside_its_annotation(workspace):
    message = "50%0A off\r\n::add-mask::x\n##[group]y\x1b[31m\u2028z" + "!" * 5000
    [line] = published(workspace, failed("a,file=b::c\n::stop-commands::d", message=message))
    properties, data = line.removeprefix("::error ").split("::", 1)
    assert properties == "title=a%2Cfile=b%3A%3Ac %3A%3Astop-commands%3A%3Ad"
    assert data.startswith("50%250A off%0A")
    assert not re.search(r"[\r\n\x1b\u2028]|##\[|%0A::", line)
    assert len(line) < 1200


def test_ten_errors_at_most_and_every_cause_before_a_second_of_any(workspace):
    outage = [failed(f"many {number}", message="assert cart is empty") for number in range(40)]
    lines = published(workspace, *outage, failed("lone", message="KeyError: tax"), crashed="It was killed.")
    assert lines[0] == "::error title=The test run crashed::It was killed."
    assert lines[2] == "::error title=lone::KeyError: tax"
    assert lines[10:] == ["::notice::Not annotated: 32 more failing tests. See the job summary."]


def test_only_failures_are_annotated(workspace):
    others = [TestResult(status, status, message="why") for status in ("skipped", "unverifiable", "not_run")]
    assert published(workspace, TestResult("retried", Status.PASSED, flaky=True), *others) == []


@pytest.mark.parametrize("earlier", [b"", b"| open | table |", b"x" * (MEBIBYTE - 5000)], ids=len)
def test_the_summary_is_appended_and_fills_no_more_than_is_left(workspace, earlier):
    file = workspace / "summary.md"
    file.write_bytes(earlier)
    assert published(workspace, summary=lambda room: "é" * (room // 2), GITHUB_STEP_SUMMARY=str(file)) == []
    content = file.read_bytes()
    assert content.startswith((earlier and earlier + b"\n\n") + "é".encode())
    assert MEBIBYTE - 2 < len(content) <= MEBIBYTE


def test_a_full_or_unwritable_summary_is_a_warning_and_annotations_still_come(workspace):
    file = workspace / "summary.md"
    file.write_bytes(b"x" * (MEBIBYTE - 10))
    for name, problem in ((file, "is full"), (workspace / "no" / "file", "could not be written")):
        warning, annotation = published(workspace, failed(), GITHUB_STEP_SUMMARY=str(name))
        assert warning.startswith("::warning::")
        assert problem in warning
        assert annotation.startswith("::error")
    assert file.stat().st_size == MEBIBYTE - 10
