import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.errors import LedgerError
from testledger.limits import MAX_NESTING, MAX_YAML_ALIASES
from testledger.readers.parsing.yaml import InvalidYaml, parse_yaml

JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**17), 10**17)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=20), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "text", ["NO", "yes", "on", "12:30:45", "1_000", "2026-08-20", "=", "<<", ".inf", "1e999", "9" * 5000, "0b1"]
)
def test_what_yaml_1_1_would_convert_stays_text(text):
    assert parse_yaml(f"a: {text}", "x") == {"a": text}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("[1e-7, -3, 010, 0x1f, 0o17, .5, ~, TRUE, '1', !!str 2]", [1e-7, -3, 10, 31, 15, 0.5, None, True, "1", "2"]),
        ("200: a\nnull: b", {"200": "a", "null": "b"}),
        ("", None),
        ("a: &x [1]\nb: *x", {"a": [1], "b": [1]}),
        ("a: \x1b[31mred\u2028\x7f\x85", {"a": "\x1b[31mred\u2028\x7f\x85"}),
        ('a: "\\ud83d\\ude00 \\ud83d \\\\ud83d"', {"a": "😀 \ufffd \\ud83d"}),
        ("a: \\ud83d", {"a": "\\ud83d"}),
        ("a: |-\n  \n  \t<html>\n  end\n", {"a": "\n\t<html>\nend"}),
        ("!!python/object/apply:os.getcwd []", []),
    ],
)
def test_values(source, value):
    assert parse_yaml(source, "x") == value


@given(JSON_VALUES, st.booleans())
def test_json_reads_as_itself(value, escaped):
    assert parse_yaml(json.dumps(value, ensure_ascii=escaped), "x") == value


@given(st.text("ab1:-?&*!|>'\"[]{},#%\\ \t\n\x00", max_size=30))
def test_any_text_is_a_json_value_or_refused(text):
    try:
        value = parse_yaml(text, "x")
    except InvalidYaml as error:
        assert str(error).startswith("x is not valid YAML")
    else:
        assert json.loads(json.dumps(value)) == value


@pytest.mark.parametrize("source", ["a: 1\nb: [hunter2", "a: *hunter2", "a: &hunter2 [*hunter2]", "[1] hunter2"])
def test_errors_give_the_line_and_quote_nothing(source):
    with pytest.raises(InvalidYaml, match=r"flow.md is not valid YAML at line \d") as caught:
        parse_yaml(source, "flow.md")
    assert "hunter2" not in str(caught.value)


def test_aliases_are_counted_as_they_expand():
    assert len(parse_yaml("- &a x\n" + "- *a\n" * MAX_YAML_ALIASES, "x")) == MAX_YAML_ALIASES + 1
    doubling = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    with pytest.raises(LedgerError, match="aliases"):
        parse_yaml(doubling, "x")


def test_nesting_is_limited_even_through_aliases():
    assert parse_yaml("[" * MAX_NESTING + "]" * MAX_NESTING, "x")
    half = "[" * 60 + "{}" + "]" * 60
    for source in ("[" * 1_000_000, f"a: &a {half.format(1)}\nb: {half.format('*a')}"):
        with pytest.raises(LedgerError, match="nested"):
            parse_yaml(source, "x")
