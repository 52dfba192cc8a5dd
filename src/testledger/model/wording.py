"""Numbers, times and counts as people read them, the same in every sentence and on every page."""

from collections.abc import Iterable
from datetime import date, datetime, tzinfo
from math import floor

from testledger.model.run import RunInfo

# Not strftime, whose names follow the machine's locale.
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(rate: float | None) -> str:
    """Rounded down, so that a run with a failure never shows 100%."""
    if rate is None:
        return "–"
    return f"{floor(rate * 1000 + 1e-9) / 10:g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return "<1 ms" if seconds < 0.0005 else f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s" if rest else f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    if hours < 10 and minutes:
        return f"{hours} h {minutes} min"
    return f"{round(seconds / 3600)} h" if hours < 47 else f"{round(hours / 24)} days"


def day(moment: datetime, zone: tzinfo) -> str:
    return short_date(moment.astimezone(zone))


def short_date(when: date, this_year: int | None = None) -> str:
    """With its year, unless that is `this_year`."""
    return f"{when.day} {MONTHS[when.month - 1]}" + ("" if when.year == this_year else f" {when.year}")


def day_and_time(moment: datetime, zone: tzinfo) -> str:
    return f"{day(moment, zone)}, {moment.astimezone(zone):%H:%M}"


def run_label(info: RunInfo, zone: tzinfo) -> str:
    """What a run is called on pages: its build number if it has one, or when it started."""
    if info.build:
        label = f"#{info.build}" if info.build.isdigit() else info.build
        return f"{label} (attempt {info.attempt})" if (info.attempt or 1) > 1 else label
    return day_and_time(info.started, zone) if info.started else info.id


def listed(names: Iterable[str]) -> str:
    """Such as "cart", "cart and tax" or "cart, tax and 3 more"."""
    *first, last = names
    if len(first) > 2:
        first, last = first[:2], f"{len(first) - 1} more"
    return f"{', '.join(first)} and {last}" if first else last
