"""What CI hosts say about a build, in their environment variables."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from testledger.model import RunInfo


class Host(NamedTuple):
    """Each text lists templates, separated by spaces. The first whose {VARIABLES} are all set is used.

    `{NAME:pattern}` takes what the pattern's group finds in the value, and is unset if it finds nothing.
    """

    name: str
    detected_by: str
    branch: str = ""
    commit: str = ""
    build: str = ""
    build_url: str = ""
    execution: str = ""  # What all jobs of one build share, and no other build on the host.
    job: str = ""
    attempt: str = ""
    retries: str = ""  # The attempt, where it is counted from 0.
    pull_request: str = ""
    pull_request_url: str = ""
    trigger: str = ""
    repository_url: str = ""
    parallel_index: str = ""
    parallel_total: str = ""


_GITHUB = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}"
_GITHUB_PULL = r"{GITHUB_REF:^refs/pull/(\d+)/}"
_AZURE = "{SYSTEM_COLLECTIONURI:(.*[^/])}/{SYSTEM_TEAMPROJECT}"
_BITBUCKET = "https://bitbucket.org/{BITBUCKET_REPO_FULL_NAME}"

HOSTS = (
    Host(
        "github",
        "{GITHUB_ACTIONS}",
        branch="{GITHUB_HEAD_REF} {GITHUB_REF_NAME}",
        commit="{GITHUB_SHA}",
        build="{GITHUB_RUN_NUMBER}",
        build_url=_GITHUB + "/actions/runs/{GITHUB_RUN_ID}",
        execution="{GITHUB_RUN_ID} {GITHUB_WORKFLOW}",
        job="{GITHUB_JOB}",
        attempt="{GITHUB_RUN_ATTEMPT}",
        pull_request=_GITHUB_PULL,
        pull_request_url=f"{_GITHUB}/pull/{_GITHUB_PULL}",
        trigger="{GITHUB_EVENT_NAME}",
        repository_url=_GITHUB,
    ),
    Host(
        "gitlab",
        "{GITLAB_CI}",
        branch="{CI_MERGE_REQUEST_SOURCE_BRANCH_NAME} {CI_COMMIT_REF_NAME}",
        commit="{CI_COMMIT_SHA}",
        build="{CI_PIPELINE_IID}",
        build_url="{CI_PIPELINE_URL}",
        execution="{CI_PIPELINE_ID} {CI_PIPELINE_URL}",
        job="{CI_JOB_NAME}",
        retries="{CI_JOB_RETRY_COUNT}",
        pull_request="{CI_MERGE_REQUEST_IID}",
        pull_request_url="{CI_MERGE_REQUEST_PROJECT_URL}/-/merge_requests/{CI_MERGE_REQUEST_IID} "
        "{CI_PROJECT_URL}/-/merge_requests/{CI_MERGE_REQUEST_IID}",
        trigger="{CI_PIPELINE_SOURCE}",
        repository_url="{CI_PROJECT_URL}",  # Never CI_REPOSITORY_URL, which holds a token.
        parallel_index="{CI_NODE_INDEX}",
        parallel_total="{CI_NODE_TOTAL}",
    ),
    Host(
        "azure",
        "{TF_BUILD}",
        branch="{SYSTEM_PULLREQUEST_SOURCEBRANCH} {BUILD_SOURCEBRANCH}",
        commit="{BUILD_SOURCEVERSION}",
        build="{BUILD_BUILDID}",
        build_url=_AZURE + "/_build/results?buildId={BUILD_BUILDID}",
        execution="{SYSTEM_COLLECTIONURI}",
        job="{SYSTEM_JOBDISPLAYNAME} {SYSTEM_JOBNAME}",
        attempt="{SYSTEM_JOBATTEMPT}",
        pull_request="{SYSTEM_PULLREQUEST_PULLREQUESTNUMBER} {SYSTEM_PULLREQUEST_PULLREQUESTID}",
        pull_request_url="{BUILD_REPOSITORY_URI}/pull/{SYSTEM_PULLREQUEST_PULLREQUESTNUMBER} "
        "{BUILD_REPOSITORY_URI}/pullrequest/{SYSTEM_PULLREQUEST_PULLREQUESTID}",
        trigger="{BUILD_REASON}",
        repository_url="{BUILD_REPOSITORY_URI}",
        parallel_index="{SYSTEM_JOBPOSITIONINPHASE}",
        parallel_total="{SYSTEM_TOTALJOBSINPHASE}",
    ),
    Host(
        "circleci",
        "{CIRCLECI}",
        branch="{CIRCLE_BRANCH} {CIRCLE_TAG}",
        commit="{CIRCLE_SHA1}",
        build="{CIRCLE_BUILD_NUM}",
        build_url="{CIRCLE_BUILD_URL}",
        execution="{CIRCLE_WORKFLOW_ID}",
        job="{CIRCLE_JOB}",
        pull_request=r"{CIRCLE_PULL_REQUEST:/(\d+)/?$} {CIRCLE_PR_NUMBER}",
        pull_request_url="{CIRCLE_PULL_REQUEST}",
        repository_url="{CIRCLE_REPOSITORY_URL}",
        parallel_index="{CIRCLE_NODE_INDEX}",
        parallel_total="{CIRCLE_NODE_TOTAL}",
    ),
    Host(
        "buildkite",
        "{BUILDKITE}",
        branch="{BUILDKITE_BRANCH}",
        commit="{BUILDKITE_COMMIT:^(?!HEAD$)(.+)}",
        build="{BUILDKITE_BUILD_NUMBER}",
        build_url="{BUILDKITE_BUILD_URL}",
        execution="{BUILDKITE_BUILD_ID} {BUILDKITE_BUILD_URL}",
        job="{BUILDKITE_STEP_KEY} {BUILDKITE_LABEL}",
        retries="{BUILDKITE_RETRY_COUNT}",
        pull_request=r"{BUILDKITE_PULL_REQUEST:^(\d+)$}",
        pull_request_url=r"https://github.com/{BUILDKITE_REPO:github\.com[:/](.+?)(?:\.git)?$}"
        r"/pull/{BUILDKITE_PULL_REQUEST:^(\d+)$}",
        trigger="{BUILDKITE_SOURCE}",
        repository_url="{BUILDKITE_REPO}",
        parallel_index="{BUILDKITE_PARALLEL_JOB}",
        parallel_total="{BUILDKITE_PARALLEL_JOB_COUNT}",
    ),
    Host(
        "bitbucket",
        "{BITBUCKET_BUILD_NUMBER}",
        branch="{BITBUCKET_BRANCH} {BITBUCKET_TAG}",
        commit="{BITBUCKET_COMMIT}",
        build="{BITBUCKET_BUILD_NUMBER}",
        build_url=_BITBUCKET + "/addon/pipelines/home#!/results/{BITBUCKET_BUILD_NUMBER}",
        execution="{BITBUCKET_REPO_FULL_NAME}",
        attempt="{BITBUCKET_STEP_RUN_NUMBER}",
        pull_request="{BITBUCKET_PR_ID}",
        pull_request_url=_BITBUCKET + "/pull-requests/{BITBUCKET_PR_ID}",
        repository_url=_BITBUCKET,
        parallel_index="{BITBUCKET_PARALLEL_STEP}",
        parallel_total="{BITBUCKET_PARALLEL_STEP_COUNT}",
    ),
    Host(
        "teamcity",
        "{TEAMCITY_VERSION}",
        commit="{BUILD_VCS_NUMBER}",
        build="{BUILD_NUMBER}",
        build_url="{BUILD_URL}",
        execution="{TEAMCITY_PROJECT_NAME}/{TEAMCITY_BUILDCONF_NAME}",
        job="{TEAMCITY_BUILDCONF_NAME}",
    ),
    Host(
        "jenkins",
        "{JENKINS_URL} {JENKINS_HOME}",
        branch="{CHANGE_BRANCH} {BRANCH_NAME} {GIT_LOCAL_BRANCH} {GIT_BRANCH:^(?:refs/remotes/[^/]+/|origin/)?(.+)}",
        commit="{GIT_COMMIT}",
        build="{BUILD_NUMBER}",
        build_url="{BUILD_URL}",
        execution="{JOB_NAME} {BUILD_URL}",
        job="{JOB_NAME}",
        pull_request="{CHANGE_ID}",
        pull_request_url="{CHANGE_URL}",
        repository_url="{GIT_URL}",
    ),
)


def host_of(environ: Mapping[str, str]) -> Host | None:
    return next((host for host in HOSTS if (fill(host.detected_by, environ) or "false").lower() != "false"), None)


def from_host(environ: Mapping[str, str]) -> RunInfo | None:
    """None outside CI."""
    host = host_of(environ)
    if not host:
        return None
    retries = _number(fill(host.retries, environ))
    branch = fill(host.branch, environ)
    return RunInfo(
        branch=branch and re.sub("^refs/(heads|tags)/", "", branch),
        commit=fill(host.commit, environ) or _commit_of_the_only_root(environ),
        trigger=fill(host.trigger, environ),
        build=fill(host.build, environ),
        build_url=_web_address(fill(host.build_url, environ)),
        job=fill(host.job, environ),
        attempt=_number(fill(host.attempt, environ)) if retries is None else retries + 1,
        pull_request=fill(host.pull_request, environ),
        pull_request_url=_web_address(fill(host.pull_request_url, environ)),
        repository_url=_web_address(fill(host.repository_url, environ)),
    )


def parallel_label(environ: Mapping[str, str]) -> str | None:
    """This job's index among its parallel copies, if it has any."""
    host = host_of(environ)
    if not host or (_number(fill(host.parallel_total, environ)) or 2) < 2:
        return None
    return fill(host.parallel_index, environ)


def fill(templates: str, environ: Mapping[str, str]) -> str | None:
    for template in templates.split():
        pieces = re.split(r"\{(.+?)\}", template)
        pieces[1::2] = values = [_value(field, environ) for field in pieces[1::2]]
        if all(values):
            return "".join(pieces)
    return None


def _value(field: str, environ: Mapping[str, str]) -> str:
    name, _, pattern = field.partition(":")
    value = environ.get(name, "").strip()
    if pattern and value:
        return found[1] if (found := re.search(pattern, value)) else ""
    return value


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None


def _commit_of_the_only_root(environ: Mapping[str, str]) -> str | None:
    """TeamCity names a variable after each VCS root."""
    commits = {value for name, value in environ.items() if name.startswith("BUILD_VCS_NUMBER_")}
    return commits.pop() if len(commits) == 1 else None


def _web_address(url: str | None) -> str | None:
    """A page's address, also from a git remote, without the user name or token that a remote may hold."""
    if not url:
        return None
    if found := re.fullmatch(r"(https?://)(?:[^/]*@)?(.+)", url):
        address = found[1] + found[2]
    elif found := re.fullmatch(r"(?:ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/(.+)|[^@/]+@([^/:]+):/?(.+)", url):
        address = "https://" + "/".join(filter(None, found.groups()))
    else:
        return None
    from urllib.parse import quote

    return quote(address.removesuffix(".git"), safe="%/:?=&#!@+,;~")
