"""Loading attachments: checked by content, and only from where a result file may point."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple
lazy from mimetypes import MimeTypes
lazy from urllib.parse import unquote

from testledger import limits
from testledger.files import decode
from testledger.intake import names
from testledger.intake.discovery import Source
from testledger.intake.folders import list_folder, real
from testledger.model import Attachment
from testledger.settings.schema import AttachmentSettings

_HEAD_BYTES = 8192
_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "image/jpeg": rb"\xff\xd8\xff[\xc0-\xfe]",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBPVP8",
}
# Images that no page shows. They are kept only as binaries, and only if images are kept too.
_OTHER_IMAGE = rb"(?s)BM.{4}\0\0\0\0|II\*\0|MM\0\*|....ftyp(?:avif|heic)"
# The beginnings of PNG, JPEG, GIF and WebP in base64.
_BASE64_IMAGE = r"\s*+(?:data:image/[\w.+-]+;base64,)?((?:iVBORw0KGg|/9j/|R0lGOD|UklGR)[\w+/=\s]++)"
_INLINE_IMAGE = r"data:image/(?!svg)[\w.+-]+;base64,[\w+/=%]+(?:\r?\n[\w+/=]{60,})*"
_IMAGE_LEFT_OUT = "Screenshots cannot be masked, so they are kept only with --images or attachments.images = true."
_TEXT, _BINARY = "text/plain", "application/octet-stream"


class _Loaded(NamedTuple):
    kind: str = ""  # An image's media type, _TEXT or _BINARY; empty if the file was not looked at.
    size: int | None = None
    text: str = ""
    data: bytes | None = None
    digest: str = ""
    absent_because: str = ""


class AttachmentLoader:
    """Loads the attachments of one source."""

    def __init__(self, source: Source, settings: AttachmentSettings) -> None:
        self.left_out_images = False
        self._settings = settings
        self._folder = real(source.path if source.folder_reader else source.path.parent)
        self._root = source.root
        self._working_folder = real(".")
        self._loaded: dict[str, _Loaded] = {}
        self._holds_source_code = cache(lambda folder: list_folder(folder, folder).is_source_code)

    def load(self, attachment: Attachment) -> None:
        path, attachment.path = attachment.path, ""
        attachment.name = attachment.name or PureWindowsPath(path).name or "attachment"
        if attachment.text:
            content = _Loaded(_TEXT, attachment.size or len(attachment.text.encode()), attachment.text)
        elif (data := attachment.data) is not None:
            content = self._from_bytes(data)
        elif path:
            content = self._loaded[path] = self._loaded.get(path) or self._from_file(path)
        else:
            missing = "" if attachment.size == 0 else "The results give only its name."
            content = _Loaded(size=attachment.size, absent_because=attachment.absent_because or missing)
        if content.text:
            content = self._with_inline_images_checked(content)
        kind, attachment.size, attachment.text, attachment.data, attachment.digest, attachment.absent_because = content
        attachment.media_type = _media_type(kind, attachment.media_type)
        if kind == _BINARY and attachment.data:
            _complete_type_and_suffix(attachment, PureWindowsPath(path).suffix)

    def _from_bytes(self, data: bytes) -> _Loaded:
        return self._refused(data[:_HEAD_BYTES], len(data)) or _kept(data)

    def _with_inline_images_checked(self, content: _Loaded) -> _Loaded:
        """Some runners attach a screenshot as base64 text, or inside a piece of HTML."""
        if found := re.fullmatch(_BASE64_IMAGE, content.text):
            with suppress(ValueError):
                if (image := self._from_bytes(b64decode(found[1]))).kind in _IMAGES:
                    return image
        if self._settings.images:
            return content
        text, removed = re.subn(_INLINE_IMAGE, "[image left out]", content.text)
        self.left_out_images |= bool(removed)
        return content._replace(text=text)

    def _from_file(self, stated: str) -> _Loaded:
        if re.match(r"(?i)(?!file:)[a-z][a-z+]+://", stated):
            return _Loaded(absent_because="It is a link, and links are never fetched.")
        try:
            path, is_with_the_results = next(self._candidates(stated), (None, False))
            if not path:
                return _Loaded(absent_because="The file was not found among the results' files.")
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            kind = _kind_of(head)
            if kind not in _IMAGES and not is_with_the_results:
                return _Loaded(absent_because="Only images are taken from outside the results' own folder.")
            if kind not in _IMAGES and any(part.startswith(".") for part in self._below_the_results(path)):
                return _Loaded(absent_because="Hidden files, such as .env, are never attached.")
            return self._refused(head, path.stat().st_size) or _kept(path.read_bytes())
        except OSError, ValueError:
            return _Loaded(absent_because="The file could not be read.")

    def _below_the_results(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self._folder if path.is_relative_to(self._folder) else self._root).parts

    def _candidates(self, stated: str) -> Iterator[tuple[Path, bool]]:
        """Existing files that the path may mean, each with whether it is one of the results' own files."""
        if stated.lower().startswith("file:"):
            stated = re.sub(r"(?i)^file:/*(?=[a-z]:)|^file:/*(?=/)", "", unquote(stated))
        stated = stated.replace("\\", "/")
        parts = PurePosixPath(stated).parts[-limits.MAX_NESTING :]
        beside = list(dict.fromkeys((self._folder, self._root)))
        # Where the results were written on another machine, or moved, only the end of the path still holds.
        ends = ["/".join(parts[start:]) for start in range(1, len(parts))]
        ends = [end for end in ends if ".." not in end.split("/")]
        places = [(base / stated, self._root, True) for base in beside]
        places += [
            (base / end, base, not self._is_checkout(base))
            for end in ends[:-1]
            for base in beside
            if self._may_hold(base, end)
        ]
        places += [(base / stated, self._working_folder, False) for base in (self._folder, self._working_folder)]
        if ".." not in parts and not self._holds_source_code(self._folder):
            places += [(self._folder / name, self._folder, not self._is_checkout(self._folder)) for name in ends[-1:]]
        for path, within, is_own in places:
            # Judged as text first: on Windows, merely resolving //host/share would call that host.
            looks_inside = Path(os.path.normpath(path)).is_relative_to(within)
            if looks_inside and (found := real(path)).is_relative_to(within) and found.is_file():
                yield found, is_own

    def _may_hold(self, base: Path, end: str) -> bool:
        """In a checkout, an ending could match any source file, so it must lead through a runner's output folder."""
        return not self._is_checkout(base) or names.suggests_attachments(end.rpartition("/")[0])

    def _is_checkout(self, folder: Path) -> bool:
        return self._working_folder.is_relative_to(folder) or self._holds_source_code(folder)

    def _refused(self, head: bytes, size: int) -> _Loaded | None:
        kind = _kind_of(head)
        is_image = kind in _IMAGES or (kind == _BINARY and re.match(_OTHER_IMAGE, head))
        if size > limits.MAX_ATTACHMENT_BYTES:
            reason = f"It is larger than {limits.MAX_ATTACHMENT_BYTES / 1024**2:g} MB, which is the limit."
        elif is_image and not self._settings.images:
            reason, self.left_out_images = _IMAGE_LEFT_OUT, True
        elif kind == _BINARY and not self._settings.binaries:
            reason = "Binary files cannot be masked, so they are copied only with the setting attachments.binaries."
        else:
            return None
        return _Loaded(kind, size, absent_because=reason)


def _kind_of(head: bytes) -> str:
    """Text is recognised first, so that no text escapes masking behind an image's signature."""
    text = decode(head)
    odd = len(re.findall(r"[\x01-\x06\x0e-\x1a\x1c-\x1f\ufffd]", text))
    if "\0" not in text and odd <= 2 + len(text) / 8 and not head.startswith(b"%PDF-"):
        return _TEXT
    return next((kind for kind, signature in _IMAGES.items() if re.match(signature, head)), _BINARY)


def _kept(data: bytes) -> _Loaded:
    kind = _kind_of(data[:_HEAD_BYTES])
    if kind == _TEXT:
        return _Loaded(kind, len(data), text=decode(data))
    return _Loaded(kind, len(data), data=data, digest=sha256(data).hexdigest())


def _complete_type_and_suffix(binary: Attachment, suffix_of_path: str) -> None:
    """So that a download opens in the right program. Python's own table gives the same answer on every machine."""
    table = _media_types()
    if not PureWindowsPath(binary.name).suffix:
        stated = None if binary.media_type == _BINARY else table.guess_extension(binary.media_type)
        binary.name += suffix_of_path or stated or ""
    if binary.media_type == _BINARY:
        binary.media_type = _media_type(_BINARY, table.guess_file_type(binary.name)[0] or "")


@cache
def _media_types() -> MimeTypes:
    return MimeTypes()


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
