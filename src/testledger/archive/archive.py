"""What the later stages ask of the archive: adding runs, listing them and loading them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path

from testledger.archive import identity, layout
from testledger.archive.add import Added, add, stage_upload
from testledger.archive.index import Index
from testledger.archive.layout import DamagedRun, Record, RemovedRun
from testledger.archive.listing import Listing, StoredRun, runs_of
from testledger.archive.locate import Locator
from testledger.archive.parquet import Evidence
from testledger.archive.remote import ReadThrough, check_remote, remote_of
from testledger.archive.run_files import load, open_key, run_of, save
from testledger.archive.storage import GENERATION, Store, open_folder
from testledger.errors import LedgerError
from testledger.model import FAILING, Attempt, MaskedRun, Run, RunInfo, Status, TestResult, Upload
from testledger.model.ids import assign_test_ids
from testledger.model.merge import merge_runs
from testledger.model.run import attachments_of

_KEYS_THE_INDEX_MAY_LACK = 32


class Archive:
    def __init__(self, path: Path, create: bool = False, remote: Store | None = None) -> None:
        """With a remote, this lists it, which may raise RemoteError. The folder is then made if need be."""
        if remote:
            check_remote(remote, path)
        self.path = path
        self._folder = open_folder(path, create=create or remote is not None)
        url = remote.url if remote else remote_of(self._folder)
        self._remote = ReadThrough(self._folder, url, remote) if url else None
        self._store = self._remote or self._folder
        self._forget_files()
        if remote:
            self.recent()

    def add(self, run: MaskedRun) -> Added:
        self._notice_rewrite()
        return add(self._store, self._folder, self._locator, run)

    def save(self, *, pull_requests: bool = True) -> None:
        """Send new runs and the history cache to the remote that the archive was opened with, if any."""
        if self._remote:
            # History is usually read next, and the index is then sent with its cache.
            self.recent()
            with suppress(LedgerError):
                self._index.save(may_lack=_KEYS_THE_INDEX_MAY_LACK)
            self._remote.save(pull_requests=pull_requests)

    def holds(self, run: MaskedRun) -> bool:
        """Whether these very results were added before, even if they have been pruned since."""
        self._notice_rewrite()
        return self._locator.locate(run).is_known

    def listing(self) -> Listing:
        self._notice_rewrite()
        return self._index.listing(whole=True)

    def recent(self, beside: RunInfo | None = None) -> Listing:
        """Without the runs that were last summarised, unless they have changed or may share `beside`'s start or id."""
        self._notice_rewrite()
        return self._index.listing(whole=False, beside=beside)

    def summarise(self, older: Sequence[StoredRun], summary: bytes) -> None:
        """From now on, `recent` may give the summary in place of these runs."""
        self._notice_rewrite()
        self._index.cut(older, summary)
        with suppress(LedgerError):
            self._index.save()

    def prefetch(self, runs: Iterable[StoredRun], *, attachments: bool = False) -> None:
        """Fetch in one batch what loading these runs will need. Without a remote it is all here already."""
        if self._remote:
            records = [record for run in runs for record in _records_to_load(run)]
            tables = {record.name + layout.TABLE for record in records}
            self._remote.prefetch(tables | layout.attachment_names(records if attachments else ()))

    def prefetch_builds(self, builds: Mapping[str, Iterable[StoredRun]]) -> None:
        """For runs that later jobs will load together too. Each group is named by a cache entry that it may use."""
        if self._remote:
            tables = {
                name: [record.name + layout.TABLE for run in runs for record in _records_to_load(run)]
                for name, runs in builds.items()
            }
            self._remote.prefetch_bundled(tables)

    def load(self, run: StoredRun, evidence: Evidence = "all") -> MaskedRun:
        """With "failures", tests that passed at the first try come without logs, steps and the like."""
        return self._as_stored_now(run, lambda stored: self._load(stored, evidence))

    def load_with_attachments(self, run: StoredRun, evidence: Evidence = "all") -> MaskedRun:
        def load_whole(stored: StoredRun) -> MaskedRun:
            loaded = self._load(stored, evidence)
            attachments = [attachment for attachment in attachments_of(loaded) if attachment.digest]
            self._store.prefetch({layout.attachment_name(attachment.digest) for attachment in attachments})
            for attachment in attachments:
                attachment.data = self.attachment(attachment.digest)
            return loaded

        return self._as_stored_now(run, load_whole)

    def attachment(self, digest: str) -> bytes:
        name = layout.attachment_name(digest)
        return layout.unpack_attachment(name, self._store.read(name))

    def note_upload(self, run: StoredRun, upload: Upload) -> None:
        record = run.records[0]
        with self._store.locked():
            files = open_key(self._store, record.key)
            stage_upload(files, record.info, record.part, upload)
            save(files, files.staged, self._store)

    def read_cache(self, name: str) -> bytes | None:
        return self._store.read_cache(name)

    def prefetch_caches(self, names: Iterable[str]) -> None:
        """Fetch in one batch the cache entries that are about to be read."""
        self._store.prefetch_caches(names)

    def write_cache(self, name: str, content: bytes) -> None:
        """An entry may vanish at any time. Those whose names begin with "history" are shared through the remote."""
        # After `prune` or `remask` in another process, the content may hold what they removed.
        if self._folder.read_cache(GENERATION) == self._generation:
            with suppress(LedgerError):  # An archive that cannot be written has no cache.
                self._store.write_cache(name, content)
                self._index.save()

    def _notice_rewrite(self) -> None:
        """What is remembered of the files is out of date after a `prune`, `remask` or `sync`."""
        if self._folder.read_cache(GENERATION) != self._generation:
            self._forget_files()

    def _forget_files(self) -> None:
        self._generation = self._folder.read_cache(GENERATION)
        self._index = Index(self._store, self._folder)
        self._locator = Locator(self._store, lambda: self.listing().runs)
        if self._remote:
            self._remote.listed_record = self._index.record

    def _as_stored_now(self, run: StoredRun, load_run: Callable[[StoredRun], MaskedRun]) -> MaskedRun:
        """A missing file is not damage if `prune`, `remask` or `sync` has replaced it since the run was listed."""
        try:
            return load_run(run)
        except DamagedRun as error:
            if error.damage.problem != layout.MISSING:
                raise
            self._store.refresh()
            first = run.records[0]
            files = open_key(self._store, first.key)
            now = next((other for other in runs_of(files) if _is_same_run(other.records[0], first)), None)
            if now is None and not files.damage():
                raise RemovedRun(error.damage.path) from None
            if now is None or (now.records, now.earlier) == (run.records, run.earlier):
                raise
            return self._as_stored_now(now._replace(info=run.info), load_run)

    def _load(self, run: StoredRun, evidence: Evidence) -> MaskedRun:
        records = _records_to_load(run)
        if len(records) > 1:
            self._store.prefetch([record.name + layout.TABLE for record in records])
        parts = [load(record, self._store.read, evidence) for record in run.records]
        if len(records) > 1:
            _join_parts(parts, [load(record, self._store.read, "failures") for record in records[len(parts) :]])
        merged = merge_runs(parts)
        merged.info, merged.uploads, merged.parts = copy(run.info), run.uploads, run.parts
        return MaskedRun(merged)


def _is_same_run(record: Record, other: Record) -> bool:
    if record.info.id_from == "flag":
        return run_of(record) == run_of(other)
    return identity.is_revisable(record.info) or identity.has_same_facts(record.part, other.part)


def _records_to_load(run: StoredRun) -> list[Record]:
    """The current parts, then the earlier attempts that failed. One at another commit says nothing about this run."""
    commits = {record.info.commit for record in run.records}
    return [*run.records, *(record for record in run.earlier if record.failed and record.info.commit in commits)]


def _join_parts(parts: list[Run], earlier: list[Run]) -> None:
    """Give the tests the failures of earlier attempts, and ids that are unique in the whole run."""
    by_worker: defaultdict[tuple[str, ...], list[TestResult]] = defaultdict(list)
    for part in parts:
        by_worker[identity.worker_of(part.info)] += part.tests
    # Look-alike jobs share their tests' ids. The worst result keeps the plain id, whichever job it came from.
    for tests in by_worker.values():
        tests.sort(key=lambda test: (test.status not in FAILING, not test.flaky, test.status is not Status.PASSED))
    for attempt in reversed(earlier):
        by_id = {test.id: test for test in reversed(by_worker[identity.worker_of(attempt.info)])}
        for failure in attempt.tests:
            if failure.status not in FAILING or not (test := by_id.get(failure.id)):
                continue
            if test.status in (Status.SKIPPED, Status.NOT_RUN):
                # The later attempt did not run the test, so its failure stands.
                for name in TestResult.__struct_fields__:
                    setattr(test, name, getattr(failure, name))
            else:
                as_attempt = Attempt(**{name: getattr(failure, name) for name in Attempt.__struct_fields__})
                test.attempts = (*failure.attempts, as_attempt, *test.attempts)
                test.passed_on_rerun = test.status is Status.PASSED
    assign_test_ids([*tests for tests in by_worker.values()])
