"""Periods: whole days in the project's time zone, and how people type them."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from math import ceil
from typing import Literal, Self

from msgspec import Struct

from testledger.errors import LedgerError
from testledger.model.wording import short_date

type Unit = Literal["day", "week", "month", "quarter"]

WEEK = 7
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "y": 365 * 24}
# A period is compared with an equally long one before it, which must still fit the calendar.
_EARLIEST = date(1970, 1, 1)


class Period(Struct, frozen=True, gc=False):
    """Includes its first and its last day."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> Self:
        return cls(last - timedelta(days - 1), last)

    @classmethod
    def around(cls, day: date, unit: Unit) -> Self:
        """The calendar's week, month or quarter that holds the day. Weeks begin on Monday."""
        if unit == "day":
            return cls(day, day)
        if unit == "week":
            return cls.ending(day + timedelta(WEEK - 1 - day.weekday()), WEEK)
        months = 3 if unit == "quarter" else 1
        first = date(day.year, day.month - (day.month - 1) % months, 1)
        return cls(first, (first + timedelta(31 * months)).replace(day=1) - timedelta(1))

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def before(self) -> Self:
        """The equally long period that this one follows."""
        return self.ending(self.first - timedelta(1), self.days)

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def split(self, unit: Unit) -> list[Period]:
        """The first and the last part may be cut short."""
        parts, first = [], self.first
        while first <= self.last:
            parts.append(Period(first, min(Period.around(first, unit).last, self.last)))
            first = parts[-1].last + timedelta(1)
        return parts

    def label(self, this_year: int | None = None) -> str:
        """Such as "3 Dec to 9 Dec 2026" or "30 Dec 2026 to 5 Jan 2027"."""
        last = short_date(self.last, this_year)
        return last if self.days == 1 else f"{short_date(self.first, self.last.year)} to {last}"


def day_of(moment: datetime, zone: tzinfo) -> date:
    return moment.astimezone(zone).date()


def parse_period(text: str, last: date, zone: tzinfo) -> Period:
    """The days up to `last`, from a length such as "7d" or from the first day. Part of a day counts as a whole one."""
    try:
        if length := _length(text):
            return Period.ending(last, min(ceil(length / timedelta(1)), (last - _EARLIEST).days + 1))
        moment = datetime.fromisoformat(text.strip())
        first = day_of(moment, zone) if moment.tzinfo else moment.date()
    except ValueError, OverflowError:
        raise _not_understood() from None
    return Period(max(first, _EARLIEST), last)


def parse_since(text: str, now: datetime) -> datetime:
    """When a period such as "12h", "90d", "8w" or "1y" began, or the date or time given. UTC unless it names a zone."""
    try:
        if (length := _length(text)) is not None:
            return now - length
        moment = datetime.fromisoformat(text.strip())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except ValueError, OverflowError:
        raise _not_understood() from None


def _length(text: str) -> timedelta | None:
    found = re.fullmatch(r"(?i)(\d+(?:\.\d+)?) ?(h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?)", text.strip())
    return timedelta(hours=float(found[1]) * _HOURS[found[2][0].lower()]) if found else None


def _not_understood() -> LedgerError:
    return LedgerError(
        "The period is not understood. Write it as 12h, 90d, 8w or 1y, or give a date such as 2026-12-01."
    )
