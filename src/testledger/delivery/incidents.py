"""What is worth a message: how a branch's problems differ from those that people were last told of.

The problems that began in one build form an incident. It gets one message when its first problem shows and one when
its last is over, however many jobs, streams and attempts that takes.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Literal, NamedTuple

from testledger.delivery.notifications import Notification
from testledger.gate import is_empty
from testledger.history.builds import BuildPlan
from testledger.history.history import History
from testledger.history.model import Bug, JudgedBuild, JudgedRun, RunRef
from testledger.model import FailureKind, Stream, Verdict
from testledger.model.run import stream_of
from testledger.model.wording import count, listed
from testledger.views.labels import stream_name
from testledger.views.links import Links, web_url

type ProblemKind = FailureKind | Literal["crash", "known"]
type Incidents = dict[str, dict[str, str]]
"""By the build in which they began: the title of each problem, by its id."""

_MOST_LISTED = 5
_HEADLINES = {
    "feature_bug": "is broken",
    "crash": "has a crashed test run",
    "environment_error": "fails through its environment",
}


class Problem(NamedTuple):
    """An open bug, or a stream whose tests did not finish."""

    ids: tuple[str, ...]  # Today's first.
    build_id: str  # In which it began.
    kind: ProblemKind
    title: str
    details: str
    owners: Sequence[str] = ()

    @property
    def is_expected(self) -> bool:
        return self.kind in ("flaky", "known")


class News(NamedTuple):
    new: list[Problem]
    over: dict[str, str]  # Titles by id.
    remaining: int  # How many earlier problems go on.

    def __bool__(self) -> bool:
        return bool(self.new or self.over)


class BranchProblems:
    """A tracked branch's problems after its latest build, and before it. This reads only the latest few builds."""

    def __init__(self, history: History, branch: str, today: date) -> None:
        self._history = history
        plans = [plan for plan in history.plans if plan.branch == branch]
        self.build = history.build(plans[-1].id)
        bugs = [bug for bug in history.bugs if bug.branch == branch]
        self.now = [*(_bug_problem(bug, today) for bug in bugs if bug.is_open), *self._crashes(plans)]
        earlier = (bug for bug in bugs if bug.first_bad.build_id != self.build.id)
        were_open = (bug for bug in earlier if bug.is_open or bug.events[-1].run.build_id == self.build.id)
        self.before = [*(_bug_problem(bug, today) for bug in were_open), *self._crashes(plans[:-1])]

    def _crashes(self, plans: Sequence[BuildPlan]) -> list[Problem]:
        by_stream: dict[Stream, list[str]] = defaultdict(list)
        for plan in plans:
            for stream in dict.fromkeys(stream_of(info, self._history.default_branch) for info in plan.runs):
                by_stream[stream].append(plan.id)
        running = (stream for stream in by_stream if not self._history.is_stopped(stream))
        return list(filter(None, (self._crash(stream, by_stream[stream]) for stream in running)))

    def _crash(self, stream: Stream, build_ids: list[str]) -> Problem | None:
        latest = self._runs(stream, build_ids[-1])
        before = self._runs(stream, build_ids[-2]) if len(build_ids) > 1 else []
        # The shard that crashed last time may be the one that is still to come.
        is_whole = all(run.is_complete for run in latest) and self._parts(latest) >= self._parts(before)
        candidates = latest if is_whole else [*latest, *before]
        run = next((run for run in candidates if run.verdict is Verdict.CRASHED or is_empty(run.totals)), None)
        if not run:
            return None
        name = stream_name(stream)
        title = f"{name} crashed" if run.verdict is Verdict.CRASHED else f"{name} checked nothing"
        details = f"{run.reason} {_commits(run.previous, run.ref)}."
        return Problem((f"crash {stream.kind}|{stream.environment}",), run.build_id, "crash", title, details)

    def _runs(self, stream: Stream, build_id: str) -> list[JudgedRun]:
        return [run for run in self._history.build(build_id).runs if run.stream == stream]

    def _parts(self, runs: Sequence[JudgedRun]) -> int:
        return sum(self._history.stored[run.info.id].shards for run in runs)


def _bug_problem(bug: Bug, today: date) -> Problem:
    places = [stream_name(stream) for stream in bug.streams if stream.kind or stream.environment]
    details = f"{count(len(bug.tests), 'test')}{f' in {listed(places)}' if places else ''}."
    details += f" {_commits(bug.last_good, bug.first_bad)}."
    if bug.owners:
        details += f" {'Owner' if len(bug.owners) == 1 else 'Owners'}: {listed(bug.owners)}."
    is_known = bug.known and not bug.known.has_expired(today)
    kind: ProblemKind = "known" if is_known else bug.kind
    return Problem((bug.id, *bug.aliases), bug.first_bad.build_id, kind, bug.title, details, bug.owners)


def _commits(last_good: RunRef | None, first_bad: RunRef) -> str:
    if not first_bad.commit:
        return f"Since {first_bad.label}"
    if last_good and last_good.commit and last_good.commit != first_bad.commit:
        return f"Commits {_short(last_good.commit)}..{_short(first_bad.commit)}"
    return f"First seen at commit {_short(first_bad.commit)}"


def _short(commit: str) -> str:
    return commit[:8]


def advance(told: Incidents, problems: Sequence[Problem]) -> tuple[Incidents, News]:
    """The incidents that go on, and what changed. An expected failure starts none, but does not end one either."""
    now: Incidents = {}
    new = []
    for problem in problems:
        # A late job can move a bug's start to an earlier build.
        told_in = next((build for build, titles in told.items() if not titles.keys().isdisjoint(problem.ids)), None)
        if told_in is None and problem.is_expected:
            continue
        build_id = told_in or problem.build_id
        now.setdefault(build_id, {})[problem.ids[0]] = problem.title
        if build_id not in told:
            new.append(problem)
    over = {**titles for build, titles in told.items() if build not in now}
    return now, News(new, over, sum(map(len, now.values())) - len(new))


def compose(news: News, build: JudgedBuild, history: History, links: Links, *, for_owner: bool = False) -> Notification:
    new = sorted(news.new, key=lambda problem: list(_HEADLINES).index(problem.kind))
    lines = _lines(news._replace(new=new), build, history)
    is_one_bug = len(new) == 1 and new[0].kind != "crash"
    on_site = links.bug(new[0].ids[0]) if is_one_bug else links.build(build.id)
    link = on_site or next(filter(None, (web_url(run.info.build_url) for run in reversed(build.runs))), None)
    branch = build.branch or "the default branch"
    if new:
        tone: Literal["warning", "failure"] = "warning" if new[0].kind == "environment_error" else "failure"
        return Notification(f"{branch} {_HEADLINES[new[0].kind]}", lines, link, tone)
    if news.remaining:
        return Notification(f"{branch} has partly recovered", lines, link, "info")
    if for_owner:
        return Notification(f"Your tests on {branch} have recovered", lines, link, "success")
    return Notification(f"{branch} has recovered", lines, link, "success")


def _lines(news: News, build: JudgedBuild, history: History) -> list[str]:
    new = news.new
    lines = [*(f"New: {problem.title}", problem.details) for problem in new[:_MOST_LISTED]]
    if len(new) > _MOST_LISTED:
        lines.append(f"And {count(len(new) - _MOST_LISTED, 'more new problem')}.")
    for problem_id, title in list(news.over.items())[:_MOST_LISTED]:
        bug = history.bug(problem_id)
        lines.append(f"{'Fixed' if bug and bug.state == 'fixed' else 'No longer seen'}: {title}")
    if len(news.over) > _MOST_LISTED:
        lines.append(f"And {len(news.over) - _MOST_LISTED:,} more that no longer fail.")
    if news.remaining:
        lines.append(f"Still open: {count(news.remaining, 'earlier problem')}.")
    has_own_label = build.commit and not build.commit.startswith(build.label)
    lines.append(f"Build {build.label}" + (f", commit {_short(build.commit or '')}" if has_own_label else ""))
    return lines
