"""The `[sharepoint]` table. Credentials are never settings: they come from the environment."""

from typing import Annotated, Literal

from msgspec import Meta

from testledger.settings.section import Section


class SharePointSettings(Section, frozen=True):
    site_url: str | None = None
    library: str | None = None
    folder: str = "Test reports"
    file_name: str = "{date}_{time}_{run_id}.html"
    digest_name: str = "digest_{date}_{period}.html"
    when: Literal["always", "failure"] = "always"
    tenant_id: str | None = None
    client_id: str | None = None
    login_host: str = "login.microsoftonline.com"
    graph_host: str = "graph.microsoft.com"
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 60.0
    retries: Annotated[int, Meta(ge=0, le=20)] = 5
