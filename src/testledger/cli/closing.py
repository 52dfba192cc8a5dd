"""What a command says when it is done."""

import os
from functools import partial
from typing import TYPE_CHECKING

from testledger.api.selection import Selected
from testledger.cli.terminal import Terminal
from testledger.history.model import JudgedRun
from testledger.model import Verdict
from testledger.model.text import for_log
from testledger.settings import Settings
from testledger.views.labels import VERDICTS, outcome

if TYPE_CHECKING:
    from testledger.api.stored import StoredRuns
    from testledger.archive import StoredRun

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


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def publish_to_github(selected: Selected, settings: Settings, terminal: Terminal) -> None:
    from testledger.api.reports import job_summary
    from testledger.delivery.github import publish

    summary = partial(job_summary, selected, settings)
    publish(selected.run, selected.judged, summary, os.environ, lambda line: terminal.verbatim(f"{line}\n".encode()))
