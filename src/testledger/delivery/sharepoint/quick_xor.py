"""QuickXorHash, the one checksum that SharePoint reports for every file."""

from base64 import b64encode

_BITS = 160
_SHIFT = 11


def quick_xor_hash(content: bytes) -> str:
    # Bytes 160 apart land on the same bits, so rows of 160 are folded into one first.
    row = 0
    for start in range(0, len(content), _BITS):
        row ^= int.from_bytes(content[start : start + _BITS], "little")
    spread = 0
    for position, byte in enumerate(row.to_bytes(_BITS, "little")):
        spread ^= byte << (position * _SHIFT % _BITS)
    wrapped = (spread ^ (spread >> _BITS)) % (1 << _BITS)
    return b64encode((wrapped ^ (len(content) << (_BITS - 64))).to_bytes(_BITS // 8, "little")).decode()
