"""Replacements that records cannot show, since they turn on which tests two parts hold. Each gets a tombstone."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from testledger.archive import identity, layout
from testledger.archive.identity import all_among
from testledger.archive.records import Record
from testledger.archive.run_files import RunFiles
from testledger.model import Status


class _Tests(NamedTuple):
    labels: list[str]
    failures: list[str]
    progress: tuple[int, int, float]


def bury_replaced(files: RunFiles) -> None:
    @cache
    def tests_of(name: str) -> _Tests:
        run = files.load(next(record for record in files.records if record.name == name), "failures")
        failures = identity.failure_labels(run)
        reached = sum(test.status is not Status.NOT_RUN for test in run.tests)
        time = sum(test.duration or 0 for test in run.tests)
        return _Tests(identity.labels(run), failures, (len(failures), reached, time))

    def has_tests(record: Record, part: Record) -> bool:
        return record.tests >= part.tests and all_among(tests_of(part.name).labels, tests_of(record.name).labels)

    def has_failures(record: Record, part: Record) -> bool:
        return all_among(tests_of(part.name).failures, tests_of(record.name).failures)

    def is_outgrown(part: Record) -> bool:
        """Of two finished states of one source, the fuller is the run, provided that no test or failure is lost."""
        return any(
            (tests_of(other.name).progress, other.tests, other.part)
            > (tests_of(part.name).progress, part.tests, part.part)
            and has_tests(other, part)
            and has_failures(other, part)
            for other in current
            if other is not part and other.slot == part.slot
        )

    def was_run_again(part: Record) -> bool:
        """A shard without a label is known by its tests: some of them if it crashed, else all, masked or not."""
        info = part.info
        if not part.tests and not info.attempt:
            return False
        alike = [
            other
            for other in current
            if identity.worker_of(other.info) == identity.worker_of(info)
            and other.slot != part.slot
            and (part.crashed or (other.tests == part.tests and identity.has_masked_names(part.part + other.part)))
            and has_tests(other, part)
        ]
        if part.crashed and info.start_is_guessed and not info.attempt:
            # A cut-off file may have lost its start, and the time at which it was saved is no match for a stated one.
            alike_in_full = (other for other in alike if not other.crashed and not other.info.start_is_guessed)
            if any(has_failures(other, part) for other in alike_in_full):
                return True
        rounds = Counter(other.round for other in (*alike, *(same for same in current if same.slot == part.slot)))
        return any(later > part.round and size >= rounds[part.round] for later, size in rounds.items())

    current = files.current()
    replaced = [
        part
        for part in current
        if (is_outgrown(part) if part.info.id_from != "flag" else not part.info.shard and was_run_again(part))
    ]
    # Earlier goes that they had replaced must not come back in their place.
    before = {record.part for record in current}
    while replaced:
        for part in replaced:
            files.draft_tombstone(part.part, layout.REPLACED)
        replaced = [record for record in files.current() if record.part not in before]
