"""What a command says when it is done: in the terminal, and on the page of a GitHub job."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from testledger.api.stored import Selected, StoredRuns
from testledger.cli.terminal import Terminal
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.model import Verdict
from testledger.model.text import for_log
from testledger.model.wording import count
from testledger.settings import Settings
from testledger.views.labels import VERDICTS, outcome, stream_name
lazy from testledger.api.build import summary_of
lazy from testledger.api.check import Checked
lazy from testledger.api.report import job_summary
lazy from testledger.archive import Added
lazy from testledger.delivery import github

GATE_FAILED = 1
COLOURS = {Verdict.PASSED: "green", Verdict.FEATURE_BUG: "red", Verdict.CRASHED: "red"}
# The same characters, spelled so that no CI host takes them for a command when a report goes to its log.
_RESPELLINGS = {
    "json": [(b"##", b"#\\u0023")],
    "ctrf": [(b"##", b"#\\u0023")],
    "junit": [
        (b"##", b"#&#35;"),
        (b"::", b"&#58;:"),
        (b"\n---", b"\n&#45;--"),
        (b"\n+++", b"\n&#43;++"),
        (b"\n^^^", b"\n&#94;^^"),
        (b"\n~~~", b"\n&#126;~~"),
    ],
}


def say_verdict(run: JudgedRun, terminal: Terminal) -> None:
    terminal.result(f"{VERDICTS[run.verdict].word}: {run.reason}", COLOURS.get(run.verdict, "yellow"))
    terminal.result(f"Run {run.info.id}: {outcome(run)}")


def say_build(build: JudgedBuild, terminal: Terminal) -> None:
    if len(build.all_runs) == 1 and not build.damaged:
        say_verdict(build.all_runs[0], terminal)
        return
    terminal.result(f"{VERDICTS[build.verdict].word}: {build.reason}", COLOURS.get(build.verdict, "yellow"))
    terminal.result(f"Build {build.label}: {count(len(build.runs), 'run')}, {count(build.totals.total, 'test')}")


def say_decision(checked: Checked, terminal: Terminal) -> None:
    if checked.passed:
        terminal.result("Quality gate passed.", "green")
    else:
        terminal.result("Quality gate failed.", "red")
    for run, decision in checked.runs:
        if len(checked.runs) > 1 and (decision.refusals or decision.allowances):
            terminal.result(f"Run {run.info.id} ({stream_name(run.stream)}):")
        for sentence in decision.refusals:
            terminal.result(f"  Refused by {sentence}", "red")
        for sentence in decision.allowances:
            terminal.result(f"  Allowed by {sentence}", "yellow")


def say_table(
    headings: Sequence[str], rows: Sequence[Sequence[str]], colours: Sequence[str | None], terminal: Terminal
) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row, colour in zip([headings, *rows], [None, *colours], strict=True):
        terminal.result("  ".join(map(str.ljust, row, widths, strict=True)).rstrip(), colour)


def is_standard_output(output: str | None) -> bool:
    return output in ("-", "/dev/stdout", "/dev/fd/1")


def print_document(content: bytes, format: str, terminal: Terminal) -> None:
    if format == "html":
        content = for_log(content.decode()).encode()
    for spelling, harmless in _RESPELLINGS.get(format, []):
        content = content.replace(spelling, harmless)
    terminal.verbatim(content)


def conclude(added: Sequence[Added], stored: StoredRuns, terminal: Terminal, checked: Checked | None = None) -> None:
    """About the latest of the runs that were just added."""
    if not (runs := stored.among(added)):
        return
    run, job = runs[-1], stored.job
    build = stored.build_of(run)
    if on_github():
        with job.errors_deferred():
            selected = stored.failures_of(run)
            of_build = partial(summary_of, build, checked, stored) if len(build.runs) > 1 else None
            publish_to_github(selected, job.settings, terminal, of_build)
    say_verdict(stored.judged(run), terminal)
    if build.unlabelled_matrix:
        terminal.warn(
            "Another run of this job and attempt has the same tests, so a test fails if it fails in either. "
            "Give each job of a matrix its own --environment to tell them apart."
        )


def conclude_build(build: JudgedBuild, stored: StoredRuns, terminal: Terminal, checked: Checked | None) -> None:
    """For a job that gathers what others added, and annotated."""
    if on_github():
        with stored.job.errors_deferred():
            github.write_summary(partial(summary_of, build, checked, stored), os.environ, partial(_command, terminal))
    say_build(build, terminal)


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish_to_github(
    selected: Selected, settings: Settings, terminal: Terminal, summary: Callable[[int], str] | None = None
) -> None:
    summary = summary or partial(job_summary, selected, settings)
    github.publish(selected.run, selected.judged, summary, os.environ, partial(_command, terminal))


def _command(terminal: Terminal, line: str) -> None:
    terminal.verbatim(f"{line}\n".encode())
