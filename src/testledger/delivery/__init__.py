"""Sending reports and messages to other services, and the contract that each of them meets.

To add a target, write a module with a class that extends `Target`, add its table to `settings/delivery.py`, and
make one in the `api` function that sends. Use `delivery.http` for requests, so that it retries as the others do.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from testledger.errors import LedgerError, RemoteError
lazy from testledger.history.model import JudgedRun


class Receipt(NamedTuple):
    """Where something was sent, in words that are safe to print and to store."""

    place: str
    url: str | None = None  # Where people can see it. None in a dry run, and where the service gives no link.


class Target[Item](Protocol):
    """A service that is sent items of one kind. Making one needs no credential and no network.

    A fault in the set-up raises LedgerError, and a failure of the service RemoteError. No message holds a credential.
    """

    def preview(self, item: Item) -> Receipt:
        """Say what `send` would do, without a credential or the network."""

    def open(self) -> None:
        """Find the credential, so that a missing one is reported even when there turns out to be nothing to send."""
        return

    def send(self, item: Item) -> Receipt | None:
        """Send the item and say so. Returns None, after saying why, if there was a good reason not to send it."""

    def close(self) -> None:
        """Release what `open` and `send` took."""
        return


class ReportFile(NamedTuple):
    """A standalone page: the report of a run, or else the digest of a period such as "7d"."""

    content: bytes
    run: JudgedRun | None = None
    period: str = ""


class ReportTarget(Target[ReportFile], Protocol):
    """A service that keeps reports. The archive notes which runs each one has."""

    name: str  # Stored as `Upload.target`.
    only_failures: bool


@contextmanager
def sender[Item](target: Target[Item], *, dry_run: bool) -> Iterator[Callable[[Item], Receipt | None]]:
    """Gives the function that sends one item or, in a dry run, previews it."""
    try:
        if not dry_run:
            target.open()
        yield target.preview if dry_run else target.send
    finally:
        target.close()


def deliver[Item](
    deliveries: Iterable[tuple[Target[Item], Item]], *, dry_run: bool = False, receipts: list[Receipt] | None = None
) -> list[Receipt]:
    """Send each item to its target. A failure does not stop the others: all are raised together at the end.

    A caller that must know what was sent even then passes the list of `receipts` to fill.
    """
    receipts, failures = [] if receipts is None else receipts, []
    for target, item in deliveries:
        try:
            with sender(target, dry_run=dry_run) as send:
                if receipt := send(item):
                    receipts.append(receipt)
        except LedgerError as failure:
            failures.append(failure)
    if failures:
        kind = RemoteError if any(isinstance(failure, RemoteError) for failure in failures) else LedgerError
        raise kind("\n".join(dict.fromkeys(map(str, failures))))
    return receipts
