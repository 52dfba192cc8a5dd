"""A run without its bulk. Statuses, messages, traces, steps and checks stay, so it is judged as before."""

from msgspec.structs import replace

from testledger.model import Attempt, Request, Response, Run, Step, TestResult


def thin(run: Run) -> Run:
    return replace(run, output="", tests=[_thin(test) for test in run.tests])


def _thin[Holder: (TestResult, Attempt, Step)](holder: Holder) -> Holder:
    thinned = replace(holder, output="", attachments=(), steps=tuple(map(_thin, holder.steps)))
    if not isinstance(thinned, Attempt):
        thinned.request, thinned.response = _bare(thinned.request), _bare(thinned.response)
    if isinstance(thinned, TestResult):
        thinned.error_output, thinned.attempts = "", tuple(map(_thin, thinned.attempts))
    return thinned


def _bare[Message: (Request, Response)](message: Message | None) -> Message | None:
    return message and replace(message, headers=None, body=None)
