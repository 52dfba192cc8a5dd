"""What the top bar of every page loads: the bug menu and the search index. The pages about tests come with them."""

from collections.abc import Mapping
from datetime import tzinfo

from testledger.archive import Archive
from testledger.history.history import History
from testledger.history.model import Bug, JudgedBuild, JudgedRun, StreamHealth
from testledger.model import Stream
from testledger.model.text import plain
from testledger.model.wording import day
from testledger.settings import Settings
from testledger.site.pages import Pages, data_script
from testledger.site.test_data import write_test_data
from testledger.site.test_pages import write_test_pages
from testledger.views.bugs import BugLine, BugLists, open_bugs, state_label
from testledger.views.labels import VERDICTS, stream_name
from testledger.views.links import FROM_ROOT, anchor
from testledger.views.test_history import STANDINGS, Summary, TestHistories

BUGS_IN_MENU = 10
SEARCH_INDEX = "assets/search.js"
MOVED_TESTS = "assets/moved.js"

type Entry = tuple[str, str, str, str, list[str]]
"""A tone, a name, a line about it, a page, and other words by which it is found."""


def write_scripts(pages: Pages, archive: Archive, history: History, health: Mapping[Stream, StreamHealth]) -> None:
    folder, settings = pages.folder, pages.settings
    histories = TestHistories(history, health, settings)
    test_files = write_test_data(pages, archive, history, health, histories)
    write_test_pages(pages, history, health, histories)
    folder.write("assets/icon.svg", pages.renderer.render("site/icon.svg"))
    folder.write(SEARCH_INDEX, data_script(SEARCH_INDEX, _search_index(history, histories, settings)))
    folder.write(MOVED_TESTS, data_script(MOVED_TESTS, _moved_tests(history)))
    # Every page loads the bug menu past the browser's cache, so it also names the present version of other files.
    still_open, lists = open_bugs(history), BugLists(history, FROM_ROOT, settings)
    current = {
        "open": len(still_open),
        "bugs": [_menu_entry(lists.line(bug)) for bug in still_open[:BUGS_IN_MENU]],
        "search": f"{SEARCH_INDEX}?v={folder.version_of(SEARCH_INDEX)}",
        "moved": f"{MOVED_TESTS}?v={folder.version_of(MOVED_TESTS)}",
        "lanes": list(histories.lanes),
        **test_files._asdict(),
    }
    folder.write("assets/bugs.js", data_script("bugs", current))


def _moved_tests(history: History) -> list[list[str]]:
    """All the anchors of each test that has had several ids, since a run's page knows only the one it had then."""
    anchors: dict[int, list[str]] = {}
    for old_id, number in sorted(history.aliases.items()):
        anchors.setdefault(number, [anchor(history.tests[number].id)]).append(anchor(old_id))
    return list(anchors.values())


def _search_index(history: History, histories: TestHistories, settings: Settings) -> dict[str, object]:
    """The tests' names are in files of their own, which a new run seldom changes. Only how they stand is here."""
    builds, zone = history.builds[::-1], settings.zone
    modules = sorted({*run.modules for run in history.runs})
    groups = {
        "Bugs": [_bug_entry(bug) for bug in history.bugs],
        "Modules": [("", plain(name), "", FROM_ROOT.module(name), []) for name in modules],
        "Owners": [("", plain(name), "", FROM_ROOT.owner(name), []) for name in history.owners.of_all(history.tests)],
        "Releases": [_build_entry(build, zone) for build in builds if build.tag],
        "Builds": [_build_entry(build, zone) for build in builds if not build.tag],
        "Runs": [_run_entry(run) for run in reversed(history.runs)],
    }
    labels = {number: _labels(summary) for number, summary in sorted(histories.summaries.items())}
    return {
        "groups": groups,
        "standings": histories.standings,
        "words": {str(letter): label for letter, label in STANDINGS.items()},
        "labels": {number: label for number, label in labels.items() if label},
    }


def _line(*parts: str | None) -> str:
    return plain(" · ".join(filter(None, parts)))


def _labels(test: Summary) -> str:
    known = test.known and _line("Known issue", test.known.note)
    return _line(test.flaky and "Flaky", test.slower and "Slower", known or "")


def _known(bug: Bug) -> str:
    return _line("Known issue", bug.known.note) if bug.known else ""


def _menu_entry(line: BugLine) -> Entry:
    return line.kind.tone, line.bug.title, _line(line.extent, line.period, _known(line.bug)), line.url, []


def _bug_entry(bug: Bug) -> Entry:
    word, tone = state_label(bug, bug.state)
    about = _line(word, _known(bug), ", ".join(bug.modules[:3]), ", ".join(bug.owners), bug.id)
    ticket = [bug.known.url] if bug.known and bug.known.url else []
    return tone, bug.title, about, FROM_ROOT.bug(bug.id), [bug.id, *bug.aliases, *ticket]


def _build_entry(build: JudgedBuild, zone: tzinfo) -> Entry:
    word, tone = VERDICTS[build.verdict]
    about = _line(word, "" if build.tag else build.branch, (build.commit or "")[:12], day(build.started, zone))
    names = sorted(map(plain, filter(None, {build.id, build.commit, *(run.info.build for run in build.all_runs)})))
    return tone, plain(build.tag or build.label), about, FROM_ROOT.build(build.id), names


def _run_entry(run: JudgedRun) -> Entry:
    word, tone = VERDICTS[run.verdict]
    about = _line(word, stream_name(run.stream, with_branch=True), run.info.id)
    names = [plain(run.info.id), plain(run.info.commit or "")]
    return tone, plain(run.ref.label), about, FROM_ROOT.run(run.info.id), names
