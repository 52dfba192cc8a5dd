"""Spreading work over processes. They only compute, so one that is killed leaves nothing half written.

Each has a pipe of its own: the standard pools wait for ever on a worker that is killed while it sends a large result.
"""

import gc
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from traceback import format_exc
from typing import Any, cast

from testledger.errors import LedgerError


def in_processes[Job, Result](
    setup: Callable[[], Callable[[Job], Iterable[Result]]], jobs: Sequence[Job], processes: int
) -> Iterator[Result]:
    """The results as they come. Each process calls `setup` once, for the function that does a job.

    A job may have many results, none of which is None. Its process waits until each is taken, so they never pile up.
    """
    waiting = list(jobs)
    with ExitStack() as stack:
        busy = [stack.enter_context(_worker(setup)) for _ in range(min(processes, len(waiting)))]
        try:
            for pipe in busy:
                pipe.send(waiting.pop())
            while busy:
                for pipe in cast(list[Connection], wait(busy)):
                    if isinstance(result := pipe.recv(), Exception):
                        raise result
                    if result is not None:
                        yield result
                    elif waiting:
                        pipe.send(waiting.pop())
                    else:
                        busy.remove(pipe)
        except EOFError, OSError:
            raise LedgerError(
                "A process that makes pages was stopped, perhaps for lack of memory. The archive is whole. "
                "Build again with the setting `processes` at 1."
            ) from None


@contextmanager
def _worker(setup: Callable[[], Callable[[Any], Any]]) -> Iterator[Connection]:
    context = get_context("spawn")  # A fork would inherit the locks of libraries without their threads.
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, setup, gc.get_threshold()), daemon=True)
    with theirs, _no_imports_from_the_working_directory():
        process.start()
    try:
        yield ours
    finally:
        process.kill()
        process.join()
        ours.close()


@contextmanager
def _no_imports_from_the_working_directory() -> Iterator[None]:
    """A worker starts as `python -c`, which would take a project's own `signal.py` for Python's."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before


def _serve(pipe: Connection, setup: Callable[[], Callable[[Any], Any]], gc_thresholds: tuple[int, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    gc.set_threshold(*gc_thresholds)
    with suppress(EOFError, OSError):  # The parent is gone.
        try:
            work = setup()
            while True:
                for result in work(pipe.recv()):
                    pipe.send(result)
                pipe.send(None)
        except Exception as error:
            # The parent reports it, since it masks what it prints.
            pipe.send(LedgerError(str(error)) if isinstance(error, LedgerError) else RuntimeError(format_exc()))
