import json
from datetime import UTC, datetime

import jsonschema
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from testledger import model
from testledger.exports import ctrf, junit, native
from testledger.model import Attachment, Attempt, Check, Request, Response, Run, RunInfo, Status, Step, Totals, Upload
from testledger.model.ids import assign_run_id, assign_test_ids
from tests.readers import schema
from tests.readers.json_samples import REPORTS, read

STARTED = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
TRIED = Attempt(Status.FAILED, 0.5, "timed out", "at a.js:1", "TimeoutError", "waiting")


def full_run(**more):
    exchange = {
        "request": Request("GET", "/a", {"a": "b"}, {"k": None}),
        "response": Response(200, body="", duration=0.0),
    }
    step = Step("open", Status.FAILED, 0.1, checks=(Check("status", Status.FAILED, expected=0, actual=""),), **exchange)
    failed = model.TestResult("totals", Status.FAILED, "cart > tax", 0.25, file="a.js", line=3, message="no <price>")
    failed.trace, failed.output, failed.error_output, failed.error_type = "at a.js:3", "a\n\nb", "err", "TypeError"
    failed.expected, failed.actual, failed.tags, failed.parameters = [], 0, ("slow",), {"size": 2}
    failed.steps, failed.attempts, failed.started = (step,), (TRIED, TRIED), STARTED
    failed.attachments = (Attachment("page", "image/png", data=b"\x89PNG"), Attachment("log", "text/plain", text="hi"))
    tests = [
        failed,
        model.TestResult("adds", Status.PASSED, "cart > tax", 0.0, variant="webkit", flaky=True, attempts=(TRIED,)),
        *(model.TestResult("same", status, message=status.value) for status in Status),
    ]
    info = RunInfo(started=STARTED, branch="main", commit="abc1234", build="12", attempt=2, start_is_guessed=True)
    run = Run(tests, info, formats=("jest",), notices=("A note.",), uploads=(Upload(STARTED),), masked=3, **more)
    assign_test_ids(run.tests)
    assign_run_id(run)
    return run


@pytest.mark.parametrize("more", [{}, {"crashed": "no disk", "stated_verdict": "flaky", "output": "log", "parts": 2}])
def test_native_json_round_trips_and_fits_its_schema(tmp_path, more):
    run = full_run(**more)
    document = native.document(run, model.Verdict.FEATURE_BUG).decode()
    assert read(tmp_path, document) == run
    jsonschema.validate(json.loads(document), schema.generated())


def test_native_json_always_has_the_keys_of_the_contract():
    document = json.loads(native.document(Run([model.TestResult("a", Status.ERROR)]), model.Verdict.FEATURE_BUG))
    head = {"format", "version", "id", "started", "branch", "commit", "environment", "verdict", "crashed", "masked"}
    assert document.keys() >= head
    assert document["totals"] == dict(total=1, passed=0, failed=1, skipped=0, unverifiable=0, not_run=0, flaky=0)  # noqa: C408
    assert list(document["tests"][0]) == [
        "id",
        "suite",
        "name",
        "status",
        "duration",
        "message",
        "trace",
        "output",
        "version",
    ]
    assert json.loads(native.document(Run(), model.Verdict.EMPTY))["tests"] == []


@pytest.mark.parametrize("export", [ctrf, junit])
def test_an_export_reads_back_with_its_tests_and_attempts(tmp_path, export):
    run = full_run()
    back = read(tmp_path, export.document(run).decode(), "export.txt")
    assign_test_ids(back.tests)
    assert [(test.id, test.flaky, test.duration or 0) for test in back.tests] == [
        (test.id, test.flaky, test.duration or 0) for test in run.tests
    ]
    assert [test.status for test in back.tests] == [test.status for test in run.tests]
    assert back.tests[0].trace == ("no <price>\n\nat a.js:3" if export is junit else "at a.js:3")
    for field in ("message", "error_type", "output", "error_output", "file", "line", "tags"):
        assert getattr(back.tests[0], field) == getattr(run.tests[0], field)
    assert [[(each.message, each.trace, each.output) for each in test.attempts] for test in back.tests[:2]] == [
        [("timed out", "at a.js:1", "waiting")] * count for count in (2, 1)
    ]
    assert (back.info.started, back.info.branch, back.info.commit, back.crashed) == (STARTED, "main", "abc1234", None)


@pytest.mark.parametrize("export", [ctrf, junit])
def test_a_crashed_run_exports_with_a_failed_entry(tmp_path, export):
    run = Run([model.TestResult("adds", Status.PASSED)], crashed="no disk")
    back = read(tmp_path, export.document(run).decode(), "export.txt")
    assert Totals.of(back.tests) == Totals(total=2, passed=1, failed=1)
    assert (back.tests[1].message, len(run.tests)) == ("no disk", 1)


def test_ctrf_keeps_to_its_specification():
    run = full_run()
    run.tests.append(model.TestResult("", Status.PASSED))
    document = json.loads(ctrf.document(run))
    summary, tests = document["results"]["summary"], document["results"]["tests"]
    assert (document["reportFormat"], document["specVersion"]) == ("CTRF", "0.5.0")
    assert [summary[key] for key in ("tests", "passed", "failed", "skipped", "pending", "other")] == [9, 3, 3, 2, 0, 1]
    assert (summary["start"], summary["stop"]) == (1772357400000, 1772357400250)
    for test in tests:
        assert test["name"] and type(test["duration"]) is int and None not in test.values() and test.get("suite") != []
    assert (tests[0]["suite"], tests[0]["screenshot"]) == (["cart", "tax"], "iVBORw==")
    assert tests[0]["extra"] == {"errorType": "TypeError", "expected": [], "actual": 0}
    assert [attempt["attempt"] for attempt in tests[0]["retryAttempts"]] == [1, 2]


def test_junit_headers_count_what_is_listed():
    root = etree.fromstring(junit.document(full_run()))
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["8", "2", "1", "3"]
    assert [suite.get("tests") for suite in root] == ["2", "6"]


@given(st.text() | st.text('\0\x1b[31m\ufffe\uffff<]>&"\r\n'))
def test_junit_is_well_formed_whatever_the_text(text):
    test = model.TestResult(text, Status.FAILED, text, message=text, trace=text, output=text, tags=(text,))
    test.properties, test.attempts = {text: [text]}, (msgspec.structs.replace(TRIED, trace=text),)
    root = etree.fromstring(junit.document(Run([test], RunInfo(branch=text), crashed=text)))
    assert len(root.findall("testsuite/testcase/failure")) == 1


@pytest.mark.parametrize(("form", "name"), [("json", "out.json"), ("ctrf", "out.json"), ("junit", "out.xml")])
def test_the_command_converts_and_masks(cli, tmp_path, form, name):
    secret = "s3cr3t" + "-Value-42x"
    source = json.dumps(REPORTS["playwright"]).replace("no price", f"password={secret}")
    (tmp_path / "results.json").write_text(source)
    cli("report", "results.json", "--format", form, "-o", name)
    assert secret not in (tmp_path / name).read_text("utf-8")
    cli("report", name, "--format", "json", "-o", "again.json")
    again = json.loads((tmp_path / "again.json").read_text("utf-8"))
    assert (again["totals"]["passed"], again["totals"]["failed"]) == (1, 2)
    if form == "json":
        assert again == json.loads((tmp_path / name).read_text("utf-8"))
