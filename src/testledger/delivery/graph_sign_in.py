"""App-only sign-in to Microsoft Graph. Only the environment holds credentials, and no message repeats one.

msal fails in several ways, each of which quotes the server, so every failure is put in our own words.
"""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

lazy import msal
lazy from jwt import PyJWTError
lazy from msal.exceptions import MsalServiceError
lazy from requests import Response

from testledger.delivery.http import HttpClient, NoAnswerError, body_of, https_host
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

_UNUSABLE_CERTIFICATE = (
    f"The file that {_CERTIFICATE} names cannot be used. It must be a PFX file, or a PEM file with both the RSA "
    f"private key and the certificate; if it has a password, set {_PASSWORD}."
)
_FEDERATION = "Add a federated credential to the app with this job's issuer, subject and audience."
_REMEDIES = {
    "7000215": "The secret is wrong. Use its Value, not its Secret ID.",
    "7000222": "The secret has expired. Create a new one under Certificates & secrets.",
    "700016": "The tenant has no such app. Check `client_id` and `tenant_id`.",
    "700027": "The app does not know this certificate, or it has expired. Upload it under Certificates & secrets.",
    "700024": "The federated token has expired. Fetch it just before the upload.",
    "70021": _FEDERATION,
    "70025": _FEDERATION,
    "700211": _FEDERATION,
    "700212": _FEDERATION,
    "700213": _FEDERATION,
    "500011": "This tenant does not know that Graph host. Set `login_host` and `graph_host` to the same cloud.",
    "53003": "A conditional access policy blocks the app. Ask an administrator to allow it.",
    "90002": "There is no such tenant. Check `tenant_id`, and `login_host` for a national cloud.",
}


def _configured_host(value: str, setting: str) -> str:
    if host := https_host(value.strip() if "://" in value else f"https://{value.strip()}"):
        return host
    raise LedgerError(f"`sharepoint.{setting}` is not valid. Give a host name or an https URL.")


class SignIn:
    def __init__(self, settings: SharePointSettings, environ: Mapping[str, str], http: HttpClient) -> None:
        self.graph_host = _configured_host(settings.graph_host, "graph_host")
        self._login_host = _configured_host(settings.login_host, "login_host")
        self._app = _find_app(settings, environ)
        self._credential = _find_credential(environ, self._login_host, http)
        self._msal_http = _MsalHttp(http)

    def token(self) -> str:
        """Cheap to ask before every request: msal keeps a token until shortly before it expires."""
        self._msal_http.last = None
        try:
            answer = self._client.acquire_token_for_client([f"https://{self.graph_host}/.default"])
        except NoAnswerError as error:
            # Sign-in has used its retries. As a plain RemoteError, this stops the request that needs the token too.
            raise RemoteError(str(error)) from None
        except MsalServiceError, PyJWTError, ValueError, TypeError, KeyError, AttributeError, RuntimeError:
            raise self._failure() from None
        if not isinstance(token := answer.get("access_token"), str):
            raise self._failure()
        return token

    def forget_token(self) -> None:
        self._client.remove_tokens_for_client()

    @cached_property
    def _client(self) -> Any:
        return msal.ConfidentialClientApplication(
            self._app.client_id,
            client_credential=self._credential.for_msal,
            authority=f"https://{self._login_host}/{self._app.tenant}",
            http_client=self._msal_http,
            # The sign-in host is a setting. Left on, these would ask other hosts about it, or pick a regional one.
            instance_discovery=False,
            azure_region=False,
        )

    def _failure(self) -> LedgerError:
        response = self._msal_http.last
        body = body_of(response) if response is not None else {}
        if response is None or "token_endpoint" in body:
            # The server has refused nothing, so msal could not make its request for a token.
            if self._credential.is_certificate:
                return LedgerError(_UNUSABLE_CERTIFICATE)
            return RemoteError(f"{self._login_host} does not answer as a sign-in service. Check `login_host`.")
        code = re.search(r"AADSTS([0-9]{4,9})\b", str(body.get("error_description")))
        if code:
            remedy = _REMEDIES.get(code[1], "Look that code up among Microsoft Entra's sign-in errors.")
        elif response.status_code == 429 or response.status_code >= 500:
            remedy = "The service is busy or down. Try again later."
        else:
            remedy = "Check `tenant_id` and `login_host`, and that no proxy answers in its place."
        reason = code[0] if code else f"HTTP {response.status_code}"
        return RemoteError(f"Sign-in at {self._login_host} with {self._credential.source} failed ({reason}). {remedy}")


class _MsalHttp:
    """msal's HTTP client. It keeps the last answer, which says more than the exception that msal makes of it.

    msal remembers a 429 or 5xx and replays it without asking the server, so retries happen here, beneath it.
    """

    def __init__(self, http: HttpClient) -> None:
        self._http = http
        self.last: Response | None = None

    def get(self, url: str, **options: Any) -> Response:
        self.last = self._http.send("GET", url, **options)
        return self.last

    def post(self, url: str, **options: Any) -> Response:
        self.last = self._http.send("POST", url, **options)
        return self.last

    def close(self) -> None:
        """msal requires this method. The client is closed by its owner."""


class _AppRegistration(NamedTuple):
    tenant: str
    client_id: str


class _Credential:
    """Not a named tuple, whose repr would show the secret."""

    def __init__(self, source: str, for_msal: str | dict[str, Any], *, is_certificate: bool = False) -> None:
        self.source = source
        self.for_msal = for_msal
        self.is_certificate = is_certificate


def _find_app(settings: SharePointSettings, environ: Mapping[str, str]) -> _AppRegistration:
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
    return _AppRegistration(tenant, client_id)


def _find_credential(environ: Mapping[str, str], login_host: str, http: HttpClient) -> _Credential:
    """A CI host gives a secret that is not defined as empty text, which counts as not set."""
    given = {name: value.strip() for name, value in environ.items() if value.strip()}
    for name in _SECRETS:
        if name in given:
            return _Credential(f"the secret in {name}", given[name])
    if _CERTIFICATE in given:
        certificate = _certificate(given[_CERTIFICATE], environ.get(_PASSWORD) or None)
        return _Credential(f"the certificate in {_CERTIFICATE}", certificate, is_certificate=True)
    if _TOKEN in given:
        return _federated(f"the token in {_TOKEN}", lambda: given[_TOKEN])
    if _TOKEN_FILE in given:
        # Read for each sign-in: its owner replaces it before it expires.
        return _federated(f"the token in {_TOKEN_FILE}", lambda: decode(_read(given[_TOKEN_FILE], _TOKEN_FILE)).strip())
    if _GITHUB_URL in given and _GITHUB_TOKEN in given:
        return _federated("GitHub's OIDC token", lambda: _github_token(given, audience(login_host), http))
    on_github = ", or give the job the permission `id-token: write`" if "GITHUB_ACTIONS" in given else ""
    raise LedgerError(
        f"There is no credential for Microsoft Graph. "
        f"Set AZURE_CLIENT_SECRET, {_CERTIFICATE} or {_TOKEN_FILE}{on_github}."
    )


def audience(login_host: str) -> str:
    suffix = {"us": "USGov", "cn": "China"}.get(login_host.rpartition(".")[2], "")
    return f"api://AzureADTokenExchange{suffix}"


def _federated(source: str, token: Callable[[], str]) -> _Credential:
    return _Credential(source, {"client_assertion": token})


def _certificate(path: str, password: str | None) -> dict[str, Any]:
    text = decode(_read(path, _CERTIFICATE))
    if "-----BEGIN" not in text:
        return {"private_key_pfx_path": path, "passphrase": password}
    key, certificate = (
        re.search(rf"-----BEGIN ({kind})-----.*?-----END \1-----", text, re.DOTALL)
        for kind in ("[A-Z ]*PRIVATE KEY", "CERTIFICATE")
    )
    if not key or not certificate:
        raise LedgerError(_UNUSABLE_CERTIFICATE)
    encrypted = "ENCRYPTED" in key[0]
    return {"private_key": key[0], "public_certificate": certificate[0], "passphrase": password if encrypted else None}


def _read(path: str, variable: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        # The value is not shown: people put the key itself in such a variable.
        raise LedgerError(f"{variable} does not name a file that can be read. Set it to the file's path.") from None


def _github_token(environ: Mapping[str, str], audience: str, http: HttpClient) -> str:
    url, headers = environ[_GITHUB_URL], {"Authorization": f"Bearer {environ[_GITHUB_TOKEN]}"}
    response = http.send("GET", url, params={"audience": audience}, headers=headers)
    if response.status_code != 200 or not isinstance(token := body_of(response).get("value"), str):
        raise RemoteError(
            f"{https_host(url)} gave no OIDC token (HTTP {response.status_code}). "
            "Give the job the permission `id-token: write`; pull requests from forks never have it."
        )
    return token
