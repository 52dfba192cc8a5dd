"""Bugs in lists: what a line says about one, and the order in which they are worth reading."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.model import KIND_ORDER, Bug, BugState, JudgedRun, grouped
from testledger.model import FailureKind, Stream, Verdict
from testledger.model.run import stream_of
from testledger.model.wording import count, listed, short_date
from testledger.settings import Settings
from testledger.views.causes import Known, known_issue
from testledger.views.labels import BUG_STATES, VERDICTS, Label, stream_name
from testledger.views.links import Links

OPEN_PER_GROUP = 100
CLOSED_PER_GROUP = 20
MOST_NAMED_ENVIRONMENTS = 3
LONGEST_MODULE_PAIR = 40
NEW_FOR = timedelta(days=7)
KIND_TITLES: dict[FailureKind, str] = {
    "feature_bug": "Feature bugs",
    "environment_error": "Environment errors",
    "flaky": "Flaky failures",
}
STOPPED = "This branch has long had no results."
# Nobody need have fixed a flaky test for it to pass again.
_PASSING_AGAIN = Label("Passing again", "s")


class BugLine(NamedTuple):
    bug: Bug
    url: str
    kind: Label
    state: Label
    stream: str  # "unit, only on linux-arm64"
    extent: str  # "8 tests in checkout"
    period: str  # "since 9 Dec"
    known: Known | None
    is_new: bool
    is_unchecked: bool = False  # It is open only because none of its tests has shown whether it is fixed.


class BugGroup(NamedTuple):
    title: str
    lines: list[BugLine]
    not_listed: int


class BranchBugs(NamedTuple):
    """The open bugs of one tracked branch."""

    name: str
    is_default: bool
    total: int
    new: int
    failing_tests: int
    groups: list[BugGroup]
    gaps: list[str]  # Why there may be bugs that nobody has seen yet.


def latest_moment(history: History) -> datetime:
    """Pages never read the clock, so for them the present is when the newest run began."""
    starts = (info.started for plan in history.plans[-1:] for info in plan.runs if info.started)
    return max(starts, default=datetime.fromtimestamp(0, UTC))


def bug_line(bug: Bug, links: Links, settings: Settings, now: datetime | None = None) -> BugLine:
    """Without `now` the line stays true whenever it is read: its dates show their year, and it is never new."""
    modules = ", ".join(bug.modules)
    if len(bug.modules) > 2 or (len(bug.modules) == 2 and len(modules) > LONGEST_MODULE_PAIR):
        modules = count(len(bug.modules), "module")
    # A label that expired after its bug was closed never mattered.
    label_day = (now if now and bug.is_open else bug.last_seen.started).date()
    return BugLine(
        bug=bug,
        url=links.bug(bug.id),
        kind=VERDICTS[bug.kind],
        state=state_label(bug, bug.state),
        stream=where_it_fails(bug.streams, bug.passing_streams),
        extent=f"{count(len(bug.tests), 'test')} in {modules}",
        period=_period(bug, settings, now),
        known=known_issue(bug.known, label_day),
        is_new=now is not None and _is_new(bug, now),
    )


def state_label(bug: Bug, state: BugState) -> Label:
    return _PASSING_AGAIN if state == "fixed" and bug.kind == "flaky" else BUG_STATES[state]


def event_label(bug: Bug, state: BugState) -> Label:
    return Label("Opened", "f") if state == "open" else state_label(bug, state)


def _period(bug: Bug, settings: Settings, now: datetime | None) -> str:
    zone = settings.zone
    moments = [bug.first_bad.started, (bug.events[-1].run if bug.state == "fixed" else bug.last_seen).started]
    this_year = now.astimezone(zone).year if now else None
    began, ended = (short_date(moment.astimezone(zone), this_year) for moment in moments)
    if bug.is_open:
        return f"since {began}" if bug.last_good else f"first seen {began}"
    return began if began == ended else f"{began} to {ended}"


def _is_new(bug: Bug, now: datetime) -> bool:
    """Without a last good run nobody knows how old a bug is."""
    has_just_begun = bug.last_good is not None and now - bug.first_bad.started < NEW_FOR
    return bug.is_open and bug.kind != "flaky" and has_just_begun


def where_it_fails(failing: Sequence[Stream], passing: Sequence[Stream]) -> str:
    """Such as "unit, only on linux-arm64". It is empty if the results name no kind or environment."""
    streams = [*failing, *passing]
    if len(streams) == 1:
        return stream_name(streams[0]) if streams[0].kind or streams[0].environment else ""
    kinds = {stream.kind for stream in streams}
    by_environment = len(kinds) == 1 and all(stream.environment for stream in streams)
    bad, good = (
        sorted(stream.environment if by_environment else stream_name(stream) for stream in side)
        for side in (failing, passing)
    )
    share = f"{len(bad)} of {len(streams)} environments"
    if len(bad) <= MOST_NAMED_ENVIRONMENTS:
        phrase = f"{'only on' if good else 'on'} {listed(bad)}"
    elif not good:
        phrase = f"on all {len(bad)} environments"
    elif word := _word_that_parts(bad, good):
        phrase = f"only on {word} ({share})"
    elif len(good) < MOST_NAMED_ENVIRONMENTS:
        phrase = f"everywhere but on {listed(good)}"
    else:
        phrase = f"on {share}"
    kind = kinds.pop() if by_environment else ""
    return f"{kind}, {phrase}" if kind else phrase


def _word_that_parts(failing: list[str], passing: list[str]) -> str:
    """A word such as "windows" that is in the name of every failing environment and of no passing one."""
    bad, good = ([set(re.findall(r"[\w.]+", name)) for name in side] for side in (failing, passing))
    return max(sorted(set.intersection(*bad).difference(*good)), key=len, default="")


def by_urgency(bugs: Iterable[Bug], history: History) -> list[Bug]:
    """By branch and kind. Known issues come last; before them new regressions, then the largest."""
    now = latest_moment(history)

    def rank(bug: Bug) -> tuple[object, ...]:
        place = (bug.branch != history.default_branch, bug.branch, KIND_ORDER[bug.kind], bug.known is not None)
        return (*place, not _is_new(bug, now), -len(bug.tests), now - bug.first_bad.started, bug.id)

    return sorted(bugs, key=rank)


def open_bugs(history: History) -> list[Bug]:
    return by_urgency((bug for bug in history.bugs if bug.is_open), history)


def closed_bugs(bugs: Iterable[Bug]) -> list[Bug]:
    """The one that closed last comes first."""
    return sorted((bug for bug in bugs if not bug.is_open), key=lambda bug: bug.events[-1].run.started, reverse=True)


class BugLists:
    """Some bugs or all, as the list of bugs, an owner's page and the terminal show them."""

    def __init__(self, history: History, links: Links, settings: Settings) -> None:
        self._history, self._links, self._settings = history, links, settings
        self._now = latest_moment(history)
        self._latest = grouped((run.stream, run) for run in _latest_runs(history))
        self._incomplete = [run for runs in self._latest.values() for run in runs if not run.is_complete]
        self.gaps = _gaps(self._incomplete)

    def line(self, bug: Bug) -> BugLine:
        line = bug_line(bug, self._links, self._settings, self._now)
        return line._replace(is_unchecked=bug.is_open and not self._failing_now(bug))

    def _failing_now(self, bug: Bug) -> list[str]:
        """An open bug none of whose tests runs any more keeps them as its own, but they do not count as failing."""
        runs = [*self._latest.get(stream, ()) for stream in bug.streams]
        if not runs or not all(run.is_complete for run in runs):
            return bug.tests
        return [test for test in bug.tests if any(self._history.number_of(test) in run.failures for run in runs)]

    def open_by_branch(self, bugs: Iterable[Bug], most: int | None = OPEN_PER_GROUP) -> list[BranchBugs]:
        """The default branch first. Another whose streams have all stopped, as an old release's do, is left out."""
        history = self._history
        live = [stream.branch for stream in history.tracked_streams if not history.is_stopped(stream)]
        shown = [stream.branch for stream in history.tracked_streams if stream.branch == history.default_branch] + live
        by_branch: dict[str, list[Bug]] = {name: [] for name in shown}
        for bug in by_urgency((bug for bug in bugs if bug.is_open), history):
            by_branch.setdefault(bug.branch, []).append(bug)
        return [
            BranchBugs(
                name=name,
                is_default=name == history.default_branch,
                total=len(own),
                new=sum(_is_new(bug, self._now) for bug in own),
                failing_tests=len({*self._failing_now(bug) for bug in own}),
                groups=self._by_kind(own, most),
                gaps=_gaps(run for run in self._incomplete if run.stream.branch == name) if name in live else [STOPPED],
            )
            for name, own in by_branch.items()
        ]

    def closed(self, bugs: Iterable[Bug], most: int = CLOSED_PER_GROUP) -> list[BugGroup]:
        return self._by_kind(closed_bugs(bugs), most)

    def _by_kind(self, bugs: list[Bug], most: int | None) -> list[BugGroup]:
        groups = ((title, [bug for bug in bugs if bug.kind == kind]) for kind, title in KIND_TITLES.items())
        return [
            BugGroup(title, list(map(self.line, own[:most])), len(own) - len(own[:most]))
            for title, own in groups
            if own
        ]


def _latest_runs(history: History) -> Iterator[JudgedRun]:
    """Those of each tracked stream's latest build."""
    left = {stream for stream in history.tracked_streams if not history.is_stopped(stream)}
    for plan in reversed(history.plans):
        if here := {stream_of(info, history.default_branch) for info in plan.runs} & left:
            yield from (run for run in history.build(plan.id).runs if run.stream in here)
            left -= here
        if not left:
            return


def _gaps(runs: Iterable[JudgedRun]) -> list[str]:
    """A sentence for each way in which these runs fell short."""
    by_outcome: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        outcome = {Verdict.CRASHED: "crashed", Verdict.EMPTY: "checked no test"}.get(run.verdict, "was partial")
        by_outcome[outcome] |= {stream_name(run.stream)} if run.stream.kind or run.stream.environment else set()
    return [
        f"The latest run {outcome}{f' in {listed(sorted(names))}' if names else ''}."
        for outcome, names in by_outcome.items()
    ]
