"""A copy of the archive on a git branch, reached through the git program.

The work is done in a temporary bare repository, so the user's checkout is only asked for its settings. That repository
gets the branch's last commit without any file's content, and fetches contents when they are needed. The cache has a
ref of its own whose single commit is replaced each time, so it never adds to the branch's history.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from random import uniform
from tempfile import mkdtemp
from threading import RLock
from time import monotonic, sleep, time
from weakref import finalize

from testledger.archive import layout
from testledger.archive.storage import CACHE, GENERATION, GIT_ATTRIBUTES, RemoteDenied, Store
from testledger.errors import LedgerError, RemoteError
from testledger.model.text import one_line

_REMOTE = "testledger"
_SECONDS_TO_RETRY = 300
_SECONDS_FOR_A_COMMAND = 1800
_REJECTIONS_WITHOUT_A_RIVAL = 3
_ACCESS_SETTINGS = ("http.", "credential.", "url.", "ssh.", "core.sshcommand", "core.askpass", "core.gitproxy")
# A hook or an alias may have pointed these at the checkout.
_CHECKOUT_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_SHALLOW_FILE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
)
_BRANCH = re.compile(r"(?!.*(?:\.\.|//|/\.|\.lock(?:/|$)|[./]$))\w[\w./+-]*")
_USER_INFO = re.compile(r"(?<=://)(?!/)[^\s']*@")
_DENIED = re.compile(
    r"(?i)authentication failed|could not read (?:username|password)|permission|access denied|not allowed to"
    r"|error: 40[13]|repository not found|not granted|unable to create temporary object directory|read.only"
)
_READ_FIRST = ("index-cut", "index-recent", "history-index")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")


class GitBranch(Store):
    """Writes and deletions are collected, and `publish` pushes them as one commit."""

    def __init__(self, url: str) -> None:
        self._location, _, branch = url.removeprefix("git+").rpartition("#")
        if not self._location or self._location.startswith("-") or not _BRANCH.fullmatch(branch):
            raise LedgerError("Write a git remote as git+URL#BRANCH, such as git+origin#test-history.")
        # The user name of an ssh URL is needed, and is no secret.
        self.url = url if re.match(r"git\+ssh://[\w.-]+@", url) else _USER_INFO.sub("", url)
        branch = branch.removeprefix("refs/heads/")
        self._branch, self._cache = f"refs/heads/{branch}", f"refs/testledger/cache/{branch}"
        self._tips: dict[str, str] = {}
        self._blobs: dict[str, dict[str, str]] = {}  # For each ref, the object id of each file.
        self._fetched: set[str] = set()
        self._staged: dict[str, Path | None] = {}  # None stands for a deletion.
        self._turn = RLock()

    @cached_property
    def _git(self) -> _Repository:
        return _Repository(self._location, self.url)

    def refresh(self) -> None:
        self._fetch_tips(self._branch, self._cache)

    def top_names(self) -> list[str]:
        return list({name.partition("/")[0] for name in self._files(self._branch)})

    def names(self, folder: str) -> list[str]:
        prefix = f"{folder}/"
        names = (*self._files(self._ref_of(prefix)), *self._staged)
        return list({name: None for name in names if name.startswith(prefix) and self._staged.get(name, True)})

    def check_format(self) -> None:
        # Whoever opens a remote reads these next, and a second fetch would cost more than they do.
        self.prefetch([layout.MARKER, *(f"{CACHE}/{name}" for name in (GENERATION, *_READ_FIRST))])
        super().check_format()

    def prefetch(self, names: Collection[str]) -> None:
        with self._turn:
            if wanted := set(filter(None, map(self._blob_of, names))) - self._fetched:
                self._git.run(*_FETCH, "--stdin", _REMOTE, feed="\n".join(wanted).encode())
                self._fetched |= wanted

    def read(self, name: str) -> bytes:
        with self._turn:
            if staged := self._staged.get(name):
                return staged.read_bytes()
            if name in self._staged or not (blob := self._blob_of(name)):
                raise layout.DamagedRun(name, layout.MISSING)
            self.prefetch([name])
            return self._git.content_of(blob)

    def write(self, name: str, content: bytes) -> None:
        with self._turn:
            path = self._staged[name] = self._git.folder / f"staged-{os.urandom(8).hex()}"
            path.write_bytes(content)

    def delete(self, name: str) -> None:
        self._staged[name] = None

    def mark_format(self) -> None:
        if self.version is None:
            self.write(*GIT_ATTRIBUTES)
        super().mark_format()

    def publish(self, *, erase_history: bool = False) -> None:
        staged, self._staged = self._staged, {}
        cached = {name: staged.pop(name) for name in list(staged) if self._ref_of(name) == self._cache}
        if staged:
            self._push_branch(staged, erase_history)
        if cached:
            self._push_cache(cached)

    def _push_branch(self, changes: Mapping[str, Path | None], erase_history: bool) -> None:
        """Files are named by their content, so the same changes can be made again on whatever tip another job left."""
        give_up, rejections, pause = monotonic() + _SECONDS_TO_RETRY, 0, 0.1
        while rejection := self._push(self._branch, changes, keep_history=not erase_history):
            tip = self._tips.get(self._branch)
            sleep(uniform(0, pause := min(2 * pause, 3)))
            self._fetch_tips(self._branch)
            rejections += self._tips.get(self._branch) == tip
            if rejections == _REJECTIONS_WITHOUT_A_RIVAL and erase_history:
                self._push_branch(changes, erase_history=False)
                raise RemoteError(
                    f"{self} refuses a forced push ({rejection}), so its earlier commits still hold the text that was "
                    "masked. Delete the branch and sync again."
                )
            if rejections == _REJECTIONS_WITHOUT_A_RIVAL:
                raise RemoteDenied(f"{self} rejected the push ({rejection}). Allow this job to push to the branch.")
            if monotonic() > give_up:
                raise RemoteError(f"Other jobs kept pushing to {self} first. Run the command again.")

    def _push_cache(self, changes: Mapping[str, Path | None]) -> None:
        """If another job got there first, its cache is as good as ours. But clearing the cache must succeed."""
        is_cleared = f"{CACHE}/{GENERATION}" in changes
        if is_cleared:
            changes = dict.fromkeys(self._files(self._cache)) | dict(changes)
        rejection = self._push(self._cache, changes, keep_history=False, overwrite=is_cleared)
        if rejection and is_cleared and self._cache in self._tips:
            raise RemoteError(f"Cannot clear the cache of {self} ({rejection}). Delete its ref {self._cache}.")

    def _push(
        self, ref: str, changes: Mapping[str, Path | None], *, keep_history: bool, overwrite: bool = False
    ) -> str:
        """Returns why the push was rejected, or nothing if it succeeded."""
        tip = self._tips.get(ref, "")
        commit = self._git.commit(tip, changes, keep_history=keep_history)
        force = ["--force"] if overwrite else [] if keep_history else [f"--force-with-lease={ref}:{tip}"]
        done = self._git.run("push", "--porcelain", "--no-verify", *force, _REMOTE, f"{commit}:{ref}", check=False)
        if done.returncode == 0:
            self._move(ref, commit)
            return ""
        rejected = re.search(r"(?m)^!\t.*\t(.*)", done.stdout.decode(errors="replace"))
        if not rejected or _DENIED.search(done.stderr.decode(errors="replace")):
            raise self._git.failure(done.stderr)
        return self._git.printable(rejected[1])

    def _fetch_tips(self, *refs: str) -> None:
        listed = self._git.run("ls-remote", _REMOTE, *refs).stdout.decode().split()
        tips = {ref: tip for tip, ref in zip(listed[::2], listed[1::2], strict=True) if ref in refs}
        if moved := [ref for ref, tip in tips.items() if tip != self._tips.get(ref)]:
            self._git.run(*_FETCH, "--depth=1", _REMOTE, *(f"+{ref}:{ref}" for ref in moved))
            # They may have moved again since they were listed.
            for ref, tip in zip(moved, self._git.run("rev-parse", *moved).stdout.decode().split(), strict=True):
                self._move(ref, tip)
        for ref in set(refs) - set(tips):
            self._tips.pop(ref, None)
            self._blobs[ref] = {}

    def _move(self, ref: str, tip: str) -> None:
        self._tips[ref] = tip
        self._blobs.pop(ref, None)

    def _files(self, ref: str) -> dict[str, str]:
        with self._turn:
            if ref not in self._blobs and ref not in self._tips:
                self.refresh()
            if ref not in self._blobs:
                listed = self._git.run("ls-tree", "-r", "-z", self._tips[ref]).stdout.decode(errors="replace")
                self._blobs[ref] = {name: blob for blob, name in re.findall(r" blob (\w+)\t([^\0]*)", listed)}
            return self._blobs[ref]

    def _blob_of(self, name: str) -> str | None:
        return self._files(self._ref_of(name)).get(name)

    def _ref_of(self, name: str) -> str:
        return self._cache if name.startswith(f"{CACHE}/") else self._branch


class _Repository:
    """The temporary repository. Credentials reach it through the environment, never a file or a command line."""

    def __init__(self, location: str, shown_as: str) -> None:
        if not shutil.which("git"):
            raise LedgerError(f"{shown_as} needs the git program, which is not on PATH. Install git.")
        self._shown_as = shown_as
        self.folder = Path(mkdtemp(prefix="testledger-git-"))
        self._readers: list[subprocess.Popen[bytes]] = []
        finalize(self, _remove, self.folder, self._readers, os.getpid())
        self._secrets: list[str] = []
        self._cwd: str | None = None
        self._environ = os.environ | {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "LC_ALL": "C"}
        of_checkout = self._settings()
        urls = self._urls(location, of_checkout)
        self._secrets = [
            part for url in urls.values() for info in _USER_INFO.findall(url) for part in info[:-1].split(":")
        ]
        for name in _CHECKOUT_VARIABLES:
            self._environ.pop(name, None)
        self._environ["GIT_DIR"] = str(self.folder)
        self.run("init", "--quiet", "--bare", "--template=")
        # What applies here already is not repeated, since a server refuses two Authorization headers.
        here = self._settings()
        self._configure([entry for entry in of_checkout if entry[0].startswith(_ACCESS_SETTINGS) and entry not in here])
        self._configure([(f"remote.{_REMOTE}.{name}", url) for name, url in urls.items()])
        self._configure([("gc.auto", "0"), ("maintenance.auto", "false"), ("fetch.negotiationAlgorithm", "noop")])
        self._configure([("push.gpgSign", "false"), ("core.hooksPath", os.devnull), ("protocol.version", "2")])
        if "http.lowspeedtime" not in dict(of_checkout):
            self._configure([("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")])  # Or a dead server hangs it.
        if urls["url"].startswith("file://") or Path(self._cwd or "", urls["url"]).is_dir():
            # Hosts allow fetching without contents, but a plain repository does only when it is told to.
            self._configure([(f"remote.{_REMOTE}.uploadpack", "git -c uploadpack.allowFilter=true upload-pack")])

    def _settings(self) -> list[tuple[str, str]]:
        entries = os.fsdecode(self.run("config", "--list", "-z").stdout).split("\0")[:-1]
        return [
            (name, value if has_value else "true") for name, has_value, value in (e.partition("\n") for e in entries)
        ]

    def _urls(self, location: str, settings: list[tuple[str, str]]) -> dict[str, str]:
        named = dict(settings)
        urls = {name: url for name in ("url", "pushurl") if (url := named.get(f"remote.{location}.{name}"))}
        if "url" in urls:
            # A remote's relative path starts at the top of the checkout.
            self._cwd = os.fsdecode(self.run("rev-parse", "--show-toplevel", check=False).stdout).strip() or None
            return urls
        if re.fullmatch(r"[\w-]+", location) and not Path(location).exists():
            raise LedgerError(
                f"Git knows no remote named {location} in {Path.cwd()}. Run the command in the checkout, "
                "check that `git remote` works there, or give the repository's URL."
            )
        return {"url": location}

    def _configure(self, settings: list[tuple[str, str]]) -> None:
        first = int(self._environ.get("GIT_CONFIG_COUNT") or 0)
        for number, (name, value) in enumerate(settings, first):
            self._environ |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        self._environ["GIT_CONFIG_COUNT"] = str(first + len(settings))

    def run(self, *arguments: str, feed: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
        try:
            done = subprocess.run(
                ["git", *arguments],
                input=feed,
                capture_output=True,
                cwd=self._cwd,
                env=self._environ,
                timeout=_SECONDS_FOR_A_COMMAND,
            )
        except subprocess.TimeoutExpired:
            raise self.failure(b"fatal: no answer") from None
        if check and done.returncode:
            raise self.failure(done.stderr)
        return done

    def content_of(self, blob: str) -> bytes:
        if not self._readers:
            command, pipe = ["git", "cat-file", "--batch"], subprocess.PIPE
            self._readers.append(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=self._environ)
            )
        (reader,) = self._readers
        assert reader.stdin and reader.stdout
        reader.stdin.write(f"{blob}\n".encode())
        reader.stdin.flush()
        size = reader.stdout.readline().rpartition(b" ")[2].strip()
        if not size.isdigit():
            raise self.failure(b"fatal: a file was not sent")
        return reader.stdout.read(int(size) + 1)[:-1]

    def commit(self, tip: str, changes: Mapping[str, Path | None], *, keep_history: bool) -> str:
        """A commit of the tip's files with these changes. It needs no work tree and none of the other contents."""
        message = "Update the test archive [skip ci]\n"
        script = ["commit refs/new\nmark :1\n", f"committer testledger <testledger@localhost> {int(time())} +0000\n"]
        script.append(f"data {len(message)}\n{message}")
        if tip and keep_history:
            script.append(f"from {tip}\n")
        elif tip:
            script.append(f'M 040000 {self.run("rev-parse", f"{tip}^{{tree}}").stdout.decode().strip()} ""\n')
        written = {name: path for name, path in changes.items() if path}
        paths = b"".join(os.fsencode(path) + b"\n" for path in written.values())
        blobs = self.run("hash-object", "-w", "--no-filters", "--stdin-paths", feed=paths).stdout.decode().split()
        script += [f"D {name}\n" for name in changes if name not in written]
        script += [f"M 100644 {blob} {name}\n" for name, blob in zip(written, blobs, strict=True)]
        script.append("\nget-mark :1\n")
        return self.run("fast-import", "--quiet", "--force", feed="".join(script).encode()).stdout.decode().strip()

    def failure(self, stderr: bytes) -> RemoteError:
        said = stderr.decode(errors="replace")
        lines = [line for line in said.splitlines() if line.strip() and not line.startswith(("hint:", "warning:"))]
        cause = self.printable(lines[0].removeprefix("fatal: ")) if lines else "git failed"
        if _DENIED.search(said):
            return RemoteDenied(f"Access to {self._shown_as} was refused ({cause}). Check this job's git credentials.")
        return RemoteError(f"Cannot use {self._shown_as}: {cause}. Check the URL and the network.")

    def printable(self, text: str) -> str:
        text = re.sub(r"\?[^\s']+", "", _USER_INFO.sub("", text))
        for secret in self._secrets:
            if len(secret) > len("git"):
                text = text.replace(secret, "***")
        return one_line(text).rstrip(".")


def _remove(folder: Path, readers: list[subprocess.Popen[bytes]], owner: int) -> None:
    if os.getpid() != owner:
        return  # A forked worker leaves it to its parent.
    for reader in readers:
        reader.kill()
        reader.communicate()
    for path in folder.glob("objects/*/*") if os.name == "nt" else ():
        path.chmod(0o600)  # Git makes them read-only, which on Windows forbids deleting them.
    shutil.rmtree(folder, ignore_errors=True)
