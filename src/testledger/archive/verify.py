"""Checking stored files against their hashes."""

from collections.abc import Iterable
from typing import NamedTuple

from testledger.archive import layout, parquet
from testledger.archive.layout import Damage, DamagedRun, Record
from testledger.archive.listing import every_key
from testledger.archive.run_files import RunFiles, open_key
from testledger.archive.storage import Store
from testledger.progress import Progress


class Verified(NamedTuple):
    runs: int
    files: int
    damaged: list[Damage]
    owners: dict[str, str]  # The id of the run that a damaged file belongs to, where that can still be told.


def check(name: str, content: bytes) -> None:
    """Raises DamagedRun unless the content is what was written under this name."""
    if name.endswith(layout.TABLE):
        parquet.check(content, layout.stem_of(name))
    elif layout.is_attachment(name):
        layout.unpack_attachment(name, content)
    elif name.endswith((layout.RECORD, layout.NOTE)):
        if not layout.has_hash(name, content):
            raise DamagedRun(name, layout.ALTERED)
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
    users: dict[str, Record] = {}
    for files in progress.track(list(every_key(store)), "Checking runs"):
        if found := _damage_of(files, store):
            files = open_key(store, files.key)  # A `prune` may have replaced them meanwhile.
            found = _damage_of(files, store)
        damaged.update(found)
        owners |= {damage.path: files.records[0].info.id for damage in found if files.records}
        users |= {name: record for record in files.kept() for name in layout.attachment_names([record])}
        runs += len(files.runs())
        files_checked += len(files.names)
    names = sorted({*users, *filter(layout.is_attachment, store.names("attachments"))})
    for damage in damage_among(store, progress.track(names, "Checking attachments")):
        user = users.get(damage.path)
        if damage.problem != layout.MISSING or (user and user in open_key(store, user.key).kept()):
            damaged.add(damage)
            owners |= {damage.path: user.info.id} if user else {}
    return Verified(runs, files_checked + len(names), sorted(damaged), owners)


def _damage_of(files: RunFiles, store: Store) -> set[Damage]:
    names = {name for name in files.names if not name.endswith(layout.PENDING)}
    names.update(record.name + layout.TABLE for record in files.kept())
    return {*files.damage(), *damage_among(store, names)}
