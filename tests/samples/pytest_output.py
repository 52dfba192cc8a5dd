"""JUnit XML and tracebacks, laid out as pytest writes them."""

from typing import NamedTuple
from xml.sax.saxutils import escape

_FRAME_RULE = "_ " * 40


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    code: str  # From the `def` to the line that raised.


class Fault(NamedTuple):
    error: str
    frames: tuple[Frame, ...]
    log: str = ""
    out: str = ""
    in_setup: bool = False


class Case(NamedTuple):
    suite: str
    name: str
    seconds: float
    content: str = ""
    is_rerun: bool = False  # A try that pytest-rerunfailures repeated: listed, but not counted in the header.


def fault_xml(fault):
    tag = "error" if fault.in_setup else "failure"
    message = f'failed on setup with "{fault.error}"' if fault.in_setup else fault.error
    return f"<{tag} message={_quoted(message)}>{_text(_traceback(fault))}</{tag}>" + output_xml(fault.log, fault.out)


def output_xml(log, out=""):
    if not (log or out):
        return ""
    captured = f"{' Captured Log '.center(80, '-')}\n{log}\n{' Captured Out '.center(80, '-')}\n{out}\n"
    return f"<system-out>{_text(captured)}</system-out>"


def skipped_xml(reason, place):
    return f'<skipped type="pytest.skip" message={_quoted(reason)}>{_text(f"{place}: {reason}")}</skipped>'


def junit_xml(cases, started):
    counted = [case for case in cases if not case.is_rerun]
    errors, failures, skipped = (
        sum(case.content.startswith(f"<{tag}") for case in counted) for tag in ("error", "failure", "skipped")
    )
    entries = "".join(
        f'<testcase classname="{case.suite}" name={_quoted(case.name)} time="{case.seconds:.3f}"'
        + (f">{case.content}</testcase>" if case.content else " />")
        for case in cases
    )
    seconds = (sum(round(case.seconds * 1000) for case in cases) + 1400) / 1000
    return (
        '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests">'
        f'<testsuite name="pytest" errors="{errors}" failures="{failures}" skipped="{skipped}" tests="{len(counted)}" '
        f'time="{seconds:.3f}" timestamp="{started.isoformat(timespec="microseconds")}" hostname="runner.shop.test">'
        f"{entries}</testsuite></testsuites>"
    )


def _traceback(fault):
    """The first and last frames in full, those between them in short."""
    parts = []
    for frame in fault.frames:
        *before, raising = frame.code.splitlines()
        listing = "".join(f"    {line}\n" for line in before) + f">   {raising}\n"
        if frame is fault.frames[-1]:
            explanation = "".join(f"E       {line}\n" for line in fault.error.splitlines())
            kind = fault.error.partition(":")[0].rpartition(".")[2]
            parts.append(f"\n{listing}{explanation}\n{frame.file}:{frame.line}: {kind}")
        elif frame is fault.frames[0]:
            parts.append(f"{listing}\n{frame.file}:{frame.line}: \n{_FRAME_RULE}\n")
        else:
            parts.append(f"{frame.file}:{frame.line}: in {frame.function}\n    {raising.strip()}\n{_FRAME_RULE}\n")
    return "".join(parts).lstrip()


def _text(text):
    return escape(text).replace("\x1b", "#x1B")


def _quoted(text):
    return '"' + _text(text).replace('"', "&quot;").replace("\n", "&#10;") + '"'
