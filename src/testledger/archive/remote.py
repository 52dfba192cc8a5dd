"""Working on an archive that is kept elsewhere, without fetching all of it.

The local folder holds the runs that were added on this machine. The remote's files are listed by name, and each is
fetched into the cache when it is first read. While the folder lacks any of the remote's files, it holds a pointer to
the remote, so that a later command reads through it too.
"""

import errno
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
lazy from urllib.parse import urlsplit
lazy from urllib.request import url2pathname

import msgspec

from testledger.archive import layout
from testledger.archive.layout import RECORD, DamagedRun
from testledger.archive.packing import pack, unpack
from testledger.archive.run_files import RunFiles, save
from testledger.archive.storage import CACHE, GENERATION, Folder, RemoteDenied, Store, in_parallel
from testledger.errors import LedgerError, RemoteError
lazy from testledger.archive.bucket import Bucket
lazy from testledger.archive.git import GitBranch
lazy from testledger.archive.supersede import compact
lazy from testledger.archive.verify import check

POINTER = "testledger-remote.json"
_SNAPSHOT = "remote-listing"
_FETCHED = "remote-files"
_SHARED_CACHES = ("history", "index")
_CACHES_OF_FORMAT_1 = {"history", "history-even", "history-odd"}  # They are large, and nothing reads them.
_LARGEST_BUNDLED = 100_000  # For a larger file, the request is no longer most of the cost.


def open_remote(url: str) -> Store:
    """A folder, a bucket or a git branch. Nothing is contacted yet."""
    scheme, is_url, _ = url.partition("://")
    if url.startswith("git+"):
        return GitBranch(url)
    if is_url and scheme in ("s3", "az", "gs"):
        return Bucket(url)
    if (is_url and scheme != "file") or not url or url.startswith("git@"):
        raise LedgerError("A remote is a folder, an s3://, az:// or gs:// URL, or git+URL#BRANCH. Name one of these.")
    if not is_url:
        return RemoteFolder(Path(url).expanduser())
    parts = urlsplit(url)
    path = parts.path if parts.netloc in ("", "localhost") else f"//{parts.netloc}{parts.path}"
    return RemoteFolder(Path(url2pathname(path)))


class RemoteFolder(Folder):
    def _error(self, error: OSError) -> LedgerError:
        is_denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
        return (RemoteDenied if is_denied else RemoteError).from_os_error(error, self.path)


def check_remote(remote: Store, local: Path) -> None:
    if isinstance(remote, Folder) and remote.path.resolve().is_relative_to(local.resolve()):
        raise LedgerError(f"{remote} is the archive itself, or inside it. Name another copy of it.")
    remote.refresh()
    remote.check_format()


class _Pointer(msgspec.Struct):
    url: str


def remote_of(folder: Folder) -> str | None:
    """The URL of the archive that this folder is only a part of."""
    if folder.stamp(POINTER) is None:
        return None
    try:
        return msgspec.json.decode(folder.read(POINTER), type=_Pointer).url
    except msgspec.DecodeError, UnicodeDecodeError:
        raise DamagedRun(POINTER, "is damaged", f"Delete it from {folder}, and pass --remote.") from None


class _Snapshot(msgspec.Struct):
    """The remote as it was last listed."""

    url: str = ""
    generation: bytes | None = None
    names: set[str] = set()
    caches: set[str] = set()
    withdrawn: set[str] = set()  # Files of the local folder that `prune` or `remask` has since taken from the remote.


class ReadThrough(Store):
    """The local folder and the remote as one archive. Writes go to the folder, and `save` sends them on."""

    def __init__(self, folder: Folder, url: str, remote: Store | None = None) -> None:
        """Given a remote, it lists it now. Otherwise it uses the last listing, and connects only for a missing file."""
        self.url = url
        self._folder = folder
        self._given = remote
        self.listed_record: Callable[[str], bytes | None] = lambda name: None  # Spares fetching it.
        self._current_caches: set[str] = set()
        self._unsent_caches: set[str] = set()
        self._keeps_runs_back = False  # History then differs from the remote's, and so do its caches.
        if remote:
            self._snapshot = self._list_remote()

    @cached_property
    def _remote(self) -> Store:
        return self._given or open_remote(self.url)

    @cached_property
    def _snapshot(self) -> _Snapshot:
        last = self._last_snapshot()
        return last if last.url else self._list_remote()

    @cached_property
    def _by_folder(self) -> dict[str, set[str]]:
        folders = defaultdict(set)
        for name in self._snapshot.names:
            folders[name.rpartition("/")[0]].add(name)
        return folders

    def _last_snapshot(self) -> _Snapshot:
        last = unpack(self._folder.read_cache(_SNAPSHOT), _Snapshot)
        return last if last and last.url == self.url else _Snapshot()

    def _list_remote(self) -> _Snapshot:
        remote, folder, last = self._remote, self._folder, self._last_snapshot()
        if not self._given:
            remote.check_format()
            if remote.version is None:
                raise RemoteError(f"{folder} holds only part of {self}, where there is no archive now. Check the URL.")
        caches = set(remote.cache_names())
        generation = remote.read_cache(GENERATION) if GENERATION in caches else None
        names = layout.run_files_among(remote.names("runs"))
        names -= layout.unfinished(names)
        own = set(folder.names("runs"))
        withdrawn = (last.names | last.withdrawn).intersection(own) - names if names else set()
        if names - own or withdrawn:
            folder.write(POINTER, msgspec.json.encode(_Pointer(self.url)))
        else:
            folder.delete(POINTER)
        if last.url and (generation != last.generation or last.names - names):
            folder.clear_cache()  # It may hold what was pruned or masked since.
        snapshot = _Snapshot(self.url, generation, names, caches, withdrawn)
        folder.write_cache(_SNAPSHOT, pack(snapshot))
        return snapshot

    def refresh(self) -> None:
        self._remote.refresh()
        self._snapshot = self._list_remote()
        vars(self).pop("_by_folder", None)

    def top_names(self) -> list[str]:
        return self._folder.top_names()

    def names(self, folder: str) -> list[str]:
        theirs = self._snapshot.names if folder == "runs" else self._by_folder.get(folder, set())
        return [*theirs, *(set(self._folder.names(folder)) - self._snapshot.withdrawn - theirs)]

    def read(self, name: str) -> bytes:
        if record := self._known_record(name):
            return record
        with suppress(DamagedRun):
            return self._folder.read(name)
        with suppress(DamagedRun):
            check(name, content := self._folder.read(f"{CACHE}/{_FETCHED}/{name}"))
            return content
        check(name, content := self._remote.read(name))
        with suppress(LedgerError):
            self._folder.write_cache(f"{_FETCHED}/{name}", content)
        return content

    def _known_record(self, name: str) -> bytes | None:
        return self.listed_record(name) if name.endswith(RECORD) and name in self._snapshot.names else None

    def prefetch(self, names: Collection[str]) -> None:
        def fetch(name: str) -> None:
            with suppress(DamagedRun):  # Whoever loads it reports that.
                self.read(name)

        if lacking := [name for name in names if not self._is_here(name)]:
            self._remote.prefetch(lacking)
            in_parallel(fetch, lacking)

    def prefetch_bundled(self, bundles: Mapping[str, Collection[str]]) -> None:
        """Each group of files is also kept in the cache entry of that name, where one request fetches them all."""
        if not (self._given and self._given.charges_by_file):
            self.prefetch([*names for names in bundles.values()])
            return
        lacking = {name for names in bundles.values() for name in names if not self._is_here(name)}
        useful = [bundle for bundle, names in bundles.items() if len(lacking.intersection(names)) > 1]
        self.prefetch_caches(useful)
        for bundle in useful:
            for name, content in (unpack(self.read_cache(bundle), dict[str, bytes]) or {}).items():
                if name in lacking:  # It is checked when it is read, like any fetched file.
                    self._folder.write_cache(f"{_FETCHED}/{name}", content)
        self.prefetch(lacking)
        for bundle, names in bundles.items():
            with suppress(DamagedRun):
                small = {name: content for name in names if len(content := self.read(name)) <= _LARGEST_BUNDLED}
                if len(small) > 1:
                    self.write_cache(bundle, pack(small))

    def _is_here(self, name: str) -> bool:
        places = (name, f"{CACHE}/{_FETCHED}/{name}")
        return any(self._folder.stamp(place) is not None for place in places) or bool(self._known_record(name))

    def write(self, name: str, content: bytes) -> None:
        self._folder.write(name, content)

    def write_part(self, stem: str, table: bytes, record: bytes) -> None:
        self._folder.write_part(stem, table, record)

    def delete(self, name: str) -> None:
        self._folder.delete(name)

    def locked(self) -> AbstractContextManager[None]:
        return self._folder.locked()

    def mark_format(self) -> None:
        self._folder.mark_format()

    def prefetch_caches(self, names: Iterable[str]) -> None:
        """The remote's entry is preferred to one that an earlier job left here, since other jobs have added to it."""

        def fetch(name: str) -> None:
            if (content := self._remote.read_cache(name)) is not None:
                self._folder.write_cache(name, content)

        shared = {name for name in names if name.startswith(_SHARED_CACHES)} - self._current_caches
        self._current_caches |= shared
        prefers_remote = self._given and not self._keeps_runs_back
        wanted = [name for name in shared if prefers_remote or self._folder.stamp(f"{CACHE}/{name}") is None]
        if wanted := [name for name in wanted if name in self._snapshot.caches]:
            with suppress(LedgerError):  # A cache may be absent at any time.
                self._remote.prefetch([f"{CACHE}/{name}" for name in wanted])
                in_parallel(fetch, wanted)

    def read_cache(self, name: str) -> bytes | None:
        self.prefetch_caches([name])
        return self._folder.read_cache(name)

    def write_cache(self, name: str, content: bytes) -> None:
        if name.startswith(_SHARED_CACHES):
            if name not in self._current_caches or content != self._folder.read_cache(name):
                self._unsent_caches.add(name)
            self._current_caches.add(name)
        self._folder.write_cache(name, content)

    def save(self, *, pull_requests: bool) -> None:
        """Send the runs that the remote lacks, then the caches. Nothing there is deleted or replaced but a cache."""
        if not self._given:
            return
        snapshot, remote = self._snapshot, self._remote
        own = set(self._folder.names("runs"))
        unsent = layout.by_key(own - layout.unfinished(own) - snapshot.names - snapshot.withdrawn)
        kept_back = [] if pull_requests else [key for key in unsent if self._is_pull_request(key, unsent[key])]
        self._keeps_runs_back = bool(kept_back)
        for key in kept_back:
            del unsent[key]
        if unsent:
            with remote.locked():
                remote.mark_format()
                sent = in_parallel(self._send, list(unsent.items()))
                remote.publish()
            snapshot.names.update(*sent)
            vars(self).pop("_by_folder", None)
            self._folder.write_cache(_SNAPSHOT, pack(snapshot))
        with suppress(RemoteError):  # The runs are saved, and any copy can make a cache again.
            self._send_caches()

    def _is_pull_request(self, key: str, names: list[str]) -> bool:
        records = RunFiles(key, names, self.read).records
        return bool(records) and all(record.info.pull_request for record in records)

    def _send(self, unsent: tuple[str, list[str]]) -> set[str]:
        key, own = unsent
        theirs = {
            name for name in self._by_folder.get(layout.folder_of(key), ()) if name.startswith(layout.run_file(key))
        }
        files, names = RunFiles(key, {*own, *theirs}, self.read), set(own)
        if theirs:
            with suppress(DamagedRun):  # An old local copy must not bring back what the remote is rid of.
                names = compact(files) - theirs
        for name in sorted(
            layout.attachment_names(record for record in files.records if record.name + RECORD in names)
        ):
            self._remote.write(name, self.read(name))
        for name in names:
            check(name, files.read(name))
        save(files, names, self._remote)
        return names

    def _send_caches(self) -> None:
        snapshot, remote = self._snapshot, self._remote
        own = {name for name in self._folder.cache_names() if name.startswith(_SHARED_CACHES)} - _CACHES_OF_FORMAT_1
        unsent = () if self._keeps_runs_back else own & self._unsent_caches | own - snapshot.caches
        caches = {name: self._folder.read_cache(name) for name in unsent}
        # A new generation means that runs were pruned or masked since we read them.
        if caches and snapshot.names and remote.read_cache(GENERATION) == snapshot.generation:
            in_parallel(lambda name: remote.write_cache(name, caches[name] or b""), list(caches))
            remote.publish()
            snapshot.caches.update(caches)
            self._unsent_caches.clear()
