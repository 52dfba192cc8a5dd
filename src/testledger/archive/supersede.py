"""Reducing a key's files, wherever they came from, to the fewest that say the same and reveal no more.

Records alone show that a later round replaces an earlier one in the same slot. The replacements here turn on which
tests two parts hold, so they are worked out from the tables and saved as marker files. Every rule is a strict order on
things that never change, so two machines cannot each replace the other's choice.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import combinations, groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from testledger.archive import identity, layout, masks, parquet
from testledger.archive.identity import all_among
from testledger.archive.layout import EVERY_PART, RECORD, REPLACED, RETRIED, TABLE, DamagedRun, Record
from testledger.archive.run_files import RunFiles, has_later_round
from testledger.model import MASK, Attempt, MaskedRun, Request, Response, Run, Status, Step, TestResult
from testledger.model.ids import assign_test_ids, digest

type Remask = Callable[[MaskedRun], MaskedRun | None]
"""Applies today's rules to a stored run. None if they change nothing."""


def compact(files: RunFiles, remask: Remask | None = None) -> set[str]:
    """Stage whatever is needed, and return the names that are then worth keeping."""
    if damage := files.damage():
        raise DamagedRun(*damage[0])
    stored = len(files.records)
    for part in {record.part for record in files.records} - {record.part for record in files.latest_revisions()}:
        if not files.tombstone_of(part):
            files.stage_tombstone(part, layout.PRUNED)  # Finishes a `prune` that was interrupted.
    for record in files.latest_revisions() if stored > 1 else ():
        _ignore_damaged_copies(files, record)
    for record in files.latest_revisions():
        _join(files, record, [other for other in files.records if other.part == record.part])
    _join_copies(files)
    mark_replaced(files)
    inherit_masks(files, remask)
    kept = files.kept()
    for part in {record.part for record in files.latest_revisions()} - {record.part for record in kept}:
        files.stage_tombstone(part, REPLACED)
    if EVERY_PART in files.tombstones:
        return {files.tombstones[EVERY_PART]}
    if stored > len(kept):
        for record in kept:  # Nothing is given up for a file that turns out to be damaged.
            parquet.check(files.read(record.name + TABLE), record.name)
    notes = masks.distinct_notes(note for note in files.notes.values() if not files.tombstone_of(note.part))
    return {
        *(record.name + suffix for record in kept for suffix in (RECORD, TABLE)),
        *map(files.stage_note, notes),
        *filter(None, map(files.tombstone_of, files.tombstones)),
        *files.retried.values(),
    }


def _ignore_damaged_copies(files: RunFiles, latest: Record) -> None:
    """Two machines that added the same results hold records that differ only in their arrival. Either will do."""
    copies = [record for record in files.records if (record.part, record.results) == (latest.part, latest.results)]
    for record in copies if len(copies) > 1 else ():
        try:
            parquet.check(files.read(record.name + TABLE), record.name)
        except DamagedRun:
            if sum(other in files.records for other in copies) > 1:
                files.records.remove(record)


def mark_replaced(files: RunFiles) -> None:
    parts = files.latest_revisions()
    candidates = _Candidates(files)
    if parts and parts[0].info.id_from == "flag":
        by_worker = defaultdict(list)
        for part in parts:
            by_worker[identity.worker_of(part.info)].append(part)
        retried = [part for same in by_worker.values() for part in same if candidates.was_retried(part, same)]
        files.retried.clear()  # A look-alike part that arrives late makes an earlier one count again.
        for part in retried:
            files.stage_tombstone(part.part, RETRIED)
        return
    current = files.current()
    states = [part for part in current if identity.is_revisable(part.info)]
    replaced = [part for part in states if candidates.is_outgrown(part, states)]
    while replaced:
        for part in replaced:
            files.stage_tombstone(part.part, REPLACED)
        # The earlier states that they had replaced must not come back in their place.
        replaced = [part for part in files.current() if part not in current]


class _Tests(NamedTuple):
    labels: list[str]  # Of real tests, so without load errors.
    failures: list[str]
    fullness: tuple[int, int, int, float, str]


class _Candidates:
    """Compares the parts of a key. Their tables are read only when a rule needs them."""

    def __init__(self, files: RunFiles) -> None:
        self._files = files
        self._loaded: dict[str, _Tests] = {}

    def is_outgrown(self, part: Record, states: Iterable[Record]) -> bool:
        """Of two finished states of one source, the fuller is the run, provided that no test or failure is lost."""
        return any(
            self._tests(other).fullness > self._tests(part).fullness
            and (other.failed or not part.failed)
            and self._has_tests(other, part)
            and self._has_failures(other, part)
            for other in states
            if other is not part
        )

    def was_retried(self, part: Record, same_worker: list[Record]) -> bool:
        """Whether a later attempt with other tests takes the part's place."""
        alike = [other for other in same_worker if other.slot != part.slot and self._does_same_work(other, part)]
        if not alike:
            return False
        if _may_be_cut_off(part) and any(
            not (other.crashed or other.info.start_is_guessed)
            and other.round != part.round
            and self._has_failures(other, part)
            for other in alike
        ):
            return True
        in_slot = [other for other in same_worker if other.slot == part.slot]
        return has_later_round(part, Counter(other.round for other in (*alike, *in_slot)))

    def _does_same_work(self, other: Record, part: Record) -> bool:
        info = part.info
        if info.shard:
            # A label may be reused for other tests, and a failure that was not run again still stands.
            ours, theirs = self._tests(part).labels, self._tests(other).labels
            is_related = not ours or not set(ours).isdisjoint(theirs) or all_among(ours, theirs)
            return is_related and self._has_failures(other, part)
        if part.crashed or part.incomplete:
            # With neither a label nor tests, only a CI host's next attempt says that a shard ran again.
            return bool(info.attempt or info.job_id or self._tests(part).labels) and self._has_tests(other, part)
        # The same tests have different slots only if they were masked differently, or stored in different formats.
        may_be_same = other.format != part.format or identity.has_masked_names(part.part + other.part)
        return may_be_same and not other.crashed and other.tests == part.tests and self._has_tests(other, part)

    def _has_tests(self, whole: Record, part: Record) -> bool:
        return all_among(self._tests(part).labels, self._tests(whole).labels)

    def _has_failures(self, whole: Record, part: Record) -> bool:
        """A later attempt must have run each test that failed. A state of a source must also show it as failed."""
        theirs = self._tests(whole)
        is_attempt = part.info.id_from == "flag" and not _may_be_cut_off(part)
        return all_among(self._tests(part).failures, theirs.labels if is_attempt else theirs.failures)

    def _tests(self, record: Record) -> _Tests:
        if record.part not in self._loaded:
            tests = self._files.load(record, "failures").tests
            reached = sum(test.status is not Status.NOT_RUN for test in tests)
            fullness = (record.failed, reached, record.tests, sum(test.duration or 0 for test in tests), record.part)
            if record.info.id_from == "flag":
                tests = [test for test in tests if not test.load_error]
            self._loaded[record.part] = _Tests(identity.labels(tests), identity.failure_labels(tests), fullness)
        return self._loaded[record.part]


def _may_be_cut_off(part: Record) -> bool:
    """A cut-off file may have lost its start, and the time at which it was saved cannot be compared with one."""
    return part.crashed and part.info.start_is_guessed and not (part.info.attempt or part.info.job_id)


def is_copy_of(files: RunFiles, record: Record, run: Run) -> bool:
    """Whether the run holds the part's results, however each was masked."""
    try:
        return all_among(identity.outcomes(run), identity.outcomes(files.load(record, "failures")))
    except DamagedRun:
        return False


def _join_copies(files: RunFiles) -> None:
    """Two machines may each hold the same results, under rules that masked different names."""
    for _, same_facts in groupby(files.latest_revisions(), key=lambda record: layout.facts_of(record.part)):
        for pair in combinations(same_facts, 2):
            copy, kept = sorted(pair, key=lambda record: (identity.has_masked_names(record.part), record.masked))
            if identity.has_masked_names(kept.part) and is_copy_of(files, kept, files.load(copy, "failures")):
                files.forget(copy.part, successor=kept.part)
                _join(files, kept, [kept, copy])
                return _join_copies(files)
    return None


def _join(files: RunFiles, latest: Record, copies: list[Record]) -> None:
    """Copies that were stripped or masked apart from each other get a revision that removes what any of them did."""
    if len(copies) == 1:
        return
    joined = replace(latest, remasks=_all_remasks(copies), thinned=any(record.thinned for record in copies))
    others = [other for other in copies if other.part != latest.part or not set(other.remasks) <= set(latest.remasks)]
    if joined == latest and not others:
        return
    shape = strip_logs if joined.thinned else lambda run: run
    before = run = shape(files.load(latest))
    for other in sorted(others, key=lambda record: record.name):
        theirs = shape(files.load(other))
        run = replace(masks.hide_as_both(run, theirs), masked=max(run.masked, theirs.masked))
    assign_test_ids(run.tests)
    if joined != latest:
        revise(files, joined, run)
    elif run != before:
        revise(files, with_new_mark(latest, run), run)


def inherit_masks(files: RunFiles, remask: Remask | None = None) -> None:
    """What `remask` removed from a part must not come back with the part that replaces it."""
    current = files.current()
    parts = {record.part for record in current}
    remasked = [record for record in files.records if record.remasks and record.part not in parts]
    for replacement in current if remasked else ():
        superseded = [
            record
            for record in remasked
            if not set(record.remasks) <= set(replacement.remasks)
            and (
                record.slot == replacement.slot
                or identity.worker_of(record.info) == identity.worker_of(replacement.info)
            )
        ]
        if not superseded:
            continue
        before = files.load(replacement)
        values = {value for record in superseded for value in _values_hidden(files, record, before)}
        run = masks.without_values(before, sorted(values, key=lambda value: (-len(value), value)))
        run.info.id = replacement.info.id
        assign_test_ids(run.tests)
        run = (remask and remask(MaskedRun(run))) or run
        if run != before:
            revise(files, replace(replacement, remasks=_all_remasks([replacement, *superseded])), run)


def _values_hidden(files: RunFiles, remasked: Record, replacement: Run) -> set[str]:
    values: set[str] = set()
    with suppress(DamagedRun):
        masked = files.load(remasked)
        values |= masks.values_hidden(masked, replacement)
        for earlier in files.records:
            if earlier.part == remasked.part and earlier.revision < remasked.revision:
                values |= masks.values_hidden(masked, files.load(earlier))
    return values


def revise(files: RunFiles, record: Record, run: Run) -> None:
    """Stage a new revision. If masking has changed the tests' names, the part is named anew after the masked ones.

    A short secret could otherwise be found by trying each value until the digest in the old name matches.
    """
    part = identity.renamed(record.part, run)
    if part != record.part or (record.remasks and MASK in "".join(identity.worker_of(run.info))):
        if part != record.part:
            files.forget(record.part, successor=part)
        record = replace(
            record, part=part, slot=identity.slot_of(run, part), round=identity.round_without_names(record)
        )
    files.stage_part(record, run)


def with_new_mark(record: Record, run: Run) -> Record:
    """Two machines with the same rules draw the same mark.

    It depends on where the masks are and not on the text, which may still hold a secret that a later rule finds.
    """
    content = msgspec.json.encode(replace(run, uploads=(), masked=0, info=replace(run.info, added=None)))
    mark = digest(list(map(len, content.split(MASK.encode()))), record.revision, length=6)
    return replace(record, remasks=tuple(sorted({*record.remasks, mark})))


def _all_remasks(records: list[Record]) -> tuple[str, ...]:
    return tuple(sorted({mark for record in records for mark in record.remasks}))


def strip_logs(run: Run) -> Run:
    """Statuses, messages, traces, steps and checks stay, so the run is judged as before."""
    return replace(run, output="", tests=list(map(_stripped, run.tests)))


def _stripped[Holder: (TestResult, Attempt, Step)](holder: Holder) -> Holder:
    stripped = replace(holder, output="", attachments=(), steps=tuple(map(_stripped, holder.steps)))
    if not isinstance(stripped, Attempt):
        stripped.request, stripped.response = _bare(stripped.request), _bare(stripped.response)
    if isinstance(stripped, TestResult):
        stripped.error_output, stripped.attempts = "", tuple(map(_stripped, stripped.attempts))
    return stripped


def _bare[Message: (Request, Response)](message: Message | None) -> Message | None:
    return message and replace(message, headers=None, body=None)
