"""The very same results in two files: a copy, or an aggregate beside its parts. Each gives (kept, left out)."""

from collections import Counter
from pathlib import Path

from testledger.intake.reading import Report
from testledger.model import Run, TestResult


def without_copies(reports: list[Report]) -> tuple[list[Report], list[Report]]:
    """Without a stated start, equal files may well be equal shards."""
    kept, copies = [], []
    firsts: dict[object, Run] = {}
    for report in reports:
        run = report.run
        first = firsts.setdefault((run.info.started, *map(_exactly, run.tests[:1])), run)
        if run.info.started and first is not run and first == run:
            copies.append(report)
        else:
            kept.append(report)
    return kept, copies


def _exactly(test: TestResult) -> tuple[object, ...]:
    return test.suite, test.name, test.variant, test.status, test.duration


def without_aggregated(reports: list[Report]) -> tuple[list[Report], list[Report]]:
    """Parts whose every result, to the millisecond, is in a file of more suites or in Ant's TESTS-*.xml."""

    def breadth(report: Report) -> tuple[bool, int]:
        return report.source.path.name.startswith("TESTS-"), len({test.suite for test in report.run.tests})

    breadths = {report.source.path: breadth(report) for report in reports}
    holders: dict[object, tuple[Report, Counter[tuple[object, ...]]]] = {}
    left_out: dict[Path, Report] = {}
    for report in sorted(reports, key=lambda report: breadths[report.source.path], reverse=True):
        results = Counter(map(_exactly, report.run.tests))
        if not results:
            continue
        if not report.run.crashed and (found := holders.get(next(iter(results)))):
            whole, unclaimed = found
            wide, narrow = breadths[whole.source.path], breadths[report.source.path]
            timed = wide[0] or any(test.duration for test in report.run.tests)
            if wide > narrow and timed and all(unclaimed[key] >= times for key, times in results.items()):
                unclaimed.subtract(results)
                left_out[report.source.path] = report
                continue
        for key in results:
            holders.setdefault(key, (report, results))
    return [report for report in reports if report.source.path not in left_out], list(left_out.values())
