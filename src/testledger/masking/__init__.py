"""Removing secrets from every string of a run, before it is stored or shown."""

from testledger.masking.masker import Masker

__all__ = ["Masker"]
