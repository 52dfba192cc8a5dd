"""A summary stands in for an archive's older runs, and never changes an answer."""

import random
import shutil
from datetime import timedelta

import pytest

from testledger.archive import Archive, open_remote
from testledger.history import builds, timeline
from testledger.history.load import history_of, judge_beside
from testledger.settings import Settings
from tests.archive.samples import START, a_part, a_run, archive_of, failed, passed

SETTINGS = Settings()


@pytest.fixture(autouse=True)
def short_summaries(monkeypatch):
    monkeypatch.setattr(timeline, "RECENT_BUILDS", 3)
    monkeypatch.setattr(timeline, "BUILDS_PER_SUMMARY", 2)


def run_of(number, *, hour=None, make=a_run, **labels):
    tests = [(failed if number % 4 > 1 else passed)("pays"), passed("ships")]
    started = START + timedelta(hours=number if hour is None else hour)
    usual = {"branch": "main", "commit": f"{number:07x}", "build": str(number), "job": "test", "started": started}
    return make(*tests, **usual | labels)


def conclusions(archive):
    history = history_of(archive, SETTINGS)
    return list(history.plans), list(history.stored.items()), history.builds, history.bugs, history.damaged


def without_cache(path):
    copy = path.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    return Archive(shutil.copytree(path, copy, ignore=shutil.ignore_patterns(".cache")))


@pytest.fixture
def summarised(tmp_path):
    """Builds 1 to 6 are in the summary, and 7 to 9 are not."""
    runs = [run_of(number, branch="topic" if number == 3 else "main") for number in range(2, 10)]
    history_of(archive_of(tmp_path / "archive", run_of(1, make=a_part, id="first"), *runs), SETTINGS)
    assert len(Archive(tmp_path / "archive").recent().runs) == 3
    return tmp_path / "archive"


CHANGES = {
    "a new build": [run_of(10)],
    "a job of an old build": [run_of(2, hour=10, environment="mac")],
    "a nightly on an old commit": [run_of(2, hour=30, build="10")],
    "an old build that comes late": [run_of(20, hour=2.5, job=None)],
    "a build that waited for a runner": [run_of(0, hour=6.5)],
    "a part of an old run": [run_of(11, make=a_part, id="first", shard="2")],
    "the id of an old run": [run_of(10, id="first", id_from="source")],
    "a pull request into an old branch": [run_of(10, pull_request="7", target_branch="topic")],
    "an old branch that becomes tracked": [run_of(number, branch="topic", kind="e2e") for number in range(10, 15)],
    "another default branch": [run_of(10, default_branch="topic")],
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_run_that_bears_on_older_builds_is_judged_as_by_a_full_replay(summarised, change):
    for run in CHANGES[change]:
        assert judge_beside(run, Archive(summarised), SETTINGS) == judge_beside(
            run, without_cache(summarised), SETTINGS
        )
        Archive(summarised).add(run)
    expected = conclusions(without_cache(summarised))
    assert [conclusions(Archive(summarised)) for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("suffix", [".json", ".parquet"])
@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x")])
def test_damage_to_an_older_run_shows(summarised, suffix, spoil):
    spoil(summarised / (Archive(summarised).listing().runs[1].records[0].name + suffix))
    found = conclusions(Archive(summarised))
    assert found[-1]
    assert found[:-1] == conclusions(without_cache(summarised))[:-1]


def test_any_mix_of_stale_damaged_and_missing_caches_gives_the_same_history(tmp_path):
    chance, share, versions = random.Random(3), tmp_path / "share", {}
    for number in range(1, 25):
        job = Archive(tmp_path / f"job-{number}", remote=open_remote(str(share)))
        job.add(run_of(number))
        history_of(job, SETTINGS)
        job.save()
        if number % 4 == 0:
            assert conclusions(job) == conclusions(without_cache(share))
        for path in sorted(share.glob(".cache/[hi]*")):
            versions.setdefault(path, [None, b"rubbish"]).append(path.read_bytes())
            if chance.random() < 0.3:
                content = chance.choice(versions[path])
                path.unlink() if content is None else path.write_bytes(content)


def test_the_first_branch_stored_stays_the_default_when_it_is_in_the_summary(tmp_path):
    runs = [run_of(number, branch="develop" if number < 3 else "topic") for number in range(1, 10)]
    history_of(archive_of(tmp_path, *runs), SETTINGS)
    history = history_of(Archive(tmp_path), SETTINGS)
    assert (history.default_branch, len(history.recent)) == ("develop", 3)


def test_a_pull_request_into_a_long_lived_branch_needs_no_older_run(tmp_path, monkeypatch):
    monkeypatch.setattr(builds, "BUILDS_TO_BE_LONG_LIVED", 4)
    runs = [run_of(0), *(run_of(number, branch="develop") for number in range(1, 11))]
    history_of(archive_of(tmp_path / "archive", *runs), SETTINGS)
    archive, request = Archive(tmp_path / "archive"), run_of(11, pull_request="7", target_branch="develop")
    expected = judge_beside(request, without_cache(archive.path), SETTINGS)
    monkeypatch.delattr(Archive, "load")
    monkeypatch.setattr(Archive, "listing", None)
    assert judge_beside(request, archive, SETTINGS) == expected
    assert [since.commit for since in expected.changes.still_failing.values()] == [runs[-1].info.commit]
    assert expected.changes.new.ids == []
