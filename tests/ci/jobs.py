"""CI jobs that each start with an empty folder, and a chat service that they can tell."""

import json
import subprocess
from contextlib import chdir
from datetime import timedelta
from itertools import count

import testledger
from tests.builders import FIRST_DAY, failed, passed
from tests.conftest import PLAIN_ENVIRONMENT
from tests.delivery.conftest import Transcript

GREEN = [passed("pays"), passed("ships"), passed("finds", "tests.search.test_index")]
RED = [failed("pays"), *GREEN[1:]]


def git(folder, *arguments):
    environ = PLAIN_ENVIRONMENT | {"HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environ, check=True, capture_output=True, text=True).stdout


def commit(build):
    return f"{build:04x}" * 10


def write_results(folder, build, tests, minute=0, **more):
    started = FIRST_DAY + timedelta(days=build, minutes=minute)
    run = {"format": "testledger-run", "version": 1, "tests": tests, "started": started.isoformat(), "branch": "main"}
    (folder / "results").mkdir(parents=True, exist_ok=True)
    (folder / "results/run.json").write_text(json.dumps(run | {"commit": commit(build), "build": str(build)} | more))


class Jobs:
    def __init__(self, root):
        self.root = root
        self.settings = {"remote": str(root / "history")}
        self.progress = Transcript()
        self._numbers = count(1)

    def folder(self, build=None, tests=(), **more):
        number = next(self._numbers)
        (folder := self.root / f"job-{number}").mkdir()
        if build is not None:
            write_results(folder, build, tests, **{"minute": number} | more)
        return folder

    def call(self, function, folder, *inputs, settings=None, **options):
        self.progress = Transcript()
        with chdir(folder):
            loaded = testledger.load_settings(**self.settings | (settings or {}))
            return function(*inputs, settings=loaded, progress=self.progress, **options)

    def build(self, folder, **options):
        return self.call(testledger.build, folder, "results", **{"site": False} | options)

    def saved(self):
        """The builds of the runs that a new job finds."""
        return sorted(run.info.build for run in self.call(testledger.runs, self.folder()))


class Chat:
    """Takes what Apprise's json:// service posts."""

    def __init__(self):
        self.port = None
        self.received = []
        self.refused_rooms = set()

    def __call__(self, environ, start_response):
        message = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        room = environ["PATH_INFO"].strip("/")
        if room not in self.refused_rooms:
            self.received.append((room, message))
        start_response("404 Not Found" if room in self.refused_rooms else "200 OK", [])
        return []

    def url(self, room="team"):
        return f"json://127.0.0.1:{self.port}/{room}"

    def titles(self, room="team"):
        return [message["title"].removeprefix("Test results: ") for to, message in self.received if to == room]

    @property
    def last_text(self):
        return self.received[-1][1]["message"].replace("\u200b", "")
