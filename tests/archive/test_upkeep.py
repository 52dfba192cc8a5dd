"""prune, remask and verify."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest

from testledger.api import maintenance
from testledger.archive import DamagedRun, RemovedRun
from testledger.errors import LedgerError
from testledger.history.load import history_of
from testledger.model import Attachment, Attempt, Request, Response, Status, Step, Upload
from testledger.model.periods import parse_since
from testledger.settings import Settings
from testledger.settings.schema import MaskingSettings
from tests.archive.samples import (
    PLUM,
    PLUM_RULE,
    START,
    a_part,
    a_run,
    a_source,
    all_text,
    archive_of,
    drop,
    failed,
    files,
    flip_a_bit,
    latest,
    loaded,
    passed,
    picture,
    settings_for,
    statuses,
    write_results,
)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "test-archive"


def days(archive):
    return [(run.info.started - START).days for run in archive.listing().runs]


@pytest.mark.parametrize(
    ("text", "hours"), [("12h", 12), ("90d", 2160), (" 2 Weeks", 336), ("1.5d", 36), ("2026-03-01", 33), ("1y", 8760)]
)
def test_periods(text, hours):
    assert parse_since(text, START) == START - timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "90", "3m", "-1d", "9999999999d", "01/02/2026"])
def test_unclear_periods_are_refused(text):
    with pytest.raises(LedgerError, match="90d"):
        parse_since(text, START)


@pytest.mark.parametrize(
    ("options", "left"),
    [({"keep": 2}, [1, 2, 5, 6]), ({"older_than": "3d"}, [4, 5, 6]), ({"older_than": "3d", "keep": 1}, [2, 4, 5, 6])],
)
def test_which_runs_go(folder, options, left):
    archive = archive_of(folder, *(a_run(passed("a"), day=day, branch="main" if day < 3 else "x") for day in range(7)))
    pruned = maintenance.prune(**options, now=START + timedelta(days=7), settings=settings_for(archive))
    assert days(archive) == left
    assert (len(pruned.runs), pruned.untouched) == (7 - len(left), len(left))


def test_the_prune_command(ledger, folder):
    old = a_run(passed("a", attachments=(*picture(b"own"), *picture(b"shared"))), uploads=(Upload(START),))
    archive = archive_of(folder, old, a_run(passed("b", attachments=picture(b"shared")), day=1))
    archive.write_cache("history", b"x")
    (folder / "runs/notes.txt").write_text("mine")
    before = files(folder)
    assert "--older-than" in ledger("prune", expect=2).said
    assert "future" in ledger("prune", "--older-than", f"{datetime.now(UTC).year + 2}-01-01", expect=2).said
    said = ledger("prune", "--keep", 1, "--dry-run").said
    assert old.info.id in said and "Would drop 1 run" in said
    assert (files(folder), archive.read_cache("history")) == (before, b"x")
    assert "Dropped 1 run" in ledger("prune", "--keep", 1).said
    assert (days(archive), archive.read_cache("history")) == ([1], None)
    assert sorted(name.rpartition(".")[2] for name in files(folder)) == [
        "gz",
        "json",
        "json",
        "parquet",
        "pruned",
        "txt",
    ]
    assert "is valid: 1 run" in ledger("verify").said
    assert archive.add(old).outcome == "pruned"


def test_new_results_under_a_pruned_id_are_stored(folder):
    archive = archive_of(folder, a_part(passed("a"), shard="1"))
    drop(archive)
    assert archive.add(a_part(failed("a"), shard="1", day=400)).outcome == "added"
    assert archive.add(a_part(passed("a"), shard="1")).outcome == "pruned"
    assert statuses(archive) == [["a failed"]]


def test_thinning_drops_the_bulk_and_keeps_the_history(folder):
    bulk = {"output": "BULK", "attachments": picture(b"BULK")}
    exchange = {"request": Request("GET", "/cart", {"a": "BULK"}, "BULK"), "response": Response(503, body="BULK")}
    step = Step("pay", Status.FAILED, message="Service Unavailable", **exchange, **bulk)
    attempt = Attempt(Status.FAILED, message="timed out", trace="at cart.py:3", **bulk)
    retried = passed("b", flaky=True, attempts=(attempt,), error_output="BULK")
    runs = [a_run(failed("a", message="", steps=(step,)), retried, passed("c", **bulk), day=day) for day in range(3)]
    runs[0].output = "BULK"
    archive = archive_of(folder, *runs)
    settings = settings_for(archive)
    before, contents = history_of(archive, settings), {run.content for run in archive.listing().runs}
    assert len(maintenance.prune(keep=0, logs_only=True, settings=settings).runs) == 3
    after = history_of(archive, settings)
    assert before.bugs and (after.bugs, after.runs) == (before.bugs, before.runs)
    assert all(run.thinned and run.content not in contents for run in archive.listing().runs)
    assert archive.add(runs[0]).outcome == "duplicate"
    assert "BULK" not in all_text(folder)
    assert not maintenance.prune(keep=0, logs_only=True, settings=settings).runs


def test_remask_leaves_no_trace_of_the_old_text(ledger, folder, tmp_path):
    test = failed(f"as {PLUM}", attachments=(Attachment("log.txt", text=PLUM), *picture(b"kept")))
    run = a_run(test, environment=PLUM, uploads=(Upload(START, url=f"https://example.com/{PLUM}"),))
    superseded = a_part(failed("a", output=PLUM), shard="1", attempt=1, day=1)
    archive = archive_of(folder, run, superseded, a_part(passed("a"), shard="1", attempt=2, day=1))
    archive.write_cache("history", PLUM.encode())
    (tmp_path / "testledger.toml").write_text(f"[masking]\npatterns = ['{PLUM_RULE}']\n")
    assert "Masked more in 2 runs of 2" in ledger("remask").said
    after = files(folder)
    assert "nothing more" in ledger("remask").said
    assert {archive.add(each).outcome for each in (run, superseded)} == {"duplicate"}
    assert (files(folder), archive.read_cache("history")) == (after, None)
    assert PLUM not in all_text(folder)
    stored = loaded(archive)[0]
    assert stored.uploads[0].url == "https://example.com/[masked]"
    assert archive.attachment(stored.tests[0].attachments[1].digest) == b"kept"


def test_verify_names_each_kind_of_damaged_or_missing_file(folder):
    archive = archive_of(folder, a_run(passed("old"), day=-1))
    settings = settings_for(archive)
    maintenance.prune(keep=0, settings=settings)
    archive.add(a_run(failed("a", attachments=picture(b"image" * 9)), uploads=(Upload(START),)))
    assert len(files(folder)) == 6
    for name, content in files(folder).items():
        path = folder / name
        harms = [flip_a_bit, lambda path: path.write_bytes(b""), lambda path: path.write_bytes(path.read_bytes()[:-3])]
        if name.startswith("attachments/") or name.endswith(("parquet", "json")) and "/" in name:  # noqa: RUF021
            harms.append(type(path).unlink)
        for harm in harms:
            harm(path)
            assert [damage.path for damage in maintenance.verify(settings=settings).damaged] == [name]
            path.write_bytes(content)
    assert not maintenance.verify(settings=settings).damaged


def test_a_table_is_never_loaded_wherever_its_damage_lies(folder):
    archive = archive_of(folder, a_run(failed("a")))
    stored, (table,) = latest(archive), folder.glob("runs/*/*.parquet")
    for at in range(0, table.stat().st_size, 41):
        flip_a_bit(table, at)
        with pytest.raises(DamagedRun, match=table.name):
            archive.load(stored, "failures")
        flip_a_bit(table, at)


def test_a_run_with_an_unreadable_part_is_not_shown_as_passing(folder):
    archive = archive_of(folder, a_part(failed("a", attachments=picture(b"1")), shard="1"))
    (record,) = folder.glob("runs/*/*.json")
    archive.add(a_part(passed("b"), shard="2"))
    archive.add(a_run(passed("c"), day=1))
    flip_a_bit(record)
    assert (days(archive), len(archive.listing().damaged)) == ([1], 1)
    maintenance.prune(keep=5, settings=settings_for(archive))
    with pytest.raises(LedgerError, match="may still hold secrets"):
        maintenance.remask(settings=settings_for(archive))
    flip_a_bit(record)
    assert statuses(archive) == [["a failed", "b passed"], ["c passed"]]
    assert not maintenance.verify(settings=settings_for(archive)).damaged


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_adding_the_results_again_repairs_a_run(ledger, folder, tmp_path, suffix):
    ledger("add", write_results(tmp_path / "r.json", ("a", "failed")))
    (path,) = folder.glob(f"runs/*/*.{suffix}")
    flip_a_bit(path)
    assert path.name in ledger("verify", expect=1).said
    ledger("add", "r.json")
    assert "is valid: 1 run" in ledger("verify").said


def test_a_run_with_a_damaged_table_can_be_pruned(folder):
    archive = archive_of(folder, a_run(failed("a")))
    flip_a_bit(*folder.glob("runs/*/*.parquet"))
    assert maintenance.prune(keep=0, logs_only=True, settings=settings_for(archive)).damaged
    assert drop(archive).runs
    assert not maintenance.verify(settings=settings_for(archive)).damaged


@pytest.mark.parametrize(
    "command", ["add r.json", "prune --keep 0", "remask", "verify", "sync other", "sync test-archive --archive other"]
)
def test_a_newer_format_is_refused_untouched(ledger, folder, tmp_path, command):
    write_results(tmp_path / "r.json", ("a", "passed"))
    folder.mkdir()
    (folder / "testledger-archive.json").write_text('{"format": "testledger-archive", "version": 3, "new": 1}')
    before = sorted(tmp_path.rglob("*"))
    assert "upgrade testledger" in ledger(*command.split(), expect=2).said
    assert sorted(tmp_path.rglob("*")) == before


def test_keep_counts_each_stream_by_itself(folder):
    trunk = [a_run(passed("a"), day=day, branch=branch) for day, branch in enumerate(("main", "origin/main", None))]
    forks = [a_run(passed("a"), day=day, branch="main", pull_request="7") for day in (3, 4, 5)]
    archive = archive_of(folder, *trunk, *forks)
    maintenance.prune(keep=2, settings=settings_for(archive))
    assert days(archive) == [1, 2, 4, 5]


def test_an_open_bug_keeps_its_start(ledger, folder):
    results = [passed] * 3 + [failed] * 6
    archive = archive_of(
        folder, *(a_run(result("a", output="BULK"), day=day, commit=f"c{day}") for day, result in enumerate(results))
    )
    assert "Kept 2 older runs without logs" in ledger("prune", "--keep", 2).said
    assert {2, 3, 7, 8} <= set(days(archive)) < set(range(9))
    assert [run.thinned for run in archive.listing().runs] == [day < 7 for day in days(archive)]


def test_a_reader_that_races_a_rewrite_sees_no_damage(folder):
    archive = archive_of(folder, a_run(passed("old"), day=-1), a_run(failed(PLUM, attachments=picture(b"1"))))
    old, new = archive.listing().runs
    other = settings_for(archive, PLUM_RULE)
    maintenance.remask(settings=other)
    maintenance.prune(keep=1, settings=other)
    maintenance.prune(keep=0, logs_only=True, settings=other)
    archive.write_cache("pages", PLUM.encode())
    assert archive.read_cache("pages") is None
    assert [(test.name, test.attachments) for test in archive.load_with_attachments(new).tests] == [("[masked]", ())]
    with pytest.raises(RemovedRun):
        archive.load(old)


SECRET_HOLDERS = {
    "a test's name": lambda pin: [a_run(failed(f"pays with {pin}"))],
    "a label": lambda pin: [a_run(failed("a"), branch=f"try-{pin}")],
    "a stated id": lambda pin: [a_source(failed("a"), id=f"flows-{pin}")],
    "--run-id": lambda pin: [a_part(failed("a"), id=f"run-{pin}", shard=shard) for shard in "12"],
    "a shard's label": lambda pin: [a_part(failed("a"), shard=pin)],
    "an earlier attempt": lambda pin: [
        a_part(failed(pin), shard="1"),
        a_part(passed(pin), passed("b"), shard="1", day=1),
    ],
    "a replaced state": lambda pin: [
        a_source(failed(pin), crashed="Still running."),
        a_source(failed(pin), passed("b")),
    ],
    "an upload": lambda pin: [
        a_run(failed("a", message=pin), uploads=(Upload(START, covers=sha256(pin.encode()).hexdigest()),))
    ],
}


@pytest.mark.parametrize("runs", SECRET_HOLDERS.values(), ids=SECRET_HOLDERS)
def test_after_remask_nothing_depends_on_the_secret(tmp_path, monkeypatch, runs):
    """If two archives that differed only in a PIN end up the same, no digest in them can give the PIN away."""
    monkeypatch.setattr("testledger.archive.add.arrival_after", lambda records: START + timedelta(days=9))
    one, other = (archive_of(tmp_path / pin, *runs(pin)) for pin in ("pin491827", "pin305614"))
    before = statuses(one)
    for archive in (one, other):
        assert maintenance.remask(settings=settings_for(archive, r"pin\d{6}")).runs
    assert files(one.path) == files(other.path)
    assert statuses(one) == [sorted(line.replace("pin491827", "[masked]") for line in run) for run in before]
    assert {one.add(run).outcome for run in runs("pin491827")} == {"duplicate"}


def test_an_earlier_remask_leaves_no_digest_of_what_a_later_one_finds(tmp_path, monkeypatch):
    monkeypatch.setattr("testledger.archive.add.arrival_after", lambda records: START)
    one, other = (archive_of(tmp_path / pin, a_run(failed(f"{PLUM} {pin}"))) for pin in ("pin491827", "pin305614"))
    for archive in (one, other):
        for rule in (PLUM_RULE, r"pin\d{6}"):
            maintenance.remask(settings=settings_for(archive, rule))
    assert files(one.path) == files(other.path)


def test_ids_that_look_the_same_once_masked_stay_two_runs(folder):
    archive = archive_of(
        folder, a_part(failed("a"), id="plum-1-orchard"), a_part(passed("a"), id="plum-2-orchard", day=1)
    )
    maintenance.remask(settings=settings_for(archive, PLUM_RULE))
    assert statuses(archive) == [["a failed"], ["a passed"]]


def test_remask_says_that_a_pruned_runs_tombstone_may_remain(ledger, folder, tmp_path):
    drop(archive_of(folder, *(a_part(passed("a"), id=f"{PLUM}-{day}", day=day) for day in range(2))), keep=1)
    (tmp_path / "testledger.toml").write_text(f"[masking]\npatterns = ['{PLUM_RULE}']\n")
    assert "*.pruned" in ledger("remask").said
    assert PLUM not in all_text(folder)


def test_a_secret_that_only_the_results_reveal_is_masked_in_the_id(folder):
    archive = archive_of(folder, a_part(failed("a", parameters={"orchard": "Zq8vN2xLp0Rt"}), id="run-Zq8vN2xLp0Rt"))
    maintenance.remask(settings=Settings(archive=folder, masking=MaskingSettings(keys=("orchard",))))
    assert (latest(archive).info.id, loaded(archive)[0].notices) == ("run-[masked]", ())
