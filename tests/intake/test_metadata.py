import os
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from testledger.archive import Archive
from testledger.errors import LedgerError
from testledger.intake import Labels, collect
from testledger.intake.hosts import from_host
from testledger.masking import Masker
from testledger.model import RunInfo
from testledger.progress import SILENT
from testledger.settings import Settings
from tests.intake.making import NOON, native, one, runs, suite, write


def variables(text):
    return dict(line.strip().split("=", 1) for line in text.split(";"))


GITHUB = variables(
    """GITHUB_ACTIONS=true; GITHUB_HEAD_REF=; GITHUB_REF_NAME=main; GITHUB_SHA=abc; GITHUB_RUN_NUMBER=7;
    GITHUB_RUN_ID=900; GITHUB_RUN_ATTEMPT=1; GITHUB_SERVER_URL=https://git.example; GITHUB_REPOSITORY=o/r;
    GITHUB_JOB=unit; GITHUB_EVENT_NAME=push"""
)
REPOSITORY = "https://git.example/o/r"
HOSTS = {
    "github": (
        GITHUB | variables("GITHUB_HEAD_REF=f/x; GITHUB_REF_NAME=4/merge; GITHUB_REF=refs/pull/4/merge"),
        RunInfo(
            build_url=f"{REPOSITORY}/actions/runs/900",
            job="unit",
            attempt=1,
            pull_request_url=f"{REPOSITORY}/pull/4",
            trigger="push",
        ),
    ),
    "gitlab": (
        variables(
            f"""GITLAB_CI=true; CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=f/x; CI_COMMIT_REF_NAME=other; CI_COMMIT_SHA=abc;
            CI_PIPELINE_IID=7; CI_PIPELINE_URL=https://ci.example/7; CI_JOB_RETRY_COUNT=0; CI_MERGE_REQUEST_IID=4;
            CI_PROJECT_URL={REPOSITORY}; CI_REPOSITORY_URL=https://ci:hidden@git.example/o/r.git"""
        ),
        RunInfo(build_url="https://ci.example/7", attempt=1, pull_request_url=f"{REPOSITORY}/-/merge_requests/4"),
    ),
    "jenkins": (
        variables(
            """JENKINS_HOME=/j; CHANGE_BRANCH=f/x; BRANCH_NAME=PR-4; GIT_COMMIT=abc; BUILD_NUMBER=7; CHANGE_ID=4;
            GIT_URL=https://ci:hid@den@git.example/o/r.git; JOB_NAME=shop/PR-4"""
        ),
        RunInfo(job="shop/PR-4"),
    ),
    "azure": (
        variables(
            """TF_BUILD=True; SYSTEM_PULLREQUEST_SOURCEBRANCH=refs/heads/f/x; BUILD_SOURCEBRANCH=refs/pull/4/merge;
            BUILD_SOURCEVERSION=abc; BUILD_BUILDID=7; SYSTEM_COLLECTIONURI=https://ci.example/o/;
            SYSTEM_TEAMPROJECT=Web Shop; SYSTEM_JOBATTEMPT=2; SYSTEM_PULLREQUEST_PULLREQUESTID=4;
            BUILD_REPOSITORY_URI=https://o@git.example/o/r"""
        ),
        RunInfo(
            build_url="https://ci.example/o/Web%20Shop/_build/results?buildId=7",
            attempt=2,
            pull_request_url=f"{REPOSITORY}/pullrequest/4",
        ),
    ),
    "circleci": (
        variables(
            f"""CIRCLECI=true; CIRCLE_BRANCH=f/x; CIRCLE_SHA1=abc; CIRCLE_BUILD_NUM=7; CIRCLE_PR_NUMBER=4;
            CIRCLE_PULL_REQUEST={REPOSITORY}/pull/4; CIRCLE_REPOSITORY_URL=git@git.example:o/r.git"""
        ),
        RunInfo(job_id=7, pull_request_url=f"{REPOSITORY}/pull/4"),
    ),
    "buildkite": (
        variables(
            """BUILDKITE=true; BUILDKITE_BRANCH=f/x; BUILDKITE_COMMIT=abc; BUILDKITE_BUILD_NUMBER=7;
            BUILDKITE_RETRY_COUNT=2; BUILDKITE_PULL_REQUEST=4; BUILDKITE_REPO=ssh://git@git.example:22/o/r.git"""
        ),
        RunInfo(attempt=3),
    ),
    "bitbucket": (
        variables(
            """BITBUCKET_BUILD_NUMBER=7; BITBUCKET_BRANCH=f/x; BITBUCKET_COMMIT=abc; BITBUCKET_REPO_FULL_NAME=o/r;
            BITBUCKET_STEP_RUN_NUMBER=1; BITBUCKET_PR_ID=4"""
        ),
        RunInfo(
            build_url="https://bitbucket.org/o/r/addon/pipelines/home#!/results/7",
            attempt=1,
            pull_request_url="https://bitbucket.org/o/r/pull-requests/4",
            repository_url="https://bitbucket.org/o/r",
        ),
    ),
}


@pytest.mark.parametrize("host", HOSTS)
def test_a_pull_request_build_on_each_host(host):
    environ, expected = HOSTS[host]
    expected.branch, expected.commit, expected.build, expected.pull_request = "f/x", "abc", "7", "4"
    expected.repository_url = expected.repository_url or REPOSITORY
    assert from_host(environ) == expected


@pytest.mark.parametrize(
    ("environ", "expected"),
    [
        ("CI=true; BUILD_NUMBER=7; GITHUB_ACTIONS=false", None),
        (
            "TEAMCITY_VERSION=2026; BUILD_NUMBER=1.4 rc; BUILD_VCS_NUMBER_Shop=abc",
            RunInfo(commit="abc", build="1.4 rc"),
        ),
        ("TEAMCITY_VERSION=2026; BUILD_VCS_NUMBER_A=abc; BUILD_VCS_NUMBER_B=def", RunInfo()),
        ("JENKINS_URL=https://ci.example; GIT_BRANCH=origin/f/x", RunInfo(branch="f/x")),
        ("BUILDKITE=true; BUILDKITE_COMMIT=HEAD; BUILDKITE_PULL_REQUEST=false", RunInfo()),
    ],
)
def test_the_hosts_traps(environ, expected):
    assert from_host(variables(environ)) == expected


@pytest.mark.parametrize(
    "environ",
    [
        "GITHUB_ACTIONS=true; GITHUB_REF=refs/tags/v1.2; GITHUB_REF_NAME=v1.2",
        "GITLAB_CI=true; CI_COMMIT_TAG=v1.2; CI_COMMIT_REF_NAME=v1.2",
        "TF_BUILD=True; BUILD_SOURCEBRANCH=refs/tags/v1.2",
        "CIRCLECI=true; CIRCLE_TAG=v1.2",
        "BUILDKITE=true; BUILDKITE_TAG=v1.2; BUILDKITE_BRANCH=v1.2",
        "BITBUCKET_BUILD_NUMBER=1; BITBUCKET_TAG=v1.2",
        "JENKINS_HOME=/j; TAG_NAME=v1.2; BRANCH_NAME=v1.2",
    ],
)
def test_a_tags_build_has_no_branch(environ):
    info = from_host(variables(environ))
    assert (info.tag, info.branch) == ("v1.2", None)


def test_labels_given_as_refs_or_in_another_encoding():
    write("a.xml", suite("a"))
    info = one("a.xml", branch="refs/tags/v2").info
    assert (info.tag, info.branch) == ("v2", None)
    assert one("a.xml", branch="refs/pull/5/merge").info.pull_request == "5"
    info = one("a.xml", environ=GITHUB | {"GITHUB_JOB": "caf\udce9"}, run_id="\udce9", kind="\udce9").info
    assert (info.job + info.id + info.kind).isascii()


def upstream(event, repository=1, pulls=()):
    run = {"event": event, "head_branch": "main", "head_sha": "head", "head_repository": {"id": repository}}
    return {"workflow_run": run | {"pull_requests": [{"number": number} for number in pulls]}}


@pytest.mark.parametrize(
    ("name", "event", "expected"),
    [
        ("push", {}, (None, "abc")),
        ("pull_request_target", {"pull_request": {"number": 4, "head": {"sha": "head"}}}, ("4", "head")),
        ("pull_request_target", None, ("from main", None)),
        ("issue_comment", {"issue": {"number": 4, "pull_request": {"url": "u"}}}, ("4", None)),
        ("workflow_run", upstream("push", pulls=[9]), (None, "head")),
        ("workflow_run", upstream("pull_request", pulls=[4]), ("4", "head")),
        ("workflow_run", upstream("pull_request", repository=2, pulls=[9]), ("from main", "head")),
        ("workflow_run", None, ("from an unknown branch", None)),
    ],
)
def test_github_events_that_only_look_like_pushes_to_main(name, event, expected):
    if event is not None:
        write("event.json", event | {"repository": {"id": 1, "default_branch": "trunk"}})
    info = from_host(GITHUB | {"GITHUB_EVENT_NAME": name, "GITHUB_EVENT_PATH": "event.json"})
    assert (info.pull_request, info.commit) == expected
    assert info.default_branch == (None if event is None else "trunk")


def test_teamcitys_branch_and_pull_request_come_from_its_properties_files():
    write("system.properties", "#TeamCity build properties\nteamcity.configuration.properties.file=a\\=b.properties\n")
    environ = variables("TEAMCITY_VERSION=2026; TEAMCITY_BUILD_PROPERTIES_FILE=system.properties")
    write("a=b.properties", "teamcity.build.branch=caf\\u00E9\r\nteamcity.build.branch.is_default=true\r\n")
    assert from_host(environ) == RunInfo(branch="café", default_branch="café")
    write("a=b.properties", "teamcity.build.branch=pull/4\nteamcity.pullRequest.target.branch=refs/heads/main\n")
    assert from_host(environ) == RunInfo(branch="pull/4", pull_request="4", target_branch="main")


def test_a_branchs_own_build_is_no_pull_request():
    circle = variables(f"CIRCLECI=true; CIRCLE_BRANCH=main; CIRCLE_PULL_REQUEST={REPOSITORY}/pull/9")
    assert from_host(circle).pull_request is None
    assert from_host(circle | {"CIRCLE_BRANCH": "pull/9"}).pull_request == "9"
    kite = variables(
        """BUILDKITE=true; BUILDKITE_BRANCH=main; BUILDKITE_PIPELINE_DEFAULT_BRANCH=main; BUILDKITE_PULL_REQUEST=9;
        BUILDKITE_REPO=git@git.example:o/r.git; BUILDKITE_PULL_REQUEST_REPO=https://git.example/o/r.git"""
    )
    assert from_host(kite).pull_request is None
    assert from_host(kite | {"BUILDKITE_PULL_REQUEST_REPO": "https://git.example/fork/r.git"}).pull_request == "9"


@pytest.mark.parametrize(
    ("environ", "counter"),
    [
        ("GITLAB_CI=true; CI_PIPELINE_IID=7; CI_JOB_NAME=unit", "CI_JOB_ID"),
        ("CIRCLECI=true; CIRCLE_PIPELINE_ID=5034460f-c7c4; CIRCLE_JOB=unit", "CIRCLE_BUILD_NUM"),
    ],
)
def test_a_retried_job_stays_in_its_build(environ, counter):
    first, second = (from_host(variables(environ) | {counter: number}) for number in ("99", "100"))
    assert (first.build, first.job) == (second.build, second.job)
    assert first.job_id < second.job_id


def test_flags_then_run_json_then_the_file_then_the_host_then_the_modification_time():
    write("r/run.json", {"branch": "folder", "kind": "folder"})
    write("r/a.json", native({"name": "a"}, branch="file", kind="file", commit="file"))
    os.utime("r/a.json", (1e9, 1e9))
    info = one("r", environ=GITHUB, branch="flag").info
    assert (info.branch, info.kind, info.commit, info.build) == ("flag", "folder", "file", "7")
    assert (info.started.timestamp(), info.start_is_guessed) == (1e9, True)
    info = one("r", started=datetime.fromisoformat(NOON), run_id="nightly").info
    assert (info.started, info.start_is_guessed) == (datetime(2026, 3, 2, 12, tzinfo=UTC), False)
    assert (info.id, info.id_from) == ("nightly", "flag")


def test_shards_of_one_build_share_an_id_across_attempts():
    write("a.xml", suite("a"))

    def run_id(shard="1", kind=None, **changes):
        return one("a.xml", environ=GITHUB | changes, shard=shard, kind=kind).info.id

    assert run_id() == run_id("2", GITHUB_JOB="other") == run_id(GITHUB_RUN_ATTEMPT="2")
    assert len({run_id(), run_id(GITHUB_RUN_ID="901"), run_id(kind="e2e")}) == 3
    with pytest.raises(LedgerError, match="--shard needs --run-id"):
        runs("a.xml", shard="1")


def test_circleci_jobs_of_one_workflow_share_an_id_and_parallel_jobs_have_an_index():
    write("a.xml", suite("a"))
    circle = variables("CIRCLECI=true; CIRCLE_WORKFLOW_ID=w; CIRCLE_NODE_INDEX=0; CIRCLE_NODE_TOTAL=1")
    assert len({one("a.xml", environ=circle | {"CIRCLE_BUILD_NUM": job}, shard=job).info.id for job in "78"}) == 1
    assert one("a.xml", environ=circle, run_id="x").info.shard is None
    assert one("a.xml", environ=circle | {"CIRCLE_NODE_TOTAL": "2"}, run_id="x").info.shard == "0"


def add(given, environ):
    """The build of each stored run, oldest first, once the input is added."""
    archive, masker = Archive(Path("archive"), create=True), Masker(Settings().masking, {})

    def stored(beside=None):
        return [run.info for run in archive.listing().runs]

    for run in collect(
        [given],
        Labels(),
        "auto",
        Settings(),
        SILENT,
        environ,
        SimpleNamespace(holds=lambda run: archive.holds(masker.mask(run)), stored_runs=stored),
    ):
        archive.add(masker.mask(run))
    return [info.build for info in stored()]


def run_folder(day):
    write(f"runs/{day}/run.json", {"started": f"2026-03-0{day}T12:00:00Z"})
    write(f"runs/{day}/junit.xml", suite("a"))


def test_only_a_single_new_run_gets_the_hosts_variables_and_keeps_them():
    run_folder(1)
    run_folder(2)
    assert add("runs", GITHUB) == [None, None]
    run_folder(3)
    assert add("runs", GITHUB) == add("runs", GITHUB) == [None, None, "7"]
    run_folder(4)
    later = GITHUB | {"GITHUB_RUN_NUMBER": "8", "GITHUB_SHA": "def"}
    assert add("runs", later) == add("runs", {}) == add("runs/3", later) == [None, None, "7", "8"]


def test_a_re_run_is_a_new_run_but_the_same_command_adds_nothing():
    write("a.xml", suite("a", at=NOON))
    assert add("a.xml", GITHUB) == add("a.xml", GITHUB) == add("a.xml", {}) == ["7"]
    assert add("a.xml", GITHUB | {"GITHUB_RUN_ATTEMPT": "2"}) == ["7", "7"]
