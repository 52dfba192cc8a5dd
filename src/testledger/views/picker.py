"""Choosing which kind, environment and branch a dashboard shows."""

from collections.abc import Sequence
from typing import NamedTuple

from testledger.history.model import JudgedRun, StreamHealth
from testledger.model import Stream
from testledger.views.labels import VERDICTS, stream_name
from testledger.views.links import Links

MOST_CHIPS = 6


class Choice(NamedTuple):
    stream: Stream
    name: str
    tone: str
    url: str


class Picker(NamedTuple):
    has_default_branch: bool
    chips: list[Choice]
    folded: list[Choice]  # In a menu, when chips would push the headline off a phone's first screen.
    branches: list[Choice]


def picker(
    main: Sequence[StreamHealth], side: Sequence[StreamHealth], current: Stream | None, links: Links
) -> Picker | None:
    """None when there is nothing to choose between."""
    if len(main) + len(side) < 2:
        return None
    streams = sorted(_choice(health.window[-1], links) for health in main) if len(main) > 1 else []
    branches = [_choice(health.window[-1], links) for health in side]
    if len(streams) > MOST_CHIPS:
        return Picker(True, [choice for choice in streams if choice.stream == current], streams, branches)
    return Picker(bool(main), streams, [], branches)


def _choice(latest: JudgedRun, links: Links) -> Choice:
    name = stream_name(latest.stream, with_branch=not latest.tracked)
    return Choice(latest.stream, name, VERDICTS[latest.verdict].tone, links.stream(latest.stream))
