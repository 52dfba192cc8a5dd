"""One execution reported twice: in two formats, in an aggregate beside its parts, or in a copy of the file.

A result is left out only if another that is kept has the same name and outcome, and ran at the same time.
"""

import re
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from testledger.intake.source_runs import SourceRun, sharing_a_suite
from testledger.model import FAILING, Run, TestResult
from testledger.model.wording import count

# Formats that are not listed have 0. The higher one keeps more evidence.
_RICHNESS = {"tap": -4, "junit": -3, "testledger": -2, "ctrf": -1, "allure": 1}
_RICHNESS |= {"cucumber-messages": 1, "playwright": 2, "robot": 2}
_FILLER = frozenset({"test", "tests", "suite", "root", "pytest", "jest", "vitest", "mocha", "surefire", "rspec"})
_ZONE_STEP_SECONDS = 15 * 60
_LONGEST_PREFIX_WORDS = 40
_UNTIMED = -1.0

_NameAndFailure = tuple[str, bool]
"""A test's name, as words, and whether it failed."""


class _TimeSpan(NamedTuple):
    started: datetime | None
    seconds: float

    @classmethod
    def of(cls, run: Run) -> _TimeSpan:
        return cls(run.info.started, run.info.duration or sum(test.duration or 0 for test in run.tests))


def without_duplicates(reports: list[SourceRun]) -> tuple[list[SourceRun], list[str]]:
    """The reports with each test once, and notices of what was left out."""
    kept, copies = _without_copies(reports)
    kept, parts = _without_aggregated(kept)
    kept, junit = _without_junit_of_api_runs(kept)
    reasons = (
        (copies, "another file is the same"),
        (parts, "an aggregate file has the same results"),
        (junit, "the runner's JSON is a richer report of the same run"),
    )
    notices = [
        f"Left out {_named(left_out)}, so that no test counts twice: {why}." for left_out, why in reasons if left_out
    ]
    formats = {report.format for report in kept}
    if len(formats) > 1:
        kept = _in_the_richest_format(kept, formats, notices)
    return kept, notices


def _without_copies(reports: list[SourceRun]) -> tuple[list[SourceRun], list[SourceRun]]:
    """The reports kept and those left out. Without a stated start, equal files may well be equal shards."""
    kept, copies = [], []
    firsts: dict[object, Run] = {}
    for report in reports:
        run = report.run
        first = firsts.setdefault((run.info.started, *map(_exact_result, run.tests[:1])), run)
        if run.info.started and run.tests and first is not run and first == run:
            copies.append(report)
        else:
            kept.append(report)
    return kept, copies


def _exact_result(test: TestResult) -> tuple[object, ...]:
    return test.suite, test.name, test.variant, test.qualifier, test.status, test.duration, test.message


def _without_aggregated(reports: list[SourceRun]) -> tuple[list[SourceRun], list[SourceRun]]:
    """Leaves out a file if its every result, to the millisecond, is in a file of more suites or Ant's TESTS-*.xml."""

    def breadth(report: SourceRun) -> tuple[bool, int]:
        return report.source.path.name.startswith("TESTS-"), len({test.suite for test in report.run.tests})

    candidates = sharing_a_suite(reports)
    breadths = {report.source.path: breadth(report) for report in candidates}
    holders: dict[object, tuple[SourceRun, Counter[tuple[object, ...]]]] = {}
    left_out: dict[Path, SourceRun] = {}
    for report in sorted(candidates, key=lambda report: breadths[report.source.path], reverse=True):
        results = Counter(map(_exact_result, report.run.tests))
        if not results:
            continue
        if _is_complete(report.run) and (found := holders.get(next(iter(results)))):
            whole, unclaimed = found
            wide, narrow = breadths[whole.source.path], breadths[report.source.path]
            timed = wide[0] or any(test.duration for test in report.run.tests)
            is_covered = all(unclaimed[key] >= times for key, times in results.items())
            if wide > narrow and timed and is_covered and _starts_within(report.run, whole.run):
                unclaimed.subtract(results)
                left_out[report.source.path] = report
                continue
        for key in results:
            holders.setdefault(key, (report, results))
    return [report for report in reports if report.source.path not in left_out], list(left_out.values())


def _starts_within(part: Run, whole: Run) -> bool:
    """A part that started before the aggregate did, or long after it, is another execution of the same tests."""
    if not (part.info.started and whole.info.started):
        return True
    return -1 <= (part.info.started - whole.info.started).total_seconds() <= 60 + _TimeSpan.of(whole).seconds


def _is_complete(run: Run) -> bool:
    return not run.crashed and not run.stopped_early


def _named(reports: list[SourceRun]) -> str:
    first = reports[0].source.label
    return first if len(reports) == 1 else f"{first} and {count(len(reports) - 1, 'more file')}"


def _without_junit_of_api_runs(reports: list[SourceRun]) -> tuple[list[SourceRun], list[SourceRun]]:
    """Newman's and Apidog's JUnit lists assertions where their JSON lists requests, but both state one start."""
    api_runs = {report.run.info.started: report.run for report in reports if report.format in ("newman", "apidog")}
    kept, duplicates = [], []
    for report in reports:
        started = report.run.info.started
        api_run = api_runs.get(started) if started and report.format == "junit" and _is_complete(report.run) else None
        if api_run and _adds_nothing(report.run, api_run):
            duplicates.append(report)
            del api_runs[started]
        else:
            kept.append(report)
    return kept, duplicates


def _adds_nothing(junit: Run, api_run: Run) -> bool:
    failed = [test for test in api_run.tests if test.status in FAILING]
    failures = {check.name for test in failed for check in test.checks if check.status in FAILING}
    failures.update(test.name for test in failed)
    if failed:
        failures.add("(suite)")  # What a request that failed outside any assertion is called in JUnit.
    vocabulary = {word for test in api_run.tests for word in _words(f"{test.suite} {test.name}")}
    return all(
        vocabulary.issuperset(_words(test.suite)) and (test.status not in FAILING or test.name in failures)
        for test in junit.tests
    )


def _in_the_richest_format(reports: list[SourceRun], formats: set[str], notices: list[str]) -> list[SourceRun]:
    richer = _RicherResults()
    kept: dict[Path, SourceRun] = {}
    for name in sorted(formats, key=lambda name: (-_RICHNESS.get(name, 0), name)):
        group = [report for report in reports if report.format == name]
        duplicates = []
        # A file beside the richer one is the most likely to be its duplicate.
        for report in sorted(group, key=lambda report: report.source.path.parent not in richer.folders):
            rest = richer.claim(report, notices)
            if rest is None:
                kept[report.source.path] = report
                continue
            duplicates.append(report)
            if rest or not _is_complete(report.run):
                kept[report.source.path] = report._replace(run=replace(report.run, tests=rest))
        if duplicates:
            notices.append(f"The tests of {_named(duplicates)} are in a richer report of the same run, and count once.")
        richer.extend([kept[report.source.path] for report in group if report.source.path in kept])
    return [kept[report.source.path] for report in reports if report.source.path in kept]


class _RicherResults:
    """The results of the formats taken so far. Each can be the duplicate of one result of every poorer format."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()
        self._testng_folders: set[Path] = set()
        self._waiting: list[SourceRun] = []
        self._durations: defaultdict[_NameAndFailure, list[float]] = defaultdict(list)
        self._unclaimed: defaultdict[object, dict[_NameAndFailure, list[float]]] = defaultdict(dict)
        self._spans: defaultdict[_NameAndFailure, set[_TimeSpan]] = defaultdict(set)
        self._vocabulary: set[str] = set(_FILLER)

    def extend(self, reports: list[SourceRun]) -> None:
        self._waiting += reports
        self.folders.update(report.source.path.parent for report in reports)
        self._testng_folders.update(report.source.path.parent for report in reports if report.format == "testng")
        self._unclaimed.clear()

    def _index(self) -> None:
        """Only once a poorer report asks, so the poorest format is never indexed."""
        while self._waiting:
            run = self._waiting.pop().run
            span, contexts = _TimeSpan.of(run), set()
            for test in run.tests:
                name = _words(test.name)
                self._vocabulary.update(name)
                contexts.add((test.suite, test.file, test.variant))
                results = [((" ".join(name), test.status in FAILING), _total_duration(test))]
                # The JUnit of API runners has an entry for each assertion.
                results += [((" ".join(_words(each.name)), each.status in FAILING), _UNTIMED) for each in test.checks]
                for outcome, duration in results:
                    self._durations[outcome].append(duration)
                    self._spans[outcome].add(span)
            self._vocabulary.update(word for context in contexts for word in _words(" ".join(context)))

    def claim(self, report: SourceRun, notices: list[str]) -> list[TestResult] | None:
        """If the report is of the same execution, the tests that only it has. Otherwise None."""
        self._index()
        if not self._durations or not report.run.tests:
            return None
        folder = report.source.path.parent
        # TestNG writes its results as JUnit several times, each in a folder of its own.
        unclaimed = self._unclaimed[None if self._testng_folders.isdisjoint((folder, folder.parent)) else folder]
        known_context = cache(lambda suite, variant: self._vocabulary.issuperset(_words(f"{suite} {variant}")))
        rest, taken = [], []
        agreeing = contradicting = 0
        for test in report.run.tests:
            name = self._known_name(test.name) if known_context(test.suite, test.variant) else None
            outcome = (name or "", test.status in FAILING)
            if outcome not in unclaimed:
                unclaimed[outcome] = sorted(self._durations.get(outcome, ()))
            if name is None or not unclaimed[outcome]:
                rest.append(test)
                contradicting += name is not None and outcome not in self._durations
                continue
            duration = _total_duration(test)
            other = _pop_nearest(unclaimed[outcome], duration)
            taken.append((outcome, other))
            agreeing += _UNTIMED in (duration, other) or abs(duration - other) <= 0.05 + 0.2 * max(duration, other)
        alike = 2 * (len(taken) + contradicting) > len(report.run.tests)
        if (
            alike
            and not contradicting
            and 2 * agreeing >= len(taken)
            and self._at_the_same_time(report.run, taken[0][0])
        ):
            return rest
        for outcome, duration in taken:
            insort(unclaimed[outcome], duration)
        if alike:
            notices.append(
                f"{report.source.label} has the tests of a report in another format, with other results or times, "
                "so both were counted. If they are one run, pass only one of them."
            )
        return None

    def _known_name(self, name: str) -> str | None:
        return next(
            (each for each in _spellings(name) if (each, False) in self._durations or (each, True) in self._durations),
            None,
        )

    def _at_the_same_time(self, run: Run, outcome: _NameAndFailure) -> bool:
        span = _TimeSpan.of(run)
        return any(_overlap(span, other) for other in self._spans[outcome])


def _words(text: str) -> list[str]:
    """Formats join and capitalise the same words differently."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", text).lower())


def _spellings(name: str) -> Iterator[str]:
    """JUnit reporters put the suite's titles before a name and the parameters after it."""
    for text in dict.fromkeys((name, re.split(r"[\[(]", name, maxsplit=1)[0])):
        words = _words(text)
        for skipped in range(min(len(words), _LONGEST_PREFIX_WORDS)):
            yield " ".join(words[skipped:])


def _total_duration(test: TestResult) -> float:
    if test.duration is None:
        return _UNTIMED
    return test.duration + sum(attempt.duration or 0 for attempt in test.attempts)


def _pop_nearest(durations: list[float], wanted: float) -> float:
    position = bisect_left(durations, wanted)
    if position == len(durations) or (position and wanted - durations[position - 1] < durations[position] - wanted):
        position -= 1
    return durations.pop(position)


def _overlap(one: _TimeSpan, other: _TimeSpan) -> bool:
    """Whether they may have run at once, given that JUnit often states local time with no zone."""
    if not (one.started and other.started):
        return True
    apart = abs((one.started - other.started).total_seconds())
    slack = 60 + max(one.seconds, other.seconds)
    off_a_zone = min(apart % _ZONE_STEP_SECONDS, -apart % _ZONE_STEP_SECONDS)
    return apart <= 14 * 3600 + slack and off_a_zone <= slack
