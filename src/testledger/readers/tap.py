"""The Test Anything Protocol, versions 12 to 14, with subtests."""

import re
from textwrap import dedent

from msgspec import Struct, field

from testledger.limits import MAX_NESTING
from testledger.model import FAILING, Run, Status, TestResult
from testledger.model.wording import count
from testledger.readers.parsing import errors
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.failures import error_type_from, message_from, paragraphs, set_compared
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.values import parse_milliseconds, parse_seconds, without_colour

NAME = "tap"

_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_VERSION = re.compile(r"TAP version \d+$")
_PLAN = re.compile(r"1\.\.(\d{1,9})\s*+(?:#\s*+(.*))?$")
_POINT = re.compile(r"(not )?ok(?:$|-|\s++(?:(\d++)(?:-|\s++|$))?(?:-(?:\s++|$))?)(.*)")
_DIRECTIVE = re.compile(r"(?i)(?:^|(?<=\s))#\s*+(?:(skip|todo)(?:ped|ping)?\b:?|time=(\S++))\s*+")
_FOOTER = re.compile(r"# (?:tests|suites|pass|fail|cancelled|skip|skipped|todo|duration_ms) ++[\d.]++$|# ok$")
_SCRIPT = re.compile(r"\S+\.(?:[cm]?[jt]sx?|t)")

_EQUALITY = r"(?i)(?:deep|strict|loose)*equals?|ok|same|is|={2,3}"
_FIELD = re.compile(r"([\w-]++):(?: ++(.*)|$)")


def recognises(document: Document) -> bool:
    """One "ok" proves nothing, so it takes a version line, a plan with test points, or a file that opens as TAP."""
    is_named_tap = document.path.suffix.lower() == ".tap"
    if not is_named_tap and not any(mark in document.text for mark in ("1..", "TAP version", "ok 1")):
        return False
    text = without_colour(document.text)

    def has(line: str) -> bool:
        return bool(re.search(rf"(?:^|[\r\n]){line}", text))

    if has(r"TAP version 1\d[ \t]*+(?:[\r\n]|$)"):
        return True
    if re.match(r"(?:\s++|#[^\r\n]*+)*+(?:1\.\.\d++[ \t]*+(?:#[^\r\n]*+)?\s*+$|(?:not )?ok 1\b|Bail out!)", text):
        return True
    has_plan = has(r"1\.\.\d++[ \t]*+(?:[#\r\n]|$)")
    has_point = has(r"(?:(?:not )?ok(?:\s|$)|Bail out!)")
    if is_named_tap:
        return (
            has_plan or has_point or any(start.startswith(text) for start in ("TAP version 1", "1..", "not ok", "ok"))
        )
    return has_plan and has_point


def read(document: Document) -> Run:
    return _TapReader(document).read()


class _Level(Struct):
    """The stream itself, or a group of subtests."""

    indent: int
    tests: list[TestResult] = field(default_factory=list)
    points: int = 0
    planned: int | None = None
    opener: _Point | None = None  # A point that ends in `{` comes before its subtests.


class _Point(Struct):
    """A test point whose diagnostics may still be coming."""

    test: TestResult
    level: _Level
    subtests: list[TestResult]
    is_todo: bool
    block: list[str] | None = None
    comments: list[str] = field(default_factory=list)


class _TapReader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.run = Run()
        self.levels = [_Level(indent=0)]
        self.point: _Point | None = None
        self.block_indent: int | None = None  # While inside a YAML block.
        self.log: list[str] = []
        self.points = 0
        # tape heads each test's assertions with a comment. Its footer, with two spaces, gives it away.
        self.has_headings = "\n# pass  " in document.text
        self.heading = ""

    def read(self) -> Run:
        for line in _LINE.finditer(self.document.text):
            self._line(line[1].rstrip().lstrip("\ufeff"))
        self._end_stream()
        self.run.output = "\n".join(self.log)
        return self.run

    def _line(self, line: str) -> None:
        plain = without_colour(line)
        text = plain.lstrip()
        indent = len(plain) - len(text)
        if self._is_in_block(line, text, indent) or not text:
            return
        if point := _POINT.match(text):
            self._start_point(point, indent)
        elif plan := _PLAN.match(text):
            self._plan(plan, indent)
        elif text == "---" and self.point and self.point.block is None:
            self.point.block, self.block_indent = [], indent
        elif _VERSION.match(text):
            if not indent and (self.levels[0].points or self.levels[0].planned is not None):
                self._end_stream()
        elif text[:9].lower() == "bail out!":
            self.run.crashed = self.run.crashed or f"The runner bailed out: {text[9:].strip() or 'no reason given'}"
        elif text == "}" and (waiting := next((at for at in self.levels if at.indent == indent and at.opener), None)):
            self._close_braces(waiting)
        else:
            self._other_line(line, text, indent)

    def _is_in_block(self, line: str, text: str, indent: int) -> bool:
        if self.block_indent is None or not self.point or self.point.block is None:
            return False
        is_dedented = bool(text) and indent < self.block_indent
        # A block that never ends must not swallow the test points after it.
        is_next_point = indent <= self.point.level.indent and bool(_POINT.match(text) or _PLAN.match(text))
        if is_dedented or is_next_point:
            self.block_indent = None
            return False
        if text == "..." and indent == self.block_indent:
            self.block_indent = None
        else:
            self.point.block.append(line)
        return True

    def _other_line(self, line: str, text: str, indent: int) -> None:
        is_comment = text.startswith("#")
        comment = line.partition("#")[2].removeprefix(" ") if is_comment else line
        if text.startswith("# Subtest") or _FOOTER.match(text):
            self._end_point()
            if text.startswith("# duration_ms"):
                self.run.info.duration = parse_milliseconds(text.split()[-1])
        elif is_comment and self.has_headings:
            self._end_point()
            self.heading = comment.strip()
        elif self.point and self.point.block is None and (is_comment or indent):
            self.point.comments.append(comment)
        else:
            self.log.append(comment)

    def _plan(self, plan: re.Match[str], indent: int) -> None:
        self._end_point()
        level, orphans = self._level_at(indent)
        level.tests += orphans
        level.planned = (level.planned or 0) + int(plan[1])
        if plan[2]:
            self.log.append(plan[2])

    def _level_at(self, indent: int) -> tuple[_Level, list[TestResult]]:
        """The level of a line with this indentation, and the tests of the deeper ones that it closes."""
        closed: list[TestResult] = []
        while self.levels[-1].indent > indent:
            level = self.levels.pop()
            closed = [*self._tests_of(level), *closed]
        if self.levels[-1].indent < indent:
            self.levels.append(_Level(indent))
            if len(self.levels) > MAX_NESTING:
                raise errors.too_deep(self.document.label)
        return self.levels[-1], closed

    def _start_point(self, found: re.Match[str], indent: int) -> None:
        self._end_point()
        self.points += 1
        errors.check_test_count(self.points, self.document.label)
        level, subtests = self._level_at(indent)
        level.points += 1
        description = found[3]
        opens_braces = description.endswith(" {")
        test = TestResult("", Status.FAILED if found[1] else Status.PASSED, self.heading)
        is_todo = _read_description(description.removesuffix(" {"), test)
        test.name = test.name or f"test {found[2] or level.points}"
        self.point = _Point(test, level, subtests, is_todo)
        if opens_braces:
            self._end_opener(level)
            level.opener, self.point = self.point, None

    def _close_braces(self, level: _Level) -> None:
        self._end_point()
        if level.opener:
            level.opener.subtests += self._level_at(level.indent)[1]
        self._end_opener(level)

    def _end_opener(self, level: _Level) -> None:
        if level.opener:
            level.tests += _entries(level.opener)
        level.opener = None

    def _end_point(self) -> None:
        if self.point:
            self.point.level.tests += _entries(self.point)
        self.point = self.block_indent = None

    def _tests_of(self, level: _Level) -> list[TestResult]:
        self._end_opener(level)
        if level.planned is not None and level.planned != level.points:
            self._crash(f"plans {count(level.planned, 'test')} but reports {level.points:,}.")
        return level.tests

    def _end_stream(self) -> None:
        self._end_point()
        top, unclosed = self._level_at(0)
        self.run.tests += [*self._tests_of(top), *unclosed]
        if top.planned is None or unclosed:
            self._crash("ends without a plan or a closing test point, so the runner stopped early.")
        self.levels = [_Level(indent=0)]

    def _crash(self, problem: str) -> None:
        self.run.crashed = self.run.crashed or f"{self.document.label} {problem}"


def _read_description(description: str, test: TestResult) -> bool:
    """Take the name, the directive and the time. Returns whether the point is a TODO."""
    directive = _DIRECTIVE.search(description)
    name = description[: directive.start()].rstrip() if directive else description
    kind = (directive[1] or "").lower() if directive else ""
    if directive and kind:
        test.status = Status.SKIPPED
        test.message = description[directive.end() :].lstrip("- ") or ("To do" if kind == "todo" else "")
    elif directive:
        test.duration = parse_seconds(directive[2])
    if name.endswith("ms") and (timed := re.search(r" in (\d{1,9})ms$", name)):  # bats --timing
        name, test.duration = name[: timed.start()], parse_milliseconds(timed[1])
    test.name = re.sub(r"\\([#\\])", r"\1", name) if "\\" in name else name
    return kind == "todo"


def _entries(point: _Point) -> list[TestResult]:
    """Leaves count. The point that closes a group counts only for a failure that is not its subtests'."""
    test, subtests = point.test, point.subtests
    fields = _block_fields(point.block) if point.block else {}
    is_group = bool(subtests) or fields.get("type") == "suite"
    failed_itself = fields.get("failureType") in ("hookFailed", "testCodeFailure", "testTimeoutFailure")
    if fields or point.comments:
        _describe(test, fields, "\n".join(point.comments))
    if not is_group:
        # node lists a file as a test only when its process failed.
        test.load_error = test.status in FAILING and "exitCode" in fields and bool(_SCRIPT.fullmatch(test.name))
        return [test]
    is_script = bool(_SCRIPT.fullmatch(test.name))
    group = relative_path(test.name) if is_script else test.name
    for subtest in subtests:
        subtest.suite = f"{group} > {subtest.suite}" if subtest.suite else group
        subtest.file = subtest.file or (group if is_script else "")
        if point.is_todo and subtest.status in FAILING:
            subtest.status = Status.SKIPPED
    if test.status in FAILING and (failed_itself or not any(subtest.status in FAILING for subtest in subtests)):
        test.load_error = True  # While it passes, a group is not listed.
        return [*subtests, test]
    return subtests


def _block_fields(lines: list[str]) -> dict[str, str]:
    """The top-level fields of a YAML block, as text.

    No YAML parser is used: tape and others write invalid YAML, and aliases that are never expanded can do no harm.
    """
    fields: dict[str, list[str]] = {}
    current: list[str] = []
    for line in dedent("\n".join(lines)).split("\n"):
        if field := _FIELD.match(line):
            current = fields[field[1]] = [field[2] or ""]
        else:
            current.append(line)
    return {name: _scalar(first.rstrip(), rest) for name, (first, *rest) in fields.items()}


def _scalar(first: str, rest: list[str]) -> str:
    more = dedent("\n".join(rest)).rstrip() if rest else ""
    if first in ("", "|", "|-", "|+", ">", ">-", ">+"):
        return more
    text = f"{first}\n{more}" if more else first
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "'\"":
        return text
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    return re.sub(r'\\(["\\nt])', lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), text[1:-1])


def _describe(test: TestResult, fields: dict[str, str], comments: str) -> None:
    """Fields that have no place of their own become properties.

    So does the location: runners give it only for a failure, and a test's module must not change when it fails.
    """

    def take(*names: str) -> str:
        return next((fields.pop(name) for name in names if name in fields), "")

    if (duration := parse_milliseconds(take("duration_ms"))) is not None:
        test.duration = duration
    take("type")
    compared_values = take("expected", "wanted", "expect") or None, take("actual", "found", "got") or None
    if re.fullmatch(_EQUALITY, fields.get("operator", "equal")):
        set_compared(test, *compared_values)
    message, test.trace = take("message", "error"), take("stack")
    if test.status in FAILING:
        difference = take("diff")  # All that node-tap says of the cause: its stack has only frames.
        test.trace = paragraphs([test.trace, difference, comments])
        test.message = message or _message_in_comments(comments) or difference or message_from(test.trace)
        test.error_type = take("name") or error_type_from(test.message)
        compared = re.search(r"(?m)^ *+got: (.*)\n *+expected: (.*)", comments)
        if compared:
            test.actual, test.expected = compared.groups()
    else:
        test.message, test.output = test.message or message, comments
    test.properties = {**fields} or None


def _message_in_comments(comments: str) -> str:
    """Bats and Test::More say where before they say what."""
    where = r"(?m)^ *+(?:\((?:in test file|from function) .*| in test file .*|Failed test.*|at \S++ line \d+\.)\n?"
    rest = re.sub(where, "", comments)
    return dedent(rest).strip() if rest != comments else ""
