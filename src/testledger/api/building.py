"""The main job: add the inputs, then bring the site up to date."""

from pathlib import Path
from typing import NamedTuple

from testledger.api.adding import add
from testledger.api.selection import NO_LABELS, Inputs, as_list
from testledger.archive import Added, Archive
from testledger.history.judgements import JudgedRun, Stream, StreamHealth
from testledger.history.replay import History, history_of
from testledger.intake import Grouping, Labels
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.site.build import write_site
from testledger.site.folder import SiteFolder, refuse_foreign


class Built(NamedTuple):
    page: Path  # The one to open.
    added: list[Added]
    runs: list[JudgedRun]  # Every run on the site, newest first.
    written: int  # Files that changed.
    removed: int


def build(
    inputs: Inputs = (),
    *,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Built:
    """Add the inputs, if any, then rewrite the pages that changed."""
    settings = settings or load_settings()
    refuse_foreign(settings.out, settings.archive)
    named = as_list(inputs)
    added = add(named, labels=labels, grouping=grouping, settings=settings, progress=progress) if named else []
    archive = Archive(settings.archive)
    # History is read under the site's lock, so that of two builds the later one shows the later archive.
    with SiteFolder(settings.out) as folder:
        history = history_of(archive, settings, progress)
        for problem in history.damaged:
            progress.warn(problem)
        write_site(folder, archive, history, current_health(history, settings), settings, progress)
    return Built(settings.out / "index.html", added, history.runs[::-1], folder.written, folder.removed)


def current_health(history: History, settings: Settings) -> dict[Stream, StreamHealth]:
    """With a source root, tests edited since their last result count as not run."""
    health = {stream: history.health(stream) for stream in history.streams}
    if settings.source_root:
        from testledger.intake.sources import current_versions
        from testledger.masking import Masker

        flow_version = Masker(settings.masking).flow_version
        for stream, known in health.items():
            tests = [(test.id, test.suite, test.file, test.version) for test in known.tests]
            health[stream] = history.health(stream, current_versions(tests, settings.source_root, flow_version))
    return health
