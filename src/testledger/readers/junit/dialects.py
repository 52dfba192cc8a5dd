"""What JUnit XML has no element for, and each runner writes in its own way: retries, load errors and stopped runs.

Every function takes the test cases that are directly inside one `testsuite`.
"""

import re
from collections.abc import Sequence
from operator import attrgetter

from testledger.model import FAILING, Attempt, Run, Status, TestResult
from testledger.readers.parsing.failures import paragraphs
from testledger.readers.parsing.results import OUTSIDE_TESTS, with_attempts
lazy from testledger.readers import go

_RERUN_MESSAGE = "This attempt failed and was run again. pytest's JUnit XML does not say why."
# The names that runners give to a failure outside any test.
_LOAD_ERROR_NAME = re.compile(
    rf"{re.escape(OUTSIDE_TESTS)}|\(suite\)|initializationError|classMethod|executionError"  # Ours, JUnit 4, Gradle.
    r"|(?:setUp|tearDown)(?:Class|Module)(?: \(.*\))?"  # unittest.
    r'|.*"(?:before|after) (?:all|each)" hook.*|.*An uncaught error was detected outside of a test'  # Mocha, Cypress.
    r"|\[(?:build|setup) failed\]"  # go-junit-report.
    r"|Test execution failure: .*"  # jest-junit.
)
_LOAD_ERROR_CLASSES = ("Test suite failed to run", "unittest.loader._FailedTest")
_JVM_CLASS = r"(?:\w+\.)*[A-Z][\w$]*"
_JVM_SIGNATURE = r"[^\[(]+\((?:[A-Za-z][\w.$\[\]]*(?:, )?)*\)(?:\[\d+\])?"  # `adds()`, `adds(int, String)[2]`.
_METHOD_NAME = r"[a-z][\w$]*(?:\[\d+.*\])?"
# JUnit 5's default names for a method's rows and repetitions, which every such method in a class shares.
_INVOCATION_NAME = r"\[\d+\].*|repetition \d+ of \d+"
_XCTEST_FAILURE = r"\bXCT(?:Assert|Unwrap)|\.swift:\d+"
_GO_TEST_NAME = r"(?:Test|Example|Fuzz|Benchmark)\S*"
_TEARDOWN = "failed on teardown"


def is_load_error(name: str, classname: str, suite_name: str) -> bool:
    """Of a failed case. Surefire gives such a case no name or its class's, and Vitest and node give it its file's."""
    if name == classname == suite_name and "." in name and re.fullmatch(_JVM_CLASS, name):
        return True
    if classname in _LOAD_ERROR_CLASSES or (classname and not name) or _LOAD_ERROR_NAME.fullmatch(name):
        return True
    return classname in (name, "test") and bool(re.fullmatch(r"\S+\.[cm]?[jt]sx?", name))


def read_pytest(tests: list[TestResult], stated_count: int | None, run: Run, label: str) -> list[TestResult]:
    for test in [test for test in tests if test.name in ("(unnamed)", "internal")]:
        if test.name == "(unnamed)" and test.status is Status.PASSED:
            test.status, test.message = Status.NOT_RUN, "pytest stopped during this test, and did not record its name."
            run.crashed = run.crashed or f"pytest was interrupted during a test, says {label}."
        elif test.suite == "pytest" and test.status in FAILING:
            test.load_error, run.crashed = True, f"pytest hit an internal error, says {label}."
    # After a collection error, pytest runs nothing unless it is told to.
    if any(test.load_error for test in tests) and all(t.load_error or t.status is Status.SKIPPED for t in tests):
        run.stopped_early = True
    has_reruns = stated_count is not None and stated_count < len(tests)
    if has_reruns or any(test.message.startswith(_TEARDOWN) for test in tests if test.message):
        return _fold_pytest_repeats(tests, has_reruns=has_reruns)
    return tests


def _fold_pytest_repeats(tests: list[TestResult], *, has_reruns: bool) -> list[TestResult]:
    """An error in teardown gets a second case. So does each rerun: as a pass, which the header does not count.

    Under xdist, other tests may come between a test's attempts.
    """
    folded: list[TestResult] = []
    positions: dict[tuple[str, str], int] = {}
    attempts: dict[int, list[Attempt]] = {}
    for test in tests:
        position = positions.get((test.suite, test.name))
        earlier = None if position is None else folded[position]
        if earlier and earlier.status in FAILING and test.message.startswith(_TEARDOWN):
            earlier.message = paragraphs([earlier.message, test.message])
            earlier.trace = paragraphs([earlier.trace, test.trace])
            earlier.output = test.output or earlier.output
            earlier.error_output = test.error_output or earlier.error_output
        elif earlier and position is not None and earlier.status is Status.PASSED and has_reruns:
            output = paragraphs([earlier.output, earlier.error_output])
            attempt = Attempt(Status.FAILED, earlier.duration, _RERUN_MESSAGE, output=output)
            attempts.setdefault(position, []).append(attempt)
            folded[position] = test
        else:
            positions[test.suite, test.name] = len(folded)
            folded.append(test)
    for position, earlier_attempts in attempts.items():
        folded[position].attempts = tuple(earlier_attempts)
        folded[position].flaky = folded[position].status is Status.PASSED
    return folded


def read_playwright(tests: Sequence[TestResult], run: Run) -> None:
    """A test that was skipped on purpose has a property that says so. The others were never reached."""
    for test in tests:
        annotations = (test.properties or {}).keys()
        if test.status is Status.SKIPPED and annotations.isdisjoint(("skip", "fixme")):
            test.status = Status.NOT_RUN
            run.stopped_early |= "serial" not in annotations


def is_interrupted_nextest(tests: Sequence[TestResult]) -> bool:
    """nextest passes the signal on to the tests that are running, and leaves out those that had not started."""
    return any(test.message.endswith((" 2 (SIGINT)", " 15 (SIGTERM)")) for test in tests)


def is_go(tests: Sequence[TestResult], properties: Sequence[tuple[str, str]]) -> bool:
    if any(name == "go.version" for name, _ in properties):
        return True
    has_go_output = any("--- FAIL: " in test.trace or "_test.go:" in test.trace for test in tests if test.trace)
    return has_go_output and all(re.fullmatch(_GO_TEST_NAME, test.name) for test in tests)


def read_go(tests: list[TestResult], run: Run) -> list[TestResult]:
    """gotestsum and go-junit-report give "Failed" as every message, and the test's output as its text."""
    cases = [test for test in tests if re.fullmatch(_GO_TEST_NAME, test.name) and test.name != "TestMain"]
    for test in tests:
        if test.status in FAILING and (test.load_error or test.name in ("TestMain", "Failure")):
            test.load_error, test.message = True, go.package_failure(test.trace)
    for test in cases:
        if test.status in FAILING and (test.trace or test.message.lower() == "failed"):
            test.message, test.trace = "", go.without_framing(test.trace)
        elif test.status is Status.SKIPPED and not test.output:
            test.message, test.output = "", go.without_framing(test.message)
    go.describe(cases)
    # gotestsum reruns each failed subtest on its own, so a parent may pass more than once.
    parents = {name for test in cases if "/" in test.name for name in go.parents_of(test.name)}
    repeats = _repeats(tests)
    retried = {key: group for key, group in repeats.items() if _is_retried(group, may_pass_again=key[1] in parents)}
    tests = _folded(tests, retried)
    go.fail_parents_of_failures(tests)
    run.stopped_early |= go.has_panic(tests)
    return tests


def fold_retries(tests: list[TestResult], *, has_unique_names: bool, is_gradle: bool) -> list[TestResult]:
    """Fold a case that is repeated after it failed, where the runner cannot give two tests one name."""
    repeats = {key: group for key, group in _repeats(tests).items() if not re.fullmatch(_INVOCATION_NAME, key[1])}
    # A repeat after a pass is no retry, and shows that names are shared here.
    if not repeats or not all(_is_retried(group) for group in repeats.values()):
        return tests
    # Under JUnit 5, Gradle names cases by their display names, which may look like anything.
    names_methods = is_gradle and not any(test.name.endswith(")") or test.name.startswith("[") for test in tests)

    def is_unique(failed: TestResult) -> bool:
        if has_unique_names or re.search(_XCTEST_FAILURE, failed.message):
            return True
        if not (re.fullmatch(_JVM_CLASS, failed.suite) and (is_gradle or "." in failed.suite)):
            return False
        if _is_unnumbered_invocation(failed):
            return False
        # TestNG gives every data row its method's name. JUnit 4 numbers them.
        ran_in_junit_4 = "org.junit.runners." in failed.trace and f".{failed.name}(" in failed.trace
        is_plain_method = (names_methods or ran_in_junit_4) and re.fullmatch(_METHOD_NAME, failed.name)
        return bool(is_plain_method or re.fullmatch(_JVM_SIGNATURE, failed.name))

    return _folded(tests, {key: group for key, group in repeats.items() if is_unique(group[0])})


def _is_unnumbered_invocation(failed: TestResult) -> bool:
    """A parameterised or repeated test may give all its invocations the method's name. Only the stack shows it.

    JUnit runs them from a stream, whose frames remain when Gradle has taken out JUnit's own.
    """
    callers = failed.trace.partition("\nCaused by: ")[0].rpartition("Method.invoke(")[2]
    return not failed.name.endswith("]") and ("stream.ForEachOps" in callers or "TestTemplate" in failed.trace)


def may_repeat_a_name(tests: Sequence[TestResult]) -> bool:
    """Most suites repeat none, which hashes show much faster than counting the pairs does."""
    return len(set(map(hash, map(attrgetter("suite", "name"), tests)))) < len(tests)


def _repeats(tests: Sequence[TestResult]) -> dict[tuple[str, str], list[TestResult]]:
    """The cases of each name that occurs more than once."""
    if not may_repeat_a_name(tests):
        return {}
    groups: dict[tuple[str, str], list[TestResult]] = {}
    for test in tests:
        groups.setdefault((test.suite, test.name), []).append(test)
    return {key: group for key, group in groups.items() if len(group) > 1}


def _is_retried(group: Sequence[TestResult], *, may_pass_again: bool = False) -> bool:
    """Failures, and then perhaps a pass. A skip after a failure must not hide it."""
    earlier = group[:1] if may_pass_again else group[:-1]
    return all(test.status in FAILING for test in earlier) and group[-1].status in (*FAILING, Status.PASSED)


def _folded(tests: list[TestResult], groups: dict[tuple[str, str], list[TestResult]]) -> list[TestResult]:
    folded = []
    for test in tests:
        group = groups.get((test.suite, test.name))
        if group is None:
            folded.append(test)
        elif test is group[0]:
            folded.append(with_attempts(group[-1], group[:-1]))
    return folded


def read_flaky_marks(tests: Sequence[TestResult], *, counts_flakes: bool, stated_failures: int) -> None:
    """Flank keeps the failure of a test that passed on a retry, and marks the case `flaky="true"`.

    Others use that mark for a test that is known to be flaky, but then their header counts its failure.
    """
    failed = [test for test in tests if test.status in FAILING]
    for test in failed if counts_flakes or stated_failures < len(failed) else ():
        if test.properties and test.properties.get("flaky") == "true":
            test.attempts += (Attempt(test.status, None, test.message, test.trace, test.error_type),)
            test.status, test.flaky = Status.PASSED, True
            test.message = test.trace = test.error_type = ""
            test.properties = {name: value for name, value in test.properties.items() if name != "flaky"} or None
