"""Enough of GitHub Actions to run the recipes' steps and those of our composite action."""

import re
import shlex
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import yaml

from tests.builders import ROOT
from tests.ci.jobs import commit, git
from tests.conftest import PLAIN_ENVIRONMENT

ACTION_FOLDER = ROOT / ".github/actions/testledger"
ACTION = yaml.safe_load((ACTION_FOLDER / "action.yml").read_text())

# Stands for the project's own tests. Each suite and shard has a test of its own, which fails if FAILING names it.
PYTEST = """#!/bin/sh
name=$(echo "test $1 $5" | tr -c 'a-z0-9\\n' _)
case "$name" in *"${FAILING:-none}"*) failure="<failure message='wrong total'/>" ;; esac
mkdir -p results
echo "<testsuite><testcase name='$name'>$failure</testcase></testsuite>" > results/junit.xml
env > results/environment
[ -z "$failure" ]
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def evaluate(expression, context):
    """Knows only the operators that our files use."""
    python = expression.replace("!cancelled()", "True").replace("&&", "and")
    python = re.sub(r"\b(?:github|inputs|matrix|needs|runner|secrets|steps|strategy)\.[\w.-]+", r"get('\g<0>')", python)
    return eval(python, {"get": lambda name: context.get(name, "")})


def expand(value, context):
    def as_text(found):
        return found if isinstance(found, str) else str(found).lower()

    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: as_text(evaluate(match[1], context)), as_text(value))


class Workflow:
    """One run of a workflow, with its artifacts."""

    def __init__(self, origin, number, pull_request=None, **variables):
        self._origin, self._jobs = origin, 0
        self.root = origin.with_name(f"run-{number}")
        self.artifacts = self.root / "artifacts"
        self.artifacts.mkdir(parents=True)
        event = "pull_request" if pull_request else "push"
        self.context = {"github.event_name": event, "github.run_id": number, "needs.test.result": "success"}
        self.environ = variables | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKFLOW": "Tests",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_RUN_ID": str(number),
            "GITHUB_RUN_NUMBER": str(number),
            "GITHUB_SHA": commit(number),
            "GITHUB_REF": f"refs/pull/{pull_request}/merge" if pull_request else "refs/heads/main",
            "GITHUB_REF_NAME": "topic" if pull_request else "main",
            "GITHUB_ACTION_PATH": str(ACTION_FOLDER),
            "RUNNER_OS": "Linux",
        }

    def job(self, name, definition, matrix=None, attempt=1, **variables):
        self._jobs += 1
        job = Job(self.root / f"job-{self._jobs}", self._origin, self.artifacts)
        job.environ |= self.environ | variables | {"GITHUB_JOB": name, "GITHUB_RUN_ATTEMPT": str(attempt)}
        context = self.context | {f"matrix.{key}": value for key, value in (matrix or {}).items()}
        context |= {"strategy.job-total": 8 if matrix else 1, "github.run_attempt": attempt, "runner.temp": job.temp}
        job.run_steps(definition["steps"], context)
        return job


class Job:
    def __init__(self, folder, origin, artifacts):
        self._origin, self._artifacts = origin, artifacts
        self.workspace, self.temp, self._summary = folder / "workspace", str(folder / "temp"), folder / "summary.md"
        self.workspace.mkdir(parents=True)
        self._summary.touch()
        self.failed, self.log = False, ""
        write_script(folder / "bin/pytest", PYTEST)
        # As if installed, since tests reach no network.
        python = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'
        write_script(Path(self.temp, "testledger-venv/bin/python"), python)
        self.environ = PLAIN_ENVIRONMENT | {
            "PATH": f"{folder / 'bin'}:{PLAIN_ENVIRONMENT['PATH']}",
            "HOME": str(folder),
            "RUNNER_TEMP": self.temp,
            "GITHUB_STEP_SUMMARY": str(self._summary),
        }

    @property
    def summary(self):
        return self._summary.read_text()

    def run_steps(self, steps, context):
        failed = False
        for step in steps:
            condition = step.get("if", "True").strip("${ }")
            if evaluate(condition, context) and (not failed or "cancelled" in condition):
                inputs = {name: expand(value, context) for name, value in step.get("with", {}).items()}
                passed, outputs = (
                    self._use(step["uses"], inputs, context) if "uses" in step else self._sh(step, context)
                )
                context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
                failed |= not passed
        self.failed |= failed
        return not failed

    def _sh(self, step, context):
        (outputs := Path(self.temp, "outputs")).write_text("")
        variables = {name: expand(value, context) for name, value in step.get("env", {}).items()}
        done = subprocess.run(
            ["bash", "-e", "-c", expand(step["run"], context)],
            cwd=self.workspace,
            env=self.environ | variables | {"GITHUB_OUTPUT": str(outputs)},
            capture_output=True,
            text=True,
        )
        self.log += done.stdout + done.stderr
        return done.returncode == 0, dict(line.split("=", 1) for line in outputs.read_text().splitlines())

    def _use(self, action, inputs, context):
        match action.partition("@")[0].rpartition("/")[2]:
            case "testledger":
                defaults = {name: expand(spec.get("default", ""), context) for name, spec in ACTION["inputs"].items()}
                assert inputs.keys() <= defaults.keys()
                own = context | {f"inputs.{name}": value for name, value in (defaults | inputs).items()}
                passed = self.run_steps(ACTION["runs"]["steps"], own)
                return passed, {name: expand(spec["value"], own) for name, spec in ACTION["outputs"].items()}
            case "checkout":
                git(self.workspace, "clone", "--depth=1", self._origin.as_uri(), ".")
            case "upload-artifact" | "upload-pages-artifact":
                if inputs.get("overwrite"):
                    shutil.rmtree(self._artifacts / inputs["name"], ignore_errors=True)
                shutil.copytree(inputs["path"], self._artifacts / inputs["name"], ignore=shutil.ignore_patterns(".*"))
            case "download-artifact":
                for artifact in self._artifacts.iterdir():
                    if fnmatch(artifact.name, inputs["pattern"]):
                        shutil.copytree(artifact, inputs["path"], dirs_exist_ok=True)
            case "deploy-pages":
                return (self._artifacts / inputs["artifact_name"] / "index.html").exists(), {}
        return True, {}
