import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.errors import LedgerError
from testledger.model import Request, Response, Status
from testledger.readers import ronsel
from tests.samples.ronsel_output import block, flow_copy

START = 1_790_000_000_000
CALL = {"application": "shop", "method": "post", "parameters": {"path": "/orders"}}
PASSED = {"execution": {"status": "passed", "times": {"start": START, "duration": 0.25}}}
GENERIC = "Error executing step shop-post: Test failed for step shop-post"


def step(result=PASSED, **definition):
    return f"{block('step', CALL | definition)}\n\n{block('step-result', result)}"


def broken(attempt=0, **report):
    error = {"name": "TestFailed", "message": GENERIC, "code": 4}
    execution = {"status": "error", "error": error, "attempt": attempt}
    return {"execution": execution, "testReport": {"hasErrors": True, **report}}


def copy(*parts, status="passed", **front):
    record = {"id": "run-1", "environment": "uat", "status": status, "startedAt": "2026-09-21T14:13:20.000Z"}
    return flow_copy({"title": "Order", **front, "testRun": record}, parts)


def write_run(folder, copies, entries=None, **index):
    for file, content in copies.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content if isinstance(content, bytes) else content.encode())
    flows = entries or [{"file": file, "status": "passed"} for file in copies]
    about = {"id": "run-1", "trigger": "cli", "environment": "uat", "status": "passed", "times": {"start": START}}
    folder.mkdir(exist_ok=True)
    (folder / "run.json").write_text(json.dumps({**about, "flows": flows, **index}, indent=2))
    return folder


@pytest.fixture
def read(tmp_path):
    return lambda *args, **index: ronsel.read(write_run(tmp_path / "run", *args, **index), "run")


@pytest.fixture
def flow(read):
    return lambda *parts, **front: read({"a.md": copy(*parts, **front)}).tests[0]


def test_the_run_and_its_flows_are_placed_and_timed(read):
    entry = {"file": "pay/by card/visa.markdown", "status": "passed", "times": {"start": START + 5, "duration": 1500}}
    content = copy(step(), description="Pays.", tags=["smoke"], owner="payments")
    run = read({entry["file"]: content}, [entry], view="Nightly", times={"start": START, "duration": 2000})
    info, (test,) = run.info, run.tests
    assert (info.id, info.id_from, info.environment, info.trigger, info.view) == (
        "run-1",
        "source",
        "uat",
        "cli",
        "Nightly",
    )
    assert (info.started, info.duration, run.crashed) == (datetime(2026, 9, 21, 14, 13, 20, tzinfo=UTC), 2, None)
    assert (test.id, test.file, test.module, test.suite) == (entry["file"], entry["file"], "pay", "pay > by card")
    assert (test.name, test.description, test.tags, test.properties) == (
        "Order",
        "Pays.",
        ("smoke",),
        {"owner": "payments"},
    )
    assert (test.duration, test.steps[0].duration) == (1.5, 0.25)


def test_exchanges_keep_their_shape(flow):
    request = {"path": "/orders", "headers": {"x-n": 1}, "body": {"sku": "NO"}, "query": {"q": 1}}
    response = {"status": 201, "headers": {"set-cookie": ["a=1", "b=2"]}, "body": ""}
    http, plain = flow(
        step(PASSED | {"request": request, "response": response}),
        step(PASSED | {"request": {"path": "/tmp"}, "response": {"status": None, "body": 3}}, method="list"),
    ).steps
    assert http.request == Request("POST", "/orders", {"x-n": "1"}, {"sku": "NO"})
    assert http.response == Response(201, headers={"set-cookie": "a=1\nb=2"}, body="")
    assert (http.name, http.parameters) == ("POST /orders", {"query": {"q": 1}})
    assert (plain.name, plain.request, plain.parameters) == ("shop.list", None, {"path": "/tmp"})
    assert plain.response == Response(body=3)


def test_broken_assertions_are_the_cause(flow):
    status = [{"message": "Expected status does not match actual status", "expected": [200, 201], "actual": 500}]
    body = [
        {"message": "Value mismatch at user.age", "expected": 3, "actual": 0},
        {"message": "Missing key 'receipt' in actual object", "expected": "sent"},
        {"message": "Expression evaluation failed at total", "expression": " value > 0", "actualValue": -1},
    ]
    wanted = {"user": {"age": 3}, "receipt": "sent", "total": "$expr: value > 0", "currency": "EUR"}
    test = flow(step(broken(status=status, body=body), test={"status": [200, 201], "body": wanted}))
    assert (test.status, test.error_type) == (Status.FAILED, "StatusAssertion")
    assert test.message.startswith("Expected status 200 or 201, got 500 (POST /orders)\nValue mismatch at user.age\n")
    assert [(check.subject, check.status, check.expected, check.actual) for check in test.steps[0].checks] == [
        ("status", "failed", [200, 201], 500),
        ("body.user.age", "failed", 3, 0),
        ("body.receipt", "failed", "sent", None),
        ("body.total", "failed", "$expr: value > 0", -1),
        ("body.currency", "passed", "EUR", None),
    ]


def test_no_field_is_said_to_hold_beside_a_failure_of_unknown_place(flow):
    test = flow(step(broken(body=[{"message": "Arrays differ"}]), test={"body": {"items": [1]}}))
    assert [check.status for check in test.steps[0].checks] == ["failed"]


def test_a_gateway_error_reads_the_same_for_every_call(flow):
    result = broken(status=[{"expected": [201], "actual": 502}], body=[{"message": "Value mismatch at id"}])
    assert flow(step(result)).message == "The response was HTTP 502 Bad Gateway"


def test_queue_checks(flow):
    result = broken(latentApplications=[{"application": "mqtt", "errors": ["no message on orders"]}])
    test = flow(step(result, test={"latentApplications": [{"application": "mqtt"}, {"application": "kafka"}]}))
    assert test.message.startswith("Messages of mqtt: no message on orders")
    assert [check.status for check in test.steps[0].checks] == ["failed", "passed"]


def test_a_thrown_error_keeps_its_causes_and_the_rest_is_not_run(flow):
    error = {"name": "AxiosError", "message": "Error executing step shop-post-1: socket hang up", "code": "ECONNRESET"}
    error |= {"stack": "Error: hang up\n    at send (a.js:1:2)", "causes": [{"name": "Error", "message": "reset"}]}
    test = flow(
        step({"execution": {"status": "skipped", "times": {}}}, enabled=False),
        step({"execution": {"status": "error", "error": error}}),
        step({"execution": {"status": "skipped"}}),
    )
    assert (test.status, test.error_type, test.message) == ("error", "AxiosError", "socket hang up (ECONNRESET)")
    assert test.trace == "Error: hang up\n    at send (a.js:1:2)\nCaused by: Error: reset"
    assert [each.status for each in test.steps] == ["skipped", "error", "not_run"]


def test_retries(flow):
    passed = flow(step({"execution": {"status": "passed", "attempt": 2}}))
    failed = flow(step(broken(attempt=3)))
    assert (passed.status, passed.flaky, passed.steps[0].retries) == ("passed", True, 2)
    assert (failed.status, failed.flaky, failed.steps[0].retries) == ("failed", False, 2)


def test_polling_is_not_flakiness(flow):
    polled = flow(step({"execution": {"status": "passed", "attempt": 2}}, test={"retry": {"times": 5}}))
    assert (polled.status, polled.flaky, polled.steps[0].retries) == ("passed", False, 2)


@pytest.mark.parametrize("mark", [{"unverifiable": True}, {"tags": ["Unverifiable"]}, {"tags": "sms, unverifiable"}])
def test_unverifiable_never_hides_a_failure(flow, mark):
    assert flow(step(), **mark).status is Status.UNVERIFIABLE
    assert flow(step(broken()), **mark).status is Status.FAILED


def test_a_count_of_zero_written_as_text_is_no_failure(read):
    entry = {"file": "a.md", "status": "passed", "steps": {"failed": "0"}}
    assert read({"a.md": copy(step())}, [entry]).tests[0].status is Status.PASSED


def test_a_failure_in_either_the_index_or_the_copy_counts(read):
    entries = [
        {"file": "a.md", "status": "failed", "error": "Invalid markdown flow"},
        {"file": "b.md", "status": "passed"},
    ]
    run = read({"a.md": copy("```step\nmethod: [get\n```"), "b.md": copy(step(), status="failed")}, entries)
    assert [(test.status, test.message) for test in run.tests] == [("error", "Invalid markdown flow"), ("error", "")]
    assert run.tests[0].steps[0].source == "method: [get"
    assert "none of its flows" in read({"a.md": copy(step())}, status="failed").crashed


def test_fences_follow_markdown(flow):
    example = "````markdown\n```step\nmethod: example\n```\n````"
    result = "execution:\n  status: passed\nresponse:\n  body: |\n    ```step\n    ---\n    ```\n"
    test = flow(
        f"{example}\n\n``` not a `fence`",
        f"  ~~~YAML Step\n  method: one\n  ~~~\n\nBetween.\n\n````step-result\n{result}````",
        "    ```step\n    method: indented code\n    ```",
        "```flow-step\nmethod: two\n```",
        "The end.",
    )
    first, second = test.steps
    assert (first.source, first.prose) == ("method: one", f"{example}\n\n``` not a `fence`")
    assert first.response.body == "```step\n---\n```\n"
    assert second.prose == "Between.\n\n    ```step\n    method: indented code\n    ```"
    assert (second.name, test.closing) == ("two", "The end.")


def test_a_result_with_invalid_yaml_keeps_its_outcome_and_text(flow):
    (only,) = flow(block("step", CALL), "```step-result\nexecution:\n  status: error\nresponse: [1\n```").steps
    assert only.status is Status.FAILED
    assert "response: [1" in only.output


@pytest.mark.parametrize(
    "save", [lambda t: t.replace("\n", "\r\n").encode(), lambda t: t.encode("utf-8-sig"), lambda t: t.encode("utf-16")]
)
def test_a_copy_reads_the_same_however_it_was_saved(read, save):
    content = copy("Café.", step(broken()), "End.")
    assert read({"a.md": save(content)}).tests == read({"a.md": content}).tests


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("```sh\n# comment\n```\n## Pay in C# ##\n# Later", "Pay in C#"),
        ("No heading", "pay"),
        ("---\ntitle: 7\n---", "7"),
    ],
)
def test_titles(source, name):
    assert ronsel.flow_as_written(source, "shop/pay.md").name == name


def test_a_flow_as_written_matches_its_copy(flow):
    def wording(test):
        return test.name, test.description, test.closing, [(each.prose, each.source) for each in test.steps]

    source = (
        f"---\ntitle: 'Order'\ndescription: D\n---\nFirst.\n{block('step', CALL)}\nSecond.\n{block('step', CALL)}\nEnd."
    )
    written = ronsel.flow_as_written(source.replace("\n", "\r\n"), "a.md")
    assert wording(written) == wording(flow("First.", step(), "Second.", step(broken()), "End.", description="D"))
    assert ronsel.flow_as_written(copy(step(broken()), status="failed"), "a.md").status is Status.NOT_RUN


@given(
    st.lists(
        st.sampled_from(["```", "````", "~~~", "step", "step-result", "---", "\n", "\n", " ", "# a", "a: [", "a: 1"])
    )
)
def test_any_document_is_read_without_results(pieces):
    test = ronsel.flow_as_written("".join(pieces), "a.md")
    assert test.name
    assert {test.status, *(each.status for each in test.steps)} == {Status.NOT_RUN}


def test_a_killed_run_is_crashed(read):
    entries = [{"file": "a.md", "status": "running"}, {"file": "b.md", "title": "B", "status": "running"}]
    run = read({"a.md": copy(step())}, [*entries, {"file": "c.md", "status": "pending"}], status="running")
    assert [(test.name, test.status) for test in run.tests] == [("Order", "passed"), ("B", "not_run"), ("c", "not_run")]
    assert "2 of 3 flows" in run.crashed
    assert read({"a.md": copy(step())}, status="running").crashed


def test_run_json_cut_anywhere_is_a_crash_that_keeps_the_finished_flows(tmp_path):
    write_run(tmp_path, {"a.md": copy(step()), "x/b.md": copy(step(broken()), status="failed")})
    whole = (tmp_path / "run.json").read_text()
    for length in range(0, len(whole), 3):
        (tmp_path / "run.json").write_text(whole[:length])
        assert ronsel.recognises(tmp_path), length
        run = ronsel.read(tmp_path, "run")
        assert (bool(run.crashed), run.info.id, [test.status for test in run.tests]) == (
            True,
            "run-1",
            ["passed", "failed"],
        )


@pytest.mark.parametrize("index", ['{"branch": "main"}', '{"id": "7", "branch": "main",', '{"flows": [1]}', "[]", ""])
def test_other_run_files_are_not_ronsels(tmp_path, index):
    (tmp_path / "run.json").write_text(index)
    assert not ronsel.recognises(tmp_path)


def test_wrong_shapes_and_limits_are_refused(read):
    with pytest.raises(LedgerError, match=r"run/run\.json is not as ronsel writes it"):
        read({}, [{"status": "failed"}])
    with pytest.raises(LedgerError, match="Flow 1 of run is nested"):
        read({"a.md": copy("```step\n" + "[" * 500 + "\n```")})


def test_paths_and_links_cannot_leave_the_folder(tmp_path, read):
    outside = tmp_path / "outside.md"
    outside.write_text(copy("private", step()))
    (tmp_path / "run").mkdir()
    (tmp_path / "run/link.md").symlink_to(outside)
    (tmp_path / "run/up").symlink_to(tmp_path)
    files = [
        "../outside.md",
        "..\\outside.md",
        str(outside),
        "link.md",
        "up/outside.md",
        "nul\0.md",
        "n" * 5000 + ".md",
    ]
    run = read({}, [{"file": file, "status": "failed"} for file in files])
    assert [(test.status, test.steps) for test in run.tests] == [("error", ())] * len(files)
    assert run.notices == ("Steps are not shown for 7 finished flows with no copy inside run.",)


def test_uploads(read):
    copies, sent = {"a.md": copy(step())}, {"target": "sharepoint", "at": START, "path": "R/1.html", "url": None}
    (upload,) = read(copies, upload=sent | {"status": "uploaded"}).uploads
    assert (upload.path, upload.url, upload.at.year) == ("R/1.html", "", 2026)
    failed = read(copies, upload=sent | {"status": "failed", "error": "403"})
    assert (failed.uploads, failed.crashed, failed.notices) == ((), None, ("ronsel could not upload its report: 403",))


def test_what_ronsel_leaves_in_clear_is_masked(cli, tmp_path):
    mismatch = {"message": "Value mismatch at user.token", "expected": "planted-wanted", "actual": "planted-given"}
    result = broken(body=[mismatch]) | {"response": {"headers": {"set-cookie": "sid=planted-cookie-1"}}}
    test = {"body": {"user": {"token": "planted-wanted"}, "secrets": {"db": "planted7Qx91Lm"}}}
    write_run(tmp_path / "run", {"a.md": copy(step(result, test=test))})
    cli("report", "run", "--format", "json", "-o", "out.json")
    written = (tmp_path / "out.json").read_text()
    assert "Value mismatch at user.token" in written
    assert "planted" not in written
