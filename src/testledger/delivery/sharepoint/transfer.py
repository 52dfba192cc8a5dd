"""Putting one file in a library: in one request when it is small, else in chunks that survive a bad connection."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from requests import Response

from testledger.delivery.sharepoint.graph import Graph, encoded, expect, has_code, refusal
from testledger.delivery.sharepoint.transport import PASSING_TROUBLE, Transport, Unreachable, body_of
from testledger.errors import RemoteError

SIMPLE_UPLOAD_BYTES = 4 * 1024**2
CHUNK_BYTES = 16 * 327_680
"""Graph takes only multiples of 320 KiB."""

_CONFLICT = "@microsoft.graph.conflictBehavior"
_PERHAPS_NO_FOLDER = (404, 409)


def send_file(graph: Graph, drive_id: str, path: tuple[str, ...], content: bytes) -> dict[str, Any]:
    """Returns the stored item. A file of that name is replaced, so that trying twice does no harm."""
    drive = f"/drives/{quote(drive_id, safe='!')}"
    item, doing = f"{drive}/root:/{encoded(path)}:", f"upload {'/'.join(path)}"

    def send() -> Response:
        if len(content) > SIMPLE_UPLOAD_BYTES:
            return _through_sessions(graph, item, content, doing)
        headers = {"Content-Type": "text/html"}
        return graph.send("PUT", f"{item}/content?{_CONFLICT}=replace", data=content, headers=headers)

    response = send()
    if response.status_code in _PERHAPS_NO_FOLDER:
        _make_folders(graph, drive, path[:-1])
        response = send()
    return expect(response, doing, "webUrl")


def _make_folders(graph: Graph, drive: str, folders: tuple[str, ...]) -> None:
    for depth, name in enumerate(folders):
        parent = f"root:/{encoded(folders[:depth])}:" if depth else "root"
        folder = {"name": name, "folder": {}, _CONFLICT: "fail"}
        response = graph.send("POST", f"{drive}/{parent}/children", json=folder)
        if not has_code(response, "nameAlreadyExists"):
            expect(response, f"create the folder {'/'.join(folders[: depth + 1])}")


def _through_sessions(graph: Graph, item: str, content: bytes, doing: str) -> Response:
    patience = graph.transport.patience()
    while True:
        opened = graph.send("POST", f"{item}/createUploadSession", json={"item": {_CONFLICT: "replace"}})
        if opened.status_code != 200:
            return opened
        session = _Session(graph.transport, str(expect(opened, doing, "uploadUrl")["uploadUrl"]), content, doing)
        outcome = session.fill()
        # A session that is gone may have expired, or finished without our hearing of it. Starting over suits both.
        if outcome is not None and outcome.status_code != 404:
            return outcome
        if not patience.wait(outcome):
            raise RemoteError(f"Could not {doing}: SharePoint keeps losing the upload. Try again later.")


class _Session:
    """Its address is its credential: no token goes there, and nobody is shown it."""

    def __init__(self, transport: Transport, address: str, content: bytes, doing: str) -> None:
        self._transport = transport
        self._address = address
        self._content = content
        self._doing = doing

    def fill(self) -> Response | None:
        """The session's last word, or None if it wants no more bytes and yet made no file."""
        outcome = None
        try:
            outcome = self._send_chunks()
        finally:
            if outcome is None or outcome.status_code not in (200, 201, 404):
                with suppress(RemoteError):
                    self._transport.send_once("DELETE", self._address)
        return outcome

    def _send_chunks(self) -> Response | None:
        start: int | None = 0
        furthest = -1
        while start is not None:
            if start > furthest:
                furthest, patience = start, self._transport.patience()
            try:
                response = self._send_chunk(start)
            except Unreachable:
                if not patience.wait(None):
                    raise
            else:
                if response.status_code not in (202, 416, *PASSING_TROUBLE):
                    return response
                if (wanted := self._first_missing(response)) and wanted > start:
                    start = wanted
                    continue
                if not patience.wait(response):
                    raise self._stuck(response)
            # The chunk may have arrived after all, so the server is asked where to go on.
            state = self._transport.send("GET", self._address)
            if state.status_code != 200:
                return state
            start = self._first_missing(state)
        return None

    def _send_chunk(self, start: int) -> Response:
        chunk = self._content[start : start + CHUNK_BYTES]
        headers = {"Content-Range": f"bytes {start}-{start + len(chunk) - 1}/{len(self._content)}"}
        return self._transport.send_once("PUT", self._address, data=chunk, headers=headers)

    def _first_missing(self, response: Response) -> int | None:
        ranges = str(body_of(response).get("nextExpectedRanges"))
        starts = [int(start) for start in re.findall(r"(?<![0-9])([0-9]{1,18})-", ranges)]
        return min((start for start in starts if start < len(self._content)), default=None)

    def _stuck(self, response: Response) -> RemoteError:
        if response.status_code in PASSING_TROUBLE:
            return refusal(response, self._doing)
        return RemoteError(f"Could not {self._doing}: SharePoint keeps asking for the same bytes. Try again later.")
