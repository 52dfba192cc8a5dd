"""Storing new runs and rebuilding the site."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from testledger.api.adding import add
from testledger.api.checking import Checked, check_stored, runs_to_check
from testledger.api.selection import Inputs, as_list
from testledger.api.stored import LATEST, NO_LABELS, StoredRuns
from testledger.archive import Added, Archive, StoredRun
from testledger.errors import LedgerError, os_errors_explained
from testledger.history.history import History
from testledger.history.model import JudgedRun, StreamHealth
from testledger.intake import Grouping, Labels
from testledger.masking import Masker
from testledger.model import Stream
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.site.build import write_site
from testledger.site.folder import SiteFolder, refuse_foreign
lazy from testledger.api.uploading import Uploaded, upload_runs
lazy from testledger.intake.sources import current_versions


class Built(NamedTuple):
    page: Path  # The one to open.
    added: list[Added]
    runs: list[JudgedRun]  # Every run on the site, newest first.
    written: int  # Files that changed.
    removed: int
    checked: Checked | None = None
    uploaded: Sequence[Uploaded] = ()


@os_errors_explained()
def build(
    inputs: Inputs = (),
    *,
    check: bool = False,
    upload: bool = False,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Built:
    """Add the inputs, if any, then rewrite the pages that changed.

    `check` applies the gate and `upload` sends the reports, of the inputs or else of the latest build.
    """
    settings = settings or load_settings()
    built, stored = build_site(inputs, labels, grouping, settings, progress)
    subjects = subjects_of(built, stored, labels) if check or upload else []
    checked = check_stored(subjects, stored, settings) if check else None
    uploaded = upload_built(subjects, checked, stored, settings, progress) if upload else []
    return built._replace(checked=checked, uploaded=uploaded)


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


def subjects_of(built: Built, stored: StoredRuns, labels: Labels) -> list[StoredRun]:
    """The runs to gate and upload: those that were added, else those that the labels name, else the latest build."""
    if not built.added:
        return runs_to_check(stored, labels.run_id or LATEST, labels)
    if runs := stored.among(built.added):
        return runs
    raise LedgerError(f"These results were pruned from {stored.archive.path}. Use `testledger check` on the files.")


def upload_built(
    runs: Sequence[StoredRun], checked: Checked | None, stored: StoredRuns, settings: Settings, progress: Progress
) -> list[Uploaded]:
    try:
        return upload_runs(runs, stored, settings, progress)
    except LedgerError as error:
        if checked is None or checked.passed:
            raise
        # A job that tolerates a failed upload must still fail with its tests.
        progress.warn(str(error))
        return []
    finally:
        # The pages of the runs that were sent now show where.
        build_site((), NO_LABELS, "auto", settings, SILENT)


def current_health(history: History, settings: Settings) -> dict[Stream, StreamHealth]:
    """With a source root, tests edited since their last result count as not run."""
    health = {stream: history.health(stream) for stream in history.streams}
    if settings.source_root:
        flow_version = Masker(settings.masking).flow_version
        for stream, known in health.items():
            tests = [(test.id, test.suite, test.file, test.version) for test in known.tests]
            health[stream] = history.health(stream, current_versions(tests, settings.source_root, flow_version))
    return health
