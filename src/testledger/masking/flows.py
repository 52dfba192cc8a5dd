"""A flow's version: a digest of what its author wrote."""

from collections.abc import Iterator, Sequence

from testledger.model import Step, TestResult
from testledger.model.identity import digest


def has_source(steps: Sequence[Step]) -> bool:
    return any(step.source or has_source(step.steps) for step in steps)


def written(flow: TestResult) -> list[str]:
    return [flow.name, flow.description, flow.closing, *_written_steps(flow.steps)]


def version(masked_texts: Sequence[str]) -> str:
    return digest(*masked_texts, length=12)


def _written_steps(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield from filter(None, (step.prose, step.source))
        yield from _written_steps(step.steps)
