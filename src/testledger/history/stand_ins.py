"""Entries that stand for a file or suite that did not load. Once it loads they do not pass: they vanish."""

import re

from testledger.history.state import StreamState, Track
from testledger.model import TestResult


def is_stand_in(entry: TestResult | Track) -> bool:
    """Readers name one in brackets, as in "(suite)"; pytest and Jest name it after its file."""
    return entry.name in (entry.suite, entry.file) or (entry.name.startswith("(") and entry.name.endswith(")"))


def loaded_again(state: StreamState, tests: list[TestResult], marks: dict[str, str]) -> list[str]:
    """The failing stand-ins that this run lacks, although it has a pass from the place that they stood for."""
    absent = [test_id for test_id in state.failing if test_id not in marks and is_stand_in(state.tracks[test_id])]
    if not absent:
        return []
    places = {(test.suite, test.file) for test in tests if marks[test.id] in "pr"}
    suites = {suite[: end.start()] for suite, _ in places for end in re.finditer(r"[.:\\/]| > |$", suite)}
    files = {file for _, file in places if file}
    return [test_id for test_id in absent if (track := state.tracks[test_id]).suite in suites or track.file in files]
