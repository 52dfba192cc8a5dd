"""Odd places to write to, odd ways to be stopped, and what must hold all the same."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import testledger
from testledger import Labels, LedgerError
from tests.builders import contents, failed, passed, write_run
from tests.conftest import PLAIN_ENVIRONMENT

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes and signals")
TOKEN = "ghp" + "_" + "a1B2c3" * 6


def started(folder, *arguments, **streams):
    command = [sys.executable, "-m", "testledger", *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, env=PLAIN_ENVIRONMENT, stderr=subprocess.PIPE, **streams)


@pytest.mark.parametrize("arguments", [[TOKEN], ["report", "--format", TOKEN], ["runs", "--config", TOKEN]])
def test_a_secret_typed_in_the_wrong_place_is_not_repeated(cli, arguments):
    said = cli(*arguments, expect=2).said
    assert "[masked]" in said
    assert TOKEN not in said


@pytest.mark.parametrize("given", ["runs", "runs/*.json", "."])
def test_a_report_never_replaces_results_but_does_replace_a_report(here, given):
    results = write_run(here, 1, [passed("a")])
    before = contents(here)
    with pytest.raises(LedgerError, match="also an input"):
        testledger.report(given, output=results)
    assert contents(here) == before
    for name in ("report.json", "report.md", "report.html") * 2:
        testledger.report(given, output=f"runs/{name}")


def test_a_report_never_replaces_a_file_of_the_archive(here):
    testledger.add(write_run(here, 1, [passed("a")]))
    for file in Path("test-archive").glob("**/*.json"):
        with pytest.raises(LedgerError, match="would be lost"):
            testledger.report(run="latest", output=file)
    assert testledger.verify().damaged == []


@posix_only
def test_links_and_pipes_are_written_to_and_stay_what_they_are(here):
    results = write_run(here, 1, [passed("a")])
    Path("link.json").symlink_to("real.json")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for output in ("link.json", "pipe"):
        testledger.report(results, output=output, format="json")
    assert os.read(reader, 65536) == Path("real.json").read_bytes()
    assert Path("link.json").is_symlink()
    assert Path("pipe").is_fifo()
    os.close(reader)


def test_a_digest_goes_into_a_new_folder_however_early_its_period_begins(here):
    testledger.add(write_run(here, 1, [passed("a")]))
    assert testledger.digest("0001-01-01", output="new/").path == Path("new/test-digest.html")


def test_the_api_raises_its_own_error(here):
    results = write_run(here, 1, [passed("a")])
    with pytest.raises(LedgerError, match="A file stands where a folder is needed"):
        testledger.report(results, output=results / "report.html")
    with pytest.raises(LedgerError, match="Choose from html"):
        testledger.report(results, format="pdf")


@posix_only
@pytest.mark.parametrize(("test", "code"), [(passed("a"), 0), (failed("a"), 1)])
def test_a_closed_pipe_changes_no_exit_code(tmp_path, test, code):
    with started(tmp_path, "check", write_run(tmp_path, 1, [test]), stdout=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", code)


@posix_only
def test_ctrl_c_is_not_taken_for_the_gates_no(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with started(tmp_path, "check", "pipe") as process, (tmp_path / "pipe").open("wb"):
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert b"Interrupted" in process.stderr.read()


def test_latest_is_the_latest_of_the_kind_named(here):
    testledger.add(write_run(here, 1, [failed("a")], kind="e2e"))
    testledger.add(write_run(here, 2, [passed("a")], kind="unit"))
    assert testledger.check(run="latest")
    assert not testledger.check(run="latest", labels=Labels(kind="e2e"))
    with pytest.raises(LedgerError, match="has that kind"):
        testledger.check(run="latest", labels=Labels(kind="release"))


def test_an_earlier_run_never_passes_in_place_of_a_damaged_one(here):
    testledger.add([write_run(here, 1, [passed("a")]), write_run(here, 2, [failed("a")])], grouping="each")
    records = Path("test-archive/runs").glob("*/*.json")
    next(file for file in records if json.loads(file.read_text())["failed"]).write_text("{")
    with pytest.raises(LedgerError, match="may belong to this build"):
        testledger.check(run="latest")
    assert testledger.check(run="day-1")


def test_build_checks_every_run_that_it_added_even_if_they_share_an_id(cli, tmp_path):
    write_run(tmp_path, 1, [failed("a")], id="nightly")
    write_run(tmp_path, 2, [passed("b")], id="nightly")
    cli("build", "runs", "--each", "--check", expect=1)


def test_a_command_that_succeeds_without_results_does_not_pass_the_gate(here):
    testledger.add(write_run(here, 1, [passed("a")]))
    assert testledger.run([sys.executable, "-c", ""]).exit_code == 1
    assert not testledger.check(run="latest")


def test_an_archive_that_cannot_be_written_is_refused_before_the_tests_run(here, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_, **__: False)  # The suite may run as root.
    with pytest.raises(LedgerError, match="cannot be written"):
        testledger.run([sys.executable, "-c", "open('ran', 'w')"])
    assert not Path("ran").exists()


def test_a_title_is_masked(cli, tmp_path):
    page = cli("report", write_run(tmp_path, 1, [passed("a")]), "--title", f"Shop {TOKEN}", "-o", "-").stdout
    assert "Shop " in page
    assert TOKEN not in page


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        lambda: testledger.run([sys.executable, "-c", ""]),
        lambda: testledger.prune(keep=1),
        lambda: testledger.verify(),
        lambda: testledger.remask(),
        lambda: testledger.sync("copy"),
        lambda: testledger.runs(),
    ],
    ids=["run", "prune", "verify", "remask", "sync", "runs"],
)
def test_a_function_explains_an_error_of_the_operating_system(call, tmp_path, monkeypatch):
    (removed := tmp_path / "removed").mkdir()
    monkeypatch.chdir(removed)
    removed.rmdir()
    with pytest.raises(LedgerError, match="No such file or directory"):
        call()
