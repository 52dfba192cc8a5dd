"""The event stream of `go test -json`. Subtests are listed beside their parent, as Go lists them."""

import re
from collections import defaultdict

import msgspec

from testledger.model import FAILING, Run, RunInfo, Status, TestResult
from testledger.readers import go
from testledger.readers.parsing.document import Document
from testledger.readers.parsing.names import relative_path
from testledger.readers.parsing.results import load_error, name_of, with_attempts
from testledger.readers.parsing.values import elapsed, parse_datetime, parse_seconds

NAME = "go"

_VERDICTS = {"pass": Status.PASSED, "bench": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_ACTIONS = {*_VERDICTS, "start", "run", "pause", "cont", "output", "build-output", "build-fail"}
_NOT_BUILT = r"FAIL\s+(\S+) \[(?:build|setup) failed\]"
_LONGEST_ERROR = 20_000


class _GoEvent(msgspec.Struct, rename="pascal", gc=False):
    action: str
    time: str = ""
    package: str = ""
    test: str = ""
    output: str = ""
    output_type: str = ""
    elapsed: float | None = None
    import_path: str = ""
    failed_build: str = ""
    key: str = ""
    value: str = ""


class _GoAttempt(msgspec.Struct):
    test: TestResult  # Not run, until its verdict comes.
    output: list[str]
    errors: str = ""  # Newer versions of Go mark the output of `t.Error`, as opposed to that of `t.Log`.


class _Execution(msgspec.Struct):
    """One run of one package's tests, until its verdict."""

    output: list[str] = []
    tries: list[_GoAttempt] = []


_decode = msgspec.json.Decoder(_GoEvent, strict=False).decode


def recognises(document: Document) -> bool:
    found = document.text.find('"Action"')
    if found < 0:
        return False
    text = document.text.replace("\r", "\n")
    end = text.find("\n", found)
    event = _event(text[text.rfind("\n", 0, found) + 1 : end if end > 0 else None])
    return bool(event and event.action in _ACTIONS and (event.package or event.test or event.import_path or event.time))


def read(document: Document) -> Run:
    stream = _GoEvents()
    for line in document.text.replace("\r", "\n").split("\n"):
        if event := _event(line):
            stream.take(event)
        elif line.strip():
            stream.take_stray(line)
    return stream.run(document.label)


def _event(line: str) -> _GoEvent | None:
    try:
        return _decode(line[max(line.find("{"), 0) :])  # A CI log puts its own time before each line.
    except msgspec.DecodeError, RecursionError:
        return None


class _GoEvents:
    def __init__(self) -> None:
        self.tries: dict[tuple[str, str], list[_GoAttempt]] = defaultdict(list)
        self.running: dict[str, _Execution] = defaultdict(_Execution)
        self.finished: set[str] = set()
        self.build_output: dict[str, list[str]] = defaultdict(list)
        self.failed_builds: set[str] = set()  # Those that no package has reported yet.
        self.errors: dict[str, TestResult] = {}
        self.stray: list[str] = []
        self.unexplained = 0  # Where the stray lines start that no failed build has claimed.
        self.damaged = self.is_building = False
        self.first_time = self.last_time = ""

    def take(self, event: _GoEvent) -> None:
        self.first_time = self.first_time or event.time
        self.last_time = event.time or self.last_time
        self.is_building = event.action == "build-output"
        if event.action == "build-fail":
            self.failed_builds.add(event.import_path)
        elif self.is_building:
            self.build_output[event.import_path].append(event.output)
        elif event.test:
            self._take_for_test(event)
        elif event.action in _VERDICTS:
            self._finish_package(event)
        elif event.action == "start" or event.package in self.running or event.package not in self.finished:
            self.running[event.package].output.append(event.output)
        else:  # What a package says after its verdict does not start it again.
            self.stray.append(event.output.rstrip())

    def take_stray(self, line: str) -> None:
        """Before Go 1.24, compiler errors and the line that reports them are plain text."""
        self.damaged |= line.startswith(('{"Time"', '{"Action"')) or '{"Time"'.startswith(line)
        self.stray.append(line)
        if not_built := re.search(_NOT_BUILT, line):
            self._fail_package(not_built[1], "\n".join(self.stray[self.unexplained :]))
            self.unexplained = len(self.stray)

    def _take_for_test(self, event: _GoEvent) -> None:
        tries = self.tries[event.package, event.test]
        if event.action == "run" or not tries:
            test = TestResult(
                name_of(event.test), Status.NOT_RUN, _suite(event.package), started=parse_datetime(event.time)
            )
            tries.append(_GoAttempt(test, []))
            self.running[event.package].tries.append(tries[-1])
        test = tries[-1].test
        if event.output:
            tries[-1].output.append(event.output)
            if event.output_type.startswith("error") and len(tries[-1].errors) < _LONGEST_ERROR:
                tries[-1].errors += event.output
        elif event.action == "attr":
            test.properties = test.properties or {}
            test.properties[event.key] = event.value
        if event.action in _VERDICTS:
            test.status, test.duration = _VERDICTS[event.action], parse_seconds(event.elapsed)

    def _finish_package(self, event: _GoEvent) -> None:
        execution = self.running.pop(event.package, None) or _Execution()
        self.finished.add(event.package)
        failed = event.action == "fail"
        self.failed_builds.discard(event.failed_build)
        output = "".join(self.build_output.get(event.failed_build, []) + execution.output)
        unfinished = [tried for tried in execution.tries if tried.test.status is Status.NOT_RUN]
        for tried in unfinished:
            # Benchmarks get no verdict of their own, and neither does a test that a panic or a timeout ended.
            tried.test.status = Status.FAILED if failed else Status.PASSED
            tried.test.message = "It never finished: its package failed first." if failed else ""
        if failed and unfinished:
            unfinished[-1].output.append(output)
        if failed and not any(tried.test.status in FAILING for tried in execution.tries):
            self._fail_package(event.package, output or "\n".join(self.stray[self.unexplained :]))

    def _fail_package(self, package: str, output: str) -> None:
        error = load_error(_suite(package), go.package_failure(output), output.strip())
        self.errors.setdefault(package, error)

    def run(self, label: str) -> Run:
        attempts = [[_with_output(tried) for tried in tries] for tries in self.tries.values()]
        go.describe([*tries for tries in attempts])
        tests = [with_attempts(last, earlier) if earlier else last for *earlier, last in attempts]
        go.fail_parents_of_failures(tests)
        started, ended = parse_datetime(self.first_time), parse_datetime(self.last_time)
        info = RunInfo(started=started, duration=elapsed(started, ended))
        run = Run([*tests, *self.errors.values()], info, output="\n".join(self.stray))
        run.stopped_early = go.has_panic(tests)
        if self.running or self.damaged or self.is_building or self.failed_builds:
            run.crashed = f"{label} is cut off or damaged: not every package in it has its final result."
        return run


def _suite(package: str) -> str:
    """Outside any module, Go names a package by its folder, after an underscore."""
    return relative_path(package[1:]) if package.startswith("_/") else package


def _with_output(tried: _GoAttempt) -> TestResult:
    test, output = tried.test, go.without_framing("".join(tried.output))
    if test.status in FAILING:
        test.trace, test.message = output, test.message or go.first_entry(tried.errors)
    else:
        test.output = output
    return test
