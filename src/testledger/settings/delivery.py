"""The tables that say where results are sent. Passwords and tokens are never settings: they come from variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

lazy from pydantic import BeforeValidator, Field

_VARIABLE = r"\$(?:\{(\w+)\}|(\w+))"
# A comma or space separates two URLs only where a new one starts, since a URL may hold a list of its own.
_BETWEEN_URLS = r"(?i)(?<![,\s])[,\s]++(?=[a-z][a-z0-9+.-]*://|\$\{?\w+\}?(?:[,\s]|$))"


def _urls_in(text: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(_BETWEEN_URLS, text.strip().strip(","))))


def resolve_url(url: str, environ: Mapping[str, str]) -> tuple[str, ...]:
    """The URL itself or, for "$NAME", the URLs in that variable, which may be none."""
    if not (variable := re.fullmatch(_VARIABLE, url := url.strip())):
        return (url,)
    return _urls_in(environ.get(variable[1] or variable[2], ""))


type Timeout = Annotated[float, Field(gt=0, le=3600)]
type Retries = Annotated[int, Field(ge=0, le=20)]
type Port = Annotated[int, Field(ge=1, le=65535)]
type Urls = Annotated[tuple[str, ...], BeforeValidator(lambda given: _urls_in(given) if type(given) is str else given)]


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


@dataclass(frozen=True)
class OwnerUrls:
    """Where one owner hears of their own bugs."""

    owner: str
    urls: Urls = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class NotifySettings:
    urls: Urls = field(default=(), repr=False)
    owners: tuple[OwnerUrls, ...] = ()
    timeout: Timeout = 30.0
    retries: Retries = 3

    def secret_variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Every URL under a name that masking takes for a secret's. Add these to the variables given to a masker."""
        given = (*self.urls, *(url for entry in self.owners for url in entry.urls))
        urls = (url for entry in given for url in resolve_url(entry, environ))
        return {f"NOTIFY_URL_{number}_SECRET": url for number, url in enumerate(urls)}


@dataclass(frozen=True, kw_only=True)
class MailSettings:
    to: tuple[str, ...] = ()
    sender: str | None = None
    via: Literal["smtp", "graph"] = "smtp"
    smtp_host: str | None = None
    smtp_port: Port | None = None
    smtp_security: Literal["starttls", "tls", "none"] | None = None
    timeout: Timeout = 60.0
    retries: Retries = 3
