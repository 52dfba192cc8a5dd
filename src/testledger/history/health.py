"""Where a stream stands now."""

from collections.abc import Mapping

from testledger.history.flakiness import flaky_tests
from testledger.history.model import FlakyTest, JudgedRun, PendingCheck, StreamHealth, TestTrack
from testledger.history.slowdowns import slowdowns
from testledger.history.state import GONE_AFTER, StreamState, Track, as_marks


def health_of(state: StreamState, window: list[JudgedRun], versions: Mapping[str, str]) -> StreamHealth:
    tracks = {test_id: track for test_id, track in state.tracks.items() if track.absences < GONE_AFTER}
    tests = [_test_track(test_id, track, len(window), versions.get(test_id)) for test_id, track in tracks.items()]
    flaky = [
        _flaky_test(test_id, tracks[test_id], len(window), evidence)
        for test_id, evidence in flaky_tests(state).items()
        if test_id in tracks
    ]
    # A failure spoils a run more than a retry does.
    flaky.sort(key=lambda test: (-test.runs_spoiled, -test.marks.count("f"), test.id))
    pending = [
        PendingCheck(test.id, test.name, test.module, state.pending[test.id]) for test in tests if test.now == "u"
    ]
    return StreamHealth(state.stream, window, tests, flaky, slowdowns(tracks, window), pending)


def _test_track(test_id: str, track: Track, runs: int, current_version: str | None) -> TestTrack:
    marks = as_marks(track.trail).rjust(runs, "-")
    stale = None not in (current_version, track.version) and current_version != track.version
    now = "n" if stale else marks[-1]
    return TestTrack(
        test_id,
        track.full_name,
        track.suite,
        track.file,
        track.module,
        marks,
        now,
        stale,
        track.version,
        track.duration,
    )


def _flaky_test(test_id: str, track: Track, runs: int, evidence: str) -> FlakyTest:
    trail = track.trail.lower()
    spoiled = trail.count("f") + trail.count("r")
    return FlakyTest(
        test_id, track.full_name, track.module, f"It {evidence}.", spoiled, as_marks(trail).rjust(runs, "-")
    )
