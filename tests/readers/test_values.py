from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.readers.parsing.names import relative_path, stable_name
from testledger.readers.parsing.values import parse_datetime, parse_seconds


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("1.5", 1.5), (" 1,5 ", 1.5), ("2,503.5", 2503.5), ("2.503,5", 2503.5), ("2\u202f503,5", 2503.5)],
        *[("1,234,567", 1234567), ("1e-3", 0.001), ("250ms", 0.25), ("2 s", 2), ("01:00:02.5", 3602.5)],
        *[("1.00:00:00", 86400), (2, 2), ("", None), ("NaN", None), ("inf", None), ("-1", None), (True, None)],
    ],
)
def test_spellings_of_a_duration(text, expected):
    assert parse_seconds(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("2025-03-04T09:15:00", "2025-03-04 09:15:00Z", "2025-03-04T10:15:00.0000000+01:00", "20250304 09:15:00.000"),
        *("Tue, 04 Mar 2025 09:15:00 GMT", "2025-03-04T04:15:00 EST", "2025-03-04T09:15:00 IST", "2025/03/04 09:15:00"),
        *("2025-03-04T14:45:00 GMT+05:30", "2025-03-04T10:15:00+01:00[Europe/Berlin]", 1741079700, "1741079700000"),
    ],
)
def test_spellings_of_a_time(text):
    assert parse_datetime(text) == datetime(2025, 3, 4, 9, 15, tzinfo=UTC)


@pytest.mark.parametrize("text", ["tbd", "", "1970-01-01T00:00:00", "0001-01-01T00:00:00Z", "03/04/2025", None, 1e30])
def test_placeholders_and_ambiguous_dates_are_no_time(text):
    assert parse_datetime(text) is None


@given(st.text("0123456789:.,-+ TZems²", max_size=30) | st.floats() | st.integers())
def test_any_value_gives_a_usable_answer_or_none(value):
    assert parse_seconds(value) is None or parse_seconds(value) >= 0
    assert parse_datetime(value) is None or parse_datetime(value).tzinfo


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("t[<Cart object at 0x7f3a9c001b20>]", "t[<Cart object at 0x10e5c3d90>]"),
        ("t(shop.Card@1b2c3d4e)", "t(shop.Card@e111c7c)"),
        ("t 0d6f1c9e-7a41-4b0e-9c55-2f1e8a7b6c3d", "t 5b1e2f70-93cd-4e8a-b1f4-77aa88bb99cc"),
        ("t[/home/runner/work/shop/shop/tests/a.json]", "t[C:\\code\\shop\\tests\\a.json]"),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_a_name_is_the_same_on_every_machine(one, other):
    assert stable_name(one) == stable_name(other)


@pytest.mark.parametrize("name", ["GET /api/users/1.json", "parses 0xDEADBEEF", "mails Ann@abcdef.test", "a/b.c"])
def test_data_in_a_name_stays(name):
    assert stable_name(name) == name


def test_paths_are_relative_to_the_project():
    assert relative_path("/usr/src/app/tests/a.js") == "tests/a.js"
    assert relative_path(".\\cart\\a.js") == relative_path("/x/y/cart/a.js", root="/x/y") == "cart/a.js"
