"""A run or a build in a line or a heading: its verdict, figures and origin."""

from typing import NamedTuple

from testledger.history.model import JudgedBuild, JudgedRun
from testledger.model import RunInfo, Totals, Verdict
from testledger.model.run import short_branch
from testledger.model.wording import day, day_and_time, duration, percent
from testledger.settings import Settings
from testledger.views.labels import VERDICTS, Label, Share, outcome, pass_rate, shares, stream_name
from testledger.views.links import Links, web_url
from testledger.views.repository import Commit, Repository


class RunLine(NamedTuple):
    info: RunInfo
    label: str
    url: str
    verdict: Label
    reason: str
    stream: str
    side_branch: str
    partial: bool
    day: str
    time: str
    when: str
    totals: Totals
    shares: list[Share]
    outcome: str
    pass_rate: str
    duration: str
    commit: Commit | None
    build_url: str
    pull_request_url: str


class BuildLine(NamedTuple):
    id: str
    label: str
    noun: str  # "Release" or "Build".
    url: str
    verdict: Label
    reason: str
    branch: str
    side_branch: bool
    day: str
    time: str
    when: str
    runs: int
    totals: Totals
    shares: list[Share]
    pass_rate: str
    duration: str
    commit: Commit | None
    build_url: str
    pull_request_url: str


def run_line(run: JudgedRun, links: Links, settings: Settings) -> RunLine:
    info, started, zone = run.info, run.ref.started, settings.zone
    return RunLine(
        info=info,
        label=run.ref.label,
        url=links.run(info.id),
        verdict=VERDICTS[run.verdict],
        reason=run.reason,
        stream=stream_name(run.stream),
        side_branch="" if run.tracked else run.stream.branch,
        partial=run.partial,
        day=day(started, zone),
        time=f"{started.astimezone(zone):%H:%M}",
        when=f"{day_and_time(started, zone)} {started.astimezone(zone).tzname()}",
        totals=run.totals,
        shares=shares(run.totals),
        outcome=outcome(run),
        pass_rate=percent(pass_rate(run)),
        duration=duration(run.duration),
        commit=Repository.of(info, settings).commit(info.commit),
        build_url=web_url(info.build_url),
        pull_request_url=web_url(info.pull_request_url),
    )


def build_line(build: JudgedBuild, links: Links, settings: Settings) -> BuildLine:
    started, zone = build.started, settings.zone
    info = build.all_runs[0].info if build.all_runs else RunInfo()
    return BuildLine(
        id=build.id,
        label=build.label,
        noun="Release" if build.tag else "Build",
        url=links.build(build.id),
        verdict=VERDICTS[build.verdict],
        reason=build.reason,
        branch=short_branch(info.branch or "") if build.tag else build.branch,
        side_branch=not (build.tracked or build.tag),
        day=day(started, zone),
        time=f"{started.astimezone(zone):%H:%M}",
        when=f"{day_and_time(started, zone)} {started.astimezone(zone).tzname()}",
        runs=len(build.runs),
        totals=build.totals,
        shares=shares(build.totals),
        pass_rate=percent(None if build.verdict is Verdict.CRASHED else build.totals.pass_rate),
        duration=duration(build.duration),
        commit=Repository.of(info, settings).commit(build.commit),
        build_url=web_url(info.build_url),
        pull_request_url=web_url(info.pull_request_url),
    )
