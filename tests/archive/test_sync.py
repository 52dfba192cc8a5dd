import logging
import shutil
import socket
import sys
from itertools import combinations_with_replacement
from threading import Lock, Thread

import pytest

from testledger.api import upkeep
from testledger.archive import Archive
from testledger.errors import LedgerError, RemoteError
from testledger.model import Upload
from tests.archive.samples import (
    PEAR,
    PEAR_RULE,
    PLUM,
    PLUM_RULE,
    START,
    a_part,
    a_run,
    a_source,
    all_text,
    archive_of,
    failed,
    files,
    flip_a_bit,
    loaded,
    passed,
    picture,
    settings_for,
    statuses,
)

LEAKY = failed("a", message=f"sent {PLUM} and {PEAR}", output="BULK", attachments=picture(b"BULK"))
UNFINISHED = a_source(LEAKY, crashed="Still running.", uploads=(Upload(START, f"{PLUM}/{PEAR}"),))
# What one side did on its own, and the text that must then be on neither.
CHANGES = {
    "nothing": (lambda archive: None, ()),
    "plum": (lambda archive: upkeep.remask(settings=settings_for(archive, PLUM_RULE)), (PLUM,)),
    "pear": (lambda archive: upkeep.remask(settings=settings_for(archive, PEAR_RULE)), (PEAR,)),
    "thin": (lambda archive: upkeep.prune(keep=0, logs_only=True, settings=settings_for(archive)), ("BULK",)),
    "drop": (lambda archive: upkeep.prune(keep=0, settings=settings_for(archive)), (PLUM, PEAR, "BULK")),
    "finish": (lambda archive: archive.add(a_source(LEAKY, passed("b", message=f"{PEAR}, {PLUM}"))), ()),
}


def sync(archive, other):
    return upkeep.sync(other.path, settings=settings_for(archive))


@pytest.mark.parametrize("changes", [*combinations_with_replacement(CHANGES, 2)], ids="+".join)
def test_copies_that_changed_apart_converge_and_nothing_removed_returns(tmp_path, changes):
    one, other, stale = (archive_of(tmp_path / name, UNFINISHED) for name in ("one", "other", "stale"))
    for archive, change in zip((one, other), changes, strict=True):
        CHANGES[change][0](archive)
    mirrored = [Archive(shutil.copytree(each.path, each.path.with_suffix(".copy"))) for each in (other, one)]
    sync(one, other)
    sync(*mirrored)
    sync(stale, one)
    assert files(one.path) == files(other.path) == files(stale.path) == files(mirrored[0].path)
    assert not any(sync(one, other))
    assert not upkeep.verify(settings=settings_for(one)).damaged
    removed = {text for change in changes for text in CHANGES[change][1]}
    if changes == ("thin", "finish"):
        removed.clear()  # New results come with their logs.
    text = all_text(one.path)
    assert {word for word in (PLUM, PEAR, "BULK") if word not in text} == removed
    expected = [] if "drop" in changes else [["a failed", "b passed"]] if "finish" in changes else [["a failed"]]
    assert statuses(one) == expected


def test_a_remask_reaches_a_shard_that_replaced_the_remasked_one_elsewhere(tmp_path):
    one, other = (archive_of(tmp_path / name, a_part(LEAKY, shard="1", attempt=1)) for name in ("one", "other"))
    CHANGES["plum"][0](one)
    other.add(a_part(passed("z", output=f"quite another text, {PLUM}"), shard="1", attempt=2))
    upkeep.prune(keep=9, settings=settings_for(other))
    upkeep.sync(other.path, settings=settings_for(one, PLUM_RULE))
    assert statuses(other) == [["z passed"]]
    assert PLUM not in all_text(one.path) + all_text(other.path)


@pytest.mark.parametrize("make", [a_run, a_source, a_part])
def test_the_same_results_under_other_rules_on_another_machine_are_one_run(tmp_path, make):
    one = archive_of(tmp_path / "one", make(failed(f"{PLUM} as {PEAR}"), attempt=1, uploads=(Upload(START),)))
    CHANGES["pear"][0](one)
    sync(one, archive_of(tmp_path / "other", make(failed(f"{PLUM} as {PEAR}"), attempt=1, rules=(PLUM_RULE,))))
    assert statuses(one) == [["[masked] as [masked] failed"]]
    assert loaded(one)[0].uploads
    assert "orchard" not in all_text(one.path)


def test_copying_files_merges_two_archives(tmp_path):
    guessed = [a_run(passed("c"), start_is_guessed=True, day=day) for day in (2, 3)]
    one = archive_of(tmp_path / "one", UNFINISHED, a_part(failed("x"), shard="1", attempt=1, day=1), guessed[0])
    other = archive_of(tmp_path / "other", a_source(passed("a")), a_part(passed("x"), shard="1", attempt=2, day=1))
    other.add(guessed[1])
    shutil.copytree(other.path, one.path, dirs_exist_ok=True)
    assert statuses(one) == [["a passed"], ["x passed"], ["c passed"]]


def test_the_sync_command(ledger, tmp_path):
    archive = archive_of(tmp_path / "test-archive", a_run(LEAKY))
    archive.write_cache("history", b"x")
    assert "0 runs updated here, 1 there" in ledger("sync", "share").said
    assert "already the same" in ledger("sync", (tmp_path / "share").as_uri()).said
    assert "1 run updated here" in ledger("sync", "share", "--archive", "fresh").said
    assert files(tmp_path / "fresh") == files(archive.path)
    assert (archive.read_cache("history"), Archive(tmp_path / "share").read_cache("history")) == (b"x", None)
    assert "archive itself" in ledger("sync", "./test-archive", expect=2).said
    assert "holds other files" in ledger("sync", ".", expect=2).said
    assert "s3://" in ledger("sync", "ftp://127.0.0.1/x", expect=2).said


@pytest.mark.parametrize("pattern", ["runs/*/*.json", "runs/*/*.parquet", "attachments/*/*"])
def test_a_damaged_download_is_refused_and_a_sound_copy_repairs_it(tmp_path, pattern):
    remote = archive_of(tmp_path / "remote", a_run(LEAKY))
    (path,) = remote.path.glob(pattern)
    backup = archive_of(tmp_path / "backup", a_run(LEAKY))
    remote.add(a_run(passed("b"), day=1))
    local = archive_of(tmp_path / "local", a_run(passed("c"), day=2))
    flip_a_bit(path)
    with pytest.raises(RemoteError, match=path.name):
        sync(local, remote)
    assert statuses(local) == [["b passed"], ["c passed"]]
    path.unlink()
    sync(backup, remote)
    sync(local, remote)
    assert len(loaded(local)) == 3
    assert not upkeep.verify(settings=settings_for(remote)).damaged


def test_a_sound_revision_is_not_given_up_for_a_damaged_one(tmp_path):
    local, remote = (archive_of(tmp_path / name, a_run(LEAKY)) for name in ("local", "remote"))
    CHANGES["thin"][0](remote)
    flip_a_bit(*remote.path.glob("runs/*/*.parquet"))
    before = files(local.path)
    with pytest.raises(RemoteError):
        sync(local, remote)
    assert files(local.path) == before


def test_two_folders_sync_with_each_other_at_once(ledger, tmp_path):
    for day, name in enumerate("ab"):
        archive_of(tmp_path / name, a_run(passed(name), day=day))
    done = ledger.together([ledger.command("sync", there, "--archive", here) for here, there in ("ab", "ba")])
    assert [each.code for each in done] == [0, 0], done
    assert statuses(Archive(tmp_path / "a")) == statuses(Archive(tmp_path / "b")) == [["a passed"], ["b passed"]]


def s3_environment(port):
    """An explicit endpoint and keys, so that no lookup of credentials leaves the machine."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
    }


class S3:
    """moto's server on loopback, with a log of requests and a way to make some fail."""

    def __init__(self, application):
        self._application = application
        self._turn = Lock()
        self.requests = []
        self.refuse = lambda method, path: None

    def __call__(self, environ, start_response):
        request = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        self.requests.append(request)
        if status := self.refuse(*request):
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            start_response(status, [("Content-Length", "0")])
            return []
        with self._turn:  # moto's own state is not safe between threads.
            return list(self._application(environ, start_response))

    def files(self, method):
        return [path for used, path in self.requests if used == method and ("/runs/" in path or "/attach" in path)]


@pytest.fixture(scope="module")
def server():
    import requests
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    s3 = S3(create_backend_app("s3"))
    running = make_server("127.0.0.1", 0, s3, threaded=True)
    Thread(target=running.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()
    s3.env = s3_environment(running.port)
    with requests.Session() as session:
        session.trust_env = False
        session.put(f"{s3.env['AWS_ENDPOINT_URL']}/results").raise_for_status()
    yield s3
    running.shutdown()


@pytest.fixture
def s3(server, ledger, tmp_path):
    server.refuse = lambda method, path: None
    server.url = f"s3://results/{tmp_path.name}"

    def sync_with_bucket(archive, url=server.url, expect=0):
        server.requests.clear()
        return ledger("sync", url, "--archive", archive, env=server.env, expect=expect).said

    server.sync = sync_with_bucket
    return server


def test_a_bucket_gets_only_what_is_missing_and_loses_what_was_removed(s3, tmp_path):
    one = archive_of(tmp_path / "one", a_run(LEAKY), a_run(passed("b"), day=1))
    s3.sync("one")
    sent = [path.rpartition(".")[2] for path in s3.files("PUT")]
    assert sorted(sent) == ["gz", "json", "json", "parquet", "parquet"] and sent[-1] == "json"
    s3.sync("stale")
    assert "already the same" in s3.sync("one")
    assert not s3.files("GET") + s3.files("PUT")
    CHANGES["plum"][0](one)
    CHANGES["thin"][0](one)
    s3.sync("one")
    assert len(s3.files("PUT")) == 2
    assert not any(path.endswith((".parquet", ".gz")) for path in s3.files("GET"))
    s3.sync("stale")
    assert not s3.files("PUT")
    assert "already the same" in s3.sync("one")
    s3.sync("fresh")
    assert files(tmp_path / "fresh") == files(tmp_path / "stale") == files(one.path)


def test_two_machines_sync_with_a_bucket_at_once(s3, ledger, tmp_path):
    for at, name in enumerate(("one", "other")):
        own = [a_run(passed(f"{name}{day}"), day=2 * day + at) for day in (1, 2)]
        archive = archive_of(tmp_path / name, a_run(LEAKY, day=-1), a_part(passed(name), shard=name), *own)
        CHANGES["pear" if at else "plum"][0](archive)
    commands = [ledger.command("sync", s3.url, "--archive", name, env=s3.env) for name in ("one", "other")]
    for _ in range(2):
        done = ledger.together(commands)
        assert [each.code for each in done] == [0, 0], done
    assert files(tmp_path / "one") == files(tmp_path / "other")
    merged = [
        ["a failed"],
        ["one passed", "other passed"],
        *([f"{n} passed"] for n in ("one1", "other1", "one2", "other2")),
    ]
    assert statuses(Archive(tmp_path / "one")) == merged
    assert "orchard" not in all_text(tmp_path / "one")


@pytest.mark.parametrize("suffix", [".gz", ".parquet", ".json"])
def test_a_transfer_that_breaks_off_shows_no_half_run_and_costs_nothing(s3, tmp_path, suffix):
    one = archive_of(tmp_path / "one", a_run(LEAKY))
    other = archive_of(tmp_path / "other")
    s3.sync("other")
    refuse = s3.refuse = lambda method, path: "testledger-" not in path and path.endswith(suffix) and "403 Forbidden"
    assert "access was refused" in s3.sync("one", expect=3)
    s3.refuse = lambda method, path: None
    s3.sync("other")
    assert not loaded(other)
    s3.sync("one")
    s3.refuse = refuse
    s3.sync("other", expect=3)
    assert not loaded(other)
    s3.refuse = lambda method, path: None
    s3.sync("other")
    assert files(other.path) == files(one.path)


def test_trouble_with_a_bucket_is_explained(s3, ledger, tmp_path):
    archive_of(tmp_path / "one", a_run(passed("a")))
    s3.sync("one")
    assert "no such bucket" in s3.sync("one", url="s3://absent/archive", expect=3)
    assert "holds other files" in s3.sync("one", url=f"{s3.url}/runs", expect=2)
    said = s3.sync("one", url="s3://name:hunter2@results/archive", expect=2)
    assert "environment" in said and "hunter2" not in said
    https_only = {**s3.env, "AWS_ALLOW_HTTP": "false"}
    assert "AWS_ALLOW_HTTP" in ledger("sync", s3.url, "--archive", "one", env=https_only, expect=3).said
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        env = s3_environment(unanswered.getsockname()[1])
        assert "did not answer" in ledger("sync", s3.url, "--archive", "one", env=env, expect=3).said
    assert statuses(Archive(tmp_path / "one")) == [["a passed"]]


def test_a_missing_extra_is_named(s3, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(LedgerError, match=r"testledger\[cloud\]"):
        upkeep.sync(s3.url, settings=settings_for(archive_of(tmp_path)))
