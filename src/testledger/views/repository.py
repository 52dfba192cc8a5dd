"""Links to commits, comparisons and source lines, as each kind of git host spells them."""

import re
from typing import NamedTuple, Self
from urllib.parse import quote

from testledger.model import RunInfo
from testledger.settings import Settings
from testledger.views.links import web_url


class Paths(NamedTuple):
    commit: str
    compare: str
    line: str


# By a word in the repository's address. Gitea and Forgejo accept GitHub's spelling too.
_GITHUB = Paths("/commit/{0}", "/compare/{0}...{1}", "/blob/{0}/{1}#L{2}")
_AZURE = Paths(
    "/commit/{0}", "/branchCompare?baseVersion=GC{0}&targetVersion=GC{1}", "?path=/{1}&version=GC{0}&line={2}"
)
_HOSTS = {
    "/_git/": _AZURE,
    "gitlab": Paths("/-/commit/{0}", "/-/compare/{0}...{1}", "/-/blob/{0}/{1}#L{2}"),
    "bitbucket": Paths("/commits/{0}", "/branches/compare/{1}%0D{0}", "/src/{0}/{1}#lines-{2}"),
}
_BUILD_PAGE = re.compile(r"(.+?)/(?:actions/runs|-/pipelines|-/jobs)/\d")
# Where the CI hosts check a repository out.
_CHECKOUT = re.compile(
    r"/(?:work|_work|__w|a)/([^/]+)/\1/|/(?:work|_work|a)/\d+/s/|^/builds/[^/]+/[^/]+/|/workspace/[^/]+/"
    r"|/circleci/project/|/pipelines/agent/build/"
)


class Commit(NamedTuple):
    short: str
    url: str


class Repository(NamedTuple):
    """Without a known address, every link is empty."""

    url: str
    paths: Paths

    @classmethod
    def of(cls, info: RunInfo, settings: Settings) -> Self:
        from_build = _BUILD_PAGE.match(info.build_url or "")
        address = settings.repository_url or info.repository_url or (from_build[1] if from_build else None)
        url = web_url(address).rstrip("/").removesuffix(".git")
        return cls(url, next((paths for word, paths in _HOSTS.items() if word in url), _GITHUB))

    def commit(self, sha: str | None) -> Commit | None:
        if not sha:
            return None
        short = sha[:7] if re.fullmatch(r"[0-9a-f]{12,}", sha) else sha
        return Commit(short, self._link(self.paths.commit, sha))

    def compare(self, good: str | None, bad: str | None) -> str:
        return self._link(self.paths.compare, good, bad) if good and bad and good != bad else ""

    def line(self, sha: str | None, file: str, line: int | None, beside: str = "") -> str:
        """`beside` is a file of the same checkout whose place in the repository is known."""
        path = _in_repository(file, beside) if sha and self.url else ""
        return self._link(self.paths.line, sha, path, str(line or 1)) if sha and path else ""

    def _link(self, pattern: str, *parts: str) -> str:
        return self.url and self.url + pattern.format(*map(quote, parts))


def _in_repository(file: str, beside: str) -> str:
    path = file.replace("\\", "/").removeprefix("file://").removeprefix("./")
    if "/" not in path and beside.endswith(f"/{path}"):
        return beside
    if not re.match(r"/|\w+:", path):
        # The JVM names a frame's file without its folder, which is too little to find it.
        placeless = "/" not in path and path.endswith((".java", ".kt", ".scala", ".groovy"))
        return "" if placeless or ".." in path.split("/") else path
    if beside and path.endswith(f"/{beside}"):
        return beside
    checkout = _CHECKOUT.search(path)
    return path[checkout.end() :] if checkout else ""
