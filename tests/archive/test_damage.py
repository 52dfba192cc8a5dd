"""Damage that is easy to miss, and paths that are not what the user meant."""

import pytest

from testledger.archive import MARKER
from tests.archive.samples import a_run, archive_of, failed, flip_a_bit, picture, write_results


@pytest.mark.parametrize("spoil", [flip_a_bit, lambda path: path.unlink()], ids=["altered", "deleted"])
def test_build_reports_a_table_damaged_after_it_was_cached(ledger, tmp_path, spoil):
    ledger("add", write_results(tmp_path / "old.json", ("a", "failed")))
    (table,) = tmp_path.glob("test-archive/runs/*/*.parquet")
    ledger("build", write_results(tmp_path / "new.json", ("a", "passed"), day=1))
    sound = table.read_bytes()
    spoil(table)
    assert all(table.name in ledger("build").said for _ in range(2))
    table.write_bytes(sound)
    assert "(2 runs" in ledger("build").said


def test_verify_sees_a_change_to_an_attachments_header(ledger, tmp_path):
    archive_of(tmp_path / "test-archive", a_run(failed("a", attachments=picture(b"\x89PNG"))))
    (packed,) = tmp_path.glob("test-archive/attachments/*/*")
    flip_a_bit(packed, at=5)
    assert packed.name in ledger("verify", expect=1).said


def test_a_lost_marker_is_damage_and_the_remedy_works(ledger, tmp_path):
    marker = archive_of(tmp_path / "test-archive", a_run(failed("a"))).path / MARKER
    marker.unlink()
    assert f"{MARKER} is missing" in ledger("verify", expect=1).said
    marker.write_text(ledger("runs", expect=2).said.partition("holding ")[2])
    ledger("verify")


def test_a_wrong_place_is_named(ledger, tmp_path):
    results = write_results(tmp_path / "results.json", ("a", "passed"))
    assert "is a file" in ledger("add", results, "--archive", results, expect=2).said
    ledger("add", results)
    assert "inside it" in ledger("sync", "test-archive/runs/copy", expect=2).said
    assert "new copy" in ledger("sync", "typo").said
    assert "new copy" not in ledger("sync", "typo").said
