"""Judgements about runs: builds, causes, bugs, flaky and slower tests. `load` applies them to an archive."""

from testledger.history.engine import judge_alone

__all__ = ["judge_alone"]
