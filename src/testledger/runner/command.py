"""Running a test command to its end, whatever that end is."""

import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from time import monotonic
from typing import BinaryIO, NamedTuple

from testledger.model.wording import duration
from testledger.runner.command_family import Family
from testledger.runner.command_output import Relay

GRACE_SECONDS = 3.0
_POLL_SECONDS = 0.05
_LOOK_SECONDS = 0.5
# The codes of shells and of coreutils' timeout.
_TIMED_OUT, _NOT_EXECUTABLE, _NOT_FOUND, _SIGNALLED = 124, 126, 127, 128
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


class Ending(NamedTuple):
    exit_code: int
    crash: str | None = None  # Why it did not come to an end of its own.
    tail: str = ""  # The last of its output, masked.
    seconds: float = 0.0


def execute(
    command: Sequence[str], timeout: float | None, mask: Callable[[str], str], stdout: BinaryIO, stderr: BinaryIO
) -> Ending:
    family = Family()
    began = monotonic()
    # Through a pipe, Python would hold its output back. `which` finds npm.cmd for npm on Windows.
    environment = {"PYTHONUNBUFFERED": "1", **os.environ, family.mark: "1"}
    program = shutil.which(command[0]) if sys.platform == "win32" else None
    with _signals_noted() as received:
        try:
            process = Popen([program or command[0], *command[1:]], stdout=PIPE, stderr=PIPE, env=environment)
        except OSError as error:
            code = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
            return Ending(code, f"The command {command[0]} could not be started: {error.strerror}.")
        family.found(process.pid)
        assert process.stdout and process.stderr
        relay = Relay({process.stdout: stdout, process.stderr: stderr}, mask)
        try:
            code, crash = _wait(process, timeout, received, family, relay)
            seconds = monotonic() - began
            _stop(family, relay, interrupt=process.poll() is None, had_ctrl_c=signal.SIGINT in received)
        finally:
            family.send(None)
            process.kill()
            process.wait()
        # A process that is beyond our reach, such as a container's, may hold the pipes open for ever.
        deadline = monotonic() + 10 * GRACE_SECONDS
        while relay.is_open and monotonic() < deadline and relay.pass_on(1.0):
            pass
    return Ending(code, crash, relay.finish(), seconds)


def _wait(
    process: Popen[bytes], timeout: float | None, received: list[int], family: Family, relay: Relay
) -> tuple[int, str | None]:
    began = looked = monotonic()
    while (code := process.poll()) is None and not received:
        if timeout and monotonic() - began > timeout:
            return _TIMED_OUT, f"The command timed out after {duration(timeout)}."
        relay.pass_on(_POLL_SECONDS)
        if monotonic() - looked > _LOOK_SECONDS:
            family.look()
            looked = monotonic()
    if received or code is None:
        how = "Ctrl-C" if received[0] == signal.SIGINT else _signal_name(received[0])
        return _SIGNALLED + received[0], f"The run was interrupted by {how}."
    if code < 0:
        return _SIGNALLED - code, f"The command was killed by {_signal_name(-code)}."
    return code, None


def _stop(family: Family, relay: Relay, *, interrupt: bool, had_ctrl_c: bool) -> None:
    """Gently first: most runners write the results that they have when they are interrupted."""

    def give_time() -> None:
        deadline = monotonic() + GRACE_SECONDS
        while monotonic() < deadline and family.living():
            relay.pass_on(_POLL_SECONDS)

    if interrupt:
        # A terminal sends Ctrl-C to the command too, and a second one would cut its tidying short.
        if sys.platform != "win32" and not (had_ctrl_c and any(map(os.isatty, range(3)))):
            family.send(signal.SIGINT)
        give_time()
    family.send(signal.SIGTERM)
    give_time()


def _signal_name(number: int) -> str:
    with suppress(ValueError):
        return signal.Signals(number).name
    return f"signal {number}"


@contextmanager
def _signals_noted() -> Iterator[list[int]]:
    """Signals that would end us are noted instead, so that the run is recorded first."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _STOPPING if hasattr(signal, name) and on_main_thread]
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN  # As under nohup.
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
