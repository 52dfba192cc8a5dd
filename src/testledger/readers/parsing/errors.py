"""What the user is told when a result file is cut off or is past a limit."""

from testledger.errors import LedgerError
from testledger.limits import MAX_FILE_BYTES, MAX_NESTING, MAX_TESTS_PER_RUN

ENDS_INSIDE_TEST = "The result file ends inside this test, so its outcome is unknown."


def check_test_count(count: int, label: str) -> None:
    if count > MAX_TESTS_PER_RUN:
        raise LedgerError(f"{label} holds more than {MAX_TESTS_PER_RUN:,} tests, the limit for a run. Split the run.")


def too_large(label: str) -> LedgerError:
    return LedgerError(
        f"{label} is larger than {MAX_FILE_BYTES // 1024**2:,} MiB, the limit for a result file. "
        "Have the runner capture less output, or write several files."
    )


def too_deep(label: str) -> LedgerError:
    return LedgerError(
        f"{label} is nested more than {MAX_NESTING} levels deep, which is the limit. "
        "Check that a test runner wrote it, or leave it out."
    )


def cut_off_reason(label: str) -> str:
    return f"{label} is cut off: the runner stopped while writing it."


def invalid_bytes_notice(label: str) -> str:
    return f"{label} has bytes that are not valid in its encoding; each is shown as \ufffd. Write the file as UTF-8."
