"""One run as one file."""

from collections.abc import Iterable
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from testledger.api.output import Output, names_a_folder, refuse_to_lose, write_named
from testledger.api.selection import NO_LABELS, Inputs, Selected, as_list, select_runs
from testledger.errors import LedgerError, os_errors_explained
from testledger.files import write_atomically
from testledger.history.model import JudgedRun
from testledger.intake import Grouping, Labels
from testledger.model import MaskedRun
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.views.links import Links, slug

Format = Literal["html", "md", "eml", "json", "ctrf", "junit"]
SUFFIXES: dict[Format, str] = {
    "html": ".html",
    "md": ".md",
    "eml": ".eml",
    "json": ".json",
    "ctrf": ".ctrf.json",
    "junit": ".xml",
}


class Report(NamedTuple):
    path: Path | None  # None when it went to an open file.
    run: JudgedRun


@os_errors_explained()
def report(
    inputs: Inputs = (),
    *,
    run: str | None = None,
    format: Format | None = None,
    output: Output = None,
    history: bool = False,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> list[Report]:
    """Write a report of each run in the inputs, or of the stored `run`. The archive is never changed."""
    settings = settings or load_settings()
    selected = select_runs(inputs, run, labels, grouping, settings, history, progress)
    return [
        Report(path, each.judged) for each, path in write_reports(selected, as_list(inputs), format, output, settings)
    ]


def write_reports(
    selected: Iterable[Selected],
    inputs: list[str | Path],
    format: Format | None,
    output: Output,
    settings: Settings,
) -> Iterable[tuple[Selected, Path | None]]:
    format = format or format_of(output)
    if format not in SUFFIXES:
        raise LedgerError(f"That is no format of a report. Choose from {', '.join(SUFFIXES)}.")
    rest = iter(selected)
    first = list(islice(rest, 2))
    if output is not None and not isinstance(output, str | Path):
        if len(first) > 1:
            raise LedgerError("The inputs hold several runs. Name a folder with -o to get one file for each.")
        output.writelines(_chunks(first[0], format, settings))
        yield first[0], None
        return
    target = Path(output or ("test-reports" if len(first) > 1 else f"test-report{SUFFIXES[format]}"))
    into_folder = len(first) > 1 or names_a_folder(output)
    if into_folder and not target.is_dir() and (target.exists() or target.suffix in SUFFIXES.values()):
        why = "The inputs hold several runs, and " if len(first) > 1 else ""
        raise LedgerError(f"{why}{target} is one file. Name a folder with -o.")
    taken: dict[str, int] = {}
    for each in chain(first, rest):
        stem = slug(each.run.info.id)
        taken[stem] = taken.get(stem, 0) + 1
        name = stem if taken[stem] == 1 else f"{stem}-{taken[stem]}"
        path = target / f"{name}{SUFFIXES[format]}" if into_folder else target
        refuse_to_lose(path, inputs)
        write = write_named if output and not into_folder else write_atomically
        write(path, _chunks(each, format, settings))
        yield each, path


def format_of(output: object, default: Format = "html") -> Format:
    """The format that a file's name asks for."""
    name = str(output).lower() if isinstance(output, str | Path) else ""
    matches = [format for format, suffix in SUFFIXES.items() if name.endswith(suffix)]
    return matches[-1] if matches else default


def render_report(selected: Selected, format: Format, settings: Settings) -> bytes:
    return b"".join(_chunks(selected, format, settings))


def job_summary(selected: Selected, settings: Settings, max_bytes: int) -> str:
    from testledger.reports.summary import run_markdown

    return run_markdown(selected.run, selected.judged, _links(selected, settings), settings, max_bytes)


def _chunks(selected: Selected, format: Format, settings: Settings) -> Iterable[bytes]:
    run, judged, _ = selected
    links = _links(selected, settings)
    if format == "html":
        from testledger.render import Renderer
        from testledger.reports.report import standalone_report

        return standalone_report(run, judged, links, Renderer(settings))
    if format == "md":
        from testledger.reports.summary import COMMENT_BYTES

        return [job_summary(selected, settings, COMMENT_BYTES).encode()]
    if format == "eml":
        from testledger.reports.mail import run_draft

        return [run_draft(run, judged, links, settings)]
    return [_export(run, judged, format)]


def _export(run: MaskedRun, judged: JudgedRun, format: Format) -> bytes:
    if format == "json":
        from testledger.exports import native

        return native.document(run, judged.verdict)
    document: bytes = import_module(f"testledger.exports.{format}").document(run)
    return document


def _links(selected: Selected, settings: Settings) -> Links:
    return Links.published(settings.site_url if selected.stored else None)
