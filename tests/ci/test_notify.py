"""`build --notify` sends a message for each change, and only then."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import testledger
from testledger import LedgerError, RemoteError
from testledger.api import notifications
from tests.builders import failed, passed
from tests.ci.jobs import GREEN, RED, write_results

BROKE, RECOVERED = "main is broken", "main has recovered"
PARALLEL_JOBS = 4
SEARCH_FAILS = failed("finds", "TypeError: no index", suite="tests.search.test_index")


@pytest.fixture
def job(jobs, chat):
    jobs.settings["notify"] = {"urls": [chat.url()]}
    return lambda build, tests, **more: jobs.build(jobs.folder(build, tests, **more), notify=True)


@pytest.fixture(params=["none", "folder", "git", "bucket"])
def each_remote(jobs, request, monkeypatch):
    if request.param == "none":
        jobs.settings |= {"remote": None, "archive": jobs.root / "archive"}
    elif request.param == "git":
        jobs.settings["remote"] = f"git+{request.getfixturevalue('origin')}#history"
    elif request.param == "bucket":
        request.getfixturevalue("bucket")


def test_green_red_red_green_sends_exactly_two_messages(job, chat, each_remote, monkeypatch):
    monkeypatch.setattr(notifications, "SECONDS_FOR_RIVAL_WRITES", 0)
    sent = [len(job(build, tests).notified) for build, tests in enumerate((GREEN, RED, RED, GREEN), 1)]
    assert sent == [0, 1, 0, 1]
    assert chat.titles() == [BROKE, RECOVERED]


def test_the_message_names_the_bug_the_commits_and_the_owner_with_a_link(jobs, job, chat):
    jobs.settings |= {"site_url": "https://tests.example/", "modules": [{"match": "*cart*", "owner": "@shop/pay"}]}
    job(1, GREEN)
    job(2, RED)
    [bug] = jobs.call(testledger.runs, jobs.folder())[0].bugs
    for fact in (bug.title, "Commits 00010001..00020002", "Owner: @shop/pay", f"https://tests.example/bugs/{bug.id}"):
        assert fact in chat.last_text
    job(3, GREEN)
    assert f"Fixed: {bug.title}" in chat.last_text


def test_a_job_that_is_run_again_says_only_what_is_new(jobs, job, chat):
    job(1, GREEN)
    folder = jobs.folder(2, RED, attempt=1)
    for _ in range(2):
        jobs.build(folder, notify=True)
        jobs.call(testledger.build, folder, notify=True, site=False)
    job(2, RED, attempt=2)
    assert chat.titles() == [BROKE]
    job(2, GREEN, attempt=3)
    job(2, GREEN, attempt=4)
    assert chat.titles() == [BROKE, RECOVERED]


@pytest.mark.parametrize("trouble", ["one bug", "a bug each", "crashes"])
def test_the_jobs_of_one_build_send_one_message(job, chat, trouble):
    for build in range(1, 5):
        for number in range(4):
            tests = [passed(f"only_{number}", f"tests.part_{number}"), *(RED if trouble == "one bug" else GREEN)]
            more = {"crashed": "Out of memory."} if trouble == "crashes" else {}
            if trouble == "a bug each":
                tests[0] |= {"status": "failed", "message": f"Fault{number}Error: in part {number}"}
            if build in (1, 4):
                tests, more = [passed(f"only_{number}", f"tests.part_{number}"), *GREEN], {}
            job(build, tests, environment=f"os-{number}", **more)
    assert chat.titles() == ["main has a crashed test run" if trouble == "crashes" else BROKE, RECOVERED]


def test_parallel_jobs_that_all_see_the_change_send_one_message(jobs, job, chat, each_remote):
    def finish(folder):
        settings = testledger.load_settings(**{"archive": folder / "archive"} | jobs.settings)
        testledger.build(folder / "results", notify=True, site=False, settings=settings)

    with ThreadPoolExecutor(PARALLEL_JOBS) as pool:
        list(pool.map(finish, [jobs.folder(1, RED, environment=f"os-{number}") for number in range(PARALLEL_JOBS)]))
    assert chat.titles() == [BROKE]


def test_a_crash_is_not_over_until_the_shard_that_crashed_is_back(jobs, job, chat):
    for build, crashes in enumerate((False, True, True, False), 1):
        for shard in range(4):
            tests = [passed(f"test_{shard}_{number}") for number in range(5)]
            folder = jobs.folder(build, tests, **{"crashed": "Killed."} if crashes and shard == 3 else {})
            jobs.build(folder, notify=True, labels=testledger.Labels(run_id=f"run-{build}", shard=str(shard)))
    assert chat.titles() == ["main has a crashed test run", RECOVERED]


def test_the_late_job_of_an_old_build_sends_nothing(job, chat):
    job(1, GREEN)
    job(2, RED)
    job(1, GREEN, environment="slow")
    job(3, GREEN)
    job(2, RED, environment="slow")
    assert chat.titles() == [BROKE, RECOVERED]
    job(4, RED, environment="slow")
    assert chat.titles() == [BROKE, RECOVERED, BROKE]


def test_owners_hear_of_their_own_bugs(jobs, job, chat):
    jobs.settings["modules"] = [{"match": "*cart*", "owner": "@pay"}, {"match": "*search*", "owner": "@search"}]
    jobs.settings["notify"]["owners"] = [{"owner": name, "urls": [chat.url(name)]} for name in ("pay", "search")]
    for build, tests in enumerate((GREEN, RED, [*RED[:2], SEARCH_FAILS], [*GREEN[:2], SEARCH_FAILS], GREEN), 1):
        job(build, tests)
    assert chat.titles() == [BROKE, BROKE, "main has partly recovered", RECOVERED]
    for room, own, other in (("pay", "price", "no index"), ("search", "no index", "price")):
        assert chat.titles(room) == [BROKE, "Your tests on main have recovered"]
        texts = [message["message"] for to, message in chat.received if to == room]
        assert all(own in text and other not in text for text in texts)


def test_known_issues_flaky_failures_and_other_branches_send_nothing(jobs, job, chat):
    jobs.settings |= {"known_issues": [{"match": "no index"}], "causes": [{"match": "price", "kind": "flaky"}]}
    for build, tests in enumerate((GREEN, RED, GREEN, [*GREEN[:2], SEARCH_FAILS], GREEN), 1):
        job(build, tests)
    job(6, [failed("ships", "ValueError: no address")], branch="topic")
    assert chat.received == []


def test_a_message_that_nobody_got_is_sent_by_the_next_job(jobs, job, chat):
    job(1, GREEN)
    chat.refused_rooms = {"team"}
    with pytest.raises(RemoteError, match="HTTP 404"):
        job(2, RED)
    assert jobs.saved() == ["1", "2"]
    jobs.settings["notify"]["urls"].append(chat.url("other"))
    with pytest.raises(RemoteError, match="HTTP 404"):
        job(3, RED)
    job(4, RED)
    assert chat.titles("other") == [BROKE]


def test_a_dry_run_shows_the_message_and_leaves_it_to_be_sent(jobs, job, chat):
    job(1, GREEN)
    jobs.build(folder := jobs.folder(2, RED), notify=True, dry_run=True)
    assert BROKE in jobs.progress.text
    assert chat.received == []
    jobs.build(folder, notify=True)
    assert chat.titles() == [BROKE]


def test_losing_the_cache_between_builds_repeats_and_loses_nothing(jobs, job, chat):
    for build, tests in enumerate((GREEN, RED, RED, GREEN, GREEN), 1):
        job(build, tests)
        shutil.rmtree(jobs.root / "history/.cache")
    assert chat.titles() == [BROKE, RECOVERED]


def test_missing_urls_are_a_mistake_except_in_a_pull_request(jobs):
    with pytest.raises(LedgerError, match="nobody to notify"):
        jobs.build(folder := jobs.folder(1, GREEN), notify=True)
    assert jobs.saved() == ["1"]
    write_results(folder, 2, GREEN, pull_request="7")
    assert jobs.build(folder, notify=True).notified == []
