"""Fakes of GitHub Enterprise Server's and GitLab's APIs for comments, with one pull request each."""

import re
import secrets
from itertools import count

from tests.delivery.loopback import Reply, Service


class CodeHost(Service):
    def __init__(self, tls):
        super().__init__(tls)
        self.token = secrets.token_urlsafe()
        self.comments = {}
        self.may_write = True
        self._ids = count(100)

    def add(self, author, body):
        number = next(self._ids)
        self.comments[number] = comment = self.described(number, author) | {"body": body.strip()}
        return comment

    @property
    def bodies(self):
        return [comment["body"] for comment in self.comments.values()]

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return Reply(401, {"message": "Bad credentials"})
        if (request.method, request.path) == self.who_am_i:
            return Reply(200, self.identity())
        if (request.method, request.path) == ("GET", self.list_path):
            return self._page(request)
        if not self.may_write:
            return Reply(403, {"message": "Resource not accessible by integration"}, {"X-GitHub-Request-Id": "1"})
        if request.body and len(request.json["body"]) > self.max_length:
            return Reply(422, {"message": "Validation Failed"})
        if (request.method, request.path) == ("POST", self.list_path):
            return Reply(201, self.add(self.author, request.json["body"]))
        found = re.fullmatch(rf"{self.item_path}/(\d+)", request.path)
        if found and request.method == "DELETE" and self.comments.pop(int(found[1]), None):
            return Reply(204)
        if found and request.method == self.edit_method and (comment := self.comments.get(int(found[1]))):
            comment["body"] = request.json["body"].strip()
            return Reply(200, comment)
        return Reply(404, {"message": "Not Found"})

    def _page(self, request):
        size, page = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        comments = list(self.comments.values())[:: self.order]
        link = {"Link": f'<https://{self.host}{request.path}?page={page + 1}>; rel="next"'}
        return Reply(200, comments[(page - 1) * size : page * size], link if len(comments) > page * size else {})


class GitHubApi(CodeHost):
    author, edit_method, max_length, order = "github-actions[bot]", "PATCH", 65_536, 1
    who_am_i = ("POST", "/api/graphql")
    list_path, item_path = "/api/v3/repos/shop/web/issues/7/comments", "/api/v3/repos/shop/web/issues/comments"

    def identity(self):
        return {"data": {"viewer": {"login": self.author}}}

    def described(self, number, author):
        return {
            "id": number,
            "user": {"login": author},
            "html_url": f"https://git.example/pull/7#issuecomment-{number}",
        }

    def environ(self, commit="aaa", pipeline=50):
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"https://{self.host}/api/v3",
            "GITHUB_REPOSITORY": "shop/web",
            "GITHUB_REF": "refs/pull/7/merge",
            "GITHUB_TOKEN": self.token,
            "GITHUB_SHA": commit,
            "GITHUB_RUN_ID": str(pipeline),
        }


class GitLabApi(CodeHost):
    author, edit_method, max_length, order = "project_3_bot", "PUT", 1_000_000, -1
    who_am_i = ("GET", "/api/v4/user")
    list_path = item_path = "/api/v4/projects/shop%2Fteam%2Fweb/merge_requests/7/notes"

    def identity(self):
        return {"id": 9, "username": self.author}

    def described(self, number, author):
        return {"id": number, "author": {"username": author}, "system": False}

    def environ(self, commit="aaa", pipeline=50):
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": f"https://{self.host}/api/v4",
            "CI_MERGE_REQUEST_PROJECT_PATH": "shop/team/web",
            "CI_MERGE_REQUEST_IID": "7",
            "GITLAB_TOKEN": self.token,
            "CI_COMMIT_SHA": commit,
            "CI_PIPELINE_ID": str(pipeline),
        }
