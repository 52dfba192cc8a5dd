"""A flow's version: a digest of what its author wrote.

The flow's file must give the same version with no run around it. So where only the run or a variable showed a line to
hold a secret, the line is left out of the digest and its number follows it, as in `3f2a9c01be77-4-12`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import count

from testledger.model import Step, TestResult
from testledger.model.ids import digest


def has_source(steps: Sequence[Step]) -> bool:
    return any(step.source or has_source(step.steps) for step in steps)


def written(flow: TestResult) -> list[str]:
    return [flow.name, flow.description, flow.closing, *_written_steps(flow.steps)]


def version(masked_alone: Sequence[str], left_out: Collection[int]) -> str:
    numbers = count()
    texts = ("\n".join(line for line in text.split("\n") if next(numbers) not in left_out) for text in masked_alone)
    return "-".join([digest(*texts, length=12), *map(str, sorted(left_out))])


def lines_left_out(version: str | None) -> set[int]:
    numbers = re.fullmatch(r"[0-9a-f]{12}-((?:\d{1,6}(?:-|$))++)", version or "")
    return set(map(int, re.findall(r"\d+", numbers[1]))) if numbers else set()


def lines_changed(masked_alone: Sequence[str], masked_in_run: Sequence[str]) -> set[int]:
    kept = set(_lines(masked_in_run))
    return {number for number, line in enumerate(_lines(masked_alone)) if line not in kept}


def _lines(texts: Sequence[str]) -> list[str]:
    return "\n".join(texts).split("\n")


def _written_steps(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield from filter(None, (step.prose, step.source))
        yield from _written_steps(step.steps)
