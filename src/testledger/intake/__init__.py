"""Turning inputs (files, folders, globs, zips) into runs."""

from testledger.intake.metadata import Grouping, Labels
lazy from testledger.intake.assembly import collect

__all__ = ["Grouping", "Labels", "collect"]
