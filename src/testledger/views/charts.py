"""Trends over runs. Each is drawn as plain SVG; where scripts run, Plotly redraws it from the same points."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from math import ceil, floor, log10
from typing import NamedTuple

import msgspec

from testledger.history.model import JudgedRun
from testledger.model import wording
from testledger.views.labels import VERDICTS
from testledger.views.links import Links

LOWEST_BAR = 3  # Percent.


class Point(NamedTuple):
    x: float  # Percent from the left.
    y: float  # Percent from the top.
    value: float
    tone: str
    tip: str
    url: str


class Tick(NamedTuple):
    at: float
    value: float
    text: str


class Chart(NamedTuple):
    title: str
    latest: str  # Empty when the latest run carries no trend.
    bars: bool
    points: list[Point]
    y_ticks: list[Tick]
    x_ticks: list[Tick]

    @property
    def bar_width(self) -> float:
        return round(min(70 / len(self.points), 6), 2)

    @property
    def boxes(self) -> list[tuple[Point, float, float, float]]:
        """Each bar's point, left, top and height. The smallest is still tall enough to see."""
        half = self.bar_width / 2
        heights = ((point, round(max(100 - point.y, LOWEST_BAR), 1)) for point in self.points if point.value)
        return [(point, round(point.x - half, 1), round(100 - height, 1), height) for point, height in heights]

    @property
    def data(self) -> str:
        points = [(point.value, point.tone, point.tip, point.url) for point in self.points]
        ticks = {axis: [tick[1:] for tick in ticks] for axis, ticks in (("x", self.x_ticks), ("y", self.y_ticks))}
        return msgspec.json.encode({"bars": self.bars, "points": points, **ticks}).decode()

    @property
    def path(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)


class Trends(NamedTuple):
    """Draws charts over those of a stream's runs that can carry a trend."""

    runs: Sequence[JudgedRun]
    links: Links
    zone: tzinfo

    def failures(self, failed: Callable[[JudgedRun], int | None]) -> Chart | None:
        values = self._values(failed)
        top = 2 * _round_up(max([1, *(value for _, value in values)]) / 2)
        return self._chart("Failures", values, 0, max(top + top % 2, 2), lambda value: f"{value:,.0f}", bars=True)

    def pass_rate(self) -> Chart | None:
        values = self._values(lambda run: run.totals.pass_rate)
        # Not from zero: eight failures in 300 tests must show as a drop.
        span = min(2 * _round_up(max([0.01, *(1 - value for _, value in values)]) / 2), 1)
        return self._chart("Pass rate", values, 1 - span, 1, wording.percent)

    def duration(self, seconds: Callable[[JudgedRun], float | None]) -> Chart | None:
        values = self._values(lambda run: seconds(run) or None)
        longest = max([0.002, *(value for _, value in values)])
        unit = 3600 if longest > 7200 else 60 if longest > 120 else 1
        top = 2 * _round_up(longest / unit / 2) * unit
        return self._chart("Duration", values, 0, top, lambda value: _short(wording.duration(value)) if value else "0")

    def _values(self, measure: Callable[[JudgedRun], float | None]) -> list[tuple[JudgedRun, float]]:
        measured = ((run, measure(run)) for run in self.runs if run.is_complete)
        return [(run, value) for run, value in measured if value is not None]

    def _chart(
        self,
        title: str,
        values: list[tuple[JudgedRun, float]],
        low: float,
        high: float,
        say: Callable[[float], str],
        *,
        bars: bool = False,
    ) -> Chart | None:
        if len(values) < 2:
            return None
        points = [
            Point(
                x=round((position + 0.5) / len(values) * 100, 1),
                y=round((high - value) / (high - low) * 100, 1),
                value=round(value, 5),
                tone=VERDICTS[run.verdict].tone,
                tip=f"{run.ref.label}: {say(value)}",
                url=self.links.run(run.info.id),
            )
            for position, (run, value) in enumerate(values)
        ]
        y_ticks = [Tick(at, value, say(value)) for at, value in ((0, high), (50, (low + high) / 2), (100, low))]
        ends = (0, len(values) - 1)
        x_ticks = [Tick(points[at].x, at, wording.day(values[at][0].ref.started, self.zone)) for at in ends]
        return Chart(
            title, say(values[-1][1]) if values[-1][0] is self.runs[-1] else "", bars, points, y_ticks, x_ticks
        )


def sparkline(values: Sequence[float]) -> str:
    """Points in a box of 100 by 100."""
    top, step = max(values, default=0) or 1, 100 / max(len(values) - 1, 1)
    return " ".join(f"{position * step:.1f},{100 - value / top * 100:.1f}" for position, value in enumerate(values))


def _round_up(value: float) -> float:
    """To a number that makes a tidy axis."""
    scale: float = 10 ** floor(log10(value))
    leading = ceil(value / scale - 1e-9)
    return (leading if leading <= 6 else 8 if leading <= 8 else 10) * scale


def _short(time: str) -> str:
    return time.replace(".0 s", " s")
