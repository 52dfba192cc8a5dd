"""Several runs seen together: a row of marks for each kind and environment, and words for where a test fails."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec.structs import replace

from testledger.history.analysis import worst_run
from testledger.history.history import History
from testledger.history.marks import CHECKED, mark_in, totals_of, worst
from testledger.history.model import JudgedBuild, JudgedRun, Mark, Marks
from testledger.model import Verdict
from testledger.model.wording import count, listed
from testledger.views.labels import stream_name

MOST_NAMED_JOBS = 3


class BuildJob:
    """The runs of one kind and environment. There are several if they are shards or an unlabelled matrix."""

    def __init__(self, runs: list[JudgedRun], name: str) -> None:
        self.runs, self.name = runs, name
        self.kind, self.environment = runs[0].stream.kind, runs[0].stream.environment
        self.crashed = any(run.verdict is Verdict.CRASHED for run in runs)

    @cached_property
    def marks(self) -> Marks:
        return worst(run.outcomes.marks for run in self.runs)

    def mark(self, test: int) -> Mark:
        return Mark(mark_in(self.marks, test))

    def failed(self, test: int) -> bool:
        return mark_in(self.marks, test) == Mark.FAILED

    def failed_run(self, test: int) -> JudgedRun:
        return next(run for run in self.runs if test in run.failures)


def jobs_of(runs: Iterable[JudgedRun]) -> list[BuildJob]:
    """In the order of their names, so that a job has the same place in every build."""
    grouped = defaultdict(list)
    for run in runs:
        grouped[run.stream.kind, run.stream.environment].append(run)
    one_kind = len({kind for kind, _ in grouped}) == 1
    return [
        BuildJob(own, environment if one_kind and environment else stream_name(own[0].stream))
        for (_, environment), own in sorted(grouped.items())
    ]


def where(failing: Sequence[BuildJob], jobs: Sequence[BuildJob], tests: Sequence[int] | None) -> str:
    """Such as "only on linux-arm64" or "everywhere", among the jobs that checked any of these tests, if known."""
    if len(jobs) == 1:
        return ""
    if tests is None:
        return f"on {listed(job.name for job in failing)}"
    checked = [job for job in jobs if job in failing or any(mark_in(job.marks, test) in CHECKED for test in tests)]
    if len(checked) == 1:
        return f"in {failing[0].name}"
    if len(failing) == len(checked):
        return "everywhere"
    if len(failing) > MOST_NAMED_JOBS:
        return f"on {len(failing)} of {len(checked)} environments"
    one_kind = len({job.kind for job in checked}) == 1
    return f"only on {listed(job.environment if one_kind and job.environment else job.name for job in failing)}"


def as_build(runs: Sequence[JudgedRun], history: History) -> JudgedBuild:
    """Their build if they are all of it. Else one of just these runs, such as those of one kind."""
    build = history.build(runs[-1].build_id)
    if {run.info.id for run in runs} == {run.info.id for run in build.runs}:
        return build
    lead, streams = worst_run(runs), {run.stream for run in runs}
    if len(runs) == 1:
        reason = lead.reason
    elif lead.verdict is Verdict.PASSED:
        reason = f"The {len(runs):,} selected runs passed."
    else:
        reason = f"In {stream_name(lead.stream)}: {lead.reason}"
    # An attempt that is asked for by its id counts here, although a later one replaced it.
    counted = [replace(run, replaced=False) for run in runs]
    attempts = [run for run in build.all_runs if run.replaced and run.stream in streams and len(runs) > 1]
    return replace(
        build,
        verdict=lead.verdict,
        reason=reason,
        totals=totals_of(worst(run.outcomes.marks for run in runs)),
        duration=max((run.duration for run in runs if run.duration), default=None),
        all_runs=[*attempts, *counted],
        damaged=0,
    )


def gaps_in(build: JudgedBuild) -> list[str]:
    """A sentence for each reason why its results may not be the whole truth."""
    gaps = [f"{count(build.damaged, 'run')} could not be read from the archive."] if build.damaged else []
    for job in jobs_of(build.runs):
        subject = "The run" if len(build.runs) == 1 else f"The run of {job.name}"
        for run in job.runs:
            if run.verdict is Verdict.CRASHED:
                gaps.append(f"{subject} crashed: {run.reason}")
            elif run.verdict is Verdict.EMPTY:
                gaps.append(f"{subject} checked no test.")
            elif run.partial or run.left_unchecked:
                gaps.append(f"{subject} is partial: {run.left_unchecked or 'it has far fewer tests than usual'}.")
    return list(dict.fromkeys(gaps))
