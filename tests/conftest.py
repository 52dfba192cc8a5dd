import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.builders import SAMPLE_RUNS, failed, passed, write_run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# Only what a process needs to start, so that no test sees this machine's CI variables or credentials.
PLAIN_ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP", "TMPDIR") if name in os.environ}


def run_testledger(*args, cwd, env=None, stdin=None, expect=0):
    """Run the real command. `expect=None` accepts any exit code."""
    done = subprocess.run(
        [sys.executable, "-m", "testledger", *map(str, args)],
        cwd=cwd,
        env={**PLAIN_ENVIRONMENT, "HOME": str(cwd), "PYTHONUTF8": "1", **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )
    done.said = done.stdout + done.stderr
    assert expect is None or done.returncode == expect, done.said
    return done


@pytest.fixture
def cli(tmp_path):
    """The real command, run in the test's own folder."""
    return lambda *args, cwd=tmp_path, **options: run_testledger(*args, cwd=cwd, **options)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder in which the sample runs were built. Tests only read it."""
    folder = tmp_path_factory.mktemp("sample")
    run_testledger("build", SAMPLE_RUNS, "--images", cwd=folder)
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """For tests of the Python API: an empty working folder, and none of this machine's variables."""
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - PLAIN_ENVIRONMENT.keys():
        monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture(scope="session")
def long_history(tmp_path_factory):
    """A site of 205 tiny runs, of which only the oldest failed."""
    folder = tmp_path_factory.mktemp("long")
    for day in range(205):
        write_run(folder, day, [passed("a") if day else failed("a")], build=str(day))
    run_testledger("build", "runs", "--each", cwd=folder)
    return folder / "test-site"
