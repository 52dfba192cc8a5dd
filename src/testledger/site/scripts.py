"""Data for the pages' scripts. It arrives by `<script src>`, since a page opened from disk cannot fetch."""

from collections.abc import Mapping, Sequence

import msgspec

from testledger.history.load import History
from testledger.history.model import Bug, JudgedRun, StreamHealth
from testledger.model import Stream
from testledger.model.text import plain
from testledger.settings import Settings
from testledger.site.pages import Pages
from testledger.views.bugs import bug_line, open_bugs
from testledger.views.labels import BUG_STATES, MARKS, VERDICTS, stream_name
from testledger.views.links import FROM_ROOT

BUGS_IN_MENU = 10

Entry = tuple[str, str, str, str]
"""A tone, a name, a line about it and a page."""


def write_scripts(pages: Pages, history: History, health: Mapping[Stream, StreamHealth]) -> None:
    pages.folder.write("assets/icon.svg", pages.renderer.render("site/icon.svg"))
    pages.folder.write("assets/bugs.js", bug_menu(history, pages.settings))
    pages.folder.write("assets/search.js", search_index(history, [health[each] for each in history.tracked_streams]))


def data_script(name: str, value: object) -> bytes:
    return b"testledgerData(%b,%b);\n" % (msgspec.json.encode(name), msgspec.json.encode(value))


def bug_menu(history: History, settings: Settings) -> bytes:
    still_open = open_bugs(history)
    lines = [bug_line(bug, FROM_ROOT, settings) for bug in still_open[:BUGS_IN_MENU]]
    entries = [(line.kind.tone, line.bug.title, plain(f"{line.extent} · {line.period}"), line.url) for line in lines]
    return data_script("bugs", {"open": len(still_open), "entries": entries})


def search_index(history: History, streams: Sequence[StreamHealth]) -> bytes:
    index = {
        "Bugs": [_bug_entry(bug) for bug in history.bugs],
        "Tests": [entry for health in streams for entry in _test_entries(health)],
        "Runs": [_run_entry(run) for run in reversed(history.runs)],
    }
    return data_script("search", index)


def _bug_entry(bug: Bug) -> Entry:
    word, tone = BUG_STATES[bug.state]
    return tone, bug.title, plain(f"{word} · {', '.join(bug.modules[:3])} · {bug.id}"), FROM_ROOT.bug(bug.id)


def _test_entries(health: StreamHealth) -> list[Entry]:
    stream, name = health.stream, plain(stream_name(health.stream))
    return [
        (
            MARKS[test.now].tone,
            test.name,
            f"{test.suite or plain(test.module)} · {name}",
            FROM_ROOT.test_in_module(stream, test.module, test.id),
        )
        for test in health.tests
    ]


def _run_entry(run: JudgedRun) -> Entry:
    word, tone = VERDICTS[run.verdict]
    about = (word, stream_name(run.stream, with_branch=True), run.info.commit, run.info.id)
    return tone, plain(run.ref.label), plain(" · ".join(filter(None, about))), FROM_ROOT.run(run.info.id)
