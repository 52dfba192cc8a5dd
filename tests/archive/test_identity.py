"""Which results are the same run, a change to it, a part of it or another run."""

from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from testledger.api import maintenance
from testledger.model import Upload
from tests.archive.samples import (
    PLUM,
    PLUM_RULE,
    START,
    a_part,
    a_run,
    a_source,
    all_text,
    archive_of,
    by_id,
    drop,
    failed,
    files,
    latest,
    loaded,
    passed,
    settings_for,
    statuses,
)


def by_name(archive):
    return sorted(loaded(archive), key=lambda run: run.info.id)


@pytest.fixture
def in_any_order(tmp_path):
    """The statuses of each run after adding these, checked to be the same in every order and after tidying up."""

    def add_all(*runs):
        outcomes = []
        for at, order in enumerate(permutations(runs)):
            archive = archive_of(tmp_path / str(at), *order)
            outcomes.append(by_name(archive))
        maintenance.prune(keep=99, settings=settings_for(archive))
        assert {archive.add(run).outcome for run in runs} == {"duplicate"}
        assert all(outcome == by_name(archive) for outcome in outcomes)
        return statuses(archive)

    return add_all


@pytest.mark.parametrize("make", [a_run, a_source, a_part])
@pytest.mark.parametrize(
    ("durations", "days"), [((1.234, 0.5678, 12.39), 3), ((None,), 0.001)], ids=["exact durations", "just now"]
)
def test_a_copy_with_another_modification_time_is_a_duplicate(tmp_path, make, durations, days):
    tests = [passed(f"a{at}", duration=duration) for at, duration in enumerate(durations)]
    archive = archive_of(tmp_path, make(*tests, start_is_guessed=True))
    before = files(tmp_path)
    copy = make(*tests, start_is_guessed=True, day=days)
    added = archive.add(copy)
    assert (added.outcome, archive.holds(copy), files(tmp_path)) == ("duplicate", True, before)
    assert "already stored" in added.message


@pytest.mark.parametrize("days_apart", [1, 1 / 86400], ids=["nightly", "a second apart"])
@pytest.mark.parametrize("duration", [None, 0.1])
def test_results_without_times_that_fail_pass_and_fail_are_three_runs(tmp_path, days_apart, duration):
    runs = [
        a_run(result("a", duration=duration), start_is_guessed=True, day=at * days_apart)
        for at, result in enumerate((failed, passed, failed))
    ]
    archive = archive_of(tmp_path)
    ids = [archive.add(run).id for run in runs]
    assert statuses(archive) == [["a failed"], ["a passed"], ["a failed"]]
    assert [run.info.id for run in loaded(archive)] == ids
    assert {archive.add(run).outcome for run in runs} == {"duplicate"}
    drop(archive)
    assert {archive.add(run).outcome for run in runs} == {"pruned"}
    assert archive.add(a_run(failed("a", duration=duration), start_is_guessed=True, day=9)).outcome == "added"


def test_a_shard_without_times_that_fails_passes_and_fails_has_failed(tmp_path):
    parts = [
        a_part(result("a"), shard="1", start_is_guessed=True, day=at / 86400)
        for at, result in enumerate((failed, passed, failed))
    ]
    assert statuses(archive_of(tmp_path, *parts)) == [["a failed"]]


def test_the_same_results_on_another_night_are_another_run(tmp_path):
    nights = [a_run(passed("a", duration=None), start_is_guessed=True, day=day) for day in range(3)]
    assert len(loaded(archive_of(tmp_path, *nights))) == 3


def test_the_latest_run_attempts_by_start_then_build_then_arrival(tmp_path):
    archive = archive_of(tmp_path, a_run(passed("future"), day=36500))
    now = datetime.now(UTC)
    for name, build in (("ten", "10"), ("nine", "9"), ("ten again", "10")):
        archive.add(a_run(passed(name), started=now, build=build))
    assert [run.tests[0].name for run in loaded(archive)] == ["future", "nine", "ten", "ten again"]


def test_one_id_over_several_environments_gives_a_run_for_each(tmp_path):
    parts = [a_part(failed("a"), environment="linux"), a_part(passed("a"), environment="windows", day=1)]
    archive = archive_of(tmp_path, parts[0])
    added = archive.add(parts[1])
    linux, windows = archive.listing().runs
    assert statuses(archive) == [["a failed"], ["a passed"]]
    assert (linux.given_id, windows.given_id, windows.info.id) == ("build-7", "build-7", added.id)
    assert linux.info.id != windows.info.id
    archive.note_upload(linux, Upload(START))
    assert [len(run.uploads) for run in loaded(archive)] == [1, 0]
    drop(archive, keep=None, before=START + timedelta(hours=1))
    assert statuses(archive) == [["a passed"]]


def test_shards_are_counted_by_label_or_else_by_their_tests(tmp_path):
    labelled = [a_part(passed(name), shard=shard, attempt=1) for name, shard in ("a1", "b1", "c2")]
    unlabelled = [a_part(passed(name), job=job, attempt=1) for name, job in ("dx", "dy", "ex")]
    run = latest(archive_of(tmp_path, *labelled, *unlabelled))
    assert (run.parts, run.shards) == (6, 4)


@pytest.mark.parametrize("order", ["attempt", "job_id", "day"])
@pytest.mark.parametrize("extra", [(), (passed("new"),)], ids=["same tests", "more tests"])
def test_a_replaced_attempt_stays_as_evidence(tmp_path, order, extra):
    first = a_part(failed("a", trace="at a.py:3"), failed("b"), passed("c"), shard="1", **{order: 9})
    second = a_part(passed("a"), failed("b"), passed("c"), *extra, shard="1", **{order: 10})
    archive = archive_of(tmp_path, second, first)
    maintenance.prune(keep=9, settings=settings_for(archive))
    a, b, c = archive.load(latest(archive), "failures").tests[:3]
    assert (a.status, a.passed_on_rerun, a.flaky) == ("passed", True, False)
    assert [(attempt.status, attempt.message, attempt.trace) for attempt in a.attempts] == [
        ("failed", "a broke", "at a.py:3")
    ]
    assert (b.status, b.passed_on_rerun, len(b.attempts), c.attempts) == ("failed", False, 1, ())


def test_a_failure_at_another_commit_is_no_evidence_of_a_rerun(tmp_path):
    archive = archive_of(tmp_path, a_part(failed("a"), commit="bad"), a_part(passed("a"), commit="fix", day=1))
    assert loaded(archive)[0].tests == a_part(passed("a")).tests


@pytest.mark.parametrize("duration", [0.1, 0.2, 0.3, 0.4])
def test_among_look_alike_parts_the_failure_has_the_plain_id(tmp_path, duration):
    archive = archive_of(tmp_path, *(a_part(result("a", duration=duration), attempt=1) for result in (passed, failed)))
    assert {test.id: test.status for test in loaded(archive)[0].tests} == {
        "shop.cart::a": "failed",
        "shop.cart::a #2": "passed",
    }


@pytest.mark.parametrize("make", [a_run, a_source, a_part])
@pytest.mark.parametrize("rules", [((), (PLUM_RULE,)), ((PLUM_RULE,), ())], ids=["stricter", "looser"])
def test_other_masking_rules_make_no_new_run(tmp_path, make, rules):
    first, second = (make(passed("b"), failed(f"logs in as {PLUM}"), rules=each) for each in rules)
    archive = archive_of(tmp_path, first)
    assert archive.add(second).outcome == "duplicate"
    assert loaded(archive) == [first]
    drop(archive)
    assert [archive.add(run).outcome for run in (first, second)] == ["pruned", "pruned"]
    assert not loaded(archive)


def test_a_rule_that_masks_a_label_makes_no_new_run(tmp_path):
    archive = archive_of(tmp_path, a_run(passed("a"), branch=f"try/{PLUM}"))
    assert archive.add(a_run(passed("a"), branch=f"try/{PLUM}", rules=(PLUM_RULE,))).outcome == "duplicate"
    assert archive.add(a_run(passed("a"), branch=f"fix/{PLUM}", rules=(PLUM_RULE,))).outcome == "added"


@pytest.mark.parametrize("rules", [((), (PLUM_RULE,)), ((PLUM_RULE,), ())], ids=["stricter", "looser"])
def test_a_run_stays_pruned_whichever_way_its_label_is_masked(tmp_path, rules):
    first, second = (a_run(passed("a"), branch=f"try/{PLUM}", rules=each) for each in rules)
    archive = archive_of(tmp_path, first)
    assert archive.add(second).outcome == "duplicate"
    drop(archive)
    assert archive.add(second).outcome == "pruned"
    assert archive.add(a_run(passed("a"), branch=f"try/{PLUM}", rules=rules[1], day=1)).outcome == "added"


@pytest.mark.parametrize("guessed", [False, True])
def test_results_are_known_again_without_the_variables_of_their_ci_host(tmp_path, guessed):
    bare = a_run(passed("a"), start_is_guessed=guessed)
    archive = archive_of(tmp_path, a_run(passed("a"), start_is_guessed=guessed, commit="c1", build="1", job="test"))
    assert archive.add(bare).outcome == "duplicate"
    drop(archive)
    assert archive.add(bare).outcome == "pruned"
    for labels in ({"build": "2", "job": "test"}, {"commit": "c2", "day": 1}):
        assert archive.add(a_run(passed("a"), start_is_guessed=guessed, **labels)).outcome == "added"


@pytest.mark.parametrize(
    "other",
    [(passed("x"), failed("y")), (failed("a"), passed("b")), (passed("a"), failed(f"c {PLUM}"))],
    ids=["other names", "other failure", "masked names"],
)
def test_different_tests_under_one_digest_are_two_runs(tmp_path, other):
    runs = [a_run(passed("a"), failed("b")), a_run(*other, rules=(PLUM_RULE,))]
    assert runs[0].info.id == runs[1].info.id
    archive = archive_of(tmp_path / "a", runs[0])
    added = archive.add(runs[1])
    assert added.outcome == "added"
    assert archive.load(by_id(archive, added.id)).tests == runs[1].tests
    assert len({run.info.id for run in loaded(archive)}) == 2
    assert by_name(archive) == by_name(archive_of(tmp_path / "b", *runs[::-1]))


def test_twins_keep_their_own_notes_and_tombstones(tmp_path):
    archive = archive_of(tmp_path, a_run(passed("a")), a_run(passed("b")))
    archive.note_upload(latest(archive), Upload(START))
    assert [len(run.uploads) for run in loaded(archive)] == [0, 1]
    newest = latest(archive).info.id
    maintenance.prune(keep=1, settings=settings_for(archive))
    assert by_id(archive, newest).uploads
    assert archive.add(a_run(passed("c"))).outcome == "added"


@pytest.mark.parametrize("guessed", [False, True])
def test_a_constant_source_id_loses_nothing(tmp_path, guessed):
    archive = archive_of(tmp_path)
    runs = [a_source(passed("a", duration=day + 1.0), day=day, start_is_guessed=guessed) for day in range(3)]
    ids = [archive.add(run).id for run in runs]
    assert ids[0] == "flows-1"
    assert [run.info.id for run in loaded(archive)][1:] == ids[1:]
    assert [archive.load(by_id(archive, run.info.id)).tests for run in loaded(archive)] == [run.tests for run in runs]


def test_a_stored_run_that_was_exported_is_a_duplicate(tmp_path):
    run = a_run(passed("a"))
    assert archive_of(tmp_path, run).add(a_source(passed("a"), id=run.info.id)).outcome == "duplicate"


def test_a_finished_source_replaces_its_unfinished_states(in_any_order):
    early = a_source(passed("a"), crashed="Still running.")
    later = a_source(passed("a"), failed("b"), crashed="Still running.")
    assert in_any_order(early, later, a_source(passed("a"), passed("b"))) == [["a passed", "b passed"]]


def test_the_further_of_two_unfinished_states_is_the_run(in_any_order):
    states = [a_source(*tests, crashed="Still running.") for tests in ([passed("a")], [passed("a"), passed("b")])]
    assert in_any_order(*states) == [["a passed", "b passed"]]


def test_a_source_that_grew_is_the_same_run(in_any_order):
    assert in_any_order(a_source(failed("a")), a_source(failed("a"), passed("b"))) == [["a failed", "b passed"]]


def test_a_changed_source_keeps_its_failure(in_any_order):
    assert in_any_order(a_source(failed("a")), a_source(passed("a"))) == [["a failed"]]


def test_sources_that_contradict_each_other_both_stay(in_any_order):
    found = in_any_order(a_source(failed("a"), passed("b")), a_source(passed("a"), failed("b")))
    assert sorted(found) == [["a failed", "b passed"], ["a passed", "b failed"]]


def test_each_outcome_is_told(tmp_path):
    archive = archive_of(tmp_path, a_source(failed("a"), crashed="Still running."))
    finished = archive.add(a_source(passed("a")))
    assert finished == (
        "flows-1",
        "revised",
        "Updated run flows-1 (1 test). It no longer shows 1 failure stored before.",
    )
    assert "already stored in a fuller state" in archive.add(a_source(crashed="Still running.")).message
    noted = archive.add(a_source(passed("a"), uploads=(Upload(START, "report.html"),)))
    assert (noted.outcome, loaded(archive)[0].uploads) == ("duplicate", (Upload(START, "report.html"),))
    assert "upload was noted" in noted.message
    archive.add(a_part(passed("a"), job="test", attempt=1))
    twin = archive.add(a_part(failed("a"), job="test", attempt=1))
    assert twin.outcome == "part" and "--shard" in twin.message


def test_parts_merge_into_one_run(tmp_path):
    late = a_part(passed("a"), failed("b"), shard="10", duration=30.0, started=START + timedelta(seconds=20))
    early = a_part(passed("a"), shard="2", duration=40.0, commit="abc", crashed="Cut off.")
    (run,) = loaded(archive_of(tmp_path, late, early))
    assert [test.id for test in run.tests] == ["shop.cart::a", "shop.cart::a #2", "shop.cart::b"]
    assert (run.parts, run.crashed) == (2, "Cut off.")
    assert (run.info.started, run.info.duration, run.info.commit, run.info.shard) == (START, 50.0, "abc", None)


def test_one_jobs_stated_verdict_does_not_excuse_anothers_failure(tmp_path):
    excused = a_part(failed("a"), shard="1")
    excused.stated_verdict = "flaky"
    archive = archive_of(tmp_path, excused, a_part(passed("b"), shard="2"))
    assert loaded(archive)[0].stated_verdict == "flaky"
    archive.add(a_part(failed("c"), shard="3"))
    assert loaded(archive)[0].stated_verdict is None


PARTS = {
    "a later attempt of a shard, whatever its clock": (
        [a_part(failed("a"), shard="1", attempt=1, day=1), a_part(passed("a"), passed("b"), shard="1", attempt=2)],
        ["a passed", "b passed"],
    ),
    "not other tests under the same label": (
        [a_part(passed("a"), shard="1"), a_part(passed("b"), shard="1", day=1)],
        ["a passed", "b passed"],
    ),
    "not an attempt that left out the failing test": (
        [a_part(failed("a"), passed("b"), shard="1", attempt=1), a_part(passed("b"), shard="1", attempt=2)],
        ["a failed", "b passed", "b passed"],
    ),
    "the tests of a file that had failed to load": (
        [a_part(failed("(suite)", load_error=True), attempt=1), a_part(passed("a"), attempt=2)],
        ["a passed"],
    ),
    "a later start of a shard": ([a_part(failed("a"), shard="1"), a_part(passed("a"), shard="1", day=1)], ["a passed"]),
    "the same tests again": (
        [a_part(failed("a")), a_part(passed("b")), a_part(passed("a"), day=1)],
        ["a passed", "b passed"],
    ),
    "the same tests under a new rule": (
        [a_part(failed(PLUM), attempt=1), a_part(passed(PLUM), attempt=2, rules=(PLUM_RULE,))],
        ["[masked] passed"],
    ),
    "all the tests of a crashed part": (
        [a_part(failed("a"), crashed="Cut off."), a_part(passed("c")), a_part(passed("a"), passed("b"), day=1)],
        ["a passed", "b passed", "c passed"],
    ),
    "the whole of a cut-off file": (
        [a_part(passed("a"), crashed="Cut off.", start_is_guessed=True, day=9), a_part(passed("a"), passed("b"))],
        ["a passed", "b passed"],
    ),
    "not some of the tests": (
        [a_part(failed("a")), a_part(passed("a"), passed("b"), day=1)],
        ["a failed", "a passed", "b passed"],
    ),
    "not another job": (
        [a_part(failed("a"), shard="1", job="unit", attempt=1), a_part(passed("a"), shard="1", job="e2e", attempt=2)],
        ["a failed", "a passed"],
    ),
    "not another workflow": (
        [a_part(failed("a"), workflow="nightly"), a_part(passed("a"), workflow="push", day=1)],
        ["a failed", "a passed"],
    ),
    "not a matrix twin": (
        [a_part(failed("a"), shard="1", attempt=1), a_part(passed("a"), shard="1", attempt=1, day=1)],
        ["a failed", "a passed"],
    ),
    "not a twin on a host without attempts": (
        [a_part(failed("a"), job="shop", build="9"), a_part(passed("a"), job="shop", build="9", day=1)],
        ["a failed", "a passed"],
    ),
    "not a labelled twin there": (
        [
            a_part(failed("a"), job="shop", build="9", shard="1"),
            a_part(passed("a"), job="shop", build="9", shard="1", day=1),
        ],
        ["a failed", "a passed"],
    ),
    "a later build on such a host": (
        [a_part(failed("a"), job="shop", build="9", day=1), a_part(passed("a"), job="shop", build="10")],
        ["a passed"],
    ),
    "not one of two twins again": (
        [a_part(failed("a"), attempt=1), a_part(passed("a"), attempt=1), a_part(passed("a"), attempt=2)],
        ["a failed", "a passed", "a passed"],
    ),
    "both twins again": (
        [a_part(failed("a"), attempt=1), *(a_part(passed("a"), attempt=n, day=d) for n, d in ((1, 0), (2, 1), (2, 2)))],
        ["a passed", "a passed"],
    ),
}


@pytest.mark.parametrize(("parts", "expected"), PARTS.values(), ids=PARTS)
def test_what_replaces_a_part(in_any_order, parts, expected):
    assert in_any_order(*parts) == [expected]


@pytest.mark.parametrize(("attempts", "crashed"), [((None, None), "Killed."), ((1, 1), "Killed."), ((1, 2), None)])
def test_only_a_later_attempt_replaces_a_crash_without_results(tmp_path, attempts, crashed):
    parts = a_part(crashed="Killed.", attempt=attempts[0]), a_part(passed("a"), attempt=attempts[1], day=1)
    assert loaded(archive_of(tmp_path, *parts))[0].crashed == crashed


@pytest.mark.parametrize("first", [{}, {"start_is_guessed": True, "day": 5}], ids=["equal", "guessed"])
def test_where_starts_cannot_tell_the_shard_added_later_wins(tmp_path, first):
    attempts = [
        a_part(failed("a"), shard="1", **first),
        *(a_part(passed("a", duration=n), shard="1") for n in (4.0, 1.0, 3.0)),
    ]
    archive = archive_of(tmp_path, attempts[0])
    for attempt in attempts[1:]:
        assert archive.add(attempt).outcome == "revised"
        assert archive.add(attempts[0]).outcome == "duplicate"
        assert [test.duration for test in loaded(archive)[0].tests] == [attempt.tests[0].duration]


def test_modification_times_do_not_say_which_attempt_at_a_shard_is_later(tmp_path):
    attempts = a_part(passed("a"), start_is_guessed=True, day=1), a_part(failed("a"), start_is_guessed=True)
    assert statuses(archive_of(tmp_path, *attempts)) == [["a failed"]]


def test_a_new_revision_does_not_bring_back_what_remask_removed(tmp_path):
    test = failed("a", message=f"no account {PLUM} here")
    archive = archive_of(tmp_path, a_source(test, crashed="Still running."))
    maintenance.remask(settings=settings_for(archive, PLUM_RULE))
    assert archive.add(a_source(test, passed("b", output=f"saw {PLUM}"))).outcome == "revised"
    assert loaded(archive)[0].tests[1].output == "saw [masked]"
    assert PLUM not in all_text(tmp_path)
