"""The recipes of docs/ci.md, taken from the page itself, and the GitHub Action that they use."""

import json
import os
import re
import shutil
import subprocess
from contextlib import chdir

import click
import pytest
import yaml

import testledger
from testledger.cli import COMMANDS
from testledger.cli import testledger as command_group
from tests.builders import ROOT, contents
from tests.ci.fake_actions import ACTION, ACTION_FOLDER, PYTEST, Workflow, write_script
from tests.ci.jobs import commit, git

PAGE = (ROOT / "docs/ci.md").read_text(encoding="utf-8")
needs_a_shell = pytest.mark.skipif(os.name == "nt" or not shutil.which("git"), reason="The recipes need bash and git.")


def recipes(host):
    return re.findall(r"```\w+\n(.*?)```", re.search(rf"### {host}\n(.*?)(?:\n##|\Z)", PAGE, re.DOTALL)[1], re.DOTALL)


ONE_JOB, MATRIX, PAGES = (yaml.safe_load(text.replace("\non:", '\n"on":')) for text in recipes("GitHub Actions"))


@needs_a_shell
def test_the_github_recipe_saves_a_failed_build_and_tells_the_team(origin, chat):
    workflow = Workflow(origin, 1, FAILING="test")
    workflow.context["secrets.NOTIFY_URLS"] = chat.url()
    job = workflow.job("test", ONE_JOB["jobs"]["test"])
    assert job.failed
    assert "Quality gate failed." in job.log
    assert "::error title=" in job.log
    assert "wrong total" in job.summary
    assert chat.titles() == ["main is broken"]
    assert list(workflow.artifacts.glob("test-site-*/index.html"))
    assert ".parquet" in git(origin, "ls-tree", "-r", "test-history")
    assert {path.name for path in job.workspace.iterdir()} == {".git", ".gitignore", "results"}


@needs_a_shell
def test_the_github_matrix_ends_in_one_verdict_and_one_summary(origin):
    jobs = MATRIX["jobs"]
    parts = [{"suite": suite, "os": "linux", "shard": shard} for suite in ("unit", "e2e") for shard in (1, 2)]
    main = Workflow(origin, 1, FAILING="unit_2")
    for matrix in parts[:2]:
        job = main.job("test", jobs["test"], matrix)
        assert (job.failed, job.summary) == (False, ""), job.log
    assert "Refused by only-new" in main.job("verdict", jobs["verdict"]).log
    for attempt in (1, 2):
        pages = main.job("pages", PAGES["pages"], attempt=attempt)
        assert not pages.failed, pages.log

    saved = contents(origin)
    request = Workflow(origin, 2, pull_request=7, FAILING="_2")
    for matrix in parts:
        request.job("test", jobs["test"], matrix)
    verdict = request.job("verdict", jobs["verdict"])
    assert verdict.failed
    assert "1 new failure: test_tests_e2e_2" in verdict.log
    assert verdict.summary.count("Quality gate failed.") == 1
    request.job("test", jobs["test"], parts[3], attempt=2, FAILING="none")
    verdict = request.job("verdict", jobs["verdict"], attempt=2)
    assert not verdict.failed, verdict.log
    assert "1 old failure let through: test_tests_unit_2" in verdict.log
    assert all(text in verdict.summary for text in ("unit", "e2e", "Quality gate passed."))
    assert contents(origin) == saved

    request.context["needs.test.result"] = "failure"
    assert request.job("verdict", {"steps": jobs["verdict"]["steps"][-1:]}).failed


@needs_a_shell
def test_the_action_takes_its_inputs_as_text_and_keeps_secrets_from_the_tests(origin):
    label = "$(touch made) `touch made`; 'x'"
    inputs = {"run": "pytest", "kind": label, "token": "made-up-token", "notify-urls": "json://127.0.0.1/made-up"}
    steps = [{"uses": "actions/checkout@v7"}, {"uses": "./testledger", "with": inputs}]
    job = Workflow(origin, 1, pull_request=7, FAILING="none").job("test", {"steps": steps})
    assert not job.failed, job.log
    assert "made-up" not in (job.workspace / "results/environment").read_text()
    assert not (job.workspace / "made").exists()
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_the_github_recipes_and_the_action_pass_actionlint(tmp_path):
    if not (shutil.which("actionlint") and shutil.which("shellcheck")):
        assert not os.environ.get("CI"), "CI must have actionlint and shellcheck on PATH."
        pytest.skip("actionlint or shellcheck is not on PATH.")
    git(tmp_path, "init")
    shutil.copytree(ACTION_FOLDER, tmp_path / ".github/actions/testledger")
    # actionlint checks a workflow's steps and the inputs that it gives an action, but not the action's own steps.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    as_job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflows = [ONE_JOB, MATRIX | {"jobs": MATRIX["jobs"] | PAGES}]
    workflows.append({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": as_job}})
    (folder := tmp_path / ".github/workflows").mkdir()
    for number, workflow in enumerate(workflows):
        text = re.sub(r"example/testledger(\S+)@main", r".\1", yaml.safe_dump(workflow))
        (folder / f"{number}.yml").write_text(text)
    for command in (["actionlint"], ["shellcheck", ACTION_FOLDER / "steps.sh"]):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def commands_of(host, recipe):
    """The shell commands that call testledger."""
    if host == "Jenkins":
        lines = [line.replace("\\\n", "") for _, line in re.findall(r"sh ('''|')(.*?)\1", recipe, re.DOTALL)]
    elif host == "GitLab":
        lines = [*job.get("script", []) for job in yaml.safe_load(recipe).values()]
    else:
        lines = [step.get("bash", "") for job in yaml.safe_load(recipe)["jobs"] for step in job["steps"]]
    return [line for line in lines if line.startswith("testledger")]


HOSTS = {
    "GitLab": {"GITLAB_CI": "true", "CI_COMMIT_SHA": commit(1), "CI_PIPELINE_IID": "1", "CI_PIPELINE_ID": "91"},
    "Jenkins": {"JENKINS_HOME": "jenkins", "GIT_COMMIT": commit(1), "BUILD_NUMBER": "1", "BUILD_TAG": "shop-1"},
    "Azure Pipelines": {"TF_BUILD": "True", "BUILD_SOURCEVERSION": commit(1), "BUILD_BUILDID": "1"},
}


@pytest.fixture
def run_line(jobs, monkeypatch, host):
    """The shell splits the line, and the command runs in this process, with a folder in place of its remote."""
    write_script(jobs.root / "bin/pytest", PYTEST)
    monkeypatch.setenv("PATH", str(jobs.root / "bin"), prepend=os.pathsep)

    def run_line(line, folder, **variables):
        for name, value in (HOSTS[host] | variables).items():
            monkeypatch.setenv(name, value)
        line = re.sub(r"--remote \S+", f"--remote {jobs.settings['remote']}", line)
        script = f'testledger() {{ printf "%s\\0" "$@"; }}; {line}'
        arguments = subprocess.check_output(["bash", "-euc", script], text=True).split("\0")[:-1]
        with chdir(folder), pytest.raises(SystemExit) as stopped:
            command_group.main(arguments)
        return stopped.value.code

    return run_line


@needs_a_shell
@pytest.mark.parametrize("host", HOSTS)
def test_the_other_hosts_recipes_save_and_gate_a_failed_build(jobs, host, run_line):
    folder = jobs.folder()
    assert [run_line(line, folder, FAILING="test") for line in commands_of(host, recipes(host)[0])] == [0, 1]
    assert json.loads((folder / "test-site/data/runs.json").read_text())[0]["verdict"] == "feature_bug"
    assert jobs.saved() == ["1"]


@needs_a_shell
@pytest.mark.parametrize("host", HOSTS)
def test_the_other_hosts_matrices_end_in_one_verdict(jobs, host, run_line, capfd):
    part, verdict = commands_of(host, recipes(host)[1])
    last = jobs.folder()
    for suite, shard in (("unit", "1"), ("unit", "2"), ("e2e", "1"), ("e2e", "2")):
        variables = {"SUITE": suite, "SHARD": shard, "SHARDS": "2", "DATABASE": "mysql", "AGENT": "linux"}
        folder = jobs.folder()
        assert run_line(part, folder, FAILING="unit_2", **variables) == 0
        shutil.copytree(folder / "test-archive", last / "test-archive", dirs_exist_ok=True)
    capfd.readouterr()
    assert run_line(verdict, last) == 1
    assert re.findall(r"Refused by (.*)", capfd.readouterr().out) == ["no-failures: 1 test failed: test_tests_unit_2."]
    runs = jobs.call(testledger.runs, jobs.folder())
    assert sorted((run.stream.kind, run.totals.total) for run in runs) == [("e2e", 2), ("unit", 2)]


@pytest.mark.parametrize("page", ["ci.md", "notifications.md", "sharepoint.md"])
def test_the_pages_use_only_flags_that_exist(page):
    text = (ROOT / "docs" / page).read_text()
    commands = re.findall(rf"testledger ({'|'.join(COMMANDS)}) (.*?)(?: -- |`|$)", text, re.MULTILINE)
    assert commands
    for name, arguments in commands:
        command = command_group.get_command(click.Context(command_group), name)
        assert set(re.findall(r"--[a-z-]+", arguments)) <= {flag for option in command.params for flag in option.opts}
