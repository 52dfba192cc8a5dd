"""Finding the `file:line` places in a stack trace, and the one where the project's own code failed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple


class StackFrame(NamedTuple):
    start: int
    end: int
    file: str
    line: int
    in_project: bool


class Origin(NamedTuple):
    """Where a failure arose, in terms that survive edits and other machines."""

    file: str  # Without folders.
    function: str  # Empty when anonymous or not shown.
    is_called: bool  # Though nameless, it was called from another file and so is not the test's own body.
    place: str  # The file with its folder, and the function.
    in_test_code: bool


# The search starts from the extension, which is rare, and then looks back a bounded way for the path.
_FILE_END = re.compile(
    r"\.(py|[cm]?[jt]sx?|vue|svelte|java|kts?|scala|groovy|clj|cs|fs|vb|go|rb|rs|php|feature|robot|swift|dart|exs?"
    r'|c|cc|cpp|cxx|h|hpp|m|lua|t|sh|bats)(?::(?:line )?|", line |\((?=\d+[,)])| on line | line )(\d{1,9})'
)
_LONGEST_PATH = 400
_PATH_BACKWARDS = re.compile(r"[^\s\"'`()<>=,;|]*")
_FOREIGN_PATH = (
    "site-packages/",
    "dist-packages/",
    "/lib/python",
    "/Lib/",
    "node_modules/",
    "node:",
    "/gems/",
    "/lib/ruby/",
    "/vendor/",
    "/pkg/mod/",
    "/src/runtime/",
    "/src/testing/",
    "/src/reflect/",
    "/rustc/",
    "/.cargo/",
    "/_/src/",
    "/usr/include/",
    "/__cypress/runner/",
    "/sandbox-script.js",
)
_FOREIGN_CODE = (
    r"\bat (?:\S*/)?(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|groovy|junit|okhttp3|reactor|System|Microsoft"
    r"|NUnit|Xunit|FluentAssertions|Shouldly|Moq|io\.(?:cucumber|restassured|netty|kotest|qameta)|com\.(?:google\.common"
    r"|fasterxml)|org\.(?:junit|testng|opentest4j|assertj|hamcrest|mockito|spockframework|codehaus|gradle|openqa"
    r"|springframework|hibernate|awaitility|scalatest|apache\.(?:maven|http|commons|tools)))\.|\(internal/|at internal/"
)
_NAME_BEFORE = r"\bat (?:async |new )?(?:\S*/)?([^\s(/]+)(?: \[as \w+\])? ?\("
_NAME_AFTER = re.compile(r"(?:, in |: in |:in [`'](?:block (?:\(\d+ levels\) )?in )?)([\w.#?!<>]+)")
_NAME_ABOVE = re.compile(r"\.(\w+)\([^()]*\)\n\t$")
# Compilers wrap the name that a person wrote: `<Pay>d__3.MoveNext`, `lambda$pay$0`.
_WRAPPED_NAME = re.compile(r"(?:<|lambda\$)(\w+)(?:>[a-z]__|\$\d)")
# JavaScript engines name an anonymous test after whatever it calls or is passed to.
_NO_NAME = re.compile(r"to[A-Z]\w*|expect|it|test|fn|eval|func\d+|.*[<>].*")
_TEST_FILE = (
    r"(?:(?:^|/)(?:test_[^/]*|conftest|tests?)|[._-](?:tests?|spec|cy)|Tests?|Spec|IT)\.\w+$"
    r"|(?:^|/)(?:tests?|__tests__)/[^/]*$"
)
_DEFINITION = re.compile(r"def (\w+)\(")


def frames(trace: str) -> list[StackFrame]:
    return list(_scan(trace))


def project_frames(trace: str) -> Iterator[StackFrame]:
    start = 0
    for line in trace.split("\n"):
        for frame in _project_frames_of_line(line):
            yield _moved(frame, start)
        start += len(line) + 1


def origin(trace: str) -> Origin | None:
    """The innermost frame in the project."""
    # In Java the root cause comes last, each with its innermost frame first.
    for section in reversed(trace.split("\nCaused by: ")):
        own = (frame for frame in _scan(section) if frame.in_project)
        if first := next(own, None):
            innermost = _last_in_project(section) if first.file.endswith(".py") else first
            file, function = _base_name(innermost), _function(section, innermost)
            is_called = not function and any(_base_name(frame) != file for frame in chain([first], own))
            return Origin(file, function, is_called, _place(innermost, function), _is_test_code(innermost.file))
    return None


def _last_in_project(trace: str) -> StackFrame:
    """From the end, since a trace may be long and a large outage has thousands. It must have such a frame."""
    end = len(trace)
    while True:
        start = trace.rfind("\n", 0, end) + 1
        if found := _project_frames_of_line(trace[start:end]):
            return _moved(found[-1], start)
        end = start - 1


@lru_cache(maxsize=4096)  # The traces of an outage share most of their lines.
def _project_frames_of_line(line: str) -> tuple[StackFrame, ...]:
    return tuple(frame for frame in _scan(line) if frame.in_project)


def _moved(frame: StackFrame, by: int) -> StackFrame:
    return StackFrame(frame.start + by, frame.end + by, frame.file, frame.line, frame.in_project)


def places(trace: str) -> set[str]:
    """Every function of the project's code in the trace, named as `Origin.place` names one."""
    return {_place(frame, _function(trace, frame)) for frame in project_frames(trace)}


def _place(frame: StackFrame, function: str) -> str:
    return "/".join([*frame.file.replace("\\", "/").split("/")[-2:], function])


@lru_cache(maxsize=4096)
def _is_test_code(file: str) -> bool:
    return re.search(_TEST_FILE, file.replace("\\", "/")) is not None


def _base_name(frame: StackFrame) -> str:
    return frame.file.replace("\\", "/").rpartition("/")[2]


def _scan(trace: str) -> Iterator[StackFrame]:
    floor = 0
    for found in _FILE_END.finditer(trace):
        dot = found.start()
        before = trace[max(floor, dot - _LONGEST_PATH) : dot].rpartition("\n")[2]
        floor = found.end()
        path = _path_ending(before, found[0])
        # Several extensions are also the endings of host names.
        if path and (not (host := path.partition("://")[2]) or "/" in host):
            file = f"{path}.{found[1]}"
            foreign = _is_foreign(file) or ("at " in before and re.search(_FOREIGN_CODE, before))
            yield StackFrame(dot - len(path), floor, file, int(found[2]), not foreign)


def _path_ending(before: str, file_end: str) -> str:
    # Python and .NET mark where a path starts, so theirs may hold spaces.
    if '"' in file_end:
        return before.rpartition('"')[2]
    if ":line " in file_end and " in " in before:
        return before.partition(" in ")[2]
    backwards = _PATH_BACKWARDS.match(before[::-1])
    return backwards[0][::-1].lstrip("[").removeprefix("file://") if backwards else ""


@lru_cache(maxsize=4096)
def _is_foreign(file: str) -> bool:
    path = "/" + file.replace("\\", "/")
    return any(part in path for part in _FOREIGN_PATH)


def _function(trace: str, frame: StackFrame) -> str:
    line_start = trace.rfind("\n", 0, frame.start) + 1
    named = _NAME_AFTER.match(trace, frame.end) or re.search(
        _NAME_BEFORE, trace[max(line_start, frame.start - _LONGEST_PATH) : frame.start]
    )
    if not named and frame.file.endswith(".py"):
        # pytest prints the function's source above the place.
        named = _DEFINITION.match(trace, trace.rfind("def ", 0, frame.start))
    elif frame.file.endswith(".go"):
        named = _NAME_ABOVE.search(trace, max(frame.start - _LONGEST_PATH, 0), frame.start)
    if not named:
        return ""
    if wrapped := _WRAPPED_NAME.search(named[1]):
        return wrapped[1]
    name = named[1].rpartition(".")[2].rpartition("#")[2]
    return "" if _NO_NAME.fullmatch(name) else name
