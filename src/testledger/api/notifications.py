"""Telling the team when a tracked branch changes, once, however many jobs see the change.

What was told is kept in one cache entry beside the shared archive. A job sends a message only if it is the one that
changes that entry. If the entry is lost, the build before the latest stands in for it.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from random import uniform
from time import sleep

import msgspec

from testledger.api.job import masker_for
from testledger.api.stored import StoredRuns
from testledger.archive.bucket import Bucket
from testledger.archive.storage import Folder, Store
from testledger.delivery import Receipt
from testledger.delivery.incidents import BranchProblems, Incidents, News, advance, compose
from testledger.delivery.notifications import Notification, check_set_up, notify, owner_key
from testledger.errors import LedgerError, RemoteError
from testledger.history.builds import BuildPlan
from testledger.views.links import Links

SECONDS_FOR_RIVAL_WRITES = 2.0
_ENTRY = "notified"
_TEAM = ""
_MOST_TRIES = 8
_WRITERS_KEPT = 100


class _Told(msgspec.Struct):
    branches: dict[str, dict[str, Incidents]] = {}  # For each branch, by owner.
    writers: list[str] = []  # The latest, so that each can see that its write counted even after another's.


def notify_changes(builds: Sequence[BuildPlan], stored: StoredRuns, *, dry_run: bool) -> list[Receipt]:
    """For each tracked branch among the job's builds, send a message if it has broken, crashed or recovered."""
    job = stored.job
    if all(build.runs[0].pull_request for build in builds):
        return []  # A fork's job has no URLs, which is no mistake.
    check_set_up(job.settings.notify)
    if job.settings.remote and not (job.is_saved or (dry_run and job.remote)):
        job.progress.warn("Nobody is notified, since the results are not in the shared history.")
        return []
    latest = {build.branch: build for build in builds if build.tracked}
    if not latest:
        job.progress.say("Nobody is notified, since this is not a tracked branch.")
    return [*_notify_branch(build, stored, dry_run) for build in latest.values()]


def _notify_branch(own: BuildPlan, stored: StoredRuns, dry_run: bool) -> list[Receipt]:
    job, branch = stored.job, own.branch
    store = job.remote or Folder(job.settings.archive)
    for tries in range(_MOST_TRIES):
        sleep(uniform(0, 0.1 * tries))
        # In this order, so that the history holds every run that the entry's writer saw.
        told = _read(store)
        stored.refresh(fetch=True)
        if job.offline_because:
            return []
        problems = BranchProblems(stored.history, branch, datetime.now(job.settings.zone).date())
        # The later build's own jobs will say what is still broken, but none repeats a scheduled run.
        if problems.build.id != own.id and all(info.trigger != "schedule" for info in own.runs):
            job.progress.say(f"Nobody is notified, since {branch or 'the branch'} has a later build.")
            return []
        before, after, news = _news(told.branches.get(branch, {}), problems, stored)
        # A remote that never keeps the entry must not silence the message, so the last try sends it regardless.
        if dry_run or told.branches.get(branch) == after or _replace(store, told, branch, after):
            break
    if not news:
        job.progress.say(f"Nobody is notified, since nothing has changed on {branch or 'the branch'}.")
        return []
    receipts: list[Receipt] = []
    try:
        _send(news, problems, stored, dry_run, receipts)
    except LedgerError:
        if not (receipts or dry_run):  # Then the next job tries again, and nobody hears it twice.
            _replace(store, _read(store), branch, before)
        raise
    return receipts


def _news(
    told: dict[str, Incidents], problems: BranchProblems, stored: StoredRuns
) -> tuple[dict[str, Incidents], dict[str, Incidents], dict[str, News]]:
    """For the team and each owner with URLs: what they knew, what they will know, and the difference if any."""
    before, after, news = {}, {}, {}
    for audience in (_TEAM, *(owner_key(entry.owner) for entry in stored.job.settings.notify.owners)):
        now, earlier = (
            [each for each in found if audience == _TEAM or audience in map(owner_key, each.owners)]
            for found in (problems.now, problems.before)
        )
        before[audience] = told[audience] if audience in told else advance({}, earlier)[0]
        after[audience], news[audience] = advance(before[audience], now)
    return before, after, {audience: change for audience, change in news.items() if change}


def _send(
    news: dict[str, News], problems: BranchProblems, stored: StoredRuns, dry_run: bool, receipts: list[Receipt]
) -> None:
    settings = stored.job.settings
    mask, links = masker_for(settings).mask_text, Links.published(settings.site_url)

    def message(change: News, *, for_owner: bool) -> Notification:
        title, lines, link, tone = compose(change, problems.build, stored.history, links, for_owner=for_owner)
        return Notification(mask(f"{settings.title}: {title}"), list(map(mask, lines)), link and mask(link), tone)

    # A URL that several owners share gets the first message, so that must cover them all.
    of_all = news.get(_TEAM) or News(
        list({problem.ids: problem for change in news.values() for problem in change.new}.values()),
        {**change.over for change in news.values()},
        max(change.remaining for change in news.values()),
    )
    notify(
        message(of_all, for_owner=_TEAM not in news),
        settings.notify if _TEAM in news else replace(settings.notify, urls=()),
        for_owners={owner: message(change, for_owner=True) for owner, change in news.items() if owner != _TEAM},
        dry_run=dry_run,
        receipts=receipts,
        progress=stored.job.progress,
    )


def _read(store: Store) -> _Told:
    store.refresh()
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.json.decode(store.read_cache(_ENTRY) or b"", type=_Told)
    return _Told()


def _replace(store: Store, expected: _Told, branch: str, incidents: dict[str, Incidents]) -> bool:
    """Write the branch's incidents, unless another job changes the entry first."""
    writer = os.urandom(8).hex()
    told = _Told(expected.branches | {branch: incidents}, [*expected.writers[-_WRITERS_KEPT:], writer])
    try:
        with store.locked():
            if _read(store) != expected:
                return False
            store.write_cache(_ENTRY, msgspec.json.encode(told))
            store.publish()
    except RemoteError:
        return False
    # A folder has a lock, and git refuses the slower of two pushes. In a bucket the last write wins.
    if isinstance(store, Bucket):
        sleep(SECONDS_FOR_RIVAL_WRITES)
    return writer in _read(store).writers
