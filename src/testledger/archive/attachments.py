"""Binary attachments, stored once under the hash of their content."""

import gzip
import zlib
from hashlib import sha256

from testledger.archive import layout

_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\x04\xff"  # No name, time or system, so that every byte of it can be checked.


def pack(data: bytes) -> bytes:
    """Images do not shrink, but a gzip header makes git see even an SVG as binary and leave its line ends alone."""
    return _HEADER + gzip.compress(data, compresslevel=1, mtime=0)[len(_HEADER) :]


def unpack(name: str, packed: bytes) -> bytes:
    try:
        data = gzip.decompress(packed)
    except OSError, EOFError, zlib.error:
        raise layout.DamagedRun(name, layout.ALTERED) from None
    if not packed.startswith(_HEADER) or layout.attachment_name(sha256(data).hexdigest()) != name:
        raise layout.DamagedRun(name, layout.ALTERED)
    return data
