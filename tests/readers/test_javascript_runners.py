import json
from base64 import b64encode

import pytest

from tests.readers.json_samples import (
    STACK,
    STARTED,
    ctrf,
    jest,
    jest_case,
    mocha,
    mocha_case,
    mochawesome,
    outcomes,
    playwright,
    playwright_case,
    read,
)

ERROR = {"message": "TypeError: no price", "stack": STACK}
PASSED, FAILED = {"status": "passed", "duration": 250}, {"status": "failed", "error": ERROR}


def test_jest_keeps_the_evidence_of_a_failure(tmp_path):
    details = [{"matcherResult": {"expected": {"a": 2}, "actual": 0, "pass": False}}]
    case = jest_case(
        "totals", "failed", failureMessages=[STACK], failureDetails=details, duration=250, location={"line": 9}
    )
    run = read(tmp_path, jest(case, status="failed", message="  ● cart › totals\n\n no price"))
    [test] = run.tests
    assert (test.message, test.trace, test.error_type) == ("TypeError: no price", STACK, "TypeError")
    assert (test.expected, test.actual, test.duration, test.line) == ({"a": 2}, 0, 0.25, 9)
    assert (run.info.started.isoformat(), run.info.duration) == (STARTED, 1.5)


@pytest.mark.parametrize(
    "root", ["/home/runner/work/shop/shop", "/Users/dev/code/shop", "D:\\a\\shop\\shop", "/builds/x"]
)
def test_jest_names_a_test_the_same_in_every_checkout(tmp_path, root):
    [test] = read(tmp_path, jest(jest_case("adds"), root=root)).tests
    assert (test.suite, test.file) == ("src/cart.test.js > cart", "src/cart.test.js")


def test_jest_and_vitest_retries(tmp_path):
    report = jest(
        jest_case("jest", invocations=3, retryReasons=[STACK]),
        jest_case("vitest", failureMessages=[STACK]),
        jest_case("never", "failed", invocations=2),
        jest_case("later", "todo"),
    )
    tests = read(tmp_path, report).tests
    assert [(test.flaky, len(test.attempts)) for test in tests] == [(True, 2), (True, 1), (False, 1), (False, 0)]
    assert (tests[1].message, tests[1].attempts[0].message) == ("", "TypeError: no price")


@pytest.mark.parametrize(
    ("cases", "message", "expected"),
    [
        ([], "  ● Test suite failed to run\n\n    Cannot find module 'tax'\n\n    > 1 | x", "Cannot find module 'tax'"),
        ([jest_case("a", "failed")], "  ● a\n\n  no\n\n  ● Test suite failed to run\n\n    teardown", "teardown"),
        ([], "Cannot find package 'tax'", "Cannot find package 'tax'"),
        ([jest_case("a", "skipped")], "", "A hook failed, or the file did not load."),
    ],
)
def test_a_jest_file_that_fails_outside_its_tests_is_an_entry(tmp_path, cases, message, expected):
    *others, entry = read(tmp_path, jest(*cases, status="failed", message=message)).tests
    assert (len(others), entry.status, entry.file, entry.message) == (len(cases), "error", "src/cart.test.js", expected)


@pytest.mark.parametrize(
    "claim", [{"success": False}, {"numFailedTests": 1.0}, {"numFailedTests": "1"}, {"wasInterrupted": True}]
)
def test_a_jest_header_that_claims_trouble_is_believed(tmp_path, claim):
    assert read(tmp_path, jest(jest_case("adds"), **claim)).crashed


def test_an_unknown_status_is_an_error_and_a_missing_one_a_crash(tmp_path):
    run = read(tmp_path, jest(jest_case("a", "exploded"), jest_case("b", None)))
    assert outcomes(run) == [("a", "error")]
    assert run.crashed == "results.json lists 1 test without a result."


def test_mocha_tells_equal_titles_apart(tmp_path):
    failed = mocha_case("same", duration=1, err={**ERROR, "expected": "2", "actual": "1"})
    run = read(
        tmp_path, mocha([mocha_case("same", duration=1, speed="fast", currentRetry=1)], [failed], [mocha_case("same")])
    )
    assert [(test.status, test.flaky) for test in run.tests] == [
        ("passed", True),
        ("failed", False),
        ("skipped", False),
    ]
    test = run.tests[1]
    assert (test.suite, test.error_type, test.expected, test.actual) == ("test/cart.js > cart", "TypeError", "2", "1")


def test_a_mocha_hook_that_failed_is_an_entry(tmp_path):
    run = read(tmp_path, mocha([mocha_case("adds")], hooks=[mocha_case('"after all" hook', err=ERROR)]))
    assert outcomes(run) == [("adds", "passed"), ('"after all" hook', "error")]


def test_a_mocha_test_that_fails_after_passing_counts_once_as_failed(tmp_path):
    twice = mocha_case("twice", speed="fast", err={"message": "done() called multiple times"})
    assert outcomes(read(tmp_path, {**mocha(failures=[twice]), "passes": [twice]})) == [("twice", "failed")]


def test_mochawesome_hooks_and_the_tests_that_they_stopped(tmp_path):
    hooks = [{"title": "quiet hook"}, {"title": "db hook", "fail": True, "err": {"message": "no db", "diff": "- 1"}}]
    cases = ({"title": "reads", "skipped": True}, {"title": "later", "state": "pending", "skipped": True})
    run = read(tmp_path, mochawesome(*cases, file="/checks/cart.js", beforeHooks=hooks))
    assert outcomes(run) == [("reads", "not_run"), ("later", "skipped"), ("db hook", "error")]
    assert (run.tests[2].suite, run.tests[2].message, run.tests[2].trace) == ("checks/cart.js > cart", "no db", "- 1")


def test_mochawesome_from_cypress_names_the_file_on_the_root(tmp_path):
    report = mochawesome({"title": "pays", "pass": True}, file="")
    report["results"][0]["file"] = "cypress/e2e/cart.cy.js"
    assert read(tmp_path, report).tests[0].file == "cypress/e2e/cart.cy.js"


def test_mochawesome_context(tmp_path):
    inline = {"title": "page", "value": "data:image/png;base64,AAEC"}
    context = json.dumps(["a note", "shots/a.png", inline, {"title": "order", "value": {"id": 1}}])
    [test] = read(tmp_path, mochawesome({"title": "pays", "pass": True, "context": context})).tests
    assert [(each.name, each.path, each.data) for each in test.attachments] == [
        ("a.png", "shots/a.png", None),
        ("page", "", b"\0\1\2"),
    ]
    assert (test.output, test.properties) == ("a note", {"order": {"id": 1}})


def test_playwright_keeps_projects_and_every_attempt(tmp_path):
    first = {
        **FAILED,
        "stdout": [{"text": "a"}, {"buffer": b64encode(b"b").decode()}],
        "steps": [{"title": "open", "steps": [{"title": "click", "error": ERROR}]}],
        "attachments": [
            {"name": "log", "contentType": "text/plain", "body": b64encode("größe".encode()).decode()},
            {"name": "page", "contentType": "image/png", "path": "/w/out/a.png"},
        ],
    }
    cases = (playwright_case("flaky", first, PASSED), playwright_case("unexpected", FAILED, project="webkit"))
    run = read(tmp_path, playwright(*cases, gitCommit={"hash": "abc123", "branch": "main"}))
    flaky, failed = run.tests
    assert (flaky.suite, flaky.file, flaky.line) == ("cart.spec.ts > checkout", "e2e/cart.spec.ts", 7)
    assert (flaky.status, flaky.flaky, flaky.duration, flaky.message, flaky.tags) == (
        "passed",
        True,
        0.25,
        "",
        ("smoke",),
    )
    [attempt] = flaky.attempts
    assert (attempt.output, attempt.steps[0].steps[0].status) == ("ab", "failed")
    assert [(each.text, each.path) for each in attempt.attachments] == [("größe", ""), ("", "/w/out/a.png")]
    assert (failed.variant, failed.message, failed.trace) == ("webkit", "TypeError: no price", STACK)
    assert (run.info.commit, run.info.branch, run.info.started.isoformat()) == ("abc123", "main", STARTED)


def test_playwright_skips_and_expected_failures(tmp_path):
    skip = [{"type": "skip", "description": "not on CI"}]
    report = playwright(
        playwright_case("skipped", {"status": "skipped"}, expected="skipped", annotations=skip),
        playwright_case("skipped"),
        playwright_case("expected", FAILED, expected="failed"),
        playwright_case("unexpected", PASSED, expected="failed"),
        playwright_case("unexpected", FAILED, {"status": "skipped"}),
    )
    assert [(test.status, test.message) for test in read(tmp_path, report).tests] == [
        ("skipped", "not on CI"),
        ("not_run", ""),
        ("passed", ""),
        ("failed", "Expected to fail, but passed."),
        ("failed", "TypeError: no price"),
    ]


def test_playwright_errors_outside_tests(tmp_path):
    errors = [
        {**ERROR, "location": {"file": "/w/e2e/tax.spec.ts"}},
        {"message": "\x1b[31mTesting stopped early after 1"},
    ]
    run = read(tmp_path, playwright(playwright_case("skipped", {"status": "interrupted"}), errors=errors))
    assert [(test.status, test.file) for test in run.tests[1:]] == [("error", "e2e/tax.spec.ts")]
    assert not run.crashed


def test_an_interrupted_playwright_run_crashed(tmp_path):
    cases = (playwright_case("expected", PASSED), playwright_case("skipped", {"status": "interrupted"}))
    assert "interrupted" in read(tmp_path, playwright(*cases)).crashed


def test_ctrf_statuses_suites_and_environment(tmp_path):
    report = ctrf(
        {"name": "a", "status": "pending", "suite": "cart > tax", "browser": "webkit", "duration": 250},
        {"name": "b", "status": "other", "rawStatus": "todo", "suite": ["cart", "tax"]},
        {"name": "c", "status": "other", "rawStatus": "timedOut", "filePath": "/home/ci/shop/test/a.js"},
        environment={"branchName": "main", "commit": "abc", "buildNumber": 12, "osPlatform": "linux"},
    )
    run = read(tmp_path, report)
    assert outcomes(run) == [("a", "skipped"), ("b", "skipped"), ("c", "error")]
    assert [test.suite for test in run.tests] == ["cart > tax", "cart > tax", "test/a.js"]
    assert (run.tests[0].variant, run.tests[0].duration, run.properties) == ("webkit", 0.25, {"osPlatform": "linux"})
    assert (run.info.branch, run.info.commit, run.info.build, run.info.duration) == ("main", "abc", "12", 2)


@pytest.mark.parametrize(
    ("status", "retries", "listed", "attempts", "flaky"),
    [
        ("passed", 2, [], 2, True),
        ("passed", 1, ["failed"], 1, True),
        ("passed", 1, ["failed", "passed"], 1, True),
        ("failed", 1, ["failed"], 1, False),
        ("failed", 1, ["failed", "failed"], 1, False),
        ("passed", 0, ["passed"], 0, False),
    ],
)
def test_ctrf_attempts_with_or_without_the_last(tmp_path, status, retries, listed, attempts, flaky):
    case = {"name": "a", "status": status, "retries": retries, "retryAttempts": [{"status": each} for each in listed]}
    [test] = read(tmp_path, ctrf(case)).tests
    assert (len(test.attempts), test.flaky) == (attempts, flaky)


def test_a_ctrf_summary_that_claims_a_failure_is_believed(tmp_path):
    assert read(tmp_path, ctrf({"name": "a", "status": "passed"}, failed=1)).crashed


@pytest.mark.parametrize(
    "report", [ctrf(), mocha(), mochawesome(), playwright(errors=[{"message": "Error: No tests found"}])]
)
def test_a_report_without_tests_is_empty(tmp_path, report):
    run = read(tmp_path, report)
    assert (run.tests, run.crashed) == ([], None)
