"""The format is a promise. tests/fixtures/archive/v1 was written by the first release and is never regenerated.

It holds superseded revisions and parts, both kinds of tombstone, twins, a note, an attachment and a half-written run.
`added.json` has the runs that went in and `loaded.json` those that must come out.
"""

import re
import shutil
from collections import defaultdict
from hashlib import sha256
from pathlib import Path

import duckdb
import msgspec
import pytest
from arro3.io import read_parquet

from testledger.api import maintenance
from testledger.archive import MARKER, Archive
from testledger.model import Attempt, Run, Status
from testledger.model.run import attachments_of
from tests.archive.samples import a_part, a_run, archive_of, failed, files, loaded, passed, settings_for, statuses

FROZEN = Path(__file__).parents[1] / "fixtures/archive/v1"
DOCS = (Path(__file__).parents[2] / "docs/archive-format.md").read_text(encoding="utf-8")


@pytest.fixture
def frozen(tmp_path):
    return Archive(shutil.copytree(FROZEN / "archive", tmp_path / "test-archive"))


def runs_in(name):
    return msgspec.json.decode((FROZEN / name).read_bytes(), type=list[Run])


def as_read_today():
    """A replaced attempt is now evidence, and among look-alike parts the failure has the plain id."""
    runs = runs_in("loaded.json")
    tests = {test.id.removeprefix("shop.cart::"): test for test in runs[3].tests}
    tests["one"].attempts, tests["one"].passed_on_rerun = (Attempt(Status.FAILED, 0.25, "one broke"),), True
    tests["twin"].id, tests["twin #2"].id = tests["twin #2"].id, tests["twin"].id
    return runs


def test_the_frozen_archive_opens_whole(frozen, ledger):
    assert loaded(frozen) == as_read_today()
    (image,) = {attachment.digest for run in loaded(frozen) for attachment in attachments_of(run)} - {""}
    assert sha256(frozen.attachment(image)).hexdigest() == image
    assert "is valid: 7 runs" in ledger("verify").said


def test_the_frozen_archive_still_knows_what_was_added_to_it(frozen):
    before = files(frozen.path)
    assert {frozen.add(run).outcome for run in runs_in("added.json")} == {"duplicate", "pruned"}
    assert files(frozen.path) == before


def test_tidying_the_frozen_archive_changes_no_run(frozen):
    assert maintenance.prune(keep=99, settings=settings_for(frozen)).freed
    assert loaded(frozen) == as_read_today()


@pytest.mark.parametrize("state", ["as frozen", "tidied", "one run"])
def test_the_documented_query_sees_what_we_see(frozen, monkeypatch, tmp_path, state):
    if state == "tidied":
        maintenance.prune(keep=99, settings=settings_for(frozen))
    elif state == "one run":
        shutil.rmtree(frozen.path)
        archive_of(frozen.path, a_run(passed("a")))
    monkeypatch.chdir(tmp_path)
    view, example, _ = re.findall(r"(?s)```sql\n(.*?)```", DOCS)
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute(view)
    runs = defaultdict(list)
    for run, name, status in database.sql("SELECT run, name, status FROM results").fetchall():
        runs[run].append(f"{name} {status}")
    assert sorted(map(sorted, runs.values())) == sorted(filter(None, statuses(frozen)))
    failures = sum(test.status == "failed" for run in loaded(frozen) for test in run.tests)
    assert sum(row[2] for row in database.sql(example).fetchall()) == failures


def test_the_docs_name_every_column_and_field(tmp_path):
    archive_of(tmp_path, a_run(passed("a")))
    (table,) = tmp_path.glob("runs/*/*.parquet")
    stored = [*read_parquet(table).schema.names, *msgspec.json.decode(table.with_suffix(".json").read_bytes())]
    first_cells = " ".join(re.findall(r"(?m)^\|(.*?)\|", DOCS))
    assert [name for name in stored if f"`{name}`" not in first_cells] == []


def test_reading_leaves_format_1_alone_and_adding_marks_it_as_format_2(frozen):
    before = files(frozen.path)
    loaded(frozen)
    assert files(frozen.path) == before
    frozen.add(a_run(passed("new"), day=99))
    after = files(frozen.path)
    assert [name for name in before if after[name] != before[name]] == [MARKER]
    assert after[MARKER] == b'{"format":"testledger-archive","version":2}'
    assert loaded(frozen)[:-1] == as_read_today()


def test_new_results_under_an_id_that_format_1_pruned_are_stored(frozen):
    pruned = next(
        run for run in runs_in("added.json") if run.info.id_from == "flag" and frozen.add(run).outcome == "pruned"
    )
    new = a_part(failed("new"), id=pruned.info.id, day=99)
    assert [frozen.add(new).outcome for _ in range(2)] == ["added", "duplicate"]
    maintenance.prune(keep=99, settings=settings_for(frozen))
    assert statuses(frozen)[-1] == ["new failed"]


@pytest.mark.parametrize(("version", "expected"), [(1, [True, True, False, False]), (2, [False] * 4)])
def test_only_format_1_tells_a_load_error_by_its_name(tmp_path, monkeypatch, version, expected):
    with monkeypatch.context() as patched:
        patched.setattr("testledger.archive.layout.VERSION", version)
        archive_of(tmp_path, a_run(failed("(suite)"), failed("shop.cart"), failed("a"), passed("(b)")))
    assert [test.load_error for test in loaded(Archive(tmp_path))[0].tests] == expected
