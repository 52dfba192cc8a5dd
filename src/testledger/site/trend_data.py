"""Health and trends for scripts and spreadsheets, under data/."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO

import msgspec
from msgspec.structs import asdict

from testledger.history.headline import Headline
from testledger.history.model import StreamHealth
from testledger.history.trends import Figures, Trends
from testledger.model import Stream
from testledger.model.periods import Period, Unit
from testledger.model.text import plain
from testledger.site.data import json_document
from testledger.site.folder import Files

MOST_MODULE_DAYS = 20_000  # Beyond this many rows, modules go by week.
_DAY_COLUMNS = ("date", *Figures.__struct_fields__)
_MODULE_COLUMNS = ("date", "days", "runs", "passed", "failed", "environment_errors")
# A spreadsheet takes these for the start of a formula. Where its list separator is ";", a cell may begin there too.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+\-@＝＋－＠])")


def trend_files(trends: Trends, headline: Headline, health: Mapping[Stream, StreamHealth]) -> Files:
    dates = sorted({build.day for builds in trends.streams.values() for build in builds})
    days = [{"date": day, **asdict(trends.figures(Period(day, day)))} for day in dates]
    unit: Unit = "day" if sum(len(series.days) for series in trends.modules.values()) <= MOST_MODULE_DAYS else "week"
    parts = sorted({Period.around(day, unit) for day in dates}, key=lambda part: part.first)
    modules = {
        name: [(part.first, part.days, *tally[:4]) for part in parts if (tally := series.within(part)).runs]
        for name, series in sorted(trends.modules.items())
    }
    as_objects = {
        name: [dict(zip(_MODULE_COLUMNS, row, strict=True)) for row in rows] for name, rows in modules.items()
    }
    yield "data/health.json", _health_json(trends, headline, [health[stream] for stream in trends.streams])
    yield "data/trends.json", msgspec.json.encode({"days": days, "modules": as_objects}) + b"\n"
    yield "data/trends.csv", _csv(_DAY_COLUMNS, (day.values() for day in days))
    owners = trends.history.module_owners
    labels = {name: (_as_text(name), _as_text(", ".join(owners.get(name, ())))) for name in modules}
    rows = ((*labels[name], *row) for name, own in modules.items() for row in own)
    yield "data/modules.csv", _csv(("module", "owners", *_MODULE_COLUMNS), rows)


def _health_json(trends: Trends, headline: Headline, streams: Sequence[StreamHealth]) -> bytes:
    def period_of(period: Period, figures: Figures) -> dict[str, object]:
        return {"first_day": period.first, "last_day": period.last, **asdict(figures)}

    running = [health for health in streams if not health.stopped]
    return json_document(
        {
            "headline": headline.text,
            "trend": headline.trend,
            "state": headline.state,
            "reason": headline.reason,
            "failing_tests": len(headline.failing),
            "this_period": period_of(headline.period, headline.now),
            "last_period": period_of(headline.period.before, headline.before),
            "stopped": [health.stream for health in streams if health.stopped],
            "flaky": [asdict(test) | {"stream": test.streams[0]} for test in trends.flaky],
            "slower": [asdict(found) | {"stream": found.streams[0]} for found in trends.slower],
            "pending": [asdict(check) | {"stream": health.stream} for health in running for check in health.pending],
            "stale": [
                {"id": test.id, "name": test.name, "module": test.module, "stream": health.stream}
                for health in running
                for test in health.tests
                if test.stale
            ],
        }
    )


def _csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """With the byte order mark by which Excel knows UTF-8."""
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    return _FORMULA.sub("'", plain(cell))
