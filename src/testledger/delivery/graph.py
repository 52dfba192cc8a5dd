"""Signed requests to Microsoft Graph, and the wording of its errors."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

lazy from requests import Response

from testledger.delivery.graph_sign_in import SignIn
from testledger.delivery.http import HttpClient, body_of, https_host
from testledger.errors import RemoteError

_MAX_PAGES = 1000


class Graph:
    """`remedies` says, for each HTTP status, what the user should do about it."""

    def __init__(self, sign_in: SignIn, http: HttpClient, remedies: Mapping[int, str]) -> None:
        self._sign_in = sign_in
        self._root = f"https://{sign_in.graph_host}/v1.0"
        self._remedies = remedies
        self.http = http

    def send(self, method: str, path: str, **options: Any) -> Response:
        return self._signed(method, self._root + path, **options)

    def pages(self, path: str, action: str) -> Iterator[dict[str, Any]]:
        """Each item of a list that may come in pages, some of them empty."""
        url = self._root + path
        for _ in range(_MAX_PAGES):
            page = self.expect(self._signed("GET", url), action, "value")
            yield from page["value"]
            if not (url := page.get("@odata.nextLink", "")):
                return
        raise RemoteError(f"Could not {action}: the list does not end. Try again later.")

    def expect(self, response: Response, action: str, *keys: str) -> dict[str, Any]:
        """The body of a success that has these keys. `action` completes "Could not ..."."""
        if response.status_code not in (200, 201):
            raise self.error(response, action)
        body = body_of(response)
        if not all(body.get(key) is not None for key in keys):
            raise RemoteError(f"Could not {action}: the answer is not Graph's. Check `graph_host`, and any proxy.")
        return body

    def error(self, response: Response, action: str) -> RemoteError:
        """The server's own message is left out, since it may repeat a URL that is a credential."""
        status, errors = response.status_code, list(_errors(response))
        request_ids = [response.headers.get("request-id"), *(error.get("request-id") for error in errors)]
        facts = [f"HTTP {status}", *_words([error.get("code") for error in errors])[:2]]
        facts += [f"request {request_id}" for request_id in _words(request_ids)[:1]]
        otherwise = "Try again later." if status >= 500 else "Check `graph_host`."
        return RemoteError(f"Could not {action} ({', '.join(facts)}). {self._remedies.get(status, otherwise)}")

    def _signed(self, method: str, url: str, **options: Any) -> Response:
        if https_host(url) != self._sign_in.graph_host:
            raise RemoteError(
                f"Graph pointed to a host other than {self._sign_in.graph_host}, where the token is not sent. "
                "Check `sharepoint.graph_host`."
            )
        response = self.http.send(method, url, auth=self._sign, **options)
        if response.status_code == 401:
            self._sign_in.forget_token()
            response = self.http.send(method, url, auth=self._sign, **options)
        return response

    def _sign(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self._sign_in.token()}"
        return request


def encoded(segments: tuple[str, ...]) -> str:
    return "/".join(quote(segment, safe="") for segment in segments)


def has_code(response: Response, code: str) -> bool:
    return any(str(error.get("code")).lower() == code.lower() for error in _errors(response))


def _errors(response: Response) -> Iterator[dict[str, Any]]:
    error = body_of(response).get("error")
    while isinstance(error, dict):
        yield error
        error = error.get("innerError") or error.get("innererror")


def _words(values: list[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str) and re.fullmatch(r"[\w-]{1,40}", value, re.ASCII)]
