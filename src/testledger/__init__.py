"""Test results from any runner, kept in a secret-free archive and shown as a static site."""

# Loaded on first use: imports are most of the time that a small report takes.
from testledger.version import __version__
lazy from testledger.api.adding import add
lazy from testledger.api.bugs import bugs
lazy from testledger.api.building import build
lazy from testledger.api.checking import check
lazy from testledger.api.compare import compare
lazy from testledger.api.digests import digest
lazy from testledger.api.listing import runs
lazy from testledger.api.reports import report
lazy from testledger.api.running import run
lazy from testledger.api.tests import flaky, test_history
lazy from testledger.api.upkeep import prune, remask, sync, verify
lazy from testledger.api.uploading import upload
lazy from testledger.errors import LedgerError, RemoteError
lazy from testledger.intake import Labels
lazy from testledger.progress import Progress
lazy from testledger.settings import Settings, load_settings

__all__ = [
    "Labels",
    "LedgerError",
    "Progress",
    "RemoteError",
    "Settings",
    "__version__",
    "add",
    "bugs",
    "build",
    "check",
    "compare",
    "digest",
    "flaky",
    "load_settings",
    "prune",
    "remask",
    "report",
    "run",
    "runs",
    "sync",
    "test_history",
    "upload",
    "verify",
]
