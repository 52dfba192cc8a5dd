"""Secrets whose label is in another field: a check's subject, a step's name or a test's name."""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from testledger.masking import values, walk
from testledger.masking.keys import CERTAIN, Keys
from testledger.masking.regex import compile_re2, to_bytes, to_text
from testledger.masking.rules.comparisons import printed_values
from testledger.masking.rules.context import CREDENTIAL_TALK
from testledger.masking.structured import DataMasker
from testledger.model import MASK, Check, Json, Step, TestResult

_QUOTING = ("message", "trace", "expected", "actual")
_MOST_QUOTED = 200  # Of one test's values. Those that are long enough are searched for in the whole run anyway.
_LONGEST_PART = 600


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


def calls(columns: Sequence[walk.FieldColumn], keys: Keys) -> dict[str, list[Step | TestResult]]:
    """Steps and tests written out as calls, followed by what they printed, so that the rules for text apply to them.

    Robot's `Login As    ann    …` becomes `Login_As("ann", "…")`.
    """
    written: dict[str, list[Step | TestResult]] = {}
    is_about_secret = compile_re2(CREDENTIAL_TALK + b"|" + keys.label_trigger).search
    for column in columns:
        if column.field == "parameters" and isinstance(column.owners[0], Step):
            facts = column.owners
        elif column.field in ("parameters", "message") and isinstance(column.owners[0], TestResult):
            facts = [test for test in column.owners if is_about_secret(to_bytes(test.name))]
        else:
            continue
        for fact in facts:
            arguments = ", ".join(text for item in (fact.parameters or {}).items() for text in _arguments(*item))
            printed = fact.message or (fact.output if isinstance(fact, Step) else "")
            call = f"{fact.name.replace(' ', '_')}({arguments})" if arguments else fact.name
            written.setdefault(f"{call}\n{_start_of(printed)}", []).append(fact)
    return written


def _arguments(name: str, value: Json) -> Iterator[str]:
    if isinstance(value, str) and len(value) < _LONGEST_PART:
        is_positional = re.fullmatch(r"arg(?:ument)?s?\d*|value|text|selector|locator", name)
        for argument in value.split("    "):
            bare = argument[1:-1] if argument[:1] == argument[-1:] == "'" else argument
            quoted = f"'{bare}'" if '"' in bare else f'"{bare}"'
            yield quoted if is_positional else f"{name}={quoted}"


def _start_of(text: str) -> str:
    return text if len(text) <= _LONGEST_PART else text[:_LONGEST_PART].rpartition(" ")[0]


def compared_in_test(call: str, keys: Keys) -> Iterator[bytes]:
    """The generated values that a test compared, if its name says that it is about a secret."""
    name, _, message = to_bytes(call).partition(b"\n")
    if message and keys.label_in(name.replace(b"_", b" ")):
        for start, end, sure in printed_values(message, 0, len(message)):
            value = message[start:end]
            if (
                sure
                and values.is_generated(value)
                and values.has_mixed_case(value)
                and values.is_credential_like(value)
            ):
                yield value


def mask_in_call(fact: Step | TestResult, secrets: Collection[bytes]) -> Iterator[tuple[Struct, str]]:
    """Mask values that are too short to search the whole run for, in the step or test that gave them away."""
    if pattern := _whole_words(list(map(to_text, secrets))):
        yield from _mask_in(fact, ("parameters", "message", "output"), pattern)


def _whole_words(texts: list[str]) -> re.Pattern[str] | None:
    quoted = sorted({text for text in texts[:_MOST_QUOTED] if 2 < len(text) < 200}, key=lambda text: (-len(text), text))
    return re.compile(rf"{re.escape(MASK)}|(?<![\w.])(?:{'|'.join(map(re.escape, quoted))})(?!\w)") if quoted else None


def _mask_in(fact: Struct, fields: Sequence[str], pattern: re.Pattern[str]) -> Iterator[tuple[Struct, str]]:
    for field in fields:
        if value := getattr(fact, field, None):
            masked = walk.rewritten(value, lambda text: pattern.sub(MASK, text))
            setattr(fact, field, masked)
            yield from ((fact, field) for _ in range(str(masked).count(MASK) - str(value).count(MASK)))
