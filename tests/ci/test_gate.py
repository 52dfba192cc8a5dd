import json
import os
import sys
from datetime import date, timedelta
from itertools import count

import pytest

import testledger
from testledger.settings import load_settings
from tests.conftest import PLAIN_ENVIRONMENT

TODAY = date(2026, 12, 9)
EVERY_ALLOWANCE = {"only_new": True, "allow_flaky": True, "allow_known": True, "min_pass_rate": 0}
TAX = "AssertionError: the tax is wrong"
TOTAL = "KeyError: total"


def suite(size=10, **failures):
    names = [f"t{number}" for number in range(size)]
    return [
        {"name": name, "status": "failed", "message": failures[name]}
        if name in failures
        else {"name": name, "status": "passed"}
        for name in names
    ]


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.hours = count()

    def settings(self, **overrides):
        return load_settings(environ={}, archive=self.folder / "test-archive", **overrides)

    def results(self, tests, **facts):
        hour = next(self.hours)
        run = {"format": "testledger-run", "version": 1, "started": f"2026-12-01T{hour:02}:00:00Z", "branch": "main"}
        file = self.folder / f"results-{hour}.json"
        file.write_text(json.dumps(run | {"commit": f"{hour:07}", "tests": tests} | facts))
        return file

    def add(self, tests, labels=None, **facts):
        testledger.add(self.results(tests, **facts), labels=testledger.Labels(**labels or {}), settings=self.settings())

    def gate(self, tests=None, *, run=None, facts=None, known=(), **rules):
        inputs = () if run else self.results(tests, **facts or {})
        checked = testledger.check(
            inputs, run=run, today=TODAY, settings=self.settings(check=rules, known_issues=known)
        )
        [(_, decision)] = checked.runs
        assert bool(checked) == decision.passed == (not decision.refusals)
        return decision

    def refused_by(self, *args, **options):
        return [sentence.partition(":")[0] for sentence in self.gate(*args, **options).refusals]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - PLAIN_ENVIRONMENT.keys():
        monkeypatch.delenv(name)
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("statuses", "rules"),
    [
        (["passed", "skipped", "unverifiable"], []),
        (["unverifiable"], []),
        (["passed", "failed"], ["no-failures"]),
        (["passed", "error"], ["no-failures"]),
        (["skipped", "not_run"], ["not-empty"]),
        ([], ["not-empty"]),
    ],
)
def test_by_default(project, statuses, rules):
    assert project.refused_by([{"name": status, "status": status} for status in statuses]) == rules


def test_a_pass_on_retry_is_a_pass(project):
    assert project.gate([{"name": "t", "status": "passed", "flaky": True}], min_pass_rate=100).passed


def test_no_option_lets_a_crash_or_an_empty_run_through(project):
    project.add(suite(), crashed="Out of memory.")
    crash = project.gate(suite(), facts={"crashed": "Out of memory."}, known=[{"match": ""}], **EVERY_ALLOWANCE)
    assert crash.refusals == ("no-crash: the run crashed. Out of memory.",)
    assert project.refused_by([], **EVERY_ALLOWANCE) == ["not-empty"]


def test_a_refusal_names_a_few_tests(project):
    decision = project.gate(suite(**{f"t{number}": TAX for number in range(5)}))
    assert decision.refusals == ("no-failures: 5 tests failed: t0, t1, t2 and 2 more.",)


def test_only_new_without_history_refuses_every_failure(project):
    assert "every failure is new" in project.gate(suite(t1=TAX), only_new=True).refusals[0]
    assert not (project.folder / "test-archive").exists()


def test_only_new(project):
    project.add(suite())
    project.add(suite(t1=TAX))
    assert project.gate(suite(t1=TAX), only_new=True) == (True, (), ("only-new: 1 old failure let through: t1.",))
    assert project.refused_by(suite(t1=TAX)) == ["no-failures"]
    assert project.gate(suite(t1=TAX, t2=TAX), only_new=True).refusals == ("only-new: 1 new failure: t2.",)
    assert project.gate(suite(t1=TOTAL), only_new=True).refusals == ("only-new: 1 new failure: t1.",)


def test_a_run_that_is_already_stored_is_not_its_own_past(project):
    project.add(suite())
    file = project.results(suite(t1=TAX))
    testledger.add(file, settings=project.settings())
    assert not testledger.check(file, settings=project.settings(check={"only_new": True}))
    assert project.refused_by(run="latest", only_new=True) == ["only-new"]


def test_what_a_side_branch_broke_stays_new_however_often_it_runs(project):
    project.add(suite(t1=TAX))
    project.add(suite(t1=TAX))
    for failures, refused in (({"t1": TAX}, []), ({"t1": TOTAL}, ["only-new"]), ({"t2": TAX}, ["only-new"])):
        for _ in range(2):
            project.add(suite(**failures), branch="fix")
            assert project.refused_by(run="latest", only_new=True) == refused


@pytest.mark.parametrize("rule", EVERY_ALLOWANCE)
def test_nothing_is_excused_in_a_run_that_did_not_get_through(project, rule):
    project.add(suite(20, t17=TAX))
    options = {"known": [{"match": "tax"}], rule: EVERY_ALLOWANCE[rule]}
    unloaded = {"name": "test_cart.py", "status": "error", "load_error": True, "message": TAX}
    for tests, facts in (
        (suite(18, t17=TAX), {}),
        (suite(20, t17=TAX), {"stopped_early": True}),
        ([*suite(20, t17=TAX), unloaded], {}),
        ([*suite(20, t17=TAX), {"name": "late", "status": "not_run"}], {}),
    ):
        assert project.refused_by(tests, facts=facts, **options) == ["complete-run"]


def test_a_test_that_was_removed_does_not_make_a_run_incomplete(project):
    project.add(suite(t9=TAX))
    assert project.gate(suite(t9=TAX)[1:], only_new=True).passed


def test_a_pull_request_is_compared_with_its_target(project):
    project.add(suite(t1=TAX))
    project.add(suite(t2=TAX), branch="release")
    for target, old in (("main", "t1"), ("release", "t2"), ("unseen", None)):
        facts = {"pull_request": "7", "target_branch": target}
        passed = [
            name for name in ("t1", "t2") if project.gate(suite(**{name: TAX}), facts=facts, only_new=True).passed
        ]
        assert passed == [old] * bool(old)


def test_skipped_tests_count_as_dropped(project):
    project.add(suite())
    skipping = [test | {"status": "skipped"} for test in suite()[:3]] + suite()[3:]
    assert project.refused_by(skipping, max_test_drop=20) == ["max-test-drop"]


def test_allow_flaky(project):
    for turn in range(9):
        project.add(suite(t1=TAX) if turn % 2 else suite(), commit="abcdef0")
    assert project.gate(suite(t1=TAX), allow_flaky=True).allowances == (
        "allow-flaky: 1 flaky failure let through: t1.",
    )
    assert project.refused_by(suite(t1=TAX)) == ["no-failures"]
    assert project.gate(suite(t1=TAX, t2=TOTAL), allow_flaky=True).refusals == ("no-failures: 1 test failed: t2.",)


def test_allow_known_until_the_issue_expires(project):
    def refusals(expires, **failures):
        return project.gate(suite(**failures), known=[{"match": "tax", "expires": expires}], allow_known=True).refusals

    assert refusals(None, t1=TAX) == refusals(TODAY, t1=TAX) == ()
    assert refusals(TODAY, t1=TAX, t2=TOTAL) == ("no-failures: 1 test failed: t2.",)
    assert refusals(TODAY - timedelta(1), t1=TAX)[1] == "allow-known: the known issue for t1 expired on 2026-12-08."
    assert project.refused_by(suite(t1=TAX), known=[{"match": "tax"}]) == ["no-failures"]


@pytest.mark.parametrize(("size", "failed", "least"), [(10, 1, 90), (100, 43, 57), (100, 71, 29), (1000, 1, 99.9)])
def test_a_least_pass_rate_tolerates_failures_exactly_down_to_it(project, size, failed, least):
    tests = suite(size, **{f"t{number}": TAX for number in range(failed)})
    assert project.gate(tests, min_pass_rate=least).passed
    assert project.refused_by(tests, min_pass_rate=least + 0.01) == ["min-pass-rate"]


def test_beside_only_new_a_least_pass_rate_is_a_floor(project):
    project.add(suite(t1=TAX, t2=TAX))
    assert project.refused_by(suite(t1=TAX, t2=TAX), only_new=True, min_pass_rate=80) == []
    assert project.refused_by(suite(t1=TAX, t2=TAX), only_new=True, min_pass_rate=90) == ["min-pass-rate"]
    assert project.refused_by(suite(t3=TOTAL), only_new=True, min_pass_rate=50) == ["only-new"]


def test_a_drop_in_the_number_of_tests(project):
    assert project.gate(suite(), max_test_drop=0).allowances == (
        "max-test-drop: there is no earlier run to compare with.",
    )
    project.add(suite(20))
    assert project.gate(suite(18), max_test_drop=10).passed
    assert project.gate([test | {"suite": "renamed"} for test in suite(20)], max_test_drop=0).passed
    refusal = "max-test-drop: the number of tests that ran fell from 20 to 17, more than the 10% allowed."
    assert project.gate(suite(17), max_test_drop=10).refusals == (refusal,)


def test_a_run_that_lost_most_tests_is_still_refused_when_run_again(project):
    project.add(suite(20))
    for _ in range(2):
        project.add(suite(3))
        assert project.refused_by(run="latest", max_test_drop=10) == ["max-test-drop"]


def test_a_commit_s_failure_stands_until_a_later_build_runs_that_test(project):
    at = {"commit": "abc1234"}
    project.add(suite(t1=TAX), build="1", **at)
    project.add([{"name": "smoke", "status": "passed"}], build="2", **at)
    assert not testledger.check(run="abc1234", settings=project.settings())
    project.add(suite(), build="3", **at)
    assert testledger.check(run="abc1234", settings=project.settings())


def test_an_id_that_is_the_build_s_number_names_the_whole_build(project):
    project.add(suite(), {"run_id": "7"}, build="7", commit="abc1234", kind="unit")
    project.add(suite(t1=TAX), build="7", commit="abc1234", kind="e2e")
    assert not testledger.check(run="7", settings=project.settings())


def test_a_tag_that_is_also_a_build_s_number_is_ambiguous(project):
    project.add(suite(), build="24")
    project.add(suite(t1=TAX), build="30", tag="24")
    with pytest.raises(testledger.LedgerError, match="2 runs"):
        testledger.check(run="24", settings=project.settings())


def test_a_host_s_parallel_jobs_count_as_shards(project):
    for shard in "12":
        project.add([{"name": f"in {shard}", "status": "passed"}], build="7", commit="abc1234", shard=shard)
    passed = [testledger.check(run="7", settings=project.settings(check={"shards": n})).passed for n in (2, 3)]
    assert passed == [True, False]


def test_run_hears_that_pytest_stopped_at_the_old_failure(project, cli):
    (project.folder / "test_it.py").write_text("def test_old():\n    assert False\ndef test_next():\n    pass\n")
    command = (sys.executable, "-m", "pytest", "-x", "--junitxml=junit.xml")
    cli("run", "--", *command, expect=1)
    assert "Refused by complete-run" in cli("run", "--check", "--only-new", "--", *command, expect=1).stdout


def test_shards_are_counted_once_each(project):
    for shard in ("1", "2", "2"):
        project.add([{"name": f"in {shard}", "status": "passed"}], {"run_id": "nightly", "shard": shard})
    assert project.gate(run="nightly", shards=2).passed
    assert project.gate(run="nightly", shards=3).refusals == ("shards: expected 3 shards, but the run has 2.",)
    assert "its own --shard" in project.gate(suite(), shards=2).refusals[0]


def test_the_command_prints_the_rule_and_flags_override_settings(project, cli):
    file = project.results(suite(t1=TAX))
    assert "Refused by no-failures: 1 test failed: t1." in cli("check", file, expect=1).stdout
    (project.folder / "testledger.toml").write_text("[check]\nmin_pass_rate = 90\nonly_new = true\n")
    assert "Refused by only-new" in cli("check", file, expect=1).stdout
    assert "Allowed by min-pass-rate" in cli("check", file, "--no-only-new").stdout
    assert "min_pass_rate" in cli("check", file, "--min-pass-rate", "nan", expect=2).stderr


def test_one_refused_run_among_several_is_a_refusal(project, cli):
    done = cli("check", project.results(suite(t1=TAX)), project.results(suite()), "--each", expect=1)
    assert (done.stdout.count("Quality gate failed."), done.stdout.count("Refused by")) == (1, 1)


def test_build_check_still_writes_the_site(project, cli):
    cli("build", project.results(suite(t1=TAX)), "--check", expect=1)
    assert (project.folder / "test-site/index.html").exists()
