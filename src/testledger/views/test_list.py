"""Every test of a run by module: as squares, as rows of a list, and as data for the finder."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

import msgspec

from testledger.history.model import ModuleTotals
from testledger.model import Status, TestResult, Totals
from testledger.model.text import plain
from testledger.model.wording import duration
from testledger.views.evidence import LONGEST_NAME, elided, full_name, has_more_than_logs, summary_of
from testledger.views.labels import Share, shares, status_of
from testledger.views.links import Links, anchor
from testledger.views.values import as_text

LONGEST_TOOLTIP = 120
LONGEST_LABELS = 1000

# A plain tuple, since a run may have 100,000: the suite, CSS classes, name, time, a note, the link to its evidence
# if that is elsewhere, its own anchor if not, its evidence as HTML, and the link to its history.
type Row = tuple[str, str, str, str, str, str, str, str, str]

_time = lru_cache(maxsize=8192)(duration)


class Square(NamedTuple):
    """One or more neighbours that look alike."""

    tone: str
    repeat: int = 1
    title: str = ""
    url: str = ""
    passes: Sequence[str] = ()  # In place of all the above: one green square for each of these names.


class ModuleLine(NamedTuple):
    name: str
    url: str
    tone: str
    totals: ModuleTotals
    unchecked: int
    shares: list[Share]
    squares: list[Square]


class SuiteRows(NamedTuple):
    name: str
    classes: list[str]  # Of its rows, for the filters.
    rows: list[Row]


class ModuleList(NamedTuple):
    name: str
    totals: ModuleTotals
    listed: int  # Fewer than the total if other pages hold the rest.
    classes: list[str]
    is_open: bool
    suites: list[SuiteRows]
    folded: list[SuiteRows]  # Passing tests that would bury the others.


def module_line(name: str, totals: ModuleTotals, url: str, squares: list[Square]) -> ModuleLine:
    unchecked = totals.total - totals.passed - totals.failed
    whole = Totals(totals.total, totals.passed, totals.failed, skipped=unchecked, flaky=totals.flaky)
    return ModuleLine(name, url, module_tone(totals), totals, unchecked, [] if squares else shares(whole), squares)


def module_tone(totals: ModuleTotals) -> str:
    return "f" if totals.failed else "r" if totals.flaky else "p" if totals.passed else "s"


def squares(tests: Sequence[TestResult], urls: Mapping[str, str], *, name_passes: bool) -> list[Square]:
    result = []
    for (status, flaky), group in groupby(tests, attrgetter("status", "flaky")):
        alike = list(group)
        word, tone = status_of(alike[0])
        if status is not Status.PASSED or flaky:
            result += [Square(tone, 1, f"{word}: {_tooltip(test)}", urls.get(test.id, "")) for test in alike]
        elif name_passes:
            result.append(Square(tone, passes=list(map(_tooltip, alike))))
        else:
            result.append(Square(tone, len(alike)))
    return result


def _tooltip(test: TestResult) -> str:
    name = full_name(test)
    return name if len(name) <= LONGEST_TOOLTIP else elided(name, LONGEST_TOOLTIP)


def rows(
    tests: Iterable[TestResult],
    urls: Mapping[str, str],
    newly_failing: Container[str],
    body: Callable[[TestResult, str], str] | None,
    links: Links | None,
) -> Iterator[Row]:
    """`urls` holds the tests whose evidence is elsewhere, and `body` renders that of the others.

    Without `links`, rows have neither an anchor nor a link to their history.
    """
    passed = Status.PASSED
    for test in tests:
        classes, name, url = "p", test.name, urls.get(test.id, "")
        note = own_anchor = html = history = ""
        if test.status is not passed or test.flaky or test.message:
            classes, note = _classes(test, newly_failing), summary_of(test)
        if test.variant or len(name) > LONGEST_NAME:
            name = full_name(test)
        if not url:
            if links is not None:
                own_anchor, history = anchor(test.id), links.test(test.id)
            if test.tags or test.parameters:
                note = _with_labels(note, test)
            if body and (test.output or test.error_output or has_more_than_logs(test)):
                html = body(test, own_anchor)
        yield test.suite, classes, name, _time(test.duration), note, url, own_anchor, html, history


def _classes(test: TestResult, newly_failing: Container[str]) -> str:
    return "f new" if test.id in newly_failing else status_of(test).tone


def _with_labels(note: str, test: TestResult) -> str:
    parameters = (f"{name}={as_text(value)[:100]}" for name, value in (test.parameters or {}).items())
    return elided(" · ".join(filter(None, [note, *parameters, *test.tags])), LONGEST_LABELS)


def module_list(name: str, totals: ModuleTotals, all_rows: list[Row], *, unfolded: bool) -> ModuleList:
    """A module is open if any test did not simply pass, so that no filter needs to open it."""
    others = [row for row in all_rows if row[1] != "p"]
    if unfolded or not others:
        suites, folded = _by_suite(all_rows), []
    else:
        suites, folded = _by_suite(others), _by_suite([row for row in all_rows if row[1] == "p"])
    classes = sorted({each for suite in suites + folded for each in suite.classes})
    return ModuleList(name, totals, len(all_rows), classes, unfolded or bool(others), suites, folded)


def _by_suite(all_rows: list[Row]) -> list[SuiteRows]:
    grouped: dict[str, list[Row]] = {}
    for suite, neighbours in groupby(all_rows, itemgetter(0)):
        grouped.setdefault(suite, []).extend(neighbours)
    return [
        SuiteRows(suite, sorted(" ".join(set(map(itemgetter(1), own))).split()), own) for suite, own in grouped.items()
    ]


class FinderIndex:
    """What `run.js` searches. Whatever many tests share is stored once, and they refer to it by position."""

    def __init__(self, newly_failing: Container[str]) -> None:
        self._newly_failing = newly_failing
        self._pages: dict[str, int] = {}
        self._places: dict[tuple[str, str, str], int] = {}
        self._tests = bytearray(b"[]")  # As JSON, which takes a third of the memory.

    def add(self, test: TestResult, module: str, page: str, test_anchor: str) -> None:
        classes, note, name = "p", "", full_name(test)
        if test.status is not Status.PASSED or test.flaky:
            classes, note = _classes(test, self._newly_failing), summary_of(test)
        entry = msgspec.json.encode(
            (
                name if name.isprintable() else plain(name),
                self._places.setdefault((test.suite, test.file, module), len(self._places)),
                classes,
                self._pages.setdefault(page, len(self._pages)),
                test_anchor,
                _time(test.duration),
                note,
                test.tags and tuple(dict.fromkeys(map(plain, test.tags))),
                "" if test.name in test.id else test.id,
            )
        )
        self._tests[-1:] = (b",%b]" if len(self._tests) > len(b"[]") else b"%b]") % entry

    def value(self) -> dict[str, object]:
        places = [place if "".join(place).isprintable() else list(map(plain, place)) for place in self._places]
        return {"pages": list(self._pages), "places": places, "tests": msgspec.Raw(self._tests)}
