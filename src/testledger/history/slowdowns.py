"""Lasting steps in duration, told apart from noise and from a machine that is slow at everything."""

from collections.abc import Sequence
from math import log, sqrt
from statistics import median
from typing import NamedTuple

from testledger.history.model import RunRef, Slowdown, TestInfo
from testledger.model import Stream
from testledger.model.wording import count, duration

RUNS_BEFORE = 5
RUNS_AFTER = 4
LEAST_RATIO = 1.5
LEAST_SECONDS = 0.1
_LEAST_SIGNAL = 3.0  # The step, in standard deviations of the noise,
_LEAST_CERTAINTY = 6.0  # and in standard errors, which asks more of a short history.
_LEAST_TIMED = 0.002  # Below this, a runner's rounding hides a machine's speed.
_PACE_SAMPLE = 120

Series = list[float | None]


class Rise(NamedTuple):
    at: int  # The position of its first run.
    before: float
    after: float
    durations: list[float]
    runs_since: int


def slowdowns(
    modules: dict[str, dict[int, Series]], runs: Sequence[RunRef], catalog: Sequence[TestInfo], stream: Stream
) -> list[Slowdown]:
    """`modules` holds each test's duration in each of the runs, by the test's number."""
    pace = _pace(modules, len(runs))
    found = []
    for module, tests in modules.items():
        rises = {number: rise for number, series in tests.items() if (rise := _rise(series, pace))}
        if whole := _module_rise(tests, rises, pace):
            found.append(_slowdown(module, module, None, whole, runs, stream))
        found += [
            _slowdown(catalog[number].name, module, catalog[number].id, rise, runs, stream)
            for number, rise in rises.items()
            if not whole or not _explains(whole, rise)
        ]
    return sorted(found, key=lambda slowdown: slowdown.before - slowdown.after)


def _pace(modules: dict[str, dict[int, Series]], runs: int) -> list[float]:
    """How slow the machine was in each run: what most modules, or with few modules most tests, say."""
    by_module = []
    for tests in list(modules.values())[:: len(modules) // _PACE_SAMPLE + 1]:
        timed = [series for series in tests.values() if next(filter(None, series), 0) >= _LEAST_TIMED]
        spread = timed[:: len(timed) * min(len(modules), _PACE_SAMPLE) // (2 * _PACE_SAMPLE) + 1]
        if spread:
            by_module.append([_relative(series) for series in spread])
    voters = [_medians(tests) for tests in by_module] if len(by_module) >= 3 else [r for m in by_module for r in m]
    return [pace or 1.0 for pace in _medians(voters)] if len(voters) >= 3 else [1.0] * runs


def _relative(series: Series) -> Series:
    usual = median(filter(None, series))
    return [seconds and seconds / usual for seconds in series]


def _medians(rows: list[Series]) -> Series:
    return [median(filter(None, column)) if any(column) else None for column in zip(*rows, strict=True)]


def _module_rise(tests: dict[int, Series], rises: dict[int, Rise], pace: list[float]) -> Rise | None:
    """None when a few slow tests are all there is to it."""
    if len(tests) < 3 or not (whole := _rise(_total(list(tests.values()), pace), pace)):
        return None
    if not rises or (len(rises) >= 3 and len(rises) * 2 > len(tests)):
        return whole
    others = [series for number, series in tests.items() if number not in rises]
    return whole if len(others) > 1 and _rise(_total(others, pace), pace) else None


def _total(rows: list[Series], pace: list[float]) -> Series:
    filled = [_filled(series, pace) if None in series else series for series in rows]
    return [sum(filter(None, column)) for column in zip(*filled, strict=True)]


def _filled(series: Series, pace: list[float]) -> Series:
    """A gap takes the test's usual time, so that one that is added, skipped or failing moves no total."""
    paced = list(zip(series, pace, strict=True))
    usual = median([seconds / slowness for seconds, slowness in paced if seconds is not None] or [0.0])
    return [usual * slowness if seconds is None else seconds for seconds, slowness in paced]


def _explains(whole: Rise, rise: Rise) -> bool:
    return abs(whole.at - rise.at) <= 2 or rise.after * whole.before < LEAST_RATIO * whole.after * rise.before


def _rise(series: Series, pace: list[float]) -> Rise | None:
    raw = [seconds for seconds in series if seconds is not None]
    if len(raw) < RUNS_BEFORE + RUNS_AFTER:
        return None
    # Most tests stop here, cheaply. All but one of the latest runs must be slow.
    latest, earliest = sorted(raw[-RUNS_AFTER:])[1], sorted(raw[:RUNS_BEFORE])[RUNS_BEFORE // 2]
    if latest < LEAST_SECONDS or latest < earliest * LEAST_RATIO**0.5:
        return None
    positions = [at for at, seconds in enumerate(series) if seconds is not None]
    levels = [log(max(seconds, _LEAST_TIMED) / pace[at]) for at, seconds in zip(positions, raw, strict=True)]
    split = _split(levels, (median(levels[:RUNS_BEFORE]) + median(levels[-RUNS_AFTER:])) / 2)
    if split < RUNS_BEFORE or len(levels) - split < RUNS_AFTER or not _is_clear_step(levels[:split], levels[split:]):
        return None
    before, after = median(raw[:split]), median(raw[split:])
    if after - before < LEAST_SECONDS or after < before * LEAST_RATIO**0.5:
        return None
    return Rise(positions[split], before, after, raw, len(raw) - split)


def _split(levels: list[float], middle: float) -> int:
    """The place that leaves the fewest values on the wrong side of the middle; the latest, if several do."""
    best = balance = lowest = 0
    for at, level in enumerate(levels, 1):
        balance += 1 if level > middle else -1
        if balance <= lowest:
            best, lowest = at, balance
    return best


def _is_clear_step(before: list[float], after: list[float]) -> bool:
    low, high = median(before), median(after)
    if high - low < log(LEAST_RATIO) - 1e-9:
        return False
    middle = (low + high) / 2
    strays = sum(level > middle for level in before) + sum(level <= middle for level in after)
    deviations = sorted([abs(level - low) for level in before] + [abs(level - high) for level in after])
    # Two thirds of normal noise lie within one standard deviation, and a few spikes do not move that mark.
    noise = deviations[len(deviations) * 7 // 10]
    is_lasting = min(after[-2:]) > middle
    needed = max(_LEAST_SIGNAL, _LEAST_CERTAINTY * sqrt(1 / len(before) + 1 / len(after)))
    return is_lasting and strays * 8 <= len(deviations) and high - low >= needed * noise


def _slowdown(
    name: str, module: str, test_id: str | None, rise: Rise, runs: Sequence[RunRef], stream: Stream
) -> Slowdown:
    since = runs[rise.at]
    reason = (
        f"It took {duration(rise.before)} before {since.label} and has taken {duration(rise.after)} "
        f"in the {count(rise.runs_since, 'run')} since, which the machine's speed does not explain."
    )
    # Durations are kept in single precision.
    before, after, *durations = (float(f"{seconds:.7g}") for seconds in (rise.before, rise.after, *rise.durations))
    return Slowdown(name, module, test_id, before, after, since, reason, durations, [stream])
