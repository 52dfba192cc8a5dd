"""The periods that a reader can choose between, and the charts of each."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple

from testledger.history.stream_builds import SEVERITY
from testledger.history.trends import Figures, ModuleSeries, Trends
from testledger.model.periods import Period
from testledger.model.wording import count, duration, percent
from testledger.views import charts
from testledger.views.charts import Chart, ChartSeries, Scale, TimeAxis
from testledger.views.figures import Figure, count_figure, figure_set, rate_figure, time_figure
from testledger.views.heat import HeatMap
from testledger.views.links import Links

CHOICES = {"7d": ("7 days", 7), "30d": ("30 days", 30), "90d": ("90 days", 90), "1y": ("Year", 365), "all": ("All", 0)}
"""By the fragment that opens each: its name and its length."""
FIRST_SHOWN = "30d"
_LINE_TONES = ("trend", "second", "third", "fourth")


class PeriodPanel(NamedTuple):
    choices: list[str]  # In a short history, several choices come to the same days.
    basis: str  # What the figures cover, and what they are set against.
    charts: list[Chart]
    heat_map: HeatMap | None = None


def choosable_periods(first: date, last: date) -> dict[Period, list[str]]:
    """Those of a history that covers these days. The one that is shown at first comes first."""
    found: dict[Period, list[str]] = {}
    for choice, (_, days) in sorted(CHOICES.items(), key=lambda item: item[0] != FIRST_SHOWN):
        start = max(first, Period.ending(last, days).first) if days else first
        found.setdefault(Period(min(start, last), last), []).append(choice)
    return found


def basis_of(trends: Trends, period: Period) -> str:
    now, earlier = trends.figures(period), Period(max(period.before.first, trends.first_day), period.before.last)
    text = f"{period.label()}: {count(now.builds, 'build')}"
    has_past = trends.figures(period.before).runs
    text += f", against the {count(earlier.days, 'day')} before." if has_past else ", with none before to compare."
    if now.left_out:
        text += f" The pass rate leaves out {count(now.left_out, 'run')} that crashed or ran few tests."
    return text


def product_charts(trends: Trends, period: Period, links: Links) -> list[Chart]:
    """Pass rate and green builds first. One day has no trend."""
    if period.days == 1:
        return []
    axis = TimeAxis(period)
    axis.add_marks([trends.crashes(part) for part in axis.parts], trends.releases)
    axis.urls = [_worst_run(trends, part, links) for part in axis.parts]
    now, before = trends.figures(period), trends.figures(period.before)
    parts, shown = [trends.figures(part) for part in axis.parts], figure_set(trends, period)

    def values(measure: Callable[[Figures], float | None]) -> list[float | None]:
        return [measure(part) if part.runs else None for part in parts]

    def line(figure: Figure, scale: Callable[[charts.Values], Scale], numbers: charts.Values) -> Chart:
        return charts.line_chart(figure, axis, scale(numbers), numbers)

    if trends.knows_past_flaky_tests:
        flaky = line(shown.flaky_tests, charts.count_scale, values(lambda part: part.flaky_tests))
    else:
        flakes = [
            _flakes(trends, part) if figures.runs else None for part, figures in zip(axis.parts, parts, strict=True)
        ]
        earlier = _flakes(trends, period.before) if before.runs else None
        flaky = line(count_figure("Flaky results", _flakes(trends, period), earlier), charts.count_scale, flakes)
    return [
        _pass_rate(shown.pass_rate, axis, trends),
        _green_builds(shown.green_builds, axis, parts),
        _bugs(now, axis, parts),
        _time_to_fix(time_figure("Time to fix", now.seconds_to_fix, before.seconds_to_fix), axis, parts),
        flaky,
        line(
            shown.suite_size,
            charts.count_scale,
            values(lambda part: part.suite_size if part.runs > part.left_out else None),
        ),
        line(
            shown.duration, charts.time_scale, values(lambda part: part.duration if part.runs > part.left_out else None)
        ),
    ]


def module_charts(series: ModuleSeries, axis: TimeAxis) -> list[Chart]:
    if axis.period.days == 1:
        return []
    now, before = series.within(axis.period), series.within(axis.period.before)
    parts = [series.within(part) for part in axis.parts]
    rates = [part.pass_rate for part in parts]
    seconds = [part.seconds / part.runs if part.seconds else None for part in (now, before, *parts)]
    rate, time = rate_figure("Pass rate", now.pass_rate, before.pass_rate), time_figure("Duration", *seconds[:2])
    return [
        charts.line_chart(rate, axis, charts.rate_scale(rates), rates, with_marks=True),
        charts.line_chart(time, axis, charts.time_scale(seconds[2:]), seconds[2:]),
    ]


def _pass_rate(figure: Figure, axis: TimeAxis, trends: Trends) -> Chart:
    """Kinds with very different rates get a line each."""
    kinds = trends.kinds_apart(axis.period)
    if not 0 < len(kinds) <= len(_LINE_TONES):
        values = [trends.figures(part).pass_rate for part in axis.parts]
        return charts.line_chart(figure, axis, charts.rate_scale(values), values, with_marks=True)
    series = [
        ChartSeries(tone, [trends.pass_rate(kinds[name], part) for part in axis.parts], name or "Other")
        for name, tone in zip(kinds, _LINE_TONES, strict=False)
    ]
    texts = [
        ", ".join(f"{name} {percent(values[at])}" for _, values, name in series if values[at] is not None)
        for at in range(len(axis.parts))
    ]
    scale = min((charts.rate_scale(each.values) for each in series), key=lambda scale: scale.low)
    return Chart(figure, "line", axis, scale, series, texts, with_marks=True)


def _green_builds(figure: Figure, axis: TimeAxis, parts: list[Figures]) -> Chart:
    series = [
        ChartSeries("red", [1 if part.builds else None for part in parts]),
        ChartSeries("green", [part.green_share for part in parts]),
    ]
    texts = [f"{part.green_builds:,} of {count(part.builds, 'build')} green" if part.builds else "" for part in parts]
    return Chart(figure, "overlaid bars", axis, Scale(0, 1, percent), series, texts)


def _bugs(now: Figures, axis: TimeAxis, parts: list[Figures]) -> Chart:
    opened = ChartSeries("f", [part.bugs_opened if part.runs else None for part in parts], "Opened")
    fixed = ChartSeries("p", [part.bugs_fixed if part.runs else None for part in parts], "Fixed")
    texts = [f"{part.bugs_opened:,} opened, {part.bugs_fixed:,} fixed" if part.runs else "" for part in parts]
    scale = charts.count_scale([max(part.bugs_opened, part.bugs_fixed) if part.runs else None for part in parts])
    figure = Figure("Bugs", f"{now.bugs_opened:,} opened, {now.bugs_fixed:,} fixed")
    return Chart(figure, "bars", axis, scale, [opened, fixed], texts)


def _time_to_fix(figure: Figure, axis: TimeAxis, parts: list[Figures]) -> Chart:
    seconds = [part.seconds_to_fix for part in parts]
    texts = [
        f"{duration(part.seconds_to_fix)}, the median of {count(part.bugs_fixed, 'fix', 'fixes')}"
        if part.bugs_fixed
        else ""
        for part in parts
    ]
    return Chart(figure, "bars", axis, charts.time_scale(seconds), [ChartSeries("trend", seconds)], texts)


def _flakes(trends: Trends, period: Period) -> int:
    """Results that were a flaky test's failure or a pass on retry."""
    runs = [*build.runs for build in trends.within(period) if build.totals.failed or build.totals.flaky]
    return sum(run.totals.flaky + sum(each.flaky_failures for each in run.modules.values()) for run in runs)


def _worst_run(trends: Trends, period: Period, links: Links) -> str:
    runs = [build.worst_run for build in trends.within(period)]
    run = max(runs, key=lambda run: (run.totals.failed, SEVERITY[run.verdict], run.ref.started), default=None)
    return links.run(run.ref.id) if run else ""
