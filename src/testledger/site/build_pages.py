"""A page for each build. A release's also sets it against the release before."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from testledger.history.history import History
from testledger.history.marks import numbers_with
from testledger.history.model import JudgedBuild, Mark
from testledger.model.run import numbers_in
from testledger.site.pages import Pages
from testledger.views.builds import BuildView
from testledger.views.compare import Comparison, comparison_view
from testledger.views.links import FROM_FOLDER, FROM_ROOT

MOST_BUGS = 50
MOST_COMPARED = 200  # Tests in each list of a release's comparison.
_OF_BUILD = attrgetter("id", "label", "branch", "tag", "tracked", "verdict", "reason", "damaged", "unlabelled_matrix")
_OF_RUN = attrgetter(
    *("info", "ref", "stream", "replaced", "totals", "duration", "verdict", "reason", "partial", "left_unchecked"),
    *("packed_findings", "packed_outcomes"),
)
_NAMED_ON_PAGE = Mark.FAILED + Mark.RETRIED + Mark.UNVERIFIABLE
_VERSION = re.compile(r"(\D*)(\d+(?:[._-]\d+)*)?")


class Release(NamedTuple):
    build: JudgedBuild
    before: JudgedBuild | None
    key: str  # Of its page.


def write_build_pages(pages: Pages, history: History) -> tuple[dict[str, str], list[Release]]:
    """Gives a digest of each build by its id, and the releases, oldest first."""
    keys = {build.id: pages.key(_OF_BUILD(build), list(map(_OF_RUN, build.all_runs))) for build in history.builds}
    latest: dict[str, JudgedBuild] = {}
    releases: list[Release] = []
    for build in history.builds:
        shown: object
        before = release_before(build, [each.build for each in releases]) if build.tag else latest.get(build.branch)
        if build.tag and before:
            # Any test may differ between two releases, and is then shown under today's name.
            width = max(len(run.outcomes.marks) for run in (*before.runs, *build.runs))
            shown = (keys[before.id], history.tests[:width])
        else:
            shown = (before and (before.id, before.label), [history.tests[test] for test in _named_tests(build)])
        key = pages.key(keys[build.id], pages.code_owners_key, shown)
        pages.folder.write_group(f"build {build.id}", key, partial(_page, pages, history, build, before))
        latest[build.branch] = build
        if build.tag:
            releases.append(Release(build, before, key))
    return keys, releases


def release_before(release: JudgedBuild, earlier: Sequence[JudgedBuild]) -> JudgedBuild | None:
    """The highest earlier version that is not above its own, so that 1.3.1 follows 1.3 even if 1.4 came between."""
    prefix, version = _version_of(release)
    others = [other for other in reversed(earlier) if other.tag != release.tag and other.runs]
    alike = [other for other in others if _version_of(other)[0] == prefix]
    if not alike:
        return next(iter(others), None)
    return max((other for other in alike if _version_of(other)[1] <= version), key=_version_of, default=None)


def _version_of(release: JudgedBuild) -> tuple[str, tuple[int, ...]]:
    found = _VERSION.match(release.tag or "")
    assert found, "Every part of the pattern is optional."
    return found[1], numbers_in(found[2])


def _named_tests(build: JudgedBuild) -> list[int]:
    """Those that the page shows under today's name."""
    runs = (run for run in build.all_runs if run.totals.failed or run.totals.flaky or run.totals.unverifiable)
    return sorted({*numbers_with(run.outcomes.marks, _NAMED_ON_PAGE) for run in runs})


def _page(
    pages: Pages, history: History, build: JudgedBuild, previous: JudgedBuild | None
) -> Iterator[tuple[str, bytes]]:
    view, comparison = BuildView(build, history, FROM_FOLDER, pages.settings), None
    if build.tag and previous:
        comparison = comparison_view(Comparison(previous, build, history), FROM_FOLDER, pages.settings, MOST_COMPARED)
    context = {"view": view, "previous": previous, "comparison": comparison, "sections": view.sections(MOST_BUGS, 1)}
    yield pages.render(FROM_ROOT.build(build.id), "build.html", "verdicts", **context)
