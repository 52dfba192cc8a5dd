"""Modules over time: where it went wrong and when, who improved and who declined."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from functools import cached_property
from heapq import nsmallest
from typing import NamedTuple

from testledger.history.headline import Headline
from testledger.history.model import KIND_ORDER, Cause
from testledger.history.trends import ModuleSeries, Tally, Trends, rate_direction
from testledger.model.periods import Period, Unit
from testledger.model.wording import MONTHS, count, percent
from testledger.views.causes import Known, known_issue
from testledger.views.charts import TimeAxis
from testledger.views.grid import Cell
from testledger.views.labels import VERDICTS
from testledger.views.links import Links

MOST_MOVERS = 3
_MOST_DAYS_BY_WEEK = 750
_SHADES = ((0.5, "h4"), (0.9, "h3"), (0.99, "h2"), (1, "h1"))  # For pass rates below these.


class OwnerLink(NamedTuple):
    name: str
    url: str


class ModuleName(NamedTuple):
    """A module as every list shows it, with where it stands now."""

    name: str
    url: str
    owners: list[OwnerLink]
    failing: int
    tone: str
    known: Known | None


class HeatRow(NamedTuple):
    module: ModuleName
    rate: str
    cells: list[Cell]


class Mover(NamedTuple):
    module: ModuleName
    before: str
    now: str


class LowPoint(NamedTuple):
    """The worst quarter, week or day of a period."""

    title: str  # "Worst quarter"
    when: str
    rate: str
    module: ModuleName | None  # That with most failures, unless the environment caused most.
    share: str  # "94% of its failures"


class HeatMap(NamedTuple):
    axis: TimeAxis
    rows: list[HeatRow]
    left_out: str  # Such as "12 more modules, none with a failure".
    low_point: LowPoint | None
    improved: list[Mover]
    declined: list[Mover]
    more_improved: int
    more_declined: int
    compared: str  # What the movers are measured against.


class ModuleTrends:
    """The modules of some streams, as a headline's period ends."""

    def __init__(self, trends: Trends, headline: Headline, links: Links) -> None:
        self._trends, self._headline, self._links = trends, headline, links

    def name(self, module: str, fragment: str = "") -> ModuleName:
        history, links = self._trends.history, self._links
        owners = [OwnerLink(owner, links.owner(owner)) for owner in history.module_owners.get(module, ())]
        failing, tone, known = self._failing.get(module, (0, "", None))
        url = links.module(module)
        return ModuleName(module, url and url + fragment, owners, failing, tone, known)

    @cached_property
    def _failing(self) -> dict[str, tuple[int, str, Known | None]]:
        causes: dict[str, list[Cause]] = {}
        for number, (_, cause) in self._headline.failing.items():
            causes.setdefault(self._trends.history.tests[number].module, []).append(cause)
        found = {}
        for module, own in causes.items():
            kind = min((cause.kind for cause in own), key=KIND_ORDER.__getitem__)
            label = next((cause.known for cause in own if cause.known), None)
            known = known_issue(label, self._headline.period.last)
            if known and not all(cause.known for cause in own):
                known = known._replace(text=f"{known.text} ({sum(bool(cause.known) for cause in own):,} of them)")
            found[module] = (len(own), VERDICTS[kind].tone, known)
        return found

    def heat_map(self, period: Period, most_rows: int, fragment: str = "") -> HeatMap:
        """Modules with no failure fill up to half the rows. `fragment` opens a module's page at the same period."""
        series, axis = self._trends.modules, TimeAxis(period, "month" if period.days > _MOST_DAYS_BY_WEEK else None)
        tallies = {name: tally for name, each in series.items() if (tally := each.within(period)).runs}
        tallies |= {name: Tally() for name in self._failing.keys() - tallies.keys()}
        troubled = sum(bool(tally.own_failures or name in self._failing) for name, tally in tallies.items())

        def worst_first(name: str) -> tuple[bool, int, int, str, str]:
            tally = tallies[name]
            return name not in self._failing, -tally.own_failures, -tally.failed, name.casefold(), name

        names = nsmallest(min(max(troubled, most_rows // 2), most_rows), tallies, key=worst_first)
        rows = [
            HeatRow(self.name(name, fragment), percent(tallies[name].pass_rate), self._cells(name, axis))
            for name in names
        ]
        left_out = count(len(tallies) - len(rows), "more module") if len(tallies) > len(rows) else ""
        if left_out:
            left_out += (
                f", {troubled - len(rows):,} with failures" if troubled > len(rows) else " with no failure of their own"
            )
        compared, improved, declined = self._movers(period, tallies)

        def shown(changes: list[tuple[float, float, str]]) -> list[Mover]:
            return [
                Mover(self.name(name, fragment), percent(old), percent(new)) for old, new, name in changes[:MOST_MOVERS]
            ]

        more = [max(len(changes) - MOST_MOVERS, 0) for changes in (improved, declined)]
        low_point = self._low_point(period, fragment)
        return HeatMap(axis, rows, left_out, low_point, shown(improved), shown(declined), more[0], more[1], compared)

    def _cells(self, module: str, axis: TimeAxis) -> list[Cell]:
        series = self._trends.modules.get(module) or ModuleSeries()
        return [_cell(series.within(part), label) for part, label in zip(axis.parts, axis.labels, strict=True)]

    def _movers(
        self, period: Period, modules: Iterable[str]
    ) -> tuple[str, list[tuple[float, float, str]], list[tuple[float, float, str]]]:
        """What was compared, then the earlier and later rates of those that improved and of those that declined."""
        later, earlier, compared = period, period.before, "against the period before"
        if not self._trends.figures(earlier).runs:
            later = Period.ending(period.last, (period.days + 1) // 2)
            earlier, compared = later.before, "second half against first"
        changes = []
        for name in modules:
            series = self._trends.modules.get(name)
            if series and series.last_trouble >= earlier.first:
                old, new = series.within(earlier).pass_rate, series.within(later).pass_rate
                if old is not None and new is not None and rate_direction(new, old):
                    changes.append((old, new, name))
        changes.sort(key=lambda change: (-abs(change[1] - change[0]), change[2]))
        return (
            compared,
            [each for each in changes if each[1] > each[0]],
            [each for each in changes if each[1] < each[0]],
        )

    def _low_point(self, period: Period, fragment: str) -> LowPoint | None:
        unit: Unit = "quarter" if period.days > 180 else "day" if TimeAxis(period).unit == "day" else "week"
        # A quarter of which only a few days are in view would win through one bad night.
        parts = [part for part in period.split(unit) if unit != "quarter" or part.days > 30]
        rates = {part: rate for part in parts if (rate := self._trends.figures(part).pass_rate) is not None}
        if len(set(rates.values())) < 2 or (unit == "day" and self._trends.kinds_apart(period)):
            return None
        part = min(reversed(rates), key=rates.__getitem__)
        troubled = (item for item in self._trends.modules.items() if item[1].last_trouble >= part.first)
        failures = Counter({name: series.within(part).own_failures for name, series in troubled})
        failed, module = self._trends.figures(part).failed, None
        if failures.total() * 2 > failed:
            [(name, own)] = failures.most_common(1)
            module, share = self.name(name, fragment), own / failed
        else:
            share = 1 - failures.total() / failed
        when = _quarter(part.first) if unit == "quarter" else part.label(period.last.year)
        return LowPoint(f"Worst {unit}", when, percent(rates[part]), module, f"{percent(share)} of its failures")


def _quarter(day: date) -> str:
    first = (day.month - 1) // 3 * 3
    return f"Q{first // 3 + 1} {day.year} ({MONTHS[first]} to {MONTHS[first + 2]})"


def _cell(tally: Tally, label: str) -> Cell:
    rate = tally.pass_rate
    if not tally.failed:
        return Cell("p" if tally.passed else "s" if tally.runs else "a")
    outage = count(tally.environment_errors, "environment error") if tally.environment_errors else ""
    if rate is None or not tally.own_failures:
        return Cell("e", f"{label}: {outage}")
    title = f"{label}: {percent(rate)} passed, {count(tally.own_failures, 'failure')}" + (outage and f" and {outage}")
    if tally.own_failures == tally.flaky_failures:
        return Cell("r", f"{title} (flaky)")
    return Cell(next(shade for below, shade in _SHADES if rate < below), title)
