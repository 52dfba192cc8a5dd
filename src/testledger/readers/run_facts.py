"""What the XML formats say about a run as a whole."""

import re
from datetime import datetime

from testledger.model import Run
from testledger.readers.xml_document import as_properties

_COMMIT_NAMES = ("commit", "gitcommit", "gitcommitid", "commitsha", "commithash", "gitsha", "githubsha", "cicommitsha")
_BRANCH_NAMES = ("branch", "gitbranch", "branchname", "cicommitbranch")


def note_start(run: Run, started: datetime | None) -> None:
    """The run began with the earliest thing in it."""
    if started and (not run.info.started or started < run.info.started):
        run.info.started = started


def note_end(run: Run, ended: datetime | None) -> None:
    if ended and run.info.started and ended >= run.info.started:
        run.info.duration = max((ended - run.info.started).total_seconds(), run.info.duration or 0)


def state_properties(run: Run, pairs: list[tuple[str, str]]) -> None:
    """Keep the suites' properties, and take the commit and branch from those with the usual names."""
    run.properties = as_properties(pairs)
    stated = {re.sub(r"^env\.|[^a-z]", "", name.lower()): value for name, value in (run.properties or {}).items()}
    commits = (stated.get(name, "") for name in _COMMIT_NAMES)
    run.info.commit = next((commit for commit in commits if re.fullmatch(r"[0-9a-fA-F]{7,64}", commit)), None)
    branches = (stated.get(name, "") for name in _BRANCH_NAMES)
    branch = next((branch for branch in branches if re.fullmatch(r"[^\s$]+", branch)), "")
    run.info.branch = branch.removeprefix("refs/heads/").removeprefix("origin/") or None
