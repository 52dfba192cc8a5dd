"""A drawn screenshot of the shop's checkout page showing an error."""

import struct
import zlib

_WIDTH, _HEIGHT = 640, 360
_PAGE, _BAR, _CARD, _INK, _FAINT, _ALERT, _ALERT_INK = range(7)
_PALETTE = bytes.fromhex("f3f4f6 1f3a5f ffffff 1f2937 d1d5db fde8e8 b42318")
# Three dots by five: an octal digit for each row.
_FONT = (
    "A=25755 C=34443 D=65556 E=74647 F=74644 H=55755 I=72227 K=55655 L=44447 "
    "O=25552 P=65644 R=65655 S=34216 T=72222 U=55557 Y=55222 0=75557 5=74717"
)
_LETTERS = dict(letter.split("=") for letter in _FONT.split())


def error_page():
    rows = [bytearray([_PAGE] * _WIDTH) for _ in range(_HEIGHT)]

    def box(left, top, width, height, colour):
        for row in rows[top : top + height]:
            row[left : left + width] = [colour] * width

    def write(words, left, top, dot, colour):
        for position, letter in enumerate(words):
            for y, digit in enumerate(_LETTERS.get(letter, "")):
                for x in range(3):
                    if int(digit) & (4 >> x):
                        box(left + (position * 4 + x) * dot, top + y * dot, dot, dot, colour)

    box(0, 0, _WIDTH, 48, _BAR)
    write("SHOP", 32, 14, 4, _CARD)
    write("CHECKOUT", 32, 68, 4, _INK)
    box(32, 104, 576, 56, _ALERT)
    box(32, 104, 5, 56, _ALERT_INK)
    write("500  YOUR ORDER FAILED", 56, 122, 4, _ALERT_INK)
    box(32, 176, 576, 156, _CARD)
    for top, words in ((196, "TEAPOT"), (240, "TEA CUPS"), (292, "TOTAL")):
        write(words, 56, top, 3, _INK)
        box(504, top, 80, 15, _FAINT)
    box(56, 274, 528, 1, _FAINT)

    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", _WIDTH, _HEIGHT, 8, 3, 0, 0, 0),
        b"PLTE": _PALETTE,
        b"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows), 9),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
