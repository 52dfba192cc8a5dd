"""A build's results, ready to be judged: each run as a row, and the runs of one stream as one row."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cached_property, reduce
from itertools import compress, count, groupby
from math import nan
from operator import attrgetter, or_

from testledger.history.builds import job_of
from testledger.history.causes import CauseGroup, Failure
from testledger.history.environment_errors import outage_of
from testledger.history.flaky import NEVER_BY_CHANCE
from testledger.history.marks import (
    CHECKED,
    TestSet,
    mark_in,
    marks_of,
    members,
    numbers_with,
    row_of,
    tests_with,
    with_marks,
    worst,
)
from testledger.history.model import PASSES, Mark, ModuleTotals, Outcomes, RunRef, grouped
from testledger.history.signature import signature_of
from testledger.history.state import Evidence, StreamState
from testledger.model import FAILING, MaskedRun, Status, Stream, TestResult, Totals

_LEAST_CUT_OFF = 5
_LEAST_SHARE_CUT_OFF = 0.05
_MOST_WORKERS = 16
_MOST_FAILURES_TO_STOP_AT = 25  # In a run with more, any removed test is likely to follow one.
_MATRIX_STARTS_WITHIN = 300  # Seconds.

type Retries = dict[int, tuple[Evidence, list[str]]]
"""For each test that passed at a later try: what kind of try, and the fingerprints of those that failed."""


class RunResults:
    def __init__(
        self,
        run: MaskedRun,
        ref: RunRef,
        stream: Stream,
        modules: Mapping[str, Sequence[TestResult]],
        numbers: Sequence[int],
    ) -> None:
        self.run, self.ref, self.stream, self.numbers = run, ref, stream, numbers
        self.totals = Totals.of(run.tests)
        self.modules = {name: _module_totals(tests) for name, tests in modules.items()}
        self.replaced = False
        self.groups: list[CauseGroup] = []

        marks = marks_of(run.tests)
        module_of = {
            test.id: name
            for name, tests in modules.items()
            if self.modules[name].failed
            for test in tests
            if test.status in FAILING
        }
        self.failures = [
            Failure(test := run.tests[at], numbers[at], module_of[test.id], signature_of(test), ref, stream)
            for at in numbers_with(marks, Mark.FAILED)
        ]
        self.retries = self._retries()
        self.row = row_of(marks, numbers)
        if self.retries:
            self.row = with_marks(self.row, ((number, Mark.RETRIED) for number in self.retries))

    @cached_property
    def tests(self) -> TestSet:
        return tests_with(self.row)

    @cached_property
    def checked(self) -> TestSet:
        return tests_with(self.row, CHECKED)

    @cached_property
    def ids(self) -> dict[int, str]:
        return dict(zip(self.numbers, map(attrgetter("id"), self.run.tests), strict=True))

    @property
    def is_broken(self) -> bool:
        return self.run.crashed is not None or not self.checked

    def is_like(self, other: RunResults) -> bool:
        """Whether the two are of the same tests, as opposed to being shards."""
        shared = (self.tests & other.tests).bit_count()
        return shared * 2 > min(self.tests.bit_count(), other.tests.bit_count())

    def may_be_shard_of(self, other: RunResults) -> bool:
        """A run that several shards were added to has no label of its own."""
        ours, theirs = self.run.info.shard, other.run.info.shard
        return ours == theirs or not ours or not theirs

    def is_try_of(self, other: RunResults) -> bool:
        return self.may_be_shard_of(other) and self.is_like(other)

    def looks_stopped(self, missing: TestSet, last_tests: Sequence[int]) -> bool:
        """Whether a failure cut the run short, as with `pytest -x`, which leaves no sign but the `missing` tests.

        `last_tests` are those with which whole runs end.
        """
        if not missing or not 0 < len(self.failures) <= _MOST_FAILURES_TO_STOP_AT:
            return False
        tests, lost = self.run.tests, missing.bit_count()
        is_end_missing = any(missing >> number & 1 for number in last_tests)
        if tests[-1].status in FAILING and self.numbers[-1] not in last_tests:
            # In a random order, the usual end may have run.
            return is_end_missing or lost > len(tests) * _LEAST_SHARE_CUT_OFF
        # Parallel workers each finish the test that they have begun.
        tail = tests[-min(_MOST_WORKERS, max(4, len(tests) // 10)) :]
        if is_end_missing and lost > 1 and any(test.status in FAILING for test in tail):
            return True
        # Another runner's file may follow that of the one which stopped. Tests are numbered much as they run.
        stretch = (1 << _LEAST_CUT_OFF) - 1
        return len(self.failures) < 3 and any(missing >> each.number + 1 & stretch == stretch for each in self.failures)

    def outcomes(self) -> Outcomes:
        durations = [nan if seconds is None else seconds for seconds in map(attrgetter("duration"), self.run.tests)]
        if isinstance(self.numbers, range):
            return Outcomes(self.row, array("f", [nan] * self.numbers.start + durations).tobytes())
        by_number = array("f", [nan]) * len(self.row)
        for number, seconds in zip(self.numbers, durations, strict=True):
            by_number[number] = seconds
        return Outcomes(self.row, by_number.tobytes())

    def _retries(self) -> Retries:
        tests, retries = self.run.tests, {}
        for flag, evidence in (("passed_on_rerun", Evidence.RERUN), ("flaky", Evidence.RETRY)):
            for at in compress(count(), map(attrgetter(flag), tests)):
                test = tests[at]
                told = [each for each in test.attempts if each.message or each.trace or each.steps]
                signatures = [signature_of(test, attempt) for attempt in told if attempt.status in FAILING]
                # A job that is run again after an outage says nothing about its tests.
                after_outage = evidence is Evidence.RERUN and any(outage_of(each, test.name) for each in signatures)
                if test.status is Status.PASSED and not after_outage:
                    retries[self.numbers[at]] = (evidence, [each.fingerprint for each in signatures])
        return retries


def _module_totals(tests: Sequence[TestResult]) -> ModuleTotals:
    statuses = list(map(attrgetter("status"), tests))
    passed = statuses.count(Status.PASSED)
    failed = statuses.count(Status.FAILED) + statuses.count(Status.ERROR) if passed < len(tests) else 0
    flaky = sum(test.status is Status.PASSED for test in filter(attrgetter("flaky"), tests))
    return ModuleTotals(len(tests), passed, failed, flaky, sum(filter(None, map(attrgetter("duration"), tests)), 0.0))


class StreamResults:
    """What one build found in one stream. A test fails if it fails in any of the runs that count."""

    def __init__(self, all_runs: list[RunResults], baseline: StreamState) -> None:
        self.all_runs, self._baseline = all_runs, baseline
        self._earlier_passes: dict[RunRef, TestSet] = {}
        self._reruns: Retries = {}
        by_job = grouped((job_of(run.run.info, with_shard=False), run) for run in all_runs)
        for tries in by_job.values():
            self._replace_attempts(tries)
        self.runs = [run for run in all_runs if not run.replaced]
        self.is_matrix = any(
            run.is_try_of(other)
            for tries in by_job.values()
            for at, run in enumerate(tries)
            for other in tries[:at]
            if not (run.replaced or other.replaced) and run.run.info.attempt == other.run.info.attempt
        )
        self.stream, self.ref = self.runs[0].stream, self.runs[0].ref

        self.row = worst(run.row for run in self.runs)
        # A job that is run again with only the tests that failed leaves the earlier passes standing.
        if unrepeated := reduce(or_, self._earlier_passes.values(), 0) & ~tests_with(self.row, CHECKED):
            passes = ((number, Mark.PASSED) for number in members(unrepeated))
            self.row = with_marks(self.row, passes, unrepeated.bit_length())
        retries = self._reruns | {number: retry for run in self.runs for number, retry in run.retries.items()}
        self.retries = {number: retry for number, retry in retries.items() if mark_in(self.row, number) in PASSES}
        rerun = [number for number, (evidence, _) in self.retries.items() if evidence is Evidence.RERUN]
        for number in rerun if len(rerun) >= NEVER_BY_CHANCE else ():
            del self.retries[number]
        if self._reruns:
            self.row = with_marks(self.row, ((number, Mark.RETRIED) for number in self.retries))

    def checked_with(self, run: RunResults) -> TestSet:
        """What the run checked together with its build's other shards. Another job of a matrix is no help to it."""
        shards = (other.checked for other in self.runs if other is not run and not other.is_like(run))
        return reduce(or_, shards, run.checked | self._earlier_passes.get(run.ref, 0))

    def present_with(self, run: RunResults) -> TestSet:
        shards = (other.tests for other in self.runs if other is not run and not other.is_like(run))
        return reduce(or_, shards, run.tests | self._earlier_passes.get(run.ref, 0))

    def _replace_attempts(self, tries: list[RunResults]) -> None:
        attempt_of = _attempts(tries)
        current: list[RunResults] = []
        for _, same_attempt in groupby(sorted(tries, key=attempt_of.__getitem__), attempt_of.__getitem__):
            attempt = list(same_attempt)
            for later in attempt:
                earlier = [run for run in current if run.is_try_of(later)]
                # A try that crashed before it reported a test can only be matched by elimination.
                if not earlier and not any(run.replaced and run.is_try_of(later) for run in tries):
                    earlier = [run for run in current if not run.tests and run.may_be_shard_of(later)][:1]
                peers = sum(run is later or run.is_try_of(later) for run in attempt)
                # Which job of an unlabelled matrix was run again is unknown, unless they all were.
                is_whole = peers >= max(Counter(map(attempt_of.__getitem__, earlier)).values(), default=0)
                for run in earlier if is_whole else ():
                    if self._is_repeated(run, later):
                        self._replace(run, later)
                        current.remove(run)
            current += attempt

    def _is_repeated(self, earlier: RunResults, later: RunResults) -> bool:
        """Whether the later attempt ran the tests that failed and, if the earlier was cut short, the others too."""
        if tests_with(earlier.row, Mark.FAILED) & ~later.checked:
            return False
        if not earlier.checked & ~later.checked:
            return True
        missing = tests_with(self._baseline.last_in_full, CHECKED) & ~reduce(or_, (run.tests for run in self.all_runs))
        was_cut_short = earlier.run.crashed is not None or earlier.run.stopped_early
        return not (was_cut_short or earlier.looks_stopped(missing, self._baseline.last_tests))

    def _replace(self, earlier: RunResults, later: RunResults) -> None:
        earlier.replaced = True
        passes = self._earlier_passes.pop(earlier.ref, 0) | tests_with(earlier.row, PASSES)
        self._earlier_passes[later.ref] = self._earlier_passes.get(later.ref, 0) | passes
        again = {failure.number: failure for failure in later.failures}
        for failure in earlier.failures:
            if failure.number in again:
                again[failure.number].tries = failure.tries + 1
            if not outage_of(failure.signature, failure.test.name):
                self._reruns[failure.number] = (Evidence.RERUN, [failure.signature.fingerprint])


def _attempts(tries: Sequence[RunResults]) -> dict[RunResults, tuple[int, int]]:
    """What orders the tries of one job. Runs of one attempt are equal in it."""
    infos = [run.run.info for run in tries]
    if any(info.attempt or info.job_id or info.build for info in infos):
        return {run: (info.attempt or 1, info.job_id or 0) for run, info in zip(tries, infos, strict=True)}
    # With nothing from a CI host to go by, a run is a later try if it began well after the one before, which had ended.
    attempts, number, end = {}, 0, None
    for run in tries:
        number += end is not None and run.ref.started >= end
        seconds = run.run.info.duration or sum(module.duration for module in run.modules.values())
        attempts[run], end = (
            (number, 0),
            run.ref.started + timedelta(seconds=min(max(seconds, _MATRIX_STARTS_WITHIN), 86400)),
        )
    return attempts
