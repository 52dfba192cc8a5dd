"""Deciding which sources form a run together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from testledger.intake import names
from testledger.intake.discovery import RunFolder, Source
from testledger.intake.labels import Grouping


class Group(NamedTuple):
    sources: list[Source]
    run_folders: tuple[RunFolder, ...] = ()
    level: int = 0  # Under --each, how many names of their `place` the sources share.


def groups_of(sources: Iterable[Source], run_folders: Sequence[RunFolder], grouping: Grouping) -> list[Group]:
    """Loose files come first: they hold the named files, whose faults should show before anything is stored."""
    # Sorted, so that the numbering of equal test names does not follow the order of the arguments.
    ordered = sorted(sources, key=lambda source: source.label)
    folders = {folder.path: (folder, list[Source]()) for folder in run_folders}
    loose = []
    for source in ordered:
        if folder := source.run_folder:
            folders.setdefault(folder.path, (folder, []))[1].append(source)
        else:
            loose.append(source)
    if grouping == "one_run":
        return [Group(ordered, tuple(folder for folder, _ in folders.values()))]
    outer = {parent for path in folders for parent in path.parents}
    runs = [Group(held, (folder,)) for folder, held in folders.values() if held or folder.path not in outer]
    if not loose:
        return runs
    if grouping == "auto":
        return [Group(loose), *runs]
    # One folder holds the runs; of several inputs, each is a run.
    return [*split(Group(loose, level=1 if len({source.place[0] for source in ordered}) == 1 else 0)), *runs]


def are_namesakes(group: Group) -> bool:
    """Whether `split` left them together only in case they are one run in two formats."""
    return not group.run_folders and all(len(source.place) <= group.level for source in group.sources)


def split(group: Group) -> list[Group]:
    """One group for each file or subfolder at the next level. Files that differ only in their suffix stay together."""
    parts: defaultdict[tuple[str, ...], list[Source]] = defaultdict(list)
    for source in group.sources:
        *above, name = source.place[: group.level + 1]
        is_file = source.kind == "file" and len(source.place) <= group.level + 1
        stem = name.rpartition(".")[0] if is_file and name.lower().endswith(names.RESULT_SUFFIXES) else name
        parts[(*above, stem, "file" if is_file else "folder")].append(source)
    return [Group(sources, level=group.level + 1) for sources in parts.values()]
