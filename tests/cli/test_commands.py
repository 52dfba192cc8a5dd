import json
import os
import subprocess
import sys

import pytest

from tests.builders import contents, failed, passed, write_run


def test_build_closes_with_the_verdict_the_id_and_the_page(cli, tmp_path):
    said = cli("build", write_run(tmp_path, 1, [failed("a"), passed("b")])).stdout.splitlines()
    assert said[-3].startswith("Feature bug: ")
    assert said[-2] == "Run day-1: 2 tests, 1 failed, 1 passed (pass rate 50%)"
    assert said[-1].startswith(f"Open {os.path.join('test-site', 'index.html')}")  # noqa: PTH118


def test_adding_twice_changes_nothing_and_says_so(cli, tmp_path):
    run = write_run(tmp_path, 1, [passed("a")])
    cli("add", run)
    before = contents(tmp_path)
    assert "already" in cli("add", run).stdout
    assert contents(tmp_path) == before


def test_runs_lists_the_newest_first_with_what_flags_and_variables_said(cli, tmp_path):
    cli("add", write_run(tmp_path, 1, [passed("a")]), "--kind", "unit", env={"TESTLEDGER_KIND": "e2e"})
    cli("add", write_run(tmp_path, 2, [failed("a")]), env={"TESTLEDGER_KIND": "e2e"})
    rows = [line.split() for line in cli("runs").stdout.splitlines()[1:]]
    assert [row[0] for row in rows] == ["day-2", "day-1"]
    assert {"feature_bug", "e2e"} < set(rows[0])
    assert {"passed", "unit"} < set(rows[1])
    assert [run["id"] for run in json.loads(cli("runs", "--json", "--limit", 1).stdout)] == ["day-2"]


def test_report_writes_text_formats_to_standard_output_without_ci_commands(cli, tmp_path):
    message = "##vso[task.complete]\n::error::boo"
    run = write_run(tmp_path, 1, [failed("a", message, output=message)])
    for format in ("md", "junit", "ctrf", "json"):
        done = cli("report", run, "--format", format)
        assert "##vso[" not in done.said
        assert "\n::" not in done.said
    assert json.loads(done.stdout)["tests"][0]["message"] == message


def test_report_takes_its_format_from_the_file_name(cli, tmp_path):
    cli("report", write_run(tmp_path, 1, [passed("a")]), "-o", "new/folder/run.json")
    assert json.loads((tmp_path / "new/folder/run.json").read_text())["verdict"] == "passed"


def test_several_runs_give_one_file_each(cli, tmp_path):
    runs = [write_run(tmp_path, day, [passed("a")]) for day in (1, 2)]
    cli("report", *runs, "--each", "-o", "mail")
    assert sorted(contents(tmp_path / "mail")) == ["day-1.html", "day-2.html"]
    assert "Name a folder" in cli("report", *runs, "--each", "-o", "one.html", expect=2).stderr


def test_a_stored_run_is_reported_in_full_by_its_build_number(cli, sample):
    done = cli("report", "--run", "412", "--archive", sample / "test-archive", "--format", "json")
    assert len(json.loads(done.stdout)["tests"]) > 100


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("build missing.xml", "missing.xml"),
        ("build", "test-archive"),
        ("report", "--run latest"),
        ("biuld", "Did you mean `testledger build`"),
        ("build --archiv x", "--archive"),
        ("report runs/0001.json -o runs/0001.json", "is also an input"),
        ("report runs/0001.json -o runs/0001.json/x.html", "runs/0001.json"),
        ("add runs --started yesterday", "ISO 8601"),
        ("add runs --each --one-run", "Pass one of them"),
        ("build runs --out runs/0001.json", "is a file"),
        ("build runs --out new --archive new/archive", "would hold the archive"),
        ("report runs --max-size -1", "max_size"),
        ("report runs --max-size inf", "max_size"),
        ("report runs --started 0001-01-01T00:00+05:00", "ISO 8601"),
        ("digest --since 2999-01-01", "has not begun"),
        ("build runs --min-pass-rate 90", "Add --check"),
        ("run --only-new -- true", "Add --check"),
        ("run --check --exit-zero -- true", "Pass one of them"),
        ("add runs --remote ftp://example.invalid/x", "A remote is a folder"),
    ],
)
def test_a_mistake_exits_2_with_a_remedy_and_changes_nothing(cli, tmp_path, arguments, told):
    write_run(tmp_path, 1, [passed("a")])
    before = contents(tmp_path)
    done = cli(*arguments.split(), expect=2)
    assert told in done.stderr.replace("\\", "/")
    assert "Traceback" not in done.said
    assert contents(tmp_path) == before


def test_text_from_results_cannot_steer_the_terminal(cli, tmp_path):
    run = write_run(
        tmp_path, 1, [failed("a", "\x1b]0;title\x07\x1b[2Jboom 報告")], branch="\x1b[2Jb", id="x\n::error::y"
    )
    narrow = {"PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"}
    said = cli("build", run, env=narrow).said + cli("runs").said
    assert "boom" in said
    assert "\x1b" not in said
    assert "\n::" not in said


def test_a_small_report_imports_no_heavy_library(cli, tmp_path):
    (tmp_path / "junit.xml").write_text('<testsuite><testcase name="a"><failure message="no"/></testcase></testsuite>')
    imports = cli("report", "junit.xml", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "jinja2" in imported
    assert not imported & {"arro3", "rich", "msal", "requests", "plotly", "markdown_it", "yaml", "filelock"}


SLOW_WORK = """
import time
from testledger.cli import terminal
terminal.SECONDS_BEFORE_A_BAR = terminal.SECONDS_BETWEEN_LINES = 0
print(sum(time.sleep(0.01) or item for item in terminal.Terminal().track(range(5), "Counting")))
"""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_in_a_terminal_and_plain_lines_elsewhere():
    command, env = [sys.executable, "-c", SLOW_WORK], {"TERM": "xterm", "PYTHONUTF8": "1"}
    piped = subprocess.run(command, capture_output=True, env=env, check=True)
    assert b"Counting: 4 of 5\n" in piped.stderr
    assert b"\x1b" not in piped.stderr
    screen, device = os.openpty()
    watched = subprocess.run(command, stdout=subprocess.PIPE, stderr=device, env=env, check=True)
    assert "━" in os.read(screen, 65536).decode(errors="replace")
    assert watched.stdout == piped.stdout == b"10\n"
    os.close(screen)
    os.close(device)
