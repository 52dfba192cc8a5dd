"""Putting one file in a library: in one request when it is small, else in chunks that survive a bad connection."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from requests import Response

from testledger.errors import RemoteError
from testledger.sharepoint.graph import Graph, encoded, expect, has_code, refusal
from testledger.sharepoint.transport import PASSING_TROUBLE, Unreachable, body_of

SIMPLE_UPLOAD_BYTES = 4 * 1024**2
CHUNK_BYTES = 16 * 327_680
"""Graph takes only multiples of 320 KiB."""

_CONFLICT = "@microsoft.graph.conflictBehavior"
_NO_FOLDER = (404, 409)


class Transfer:
    def __init__(self, graph: Graph, drive_id: str, path: tuple[str, ...], content: bytes) -> None:
        self._graph = graph
        self._transport = graph.transport
        self._drive = f"/drives/{quote(drive_id, safe='!')}"
        self._path = path
        self._content = content
        self._doing = f"upload {'/'.join(path)}"

    def run(self) -> dict[str, Any]:
        """Returns the stored item. A file of that name is replaced, so that trying twice does no harm."""
        if len(self._content) <= SIMPLE_UPLOAD_BYTES:
            # Stated in the address by hand: Graph knows the name only with its "@" unencoded.
            action, headers = f"content?{_CONFLICT}=replace", {"Content-Type": "text/html"}
            return expect(self._begin("PUT", action, data=self._content, headers=headers), self._doing, "webUrl")
        patience = self._transport.patience()
        while True:
            opened = self._begin("POST", "createUploadSession", json={"item": {_CONFLICT: "replace"}})
            response = self._fill(str(expect(opened, self._doing, "uploadUrl")["uploadUrl"]))
            # A session that is gone may have expired, or finished without our hearing of it. Starting over suits both.
            if response.status_code != 404:
                return expect(response, self._doing, "webUrl")
            if not patience.wait(response):
                raise RemoteError(f"Could not {self._doing}: SharePoint keeps losing the upload. Try again later.")

    def _begin(self, method: str, action: str, **options: Any) -> Response:
        address = f"{self._drive}/root:/{encoded(self._path)}:/{action}"
        response = self._graph.send(method, address, **options)
        if response.status_code in _NO_FOLDER:
            self._make_folders()
            response = self._graph.send(method, address, **options)
        return response

    def _make_folders(self) -> None:
        for depth, name in enumerate(self._path[:-1]):
            parent = f"root:/{encoded(self._path[:depth])}:" if depth else "root"
            folder = {"name": name, "folder": {}, _CONFLICT: "fail"}
            response = self._graph.send("POST", f"{self._drive}/{parent}/children", json=folder)
            if not has_code(response, "nameAlreadyExists"):
                expect(response, f"create the folder {'/'.join(self._path[: depth + 1])}")

    def _fill(self, session: str) -> Response:
        """Returns the session's last word. Its address is its credential: no token goes there, and nobody sees it."""
        finished = False
        try:
            response = self._send_chunks(session)
            finished = response.status_code in (200, 201, 404)
            return response
        finally:
            if not finished:
                with suppress(RemoteError):
                    self._transport.send_once("DELETE", session)

    def _send_chunks(self, session: str) -> Response:
        start = furthest = 0
        patience = self._transport.patience()
        while True:
            response = self._send_chunk(session, start)
            if isinstance(response, Response) and response.status_code not in (202, 416, *PASSING_TROUBLE):
                return response
            if isinstance(response, Response) and (wanted := self._first_missing(response) or 0) > furthest:
                start = furthest = wanted
                patience = self._transport.patience()
                continue
            if not patience.wait(response if isinstance(response, Response) else None):
                raise response if isinstance(response, Unreachable) else self._stuck(response)
            # The chunk may have arrived after all, so the server is asked where to go on.
            state = self._transport.send("GET", session)
            if state.status_code != 200:
                return state
            if (missing := self._first_missing(state)) is None:
                # It has every byte but made no file, and will take nothing more: as good as lost.
                state.status_code = 404
                return state
            start = missing
            if start > furthest:
                furthest, patience = start, self._transport.patience()

    def _send_chunk(self, session: str, start: int) -> Response | Unreachable:
        chunk = self._content[start : start + CHUNK_BYTES]
        headers = {"Content-Range": f"bytes {start}-{start + len(chunk) - 1}/{len(self._content)}"}
        try:
            return self._transport.send_once("PUT", session, data=chunk, headers=headers)
        except Unreachable as silence:
            return silence

    def _first_missing(self, response: Response) -> int | None:
        ranges = str(body_of(response).get("nextExpectedRanges"))
        starts = [int(start) for start in re.findall(r"(?<![0-9])([0-9]{1,18})-", ranges)]
        return min((start for start in starts if start < len(self._content)), default=None)

    def _stuck(self, response: Response) -> RemoteError:
        if response.status_code in PASSING_TROUBLE:
            return refusal(response, self._doing)
        return RemoteError(f"Could not {self._doing}: SharePoint keeps asking for the same bytes. Try again later.")
