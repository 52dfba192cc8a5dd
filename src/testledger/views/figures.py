"""A period's figures, each with its change from the period before."""

from collections.abc import Callable
from typing import NamedTuple

from testledger.history.headline import Figures
from testledger.model.wording import duration, percent

# A run's time wanders by this much for no reason.
NOISE_IN_DURATION = 0.1


class Figure(NamedTuple):
    title: str
    value: str
    change: str
    tone: str  # "p" better, "f" worse, "s" neither.


def figures(now: Figures, before: Figures) -> list[Figure]:
    return [
        _figure("Pass rate", _as_shown(now.pass_rate), _as_shown(before.pass_rate), percent, _points, good_direction=1),
        _figure("Open bugs", now.open_bugs, before.open_bugs, _number, _number, good_direction=-1),
        _figure("Flaky tests", now.flaky_tests, before.flaky_tests, _number, _number, good_direction=-1),
        _figure("Duration", now.duration, before.duration, duration, duration, _direction_for_time(now, before)),
        _figure("Suite size", now.suite_size, before.suite_size, _number, _number, good_direction=0),
    ]


def _figure(
    title: str,
    now: float | None,
    before: float | None,
    say: Callable[[float], str],
    say_change: Callable[[float], str],
    good_direction: int,
) -> Figure:
    if now is None:
        return Figure(title, "–", "", "s")
    if before is None:
        return Figure(title, say(now), "", "s")
    if say(now) == say(before):
        return Figure(title, say(now), "no change", "s")
    gain = (now - before) * good_direction
    change = f"{'▲' if now > before else '▼'} {say_change(abs(now - before))}"
    return Figure(title, say(now), change, "p" if gain > 0 else "f" if gain < 0 else "s")


def _direction_for_time(now: Figures, before: Figures) -> int:
    clear = now.duration and before.duration and abs(now.duration / before.duration - 1) > NOISE_IN_DURATION
    return -1 if clear else 0


def _number(value: float) -> str:
    return f"{value:,.0f}"


def _as_shown(rate: float | None) -> float | None:
    """So that the change is the difference between the two rates that people read."""
    return None if rate is None else float(percent(rate).removesuffix("%")) / 100


def _points(change: float) -> str:
    return f"{change * 100:.1f} points"
