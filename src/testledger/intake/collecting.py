"""From inputs to runs: discover, group, read, merge, label."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from testledger import limits
from testledger.errors import LedgerError
from testledger.intake import merging, metadata, reading
from testledger.intake.discovery import Discovery, RunFolder
from testledger.intake.grouping import Group, are_namesakes, groups_of, split
from testledger.intake.labels import Grouping, Labels
from testledger.intake.reading import Report
from testledger.model import Run
from testledger.model.merge import merge_infos, merge_runs
from testledger.model.run import attachments_of
from testledger.progress import SILENT, Progress
from testledger.settings import Settings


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

    `memory` tells about the archive, so that only a single new run gets the CI host's variables
    and a run that got them in an earlier build is known again.
    """
    metadata.check_shard(labels, environ)
    assembly = Assembly(labels, grouping, settings, progress, environ)
    host = metadata.HostVariables(environ, memory)
    with ExitStack() as cleanup:
        discovery = Discovery(progress, cleanup)
        discovery.add(inputs)
        groups = groups_of(discovery.sources.values(), discovery.run_folders, grouping)
        if grouping == "each":
            reading.refuse_strays(discovery.sources.values())
        runs = assembly.runs(groups)
        first = next(runs, None)
        if not first:
            named = ", ".join(map(str, inputs[:3])) + (" and the rest" if len(inputs) > 3 else "")
            raise LedgerError(
                f"No test results were found in {'this folder' if named in ('', '.') else named}. "
                "Check the path, and have the runner write a report such as JUnit XML."
            )
        second = next(runs, None)
        if not second:
            yield host.apply_to_the_only(first, is_run_folder=grouping == "each" or bool(groups[-1].run_folders))
            return
        if labels.run_id or labels.shard:
            flag = "--run-id" if labels.run_id else "--shard"
            raise LedgerError(f"{flag} is about one run, but the inputs hold several. Drop it, or pass --one-run.")
        runs, first, second = chain(iter([first, second]), runs), None, None
        yield from host.apply_to_the_new(runs)


def _entries(reports: list[Report]) -> int:
    return sum(len(report.run.tests) for report in reports)


class Assembly:
    """Reads groups of sources into runs that lack only the CI host's variables."""

    def __init__(
        self, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress, environ: Mapping[str, str]
    ) -> None:
        self._labels = labels
        self._grouping = grouping
        self._settings = settings
        self._progress = progress
        self._environ = environ
        self._source_tree = None
        if settings.source_root:
            from testledger.intake.sources import SourceTree

            self._source_tree = SourceTree(settings.source_root)

    def runs(self, groups: Sequence[Group]) -> Iterator[Run]:
        many = len(groups) > 2
        barren, fruitful = [], False
        for group in self._progress.track(groups, "Reading runs") if many else groups:
            if reports := self._read(group, SILENT if many else self._progress):
                fruitful = True
                yield from self._runs_of(group, reports)
            elif group.run_folders:
                barren.append(group)
        # Beside other runs, a run folder without results is a job that died. Alone, it is a wrong input.
        for group in barren if fruitful else ():
            folder = group.run_folders[0]
            run = Run(crashed=f"{folder.label} has a run.json but no results: the runner wrote none.")
            yield self.labelled(run, group.run_folders, [folder.path / "run.json"])

    def _read(self, group: Group, shown: Progress) -> list[Report]:
        reports, tests = [], 0
        for source in shown.track(group.sources, "Reading files"):
            if report := reading.read(source, self._progress):
                reports.append(report)
                tests += len(report.run.tests)
                if tests > limits.MAX_TESTS_PER_RUN:
                    raise LedgerError(
                        f"With {source.label} the run has more than {limits.MAX_TESTS_PER_RUN:,} tests, which is the "
                        "limit. Add the files as several runs, with --each or a --kind for each."
                    )
        return reading.without_our_reports(reports, self._progress) if len(reports) > 1 else reports

    def _runs_of(self, group: Group, reports: list[Report]) -> Iterator[Run]:
        notices: list[str] = []
        kept = reports
        if len(reports) > 1:
            from testledger.intake.twins import without_twins

            entries = _entries(reports)
            kept, notices = without_twins(reports)
            if self._grouping == "each" and _entries(kept) == entries and are_namesakes(group):
                for report in reports:
                    yield from self._runs_of(group, [report])
                return
        if len(kept) > 1 and not group.run_folders and self._grouping != "one_run":
            match merging.repeats(kept):
                case (one, other, True) if self._grouping == "auto":
                    raise LedgerError(
                        f"{one.source.label} and {other.source.label} hold the same tests, hours apart, so they look "
                        "like separate runs. Pass --each to make each file or subfolder a run, or --one-run."
                    )
                case (one, other, True) if max(len(one.source.place), len(other.source.place)) > group.level:
                    for part in split(group):
                        if reports := self._read(part, SILENT):
                            yield from self._runs_of(part, reports)
                    return
                case (one, other, _):
                    notices.append(
                        f"{one.source.label} and {other.source.label} hold the same tests, and both were counted in "
                        "this run. If they are separate runs, add them one at a time or with --each."
                    )
        for report in kept:
            self._load_attachments(report)
        run = merge_runs([report.run for report in kept])
        run.notices += tuple(notices)
        if self._source_tree:
            self._source_tree.stamp(run.tests)
        yield self.labelled(run, group.run_folders, [report.source.path for report in kept])

    def _load_attachments(self, report: Report) -> None:
        if attachments := list(attachments_of(report.run)):
            from testledger.intake.attachments import AttachmentLoader

            loader = AttachmentLoader(report.source, self._settings.attachments)
            for attachment in attachments:
                loader.load(attachment)

    def labelled(self, run: Run, folders: Sequence[RunFolder] = (), paths: Sequence[Path] = ()) -> Run:
        if stated := [folder.info for folder in folders if folder.info]:
            metadata.override(run.info, merge_infos(stated))
        metadata.override(run.info, self._labels)
        metadata.name_part(run.info, self._labels, self._environ)
        if not run.info.started:
            run.info.started, run.info.start_is_guessed = min(map(merging.modified, paths)), True
        return run
