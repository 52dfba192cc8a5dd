"""pytest writes some tests more than once: for an error in teardown after a failure, and for each rerun."""

from testledger.model import FAILING, Attempt, Status, TestResult
from testledger.readers.parsing.failures import paragraphs

_RERUN_MESSAGE = "This attempt failed and was run again. pytest's JUnit XML does not say why."


def fold_repeats(tests: list[TestResult], stated_count: int | None) -> list[TestResult]:
    """An attempt that was run again is written as a pass, and only the header's count gives it away.

    Under xdist, other tests may come between a test's attempts.
    """
    has_reruns = stated_count is not None and stated_count < len(tests)
    if not has_reruns and not any(map(_failed_in_teardown, tests)):
        return tests
    folded: list[TestResult] = []
    positions: dict[tuple[str, str], int] = {}
    attempts: dict[int, list[Attempt]] = {}
    for test in tests:
        position = positions.get((test.suite, test.name))
        earlier = None if position is None else folded[position]
        if earlier and earlier.status in FAILING and _failed_in_teardown(test):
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


def _failed_in_teardown(test: TestResult) -> bool:
    return test.message.startswith("failed on teardown")
