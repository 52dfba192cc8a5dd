"""The archive: a folder of immutable files that holds masked runs. docs/archive.md describes its format."""

from testledger.archive.adding import Added
from testledger.archive.archive import Archive
from testledger.archive.layout import MARKER, Damage, DamagedRun
from testledger.archive.listing import Listing, StoredRun

__all__ = ["MARKER", "Added", "Archive", "Damage", "DamagedRun", "Listing", "StoredRun"]
