"""What the later stages ask of the archive."""

from collections.abc import Iterable
from copy import copy
from pathlib import Path

from testledger.archive import adding, attachments, identity, layout, listing, run_files
from testledger.archive.adding import Added
from testledger.archive.listing import Listing, StoredRun
from testledger.archive.locating import Locator
from testledger.archive.saving import open_key, save
from testledger.archive.stores import Folder
from testledger.archive.tables import Evidence
from testledger.archive.verifying import TableWatch
from testledger.model import MaskedRun, Upload
from testledger.model.ids import assign_test_ids
from testledger.model.merge import merge_runs
from testledger.model.run import attachments_of


class Archive:
    def __init__(self, path: Path, create: bool = False) -> None:
        self.path = path
        self.store = Folder(path, create=create)
        self._locator = Locator(self.store)
        self._tables = TableWatch(self.store)

    def add(self, run: MaskedRun) -> Added:
        return adding.add(self.store, self._locator, run)

    def holds(self, run: MaskedRun) -> bool:
        """Whether these very results were added before, even if they have been pruned since."""
        return self._locator.locate(run, identity.part_of(run)).part is not None

    def listing(self) -> Listing:
        listed = listing.list_runs(listing.every_key(self.store))
        return listed._replace(runs=self._tables.marked(listed.runs))

    def find(self, reference: str) -> StoredRun:
        """By "latest", an id, a build number or the beginning of an id."""
        return listing.find(self.listing().runs, reference, self.path)

    def prefetch(self, runs: Iterable[StoredRun], *, attachments: bool = False) -> None:
        """Fetch in one batch what loading these runs will need. Without a remote it is all here already."""

    def load(self, run: StoredRun, evidence: Evidence = "all") -> MaskedRun:
        """With "failures", tests that passed at the first try come without logs, steps and the like."""
        merged = merge_runs([run_files.load(record, self.store.read, evidence) for record in run.records])
        if len(run.records) > 1:
            assign_test_ids(merged.tests)
        merged.info, merged.uploads, merged.parts = copy(run.info), run.uploads, run.parts
        return MaskedRun(merged)

    def load_with_attachments(self, run: StoredRun, evidence: Evidence = "all") -> MaskedRun:
        loaded = self.load(run, evidence)
        for attachment in attachments_of(loaded):
            if attachment.digest:
                attachment.data = self.attachment(attachment.digest)
        return loaded

    def attachment(self, digest: str) -> bytes:
        name = layout.attachment_name(digest)
        return attachments.unpack(name, self.store.read(name))

    def note_upload(self, run: StoredRun, upload: Upload) -> None:
        record = run.records[0]
        with self.store.locked():
            files = open_key(self.store, record.key)
            adding.draft_upload(files, record.info, record.part, upload)
            save(files, files.drafts, self.store)

    def read_cache(self, name: str) -> bytes | None:
        return self.store.read_cache(name)

    def write_cache(self, name: str, content: bytes) -> None:
        """A cache is never synced and may vanish at any time. An archive that cannot be written has none."""
        self.store.write_cache(name, content)
        self._tables.save()
