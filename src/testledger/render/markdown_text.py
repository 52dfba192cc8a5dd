"""Keeping text from results as text in Markdown."""

import re

from testledger.model.text import one_line, plain
from testledger.views.evidence import elided

# An underscore inside a word marks nothing.
_PUNCTUATION = r"[\\`*{}\[\]()<>#+!|~&$]|^[-=]|(?<![^\W_])_|_(?![^\W_])"
_LIST_NUMBER = r"^(\d+)\.(?= |$)"
# Hosts turn mentions, references and bare addresses into links even when escaped; an invisible joiner stops them.
_LINK_LIKE = r"@|#(?=\w)|:(?=//)|www(?=\.)"


def text(value: object) -> str:
    line = re.sub(_LINK_LIKE, "\\g<0>\u2060", one_line(str(value), 400))
    return re.sub(_LIST_NUMBER, r"\1\\.", re.sub(_PUNCTUATION, r"\\\g<0>", line))


def code(value: str) -> str:
    """Not for table cells, where a pipe would end it."""
    line = elided(value, 300)
    ticks = _longer_ticks(line, 1)
    padding = " " if "`" in line else ""
    return f"{ticks}{padding}{line}{padding}{ticks}" if line else ""


def block(value: str) -> str:
    content = plain(value).strip("\n")
    ticks = _longer_ticks(content, 3)
    return f"{ticks}text\n{content}\n{ticks}"


def link(label: str, url: str) -> str:
    """`label` is already Markdown."""
    target = url.replace("\\", "%5C").replace("|", "%7C")
    return f"[{label}](<{target}>)" if url else label


def _longer_ticks(content: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", content))])
