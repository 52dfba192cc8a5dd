"""One run as one HTML file, within a size limit."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from testledger.errors import LedgerError
from testledger.history.judgements import JudgedRun
from testledger.model import Attachment, MaskedRun
from testledger.render.renderer import Renderer, data_url
from testledger.views.causes import within
from testledger.views.links import Links
from testledger.views.run import Detail, RunView

BYTES_PER_MB = 1_000_000
BYTES_PER_LISTED_FAILURE = 200  # At the very least.


class Cut(NamedTuple):
    """One step in making a report smaller."""

    detail: Detail
    left_out: tuple[str, ...] = ()
    listed: int | None = None
    detailed: int | None = None


def standalone_report(
    run: MaskedRun,
    judged: JudgedRun,
    links: Links,
    renderer: Renderer,
    *,
    images: bool = True,
    listing: Markup | None = None,
) -> Iterable[bytes]:
    """`listing` is the whole list of tests, if the caller has already rendered it."""
    settings = renderer.settings
    limit = int(settings.max_size * BYTES_PER_MB)
    stylesheet = renderer.stylesheet("run")
    for cut in _cuts(judged.totals.failed, limit):
        view = RunView(run, judged, links, settings, cut.detail, _embedded if images else _absent)
        portions = within(judged.causes, cut.listed, cut.detailed)
        view.place({"": portions})
        chunks = renderer.chunks(
            "standalone/report.html",
            view=view,
            portions=portions,
            listing=None if cut.left_out else listing,
            left_out=cut.left_out,
            max_size=f"{settings.max_size:g} MB",
            stylesheet=stylesheet,
            logo_url=renderer.logo.data_url if renderer.logo and images else "",
        )
        if not limit:
            return chunks
        if fitting := _if_within(chunks, limit):
            return fitting
    raise LedgerError(f"No report of run {judged.info.id} fits in {settings.max_size:g} MB. Raise --max-size.")


def _cuts(failures: int, limit: int) -> Iterator[Cut]:
    """Passing tests' detail goes first, and failures last."""
    detail = Detail()
    yield Cut(detail)
    detail = detail._replace(passing_evidence=False)
    left_out: tuple[str, ...] = ("the logs and steps of tests that did not fail",)
    yield Cut(detail, left_out)
    detail, left_out = detail._replace(test_list=False), ("the list of tests that did not fail, with their logs",)
    yield Cut(detail, left_out)
    detail, left_out = detail._replace(squares=False, most_modules=100), (*left_out, "the squares")
    yield Cut(detail, left_out)
    detail = detail._replace(full_failures=False)
    left_out = (*left_out, "the failures' screenshots, steps and attempts, and the middle of long logs")
    yield Cut(detail, left_out)
    for detailed in (1000, 100, 10):
        if detailed < failures < limit // BYTES_PER_LISTED_FAILURE:
            yield Cut(detail, (*left_out, f"the evidence of {failures - detailed:,} failures"), None, detailed)
    listed = min(failures, limit // BYTES_PER_LISTED_FAILURE)
    while listed:
        listed //= 2
        detailed = min(listed // 10 + 1, 100, listed)
        gone = f"{failures - listed:,} of the {failures:,} failures, and the evidence of all but {detailed}"
        yield Cut(detail._replace(most_modules=10), (*left_out, gone), listed, detailed)


def _if_within(chunks: Iterable[bytes], limit: int) -> list[bytes]:
    """Stops rendering as soon as the limit is passed."""
    kept = []
    for chunk in chunks:
        limit -= len(chunk)
        if limit < 0:
            return []
        kept.append(chunk)
    return kept


def _embedded(attachment: Attachment) -> str:
    # Only images: mail filters distrust any other payload in an attached page.
    is_image = attachment.media_type.startswith("image/")
    return data_url(attachment.media_type, attachment.data) if is_image and attachment.data else ""


def _absent(_: Attachment) -> str:
    return ""
