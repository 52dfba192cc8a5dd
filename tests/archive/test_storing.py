import os
import random
import re
import shutil
import subprocess
import sys
from copy import deepcopy
from datetime import timedelta, timezone
from hashlib import sha256
from itertools import permutations

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testledger.api import maintenance
from testledger.archive import Archive, Listing, parquet
from testledger.errors import LedgerError
from testledger.model import Attempt, Check, Request, Response, Run, RunInfo, Status, Step, TestResult, Upload
from testledger.model.ids import assign_test_ids, digest, digest_of_list
from tests.archive.samples import (
    START,
    a_part,
    a_run,
    a_source,
    archive_of,
    failed,
    files,
    latest,
    loaded,
    passed,
    picture,
    settings_for,
)

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
TESTS = st.builds(
    TestResult,
    name=st.text(),
    status=st.sampled_from(Status),
    suite=st.text(),
    duration=st.none() | st.floats(0, 1e9),
    id=st.text(max_size=2),
    version=st.none() | st.text(),
    flaky=st.booleans(),
    output=st.text() | st.just("sha256:" + "0" * 64),
    line=st.none() | st.integers(),
    expected=JSON,
)


def filled(kind, **nested):
    """An instance with every plain field set, so that a field added to the model is tested too."""
    samples = {"str": "é\r\n\x1b[31m", "float | None": 1.5, "int | None": 7, "str | None": "", "bool": True, "int": 3}
    samples |= {"Any": {"a": [1, None, 2**70]}, "dict[str, str] | None": {"k": "v"}, "tuple[str, ...]": ("x",)}
    samples |= {"dict[str, typing.Any] | None": {}, "Status": Status.FAILED}
    samples["datetime.datetime | None"] = START.astimezone(timezone(timedelta(hours=5, minutes=30)))
    names = {field.name: field.type for field in msgspec.structs.fields(kind)}
    names = {name: hint.__name__ if isinstance(hint, type) else str(hint) for name, hint in names.items()}
    return kind(**{name: samples[hint] for name, hint in names.items() if hint in samples} | nested)


def test_every_field_of_the_model_comes_back(tmp_path):
    exchange = {"request": filled(Request), "response": filled(Response), "checks": (filled(Check),)}
    steps = (filled(Step, steps=(filled(Step),), **exchange),)
    test = filled(TestResult, steps=steps, attempts=(filled(Attempt, steps=steps),), **exchange)
    run = filled(
        Run, tests=[test], info=filled(RunInfo, added=None), stated_verdict="flaky", uploads=(Upload(START, "a", "b"),)
    )
    assert test.started and test.expected and test.properties == {}
    assert loaded(archive_of(tmp_path, run)) == [run]


@settings(max_examples=25)
@given(st.lists(TESTS, max_size=4))
def test_any_results_come_back(tmp_path_factory, tests):
    assign_test_ids(tests)
    run = Run(tests, RunInfo("r", started=START))
    assert loaded(archive_of(tmp_path_factory.mktemp("a"), run)) == [run]


def test_loading_failures_leaves_out_only_the_evidence_of_plain_passes(tmp_path):
    run = a_run(passed("a", output="x", version="v1"), passed("b", output="y", flaky=True), failed("c", output="z"))
    archive = archive_of(tmp_path, run)
    run.tests[0].output = ""
    assert archive.load(latest(archive), "failures").tests == run.tests


def test_a_run_written_in_batches_comes_back_whole(monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_WRITTEN_AT_ONCE", 4)
    monkeypatch.setattr(parquet, "_BYTES_WRITTEN_AT_ONCE", 100)
    monkeypatch.setattr(parquet, "_STORED_BYTES_READ_AT_ONCE", 500)
    statuses = (Status.PASSED, Status.FAILED)
    tests = [TestResult(f"t{n}", statuses[n % 2], output="log " * n * (n % 3)) for n in range(30)]
    assign_test_ids(tests)
    assert parquet.decode(parquet.encode(Run(tests), "stem"), "stem", "all", len(tests)).tests == tests


@pytest.mark.parametrize("length", [0, 1, 25, 60])
def test_a_digest_made_in_pieces_is_that_of_the_whole_list(length):
    lines = [f"line {number}" for number in range(length)]
    assert digest_of_list(lines, length=16) == digest(lines)


def test_a_fault_in_a_later_batch_is_raised_as_it_is(monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_WRITTEN_AT_ONCE", 1)
    with pytest.raises(msgspec.ValidationError):
        parquet.encode(Run([TestResult("a", Status.PASSED), TestResult("b", Status.PASSED, line="ten")]), "stem")


def test_an_attachment_is_stored_once_and_the_callers_run_keeps_it(tmp_path):
    image = b"\x89PNG\r\n" * 50
    run = a_run(failed("a", steps=(Step("s", Status.FAILED, attachments=picture(image)),)))
    before = deepcopy(run)
    archive = archive_of(tmp_path, run, a_run(failed("b", attachments=picture(image)), day=1))
    stored = loaded(archive)[0].tests[0].steps[0].attachments[0]
    assert run == before
    assert (stored.data, stored.digest) == (None, sha256(image).hexdigest())
    assert archive.attachment(stored.digest) == image
    assert len(list(tmp_path.glob("attachments/*/*"))) == 1


def test_a_result_takes_under_30_bytes(tmp_path):
    chance = random.Random(1)
    words = re.findall(r"[a-z]{3,}", random.__doc__)
    tests = [
        passed(
            "test_" + "_".join(chance.sample(words, 5)),
            suite=f"tests.area{at // 500}.test_unit{at // 25}",
            file=f"tests/area{at // 500}/test_unit{at // 25}.py",
            line=chance.randrange(900),
            duration=round(chance.expovariate(5), 3),
        )
        for at in range(3000)
    ]
    archive_of(tmp_path, a_run(*tests))
    assert sum(map(len, files(tmp_path).values())) < 30 * len(tests)


def test_the_order_of_adding_changes_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("testledger.archive.add.arrival_after", lambda records: START)
    runs = [
        a_source(passed("a"), crashed="Still running."),
        a_source(passed("a"), failed("b")),
        a_part(failed("c"), shard="1", attempt=1),
        a_part(passed("c"), shard="1", attempt=2),
    ]
    copies = [files(archive_of(tmp_path / str(at), *order).path) for at, order in enumerate(permutations(runs))]
    assert all(copy == copies[0] for copy in copies)


def test_names_suit_any_file_system(tmp_path):
    archive_of(tmp_path, a_part(failed("a", attachments=picture(b"1")), id="../CON:Ü" * 40, uploads=(Upload(START),)))
    assert len(files(tmp_path)) == 5
    assert all(re.fullmatch(r"[a-z0-9/.-]{1,70}", name) for name in files(tmp_path))


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("dot_files", ["kept", "dropped"])
def test_a_checkout_that_converts_line_ends_does_no_harm(tmp_path, dot_files):
    svg = b"<svg>\n</svg>\n"
    archive = archive_of(tmp_path / "a", a_run(failed("a", attachments=picture(svg)), uploads=(Upload(START),)))
    archive.add(a_run(passed("old"), day=-1))
    maintenance.prune(keep=1, settings=settings_for(archive))
    archive.write_cache("history", b"x")
    (archive.path / "README.md").write_bytes(b"Results\n")
    if dot_files == "dropped":
        (archive.path / ".gitattributes").unlink()
    git = ["git", "-c", "core.autocrlf=true", "-c", "core.safecrlf=false", "-C", archive.path]
    for command in (["init"], ["add", "."], ["checkout-index", "-a", f"--prefix={tmp_path}/b/"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    copy = Archive(tmp_path / "b")
    assert (copy.path / "README.md").read_bytes() == b"Results\r\n"
    assert not (copy.path / ".cache").exists()
    assert not maintenance.verify(settings=settings_for(copy)).damaged
    assert loaded(copy) == loaded(archive)


def test_an_archive_begins_only_in_a_folder_of_its_own(tmp_path):
    (tmp_path / "branch/.git").mkdir(parents=True)
    (tmp_path / "branch/README.md").touch()
    assert Archive(tmp_path / "branch", create=True).listing() == Listing([], [])
    with pytest.raises(LedgerError, match="holds other files"):
        Archive(tmp_path, create=True)
    with pytest.raises(LedgerError, match="no archive in"):
        Archive(tmp_path / "typo")
    with pytest.raises(LedgerError, match=r"README\.md"):
        Archive(tmp_path / "branch/README.md", create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["branch"]


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    archive = Archive(tmp_path, create=True)
    (tmp_path / ".cache").touch()
    archive.write_cache("history", b"x")
    assert archive.read_cache("history") is None


def test_listing_needs_no_parquet_library(tmp_path):
    archive_of(tmp_path, a_run(passed("a")))
    script = "import sys, pathlib, testledger.archive as a; a.Archive(pathlib.Path()).listing(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "arro3.io" not in modules.stdout.split()


def test_an_upload_is_a_note_that_leaves_the_content_alone(tmp_path):
    archive = archive_of(tmp_path, a_run(passed("a")))
    before = latest(archive)
    uploads = (Upload(START, "one.html"), Upload(START, "two.html"))
    for upload in (*uploads, *uploads):
        archive.note_upload(before, upload)
    assert latest(archive) == before._replace(uploads=uploads)


def test_a_file_that_is_open_on_windows_is_replaced_once_it_is_closed(tmp_path, monkeypatch):
    archive, replace, refusals = archive_of(tmp_path), os.replace, [PermissionError(13, "Access is denied")] * 2

    def replace_once_closed(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr("testledger.archive.storage._WAITS_FOR_OPEN_FILE", (0, 0))
    monkeypatch.setattr(os, "replace", replace_once_closed)
    archive.add(a_run(passed("a")))
    assert (len(loaded(archive)), refusals) == (1, [])
