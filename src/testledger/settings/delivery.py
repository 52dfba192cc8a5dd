"""The tables that say where results are sent. Credentials are never settings: they come from the environment."""

from dataclasses import dataclass
from typing import Annotated, Literal

lazy from pydantic import Field

type Timeout = Annotated[float, Field(gt=0, le=3600)]
type Retries = Annotated[int, Field(ge=0, le=20)]


@dataclass(frozen=True, kw_only=True)
class SharePointSettings:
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
    timeout: Timeout = 60.0
    retries: Retries = 5


@dataclass(frozen=True, kw_only=True)
class NotifySettings:
    urls: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MailSettings:
    to: tuple[str, ...] = ()
