"""Sharing jobs with other processes, which work while this one does something else.

Whatever a worker does not finish, for any reason, this process does again, and so meets any error itself.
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
lazy from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

type Work[Job, Result] = Callable[[Job], Iterable[Result]]

_JOBS = "jobs"
_JOBS_AHEAD = 16
_LARGEST_JOB_SENT = 4_000_000  # In bytes. A larger one would be in memory several times.


@contextmanager
def in_processes[Job, Result](
    setup: Callable[[], Work[Job, Result]], own_work: Work[Job, Result], jobs: Sequence[Job], workers: int
) -> Iterator[Iterator[Result]]:
    """Starts the workers, each of which calls `setup` once for the function that does a job.

    Going through the results makes this process join in with `own_work`. Those of one job come together. The
    processes talk through files in a private folder, so that none ever waits for another.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="testledger-", ignore_cleanup_errors=True)))
        (folder / _JOBS).write_bytes(pickle.dumps((setup, jobs)))
        processes = [stack.enter_context(_worker(folder)) for _ in range(workers)]
        yield _results(folder, jobs, own_work, processes)


def in_background[Job, Result](
    setup: Callable[[], Callable[[Job], Result]], own_work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """One worker does the jobs in their order, while this process makes the next ones. It must be safe to do one twice.

    If making a job fails, the results of the earlier ones still come before the error.
    """
    pending: deque[tuple[bytes, Future[Result]]] = deque()

    def finished(*, all_but: int) -> Iterator[Result]:
        while len(pending) > all_but or (pending and pending[0][1].done()):
            job, future = pending.popleft()
            yield own_work(pickle.loads(job)) if future.exception() else future.result()

    try:
        with _no_imports_from_the_working_directory():
            pool = ProcessPoolExecutor(1, get_context("spawn"), _prepare_worker, (gc.get_threshold(),))
    except OSError, NotImplementedError:  # Some sandboxes have no semaphores.
        yield from map(own_work, jobs)
        return
    try:
        for job in jobs:
            if future := _submit(pool, setup, sent := pickle.dumps(job)):
                pending.append((sent, future))
                yield from finished(all_but=_JOBS_AHEAD)
            else:
                del sent
                yield from finished(all_but=0)
                yield own_work(job)
    except Exception:
        yield from finished(all_but=0)
        raise
    else:
        yield from finished(all_but=0)
    finally:
        pool.shutdown(cancel_futures=True)


def _submit(pool: ProcessPoolExecutor, setup: Callable[[], Any], job: bytes) -> Future[Any] | None:
    with suppress(BrokenExecutor, OSError), _no_imports_from_the_working_directory():
        return pool.submit(_do, setup, job) if len(job) <= _LARGEST_JOB_SENT else None
    return None


_work: Callable[[Any], Any] | None = None  # In a worker.


def _do(setup: Callable[[], Callable[[Any], Any]], job: bytes) -> Any:
    global _work
    _work = _work or setup()
    return _work(pickle.loads(job))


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
    _prepare_worker(gc_thresholds, folder)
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


def _prepare_worker(gc_thresholds: tuple[int, ...], folder: Path | None = None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    gc.set_threshold(*gc_thresholds)
    Thread(target=_end_with_the_parent, args=(folder,), daemon=True).start()


def _end_with_the_parent(folder: Path | None) -> None:
    if parent := parent_process():
        parent.join()
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)
