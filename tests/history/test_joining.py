"""One thing that went wrong is one bug, and two things are two."""

import pytest

from testledger.history import judge_alone
from testledger.history.signature import function_of, signature_of
from testledger.model import Attempt, Status
from tests.history.stories import DEFAULTS, events, fold, result, run_of, story

WORDS = ("anchor", "bridge", "candle", "dragon", "engine", "forest")
STEADY = [result(f"steady.test_{at}") for at in range(20)]


def worded(module, broken, error="AssertionError: assert '{0}' == '{0}s'"):
    """Tests that each fail in words of their own."""
    failure = {"mark": "f"} if broken else {}
    return [result(f"{module}.test_{word}", **failure, message=error.format(word) * broken) for word in WORDS] + [
        result(f"{module}.test_sound")
    ]


def raising(module, broken, error, *frames):
    trace = "".join(f'  File "shop/{path}.py", line 4, in {function}\n' for path, function in frames)
    failure = {"mark": "f", "message": error, "trace": f"Traceback (most recent call last):\n{trace}{error}"}
    return [result(f"{module}.test_{at}", **(failure if broken else {})) for at in range(2)]


def nights(tests_of, length, **info):
    return [run_of(night, tests_of(night) + STEADY, **info) for night in range(length)]


def test_many_wordings_that_begin_together_are_one_bug_and_its_relapse_is_not_flakiness():
    history = fold(nights(lambda n: worded("text", n in (1, 4, 7)) + worded("style", n in (1, 4, 7)), 9))
    (bug,) = history.bugs
    assert (bug.kind, len(bug.tests), len(bug.causes), len(bug.events)) == ("feature_bug", 12, 6, 6)
    assert bug.title == "Tests fail in text and style, such as “test_anchor”"
    assert history.flaky == []


def test_a_shared_status_names_the_bug_and_joins_it_even_without_history():
    tests = worded("users", True, "{0}: expected 200, got 401") + worded("orders", True, "want 201 for {0} but got 401")
    (bug,) = judge_alone(run_of(0, tests), DEFAULTS).bugs
    assert (bug.title, len(bug.tests)) == ("Requests get status 401 in users and orders", 12)


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("Expected HTTP status 400 for bad input: expected 404 to equal 400", 404),
        ("Expected status code 400 or 422.: expected 500 to be one of [ 400, 422 ]", 500),
        ("assert 403 == 200", 403),
        ("StatusCode = 429, want 201", 429),
        ("expected 200, got status 401", 401),
        ("Request failed with status code 404", 404),
        ("expected no error, got: unauthorized", 401),
        ("expected status 401 but got 200", None),
        ("expected the response to have status 403", None),
        ("should be Unauthorized", None),
        ("assert 410 == 405", None),
        ("the total is 1,404, expected 200", None),
    ],
)
def test_the_status_of_a_failure_is_the_one_received_and_never_the_one_expected(message, status):
    assert signature_of(result("api.test_get", "f", message=message)).got_status == status


def test_a_title_names_the_group_that_all_the_tests_are_in():
    def tests(night):
        return [
            result(f"test_{word}", "pf"[night], message=f"assert '{word}' == ''" * night, **place(at))
            for at, word in enumerate(WORDS)
        ] + [result(f"sound_{at}", **place(at)) for at in range(2)]

    def place(at):
        return {"suite": f"{('Pay', 'Refund')[at % 2]} > bank.example", "file": f"test/{('pay', 'refund')[at % 2]}.js"}

    (bug,) = fold(nights(tests, 2)).bugs
    assert bug.title == "Tests fail in pay and refund (bank.example), such as “test_anchor”"


@pytest.mark.parametrize(("old", "new", "bugs"), [("paa--", "---aa", 1), ("paa--", "---gg", 2), ("paaaa", "---aa", 2)])
def test_a_failing_test_that_is_renamed_stays_in_its_bug(old, new, bugs):
    assert len(story({"cart.test_sum": old, "cart.test_grand_total": new}).bugs) == bugs


def denied(share):
    """Sixty tests, of which the first `share` get a 401 or stumble over its consequences."""
    wordings = (
        "expected 200, got 401",
        "GET /{0} returned 401",
        "cannot list {0}: unauthorized",
        "{0} must not be empty",
    )
    failures = [{"mark": "f", "message": wordings[at % 4].format(WORDS[at // 10])} for at in range(share)]
    return [result(f"{WORDS[at // 10]}.test_{at}", **(failures[at] if at < share else {})) for at in range(60)]


@pytest.mark.parametrize("shares", [(0, 60, 0, 60, 60), (60, 60, 0, 60), (0, 60, 0, 12, 0, 30), (0, 20, 60, 35, 60)])
def test_a_service_that_turns_its_tests_away_again_and_again_has_one_bug(shares):
    history = fold(nights(lambda night: denied(shares[night]), len(shares)))
    assert ([bug.title[:23] for bug in history.bugs], history.flaky) == (["Requests get status 401"], [])


def test_an_outage_that_retries_once_outlasted_is_one_bug_when_they_do_not():
    def tests(night):
        struck = [result(f"{word}.test_{at}", "prpap"[night]) for word in WORDS for at in range(2)]
        for test in struck:
            test.attempts = tuple(Attempt(Status.FAILED, 1, "assert False") for _ in test.attempts)
        return struck + [result(f"{word}.test_sound") for word in WORDS]

    history = fold(nights(tests, 5))
    assert (history.runs[3].verdict, [len(bug.tests) for bug in history.bugs]) == ("feature_bug", [12])


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("test_rate[a (b)]", "test_rate"),
        ("rounds the total [EUR]", "rounds the total"),
        ("adds (1, 2) in place", "adds … in place"),
        ("TestRate/eur_(net)_only", "TestRate"),
    ],
)
def test_the_cases_of_a_test_share_its_name_without_their_values(name, function):
    assert function_of(name) == function


def matrix(marks, builds=9):
    """`marks` has, for a test and an environment, the builds in which it fails."""
    return fold(
        run_of(
            build,
            [result(name, "a" if build in marks.get((name, place), ()) else "p") for name in "xy"] + STEADY,
            id=f"{build}-{place}",
            environment=place,
        )
        for build in range(builds)
        for place in ("linux", "mac", "windows")
    )


def test_a_test_that_fails_now_in_one_environment_and_now_in_another_is_flaky():
    history = matrix({("x", "linux"): [1], ("x", "mac"): [4], ("x", "windows"): [7], ("y", "linux"): [4]})
    assert [test.id for test in history.flaky] == ["x"]


@pytest.mark.parametrize(
    "marks",
    [
        {("x", "linux"): [1], ("x", "mac"): [4]},
        {("x", "linux"): [1, 2], ("x", "mac"): [4, 5], ("x", "windows"): [7]},
        {("x", place): [1, 4, 7] for place in ("linux", "mac")},
        {(name, place): [build] for name in "xy" for place, build in (("linux", 1), ("mac", 4), ("windows", 7))},
    ],
)
def test_regressions_in_one_environment_or_another_are_not_flaky(marks):
    assert matrix(marks).flaky == []


def test_one_test_that_three_regressions_break_in_turn_is_not_flaky():
    errors = {1: "KeyError: 'vat'", 3: "TypeError: no sender", 5: "ValueError: no rate"}
    history = fold(nights(lambda n: raising("tax", n in errors, errors.get(n), ("tax", "total"))[:1], 7))
    assert ([bug.kind for bug in history.bugs], history.flaky) == (["feature_bug"] * 3, [])


def test_without_history_only_the_cases_of_one_test_are_joined():
    cases = [result(f"tax.test_rate[{word}]", "f", message=f"the {word} levy is missing") for word in WORDS]
    bugs = judge_alone(run_of(0, [*cases, result("cart.test_total", "g")]), DEFAULTS).bugs
    assert [(bug.title, len(bug.tests)) for bug in bugs] == [
        ("test_rate fails in several cases", 6),
        ("KeyError: 'currency'", 1),
    ]


def test_failures_from_the_first_run_that_recover_together_were_one_bug_under_all_their_links():
    red = nights(lambda _: worded("text", True), 1)
    ids = [bug.id for bug in fold(red).bugs]
    history = fold([*red, run_of(1, worded("text", False) + STEADY)])
    assert (len(ids), len(history.bugs)) == (6, 1)
    assert {history.bug(bug_id).id for bug_id in ids} == {history.bugs[0].id}


@pytest.mark.parametrize(
    ("mail_frames", "bugs"),
    [([("mail/send", "send")], 2), ([("tax/rates", "rate"), ("mail/send", "send")], 1)],
    ids=["different code", "one calls the other"],
)
def test_different_exceptions_are_two_bugs_if_their_code_is_apart(mail_frames, bugs):
    def tests(night):
        tax = raising("tax", night > 0, "KeyError: 'vat'", ("tax/rates", "rate"))
        return tax + raising("mail", night > 0, "TypeError: no sender", *mail_frames) + worded("tax", night > 0)

    found = fold(nights(tests, 2)).bugs
    assert len(found) == bugs
    assert len(found[0].tests) == (8 if bugs == 2 else 10)


def test_recovery_at_different_times_splits_a_bug_and_the_open_part_keeps_its_link():
    runs = nights(lambda n: worded("text", n in (1, 2)) + worded("tax", n >= 1, "{0} levy is {0}"), 4)
    (joined,) = fold(runs[:3]).bugs
    history = fold(runs)
    assert {bug.modules[0]: events(bug) for bug in history.bugs} == {
        "text": [("open", "c1"), ("fixed", "c3")],
        "tax": [("open", "c1")],
    }
    assert history.bug(joined.id).modules == ["tax"]
    outcome = list(history.outcomes_of(history.number_of("text.test_anchor")))[1]
    assert history.bug(outcome.bug_id).modules == ["text"]


def test_a_bug_that_is_fixed_in_steps_stays_one_and_counts_what_fails_now():
    (bug,) = story({"cart.a": "pgpp", "cart.b": "pgpp", "tax.c": "pggg"}).bugs
    assert (bug.tests, bug.modules, bug.recovered) == (["tax.c"], ["tax"], ["cart.a", "cart.b"])


@pytest.mark.parametrize("message", ["AssertionError: Lists differ: [1] != [2]", "Failed: DID NOT RAISE ValueError"])
def test_a_common_assertion_at_two_commits_is_two_bugs(message):
    def tests(night):
        return [result(f"cart.test_{at}", "pf"[night > at], message=message * (night > at)) for at in range(2)]

    assert sorted(bug.first_bad.commit for bug in fold(nights(tests, 3)).bugs) == ["c1", "c2"]


def test_a_later_failure_with_a_telling_cause_joins_the_bug_and_keeps_its_own_range():
    history = story({"cart.a": "pggg", "tax.b": "pppg"})
    (bug,) = history.bugs
    (cause,) = history.runs[-1].causes
    assert (bug.last_good.commit, cause.first_bad.commit) == ("c0", "c1")
    assert {test: (onset.last_good.commit, onset.first_bad.commit) for test, onset in cause.later_onsets.items()} == {
        "tax.b": ("c2", "c3")
    }


def test_a_regression_on_top_of_another_leaves_the_first_open():
    history = story({"cart.a": "pffggfp", "tax.b": "pppggpp"})
    assert [events(bug) for bug in history.bugs] == [
        [("open", "c3"), ("fixed", "c5")],
        [("open", "c1"), ("fixed", "c6")],
    ]


def test_assertions_that_begin_and_end_with_an_outage_were_part_of_it():
    (bug,) = story({"cart.a": "ppep", "cart.b": "ppep", "tax.c": "ppap"}).bugs
    assert (bug.kind, len(bug.tests)) == ("environment_error", 3)


def test_an_outage_beside_a_regression_is_counted_apart():
    history = story({"cart.a": "pe", "cart.b": "pe", "tax.c": "pg"})
    assert sorted(bug.kind for bug in history.bugs) == ["environment_error", "feature_bug"]
    modules = history.runs[-1].modules
    assert (modules["cart"].environment_errors, modules["tax"].environment_errors) == (2, 0)


def test_many_tests_that_fail_and_pass_on_one_commit_had_an_outage():
    history = fold(nights(lambda n: worded("text", n == 1), 3, commit="abcdef0"))
    assert ([bug.kind for bug in history.bugs], history.flaky) == (["environment_error"], [])


def test_every_environment_narrows_the_commit_range():
    rows = {"linux": "p--f", "macos": "ppp-f", "bsd": "ppppp"}
    runs = [
        run_of(night, [result("cart.a", row[night].replace("f", "a")), *STEADY], id=f"{name}-{night}", environment=name)
        for night in range(5)
        for name, row in rows.items()
        if row[night : night + 1] not in ("", "-")
    ]
    (bug,) = fold(runs).bugs
    assert (bug.last_good.commit, bug.first_bad.commit) == ("c2", "c3")
    assert [stream.environment for stream in bug.streams] == ["linux", "macos"]
    assert [stream.environment for stream in bug.passing_streams] == ["bsd"]


def test_a_job_that_is_stored_late_does_not_break_the_link_that_an_earlier_one_gave():
    def job(night, name, module):
        return run_of(night, worded(module, night > 0) + STEADY, id=f"{name}-{night}", environment=name)

    green, first, second = [job(0, "a", "text"), job(0, "b", "tax")], job(1, "a", "text"), job(1, "b", "tax")
    (early,) = fold([*green, second]).bugs
    history = fold([*green, first, second])
    assert [history.bug(early.id)] == history.bugs


def test_the_bug_of_a_stream_that_stopped_is_gone_and_returns_with_the_stream():
    unit = nights(lambda _: [], 14, kind="unit")
    e2e = [run_of(night + 0.1, [result("flow.a", mark)], kind="e2e") for night, mark in ((0, "p"), (1, "g"), (14, "g"))]
    history = fold(sorted([*unit, *e2e[:2]], key=lambda run: run.info.started))
    assert (history.bugs[0].state, history.is_stopped(history.bugs[0].stream)) == ("gone", True)
    (bug,) = fold(sorted([*unit, *e2e], key=lambda run: run.info.started)).bugs
    assert (bug.state, bug.first_bad.commit) == ("reopened", "c1.1")


def test_thousands_of_unrelated_causes_are_a_few_bugs():
    letters = str.maketrans("0123456789", "ghjkmnpqrs")
    tests = [result(f"m.test_{at}", "f", message=f"no such {str(at).translate(letters)} thing") for at in range(3000)]
    bugs = fold([run_of(0, tests)]).bugs
    assert (len(bugs), sum(len(bug.tests) for bug in bugs)) == (25, 3000)


def test_tests_that_only_repeat_a_failed_set_up_take_its_cause():
    wrapped = "java.lang.IllegalStateException: Failed to load ApplicationContext for [Config@1a2b]"
    first = result("a.loads", "f", message=wrapped, trace=f"{wrapped}\nCaused by: com.shop.NoBeanException: no rates")
    repeat = "java.lang.IllegalStateException: ApplicationContext failure threshold (1) exceeded: skipping {}"
    repeats = [result(f"{word}.loads", "f", message=repeat.format(word)) for word in WORDS]
    (cause,) = judge_alone(run_of(0, [*repeats, first]), DEFAULTS).causes
    assert (cause.title, len(cause.tests)) == ("NoBeanException: no rates", 7)


def test_a_title_quotes_the_lines_of_a_diff_that_differ():
    diff = '- Expected  - 1\n+ Received  + 1\n\n  Object {\n    "a": 1,\n-   "b": 2,\n+   "b": 3,\n  }'
    failure = result("a", "f", message=f"expect(received).toEqual(expected)\n\n{diff}")
    (cause,) = judge_alone(run_of(0, [failure]), DEFAULTS).causes
    assert cause.title.startswith('expect(received).toEqual(expected) - "b": 2, + "b": 3')


def test_the_reason_after_carets_is_the_message():
    trace = "HTTP connection\n  --> a.hurl:1:5\n   |\n 1 | GET db\n   |     ^^ (6) no such host"
    assert judge_alone(run_of(0, [result("a", "f", message="", trace=trace)]), DEFAULTS).verdict == "environment_error"
