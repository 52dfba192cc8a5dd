"""Modules by runs: where it went wrong, and when."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from testledger.history.model import JudgedRun, Mark, ModuleTotals, TestTrack
from testledger.model import Verdict
from testledger.model.wording import count
from testledger.views.labels import VERDICTS
from testledger.views.links import Links
from testledger.views.test_list import Square, module_tone

_NOT_THE_CODE = (Verdict.ENVIRONMENT_ERROR, Verdict.FLAKY)


class RollUp(NamedTuple):
    """Where tests stand in their stream's latest run."""

    passing: int = 0
    failing: int = 0
    unchecked: int = 0
    not_run: int = 0  # Of the unchecked: stale or never reached, so they may still be failing.

    @property
    def tone(self) -> str:
        return "f" if self.failing else "n" if self.not_run else "p" if self.passing else "s"


class HeatRow(NamedTuple):
    name: str
    url: str
    owner: str | None
    now: RollUp
    cells: list[Square]


def roll_ups(latest: JudgedRun, tracks: Iterable[TestTrack]) -> dict[str, RollUp]:
    """By module. Tracks know which results are stale; a side branch has none."""
    counts = Counter((track.module, track.now) for track in tracks)
    if not counts:
        return {
            name: RollUp(totals.passed, totals.failed, totals.total - totals.passed - totals.failed)
            for name, totals in latest.modules.items()
        }
    result = {}
    for name in sorted({name for name, _ in counts}):
        # What an incomplete run lacks was not checked; what a complete one lacks was removed.
        not_run = counts[name, Mark.NOT_RUN] + (0 if latest.is_complete else counts[name, Mark.ABSENT])
        unchecked = counts[name, Mark.SKIPPED] + counts[name, Mark.UNVERIFIABLE] + not_run
        result[name] = RollUp(
            counts[name, Mark.PASSED] + counts[name, Mark.RETRIED], counts[name, Mark.FAILED], unchecked, not_run
        )
    return result


def verdict_strip(window: Sequence[JudgedRun], links: Links) -> list[Square]:
    strip = []
    for run in window:
        word, tone = VERDICTS[run.verdict]
        strip.append(Square(tone, 1, f"{run.ref.label}: {word}", links.run(run.info.id)))
    return strip


def worst_first(window: Sequence[JudgedRun], now: dict[str, RollUp]) -> list[str]:
    """Those failing now, then those that failed most through their own fault."""
    faults: Counter[str] = Counter()
    for run in window:
        weight = 1 if run.verdict in _NOT_THE_CODE else 1000
        faults.update({name: totals.failed * weight + totals.flaky for name, totals in run.modules.items()})
    return sorted(faults, key=lambda name: (-now.get(name, RollUp()).failing, -faults[name], name.casefold(), name))


def heat_rows(
    names: Iterable[str],
    window: Sequence[JudgedRun],
    now: dict[str, RollUp],
    owner: Callable[[str], str | None],
    links: Links,
) -> list[HeatRow]:
    return [
        HeatRow(
            name,
            links.module(name),
            owner(name),
            now.get(name, RollUp()),
            [_cell(run, run.modules.get(name), links) for run in window],
        )
        for name in names
    ]


def _cell(run: JudgedRun, totals: ModuleTotals | None, links: Links) -> Square:
    if totals is None:
        return Square("a")
    if not totals.failed:
        title = f"{run.ref.label}: {count(totals.flaky, 'test')} passed on retry" if totals.flaky else ""
        return Square(module_tone(totals), 1, title)
    tone = VERDICTS[run.verdict].tone if run.verdict in _NOT_THE_CODE else "f"
    title = f"{run.ref.label}: {totals.failed:,} of {count(totals.total, 'test')} failed"
    return Square(tone, 1, title, links.run(run.info.id), _brief_number(totals.failed))


def _brief_number(number: int) -> str:
    return str(number) if number < 1000 else f"{number // 1000}k"
