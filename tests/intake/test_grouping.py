import os

import pytest

from testledger.errors import LedgerError
from tests.intake.making import NOON, names, native, one, runs, suite, write, zipped

NEXT_DAY = "2026-03-03T12:00:00"


def test_run_folders_at_any_depth_and_loose_files_are_separate_runs():
    write("2026/03/a/run.json", {"build": "1"})
    write("2026/03/a/unit/x.xml", suite("x"))
    write("2026/03/a/inner/run.json", {"build": "2"})
    write("2026/03/a/inner/y.xml", suite("y"))
    write("2026/died/run.json", {"build": "3"})
    write("2026/l1.xml", suite("l1"))
    write("l2.xml", suite("l2"))
    found = {run.info.build: (names(run), bool(run.crashed)) for run in runs(".")}
    assert found == {None: (["l1", "l2"], False), "1": (["x"], False), "2": (["y"], False), "3": ([], True)}
    assert names(one(".", grouping="one_run")) == ["l1", "l2", "x", "y"]
    with pytest.raises(LedgerError, match="--run-id is about one run"):
        runs(".", run_id="7")


@pytest.mark.parametrize("stated", [True, False])
def test_the_same_tests_hours_apart_need_a_choice(stated):
    write("r/1.xml", suite("a", "b", at=stated and NOON))
    write("r/2.xml", suite("a", "b!", at=stated and NEXT_DAY))
    if not stated:
        os.utime("r/1.xml", (1e9, 1e9))
    with pytest.raises(LedgerError, match=r"r/1.xml and r/2.xml.*--each.*--one-run"):
        runs("r")
    assert len(runs("r", grouping="each")) == 2
    assert len(one("r", grouping="one_run").tests) == 4


def test_shards_may_be_hours_apart_and_a_matrix_may_repeat_tests():
    write("shards/1.xml", suite("a", at=NOON))
    write("shards/2.xml", suite("b", at=NEXT_DAY))
    assert not one("shards").notices
    write("matrix/linux.xml", suite("a", at=NOON))
    write("matrix/mac.xml", suite("a!", at="2026-03-02T12:20:00"))
    run = one("matrix/mac.xml", "matrix/linux.xml")
    assert [test.status for test in run.tests] == ["passed", "failed"]
    assert "both were counted" in run.notices[0]


def test_each_makes_a_run_of_every_file_subfolder_and_zip():
    write("old/1/a.xml", suite("a"))
    write("old/1/sub/b.xml", suite("b"))
    write("old/2.xml", suite("c"))
    write("old/3.zip", zipped({"d.xml": suite("d"), "e.xml": suite("e")}))
    write("old/notes.txt", "hello")
    expected = [["a", "b"], ["c"], ["d", "e"]]
    for inputs in (["old"], ["old/*"], ["old/1", "old/2.xml", "old/3.zip"]):
        assert [names(run) for run in runs(*inputs, grouping="each")] == expected


def test_each_goes_deeper_where_a_subfolder_holds_many_runs():
    for build, at in (("1", NOON), ("2", NEXT_DAY)):
        write(f"old/march/{build}/a.xml", suite("a", at=at))
        write(f"old/march/{build}/b.xml", suite("b", at=at))
    assert [names(run) for run in runs("old", grouping="each")] == [["a", "b"], ["a", "b"]]


def test_merged_files_keep_a_source_id_only_if_there_is_one():
    write("1.json", native({"name": "a"}, id="nightly", started=f"{NOON}Z", duration=60, environment="uat"))
    write("2.json", native({"name": "b"}, id="nightly", started="2026-03-02T12:00:30Z", duration=60, environment="dev"))
    info = one(".").info
    assert (info.id, info.id_from, info.duration, info.environment) == ("nightly", "source", 90, None)
    write("3.json", native({"name": "c"}, id="other"))
    assert one(".").info.id_from == "content"


def test_under_each_namesakes_stay_together_only_as_one_run_in_two_formats():
    write("old/1.xml", suite("a"))
    write("old/1.tap", "TAP version 13\n1..1\nok 1 a\n")
    write("old/2.xml", suite("b"))
    write("old/2.json", native({"name": "c"}))
    assert sorted(names(run) for run in runs("old", grouping="each")) == [["a"], ["b"], ["c"]]
