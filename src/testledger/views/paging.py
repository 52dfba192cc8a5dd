"""Long lists in pages that are counted from the oldest item, so that a new item changes only the first page."""

from collections.abc import Sequence
from typing import NamedTuple


class Page[Item](NamedTuple):
    name: str  # Without its ending.
    entries: list[Item]  # Newest first.
    newer: str
    older: str


def from_the_oldest[Item](items: Sequence[Item], name: str, size: int) -> list[Page[Item]]:
    """The newest page comes first. It holds between one and two pages' worth, so it is never nearly empty."""
    closed = max(len(items) // size - 1, 0)
    names = [*(f"{name}-{number + 1}" for number in range(closed)), name]
    pages = [
        Page(
            name=names[number],
            entries=list(items[number * size : (number + 1) * size if number < closed else None])[::-1],
            newer=f"{names[number + 1]}.html" if number < closed else "",
            older=f"{names[number - 1]}.html" if number else "",
        )
        for number in range(closed + 1)
    ]
    return pages[::-1]
