"""Test results from any runner, kept in a secret-free archive and shown as a static site."""

# Loaded on first use: imports are most of the time that a small report takes.
from testledger.version import __version__
lazy from testledger.api.add import add
lazy from testledger.api.bugs import bugs
lazy from testledger.api.build import build
lazy from testledger.api.check import check
lazy from testledger.api.compare import compare
lazy from testledger.api.digest import digest
lazy from testledger.api.mail import send_digest, send_report
lazy from testledger.api.maintenance import prune, remask, sync, verify
lazy from testledger.api.report import report
lazy from testledger.api.run import run
lazy from testledger.api.runs import runs
lazy from testledger.api.tests import flaky, test_history
lazy from testledger.api.upload import upload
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
    "send_digest",
    "send_report",
    "sync",
    "test_history",
    "upload",
    "verify",
]
