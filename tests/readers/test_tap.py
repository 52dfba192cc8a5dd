import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.readers import markup
from tests.readers.markup import FIXTURES, is_red, outcomes, read_fixture


def read(text):
    return markup.read(text, "out.txt")


def test_everything_in_a_stream_is_kept():
    run = read_fixture("results.tap")
    first, totals, imports, unnamed, deploys = run.tests
    assert (run.formats, run.crashed) == (("tap",), None)
    assert (first.suite, first.name, first.duration) == ("cart", "größe # 1", 0.25)
    assert (totals.message, totals.trace) == ("sums differ\nok 9 is not a test point", "run (cart.js:3:9)")
    assert (totals.expected, totals.actual, totals.error_type) == ("it's 2", "1", "AssertionError")
    assert (totals.file, totals.properties) == ("", {"location": "/agent/cart.js:3:1"})
    assert (imports.status, imports.message) == ("skipped", "needs a parser")
    assert (unnamed.name, unnamed.status, unnamed.message) == ("test 3", "skipped", "no printer")
    assert (deploys.name, deploys.duration, deploys.message) == ("deploys", 0.012, "`false' failed")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1..0 # SKIP no database\n", []),
        ("> npm test\n\n1..2\r\nok\r\nnot ok\r\n", [("test 1", "passed"), ("test 2", "failed")]),
        ("1..1\n\x1b[31mnot ok\x1b[0m 1 a\n", [("a", "failed")]),
        ("1..1\nnot ok 1 links to page#skip\n", [("links to page#skip", "failed")]),
        ("1..1\nnot ok 1 a # todos are listed\n", [("a # todos are listed", "failed")]),
        ("TAP version 13\n1..1\nok a\nTAP version 13\nnot ok b\n1..1\n", [("a", "passed"), ("b", "failed")]),
        ("    ok 1 a\n    1..1\nnot ok 1 hook\n1..1\n", [("a", "passed"), ("hook", "failed")]),
        ("    not ok 1 a\n    1..1\nnot ok 1 group # TODO\n1..1\n", [("a", "skipped")]),
        ("1..1\nnot ok 1 group {\n    not ok 1 a\n    1..1\n}\n", [("a", "failed")]),
        ("1..2\nok 1 a\n  ---\n  never: ends\nnot ok 2 b\n", [("a", "passed"), ("b", "failed")]),
    ],
)
def test_complete_streams(text, expected):
    run = read(text)
    assert (outcomes(run), run.crashed) == (expected, None)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1..3\nok 1\n", "plans 3 tests but reports 1"),
        ("1..3\n", "plans 3 tests but reports 0"),
        ("ok 1\nok 2\n", "without a plan"),
        ("1..1\nok 1\nBail out! no database\n", "no database"),
        ("1..1\n    1..2\n    ok 1\nok 1 group\n", "plans 2 tests"),
    ],
)
def test_a_stream_that_stops_early_is_crashed(text, reason):
    assert reason in read(text).crashed


def test_tape_heads_its_assertions_with_comments():
    run = read("TAP version 13\n# cart\nok 1 equal\n# tax\nok 2 equal\n\n1..2\n# tests 2\n# pass  2\n")
    assert [test.suite for test in run.tests] == ["cart", "tax"]


def test_perl_says_what_it_got():
    [test] = read("1..1\nnot ok 1 - sum\n#   at t/a.t line 3.\n#          got: '1'\n#     expected: '2'\n").tests
    assert (test.expected, test.actual) == ("'2'", "'1'")


@given(st.data())
def test_a_stream_cut_short_is_never_green(data):
    content = (FIXTURES / "results.tap").read_bytes()
    assert is_red(markup.read(content[: data.draw(st.integers(1, len(content)))], "results.tap"))


LINES = ["ok", "ok 1 a {", "}", "1..1", "1..0", "---", "...", "a: |", "# note", "# Subtest: a", "TAP version 13", ""]


@given(st.lists(st.tuples(st.sampled_from(["", "  ", "    "]), st.sampled_from(LINES)).map("".join)))
def test_nothing_before_a_failure_hides_it(lines):
    assert is_red(read("\n".join(["TAP version 13", *lines, "not ok - last", "1..1"])))
