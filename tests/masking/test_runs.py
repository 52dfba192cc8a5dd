import random
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import inspect

from testledger.limits import MAX_TEXT_CHARACTERS
from testledger.masking import Masker
from testledger.model import MASK, Attachment, Check, Request, Response, Run, RunInfo, Status, Step, TestResult, Upload
from testledger.progress import Progress
from testledger.settings.schema import MaskingSettings
from tests.masking.labelled import SETS, cases, draw

SECRET = "Hq2mWv81xLr0ZpT5"
OTHER = "nKd7Ys3bFj6Gc4Ua"


def masker(environ=None, **settings):
    return Masker(MaskingSettings(**settings), environ or {})


def result(name="test", **facts):
    return TestResult(name, Status.FAILED, **facts)


def mask(*tests, **facts):
    return masker().mask(Run(tests=list(tests), **facts))


def body(value):
    return mask(result(response=Response(body=value))).tests[0].response.body


def copied(run):
    return msgspec.json.decode(msgspec.json.encode(run), type=Run)


def filled(kind, text, within=()):
    """A value of this type with the text wherever text can go. A type that is new to the model fails here."""
    match kind:
        case inspect.StrType():
            return text
        case inspect.AnyType():
            return {text: [text, {"note": text}]}
        case inspect.UnionType():
            return filled(kind.types[0], text, within)
        case inspect.DictType():
            return {text: filled(kind.value_type, text, within)}
        case inspect.ListType() | inspect.VarTupleType():
            is_too_deep = within.count(getattr(kind.item_type, "cls", None)) > 1
            items = [] if is_too_deep else [filled(kind.item_type, text, within)]
            return items if isinstance(kind, inspect.ListType) else tuple(items)
        case inspect.StructType():
            fields = [field for field in kind.fields if field.name != "digest"]
            return kind.cls(**{field.name: filled(field.type, text, (*within, kind.cls)) for field in fields})
        case inspect.LiteralType():
            return kind.values[-1]
    plain = {inspect.EnumType: Status.FAILED, inspect.DateTimeType: datetime(2026, 3, 1, tzinfo=UTC)}
    plain |= {inspect.IntType: 1, inspect.FloatType: 1.0, inspect.BoolType: False, inspect.BytesType: b"image"}
    return plain[type(kind)]


@pytest.mark.parametrize(("text", "environ"), [(f"api_key={SECRET}", {}), (f"saw {SECRET}", {"A_TOKEN": SECRET})])
def test_no_string_field_of_the_model_is_forgotten(text, environ):
    run = filled(inspect.type_info(Run), text)
    assert msgspec.json.encode(run).count(SECRET.encode()) > 200
    masked = masker(environ).mask(run)
    assert SECRET.encode() not in msgspec.json.encode(masked)
    assert masker(environ).remask(copied(masked)) is None


def test_a_subclass_of_text_is_masked_too():
    class Parsed(str):
        pass

    assert mask(result(output=Parsed(f"token={SECRET}"))).tests[0].output == f"token={MASK}"


@given(st.lists(st.sampled_from([case.text for name in SETS for case in cases(name, 0)]), min_size=4, max_size=4))
def test_a_second_pass_changes_nothing_not_even_the_count(texts):
    name, suite, key, value = texts
    check = Check(name, Status.FAILED, message=value, subject=key, expected=suite, actual=[value])
    once = mask(*(result(name, suite=suite, variant=key, parameters={key: value}, checks=(check,)) for _ in "ab"))
    assert masker().mask(copied(once)) == once


def test_everything_under_a_secret_key_goes_bar_counts_booleans_and_nulls():
    kept = {
        "token_count": 17,
        "max_tokens": 128000,
        "has_password": True,
        "secret": None,
        "password": "",
        "user": "ann",
    }
    assert body(dict(kept)) == kept
    assert body({"accessToken": "abc", "pin_secret": 987654, "X-Api-Key": "****1234", "tokenType": "opaque"}) == (
        dict.fromkeys(["accessToken", "pin_secret", "X-Api-Key", "tokenType"], MASK)
    )
    assert body({"secrets": {"db": "abc", "old": ["d", None]}}) == {"secrets": {"db": MASK, "old": [MASK, None]}}


def test_pair_lists_and_json_inside_strings():
    assert body([{"key": "token", "value": "abc"}, {"key": "page", "value": "2"}]) == (
        [{"key": "token", "value": MASK}, {"key": "page", "value": "2"}]
    )
    assert body([{"key": "db", "type": "secret", "value": "abc"}])[0]["value"] == MASK
    assert body([["Authorization", "Bearer abc"], ["password", "email"]]) == [
        ["Authorization", MASK],
        ["password", "email"],
    ]
    assert body({"raw": '{"password_hint": "cat", "n": 1}'}) == {"raw": '{"password_hint": "[masked]", "n": 1}'}
    assert body('{"token_count":  3}') == '{"token_count":  3}'


def test_keys_that_differ_only_in_a_secret_keep_their_values():
    assert body({f"/a?sig={SECRET}": 1, f"/a?sig={OTHER}": 2}) == {f"/a?sig={MASK}": 1, f"/a?sig={MASK} #2": 2}


def test_cookies_keep_their_names_and_are_searched_for():
    headers = {"Set-Cookie": f"sid={SECRET}; Path=/\nlocale=nb-NO-x-1"}
    test = mask(result(response=Response(headers=headers), output=f"{SECRET} nb-NO-x-1")).tests[0]
    assert test.response.headers == {"Set-Cookie": f"sid={MASK}; Path=/\nlocale={MASK}"}
    assert test.output == f"{MASK} nb-NO-x-1"


def test_a_check_on_a_secret_field_loses_its_values_wherever_they_are_quoted():
    secret = Check("pin", Status.FAILED, "expected 'k3x' but got 'j9w'", "body.user.password", "k3x", "j9w")
    plain = Check("name", Status.FAILED, "expected 'ann' but got 'bo'", "body.user.name", "ann", "bo")
    step = Step("log in", Status.FAILED, message=secret.message, checks=(secret, plain))
    test = mask(result(message=secret.message, steps=(step,))).tests[0]
    assert (secret.expected, secret.actual) == (MASK, MASK)
    assert secret.message == step.message == test.message == f"expected '{MASK}' but got '{MASK}'"
    assert (plain.expected, plain.message) == ("ann", "expected 'ann' but got 'bo'")


def test_a_secret_found_anywhere_is_searched_for_everywhere():
    request = Request(headers={"Authorization": f"Bearer {OTHER}"})
    run = mask(result(f"test[{SECRET}]", output=OTHER), result(request=request), properties={"DB_PASS": SECRET})
    assert (run.tests[0].id, run.tests[0].output, run.masked) == (f"test[{MASK}]", MASK, 4)


def test_what_only_describes_a_secret_is_not_searched_for():
    data = {"credentials": {"username": "ann-berg-1987"}, "token_url": "https://login.test/oauth2"}
    text = "ann-berg-1987 at https://login.test/oauth2"
    assert mask(result(parameters=data, output=text)).tests[0].output == text


@pytest.mark.parametrize("word", ["postgres", "elephant"])
def test_a_word_used_as_a_password_renames_no_test(word):
    test = mask(result(f"test_{word}", output=f"password={word}")).tests[0]
    assert (test.id, test.output) == (f"test_{word}", f"password={MASK}")


def test_common_words_as_a_password_are_searched_for_unless_a_test_is_named_with_them():
    tests = result("test_wrong_password", output="password='wrong_password'"), result(output="saw open-the-window")
    run = mask(*tests, properties={"api_token": "open-the-window"})
    assert (run.tests[0].id, run.tests[1].output) == ("test_wrong_password", f"saw {MASK}")


def test_thousands_of_secrets_are_all_searched_for():
    rng = random.Random(1)
    secrets = [draw("id20", rng) for _ in range(1200)]
    log = result(output="\n".join(f"token={secret}" for secret in secrets))
    run = mask(log, result(output="".join(f"<{'x' * (n % 8)}{secret}>" for n, secret in enumerate(secrets))))
    assert run.tests[1].output.count(MASK) == 1200


def test_ids_come_from_masked_text_and_stay_distinct():
    def ids(first, second):
        run = mask(result(f"t[token={first}]"), result(f"t[token={second}]"), result(id=f"own token={first}"))
        return run.info.id, [test.id for test in run.tests]

    assert ids(SECRET, OTHER)[1] == [f"t[token={MASK}]", f"t[token={MASK}] #2", f"own token={MASK}"]
    assert ids(SECRET, OTHER) == ids(SECRET[::-1], OTHER[::-1])


def test_a_derived_id_is_not_read_as_text():
    once = mask(result("asks for the password", variant="chromium1"))
    assert masker().remask(copied(once)) is None


def test_a_flows_version_follows_its_text_but_not_its_secrets():
    def flow(secret, path="/login"):
        step = Step("log in", Status.PASSED, prose=f"Uses {secret}.", source=f"post: {path}\npassword: {secret}")
        return result("Log in", steps=(step,))

    version = mask(flow(SECRET)).tests[0].version
    assert version == masker().flow_version(flow(OTHER))
    assert version != masker().flow_version(flow(SECRET, "/signin"))


@pytest.mark.parametrize("known_from", ["run", "variable"])
def test_a_secret_that_the_flow_does_not_give_away_is_left_out_of_its_version(known_from):
    def flow(secret, path="/login", version=None):
        return result(
            "Log in", steps=(Step("a", Status.PASSED, source=f"id: {secret}\npost: {path}"),), version=version
        )

    def stored(secret):
        known = {"A_TOKEN": secret}
        if known_from == "run":
            return mask(flow(secret), properties=known)
        return masker(known).mask(Run(tests=[flow(secret)]))

    version = stored(SECRET).tests[0].version
    assert version == stored(OTHER).tests[0].version
    assert version == masker().flow_version(flow(SECRET, version=version))
    assert version != masker().flow_version(flow(SECRET, "/signin", version))
    assert version == masker().mask(stored(SECRET)).tests[0].version


def test_links_survive_unless_they_hold_credentials():
    link = "https://shop.sharepoint.test/:u:/s/qa/EaB3kLm9QxZ2rT7vW1yC5dF8?e=Ab12Cd"
    info = RunInfo(build_url="https://ci.test/build?buildId=4711", repository_url=f"https://ci:{SECRET}@git.test/app")
    run = mask(info=info, uploads=(Upload(datetime.now(UTC), url=link),))
    assert (run.info.build_url, run.uploads[0].url) == ("https://ci.test/build?buildId=4711", link)
    assert run.info.repository_url == f"https://ci:{MASK}@git.test/app"


def test_remask_applies_new_rules_and_keeps_the_runs_id():
    run = mask(result("test ACME-1", output=f"token={SECRET}"), result("test ACME-2"), info=RunInfo("ACME-7", "flag"))
    again = masker(patterns=(r"ACME-\d",)).remask(copied(run))
    assert (again.info.id, again.masked) == ("ACME-7", 3)
    assert [test.id for test in again.tests] == [f"test {MASK}", f"test {MASK} #2"]


def test_a_verbose_run_names_rule_and_place_but_no_value():
    class Verbose(Progress):
        detail = (lines := []).append

    request = Request(headers={"Authorization": OTHER})
    masker().mask(Run(tests=[result(), result(SECRET, output=f"token={SECRET}", request=request)]), Verbose())
    assert sorted(Verbose.lines) == [
        "Masked 1 value in test 2, name (rule: known value).",
        "Masked 1 value in test 2, output (rule: key).",
        "Masked 1 value in test 2, request headers (rule: key in data).",
    ]


@pytest.mark.parametrize("filler", ["a line of the log\n", "one-long-line "])
def test_an_over_long_log_is_masked_and_then_keeps_its_head_and_tail(filler):
    half = filler * (MAX_TEXT_CHARACTERS // len(filler))
    run = mask(result(output=f"first {SECRET}\n{half}token={SECRET} middle\n{half}last"))
    output = run.tests[0].output
    assert output.startswith(f"first {MASK}\n")
    assert output.endswith("last")
    assert "middle" not in output
    assert "characters left out" in output
    assert len(output) <= MAX_TEXT_CHARACTERS
    assert run.notices == ("Only the start and end were kept of 1 text over 1,000,000 characters long.",)
    assert masker().remask(copied(run)) is None


def test_odd_cookies_hide_none_that_follow():
    headers = {"Cookie": 'prefs={"a": 1, "b": 2}; empty=; sid=abc, b=d; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Secure'}
    assert mask(result(request=Request(headers=headers))).tests[0].request.headers == {
        "Cookie": f"prefs={MASK}; empty=; sid={MASK}, b={MASK}; Expires=Wed, 21 Oct 2026 07:28:00 GMT; Secure"
    }


def test_a_key_that_reads_as_secret_only_once_masked_is_settled_in_one_go():
    """Found by fuzzing."""
    once = mask(result(parameters={f"map[Cookie:[sid={SECRET}\0Host": ":[shop"}))
    assert masker().remask(copied(once)) is None


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("Sign In As", {"arguments": "omar    kobarimetu"}, {"arguments": f"omar    {MASK}"}),
        ("Input Text", {"arguments": "id:password    kobarimetu"}, {"arguments": f"id:password    {MASK}"}),
        ("Enter PIN", {"arguments": "4821"}, {"arguments": MASK}),
        ("Log in", {"who": "'omar'", "word": "'Thistle_20'"}, {"who": "'omar'", "word": f"'{MASK}'"}),
        ("Input Text", {"arguments": "id:coupon    Spring25Off"}, {"arguments": "id:coupon    Spring25Off"}),
    ],
)
def test_a_steps_name_says_which_argument_is_secret(name, parameters, expected):
    step = Step(name, Status.PASSED, parameters=parameters)
    assert mask(result(steps=(step,))).tests[0].steps[0].parameters == expected


@pytest.mark.parametrize(("name", "shown"), [("API_TOKEN", MASK), ("ORDER", SECRET)])
def test_a_logged_variable_and_an_attachment_go_by_their_names(name, shown):
    step = Step("Log", Status.PASSED, output=SECRET, parameters={"arguments": f"${{{name}}}"})
    assert mask(result(steps=(step,))).tests[0].steps[0].output == shown
    assert mask(result(attachments=(Attachment(name, text=SECRET),))).tests[0].attachments[0].text == shown


@pytest.mark.parametrize(("name", "shown"), [("rotates the API key", [MASK, MASK]), ("numbers it", [SECRET, OTHER])])
def test_a_tests_name_says_that_it_compares_secrets(name, shown):
    message = "expected '{}' to be '{}'"
    assert mask(result(name, message=message.format(SECRET, OTHER))).tests[0].message == message.format(*shown)


@pytest.mark.parametrize(("actual", "shown"), [("Not Found", "Not Found"), (SECRET, MASK)])
def test_the_values_decide_when_a_checks_title_mentions_a_secret(actual, shown):
    check = Check("a", Status.FAILED, subject="Password change is accepted", expected="Created", actual=actual)
    assert mask(result(checks=(check,))).tests[0].checks[0].actual == shown


def test_short_codes_and_session_ids_in_a_body_go():
    session = "5d1c7e92-3b4a-4f08-9e61-a27c0b8d4f35"
    secret = {"cvc": 412, "pin": "0077", "smsCode": 918273, "session_id": session, "code": SECRET, "code_verifier": "a"}
    assert body(secret) == dict.fromkeys(secret, MASK)
    kept = {"code": "CARD_DECLINED", "amount": 918273, "order_id": session, "pinned": 4821}
    assert body(dict(kept)) == kept


def test_validation_messages_and_a_lexers_tokens_in_a_body_stay():
    kept = {"password": ["This value is too short."], "token": "THIN_ARROW", "token_type": "Bearer"}
    assert body(dict(kept)) == kept


def outcomes(name, password):
    """The same pytest case, passing and failing."""
    trace = f"password = '{password}'\n\n>       assert works(password)\nE       assert False"
    return mask(TestResult(name, Status.PASSED)), mask(result(name, trace=trace))


@pytest.mark.parametrize("password", ["marmalade", "Marmalade", "marmalade42", "Marmalade42"])
@pytest.mark.parametrize(
    "name",
    [
        "test_login[rgarcia-{}]",
        "test_signin_status[kofi@shop.test-{}-200]",
        "test_weak_password_is_refused[{}]",
        "test_password_strength[{}-False]",
        "test_creates_account[ann-{}]",
    ],
)
def test_a_password_in_a_pytest_id_is_masked_whatever_the_outcome(name, password):
    passed, failed = outcomes(name.format(password), password)
    assert passed.tests[0].id == failed.tests[0].id == name.format(MASK)
    assert failed.notices == ()


def test_a_parameter_that_only_a_failure_gives_away_is_masked_with_a_warning():
    passed, failed = outcomes("test_export[csv-marmalade]", "marmalade")
    assert (passed.notices, failed.tests[0].id) == ((), "test_export[csv-[masked]]")
    assert ["pytest.param" in notice for notice in failed.notices] == [True]
    assert masker().remask(failed) is None


def test_a_seed_phrase_and_the_codes_that_a_test_is_named_after_go():
    phrase = "ripple lunar oyster cactus velvet marble dune fossil hazard ivory jungle kite"
    test = result("makes backup codes", message="expected [ '7hk2-9xq4' ] to have 10", output=f'"seed": "{phrase}"')
    masked = mask(test).tests[0]
    assert (masked.message, masked.output) == ("expected [ '[masked]' ] to have 10", '"seed": "[masked]"')


def test_a_short_oauth_code_is_known_by_its_neighbour():
    sent = {"grant_type": "authorization_code", "code": "a91bc7d2e0"}
    assert body(sent) == {"grant_type": "authorization_code", "code": MASK}


@pytest.mark.parametrize(
    ("argument", "printed", "expected"),
    [
        ("Using ${DB_PWD} now", "Using toadstool now", "Using [masked] now"),
        ("${USER} has ${CARD PIN}", "gertrude has 90817", "gertrude has [masked]"),
        ("@{CREDS}", "gertrude\ntoadstool", "gertrude\n[masked]"),
        ("${password_error}", "toadstool", "toadstool"),
        ("${token}", "Semicolon", "Semicolon"),
    ],
)
def test_what_robot_logs_for_a_secret_variable_goes(argument, printed, expected):
    step = Step("Log", Status.PASSED, parameters={"arguments": argument}, output=printed)
    assert mask(result(steps=(step,))).tests[0].steps[0].output == expected


def test_a_secret_is_found_wherever_it_stands_among_many_suspect_traces():
    traces = [f"{'token: none' if n % 50 < 25 else 'plain'} {n}\n" + "x = 1\n" * 400 for n in range(100)]
    tests = [result(trace=f"{trace}password=word{n}x" if n % 7 == 0 else trace) for n, trace in enumerate(traces)]
    assert [n for n, test in enumerate(mask(*tests).tests) if MASK in test.trace] == list(range(0, 100, 7))
