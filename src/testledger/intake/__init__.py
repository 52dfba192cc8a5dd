"""Turning inputs (files, folders, globs, zips) into runs."""

from testledger.intake.collecting import collect
from testledger.intake.labels import Grouping, Labels

__all__ = ["Grouping", "Labels", "collect"]
