"""The paged lists of runs, builds and releases, and the data with which scripts filter them over the whole history."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from testledger.history.history import History
from testledger.history.model import JudgedBuild, JudgedRun
from testledger.model.run import short_branch
from testledger.model.text import plain
from testledger.site.build_pages import Release, write_build_pages
from testledger.site.data import builds_json, runs_json
from testledger.site.pages import Pages, data_script
from testledger.views.causes import known_issue
from testledger.views.compare import Comparison
from testledger.views.jobs import jobs_of
from testledger.views.labels import pass_rate
from testledger.views.links import FROM_ROOT
from testledger.views.paging import Page, from_the_oldest
from testledger.views.run_line import build_line, run_line

RUNS_PER_PAGE = 100
BUILDS_PER_PAGE = 50
_COLUMNS = ("kind", "environment", "branch", "trigger", "view")
_SHOWN = attrgetter("info", "ref", "stream", "totals", "duration", "verdict", "reason", "partial", "replaced")

type Choices = dict[str, list[str]]
"""The values of each menu that filters a list."""


class ListEntry(Struct, gc=False):
    """A line of a list, with what filters.js needs to find and sort it."""

    html: str
    day: str
    verdict: str  # Its tone.
    choices: Choices
    words: str  # In lower case.
    hashes: list[str]  # Found only by their beginning, or any short number would match some.
    order: dict[str, float | str | None] = {}


def write_run_lists(pages: Pages, history: History) -> None:
    keys, releases = write_build_pages(pages, history)
    pages.folder.write("data/runs.json", runs_json(reversed(history.runs)))
    pages.folder.write("data/builds.json", builds_json(reversed(history.builds)))

    choices = _run_choices(history.runs)
    columns = [column for column in _COLUMNS if choices[column]]
    runs = from_the_oldest(history.runs, "runs", RUNS_PER_PAGE)
    _write_list(pages, runs, choices, _SHOWN, partial(_run_entries, pages, columns), columns=columns)

    builds = from_the_oldest(history.builds, "verdicts", BUILDS_PER_PAGE)
    menus = {name: choices[name] for name in ("kind", "environment", "branch")}
    _write_list(pages, builds, menus, lambda build: keys[build.id], partial(_build_entries, pages))

    for page in from_the_oldest(releases, "releases", BUILDS_PER_PAGE):
        key = pages.key([release.key for release in page.entries], page.newer)
        pages.folder.write_group(page.name, key, partial(_releases_page, pages, history, page))


def _write_list[Item](
    pages: Pages,
    paged: list[Page[Item]],
    choices: Choices,
    shown: Callable[[Item], object],
    entries_of: Callable[[list[Item]], list[ListEntry]],
    **context: object,
) -> None:
    """Each page has its lines as data too. A small index names them by content, so old pages never change."""
    name, parts = paged[0].name, []

    def files(page: Page[Item]) -> Iterator[tuple[str, bytes]]:
        entries = entries_of(page.entries)
        days = [(day, list(own)) for day, own in groupby(entries, attrgetter("day"))]
        yield f"assets/{page.name}.js", data_script(page.name, entries)
        yield pages.render(f"{page.name}.html", f"{name}.html", name, page=page, days=days, **context)

    for page in paged:
        key = pages.key(list(map(shown, page.entries)), page.newer, context)
        pages.folder.write_group(page.name, key, partial(files, page))
        parts.append((page.name, f"assets/{page.name}.js?v={key}"))
    index = {"choices": choices, "parts": parts}
    pages.folder.write(f"assets/{name}-index.js", data_script(f"{name}-index", index))


def _run_choices(runs: Sequence[JudgedRun]) -> Choices:
    labels = set(map(attrgetter(*_COLUMNS), (run.info for run in runs)))
    found = {name: {each[at] or "" for each in labels} for at, name in enumerate(_COLUMNS)}
    found["branch"] = set(map(short_branch, found["branch"]))
    return {name: sorted(set(map(plain, values)) - {""}) for name, values in found.items()}


def _words(runs: Sequence[JudgedRun], *more: str) -> str:
    facts = attrgetter("build", "tag", "job", "workflow", *_COLUMNS)
    said = [*more, *(run.stream.branch for run in runs), *(fact for run in runs for fact in facts(run.info) if fact)]
    return plain(" ".join(dict.fromkeys(said))).lower()


def _hashes(runs: Sequence[JudgedRun]) -> list[str]:
    return sorted({each.lower() for run in runs for each in (run.info.commit, run.info.id, run.build_id) if each})


def _run_entries(pages: Pages, columns: list[str], runs: list[JudgedRun]) -> list[ListEntry]:
    entries = []
    for run in runs:
        line, choices = run_line(run, FROM_ROOT, pages.settings), _run_choices([run])
        date = run.ref.started.astimezone(pages.settings.zone).date().isoformat()
        named_id = "" if run.info.id_from == "content" else run.info.id
        order: dict[str, float | str | None] = {
            "run": run.ref.started.timestamp(),
            "verdict": line.verdict.word,
            "score": pass_rate(run),
            "commit": run.info.commit or "",
            "duration": run.duration,
        }
        cells = {column: "".join(choices[column]) for column in columns}
        html = pages.renderer.render("site/run-row.html", line=line, run=run, links=FROM_ROOT, cells=cells).decode()
        words = _words([run], line.label, named_id, line.verdict.word, line.day, line.time, date)
        entries.append(ListEntry(html, line.day, line.verdict.tone, choices, words, _hashes([run]), order | cells))
    return entries


def _build_entries(pages: Pages, builds: list[JudgedBuild]) -> list[ListEntry]:
    settings, entries = pages.settings, []
    for build in builds:
        line, runs = build_line(build, FROM_ROOT, settings), build.all_runs
        jobs = [(job.name, run_line(run, FROM_ROOT, settings)) for job in jobs_of(build.runs) for run in job.runs]
        attempts = [run_line(run, FROM_ROOT, settings) for run in runs if run.replaced]
        labels = dict.fromkeys(cause.known for run in build.runs if run.totals.failed for cause in run.causes)
        known = [known_issue(label, build.started.date()) for label in labels if label]
        context = {"line": line, "jobs": jobs, "attempts": attempts, "issues": known}
        html = pages.renderer.render("site/timeline-build.html", **context).decode()
        date = build.started.astimezone(settings.zone).date().isoformat()
        notes = [f"{issue.text} {issue.note}" for issue in known if issue]
        words = _words(runs, line.label, line.verdict.word, line.reason, line.day, line.time, date, *notes)
        entries.append(ListEntry(html, line.day, line.verdict.tone, _run_choices(runs), words, _hashes(runs)))
    return entries


def _releases_page(pages: Pages, history: History, page: Page[Release]) -> Iterator[tuple[str, bytes]]:
    lines = [
        (build_line(build, FROM_ROOT, pages.settings), before, before and Comparison(before, build, history).lists(0))
        for build, before, _ in page.entries
    ]
    yield pages.render(f"{page.name}.html", "releases.html", "verdicts", page=page, lines=lines)
