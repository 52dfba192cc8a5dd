"""Whatever is done to a report, the answer is a valid run or a message."""

import copy
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.errors import LedgerError
from testledger.model import Run
from testledger.readers import allure
from tests.readers.json_samples import ALLURE_RESULT, GO_EVENTS, REPORTS, read, stream

TEXTS = {name: json.dumps(report) for name, report in REPORTS.items()} | {"go": stream(*GO_EVENTS).rstrip()}
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just(10**400),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "status"]), inner),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


def assert_storable(run):
    """Every field has the type that the model declares, and can be stored."""
    msgspec.json.decode(msgspec.json.encode(run), type=Run)


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, child in children for place in ((*path, key), *places(child, (*path, key)))]


def replaced(report, place, value):
    parent = report = copy.deepcopy(report)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    return report


@pytest.mark.parametrize("name", TEXTS)
def test_each_sample_is_its_format_and_whole(folder, name):
    run = read(folder, TEXTS[name])
    assert (run.formats, run.crashed, run.notices) == ((name,), None, ())
    assert [test.status for test in run.tests[:2]] == ["passed", "failed"]


@pytest.mark.parametrize("name", TEXTS)
def test_a_report_cut_anywhere_is_crashed_or_refused(folder, name):
    text = TEXTS[name]
    for length in range(1, len(text), 3):
        try:
            run = read(folder, text[:length])
        except LedgerError:
            continue
        assert run and run.crashed, text[:length]
        assert [test.status for test in run.tests[1:2]] != ["passed"], text[:length]


@pytest.mark.parametrize("name", TEXTS)
def test_a_cut_off_report_keeps_what_was_readable(folder, name):
    run = read(folder, TEXTS[name][:-3], "shard.json")
    assert run.crashed and run.tests[0].status == "passed"


@pytest.mark.parametrize("name", [*REPORTS, "go"])
def test_each_field_may_hold_any_other_type(folder, name):
    report = REPORTS.get(name, GO_EVENTS)
    for place in places(report):
        for value in (None, 7, "x", [7], {"a": []}):
            changed = replaced(report, place, value)
            try:
                run = read(folder, stream(*changed) if name == "go" else json.dumps(changed))
            except LedgerError as error:
                assert name == "testledger" and error.__cause__ is None, (place, value)
            else:
                assert_storable(run or Run())


@given(st.data())
def test_any_value_in_any_field(folder, data):
    for report in REPORTS.values():
        try:
            run = read(folder, replaced(report, data.draw(st.sampled_from(places(report))), data.draw(ANY_JSON)))
        except LedgerError as error:
            assert error.__cause__ is None
        else:
            assert_storable(run or Run())


@given(place=st.sampled_from(places(ALLURE_RESULT)), value=ANY_JSON, length=st.integers(0, 400))
def test_allure_results_of_any_shape_or_length(tmp_path_factory, place, value, length):
    folder = tmp_path_factory.mktemp("allure")
    (folder / "a-result.json").write_text(json.dumps(replaced(ALLURE_RESULT, place, value)))
    assert_storable(allure.read(folder, "allure"))
    (folder / "b-result.json").write_text(json.dumps(ALLURE_RESULT)[:length])
    assert allure.read(folder, "allure").crashed


@pytest.mark.parametrize(
    "other",
    [
        {"name": "shop", "config": {"port": 1}, "scripts": {"test": "jest"}},
        {"results": {"tests": 3}},
        {"stats": {"size": 1}, "results": []},
        {"examples": [{"title": "a"}]},
        {"Statement": [{"Action": "run", "Effect": "Allow"}]},
        [{"keyword": "required", "location": "/name"}],
        [],
    ],
)
def test_other_json_is_ignored(folder, other):
    assert read(folder, other) is None
