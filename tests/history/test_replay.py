"""Seeded histories with planted events, and the archive's checkpoints."""

import random
import shutil
from datetime import timedelta
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.archive import Archive
from testledger.history.engine import step
from testledger.history.load import history_of, judge_beside
from testledger.history.rules import Rules
from testledger.history.state import Ledger
from testledger.model import RunInfo
from testledger.model.run import default_branch_of
from testledger.settings import Settings
from testledger.settings.schema import CauseRule
from tests.history.stories import DEFAULTS, events, fold, plans_of, result, run_of, runs_of

MODULES = ("billing", "cart", "checkout", "search", "shipping")
FLAKY = {f"{module}.test_{at}" for module in MODULES for at in (10, 11)}


def planted_test(day, module, at, chance, pace):
    name = f"{module}.test_{at}"
    seconds = 0.4 * pace * chance.lognormvariate(0, 0.12) * (4 if name == "search.test_2" and day >= 25 else 1)
    if module == "shipping" and day == 20:
        return result(name, "e", message=f"connect ECONNREFUSED 10.0.0.{at}:{chance.randrange(9999)}")
    if module == "checkout" and at < 8 and (12 <= day < 18 or day >= 33):
        return result(name, "g", message=f"KeyError: 'currency' in order {chance.randrange(9999)}")
    if module == "billing" and at < 3 and 26 <= day < 29:
        return result(name, "f")
    if name in FLAKY and chance.random() < 0.25:
        return result(name, "t", message=f"the {module} spinner {'ab'[at % 2] * 3} stayed for {chance.random()} s")
    return result(name, duration=seconds)


def planted(seed):
    chance = random.Random(seed)
    runs = []
    for day in range(40):
        pace = chance.choice([1, 1, 1.2, 2.5])
        tests = [planted_test(day, module, at, chance, pace) for module in MODULES for at in range(12)]
        if day == 14:
            runs.append(run_of(day, tests[:10], environment="staging"))
        elif day == 27:
            runs.append(run_of(day, tests[30:], crashed="The runner was killed.", environment="staging"))
        else:
            runs.append(run_of(day, tests, environment="staging"))
        passing = [result(test.id) for test in tests]
        if day % 8 == 0:
            runs.append(run_of(day + 0.2, passing, environment="uat"))
        if day in (22, 23):
            runs.append(run_of(day + 0.5, [result(tests[0].id, "a"), *passing[1:]], branch="topic", environment="uat"))
    return runs


def assert_events_found(history):
    staging, _, topic = history.streams
    lasting = [bug for bug in history.bugs if not set(bug.tests) <= FLAKY]
    # A test that is not yet known to be flaky cannot be told from a bug that it begins and ends with.
    found = [
        (bug.modules[0], bug.kind, len(set(bug.tests) - FLAKY), bug.last_good.commit, events(bug)) for bug in lasting
    ]
    assert found == [
        ("checkout", "feature_bug", 8, "c32", [("open", "c12"), ("fixed", "c18"), ("reopened", "c33")]),
        ("billing", "feature_bug", 3, "c25", [("open", "c26"), ("fixed", "c29")]),
        ("shipping", "environment_error", 10, "c19", [("open", "c20"), ("fixed", "c21")]),
    ]
    assert {bug.stream for bug in history.bugs} == {staging}
    assert [run.info.id for run in history.runs if not run.is_complete] == ["run-14", "run-27"]
    assert [(found.test_id, found.since.commit) for found in history.health(staging).slower] == [
        ("search.test_2", "c25")
    ]
    flaky = {test.id for test in history.health(staging).flaky}
    assert flaky <= FLAKY
    assert [run.changes.newly_failing for run in history.health(topic).window] == [["billing.test_0"]] * 2


def conclusions(history):
    streams = history.streams
    return history.runs, history.bugs, [history.health(one) for one in streams], history.builds


def test_planted_events_are_each_found_once():
    histories = [fold(planted(seed)) for seed in range(8)]
    for history in histories:
        assert_events_found(history)
    assert sum(len(history.flaky) for history in histories) >= 0.9 * len(FLAKY) * len(histories)


def test_the_order_of_adding_and_the_checkpoints_change_nothing(tmp_path):
    runs, in_order = planted(0), planted(0)
    for run in (*runs, *in_order):
        run.info.started -= timedelta(days=365)  # Runs that are dated in the future go by their arrival.
    shuffled = random.Random(1).sample(runs[:-4], len(runs) - 4)
    archive = Archive(tmp_path, create=True)
    for at, run in enumerate([*shuffled, runs[-3], runs[-4], runs[-2], runs[-1]]):
        archive.add(run)
        if at % 20 == 0 or at >= len(shuffled) - 1:
            history = history_of(archive, DEFAULTS)
    assert_events_found(history)
    assert conclusions(history) == conclusions(fold(in_order))


ROWS = st.lists(st.text("ppprfgtesun-", min_size=12, max_size=12), min_size=1, max_size=7)


@given(ROWS, st.text("abc", min_size=12, max_size=12), st.sets(st.integers(0, 11), max_size=3), st.integers(0, 4))
def test_a_saved_state_continues_as_the_original_and_no_run_depends_on_a_later_one(rows, commits, crashes, steady):
    runs = runs_of({f"t{at}": row for at, row in enumerate(rows)}, steady=steady, commits=commits)
    for at in crashes:
        runs[at].crashed = "Killed."
    ledger, builds = Ledger("main"), []
    for plan, run in zip(plans_of(runs), runs, strict=True):
        builds.append(step(ledger, plan, [run], Rules(DEFAULTS)))
        ledger = msgspec.msgpack.decode(msgspec.msgpack.encode(ledger), type=Ledger)
    history = fold(runs)
    assert (ledger, builds, builds[:6]) == (history._ledger, history.builds, fold(runs[:6]).builds)
    assert len({bug.title for bug in history.bugs}) == len(history.bugs)
    failing = {test for bug in history.bugs if bug.is_open for test in bug.tests}
    assert failing >= {test for bug in history.runs[-1].bugs for test in bug.tests}
    for bug in history.bugs:
        assert all(one.state != other.state for one, other in pairwise(bug.events))
    for run in history.runs:
        assert sum(len(cause.tests) for cause in run.causes) == run.totals.failed


class CountingArchive(Archive):
    loads = 0

    def load(self, run, evidence="all"):
        self.loads += 1
        return super().load(run, evidence)


@pytest.fixture
def archive(tmp_path):
    archive = CountingArchive(tmp_path / "archive", create=True)
    for run in runs_of({"a": "p" * 18 + "ff"}, steady=2):
        archive.add(run)
    history_of(archive, DEFAULTS)
    archive.loads = 0
    return archive


def files(archive):
    return {path: path.read_bytes() for path in archive.path.rglob("*") if path.is_file()}


def test_one_more_run_reads_one_run_and_a_late_one_only_a_few(archive):
    archive.add(run_of(20, [result("a", "f")]))
    history = history_of(archive, DEFAULTS)
    history.health(history.streams[0])
    assert archive.loads == 1
    archive.add(run_of(18.5, [result("a", "f")]))
    assert len(history_of(archive, DEFAULTS).runs) == 22
    assert archive.loads == 1 + 3


def test_new_settings_judge_old_runs_again(archive):
    settings = Settings(causes=(CauseRule("total is wrong", "environment_error"),))
    assert history_of(archive, settings).runs[-1].verdict == "environment_error"
    assert history_of(archive, Settings(default_branch="trunk")).bugs == []


@pytest.mark.parametrize("entry", ["history-index", "history-state-1-0", "history-log-0", "history-log-1"])
@pytest.mark.parametrize(
    "spoil", [lambda saved: saved[:40], lambda saved: saved[:60] + b"?" + saved[61:], lambda _: b""]
)
def test_a_spoiled_cache_is_not_believed(archive, entry, spoil):
    expected = conclusions(history_of(archive, DEFAULTS))
    archive.write_cache(entry, spoil(archive.read_cache(entry)))
    assert conclusions(history_of(archive, DEFAULTS)) == expected


def test_a_damaged_run_is_reported_until_it_is_restored(archive, tmp_path):
    before = set(files(archive))
    archive.add(run_of(20, [result("a", "g")]))
    (table,) = [path for path in set(files(archive)) - before if path.suffix == ".parquet"]
    shutil.copy(table, tmp_path / "copy")
    table.write_bytes(b"\0" * table.stat().st_size)
    for _ in range(2):
        history = history_of(archive, DEFAULTS)
        assert (len(history.runs), len(history.damaged)) == (20, 1)
    shutil.copy(tmp_path / "copy", table)
    history = history_of(archive, DEFAULTS)
    assert (len(history.runs), history.damaged) == (21, [])


def test_judging_beside_the_archive_uses_only_the_past_and_writes_nothing(archive):
    stored = files(archive)
    tests = runs_of({"a": "f"}, steady=2)[0].tests
    assert judge_beside(run_of(30, tests), archive, DEFAULTS).changes.still_failing["a"].commit == "c18"
    assert judge_beside(run_of(3.5, tests), archive, DEFAULTS).changes.newly_failing == ["a"]
    assert judge_beside(run_of(19, tests), archive, DEFAULTS).bugs == history_of(archive, DEFAULTS).runs[-1].bugs
    assert files(archive) == stored


@pytest.mark.parametrize(
    ("branches", "setting", "expected"),
    [
        (["dev", "dev", "master", "origin/main"], None, "main"),
        (["dev", "dev", "refs/heads/master"], None, "master"),
        ([None, "trunk", "topic", "topic"], None, "trunk"),
        (["main"], "release", "release"),
        ([None], None, ""),
    ],
)
def test_the_default_branch(branches, setting, expected):
    assert default_branch_of([RunInfo(branch=branch) for branch in branches], setting) == expected
