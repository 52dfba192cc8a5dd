"""Every test of a run by module, as squares and as a list."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from testledger.history.model import ModuleTotals
from testledger.model import Status, TestResult, Totals
from testledger.model.text import one_line
from testledger.model.wording import duration
from testledger.views.evidence import Evidence, has_more_than_logs, summary_of
from testledger.views.labels import Share, shares, status_of
from testledger.views.values import as_text

# Tone, name, time, a note, a link to its evidence elsewhere, the test if it has only logs, and evidence if it has more.
Row = tuple[str, str, str, str, str, TestResult | None, Evidence | None]

_time = lru_cache(maxsize=8192)(duration)


class Square(NamedTuple):
    """One or more neighbours that look alike."""

    tone: str
    repeat: int = 1
    title: str = ""
    url: str = ""
    text: str = ""
    passes: Sequence[str] = ()  # In place of all the above: one green square for each of these names.


class ModuleLine(NamedTuple):
    name: str
    url: str
    tone: str
    totals: ModuleTotals
    unchecked: int
    shares: list[Share]
    squares: list[Square]


class Suite(NamedTuple):
    name: str
    tones: list[str]
    rows: list[Row]


class ModuleList(NamedTuple):
    line: ModuleLine
    tones: list[str]
    suites: list[Suite]


def module_line(name: str, totals: ModuleTotals, url: str, squares: list[Square]) -> ModuleLine:
    unchecked = totals.total - totals.passed - totals.failed
    whole = Totals(totals.total, totals.passed, totals.failed, skipped=unchecked, flaky=totals.flaky)
    return ModuleLine(name, url, module_tone(totals), totals, unchecked, [] if squares else shares(whole), squares)


def module_tone(totals: ModuleTotals) -> str:
    return "f" if totals.failed else "r" if totals.flaky else "p" if totals.passed else "s"


def full_name(test: TestResult) -> str:
    return f"{test.name} [{test.variant}]" if test.variant else test.name


def squares(tests: Sequence[TestResult], urls: Mapping[str, str], *, name_passes: bool) -> list[Square]:
    result = []
    for (status, flaky), group in groupby(tests, attrgetter("status", "flaky")):
        alike = list(group)
        word, tone = status_of(alike[0])
        if status is not Status.PASSED or flaky:
            result += [Square(tone, 1, f"{word}: {full_name(test)}", urls.get(test.id, "")) for test in alike]
        elif name_passes:
            result.append(Square(tone, passes=list(map(full_name, alike))))
        else:
            result.append(Square(tone, len(alike)))
    return result


def module_list(
    line: ModuleLine,
    tests: Sequence[TestResult],
    urls: Mapping[str, str],
    shown_as: Callable[[TestResult], TestResult | None],
    evidence: Callable[[TestResult], Evidence],
) -> ModuleList:
    """`urls` holds the tests whose evidence is elsewhere. `shown_as` trims the others', or leaves it out."""
    grouped: dict[str, list[Row]] = {}
    for suite, neighbours in groupby(tests, attrgetter("suite")):
        grouped.setdefault(suite, []).extend(_rows(neighbours, urls, shown_as, evidence))
    suites = [Suite(name, sorted({row[0] for row in rows}), rows) for name, rows in grouped.items()]
    return ModuleList(line, sorted({tone for suite in suites for tone in suite.tones}), suites)


def _rows(
    tests: Iterator[TestResult],
    urls: Mapping[str, str],
    shown_as: Callable[[TestResult], TestResult | None],
    evidence: Callable[[TestResult], Evidence],
) -> Iterator[Row]:
    passed = Status.PASSED
    for test in tests:
        tone, note, url = "p", "", ""
        if test.status is not passed or test.flaky or test.message:
            tone, note, url = status_of(test).tone, summary_of(test), urls.get(test.id, "")
        if not url and (test.tags or test.parameters):
            note = _with_labels(note, test)
        logs = more = None
        if not url and (test.output or test.error_output or has_more_than_logs(test)) and (shown := shown_as(test)):
            if has_more_than_logs(shown):
                more = evidence(shown)
            elif shown.output or shown.error_output:
                logs = shown
        yield tone, full_name(test) if test.variant else test.name, _time(test.duration), note, url, logs, more


def _with_labels(note: str, test: TestResult) -> str:
    parameters = (f"{name}={as_text(value)}" for name, value in (test.parameters or {}).items())
    return one_line(" · ".join(filter(None, [note, *parameters, *test.tags])), 300)


def list_pages(modules: Mapping[str, list[TestResult]], size: int) -> list[dict[str, list[TestResult]]]:
    pages: list[dict[str, list[TestResult]]] = []
    room = 0
    for name, tests in modules.items():
        start = 0
        while start < len(tests):
            if not room:
                pages.append({})
                room = size
            pages[-1][name] = taken = tests[start : start + room]
            start, room = start + len(taken), room - len(taken)
    return pages
