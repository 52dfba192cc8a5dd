"""What GitHub Actions shows of a run: the job summary, and annotations on the lines where tests failed."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path, PurePosixPath

from testledger.history.model import JudgedRun
from testledger.history.stack_frames import frames
from testledger.model import FAILING, MaskedRun, TestResult
from testledger.model.text import for_log, one_line, plain
from testledger.model.wording import count

# GitHub drops a larger summary whole, and shows no more errors than this for one step.
SUMMARY_BYTES = 1024**2
ERRORS_PER_STEP = 10

_MIN_SUMMARY_BYTES = 2000
_MESSAGE_LENGTH = 1000
_FRAMES_TRIED = 50
_NOT_SOURCES = frozenset({"node_modules", "site-packages", "__pycache__"})


def publish(
    run: MaskedRun,
    judged: JudgedRun,
    summary: Callable[[int], str],
    environ: Mapping[str, str],
    write: Callable[[str], None],
) -> None:
    """`summary` gives Markdown of at most so many bytes. `write` prints a line as it is, workflow commands included."""
    write_summary(summary, environ, write)
    checkout = _Checkout(Path(environ.get("GITHUB_WORKSPACE") or "."), run.info.source_folder or "")
    for line in _annotations(run, judged, checkout):
        write(line)


def write_summary(summary: Callable[[int], str], environ: Mapping[str, str], write: Callable[[str], None]) -> None:
    if file := environ.get("GITHUB_STEP_SUMMARY"):
        try:
            if not _append_summary(Path(file), summary):
                write(_command("warning", "This step's job summary is full. Run testledger in a step of its own."))
        except OSError as error:
            write(_command("warning", f"The job summary could not be written: {error.strerror}."))


def _append_summary(file: Path, summary: Callable[[int], str]) -> bool:
    with file.open("ab") as stream:
        # A blank line ends whatever block the file's earlier text left open.
        gap = b"\n\n" if stream.tell() else b""
        room = SUMMARY_BYTES - stream.tell() - len(gap)
        if room < _MIN_SUMMARY_BYTES or len(content := summary(room).encode()) > room:
            return False
        stream.write(gap + content)
    return True


def _annotations(run: MaskedRun, judged: JudgedRun, checkout: _Checkout) -> Iterator[str]:
    if run.crashed:
        yield _command("error", run.crashed, title="The test run crashed")
    failing = {test.id: test for test in run.tests if test.status in FAILING}
    # Causes take turns, so that one outage does not crowd out every other failure.
    in_turn = filter(None, chain.from_iterable(zip_longest(*(cause.tests for cause in judged.causes))))
    shown = [failing[test] for test in islice(in_turn, ERRORS_PER_STEP - bool(run.crashed))]
    for test in shown:
        message = test.message.strip() or test.trace.strip() or "The test failed."
        yield _command("error", message, **checkout.place_of(test), title=for_log(one_line(test.id)))
    if hidden := len(failing) - len(shown):
        yield _command("notice", f"Not annotated: {count(hidden, 'more failing test')}. See the job summary.")


class _Checkout:
    """Turns a runner's paths into the ones that GitHub wants, which start at the repository's root.

    A runner's path may start at the folder where it ran (`source_folder`), at a container's root, or be a bare name.
    """

    def __init__(self, root: Path, source_folder: str) -> None:
        self._root = root.resolve()
        self._source_folder = PurePosixPath(source_folder)

    def place_of(self, test: TestResult) -> dict[str, str]:
        in_trace = frames(plain(test.trace or test.message))
        places = [(self._find(frame.file, test), frame.line) for frame in in_trace[:_FRAMES_TRIED] if frame.in_project]
        found = [(file, line) for file, line in places if file]
        # Prefer the failing line in the test's file, then the test's first line, then any line in the project.
        if own := self._find(test.file, test):
            file, line = next((place for place in found if place[0] == own), (own, test.line or 0))
        elif found:
            file, line = next((place for place in found if _stem(place[0]) in _words(test.suite)), found[0])
        else:
            return {}
        return {"file": file, "line": str(line)} if line > 0 else {"file": file}

    def _find(self, stated: str, test: TestResult) -> str | None:
        path = PurePosixPath(stated.replace("\\", "/"))
        if not path.name:
            return None
        own_folder = [self._root / self._source_folder] if self._source_folder.parts else []
        for base in (*own_folder, Path.cwd().resolve(), self._root):
            full = Path(os.path.normpath(base / path))
            if full.is_relative_to(self._root) and os.path.isfile(full):  # noqa: PTH113  # Never raises on a bad name.
                return full.relative_to(self._root).as_posix()
        if not self._files_by_name:
            # A job that only gathers results has no checkout to look in.
            if not path.is_relative_to(self._source_folder):
                path = PurePosixPath(posixpath.normpath(self._source_folder / path))
            return None if path.is_absolute() or ".." in path.parts or ":" in stated else str(path)
        return self._best_match(path, _words(test.suite))

    def _best_match(self, path: PurePosixPath, suite: set[str]) -> str | None:
        """The one file whose path ends like `path`. If several do, the source folder and the suite's name decide."""
        scores = {
            file: (
                min(len(file.parts), len(path.parts)),
                file.is_relative_to(self._source_folder),
                len(suite.intersection(file.parts)),
            )
            for file in self._files_by_name.get(path.name, ())
            if all(ours == theirs for ours, theirs in zip(file.parts[::-1], path.parts[::-1], strict=False))
        }
        top = max(scores.values(), default=None)
        best = [file for file, score in scores.items() if score == top]
        return str(best[0]) if len(best) == 1 else None

    @cached_property
    def _files_by_name(self) -> dict[str, list[PurePosixPath]]:
        files: dict[str, list[PurePosixPath]] = {}
        if not (self._root / ".git").exists():
            return files
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = [name for name in subfolders if name not in _NOT_SOURCES and not name.startswith(".")]
            relative = PurePosixPath(Path(folder).relative_to(self._root).as_posix())
            for name in names:
                files.setdefault(name, []).append(relative / name)
        return files


def _stem(file: str) -> str:
    return PurePosixPath(file).stem


def _words(suite: str) -> set[str]:
    return set(re.findall(r"[\w-]+", suite))


def _command(name: str, message: str, **properties: str) -> str:
    stated = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    # The runner copies the message into the log unescaped, where the viewer would act on a line such as "##[group]".
    message = for_log(message)
    shown = message if len(message) <= _MESSAGE_LENGTH else f"{message[:_MESSAGE_LENGTH]}…"
    return f"::{f'{name} {stated}'.strip()}::{_escaped(shown)}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
