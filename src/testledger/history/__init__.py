"""Judgements about runs: causes, verdicts, bugs, flaky and slower tests. `replay` applies them to an archive."""

from testledger.history.judging import judge
from testledger.history.model import JudgedRun
from testledger.history.rules import Rules
from testledger.history.state import StreamState
from testledger.history.streams import default_branch_of, stream_of
from testledger.model import MaskedRun
from testledger.settings import Settings

__all__ = ["judge_alone"]


def judge_alone(run: MaskedRun, settings: Settings) -> JudgedRun:
    """Judge a run that has no past."""
    default_branch = default_branch_of([run.info], settings.default_branch)
    stream = stream_of(run.info, default_branch)
    return judge(run, stream, stream.branch == default_branch, StreamState(stream), None, Rules(settings)).run
