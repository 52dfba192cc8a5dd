"""A run as a file for other tools: native JSON, CTRF or JUnit XML."""

from testledger.model import MaskedRun, Status, TestResult


def entries(run: MaskedRun) -> list[TestResult]:
    """Those formats have no word for a crash, so it becomes a failed entry: no other tool may show it green."""
    if not run.crashed:
        return run.tests
    return [*run.tests, TestResult("The run crashed", Status.ERROR, "testledger", message=run.crashed)]


def full_name(test: TestResult) -> str:
    """With the browser project or iteration, which other tools would otherwise take for a duplicate."""
    name = f"{test.name} [{test.variant}]" if test.variant else test.name
    return name or "(unnamed)"
