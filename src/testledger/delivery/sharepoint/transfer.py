"""Putting one file in a library, in resumable chunks if it is large, and checking the stored copy."""

import re
from base64 import b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import quote

lazy from requests import Response

from testledger.delivery.graph import Graph, encoded, has_code
from testledger.delivery.http import RETRYABLE_STATUSES, NoAnswerError, body_of
from testledger.errors import RemoteError

SIMPLE_UPLOAD_BYTES = 4 * 1024**2
CHUNK_BYTES = 16 * 327_680
"""Graph takes only multiples of 320 KiB."""

_CONFLICT = "@microsoft.graph.conflictBehavior"
_MISSING_FOLDER_STATUSES = (404, 409)
_HASH_BITS = 160
_HASH_SHIFT = 11


def send_file(graph: Graph, drive_id: str, path: tuple[str, ...], content: bytes) -> dict[str, Any]:
    """Returns the stored item. A file of that name is replaced, so that trying twice does no harm."""
    drive = _drive(drive_id)
    item, action = f"{drive}/root:/{encoded(path)}:", f"upload {'/'.join(path)}"

    def send() -> Response:
        if len(content) > SIMPLE_UPLOAD_BYTES:
            return _through_sessions(graph, item, content, action)
        headers = {"Content-Type": "text/html"}
        return graph.send("PUT", f"{item}/content?{_CONFLICT}=replace", data=content, headers=headers)

    response = send()
    if response.status_code in _MISSING_FOLDER_STATUSES:
        _make_folders(graph, drive, path[:-1])
        response = send()
    return graph.expect(response, action, "webUrl")


def is_intact(graph: Graph, drive_id: str, path: tuple[str, ...], content: bytes, item: dict[str, Any]) -> bool | None:
    """Whether the stored `item` shows the page that was sent. None if that cannot be found out.

    SharePoint writes a library's columns into the <html> tag and the head of a page, which changes its checksum and
    does no harm. So when the checksums differ, the copy is downloaded and its body is compared.
    """
    if ((item.get("file") or {}).get("hashes") or {}).get("quickXorHash") == quick_xor_hash(content):
        return True
    try:
        copy = graph.send("GET", f"{_drive(drive_id)}/root:/{encoded(path)}:/content")
        if copy.status_code == 302:
            # This URL needs no token, and must not be given ours.
            copy = graph.http.send("GET", copy.headers.get("Location", ""))
    except RemoteError:
        return None
    body = content[max(content.find(b"<body"), 0) :]
    return b"".join(body.split()) in b"".join(copy.content.split()) if copy.status_code == 200 else None


def quick_xor_hash(content: bytes) -> str:
    """The one checksum that SharePoint reports for every file."""
    # Bytes 160 apart land on the same bits, so rows of 160 are folded into one first.
    row = 0
    for start in range(0, len(content), _HASH_BITS):
        row ^= int.from_bytes(content[start : start + _HASH_BITS], "little")
    spread = 0
    for position, byte in enumerate(row.to_bytes(_HASH_BITS, "little")):
        spread ^= byte << (position * _HASH_SHIFT % _HASH_BITS)
    wrapped = (spread ^ (spread >> _HASH_BITS)) % (1 << _HASH_BITS)
    with_length = wrapped ^ (len(content) << (_HASH_BITS - 64))
    return b64encode(with_length.to_bytes(_HASH_BITS // 8, "little")).decode()


def _drive(drive_id: str) -> str:
    return f"/drives/{quote(drive_id, safe='!')}"


def _make_folders(graph: Graph, drive: str, folders: tuple[str, ...]) -> None:
    for depth, name in enumerate(folders):
        parent = f"root:/{encoded(folders[:depth])}:" if depth else "root"
        folder = {"name": name, "folder": {}, _CONFLICT: "fail"}
        response = graph.send("POST", f"{drive}/{parent}/children", json=folder)
        if not has_code(response, "nameAlreadyExists"):
            graph.expect(response, f"create the folder {'/'.join(folders[: depth + 1])}")


def _through_sessions(graph: Graph, item: str, content: bytes, action: str) -> Response:
    budget = graph.http.retry_budget()
    while True:
        opened = graph.send("POST", f"{item}/createUploadSession", json={"item": {_CONFLICT: "replace"}})
        if opened.status_code != 200:
            return opened
        session = _UploadSession(graph, str(graph.expect(opened, action, "uploadUrl")["uploadUrl"]), content, action)
        outcome = session.upload()
        # A session that is gone may have expired, or finished without our hearing of it. Starting over suits both.
        if outcome is not None and outcome.status_code != 404:
            return outcome
        if not budget.wait_after(outcome):
            raise RemoteError(f"Could not {action}: SharePoint keeps losing the upload. Try again later.")


class _UploadSession:
    """The session's URL is its credential, so no token is sent to it and no message shows it."""

    def __init__(self, graph: Graph, url: str, content: bytes, action: str) -> None:
        self._graph = graph
        self._http = graph.http
        self._url = url
        self._content = content
        self._action = action

    def upload(self) -> Response | None:
        """Returns the final response, or None if the session has every byte and yet made no file."""
        outcome = None
        try:
            outcome = self._send_chunks()
        finally:
            if outcome is None or outcome.status_code not in (200, 201, 404):
                with suppress(RemoteError):
                    self._http.send_once("DELETE", self._url)
        return outcome

    def _send_chunks(self) -> Response | None:
        start: int | None = 0
        furthest = -1
        while start is not None:
            if start > furthest:
                furthest, budget = start, self._http.retry_budget()
            try:
                response = self._send_chunk(start)
            except NoAnswerError:
                if not budget.wait_after(None):
                    raise
            else:
                if response.status_code not in (202, 416, *RETRYABLE_STATUSES):
                    return response
                if (wanted := self._first_missing(response)) and wanted > start:
                    start = wanted
                    continue
                if not budget.wait_after(response):
                    raise self._no_progress(response)
            # The chunk may have arrived after all, so the server is asked where to go on.
            state = self._http.send("GET", self._url)
            if state.status_code != 200:
                return state
            start = self._first_missing(state)
        return None

    def _send_chunk(self, start: int) -> Response:
        chunk = self._content[start : start + CHUNK_BYTES]
        headers = {"Content-Range": f"bytes {start}-{start + len(chunk) - 1}/{len(self._content)}"}
        return self._http.send_once("PUT", self._url, data=chunk, headers=headers)

    def _first_missing(self, response: Response) -> int | None:
        ranges = str(body_of(response).get("nextExpectedRanges"))
        starts = [int(start) for start in re.findall(r"(?<![0-9])([0-9]{1,18})-", ranges)]
        return min((start for start in starts if start < len(self._content)), default=None)

    def _no_progress(self, response: Response) -> RemoteError:
        if response.status_code in RETRYABLE_STATUSES:
            return self._graph.error(response, self._action)
        return RemoteError(f"Could not {self._action}: SharePoint keeps asking for the same bytes. Try again later.")
