import json
import re
from io import BytesIO

import pytest

import testledger
from tests.builders import MARKUP, add_runs, failed, parse, passed, text_of, write_job

LISTS = ("newly_failing", "still_failing", "fixed", "unchecked", "added", "removed", "slower")
STEADY = [passed(f"steady_{number}") for number in range(10)]


def compared(before="1", after="2", format="json", **options):
    add_runs()
    testledger.compare(before, after, format=format, output=(document := BytesIO()), **options)
    return json.loads(document.getvalue()) if format == "json" else document.getvalue().decode()


def names(changes):
    return {key: [test["name"] for test in changes[key]] for key in LISTS if changes[key]}


def test_each_kind_of_change_is_listed_and_only_a_pass_is_a_fix(here):
    before = [passed("breaks"), *map(failed, ("stays", "heals", "skips", "goes")), passed("slows")]
    after = [failed("breaks"), failed("stays"), passed("heals"), passed("skips", status="skipped")]
    write_job(here, 1, [*before, *STEADY])
    write_job(here, 2, [*after, passed("slows", duration=3), passed("arrives"), *STEADY])
    assert names(compared()) == {
        "newly_failing": ["breaks"],
        "still_failing": ["stays"],
        "fixed": ["heals"],
        "unchecked": ["skips", "goes"],
        "added": ["arrives"],
        "removed": ["goes"],
        "slower": ["slows"],
    }
    assert names(compared("2", "2")) == {"still_failing": ["breaks", "stays"]}


def test_a_failure_in_one_more_environment_is_new_there(here):
    for build, on_arm in ((1, passed), (2, failed)):
        write_job(here, build, [failed("a"), *STEADY], "x86")
        write_job(here, build, [on_arm("a"), *STEADY], "arm")
    changes = compared()
    assert names(changes) == {"newly_failing": ["a"]}
    assert changes["newly_failing"][0]["environments"] == ["arm"]
    assert names(compared("2", "1")) == {"still_failing": ["a"]}
    assert names(compared(labels=testledger.Labels(environment="x86"))) == {"still_failing": ["a"]}


def test_an_environment_that_did_not_run_fixes_and_removes_nothing(here):
    write_job(here, 1, [failed("a"), passed("arm_only"), *STEADY], "arm")
    for build in (1, 2):
        write_job(here, build, [passed("a"), *STEADY], "x86")
    changes = compared()
    assert names(changes) == {"unchecked": ["a"]}
    assert changes["warnings"] == ["#2 has no run of arm, which #1 has."]


def test_two_jobs_of_one_build_are_compared_with_each_other(here):
    write_job(here, 1, [failed("a"), passed("b"), *STEADY], "x86")
    write_job(here, 1, [passed("a"), failed("b"), *STEADY], "arm")
    changes = compared("1-x86", "1-arm")
    assert names(changes) == {"newly_failing": ["b"], "fixed": ["a"]}
    assert (changes["before"]["label"], changes["after"]["label"]) == ("#1 (x86)", "#1 (arm)")


def test_a_moved_test_is_still_itself(here):
    for build, suite in ((1, "tests.test_tax"), (2, "tests.billing.test_tax")):
        write_job(here, build, [failed("vat", suite=suite), passed("rate", suite=suite), *STEADY])
    assert names(compared()) == {"still_failing": ["vat"]}


@pytest.mark.parametrize("format", ["md", "html"])
def test_a_crashed_side_is_said_plainly_and_results_stay_text(here, format):
    write_job(here, 1, [failed("a"), *STEADY])
    write_job(here, 2, [failed(MARKUP, MARKUP)], crashed="Out of memory")
    document = compared(format=format)
    assert "The run crashed: Out of memory" in document
    assert "1 failed before and not checked now" in document
    assert "removed" not in document
    if format == "html":
        assert MARKUP in text_of(document)
        assert not parse(document).xpath("//script | //img")
    else:
        assert "<img" in document
        assert "<img" not in re.sub("`.*?`", "", document)


def test_long_lists_say_what_they_leave_out(here):
    for build, result in ((1, passed), (2, failed)):
        write_job(here, build, [result(f"test_{number}") for number in range(300)])
    assert "and 100 more" in compared(format="md")
    assert len(compared()["newly_failing"]) == 300


def test_the_command_takes_tags_and_names_the_side_that_it_cannot_find(cli, sample, tmp_path):
    archive = ("--archive", sample / "test-archive")
    assert "2 newly failing, 5 fixed" in cli("compare", "v1.3.0", "v1.4.0", *archive).stdout
    cli("compare", "v1.3.0", "v1.4.0", "-o", "changes.html", *archive)
    assert "only on webkit" in text_of(tmp_path / "changes.html")
    assert "Cannot compare v9." in cli("compare", "v1.3.0", "v9", *archive, expect=2).stderr


def test_runs_are_filtered_in_the_terminal_and_by_the_api(cli, sample):
    archive = ("--archive", sample / "test-archive")
    heading, *rows = cli("runs", "--environment", "webkit", "--verdict", "feature_bug", *archive).stdout.splitlines()
    assert [row[heading.index("COMMIT") :].split()[:2] for row in rows] == [
        ["f1cbd2f", "browser"],
        ["e158326", "browser"],
    ]
    assert "matches" in cli("runs", "--kind", "none", *archive).stdout
    settings = testledger.load_settings(archive=archive[1])
    side = testledger.runs(labels=testledger.Labels(kind="unit", branch="origin/feature/gift-cards"), settings=settings)
    assert [run.verdict for run in side] == ["passed", "feature_bug", "feature_bug"]
    with pytest.raises(testledger.LedgerError, match="no verdict"):
        testledger.runs(verdict="green", settings=settings)
