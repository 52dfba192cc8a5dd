import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import requests
lazy from moto.moto_server.werkzeug_app import create_backend_app

from tests.archive.servers import S3, s3_environment, served
from tests.conftest import PLAIN_ENVIRONMENT


class Done(NamedTuple):
    code: int
    said: str


class Launcher:
    def __init__(self, process, cwd):
        self._process, self._cwd = process, cwd

    def __call__(self, *args, expect=0, **options):
        (done,) = self.together([self.command(*args, **options)])
        assert expect is None or done.code == expect, done.said
        assert "Traceback" not in done.said
        return done

    def command(self, *args, cwd=None, env=None, fault=None, step=0):
        return {"args": [*map(str, args)], "cwd": str(cwd or self._cwd), "env": env or {}, "fault": fault, "step": step}

    def together(self, commands):
        print(json.dumps(commands), file=self._process.stdin, flush=True)
        return [Done(*done) for done in json.loads(self._process.stdout.readline())]


@pytest.fixture(scope="session")
def launcher_process():
    if not hasattr(os, "fork"):
        pytest.skip("The real command is run in forks, which this system lacks.")
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("launcher.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**PLAIN_ENVIRONMENT, "PYTHONUTF8": "1"},
        encoding="utf-8",
    ) as process:
        yield process


@pytest.fixture
def ledger(launcher_process, tmp_path):
    """The real command, like `cli`, but quick to start and open to faults."""
    return Launcher(launcher_process, tmp_path)


@pytest.fixture(scope="session")
def s3_server():
    s3 = S3(create_backend_app("s3"))
    with served(s3) as port, requests.Session() as session:
        s3.env = s3_environment(port)
        session.trust_env = False
        session.put(f"{s3.env['AWS_ENDPOINT_URL']}/results").raise_for_status()
        yield s3
