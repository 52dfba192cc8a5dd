"""Keeping the head and tail of an over-long text."""

from testledger.limits import MAX_TEXT_CHARACTERS
from testledger.model.wording import count

_HALF = MAX_TEXT_CHARACTERS // 2 - 1000  # Leaves room for the notice, so a shortened text is never shortened again.
_LONGEST_LINE = 2000


def shortened(text: str) -> str:
    head_end = text.rfind("\n", _HALF - _LONGEST_LINE, _HALF)
    head = text[: head_end if head_end >= 0 else _HALF]
    tail_start = len(text) - _HALF
    tail = text[text.find("\n", tail_start, tail_start + _LONGEST_LINE) + 1 or tail_start :]
    return f"{head}\n[… {count(len(text) - len(head) - len(tail), 'character')} left out …]\n{tail}"


def notice(texts: int) -> str:
    return f"Only the start and end were kept of {count(texts, 'text')} over {MAX_TEXT_CHARACTERS:,} characters long."
