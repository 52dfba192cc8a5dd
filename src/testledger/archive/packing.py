"""The form of a cache entry: compressed, and with a checksum, so that a damaged one reads as absent."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
lazy from compression import zstd

import msgspec
from msgspec import msgpack


def pack(value: object, encode: Callable[[Any], bytes] = msgpack.encode) -> bytes:
    return zstd.compress(encode(value), options={zstd.CompressionParameter.checksum_flag: 1})


def unpack[Value](packed: bytes | None, kind: type[Value], decode: Callable[..., Any] = msgpack.decode) -> Value | None:
    if packed:
        with suppress(zstd.ZstdError, msgspec.DecodeError, UnicodeDecodeError):
            value: Value = decode(zstd.decompress(packed), type=kind)
            return value
    return None
