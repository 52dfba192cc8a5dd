"""Settings: flags, then TESTLEDGER_* variables, then testledger.toml, then defaults."""

from testledger.settings.loading import load_settings
from testledger.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
