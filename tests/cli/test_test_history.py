"""Asking about one test, and about the flaky ones, without a browser."""

import json

import pytest

import testledger
from testledger import LedgerError
from tests.builders import failed, passed, write_run

STEADY = [passed(f"test_login_{n}", "tests.auth.test_login") for n in range(10)]


@pytest.fixture
def stored(here):
    """`test_total` breaks on day 4. `test_wait` fails on days 1, 3 and 5, and `test_poll` retries on day 2."""
    (here / "testledger.toml").write_text(
        "[[modules]]\nmatch = 'tests.queue.*'\nowner = '@Queues'\n"
        "[[modules]]\nmatch = 'tests.cart.*'\nowner = 'payments'\n"
        "[[known_issues]]\nmatch = 'test_wait'\nnote = 'Waits for the new broker'\n"
    )
    for day in range(7):
        total = failed("test_total", "KeyError: 'price'\x1b[2J", trace="cart.py:12: KeyError")
        wait = failed("test_wait", "assert 0 == 1", suite="tests.queue.test_jobs")
        tests = [
            total if day >= 4 else passed("test_total"),
            wait if day % 2 else passed("test_wait", "tests.queue.test_jobs"),
            passed("test_poll", "tests.mail.test_inbox", flaky=day == 2),
            passed("test_login", "tests.auth.test_login"),
            passed("test_empty"),
            passed("test_empty", "tests.queue.test_jobs"),
        ]
        write_run(here, day, tests + STEADY, duration=60)
    testledger.add("runs", grouping="each")


def test_history_says_why_and_since_which_commit_a_test_fails(stored, cli):
    said = cli("history", "total", "--limit", 2).stdout
    assert "since 2026-03-06 09:00, last good commit" in said
    assert "cart.py:12: KeyError" in said
    assert "Owner: payments" in said
    assert "and 5 older results" in said
    assert "\x1b" not in said


def test_history_as_json_has_every_result_newest_first(stored, cli):
    found = json.loads(cli("history", "test_total", "--json").stdout)
    assert [(each["status"], int(each["commit"], 16)) for each in found["results"]] == [
        ("failed" if day >= 4 else "passed", day) for day in range(6, -1, -1)
    ]
    assert found["results"][0]["message"] == "KeyError: 'price'"
    assert found["results"][0]["duration"] == 0.1
    assert len({each["bug"] for each in found["results"][:3]} - {None}) == 1


@pytest.mark.parametrize(
    "reference",
    ["test_login", "TEST_LOGIN", "tests.auth.test_login::test_login", "tests/auth/test_login.py::test_login"],
)
def test_an_exact_name_wins_over_longer_ones(stored, reference):
    assert testledger.test_history(reference).id == "tests.auth.test_login::test_login"


def test_an_unclear_name_gets_candidates(stored):
    with pytest.raises(LedgerError, match=r"2 tests match.*\n.*test_totals::test_empty\n.*test_jobs::test_empty"):
        testledger.test_history("test_empty")
    with pytest.raises(LedgerError, match=r"nearest names are:\n  test_total"):
        testledger.test_history("test_totla")


def test_a_moved_test_is_found_by_its_old_id(here):
    for day, suite in enumerate(["tests.old.test_it", "tests.new.test_it"]):
        testledger.add(write_run(here, day, [passed("a", suite), passed("b", suite)]))
    found = testledger.test_history("tests.old.test_it::a")
    assert (found.id, len(found.results)) == ("tests.new.test_it::a", 2)


def test_flaky_tests_are_ranked_by_their_cost_and_narrowed_by_owner(stored, cli):
    found = json.loads(cli("flaky", "--json").stdout)
    costs = [(each["name"], each["builds_failed"], each["builds_retried"], each["seconds_lost"]) for each in found]
    assert costs == [("test_wait", 3, 0, 180), ("test_poll", 0, 1, 0.1)]
    assert found[0]["known_issue"]["note"] == "Waits for the new broker"
    said = cli("flaky", "--owner", "queues").stdout
    assert "test_wait" in said
    assert "test_poll" not in said
    assert testledger.flaky(owner="payments") == []
    with pytest.raises(LedgerError, match="The owners are @Queues, payments"):
        testledger.flaky(owner="nobody")
