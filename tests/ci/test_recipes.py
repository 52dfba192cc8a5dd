"""The recipes of docs/ci.md, taken from the page itself."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest
import yaml

from testledger.cli import COMMANDS
from tests.conftest import PLAIN_ENVIRONMENT

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "ci.md").read_text(encoding="utf-8")
needs_a_shell = pytest.mark.skipif(os.name == "nt" or not shutil.which("git"), reason="The recipes need bash and git.")

# Stands for the project's own tests.
PYTEST = """#!/bin/sh
mkdir -p results
echo "<testsuite><testcase name='pays'>$FAILURE</testcase></testsuite>" > results/junit.xml
[ -z "$FAILURE" ]
"""
FAILING = {"FAILURE": "<failure message='wrong total'/>"}


def recipe(host):
    return re.search(rf"### {host}\n.*?```\w+\n(.*?)```", PAGE, re.DOTALL)[1]


class Job:
    def __init__(self, folder, **variables):
        self.folder = folder
        tools = folder.with_name(f"{folder.name}-tools")
        tools.mkdir()
        testledger = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m testledger "$@"\n'
        for name, script in {"pytest": PYTEST, "testledger": testledger, "sleep": "#!/bin/sh\n"}.items():
            (tools / name).write_text(script)
            (tools / name).chmod(0o755)
        folder.mkdir()
        isolated = {"HOME": str(tools), "GIT_CONFIG_NOSYSTEM": "1", "PATH": f"{tools}:{PLAIN_ENVIRONMENT['PATH']}"}
        self.environ = PLAIN_ENVIRONMENT | isolated | variables

    def sh(self, script, within=".", expect=0):
        done = subprocess.run(
            ["bash", "-e", "-c", script], cwd=self.folder / within, env=self.environ, capture_output=True, text=True
        )
        assert done.returncode == expect, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr


class GitHubJob(Job):
    def __init__(self, origin, number, **variables):
        job = yaml.safe_load(recipe("GitHub Actions"))["jobs"]["test"]
        self.steps = {step.get("name"): step for step in job["steps"]}
        super().__init__(origin.with_name(number), **job["env"] | {"TESTLEDGER_RUN_ID": number} | variables)
        self.sh(f"git clone --quiet --depth=1 {origin.as_uri()} .")

    def step(self, name, expect=0):
        return self.sh(self.steps[name]["run"], self.steps[name].get("working-directory", "."), expect)


@pytest.fixture
def origin(tmp_path):
    """A bare repository with the project's code and no history branch."""
    author = Job(tmp_path / "author", EMAIL="shop@example.invalid", GIT_AUTHOR_NAME="shop", GIT_COMMITTER_NAME="shop")
    author.sh(
        "git init -q --bare -b main ../origin.git && git init -q -b main && echo test-archive/ > .gitignore"
        " && git add . && git commit -q -m Start && git push -q ../origin.git main"
    )
    return tmp_path / "origin.git"


def verdicts_on_the_site(job):
    return {run["id"]: run["verdict"] for run in json.loads((job.folder / "test-site/data/runs.json").read_text())}


def sharded_workflow():
    """The GitHub recipe, changed as the page says."""
    workflow = yaml.safe_load(recipe("GitHub Actions").replace("\non:", '\n"on":'))
    job, changes = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE.split("With shards")[1], re.DOTALL)[:2])
    test = workflow["jobs"]["test"]
    steps = [new for old in test["steps"] for new in (changes["steps"] if old.get("name") == "Test" else [old])]
    workflow["jobs"] |= job | {"test": test | changes | {"env": test["env"] | changes["env"], "steps": steps}}
    return workflow


@needs_a_shell
def test_the_sharded_recipe_makes_one_run_and_misses_a_lost_shard(origin):
    jobs = sharded_workflow()["jobs"]
    job = GitHubJob(origin, "7", TESTLEDGER_CHECK_SHARDS=str(jobs["test"]["env"]["TESTLEDGER_CHECK_SHARDS"]))
    job.steps = {step.get("name"): step for step in jobs["test"]["steps"]}
    job.step("Fetch the history")
    for number, verdict in (("1", 1), ("2", 0)):
        shard = Job(origin.with_name(f"shard-{number}"), TESTLEDGER_RUN_ID="7", TESTLEDGER_SHARD=number)
        shard.sh(next(step["run"] for step in jobs["shard"]["steps"] if step.get("name") == "Test"))
        shutil.copytree(shard.folder / "test-archive", job.folder / "shards" / shard.folder.name)
        job.step("Gather")
        assert ("expected 2 shards" in job.step("Gate", expect=verdict)) == bool(verdict)


def test_the_github_recipes_pass_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        assert not os.environ.get("CI"), "CI must have actionlint on PATH."
        pytest.skip("actionlint is not on PATH.")
    (tmp_path / "tests.yml").write_text(recipe("GitHub Actions"))
    (tmp_path / "shards.yml").write_text(yaml.safe_dump(sharded_workflow()))
    done = subprocess.run(["actionlint", "tests.yml", "shards.yml"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@needs_a_shell
def test_racing_github_jobs_all_keep_their_runs_from_the_very_first_build(origin):
    first, second = GitHubJob(origin, "1-1"), GitHubJob(origin, "2-1", **FAILING)
    for job, outcome in ((first, 0), (second, 1)):
        job.step("Fetch the history")
        job.step("Test", expect=outcome)
    first.step("Save the history")
    assert "rejected" in second.step("Save the history")

    third, fourth = GitHubJob(origin, "3-1"), GitHubJob(origin, "4-1")
    for job in (third, fourth):
        job.step("Fetch the history")
        job.step("Test")
    third.step("Build the site")
    with ThreadPoolExecutor() as pool:
        assert "rejected" in "".join(pool.map(lambda job: job.step("Save the history"), (third, fourth)))
    # The gate is about the job's own run, although its archive now holds others.
    first.step("Gate")
    assert "no-failures" in second.step("Gate", expect=1)

    later = GitHubJob(origin, "5-1")
    later.step("Fetch the history")
    later.step("Build the site")
    assert verdicts_on_the_site(later) == {"1-1": "passed", "2-1": "feature_bug", "3-1": "passed", "4-1": "passed"}
    later.sh("testledger verify")
    assert later.sh("git ls-tree --name-only origin/main") == ".gitignore\n"
    assert "No run" in later.step("Gate", expect=2)


@needs_a_shell
def test_a_failed_fetch_is_not_taken_for_a_first_build(origin):
    job = GitHubJob(origin, "1-1")
    origin.rename(origin.with_name("away"))
    job.step("Fetch the history", expect=128)
    assert not (job.folder / "test-archive").exists()


def commands_of(host):
    """The lines that run once everything is installed."""
    if host == "GitLab":
        return yaml.safe_load(recipe(host))["test"]["script"]
    if host == "Jenkins":
        lines = re.findall(r"sh '(.*)'", recipe(host))
    else:
        lines = [step["script"] for step in yaml.safe_load(recipe(host))["steps"] if "script" in step]
    return [line for line in lines if "pip install" not in line]


@needs_a_shell
def test_the_gitlab_recipe_keeps_a_failed_first_build_and_no_merge_request(tmp_path):
    history, script = tmp_path / "history", "\n".join(commands_of("GitLab"))
    Job(tmp_path / "first", HISTORY=str(history), CI_JOB_ID="1", **FAILING).sh(script, expect=1)
    kept = sorted(history.rglob("*"))
    request = Job(tmp_path / "request", HISTORY=str(history), CI_JOB_ID="2", CI_MERGE_REQUEST_IID="7")
    request.sh(script)
    assert verdicts_on_the_site(request) == {"1": "feature_bug", "2": "passed"}
    assert sorted(history.rglob("*")) == kept


@needs_a_shell
@pytest.mark.parametrize("host", ["Jenkins", "Azure Pipelines"])
@pytest.mark.parametrize(
    "variables", [{}, {"CI_MERGE_REQUEST_IID": "7", "CHANGE_ID": "7", "BUILD_REASON": "PullRequest"}]
)
def test_the_other_recipes_call_what_gitlabs_does_when_tests_fail(tmp_path, host, variables):
    job = Job(tmp_path / "job", HISTORY="history", CI_JOB_ID="1", TESTLEDGER_RUN_ID="1", **variables)
    recording = 'testledger() { echo "$@"; [ "$1" != run ]; }'
    theirs, gitlabs = (job.sh("\n".join([recording, *commands_of(name)])) for name in (host, "GitLab"))
    assert theirs == gitlabs
    assert theirs.count("sync history") == (1 if variables else 2)


@pytest.mark.parametrize("page", ["ci.md", "sharepoint.md"])
def test_the_pages_use_only_flags_that_exist(page):
    commands = re.findall(rf"testledger ({'|'.join(COMMANDS)}) (.*?)(?: -- |`|$)", (DOCS / page).read_text(), re.M)
    assert len(commands) > 5
    for name, arguments in commands:
        command = getattr(import_module(f"testledger.cli.{name}"), name)
        assert set(re.findall(r"--[a-z-]+", arguments)) <= {flag for option in command.params for flag in option.opts}
