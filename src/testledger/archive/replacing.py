"""Replacements that records cannot show, since they turn on which tests two parts hold. Each gets a tombstone.

Every rule is a strict order on things that never change, so two machines cannot each bury the other's choice.
"""

from collections import Counter
from itertools import combinations, groupby
from typing import NamedTuple

from testledger.archive import identity, layout
from testledger.archive.identity import all_among
from testledger.archive.records import Note, Record
from testledger.archive.run_files import RunFiles
from testledger.model import Run, Status


def bury_replaced(files: RunFiles) -> None:
    _bury_copies(files)
    rivals = _Rivals(files)
    replaced = list(filter(rivals.is_replaced, rivals.parts))
    while replaced:
        for part in replaced:
            files.draft_tombstone(part.part, layout.REPLACED)
        # Earlier goes that they had replaced must not come back in their place.
        replaced = [part for part in files.current() if part not in rivals.parts]


def is_copy_of(files: RunFiles, record: Record, run: Run) -> bool:
    """Whether the run holds the part's results, however each was masked."""
    try:
        return all_among(identity.outcomes(run), identity.outcomes(files.load(record, "failures")))
    except layout.DamagedRun:
        return False


def _bury_copies(files: RunFiles) -> None:
    """Two machines may each have added the same results, under rules that masked different names."""
    same_facts = groupby(files.current(), key=lambda record: identity.facts_of(record.part))
    for copy, kept in (pair for _, parts in same_facts for pair in combinations(parts, 2)):
        if (
            identity.may_differ_by_masks(copy.part, kept.part)
            and not files.is_buried(copy.part)
            and is_copy_of(files, kept, files.load(copy, "failures"))
        ):
            for note in [note for note in files.notes.values() if note.part == copy.part]:
                files.draft_note(Note(kept.part, note.upload))
            files.draft_tombstone(copy.part, layout.REPLACED)


class _Tests(NamedTuple):
    labels: list[str]
    failures: list[str]
    fullness: tuple[int, int, int, float, str]


class _Rivals:
    """The current parts of a key. Their tables are read only when a rule needs them."""

    def __init__(self, files: RunFiles) -> None:
        self._files = files
        self._loaded: dict[str, _Tests] = {}
        self.parts = files.current()
        self._names_are_masked = any(identity.has_masked_names(record.part) for record in self.parts)

    def is_replaced(self, part: Record) -> bool:
        if part.info.id_from != "flag":
            return self._is_outgrown(part)
        # With neither a label nor tests, only a CI host's next attempt says that a shard ran again.
        return not part.info.shard and bool(part.tests or part.info.attempt) and self._was_run_again(part)

    def _is_outgrown(self, part: Record) -> bool:
        """Of two finished states of one source, the fuller is the run, provided that no test or failure is lost."""
        return any(
            self._tests(other).fullness > self._tests(part).fullness
            and self._has_tests(other, part)
            and self._has_failures(other, part)
            for other in self.parts
            if other is not part and other.slot == part.slot
        )

    def _was_run_again(self, part: Record) -> bool:
        """A shard without a label is known by its tests: some of them if it crashed, else all, masked or not."""
        if not part.crashed and not self._names_are_masked:
            return False  # Its slot says all there is to know.
        alike = [
            other
            for other in self.parts
            if identity.worker_of(other.info) == identity.worker_of(part.info)
            and other.slot != part.slot
            and (part.crashed or _may_have_same_tests(part, other))
            and self._has_tests(other, part)
        ]
        if part.crashed and part.info.start_is_guessed and not part.info.attempt:
            # A cut-off file may have lost its start, and the time at which it was saved is no match for a stated one.
            whole = (other for other in alike if not other.crashed and not other.info.start_is_guessed)
            if any(other.round != part.round and self._has_failures(other, part) for other in whole):
                return True
        rounds = Counter(other.round for other in (*alike, *(same for same in self.parts if same.slot == part.slot)))
        return any(later > part.round and size >= rounds[part.round] for later, size in rounds.items())

    def _has_tests(self, whole: Record, part: Record) -> bool:
        return whole.tests >= part.tests and all_among(self._tests(part).labels, self._tests(whole).labels)

    def _has_failures(self, whole: Record, part: Record) -> bool:
        return all_among(self._tests(part).failures, self._tests(whole).failures)

    def _tests(self, record: Record) -> _Tests:
        if record.part not in self._loaded:
            run = self._files.load(record, "failures")
            reached = sum(test.status is not Status.NOT_RUN for test in run.tests)
            time = sum(test.duration or 0 for test in run.tests)
            fullness = (record.failed, reached, record.tests, time, record.part)
            self._loaded[record.part] = _Tests(identity.labels(run), identity.failure_labels(run), fullness)
        return self._loaded[record.part]


def _may_have_same_tests(part: Record, other: Record) -> bool:
    return not other.crashed and other.tests == part.tests and identity.has_masked_names(part.part + other.part)
