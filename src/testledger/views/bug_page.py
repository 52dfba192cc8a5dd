"""One bug, as its page and its brief show it. Neither grows with the number of its tests or causes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from markupsafe import Markup

from testledger.history.history import History
from testledger.history.marks import mark_in
from testledger.history.model import PASSES, Bug, BugCause, JudgedRun, KnownLabel, Marks, RunRef
from testledger.model import RunInfo
from testledger.model.text import plain
from testledger.model.wording import listed
from testledger.settings import Settings
from testledger.views.bugs import BugLine, bug_line, event_label
from testledger.views.causes import CommitRange, Known, commit_range, known_issue
from testledger.views.evidence import linked_trace
from testledger.views.labels import BUG_STATES, VERDICTS, Label, stream_name
from testledger.views.links import Links
from testledger.views.repository import Commit, Repository
from testledger.views.test_rankings import number_of

MOST_CAUSES = 30
MOST_FAILING_TESTS = 200
MOST_OTHER_TESTS = 50
MOST_EVENTS = 20


class CauseExample(NamedTuple):
    cause: BugCause
    kind: Label
    test: str
    url: str
    trace: Markup
    error: str  # The message and the trace without colours, for the brief.


class AffectedTest(NamedTuple):
    id: str
    name: str
    place: str
    history_url: str
    failure_url: str  # Empty unless it failed in a build that one of the examples is from.
    only_on: str  # Empty unless it passes in its bug's other streams.
    known: Known | None  # Only if its whole bug is not a known issue.


class AffectedTests(NamedTuple):
    label: Label
    about: str
    total: int
    tests: list[AffectedTest]


class TimelineEvent(NamedTuple):
    label: Label
    run: RunRef
    commit: Commit | None


class BugPage(NamedTuple):
    line: BugLine
    commits: CommitRange
    owners: list[tuple[str, int]]  # Each with how many of its tests are theirs.
    causes: list[CauseExample]
    tests_of_other_causes: int
    tests: list[AffectedTests]  # The failing ones first.
    events: list[TimelineEvent]  # Newest first.


class _Failure(NamedTuple):
    run: JudgedRun
    test_id: str  # As that run knew it.
    known: KnownLabel | None


class BugPages:
    def __init__(self, history: History, links: Links, settings: Settings) -> None:
        self._history, self._links, self._settings = history, links, settings
        self._failures: dict[str, dict[int | None, _Failure]] = {}
        self._marks_by_run: dict[str, Marks] = {}

    def inputs(self, bug: Bug) -> list[RunInfo]:
        """The runs of the builds that its examples are from, which its page links to."""
        return [*self._history.plan_of(ref.id).runs for ref in _example_builds(bug).values()]

    def page(self, bug: Bug) -> BugPage:
        history = self._history
        repository = Repository.of(history.stored[bug.last_seen.id].info, self._settings)
        builds = map(history.build, _example_builds(bug))
        runs = [run for build in builds for run in build.all_runs[::-1] if run.stream in bug.streams]
        tests = map(history.test, bug.tests if bug.owners else ())
        return BugPage(
            line=bug_line(bug, self._links, self._settings),
            commits=commit_range(bug.last_good, bug.first_bad, repository),
            owners=Counter([*history.owners.of(test) for test in tests if test]).most_common(),
            causes=[self._example(cause, repository) for cause in bug.causes[:MOST_CAUSES]],
            tests_of_other_causes=sum(len(cause.tests) for cause in bug.causes[MOST_CAUSES:]),
            tests=self._tests(bug, runs),
            events=[
                TimelineEvent(event_label(bug, event.state), event.run, repository.commit(event.run.commit))
                for event in bug.events[::-1][:MOST_EVENTS]
            ],
        )

    def _example(self, cause: BugCause, repository: Repository) -> CauseExample:
        example = cause.example
        message, trace = plain(example.message), plain(example.trace)
        test = self._history.test(example.test_id)
        return CauseExample(
            cause=cause,
            kind=VERDICTS[cause.kind],
            test=test.full_name if test else example.test_id,
            url=self._links.test_in_run(example.run.id, example.test_id),
            trace=linked_trace(example.trace, example.message, example.file, example.run.commit, repository),
            error=trace if message in trace else f"{message}\n\n{trace}".strip(),
        )

    def _tests(self, bug: Bug, runs: Sequence[JudgedRun]) -> list[AffectedTests]:
        failing = Label("Failing", "f") if bug.is_open else Label("Affected", BUG_STATES[bug.state].tone)
        unchecked = "They failed when they last ran, and have since been skipped, absent or failing for another reason."
        groups = [
            (failing, "", bug.tests, MOST_FAILING_TESTS, runs),
            (Label("Unchecked", "n"), unchecked, bug.unchecked, MOST_OTHER_TESTS, ()),
            (Label("Recovered", "p"), "They had this bug, and pass again.", bug.recovered, MOST_OTHER_TESTS, ()),
        ]
        return [
            AffectedTests(label, about, len(ids), [self._test(test_id, bug, own_runs) for test_id in ids[:most]])
            for label, about, ids, most, own_runs in groups
            if ids
        ]

    def _test(self, test_id: str, bug: Bug, runs: Sequence[JudgedRun]) -> AffectedTest:
        number = number_of(self._history, test_id)
        test = self._history.tests[number]
        failures = [failure for run in runs if (failure := self._failures_in(run).get(number))]
        first = failures[0] if failures else None
        streams = {failure.run.stream for failure in failures}
        # "Only on" needs a pass in each other stream: one that did not run the test may fail it too.
        others = set(bug.streams) - streams
        passing = {run.stream for run in runs if run.stream in others and mark_in(self._marks(run), number) in PASSES}
        is_narrower = bool(streams and others) and passing == others
        return AffectedTest(
            id=test_id,
            name=test.full_name,
            place="" if test.suite == test.name else test.suite or test.file,
            history_url=self._links.test(test_id),
            failure_url=self._links.test_in_run(first.run.info.id, first.test_id) if first else "",
            only_on=listed(sorted({each.environment or stream_name(each) for each in streams})) if is_narrower else "",
            known=known_issue(first.known, first.run.ref.started.date()) if first and not bug.known else None,
        )

    def _marks(self, run: JudgedRun) -> Marks:
        if run.info.id not in self._marks_by_run:
            self._marks_by_run[run.info.id] = run.outcomes.marks
        return self._marks_by_run[run.info.id]

    def _failures_in(self, run: JudgedRun) -> dict[int | None, _Failure]:
        if run.info.id not in self._failures:
            self._failures[run.info.id] = {
                self._history.number_of(test_id): _Failure(run, test_id, cause.known)
                for cause in run.causes
                for test_id in cause.tests
            }
        return self._failures[run.info.id]


def _example_builds(bug: Bug) -> dict[str, RunRef]:
    """A run of each, by the build's id, the latest build first."""
    return {ref.build_id: ref for ref in (bug.last_seen, *(cause.example.run for cause in bug.causes[:MOST_CAUSES]))}
