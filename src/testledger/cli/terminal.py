"""Everything that the command line prints goes through here, masked and stripped of control codes."""

import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TextIO

import click
lazy from rich.console import Console
lazy from rich.progress import Progress as Bars

from testledger.errors import LedgerError
from testledger.model.text import for_log
from testledger.progress import Progress
lazy from testledger.masking import Masker
lazy from testledger.settings.schema import MaskingSettings

SECONDS_BEFORE_A_BAR = 0.4
SECONDS_BETWEEN_LINES = 5.0


class Terminal(Progress):
    """Results go to standard output; progress and trouble to standard error."""

    def __init__(self) -> None:
        self.verbose = False
        self.mask: Callable[[str], str] = _masked_by_default
        self.stdout_is_taken = False  # By a report.
        self._bars: Bars | None = None

    def result(self, message: str, colour: str | None = None) -> None:
        self._print(message, colour, to_stderr=self.stdout_is_taken)

    def say(self, message: str) -> None:
        self.result(message)

    def warn(self, message: str) -> None:
        self._print(f"Note: {message}", "yellow", to_stderr=True)

    def error(self, message: str) -> None:
        self._print(f"Error: {message}", "red", to_stderr=True)

    def aside(self, message: str) -> None:
        self._print(message, None, to_stderr=True)

    def detail(self, message: str) -> None:
        if self.verbose:
            self.aside(message)

    def verbatim(self, content: bytes) -> None:
        """For what was masked and made harmless by its writer."""
        if content:
            with _reader_may_leave(sys.stdout):
                sys.stdout.buffer.write(content)
                sys.stdout.buffer.flush()

    def track[Item](self, items: Sequence[Item], doing: str) -> Iterable[Item]:
        watched = sys.stderr.isatty() and not os.environ.get("CI")
        return self._with_bar(items, doing) if watched else self._with_lines(items, doing)

    def _with_lines[Item](self, items: Sequence[Item], doing: str) -> Iterator[Item]:
        last = monotonic()
        for done, item in enumerate(items):
            if monotonic() - last > SECONDS_BETWEEN_LINES:
                self.aside(f"{doing}: {done:,} of {len(items):,}")
                last = monotonic()
            yield item

    def _with_bar[Item](self, items: Sequence[Item], doing: str) -> Iterator[Item]:
        began = monotonic()
        for done, item in enumerate(items):
            if self._bars is None and monotonic() - began > SECONDS_BEFORE_A_BAR:
                try:
                    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as self._bars:
                        task = self._bars.add_task(doing, total=len(items), completed=done)
                        for later in items[done:]:
                            yield later
                            self._bars.advance(task)
                finally:
                    self._bars = None
                return
            yield item

    def _print(self, message: str, colour: str | None, *, to_stderr: bool) -> None:
        stream = sys.stderr if to_stderr else sys.stdout
        encoding = stream.encoding or "utf-8"
        line = for_log(self.mask(message.encode("utf-8", "replace").decode()))
        line = line.encode(encoding, "replace").decode(encoding)
        if self._bars and stream.isatty():
            self._bars.console.print(line, style=colour, markup=False, highlight=False, emoji=False, soft_wrap=True)
        else:
            with _reader_may_leave(stream):
                click.secho(line, file=stream, fg=None if os.environ.get("NO_COLOR") else colour)


def _masked_by_default(text: str) -> str:
    """For mistakes that come before the settings are known."""
    return Masker(MaskingSettings()).mask_text(text)


@contextmanager
def _reader_may_leave(stream: TextIO) -> Iterator[None]:
    """When a reader such as `head` has had enough, the job goes on and keeps its own exit code."""
    try:
        yield
    except OSError as error:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        # Windows reports a closed pipe as an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise LedgerError.from_os_error(error, "standard output" if stream is sys.stdout else None) from None
