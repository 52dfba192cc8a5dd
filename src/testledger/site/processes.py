"""Sharing jobs with other processes, which work while this one does something else.

They talk through files in a private folder, so that none ever waits for another. A worker only computes: whatever it
does not finish, for any reason, this process does again, and so meets any error itself.
"""

import gc
import os
import pickle
import shutil
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import get_context, parent_process
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

type Work[Job, Result] = Callable[[Job], Iterable[Result]]

_JOBS = "jobs"


@contextmanager
def in_processes[Job, Result](
    setup: Callable[[], Work[Job, Result]], own_work: Work[Job, Result], jobs: Sequence[Job], workers: int
) -> Iterator[Iterator[Result]]:
    """Starts the workers, each of which calls `setup` once for the function that does a job.

    Going through the results makes this process join in with `own_work`. Those of one job come together.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="testledger-", ignore_cleanup_errors=True)))
        (folder / _JOBS).write_bytes(pickle.dumps((setup, jobs)))
        processes = [stack.enter_context(_worker(folder)) for _ in range(workers)]
        yield _results(folder, jobs, own_work, processes)


def _results[Job, Result](
    folder: Path, jobs: Sequence[Job], work: Work[Job, Result], processes: Sequence[BaseProcess]
) -> Iterator[Result]:
    """Workers take jobs from the front, and this process from the back."""
    waiting = deque(range(len(jobs)))
    while waiting:
        if _finished(folder, waiting[0]).exists():
            yield from _taken_from(_finished(folder, waiting.popleft()))
        elif _claim(folder, waiting[-1]):
            yield from work(jobs[waiting.pop()])
        else:
            break
    for process in processes if waiting else ():
        process.join()
    for number in waiting:
        file = _finished(folder, number)
        yield from _taken_from(file) if file.exists() else work(jobs[number])


def _claim(folder: Path, number: int) -> bool:
    try:
        (folder / str(number)).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _finished(folder: Path, number: int) -> Path:
    return folder / f"{number}.done"


def _taken_from(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
    path.unlink()


@contextmanager
def _worker(folder: Path) -> Iterator[BaseProcess]:
    context = get_context("spawn")  # A fork would inherit the locks of libraries without their threads.
    process = context.Process(target=_serve, args=(folder, gc.get_threshold()), daemon=True)
    with _no_imports_from_the_working_directory():
        process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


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


def _serve(folder: Path, gc_thresholds: tuple[int, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    gc.set_threshold(*gc_thresholds)
    Thread(target=_end_with_the_parent, args=(folder,), daemon=True).start()
    with suppress(Exception):  # The parent reports errors, since it masks what it prints.
        setup, jobs = pickle.loads((folder / _JOBS).read_bytes())
        work = setup()
        for number, job in enumerate(jobs):
            if _claim(folder, number):
                unfinished = folder / f"{number}.part"
                with unfinished.open("wb") as file:
                    for result in work(job):
                        pickle.dump(result, file)
                unfinished.rename(_finished(folder, number))
    os._exit(0)  # The parent may be waiting, and freeing every object would take a while.


def _end_with_the_parent(folder: Path) -> None:
    if parent := parent_process():
        parent.join()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)
