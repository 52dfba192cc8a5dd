"""Listing the stored runs."""

from testledger.api.stored import StoredRuns
from testledger.errors import os_errors_explained
from testledger.history.model import JudgedRun
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


@os_errors_explained()
def runs(*, settings: Settings | None = None, progress: Progress = SILENT) -> list[JudgedRun]:
    """Every stored run with its verdict, newest first."""
    return StoredRuns(settings or load_settings(), progress).history.runs[::-1]
