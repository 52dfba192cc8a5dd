"""Reading text and writing whole files, the same way in every stage."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from w3lib.encoding import html_to_unicode

_XML_DECLARATION = rb"<\?xml[^>]*\sencoding"


def decode(content: bytes) -> str:
    return encoding_and_text(content)[1]


def encoding_and_text(content: bytes) -> tuple[str, str]:
    """UTF-8, unless a byte order mark or an XML declaration says otherwise. An invalid byte becomes U+FFFD."""
    return html_to_unicode(None if re.match(_XML_DECLARATION, content) else "text/plain; charset=utf-8", content)


def write_atomically(path: Path, chunks: Iterable[bytes], *, durable: bool = False) -> None:
    """Readers see the old file or the whole new one. A `durable` file also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.writelines(chunks)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary)):
            error.filename = str(path)  # The temporary file's name means nothing to the user.
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@cache
def code_digest() -> str:
    """For caches to depend on: an install from git changes the code without changing the version."""
    return sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))).hexdigest()
