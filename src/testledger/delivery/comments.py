"""One comment on a GitHub pull request or a GitLab merge request, edited in place."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

lazy from requests import Response

from testledger.delivery import Receipt, Target, deliver
from testledger.delivery.comment_text import comment_text
from testledger.delivery.http import HttpClient, body_of, https_host, is_retryable, json_of
from testledger.errors import LedgerError, RemoteError
from testledger.model.ids import digest
from testledger.progress import SILENT, Progress
from testledger.settings.delivery import NotifySettings

_MAX_PAGES = 100
_MAX_ROUNDS = 4


class _CodeHost(NamedTuple):
    """How GitHub's and GitLab's APIs for comments differ."""

    name: str
    token_variables: tuple[str, ...]
    edit_method: str
    author_keys: tuple[str, str]
    max_length: int
    no_token: str
    no_permission: str


_GITHUB = _CodeHost(
    "GitHub",
    ("GITHUB_TOKEN", "GH_TOKEN"),
    "PATCH",
    ("user", "login"),
    65_536,
    "Pass the job's own to this step in the variable GITHUB_TOKEN.",
    "Give the job the permission `pull-requests: write`.",
)
_GITLAB = _CodeHost(
    "GitLab",
    ("GITLAB_TOKEN",),
    "PUT",
    ("author", "username"),
    1_000_000,
    "Set GITLAB_TOKEN, since the job's own cannot comment. Forks and unprotected branches get no protected variables.",
    "GITLAB_TOKEN needs the scope `api` and at least the role Reporter in this project.",
)


class PullRequest(NamedTuple):
    host: _CodeHost
    name: str  # Such as "shop/web#12".
    comments_url: str
    comment_url: str  # A comment's id is added to this.
    user_url: str  # Says whose the token is.
    commit: str
    pipeline: int  # Rises with each new pipeline.
    is_untrusted: bool = False  # From a fork or Dependabot, whose jobs GitHub gives a read-only token.


def post_comment(
    markdown: str,
    settings: NotifySettings,
    *,
    key: str = "",
    runs: int = 0,
    dry_run: bool = False,
    environ: Mapping[str, str] = os.environ,
    progress: Progress = SILENT,
) -> Receipt | None:
    """Create or edit the comment on this job's pull request. Each `key` has a comment of its own.

    `runs` is how many runs the text covers. Of one pipeline's parallel jobs, the one that saw the most wins.
    Returns None, after saying why, when the job has no pull request, no token that may write, or outdated text.
    """
    if not (pull_request := find_pull_request(environ)):
        say = progress.say if dry_run else progress.detail
        say("This job is not for a pull request on GitHub or GitLab, so there is no comment.")
        return None
    target = _PullRequestComment(pull_request, key, runs, settings, environ, progress)
    return next(iter(deliver([(target, markdown)], dry_run=dry_run)), None)


def find_pull_request(environ: Mapping[str, str]) -> PullRequest | None:
    if environ.get("GITHUB_ACTIONS") == "true":
        return _on_github(environ)
    return _on_gitlab(environ) if environ.get("GITLAB_CI") else None


def _on_github(environ: Mapping[str, str]) -> PullRequest | None:
    try:
        event = json.loads(Path(environ.get("GITHUB_EVENT_PATH", "")).read_bytes())
    except OSError, ValueError:
        event = {}  # A container may have the variable without the file.
    in_ref = re.fullmatch("refs/pull/([0-9]+)/(?:merge|head)", environ.get("GITHUB_REF", ""))
    number = _number(_at(event, "pull_request", "number") or (in_ref and in_ref[1]))
    if not number or not (repository := environ.get("GITHUB_REPOSITORY")):
        return None
    api = (environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
    source = _at(event, "pull_request", "head", "repo", "full_name") or repository
    return PullRequest(
        _GITHUB,
        name=f"{repository}#{number}",
        comments_url=f"{api}/repos/{repository}/issues/{number}/comments",
        comment_url=f"{api}/repos/{repository}/issues/comments/",
        # Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
        user_url=f"{api.removesuffix('/v3')}/graphql",
        commit=_at(event, "pull_request", "head", "sha") or environ.get("GITHUB_SHA", ""),
        pipeline=_number(environ.get("GITHUB_RUN_ID")),
        is_untrusted=source != repository or environ.get("GITHUB_ACTOR") == "dependabot[bot]",
    )


def _on_gitlab(environ: Mapping[str, str]) -> PullRequest | None:
    if number := _number(environ.get("CI_MERGE_REQUEST_IID")):
        # A fork's pipeline runs in the fork, while the merge request belongs to the target project.
        project = environ.get("CI_MERGE_REQUEST_PROJECT_PATH") or environ.get("CI_MERGE_REQUEST_PROJECT_ID", "")
    else:
        # A branch's pipeline lists the branch's merge requests as "group/project!12,...".
        project, _, iid = environ.get("CI_OPEN_MERGE_REQUESTS", "").partition(",")[0].partition("!")
        number = _number(iid)
        if environ.get("CI_COMMIT_REF_PROTECTED") == "true":
            return None  # A long-lived branch, such as main, can be the source of a merge request too.
    if not number or not project or not (api := environ.get("CI_API_V4_URL", "").rstrip("/")):
        return None
    notes = f"{api}/projects/{quote(project, safe='')}/merge_requests/{number}/notes"
    commit, pipeline = environ.get("CI_COMMIT_SHA", ""), _number(environ.get("CI_PIPELINE_ID"))
    return PullRequest(_GITLAB, f"{project}!{number}", notes, f"{notes}/", f"{api}/user", commit, pipeline)


class _ReadOnlyError(RemoteError):
    """The token may not do this."""


class _PullRequestComment(Target[str]):
    def __init__(
        self,
        pull_request: PullRequest,
        key: str,
        runs: int,
        settings: NotifySettings,
        environ: Mapping[str, str],
        progress: Progress,
    ) -> None:
        self._pull_request = pull_request
        self._host = pull_request.host
        self._environ = environ
        self._progress = progress
        self._http = HttpClient(settings.timeout, settings.retries, progress, local_http=True)
        self._marker = f"<!-- testledger {digest(key, length=8)} "
        self._runs = runs
        self._commit = digest(pull_request.commit, length=8)

    def preview(self, item: str) -> Receipt:
        self._progress.say(f"Would comment on {self._pull_request.name} at {self._host.name}:")
        for line in self._body(item).splitlines()[2:]:
            self._progress.say(f"  {line}")
        return Receipt(self._pull_request.name)

    def open(self) -> None:
        tokens = (self._environ.get(name, "").strip() for name in self._host.token_variables)
        self._token = next(filter(None, tokens), "")
        if not re.fullmatch("[!-~]*", self._token):
            raise LedgerError(f"{self._host.token_variables[0]} holds spaces or other stray characters. Set it again.")

    def send(self, item: str) -> Receipt | None:
        skipped = f"No comment was written on {self._pull_request.name}"
        if not self._token:
            self._progress.warn(f"{skipped}, as there is no token. {self._host.no_token}")
            return None
        try:
            return self._write(self._body(item))
        except _ReadOnlyError:
            if not self._pull_request.is_untrusted:
                raise
        self._progress.warn(f"{skipped}: GitHub lets jobs from forks and Dependabot only read. See the job summary.")
        return None

    def close(self) -> None:
        self._http.close()

    def _body(self, markdown: str) -> str:
        first_line = f"{self._marker}{self._commit} {self._pull_request.pipeline} {self._runs} -->\n\n"
        return first_line + comment_text(markdown, self._host.max_length - len(first_line))

    def _write(self, body: str) -> Receipt | None:
        """Neither host can create a comment only if there is none, so parallel jobs may each create one.

        Every job therefore looks again after creating, writes to the oldest and deletes the rest.
        """
        author, name = self._own_name(), self._pull_request.name
        created: dict[int, Any] = {}
        for _ in range(_MAX_ROUNDS):
            # A listing can lag behind, and must not make us create a second comment.
            ours = created | {comment["id"]: comment for comment in self._own_comments(author)}
            if not ours:
                comment = body_of(self._request("POST", self._pull_request.comments_url, json={"body": body}))
                if not isinstance(comment.get("id"), int):
                    raise self._unexpected_answer()
                author, created = _at(comment, *self._host.author_keys), {comment["id"]: comment | {"body": body}}
                continue
            oldest, *duplicates = sorted(ours)
            newer = next(filter(self._is_newer, ours.values()), None)
            text = newer["body"] if newer else body
            # Both hosts trim what they store.
            if ours[oldest]["body"].strip() != text.strip() and not self._edit(oldest, text):
                created = {}
                continue
            for duplicate in duplicates:
                self._request("DELETE", f"{self._pull_request.comment_url}{duplicate}", may_be_gone=True)
            if newer:
                self._progress.say(f"The comment on {name} has newer results, and is left as it is.")
                return None
            self._progress.say(f"{'Commented' if oldest in created else 'Updated the comment'} on {name}.")
            link = str(ours[oldest].get("html_url"))
            return Receipt(name, link if https_host(link) else None)
        raise RemoteError(f"The comment on {name} keeps being deleted. Run the job again.")

    def _edit(self, comment_id: int, body: str) -> bool:
        """False if the comment was deleted in the meantime."""
        url = f"{self._pull_request.comment_url}{comment_id}"
        return self._request(self._host.edit_method, url, json={"body": body}, may_be_gone=True).status_code != 404

    def _is_newer(self, comment: Any) -> bool:
        """Whether it is about a later commit than ours, or about more runs of the same pipeline."""
        stated = re.match(r"(\w+) ([0-9]{1,20}) ([0-9]{1,20}) -->", comment["body"].removeprefix(self._marker))
        if not stated:
            return False
        commit, pipeline, runs = stated[1], int(stated[2]), int(stated[3])
        if commit != self._commit:
            return pipeline > self._pull_request.pipeline
        return pipeline == self._pull_request.pipeline and runs > self._runs

    def _own_name(self) -> Any:
        if self._host is _GITLAB:
            return body_of(self._request("GET", self._pull_request.user_url)).get("username")
        # GitHub's REST API refuses to say whose a job's or an app's token is, but GraphQL tells.
        query = {"query": "{ viewer { login } }"}
        answer = self._http.send("POST", self._pull_request.user_url, json=query, headers=self._headers())
        return _at(json_of(answer), "data", "viewer", "login") or "github-actions[bot]"

    def _own_comments(self, author: object) -> Iterator[Any]:
        """Anyone can copy the marker into a comment, so the author must match too."""
        for page in count(1):
            response = self._request("GET", self._pull_request.comments_url, params={"per_page": 100, "page": page})
            if not isinstance(comments := json_of(response), list) or page > _MAX_PAGES:
                raise self._unexpected_answer()
            for comment in comments:
                has_marker = str(_at(comment, "body")).startswith(self._marker)
                if has_marker and _at(comment, *self._host.author_keys) == author:
                    yield comment
            if "next" not in response.links:
                return

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}", "Accept": "application/json"}

    def _request(self, method: str, url: str, *, may_be_gone: bool = False, **options: Any) -> Response:
        response = self._http.send(method, url, headers=self._headers(), **options)
        status = response.status_code
        if status < 300 or (may_be_gone and status == 404):
            return response
        problem = f"{self._host.name} refused the comment on {self._pull_request.name} (HTTP {status})."
        if is_retryable(response):
            raise RemoteError(f"{problem} It is busy, or its rate limit is reached. Try again later.")
        if status == 401:
            raise RemoteError(f"{problem} {self._host.token_variables[0]} is wrong or has expired. Replace it.")
        if status in (403, 404):
            raise _ReadOnlyError(f"{problem} {self._host.no_permission}")
        raise RemoteError(f"{problem} Check that its conversation is open, and that no proxy answers instead.")

    def _unexpected_answer(self) -> RemoteError:
        return RemoteError(f"Could not comment, as the answer is not {self._host.name}'s. Check any proxy.")


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: object) -> int:
    """0 for anything but a whole number."""
    return int(str(value)) if re.fullmatch("[0-9]{1,20}", str(value)) else 0
