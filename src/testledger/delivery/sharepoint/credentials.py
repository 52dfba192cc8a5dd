"""Which app signs in, and with what. Only the environment holds credentials, and no message repeats one."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from testledger.delivery.sharepoint.transport import Transport, body_of, https_host
from testledger.errors import LedgerError, RemoteError
from testledger.files import decode
from testledger.settings.delivery import SharePointSettings

_SECRETS = ("SHAREPOINT_CLIENT_SECRET", "AZURE_CLIENT_SECRET")
_CERTIFICATE = "AZURE_CLIENT_CERTIFICATE_PATH"
_PASSWORD = "AZURE_CLIENT_CERTIFICATE_PASSWORD"
_TOKEN = "AZURE_FEDERATED_TOKEN"
_TOKEN_FILE = "AZURE_FEDERATED_TOKEN_FILE"
_GITHUB_URL = "ACTIONS_ID_TOKEN_REQUEST_URL"
_GITHUB_TOKEN = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"

UNUSABLE_CERTIFICATE = (
    f"The file that {_CERTIFICATE} names cannot be used. It must be a PFX file, or a PEM file with both the RSA "
    f"private key and the certificate; if it has a password, set {_PASSWORD}."
)


class App(NamedTuple):
    tenant: str
    client_id: str


class Credential:
    """Not a tuple, so that printing one shows nothing."""

    def __init__(self, source: str, for_msal: str | dict[str, Any], *, is_certificate: bool = False) -> None:
        self.source = source
        self.for_msal = for_msal
        self.is_certificate = is_certificate


def find_app(settings: SharePointSettings, environ: Mapping[str, str]) -> App:
    tenant = (settings.tenant_id or environ.get("AZURE_TENANT_ID", "")).strip()
    client_id = (settings.client_id or environ.get("AZURE_CLIENT_ID", "")).strip()
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", tenant) or tenant.lower() in ("common", "organizations"):
        raise LedgerError(
            "Set `sharepoint.tenant_id` or AZURE_TENANT_ID to the Directory (tenant) ID of the app registration."
        )
    if not client_id:
        raise LedgerError(
            "Set `sharepoint.client_id` or AZURE_CLIENT_ID to the Application (client) ID of the app registration."
        )
    return App(tenant, client_id)


def find_credential(environ: Mapping[str, str], login_host: str, transport: Transport) -> Credential:
    """A CI host gives a secret that is not defined as empty text, which counts as not set."""
    given = {name: value.strip() for name, value in environ.items() if value.strip()}
    for name in _SECRETS:
        if name in given:
            return Credential(f"the secret in {name}", given[name])
    if _CERTIFICATE in given:
        certificate = _certificate(given[_CERTIFICATE], environ.get(_PASSWORD) or None)
        return Credential(f"the certificate in {_CERTIFICATE}", certificate, is_certificate=True)
    if _TOKEN in given:
        return _federated(f"the token in {_TOKEN}", lambda: given[_TOKEN])
    if _TOKEN_FILE in given:
        # Read for each sign-in: its owner replaces it before it expires.
        return _federated(f"the token in {_TOKEN_FILE}", lambda: decode(_read(given[_TOKEN_FILE], _TOKEN_FILE)).strip())
    if _GITHUB_URL in given and _GITHUB_TOKEN in given:
        return _federated("GitHub's OIDC token", lambda: _github_token(given, audience(login_host), transport))
    on_github = ", or give the job the permission `id-token: write`" if "GITHUB_ACTIONS" in given else ""
    raise LedgerError(
        f"There is no credential for SharePoint. Set AZURE_CLIENT_SECRET, {_CERTIFICATE} or {_TOKEN_FILE}{on_github}."
    )


def audience(login_host: str) -> str:
    suffix = {"us": "USGov", "cn": "China"}.get(login_host.rpartition(".")[2], "")
    return f"api://AzureADTokenExchange{suffix}"


def _federated(source: str, token: Callable[[], str]) -> Credential:
    return Credential(source, {"client_assertion": token})


def _certificate(path: str, password: str | None) -> dict[str, Any]:
    text = decode(_read(path, _CERTIFICATE))
    if "-----BEGIN" not in text:
        return {"private_key_pfx_path": path, "passphrase": password}
    key, certificate = (
        re.search(rf"-----BEGIN ({kind})-----.*?-----END \1-----", text, re.DOTALL)
        for kind in ("[A-Z ]*PRIVATE KEY", "CERTIFICATE")
    )
    if not key or not certificate:
        raise LedgerError(UNUSABLE_CERTIFICATE)
    encrypted = "ENCRYPTED" in key[0]
    return {"private_key": key[0], "public_certificate": certificate[0], "passphrase": password if encrypted else None}


def _read(path: str, variable: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        # The value is not shown: people put the key itself in such a variable.
        raise LedgerError(f"{variable} does not name a file that can be read. Set it to the file's path.") from None


def _github_token(environ: Mapping[str, str], audience: str, transport: Transport) -> str:
    url, headers = environ[_GITHUB_URL], {"Authorization": f"Bearer {environ[_GITHUB_TOKEN]}"}
    response = transport.send("GET", url, params={"audience": audience}, headers=headers)
    if response.status_code != 200 or not isinstance(token := body_of(response).get("value"), str):
        raise RemoteError(
            f"{https_host(url)} gave no OIDC token (HTTP {response.status_code}). "
            "Give the job the permission `id-token: write`; pull requests from forks never have it."
        )
    return token
