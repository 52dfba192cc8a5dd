"""What a CI job that starts with nothing pays to add, save, gate and summarise: `python -m tests.benchmarks.fresh_job`.

The remotes are a folder, git's HTTP server and a small S3 server, both on loopback. Time is the CPU time of the job and
the programs that it starts, since the servers' own says nothing about a real host. The short and the long history take
turns, so that a change in the machine's speed affects both.
"""

import json
import os
import shutil
import subprocess
import tempfile
from bisect import bisect_left, bisect_right, insort
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from itertools import product
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple
from urllib.parse import parse_qsl

import msgspec

from testledger.archive import Archive, identity
from testledger.archive.layout import Record, folder_of
from testledger.archive.run_files import RunFiles
from testledger.model import Run, RunInfo, TestResult
from testledger.model.ids import assign_run_id, assign_test_ids
from tests.archive.servers import git_host, s3_environment, served
from tests.benchmarks.measure import TESTLEDGER, main, median, row, table

SHORT, LONG = 100, 1000  # Builds.
TESTS = 50
JOBS = 3
LATE_BY = 8
FORMS = (".2f", "d", "d", ".1f", ".1f")  # Of a cost's figures.


class FolderAsBucket:
    """Just enough of S3, with listings as wordy as Amazon's. moto takes minutes to list a long history."""

    def __init__(self, root):
        self._root = root
        self._keys = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())

    def __call__(self, environ, start_response):
        key, status, body = environ["PATH_INFO"].lstrip("/").partition("/")[2], "200 OK", b""
        path = self._root / key
        if environ["REQUEST_METHOD"] == "PUT":
            if not path.exists():
                insort(self._keys, key)
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)  # Other copies of the history share the file.
            path.write_bytes(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
        elif not key:
            body = self._listing(dict(parse_qsl(environ["QUERY_STRING"]))).encode()
        elif path.is_file():
            body = path.read_bytes()
        else:
            status = "404 Not Found"
        headers = {"Content-Length": str(len(body)), "ETag": '"0"', "Last-Modified": "Wed, 01 Jan 2025 00:00:00 GMT"}
        start_response(status, list(headers.items()))
        return [body]

    def _listing(self, query):
        prefix, after = query.get("prefix", ""), query.get("continuation-token") or query.get("start-after", "")
        first = max(bisect_left(self._keys, prefix), bisect_right(self._keys, after))
        keys = [key for key in self._keys[first : first + 1001] if key.startswith(prefix)]
        entries = []
        if "delimiter" in query:
            keys = [path.name for path in self._root.iterdir() if path.is_file()]
            folders = [path.name for path in self._root.iterdir() if path.is_dir()]
            entries += [f"<CommonPrefixes><Prefix>{name}/</Prefix></CommonPrefixes>" for name in folders]
        entries += [
            f"<Contents><Key>{key}</Key><LastModified>2025-01-01T00:00:00.000Z</LastModified>"
            f"<ETag>&quot;{0:032}&quot;</ETag><Size>1000</Size><StorageClass>STANDARD</StorageClass></Contents>"
            for key in keys[:1000]
        ]
        if len(keys) > 1000:
            entries.append(f"<NextContinuationToken>{keys[999]}</NextContinuationToken>")
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>"


class Counted:
    def __init__(self, application):
        self._application = application
        self.exchanges = []  # Whether a file was fetched, and the bytes received and sent.

    def __call__(self, environ, start_response):
        answer = b"".join(self._application(environ, start_response))
        is_file = environ["REQUEST_METHOD"] == "GET" and not environ["QUERY_STRING"]
        self.exchanges.append((is_file, len(answer), int(environ.get("CONTENT_LENGTH") or 0)))
        return [answer]


class Remote(NamedTuple):
    builds: int
    url: str
    variables: dict[str, str]
    server: Counted


class Cost(NamedTuple):
    seconds: float
    requests: int
    files: int
    received: float  # In megabytes.
    sent: float


def run_json(build, stream, **labels):
    """One test is broken for five builds in every twenty."""
    tests = [
        {"name": f"test_{number}", "suite": f"tests.module_{number % 10}", "status": "passed", "duration": number / 100}
        for number in range(TESTS)
    ]
    if build % 20 >= 15:
        tests[build // 20 % TESTS] |= {"status": "failed", "message": f"KeyError: 'field_{build // 20}'"}
    started = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=build, seconds=stream)
    commit = sha1(str(build).encode()).hexdigest()
    labels = {"branch": "main", "commit": commit, "build": str(build), "environment": f"os-{stream}"} | labels
    return {"format": "testledger-run", "version": 1, "started": started.isoformat(), "tests": tests} | labels


def extend(archive, builds, streams):
    """Writes the files that `add` would, without its reading, masking, locking and search for copies."""
    Archive(archive, create=True)
    for build, stream in product(builds, range(streams)):
        document = run_json(build, stream)
        run = Run(msgspec.convert(document["tests"], list[TestResult]), msgspec.convert(document, RunInfo))
        run.info.added = datetime.now(UTC)
        assign_test_ids(run.tests)
        assign_run_id(run)
        files, part = RunFiles(identity.key_of(run), (), None), identity.part_of(run, by_file_time=False)
        files.stage_part(Record(key=files.key, part=part, slot=part, round="1", info=run.info), run)
        (archive / folder_of(files.key)).mkdir(parents=True, exist_ok=True)
        for name, content in files.staged.items():
            (archive / name).write_bytes(content)


def histories(root, streams):
    """A short and a long archive, each with the caches that earlier jobs would have saved."""
    for builds in (range(SHORT), range(SHORT, LONG)):
        extend(root / "archive", builds, streams)
        subprocess.run([TESTLEDGER, "runs", "--archive", root / "archive"], check=True, stdout=DEVNULL, stderr=DEVNULL)
        shutil.copytree(root / "archive", root / f"history-{builds.stop}", copy_function=os.link)


def fill_repository(archive, repository):
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    subprocess.run(["git", "-C", repository, "config", "uploadpack.allowFilter", "true"], check=True)
    files = {path.relative_to(archive).as_posix(): path for path in archive.rglob("*") if path.is_file()}
    script = []
    for ref, is_cache in (("refs/heads/history", False), ("refs/testledger/cache/history", True)):
        script.append(f"commit {ref}\ncommitter ci <ci@localhost> 0 +0000\ndata 0\n".encode())
        for name, path in files.items():
            if name.startswith(".cache/") == is_cache:
                script += [f"M 100644 inline {name}\ndata {path.stat().st_size}\n".encode(), path.read_bytes(), b"\n"]
    subprocess.run(["git", "-C", repository, "fast-import", "--quiet"], input=b"".join(script), check=True)


def remote_of(kind, root, builds, servers):
    """A copy of that history."""
    history, copy = root / f"history-{builds}", root / f"{kind}-{builds}"
    if kind == "git":
        fill_repository(history, copy)
        server = Counted(git_host(root, readers=[], writers=[None]))
        port = servers.enter_context(served(server))
        return Remote(builds, f"git+http://127.0.0.1:{port}/{copy.name}#history", {}, server)
    shutil.copytree(history, copy, copy_function=os.link)
    if kind == "folder":
        return Remote(builds, str(copy), {}, Counted(None))
    server = Counted(FolderAsBucket(copy))
    return Remote(builds, "s3://history", s3_environment(servers.enter_context(served(server))), server)


def job(remote, run):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.json").write_text(json.dumps(run))
        host = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": f"{folder}/summary.md", "HOME": folder}
        command = [TESTLEDGER, "build", "run.json", "--remote", remote.url, "--check", "--only-new", "--no-site"]
        remote.server.exchanges.clear()
        variables = {"PATH": os.environ["PATH"]} | host | remote.variables
        started = subprocess.Popen(command, cwd=folder, env=variables, stdout=DEVNULL)
        _, status, usage = os.wait4(started.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1) or not Path(folder, "summary.md").exists():
            raise SystemExit(f"The job against {remote.url} failed.")
    exchanges = remote.server.exchanges
    files, received, sent = (sum(exchange[at] for exchange in exchanges) for at in range(3))
    return Cost(usage.ru_utime + usage.ru_stime, len(exchanges), files, received / 1e6, sent / 1e6)


def fresh_job(root, streams):
    histories(root, streams)
    print(f"\nStreams: {streams}. Each pair is for {SHORT} and {LONG:,} builds, and is the median of {JOBS} jobs.")
    table("Remote", "The job", "CPU seconds", "Growth", "Requests", "Files fetched", "MB received", "MB sent")
    # The run of each job, from the history's length and the job's number. A job that joins a stored build has history
    # go through that build, and those after it, again.
    jobs = {
        "Ends a matrix": lambda builds, number: run_json(builds - 1, streams + number),
        f"Is {LATE_BY} builds late": lambda builds, number: run_json(builds - 1 - LATE_BY, streams + number),
        "Is a pull request's": lambda builds, number: run_json(builds, number % streams, pull_request="7"),
        "Begins a build": lambda builds, number: run_json(builds + number, 0),
    }
    for kind in ("folder", "git", "S3"):
        with ExitStack() as servers:
            remotes = [remote_of(kind, root, builds, servers) for builds in (SHORT, LONG)]
            for remote in remotes if kind == "S3" else ():
                # Only a bucket's jobs bundle each build's tables, which these builds' jobs would have done.
                job(remote, run_json(remote.builds - 2 * LATE_BY, streams))
            for name, run in jobs.items():
                turns = [[job(remote, run(remote.builds, number)) for remote in remotes] for number in range(JOBS)]
                say(kind, name, *map(median, zip(*turns, strict=True)))


def say(kind, name, short, long):
    pairs = [f"{one:{form}}, {other:{form}}" for one, other, form in zip(short, long, FORMS, strict=True)]
    if kind != "S3":
        pairs[2] = ""  # Git sends files in packs.
    row(kind, name, pairs[0], f"{long.seconds / short.seconds:.1f}x", *(pairs[1:] if kind != "folder" else [""] * 4))


if __name__ == "__main__":
    main({"sixteen-streams": lambda root: fresh_job(root, 16), "one-stream": lambda root: fresh_job(root, 1)})
