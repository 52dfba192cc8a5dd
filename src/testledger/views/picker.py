"""Choosing which kind, environment and branch a dashboard shows."""

from collections.abc import Iterable
from typing import NamedTuple

from testledger.history.judgements import Stream, StreamHealth
from testledger.views.labels import VERDICTS, stream_name
from testledger.views.links import Links


class Choice(NamedTuple):
    stream: Stream
    name: str
    tone: str
    url: str


def choices(streams: Iterable[StreamHealth], links: Links) -> list[Choice]:
    return [
        Choice(
            health.stream,
            stream_name(health.stream, with_branch=not latest.on_default_branch),
            VERDICTS[latest.verdict].tone,
            links.stream(health.stream),
        )
        for health in streams
        if (latest := health.window[-1])
    ]
