"""What a command says when it is done."""

import os
from functools import partial

from testledger.api.stored import Selected, StoredRuns
from testledger.cli.terminal import Terminal
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.model import Verdict
from testledger.model.text import for_log
from testledger.model.wording import count
from testledger.settings import Settings
from testledger.views.labels import VERDICTS, outcome
lazy from testledger.api.reports import job_summary
lazy from testledger.archive import StoredRun
lazy from testledger.delivery.github import publish

COLOURS = {Verdict.PASSED: "green", Verdict.FEATURE_BUG: "red", Verdict.CRASHED: "red"}
# The same characters, spelled so that no CI host takes them for a command when a report goes to its log.
_RESPELLINGS = {
    "json": [(b"##", b"#\\u0023")],
    "ctrf": [(b"##", b"#\\u0023")],
    "junit": [(b"##", b"#&#35;"), (b"::", b"&#58;:")],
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


def is_standard_output(output: str | None) -> bool:
    return output in ("-", "/dev/stdout", "/dev/fd/1")


def print_document(content: bytes, format: str, terminal: Terminal) -> None:
    if format == "html":
        content = for_log(content.decode()).encode()
    for spelling, harmless in _RESPELLINGS.get(format, []):
        content = content.replace(spelling, harmless)
    terminal.verbatim(content)


def conclude(run: StoredRun, stored: StoredRuns, settings: Settings, terminal: Terminal) -> None:
    """About a run that was just added."""
    if on_github():
        publish_to_github(stored.failures_of(run), settings, terminal)
    say_verdict(stored.judged(run), terminal)
    if stored.build_of(run).unlabelled_matrix:
        terminal.warn(
            "Another run of this job and attempt has the same tests, so a test fails if it fails in either. "
            "Give each job of a matrix its own --environment to tell them apart."
        )


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish_to_github(selected: Selected, settings: Settings, terminal: Terminal) -> None:
    summary = partial(job_summary, selected, settings)
    publish(selected.run, selected.judged, summary, os.environ, lambda line: terminal.verbatim(f"{line}\n".encode()))
