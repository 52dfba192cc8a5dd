"""What a command says when it is done."""

import os
import sys
from collections.abc import Iterable
from functools import partial
from io import BytesIO

import click

from testledger.api.selection import Selected
from testledger.cli.terminal import Terminal
from testledger.history.judgements import JudgedRun
from testledger.model import Verdict
from testledger.model.text import for_log
from testledger.settings import Settings
from testledger.views.labels import VERDICTS, outcome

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


def print_document(document: BytesIO, format: str) -> None:
    content = for_log(document.getvalue().decode()).encode() if format == "html" else document.getvalue()
    for spelling, harmless in _RESPELLINGS.get(format, []):
        content = content.replace(spelling, harmless)
    sys.stdout.buffer.write(content)


def on_github() -> bool:
    return bool(os.environ.get("GITHUB_ACTIONS"))


def publish_to_github(runs: Iterable[Selected], settings: Settings) -> None:
    from testledger.api.reports import job_summary
    from testledger.ci.github import publish

    for selected in runs:
        publish(selected.run, selected.judged, partial(job_summary, selected, settings), os.environ, click.echo)
