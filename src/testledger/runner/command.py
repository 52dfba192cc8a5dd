"""Running a test command until it exits, times out or is interrupted, and ending the processes that it started."""

import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import PIPE, Popen
from time import monotonic
from typing import BinaryIO, NamedTuple

import psutil

from testledger.model.wording import duration
from testledger.runner.output import OutputMask, OutputRelay

GRACE_SECONDS = 3.0
_POLL_SECONDS = 0.05
_REFRESH_SECONDS = 0.5
# The codes of shells and of coreutils' timeout.
_TIMED_OUT, _NOT_EXECUTABLE, _NOT_FOUND, _SIGNALLED = 124, 126, 127, 128
_GAVE_UP = r"stopping after \d+ failures|stopped early after \d+ maximum allowed failures"  # pytest, Playwright.
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_INTERRUPTED, _INTERNAL_ERROR = "it was interrupted", "an internal error"
_RUNNER_EXIT_CODES = (
    (r"\bpy\.?test(?![\w/-])", {2: _INTERRUPTED, 3: _INTERNAL_ERROR, 4: "a usage error"}),
    (r"\b(?:robot|pabot)\b", {252: "invalid data or options", 253: _INTERRUPTED, 255: _INTERNAL_ERROR}),
    (
        r"\bbazel(?:isk)?\b",
        {8: _INTERRUPTED, 33: "it ran out of memory", 36: _INTERNAL_ERROR, 37: _INTERNAL_ERROR},
    ),
)
# For a runner that is started by a script, which hides its name and may change its code.
_CLOSING_MESSAGES = (
    (r"(?m)^INTERNALERROR> ", _INTERNAL_ERROR),
    (r"(?m)^!+ (?:KeyboardInterrupt|Interrupted: |_pytest\.outcomes\.Exit)", _INTERRUPTED),
)


class CommandResult(NamedTuple):
    exit_code: int
    crash: str | None = None  # Why it did not exit by itself.
    tail: str = ""  # The last of its output, masked.
    seconds: float = 0.0


def execute(
    command: Sequence[str], timeout: float | None, mask: OutputMask, stdout: BinaryIO, stderr: BinaryIO
) -> CommandResult:
    processes = ProcessTree()
    began = monotonic()
    # Through a pipe, Python would hold its output back. `which` finds npm.cmd for npm on Windows.
    environment = {"PYTHONUNBUFFERED": "1", **os.environ, processes.mark: "1"}
    program = shutil.which(command[0]) if sys.platform == "win32" else None
    with _deferred_signals() as received:
        try:
            process = Popen([program or command[0], *command[1:]], stdout=PIPE, stderr=PIPE, env=environment)
        except OSError as error:
            code = _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
            return CommandResult(code, f"The command {command[0]} could not be started: {error.strerror}.")
        processes.add(process.pid)
        assert process.stdout and process.stderr
        relay = OutputRelay({process.stdout: stdout, process.stderr: stderr}, mask)
        try:
            code, crash = _wait(process, timeout, received, processes, relay)
            seconds = monotonic() - began
            _stop(processes, relay, interrupt=process.poll() is None, had_ctrl_c=signal.SIGINT in received)
        finally:
            processes.send(None)
            process.kill()
            process.wait()
        # A process that is beyond our reach, such as a container's, may hold the pipes open for ever.
        deadline = monotonic() + 10 * GRACE_SECONDS
        while relay.is_open and monotonic() < deadline and relay.pass_on(1.0):
            pass
    return CommandResult(code, crash, relay.finish(), seconds)


def stopped_early(result: CommandResult) -> bool:
    """Whether the runner said that it gave up at a failure. Its result file may not."""
    return bool(result.exit_code) and re.search(_GAVE_UP, _last_lines(result)) is not None


def _last_lines(result: CommandResult) -> str:
    return "\n".join(re.sub(r"\x1b\[[\d;]*m", "", result.tail).splitlines()[-10:])


def abnormal_exit(command: Sequence[str], result: CommandResult, failures: int) -> str | None:
    """What led to a non-zero exit code, if it was more than failed tests."""
    code, line = result.exit_code, " ".join(command)
    if not re.search(r"\bg?make\b", line):  # It exits 2 for any failure, and its targets are named after runners.
        for name, meanings in _RUNNER_EXIT_CODES:
            if code in meanings and re.search(name, line):
                return meanings[code]
    last_lines = _last_lines(result)
    if meaning := next((meaning for pattern, meaning in _CLOSING_MESSAGES if re.search(pattern, last_lines)), None):
        return meaning
    if code == failures:  # Mocha, Cypress and Robot exit with the number of failed tests.
        return None
    if code == _TIMED_OUT:
        return "it timed out"
    if _SIGNALLED < code < _SIGNALLED + 32:
        return f"it was ended by {_signal_name(code - _SIGNALLED)}"
    if code in (_NOT_EXECUTABLE, _NOT_FOUND):
        return "a program could not be started"
    # 3 is pytest's code for it, but Bazel's for failed tests. 70 is sysexits' code, and the high ones are Windows'.
    is_bazel = re.search(r"(?i)bazel|Executed \d+ out of", line + last_lines)
    return _INTERNAL_ERROR if code == 70 or code >= 0xC0000000 or (code == 3 and not is_bazel) else None


def _wait(
    process: Popen[bytes], timeout: float | None, received: list[int], processes: ProcessTree, relay: OutputRelay
) -> tuple[int, str | None]:
    began = refreshed = monotonic()
    while (code := process.poll()) is None and not received:
        if timeout and monotonic() - began > timeout:
            return _TIMED_OUT, f"The command timed out after {duration(timeout)}."
        relay.pass_on(_POLL_SECONDS)
        if monotonic() - refreshed > _REFRESH_SECONDS:
            processes.refresh()
            refreshed = monotonic()
    if received or code is None:
        how = "Ctrl-C" if received[0] == signal.SIGINT else _signal_name(received[0])
        return _SIGNALLED + received[0], f"The run was interrupted by {how}."
    if code < 0:
        return _SIGNALLED - code, f"The command was killed by {_signal_name(-code)}."
    return code, None


def _stop(processes: ProcessTree, relay: OutputRelay, *, interrupt: bool, had_ctrl_c: bool) -> None:
    """Gently first: most runners write the results that they have when they are interrupted."""

    def give_time() -> None:
        deadline = monotonic() + GRACE_SECONDS
        while monotonic() < deadline and processes.living():
            relay.pass_on(_POLL_SECONDS)

    if interrupt:
        # A terminal sends Ctrl-C to the command too, and a second one would cut its cleanup short.
        if sys.platform != "win32" and not (had_ctrl_c and any(map(os.isatty, range(3)))):
            processes.send(signal.SIGINT)
        give_time()
    processes.send(signal.SIGTERM)
    give_time()


def _signal_name(number: int) -> str:
    with suppress(ValueError):
        return signal.Signals(number).name
    return f"signal {number}"


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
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


class ProcessTree:
    """The processes that a command started.

    A process belongs if it was seen to descend from the command, or if it inherited our mark.
    The mark finds those that were orphaned between two refreshes, as a server started with `&` is.
    """

    def __init__(self) -> None:
        self.mark = f"STARTED_BY_TESTLEDGER_{os.urandom(6).hex().upper()}"
        self._older = set(psutil.process_iter())
        self._members: set[psutil.Process] = set()

    def add(self, pid: int) -> None:
        with suppress(psutil.Error):
            self._members.add(psutil.Process(pid))

    def refresh(self) -> None:
        self._members = set(filter(_is_alive, self._members))
        seen: set[psutil.Process] = set()
        for member in sorted(self._members, key=psutil.Process.create_time):
            if member not in seen:
                with suppress(psutil.Error):
                    seen.update(member.children(recursive=True))
        self._members |= seen

    def living(self) -> list[psutil.Process]:
        for process in set(psutil.process_iter()) - self._older - self._members:
            with suppress(psutil.Error):
                if self.mark in process.environ():
                    self._members.add(process)
        self.refresh()
        return list(filter(_is_alive, self._members))

    def send(self, number: int | None) -> None:
        """Signal every member; None kills them."""
        for process in self.living():
            with suppress(psutil.Error):
                process.send_signal(number) if number else process.kill()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
