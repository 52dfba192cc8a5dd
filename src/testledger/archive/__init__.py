"""The archive: a folder of immutable files that holds masked runs. docs/archive-format.md describes them."""

from testledger.archive.add import Added
from testledger.archive.archive import Archive
from testledger.archive.layout import MARKER, Damage, DamagedRun, RemovedRun
from testledger.archive.listing import Listing, StoredRun
from testledger.archive.remote import open_remote
from testledger.archive.storage import RemoteDenied

__all__ = [
    "MARKER",
    "Added",
    "Archive",
    "Damage",
    "DamagedRun",
    "Listing",
    "RemoteDenied",
    "RemovedRun",
    "StoredRun",
    "open_remote",
]
