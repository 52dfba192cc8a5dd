"""Secrets whose label is in another field: a check's subject, a step's name or a test's name."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from msgspec import Struct

from testledger.masking import values, walk
from testledger.masking.keys import CERTAIN, LOG_IN, KeyKind, Keys, is_plain_token
from testledger.masking.regex import PatternSet, compile_re, to_bytes, to_text
from testledger.masking.rules.comparisons import printed_values
from testledger.masking.rules.free_values import CREDENTIAL_TALK, has_own_key
from testledger.masking.structured import DataMasker
from testledger.masking.value_spans import literals
from testledger.model import MASK, Attachment, Check, Json, Step, TestResult

_QUOTING = ("message", "trace", "expected", "actual")
_MOST_QUOTED = 200  # Of one test's values. Those that are long enough are searched for in the whole run anyway.
_LONGEST_PART = 600
_MOST_VARIABLES = 2  # With more, there are too many ways to divide what was printed.

type NamedFact = Step | TestResult | Attachment


def mask_checks(test: TestResult, keys: Keys, data: DataMasker) -> Iterator[tuple[Struct, str]]:
    """Mask both sides of each check on a secret field, and their copies in messages. Yields each new mask's place."""
    facts = list(walk.facts_in(test))
    compared: list[str] = []
    for check in facts:
        if isinstance(check, Check) and _compares_secret(check, keys):
            for field in ("expected", "actual"):
                setattr(check, field, data.under(check.subject, getattr(check, field)))
                yield from ((check, field) for _ in data.hidden)
                compared += data.hidden
                data.hidden.clear()
    if pattern := _whole_words(compared):
        for fact in facts:
            if not isinstance(fact, Check):
                yield from _mask_in(fact, _QUOTING, pattern)
            elif _compares_secret(fact, keys):
                yield from _mask_in(fact, (*_QUOTING, "name"), pattern)


def _compares_secret(check: Check, keys: Keys) -> bool:
    if not keys.hides_data(check.subject):
        return False
    if " " not in check.subject:
        return True
    # A title such as "Password reset gives 200" only mentions a secret, so the values decide.
    sides = [to_bytes(side) for side in (check.expected, check.actual) if isinstance(side, str)]
    looks_secret = values.could_be_password if keys.kind(check.subject) in CERTAIN else values.is_credential_like
    return any(side == to_bytes(MASK) or looks_secret(side) for side in sides)


def calls(columns: Sequence[walk.FieldColumn], keys: Keys) -> dict[str, list[NamedFact]]:
    """Steps, tests and attachments as text that joins their name to their values, so that the rules for text apply.

    Robot's `Login As    ann    …` becomes `Login_As("ann", "…")`, with what the step printed on the next line.
    """
    written: dict[str, list[NamedFact]] = {}
    for column in columns:
        place = (type(column.owners[0]), column.field)
        if place == (Step, "parameters"):
            facts = column.owners
        elif place in ((TestResult, "parameters"), (TestResult, "message"), (Attachment, "text")):
            facts = [fact for fact in column.owners if _is_about_secret(fact.name, keys.label_trigger)]
        else:
            continue
        for fact in facts:
            written.setdefault(_as_call(fact), []).append(fact)
    return written


@lru_cache(maxsize=16_384)  # The runs of a history repeat their names.
def _is_about_secret(name: str, label: bytes) -> bool:
    return bool(PatternSet([CREDENTIAL_TALK, label]).found_in(to_bytes(name)))


def _as_call(fact: NamedFact) -> str:
    if isinstance(fact, Attachment):
        return f"{fact.name.removesuffix('.txt')}\n{_start_of(fact.text)}"
    printed = _start_of(fact.message or (fact.output if isinstance(fact, Step) else ""))
    if not fact.parameters:
        return f"{fact.name}\n{printed}"
    # A login step's password may have any name, so there the order of the arguments counts.
    is_login = isinstance(fact, Step) and compile_re(rb"(?i)\b" + LOG_IN).search(to_bytes(fact.name)) is not None
    arguments = (text for item in fact.parameters.items() for text in _arguments(*item, is_login=is_login))
    return f"{fact.name.replace(' ', '_')}({', '.join(arguments)})\n{printed}"


def _arguments(name: str, value: Json, *, is_login: bool) -> Iterator[str]:
    if isinstance(value, str) and len(value) < _LONGEST_PART:
        is_positional = is_login or re.fullmatch(r"arg(?:ument)?s?\d*|value|text|selector|locator", name)
        for argument in value.split("    "):
            bare = argument[1:-1] if argument[:1] == argument[-1:] == "'" else argument
            quoted = f"'{bare}'" if '"' in bare else f'"{bare}"'
            yield quoted if is_positional else f"{name}={quoted}"


def _start_of(text: str) -> str:
    return text if len(text) <= _LONGEST_PART else text[:_LONGEST_PART].rpartition(" ")[0]


def compared_in_test(call: str, keys: Keys) -> Iterator[bytes]:
    """The values that a test compared, if its name says that it is about a secret and they look like one."""
    name, _, message = to_bytes(call).partition(b"\n")
    if message and (kind := keys.label_in(name.replace(b"_", b" "))):
        are_codes = compile_re(rb"(?i)(?:backup|recovery)[ _]?codes?").search(name)
        for start, end, sure in [*printed_values(message, 0, len(message)), *literals(message, 0, len(message))]:
            value = message[start:end]
            fits = (kind is KeyKind.PASSWORD or values.is_generated(value)) and values.is_distinct_password(value)
            is_code = are_codes and values.is_chosen_password(value)
            if sure and (fits or is_code) and not has_own_key(message, start, end):
                yield value


def logged_variables(call: str, keys: Keys) -> Iterator[bytes]:
    """What Robot's `Log` printed where its argument has a secret variable, as in `Log    Using ${PASSWORD}`."""
    logged = compile_re(rb'(?s)(?:BuiltIn\.)?Log(?:_Many|_To_Console)?\("([^"\n]++)"[^\n]*+\n(.+)').match(
        to_bytes(call)
    )
    parts = compile_re(rb"[$@%]\{([^{}]++)\}").split(logged[1]) if logged else []
    if not logged or not 1 < len(parts) <= 2 * _MOST_VARIABLES + 1:
        return
    printed = re.fullmatch(b"(.+?)".join(map(re.escape, parts[::2])), logged[2].strip(), re.DOTALL)
    for name, value in zip(parts[1::2], printed.groups() if printed else (), strict=False):
        kind = keys.kind(to_text(name))
        if kind in CERTAIN and not (is_plain_token(name, kind) and values.is_lexeme(value)):
            # A list has a line for each item, and its first may be a user's name.
            items = value.splitlines()[1:] if logged[1].startswith(b"@") else [value]
            yield from (item for item in items if values.is_pin(item) or values.could_be_password(item))


def mask_in_call(fact: NamedFact, secrets: Collection[bytes]) -> Iterator[tuple[Struct, str]]:
    """Mask values that are too short to search the whole run for, in the step or test that gave them away."""
    if pattern := _whole_words(list(map(to_text, secrets))):
        yield from _mask_in(fact, ("parameters", "message", "output", "text"), pattern)


def _whole_words(texts: list[str]) -> re.Pattern[str] | None:
    quoted = sorted({text for text in texts[:_MOST_QUOTED] if 2 < len(text) < 200}, key=lambda text: (-len(text), text))
    return re.compile(rf"{re.escape(MASK)}|(?<![\w.])(?:{'|'.join(map(re.escape, quoted))})(?!\w)") if quoted else None


def _mask_in(fact: Struct, fields: Sequence[str], pattern: re.Pattern[str]) -> Iterator[tuple[Struct, str]]:
    for field in fields:
        if value := getattr(fact, field, None):
            masked = walk.rewritten(value, lambda text: pattern.sub(MASK, text))
            setattr(fact, field, masked)
            yield from ((fact, field) for _ in range(str(masked).count(MASK) - str(value).count(MASK)))
