"""Where a page finds what is too large to be text in it: attachments and long logs."""

import re
import sys
from base64 import b64encode
from collections.abc import Container
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from testledger.model import Attachment
from testledger.model.text import plain
from testledger.views.links import FROM_FOLDER

# Any other ending becomes .bin. A browser would run .html, .svg and many more with the rights of the site.
_ENDINGS = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "video/webm": "webm",
    "video/mp4": "mp4",
    "video/quicktime": "mov",
    "video/ogg": "ogv",
    "application/zip": "zip",
    "application/gzip": "gz",
    "application/pdf": "pdf",
}
_VIDEOS = frozenset(("webm", "mp4", "mov", "ogv"))
_HARMLESS = frozenset((*_ENDINGS.values(), "7z", "avi", "bmp", "dmp", "docx", "mkv", "pcap", "tar", "tgz", "xlsx"))
_PLAYWRIGHT_TRACE = r"(?:.*[-_./])?trace(?:-\d+)?(?:\.zip)?"
_NOT_EMBEDDED = "A report embeds only images. The run's page on the site has this file."
_IMAGE_NAME = r"(?i)\.(?:png|jpe?g|gif|webp)$"


class ShownFile(NamedTuple):
    kind: Literal["image", "video", "trace", "other"]
    url: str
    save_as: str
    absent_because: str


# What to show of a text, and the URL of the whole if that is only part of it.
type Excerpt = tuple[str, str]


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def is_image(attachment: Attachment) -> bool:
    return attachment.media_type.startswith("image/") and bool(attachment.data)


def head_and_tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[… {len(text) - limit:,} characters left out …]\n{text[-(limit // 2) :]}"


class EvidenceFiles:
    """For a page that stands alone. It embeds only images, since mail filters distrust any other payload."""

    def __init__(self, longest_text: int = sys.maxsize, embedded: Container[int] = (), no_image: str = "") -> None:
        """`embedded` holds the `id()` of each image to show, and `no_image` says why the others are missing."""
        self.longest_text = longest_text
        self._embedded, self._no_image = embedded, no_image

    def excerpt(self, text: str) -> Excerpt:
        return head_and_tail(text, self.longest_text), ""

    def shown(self, attachment: Attachment) -> ShownFile:
        name, ending = attachment.name, _ending(attachment)
        kind: Literal["image", "video", "trace", "other"] = "video" if ending in _VIDEOS else "other"
        if attachment.media_type.startswith("image/") or (not attachment.data and re.search(_IMAGE_NAME, name)):
            kind = "image"
        elif ending == "zip" and re.fullmatch(_PLAYWRIGHT_TRACE, name):
            kind = "trace"
        url = self._url(attachment) if attachment.data else ""
        reason = self._no_image if is_image(attachment) else _NOT_EMBEDDED if attachment.data else ""
        save_as = name if PurePosixPath(name).suffix or ending == "bin" else f"{name}.{ending}"
        return ShownFile(kind, url, save_as, attachment.absent_because or reason or "It is empty or was not kept.")

    def _url(self, attachment: Attachment) -> str:
        return data_url(attachment.media_type, attachment.data or b"") if id(attachment) in self._embedded else ""


class SiteFiles(EvidenceFiles):
    """For a page of the site, which links to files of their own. They wait in `pending` until they are written."""

    LONGEST_TEXT = 20_000
    EXCERPT = 6000

    def __init__(self) -> None:
        super().__init__(self.LONGEST_TEXT)
        self.pending: dict[str, bytes | str] = {}

    def excerpt(self, text: str) -> Excerpt:
        if len(text) <= self.longest_text:
            return text, ""
        url = self._add(sha256(text.encode()).hexdigest(), "txt", text)
        return head_and_tail(text, self.EXCERPT), url

    def take(self) -> tuple[str, bytes]:
        path, content = self.pending.popitem()
        # Servers seldom state the encoding of a .txt file, and browsers then go by its byte order mark.
        return path, plain(content).encode("utf-8-sig") if isinstance(content, str) else content

    def _url(self, attachment: Attachment) -> str:
        return self._add(attachment.digest, _ending(attachment), attachment.data or b"")

    def _add(self, digest: str, ending: str, content: bytes | str) -> str:
        path = f"files/{digest[:24]}.{ending}"
        self.pending[path] = content
        return FROM_FOLDER.to(path)


def _ending(attachment: Attachment) -> str:
    named = attachment.name.rpartition(".")[2].lower()
    return _ENDINGS.get(attachment.media_type) or (named if named in _HARMLESS else "bin")
