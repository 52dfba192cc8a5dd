"""One run or one build as one file."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from testledger.api.output import Output, names_a_folder, refuse_to_lose, write_named
from testledger.api.selection import Inputs, as_list, refuse_both_or_neither, select_runs
from testledger.api.stored import NO_LABELS, Selected, StoredRuns
from testledger.errors import LedgerError, os_errors_explained
from testledger.files import write_atomically
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.intake import Grouping, Labels
from testledger.model import MaskedRun, Verdict
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
from testledger.views.links import Links, slug
lazy from testledger.exports.ctrf import document as ctrf_document
lazy from testledger.exports.junit import document as junit_document
lazy from testledger.exports.native import document as native_document
lazy from testledger.history.analysis import worst_run
lazy from testledger.render import Renderer
lazy from testledger.reports.build import BuildReport, as_one_run, build_draft, build_markdown
lazy from testledger.reports.mail import run_draft
lazy from testledger.reports.report import standalone_report
lazy from testledger.reports.summary import COMMENT_BYTES, run_markdown
lazy from testledger.views.builds import BuildView
lazy from testledger.views.jobs import as_build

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
    run: JudgedRun  # Of a build's report, its worst.
    build: JudgedBuild | None = None  # If the report is of several runs.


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
    """Write a report of each run in the inputs, or one of the stored runs that `run` names.

    Stored runs get a file each only if `output` is a folder. The archive is never changed.
    """
    settings = settings or load_settings()
    return list(write_reports(inputs, run, format, output, history, labels, grouping, settings, progress))


def write_reports(
    inputs: Inputs,
    reference: str | None,
    format: Format | None,
    output: Output,
    history: bool,
    labels: Labels,
    grouping: Grouping,
    settings: Settings,
    progress: Progress,
) -> Iterator[Report]:
    """Gives each report as soon as it is written."""
    refuse_both_or_neither(inputs, reference)
    format = format or format_of(output)
    if format not in SUFFIXES:
        raise LedgerError(f"That is no format of a report. Choose from {', '.join(SUFFIXES)}.")
    if not reference:
        selected = select_runs(inputs, labels, grouping, settings, history, progress)
        yield from _write_each(selected, as_list(inputs), format, output, settings)
        return
    stored = StoredRuns(settings, progress)
    runs = stored.select(reference, labels)
    if len(runs) == 1 or (isinstance(output, str | Path) and names_a_folder(output)):
        yield from _write_each(map(stored.in_full, runs), [], format, output, settings)
        return
    build = as_build([stored.judged(run) for run in runs], stored.history)
    path = _write_one([render_build(build, stored, format, settings)], [], format, output)
    yield Report(path, worst_run(build.runs), build)


def _write_each(
    selected: Iterator[Selected], inputs: list[str | Path], format: Format, output: Output, settings: Settings
) -> Iterator[Report]:
    first = list(islice(selected, 2))
    several = len(first) > 1
    if output is not None and not isinstance(output, str | Path):
        if several:
            raise LedgerError("The inputs hold several runs. Name a folder with -o to get one file for each.")
    elif several or names_a_folder(output):
        folder = Path(output or "test-reports")
        if not folder.is_dir() and (folder.exists() or folder.suffix in SUFFIXES.values()):
            why = "The inputs hold several runs, and " if several else ""
            raise LedgerError(f"{why}{folder} is one file. Name a folder with -o.")
        taken: dict[str, int] = {}
        for each in chain(first, selected):
            stem = slug(each.run.info.id)
            taken[stem] = taken.get(stem, 0) + 1
            path = folder / f"{stem if taken[stem] == 1 else f'{stem}-{taken[stem]}'}{SUFFIXES[format]}"
            refuse_to_lose(path, inputs)
            write_atomically(path, _chunks(each, format, settings))
            yield Report(path, each.judged)
        return
    for only in first:
        yield Report(_write_one(_chunks(only, format, settings), inputs, format, output), only.judged)


def _write_one(chunks: Iterable[bytes], inputs: list[str | Path], format: Format, output: Output) -> Path | None:
    if output is not None and not isinstance(output, str | Path):
        output.writelines(chunks)
        return None
    path = Path(output or f"test-report{SUFFIXES[format]}")
    refuse_to_lose(path, inputs)
    (write_named if output else write_atomically)(path, chunks)
    return path


def format_of(output: object, default: Format = "html") -> Format:
    """The format that a file's name asks for."""
    name = str(output).lower() if isinstance(output, str | Path) else ""
    matches = [format for format, suffix in SUFFIXES.items() if name.endswith(suffix)]
    return matches[-1] if matches else default


def render_report(selected: Selected, format: Format, settings: Settings) -> bytes:
    return b"".join(_chunks(selected, format, settings))


def job_summary(selected: Selected, settings: Settings, max_bytes: int) -> str:
    return run_markdown(selected.run, selected.judged, _links(selected, settings), settings, max_bytes)


def build_summary(build: JudgedBuild, stored: StoredRuns, settings: Settings, max_bytes: int) -> str:
    """Markdown. Of the archive, it reads only the runs whose failures it quotes."""
    return build_markdown(_build_view(build, stored, settings), partial(_load_failures, stored), max_bytes)


def render_build(build: JudgedBuild, stored: StoredRuns, format: Format, settings: Settings) -> bytes:
    load, owners = partial(_load_in_full, stored), stored.history.owners
    if format == "html":
        return BuildReport(_build_view(build, stored, settings), load, owners, Renderer(settings)).page()
    if format == "md":
        return build_summary(build, stored, settings, COMMENT_BYTES).encode()
    if format == "eml":
        return build_draft(_build_view(build, stored, settings), load, owners)
    return _export(as_one_run(build, load), build.verdict, format)


def _build_view(build: JudgedBuild, stored: StoredRuns, settings: Settings) -> BuildView:
    return BuildView(build, stored.history, Links.published(settings.site_url), settings)


def _load_failures(stored: StoredRuns, run: JudgedRun) -> MaskedRun:
    return stored.failures_of(stored.history.stored[run.info.id]).run


def _load_in_full(stored: StoredRuns, run: JudgedRun) -> MaskedRun:
    return stored.in_full(stored.history.stored[run.info.id]).run


def _chunks(selected: Selected, format: Format, settings: Settings) -> Iterable[bytes]:
    run, judged, _ = selected
    links = _links(selected, settings)
    if format == "html":
        return standalone_report(run, judged, links, Renderer(settings))
    if format == "md":
        return [job_summary(selected, settings, COMMENT_BYTES).encode()]
    if format == "eml":
        return [run_draft(run, judged, links, settings)]
    return [_export(run, judged.verdict, format)]


def _export(run: MaskedRun, verdict: Verdict, format: Format) -> bytes:
    if format == "json":
        return native_document(run, verdict)
    return ctrf_document(run) if format == "ctrf" else junit_document(run)


def _links(selected: Selected, settings: Settings) -> Links:
    return Links.published(settings.site_url if selected.stored else None)
