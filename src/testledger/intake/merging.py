"""Making one run of several reports."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from testledger.intake.reading import Report

_RUNS_APART = timedelta(hours=2)


def modified(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)


def repeats(reports: Sequence[Report]) -> tuple[Report, Report, bool] | None:
    """Two reports with mostly the same tests, and whether they ran hours apart. Such a pair is preferred."""
    dated = sorted(
        (report.run.info.started or modified(report.source.path), index) for index, report in enumerate(reports)
    )
    first_seen: dict[tuple[str, str, str], tuple[datetime, int]] = {}
    pair = None
    for entry in dated:
        started, index = entry
        keys = {(test.suite, test.name, test.variant) for test in reports[index].run.tests}
        earlier = sorted(seen for key in keys if (seen := first_seen.setdefault(key, entry)) is not entry)
        if len(earlier) > len(keys) / 2:
            then, other = earlier[len(keys) // 2]
            if started - then >= _RUNS_APART:
                return reports[other], reports[index], True
            pair = pair or (reports[other], reports[index], False)
    return pair
