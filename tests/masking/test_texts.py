import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testledger.errors import LedgerError
from testledger.masking import Masker
from testledger.masking.keys import Keys
from testledger.masking.regex import PatternSet
from testledger.masking.rules import commands, free_values
from testledger.masking.rules.comparisons import ComparisonRules
from testledger.masking.rules.context import ContextRules
from testledger.masking.rules.key_nearby import KeyNearbyRules
from testledger.masking.rules.key_value import KeyValueRules
from testledger.masking.rules.tables import TableRules
from testledger.masking.rules.typed_values import TypedValueRules
from testledger.settings.schema import MaskingSettings
from tests.masking.labelled import SETS, cases

MASKER = Masker(MaskingSettings(), {})
SECRET = "Zq8&v'L<2 x\"é/7+Tk"
TEXTS = [case.text for name in SETS for case in cases(name, 0)]


def masked(text, environ=None, **settings):
    return Masker(MaskingSettings(**settings), environ or {}).mask_text(text)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SETS)
def test_secrets_go_and_the_rest_stays(name, seed):
    results = [(case, MASKER.mask_text(case.text)) for case in cases(name, seed)]
    assert len(results) > 30
    assert [(text, case.faults(text)) for case, text in results if case.faults(text)] == []


@st.composite
def spliced(draw):
    """Pieces of the labelled texts, cut anywhere and joined."""
    pieces = draw(st.lists(st.tuples(st.sampled_from(TEXTS), st.integers(0, 40), st.integers(1, 80)), max_size=6))
    return draw(st.sampled_from(["", " ", "\n"])).join(text[start : start + length] for text, start, length in pieces)


@given(st.lists(spliced() | st.text(), max_size=10))
def test_masking_twice_changes_nothing(texts):
    for once in map(MASKER.mask_text, texts):
        assert MASKER.mask_text(once) == once


@pytest.mark.parametrize(
    "spell",
    [
        str,
        repr,
        json.dumps,
        lambda text: json.dumps(json.dumps(text)),
        lambda text: repr(text.encode()),
        quote,
        quote_plus,
        html.escape,
        lambda text: base64.b64encode(text.encode()).decode(),
        lambda text: f"{text[:5]}\x1b[1m{text[5:]}",
    ],
)
def test_a_variables_value_is_found_in_every_form(spell):
    result = masked(f"sent {spell(SECRET)} twice", {"DEPLOY_TOKEN": SECRET})
    assert result.replace("\x1b[1m", "").removeprefix("sent ").removesuffix(" twice").strip("b'\"\\") == "[masked]"


@pytest.mark.parametrize("user", ["a", "an", "ann"])
def test_a_value_is_found_inside_longer_base64(user):
    encoded = base64.urlsafe_b64encode(f"{user}/{SECRET}/more".encode()).decode()
    result = masked(encoded, {"DEPLOY_TOKEN": SECRET})
    assert "[masked]" in result
    assert len(result.replace("[masked]", "")) <= 16  # What encodes the neighbours.


def test_the_halves_around_an_ellipsis_go():
    environ = {"API_TOKEN": "Hq2mWv81xLr0ZpT5nKd7Ys3b"}
    assert masked("assert 'Hq2mWv8...nKd7Ys3b' == ''", environ) == "assert '[masked]...[masked]' == ''"
    assert masked("assert {'a': 1, 'b...d7Ys3b'}", environ) == "assert {'a': 1, 'b...[masked]'}"
    assert masked("Connecting... done", {"API_TOKEN": "Connecting-7Ys3b"}) == "Connecting... done"


@pytest.mark.parametrize(
    "value", ["Zq8vL", "walrus", "postgres", "Passwords", "/run/secrets/db", "C:\\keys\\db", "00000000"]
)
def test_short_values_paths_and_common_words_are_not_searched_for(value):
    assert masked(f"opened {value}", {"DB_PASSWORD": value}) == f"opened {value}"


@pytest.mark.parametrize("value", ["planted-for-db", "test_user_password", "open the window"])
def test_several_common_words_are_searched_for(value):
    assert masked(f"saw {value}", {"DB_PASSWORD": value}) == "saw [masked]"
    assert masked(f"saw {value}", {"DB": value}, variables=("DB",)) == "saw [masked]"
    assert masked(f"password='{value}'\nsaw {value}") == "password='[masked]'\nsaw [masked]"


def test_each_line_of_a_variable_is_searched_for():
    environ = {"DEPLOY_KEY_SECRET": "-----BEGIN THING-----\n  first line 1\r\nsecond-line\n}"}
    lines = ["-----BEGIN THING-----", "got first line 1", "second-line", "}"]
    assert [masked(line, environ) for line in lines] == ["-----BEGIN THING-----", "got [masked]", "[masked]", "}"]


@pytest.mark.parametrize("margin", ["2026-03-01T10:00:0{}.1234567Z ", "[10:00:0{}] INFO app - ", "web-{} | ", "E   "])
@pytest.mark.parametrize(
    "text",
    [
        "client_secret: |\n  @\n  @\nreplicas: 2",
        "secrets:\n  db:\n    main: @\nreplicas: 2",
        "- name: DB_PASSWORD\n  value: @\nreplicas: 2",
        'Content-Disposition: form-data; name="password"\n\n@\nreplicas: 2',
        "-----BEGIN PRIVATE " + "KEY-----\n@\n@\nreplicas: 2",
    ],
)
def test_what_a_log_puts_before_each_line_is_seen_through(text, margin):
    lines = text.replace("@", "Hq2mWv81xLr0ZpT5nKd7").split("\n") * 100
    log = [margin.format(number % 10) + line for number, line in enumerate(lines)]
    result = masked("\n".join(f"{line}{n}" if "Hq2m" in line else line for n, line in enumerate(log)))
    assert "Hq2m" not in result
    assert result.count("[masked]\n") == result.count("replicas: 2") == 100


def test_a_stream_remembers_earlier_keys_and_secrets():
    lines = ["saw Hq2mWv81\n", "password=Hq2mWv81\n", "secrets:\n", "  db: held-9\n", "done\n", "again Hq2mWv81"]
    written = list(map(MASKER.stream(), lines))
    assert written[1:] == ["password=[masked]\n", "secrets:\n", "  db: [masked]\n", "done\n", "again [masked]"]


def test_variables_are_chosen_by_name_setting_or_shape():
    environ = {"TOKEN_TYPE": "opaque-v22", "LICENCE": "Hq2mWv81xL", "DATABASE_URL": "mysql://app:Zp5nKd7Ys@db/shop"}
    text = "opaque-v22 Hq2mWv81xL Zp5nKd7Ys"
    assert masked(text, environ) == "opaque-v22 Hq2mWv81xL [masked]"
    assert masked(text, environ, variables=("LICENCE",)) == "opaque-v22 [masked] [masked]"


def test_overlapping_finds_merge():
    assert masked("password=Hq2m Wv81xL end", {"A_TOKEN": "Hq2m Wv81xL"}) == "password=[masked] end"


def test_colour_codes_outlive_the_secret():
    assert masked("password=\x1b[35mHq2m\x1b[0mWv81 ok") == "password=\x1b[35m[masked]\x1b[0m ok"


def test_own_keys():
    text = "customerNumber=48213 customer_name=ann Пароль: Hq2mWv81"
    assert (
        masked(text, keys=("customer_number", "пароль")) == "customerNumber=[masked] customer_name=ann Пароль: [masked]"
    )


@pytest.mark.parametrize("text", ["token: SESAME_OPEN", '{"token": "SESAME_OPEN"}', "token = 'SESAME_OPEN'"])
def test_a_token_that_is_an_own_key_is_never_taken_for_a_lexers(text):
    assert masked(text) == text
    assert masked(text, keys=("token",)) == text.replace("SESAME_OPEN", "[masked]")


def test_own_patterns_mask_the_match_or_its_secret_group():
    patterns = (r"ACME-\d+", r"^badge (?P<secret>\pL+)$", r"x*", "masked")
    assert masked("ACME-42\nbadge blåbær\npassword=Hq2mWv81", patterns=patterns) == (
        "[masked]\nbadge [masked]\npassword=[masked]"
    )


def test_a_bad_pattern_names_the_setting_and_quotes_nothing(capfd):
    with pytest.raises(LedgerError, match=r"Pattern 2 of the setting `masking\.patterns`") as refusal:
        masked("", patterns=("fine", "(?<=Hq2mWv81)x"))
    assert "Hq2mWv81" not in str(refusal.value) + capfd.readouterr().err


def test_the_allow_list_spares_values_and_keys():
    text = "password=Example123 csrfToken=Hq2mWv81 password=Zp5nKd7Ys"
    assert (
        masked(text, allow=("Example123", "csrf_token")) == "password=Example123 csrfToken=Hq2mWv81 password=[masked]"
    )


def test_a_file_name_with_a_lone_surrogate_passes_through():
    assert masked("caf\udce9.xml token=Hq2mWv81") == "caf\udce9.xml token=[masked]"


@pytest.mark.parametrize(
    "unit",
    [
        "login(",
        'fill("a',
        "Aa1! ",
        "assert token ",
        "password=",
        "token",
        '"token":{',
        "| token ",
        "curl -u ",
        "://a:",
        "eyJ",
        "sk-",
        "\\",
        "1 token:\n",
        "a,token\n",
    ],
)
def test_repetition_is_survived(unit):
    assert masked(unit * (100_000 // len(unit)) + "\napi_key=Hq2mWv81").endswith("\napi_key=[masked]")


@pytest.mark.parametrize(("pattern", "expected"), [("(a+)+$", "a" * 20_000 + "!"), ("a.*b|a", "[masked]!")], ids=[1, 2])
def test_patterns_that_backtrack_elsewhere_are_survived(pattern, expected):
    assert masked("a" * 20_000 + "!", patterns=(pattern,)) == expected


@pytest.mark.parametrize("value", ["Hq2mWv81xL", "postgres", "4821", "/srv/a b"])
def test_a_declared_value_is_masked_from_then_on(value):
    masker = Masker(MaskingSettings(), {})
    stream = masker.stream()
    assert stream(f"saw {value}\n") == f"saw {value}\n"
    masker.add_secret(value)
    assert stream(f"saw {value} in 148210 ms\n") == "saw [masked] in 148210 ms\n"
    assert masker.mask_text(f"saw {value}") == "saw [masked]"


@pytest.mark.parametrize("errors", ["replace", "surrogateescape"])
@pytest.mark.parametrize(
    ("value", "page"), [("Blåbær-2031", "cp1252"), ("Blåbær-2031", "cp850"), ("ключ-771", "cp866")]
)
def test_a_variables_value_is_masked_in_a_windows_code_page(value, page, errors):
    printed = f"using {value} now".encode(page).decode(errors=errors)
    assert masked(printed, {"DB_PASSWORD": value}) == "using [masked] now"


def test_a_short_password_is_searched_for_as_a_whole_word():
    assert masked("sent Zq8vL2x, not aZq8vL2xb", {"DB_PASSWORD": "Zq8vL2x"}) == "sent [masked], not aZq8vL2xb"


@pytest.mark.parametrize(("field", "is_secret"), [("password", True), ("username", False)])
def test_keys_that_webdriver_spells_out_follow_their_field(field, is_secret):
    presses = [{"type": kind, "value": key} for key in "walrus" for kind in ("keyDown", "keyUp")]
    located = {"using": "css selector", "value": f'[id="{field}"]'}
    log = f"POST /element {located}\nPOST /value { ({'text': 'walrus', 'value': list('walrus')}) }\nPOST {presses}"
    result = masked(log)
    assert result.startswith(f"POST /element {located}")
    assert ["walrus" in result, "'w'" in result, "'u'" in result] == [not is_secret] * 3


@given(spliced())
def test_the_screen_passes_every_text_that_a_key_rule_matches(text):
    keys = Keys(["customer_number"], [])
    triggers = [rule.trigger for rules in (KeyValueRules, KeyNearbyRules, TableRules) for rule in rules(keys).rules()]
    screened = PatternSet(triggers, keys.screen_for(triggers))
    assert screened.found_in(text.encode()) == PatternSet(triggers).found_in(text.encode())


def test_a_rules_signs_occur_wherever_its_trigger_does():
    keys = Keys([], [])
    classes = ComparisonRules, ContextRules, TypedValueRules
    rules = [*commands.RULES, *free_values.rules(keys), *(rule for each in classes for rule in each(keys).rules())]
    for rule in (rule for rule in rules if rule.signs):
        triggering = [data for data in map(str.encode, TEXTS) if PatternSet([rule.trigger]).found_in(data)]
        assert triggering
        assert [data for data in triggering if len(PatternSet(rule.signs).found_in(data)) < len(rule.signs)] == []


def test_a_colour_code_does_not_hide_a_value_with_spaces():
    assert masked("saw open \x1b[1mthe window", {"DB_PASSWORD": "open the window"}) == "saw [masked]\x1b[1m"


def test_keys_that_are_spelled_out_before_their_text_go():
    sent = '{"using":"css selector","value":"#%s"}\n{"value":["f","o","x","d","e","n"],"text":"foxden"}'
    assert masked(sent % "passwd").endswith('{"value":[[masked]],"text":"[masked]"}')
    assert masked(sent % "town") == sent % "town"
