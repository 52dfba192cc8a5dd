"""The `[sharepoint]` table. Credentials are never settings: they come from the environment."""

from testledger.settings.section import Section


class SharePointSettings(Section, frozen=True):
    site_url: str | None = None
