"""A run's failures, grouped by cause."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from testledger.history.model import Cause, KnownLabel, RunRef
from testledger.views.evidence import Evidence
from testledger.views.labels import Label
from testledger.views.links import web_url
from testledger.views.repository import Commit, Repository


class CommitRange(NamedTuple):
    good: Commit | None
    bad: Commit | None
    compare_url: str
    is_one_commit: bool  # The tests also passed on the commit where they failed.


class Known(NamedTuple):
    text: str
    url: str


class Portion(NamedTuple):
    """The failures of one cause that one page lists. The first `detailed` come with their evidence."""

    cause: Cause
    start: int
    stop: int
    detailed: int

    @property
    def test_ids(self) -> list[str]:
        return self.cause.tests[self.start : self.stop]


class CauseCard(NamedTuple):
    cause: Cause
    label: Label
    is_new: bool
    since_url: str
    commits: CommitRange
    known: Known | None
    bug_url: str
    failures: Iterator[Evidence]
    portion: Portion
    not_here: int


def commit_range(good: RunRef | None, bad: RunRef, repository: Repository) -> CommitRange:
    before = good.commit if good else None
    compare_url = repository.compare(before, bad.commit)
    return CommitRange(repository.commit(before), repository.commit(bad.commit), compare_url, before == bad.commit)


def known_issue(label: KnownLabel | None, on: date) -> Known | None:
    if not label:
        return None
    expiry = f"{'expired' if label.expires < on else 'until'} {label.expires}" if label.expires else None
    return Known(" · ".join(filter(None, ["Known issue", label.owner, expiry])), web_url(label.url))


def within(causes: Sequence[Cause], listed: int | None, detailed: int | None) -> list[Portion]:
    """At most so many failures, shared out so that as many causes as possible are seen."""
    sizes = [len(cause.tests) for cause in causes]
    shares = zip(causes, _share_out(sizes, listed), _share_out(sizes, detailed), strict=True)
    return [Portion(cause, 0, stop, min(stop, in_detail)) for cause, stop, in_detail in shares if stop]


def in_pages(causes: Sequence[Cause], size: int) -> list[list[Portion]]:
    """Every failure with its evidence. The first page shows as many causes as it can; later ones hold the rest."""
    pages = [within(causes, size, size)]
    on_first_page = [portion.stop for portion in pages[0]]
    room = 0
    for position, cause in enumerate(causes):
        start = on_first_page[position] if position < len(on_first_page) else 0
        while start < len(cause.tests):
            if not room:
                pages.append([])
                room = size
            taken = min(room, len(cause.tests) - start)
            pages[-1].append(Portion(cause, start, start + taken, taken))
            start, room = start + taken, room - taken
    return pages


def _share_out(sizes: list[int], total: int | None) -> list[int]:
    if total is None or total >= sum(sizes):
        return sizes
    if total <= len(sizes):
        return [1] * total + [0] * (len(sizes) - total)
    shares = [0] * len(sizes)
    for served, position in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[position] = min(sizes[position], total // (len(sizes) - served))
        total -= shares[position]
    return shares
