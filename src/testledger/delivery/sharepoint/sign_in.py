"""App-only sign-in. msal fails in several shapes, each quoting the server, so each is put in our own words."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import msal
from jwt import PyJWTError
from msal.exceptions import MsalServiceError
from requests import Response

from testledger.delivery.sharepoint.credentials import UNUSABLE_CERTIFICATE, find_app, find_credential
from testledger.delivery.sharepoint.transport import Transport, Unreachable, body_of, https_host
from testledger.errors import LedgerError, RemoteError
from testledger.settings.delivery import SharePointSettings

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


def configured_host(value: str, setting: str) -> str:
    if host := https_host(value.strip() if "://" in value else f"https://{value.strip()}"):
        return host
    raise LedgerError(f"`sharepoint.{setting}` is not valid. Give a host name or an https address.")


class SignIn:
    def __init__(self, settings: SharePointSettings, environ: Mapping[str, str], transport: Transport) -> None:
        self.graph_host = configured_host(settings.graph_host, "graph_host")
        self._login_host = configured_host(settings.login_host, "login_host")
        self._app = find_app(settings, environ)
        self._credential = find_credential(environ, self._login_host, transport)
        self._http = _MsalHttp(transport)

    def token(self) -> str:
        """Cheap to ask before every request: msal keeps a token until shortly before it expires."""
        self._http.last = None
        try:
            answer = self._client.acquire_token_for_client([f"https://{self.graph_host}/.default"])
        except Unreachable as silence:
            # It has had its retries, and must not earn more as a fault of the request that needed the token.
            raise RemoteError(str(silence)) from None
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
            http_client=self._http,
            # The sign-in host is a setting. Left on, these would ask other hosts about it, or pick a regional one.
            instance_discovery=False,
            azure_region=False,
        )

    def _failure(self) -> LedgerError:
        response = self._http.last
        body = body_of(response) if response is not None else {}
        if response is None or "token_endpoint" in body:
            # The server has refused nothing, so msal could not make its request for a token.
            if self._credential.is_certificate:
                return LedgerError(UNUSABLE_CERTIFICATE)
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

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.last: Response | None = None

    def get(self, url: str, **options: Any) -> Response:
        self.last = self._transport.send("GET", url, **options)
        return self.last

    def post(self, url: str, **options: Any) -> Response:
        self.last = self._transport.send("POST", url, **options)
        return self.last

    def close(self) -> None:
        """The transport belongs to whoever made it."""
