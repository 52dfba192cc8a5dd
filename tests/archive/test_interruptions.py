"""The real commands, killed or out of disk at every write, and racing each other."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count

import pytest

from testledger.api import maintenance
from testledger.api.add import add
from testledger.archive import Archive
from testledger.intake import Labels
from testledger.model import Upload
from tests.archive.samples import (
    PLUM,
    PLUM_RULE,
    START,
    a_part,
    a_run,
    archive_of,
    failed,
    files,
    loaded,
    passed,
    picture,
    settings_for,
    statuses,
    write_results,
)

SIDES = ("test-archive", "other")
# Each command, and the same through the API to finish its job.
JOBS = {
    "add r.json --run-id build-7 --shard 1": lambda root, settings: add(
        root / "r.json", labels=Labels(run_id="build-7", shard="1"), settings=settings
    ),
    "prune --keep 1": lambda root, settings: maintenance.prune(keep=1, settings=settings),
    "prune --keep 1 --logs-only": lambda root, settings: maintenance.prune(keep=1, logs_only=True, settings=settings),
    "remask": lambda root, settings: maintenance.remask(settings=settings),
    "sync other": lambda root, settings: maintenance.sync(root / "other", settings=settings),
}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    root = tmp_path_factory.mktemp("scene")
    first = passed("a", output=PLUM, attachments=picture(b"first"))
    shards = [a_part(first, shard="1", uploads=(Upload(START, PLUM),)), a_part(passed("b"), shard="2")]
    archive_of(root / "test-archive", *shards, a_run(passed("c"), day=1))
    other = archive_of(root / "other", *shards)
    maintenance.prune(keep=0, logs_only=True, settings=settings_for(other))
    other.add(a_run(failed("d", attachments=picture(b"other")), day=2))
    write_results(root / "r.json", ("a", "passed"), day=1)
    (root / "testledger.toml").write_text(f"[masking]\npatterns = ['{PLUM_RULE}']\n")
    return root


def runs_in(root):
    return [{run.info.id: run.tests for run in loaded(Archive(root / side))} for side in SIDES]


def lasting_files(root):
    """Without the hash of each record, which covers its time of arrival."""
    names = (name for side in SIDES for name in files(root / side) if not name.endswith(".tmp"))
    return sorted(re.sub(r"-\w{10}(?=\.(json|parquet)$)", "", name) for name in names)


@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("command", JOBS)
def test_a_fault_at_any_step_leaves_whole_runs_and_a_repeat_finishes(ledger, scene, tmp_path, command, fault):
    clean = shutil.copytree(scene, tmp_path / "clean")
    ledger(*command.split(), cwd=clean)
    before, after = runs_in(scene), runs_in(clean)
    assert before != after
    for step in count(1):
        root = shutil.copytree(scene, tmp_path / str(step))
        done = ledger(*command.split(), cwd=root, fault=fault, step=step, expect=None)
        if done.code == 0:
            break
        assert done.code == (-9 if fault == "kill" else 3 if "use other" in done.said else 2), done.said
        assert fault == "kill" or "Free some space" in done.said
        for side, now, old, new in zip(SIDES, runs_in(root), before, after, strict=True):
            assert all(now.get(run) in (old.get(run), new.get(run)) for run in {*now, *old, *new})
            assert not maintenance.verify(settings=settings_for(Archive(root / side))).damaged
        JOBS[command](root, settings_for(Archive(root / "test-archive"), PLUM_RULE))
        assert runs_in(root) == after
        assert lasting_files(root) == lasting_files(clean)
    assert step > 1
    assert runs_in(root) == after


def test_a_write_that_the_system_cuts_short_leaves_nothing_behind(ledger, tmp_path):
    archive = archive_of(tmp_path / "test-archive", a_run(passed("a")))
    write_results(tmp_path / "r.json", ("b", "failed"), day=1)
    assert "test-archive" in ledger("add", "r.json", fault="short", step=1500, expect=2).said
    assert statuses(archive) == [["a passed"]]
    ledger("add", "r.json")
    assert statuses(archive) == [["a passed"], ["b failed"]]
    assert len(files(archive.path)) == 5


def test_eight_writers_race_to_begin_an_archive(ledger, tmp_path):
    write_results(tmp_path / "same.json", ("same", "passed"), day=1)
    commands = []
    for writer in range(8):
        write_results(tmp_path / f"shard{writer}.json", (f"t{writer}", "passed"))
        commands += [("add", f"shard{writer}.json", "--run-id", "build-7"), ("add", "same.json")]
    done = ledger.together([ledger.command(*command) for command in commands])
    assert {each.code for each in done} == {0}, done
    assert sum("already stored" in each.said for each in done) == 7
    assert statuses(Archive(tmp_path / "test-archive")) == [[f"t{n} passed" for n in range(8)], ["same passed"]]


def test_prune_waits_for_an_add_that_has_written_its_attachment(tmp_path, monkeypatch):
    archive = archive_of(tmp_path, a_run(passed("a")))
    commit, pruning = archive._store.write_part, []
    with ThreadPoolExecutor() as pool:

        def commit_while_pruning(*arguments):
            pruning.append(pool.submit(maintenance.prune, keep=5, settings=settings_for(archive)))
            wait(pruning, timeout=0.3)
            commit(*arguments)

        monkeypatch.setattr(archive._store, "write_part", commit_while_pruning)
        archive.add(a_run(failed("b", attachments=picture(b"image")), day=1))
    assert pruning[0].result().untouched == 2
    assert not maintenance.verify(settings=settings_for(archive)).damaged
