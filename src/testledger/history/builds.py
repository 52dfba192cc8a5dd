"""Which runs form a build, and which branches are tracked. This needs only the runs' labels, not their results."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from itertools import pairwise

from msgspec import Struct

from testledger.model import RunInfo
from testledger.model.ids import digest
from testledger.model.run import RunOrder, numbers_in, run_order, short_branch, stream_of

RUNS_TO_BE_TRACKED = 5
BUILDS_TO_BE_LONG_LIVED = 30
_RERUN_WITHIN = timedelta(hours=1)
_PIPELINE_WITHIN = timedelta(hours=12)
_QUEUED_AT_MOST = timedelta(hours=6)
_SHORT_COMMIT = 7


class BuildPlan(Struct):
    """A build before its results are read."""

    id: str
    branch: str  # As its streams name it.
    runs: list[RunInfo]  # Oldest first.
    baseline: str = ""  # The branch that it is compared with.
    tracked: bool = False
    by_setting: bool = False  # Whether it is tracked as the default branch or by name, rather than for what it runs.
    is_target: bool = False  # Of a pull request, which needs its results to compare with.
    is_long_lived: bool = False  # Its branch had so many builds before it that pull requests may come to target it.

    @property
    def commit(self) -> str | None:
        return self.runs[0].commit


type _Ran = dict[tuple[str, str, str | None], int]
"""How many pushed builds of a branch ran each kind and each environment, and how many it has in all."""


class Planned(Struct):
    """All that the planning of later builds needs to know of earlier ones."""

    ids: list[str]
    last_began: RunOrder
    latest: dict[str, RunInfo]  # By branch, the first run of its last build.
    ran: _Ran
    targets: set[str]
    marks: dict[str, tuple[bool, bool, bool]]  # Of the branches that were pushed to.

    @classmethod
    def of(cls, builds: Sequence[BuildPlan]) -> Planned:
        now, pushed = datetime.now(UTC), _pushed(builds)
        return cls(
            ids=[build.id for build in builds],
            last_began=max(run_order(build.runs[0], now) for build in builds),
            latest={build.branch: build.runs[0] for build in builds},
            ran=_ran(pushed),
            targets={build.baseline for build in builds},
            marks={build.branch: (build.tracked, build.by_setting, build.is_target) for build in pushed},
        )


def plan_builds(
    runs: Sequence[RunInfo], given_ids: Sequence[str], default_branch: str, patterns: Sequence[str]
) -> list[BuildPlan]:
    """The builds of these runs, oldest first. `given_ids` are the runs' ids as they were added."""
    builds = _group(runs, given_ids, default_branch)
    _mark_branches(builds, default_branch, patterns, {}, set())
    return builds


def plan_after(
    earlier: Planned, runs: Sequence[RunInfo], given_ids: Sequence[str], default_branch: str, patterns: Sequence[str]
) -> list[BuildPlan] | None:
    """The builds that these runs add to the earlier ones. None if they would change one of those, or their order."""
    builds, now = _group(runs, given_ids, default_branch), datetime.now(UTC)
    marks = _mark_branches(builds, default_branch, patterns, earlier.ran, earlier.targets)
    follows = (
        # A commit that was built before would have given its first build here the same id.
        {build.id for build in builds}.isdisjoint(earlier.ids)
        and all(run_order(build.runs[0], now) > earlier.last_began for build in builds)
        and not any(
            _was_overtaken(build.runs[0], last) for build in builds if (last := earlier.latest.get(build.branch))
        )
        and earlier.marks.items() <= marks.items()
    )
    return builds if follows else None


def _group(runs: Sequence[RunInfo], given_ids: Sequence[str], default_branch: str) -> list[BuildPlan]:
    builds: list[BuildPlan] = []
    by_subject: dict[tuple[str, ...], list[BuildPlan]] = defaultdict(list)
    for info, given_id in zip(runs, given_ids, strict=True):
        branch = stream_of(info, default_branch).branch
        subject = (branch, *_subject(info, given_id))
        earlier = by_subject[subject]
        if not (build := _build_to_join(info, earlier)):
            # The first build of a commit has one id, whichever of its jobs is stored first.
            pipeline = (info.workflow, info.build or start_of(info)) if earlier else ()
            build = BuildPlan(digest(subject, pipeline, length=12), branch, [])
            earlier.append(build)
            builds.append(build)
        build.runs.append(info)
    _order_by_number(builds)
    return builds


def job_of(info: RunInfo, *, with_shard: bool = True) -> tuple[str | None, ...]:
    """Equal for the tries of one job."""
    return (info.kind, info.environment, info.workflow, info.job, info.shard if with_shard else None)


def start_of(info: RunInfo) -> datetime:
    assert info.started, "Intake gives every run a start."
    return info.started.astimezone(UTC)


def same_commit(one: str | None, other: str | None) -> bool:
    """Either may be abbreviated."""
    if not one or not other:
        return False
    short, long = sorted((one.lower(), other.lower()), key=len)
    return short == long or (len(short) >= _SHORT_COMMIT and long.startswith(short))


def _subject(info: RunInfo, given_id: str) -> tuple[str, ...]:
    if info.commit:
        is_hash = not info.commit.lower().strip("0123456789abcdef")
        return ("commit", info.commit[:_SHORT_COMMIT].lower() if is_hash else info.commit)
    if info.build:
        return ("build", info.workflow or "", info.build)
    return ("tag",) if info.tag else ("run", given_id if info.id_from == "flag" else info.id)


def _build_to_join(info: RunInfo, earlier: list[BuildPlan]) -> BuildPlan | None:
    candidates = [build for build in earlier[-50:] if not info.commit or same_commit(info.commit, build.commit)]
    for build in reversed(candidates if info.build else ()):
        if any((run.workflow, run.build) == (info.workflow, info.build) for run in build.runs):
            return build
    if candidates and not _is_later_pipeline(info, candidates[-1].runs):
        return candidates[-1]
    return None


def _is_later_pipeline(info: RunInfo, runs: list[RunInfo]) -> bool:
    """Whether the commit is being tested anew, as by a nightly, rather than by one more job or attempt."""
    if tries := [run for run in runs if job_of(run) == job_of(info)]:
        if info.build and tries[-1].build:
            return True
        is_next_attempt = (info.attempt or 0) > (tries[-1].attempt or 1)
        return not is_next_attempt and start_of(info) - start_of(tries[-1]) > _RERUN_WITHIN
    if info.trigger == "schedule" and runs[-1].trigger not in (None, "schedule"):
        return start_of(info) - start_of(runs[-1]) > _RERUN_WITHIN
    return bool(info.build and runs[-1].build) and start_of(info) - start_of(runs[-1]) > _PIPELINE_WITHIN


def _order_by_number(builds: list[BuildPlan]) -> None:
    """A build that waited longer for a runner may start its tests after the next one. The host's numbers tell."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, build in enumerate(builds):
        (own := places[build.branch]).append(place)
        for later, earlier in pairwise(reversed(own)):
            if not _was_overtaken(builds[later].runs[0], builds[earlier].runs[0]):
                break
            builds[earlier], builds[later] = builds[later], builds[earlier]


def _was_overtaken(info: RunInfo, by: RunInfo) -> bool:
    # Numbers begin again when a pipeline is replaced, so only builds that are close in time are compared.
    is_comparable = bool(info.job and by.job and info.build and by.build) and info.workflow == by.workflow
    return (
        is_comparable
        and numbers_in(info.build) < numbers_in(by.build)
        and start_of(info) - start_of(by) < _QUEUED_AT_MOST
    )


def _mark_branches(
    builds: list[BuildPlan], default_branch: str, patterns: Sequence[str], ran_before: _Ran, targets_before: set[str]
) -> dict[str, tuple[bool, bool, bool]]:
    """Also returns the marks of each branch that was ever pushed to."""
    pushed = _pushed(builds)
    ran = _ran(pushed) + Counter(ran_before)
    branches = {branch for branch, _, _ in ran}
    named = {default_branch} | {branch for branch in branches if any(fnmatchcase(branch, glob) for glob in patterns)}
    # A kind or environment that only another branch runs would otherwise have no bugs and no trends anywhere.
    tracked = named | {
        branch
        for (branch, label, value), times in ran.items()
        if value and times >= RUNS_TO_BE_TRACKED and (default_branch, label, value) not in ran
    }
    targets = set(targets_before)
    for build in builds:
        stated = next((run.target_branch for run in build.runs if run.pull_request and run.target_branch), None)
        build.baseline = short_branch(stated) if stated else default_branch
        targets.add(build.baseline)
    # A new mark makes history judge the branch again. An old branch needs none, as its later builds keep their results.
    targets = {name for name in targets - tracked if ran[name, "all", None] < 2 * BUILDS_TO_BE_LONG_LIVED}
    marks = {name: (name in tracked, name in named, name in targets) for name in branches}
    earlier = {name: ran_before.get((name, "all", None), 0) for name in branches}
    for build in pushed:
        build.tracked, build.by_setting, build.is_target = marks[build.branch]
        build.is_long_lived = earlier[build.branch] >= BUILDS_TO_BE_LONG_LIVED
        earlier[build.branch] += 1
    return marks


def _pushed(builds: Sequence[BuildPlan]) -> list[BuildPlan]:
    return [build for build in builds if not (build.runs[0].pull_request or build.runs[0].tag)]


def _ran(builds: Sequence[BuildPlan]) -> Counter[tuple[str, str, str | None]]:
    ran: Counter[tuple[str, str, str | None]] = Counter()
    for build in builds:
        ran[build.branch, "all", None] += 1
        ran.update({(build.branch, "kind", run.kind) for run in build.runs})
        ran.update({(build.branch, "environment", run.environment) for run in build.runs})
    return ran
