"""An archive's builds in order, planned from its recent runs where a summary can stand in for the older ones.

The older runs are listed and planned only when one of them is asked for, so a CI job seldom pays for them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from heapq import merge
from typing import overload

from msgspec import Struct

from testledger.archive import Archive, Listing, StoredRun
from testledger.archive.packing import pack, unpack
from testledger.errors import LedgerError
from testledger.files import code_digest
from testledger.history.builds import BuildPlan, Planned, plan_after, plan_builds
from testledger.model import RunInfo
from testledger.model.ids import digest
from testledger.model.run import default_branch_of, run_order
from testledger.settings import Settings

RECENT_BUILDS = 48  # At least so many are left out of the summary, for late jobs and the latest builds' windows.
BUILDS_PER_SUMMARY = 16


class _Summary(Struct):
    rules: str  # A digest of the code and settings that it was made with.
    key: str
    planned: Planned
    samples: list[RunInfo]  # Enough of the older runs to tell the default branch.


class Timeline(Sequence[BuildPlan]):
    """Oldest first."""

    def __init__(self, listing: Listing, whole: Callable[[], Listing], settings: Settings) -> None:
        """`listing` may lack the older runs. `whole` has them too."""
        self._list_whole, self._settings = whole, settings
        if not self._plan(listing):
            self._plan(whole())

    def _plan(self, listing: Listing) -> bool:
        """False if the summary does not fit these runs."""
        settings, infos = self._settings, [run.info for run in listing.runs]
        summary, now = unpack(listing.summary, _Summary), datetime.now(UTC)
        with_samples = merge(summary.samples, infos, key=lambda info: run_order(info, now)) if summary else infos
        self.default_branch = default_branch_of(list(with_samples), settings.default_branch)
        labels = (infos, [run.given_id for run in listing.runs], self.default_branch, settings.branches)
        if not listing.summary:
            self._first, self._plans, self._keys = 0, plan_builds(*labels), [self._first_key()]
        elif summary and summary.rules == self._rules() and (plans := plan_after(summary.planned, *labels)):
            self._first, self._plans, self._keys = len(summary.planned.ids), plans, [summary.key]
        else:
            return False
        self.listing = listing
        self.listed = {run.info.id: run for run in listing.runs}
        for plan in self._plans:
            runs = "\n".join(f"{info.id} {self.listed[info.id].content}" for info in plan.runs)
            facts = f"{self._keys[-1]} {plan.id} {plan.tracked} {plan.by_setting} {plan.is_target} {runs}"
            self._keys.append(sha256(facts.encode()).hexdigest()[:32])
        return True

    def _first_key(self) -> str:
        settings = self._settings
        judging = (settings.time_zone, settings.modules, settings.causes, settings.known_issues)
        return digest(code_digest(), self.default_branch, judging, length=32)

    def _rules(self) -> str:
        return digest(self._first_key(), self._settings.branches)

    def __len__(self) -> int:
        return self._first + len(self._plans)

    @overload
    def __getitem__(self, position: int) -> BuildPlan: ...
    @overload
    def __getitem__(self, position: slice) -> list[BuildPlan]: ...
    def __getitem__(self, position: int | slice) -> BuildPlan | list[BuildPlan]:
        if isinstance(position, slice):
            return [self[at] for at in range(len(self))[position]]
        at = range(len(self))[position]
        return self._plans[at - self._first] if at >= self._first else self._whole[at]

    def key(self, builds: int) -> str:
        """Stands for the code, the settings and every run of the first so many builds."""
        return self._keys[builds - self._first] if builds >= self._first else self._whole.key(builds)

    @cached_property
    def runs(self) -> Mapping[str, StoredRun]:
        """By id, oldest first."""
        return _Runs(self.listed, self._all_runs) if self._first else self.listed

    def summarise(self, archive: Archive) -> None:
        """Let later commands do without the builds that have grown old, if there are enough of them."""
        latest = (len(self) - RECENT_BUILDS) // BUILDS_PER_SUMMARY * BUILDS_PER_SUMMARY
        # The first try fails if, say, one commit has builds on both sides.
        for builds in (latest, latest - BUILDS_PER_SUMMARY):
            if builds <= self._first:
                return
            ids = {info.id for plan in self[:builds] for info in plan.runs}
            older = [run for run in self.runs.values() if run.info.id in ids]
            recent = [run for run in self.runs.values() if run.info.id not in ids]
            summary = pack(_Summary(self._rules(), self.key(builds), Planned.of(self[:builds]), _samples(older)))
            if (
                Timeline(Listing(recent, [], summary), lambda: Listing([], []), self._settings)[builds:]
                == self[builds:]
            ):
                archive.summarise(older, summary)
                return

    @cached_property
    def _whole(self) -> Timeline:
        whole = Timeline(self._list_whole(), self._list_whole, self._settings)
        if len(whole) < self._first or whole.key(self._first) != self.key(self._first):
            raise LedgerError("Another command changed the archive's older runs meanwhile. Run this again.")
        return whole

    def _all_runs(self) -> dict[str, StoredRun]:
        """The whole listing was made later, and may have runs that this timeline lacks."""
        wanted = {info.id for plan in self for info in plan.runs}
        return {run_id: run for run_id, run in self._whole.listed.items() if run_id in wanted} | self.listed


def _samples(runs: Sequence[StoredRun]) -> list[RunInfo]:
    """The first and the last of those that say the same about branches."""
    places = defaultdict(list)
    for place, info in enumerate(run.info for run in runs):
        places[info.default_branch, info.branch, info.target_branch, bool(info.pull_request or info.tag)].append(place)
    return [runs[place].info for place in sorted({*(alike[0], alike[-1]) for alike in places.values()})]


class _Runs(Mapping[str, StoredRun]):
    def __init__(self, recent: dict[str, StoredRun], every: Callable[[], dict[str, StoredRun]]) -> None:
        self._recent, self._list_every = recent, every

    @cached_property
    def _every(self) -> dict[str, StoredRun]:
        return self._list_every()

    def __getitem__(self, run_id: str) -> StoredRun:
        return self._recent.get(run_id) or self._every[run_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._every)

    def __len__(self) -> int:
        return len(self._every)
