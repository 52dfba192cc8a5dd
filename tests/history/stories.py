"""Small histories, written as one string of marks for each test."""

from datetime import UTC, datetime, timedelta

from testledger.history.builds import plan_builds
from testledger.history.engine import step
from testledger.history.history import History
from testledger.history.rules import Rules
from testledger.history.state import Ledger
from testledger.model import Attempt, MaskedRun, Run, RunInfo, Status, TestResult
from testledger.settings import Settings

START = datetime(2026, 12, 1, 9, tzinfo=UTC)
DEFAULTS = Settings()
STATUSES = {"p": Status.PASSED, "s": Status.SKIPPED, "u": Status.UNVERIFIABLE, "n": Status.NOT_RUN}
MESSAGES = {
    "f": "AssertionError: the total is wrong",
    "g": "KeyError: 'currency'",
    "a": "assert False",
    "t": "Test timeout of 5000ms exceeded.",
    "e": "connect ECONNREFUSED 127.0.0.1:5432",
}


def result(name, mark="p", **fields):
    """`name` is "module.test". A mark is a status, "r" for a pass on retry, or one of the MESSAGES."""
    module, _, short = name.rpartition(".")
    fields = {"id": name, "suite": f"tests.{module or 'shop'}.test_it", "duration": 0.01, **fields}
    if mark == "r":
        return TestResult(
            short, Status.PASSED, flaky=True, attempts=(Attempt(Status.FAILED, 1, MESSAGES["f"]),), **fields
        )
    if mark in STATUSES:
        return TestResult(short, STATUSES[mark], **fields)
    return TestResult(short, Status.FAILED, **{"message": MESSAGES[mark], **fields})


def run_of(number, tests, crashed=None, stated_verdict=None, **info):
    """Run `number` is build `number`, on commit c<number>, that many days after START."""
    known = {"branch": "main", "commit": f"c{number}", "build": str(number), "started": START + timedelta(days=number)}
    about = RunInfo(**{"id": f"run-{number}", "id_from": "flag", **known, **info})
    return MaskedRun(Run(list(tests), about, crashed, stated_verdict))


def runs_of(marks, steady=20, commits=None):
    """A test is absent where its mark is "-". Beside them are `steady` tests that always pass."""
    length = max(map(len, marks.values()))
    return [
        run_of(
            number,
            [result(name, row[number]) for name, row in marks.items() if row[number] != "-"]
            + [result(f"steady.test_{index}") for index in range(steady)],
            **({"commit": commits[number]} if commits else {}),
        )
        for number in range(length)
    ]


def plans_of(runs, settings=DEFAULTS):
    return plan_builds([run.info for run in runs], [run.info.id for run in runs], "main", settings.branches)


def fold(runs, settings=DEFAULTS):
    by_id = {run.info.id: run for run in runs}
    ledger, rules, plans = Ledger("main"), Rules(settings), plans_of(by_id.values(), settings)
    builds = [step(ledger, plan, [by_id[info.id] for info in plan.runs], rules) for plan in plans]
    return History(ledger, plans, builds, dict.fromkeys(by_id), [], settings)


def story(marks, **options):
    return fold(runs_of(marks, **options))


def health(history):
    return history.health(history.streams[0])


def verdicts(history):
    """One letter a run: Crashed, Bug, Environment, Flaky, empty (0) or passed (.)."""
    letters = {"crashed": "C", "feature_bug": "B", "environment_error": "E", "flaky": "F", "empty": "0", "passed": "."}
    return "".join(letters[run.verdict] for run in history.runs)


def events(bug):
    return [(event.state, event.run.commit) for event in bug.events]
