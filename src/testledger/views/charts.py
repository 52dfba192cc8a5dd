"""Charts over time. Each is drawn as plain SVG; where scripts run, Plotly redraws it from the same values."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from functools import cached_property
from html import escape
from itertools import groupby
from math import ceil, floor, log10
from typing import Literal, NamedTuple

import msgspec
from markupsafe import Markup

from testledger.model import wording
from testledger.model.periods import Period, Unit
from testledger.views.figures import Figure

MOST_DAYS_BY_DAY = 45
_MOST_TICKS = 5
_MOST_LABELLED_RELEASES = 6
_OUTLIER_FACTOR = 3
_TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"), (0.001, "ms"))
_LABEL_WIDTH = 20  # Percent.
_LOWEST_BAR = 2  # Percent.

type Values = Sequence[float | None]
"""One for each part of the time axis. None leaves a gap."""


class Tick(NamedTuple):
    at: float  # Percent from the left, or from the top.
    value: float | datetime
    text: str


class AxisMark(NamedTuple):
    """A release, or runs that crashed."""

    at: float
    moment: datetime
    is_crash: bool
    tip: str
    label: str


class TimeAxis:
    """A period by day or by week, with each part as wide as it is long."""

    def __init__(self, period: Period, unit: Unit | None = None) -> None:
        self.period = period
        self.unit = unit or ("day" if period.days <= MOST_DAYS_BY_DAY else "week")
        self.parts = period.split(self.unit)
        self.labels = [part.label(period.last.year) for part in self.parts]
        self.boxes = [(self._at(part.first), round(100 * part.days / period.days, 2)) for part in self.parts]
        self.centres = [round(left + width / 2, 1) for left, width in self.boxes]
        self.marks: list[AxisMark] = []
        self.urls: list[str] = []  # What a click on each part opens.

    def _at(self, day: date, hours: float = 0) -> float:
        return round(100 * ((day - self.period.first).days + hours / 24) / self.period.days, 2)

    def add_marks(self, crashes: Sequence[int], releases: Sequence[tuple[date, str]]) -> None:
        """`crashes` has a count for each part."""
        tags = [[tag for day, tag in releases if day in part] for part in self.parts]
        labelled_up_to = -100.0 if sum(map(bool, tags)) <= 2 * _MOST_LABELLED_RELEASES else 100.0
        for part, at, label, crashed, own in zip(self.parts, self.centres, self.labels, crashes, tags, strict=True):
            if crashed:
                tip = f"{label}: {wording.count(crashed, 'run')} crashed"
                self.marks.append(AxisMark(at, _middle(part), True, tip, ""))
            if own:
                has_room = at - labelled_up_to >= 100 / _MOST_LABELLED_RELEASES and len(own[-1]) <= 12
                labelled_up_to = at if has_room else labelled_up_to
                tip = f"{label}: released {wording.listed(own)}"
                self.marks.append(AxisMark(at, _middle(part), False, tip, own[-1] if has_room else ""))

    @cached_property
    def columns(self) -> list[str]:
        """How each part's tip begins, in every chart that has this axis."""
        pairs = zip(self.boxes, self.labels, strict=True)
        return [f'<rect x="{left}%" width="{width}%" height="100%"><title>{label}: ' for (left, width), label in pairs]

    @cached_property
    def ticks(self) -> list[Tick]:
        period = self.period
        months = [part.first for part in period.split("month") if part.first.day == 1]
        return self._month_ticks(months) if len(months) >= 3 else self._day_ticks()

    def _day_ticks(self) -> list[Tick]:
        """Only the first names its year, if that is another."""
        period = self.period
        step, last = ceil(period.days / (_MOST_TICKS - 1)), period.last - timedelta(period.days // 12)
        days = [last - timedelta(back) for back in range(0, (last - period.first).days + 1, step)][::-1]
        texts = [wording.short_date(day, period.last.year if day == days[0] else day.year) for day in days]
        return [Tick(self._at(day, 12), _middle(Period(day, day)), text) for day, text in zip(days, texts, strict=True)]

    def _month_ticks(self, months: list[date]) -> list[Tick]:
        """The first of each year names it."""
        step = next((step for step in (1, 2, 3, 6) if len(months) <= step * _MOST_TICKS), 12 * ceil(len(months) / 60))
        ticks, year = [], 0
        for day in (day for day in months if (day.year * 12 + day.month - 1) % step == 0):
            text, year = wording.MONTHS[day.month - 1] + (f" {day.year}" if day.year != year else ""), day.year
            ticks.append(Tick(self._at(day), datetime.combine(day, time()), text))
        return ticks

    @cached_property
    def data(self) -> str:
        ends = [datetime.combine(day, time()) for day in (self.period.first, self.period.last + timedelta(1))]
        return _json(
            middles=[_middle(part) for part in self.parts],
            days=[part.days for part in self.parts],
            range=ends,
            ticks=[tick[1:] for tick in self.ticks],
            marks=[mark[1:] for mark in self.marks],
            urls=self.urls,
        )


class Scale(NamedTuple):
    low: float
    high: float
    say: Callable[[float], str]
    say_briefly: Callable[[float], str] | None = None  # For the axis.

    def top_of(self, value: float) -> float:
        """Percent from the top. A value off the scale is drawn at its edge."""
        return round(min(max((self.high - value) / (self.high - self.low), 0), 1) * 100, 1)

    @property
    def ticks(self) -> list[Tick]:
        values = (self.high, (self.low + self.high) / 2, self.low)
        return [Tick(self.top_of(value), value, (self.say_briefly or self.say)(value)) for value in values]


class OffScale(NamedTuple):
    x: float
    y: float
    moment: datetime
    text: str


class ChartSeries(NamedTuple):
    tone: str
    values: Values
    name: str = ""  # For the key.


class Chart(NamedTuple):
    figure: Figure
    shape: Literal["line", "bars", "overlaid bars"]
    axis: TimeAxis
    scale: Scale
    series: list[ChartSeries]
    texts: list[str]  # What each part's tip says after its date; empty where there is a gap.
    with_marks: bool = False

    @property
    def tips(self) -> Markup:
        """An invisible column for each part, with its tip. There are too many to place one by one in a template."""
        parts = zip(self.axis.columns, self.texts, strict=True)
        return Markup("".join(f"{column}{escape(text, False)}</title></rect>" for column, text in parts if text))

    @property
    def off_scale(self) -> list[OffScale]:
        """The points that would have flattened the rest. Of those too close for a label each, the furthest has it."""
        low, high, say, _ = self.scale
        points = [*zip(self.axis.centres, self.axis.parts, series.values, strict=True) for series in self.series]
        beyond = [(x, part, y) for x, part, y in points if y is not None and not low <= y <= high]
        found: list[OffScale] = []
        for x, part, y in sorted(beyond, key=lambda point: -abs(point[2] - high)):
            if all(abs(x - other.x) > _LABEL_WIDTH for other in found):
                found.append(OffScale(x, self.scale.top_of(y), _middle(part), f"{'▼' if y < low else '▲'} {say(y)}"))
        return found

    def line(self, series: ChartSeries) -> str:
        """An SVG path in a box of 100 by 100, as are the next two."""
        stretches = groupby(self._points(series), bool)
        return "".join(f"M{' '.join(points)}" for has_values, points in stretches if has_values)

    def dots(self, series: ChartSeries) -> str:
        return "".join(f"M{point}h0" for point in self._points(series) if point)

    def bars(self, series: ChartSeries) -> str:
        beside = self.series if self.shape == "bars" else [series]
        shapes = []
        for (left, width), value in zip(self.axis.boxes, series.values, strict=True):
            if value:
                own = min(width * 0.8, 12) / len(beside)
                start = left + (width - own * len(beside)) / 2 + own * beside.index(series)
                shapes.append(f"M{start:.2f},100V{min(self.scale.top_of(value), 100 - _LOWEST_BAR):g}h{own:.2f}V100")
        return "".join(shapes)

    def _points(self, series: ChartSeries) -> list[str]:
        pairs = zip(self.axis.centres, series.values, strict=True)
        return ["" if value is None else f"{x:g},{self.scale.top_of(value):g}" for x, value in pairs]

    @property
    def data(self) -> str:
        return _json(
            shape=self.shape,
            series=[(tone, [value and round(value, 5) for value in values]) for tone, values, _ in self.series],
            ticks=[tick[1:] for tick in self.scale.ticks],
            offScale=self.off_scale,
            hasTip=[int(bool(text)) for text in self.texts],
            withMarks=self.with_marks,
        )


def line_chart(figure: Figure, axis: TimeAxis, scale: Scale, values: Values, *, with_marks: bool = False) -> Chart:
    texts = ["" if value is None else scale.say(value) for value in values]
    return Chart(figure, "line", axis, scale, [ChartSeries("trend", values)], texts, with_marks)


def rate_scale(rates: Values) -> Scale:
    """Not from zero: eight failures in 300 tests must show as a drop."""
    deepest = _highest_usual([1 - rate for rate in rates if rate is not None])
    return Scale(round(1 - min(2 * _round_up(max(deepest, 0.01) / 2), 1), 6), 1, wording.percent)


def count_scale(counts: Values) -> Scale:
    return Scale(0, 2 * ceil(_round_up(max(_highest_usual(counts), 2) / 2)), "{:,.0f}".format, _brief)


def time_scale(seconds: Values) -> Scale:
    longest = max(_highest_usual(seconds), 0.002)
    unit, name = next((unit, name) for unit, name in _TIME_UNITS if longest >= 2 * unit)
    high = 2 * _round_up(longest / unit / 2) * unit
    return Scale(0, high, wording.duration, lambda value: f"{value / unit:g} {name}" if value else "0")


def sparkline(values: Sequence[float], digits: int = 1) -> str:
    """Points in a box of 100 by 100, whose top is the largest value."""
    top, step = max(values, default=0) or 1, 100 / max(len(values) - 1, 1)
    return " ".join(f"{at * step:.{digits}f},{100 - value / top * 100:.{digits}f}" for at, value in enumerate(values))


def _highest_usual(values: Values) -> float:
    """Leaves out the few values that dwarf all others, such as an outage's. The latest is news, so it stays."""
    ranked = sorted(filter(None, values), reverse=True)
    outliers = min(max(sum(value is not None for value in values) // 10, 1), len(ranked) // 2)
    usual = next((value for value in ranked if value <= _OUTLIER_FACTOR * ranked[outliers]), 0)
    return max(usual, next((value for value in reversed(values) if value is not None), 0))


def _round_up(value: float) -> float:
    """To a number that makes a tidy axis."""
    scale: float = 10 ** floor(log10(value))
    leading = ceil(value / scale - 1e-9)
    return (leading if leading <= 6 else 8 if leading <= 8 else 10) * scale


def _brief(number: float) -> str:
    return f"{number:,.0f}" if number < 10_000 else f"{number / 1000:g}k"


def _middle(part: Period) -> datetime:
    return datetime.combine(part.first, time()) + timedelta(part.days / 2)


def _json(**fields: object) -> str:
    return msgspec.json.encode(fields).decode()
