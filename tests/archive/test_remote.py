"""Jobs that start with nothing and share an archive through a folder, a bucket or a git branch."""

import os
import shutil
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from testledger.api import maintenance
from testledger.archive import Archive, RemoteDenied, open_remote
from testledger.errors import LedgerError, RemoteError
from tests.archive.samples import (
    PLUM,
    PLUM_RULE,
    a_part,
    a_run,
    all_text,
    archive_of,
    failed,
    files,
    loaded,
    passed,
    picture,
    settings_for,
    statuses,
)
from tests.archive.servers import git_host, served

TOKEN = "made-up-token-4471"
WRITER, READER = (f"Basic {b64encode(f'ci:{token}'.encode()).decode()}" for token in (TOKEN, "reads-only"))


def git(folder, *arguments):
    return subprocess.run(
        ["git", "-C", folder, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture(autouse=True)
def no_settings_of_this_machine(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("GIT_", "AWS_")) or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bare(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    git(tmp_path, "init", "--bare", "shop.git")
    git(tmp_path / "shop.git", "config", "uploadpack.allowFilter", "true")
    return tmp_path / "shop.git"


@pytest.fixture(params=["folder", "bucket", "git"])
def url(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return str(tmp_path / "share")
    if request.param == "git":
        return f"git+{request.getfixturevalue('bare')}#test-history"
    server = request.getfixturevalue("s3_server")
    server.refuse = lambda method, path: None
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    return f"s3://results/{tmp_path.name}"


@pytest.fixture
def job(tmp_path):
    """Opens the remote from a new folder, and adds and saves the runs."""
    numbers = count()

    def start(url, *runs, **caches):
        archive = Archive(tmp_path / f"job{next(numbers)}", remote=open_remote(url))
        for run in runs:
            archive.add(run)
        for name, content in caches.items():
            archive.write_cache(name, content)
        archive.save()
        return archive

    return start


def fetched(archive):
    return sorted(path.suffix for path in archive.path.glob(".cache/remote-files/*/*/*"))


def test_a_job_lists_every_run_and_fetches_only_what_it_loads(url, job):
    job(
        url,
        a_run(failed("a", attachments=picture(b"image"))),
        a_run(passed("b"), day=1),
        history_1=b"state",
        pages=b"x",
        history=b"0.1",
    )
    second = job(url, a_run(passed("c"), day=2))
    runs = second.listing().runs
    assert (len(runs), fetched(second)) == (3, [])
    assert (second.read_cache("history_1"), second.read_cache("pages")) == (b"state", None)
    assert second.read_cache("history") is None
    assert second.add(a_run(passed("b"), day=1)).outcome == "duplicate"
    second.prefetch(runs[:1], attachments=True)
    assert fetched(second) == [".gz", ".parquet"]
    assert second.load_with_attachments(runs[0]).tests[0].attachments[0].data == b"image"
    assert statuses(job(url)) == [["a failed"], ["b passed"], ["c passed"]]


def test_nothing_is_sent_before_saving(url, job, tmp_path):
    job(url, a_run(passed("a")), history_1=b"old")
    pull_request = Archive(tmp_path / "pr", remote=open_remote(url))
    pull_request.add(a_run(failed("a"), day=1))
    pull_request.write_cache("history_1", b"new")
    assert (len(loaded(pull_request)), Archive(pull_request.path).read_cache("history_1")) == (2, b"new")
    Archive(pull_request.path).save()
    after = job(url)
    assert (len(loaded(after)), after.read_cache("history_1")) == (1, b"old")


def test_eight_jobs_at_once_lose_nothing(url, job):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: job(url, a_part(passed(f"t{n}"), shard=str(n)), history_1=b"%d" % n), range(8)))
    assert statuses(job(url)) == [[f"t{n} passed" for n in range(8)]]


def test_a_later_command_knows_that_the_folder_is_only_a_part(url, job):
    job(url, a_run(failed("a")))
    path = job(url, a_run(passed("b"), day=1)).path
    assert statuses(Archive(path)) == [["a failed"], ["b passed"]]
    shutil.rmtree(path / ".cache")
    assert statuses(Archive(path)) == [["a failed"], ["b passed"]]
    settings = settings_for(Archive(path))
    for command in (
        maintenance.verify,
        maintenance.remask,
        lambda settings: maintenance.prune(keep=1, settings=settings),
    ):
        with pytest.raises(LedgerError, match="only part of the archive"):
            command(settings=settings)
    with pytest.raises(LedgerError, match="only part of the archive"):
        maintenance.sync(path.with_name("backup"), settings=settings)
    assert maintenance.sync(settings=settings).received == 1
    assert maintenance.verify(settings=settings)[::2] == (2, [])


def test_no_cache_and_no_stale_job_carries_a_secret_past_remask(url, job, tmp_path):
    leaky = a_run(failed(PLUM), branch=PLUM)
    workspace = job(url, leaky, a_run(passed("old"), day=-1), history_1=PLUM.encode())
    under_way = job(url)
    assert under_way.read_cache("history_1")
    settings = settings_for(archive_of(tmp_path / "admin"), PLUM_RULE)
    maintenance.sync(url, settings=settings)
    under_way.write_cache("history_1", PLUM.encode() * 2)
    under_way.save()
    again = Archive(workspace.path, remote=open_remote(url))
    again.add(a_run(passed("new"), day=1))
    again.save()
    for archive in (again, job(url)):
        assert statuses(archive) == [["old passed"], ["[masked] failed"], ["new passed"]]
        assert archive.read_cache("history_1") is None
    if url.startswith("git+"):
        assert PLUM not in git(tmp_path / "shop.git", "log", "--all", "--patch")


@pytest.mark.parametrize("index", [b"", b"rubbish", None])
def test_the_index_is_only_a_cache(job, tmp_path, index):
    url = str(tmp_path / "share")
    job(url, a_run(passed("a")))
    path = tmp_path / "share/.cache/index-recent"
    path.unlink() if index is None else path.write_bytes(index)
    archive_of(tmp_path / "share", a_run(failed("b"), day=1))
    assert statuses(job(url)) == [["a passed"], ["b failed"]]


def test_requests_to_a_bucket_do_not_grow_with_the_history(s3_server, job, tmp_path, monkeypatch):
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    s3_server.refuse, requests = lambda method, path: None, []
    for size in (3, 30):
        url = f"s3://results/{tmp_path.name}-{size}"
        job(url, *(a_run(passed("a"), day=day) for day in range(size)))
        s3_server.requests.clear()
        assert len(job(url, a_run(failed("a"), day=size)).listing().runs) == size + 1
        requests.append(len(s3_server.requests))
    assert requests[0] == requests[1] < 12
    s3_server.refuse = lambda method, path: method == "PUT" and "403 Forbidden"
    assert len(job(url, history_1=b"x").listing().runs) == 31
    with pytest.raises(RemoteDenied):
        job(url, a_run(failed("a"), day=99))


def test_the_cache_adds_nothing_to_a_branchs_history(bare, job):
    url = f"git+{bare}#ci/history"
    for day in range(3):
        job(url, a_run(passed("a"), day=day), **{f"history-{day}": b"x"})
    assert git(bare, "rev-list", "--count", "ci/history") == "3\n"
    assert git(bare, "rev-list", "--count", "refs/testledger/cache/ci/history") == "1\n"
    assert job(url).read_cache("history-0") == b"x"
    git(bare.parent, "clone", "--branch", "ci/history", bare, "clone")
    assert not (bare.parent / "clone/.cache").exists()
    assert maintenance.verify(settings=settings_for(Archive(bare.parent / "clone")))[::2] == (3, [])


@pytest.fixture
def host(bare):
    with served(git_host(bare.parent, readers=[READER], writers=[WRITER])) as port:
        yield f"http://127.0.0.1:{port}/shop.git"


@pytest.fixture
def checkout(host, tmp_path, monkeypatch):
    git(tmp_path, "init", "checkout")
    git(tmp_path / "checkout", "remote", "add", "origin", host)
    monkeypatch.chdir(tmp_path / "checkout")
    return tmp_path / "checkout"


@pytest.mark.parametrize("place", ["local", "included", "global"])
def test_the_checkouts_credentials_are_used_and_it_is_left_untouched(checkout, host, job, place):
    file = {
        "local": checkout / ".git/config",
        "included": checkout.parent / "token",
        "global": checkout.parent / "gitconfig",
    }[place]
    git(checkout, "config", "--file", file, f"http.{host}.extraheader", f"AUTHORIZATION: {WRITER}")
    git(checkout, "config", f"includeIf.gitdir:{checkout}/.git.path", checkout.parent / "token")
    before = {path: path.stat().st_mtime_ns for path in checkout.rglob("*")}
    job("git+origin#history", a_run(failed("a")))
    assert statuses(job("git+origin#history")) == [["a failed"]]
    assert {path: path.stat().st_mtime_ns for path in checkout.rglob("*")} == before


def test_missing_credentials_and_read_access_are_told_apart_from_failure(checkout, host, job):
    job(f"git+{host.replace('//', f'//ci:{TOKEN}@')}#history", a_run(failed("a")))
    with pytest.raises(RemoteDenied):
        job("git+origin#history")
    git(checkout, "config", "http.extraheader", f"AUTHORIZATION: {READER}")
    assert statuses(job("git+origin#history")) == [["a failed"]]
    with pytest.raises(RemoteDenied):
        job("git+origin#history", a_run(passed("b"), day=1))
    with pytest.raises(RemoteError) as failure:
        job(f"git+{checkout}/absent.git#history")
    assert not isinstance(failure.value, RemoteDenied)


def test_a_token_in_the_url_is_neither_printed_nor_stored(host, job):
    url = f"git+{host.replace('//', f'//ci:{TOKEN}@')}#history"
    job(url, a_run(failed("a")))
    path = job(url).path
    assert files(path)["testledger-remote.json"] and TOKEN not in all_text(path)
    with pytest.raises(RemoteDenied) as failure:
        job(url.replace(TOKEN, f"{TOKEN}-expired"))
    assert TOKEN not in str(failure.value)


def test_a_protected_branch_is_a_refusal(bare, job, monkeypatch):
    monkeypatch.setattr("testledger.archive.git.sleep", lambda seconds: None)
    (bare / "hooks").mkdir(exist_ok=True)
    (bare / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    (bare / "hooks/pre-receive").chmod(0o755)
    with pytest.raises(RemoteDenied, match="hook declined"):
        job(f"git+{bare}#history", a_run(passed("a")))


def test_a_branch_of_source_code_is_refused(bare, job, tmp_path):
    git(tmp_path, "clone", bare, "source")
    (tmp_path / "source/shop.py").touch()
    git(tmp_path / "source", "add", ".")
    git(tmp_path / "source", "-c", "user.name=ci", "-c", "user.email=ci@example.com", "commit", "-m", "Begin")
    git(tmp_path / "source", "push", "origin", "HEAD:main")
    with pytest.raises(LedgerError, match="holds other files"):
        job(f"git+{bare}#main", a_run(passed("a")))


@pytest.mark.parametrize("url", ["git+origin", "git+#history", "git+origin#a..b", "git+--help#b", "git+unknown#b", ""])
def test_a_malformed_remote_is_the_users_to_fix(job, url):
    with pytest.raises(LedgerError) as failure:
        job(url)
    assert failure.value.exit_code == 2


def test_a_long_listing_is_fetched_in_ranges_and_is_whole(s3_server, job, tmp_path, monkeypatch):
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("testledger.archive.bucket._PAGE", 10)
    s3_server.refuse, url = lambda method, path: None, f"s3://results/{tmp_path.name}"
    saved = job(url, *(a_run(passed("a"), day=day) for day in range(20)))
    assert sorted(open_remote(url).names("runs")) == sorted(name for name in files(saved.path) if "/" in name)


def test_a_part_is_not_taken_for_the_whole_when_the_remote_has_gone(job, tmp_path):
    job(str(tmp_path / "share"), a_run(failed("a")))
    path = job(str(tmp_path / "share"), a_run(passed("b"), day=1)).path
    shutil.rmtree(tmp_path / "share")
    for _ in range(2):
        with pytest.raises(RemoteError, match="only part of"):
            loaded(Archive(path))
