"""Setting two runs, builds or releases side by side."""

from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from testledger.api.output import Output, names_a_folder, refuse_to_lose, write_named
from testledger.api.report import SUFFIXES, format_of
from testledger.api.stored import NO_LABELS, StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.history.model import JudgedBuild
from testledger.intake import Labels
from testledger.model.text import for_log, one_line
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.views.compare import Comparison, comparison_view
from testledger.views.jobs import as_build
from testledger.views.links import Links
lazy from testledger.render import Renderer
lazy from testledger.reports.summary import COMMENT_BYTES
lazy from testledger.site.data import json_document

ComparisonFormat = Literal["md", "html", "json"]
FORMATS: tuple[ComparisonFormat, ...] = ("md", "html", "json")
MOST_IN_HTML = 1000  # Tests of each list.


class Compared(NamedTuple):
    path: Path | None  # None unless a file was named.
    changes: Comparison


@os_errors_explained()
def compare(
    before: str,
    after: str,
    *,
    format: ComparisonFormat | None = None,
    output: Output = None,
    labels: Labels = NO_LABELS,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Compared:
    """What changed between two stored runs, builds or releases. A document is written only to an `output`."""
    settings = settings or load_settings()
    chosen = format or format_of(output, default="md")
    if chosen not in FORMATS:
        raise LedgerError(f"That is no format of a comparison. Choose from {', '.join(FORMATS)}.")
    stored = StoredRuns(settings, progress)
    changes = Comparison(_side(stored, before, labels), _side(stored, after, labels), stored.history)
    if output is None:
        return Compared(None, changes)
    document = _as_json(changes) if chosen == "json" else _as_text(changes, chosen, settings)
    if not isinstance(output, str | Path):
        output.write(document)
        return Compared(None, changes)
    path = Path(output, f"test-comparison{SUFFIXES[chosen]}") if names_a_folder(output) else Path(output)
    refuse_to_lose(path)
    write_named(path, [document])
    return Compared(path, changes)


def _side(stored: StoredRuns, reference: str, labels: Labels) -> JudgedBuild:
    try:
        runs = [stored.judged(run) for run in stored.select(reference, labels)]
    except LedgerError as error:
        raise LedgerError(f"Cannot compare {one_line(reference, 80)}. {error}") from None
    build = as_build(runs, stored.history)
    is_one_of_many = len(runs) == 1 < len(stored.history.plan_of(runs[0].info.id).runs)
    if is_one_of_many and (place := runs[0].stream.environment or runs[0].stream.kind):
        return msgspec.structs.replace(build, label=f"{build.tag or runs[0].ref.label} ({place})")
    return build


def _as_json(changes: Comparison) -> bytes:
    sides = {
        name: {
            "label": side.label,
            "build": side.id,
            "commit": side.commit,
            "started": side.started,
            "verdict": side.verdict,
            "complete": side.is_complete,
            "totals": side.totals,
            "runs": [run.info.id for run in side.runs],
        }
        for name, side in (("before", changes.before), ("after", changes.after))
    }
    return json_document({**sides, "warnings": changes.warnings, **{each.key: each.tests for each in changes.lists()}})


def _as_text(changes: Comparison, format: str, settings: Settings) -> bytes:
    renderer, links = Renderer(settings), Links.published(settings.site_url)
    if format == "html":
        view, logo = comparison_view(changes, links, settings, MOST_IN_HTML), renderer.logo
        look = {"stylesheet": renderer.stylesheet("run", "builds"), "logo_url": logo.data_url if logo else ""}
        return renderer.render("standalone/compare.html", comparison=view, **look)
    for most in (200, 50, 10, 0):
        markdown = renderer.render("markdown/compare.md", comparison=comparison_view(changes, links, settings, most))
        if len(markdown) <= COMMENT_BYTES:
            break
    return for_log(markdown.decode()).encode()
