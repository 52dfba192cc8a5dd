import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.errors import LedgerError
from testledger.history import judge_alone
from testledger.model import Check, Response, Status, Step
from testledger.settings import Settings
from testledger.settings.schema import CauseRule, KnownIssue
from tests.history.stories import DEFAULTS, result, run_of


def judged(*failures, settings=DEFAULTS, **run):
    """Each failure is a message, or the fields of a failed test."""
    fields = [{"message": failure} if isinstance(failure, str) else {"message": "", **failure} for failure in failures]
    return judge_alone(run_of(1, [result(f"test_{at}", "f", **one) for at, one in enumerate(fields)], **run), settings)


def sizes(run):
    return [len(cause.tests) for cause in run.causes]


def python_trace(function, file="/ci/shop/tax.py", line=9):
    return f'Traceback (most recent call last):\n  File "{file}", line {line}, in {function}\n    go()\n'


@pytest.mark.parametrize(
    "messages",
    [
        ("order 17 has total -3.50", "order 1,204 has total 12"),
        ("no user 0b9c1f7e-aaaa-4bbb-8ccc-deadbeefcafe", "no user ffffffff-1234-4321-abcd-abcdefabcdef"),
        ("<Cart object at 0x7f3a> is locked", "<Cart object at 0xdeadbeef> is locked"),
        ("token expired at 2026-12-01T09:00:00Z", "token expired at 2027-01-15T23:59:01.250+01:00"),
        ("token expired on Mon, 30 Nov 2026", "token expired on Tue, 1 Dec 2026"),
        ("cannot open /home/a/build-1/rates.csv", "cannot open D:\\agent\\work\\rates.csv"),
        ("KeyError: 'value'", "KeyError: 'value'"),
        ("no order ORD-8F3KQ2", "no order ORD-XQZWKY"),
        ("no mail for ann@example.com", "no mail for bob.b@example.org"),
        ("\x1b[31mthe total is wrong\x1b[0m", "the total is wrong"),
        ("tax_test.go:12: the rate is wrong", "tax_test.go:40: the rate is wrong"),
    ],
)
def test_what_varies_does_not_split_a_cause(messages):
    assert sizes(judged(*messages)) == [2]


def test_the_innermost_frame_counts_but_not_its_line_or_machine():
    failures = [
        {"message": "KeyError: 'rate'", "trace": trace}
        for trace in (python_trace("rate"), python_trace("rate", "C:\\b\\tax.py", 70), python_trace("discount"))
    ]
    assert sizes(judged(*failures)) == [2, 1]


def test_routes_are_not_paths_of_a_machine():
    assert sizes(
        judged("no reply from /api/orders/7", "no reply from /api/orders/8", "no reply from /api/users/7")
    ) == [2, 1]


def test_two_faults_in_one_function_are_two():
    assert sizes(judged(*({"message": m, "trace": python_trace("rate")} for m in ("no rate", "no country")))) == [1, 1]


@pytest.mark.parametrize(
    "message",
    [
        "",
        "assert False",
        "AssertionError",
        "AssertionError: assert 1 == 2",
        "expected 3 to equal 4",
        "expected:<1> but was:<2>",
        "Error: expect(received).toBe(expected) // Object.is equality\n\nExpected: 2\nReceived: 1",
        "Test timeout of 30000ms exceeded.",
    ],
)
def test_words_that_say_nothing_join_tests_only_through_a_shared_frame(message):
    assert sizes(judged(message, {"message": message, "suite": "tests.cart.test_it"})) == [1, 1]
    own = [{"message": message, "trace": python_trace(f"test_{at}", "test_it.py")} for at in range(2)]
    assert sizes(judged(*own)) == [1, 1]
    anonymous = {"message": message, "trace": "    at Object.<anonymous> (/ci/cart.test.js:4:2)"}
    assert sizes(judged(anonymous, anonymous)) == [1, 1]
    helper = {"message": message, "trace": python_trace("check_total")}
    assert sizes(judged(helper, helper)) == [2]


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (("expected 107 but got 100", "expected 54 but got 50"), [2]),
        (("assert False", "assert False"), [1, 1]),
        (("assert 0", "assert 0"), [1, 1]),
        (("Test timeout of 300ms exceeded.", "Test timeout of 300ms exceeded."), [1, 1]),
    ],
)
def test_without_frames_only_comparisons_of_numbers_join_the_tests_of_a_module(messages, expected):
    assert sizes(judged(*messages)) == expected


def test_fifty_refused_connections_are_one_entry():
    failures = [
        {"message": f"ConnectionError: port={5000 + at}: Connection refused", "trace": python_trace(f"call_{at}")}
        for at in range(50)
    ]
    run = judged(*failures)
    assert (sizes(run), run.verdict) == ([50], "environment_error")
    assert run.causes[0].title == "ConnectionError: … Connection refused"


@pytest.mark.parametrize(
    "failure",
    [
        "getaddrinfo ENOTFOUND api.example.test",
        "javax.net.ssl.SSLHandshakeException: PKIX path building failed",
        "OSError: [Errno 28] No space left on device",
        "browserType.launch: Executable doesn't exist at /ms-playwright/chromium",
        "HTTPError: 503 Server Error: Service Unavailable for url: http://shop.test/",
        "Request failed with status code 502",
        "AssertionError: expected response to have status code 200 but got 504",
        "assert 503 == 200",
        "ConnectionError: HTTPConnectionPool(host='db', port=5432): Max retries exceeded",
        "could not connect to db:5432",
        "DNS lookup failed for api.test",
        "Error: the browser did not start",
        "expected 200 OK, got 503 Service Unavailable",
        "expected nil error, got dial tcp [::1]:80: connect: connection refused",
        "Received unexpected error:\n dial tcp 127.0.0.1:5432: connect: connection refused",
        {
            "message": "TypeError: fetch failed",
            "trace": "TypeError: fetch failed\n  [cause]: Error: connect ECONNREFUSED",
        },
        {"message": "no context", "trace": "x\nCaused by: java.net.ConnectException: Connection refused"},
        {"message": "expected ok", "response": Response(503)},
        {"steps": (Step("pay", Status.FAILED, message="value mismatch", response=Response(502)),)},
    ],
)
def test_environment_errors(failure):
    assert judged(failure).verdict == "environment_error"


@pytest.mark.parametrize(
    "failure",
    [
        "AssertionError: expected 'ok' to equal 'connection refused'",
        "assert 'ECONNREFUSED' in log",
        "AssertionError: the connection refused banner is missing",
        "KeyError: 'connection refused'",
        "expected status 503 but got 200",
        "expected status 200 but got 500",
        "expected the total to be 200 but was 503",
        "assert 503 == 504",
        "Failed: DID NOT RAISE <class 'ConnectionRefusedError'>",
        "could not connect to the customer's account",
        "Test timeout of 30000ms exceeded.",
        "connect ETIMEDOUT 10.0.0.1:443",
        {"message": "no retry", "trace": "    with raises(ConnectionRefusedError):\n        say('connection refused')"},
    ],
)
def test_what_only_resembles_an_outage(failure):
    assert judged(failure).verdict == "feature_bug"


def test_a_test_named_after_an_outage_is_not_one():
    test = result("handles connection refused", "f", message="handles connection refused: no banner")
    assert judge_alone(run_of(1, [test]), DEFAULTS).verdict == "feature_bug"


def test_network_timeouts_in_several_tests_are_an_outage():
    assert judged(*["connect ETIMEDOUT 10.0.0.1:443"] * 3).verdict == "environment_error"


def test_a_feature_bug_beside_an_outage_decides_the_verdict():
    run = judged("connect ECONNREFUSED", "connect ECONNREFUSED", "KeyError: 'sku'")
    assert (run.verdict, [cause.kind for cause in run.causes]) == ("feature_bug", ["feature_bug", "environment_error"])
    assert run.reason == "1 test failed: KeyError: 'sku'. Another 2 failed through the environment."


@pytest.mark.parametrize(
    ("failure", "title"),
    [
        ({"message": "no rate", "error_type": "com.acme.RateException"}, "RateException: no rate"),
        ({"trace": python_trace("rate") + "ValueError: no rate for NO"}, "ValueError: no rate for NO"),
        (
            {"message": "Failed", "trace": "=== RUN   TestTax\n    tax_test.go:9: rate is off"},
            "rate is off in tax_test.go",
        ),
        ({"message": "KeyError: 'currency'", "trace": python_trace("charge")}, "KeyError: 'currency' in charge"),
        ({"message": "connect ECONNREFUSED", "trace": python_trace("charge")}, "connect ECONNREFUSED"),
        ("the row count differs\nthe sum differs", "the row count differs"),
        ("Expected: String\nActual: Int32", "Expected: String Actual: Int32"),
        ("expected 1 to be 2", "expected 1 to be 2 (test_0)"),
        ('failed on setup with "OSError: no fixture"', "OSError: no fixture"),
        ({"checks": (Check("has a token", Status.FAILED, "it is missing"),)}, "has a token: it is missing"),
        ("", "Failed without a message (test_0)"),
    ],
)
def test_titles(failure, title):
    assert judged(failure).causes[0].title == title


TEXTS = st.lists(st.sampled_from([*"\n\r\t :1é", "\x1b[31m", "E   ", "Error", "a.py:3", "word" * 20])).map("".join)


@given(TEXTS, TEXTS, TEXTS)
def test_any_failure_has_a_short_one_line_title(message, trace, error_type):
    (cause,) = judged({"message": message, "trace": trace, "error_type": error_type}).causes
    assert 0 < len(cause.title) <= 120
    assert not {"\n", "\r", "\x1b"} & set(cause.title)


@pytest.mark.parametrize(
    ("marks", "verdict"),
    [
        ("", "empty"),
        ("ss", "empty"),
        ("sn", "empty"),
        ("un", "passed"),
        ("pu", "passed"),
        ("pr", "flaky"),
        ("rf", "feature_bug"),
    ],
)
def test_verdicts_without_a_past(marks, verdict):
    run = judge_alone(run_of(1, [result(f"test_{at}", mark) for at, mark in enumerate(marks)]), DEFAULTS)
    assert (run.verdict, run.changes) == (verdict, None)


def test_a_crash_comes_first_and_always_has_a_reason():
    assert (judged("no", crashed="Killed.").verdict, judged("no", crashed="Killed.").reason) == ("crashed", "Killed.")
    assert judged(crashed="").reason == "The run ended before it finished."


def test_a_stated_verdict_gives_the_kind_and_settings_override_it():
    assert judged("no rate", stated_verdict="environment_error").verdict == "environment_error"
    settings = Settings(causes=(CauseRule("ECONNREFUSED", "feature_bug"),))
    assert judged("connect ECONNREFUSED", settings=settings, stated_verdict="flaky").verdict == "feature_bug"


def test_a_rule_for_the_environment_joins_what_it_matches():
    settings = Settings(causes=(CauseRule("(?i)licence server", "environment_error"),))
    run = judged("Licence server is busy", "no licence server", settings=settings)
    assert (run.verdict, sizes(run)) == ("environment_error", [2])


def test_a_bad_pattern_names_its_setting():
    with pytest.raises(LedgerError, match="entry 2 of the setting `known_issues`"):
        judged("no", settings=Settings(known_issues=(KnownIssue("ok"), KnownIssue("(?=secret"))))


def test_a_known_issue_labels_a_cause_only_if_it_covers_every_test():
    issue = KnownIssue("test_0|no stock", "https://tickets.test/1", "@shop", date(2020, 1, 1))
    run = judged("no rate", "no rate", "no stock", settings=Settings(known_issues=(issue,)))
    assert [cause.known and cause.known.expires for cause in run.causes] == [None, date(2020, 1, 1)]
    assert (run.verdict, run.totals.failed) == ("feature_bug", 3)


def test_judging_alone_needs_no_archive():
    code = "import sys, testledger.history; print({'arro3', 'testledger.archive'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
