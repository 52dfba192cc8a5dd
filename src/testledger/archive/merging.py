"""Making one run of the parts that several jobs added."""

from collections.abc import Sequence

from testledger.archive.identity import padded, worker_of
from testledger.archive.records import Record


def in_merging_order(parts: Sequence[Record]) -> list[Record]:
    """The same from run to run, so that tests which share a name keep their numbers."""

    def order(record: Record) -> tuple[str, ...]:
        return (*(padded(label or "") for label in worker_of(record.info)), record.slot, record.round, record.part)

    return sorted(parts, key=order) if len(parts) > 1 else list(parts)
