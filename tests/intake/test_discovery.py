import json
import os
import stat
import tempfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from testledger import limits
from testledger.errors import LedgerError
from tests.intake.making import NOON, Heard, allure_result, names, native, one, runs, suite, write, zipped


def test_a_project_tree_gives_its_own_results_only():
    write("api/target/TEST-a.xml", suite("a"))
    write("web/deep/er/results", suite("b"))
    write("pom.xml", "<project/>")
    write("empty.json")
    write("tests/data/empty.xml")
    write("tests/data/broken.zip", "PK")
    write("docs/example.md", suite("quoted"))
    for folder in ("node_modules/x", ".git", "env", "old-archive", "old-site", "__MACOSX"):
        write(f"{folder}/junit.xml", suite(folder))
    write("env/pyvenv.cfg")
    write("old-archive/testledger-archive.json", "{}")
    write("old-site/testledger-site.json", "{}")
    run = one(".")
    assert (names(run), run.crashed) == (["a", "b"], None)
    assert names(one("**/*.xml")) == ["a"]
    with pytest.raises(LedgerError, match="old-archive is a testledger archive"):
        one("old-archive")


def test_our_own_report_is_passed_over_beside_a_runners_files():
    write("junit.xml", suite("today"))
    write("out/old.json", json.dumps({"format": "testledger-run", "id_from": "content", **native({"name": "old"})}))
    heard = Heard()
    assert names(one(".", progress=heard)) == ["today"]
    assert "out/old.json" in heard.lines[0]
    assert names(one("out")) == ["old"]
    assert names(one(".", "out/old.json")) == ["old", "today"]


def test_what_is_reached_twice_counts_once_and_links_do_not_lead_out():
    write("r/a.xml", suite("a"))
    write("../outside/b.xml", suite("b"))
    Path("r/again.xml").symlink_to("a.xml")
    Path("r/loop").symlink_to(".")
    Path("r/knot").symlink_to("knot")
    Path("r/out").symlink_to("../../outside")
    Path("r/out.xml").symlink_to("../../outside/b.xml")
    assert names(one("r", "./r/a.xml", "r/**/*.xml", Path("r").resolve())) == ["a"]
    assert names(one("r/out")) == ["b"]


@pytest.mark.parametrize("spelling", ["r", "r/**/*.xml", "r/*/*.xml"])
def test_a_link_that_hides_results_crashes_the_run_unless_they_are_named_too(spelling):
    write("r/api/a.xml", suite("a"))
    write("../shots/a.png")
    Path("r/pictures").symlink_to("../../shots")
    assert one(spelling).crashed is None
    write("../outside/b.xml", suite("b"))
    Path("r/e2e").symlink_to("../../outside")
    assert "r/e2e is a link" in one(spelling).crashed
    run = one(spelling, "../outside")
    assert (names(run), run.crashed) == (["a", "b"], None)


def test_a_link_to_a_missing_result_file_crashes_the_run():
    write("r/a.xml", suite("a"))
    Path("r/b.xml").symlink_to("gone.xml")
    assert "r/b.xml is a link to something that is missing" in one("r").crashed


@pytest.mark.parametrize("spelling", ["r", "r/**/*.xml", "r/*/*.xml"])
def test_an_unreadable_subfolder_crashes_the_run(spelling, monkeypatch):
    write("r/api/a.xml", suite("a"))
    write("r/e2e/b.xml", suite("b!"))
    scandir = os.scandir

    def refusing(folder):  # Permissions would not stop root.
        if Path(folder).name == "e2e":
            raise PermissionError
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    assert "r/e2e may not be read" in one(spelling).crashed


def test_a_back_fill_with_a_stray_file_stores_nothing(cli, tmp_path):
    for name in "123":
        write(tmp_path / f"{name}.xml", suite(name))
    write(tmp_path / "z.xml", "<coverage/>")
    assert "z.xml is a coverage report" in cli("add", "--each", "1.xml", "2.xml", "3.xml", "z.xml", expect=2).stderr
    assert not (tmp_path / "test-archive").exists()


def test_globs_and_paths_as_windows_users_type_them():
    write("m/one/reports/a.xml", suite("a"))
    write("m/two/reports/b.xml", suite("b"))
    write("m/two/reports/pom.xml", "<project/>")
    write("odd [1]/c.xml", suite("c"))
    assert names(one("m/*/reports/*.xml")) == names(one("m\\**\\?.xml")) == ["a", "b"]
    assert names(one("m\\one\\reports\\a.xml", "odd [1]/c.xml")) == ["a", "c"]


@pytest.mark.parametrize(
    ("given", "content", "said"),
    [
        ("gone.xml", None, "gone.xml does not exist"),
        ("gone/*.xml", None, r"No file matches gone/\*.xml"),
        ("", None, "empty text"),
        ("c.xml", '<?xml version="1.0"?><coverage line-rate="1"/>', "c.xml is a coverage report"),
        ("j.xml", '<!DOCTYPE report PUBLIC "-//JACOCO//DTD" "r.dtd"><report name="a"/>', "j.xml is a coverage report"),
        ("lcov.info", "TN:\nSF:a.js\n", "lcov.info is a coverage report"),
        ("r.html", "<!DOCTYPE html><html></html>", "r.html is a web page"),
        ("r.tgz", b"\x1f\x8b\x08\0\0", "r.tgz is a gzip"),
        ("notes.txt", "hello", "notes.txt holds no test results"),
    ],
)
def test_a_bad_input_is_refused_by_name(given, content, said):
    write("good/run.json", {"branch": "main"})
    write("good/junit.xml", suite("a"))
    if content:
        write(given, content)
    with pytest.raises(LedgerError, match=said):
        runs("good", given)


def test_a_folder_without_results_is_refused():
    write("r/run.json", {"branch": "main"})
    write("r/notes.txt", "hello")
    with pytest.raises(LedgerError, match="No test results were found in r"):
        runs("r")


@pytest.mark.parametrize("content", ["", " \n", "\0" * 50, '<?xml version="1.0"?>\n<tes', '{"stats": {"sui'])
def test_a_file_that_the_runner_did_not_finish_crashes_the_run(content):
    write("r/good.xml", suite("a"))
    write("r/x.xml", content)
    for inputs in (["r"], ["r", "r/x.xml"], ["r/*.xml"]):
        run = one(*inputs)
        assert "x.xml" in run.crashed
        assert names(run) == ["a"]


@pytest.mark.parametrize("content", ["", '{"total": {"lin'])
@pytest.mark.parametrize("name", ["coverage.xml", "coverage/tmp.json", "eslint.json", "body.json", "server.log"])
def test_other_output_is_harmless_even_if_unfinished(name, content):
    write("r/good.xml", suite("a", out="[[ATTACHMENT|body.json]]"))
    write(f"r/{name}", content)
    assert one("r").crashed is None


@pytest.mark.parametrize(
    ("name", "crashes"),
    [
        *[(name, True) for name in ("results.json", "results-2.xml", "jest-report_shard3.json", ".report.json")],
        *[(name, True) for name in ("output.xml", "cucumber.json", "mochawesome_001.json", "test-results.json")],
        *[(name, False) for name in ("search_results.json", "sales-report.xml", "output.json", "results.txt")],
        *[(name, True) for name in ("out/unit.xml", "other/good.xml", "test-results/e2e.json", "junit.xml.gz")],
        (f"report-{'1' * 60}.log", False),  # Would never end if the digits could be split into shard numbers.
    ],
)
def test_in_a_checkout_an_empty_file_counts_only_by_its_name_or_place(name, crashes):
    write("r/package.json", "{}")
    write("r/out/good.xml", suite("a"))
    write(f"r/{name}")
    assert bool(one("r").crashed) is crashes


def test_naming_part_of_a_run_folder_or_an_allure_folder():
    write("r/run.json", {"branch": "dev"})
    write("r/a.xml", suite("a"))
    write("r/b.xml", suite("b"))
    assert names(one("r/run.json")) == names(one("r/a.xml", "r/b.xml", "r/run.json")) == ["a", "b"]
    assert (names(one("r/a.xml")), one("r/a.xml").info.branch) == (["a"], "dev")
    write("x/y/allure/1-result.json", allure_result("one"))
    write("x/y/allure/2-result.json", allure_result("two"))
    write("x/y/allure/3-attachment.xml", suite("attached"))
    for spelling in ("x", "x/y/allure/1-result.json", "x/y/allure/*"):
        assert names(one(spelling)) == ["one", "two"]


def test_a_run_json_that_holds_results_is_a_result_file():
    write("r/run.json", native({"name": "a"}))
    assert names(one("r")) == names(one("r/run.json")) == ["a"]


def test_zips_as_ci_hosts_deliver_them():
    inner = zipped({"reports\\unit\\b.xml": suite("b"), "reports\\": ""})
    trace = zipped({"test.trace": "", "resources/body.xml": suite("traced")})
    entries = {"a.xml": suite("a"), "__MACOSX/._a.xml": suite("fork"), "shard.zip": inner, "trace.zip": trace}
    write("artifact", zipped(entries | {"TEST-c.xml": ""}))
    run = one("artifact")
    assert names(run) == ["a", "b"]
    assert run.crashed.startswith("artifact/TEST-c.xml is empty")


def test_no_zip_entry_leaves_the_scratch_folder_which_is_removed(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    outside = write("../outside.xml", suite("outside")).resolve()
    link = zipfile.ZipInfo("link.xml")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    write("a.zip", zipped({"../../../up.xml": suite("up"), f"{tmp_path}/root.xml": suite("root"), link: str(outside)}))
    assert names(one("a.zip")) == ["root", "up"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "outside.xml", "project", "scratch"]


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [
        ("MAX_UNPACKED_ZIP_BYTES", 5000, "unpacks to more"),
        ("MAX_ZIP_ENTRIES", 2, "entries"),
        ("MAX_NESTING", 2, "nested"),
    ],
)
def test_limits_hold_across_nested_zips(monkeypatch, limit, value, said):
    monkeypatch.setattr(limits, limit, value)
    write("a.zip", zipped({"b.zip": zipped({"c.zip": zipped({"a.xml": suite("a") + " " * 5000})})}))
    with pytest.raises(LedgerError, match=said):
        one("a.zip")


def test_too_many_tests_across_files_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TESTS_PER_RUN", 3)
    write("a.xml", suite("a", "b"))
    write("b.xml", suite("c", "d"))
    with pytest.raises(LedgerError, match="more than 3 tests"):
        one(".")


def test_a_cut_off_zip_crashes_the_run_and_loses_no_other_result():
    write("r/a.xml", suite("a"))
    write("r/trace.zip", "PK")
    assert one("r").crashed is None
    write("r/e2e.zip", zipped({"b.xml": suite("b")})[:-30])
    for run in (one("r"), one("r/a.xml", "r/e2e.zip")):
        assert (names(run), "r/e2e.zip is cut off" in run.crashed) == (["a"], True)


@pytest.mark.parametrize("name", ["downloads/unit.xml", "video-service.xml", "discovery.xml", "trace-export.xml"])
def test_an_empty_file_is_not_excused_by_a_word_in_its_name(name):
    write("r/a.xml", suite("a"))
    write(f"r/{name}")
    assert name in one("r").crashed


@pytest.mark.parametrize("member", ["test.trace", "logs/trace.trace"])
def test_a_zip_of_results_may_hold_a_trace(member):
    write("a.zip", zipped({member: "x", "e2e.xml": suite("b")}))
    assert names(one("a.zip")) == ["b"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_damaged_zip_never_gives_a_traceback_or_hides_a_failure(data):
    content = bytearray(zipped({zipfile.ZipInfo("junit.xml"): suite("a", "b!", at=NOON)}))
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    write("a.zip", bytes(content))
    try:
        run = one("a.zip")
    except LedgerError as error:
        assert "a.zip" in str(error)
    else:
        assert run.crashed or [test.status for test in run.tests] == ["passed", "failed"]


def test_standard_input(cli):
    done = cli("report", "-", "--format", "json", stdin="1..2\nok 1 - a\nnot ok 2 - b\n")
    assert json.loads(done.stdout)["totals"]["failed"] == 1
    assert "standard input is empty" in json.loads(cli("report", "-", "--format", "json", stdin="").stdout)["crashed"]
