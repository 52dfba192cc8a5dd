"""Listing the stored runs."""

from testledger.archive import Archive
from testledger.history.judgements import JudgedRun
from testledger.history.replay import history_of
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings


def runs(*, settings: Settings | None = None, progress: Progress = SILENT) -> list[JudgedRun]:
    """Every stored run with its verdict, newest first."""
    settings = settings or load_settings()
    history = history_of(Archive(settings.archive), settings, progress)
    for problem in history.damaged:
        progress.warn(problem)
    return history.runs[::-1]
