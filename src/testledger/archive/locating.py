"""Finding where some results are stored, also when they came with other labels the first time."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from testledger.archive import identity, layout
from testledger.archive.masks import may_be_equal
from testledger.archive.replacing import is_copy_of
from testledger.archive.run_files import RunFiles
from testledger.archive.saving import open_key
from testledger.archive.stores import Folder
from testledger.model import MASK, Run, RunInfo


class Located(NamedTuple):
    files: RunFiles  # Those that the run belongs with.
    part: str | None  # What it is stored as, if it is.


class Locator:
    """Labels go into a run's key, yet two things change them: a masking rule, and the CI host's variables."""

    def __init__(self, store: Folder) -> None:
        self._store = store
        self._is_loose: dict[str, bool] = {}

    def locate(self, run: Run, part: str) -> Located:
        files = open_key(self._store, identity.key_of(run))
        known = _known_part(files, run, part)
        if known or run.info.id_from == "flag":
            return Located(files, known)
        same_facts = self._keys_by_facts[identity.facts_of(part)]
        elsewhere = self._under_other_labels(run, part, sorted(same_facts - {files.key}))
        same_facts.add(files.key)
        return elsewhere or Located(files, None)

    def _under_other_labels(self, run: Run, part: str, keys: list[str]) -> Located | None:
        info = run.info
        is_masked = _has_masked_label(info)
        for key in keys if is_masked else filter(self._has_loose_labels, keys):
            files = open_key(self._store, key)
            for record in files.latest_revisions():
                alike = identity.has_same_facts(part, record.part) and _labels_agree(record.info, info)
                if alike and is_copy_of(files, record, run):
                    return Located(files, record.part)
            # A tombstone has no labels to compare, so only a stated start says that it is this run's.
            buried = not info.start_is_guessed and _known_part(files, run, part)
            if is_masked and buried and files.is_buried(buried):
                return Located(files, buried)
        if not (info.build or identity.is_from_a_host(info)):
            files = open_key(self._store, identity.unlabelled_key(info, part))
            if known := _known_part(files, run, part):
                return Located(files, known)
        return None

    @cached_property
    def _keys_by_facts(self) -> defaultdict[str, set[str]]:
        keys = defaultdict(set)
        for key, names in layout.by_key(self._store.names("runs")).items():
            for name in names:
                keys[identity.facts_of(layout.part_of(name))].add(key)
        return keys

    def _has_loose_labels(self, key: str) -> bool:
        if key not in self._is_loose and (records := open_key(self._store, key).records):
            self._is_loose[key] = any(has_loose_labels(record.info) for record in records)
        return self._is_loose.get(key, False)


def has_loose_labels(info: RunInfo) -> bool:
    """Whether the same input, added elsewhere or under other rules, would get other labels."""
    return identity.is_from_a_host(info) or _has_masked_label(info)


def _known_part(files: RunFiles, run: Run, part: str) -> str | None:
    stored = {record.part: record for record in files.latest_revisions()}
    # A damaged first revision can be written anew; a higher one stands for text that must not come back.
    records = (damage.path for damage in files.damage() if damage.path.endswith(layout.RECORD))
    revised = {layout.part_of(name) for name in records if layout.revision_of(name) > 1}
    if part in stored or part in revised or files.is_buried(part):
        return part
    for other in (*stored, *files.buried):
        # A tombstone has no names left to compare, and must not let its run back in.
        if identity.may_differ_by_masks(part, other) and (other not in stored or is_copy_of(files, stored[other], run)):
            return other
    return None


def _labels_agree(stored: RunInfo, new: RunInfo) -> bool:
    host_filled_gaps = identity.is_from_a_host(stored) and not identity.is_from_a_host(new)
    pairs = [pair for pair in zip(_labels(stored), _labels(new), strict=True) if pair[1] or not host_filled_gaps]
    pairs += zip(_own_labels(stored), _own_labels(new), strict=True)
    return all(bool(theirs) == bool(ours) and may_be_equal(theirs, ours) for theirs, ours in pairs)


def _has_masked_label(info: RunInfo) -> bool:
    return any(MASK in label for label in (*_labels(info), *_own_labels(info)))


def _labels(info: RunInfo) -> list[str]:
    """Those that a CI host can give."""
    return [str(label or "") for label in (info.branch, info.commit, info.trigger, info.build, info.job, info.attempt)]


def _own_labels(info: RunInfo) -> list[str]:
    stated_id = info.id if info.id_from != "content" else ""
    return [label or "" for label in (stated_id, info.environment, info.kind, info.shard)]
