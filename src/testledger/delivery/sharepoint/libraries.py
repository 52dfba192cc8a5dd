"""From the URL that someone pasted to a library and a folder in it. By path, since Sites.Selected cannot search."""

import re
from base64 import urlsafe_b64encode
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, unquote, urlsplit

from testledger.delivery.graph import Graph, encoded
from testledger.delivery.http import https_host
from testledger.errors import LedgerError, RemoteError

type Segments = tuple[str, ...]

_SITE_PREFIXES = ("sites", "teams", "personal")
_NOT_LIBRARIES = ("_layouts", "sitepages", "lists")
_LISTED_LIBRARIES = 10


class SiteUrl(NamedTuple):
    host: str
    path: Segments  # The site, then perhaps a library and folders. Only the server knows where one ends.
    sharing_link: str | None = None  # One that holds no path. It can grant access, so it is never shown.


class Library(NamedTuple):
    id: str
    url: str
    folder: Segments  # The one that the URL pointed into.

    @property
    def path(self) -> Segments:
        return _url_path(self.url)


def parse_site_url(url: str | None) -> SiteUrl:
    url = (url or "").strip()
    url = url if "://" in url else f"https://{url}"
    if not (host := https_host(url)):
        raise LedgerError(
            "Set `sharepoint.site_url` to the https URL of a site or library, "
            "such as https://example.sharepoint.com/sites/QA."
        )
    if host.startswith("teams."):
        raise LedgerError("`sharepoint.site_url` is a Teams link. Choose Open in SharePoint, and copy that URL.")
    path, query = _url_path(url), parse_qs(urlsplit(url).query)
    if path and re.fullmatch(":[a-z]:", path[0]):
        if path[1:2] != ("r",):
            return SiteUrl(host, (), url)
        path = path[2:]
    opened = next((query[key][0] for key in ("id", "RootFolder") if key in query), "")
    return SiteUrl(host, _segments(opened) if opened.startswith("/") else _without_page(path))


def _without_page(path: Segments) -> Segments:
    if not path or not path[-1].lower().endswith(".aspx"):
        return path
    for position, segment in enumerate(path):
        if segment.lower() in _NOT_LIBRARIES and position >= _shortest_site(path):
            return path[:position]
    return path[:-2] if _folded(path[-2:-1]) == ("forms",) else path[:-1]


def find_library(graph: Graph, url: SiteUrl, name: str | None) -> Library:
    if url.sharing_link:
        return _shared_folder(graph, url.sharing_link, name)
    site, rest = _find_site(graph, url)
    if not name and not rest:
        drive = graph.expect(
            graph.send("GET", f"/sites/{site}/drive"), "open the site's default library", "id", "webUrl"
        )
        return Library(drive["id"], drive["webUrl"], ())
    drives = [drive for drive in graph.pages(f"/sites/{site}/drives", "list the site's libraries") if "webUrl" in drive]
    drive = _named(drives, rest[0], "site_url") if rest else _named(drives, name or "", "library")
    if name and _named(drives, name, "library") is not drive:
        raise LedgerError(
            "`sharepoint.site_url` points into one library and `library` names another. Remove `library`."
        )
    return Library(drive["id"], drive["webUrl"], rest[1:])


def _find_site(graph: Graph, url: SiteUrl) -> tuple[str, Segments]:
    """Subsites add segments, so the longest path that is a site wins."""
    path, shortest = url.path, _shortest_site(url.path)
    for length in range(len(path), shortest - 1, -1):
        response = graph.send("GET", f"/sites/{url.host}" + (f":/{encoded(path[:length])}" if length else ""))
        if response.status_code == 200 or response.status_code not in (400, 403, 404) or length == shortest:
            break
    where = "/".join((url.host, *path[:length]))
    if response.status_code in (400, 404):
        raise RemoteError(f"This tenant has no site at {where}. Copy `sharepoint.site_url` from the browser.")
    return quote(graph.expect(response, f"open the site {where}", "id")["id"], safe=","), path[length:]


def _shortest_site(path: Segments) -> int:
    """A mistyped /sites/Name must not fall back to the tenant's root site."""
    return 2 if len(path) > 1 and path[0].lower() in _SITE_PREFIXES else 0


def _named(drives: list[dict[str, Any]], name: str, setting: str) -> dict[str, Any]:
    """A library has a name in URLs and a display name, often translated. Only the first is sure to be unique."""
    wanted = {name.strip().casefold(), unquote(name).strip().casefold()}
    by_url = [drive for drive in drives if wanted.intersection(_folded(_url_path(drive["webUrl"])[-1:]))]
    by_display = [drive for drive in drives if str(drive.get("name")).casefold() in wanted]
    # A setting holds what people see; a URL holds the other name.
    if found := (by_display + by_url if setting == "library" and len(by_display) == 1 else by_url + by_display):
        return found[0]
    there = ", ".join(f'"{drive.get("name")}"' for drive in drives[:_LISTED_LIBRARIES]) or "none that the app may see"
    raise RemoteError(f'The site has no library "{name}". It has {there}. Correct `sharepoint.{setting}`.')


def _shared_folder(graph: Graph, link: str, name: str | None) -> Library:
    if name:
        raise LedgerError("`sharepoint.site_url` is a sharing link, which names its own library. Remove `library`.")
    response = graph.send("GET", f"/shares/u!{urlsafe_b64encode(link.encode()).decode().rstrip('=')}/driveItem")
    remedy = "Open the folder in the browser, and copy `sharepoint.site_url` from the address bar."
    if response.status_code in (400, 403, 404):
        raise RemoteError(f"The app cannot open that sharing link (HTTP {response.status_code}). {remedy}")
    item = graph.expect(response, "open the sharing link", "webUrl", "parentReference")
    if "folder" not in item:
        raise LedgerError(f"`sharepoint.site_url` is a link to a file. {remedy}")
    drive_id = quote(item["parentReference"].get("driveId", ""), safe="!")
    drive = graph.expect(graph.send("GET", f"/drives/{drive_id}"), "open the link's library", "id", "webUrl")
    return Library(drive["id"], drive["webUrl"], _url_path(item["webUrl"])[len(_url_path(drive["webUrl"])) :])


def _url_path(url: str) -> Segments:
    return _segments(unquote(urlsplit(url).path))


def _segments(path: str) -> Segments:
    return tuple(segment for segment in path.split("/") if segment not in ("", ".", ".."))


def _folded(segments: Segments) -> Segments:
    return tuple(segment.casefold() for segment in segments)
