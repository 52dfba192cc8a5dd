import random

import pytest

from tests.history.stories import fold, health, result, run_of, story, verdicts


@pytest.mark.parametrize(
    ("row", "is_flaky"),
    [
        ("pprpp", True),
        ("pfpfp", True),
        ("pfspsfsp", True),
        ("pffppffpp", False),
        ("pffppffpfp", True),
        ("pfppgp", False),
        ("pfpf", False),
        ("ppfffpp", False),
        ("pfffppfffp", False),
        ("pffffffpfp", False),
        ("pepepepe", False),
        ("pfpfpfffff", False),
        ("pfpfpg", False),
        ("pfpf" + "p" * 27, True),
        ("pfpf" + "p" * 29, False),
    ],
)
def test_what_is_flaky(row, is_flaky):
    assert bool(health(story({"a": row})).flaky) == is_flaky


@pytest.mark.parametrize(
    ("row", "expected"),
    [("pfpfpf", ".B.B.F"), ("prfffff", ".FFFFFB"), ("prgg", ".FBB"), ("pre", ".FE")],
)
def test_when_a_flaky_test_is_a_bug(row, expected):
    assert verdicts(story({"a": row})) == expected


def test_a_pass_on_the_same_commit_changes_the_bug_but_not_the_earlier_run():
    history = story({"a": "pfp"}, commits="abb")
    assert (verdicts(history), history.bugs[0].kind) == (".B.", "flaky")
    assert health(history).flaky[0].reason == "It failed and then passed on commit b."


def test_one_commit_does_not_make_an_outage_or_a_long_regression_flaky():
    assert health(story({"a": "pepppppp", "b": "pffffffp"}, commits="a" * 8)).flaky == []


def test_a_flip_across_versions_is_not_flakiness():
    runs = [run_of(day, [result("a", "pf"[day % 2], version=f"v{day}")], commit="same") for day in range(9)]
    history = fold(runs)
    assert (health(history).flaky, history.bugs[0].kind) == ([], "feature_bug")


def test_flaky_tests_are_ranked_by_runs_spoiled():
    flaky = health(story({"rare": "prppppp", "often": "pfpfprp"})).flaky
    assert [(test.id, test.runs_spoiled, test.marks) for test in flaky] == [
        ("often", 3, "pfpfprp"),
        ("rare", 1, "prppppp"),
    ]


def test_the_present_mark_is_the_latest_run_s():
    found = health(story({"mended": "fp", "absent": "f-", "manual": "pu", "was_manual": "up"}))
    assert {test.id: test.now for test in found.tests if test.module == "shop"} == {
        "mended": "p",
        "absent": "-",
        "manual": "u",
        "was_manual": "p",
    }
    assert [check.id for check in found.pending] == ["manual"]


def test_an_edited_test_is_stale():
    history = fold([run_of(0, [result("a", "f", version="1"), result("b", version="1"), result("c")])])
    tests = history.health(history.streams[0], {"a": "2", "b": "1", "c": "2"}).tests
    assert [(test.now, test.stale) for test in tests] == [("n", True), ("p", False), ("p", False)]


def timed(factor, seed=0, noise=0.1, runs=24):
    """`factor(run, module, test)` scales a duration."""
    chance = random.Random(seed)
    return [
        run_of(
            day,
            [
                result(f"{module}.t{at}", duration=0.5 * factor(day, module, at) * chance.lognormvariate(0, noise))
                for module in ("cart", "search", "tax", "users")
                for at in range(8)
            ],
        )
        for day in range(runs)
    ]


def slower(runs):
    return [(found.test_id or found.module, found.since.commit) for found in health(fold(runs)).slower]


@pytest.mark.parametrize("seed", range(3))
def test_one_slow_test_is_not_also_a_slow_module(seed):
    runs = timed(lambda day, *test: 20 if test == ("tax", 3) and day >= 12 else 1, seed)
    assert slower(runs) == [("tax.t3", "c12")]


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_module_is_not_also_its_tests_even_on_an_uneven_machine(seed):
    runs = timed(lambda day, module, _: (2.5 if module == "search" and day >= 15 else 1) * (1, 1, 3)[day % 3], seed)
    assert slower(runs) == [("search", "c15")]


@pytest.mark.parametrize(
    "factor",
    [
        lambda day, module, at: 3 if day >= 12 else 1,
        lambda day, module, at: 9 if module == "tax" and day in (10, 22, 23) else 1,
        lambda day, module, at: 9 if module == "tax" and 8 <= day < 16 else 1,
        lambda day, module, at: 0.2 if module != "tax" and day >= 12 else 1,
        lambda day, module, at: 0.01 if module == "tax" and day >= 12 else 0.001,
    ],
    ids=["slow machine", "spikes", "over", "the others got faster", "too small to matter"],
)
def test_what_is_no_slowdown(factor):
    assert slower(timed(factor)) == []


def test_a_long_history_shows_a_step_through_heavy_noise():
    runs = timed(lambda day, *test: 3 if test == ("tax", 3) and day >= 15 else 1, noise=0.3, runs=30)
    assert slower(runs) == [("tax.t3", "c15")]


def test_noise_is_no_slowdown():
    assert [slower(timed(lambda *_: 1, seed, noise=0.5)) for seed in range(10)] == [[]] * 10


def test_new_tests_do_not_slow_a_module():
    runs = timed(lambda *_: 1)
    for run in runs[12:]:
        run.tests += [result(f"tax.new{at}", duration=2.0) for at in range(8)]
    assert slower(runs) == []


def test_tests_that_start_failing_after_a_slow_run_do_not_slow_their_module():
    runs = timed(lambda day, *_: 3 if day == 15 else 1)
    for run in runs[16:]:
        run.tests[:6] = [result(test.id, "f") for test in run.tests[:6]]
    assert slower(runs) == []
