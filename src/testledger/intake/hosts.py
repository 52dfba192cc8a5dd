"""What CI hosts say about a build, in their environment variables."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
lazy from urllib.parse import quote

lazy import msgspec.json

from testledger.intake.names import printable
from testledger.model import RunInfo
from testledger.model.run import short_branch


class Host(NamedTuple):
    """Each text lists templates, separated by spaces. The first whose {VARIABLES} are all set is used.

    `{NAME:pattern}` takes what the pattern's group finds in the value, and is unset if it finds nothing.
    """

    name: str
    detected_by: str
    branch: str = ""
    tag: str = ""
    target_branch: str = ""
    default_branch: str = ""
    commit: str = ""
    build: str = ""  # Stays the same when one job is retried.
    build_url: str = ""
    execution: str = ""  # What all jobs of one build share, and no other build on the host.
    workflow: str = ""
    job: str = ""
    job_id: str = ""
    attempt: str = ""
    retries: str = ""  # The attempt, where it is counted from 0.
    pull_request: str = ""
    pull_request_url: str = ""
    trigger: str = ""
    repository_url: str = ""
    parallel_index: str = ""
    parallel_total: str = ""
    checkout: str = ""  # The repository's root on this machine.


_GITHUB = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}"
_GITHUB_PULL = r"{GITHUB_REF:^refs/pull/(\d+)/}"
_AZURE = "{SYSTEM_COLLECTIONURI:(.*[^/])}/{SYSTEM_TEAMPROJECT}"
_BITBUCKET = "https://bitbucket.org/{BITBUCKET_REPO_FULL_NAME}"

HOSTS = (
    Host(
        "github",
        "{GITHUB_ACTIONS}",
        branch="{GITHUB_HEAD_REF} {GITHUB_REF_NAME}",
        tag="{GITHUB_REF:^refs/tags/(.+)}",
        target_branch=r"{GITHUB_BASE_REF} {GITHUB_REF_NAME:^gh-readonly-queue/(.+)/pr-\d+-}",
        commit="{GITHUB_SHA}",
        build="{GITHUB_RUN_NUMBER}",
        build_url=_GITHUB + "/actions/runs/{GITHUB_RUN_ID}",
        execution="{GITHUB_RUN_ID} {GITHUB_WORKFLOW}",
        workflow="{GITHUB_WORKFLOW}",
        job="{GITHUB_JOB}",
        attempt="{GITHUB_RUN_ATTEMPT}",
        pull_request=_GITHUB_PULL,
        pull_request_url=f"{_GITHUB}/pull/{_GITHUB_PULL}",
        trigger="{GITHUB_EVENT_NAME}",
        repository_url=_GITHUB,
        checkout="{GITHUB_WORKSPACE}",
    ),
    Host(
        "gitlab",
        "{GITLAB_CI}",
        branch="{CI_MERGE_REQUEST_SOURCE_BRANCH_NAME} {CI_COMMIT_REF_NAME}",
        tag="{CI_COMMIT_TAG}",
        target_branch="{CI_MERGE_REQUEST_TARGET_BRANCH_NAME} {CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME}",
        default_branch="{CI_DEFAULT_BRANCH}",
        commit="{CI_COMMIT_SHA}",
        build="{CI_PIPELINE_IID}",
        build_url="{CI_PIPELINE_URL}",
        execution="{CI_PIPELINE_ID} {CI_PIPELINE_URL}",
        job="{CI_JOB_NAME}",
        job_id="{CI_JOB_ID}",
        retries="{CI_JOB_RETRY_COUNT}",
        pull_request="{CI_MERGE_REQUEST_IID} {CI_EXTERNAL_PULL_REQUEST_IID}",
        pull_request_url="{CI_MERGE_REQUEST_PROJECT_URL}/-/merge_requests/{CI_MERGE_REQUEST_IID} "
        "{CI_PROJECT_URL}/-/merge_requests/{CI_MERGE_REQUEST_IID}",
        trigger="{CI_PIPELINE_SOURCE}",
        repository_url="{CI_PROJECT_URL}",  # Never CI_REPOSITORY_URL, which holds a token.
        parallel_index="{CI_NODE_INDEX}",
        parallel_total="{CI_NODE_TOTAL}",
        checkout="{CI_PROJECT_DIR}",
    ),
    Host(
        "azure",
        "{TF_BUILD}",
        branch="{SYSTEM_PULLREQUEST_SOURCEBRANCH} {BUILD_SOURCEBRANCH}",
        target_branch="{SYSTEM_PULLREQUEST_TARGETBRANCH}",
        commit="{BUILD_SOURCEVERSION}",
        build="{BUILD_BUILDID}",
        build_url=_AZURE + "/_build/results?buildId={BUILD_BUILDID}",
        execution="{SYSTEM_COLLECTIONURI}",
        workflow="{BUILD_DEFINITIONNAME}/{SYSTEM_STAGENAME:^(?!__default$)(.+)} {BUILD_DEFINITIONNAME}",
        job="{SYSTEM_JOBDISPLAYNAME} {SYSTEM_JOBNAME}",
        attempt="{SYSTEM_JOBATTEMPT}",
        pull_request="{SYSTEM_PULLREQUEST_PULLREQUESTNUMBER} {SYSTEM_PULLREQUEST_PULLREQUESTID}",
        pull_request_url="{BUILD_REPOSITORY_URI}/pull/{SYSTEM_PULLREQUEST_PULLREQUESTNUMBER} "
        "{BUILD_REPOSITORY_URI}/pullrequest/{SYSTEM_PULLREQUEST_PULLREQUESTID}",
        trigger="{BUILD_REASON}",
        repository_url="{BUILD_REPOSITORY_URI}",
        parallel_index="{SYSTEM_JOBPOSITIONINPHASE}",
        parallel_total="{SYSTEM_TOTALJOBSINPHASE}",
        checkout="{BUILD_REPOSITORY_LOCALPATH}",
    ),
    Host(
        "circleci",
        "{CIRCLECI}",
        branch="{CIRCLE_BRANCH}",
        tag="{CIRCLE_TAG}",
        commit="{CIRCLE_SHA1}",
        # CIRCLE_BUILD_NUM numbers jobs, and a retry gets a new number and a new workflow id.
        build="{CIRCLE_PIPELINE_NUMBER} {CIRCLE_PIPELINE_ID:^([^-]+)} {CIRCLE_WORKFLOW_WORKSPACE_ID:^([^-]+)} "
        "{CIRCLE_WORKFLOW_ID:^([^-]+)} {CIRCLE_BUILD_NUM}",
        build_url="{CIRCLE_BUILD_URL}",
        execution="{CIRCLE_WORKFLOW_ID}",
        job="{CIRCLE_JOB}",
        job_id="{CIRCLE_BUILD_NUM}",
        # CIRCLE_PULL_REQUEST is also set on a branch's own builds, so only a fork's build is a pull request's.
        pull_request=r"{CIRCLE_PR_NUMBER} {CIRCLE_BRANCH:^pull/(\d+)(?:/head|/merge)?$}",
        pull_request_url="{CIRCLE_PULL_REQUEST}",
        repository_url="{CIRCLE_REPOSITORY_URL}",
        parallel_index="{CIRCLE_NODE_INDEX}",
        parallel_total="{CIRCLE_NODE_TOTAL}",
    ),
    Host(
        "buildkite",
        "{BUILDKITE}",
        branch="{BUILDKITE_BRANCH}",
        tag="{BUILDKITE_TAG}",
        target_branch="{BUILDKITE_PULL_REQUEST_BASE_BRANCH} {BUILDKITE_MERGE_QUEUE_BASE_BRANCH}",
        default_branch="{BUILDKITE_PIPELINE_DEFAULT_BRANCH}",
        commit="{BUILDKITE_COMMIT:^(?!HEAD$)(.+)}",
        build="{BUILDKITE_BUILD_NUMBER}",
        build_url="{BUILDKITE_BUILD_URL}",
        execution="{BUILDKITE_BUILD_ID} {BUILDKITE_BUILD_URL}",
        workflow="{BUILDKITE_PIPELINE_SLUG}",
        # The jobs of a matrix share their step's key, and differ in their labels.
        job="{BUILDKITE_STEP_KEY}/{BUILDKITE_LABEL} {BUILDKITE_STEP_KEY} {BUILDKITE_LABEL}",
        retries="{BUILDKITE_RETRY_COUNT}",
        pull_request=r"{BUILDKITE_PULL_REQUEST:^(\d+)$}",
        pull_request_url=r"https://github.com/{BUILDKITE_REPO:github\.com[:/](.+?)(?:\.git)?$}"
        r"/pull/{BUILDKITE_PULL_REQUEST:^(\d+)$}",
        trigger="{BUILDKITE_SOURCE}",
        repository_url="{BUILDKITE_REPO}",
        parallel_index="{BUILDKITE_PARALLEL_JOB}",
        parallel_total="{BUILDKITE_PARALLEL_JOB_COUNT}",
        checkout="{BUILDKITE_BUILD_CHECKOUT_PATH}",
    ),
    Host(
        "bitbucket",
        "{BITBUCKET_BUILD_NUMBER}",
        branch="{BITBUCKET_BRANCH}",
        tag="{BITBUCKET_TAG}",
        target_branch="{BITBUCKET_PR_DESTINATION_BRANCH}",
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
        checkout="{BITBUCKET_CLONE_DIR}",
    ),
    Host(
        "teamcity",
        "{TEAMCITY_VERSION}",
        branch="{teamcity.pullRequest.source.branch} {teamcity.build.branch:^(?!<default>$)(.+)}",
        target_branch="{teamcity.pullRequest.target.branch}",
        commit="{BUILD_VCS_NUMBER}",
        build="{BUILD_NUMBER}",
        build_url="{BUILD_URL}",
        execution="{TEAMCITY_PROJECT_NAME}/{TEAMCITY_BUILDCONF_NAME}",
        workflow="{TEAMCITY_PROJECT_NAME}",
        job="{TEAMCITY_BUILDCONF_NAME}",
        pull_request=r"{teamcity.pullRequest.number} {teamcity.build.branch:^(?:pull|merge-requests)/(\d+)}",
    ),
    Host(
        "jenkins",
        "{JENKINS_URL} {JENKINS_HOME}",
        branch="{CHANGE_BRANCH} {ghprbSourceBranch} {BRANCH_NAME} {GIT_LOCAL_BRANCH} "
        "{GIT_BRANCH:^(?:refs/remotes/[^/]+/|origin/)?(.+)}",
        tag="{TAG_NAME} {GIT_BRANCH:^origin/tags/(.+)}",
        target_branch="{CHANGE_TARGET} {ghprbTargetBranch}",
        commit="{GIT_COMMIT}",
        build="{BUILD_NUMBER}",
        build_url="{BUILD_URL}",
        execution="{JOB_NAME} {BUILD_URL}",
        job="{JOB_NAME}",
        pull_request="{CHANGE_ID} {ghprbPullId} {gitlabMergeRequestIid} {GERRIT_CHANGE_NUMBER}",
        pull_request_url="{CHANGE_URL} {ghprbPullLink} {GERRIT_CHANGE_URL}",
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
    if host.name == "teamcity":
        environ = {**_teamcity_parameters(environ), **environ}
    retries = _number(fill(host.retries, environ))
    is_parallel = (_number(fill(host.parallel_total, environ)) or 2) > 1
    tag = fill(host.tag, environ)
    info = RunInfo(
        branch=None if tag else fill(host.branch, environ),  # Several hosts give a tag's name as the branch too.
        tag=tag,
        target_branch=fill(host.target_branch, environ),
        default_branch=fill(host.default_branch, environ),
        commit=fill(host.commit, environ),
        trigger=fill(host.trigger, environ),
        build=fill(host.build, environ),
        build_url=_web_url(fill(host.build_url, environ)),
        workflow=fill(host.workflow, environ),
        job=fill(host.job, environ),
        job_id=_number(fill(host.job_id, environ)),
        attempt=_number(fill(host.attempt, environ)) if retries is None else retries + 1,
        shard=fill(host.parallel_index, environ) if is_parallel else None,
        pull_request=fill(host.pull_request, environ),
        pull_request_url=_web_url(fill(host.pull_request_url, environ)),
        repository_url=_web_url(fill(host.repository_url, environ)),
    )
    match host.name:
        case "github":
            _apply_github_event(info, environ)
        case "buildkite":
            _drop_pull_request_of_default_branch(info, environ)
        case "teamcity":  # With several VCS roots, each has a variable of its own.
            commits = {value for name, value in environ.items() if name.startswith("BUILD_VCS_NUMBER_")}
            info.commit = info.commit or (commits.pop() if len(commits) == 1 else None)
        case "jenkins" if environ.get("GERRIT_EVENT_TYPE") == "change-merged":
            info.pull_request = None
    if "true" in (environ.get("BRANCH_IS_PRIMARY"), environ.get("teamcity.build.branch.is_default")):
        info.default_branch = info.branch and short_branch(info.branch)
    resolve_refs(info)
    return info


def resolve_refs(info: RunInfo) -> None:
    """A branch that is given as a full git ref may be a tag or a pull request."""
    branch = info.branch or ""
    if branch.startswith("refs/tags/"):
        info.tag, info.branch = info.tag or branch, None
    elif found := re.fullmatch(r"refs/(?:pull|pull-requests|merge-requests)/(\d+)/\w+", branch):
        info.pull_request, info.branch = info.pull_request or found[1], None
    info.tag = info.tag and info.tag.removeprefix("refs/tags/")
    info.branch = None if info.branch == info.tag else info.branch and info.branch.removeprefix("refs/heads/")
    info.target_branch = info.target_branch and info.target_branch.removeprefix("refs/heads/")


def _apply_github_event(info: RunInfo, environ: Mapping[str, str]) -> None:
    """For some events the variables describe the default branch, although the code under test is another's."""
    event: Any = None
    with suppress(KeyError, OSError, ValueError):
        event = msgspec.json.decode(Path(environ["GITHUB_EVENT_PATH"]).read_bytes())
    info.default_branch = _text_at(event, "repository.default_branch")
    match info.trigger:
        case "pull_request_target":
            number = _text_at(event, "pull_request.number")
            info.commit = _text_at(event, "pull_request.head.sha")
        case "issue_comment" if _text_at(event, "issue.pull_request.url"):
            number = _text_at(event, "issue.number")
            info.branch = info.commit = None
        case "workflow_run":
            info.branch = _text_at(event, "workflow_run.head_branch")
            info.commit = _text_at(event, "workflow_run.head_sha")
            is_fork = _text_at(event, "workflow_run.head_repository.id") != _text_at(event, "repository.id")
            cause = _text_at(event, "workflow_run.event") or ""
            if info.branch and not is_fork and not cause.startswith("pull_request"):
                return
            # A fork's run lists none of our pull requests, or those that go from us to the fork.
            number = None if is_fork else _text_at(event, "workflow_run.pull_requests.0.number")
            info.target_branch = _text_at(event, "workflow_run.pull_requests.0.base.ref") if number else None
        case _:
            return
    info.pull_request = number or f"from {info.branch or 'an unknown branch'}"
    if number and info.repository_url:
        info.pull_request_url = f"{info.repository_url}/pull/{number}"


def _text_at(document: Any, path: str) -> str | None:
    with suppress(LookupError, TypeError):
        for key in path.split("."):
            document = document[int(key) if key.isdecimal() else key]
        return str(document) if document else None
    return None


def _teamcity_parameters(environ: Mapping[str, str]) -> dict[str, str]:
    """TeamCity keeps the branch out of the environment, in a properties file that another one names."""
    system = _java_properties(environ.get("TEAMCITY_BUILD_PROPERTIES_FILE"))
    return _java_properties(system.get("teamcity.configuration.properties.file"))


def _java_properties(path: str | None) -> dict[str, str]:
    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else found[2]

    with suppress(OSError):
        pairs = re.findall(r"(?m)^(teamcity\.[\w.]+)=(.*)", Path(path).read_text("latin-1") if path else "")
        return {name: re.sub(r"\\(?:u([0-9A-Fa-f]{4})|(.))", unescaped, value) for name, value in pairs}
    return {}


def _drop_pull_request_of_default_branch(info: RunInfo, environ: Mapping[str, str]) -> None:
    """Buildkite names an open pull request on its branch's own builds, such as one from main to production."""
    is_ours = _web_url(environ.get("BUILDKITE_PULL_REQUEST_REPO")) == info.repository_url
    if info.repository_url and is_ours and info.branch == info.default_branch:
        info.pull_request = info.pull_request_url = info.target_branch = None


def fill(templates: str, environ: Mapping[str, str]) -> str | None:
    for template in templates.split():
        pieces = re.split(r"\{(.+?)\}", template)
        pieces[1::2] = values = [_value(field, environ) for field in pieces[1::2]]
        if all(values):
            return "".join(pieces)
    return None


def _value(field: str, environ: Mapping[str, str]) -> str:
    name, _, pattern = field.partition(":")
    value = printable(environ.get(name, "").strip())
    if pattern and value:
        return found[1] if (found := re.search(pattern, value)) else ""
    return value


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 19 else None


def _web_url(url: str | None) -> str | None:
    """A page's URL, also from a git remote, without the user name or token that a remote may hold."""
    if not url:
        return None
    if found := re.fullmatch(r"(https?://)(?:[^/]*@)?(.+)", url):
        address = found[1] + found[2]
    elif found := re.fullmatch(r"(?:ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/(.+)|[^@/]+@([^/:]+):/?(.+)", url):
        address = "https://" + "/".join(filter(None, found.groups()))
    else:
        return None
    return quote(address.removesuffix(".git"), safe="%/:?=&#!@+,;~")
