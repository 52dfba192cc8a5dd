"""Every test and every result, in the compact form from which scripts draw histories and search.

The files under history/ are cut by span of runs and by range of test numbers. A new run changes only those of the last
span, and a page loads only those of one range.
"""

import sys
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import NamedTuple

from testledger.archive import Archive, DamagedRun, StoredRun
from testledger.history.history import History
from testledger.history.model import JudgedRun, Mark, StreamHealth, TestInfo
from testledger.model import Stream
from testledger.model.text import one_line, plain
from testledger.model.wording import day, day_and_time
from testledger.site.folder import Files
from testledger.site.pages import Pages, data_script
from testledger.views.labels import stream_name
from testledger.views.links import FROM_ROOT, slug
from testledger.views.test_history import TestHistories

RUNS_PER_SPAN = 64
FEWEST_TESTS_PER_RANGE = 2048
MOST_RANGES = 16
# The two high bytes of a 32-bit float hold its value to within 0.4%.
_HIGH_BYTES = (3, 2) if sys.byteorder == "little" else (0, 1)


class TestFiles(NamedTuple):
    """Each path ends with a version, so that no browser keeps an old copy."""

    per_range: int
    catalogs: list[str]  # By range.
    results: list[list[str]]  # By range, the oldest span first.
    tags: list[str]


def write_test_data(
    pages: Pages, archive: Archive, history: History, health: Mapping[Stream, StreamHealth], histories: TestHistories
) -> TestFiles:
    per_range = max(FEWEST_TESTS_PER_RANGE, 1 << (len(history.tests) // MOST_RANGES).bit_length())
    catalogs = []
    for number, tests in enumerate(batched(history.tests, per_range, strict=False)):
        path, key = f"history/tests-{number}.js", pages.key(tests, pages.code_owners_key)
        pages.folder.write_group(path, key, partial(_catalog_file, path, tests, history))
        catalogs.append(_versioned(pages, path))

    results: list[list[str]] = [[] for _ in catalogs]
    for span, runs in enumerate(batched(history.runs, RUNS_PER_SPAN, strict=False)):
        shown = [(run.ref, run.stream, histories.lane_of(run), run.packed_outcomes) for run in runs]
        make = partial(_result_files, pages, span, runs, per_range, histories)
        for path in pages.folder.write_group(f"results {span}", pages.key(shown, per_range), make):
            results[int(path.split("-")[1])].append(_versioned(pages, path))
    return TestFiles(per_range, catalogs, results, _write_tags(pages, archive, history, health))


def _versioned(pages: Pages, path: str) -> str:
    return f"{path}?v={pages.folder.version_of(path)}"


def _catalog_file(path: str, tests: Sequence[TestInfo], history: History) -> Files:
    places: dict[tuple[str, str, str, tuple[str, ...]], int] = {}
    entries = []
    for test in tests:
        place = places.setdefault((test.suite, test.file, test.module, history.owners.of(test)), len(places))
        name = plain(test.full_name)
        # An id is left out where it is only the suite and the name.
        stated_id = "" if test.id == f"{test.suite}::{name}" else plain(test.id)
        entries.append((name, place, FROM_ROOT.test(test.id), stated_id))
    described = [
        (
            *map(plain, (suite, file, module)),
            FROM_ROOT.module(module),
            [(owner, FROM_ROOT.owner(owner)) for owner in owners],
        )
        for suite, file, module, owners in places
    ]
    return [(path, data_script(path, {"places": described, "tests": entries}))]


def _result_files(pages: Pages, span: int, runs: Sequence[JudgedRun], per_range: int, lanes: TestHistories) -> Files:
    """For each run that has tests of the range: their marks, and then each of their durations' two bytes."""
    by_range: dict[int, tuple[list[object], list[bytes]]] = defaultdict(lambda: ([], []))
    zone = pages.settings.zone
    for run in runs:
        outcomes, started = run.outcomes, run.ref.started
        where = one_line(f"{run.ref.label} · {stream_name(run.stream, with_branch=True)}")
        dates = (day(started, zone), day_and_time(started, zone))
        about = (FROM_ROOT.run(run.info.id), run.build_id, lanes.lane_of(run), where, *dates)
        for start in range(0, len(outcomes.marks), per_range):
            if marks := outcomes.marks[start : start + per_range].rstrip(Mark.ABSENT):
                floats = outcomes.packed_seconds[start * 4 : (start + len(marks)) * 4]
                described, planes = by_range[start // per_range]
                described.append((len(marks), *about, plain(run.info.commit or "")[:12]))
                planes += [marks.encode(), *(floats[byte::4] for byte in _HIGH_BYTES)]
    for number, (described, planes) in by_range.items():
        path, packed = f"history/results-{number}-{span}.js", zlib.compress(b"".join(planes), level=1)
        yield path, data_script(path, {"runs": described, "packed": b64encode(packed).decode()})


def _write_tags(pages: Pages, archive: Archive, history: History, health: Mapping[Stream, StreamHealth]) -> list[str]:
    """History does not know tags, so they are read from each stream's latest build, once."""
    paths = []
    for stream in history.tracked_streams:
        build = history.build(health[stream].window[-1].build_id)
        runs = [run for run in build.runs if run.stream == stream]
        stored = [history.stored[run.info.id] for run in runs]
        path = f"history/tags-{slug(stream_name(stream, with_branch=True))}.js"
        key = pages.key([run.content for run in stored], [run.packed_outcomes for run in runs])
        paths += pages.folder.write_group(f"tags {stream}", key, partial(_tags_file, archive, path, stored, history))
    return [_versioned(pages, path) for path in paths]


def _tags_file(archive: Archive, path: str, runs: Sequence[StoredRun], history: History) -> Files:
    numbers = defaultdict(list)
    for run in runs:
        with suppress(DamagedRun):  # Its own page reports that.
            for test in archive.load(run).tests:
                for tag in test.tags:
                    numbers[plain(tag)].append(history.number_of(test.id))
    return [(path, data_script(path, list(numbers.items())))] if numbers else []
