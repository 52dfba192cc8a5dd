"""One execution reported twice: in two formats, in an aggregate beside its parts, or in a copy of the file."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from testledger.intake.copies import without_aggregated, without_copies
from testledger.intake.reading import Report
from testledger.model import FAILING, Run, TestResult
from testledger.model.wording import count

# Formats that are not listed have 0. The higher one keeps more evidence.
_RICHNESS = {"tap": -4, "junit": -3, "testledger": -2, "ctrf": -1, "allure": 1, "playwright": 2, "robot": 2}
_FILLER = frozenset({"test", "tests", "suite", "root", "pytest", "jest", "vitest", "mocha", "surefire", "rspec"})
_ZONE_STEP_SECONDS = 15 * 60
_LONGEST_PREFIX_WORDS = 40
_UNTIMED = -1.0

Outcome = tuple[str, bool]
"""A test's name, as words, and whether it failed."""


class _Span(NamedTuple):
    started: datetime | None
    seconds: float

    @classmethod
    def of(cls, run: Run) -> _Span:
        return cls(run.info.started, run.info.duration or sum(test.duration or 0 for test in run.tests))


def without_twins(reports: list[Report]) -> tuple[list[Report], list[str]]:
    """The reports with each test once, and notices of what was left out."""
    kept, copies = without_copies(reports)
    kept, parts = without_aggregated(kept)
    kept, junit = _without_junit_of_api_runs(kept)
    reasons = (
        (copies, "another file is the same"),
        (parts, "an aggregate file has the same results"),
        (junit, "the runner's JSON is a richer report of the same run"),
    )
    notices = [
        f"Left out {_named(left_out)}, so that no test counts twice: {why}." for left_out, why in reasons if left_out
    ]
    formats = {_format(report) for report in kept}
    if len(formats) > 1:
        kept = _in_the_richest_format(kept, formats, notices)
    return kept, notices


def _named(reports: list[Report]) -> str:
    first = reports[0].source.label
    return first if len(reports) == 1 else f"{first} and {count(len(reports) - 1, 'more file')}"


def _format(report: Report) -> str:
    return next(iter(report.run.formats), "")


def _without_junit_of_api_runs(reports: list[Report]) -> tuple[list[Report], list[Report]]:
    """Newman's and Apidog's JUnit lists assertions where their JSON lists requests, but both state one start."""
    api_runs = {report.run.info.started: report.run for report in reports if _format(report) in ("newman", "apidog")}
    kept, twins = [], []
    for report in reports:
        started = report.run.info.started
        api_run = api_runs.get(started) if started and _format(report) == "junit" and not report.run.crashed else None
        if api_run and _tells_nothing_more(report.run, api_run):
            twins.append(report)
            del api_runs[started]
        else:
            kept.append(report)
    return kept, twins


def _tells_nothing_more(junit: Run, api_run: Run) -> bool:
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


def _in_the_richest_format(reports: list[Report], formats: set[str], notices: list[str]) -> list[Report]:
    richer = _Richer()
    kept: dict[Path, Report] = {}
    for name in sorted(formats, key=lambda name: (-_RICHNESS.get(name, 0), name)):
        group = [report for report in reports if _format(report) == name]
        twins = []
        # A file beside the richer one has the first claim to be its twin.
        for report in sorted(group, key=lambda report: report.source.path.parent not in richer.folders):
            rest = richer.claim(report, notices)
            if rest is not None:
                twins.append(report)
                report.run.tests = rest
            if rest != [] or report.run.crashed:
                kept[report.source.path] = report
        if twins:
            notices.append(f"The tests of {_named(twins)} are in a richer report of the same run, and count once.")
        richer.extend([report for report in group if report.source.path in kept])
    return [report for report in reports if report.source.path in kept]


class _Richer:
    """The results of the formats taken so far. Each can answer for one result of every poorer format."""

    def __init__(self) -> None:
        self.folders: set[Path] = set()
        self._testng_folders: set[Path] = set()
        self._waiting: list[Report] = []
        self._durations: defaultdict[Outcome, list[float]] = defaultdict(list)
        self._unclaimed: defaultdict[object, dict[Outcome, list[float]]] = defaultdict(dict)
        self._spans: defaultdict[Outcome, set[_Span]] = defaultdict(set)
        self._vocabulary: set[str] = set(_FILLER)

    def extend(self, reports: list[Report]) -> None:
        self._waiting += reports
        self.folders.update(report.source.path.parent for report in reports)
        self._testng_folders.update(report.source.path.parent for report in reports if _format(report) == "testng")
        self._unclaimed.clear()

    def _index(self) -> None:
        """Only once a poorer report asks, so the poorest format is never indexed."""
        while self._waiting:
            run = self._waiting.pop().run
            span, contexts = _Span.of(run), set()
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

    def claim(self, report: Report, notices: list[str]) -> list[TestResult] | None:
        """The tests that it alone has, if it reports the same execution; else None."""
        self._index()
        if not self._durations:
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

    def _at_the_same_time(self, run: Run, outcome: Outcome) -> bool:
        span = _Span.of(run)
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


def _overlap(one: _Span, other: _Span) -> bool:
    """Whether they may have run at once, given that JUnit often states local time with no zone."""
    if not (one.started and other.started):
        return True
    apart = abs((one.started - other.started).total_seconds())
    slack = 60 + max(one.seconds, other.seconds)
    off_a_zone = min(apart % _ZONE_STEP_SECONDS, -apart % _ZONE_STEP_SECONDS)
    return apart <= 14 * 3600 + slack and off_a_zone <= slack
