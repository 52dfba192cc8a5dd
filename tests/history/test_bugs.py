import pytest

from tests.history.stories import events, fold, health, result, run_of, runs_of, story, verdicts


def module(row, tests=6):
    return {f"checkout.test_{index}": row for index in range(tests)}


def test_a_regression_its_fix_and_its_relapse_are_one_bug():
    history = story({"cart.a": "ppfffppff", "tax.b": "pppffpppf"})
    (bug,) = history.bugs
    assert events(bug) == [("open", "c2"), ("fixed", "c5"), ("reopened", "c7")]
    assert (bug.last_good.commit, bug.first_bad.commit, bug.first_seen.commit) == ("c6", "c7", "c2")
    assert (bug.tests, bug.modules, bug.seen_in) == (["cart.a", "tax.b"], ["cart", "tax"], 5)
    assert {each.id for run in history.runs for each in run.bugs} == {bug.id}


def test_time_to_fix():
    assert story({"a": "pfffp"}).bugs[0].seconds_to_fix == 3 * 86400


def test_changes():
    last = story({"new_bad": "ppf", "old_bad": "pff", "mended": "ffp", "added": "--p", "removed": "ff-"}).runs[-1]
    changes = last.changes
    assert (changes.newly_failing, changes.fixed) == (["new_bad"], ["mended"])
    assert {test: since.commit for test, since in changes.still_failing.items()} == {"old_bad": "c1"}
    assert (changes.new.ids, changes.missing.ids) == (["added"], ["removed"])
    assert last.recent == {"new_bad": "ppf", "old_bad": "pff", "mended": "ffp"}


@pytest.mark.parametrize(
    ("marks", "state"),
    [
        ({"a": "pf----"}, "open"),
        ({"a": "pf-----"}, "gone"),
        ({"a": "pfssssssss"}, "open"),
        ({"a": "pfeeeeeeee"}, "open"),
        ({"a": "pfg"}, "open"),
        ({"a": "pf" + "g" * 29}, "open"),
        ({"a": "pf" + "g" * 30}, "gone"),
        ({"a": "pfp", "b": "pf-"}, "open"),
        ({"a": "pfppppp", "b": "pf-----"}, "fixed"),
        ({"a": "pfp", "b": "pfg"}, "fixed"),
    ],
)
def test_only_a_pass_fixes(marks, state):
    assert story(marks).bugs[-1].state == state


@pytest.mark.parametrize(
    ("marks", "reason"),
    [
        ({"a": "f"}, "There is too little history to say when this began or whether it is flaky."),
        ({"a": "-f"}, "The test had not passed before."),
        ({"a": "sf"}, "The test had not passed before."),
        ({"a": "ff"}, "The test failed twice in a row."),
        ({"a": "pspf", "b": "-ppf"}, "All 2 tests passed twice in a row, then failed."),
        ({"a": "pff", "b": "pff", "c": "ppf"}, "2 of 3 tests passed once, then failed twice in a row."),
        ({"a": "p" * 40 + "f"}, "The test passed at least 30 times in a row, then failed."),
        ({"a": "p" + "f" * 40}, "The test passed once, then failed 40 times in a row."),
    ],
)
def test_an_ordinary_failure_gives_the_record_of_its_tests(marks, reason):
    assert story(marks).runs[-1].causes[0].reason == reason


def test_the_last_good_commit_is_one_where_the_test_passed():
    bug = story({"a": "ppsef"}).bugs[0]
    assert (bug.kind, bug.last_good.commit, bug.first_bad.commit) == ("feature_bug", "c1", "c4")
    assert story({"a": "-f"}).bugs[0].last_good is None


def test_an_outage_does_not_restart_a_bug_and_ends_though_its_tests_fail_on():
    outage, bug = story({"a": "pfef"}).bugs
    assert (events(bug), events(outage)) == ([("open", "c1")], [("open", "c2"), ("fixed", "c3")])


@pytest.mark.parametrize("cut", ["partial", "crashed"])
def test_partial_and_crashed_runs_fix_nothing(cut):
    runs = runs_of({"a": "pfpf"})
    if cut == "partial":
        del runs[2].tests[3:]
    else:
        runs[2].crashed = "Killed."
    history = fold(runs)
    assert [run.partial for run in history.runs] == [False, False, cut == "partial", False]
    assert history.runs[2].changes.fixed == []
    assert history.runs[3].changes.still_failing["a"].commit == "c1"
    assert history.runs[3].changes.new.count == 0
    assert events(history.bugs[0]) == [("open", "c1")]


def test_removing_tests_from_a_suite_with_many_failures_is_no_stop():
    tests = [result(f"t{at}", "pf"[at % 2]) for at in range(100)]
    assert [run.partial for run in fold([run_of(0, tests), run_of(1, tests[:90])]).runs] == [False, False]


def test_a_new_test_that_fails_last_is_no_stop_though_another_was_removed():
    tests = [result(f"t{at}") for at in range(100)]
    assert not fold([run_of(0, tests), run_of(1, [*tests[1:], result("new", "f")])]).runs[-1].partial


def test_a_suite_that_stays_small_has_shrunk():
    runs = [run_of(day, [result(f"t{at}") for at in range(40 if day < 3 else 10)]) for day in range(10)]
    assert [run.partial for run in fold(runs).runs] == [False] * 3 + [True] * 5 + [False] * 2


def test_a_module_down_for_one_run_is_one_environment_error():
    history = story(module("pptpp"))
    (bug,) = history.bugs
    assert (verdicts(history), bug.kind, len(bug.tests)) == ("..E..", "environment_error", 6)


def test_a_module_that_stays_down_is_one_feature_bug():
    history = story(module("ppttt"))
    (bug,) = history.bugs
    assert (verdicts(history), bug.kind, bug.first_bad.commit) == ("..EBB", "feature_bug", "c2")


def test_timeouts_across_modules_are_one_outage_until_they_last():
    marks = {f"{name}.{test}": row for name in "abcde" for test, row in (("slow", "ptpptt"), ("fine", "pppppp"))}
    history = story(marks)
    assert (verdicts(history), len(history.bugs)) == (".E..EB", 1)


def test_a_module_that_a_commit_plainly_broke_is_a_feature_bug_at_once():
    assert verdicts(story(module("ppff"))) == "..BB"
    assert story(module("ppgp")).bugs[0].kind == "feature_bug"
    assert verdicts(story(module("ppff"), commits="abbb")) == "..EB"


def test_a_module_that_is_back_in_the_next_run_was_an_outage_and_is_not_flaky():
    history = story(module("pfppfppfp"))
    assert ([bug.kind for bug in history.bugs], health(history).flaky) == (["environment_error"], [])


def test_a_side_branch_takes_its_baseline_from_main_at_that_time_and_changes_nothing():
    main = runs_of({"old": "pffp", "mine": "pppp"})
    side = [
        run_of(number, [result("old", "f"), result("mine", "g"), *main[0].tests[2:]], branch="topic", environment="pr")
        for number in (1.3, 1.6)
    ]
    history = fold([*main[:2], *side, *main[2:]])
    first, second = history.runs[2:4]
    assert (first.changes.baseline.id, first.previous, second.previous) == ("run-1", None, first.ref)
    assert (second.changes.newly_failing, list(second.changes.still_failing)) == (["mine"], ["old"])
    assert {cause.tests[0]: cause.first_bad.id for cause in second.causes} == {"old": "run-1", "mine": "run-1.3"}
    alone = fold(main)
    assert (history.bugs, health(history)) == (alone.bugs, health(alone))
    assert history.health(first.stream).window == [first, second]


def test_a_pull_request_from_a_branch_named_main_is_a_side_branch():
    history = fold(
        [run_of(0, [result("a")]), run_of(1, [result("a", "f")], pull_request="7"), run_of(2, [], branch=None)]
    )
    assert ([run.tracked for run in history.runs], history.bugs) == ([True, False, True], [])


def test_names_that_change_in_every_run_are_not_listed_for_long():
    history = fold(run_of(day, [result(f"t{day}_{at}", "fp"[at > 0]) for at in range(10)]) for day in range(40))
    assert len(health(history).tests) == 50


def test_a_file_that_did_not_load_is_fixed_when_its_tests_pass_again():
    tests = [result(f"cart.test_{index}", suite="tests.cart.test_it.TestCart") for index in range(6)]
    unloaded = [result("cart.x", "f", load_error=True)]
    without_the_file = [result(f"tax.test_{index}") for index in range(6)]
    runs = [run_of(number, each) for number, each in enumerate([tests, unloaded, without_the_file, tests])]
    (bug,) = fold(runs).bugs
    assert events(bug) == [("open", "c1"), ("fixed", "c3")]
    assert bug.last_good.commit == "c0"


def test_a_doctest_is_titled_by_its_failing_example():
    message = (
        "287 Splits it.\n288 \n289     >>> split([])\n290     []\n291     >>> split([1])\nExpected:\n    [1]\nGot:"
    )
    (bug,) = fold([run_of(0, [result("cart.split", "f", message=message)])]).bugs
    assert bug.title == "Doctest: split([1])"
