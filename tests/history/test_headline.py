"""What the headline says, and the figures behind it."""

from datetime import UTC, date, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.history.headline import headline_of
from testledger.history.stream_builds import tracked_builds
from testledger.history.trends import Trends
from testledger.model.periods import Period, parse_period
from testledger.views.dashboard import badge_of, lead_of
from testledger.views.figures import figure_set
from testledger.views.links import FROM_ROOT
from tests.history.stories import START, fold, result, run_of, runs_of


def trends_of(runs, zone=UTC):
    history = fold(sorted(runs, key=lambda run: run.info.started))
    return Trends(history, tracked_builds(history, zone), zone)


def headline(runs, last=None):
    trends = trends_of(runs)
    return headline_of(trends, Period.ending(last or trends.last_day, 7))


def checkout(row):
    return runs_of({"checkout.a": row, "checkout.b": row})


def stream(row, module, size=10, **labels):
    """One run a day, in which two tests follow the row. Nothing runs where it has a space."""
    tests = [
        [result(f"{module}.t{at}", mark if at < 2 else "p", module=module) for at in range(size)]
        for mark in row.replace(" ", "p")
    ]
    name = "-".join(labels.values())
    return [run_of(day, tests[day], id=f"{name}-{day}", **labels) for day, mark in enumerate(row) if mark != " "]


def is_green(found):
    tones = {lead_of(found, FROM_ROOT).tone[0], badge_of(found).tone}
    assert len(tones) == 1
    return tones == {"p"}


@pytest.mark.parametrize(
    ("row", "trend", "text"),
    [
        ("ppppppp pppppff", "worse", "2 tests fail in checkout; worse since 13 Dec"),
        ("ppppppp ppppppe", "worse", "2 tests fail in checkout (environment); worse since 14 Dec"),
        ("ppppppe ppppfff", "worse", "2 tests fail in checkout; worse since 12 Dec"),
        ("ppppppp ppffffp", "worse", "All 22 tests pass; the week was worse than the one before"),
        ("ppppppp peeeepp", "worse", "All 22 tests pass; the week was worse than the one before"),
        ("ppfffff ppppppp", "better", "All 22 tests pass; the week was better than the one before"),
        ("ppppppp ppppppp", "steady", "All 22 tests pass; the week was much like the one before"),
        ("p fffffff fffffff", "steady", "2 tests fail in checkout; the week was much like the one before"),
        ("p fffffff sssssss", "unknown", "2 failing tests no longer run; the week cannot be compared"),
        ("p fffffff ffffff-", "unknown", "2 failing tests no longer run; the week cannot be compared"),
        ("p fffffff -------", "unknown", "2 failing tests no longer run; the week cannot be compared"),
        ("sssssss sssssss", "steady", "20 tests pass and 2 went unchecked; the week was much like the one before"),
        ("ppp", "steady", "All 22 tests pass; steady so far"),
        ("ff", "unknown", "2 tests fail in checkout; too little history to compare"),
        ("p", "unknown", "All 22 tests pass; too little history to compare"),
    ],
)
def test_headlines(row, trend, text):
    found = headline(checkout(row.replace(" ", "")))
    assert (found.trend, found.text) == (trend, text)
    assert is_green(found) == (" pass" in text and trend in ("better", "steady"))


@given(st.text("ppppfes", min_size=8, max_size=16))
def test_the_headline_never_contradicts_its_figures(row):
    trends = trends_of(checkout(row))
    found = headline_of(trends, Period.ending(trends.last_day, 7))
    figures = figure_set(trends, found.period)
    if found.trend in ("better", "steady"):
        assert figures.pass_rate.tone != "f"
    if found.trend == "better":
        assert figures.green_builds.tone != "f"
        assert "p" in (figures.pass_rate.tone, figures.green_builds.tone)
    if found.trend == "worse":
        assert "f" in (figures.pass_rate.tone, figures.green_builds.tone) or found.now.bugs_opened or found.failing
    assert not (is_green(found) and row.rstrip("s").endswith(("f", "e")))


def test_a_crash_is_the_headline_and_hides_no_failure():
    runs = checkout("pfff")
    runs[-1].crashed, runs[-1].tests = "Killed.", []
    found = headline(runs)
    assert found.text == "2 tests fail in checkout and the latest run crashed; worse since 2 Dec"
    assert (found.state, found.run_id, found.now.left_out) == ("crashed", "run-3", 1)


@pytest.mark.parametrize("nights", [1, 5])
def test_a_few_tests_are_not_the_suite(nights):
    runs = checkout("p" * 16)
    for run in runs[-nights:]:
        del run.tests[3:]
    found = headline(runs)
    assert found.text.startswith("Only 3 of 22 tests ran; ")
    assert found.trend in ("worse", "unknown")
    assert not is_green(found)


def test_a_fix_in_one_stream_does_not_hide_a_break_in_another():
    found = headline(stream("f" * 10 + "pppp", "cart", kind="unit") + stream("p" * 13 + "g", "login", kind="e2e"))
    assert (found.trend, found.text) == (
        "worse",
        "2 tests fail in login; worse since 14 Dec, despite a higher pass rate",
    )


def test_a_stream_that_stopped_is_news_for_a_while():
    def after(days):
        return headline(stream("ppp", "flows", kind="e2e") + stream("p" * days, "cart", kind="unit"))

    assert after(40).text == "All 10 tests pass, but e2e has stopped; the week was much like the one before"
    assert (is_green(after(40)), is_green(after(70))) == (False, True)


def test_a_nightly_that_missed_a_week_is_news_but_a_fortnightly_is_not():
    unit = stream("p" * 24, "cart", kind="unit")
    assert headline(unit + stream("p" * 15, "flows", kind="e2e")).text.startswith(
        "All 10 tests pass, but e2e has not run for a week"
    )
    fortnightly = stream("p" + " " * 13 + "p", "flows", kind="e2e")
    assert is_green(headline(unit + fortnightly))
    assert is_green(headline(fortnightly))


def test_a_fix_in_one_module_hides_no_break_in_another_and_an_old_bug_may_spread():
    swapped = runs_of({"cart.a": "p" + "f" * 9 + "pppp", "cart.b": "p" + "f" * 9 + "pppp", "tax.a": "p" * 13 + "g"})
    assert headline(swapped).trend == "worse"
    spread = runs_of({"cart.a": "p" + "f" * 20, "cart.b": "p" * 20 + "f"}, steady=300)
    assert headline(spread).text == "2 tests fail in cart; worse since 21 Dec"
    assert headline(spread).reason.startswith("A bug from 2 Dec has spread: ")


def test_running_a_failing_suite_more_often_is_not_a_decline():
    found = headline(stream("p" * 14, "cart", kind="unit") + stream("f      fffffff", "flows", size=3, kind="e2e"))
    assert found.now.pass_rate < found.before.pass_rate - 0.1
    assert (found.trend, found.text) == ("unknown", "2 tests fail in flows; the week ran a different mix of streams")


def test_many_causes_still_make_one_short_sentence():
    def tests(mark):
        own = [f"{'abcdefghij'[at // 10]}{'abcdefghij'[at % 10]}_service_with_a_long_name" for at in range(97)]
        return [result(f"{name}.t", mark, message=f"KeyError: {name}", module=name) for name in own]

    assert (
        headline([run_of(0, tests("p")), run_of(1, tests("f"))]).text
        == "97 tests fail in 97 modules; worse since 2 Dec"
    )


def test_figures_count_each_test_once_and_leave_out_partial_runs():
    runs = [*stream("ppppppp" + "pffpppf", "cart", environment=name) for name in ("linux", "macos")]
    del runs[11].tests[1:]
    now = headline(runs).now
    assert (now.runs, now.left_out, now.passed, now.failed, now.suite_size) == (14, 1, 118, 12, 10)
    assert (now.builds, now.green_builds, now.bugs_opened, now.bugs_fixed, now.open_bugs) == (7, 3, 2, 1, 1)
    assert now.seconds_to_fix == timedelta(days=2).total_seconds()


def test_a_flaky_tests_flips_are_not_bugs_opened_and_fixed():
    runs = runs_of({"cart.steady": "p" * 21, "cart.flaky": "pppfppfpppfppfppfppfp"})
    trends = trends_of(runs)
    assert {bug.kind for bug in trends.bugs} == {"flaky"}
    now = headline(runs).now
    assert (now.failed, now.bugs_opened, now.bugs_fixed, now.seconds_to_fix) == (2, 0, 0, None)


def test_a_new_streams_time_is_not_shown_as_a_slowdown():
    runs = stream("p" * 14, "cart", environment="linux") + stream(" " * 10 + "pppp", "cart", environment="macos")
    for run in runs:
        run.info.duration = 60
    trends = trends_of(runs)
    assert figure_set(trends, Period.ending(trends.last_day, 7)).duration[1:] == ("2 min", "▲ 1 min", "s")


def test_a_period_knows_nothing_of_later_runs_and_says_when_it_has_none():
    runs = checkout("ppppff")
    assert headline(runs, date(2026, 12, 4)).text == "All 22 tests pass; steady so far"
    late = headline(runs, date(2027, 1, 20))
    assert (late.text, late.now.pass_rate, is_green(late)) == (
        "No runs since 6 Dec 2026, when 2 tests failed",
        None,
        False,
    )
    assert headline([], date(2027, 1, 20)).text == "No runs yet"


def test_days_are_those_of_the_time_zone():
    assert START.hour == 9
    assert trends_of(checkout("p"), ZoneInfo("Pacific/Honolulu")).last_day == date(2026, 11, 30)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("7d", "30 Dec 2026 to 5 Jan 2027"),
        ("12h", "5 Jan 2027"),
        ("36h", "4 Jan to 5 Jan 2027"),
        ("2027-01-02", "2 Jan to 5 Jan 2027"),
    ],
)
def test_periods_are_whole_days(text, label):
    assert parse_period(text, date(2027, 1, 5), UTC).label() == label


@given(st.dates(date(2020, 1, 1), date(2030, 1, 1)), st.integers(1, 500), st.sampled_from(["week", "month", "quarter"]))
def test_the_parts_of_a_period_cover_it_once(last, days, unit):
    parts = Period.ending(last, days).split(unit)
    assert (sum(part.days for part in parts), parts[-1].last) == (days, last)
    assert len({Period.around(part.first, unit) for part in parts}) == len(parts)
    assert all(part.last in Period.around(part.first, unit) for part in parts)
