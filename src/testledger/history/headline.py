"""Better or worse, where, since when: a period against the one before it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from statistics import median
from typing import Literal, NamedTuple

from msgspec import Struct

from testledger.history.model import Bug, JudgedRun, RunBug
from testledger.model import Stream, Totals, Verdict
from testledger.model.wording import count, day, listed, percent


class Figures(Struct, gc=False):
    """A period's figures. None is unknown, not zero."""

    runs: int
    pass_rate: float | None
    open_bugs: int | None
    flaky_tests: int | None
    duration: float | None  # Of a usual complete run, summed over the streams.
    suite_size: int | None


class Headline(Struct, gc=False):
    trend: Literal["worse", "better", "steady", "unknown"]
    failing: bool  # Whether anything fails or has crashed right now.
    text: str  # "Worse since 9 Dec: checkout, 8 tests, one cause"
    reason: str
    bug_id: str | None  # The bug behind it, if one is.
    start: datetime
    end: datetime
    now: Figures
    before: Figures  # The period of equal length before `start`.


class _Finding(NamedTuple):
    trend: Literal["worse", "better", "steady", "unknown"]
    text: str
    reason: str
    bug_id: str | None = None


def headline_of(
    runs: Sequence[JudgedRun],
    bugs: Sequence[Bug],
    flaky_counts: Mapping[str, int],
    start: datetime,
    end: datetime,
    zone: tzinfo,
) -> Headline:
    """The period includes its end but not its start."""
    so_far = _by_stream(runs, end)
    before_start = _by_stream(runs, start)
    length = end - start
    # A stream that did not run in this period is in neither's sums, or its pause would look like a smaller suite.
    active = {
        stream[0].stream for stream in so_far if any(run.is_complete and run.ref.started > start for run in stream)
    }
    now = _figures(so_far, active, bugs, flaky_counts, start, end)
    before = _figures(before_start, active, bugs, flaky_counts, start - length, start)
    period = _Period(so_far, before_start, {bug.id: bug for bug in bugs}, start, end, zone)
    finding = period.finding() if now.runs else period.idle()
    reason = finding.reason
    partial = [stream[-1] for stream in so_far if stream[-1].partial and stream[-1].causes]
    if partial:
        # The pass rate leaves such runs out, so here it would contradict the headline.
        reason += f" Run {partial[0].ref.label} got through only {count(partial[0].totals.total, 'test')}."
    elif now.pass_rate is not None and before.pass_rate is not None:
        reason += f" The pass rate is {percent(now.pass_rate)}, against {percent(before.pass_rate)} the period before."
    failing = bool(period.standing) or any(stream[-1].verdict is Verdict.CRASHED for stream in so_far)
    return Headline(finding.trend, failing, finding.text, reason, finding.bug_id, start, end, now, before)


def _by_stream(runs: Sequence[JudgedRun], until: datetime) -> list[list[JudgedRun]]:
    streams: dict[Stream, list[JudgedRun]] = defaultdict(list)
    for run in runs:
        if run.ref.started <= until:
            streams[run.stream].append(run)
    return list(streams.values())


def _figures(
    streams: list[list[JudgedRun]],
    active: set[Stream],
    bugs: Sequence[Bug],
    flaky_counts: Mapping[str, int],
    start: datetime,
    end: datetime,
) -> Figures:
    within = [[run for run in stream if run.ref.started > start] for stream in streams]
    complete = [kept for stream in within if (kept := [run for run in stream if run.is_complete])]
    # One that ran in this period but not in the one before is compared with its last complete run.
    usual = [
        [run for run in whole if run.ref.started > start] or whole[-1:]
        for stream in streams
        if stream[0].stream in active and (whole := [run for run in stream if run.is_complete])
    ]
    durations = [timed for stream in usual if (timed := [run.duration for run in stream if run.duration])]
    return Figures(
        runs=sum(map(len, within)),
        pass_rate=sum((run.totals for stream in complete for run in stream), Totals()).pass_rate,
        open_bugs=sum(_was_open(bug, end) for bug in bugs) if streams else None,
        flaky_tests=sum(flaky_counts.get(stream[-1].build_id, 0) for stream in streams[:1]) if streams else None,
        duration=sum(map(median, durations)) if durations else None,
        suite_size=sum(stream[-1].totals.total for stream in usual) if usual else None,
    )


def _was_open(bug: Bug, moment: datetime) -> bool:
    state = next((event.state for event in reversed(bug.events) if event.run.started <= moment), None)
    return state in ("open", "reopened")


def _standing(streams: list[list[JudgedRun]]) -> list[RunBug]:
    """The causes in each stream's last complete run and in any run after it."""
    causes: dict[str, RunBug] = {}
    for stream in streams:
        for run in reversed(stream):
            causes |= {
                cause.id or cause.title: cause
                for cause in run.bugs
                if len(cause.tests) > _size(causes.get(cause.id or cause.title))
            }
            if run.is_complete:
                break
    return list(causes.values())


def _size(cause: RunBug | None) -> int:
    return len(cause.tests) if cause else 0


def _tests_in(causes: Sequence[RunBug]) -> int:
    return len({test_id for cause in causes for test_id in cause.tests})


class _Period:
    def __init__(
        self,
        streams: list[list[JudgedRun]],
        before_start: list[list[JudgedRun]],
        bugs: Mapping[str, Bug],
        start: datetime,
        end: datetime,
        zone: tzinfo,
    ) -> None:
        self.streams, self.bugs, self.start, self.end, self.zone = streams, bugs, start, end, zone
        self.standing = _standing(streams)
        self.faults = [cause for cause in self.standing if cause.kind != "flaky"]
        # A stream that began in the period starts from what its first run showed.
        older = {stream[0].stream for stream in before_start}
        opening = before_start + [stream[:1] for stream in streams if stream[0].stream not in older]
        self.faults_at_start = [cause for cause in _standing(opening) if cause.kind != "flaky"]

    def idle(self) -> _Finding:
        if not self.streams:
            return _Finding("unknown", "No runs yet", "There is too little history to judge.")
        latest = max(stream[-1].ref.started for stream in self.streams)
        return _Finding("unknown", f"No runs since {self._day(latest)}", "Nothing ran in this period.")

    def finding(self) -> _Finding:
        if stopped := self._stopped():
            return stopped
        if all(sum(run.is_complete or bool(run.totals.failed) for run in stream) < 2 for stream in self.streams):
            text = f"Failing: {self._summary(self.faults)}" if self.faults else self._state().capitalize()
            bug_id = self._largest(self.faults).id if self.faults else None
            return _Finding("unknown", text, "There is too little history to say whether that is a change.", bug_id)
        return self._failing() if self.faults else self._passing()

    def _stopped(self) -> _Finding | None:
        """A stream that has stopped giving results hides whatever else is wrong."""
        for stream in self.streams:
            latest = stream[-1]
            did = {Verdict.CRASHED: "crashed", Verdict.EMPTY: "checked nothing"}.get(latest.verdict)
            if did and latest.ref.started > self.start and (latest.verdict is Verdict.CRASHED or latest.partial):
                streak = next((at for at, run in enumerate(reversed(stream)) if run.verdict is not latest.verdict), 0)
                what = f"latest {streak or len(stream)} runs" if (streak or len(stream)) > 1 else "latest run"
                where = " ".join(filter(None, (latest.stream.kind, latest.stream.environment)))
                text = f"the {what} {did}" + (f" ({where})" if where and len(self.streams) > 1 else "")
                text += f"; failing: {self._summary(self.faults)}" if self.faults else ""
                if not streak:
                    return _Finding("unknown", f"T{text[1:]}", latest.reason)
                return _Finding("worse", f"Worse since {self._day(stream[-streak].ref.started)}: {text}", latest.reason)
        return None

    def _failing(self) -> _Finding:
        first_runs = {stream[0].ref for stream in self.streams}
        regressions = [cause for cause in self.faults if cause.causes[0].first_bad not in first_runs]
        fresh = [cause for cause in regressions if cause.causes[0].first_bad.started > self.start]
        failing, failed = _tests_in(self.faults), _tests_in(self.faults_at_start)
        if failing < failed:
            text = f"Better: {count(failing, 'test')} failing, down from {failed:,}, in {self._modules(self.faults)}"
            return self._blaming("better", text, self.faults)
        # What broke in the period before still makes this one the worse of the two.
        recent = [
            cause for cause in regressions if cause.causes[0].first_bad.started > self.start - (self.end - self.start)
        ]
        if worse := fresh or recent:
            text = f"Worse since {self._since(worse)}: {self._summary(worse)}"
            others = failing - _tests_in(worse)
            return self._blaming("worse", text + (f"; {others:,} more failing from before" if others else ""), worse)
        if failing > failed:
            text = f"Worse: {count(failing, 'test')} failing, up from {failed:,}, in {self._modules(self.faults)}"
            return self._blaming("worse", text, self.faults)
        text = f"Still failing since {self._since(self.faults)}: {self._summary(self.faults)}"
        return self._blaming("steady", text, self.faults)

    def _passing(self) -> _Finding:
        stood = {cause.id for cause in self.faults_at_start}
        fixes = [
            (bug, event.run)
            for bug in self.bugs.values()
            if bug.kind == "feature_bug" or (bug.id in stood and bug.kind != "flaky")
            for event in bug.events[-1:]
            if event.state == "fixed" and self.start < event.run.started <= self.end
        ]
        if not fixes:
            return _Finding("steady", f"Steady: {self._state()}", "Nothing that broke in this period is still broken.")
        bug, run = max(fixes, key=lambda fix: (fix[1].started, len(fix[0].tests)))
        modules = listed(dict.fromkeys(module for bug, _ in fixes for module in bug.modules))
        text = f"Better since {self._day(run.started)}: {modules} fixed, {self._state()}"
        reason = f"{count(len({bug.id for bug, _ in fixes}), 'bug')} fixed in this period, the last in {run.label}."
        return _Finding("better", text, reason, bug.id)

    def _blaming(self, trend: Literal["worse", "better", "steady"], text: str, causes: list[RunBug]) -> _Finding:
        cause = self._largest(causes)
        subject = "The cause" if len(causes) == 1 else "The largest cause"
        reason = f"{subject}, since run {cause.causes[0].first_bad.label}: {cause.title.rstrip('.')}."
        return _Finding(trend, text, reason, cause.id if cause.id in self.bugs else None)

    def _state(self) -> str:
        if self.standing:
            return f"only flaky tests fail ({_tests_in(self.standing):,})"
        latest = [next((run for run in reversed(stream) if run.is_complete), stream[-1]) for stream in self.streams]
        totals = sum((run.totals for run in latest), Totals())
        if totals.passed == totals.total > 1:
            return f"all {totals.total:,} tests pass"
        unchecked = totals.total - totals.passed
        if totals.unverifiable and not totals.passed:
            return f"{count(totals.unverifiable, 'test')} pending manual verification"
        return f"{count(totals.passed, 'test')} passing" + (f", {unchecked:,} not checked" if unchecked else "")

    def _summary(self, causes: list[RunBug]) -> str:
        how_many = "one cause" if len(causes) == 1 else f"{len(causes):,} causes"
        is_outage = all(cause.kind == "environment_error" for cause in causes)
        parts = (self._modules(causes), count(_tests_in(causes), "test"), how_many)
        return ", ".join(filter(None, parts)) + (" in the environment" if is_outage else "")

    def _modules(self, causes: list[RunBug]) -> str:
        weights: Counter[str] = Counter()
        for cause in causes:
            weights.update(
                dict.fromkeys(self.bugs[cause.id or ""].modules if cause.id in self.bugs else (), len(cause.tests))
            )
        return listed(name for name, _ in weights.most_common()) if weights else ""

    def _since(self, causes: list[RunBug]) -> str:
        return self._day(min(cause.causes[0].first_bad.started for cause in causes))

    def _day(self, moment: datetime) -> str:
        return day(moment, self.zone, year=(self.end - moment).days > 300)

    @staticmethod
    def _largest(causes: list[RunBug]) -> RunBug:
        return max(causes, key=lambda cause: (cause.kind == "feature_bug", len(cause.tests)))
