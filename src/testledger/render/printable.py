"""Keeping control characters out of everything that is rendered, whichever field brought them."""

import re

from testledger.model.text import plain

_ORDINARY = bytes(range(0x20, 0x7F)) + b"\t\n\r"
# Stops at markup, which an unfinished escape sequence would otherwise swallow.
_FROM_UNUSUAL = re.compile(r'[^ -~\t\n\r][^<>"&\n\r]*')


def printable(rendered: str) -> bytes:
    """Whole pages pass through here, so only their few unusual characters are looked at unless one must go."""
    content = rendered.encode()
    unusual = content.translate(None, _ORDINARY).decode()
    if plain(unusual) == unusual:
        return content
    return _FROM_UNUSUAL.sub(lambda found: plain(found[0]), rendered).encode()
