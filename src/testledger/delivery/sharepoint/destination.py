"""The configured library, signed in to when first needed."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from testledger.delivery.sharepoint.graph import Graph
from testledger.delivery.sharepoint.libraries import Library, find_library, parse_address
from testledger.delivery.sharepoint.names import within_library
from testledger.delivery.sharepoint.quick_xor import quick_xor_hash
from testledger.delivery.sharepoint.sign_in import SignIn
from testledger.delivery.sharepoint.transfer import send_file
from testledger.delivery.sharepoint.transport import Transport, https_host
from testledger.errors import RemoteError
from testledger.progress import Progress
from testledger.settings.delivery import SharePointSettings


class Placed(NamedTuple):
    path: str  # Within the library.
    url: str  # Opens the viewer.


class Destination:
    """Making one checks the settings and finds the credential, without touching the network."""

    def __init__(self, settings: SharePointSettings, environ: Mapping[str, str], progress: Progress) -> None:
        self._address = parse_address(settings.site_url)
        self._library_name = settings.library
        self._progress = progress
        self._transport = Transport(settings, progress)
        self._graph = Graph(SignIn(settings, environ, self._transport), self._transport)

    def put(self, path: tuple[str, ...], content: bytes) -> Placed:
        path = within_library(self._library.path, (*self._library.folder, *path))
        item = send_file(self._graph, self._library.id, path, content)
        if not https_host(str(item["webUrl"])):
            raise RemoteError(f"SharePoint gave no https link to {path[-1]}. Check `sharepoint.graph_host`.")
        self._compare(item, content, path[-1])
        return Placed("/".join(path), _viewer_link(item["webUrl"]))

    def close(self) -> None:
        self._transport.close()

    @cached_property
    def _library(self) -> Library:
        return find_library(self._graph, self._address, self._library_name)

    def _compare(self, item: dict[str, Any], content: bytes, name: str) -> None:
        """Only a warning: SharePoint rewrites some files as it stores them."""
        stored = ((item.get("file") or {}).get("hashes") or {}).get("quickXorHash")
        if not stored:
            self._progress.warn(f"SharePoint gave no checksum for {name}, so the stored copy was not compared.")
        elif stored != quick_xor_hash(content):
            self._progress.warn(f"SharePoint's copy of {name} differs from what was sent. Open it to check it.")


def _viewer_link(web_url: str) -> str:
    """A bare address downloads the file."""
    url = quote(web_url, safe="%/:?=&")
    return f"{url}{'&' if urlsplit(url).query else '?'}web=1"
