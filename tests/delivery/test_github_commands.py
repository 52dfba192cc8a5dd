"""Real commands on a host that reads their output, as each host's documentation says it does."""

import json
import re

import pytest

COMMANDS = (
    "::stop-commands::a",
    "  ::add-mask::b",
    "##[error]c",
    "##vso[task.complete result=Succeeded]d",
    "##teamcity[buildStatus status='SUCCESS']",
    "\x1b[0Ksection_start:1:e\r\x1b[0K",
    "--- group",
    "+++ group",
    "^^^ +++",
    "#\x1b[0m#[error]f",
    "###[error]g",
)
# GitLab's sections need an escape character.
OBEYED = re.compile(r"^\s*::|##(vso|teamcity)?\[|^(---|\+\+\+|~~~|\^\^\^) |\x1b")


def obeyed(output):
    return [line for line in re.split(r"[\r\n]", output) if OBEYED.search(line)]


@pytest.fixture
def results(tmp_path):
    text = "\n".join(("first", *COMMANDS)) + "\r".join(("", *COMMANDS))
    tests = [{"name": name, "suite": name, "status": "failed", "message": f"{name}\n{text}"} for name in COMMANDS]
    run = {"format": "testledger-run", "version": 1, "id": COMMANDS[3], "branch": COMMANDS[2], "crashed": text}
    (tmp_path / "results.json").write_text(json.dumps(run | {"tests": tests, "notices": [text]}))
    return "results.json"


def test_text_from_results_issues_no_command_on_any_host(cli, results):
    said = cli("build", results, "--check", "--verbose", expect=1).said + cli("runs").said
    for format in ("md", "json", "junit", "html", "eml"):
        said += cli("report", results, "--format", format, "-o", "-").said
    assert "teamcity" in said
    assert obeyed(said) == []


def test_on_github_the_only_commands_are_our_annotations(cli, results, tmp_path):
    host = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    commands = obeyed(cli("check", results, env=host, expect=1).said)
    assert [re.match(r"::(\w+)", line)[1] for line in commands] == ["error"] * 10 + ["notice"]
    assert obeyed("\n".join(line.split("::", 2)[2].replace("%0A", "\n") for line in commands)) == []
    assert "Crashed" in (tmp_path / "summary.md").read_text(encoding="utf-8")


def test_annotations_and_the_summary_are_masked(cli, tmp_path):
    (tmp_path / "test_login.py").touch()
    (tmp_path / "junit.xml").write_text(
        '<testsuite><testcase classname="test_login" name="signs_in">'
        '<failure message="refused with password=Tr0ub4dor-77">test_login.py:8: AssertionError</failure>'
        "</testcase></testsuite>"
    )
    done = cli("build", "junit.xml", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md"})
    assert "::error file=test_login.py,line=8,title=test_login%3A%3Asigns_in::refused with password=" in done.stdout
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert "refused with" in summary
    assert "Tr0ub4dor" not in done.said + summary
