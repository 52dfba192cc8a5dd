"""Passwords among the parameters of a pytest id, as in `test_login[ann-…]`.

They are judged by the id alone, which is all that a passing test shows. So a test keeps one id whatever its outcome.
"""

from collections.abc import Iterator

from testledger.masking import values
from testledger.masking.keys import LOG_IN
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import any_of, compile_re

_PASSWORD = rb"pass(?:word|wd|phrase)s?|pwd?"
_OTHER_SECRET = rb"secret|token|key"
_ACCOUNT = rb"user|account|regist|connect|session"
# A test with one of these in its name varies something else than the password.
_OTHER_SUBJECTS = any_of("""
    lang language locale translat[a-z]+ role permission theme browser device provider method backend field label message
    error reason rule algorithm hasher scheme type mode format region country tenant
""")


def _mentions(name: bytes, words: bytes) -> bool:
    return compile_re(rb"(?i)(?<![a-z])(?:%b)s?(?![a-z])" % words).search(name) is not None


def _in_id(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    test = compile_re(rb"""\w{1,200}+\[([^\n\]"']{1,400}+)\]""").match(data, start)
    if not test:
        return
    name = compile_re(rb"\W").split(data[max(0, start - 200) : test.start(1) - 1])[-1]
    parameters = test[1].split(b"-")
    at = test.start(1)
    for position, value in enumerate(parameters):
        if len(value) >= 6 and _is_password(name, parameters, position):
            # A hyphen separates parameters, unless what follows is the rest of a password, as in `s3cr3t-pass`.
            rest = compile_re(rb"-(?i:pass(?:word)?|pwd?)(?=[\]-])").match(data, at + len(value))
            yield ValueSpan(at, rest.end() if rest else at + len(value))
        at += len(value) + 1
    yield ValueSpan(test.end(), test.end())


def _is_password(name: bytes, parameters: list[bytes], position: int) -> bool:
    value = parameters[position]
    is_login, is_about_password = _mentions(name, LOG_IN), _mentions(name, _PASSWORD)
    follows_user = position > 0 and values.is_user_name(parameters[position - 1])
    if position == 0 and is_login and not is_about_password:
        return False  # The user's name.
    if values.is_distinct_password(value):
        is_about_secret = is_login or is_about_password or _mentions(name, _OTHER_SECRET)
        return is_about_secret or follows_user or (position > 0 and values.is_well_known(value))
    if not name.startswith(b"test") or _mentions(name, _OTHER_SUBJECTS):
        return False
    is_second = position == 1 and parameters[0][:1].isalpha()
    is_alone = position == 0 and not any(len(other) > 3 and other.islower() for other in parameters[1:2])
    is_in_place = (
        (is_about_password and is_alone)
        or ((is_login or is_about_password) and is_second)
        or (follows_user and (is_login or is_about_password or _mentions(name, rb"(?:%b)[a-z]*" % _ACCOUNT)))
    )
    is_word = compile_re(rb"[A-Za-z][a-z ]++").fullmatch(value) and not values.is_common(value)
    return is_in_place and len(value) >= 8 and bool(is_word or values.is_chosen_password(value))


RULES = (
    MaskRule(
        "pytest id",
        rb"(?i:%b|%b|%b|%b)\w*\[[^\s\]]{6}" % (LOG_IN, _PASSWORD, _OTHER_SECRET, _ACCOUNT)
        + rb"|\btest\w*\[[^\s\]]*[a-z]-(?:[A-Z][a-z]+[^\s\]-]*\d|hunter2|[a-z]+123)",
        _in_id,
    ),
)
