"""A period's figures, each with its change from the period before."""

from collections.abc import Callable
from typing import NamedTuple

from testledger.history.trends import Trends, green_direction, rate_direction
from testledger.model.periods import Period
from testledger.model.wording import duration, percent

# A run's time wanders by this much for no reason.
NOISE_IN_DURATION = 0.1


class Figure(NamedTuple):
    title: str
    value: str
    change: str = ""
    tone: str = "s"  # "p" better, "f" worse, "s" neither.


class FigureSet(NamedTuple):
    pass_rate: Figure
    green_builds: Figure
    open_bugs: Figure
    flaky_tests: Figure
    duration: Figure
    suite_size: Figure


def figure_set(trends: Trends, period: Period) -> FigureSet:
    now, before = trends.figures(period), trends.figures(period.before)
    pass_rate = rate_figure("Pass rate", now.pass_rate, before.pass_rate)
    time = time_figure("Duration", now.duration, before.duration)
    has_new_stream = any(builds[0].day in period for builds in trends.streams.values())
    return FigureSet(
        pass_rate._replace(tone="s") if trends.moved_by_mix(period) else pass_rate,
        rate_figure("Green builds", now.green_share, before.green_share, green_direction),
        count_figure("Open bugs", now.open_bugs, before.open_bugs),
        count_figure("Flaky tests", now.flaky_tests, before.flaky_tests),
        time._replace(tone="s") if has_new_stream else time,
        count_figure("Suite size", now.suite_size, before.suite_size)._replace(tone="s"),
    )


def rate_figure(
    title: str,
    now: float | None,
    before: float | None,
    direction: Callable[[float | None, float | None], int] = rate_direction,
) -> Figure:
    """Coloured only for a change that would also move the headline."""
    figure = _figure(title, _as_shown(now), _as_shown(before), percent, lambda change: f"{change * 100:.1f} points")
    return figure._replace(tone="spf"[direction(now, before)])


def count_figure(title: str, now: float | None, before: float | None) -> Figure:
    return _figure(title, now, before, "{:,.0f}".format, "{:,.0f}".format)


def time_figure(title: str, now: float | None, before: float | None) -> Figure:
    figure = _figure(title, now, before, duration, duration)
    return figure if now and before and abs(now / before - 1) > NOISE_IN_DURATION else figure._replace(tone="s")


def _figure(
    title: str, now: float | None, before: float | None, say: Callable[[float], str], say_change: Callable[[float], str]
) -> Figure:
    """Less is taken to be better."""
    if now is None:
        return Figure(title, "–")
    if before is None:
        return Figure(title, say(now))
    if say(now) == say(before):
        return Figure(title, say(now), "no change")
    arrow, tone = ("▲", "f") if now > before else ("▼", "p")
    return Figure(title, say(now), f"{arrow} {say_change(abs(now - before))}", tone)


def _as_shown(rate: float | None) -> float | None:
    """So that the change is the difference between the two rates that people read."""
    return None if rate is None else float(percent(rate).removesuffix("%")) / 100
