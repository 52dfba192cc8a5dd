"""Finding the `file:line` places in a stack trace, and the one where the project's own code failed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple


class Frame(NamedTuple):
    start: int
    end: int
    file: str
    line: int
    in_project: bool


class Origin(NamedTuple):
    """Where a failure arose, in terms that survive edits and other machines."""

    file: str  # Without folders.
    function: str  # Empty when anonymous or not shown.


# The search starts from the extension, which is rare, and then looks back a bounded way for the path.
_FILE_END = re.compile(
    r"\.(py|[cm]?[jt]sx?|vue|svelte|java|kts?|scala|groovy|clj|cs|fs|vb|go|rb|rs|php|feature|robot|swift|dart|exs?"
    r'|c|cc|cpp|cxx|h|hpp|m|lua|pl|t|sh|bats)(?::(?:line )?|", line |\((?=\d+[,)])| on line | line )(\d{1,9})'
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
)
_FOREIGN_CODE = re.compile(
    r"\bat (?:\S*/)?(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|groovy|junit|okhttp3|reactor|System|Microsoft"
    r"|NUnit|Xunit|FluentAssertions|Shouldly|Moq|io\.(?:cucumber|restassured|netty|kotest|qameta)|com\.(?:google\.common"
    r"|fasterxml)|org\.(?:junit|testng|opentest4j|assertj|hamcrest|mockito|spockframework|codehaus|gradle|openqa"
    r"|springframework|hibernate|awaitility|scalatest|apache\.(?:maven|http|commons|tools)))\.|\(internal/|at internal/"
)
_NAME_BEFORE = re.compile(r"\bat (?:async |new )?(?:\S*/)?([^\s(/]+)(?: \[as \w+\])? ?\(")
_NAME_AFTER = re.compile(r"(?:, in |: in |:in [`'](?:block (?:\(\d+ levels\) )?in )?)([\w.#?!<>]+)")
_DEFINITION = re.compile(r"def (\w+)\(")


def frames(trace: str) -> list[Frame]:
    return list(_scan(trace))


def origin(trace: str) -> Origin | None:
    """The innermost frame in the project."""
    # In Java the root cause comes last, each with its innermost frame first.
    for section in reversed(trace.split("\nCaused by: ")):
        own = (frame for frame in _scan(section) if frame.in_project)
        if innermost := next(own, None):
            if innermost.file.endswith(".py"):
                *_, innermost = innermost, *own
            return Origin(innermost.file.replace("\\", "/").rpartition("/")[2], _function(section, innermost))
    return None


def _scan(trace: str) -> Iterator[Frame]:
    floor = 0
    for found in _FILE_END.finditer(trace):
        dot = found.start()
        before = trace[max(floor, dot - _LONGEST_PATH) : dot].rpartition("\n")[2]
        floor = found.end()
        if path := _path_ending(before, found[0]):
            file = f"{path}.{found[1]}"
            foreign = _is_foreign(file) or ("at " in before and _FOREIGN_CODE.search(before))
            yield Frame(dot - len(path), floor, file, int(found[2]), not foreign)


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


def _function(trace: str, frame: Frame) -> str:
    line_start = trace.rfind("\n", 0, frame.start) + 1
    named = _NAME_AFTER.match(trace, frame.end) or _NAME_BEFORE.search(
        trace[max(line_start, frame.start - _LONGEST_PATH) : frame.start]
    )
    if not named and frame.file.endswith(".py"):
        # pytest prints the function's source above the place.
        named = _DEFINITION.match(trace, trace.rfind("def ", 0, frame.start))
    if not named or "<" in named[1].rpartition(".")[2]:
        return ""
    return named[1].rpartition(".")[2]
