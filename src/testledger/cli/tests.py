"""The `history` and `flaky` commands."""

from itertools import groupby
from operator import attrgetter
from textwrap import indent

import click
import msgspec

from testledger.api import tests
from testledger.api.tests import PastResult, TestHistory
from testledger.cli import options
from testledger.cli.summary import print_document, say_table
from testledger.cli.terminal import Terminal
from testledger.model import Status, Stream
from testledger.model.text import one_line
from testledger.model.wording import count, duration
from testledger.settings import Settings
from testledger.site.data import json_document
from testledger.views.labels import RETRIED, STATUSES, stream_name
from testledger.views.links import FROM_ROOT

HISTORY_EXAMPLE = """\b
Example:
  testledger history test_login
  testledger history "tests.test_cart::test_total" --json
"""
FLAKY_EXAMPLE = """\b
Example:
  testledger flaky --owner payments
"""
RESULTS_SHOWN = 20
TRACE_LINES_SHOWN = 40
_STREAM = attrgetter("kind", "environment", "branch")


@click.command(epilog=HISTORY_EXAMPLE)
@click.argument("test")
@options.archive_option
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Only the newest N results. [default: 20; in JSON all]"
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.with_settings
def history(test: str, limit: int | None, as_json: bool, settings: Settings, terminal: Terminal) -> None:
    """Show how one test has fared, and why it last failed.

    TEST is a test's id, its name, or a part of either that no other test has.
    """
    terminal.stdout_is_taken = as_json
    found = tests.test_history(test, settings=settings, progress=terminal)
    if as_json:
        print_document(json_document(msgspec.structs.replace(found, results=found.results[:limit])), "json", terminal)
        return
    _say_standing(found, settings, terminal)
    _say_latest_failure(found, terminal)
    shown = found.results[: limit or RESULTS_SHOWN]
    terminal.result("")
    headings = ("STARTED", "STATUS", "DURATION", "COMMIT", "STREAM", "BUG", "MESSAGE")
    colours = ["red" if result.status is Status.FAILED else "yellow" if result.retried else None for result in shown]
    say_table(headings, [_result_row(result, settings) for result in shown], colours, terminal)
    if older := len(found.results) - len(shown):
        terminal.result(f"and {count(older, 'older result')}; --limit or --json shows more")


@click.command(epilog=FLAKY_EXAMPLE)
@options.archive_option
@click.option("--owner", metavar="NAME", help="Only this owner's tests.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.with_settings
def flaky(owner: str | None, as_json: bool, settings: Settings, terminal: Terminal) -> None:
    """List the flaky tests, the costliest first."""
    terminal.stdout_is_taken = as_json
    found = tests.flaky(owner=owner, settings=settings, progress=terminal)
    if as_json:
        listed = [msgspec.structs.asdict(test) | {"page": FROM_ROOT.test(test.id)} for test in found]
        print_document(json_document(listed), "json", terminal)
    elif not found:
        terminal.result(f"No test of {one_line(owner, 80)} is flaky." if owner else "No test is flaky.")
    else:
        rows = [
            (
                str(test.builds_failed),
                str(test.builds_retried),
                duration(test.seconds_lost or None) or "-",
                one_line(", ".join(test.owners)) or "-",
                one_line(test.id, 1000),
                test.reason + (" Known issue." if test.known_issue else ""),
            )
            for test in found
        ]
        headings = ("BUILDS FAILED", "RETRIED", "TIME LOST", "OWNER", "TEST", "WHY")
        say_table(headings, rows, [None] * len(rows), terminal)


def _say_standing(test: TestHistory, settings: Settings, terminal: Terminal) -> None:
    known = test.known_issue
    about_issue = known and (known.note, known.url, known.owner, f"until {known.expires}" if known.expires else "")
    failures = sum(result.status is Status.FAILED for result in test.results)
    facts = {
        "File": test.file,
        "Module": test.module,
        "Owner": ", ".join(test.owners),
        "Results": f"{len(test.results):,}, of which {failures:,} failed",
        "Flaky": test.flaky,
        "Slower": test.slower,
        "Known issue": about_issue and (", ".join(filter(None, about_issue)) or "yes"),
    }
    terminal.result(one_line(test.id, 1000))
    for name, value in facts.items():
        if value:
            terminal.result(f"{name}: {one_line(value, 1000)}")
    counted = sorted((result for result in test.results if not result.replaced), key=_STREAM)
    for _, results in groupby(counted, _STREAM):
        judged = [result for result in results if result.status in (Status.PASSED, Status.FAILED)]
        streak = next((at for at, result in enumerate(judged) if result.status is Status.PASSED), len(judged))
        if streak:
            first = judged[streak - 1]
            commits = f", commit {_commit(first)}" if first.commit else ""
            if streak < len(judged) and first.commit and judged[streak].commit:
                commits = f", last good commit {_commit(judged[streak])}, first bad {_commit(first)}"
            terminal.result(f"Failing in {_stream(first)} since {_started(first, settings)}{commits}", "red")


def _say_latest_failure(test: TestHistory, terminal: Terminal) -> None:
    if not (failure := test.latest_failure):
        return
    error = failure.trace if failure.message in failure.trace else f"{failure.message}\n\n{failure.trace}"
    lines = error.strip().splitlines() or ["The runner gave no message."]
    if len(lines) > TRACE_LINES_SHOWN:
        half = TRACE_LINES_SHOWN // 2
        lines[half:-half] = [f"... {count(len(lines) - 2 * half, 'line')} left out; --json has them"]
    terminal.result(f"\nLatest failure, in run {one_line(failure.run)}:")
    terminal.result(indent("\n".join(lines), "  "))


def _result_row(result: PastResult, settings: Settings) -> tuple[str, ...]:
    status = (RETRIED if result.retried else STATUSES[result.status]).word + (" (re-run)" if result.replaced else "")
    place = (_commit(result), _stream(result), result.bug or "-")
    return (_started(result, settings), status, duration(result.duration) or "-", *place, one_line(result.message, 80))


def _started(result: PastResult, settings: Settings) -> str:
    return f"{result.started.astimezone(settings.zone):%Y-%m-%d %H:%M}"


def _commit(result: PastResult) -> str:
    return one_line(result.commit or "-")[:12]


def _stream(result: PastResult) -> str:
    return one_line(stream_name(Stream(*_STREAM(result)), with_branch=True), 60)
