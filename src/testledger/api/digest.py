"""A period's health as one file."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import astuple

from testledger.api.build import current_health
from testledger.api.output import Output, names_a_folder, refuse_to_lose, write_named
from testledger.api.report import SUFFIXES, format_of
from testledger.api.stored import StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.files import write_atomically
from testledger.history.history import History
from testledger.history.stream_builds import Streams, narrowed, tracked_builds
from testledger.history.trends import Trends
from testledger.model.periods import day_of, parse_period
from testledger.model.run import short_branch
from testledger.model.text import one_line
from testledger.progress import SILENT, Progress
from testledger.reports.digest import digest_draft, digest_markdown, digest_page
from testledger.settings import Settings, load_settings
from testledger.views.dashboard import Dashboard, period_dashboard
from testledger.views.labels import stream_name
from testledger.views.links import Links

DigestFormat = Literal["html", "md", "eml"]
_MOST_CHOICES = 20


class Digest(NamedTuple):
    path: Path | None  # None when it went to an open file.
    headline: str


class _Filters(NamedTuple):
    owner: str | None = None
    kind: str | None = None
    environment: str | None = None
    branch: str | None = None


@os_errors_explained()
def digest(
    since: str = "7d",
    *,
    format: DigestFormat | None = None,
    output: Output = None,
    owner: str | None = None,
    kind: str | None = None,
    environment: str | None = None,
    branch: str | None = None,
    now: datetime | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Digest:
    """Write the dashboard of the whole days from `since` ("7d", "8w" or a date) until now.

    `owner` narrows it to that owner's tests, and `kind`, `environment` and `branch` to some of the tracked streams.
    """
    settings = settings or load_settings()
    chosen = format or format_of(output)
    if chosen not in ("html", "md", "eml"):
        raise LedgerError(f"A digest cannot be written as {format or output}. Choose html, md or eml.")
    dashboard = _dashboard(since, now, _Filters(owner, kind, environment, branch), settings, progress)
    content = _render(dashboard, chosen, settings)
    if output is not None and not isinstance(output, str | Path):
        output.write(content)
        return Digest(None, dashboard.headline.text)
    if output and not names_a_folder(output):
        refuse_to_lose(path := Path(output))
        write_named(path, [content])
    else:
        write_atomically(path := Path(output or ".") / f"test-digest{SUFFIXES[chosen]}", [content])
    return Digest(path, dashboard.headline.text)


def render_digest(since: str, format: DigestFormat, settings: Settings, progress: Progress) -> bytes:
    return _render(_dashboard(since, None, _Filters(), settings, progress), format, settings)


def _dashboard(since: str, now: datetime | None, only: _Filters, settings: Settings, progress: Progress) -> Dashboard:
    zone = settings.zone
    today = day_of(now or datetime.now(UTC), zone)
    if (period := parse_period(since, today, zone)).first > today:
        raise LedgerError("The period has not begun yet. Give --since a length such as 7d, or a date in the past.")
    history = StoredRuns(settings, progress).history
    tracked = tracked_builds(history, zone)
    # A day on which nothing has run yet is left out, so the morning's digest has the same days as the site.
    if not any(build.day == today for builds in tracked.values() for build in builds):
        until_yesterday = parse_period(since, today - timedelta(1), zone)
        period = until_yesterday if until_yesterday.days > 0 else period
    streams, tests = _matching(tracked, only), None
    if only.owner is not None:
        only, tests = _owned_tests(only, history)
        streams = narrowed(streams, tests, period.before.first, history, zone)
    trends = Trends(history, streams, zone, None if tests is None else frozenset(tests))
    scope = " · ".join(filter(None, only))
    return period_dashboard(
        trends, period, current_health(history, settings), Links.published(settings.site_url), scope
    )


def _matching(tracked: Streams, only: _Filters) -> Streams:
    wanted = (only.kind, only.environment, only.branch and short_branch(only.branch))
    found = {
        stream: builds
        for stream, builds in tracked.items()
        if all(given in (None, own) for given, own in zip(wanted, astuple(stream), strict=True))
    }
    if not found and wanted != (None, None, None):
        names = [stream_name(stream, with_branch=True) for stream in tracked]
        raise LedgerError(
            f"No tracked stream has that kind, environment and branch. {_choices(names)}"
            "To give another branch trends, add it to the setting `branches`."
        )
    return found


def _owned_tests(only: _Filters, history: History) -> tuple[_Filters, list[int]]:
    """With the owner spelt as the project spells it."""
    by_owner = defaultdict(list)
    for number, test in enumerate(history.tests):
        for owner in history.owners.of(test):
            by_owner[owner].append(number)
    wanted = (only.owner or "").casefold().removeprefix("@")
    if names := [owner for owner in by_owner if owner.casefold().removeprefix("@") == wanted]:
        return only._replace(owner=names[0]), sorted({*by_owner[owner] for owner in names})
    raise LedgerError(
        f"No test has that owner. {_choices(sorted(by_owner))}Owners come from the setting `modules` and CODEOWNERS."
    )


def _choices(names: list[str]) -> str:
    shown = [one_line(name, 80) for name in names[:_MOST_CHOICES]]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return f"The choices are {', '.join(shown)}{more}. " if names else ""


def _render(dashboard: Dashboard, format: str, settings: Settings) -> bytes:
    if format == "md":
        return digest_markdown(dashboard, settings).encode()
    if format == "eml":
        return digest_draft(dashboard, settings)
    return digest_page(dashboard, settings)
