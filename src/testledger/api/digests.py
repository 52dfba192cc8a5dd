"""A period's health as one file."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from testledger.api.building import current_health
from testledger.api.output import Output, names_a_folder, refuse_to_lose, write_named
from testledger.api.reports import SUFFIXES, format_of
from testledger.api.stored import StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.files import write_atomically
from testledger.model.periods import parse_since
from testledger.progress import SILENT, Progress
from testledger.reports.digest import digest_draft, digest_markdown, digest_page
from testledger.settings import Settings, load_settings
from testledger.views.dashboard import Dashboard, period_dashboard
from testledger.views.links import Links

DigestFormat = Literal["html", "md", "eml"]
# A period is compared with an equally long one before it, which must still fit the calendar.
_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)


class Digest(NamedTuple):
    path: Path | None  # None when it went to an open file.
    headline: str


@os_errors_explained()
def digest(
    since: str = "7d",
    *,
    format: DigestFormat | None = None,
    output: Output = None,
    now: datetime | None = None,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Digest:
    """Write the dashboard of the period from `since` ("7d", "12h", "8w" or a date) until now."""
    settings = settings or load_settings()
    chosen = format or format_of(output)
    if chosen not in ("html", "md", "eml"):
        raise LedgerError(f"A digest cannot be written as {format or output}. Choose html, md or eml.")
    dashboard = _dashboard(since, now, settings, progress)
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
    return _render(_dashboard(since, None, settings, progress), format, settings)


def _dashboard(since: str, now: datetime | None, settings: Settings, progress: Progress) -> Dashboard:
    end = (now or datetime.now(UTC)).astimezone(UTC)
    start = max(parse_since(since, end), _EARLIEST)
    if start >= end:
        raise LedgerError("The period has not begun yet. Give --since a length such as 7d, or a date in the past.")
    history = StoredRuns(settings, progress).history
    health = current_health(history, settings)
    return period_dashboard(history, health, start, end, Links.published(settings.site_url), settings)


def _render(dashboard: Dashboard, format: str, settings: Settings) -> bytes:
    if format == "md":
        return digest_markdown(dashboard, settings).encode()
    if format == "eml":
        return digest_draft(dashboard, settings)
    return digest_page(dashboard, settings)
