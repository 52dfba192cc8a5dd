"""Storing new runs and rebuilding the site."""

from pathlib import Path
from typing import NamedTuple

from testledger.api.adding import add
from testledger.api.selection import NO_LABELS, Inputs, as_list
from testledger.api.stored import StoredRuns
from testledger.archive import Added, Archive
from testledger.history.load import History
from testledger.history.model import JudgedRun, StreamHealth
from testledger.intake import Grouping, Labels
from testledger.model import Stream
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
    return build_site(inputs, labels, grouping, settings or load_settings(), progress)[0]


def build_site(
    inputs: Inputs, labels: Labels, grouping: Grouping, settings: Settings, progress: Progress
) -> tuple[Built, StoredRuns]:
    refuse_foreign(settings.out, settings.archive)
    named = as_list(inputs)
    added = add(named, labels=labels, grouping=grouping, settings=settings, progress=progress) if named else []
    Archive(settings.archive)  # A missing archive is refused before the site's folder is made.
    # History is read under the site's lock, so that of two builds the later one shows the later archive.
    with SiteFolder(settings.out) as folder:
        stored = StoredRuns(settings, progress)
        history = stored.history
        write_site(folder, stored.archive, history, current_health(history, settings), settings, progress)
    return Built(settings.out / "index.html", added, history.runs[::-1], folder.written, folder.removed), stored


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
