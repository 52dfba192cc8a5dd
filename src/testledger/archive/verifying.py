"""Checking stored files against their hashes."""

from collections.abc import Iterable
from typing import NamedTuple

from testledger.archive import attachments, layout, records, tables
from testledger.archive.layout import Damage, DamagedRun
from testledger.archive.listing import every_key
from testledger.archive.run_files import RunFiles
from testledger.archive.saving import open_key
from testledger.archive.stores import Store
from testledger.progress import Progress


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
        users |= {layout.attachment_name(digest): record for record in files.current() for digest in record.attachments}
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
