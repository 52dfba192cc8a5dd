"""The site's folder: other people's files, killed builds, full disks and racing builds."""

import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import testledger
from testledger import LedgerError, Settings
from tests.builders import broken_links, contents, failed, passed, text_of, write_run

SITE = Path("test-site")
# Runs the real command in a fork for each step, killed just before that step's write.
KILL_AT_EACH_STEP = """
import itertools, os, shutil, sys
import testledger.cli.build, testledger.cli

def build(kill_at):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    steps = itertools.count(1)
    def audit(event, args):
        if event in ("os.rename", "os.remove") and "test-site" in str(args[0]) and next(steps) == kill_at:
            os._exit(9)
    sys.addaudithook(audit)
    sys.argv = ["testledger", "build"]
    testledger.cli.main()

for step in itertools.count(1, 3):
    shutil.rmtree("test-site")
    shutil.copytree("before", "test-site")
    if build(step) != 9:
        break
    assert build(0) == 0
    shutil.copytree("test-site", f"after/{step}")
"""


def test_a_foreign_folder_is_refused_before_anything_is_stored(cli, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.html").write_text("mine")
    done = cli("build", write_run(tmp_path, 1, [passed("a")]), "--out", "docs", expect=2)
    assert "docs" in done.stderr
    assert "--out" in done.stderr
    assert contents(tmp_path / "docs") == {"index.html": b"mine"}
    assert not (tmp_path / "test-archive").exists()


def test_files_put_into_the_site_are_never_touched(here):
    testledger.build(write_run(here, 1, [passed("a")]))
    for name in ("CNAME", "runs/notes.html", "runs/day-3.html"):
        (SITE / name).write_text("mine")
    testledger.build(write_run(here, 2, [passed("a")]))
    with pytest.raises(LedgerError, match=r"day-3\.html is in the way"):
        testledger.build(write_run(here, 3, [passed("a")]))
    assert [(SITE / name).read_text() for name in ("CNAME", "runs/notes.html", "runs/day-3.html")] == ["mine"] * 3


def test_an_edited_manifest_cannot_delete_outside_the_site(here):
    testledger.build(write_run(here, 1, [passed("a")]))
    (here / "precious.txt").write_text("mine")
    manifest = json.loads((SITE / "testledger-site.json").read_text())
    manifest["files"] |= {"../precious.txt": ["", 4], str(here / "precious.txt"): ["", 4]}
    (SITE / "testledger-site.json").write_text(json.dumps(manifest))
    testledger.build()
    assert (here / "precious.txt").read_text() == "mine"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_build_killed_at_any_write_is_finished_by_the_next(here):
    Path("testledger.toml").write_text("full_runs = 1")
    testledger.build(write_run(here, 1, [passed("a")]))
    SITE.rename("before")
    testledger.build(write_run(here, 2, [failed("a")]))
    whole = contents(SITE)
    subprocess.run([sys.executable, "-c", KILL_AT_EACH_STEP], check=True, capture_output=True)
    finished = list((here / "after").iterdir())
    assert len(finished) >= 5
    assert all(contents(site) == whole for site in finished)


def test_a_full_disk_is_named_and_the_next_build_finishes(here, monkeypatch):
    testledger.build(write_run(here, 1, [passed("a")]))
    testledger.add(write_run(here, 2, [failed("a")]))
    write_bytes = Path.write_bytes

    def half_then_full(path, content):
        write_bytes(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(LedgerError, match=r"No space left on device\. Free some"):
        patch.setattr(Path, "write_bytes", half_then_full)
        testledger.build()
    assert broken_links(SITE) == []
    testledger.build()
    testledger.build(settings=Settings(out=Path("fresh")))
    assert contents(SITE) == contents(here / "fresh")


def test_racing_builds_leave_one_whole_site(cli, tmp_path):
    runs = [write_run(tmp_path, day, [failed("a") if day % 2 else passed("a")]) for day in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: cli("build", run), runs))
    cli("build", "--out", "fresh")
    assert contents(tmp_path / SITE) == contents(tmp_path / "fresh")


def test_the_site_is_built_around_a_damaged_run_with_a_warning(cli, tmp_path):
    cli("add", write_run(tmp_path, 1, [passed("a")]))
    (damaged,) = (tmp_path / "test-archive").rglob("*.parquet")
    damaged.write_bytes(damaged.read_bytes()[:-20])
    done = cli("build", write_run(tmp_path, 2, [passed("a")]))
    assert damaged.name in done.stderr
    assert "1 passed" in text_of(tmp_path / SITE / "runs/day-2.html")
    assert broken_links(tmp_path / SITE) == []
