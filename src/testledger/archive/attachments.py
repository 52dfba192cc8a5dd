"""Binary attachments, stored once under the hash of their content."""

import gzip
import zlib
from hashlib import sha256
from io import BytesIO

from testledger.archive import layout


def pack(data: bytes) -> bytes:
    """Images do not shrink, but a gzip header makes git see even an SVG as binary and leave its line ends alone."""
    packed = BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as file:
        file.write(data)
    return packed.getvalue()


def unpack(name: str, packed: bytes) -> bytes:
    try:
        data = gzip.decompress(packed)
    except (OSError, EOFError, zlib.error):
        raise layout.DamagedRun(name, layout.ALTERED) from None
    if layout.attachment_name(sha256(data).hexdigest()) != name:
        raise layout.DamagedRun(name, layout.ALTERED)
    return data
