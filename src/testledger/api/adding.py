"""Adding results to the archive."""

from collections.abc import Iterable

from testledger import intake
from testledger.api.selection import NO_LABELS, ArchiveMemory, Inputs, as_list
from testledger.archive import Added, Archive
from testledger.errors import os_errors_explained
from testledger.intake import Grouping, Labels
from testledger.masking import Masker
from testledger.model import Run
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


@os_errors_explained()
def add(
    inputs: Inputs,
    *,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[Added]:
    """Read, mask and store the inputs. Adding the same thing twice changes nothing."""
    settings = settings or load_settings()
    runs = intake.collect(as_list(inputs), labels, grouping, settings, progress, memory=ArchiveMemory(settings))
    return store(runs, settings, progress)


def store(runs: Iterable[Run], settings: Settings, progress: Progress, masker: Masker | None = None) -> list[Added]:
    masker = masker or Masker(settings.masking)
    archive = None
    added = []
    for run in runs:
        masked = masker.mask(run, progress)
        # Made only now, so that a refused input leaves no empty archive behind.
        archive = archive or Archive(settings.archive, create=True)
        added.append(archive.add(masked))
        progress.say(added[-1].message)
        for notice in masked.notices:
            progress.warn(notice)
    return added
