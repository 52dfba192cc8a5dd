"""A SharePoint library as a target for reports."""

from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from urllib.parse import quote, urlsplit

from testledger.delivery import Receipt, ReportFile, ReportTarget
from testledger.delivery.graph import Graph
from testledger.delivery.graph_sign_in import SignIn
from testledger.delivery.http import HttpClient, https_host
from testledger.delivery.sharepoint import names
from testledger.delivery.sharepoint.libraries import Library, find_library, parse_site_url
from testledger.delivery.sharepoint.transfer import is_intact, send_file
from testledger.errors import RemoteError
from testledger.progress import Progress
from testledger.settings.delivery import SharePointSettings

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


class SharePoint(ReportTarget):
    """Signs in, and finds the library, when the first report is sent."""

    name = "sharepoint"

    def __init__(
        self, settings: SharePointSettings, zone: tzinfo, environ: Mapping[str, str], progress: Progress
    ) -> None:
        names.check_templates(settings)
        self.only_failures = settings.when == "failure"
        self._site = parse_site_url(settings.site_url)
        self._settings = settings
        self._zone = zone
        self._environ = environ
        self._progress = progress
        self._http = HttpClient(settings.timeout, settings.retries, progress)
        self._used_paths: set[str] = set()

    def preview(self, item: ReportFile) -> Receipt:
        path = "/".join(names.within_library(self._site.path, self._path_of(item)))
        library = "/".join(filter(None, (self._site.host, *self._site.path, self._settings.library)))
        self._progress.say(f"Would upload {path} ({len(item.content):,} bytes) to {library}")
        return Receipt(path)

    def open(self) -> None:
        self._graph = Graph(SignIn(self._settings, self._environ, self._http), self._http, _REMEDIES)

    def send(self, item: ReportFile) -> Receipt:
        receipt = self.put(self._path_of(item), item.content)
        self._progress.say(f"Uploaded {receipt.place}")
        self._progress.say(f"View {receipt.url}")
        return receipt

    def put(self, path: tuple[str, ...], content: bytes) -> Receipt:
        """`path` starts at the folder that `site_url` names; the receipt's starts at the library."""
        path = names.within_library(self._library.path, (*self._library.folder, *path))
        stored = send_file(self._graph, self._library.id, path, content)
        if not https_host(str(stored["webUrl"])):
            raise RemoteError(f"SharePoint gave no https link to {path[-1]}. Check `sharepoint.graph_host`.")
        intact = is_intact(self._graph, self._library.id, path, content, stored)
        if intact is None:
            self._progress.detail(f"SharePoint's copy of {path[-1]} could not be read back, so it was not compared.")
        elif not intact:
            self._progress.warn(f"SharePoint's copy of {path[-1]} differs from what was sent. Upload it again.")
        return Receipt("/".join(path), _viewer_link(stored["webUrl"]))

    def close(self) -> None:
        self._http.close()

    @cached_property
    def _library(self) -> Library:
        return find_library(self._graph, self._site, self._settings.library)

    def _path_of(self, file: ReportFile) -> tuple[str, ...]:
        if file.run is None:
            return names.digest_path(file.period, datetime.now(UTC), self._settings, self._zone)
        path = names.run_path(file.run, self._settings, self._zone)
        if (key := "/".join(path).casefold()) in self._used_paths:
            self._progress.warn(
                f"Run {file.run.info.id} replaces another run's report. Put {{run_id}} in `sharepoint.file_name`."
            )
        self._used_paths.add(key)
        return path


def _viewer_link(web_url: str) -> str:
    """Without `web=1`, the link downloads the file."""
    url = quote(web_url, safe="%/:?=&")
    return f"{url}{'&' if urlsplit(url).query else '?'}web=1"
