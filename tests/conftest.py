import os
import subprocess
import sys

import pytest
from hypothesis import settings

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
