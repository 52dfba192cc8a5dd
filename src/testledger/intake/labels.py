"""What the user says about the runs of one call."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Grouping = Literal["auto", "each", "one_run"]


class Labels(Struct, frozen=True):
    """Each one overrides what run.json, the results and the CI host say."""

    run_id: str | None = None
    shard: str | None = None
    started: datetime | None = None
    branch: str | None = None
    commit: str | None = None
    tag: str | None = None
    environment: str | None = None
    kind: str | None = None
    trigger: str | None = None
    build: str | None = None
    build_url: str | None = None
