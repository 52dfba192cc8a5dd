"""Better or worse, where, and since when: the site's first page and the digest."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from testledger.history.headline import Headline
from testledger.history.load import History
from testledger.history.model import JudgedRun, StreamHealth
from testledger.model import Stream, Verdict
from testledger.model.wording import count, day
from testledger.settings import Settings
from testledger.views import heat
from testledger.views.charts import Chart, Trends
from testledger.views.figures import Figure, figures
from testledger.views.labels import VERDICTS, stream_name
from testledger.views.links import Links
from testledger.views.run_line import RunLine, run_line
from testledger.views.test_list import Square
from testledger.views.watchlist import Watchlist, watchlist

RUNS_IN_STRIP = 30
RUNS_IN_TRENDS = 200
STREAMS_IN_DETAIL = 4
MODULES_ALONE = 20
MODULES_BESIDE_OTHERS = 10
_TREND_MARKS = {"worse": "down", "better": "up"}


class Lead(NamedTuple):
    text: str
    reason: str
    tone: str
    url: str = ""
    link_text: str = ""


class Panel(NamedTuple):
    """One stream."""

    name: str
    url: str
    latest: RunLine
    now: heat.RollUp
    first_day: str
    last_day: str
    strip: list[Square]
    rows: list[heat.HeatRow]
    more_modules: int
    charts: list[Chart]


class Dashboard(NamedTuple):
    headline: Lead
    period: str
    basis: str  # What the figures cover, and what they are set against.
    figures: list[Figure]
    panels: list[Panel]
    watchlist: Watchlist | None  # None for a side branch.
    links: Links


def runs_by_stream(history: History) -> dict[Stream, list[JudgedRun]]:
    grouped: dict[Stream, list[JudgedRun]] = {stream: [] for stream in history.streams}
    for run in history.runs:
        grouped[run.stream].append(run)
    return grouped


def on_default_branch(health: Mapping[Stream, StreamHealth]) -> list[StreamHealth]:
    """The most urgent first."""
    streams = (each for each in health.values() if each.window[-1].tracked)
    return sorted(streams, key=lambda each: _urgency(each.window[-1]))


def site_dashboard(
    history: History,
    streams: Sequence[StreamHealth],
    runs: Mapping[Stream, list[JudgedRun]],
    links: Links,
    settings: Settings,
) -> Dashboard:
    """Of streams of the default branch, over the week that ends with their latest run."""
    headline = history.headline([health.stream for health in streams])
    return _dashboard(history, streams, runs, headline, links, settings)


def period_dashboard(
    history: History,
    health: Mapping[Stream, StreamHealth],
    start: datetime,
    end: datetime,
    links: Links,
    settings: Settings,
) -> Dashboard:
    streams = on_default_branch(health)
    runs = {}
    for stream, every in runs_by_stream(history).items():
        # The figures are set against the period before, so the charts show that too.
        recent = [run for run in every if start - run.ref.started <= end - start and run.ref.started <= end]
        runs[stream] = recent if recent and recent[-1].ref.started >= start else []
    headline = history.headline([each.stream for each in streams], start, end)
    return _dashboard(history, streams, runs, headline, links, settings)


def branch_dashboard(health: StreamHealth, runs: list[JudgedRun], links: Links, settings: Settings) -> Dashboard:
    latest = runs[-1]
    verdict = VERDICTS[latest.verdict]
    lead = Lead(f"{health.stream.branch}: {verdict.word}", latest.reason, verdict.tone)
    lead = lead._replace(url=links.run(latest.info.id), link_text="Open the run")
    return Dashboard(lead, "", "", [], [_panel(health, runs, MODULES_ALONE, links, settings)], None, links)


def _dashboard(
    history: History,
    streams: Sequence[StreamHealth],
    runs: Mapping[Stream, list[JudgedRun]],
    headline: Headline,
    links: Links,
    settings: Settings,
) -> Dashboard:
    active = [each for each in streams if runs[each.stream]]
    panels = [
        _panel(health, runs[health.stream], _most_rows(runs[health.stream], position, len(active)), links, settings)
        for position, health in enumerate(active)
    ]
    zone = settings.zone
    period = f"{day(headline.start, zone)} to {day(headline.end, zone, year=True)}"
    attention = watchlist(history, streams, headline, links, settings)
    basis = period + (", against the period before" if headline.before.runs else "; too little history to compare")
    in_period = [run for each in active for run in runs[each.stream] if run.ref.started > headline.start]
    if incomplete := sum(not run.is_complete for run in in_period):
        basis += f". Leaves out {count(incomplete, 'run')} that crashed or ran few tests"
    return Dashboard(
        _lead(headline, links), period, basis, figures(headline.now, headline.before), panels, attention, links
    )


def _most_rows(runs: list[JudgedRun], position: int, streams: int) -> int:
    """Beside others, a stream shows its worst modules; one with nothing to tell shows only its verdicts."""
    if streams == 1:
        return MODULES_ALONE
    quiet = position > 0 and all(run.verdict is Verdict.PASSED for run in runs[-RUNS_IN_STRIP:])
    return 0 if quiet or position >= STREAMS_IN_DETAIL else MODULES_BESIDE_OTHERS


def _urgency(latest: JudgedRun) -> tuple[int, float]:
    return list(Verdict).index(latest.verdict), -latest.totals.failed


def _lead(headline: Headline, links: Links) -> Lead:
    worse_or_failing = headline.trend == "worse" or headline.failing
    tone = "f" if worse_or_failing else "s" if headline.trend == "unknown" else "p"
    if headline.trend in _TREND_MARKS:
        tone = f"{'p' if headline.trend == 'better' else 'f'} {_TREND_MARKS[headline.trend]}"
    return Lead(
        headline.text, headline.reason, tone, links.bug(headline.bug_id) if headline.bug_id else "", "See the bug"
    )


def _panel(health: StreamHealth, runs: list[JudgedRun], most_rows: int, links: Links, settings: Settings) -> Panel:
    window, latest = runs[-RUNS_IN_STRIP:], runs[-1]
    now = heat.roll_ups(latest, health.tests if latest is health.window[-1] else [])
    names = heat.worst_first(window, now)
    troubled = {name for run in window for name, totals in run.modules.items() if totals.failed or totals.flaky}
    most_rows = min(most_rows, max(len(troubled), MODULES_BESIDE_OTHERS))
    trends = Trends(runs[-RUNS_IN_TRENDS:] if most_rows else [], links, settings.zone)
    charts = [
        trends.failures(lambda run: run.totals.failed),
        trends.pass_rate(),
        trends.duration(lambda run: run.duration),
    ]
    return Panel(
        name=stream_name(health.stream, with_branch=not latest.tracked),
        url=links.stream(health.stream),
        latest=run_line(latest, links, settings),
        now=heat.RollUp(*map(sum, zip(*now.values(), strict=True))),
        first_day=day(window[0].ref.started, settings.zone),
        last_day=day(latest.ref.started, settings.zone),
        strip=heat.verdict_strip(window, links),
        rows=heat.heat_rows(names[:most_rows], window, now, dict[str, str]().get, links),
        more_modules=max(len(names) - most_rows, 0),
        charts=[chart for chart in charts if chart],
    )
