"""Which runs form a build, which attempt counts, which branches are tracked, and which test a result belongs to."""

from datetime import timedelta

import pytest

from testledger.history.model import TestInfo
from testledger.history.owners import Owners
from testledger.settings import Settings
from testledger.settings.schema import ModuleRule
from tests.history.stories import START, events, fold, result, run_of


def job(minutes, marks="pp", prefix="t", **info):
    tests = [result(f"{prefix}{at}", mark) for at, mark in enumerate(marks) if mark != "-"]
    labels = {"id": f"at-{minutes}", "commit": "abc1234", "build": "7", "job": "test", "attempt": 1} | info
    return run_of(0, tests, started=START + timedelta(minutes=minutes), **labels)


def builds(*runs):
    return [(build.verdict, len(build.runs)) for build in fold(runs).builds]


def test_the_jobs_of_one_commit_are_one_build_with_the_worst_verdict():
    other_workflow = job(2, prefix="lint", build="91", workflow="lint", commit="abc1234ffff")
    assert builds(job(0, "pf", kind="unit"), job(1, kind="e2e"), other_workflow) == [("feature_bug", 3)]


@pytest.mark.parametrize(
    "later",
    [{"build": "8"}, {"commit": "def5678"}, {"branch": "topic"}, {"tag": "v1"}, {"pull_request": "3"}],
)
def test_what_makes_another_build(later):
    assert builds(job(0, "pf"), job(30, **later)) == [("feature_bug", 1), ("passed", 1)]


def test_a_build_that_waited_for_a_runner_keeps_its_place():
    queued = job(12, build="6", commit="0ld0000")
    assert builds(job(10, "pf"), queued) == [("passed", 1), ("feature_bug", 1)]
    assert builds(job(10, "pf"), job(900, build="1", commit="new0000")) == [("feature_bug", 1), ("passed", 1)]


@pytest.mark.parametrize(("minutes", "expected"), [(1, [("feature_bug", 2)]), (20, [("passed", 1)])])
def test_without_a_ci_host_only_time_tells_a_matrix_from_a_second_try(minutes, expected):
    nothing = {"build": None, "job": None, "attempt": None}
    assert builds(job(0, "pf", **nothing), job(minutes, **nothing)) == expected


def test_a_run_that_stopped_is_not_replaced_by_one_of_its_failing_test_alone():
    whole = job(-2000, "pppppp", build="6", commit="0ld0000")
    assert builds(whole, job(0, "pf"), job(20, "-p", attempt=2))[-1] == ("feature_bug", 2)


def test_a_shard_replaces_its_share_of_a_run_that_had_several():
    assert builds(job(0, "pfpp"), job(20, "pp", attempt=2, shard="1")) == [("passed", 1)]


def test_what_fails_in_one_job_is_new_in_another():
    main = [job(0, "pf", job="windows"), job(1, job="linux")]
    pulls = [job(100 + at, "pf", job=name, pull_request=name) for at, name in enumerate(("windows", "linux"))]
    assert [run.changes.already_failing for run in fold([*main, *pulls]).runs[2:]] == [["t1"], []]


def test_a_job_answers_for_its_own_tests_while_the_others_of_its_stream_still_run():
    main = [job(0, "fppp", job="python"), job(1, "p" * 20, "web", job="web")]
    run = fold([*main, job(100, "fppp", job="python", pull_request="3")]).runs[-1]
    assert (run.partial, run.left_unchecked) == (True, "")


def test_pruning_leaves_no_failed_build_with_only_its_passing_runs():
    history = fold([job(0, "pf", kind="unit"), job(1, kind="e2e"), job(100, kind="unit", build="8", commit="new0000")])
    assert (history.runs_to_keep({"at-0"}), history.runs_to_keep({"at-0", "at-1"})) == ({"at-0"}, set())


def test_a_late_job_joins_its_own_pipeline_and_not_the_next_one():
    assert builds(job(0), job(60, build="8"), job(70, "pf", kind="e2e")) == [("feature_bug", 2), ("passed", 1)]


def test_a_job_that_passes_when_run_again_makes_the_build_pass_and_the_test_flaky():
    history = fold([job(0, "pf"), job(20, attempt=2)])
    (build,) = history.builds
    assert (build.verdict, [run.replaced for run in build.all_runs], history.bugs) == ("passed", [True, False], [])
    assert [test.id for test in history.flaky] == ["t1"]


def test_many_tests_that_pass_together_when_their_job_is_run_again_are_not_flaky():
    history = fold([job(0, "p" + "a" * 12), job(20, "p" * 13, attempt=2)])
    assert (history.builds[0].verdict, history.flaky) == ("passed", [])


def test_a_job_that_is_run_again_after_an_outage_shows_no_flaky_test():
    history = fold([job(0, "ee"), job(20, attempt=2)])
    assert (history.builds[0].verdict, history.flaky) == ("passed", [])


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ([job(0, "pf"), job(1)], "feature_bug"),
        ([job(0, "pf"), job(1), job(20, attempt=2)], "feature_bug"),
        ([job(0, "pf"), job(1), job(20, attempt=2), job(21, attempt=2)], "passed"),
        ([job(0, "pf"), job(20, "ps", attempt=2)], "feature_bug"),
        ([job(0, "pppf"), job(20, "---p", attempt=2)], "passed"),
        ([job(0, "pf"), job(1, prefix="u"), job(20, prefix="u", attempt=2)], "feature_bug"),
        ([job(0), job(1, "", crashed="Killed."), job(20, prefix="u", attempt=2)], "passed"),
        ([job(0), job(1, "", crashed="Killed."), job(20, attempt=2)], "crashed"),
        ([job(0, "pf"), job(9, "", attempt=2, crashed="Killed."), job(20, attempt=3)], "crashed"),
        ([job(0, "pf", attempt=None, job_id=5), job(20, attempt=None, job_id=9)], "passed"),
    ],
    ids=[
        "an unlabelled matrix",
        "one of its jobs again",
        "all its jobs again",
        "the failing test skipped",
        "only the failing test again",
        "another shard again",
        "the crashed shard again",
        "not the crashed shard again",
        "a crash that may be of another shard",
        "tries ordered by job id",
    ],
)
def test_what_a_later_attempt_replaces(runs, verdict):
    assert [found for found, _ in builds(*runs)] == [verdict]


def test_an_unlabelled_matrix_is_noticed_and_shards_are_not_partial():
    night = [job(0, "pppp"), job(1, "pppp", "u")]
    history = fold([*night, *(job(2000 + at, "pppp", name, build="8") for at, name in enumerate("ttu"))])
    assert [(build.unlabelled_matrix, build.is_complete, build.totals.total) for build in history.builds] == [
        (False, True, 8),
        (True, True, 8),
    ]


def test_which_branches_are_tracked():
    runs = [run_of(0, [result("a")], kind="unit")]
    for at, (branch, kind, times) in enumerate(
        [("qa", "e2e", 5), ("try", "perf", 4), ("busy", "unit", 9), ("rel/1", "unit", 1)]
    ):
        runs += [run_of(1 + at + night / 10, [result("a")], branch=branch, kind=kind) for night in range(times)]
    tracked = fold(runs, Settings(branches=("rel/*",))).tracked_streams
    assert [stream.branch for stream in tracked] == ["main", "qa", "rel/1"]


def test_a_pull_request_s_retry_shows_that_a_test_is_flaky():
    history = fold([run_of(0, [result("a")]), run_of(1, [result("a", "r")], pull_request="4")])
    assert [test.id for test in history.flaky] == ["a"]


def named(suite, names, mark="p"):
    return [result(name, mark if at == 0 else "p", id=f"{suite}::{name}", suite=suite) for at, name in enumerate(names)]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("tests.test_utils", ["wraps", "pads"]), ("tests.utils.test_text", ["wraps", "pads"])),
        (("Rules", ["[1] Rules$$Lambda$12/0x0000aa10@4f2b1c3d"]), ("Rules", ["[1] Rules$$Lambda"])),
        (("Chrome_131_0_1_0.Cart", ["renders"]), ("Chrome_132_0_7_0.Cart", ["renders"])),
        (("orders", ["[2:10] prices"]), ("orders", ["[2:14] prices"])),
    ],
)
def test_a_test_keeps_its_history(before, after):
    runs = [named(*before), named(*before, "f"), named(*after, "f"), named(*after)]
    history = fold([run_of(night, tests) for night, tests in enumerate(runs)])
    (bug,) = history.bugs
    assert (events(bug), bug.tests) == ([("open", "c1"), ("fixed", "c3")], [runs[3][0].id])
    assert history.runs[2].changes.already_failing == bug.tests


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (named("cart", ["case_1"], "f"), named("cart", ["case_2"], "f")),
        (
            named("cart", ["saves", "loads"], "f") + named("tax", ["x"]),
            named("tax", ["saves", "x"], "f") + named("cart", ["loads"]),
        ),
    ],
    ids=["another number", "one name in two files that go on"],
)
def test_what_is_another_test(before, after):
    assert fold([run_of(0, before), run_of(1, after)]).runs[-1].changes.newly_failing == [after[0].id]


def test_tests_that_were_numbered_keep_their_history_when_they_gain_variants():
    def rows(*labels):
        return [
            result("weeks", mark, id=f"weeks {label}", variant=label.strip("#2"))
            for label, mark in zip(labels, "pf", strict=True)
        ]

    history = fold([run_of(0, rows("", "#2")), run_of(1, rows("net8", "net9"))])
    assert history.runs[-1].changes.already_failing == ["weeks net9"]


def test_two_tests_that_were_taken_for_one_part_when_they_meet():
    old, new = named("a", ["x", "y"]), named("b", ["x", "y"])
    history = fold([run_of(0, old), run_of(1, new), run_of(2, named("a", ["x", "y"], "f") + new)])
    assert (history.builds[-1].totals.total, history.bugs[0].tests) == (4, ["a::x"])


def test_owners_come_from_the_settings_and_then_from_codeowners(here):
    (here / ".github").mkdir()
    (here / ".github/CODEOWNERS").write_text("* @shop/all\n/tests/api/ @shop/api @shop/web\n/web/e2e/ @shop/web\n")
    rules = (ModuleRule("tests/cart/api/*", owner="Cart"), ModuleRule("tests/pay*", owner="Pay"))
    owners = Owners(Settings(modules=rules))

    def of(suite, file="", module="api", folder=None):
        return owners.of(TestInfo(f"{suite}::t", "t", "", suite, file, module, source_folder=folder))

    assert of("tests.cart.api.test_add", module="cart") == ("Cart",)
    assert of("", "tests/payments/test_card.py", "payments") == ("Pay",)
    assert of("tests.api.test_users.TestList") == ("@shop/api", "@shop/web")
    assert of("paying", "e2e/pay.spec.js", folder="web") == ("@shop/web",)
    assert of("", "tools/test_x.py") == ("@shop/all",)
