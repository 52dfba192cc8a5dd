"""From inputs to runs: discover the sources, group them, read and merge each group, and label the result."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from testledger.errors import LedgerError
from testledger.intake import metadata, names
from testledger.intake.checkout import Checkout
from testledger.intake.discovery import RUN_FILE, Discovery, RunFolder, Source
from testledger.intake.metadata import Grouping, Labels
from testledger.intake.source_runs import SourceRun, modified, read_sources, refuse_unrecognised, sharing_a_suite
from testledger.model import Run
from testledger.model.merge import merge_infos, merge_runs
from testledger.model.run import attachments_of
from testledger.progress import Progress
from testledger.settings import Settings
lazy from testledger.intake.attachments import AttachmentLoader
lazy from testledger.intake.duplicates import without_duplicates
lazy from testledger.intake.repeated_tests import fold_retries, qualify_equal_names
lazy from testledger.intake.sources import SourceTree

_SEPARATE_RUNS_APART = timedelta(hours=2)


def collect(
    inputs: Sequence[str | Path],
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    progress: Progress,
    environ: Mapping[str, str] = os.environ,
    memory: metadata.Memory | None = None,
) -> Iterator[Run]:
    """The runs in the inputs, unmasked, each read only when it is asked for.

    `memory` tells about the archive, so that only a single new run gets the CI host's variables,
    and a run that got them in an earlier build is recognised.
    """
    metadata.check_shard(labels, environ)
    assembly = Assembly(labels, grouping, settings, progress, environ)
    host = metadata.HostVariables(environ, memory)
    with ExitStack() as cleanup:
        discovery = Discovery(cleanup)
        discovery.add(inputs)
        if grouping == "each":
            refuse_unrecognised(discovery.sources)
        runs = assembly.runs(discovery)
        first = next(runs, None)
        if not first:
            named = ", ".join(map(str, inputs[:3])) + (" and the rest" if len(inputs) > 3 else "")
            raise LedgerError(
                f"No test results were found in {'this folder' if named in ('', '.') else named}. "
                "Check the path, and have the runner write a report such as JUnit XML."
            )
        second = next(runs, None)
        if not second:
            has_run_folder = bool(discovery.run_folders) or any(source.run_folder for source in discovery.sources)
            yield host.apply_to_single(first, is_run_folder=grouping == "each" or has_run_folder)
            return
        if labels.run_id or labels.shard:
            flag = "--run-id" if labels.run_id else "--shard"
            raise LedgerError(f"{flag} is about one run, but the inputs hold several. Drop it, or pass --one-run.")
        # No name may keep a run in memory while the next ones are read.
        runs, first, second = chain(iter([first, second]), runs), None, None
        yield from host.apply_to_many(runs)


class _SourceGroup(NamedTuple):
    """The sources that should form one run."""

    sources: list[Source]
    run_folders: tuple[RunFolder, ...] = ()
    level: int = 0  # Under --each, how many names of their `place` the sources share.

    @property
    def shares_only_a_stem(self) -> bool:
        """Whether `split` left these files together only because they may be one run in two formats."""
        return not self.run_folders and all(len(source.place) <= self.level for source in self.sources)

    def split(self) -> list[_SourceGroup]:
        """A group for each file or subfolder at the next level. Files that differ only in suffix stay together."""
        groups: defaultdict[tuple[str, ...], list[Source]] = defaultdict(list)
        for source in self.sources:
            *above, name = source.place[: self.level + 1]
            is_file = not source.folder_reader and len(source.place) <= self.level + 1
            stem = name.rpartition(".")[0] if is_file and names.has_result_suffix(name) else name
            groups[(*above, stem, "file" if is_file else "folder")].append(source)
        return [_SourceGroup(sources, level=self.level + 1) for sources in groups.values()]


def _groups_of(discovery: Discovery, grouping: Grouping) -> list[_SourceGroup]:
    """Loose files come first: they include the named files, whose errors should show before anything is stored."""
    # Sorted, so that the run does not depend on the order of the arguments.
    ordered = sorted(discovery.sources, key=lambda source: source.label)
    folders = {folder.path: (folder, list[Source]()) for folder in discovery.run_folders}
    loose = []
    for source in ordered:
        if folder := source.run_folder:
            folders.setdefault(folder.path, (folder, []))[1].append(source)
        else:
            loose.append(source)
    if grouping == "one_run":
        return [_SourceGroup(ordered, tuple(folder for folder, _ in folders.values()))]
    outer = {parent for path in folders for parent in path.parents}
    runs = [_SourceGroup(held, (folder,)) for folder, held in folders.values() if held or folder.path not in outer]
    if not loose:
        return runs
    if grouping == "auto":
        return [_SourceGroup(loose), *runs]
    # A single input is a folder of runs. Of several inputs, each is a run.
    return [*_SourceGroup(loose, level=1 if len({source.place[0] for source in ordered}) == 1 else 0).split(), *runs]


class Assembly:
    """Reads sources into runs that lack only the CI host's variables."""

    def __init__(
        self, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress, environ: Mapping[str, str]
    ) -> None:
        self._labels = labels
        self._grouping = grouping
        self._settings = settings
        self._progress = progress
        self._environ = environ
        self._source_tree = SourceTree(settings.source_root) if settings.source_root else None
        self._checkout = Checkout(environ, settings.source_root)
        self._mentioned_images = False

    def runs(self, discovery: Discovery) -> Iterator[Run]:
        groups = _groups_of(discovery, self._grouping)
        many = len(groups) > 2
        empty, has_results = [], False
        for group in self._progress.track(groups, "Reading runs") if many else groups:
            sources = group.sources if many else self._progress.track(group.sources, "Reading files")
            if parts := read_sources(sources, self._progress):
                has_results = True
                self._load_attachments(parts)
                yield from self._runs_of(group, parts)
            elif group.run_folders:
                empty.append(group)
        # Beside other runs, a run folder without results is a job that died. Alone, it is a wrong input.
        for group in empty if has_results else ():
            folder = group.run_folders[0]
            run = Run(crashed=f"{folder.label} has a run.json but no results: the runner wrote none.")
            yield self.labelled(run, group.run_folders, [folder.path / RUN_FILE])

    def labelled(self, run: Run, folders: Sequence[RunFolder] = (), paths: Sequence[Path] = ()) -> Run:
        if stated := [folder.info for folder in folders if folder.info]:
            metadata.override(run.info, merge_infos(stated))
        metadata.override(run.info, self._labels)
        metadata.assign_shared_id(run.info, self._labels, self._environ)
        if not run.info.started:
            run.info.started, run.info.start_is_guessed = min(map(modified, paths)), True
        return run

    def _runs_of(self, group: _SourceGroup, parts: list[SourceRun]) -> Iterator[Run]:
        if len(parts) == 1:
            yield self._merged(group, parts, [])
            return
        kept, notices = without_duplicates(fold_retries(parts))
        if self._grouping == "each" and group.shares_only_a_stem and _test_count(kept) == _test_count(parts):
            yield from (self._merged(group, [part], []) for part in parts)
            return
        if not group.run_folders and self._grouping != "one_run":
            match _pair_with_same_tests(sharing_a_suite(kept)):
                case (one, other, True) if self._grouping == "auto":
                    raise LedgerError(
                        f"{one.label} and {other.label} hold the same tests, hours apart, so they look like "
                        "separate runs. Pass --each to make each file or subfolder a run, or --one-run."
                    )
                case (one, other, True) if max(len(one.place), len(other.place)) > group.level:
                    by_path = {part.source.path: part for part in parts}
                    for subgroup in group.split():
                        if held := [by_path[source.path] for source in subgroup.sources if source.path in by_path]:
                            yield from self._runs_of(subgroup, held)
                    return
                case (one, other, _):
                    notices.append(
                        f"{one.label} and {other.label} hold the same tests, and both were counted in this run. "
                        "If they are separate runs, add them one at a time or with --each."
                    )
        yield self._merged(group, kept, notices)

    def _merged(self, group: _SourceGroup, parts: list[SourceRun], notices: list[str]) -> Run:
        if self._source_tree:
            self._source_tree.stamp([*part.run.tests for part in parts])
        if not any(folder.info and folder.info.source_folder for folder in group.run_folders):
            self._checkout.set_source_folder(parts)
        if len(parts) > 1:
            qualify_equal_names(sharing_a_suite(parts))
        run = merge_runs([part.run for part in parts])
        run.notices += tuple(notices)
        return self.labelled(run, group.run_folders, [part.source.path for part in parts])

    def _load_attachments(self, parts: Iterable[SourceRun]) -> None:
        for source, run in parts:
            if attachments := list(attachments_of(run)):
                loader = AttachmentLoader(source, self._settings.attachments)
                for attachment in attachments:
                    loader.load(attachment)
                if loader.left_out_images and not self._mentioned_images:
                    self._mentioned_images = True
                    self._progress.say(
                        "Screenshots were left out, as they cannot be masked. "
                        "To keep them, pass --images or set attachments.images = true."
                    )


def _test_count(parts: Iterable[SourceRun]) -> int:
    return sum(len(part.run.tests) for part in parts)


def _pair_with_same_tests(parts: Sequence[SourceRun]) -> tuple[Source, Source, bool] | None:
    """Two sources with mostly the same tests, and whether they ran hours apart. Such a pair is preferred."""
    dated = sorted((part.started, index) for index, part in enumerate(parts))
    first_seen: dict[tuple[str, ...], tuple[datetime, int]] = {}
    pair = None
    for entry in dated:
        started, index = entry
        keys = {(test.suite, test.name, test.variant, test.qualifier) for test in parts[index].run.tests}
        earlier = sorted(seen for key in keys if (seen := first_seen.setdefault(key, entry)) is not entry)
        if len(earlier) > len(keys) / 2:
            then, other = earlier[len(keys) // 2]
            if started - then >= _SEPARATE_RUNS_APART:
                return parts[other].source, parts[index].source, True
            pair = pair or (parts[other].source, parts[index].source, False)
    return pair
