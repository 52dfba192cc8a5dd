"""Jobs that start with nothing and share one history."""

import json
import shutil
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

import testledger
from testledger import LedgerError, RemoteError
from testledger.archive import open_remote
from tests.archive.servers import git_host, served
from tests.builders import contents, failed
from tests.ci.jobs import GREEN, RED, commit, git, write_results

ONLY_NEW = {"check": {"only_new": True}}
ONE_COMMAND = ("build", "results/", "--remote", "git+origin#test-history", "--check")


def test_six_parallel_jobs_share_one_history_through_git_with_one_command(cli, origin, tmp_path):
    def job(number):
        git(tmp_path, "clone", "--depth=1", origin.as_uri(), checkout := tmp_path / f"job-{number}")
        before = contents(checkout / ".git")
        write_results(checkout, 1 + number // 6, RED if number == 4 else GREEN, environment=f"os-{number % 6}")
        cli(*ONE_COMMAND, cwd=checkout, expect=int(number == 4))
        assert contents(checkout / ".git") == before
        assert git(checkout, "status", "--porcelain") == ""
        return json.loads((checkout / "test-site/data/runs.json").read_text())

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(job, range(6)))
    runs = job(6)
    assert sorted(run["verdict"] for run in runs) == ["feature_bug", *["passed"] * 6]
    assert git(origin, "ls-tree", "--name-only", "main") == ".gitignore\n"


def test_each_command_judges_by_the_shared_history(jobs):
    jobs.call(testledger.add, jobs.folder(1, RED), "results")
    assert "Started a new history" in jobs.progress.text
    assert jobs.call(testledger.check, jobs.folder(2, RED), "results", settings=ONLY_NEW)
    assert jobs.build(jobs.folder(3, RED), check=True, settings=ONLY_NEW).checked
    source = jobs.folder(4, RED) / "results"
    command = [sys.executable, "-c", f"import shutil; shutil.copytree({str(source)!r}, 'results'); exit(1)"]
    assert jobs.call(testledger.run, jobs.folder(), command, check=True, settings=ONLY_NEW).exit_code == 0
    assert not jobs.call(testledger.check, jobs.folder(), run=commit(1))
    assert jobs.saved() == ["1", "3", "4"]


def test_results_are_saved_and_gated_when_the_site_cannot_be_built(jobs):
    for build, tests in enumerate((GREEN, RED), 1):
        (jobs.folder(build, tests) / "test-site").write_text("In the way.")
    with pytest.raises(LedgerError, match="the site cannot go there"):
        jobs.build(jobs.root / "job-1", site=True, check=True)
    assert jobs.build(jobs.root / "job-2", site=True, check=True).checked.passed is False
    assert "the site cannot go there" in jobs.progress.text
    assert jobs.saved() == ["1", "2"]


def test_a_pull_request_is_saved_only_when_the_setting_says_so(jobs):
    jobs.build(jobs.folder(1, RED))
    before = contents(jobs.root / "history")
    folder = jobs.folder(2, RED, pull_request="7", branch="topic")
    assert jobs.build(folder, check=True, settings=ONLY_NEW).checked
    assert "save_pull_requests" in jobs.progress.text
    jobs.call(testledger.build, folder)
    assert contents(jobs.root / "history") == before
    jobs.build(folder, settings={"save_pull_requests": True})
    assert jobs.saved() == ["1", "2"]


def test_a_reused_workspace_does_not_save_what_a_pull_request_left(jobs):
    jobs.build(jobs.folder(1, GREEN))
    folder = jobs.folder(2, RED, pull_request="7", branch="topic")
    jobs.build(folder)
    caches = {path: path.read_bytes() for path in jobs.root.glob("history/.cache/history-*")}
    write_results(folder, 3, GREEN)
    jobs.build(folder)
    assert caches and caches == {path: path.read_bytes() for path in jobs.root.glob("history/.cache/history-*")}
    assert jobs.saved() == ["1", "3"]


def test_a_dry_run_saves_nothing(jobs):
    jobs.build(jobs.folder(1, GREEN), dry_run=True)
    assert not (jobs.root / "history").exists()


def test_read_access_is_enough_to_be_gated(jobs, bucket):
    jobs.build(jobs.folder(1, RED))
    bucket.refuse = lambda method, _: method != "GET" and "403 Forbidden"
    assert jobs.build(jobs.folder(2, RED), check=True, site=True, settings=ONLY_NEW).checked
    assert "access was refused" in jobs.progress.text
    assert jobs.saved() == ["1"]


@pytest.mark.parametrize("rule", [{"only_new": True}, {"allow_known": True}, {"min_pass_rate": 10}])
def test_without_credentials_nothing_is_excused_even_by_what_an_earlier_job_left(jobs, bucket, rule):
    jobs.settings |= {"check": rule, "known_issues": [{"match": "pays"}]}
    jobs.build(jobs.folder(1, RED))
    reused = jobs.folder(2, RED)
    assert jobs.build(reused, check=True).checked
    bucket.refuse = lambda *_: "403 Forbidden"
    for build, tests in ((3, RED), (4, GREEN)):
        write_results(reused, build, tests)
        for folder in (reused, jobs.folder(build, tests)):
            assert jobs.call(testledger.check, folder, "results").passed is (tests is GREEN)
            assert jobs.build(folder, check=True, site=True).checked.passed is (tests is GREEN)
            assert "access was refused" in jobs.progress.text
            assert "excuses no failure" in jobs.progress.text
    with pytest.raises(RemoteError, match="access was refused"):
        jobs.call(testledger.check, jobs.folder(), run="latest")


@pytest.mark.parametrize("failing", ["every request", "writes", "old runs"])
def test_another_failure_of_the_remote_is_raised_unless_the_gate_failed(jobs, bucket, failing):
    jobs.build(jobs.folder(1, GREEN))
    jobs.settings["time_zone"] = "Europe/Oslo"  # History's cache no longer fits, so old runs must be read.
    bucket.refuse = lambda method, path: (
        {"every request": True, "writes": method == "PUT", "old runs": method == "GET" and ".parquet" in path}[failing]
        and "400 Bad Request"
    )
    with pytest.raises(RemoteError, match="HTTP 400"):
        jobs.build(folder := jobs.folder(2, GREEN), check=True)
    assert list(folder.glob("test-archive/runs/*/*.parquet"))
    assert jobs.build(jobs.folder(3, RED), check=True).checked.passed is False
    assert "HTTP 400" in jobs.progress.text
    bucket.refuse = lambda *_: None
    jobs.call(testledger.build, folder, site=False)
    assert "2" in jobs.saved()


@pytest.mark.parametrize(("command", "red"), [("add", 3), ("build --check", 1), ("check --only-new", 1)])
def test_the_commands_exit_3_for_the_remote_and_1_for_the_gate(cli, jobs, command, red):
    for tests, code in ((GREEN, 3), (RED, red)):
        done = cli(*command.split(), "results", "--remote", "git+./gone.git#h", cwd=jobs.folder(1, tests), expect=code)
        assert "gone.git" in done.stderr


def test_a_token_in_the_url_is_never_printed_or_stored(cli, jobs, origin):
    token = "plain-words-only"
    with served(git_host(origin.parent, readers=[], writers=[])) as port:
        url = f"git+http://ci:{token}@127.0.0.1:{port}/origin.git#history"
        folder = jobs.folder(1, [failed("a", f"saw {token} and ntfy://my-topic")])
        environ = {"TESTLEDGER_NOTIFY_URLS": "ntfy://my-topic"}
        said = cli("build", "results", "--remote", url, cwd=folder, env=environ).said
    assert "Going on without the shared history" in said
    shutil.rmtree(folder / "results")
    written = said.encode() + b"".join(contents(folder).values())
    assert b"saw [masked] and [masked]" in written
    assert token.encode() not in written
    assert b"my-topic" not in written


def test_without_inputs_another_build_never_passes_in_place_of_this_one(jobs, monkeypatch):
    jobs.build(jobs.folder(1, RED))
    jobs.build(jobs.folder(2, GREEN))
    monkeypatch.setenv("JENKINS_URL", "https://ci.example/")
    monkeypatch.setenv("GIT_COMMIT", commit(1))
    assert jobs.call(testledger.build, jobs.folder(), check=True, site=False).checked.passed is False
    monkeypatch.setenv("GIT_COMMIT", commit(3))
    with pytest.raises(LedgerError, match="No results of this build"):
        jobs.call(testledger.build, jobs.folder(), check=True, site=False)


def test_a_job_fetches_no_more_files_as_the_history_grows(jobs, bucket):
    fetched = []
    for first, last in ((1, 5), (6, 50)):
        folder = jobs.folder()
        for build in range(first, last):
            write_results(folder / "old" / str(build), build, GREEN)
        jobs.call(testledger.add, folder, "old", grouping="each")
        bucket.requests.clear()
        assert jobs.build(jobs.folder(last, GREEN), check=True).checked
        fetched.append(len(bucket.requests))
    assert fetched[1] <= fetched[0] + 2


def test_a_job_that_is_given_the_last_site_does_not_fetch_the_old_runs_again(jobs, bucket):
    first = jobs.folder()
    for build in range(1, 9):
        write_results(first / "results" / str(build), build, GREEN)
    jobs.build(first, grouping="each", site=True)
    shutil.copytree(first / "test-site", (later := jobs.folder(9, GREEN)) / "test-site")
    bucket.requests.clear()
    assert len(jobs.build(later, site=True).runs) == 9
    assert len([path for path in bucket.files("GET") if path.endswith(".parquet")]) <= 1


def test_without_credentials_a_run_that_was_listed_earlier_does_not_pass_as_the_latest(jobs, bucket):
    jobs.build(jobs.folder(1, GREEN))
    reused = jobs.folder()
    assert jobs.call(testledger.check, reused, run="latest")
    jobs.build(jobs.folder(2, RED))
    bucket.refuse = lambda *_: "403 Forbidden"
    with pytest.raises(RemoteError, match="access was refused"):
        jobs.call(testledger.check, reused, run="latest")
    with pytest.raises(RemoteError, match="access was refused"):
        jobs.call(testledger.build, reused, check=True)


@pytest.fixture
def long_history(jobs, bucket, monkeypatch):
    """Twelve builds of three jobs, of which the last six builds are recent. A bug has been open from the start."""
    monkeypatch.setattr("testledger.history.timeline.RECENT_BUILDS", 6)
    monkeypatch.setattr("testledger.history.timeline.BUILDS_PER_SUMMARY", 6)
    monkeypatch.setattr("testledger.history.load._BUILDS_PER_LOG", 6)
    folder = jobs.folder()
    for build, system in product(range(1, 13), "abc"):
        write_results(folder / "old" / f"{build}{system}", build, RED, environment=system)
    jobs.call(testledger.add, folder, "old", grouping="each")
    bucket.requests.clear()


def fetched(bucket):
    return [path.rpartition("/")[2] for method, path in bucket.requests if method == "GET"]


def test_a_job_does_without_the_older_runs(jobs, bucket, long_history):
    pull_request = jobs.folder(13, RED, environment="a", pull_request="7")
    assert jobs.call(testledger.check, pull_request, "results", settings=ONLY_NEW)
    for folder in (pull_request, jobs.folder(13, RED, environment="a")):
        assert jobs.build(folder, check=True, settings=ONLY_NEW).checked
    assert "index-older" not in fetched(bucket)
    assert not bucket.files("GET")
    assert len(jobs.saved()) == 37
    assert "index-older" in fetched(bucket)


@pytest.mark.parametrize("is_spoiled", [False, True])
def test_a_late_job_fetches_each_later_build_in_one_request(jobs, bucket, long_history, is_spoiled):
    if is_spoiled:
        open_remote(jobs.settings["remote"]).write_cache("history-tables-10", b"rubbish")
    assert jobs.build(jobs.folder(9, RED, environment="d"), check=True).build.label == "#9"
    assert sum(name.startswith("history-tables") for name in fetched(bucket)) == 4
    assert len(bucket.files("GET")) == (3 if is_spoiled else 0)


def test_a_published_site_gains_a_shard_through_a_remote_whose_url_holds_its_token(jobs, origin):
    writer = f"Basic {b64encode(b'ci:made-up-token').decode()}"
    with served(git_host(origin.parent, readers=[], writers=[writer])) as port:
        jobs.settings |= {"remote": f"git+http://ci:made-up-token@127.0.0.1:{port}/origin.git#h", "changes_only": True}
        jobs.build(first := jobs.folder(1, GREEN[:1], shard="1"), site=True)
        (site := jobs.folder(1, GREEN[1:], shard="2") / "test-site").mkdir()
        shutil.copy(first / "test-site/testledger-site.json", site)
        built = jobs.build(site.parent, site=True)
    assert [path.stem for path in site.glob("runs/*.html")] == [built.added[0].id]
