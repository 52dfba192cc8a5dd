"""Finding every attachment of a run."""

from collections.abc import Iterable, Iterator

from testledger.model.results import Attachment, Attempt, Step, TestResult
from testledger.model.run import Run


def attachments_of(run: Run) -> Iterator[Attachment]:
    """Those of its tests, their earlier attempts and their steps at any depth."""
    for test in run.tests:
        if test.attachments or test.steps or test.attempts:
            yield from _held_by((test, *test.attempts))


def _held_by(holders: Iterable[TestResult | Attempt | Step]) -> Iterator[Attachment]:
    for holder in holders:
        yield from holder.attachments
        if holder.steps:
            yield from _held_by(holder.steps)
