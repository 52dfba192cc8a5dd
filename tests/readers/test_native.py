import json

import pytest

from testledger.errors import LedgerError
from testledger.readers import run_metadata
from tests.readers import schema
from tests.readers.json_samples import REPORTS, STARTED, native, outcomes, read

PASSED, FAILED = {"name": "adds", "status": "passed"}, {"name": "totals", "status": "failed"}


def test_the_published_schema_is_the_models():
    assert json.loads(schema.PUBLISHED.read_text("utf-8")) == json.loads(json.dumps(schema.generated())), schema.__doc__


def test_what_scripts_write_is_accepted(tmp_path):
    step = {
        "name": 1,
        "status": "passed",
        "checks": None,
        "request": {"headers": {"a": 1, "b": ["x", "y"]}, "body": {"k": None}},
    }
    case = {
        "name": 7,
        "status": "Passed",
        "duration": "0.25",
        "message": None,
        "tags": None,
        "steps": [step],
        "owner": "qa",
    }
    run = read(
        tmp_path, native(case, build=12, started="2026-03-01 09:30", branch="", id=None, crashed=False, totals=None)
    )
    [test] = run.tests
    assert (test.name, test.status, test.duration, test.properties) == ("7", "passed", 0.25, {"owner": "qa"})
    assert (test.steps[0].request.headers, test.steps[0].request.body) == ({"a": "1", "b": "x\ny"}, {"k": None})
    assert (run.info.build, run.info.started.isoformat(), run.info.branch, run.crashed) == ("12", STARTED, None, None)


@pytest.mark.parametrize("duration", [-1, float("nan"), "inf"])
def test_an_impossible_duration_is_unknown(tmp_path, duration):
    assert read(tmp_path, native({**PASSED, "duration": duration})).tests[0].duration is None


@pytest.mark.parametrize(
    ("report", "fault"),
    [
        (native(PASSED, {"name": "a", "status": "hunter2"}), "test 2: `status` must be one of passed, failed, error"),
        (native({"status": "passed", "message": "hunter2"}), "test 1: `name` is missing"),
        (native({**PASSED, "duration": "hunter2"}), "test 1: `duration` must be a number"),
        (native({**PASSED, "steps": [{"name": "hunter2"}]}), "test 1: `steps[0].status` is missing"),
        (native({**PASSED, "status": "hunter2 - at `$.hunter2`"}), "test 1: `status` must be one of"),
        (native("hunter2"), "test 1: it must be an object"),
        (native(started="hunter2"), "`started` must be an ISO 8601 time"),
        (native(stated_verdict="hunter2"), "`stated_verdict` must be one of feature_bug, "),
        ({**native(), "tests": "hunter2"}, "`tests` must be a list"),
        ({"format": "testledger-run", "tests": []}, "`version` is missing"),
        (json.dumps(native(PASSED), indent=2).replace('"passed"', "hunter2"), "is not valid JSON at line 7"),
        ({**native(), "version": 2}, "Upgrade testledger"),
    ],
)
def test_a_fault_is_placed_and_its_value_never_quoted(tmp_path, report, fault):
    with pytest.raises(LedgerError) as refusal:
        read(tmp_path, report)
    message = str(refusal.value)
    assert message.startswith("results.json") and fault in message and "hunter2" not in message


@pytest.mark.parametrize(
    "claim", [{"verdict": "crashed"}, {"crashed": True}, {"crashed": "no disk"}, {"totals": {"failed": 1}}]
)
def test_a_claim_of_trouble_never_turns_green(tmp_path, claim):
    assert read(tmp_path, native(PASSED, **claim)).crashed


def test_nothing_stated_makes_a_failure_pass(tmp_path):
    run = read(tmp_path, native(FAILED, verdict="passed", totals={"passed": 1}, stated_verdict="environment_error"))
    assert (outcomes(run), run.stated_verdict, run.crashed) == ([("totals", "failed")], "environment_error", None)


def test_a_pass_after_a_failed_attempt_is_flaky(tmp_path):
    assert read(tmp_path, native({**PASSED, "attempts": [{"status": "error"}]})).tests[0].flaky


@pytest.mark.parametrize(
    ("stated", "id_from"),
    [
        ({}, "content"),
        ({"id": "a"}, "source"),
        ({"id": "a", "id_from": "flag"}, "flag"),
        ({"id": "a", "id_from": "content"}, "source"),
    ],
)
def test_a_stated_id_is_kept(tmp_path, stated, id_from):
    info = read(tmp_path, native(PASSED, **stated)).info
    assert (info.id, info.id_from) == (stated.get("id", ""), id_from)


def read_metadata(folder, text):
    (folder / "run.json").write_text(text)
    return run_metadata.read(folder / "run.json", "nightly/run.json")


def test_run_json_gives_metadata(tmp_path):
    info = read_metadata(tmp_path, '{"started": "2026-03-01T09:30:00", "build": 12, "commit": null, "note": "x"}')
    assert (info.started.isoformat(), info.build, info.commit) == (STARTED, "12", None)
    assert read_metadata(tmp_path, "{}") is not None


@pytest.mark.parametrize("key", ["source_folder", "pull_request", "target_branch", "repository_url"])
def test_one_key_of_our_own_makes_a_run_json_metadata(tmp_path, key):
    assert getattr(read_metadata(tmp_path, json.dumps({key: "web"})), key) == "web"


@pytest.mark.parametrize(
    "other", [{"flows": [], "environment": "qa"}, {"command": "make", "id": 7, "duration": 3}, *REPORTS.values()]
)
def test_another_file_called_run_json_is_not_metadata(tmp_path, other):
    assert read_metadata(tmp_path, json.dumps(other)) is None


@pytest.mark.parametrize(
    "text", ["", "{branch: main}", '{"branch": "main",}', '{"branch": "ma', '{"branch": ["main"]}']
)
def test_a_faulty_run_json_is_refused_by_name(tmp_path, text):
    with pytest.raises(LedgerError, match=r"^nightly/run\.json"):
        read_metadata(tmp_path, text)


def test_when_a_run_was_added_is_not_taken_from_input(tmp_path):
    assert read_metadata(tmp_path, json.dumps({"branch": "main", "added": STARTED})).added is None
    assert read(tmp_path, native(added=STARTED)).info.added is None


@pytest.mark.parametrize(("stated", "is_load_error"), [({}, True), ({"load_error": False}, False)])
def test_an_older_exports_load_error_is_known_by_its_name(tmp_path, stated, is_load_error):
    entry = {"name": "tests.test_cart", "suite": "tests.test_cart", "status": "error", **stated}
    assert read(tmp_path, native(entry)).tests[0].load_error is is_load_error
