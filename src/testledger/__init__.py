"""Test results from any runner, kept in a secret-free archive and shown as a static site."""

from importlib import import_module
from typing import TYPE_CHECKING

from testledger.errors import os_errors_explained
from testledger.version import __version__ as __version__

if TYPE_CHECKING:
    from testledger.api.adding import add as add
    from testledger.api.building import build as build
    from testledger.api.checking import check as check
    from testledger.api.digests import digest as digest
    from testledger.api.listing import runs as runs
    from testledger.api.reports import report as report
    from testledger.api.running import run as run
    from testledger.api.upkeep import prune as prune
    from testledger.api.upkeep import remask as remask
    from testledger.api.upkeep import sync as sync
    from testledger.api.upkeep import verify as verify
    from testledger.api.uploading import upload as upload
    from testledger.errors import LedgerError as LedgerError
    from testledger.errors import RemoteError as RemoteError
    from testledger.intake import Labels as Labels
    from testledger.progress import Progress as Progress
    from testledger.settings import Settings as Settings
    from testledger.settings import load_settings as load_settings

# Loaded on first use: imports are most of the time that a small report takes.
_HOMES = {
    "add": "api.adding",
    "build": "api.building",
    "check": "api.checking",
    "digest": "api.digests",
    "runs": "api.listing",
    "report": "api.reports",
    "run": "api.running",
    "prune": "api.upkeep",
    "remask": "api.upkeep",
    "sync": "api.upkeep",
    "verify": "api.upkeep",
    "upload": "api.uploading",
    "LedgerError": "errors",
    "RemoteError": "errors",
    "Labels": "intake",
    "Progress": "progress",
    "Settings": "settings",
    "load_settings": "settings",
}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'testledger' has no attribute {name!r}")
        found = getattr(import_module(f"testledger.{_HOMES[name]}"), name)
        globals()[name] = found if isinstance(found, type) else os_errors_explained()(found)
        return globals()[name]
