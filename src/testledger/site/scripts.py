"""Data for the pages' scripts. It arrives by `<script src>`, since a page opened from disk cannot fetch."""

from collections.abc import Sequence

import msgspec

from testledger.history.judgements import StreamHealth
from testledger.history.replay import History
from testledger.settings import Settings
from testledger.views.bugs import bug_line, open_bugs
from testledger.views.labels import BUG_STATES, MARKS, VERDICTS, stream_name
from testledger.views.links import FROM_ROOT

BUGS_IN_MENU = 10


def data_script(name: str, value: object) -> bytes:
    return b"testledgerData(%b,%b);\n" % (msgspec.json.encode(name), msgspec.json.encode(value))


def bug_menu(history: History, settings: Settings) -> bytes:
    still_open = open_bugs(history)
    lines = [bug_line(bug, FROM_ROOT, settings) for bug in still_open[:BUGS_IN_MENU]]
    entries = [(line.kind.tone, line.bug.title, f"{line.extent} · {line.period}", line.url) for line in lines]
    return data_script("bugs", {"open": len(still_open), "entries": entries})


def search_index(history: History, streams: Sequence[StreamHealth]) -> bytes:
    """Each entry is a tone, a name, a line about it and a page."""
    bugs = [
        (state.tone, bug.title, f"{state.word} · {', '.join(bug.modules[:3])} · {bug.id}", FROM_ROOT.bug(bug.id))
        for bug in history.bugs
        if (state := BUG_STATES[bug.state])
    ]
    tests = [
        (
            MARKS[test.now].tone,
            test.name,
            f"{test.suite or test.module} · {name}",
            FROM_ROOT.test(health.stream, test.module, test.id),
        )
        for health in streams
        if (name := stream_name(health.stream))
        for test in health.tests
    ]
    runs = [
        (verdict.tone, run.ref.label, " · ".join(filter(None, about)), FROM_ROOT.run(run.info.id))
        for run in reversed(history.runs)
        if (verdict := VERDICTS[run.verdict])
        if (about := (verdict.word, stream_name(run.stream, with_branch=True), run.info.commit, run.info.id))
    ]
    return data_script("search", {"Bugs": bugs, "Tests": tests, "Runs": runs})
