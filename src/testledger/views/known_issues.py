"""The known issues of the settings, each with the tests and bugs that it matches."""

from collections.abc import Sequence
from typing import NamedTuple

import re2

from testledger.history.history import History
from testledger.history.model import Bug
from testledger.history.rules import label_of
from testledger.model.text import one_line, plain
from testledger.model.wording import count, listed
from testledger.settings import Settings
from testledger.settings.schema import KnownIssue
from testledger.views.bugs import latest_moment
from testledger.views.labels import Label
from testledger.views.links import web_url
lazy from testledger.masking import Masker

_STANDINGS = FAILING, UNMATCHED, PASSING = (
    Label("Failing", "f"),
    Label("Matches nothing", "e"),
    Label("Nothing fails now", "p"),
)


class Quarantine(NamedTuple):
    """One known issue, and what it matches."""

    position: int  # In the settings, from 1.
    issue: KnownIssue
    pattern: str  # Masked, since it may quote an error.
    url: str
    standing: Label
    is_expired: bool
    failing: list[str]  # Its tests that are in open bugs.
    passing: list[str]  # The other tests whose id it matches.
    open_bugs: list[Bug]
    last_bug: Bug | None  # The one that it matched last, open or not.


class _Patterns:
    """Searches a text for all the patterns in one pass."""

    def __init__(self, issues: Sequence[KnownIssue]) -> None:
        options = re2.Options()
        options.max_mem = 256 << 20
        self._set = re2.Set.SearchSet(options)
        for issue in issues:
            self._set.Add(issue.match)
        self._set.Compile()

    def found_in(self, *texts: str) -> set[int]:
        return {*(self._set.Match(plain(text)) or ()) for text in texts if text}


def quarantines(history: History, settings: Settings) -> list[Quarantine]:
    """Those that need a look come first: the expired, the failing, and those that match nothing."""
    issues = settings.known_issues
    if not issues:
        return []
    patterns = _Patterns(issues)
    by_id = {test.id: found for test in history.tests if (found := patterns.found_in(test.id))}
    named: list[list[str]] = [[] for _ in issues]
    for test_id, found in by_id.items():
        for at in found:
            named[at].append(test_id)
    matched: list[list[tuple[Bug, list[str]]]] = [[] for _ in issues]
    for bug in history.bugs:
        for at, tests in _matched_tests(bug, issues, patterns, by_id).items():
            matched[at].append((bug, tests))
    in_use = {at for at in range(len(issues)) if named[at] or matched[at]}
    if len(in_use) < len(issues):
        in_use |= _matched_in_runs(history, issues, patterns, in_use)

    today, mask, rows = latest_moment(history).date(), Masker(settings.masking).mask_text, []
    for at, issue in enumerate(issues):
        failing = dict.fromkeys([*tests for bug, tests in matched[at] if bug.is_open])
        rows.append(
            Quarantine(
                position=at + 1,
                issue=issue,
                pattern=mask(issue.match),
                url=web_url(issue.url),
                standing=FAILING if failing else PASSING if at in in_use else UNMATCHED,
                is_expired=label_of(issue).has_expired(today),
                failing=list(failing),
                passing=[test_id for test_id in named[at] if test_id not in failing],
                open_bugs=[bug for bug, _ in matched[at] if bug.is_open],
                last_bug=max((bug for bug, _ in matched[at]), key=lambda bug: bug.last_seen.started, default=None),
            )
        )
    return sorted(rows, key=lambda row: (_STANDINGS.index(row.standing), not row.is_expired))


def unmatched_warning(rows: Sequence[Quarantine]) -> str:
    """One line, however many match nothing. It is empty if all match something."""
    unmatched = sorted((row.position, row.pattern) for row in rows if row.standing == UNMATCHED)
    if not unmatched:
        return ""
    names = listed(f"`{one_line(pattern, 60)}` (entry {position})" for position, pattern in unmatched)
    subject = count(len(unmatched), "known issue matches", "known issues match")
    return f"{subject} nothing in the archive: {names}. Correct `match` in `known_issues`, or remove the entry."


def _matched_tests(
    bug: Bug, issues: Sequence[KnownIssue], patterns: _Patterns, by_id: dict[str, set[int]]
) -> dict[int, list[str]]:
    """A bug keeps one shortened error for each cause, which here stands for all the tests of that cause."""
    found: dict[int, list[str]] = {}
    for cause in bug.causes:
        in_error = patterns.found_in(cause.title, cause.example.message, cause.example.trace)
        for test_id in cause.tests:
            for at in in_error.union(by_id.get(test_id, ())):
                found.setdefault(at, []).append(test_id)
    # History saw the whole errors, so its label settles what the shortened ones leave open.
    labelled = [at for at, issue in enumerate(issues) if label_of(issue) == bug.known] if bug.known else []
    if len(labelled) == 1 and (len(found) < 2 or labelled[0] not in found):
        found[labelled[0]] = bug.tests
    return found


def _matched_in_runs(history: History, issues: Sequence[KnownIssue], patterns: _Patterns, in_use: set[int]) -> set[int]:
    """Failures on side branches, and those from before a bug last opened, are kept only with their runs."""
    failed = [run for run in history.runs if run.totals.failed]
    messages = {failure.message for run in failed for failure in run.failures.values()}
    found = patterns.found_in(*messages, *{cause.title for run in failed for cause in run.causes})
    # Issues that differ only in their patterns share a label, which one of them may account for already.
    explained = {label_of(issues[at]) for at in in_use | found}
    labels = {cause.known for run in failed for cause in run.causes} - explained
    return found | {at for at, issue in enumerate(issues) if label_of(issue) in labels}
