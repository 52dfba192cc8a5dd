"""Periods as people type them."""

import re
from datetime import UTC, datetime, timedelta

from testledger.errors import LedgerError

_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "y": 365 * 24}


def parse_since(text: str, now: datetime) -> datetime:
    """When a period such as "12h", "90d", "8w" or "1y" began, or the date or time given. UTC unless it names a zone."""
    text = text.strip()
    try:
        if period := re.fullmatch(r"(?i)(\d+(?:\.\d+)?) ?(h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?)", text):
            return now - timedelta(hours=float(period[1]) * _HOURS[period[2][0].lower()])
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC)
    except ValueError, OverflowError:
        raise LedgerError(
            "The period is not understood. Write it as 12h, 90d, 8w or 1y, or give a date such as 2026-12-01."
        ) from None
