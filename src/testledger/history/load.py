"""Reading an archive's history without going through all its runs again.

Three kinds of cache travel with the archive. A checkpoint is the state after some number of builds, the log holds
what each build was judged to be, and the index says which checkpoints there are. Each entry carries a key that stands
for the code, the settings and every run up to it, so one that is stale or spoiled is only passed over.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from testledger.archive import Archive, DamagedRun, Listing, RemovedRun, StoredRun
from testledger.archive.packing import pack, unpack
from testledger.history.builds import same_commit
from testledger.history.engine import step
from testledger.history.history import History
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.history.rules import Rules
from testledger.history.state import Ledger
from testledger.history.timeline import Timeline
from testledger.model import MaskedRun
from testledger.model.ids import sorted_results
from testledger.progress import SILENT, Progress
from testledger.settings import Settings

__all__ = ["History", "history_of", "judge_beside"]

_BUILDS_PER_LOG = 16
# A slow job or a re-run changes a build that is no longer the latest. So checkpoints are kept at the last few
# multiples of each of these strides, and going back costs about as much as the change is old.
_CHECKPOINTS = {1: 4, 4: 4, _BUILDS_PER_LOG: 2, 8 * _BUILDS_PER_LOG: 2}
_BUNDLED_BUILDS = 32  # The latest, whose tables a bucket gives in one request a build.
_INDEX = "history-index"
_MOST_COPIES_SOUGHT = 50

Index = dict[str, tuple[int, str]]
"""By the name of a checkpoint: how many builds it has been through, and its key."""
Log = dict[str, msgspec.Raw]
"""Judged builds, by key."""


def history_of(archive: Archive, settings: Settings, progress: Progress = SILENT) -> History:
    while True:
        plans = Timeline(archive.recent(), archive.listing, settings)
        replay = _Replay(archive, plans, settings, progress)
        # If another process prunes a run after it was listed, the next listing is without it.
        with suppress(RemovedRun):
            ledger = replay.state_after(len(plans), save=True)
            break
    if plans and not plans[-1].runs[0].pull_request:  # A pull request's job seldom saves, so each would do it again.
        plans.summarise(archive)
    damaged = [str(DamagedRun(damage.path, damage.problem)) for damage in plans.listing.damaged]
    return History(
        ledger, plans, replay, plans.runs, [*damaged, *replay.problems.values()], settings, plans.listing.runs
    )


def judge_beside(run: MaskedRun, archive: Archive, settings: Settings, progress: Progress = SILENT) -> JudgedRun:
    """Judges a run, stored or not, against the builds before its own. Nothing is written."""
    recent = archive.recent(beside=run.info)
    copies = {each.info.id for each in _copies(run, recent.runs, archive)}

    def with_the_run(listing: Listing) -> Listing:
        others = [each for each in listing.runs if each.info.id not in copies]
        earlier = [each for each in others if _is_before(each, run)]
        later = [each for each in others if not _is_before(each, run)]
        unstored = StoredRun(run.info, "", len(run.tests), run.parts, (), thinned=False, given_id=run.info.id)
        return listing._replace(runs=[*earlier, unstored, *later])

    plans = Timeline(with_the_run(recent), lambda: with_the_run(archive.listing()), settings)
    position = next(at for at in reversed(range(len(plans))) if any(info is run.info for info in plans[at].runs))
    replay = _Replay(archive, plans, settings, progress)
    ledger = replay.state_after(position, save=False)
    for problem in replay.problems.values():
        progress.warn(problem)
    return step(ledger, msgspec.structs.replace(plans[position], runs=[run.info]), [run], replay.rules).all_runs[0]


def _is_before(stored: StoredRun, run: MaskedRun) -> bool:
    """Equal starts go by arrival, and the run has only now arrived."""
    return stored.info.started is None or run.info.started is None or stored.info.started <= run.info.started


def _copies(run: MaskedRun, stored: Sequence[StoredRun], archive: Archive) -> Iterator[StoredRun]:
    """The stored runs that are these very results, under whatever id and labels. They must not be the baseline."""
    info = run.info
    yield from (each for each in stored if each.info.id == info.id)
    for each in reversed(stored[-_MOST_COPIES_SOUGHT:]):
        other = each.info
        is_undated = info.start_is_guessed or other.start_is_guessed
        is_other_commit = info.commit and other.commit and not same_commit(info.commit, other.commit)
        if each.tests != len(run.tests) or is_other_commit or not (is_undated or other.started == info.started):
            continue
        try:
            if sorted_results(archive.load(each, "failures").tests) == sorted_results(run.tests):
                yield each
        except DamagedRun:
            continue
        if other.started != info.started:
            return  # Without dates, only the latest of equal results can be this one.


def _log_name(position: int) -> str:
    return f"history-log-{position // _BUILDS_PER_LOG}"


class _Replay:
    def __init__(self, archive: Archive, plans: Timeline, settings: Settings, progress: Progress) -> None:
        self._archive, self._progress = archive, progress
        self.plans, self._stored, self._key = plans, plans.runs, plans.key
        self.rules = Rules(settings)
        self.problems: dict[str, str] = {}  # By the id of a damaged run.
        self._logs: dict[str, Log] = {}
        self._judged: dict[int, JudgedBuild] = {}

    def state_after(self, builds: int, *, save: bool, from_at_most: int | None = None) -> Ledger:
        index = self._read(_INDEX, Index) or {}
        ledger = self._checkpoint(index, builds if from_at_most is None else from_at_most, needs_log=save)
        if ledger.builds == builds:
            return ledger
        positions = range(ledger.builds, builds)
        for position in self._progress.track(positions, "Reading history"):
            if position == positions.start or position % _BUILDS_PER_LOG == 0:
                self._prefetch(range(position, min(builds, position - position % _BUILDS_PER_LOG + _BUILDS_PER_LOG)))
            plan = self.plans[position]
            loaded = {info.id: self._load(info.id) for info in plan.runs}
            ledger.damaged += [run_id for run_id, run in loaded.items() if run is None]
            self._judged[position] = step(ledger, plan, [run for run in loaded.values() if run is not None], self.rules)
            del loaded  # A run may take hundreds of megabytes, and so may saving the state.
            if save:
                self._save(ledger, builds, index)
        if save:
            self._write(_INDEX, index)
        return ledger

    def __iter__(self) -> Iterator[JudgedBuild]:
        positions = range(len(self.plans))
        self._archive.prefetch_caches(map(_log_name, positions[::_BUILDS_PER_LOG]))
        return map(self.__getitem__, positions)

    def __getitem__(self, position: int) -> JudgedBuild:
        if position not in self._judged:
            if raw := self._log(position).get(self._key(position + 1)):
                self._judged[position] = msgspec.msgpack.decode(raw, type=JudgedBuild)
            else:
                self.state_after(len(self.plans), save=True, from_at_most=position)
        return self._judged[position]

    def _checkpoint(self, index: Index, at_most: int, needs_log: bool) -> Ledger:
        """The furthest state that can be trusted."""
        for name, (builds, key) in sorted(index.items(), key=lambda entry: -entry[1][0]):
            if builds > at_most or self._key(builds) != key:
                continue
            self._archive.prefetch_caches([name, _log_name(builds - 1)])
            # The log that it is part of will be written again, so what comes before it there must be at hand.
            in_same_log = range(builds - builds % _BUILDS_PER_LOG, builds) if needs_log else ()
            if not all(self._key(position + 1) in self._log(position) for position in in_same_log):
                continue
            saved = self._read(name, tuple[str, Ledger])
            # If a run that was damaged can be read now, everything since was judged without it.
            if saved and saved[0] == key and all(self._load(run_id) is None for run_id in saved[1].damaged):
                return saved[1]
        return Ledger(self.plans.default_branch)

    def _save(self, ledger: Ledger, last: int, index: Index) -> None:
        done = ledger.builds
        names = [
            f"history-state-{stride}-{done // stride % kept}"
            for stride, kept in _CHECKPOINTS.items()
            if done % stride == 0 and last - done < stride * kept
        ]
        for name in names:
            self._write(name, (self._key(done), ledger))
            index[name] = (done, self._key(done))
        if done % _BUILDS_PER_LOG == 0 or done == last:
            positions = range(done - 1 - (done - 1) % _BUILDS_PER_LOG, done)
            log = {self._key(at + 1): self._judged.get(at) or self._log(at)[self._key(at + 1)] for at in positions}
            self._write(_log_name(positions.start), log)

    def _log(self, position: int) -> Log:
        if (name := _log_name(position)) not in self._logs:
            self._logs[name] = self._read(name, Log) or {}
        return self._logs[name]

    def _prefetch(self, positions: range) -> None:
        runs = {at: [self._stored[info.id] for info in self.plans[at].runs] for at in positions}
        latest = [at for at in positions if at >= len(self.plans) - _BUNDLED_BUILDS]
        self._archive.prefetch_builds({f"history-tables-{at % _BUNDLED_BUILDS}": runs.pop(at) for at in latest})
        self._archive.prefetch([*older for older in runs.values()])

    def _load(self, run_id: str) -> MaskedRun | None:
        try:
            return self._archive.load(self._stored[run_id], "failures")
        except RemovedRun:
            raise
        except DamagedRun as damage:
            self.problems[run_id] = str(damage)
            return None

    def _read[Value](self, name: str, kind: type[Value]) -> Value | None:
        return unpack(self._archive.read_cache(name), kind)

    def _write(self, name: str, value: object) -> None:
        self._archive.write_cache(name, pack(value))
