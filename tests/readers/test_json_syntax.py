import json

import pytest

from testledger.errors import LedgerError
from testledger.limits import MAX_NESTING
from testledger.readers.parsing.json import parse_json
from tests.readers.json_samples import REPORTS, jest, jest_case, outcomes, read

REPORT = {"stats": {"tests": 1}, "tests": [{"title": "adds"}]}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n> shop@1.0.0 test\n> mocha\n\n", ""),
        ("", "npm ERR! Test failed.\n"),
        ("{ a: 1 }\n[INFO] ready\n[]\n", "\nDone in 2s"),
        ('{"level":30,"msg":"' + "long " * 50 + '"}\n', '\n{"level":30}\n'),
        ('{"user":{"id":1}}\r\n', "\r\n[ok]"),
    ],
)
def test_console_text_around_the_report_is_left_out_and_noted(before, after, indent):
    parsed = parse_json(before + json.dumps(REPORT, indent=indent) + after, "out.json")
    assert (parsed.value, parsed.cut_off) == (REPORT, False)
    assert parsed.notices == ("out.json has other text around its JSON, which was left out.",)


def test_a_report_may_start_on_a_line_that_a_test_left_unfinished():
    assert parse_json("....." + json.dumps(REPORT, indent=2), "f").value == REPORT


@pytest.mark.parametrize("text", ["", "plain words", "[INFO] ready", 'said {"a": [1]} in passing', "12"])
def test_text_without_json_has_no_value(text):
    assert parse_json(text, "f") == (None, False, (), None)


def test_what_javascript_and_python_write_beyond_the_standard():
    text = r'{"a": [NaN, -Infinity, "\ud83d", "\ude00\ud83d\ude00", "\\ud83d", "' + '\x1b[31m"]}'
    assert parse_json(text, "f").value == {"a": [None, None, "\ufffd", "\ufffd😀", "\\ud83d", "\x1b[31m"]}


@pytest.mark.parametrize("between", ["", "\n", "\n\n> shop-api@1.0.0 test\n"])
def test_a_failure_in_a_second_report_of_the_file_is_kept(tmp_path, between):
    reports = (jest(jest_case("adds"), jest_case("lists")), jest(jest_case("totals", "failed")))
    run = read(tmp_path, between.join(map(json.dumps, reports)))
    assert outcomes(run) == [("adds", "passed"), ("lists", "passed"), ("totals", "failed")]
    assert run.notices == ("results.json holds 2 reports, which were read as one.",)


@pytest.mark.parametrize("kept", [1, 8, 60])
def test_a_second_report_that_is_cut_off_crashes_the_run(tmp_path, kept):
    report = json.dumps(jest(jest_case("adds")))
    assert read(tmp_path, f"{report}\n{report[:kept]}").crashed


def test_half_of_a_string_is_dropped_since_half_of_a_secret_would_not_be_masked():
    assert parse_json('{"tests": [{"name": "a", "log": "token abc', "f")[:2] == ({"tests": [{"name": "a"}]}, True)


def test_a_fault_in_the_middle_is_placed_by_its_line(tmp_path):
    lines = json.dumps(REPORTS["jest"], indent=2).split("\n")
    lines.insert(30, "Killed")
    run = read(tmp_path, "\n".join(lines))
    assert run.crashed and outcomes(run) == [("adds", "passed")]
    assert "line 31" in run.notices[0]


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 300, 100_000])
@pytest.mark.parametrize("closed", [True, False])
def test_nesting_past_the_limit_is_refused(depth, closed):
    with pytest.raises(LedgerError, match=r"deep\.json is nested more than"):
        parse_json('{"a":' * depth + "1" + "}" * depth * closed, "deep.json")


def test_nesting_at_the_limit_is_read():
    assert parse_json('{"a":' * MAX_NESTING + "1" + "}" * MAX_NESTING, "f").value


def test_an_endless_number_is_refused():
    with pytest.raises(LedgerError, match="thousands of digits"):
        parse_json('{"a": ' + "1" * 5000 + "}", "f")
