"""Loading attachments: checked by content, and only from where a result file may point."""

import os
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from testledger import limits
from testledger.files import decode
from testledger.intake.discovery import Source
from testledger.intake.tree import real
from testledger.model import Attachment
from testledger.settings.schema import AttachmentSettings

_HEAD_BYTES = 8192
_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "image/jpeg": rb"\xff\xd8\xff[\xc0-\xfe]",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBPVP8",
}
_TEXT, _BINARY = "text/plain", "application/octet-stream"


class Content(NamedTuple):
    kind: str = ""  # An image's media type, _TEXT or _BINARY; empty if the file was not looked at.
    size: int | None = None
    text: str = ""
    data: bytes | None = None
    digest: str = ""
    absent_because: str = ""


class AttachmentLoader:
    def __init__(self, source: Source, settings: AttachmentSettings) -> None:
        self._settings = settings
        self._folder = real(source.path.parent if source.kind == "file" else source.path)
        self._root = source.root
        self._working_folder = real(".")
        self._loaded: dict[str, Content] = {}

    def load(self, attachment: Attachment) -> None:
        path, attachment.path = attachment.path, ""
        attachment.name = attachment.name or PureWindowsPath(path).name or "attachment"
        if attachment.text:
            content = Content(_TEXT, attachment.size or len(attachment.text.encode()), attachment.text)
        elif (data := attachment.data) is not None:
            kind = _kind_of(data[:_HEAD_BYTES])
            content = self._refused(kind, len(data)) or _kept(kind, data)
        elif path:
            content = self._loaded[path] = self._loaded.get(path) or self._from_file(path)
        else:
            missing = "" if attachment.size == 0 else "The results give only its name."
            content = Content(size=attachment.size, absent_because=attachment.absent_because or missing)
        kind, attachment.size, attachment.text, attachment.data, attachment.digest, attachment.absent_because = content
        attachment.media_type = _media_type(kind, attachment.media_type)

    def _from_file(self, stated: str) -> Content:
        if re.match(r"(?i)(?!file:)[a-z][a-z+]+://", stated):
            return Content(absent_because="It is a link, and links are never fetched.")
        try:
            path = next(self._candidates(stated), None)
            if not path:
                return Content(absent_because="The file is not under the input's folder or the working directory.")
            with path.open("rb") as file:
                kind = _kind_of(file.read(_HEAD_BYTES))
            if kind not in _IMAGES and not path.is_relative_to(self._root):
                return Content(absent_because="Only images are taken from outside the input's folder.")
            if kind not in _IMAGES and any(part.startswith(".") for part in self._below_the_results(path)):
                return Content(absent_because="Hidden files, such as .env, are never attached.")
            return self._refused(kind, path.stat().st_size) or _kept(kind, path.read_bytes())
        except OSError, ValueError:
            return Content(absent_because="The file could not be read.")

    def _below_the_results(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self._folder if path.is_relative_to(self._folder) else self._root).parts

    def _candidates(self, stated: str) -> Iterator[Path]:
        """Existing files that it may mean. Copies that travelled with the results come before this machine's own."""
        if stated.lower().startswith("file:"):
            stated = re.sub(r"(?i)^file:/*(?=[a-z]:)|^file:/*(?=/)", "", unquote(stated))
        stated = stated.replace("\\", "/")
        parts = PurePosixPath(stated).parts[-limits.MAX_NESTING :]
        beside = list(dict.fromkeys((self._folder, self._root)))
        # Where the results were written on another machine, or moved, only the end of the path still holds.
        ends = ["/".join(parts[start:]) for start in range(1, len(parts))]
        places = [(base / path, self._root) for path in (stated, *ends[:-1]) for base in beside]
        places += [(base / stated, self._working_folder) for base in (self._folder, self._working_folder)]
        places += [(self._folder / name, self._root) for name in ends[-1:] if ".." not in parts]
        for path, within in places:
            # Judged as text first: on Windows, merely resolving //host/share would call that host.
            looks_inside = Path(os.path.normpath(path)).is_relative_to(within)
            if looks_inside and (found := real(path)).is_relative_to(within) and found.is_file():
                yield found

    def _refused(self, kind: str, size: int) -> Content | None:
        if size > limits.MAX_ATTACHMENT_BYTES:
            reason = f"It is larger than {limits.MAX_ATTACHMENT_BYTES / 1024**2:g} MB, which is the limit."
        elif kind in _IMAGES and not self._settings.images:
            reason = "Images are switched off by the setting attachments.images."
        elif kind == _BINARY and not self._settings.binaries:
            reason = "Binary files cannot be masked, so they are copied only with the setting attachments.binaries."
        else:
            return None
        return Content(kind, size, absent_because=reason)


def _kind_of(head: bytes) -> str:
    """Text is recognised first, so that no text escapes masking behind an image's signature."""
    text = decode(head)
    odd = len(re.findall(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]", text))
    if "\0" not in text and odd <= 2 + len(text) / 8 and not head.startswith(b"%PDF-"):
        return _TEXT
    return next((kind for kind, signature in _IMAGES.items() if re.match(signature, head)), _BINARY)


def _kept(kind: str, data: bytes) -> Content:
    if kind == _TEXT:
        return Content(kind, len(data), text=decode(data))
    return Content(kind, len(data), data=data, digest=sha256(data).hexdigest())


def _media_type(kind: str, stated: str) -> str:
    """The stated type stands only where the content bears it out."""
    stated = stated.partition(";")[0].strip().lower()
    if kind in _IMAGES:
        return kind
    is_text = bool(re.fullmatch(r"text/[\w.+-]+|application/([\w.+-]*(json|xml|yaml)|javascript)", stated))
    if kind == _TEXT:
        return stated if is_text else _TEXT
    if kind == _BINARY and (is_text or not re.fullmatch(r"(?!image/)\w+/[\w.+-]+", stated)):
        return _BINARY
    return stated
