"""Which stream a run belongs to, and which past it is compared with."""

from collections import Counter
from collections.abc import Iterable

from testledger.history.state import Ledger, StreamState
from testledger.model import MaskedRun, RunInfo, Stream

_SAMPLED_TESTS = 200


def default_branch_of(runs: Iterable[RunInfo], setting: str | None) -> str:
    if setting:
        return _short(setting)
    counts = Counter(_short(info.branch) for info in runs if info.branch and not info.pull_request)
    usual = next((name for name in ("main", "master") if name in counts), None)
    return usual or min(counts, key=lambda name: (-counts[name], name), default="")


def stream_of(info: RunInfo, default_branch: str) -> Stream:
    branch = _short(info.branch) if info.branch else default_branch
    # A fork's branch may have the same name as our default one.
    if info.pull_request and branch == default_branch:
        branch = f"pull request {info.pull_request}"
    return Stream(info.kind or "", info.environment or "", branch)


def baseline_for(run: MaskedRun, stream: Stream, ledger: Ledger) -> StreamState:
    """The default branch's stream of the same kind and environment, else the nearest that has most of these tests."""
    twin = Stream(stream.kind, stream.environment, ledger.default_branch)
    if twin in ledger.streams:
        return ledger.streams[twin]
    sample = [test.id for test in run.tests[:: len(run.tests) // _SAMPLED_TESTS + 1]]
    return max(
        (state for state in ledger.streams.values() if sum(map(state.tracks.__contains__, sample)) * 2 > len(sample)),
        key=lambda state: (
            state.stream.kind == stream.kind,
            state.stream.environment == stream.environment,
            state.window[-1].started,
        ),
        default=StreamState(twin),
    )


def _short(branch: str) -> str:
    return branch.removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix("origin/")
