"""Links to commits, comparisons and source lines, as each kind of git host spells them."""

import posixpath
import re
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from testledger.model import RunInfo
from testledger.settings import Settings
from testledger.views.links import web_url


class HostPaths(NamedTuple):
    commit: str
    compare: str
    line: str


_GITHUB = HostPaths("/commit/{0}", "/compare/{0}...{1}", "/blob/{0}/{1}#L{2}")  # Also Gitea and Forgejo.
_GITLAB = HostPaths("/-/commit/{0}", "/-/compare/{0}...{1}", "/-/blob/{0}/{1}#L{2}")
_BITBUCKET_CLOUD = HostPaths("/commits/{0}", "/branches/compare/{1}%0D{0}", "/src/{0}/{1}#lines-{2}")
_BITBUCKET_DATA_CENTER = HostPaths(
    "/commits/{0}", "/compare/commits?sourceBranch={1}&targetBranch={0}", "/browse/{1}?at={0}#{2}"
)
_AZURE = HostPaths(
    "/commit/{0}", "/branchCompare?baseVersion=GC{0}&targetVersion=GC{1}", "?path=/{1}&version=GC{0}&line={2}"
)
# Remotes whose web page has another path. Intake has already turned an SSH remote into an https URL.
_REMOTE_TO_PAGE = [
    (r"^https://(?:alt)?ssh\.(?=(?:github\.com|gitlab\.com|bitbucket\.org)/)", "https://"),  # SSH over port 443.
    (r"^https://ssh\.dev\.azure\.com/v3/([^/]+/[^/]+)/([^/]+)$", r"https://dev.azure.com/\1/_git/\2"),
    (r"^https://vs-ssh\.visualstudio\.com/v3/([^/]+)/([^/]+)/([^/]+)$", r"https://\1.visualstudio.com/\2/_git/\3"),
    (r"^(https?://(?![^/]*git(?:hub|lab)).+)/scm/([^/]+)/([^/]+)$", r"\1/projects/\2/repos/\3"),
    (r"^(https?://(?!bitbucket\.org/)[^/]*(?:bitbucket|stash\.)[^/]*)/([^/]+)/([^/]+)$", r"\1/projects/\2/repos/\3"),
    (r"/projects/~([^/]+)/repos/", r"/users/\1/repos/"),
    (r"(/repos/[^/]+)/browse$", r"\1"),
]
_BUILD_PAGE = r"(.+?)/(actions/runs|-/pipelines|-/jobs)/\d"
# Where the CI hosts check a repository out.
_CHECKOUT = (
    r"/(?:work|_work|__w|a)/([^/]+)/\1/|/(?:work|_work|a)/\d+/s/|^/builds/[^/]+/[^/]+/|/workspace/[^/]+/"
    r"|/circleci/project/|/pipelines/agent/build/"
)
_ABSOLUTE = r"/|\w+:"


class Commit(NamedTuple):
    short: str
    url: str


class Repository(NamedTuple):
    """Without a known URL, every link is empty."""

    url: str
    paths: HostPaths
    source_folder: str = ""  # Where the runner ran. In a monorepo, its relative paths start there.

    @classmethod
    def of(cls, info: RunInfo, settings: Settings) -> Self:
        build = re.match(_BUILD_PAGE, info.build_url) if info.build_url else None
        stated = settings.repository_url or info.repository_url or (build[1] if build else "")
        url, paths = _page_and_paths(stated, build[1] if build and build[2].startswith("-") else "")
        return cls(url, paths, info.source_folder or "")

    def commit(self, sha: str | None) -> Commit | None:
        if not sha:
            return None
        short = sha[:7] if re.fullmatch(r"[0-9a-f]{12,}", sha) else sha
        return Commit(short, self._link(self.paths.commit, sha))

    def compare(self, good: str | None, bad: str | None) -> str:
        return self._link(self.paths.compare, good, bad) if good and bad and good != bad else ""

    def line(self, sha: str | None, file: str, line: int | None, beside: str = "") -> str:
        """`beside` is a file of the same checkout whose place in the repository is known."""
        path = self.path_of(file, beside) if sha and self.url else ""
        return self._link(self.paths.line, sha, path, str(line or 1)) if sha and path else ""

    def path_of(self, file: str, beside: str = "") -> str:
        """A file's path from the repository's root, or empty if that cannot be known."""
        return _path_from_root(self, file, beside)

    def _link(self, pattern: str, *parts: str) -> str:
        return self.url and self.url + pattern.format(*map(_quoted, parts))


_quoted = lru_cache(maxsize=4096)(quote)


@lru_cache(maxsize=64)
def _page_and_paths(stated: str, gitlab_project: str) -> tuple[str, HostPaths]:
    """The host is known by its name or by the shape of its URLs, never by a word in the repository's name."""
    url = web_url(stated).rstrip("/").removesuffix(".git")
    if not url:
        return "", _GITHUB
    if url == gitlab_project:
        return url, _GITLAB
    for remote, page in _REMOTE_TO_PAGE:
        url = re.sub(remote, page, url)
    host, _, path = url.partition("://")[2].partition("/")
    if "/_git/" in url:
        return url, _AZURE
    if re.search(r"/(?:projects|users)/[^/]+/repos/[^/]+$", url):
        return url, _BITBUCKET_DATA_CENTER
    if host == "bitbucket.org":
        return url, _BITBUCKET_CLOUD
    # Only GitLab has subgroups.
    is_gitlab = "github" not in host and ("gitlab" in host or path.count("/") > 1)
    return url, _GITLAB if is_gitlab else _GITHUB


@lru_cache(maxsize=4096)
def _path_from_root(repository: Repository, file: str, beside: str) -> str:
    path, folder = file.replace("\\", "/").removeprefix("file://").removeprefix("./"), repository.source_folder
    if beside.endswith(f"/{path}"):
        return _path_from_root(repository, beside, "")
    if not re.match(_ABSOLUTE, path):
        # The JVM names a frame's file without its folder, which is too little to find it.
        if not path or ("/" not in path and path.endswith((".java", ".kt", ".scala", ".groovy"))):
            return ""
        joined = posixpath.normpath(path if path.startswith(f"{folder}/") else posixpath.join(folder, path))
        return "" if joined.startswith(("../", "/")) else joined
    # GitLab checks out into /builds/GROUP/SUBGROUP/PROJECT, at any depth.
    project = "/" + unquote(repository.url.partition("://")[2].partition("/")[2]) + "/"
    if repository.paths is _GITLAB and project in path:
        return path.partition(project)[2]
    if checkout := re.search(_CHECKOUT, path):
        return path[checkout.end() :]
    return _path_from_root(repository, beside, "") if beside and path.endswith(f"/{beside}") else ""
