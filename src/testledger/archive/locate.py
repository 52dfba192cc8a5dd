"""Finding out whether some results are stored already. They are left out only on evidence that they are."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from testledger.archive import identity, layout
from testledger.archive.layout import EVERY_PART, Record, start_of
from testledger.archive.listing import StoredRun
from testledger.archive.run_files import RunFiles, open_key
from testledger.archive.storage import Store
from testledger.archive.supersede import is_copy_of
from testledger.model import Run, RunInfo
from testledger.model.ids import digest
from testledger.model.run import stream_of

_TIME_TO_COPY_A_FILE = timedelta(minutes=10)


class Located(NamedTuple):
    files: RunFiles  # Those that the run belongs with.
    part: str
    is_known: bool  # Whether that part is stored or has been pruned.


class Locator:
    """Finds where some results are stored, even if they had other labels or their files another time."""

    def __init__(self, store: Store, stored_runs: Callable[[], list[StoredRun]]) -> None:
        self._store = store
        self._stored_runs = stored_runs
        self._is_loose: dict[str, bool] = {}

    def locate(self, run: Run) -> Located:
        may_recur = identity.may_recur(run)
        part = identity.part_of(run, by_file_time=may_recur)
        files = open_key(self._store, identity.key_of(run))
        # Format 1 pruned a whole --run-id with one tombstone, which says nothing of the results that it was for.
        while run.info.id_from == "flag" and EVERY_PART in files.tombstones and not self._predates_archive(run):
            files = open_key(self._store, identity.id_prefix(run.info.id) + digest(files.key, length=12))
        if known := _known_part(files, run, part) or (may_recur and self._same_file(files, run, part)):
            return Located(files, known, True)
        same_facts = self._keys_by_facts[layout.facts_of(part)]
        elsewhere = self._under_other_labels(run, part, sorted(set(same_facts) - {files.key}))
        same_facts.append(files.key)
        return elsewhere or Located(files, part, False)

    def _same_file(self, files: RunFiles, run: Run, part: str) -> str | None:
        """Results that may recur are a new run when their file has another time, unless they look like a copy."""
        if not files.names:
            return None
        info, undated = run.info, identity.part_of(run, by_file_time=False)
        if files.tombstone_of(undated) and self._predates_archive(run):
            return undated
        for record in files.latest_revisions():
            stored = record.info
            apart = abs(start_of(stored) - start_of(info))
            if (stored.attempt, stored.job_id, record.crashed) != (info.attempt, info.job_id, run.crashed is not None):
                continue
            is_soon = apart < _TIME_TO_COPY_A_FILE or bool(info.build)
            if stored.start_is_guessed and is_soon and _has_results_of(files, record, run, part):
                was_stored_undated = record.format == 1 and apart < timedelta(seconds=1)
                if was_stored_undated or self._is_last_added(record):
                    return record.part
        return None

    def _is_last_added(self, record: Record) -> bool:
        def place(info: RunInfo) -> object:
            return stream_of(info, ""), identity.worker_of(info)

        return not any(
            _arrival(other) > _arrival(record) and place(other.info) == place(record.info)
            for run in self._stored_runs()
            for other in run.records
        )

    def _predates_archive(self, run: Run) -> bool:
        """Whether it is as old as the runs that were pruned, which are older than those that were kept."""
        runs = self._stored_runs()
        stream = stream_of(run.info, "")
        kept = [stored for stored in runs if stream_of(stored.info, "") == stream] or runs
        return bool(kept) and start_of(run.info) < min(start_of(stored.info) for stored in kept)

    def _under_other_labels(self, run: Run, part: str, keys: list[str]) -> Located | None:
        """Labels go into a run's key, yet two things change them: a masking rule, and the CI host's variables."""
        info = run.info
        is_masked = identity.has_masked_label(info)
        for key in keys if is_masked else filter(self._has_loose_labels, keys):
            files = open_key(self._store, key)
            for record in files.latest_revisions():
                alike = identity.has_same_facts(part, record.part) and identity.labels_agree(record.info, info)
                if (
                    alike
                    and (record.info.id_from == "flag") == (info.id_from == "flag")
                    and is_copy_of(files, record, run)
                ):
                    return Located(files, record.part, True)
            # A tombstone has no labels to compare, so only a stated start says that it is this run's.
            pruned = not info.start_is_guessed and _known_part(files, run, part)
            if is_masked and pruned and files.tombstone_of(pruned):
                return Located(files, pruned, True)
        if keys and info.id_from != "flag" and not (info.build or identity.is_from_a_host(info)):
            files = open_key(self._store, identity.unlabelled_key(info, part))
            if known := _known_part(files, run, part):
                return Located(files, known, True)
        return None

    @cached_property
    def _keys_by_facts(self) -> defaultdict[str, list[str]]:
        return layout.keys_by_facts(self._store.names("runs"))

    def _has_loose_labels(self, key: str) -> bool:
        if key not in self._is_loose and (records := open_key(self._store, key).records):
            self._is_loose[key] = any(identity.has_loose_labels(record.info) for record in records)
        return self._is_loose.get(key, False)


def _arrival(record: Record) -> tuple[datetime, datetime]:
    return layout.arrival_of(record), start_of(record.info)


def _has_results_of(files: RunFiles, record: Record, run: Run, part: str) -> bool:
    if identity.has_masked_names(record.part + part):
        return record.tests == len(run.tests) and is_copy_of(files, record, run)
    return identity.has_same_names(record.part, part)


def _known_part(files: RunFiles, run: Run, part: str) -> str | None:
    stored = {record.part: record for record in files.latest_revisions()}
    # A damaged first revision can be written again. A higher one stands for text that must not come back.
    records = (damage.path for damage in files.damage() if damage.is_record)
    revised = {layout.part_in(name) for name in records if layout.revision_in(name) > 1}
    if part in stored or part in revised or files.tombstone_of(part):
        return part
    for other in (*stored, *files.tombstones):
        # A tombstone has no names left to compare, and must not let its run back in.
        if identity.may_differ_by_masks(part, other) and (other not in stored or is_copy_of(files, stored[other], run)):
            return other
    return None
