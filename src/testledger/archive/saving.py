"""Moving a run's files between memory and a store, in an order that is safe to stop at any point."""

from collections.abc import Collection

from testledger.archive import layout
from testledger.archive.layout import NOTE, PRUNED, RECORD, REPLACED, TABLE
from testledger.archive.run_files import RunFiles
from testledger.archive.stores import Store


def names_under(store: Store, prefix: str) -> dict[str, list[str]]:
    """The files of the keys that begin with the prefix."""
    start = layout.run_file(prefix)
    return layout.by_key(name for name in store.names(layout.folder_of(prefix)) if name.startswith(start))


def open_key(store: Store, key: str) -> RunFiles:
    return RunFiles(key, names_under(store, key).get(key, ()), store.read)


def save(files: RunFiles, names: Collection[str], store: Store) -> None:
    """A part arrives before the tombstone of the one that it replaces."""
    for stem in sorted({layout.stem_of(name) for name in names if name.endswith((RECORD, TABLE))}):
        store.commit(stem, files.read(stem + TABLE), files.read(stem + RECORD))
    for name in sorted(names):
        if name.endswith(NOTE):
            store.write(name, files.read(name))
    # The tombstone of a whole run leads, so that the run never shows with only some of its parts.
    for name in sorted(names, key=lambda name: (layout.part_of(name) != layout.EVERY_PART, name)):
        if name.endswith((PRUNED, REPLACED)):
            store.write(name, layout.tombstone_content(name))


def delete(names: Collection[str], store: Store) -> None:
    """A record goes before its table and a pending one after it, so what is left at any point is no damage."""
    for name in sorted(names, key=lambda name: (not name.endswith(RECORD), not name.endswith(TABLE), name)):
        store.delete(name)
