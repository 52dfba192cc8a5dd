"""What a CI job that starts with nothing pays to add, save, gate and summarise: `python -m tests.benchmarks.fresh_job`.

The remotes are moto's S3 server and git's HTTP server, both on loopback. Time is the CPU time of the job and the
programs that it starts, since the servers' own says nothing about a real host.

The section `quick` has 16 streams of small runs, and leaves out S3 for the long history, which moto is slow to list.
"""

import json
import os
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import product
from pathlib import Path
from subprocess import DEVNULL

import msgspec
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends

from testledger.archive import Archive, identity
from testledger.archive.layout import Record, folder_of
from testledger.archive.run_files import RunFiles
from testledger.model import Run, RunInfo, TestResult
from testledger.model.ids import assign_run_id, assign_test_ids
from tests.archive.servers import S3, git_host, s3_environment, served
from tests.benchmarks.measure import TESTLEDGER, main, median, row, table

JOBS = 3


class Counted:
    def __init__(self, application):
        self._application = application
        self.reset()

    def reset(self):
        self.requests = self.files = self.received = self.sent = 0

    def __call__(self, environ, start_response):
        answer = b"".join(self._application(environ, start_response))
        self.requests += 1
        self.files += environ["REQUEST_METHOD"] == "GET" and not environ["QUERY_STRING"]
        self.received += len(answer)
        self.sent += int(environ.get("CONTENT_LENGTH") or 0)
        return [answer]


def run_json(build, stream, size):
    """One test is broken for five builds in every twenty."""
    tests = [
        {"name": f"test_{number}", "suite": f"tests.module_{number % 10}", "status": "passed", "duration": number / 100}
        for number in range(size)
    ]
    if build % 20 >= 15:
        tests[build // 20 % size] |= {"status": "failed", "message": f"KeyError: 'field_{build // 20}'"}
    started = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=build, seconds=stream)
    commit = sha1(str(build).encode()).hexdigest()
    labels = {"branch": "main", "commit": commit, "build": str(build), "environment": f"os-{stream}"}
    return {"format": "testledger-run", "version": 1, "started": started.isoformat(), "tests": tests} | labels


def extend(archive, builds, streams, size):
    """Writes the files that `add` would, without its reading, masking, locking and search for copies."""
    Archive(archive, create=True)
    for build, stream in product(builds, range(streams)):
        document = run_json(build, stream, size)
        run = Run(msgspec.convert(document["tests"], list[TestResult]), msgspec.convert(document, RunInfo))
        run.info.added = datetime.now(UTC)
        assign_test_ids(run.tests)
        assign_run_id(run)
        files, part = RunFiles(identity.key_of(run), (), None), identity.part_of(run, by_file_time=False)
        files.stage_part(Record(key=files.key, part=part, slot=part, round="1", info=run.info), run)
        (archive / folder_of(files.key)).mkdir(parents=True, exist_ok=True)
        for name, content in files.staged.items():
            (archive / name).write_bytes(content)


def with_shared_caches(archive, target):
    """A copy that holds what earlier jobs would have saved beside the runs."""
    shutil.copytree(archive, target, copy_function=os.link)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([TESTLEDGER, "build", "--no-site", "--remote", target], cwd=folder, check=True, stdout=DEVNULL)
    return {path.relative_to(target).as_posix(): path for path in target.rglob("*") if path.is_file()}


def fill_bucket(files, name):
    backend = s3_backends["123456789012"]["aws"]
    backend.create_bucket(name, "us-east-1")
    for key, path in files.items():
        backend.put_object(name, key, path.read_bytes())


def fill_repository(files, repository):
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    subprocess.run(["git", "-C", repository, "config", "uploadpack.allowFilter", "true"], check=True)
    script = []
    for ref, is_cache in (("refs/heads/history", False), ("refs/testledger/cache/history", True)):
        script.append(f"commit {ref}\ncommitter ci <ci@localhost> 0 +0000\ndata 0\n".encode())
        for name, path in files.items():
            if name.startswith(".cache/") == is_cache:
                script += [f"M 100644 inline {name}\ndata {path.stat().st_size}\n".encode(), path.read_bytes(), b"\n"]
    subprocess.run(["git", "-C", repository, "fast-import", "--quiet"], input=b"".join(script), check=True)


def job(remote, variables, run, server):
    """Seconds, requests, files fetched, and megabytes received and sent."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.json").write_text(json.dumps(run))
        host = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": f"{folder}/summary.md", "HOME": folder}
        command = [TESTLEDGER, "build", "run.json", "--remote", remote, "--check", "--only-new", "--no-site"]
        server.reset()
        started = subprocess.Popen(
            command, cwd=folder, env={"PATH": os.environ["PATH"]} | host | variables, stdout=DEVNULL
        )
        _, status, usage = os.wait4(started.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1) or not Path(folder, "summary.md").exists():
            raise SystemExit(f"The job against {remote} failed.")
    return usage.ru_utime + usage.ru_stime, server.requests, server.files, server.received / 1e6, server.sent / 1e6


def measure(root, builds, streams, size, with_s3):
    name = f"history-{builds}-{streams}"
    files = with_shared_caches(root / "archive", root / name)
    fill_repository(files, root / f"{name}.git")
    bucket, host = Counted(S3(create_backend_app("s3"))), Counted(git_host(root, readers=[], writers=[None]))
    with served(bucket) as s3_port, served(host) as git_port:
        remotes = [("git", host, f"git+http://127.0.0.1:{git_port}/{name}.git#history", {})]
        if with_s3:
            fill_bucket(files, name)
            remotes.append(("S3", bucket, f"s3://{name}", s3_environment(s3_port)))
        for kind, server, remote, variables in remotes:
            # A job that joins a stored build has history go through that build, and those after it, again.
            for joins, jobs in (
                ("The latest build", [(builds - 1, streams + number) for number in range(JOBS)]),
                ("One 8 builds old", [(builds - 9, streams)]),
                ("A new build", [(builds + number, 0) for number in range(JOBS)]),
            ):
                costs = [job(remote, variables, run_json(*at, size), server) for at in jobs]
                seconds, requests, fetched, *megabytes = median(costs)
                figures = (f"{seconds:.2f} s", requests, fetched if kind == "S3" else "")
                row(f"{builds:,}", streams, kind, joins, *figures, *(f"{amount:.2f}" for amount in megabytes))


def fresh_job(root, streams, size=100, s3_up_to=1000):
    table(
        "Builds",
        "Streams",
        "Remote",
        "The job joins",
        "CPU time",
        "Requests",
        "Files fetched",
        "MB received",
        "MB sent",
    )
    for builds in (range(100), range(100, 1000)):
        extend(root / "archive", builds, streams, size)
        measure(root, builds.stop, streams, size, builds.stop <= s3_up_to)


if __name__ == "__main__":
    main(
        {
            "quick": lambda root: fresh_job(root, 16, size=10, s3_up_to=100),
            "one-stream": lambda root: fresh_job(root, 1),
            "sixteen-streams": lambda root: fresh_job(root, 16),
        }
    )
