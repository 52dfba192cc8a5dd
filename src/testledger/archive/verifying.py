"""Checking stored files against their hashes."""

from collections.abc import Iterable
from typing import NamedTuple

from testledger.archive import attachments, layout, records, tables
from testledger.archive.layout import Damage, DamagedRun
from testledger.archive.listing import StoredRun, every_key
from testledger.archive.run_files import RunFiles
from testledger.archive.saving import open_key
from testledger.archive.stores import Folder, Store
from testledger.model.ids import digest
from testledger.progress import Progress

_SOUND_TABLES = "sound-tables"


class Verified(NamedTuple):
    runs: int
    files: int
    damaged: list[Damage]
    owners: dict[str, str]  # The id of the run that a damaged file belongs to, where that can still be told.


def check(name: str, content: bytes) -> None:
    """Raises DamagedRun unless the content is what was written under this name."""
    if name.endswith(layout.TABLE):
        tables.check(content, layout.stem_of(name))
    elif name.endswith((layout.RECORD, layout.NOTE)):
        records.check(name, content)
    elif layout.is_attachment(name):
        attachments.unpack(name, content)
    elif content.strip() != layout.tombstone_content(name):
        raise DamagedRun(name, layout.ALTERED)


def damage_among(store: Store, names: Iterable[str]) -> list[Damage]:
    found = []
    for name in names:
        try:
            check(name, store.read(name))
        except DamagedRun as error:
            found.append(error.damage)
    return found


class TableWatch:
    """What is cached about a run would hide later damage to its table, so a table that was touched is checked again."""

    def __init__(self, store: Folder) -> None:
        self._store = store
        self._sound: set[str] = set()
        self._is_saved = True

    def marked(self, runs: list[StoredRun]) -> list[StoredRun]:
        """A damaged run gets another `content`, so that whatever relied on it loads it, and reports it."""
        known = self._sound or set((self._store.read_cache(_SOUND_TABLES) or b"").decode(errors="replace").split("\n"))
        self._sound = set()
        marked = []
        for run in runs:
            stamps = {self._store.stamp(name := record.name + layout.TABLE): name for record in run.records}
            if damage_among(self._store, [name for stamp, name in stamps.items() if stamp not in known]):
                marked.append(run._replace(content=digest(run.content, "damaged")))
            else:
                self._sound.update(stamps)
                marked.append(run)
        self._is_saved &= self._sound == known
        return marked

    def save(self) -> None:
        if not self._is_saved:
            self._store.write_cache(_SOUND_TABLES, "\n".join(self._sound).encode())
            self._is_saved = True


def verify(store: Store, progress: Progress) -> Verified:
    """Takes no lock, so that it works on a backup that cannot be written."""
    runs = files_checked = 0
    damaged: set[Damage] = set()
    owners: dict[str, str] = {}
    users: dict[str, records.Record] = {}
    for files in progress.track(list(every_key(store)), "Checking runs"):
        if found := _damage_of(files, store):
            files = open_key(store, files.key)  # A `prune` may have replaced them meanwhile.
            found = _damage_of(files, store)
        damaged.update(found)
        owners |= {damage.path: files.records[0].info.id for damage in found if files.records}
        users |= {layout.attachment_name(each): record for record in files.current() for each in record.attachments}
        runs += len(files.runs())
        files_checked += len(files.names)
    names = sorted({*users, *filter(layout.is_attachment, store.names("attachments"))})
    for damage in damage_among(store, progress.track(names, "Checking attachments")):
        user = users.get(damage.path)
        if damage.problem != layout.MISSING or (user and user in open_key(store, user.key).current()):
            damaged.add(damage)
            owners |= {damage.path: user.info.id} if user else {}
    return Verified(runs, files_checked + len(names), sorted(damaged), owners)


def _damage_of(files: RunFiles, store: Store) -> set[Damage]:
    names = {name for name in files.names if not name.endswith(layout.PENDING)}
    names.update(record.name + layout.TABLE for record in files.current())
    return {*files.damage(), *damage_among(store, names)}
