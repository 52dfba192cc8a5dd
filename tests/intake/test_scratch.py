"""Unpacked input is not masked, so it must not stay on disk."""

import os
import subprocess
import sys
from contextlib import suppress
from time import sleep


def wait_until(condition):
    for _ in range(3000):
        with suppress(OSError):
            if condition():
                return True
        sleep(0.01)
    return False


def test_standard_input_does_not_outlast_a_kill(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", "from testledger.cli import main; main()", "add", "-"],
        stdin=subprocess.PIPE,
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
    ) as command:
        assert wait_until(lambda: any(tmp_path.glob("testledger-*/*/input")))
        command.kill()
    assert wait_until(lambda: not any(tmp_path.glob("testledger-*")))
