"""A run without its bulk. Statuses, messages, traces, steps and checks stay, so it is judged as before."""

from typing import TypeVar

from msgspec.structs import replace

from testledger.model import Attempt, Request, Response, Run, Step, TestResult

_Holder = TypeVar("_Holder", TestResult, Attempt, Step)
_Message = TypeVar("_Message", Request, Response)


def thin(run: Run) -> Run:
    return replace(run, output="", tests=[_thin(test) for test in run.tests])


def _thin(holder: _Holder) -> _Holder:
    thinned = replace(holder, output="", attachments=(), steps=tuple(map(_thin, holder.steps)))
    if not isinstance(thinned, Attempt):
        thinned.request, thinned.response = _bare(thinned.request), _bare(thinned.response)
    if isinstance(thinned, TestResult):
        thinned.error_output, thinned.attempts = "", tuple(map(_thin, thinned.attempts))
    return thinned


def _bare(message: _Message | None) -> _Message | None:
    return message and replace(message, headers=None, body=None)
