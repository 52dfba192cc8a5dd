"""One run as one HTML file, within a size limit."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from markupsafe import Markup

from testledger.errors import LedgerError
from testledger.history.model import JudgedRun
from testledger.model import Attachment, MaskedRun
from testledger.model.wording import count
from testledger.render.renderer import Renderer, data_url
from testledger.views.causes import within
from testledger.views.links import Links
from testledger.views.run import Detail, RunView

BYTES_PER_MB = 1_000_000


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
    placed: list[int] = []
    for cut in _cuts(judged.totals.failed, lambda: placed[-1]):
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
        placed.append(view.failures_placed)
    raise LedgerError(f"No report of run {judged.info.id} fits in {settings.max_size:g} MB. Raise --max-size.")


def _cuts(failures: int, reached: Callable[[], int]) -> Iterator[Cut]:
    """Passing tests' detail goes first, and failures last. `reached` is how many failures the last try placed."""
    yield Cut(Detail())
    detail = Detail(passing_evidence=False, test_list=False, squares=False, most_modules=100)
    left_out: tuple[str, ...] = ("the list of tests that did not fail, with their logs", "the squares")
    # Failures come first in the file, so if they alone are too much, dropping what follows them cannot be enough.
    if reached() == failures:
        yield Cut(Detail(passing_evidence=False), ("the logs and steps of tests that did not fail",))
        yield Cut(Detail(passing_evidence=False, test_list=False), left_out[:1])
        yield Cut(detail, left_out)
    detail = detail._replace(full_failures=False)
    left_out = (*left_out, "the failures' screenshots, steps and attempts, and the middle of long logs")
    yield Cut(detail, left_out)
    detailed = reached() // 4
    yield Cut(detail, (*left_out, f"the evidence of {count(failures - detailed, 'failure')}"), None, detailed)
    while listed := reached() * 7 // 8:
        detailed = min(detailed, listed // 10 + 1)
        gone = f"{failures - listed:,} of the {failures:,} failures, and the evidence of all but {detailed:,}"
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
