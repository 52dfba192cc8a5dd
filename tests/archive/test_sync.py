import shutil
import socket
import sys
from itertools import combinations_with_replacement
from pathlib import Path

import pytest

from testledger.api import maintenance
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
    drop,
    failed,
    files,
    flip_a_bit,
    loaded,
    passed,
    picture,
    settings_for,
    statuses,
)
from tests.archive.servers import answering, s3_environment, served

LEAKY = failed("a", message=f"sent {PLUM} and {PEAR}", output="BULK", attachments=picture(b"BULK"))
UNFINISHED = a_source(LEAKY, crashed="Still running.", uploads=(Upload(START, f"{PLUM}/{PEAR}"),))
# What one side did on its own, and the text that must then be on neither.
CHANGES = {
    "nothing": (lambda archive: None, ()),
    "plum": (lambda archive: maintenance.remask(settings=settings_for(archive, PLUM_RULE)), (PLUM,)),
    "pear": (lambda archive: maintenance.remask(settings=settings_for(archive, PEAR_RULE)), (PEAR,)),
    "thin": (lambda archive: maintenance.prune(keep=0, logs_only=True, settings=settings_for(archive)), ("BULK",)),
    "drop": (lambda archive: drop(archive), (PLUM, PEAR, "BULK")),
    "finish": (lambda archive: archive.add(a_source(LEAKY, passed("b", message=f"{PEAR}, {PLUM}"))), ()),
}


def sync(archive, other):
    return maintenance.sync(other.path, settings=settings_for(archive))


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
    assert not maintenance.verify(settings=settings_for(one)).damaged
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
    other.add(a_part(passed("a", output=f"quite another text, {PLUM}"), shard="1", attempt=2))
    maintenance.prune(keep=9, settings=settings_for(other))
    maintenance.sync(other.path, settings=settings_for(one, PLUM_RULE))
    assert statuses(other) == [["a passed"]]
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
    guessed = [
        a_run(passed("c", duration=1.2345678), passed("d", duration=2.3456), start_is_guessed=True, day=day)
        for day in (2, 3)
    ]
    one = archive_of(tmp_path / "one", UNFINISHED, a_part(failed("x"), shard="1", attempt=1, day=1), guessed[0])
    other = archive_of(tmp_path / "other", a_source(passed("a")), a_part(passed("x"), shard="1", attempt=2, day=1))
    other.add(guessed[1])
    shutil.copytree(other.path, one.path, dirs_exist_ok=True)
    assert statuses(one) == [["a passed"], ["x passed"], ["c passed", "d passed"]]


def test_the_sync_command(ledger, tmp_path):
    archive = archive_of(tmp_path / "test-archive", a_run(LEAKY))
    archive.write_cache("pages", b"x")
    assert "0 runs updated here, 1 there" in ledger("sync", "share").said
    assert "nothing to fetch or send" in ledger("sync", (tmp_path / "share").as_uri()).said
    assert "1 run updated here" in ledger("sync", "share", "--archive", "fresh").said
    assert files(tmp_path / "fresh") == files(archive.path)
    assert (archive.read_cache("pages"), Archive(tmp_path / "share").read_cache("pages")) == (b"x", None)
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
    assert not maintenance.verify(settings=settings_for(remote)).damaged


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


@pytest.fixture
def s3(s3_server, ledger, tmp_path):
    server = s3_server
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
    assert "nothing to fetch or send" in s3.sync("one")
    assert not s3.files("GET") + s3.files("PUT")
    CHANGES["plum"][0](one)
    CHANGES["thin"][0](one)
    s3.sync("one")
    assert len(s3.files("PUT")) == 2
    assert not any(path.endswith((".parquet", ".gz")) for path in s3.files("GET"))
    s3.sync("stale")
    assert not s3.files("PUT")
    assert "nothing to fetch or send" in s3.sync("one")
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
        maintenance.sync(s3.url, settings=settings_for(archive_of(tmp_path)))


S3_ERRORS = {
    "301 Moved Permanently": ("<Code>PermanentRedirect</Code>", "Set AWS_REGION to the bucket's region"),
    "400 Wrong region": ("<Code>AuthorizationHeaderMalformed</Code> expecting 'eu-west-2'", "AWS_REGION to eu-west-2"),
    "400 Expired": ("<Code>ExpiredToken</Code>", "credentials have expired"),
    "400 Bad Request": ("<Code>InvalidBucketName</Code>", "rejected the request (HTTP 400, InvalidBucketName)"),
}


@pytest.mark.parametrize("status", S3_ERRORS)
def test_a_buckets_error_names_its_cause(ledger, status):
    body, advice = S3_ERRORS[status]
    with served(answering(status, f"<Error>{body}</Error>")) as port:
        assert advice in ledger("sync", "s3://results/shop", env=s3_environment(port), expect=3).said


def test_the_advice_for_azure_names_azures_variable_and_works(ledger):
    with served(answering("403 Forbidden")) as port:
        env = {"AZURE_STORAGE_ACCOUNT_NAME": "shop", "AZURE_STORAGE_ACCOUNT_KEY": "bWFkZSB1cA=="}
        env["AZURE_STORAGE_ENDPOINT"] = f"http://127.0.0.1:{port}"
        assert "AZURE_ALLOW_HTTP=true" in ledger("sync", "az://results/shop", env=env, expect=3).said
        env["AZURE_ALLOW_HTTP"] = "true"
        assert "access was refused" in ledger("sync", "az://results/shop", env=env, expect=3).said


def test_what_arrives_is_masked_by_todays_rules_on_both_sides(tmp_path):
    ours, theirs = archive_of(tmp_path / "ours"), archive_of(tmp_path / "theirs", a_run(LEAKY, branch=PLUM))
    maintenance.sync(theirs.path, settings=settings_for(ours, PLUM_RULE))
    assert statuses(ours) == statuses(theirs) == [["a failed"]]
    assert PLUM not in all_text(ours.path) + all_text(theirs.path)


@pytest.mark.parametrize("rules", [(PLUM_RULE,), ()], ids=["with the rule", "without it"])
@pytest.mark.parametrize(
    "run",
    [a_run(LEAKY, branch=PLUM), a_source(LEAKY, id=PLUM), a_part(failed(PLUM), id=PLUM)],
    ids=["label", "id", "run-id"],
)
def test_a_stale_copy_does_not_bring_back_a_masked_id_or_label(tmp_path, run, rules):
    masked, stale = archive_of(tmp_path / "masked", run), archive_of(tmp_path / "stale", run)
    CHANGES["plum"][0](masked)
    maintenance.sync(masked.path, settings=settings_for(stale, *rules))
    assert len(loaded(masked)) == 1
    assert files(masked.path) == files(stale.path)
    assert PLUM not in all_text(stale.path)


def test_a_folder_that_cannot_be_written_is_only_read(tmp_path, monkeypatch):
    ours, theirs = (
        archive_of(tmp_path / "ours", a_run(passed("b"), day=1)),
        archive_of(tmp_path / "theirs", a_run(LEAKY)),
    )
    before = {path: path.stat().st_mtime_ns for path in theirs.path.rglob("*")}
    # Permissions do not bind the root user, whom tests often run as.
    monkeypatch.setattr("os.access", lambda path, mode: not Path(path).is_relative_to(theirs.path))
    assert maintenance.sync(theirs.path, settings=settings_for(ours, PLUM_RULE)) == (1, 0, 0)
    assert not any(maintenance.sync(theirs.path, settings=settings_for(ours, PLUM_RULE)))
    assert statuses(ours) == [["a failed"], ["b passed"]]
    assert PLUM not in all_text(ours.path)
    assert {path: path.stat().st_mtime_ns for path in theirs.path.rglob("*")} == before
