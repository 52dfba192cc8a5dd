"""Everything that history concludes from an archive's runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING

from testledger.errors import LedgerError
from testledger.history.bugs import bugs_of
from testledger.history.headline import headline_of
from testledger.history.health import health_of
from testledger.history.model import Bug, Headline, JudgedRun, StreamHealth
from testledger.history.state import WINDOW, Ledger
from testledger.model import Stream

if TYPE_CHECKING:
    from testledger.archive import StoredRun

DEFAULT_PERIOD = timedelta(days=7)


class History:
    def __init__(self, ledger: Ledger, stored: dict[str, StoredRun], damaged: list[str], zone: tzinfo) -> None:
        self.runs = ledger.runs
        self.default_branch = ledger.default_branch
        self.stored = stored
        self.damaged = damaged
        self._ledger = ledger
        self._zone = zone
        self._by_id = {run.info.id: run for run in self.runs}
        self._by_stream: dict[Stream, list[JudgedRun]] = defaultdict(list)
        for run in self.runs:
            self._by_stream[run.stream].append(run)
        self.streams = [*sorted(ledger.streams), *sorted(ledger.branches)]

    def run(self, run_id: str) -> JudgedRun:
        if run_id not in self._by_id:
            raise LedgerError(f"Run {run_id} is damaged or not in the archive. `testledger verify` tells which.")
        return self._by_id[run_id]

    @cached_property
    def bugs(self) -> list[Bug]:
        """Newest first, by the start of their latest spell."""
        bugs = [bug for state in self._ledger.streams.values() for bug in bugs_of(state)]
        return sorted(bugs, key=lambda bug: (bug.first_bad.started, len(bug.tests), bug.id), reverse=True)

    def health(self, stream: Stream, versions: Mapping[str, str] | None = None) -> StreamHealth:
        """`versions` are the tests' present ones, by id: a result for any other is stale."""
        window = self._by_stream[stream][-WINDOW:]
        state = self._ledger.streams.get(stream)
        return health_of(state, window, versions or {}) if state else StreamHealth(stream, window, [], [], [], [])

    def headline(
        self, streams: Sequence[Stream], start: datetime | None = None, end: datetime | None = None
    ) -> Headline:
        runs = [run for stream in streams for run in self._by_stream[stream]]
        end = end or max((run.ref.started for run in runs), default=start or datetime.fromtimestamp(0, UTC))
        chosen = set(streams)
        bugs = [bug for bug in self.bugs if bug.stream in chosen]
        return headline_of(runs, bugs, self._ledger.flaky_counts, start or end - DEFAULT_PERIOD, end, self._zone)
