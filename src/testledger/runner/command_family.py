"""The processes that a command started, on any system."""

import os
from contextlib import suppress

import psutil


class Family:
    """A process belongs if it was seen to descend from the command, or if it inherited our mark.

    The mark finds those that were orphaned between two looks, as a server started with `&` is.
    """

    def __init__(self) -> None:
        self.mark = f"STARTED_BY_TESTLEDGER_{os.urandom(6).hex().upper()}"
        self._older = set(psutil.process_iter())
        self._members: set[psutil.Process] = set()

    def found(self, pid: int) -> None:
        with suppress(psutil.Error):
            self._members.add(psutil.Process(pid))

    def look(self) -> None:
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
        self.look()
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
