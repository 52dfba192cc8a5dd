"""Signed requests to Microsoft Graph, and what its refusals mean."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from requests import Response

from testledger.delivery.sharepoint.sign_in import SignIn
from testledger.delivery.sharepoint.transport import Transport, body_of, https_host
from testledger.errors import RemoteError

_MOST_PAGES = 1000
_GRANT = (
    "The app needs the application permission Sites.Selected with admin consent and, in a separate step, a `write` "
    "grant on this site (POST /sites/{site-id}/permissions); or else Sites.ReadWrite.All."
)
_BUSY = "SharePoint is throttling this app or is busy. Try again later with `testledger upload --pending`."
_REMEDIES = {
    400: "Check `site_url`, `folder` and `file_name`.",
    401: f"{_GRANT} `login_host` and `graph_host` must be of one cloud.",
    403: _GRANT,
    404: "Check that the site and the library still exist.",
    409: "A file stands where a folder is needed, or the reverse. Change `folder` or `file_name`.",
    413: "The file is too large for this library. Lower `max_size`.",
    423: "The file is locked: someone has it open or checked out. Release it and try again.",
    429: _BUSY,
    503: _BUSY,
    507: "The site's storage is full. Free some, in the recycle bin too, or raise its quota.",
}


class Graph:
    def __init__(self, sign_in: SignIn, transport: Transport) -> None:
        self._sign_in = sign_in
        self._root = f"https://{sign_in.graph_host}/v1.0"
        self.transport = transport

    def send(self, method: str, path: str, **options: Any) -> Response:
        return self._signed(method, self._root + path, **options)

    def pages(self, path: str, doing: str) -> Iterator[dict[str, Any]]:
        """Each item of a list that may come in pages, some of them empty."""
        url = self._root + path
        for _ in range(_MOST_PAGES):
            page = expect(self._signed("GET", url), doing, "value")
            yield from page["value"]
            if not (url := page.get("@odata.nextLink", "")):
                return
        raise RemoteError(f"Could not {doing}: the list does not end. Try again later.")

    def _signed(self, method: str, url: str, **options: Any) -> Response:
        if https_host(url) != self._sign_in.graph_host:
            raise RemoteError(
                f"Graph pointed to a host other than {self._sign_in.graph_host}, where the token is not sent. "
                "Check `sharepoint.graph_host`."
            )
        response = self.transport.send(method, url, auth=self._sign, **options)
        if response.status_code == 401:
            self._sign_in.forget_token()
            response = self.transport.send(method, url, auth=self._sign, **options)
        return response

    def _sign(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self._sign_in.token()}"
        return request


def encoded(segments: tuple[str, ...]) -> str:
    return "/".join(quote(segment, safe="") for segment in segments)


def expect(response: Response, doing: str, *keys: str) -> dict[str, Any]:
    """The body of a success that has these keys. `doing` completes "Could not ..."."""
    if response.status_code not in (200, 201):
        raise refusal(response, doing)
    body = body_of(response)
    if not all(body.get(key) is not None for key in keys):
        raise RemoteError(f"Could not {doing}: the answer is not Graph's. Check `graph_host`, and any proxy.")
    return body


def refusal(response: Response, doing: str) -> RemoteError:
    """The server's own message is left out, since it may repeat an address that is a credential."""
    status, errors = response.status_code, list(_errors(response))
    request_ids = [response.headers.get("request-id"), *(error.get("request-id") for error in errors)]
    facts = [f"HTTP {status}", *_words([error.get("code") for error in errors])[:2]]
    facts += [f"request {request_id}" for request_id in _words(request_ids)[:1]]
    otherwise = "Try again later with `testledger upload --pending`." if status >= 500 else "Check `graph_host`."
    return RemoteError(f"Could not {doing} ({', '.join(facts)}). {_REMEDIES.get(status, otherwise)}")


def has_code(response: Response, code: str) -> bool:
    return any(str(error.get("code")).lower() == code.lower() for error in _errors(response))


def _errors(response: Response) -> Iterator[dict[str, Any]]:
    error = body_of(response).get("error")
    while isinstance(error, dict):
        yield error
        error = error.get("innerError") or error.get("innererror")


def _words(values: list[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str) and re.fullmatch(r"[\w-]{1,40}", value, re.ASCII)]
