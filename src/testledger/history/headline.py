"""The headline: one sentence that says what is broken now and, apart from that, how the period compares."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from functools import reduce
from itertools import starmap
from operator import or_
from statistics import median_high
from typing import Literal, NamedTuple

from msgspec import Struct

from testledger.history.analysis import is_far_smaller
from testledger.history.history import History
from testledger.history.marks import CHECKED
from testledger.history.model import KIND_ORDER, PASSES, Cause, RunBug
from testledger.history.state import WINDOW
from testledger.history.stream_builds import StreamBuild
from testledger.history.trends import Figures, Trends, green_direction, rate_direction
from testledger.model import Stream, Verdict
from testledger.model.periods import WEEK, Period, day_of
from testledger.model.text import one_line
from testledger.model.wording import count, listed, percent, short_date

type Trend = Literal["worse", "better", "steady", "unknown"]
type State = Literal["crashed", "failing", "flaky", "incomplete", "stopped", "passing", "no runs"]

RETIRED_AFTER = timedelta(days=60)
"""A stream that has been stopped for this long was given up on purpose, and no longer counts against the headline."""
_LONGEST_NAMES = 40


class FailingTest(NamedTuple):
    bug: RunBug
    cause: Cause


class Headline(Struct, gc=False):
    trend: Trend
    state: State
    text: str  # "8 tests fail in checkout; worse since 9 Dec"
    reason: str
    failing: dict[int, FailingTest]  # As the period ended, by the test's number.
    bug_id: str | None  # The bug behind it, if one is.
    run_id: str | None  # The run that crashed or checked too little, if one did.
    period: Period
    now: Figures
    before: Figures


class _Gap(NamedTuple):
    """A way in which the latest results did not check what matters."""

    state: State
    text: str
    reason: str
    bends_figures: bool = True  # Whether it may make the period look better than it was.
    since: date | None = None  # If it is a turn for the worse.
    run_id: str | None = None


def headline_of(trends: Trends, period: Period) -> Headline:
    now, before = trends.figures(period), trends.figures(period.before)
    present = _Present(trends, period)
    failing, bug = present.failing, present.leading_bug()
    if not now.runs:
        state, text = present.silence()
        return Headline("unknown", state, text, "Nothing ran in this period.", failing, None, None, period, now, before)

    gaps = present.gaps()
    state, broken = present.summary(gaps[0] if gaps else None)
    trend, comparison = _comparison(trends, period, present.worse_since(gaps), any(gap.bends_figures for gap in gaps))
    text = f"{broken[0].upper()}{broken[1:]}; {comparison}"
    reasons = [gap.reason for gap in gaps[: 1 if bug else 2]] + ([present.describe(bug)] if bug else [])
    reason = " ".join(filter(None, [*reasons, _figures_in_words(now, before, trends.moved_by_mix(period))]))
    bug_id, run_id = bug.id if bug else None, gaps[0].run_id if gaps else None
    return Headline(trend, state, text, reason, failing, bug_id, run_id, period, now, before)


def failing_tests(builds: Sequence[StreamBuild], history: History) -> dict[int, FailingTest]:
    """What failed in a stream's last complete build or after it, and has not passed since."""
    found: dict[int, FailingTest] = {}
    passed_later = 0
    for build in reversed(builds[-WINDOW:]):
        for bug in (bug for run in build.runs if run.totals.failed for bug in run.bugs):
            for cause in bug.causes:
                numbers = (number for number in map(history.number_of, cause.tests) if number is not None)
                unresolved = (number for number in numbers if not passed_later >> number & 1)
                for number in unresolved:
                    found.setdefault(number, FailingTest(bug, cause))
        if build.is_complete:
            break
        passed_later |= build.tests(PASSES)
    return found


class _Present:
    """Where the streams stand as the period ends."""

    def __init__(self, trends: Trends, period: Period) -> None:
        self._trends, self._history, self._period = trends, trends.history, period
        self.streams = {stream: builds for stream in trends.streams if (builds := trends.until(stream, period.last))}
        self.running = {
            stream: builds
            for stream, builds in self.streams.items()
            if not (self._history.is_stopped(stream) and builds[-1] is trends.streams[stream][-1])
        }
        self._quiet = [stream for stream in self.running if self._has_gone_quiet(stream)]
        self._failing_in = {stream: failing_tests(builds, self._history) for stream, builds in self.running.items()}
        # A test that fails in several streams counts once, with its most serious kind of failure.
        every = [*failing.items() for failing in self._failing_in.values()]
        self.failing = dict(sorted(every, key=lambda pair: -KIND_ORDER[pair[1].cause.kind]))
        self.new = [*self._regressions(stream) for stream in self.running]

    def day_text(self, day: date) -> str:
        return short_date(day, self._period.last.year)

    def _has_gone_quiet(self, stream: Stream) -> bool:
        """Whether a stream that ran on most days has missed a whole week in which its branch was built."""
        week, running = Period.ending(self._period.last, WEEK), self.running
        latest = running[stream][-1].day
        if latest in week or not any(
            own[-1].day in week for each, own in running.items() if each.branch == stream.branch
        ):
            return False
        return len({build.day for build in running[stream] if (latest - build.day).days < WEEK}) > WEEK // 2

    def _regressions(self, stream: Stream) -> list[tuple[date, FailingTest]]:
        """What broke in the last week and still fails, unless its module has no more such failures than it had then."""
        builds, week = self.running[stream], Period.ending(self._period.last, min(self._period.days, WEEK))
        failing, new = self._failing_in[stream], {}
        for number, each in failing.items():
            onset = each.cause.later_onsets.get(self._history.tests[number].id, each.cause).first_bad
            began = day_of(onset.started, self._trends.zone)
            if each.cause.kind != "flaky" and onset.build_id != builds[0].build_id and began in week:
                new[number] = began
        if not new:
            return []

        def group(number: int, test: FailingTest) -> tuple[str, str]:
            return self._history.tests[number].module, test.cause.kind

        earlier = failing_tests(self._trends.until(stream, week.before.last) or builds[:1], self._history)
        grown = Counter(starmap(group, failing.items())) - Counter(starmap(group, earlier.items()))
        return [(began, failing[number]) for number, began in new.items() if group(number, failing[number]) in grown]

    def worse_since(self, gaps: Sequence[_Gap]) -> date | None:
        return min([*(began for began, _ in self.new), *(gap.since for gap in gaps if gap.since)], default=None)

    def leading_bug(self) -> RunBug | None:
        """The largest of the new ones, else of all."""
        bugs = {id(each.bug): each.bug for each in [test for _, test in self.new] or self.failing.values()}
        return min(bugs.values(), key=lambda bug: (KIND_ORDER[bug.kind], -len(bug.tests)), default=None)

    def describe(self, bug: RunBug) -> str:
        began = day_of(min(cause.first_bad.started for cause in bug.causes), self._trends.zone)
        if self.new and began < min(day for day, _ in self.new):
            subject = f"A bug from {self.day_text(began)} has spread"
        else:
            is_alone = len({each.bug.id or each.bug.title for each in self.failing.values()}) == 1
            which = "The bug" if is_alone else "The largest new bug" if self.new else "The largest bug"
            subject = f"{which}, since {self.day_text(began)}"
        known = " (a known issue)" if all(cause.known for cause in bug.causes) else ""
        return f"{subject}{known}: {_sentence(bug.title, 80)}"

    def silence(self) -> tuple[State, str]:
        """Of a period without runs."""
        if not self.streams:
            has_others = self._history.runs and not self._trends.streams
            return "no runs", "No runs on a tracked branch yet" if has_others else "No runs yet"
        since = self.day_text(max(builds[-1].day for builds in self.streams.values()))
        if not self.running:
            return "stopped", f"Stopped: no runs since {since}"
        if self.failing:
            return "failing", f"No runs since {since}, when {count(len(self.failing), 'test')} failed"
        return "no runs", f"No runs since {since}"

    def summary(self, gap: _Gap | None) -> tuple[State, str]:
        kinds, tests = {each.cause.kind for each in self.failing.values()}, len(self.failing)
        fail = "fails" if tests == 1 else "fail"
        if kinds - {"flaky"}:
            text = f"{count(tests, 'test')} {fail} {self._place(gap)}"
            text += "" if "feature_bug" in kinds else " (environment)"
            state: State = "crashed" if gap and gap.state == "crashed" else "failing"
            return state, f"{text} and {gap.text}" if gap else text
        if gap and gap.state != "stopped":
            return gap.state, gap.text
        text = f"{count(tests, 'flaky test')} {fail}" if tests else self._passing()
        return ("stopped", f"{text}, but {gap.text}") if gap else ("flaky" if tests else "passing", text)

    def _place(self, gap: _Gap | None) -> str:
        """The modules that fail, and their branch unless it is the default one. Less is said beside a gap."""
        modules = Counter(self._history.tests[number].module for number in self.failing)
        branches = {stream.branch for stream, failing in self._failing_in.items() if failing}
        is_elsewhere = len(branches) == 1 and self._history.default_branch not in branches
        branch = f"on {one_line(branches.pop(), _LONGEST_NAMES)}" if is_elsewhere else ""
        names = listed(name for name, _ in modules.most_common())
        if len(modules) == 1 or (len(names) <= _LONGEST_NAMES and not gap):
            return f"in {one_line(names, _LONGEST_NAMES)} {branch}".rstrip()
        return branch or f"in {count(len(modules), 'module')}"

    def _passing(self) -> str:
        passed, present = self._latest(PASSES).bit_count(), self._latest().bit_count()
        if passed == present > 1:
            return f"all {passed:,} tests pass"
        text = f"{count(passed, 'test')} {'passes' if passed == 1 else 'pass'}"
        return text + (f" and {present - passed:,} went unchecked" if present > passed else "")

    def _latest(self, *wanted: str) -> int:
        return reduce(or_, (own[-1].tests(*wanted) for each, own in self.running.items() if each not in self._quiet), 0)

    def gaps(self) -> list[_Gap]:
        """The most serious first."""
        checks = (
            self._crashed,
            self._damaged,
            self._cut_short,
            self._skipped_failures,
            self._unconfirmed,
            self._stopped,
        )
        return [gap for check in checks if (gap := check())]

    def _crashed(self) -> _Gap | None:
        crashed = [stream for stream, builds in self.running.items() if _has_crashed(builds[-1])]
        if not crashed:
            return None
        builds = self.running[crashed[0]]
        streak = next((at for at, build in enumerate(reversed(builds)) if not _has_crashed(build)), 0)
        since = builds[-streak].day if streak and builds[-streak].day in self._period else None
        run = builds[-1].worst_run
        text = f"{self._subject(crashed)} crashed"
        return _Gap("crashed", text, f"Run {run.ref.label} crashed: {_sentence(run.reason)}", True, since, run.ref.id)

    def _damaged(self) -> _Gap | None:
        if not self._trends.latest_is_damaged(self._period.last):
            return None
        return _Gap("incomplete", "the latest build cannot be read in full", "Some of its stored runs are damaged.")

    def _cut_short(self) -> _Gap | None:
        """History takes a suite that stays small to have shrunk. Here that is news for as long as it is recent."""
        short = {}
        for stream, builds in self.running.items():
            recent = [each for each in builds if each.day >= self._period.before.first and each.is_complete]
            usual = median_high(map(_checked, recent)) if recent else 0
            if not _has_crashed(builds[-1]) and (
                not builds[-1].is_complete or is_far_smaller(_checked(builds[-1]), usual)
            ):
                short[stream] = usual
        if not short:
            return None
        stream, usual = next(iter(short.items()))
        latest, subject = self.running[stream][-1], self._subject(list(short))
        checked, run = _checked(latest), next((run for run in latest.runs if not run.is_complete), latest.worst_run)
        if len(short) == 1 and 0 < checked < usual:
            where = f" in {_name(stream)}" if len(self.streams) > 1 else ""
            text = f"only {checked:,} of {count(usual, 'test')} ran{where}"
        else:
            text = f"{subject} {'ran only in part' if checked or len(short) > 1 else 'checked nothing'}"
        why = run.left_unchecked or f"{count(checked, 'test')} got a result"
        return _Gap("incomplete", text, f"In run {run.ref.label}, {why}.", run_id=run.ref.id)

    def _skipped_failures(self) -> _Gap | None:
        hidden, is_recent = set(), False
        # A bug is gone, not fixed, once its tests have been removed.
        gone = [bug for bug in self._trends.bugs if bug.state == "gone"]
        removed = [bug for bug in gone if day_of(bug.events[-1].run.started, self._trends.zone) in self._period]
        for bug in (*self._trends.open_bugs(self._period.last), *removed):
            latest = [self.running[stream][-1] for stream in bug.streams if stream in self.running]
            if bug.kind == "flaky" or not latest or not all(build.is_complete for build in latest):
                continue
            checked = reduce(or_, (build.tests(CHECKED) for build in latest))
            ids = (test_id for test_id in (*bug.tests, *bug.unchecked) if self._trends.has_test(test_id))
            numbers = {number for number in map(self._history.number_of, ids) if number is not None}
            if own := {number for number in numbers - self.failing.keys() if not checked >> number & 1}:
                hidden |= own
                is_recent |= day_of(bug.last_seen.started, self._trends.zone) >= self._period.before.first
        if not hidden:
            return None
        text = f"{count(len(hidden), 'failing test')} no longer {'runs' if len(hidden) == 1 else 'run'}"
        reason = f"{count(len(hidden), 'test')} failed, and then {'was' if len(hidden) == 1 else 'were'} left out."
        return _Gap("incomplete", text, reason, bends_figures=is_recent)

    def _unconfirmed(self) -> _Gap | None:
        if self.failing or not self.running or self._latest(PASSES):
            return None
        return _Gap("incomplete", "no test is confirmed to pass", "")

    def _stopped(self) -> _Gap | None:
        stopped = {
            stream: builds[-1].day
            for stream, builds in self.streams.items()
            if (stream not in self.running or stream in self._quiet)
            and self._period.last - builds[-1].day <= RETIRED_AFTER
        }
        if not stopped:
            return None
        names = [_name(stream) for stream in stopped]
        subject = f"{names[0]} has" if len(names) == 1 else f"{len(names):,} streams have"
        text = f"{subject} {'not run for a week' if stopped.keys() & self._quiet else 'stopped'}"
        reason = f"No results from {listed(names)} since {self.day_text(max(stopped.values()))}."
        return _Gap("stopped", text, reason, bends_figures=False)

    def _subject(self, streams: Sequence[Stream]) -> str:
        if len(streams) > 1:
            return f"{len(streams):,} streams"
        return "the latest run" + (f" of {_name(streams[0])}" if len(self.streams) > 1 else "")


def _comparison(trends: Trends, period: Period, worse_since: date | None, is_bent: bool) -> tuple[Trend, str]:
    now, before = trends.figures(period), trends.figures(period.before)
    span = {1: "the day", WEEK: "the week"}.get(period.days, "the period")
    rate, green = rate_direction(now.pass_rate, before.pass_rate), green_direction(now.green_share, before.green_share)
    if worse_since:
        despite = ", despite a higher pass rate" if rate > 0 and not trends.moved_by_mix(period) else ""
        return "worse", f"worse since {short_date(worse_since, period.last.year)}{despite}"
    if trends.moved_by_mix(period):
        return "unknown", f"{span} ran a different mix of streams"
    if rate < 0 or (green < 0 and not rate):
        return "worse", f"{span} was worse than the one before"
    if is_bent or (before.runs and None in (now.pass_rate, before.pass_rate)):
        return "unknown", f"{span} cannot be compared"
    if not before.runs:
        # A young history, or one whose builds are more than a period apart.
        earlier = [*trends.until(stream, period.before.last)[-1:] for stream in trends.streams]
        is_steady = now.builds == now.green_builds and all(build.is_green for build in earlier)
        if is_steady and (earlier or now.builds > 1):
            return "steady", "steady so far"
        return "unknown", f"{span} cannot be compared" if earlier else "too little history to compare"
    if green < 0:
        return "steady", f"{span} had fewer failures but more red builds"
    if rate or green:
        return "better", f"{span} was better than the one before"
    return "steady", f"{span} was much like the one before"


def _figures_in_words(now: Figures, before: Figures, by_mix: bool) -> str:
    if now.pass_rate is None or before.pass_rate is None:
        return ""
    green = green_direction(now.green_share, before.green_share)
    if green and not rate_direction(now.pass_rate, before.pass_rate):
        return f"{percent(now.green_share)} of builds were green, against {percent(before.green_share)} before."
    new, old = percent(now.pass_rate), percent(before.pass_rate)
    if new == old:
        return f"The pass rate stayed at {new}."
    why = ", as a different mix of streams ran" if by_mix else ""
    return f"The pass rate {'rose' if now.pass_rate > before.pass_rate else 'fell'} from {old} to {new}{why}."


def _has_crashed(build: StreamBuild) -> bool:
    return build.worst_run.verdict is Verdict.CRASHED


def _checked(build: StreamBuild) -> int:
    return build.totals.passed + build.totals.failed + build.totals.unverifiable


def _name(stream: Stream) -> str:
    return one_line(" ".join(filter(None, (stream.kind, stream.environment))) or stream.branch, _LONGEST_NAMES)


def _sentence(text: str, longest: int = 160) -> str:
    line = one_line(text, longest).rstrip(".")
    return line if line.endswith("…") else f"{line}."
