"""A check on a secret field gives the secret away as its expected and actual values, and again in messages."""

import re
from collections.abc import Iterator

from msgspec import Struct

from testledger.masking.fields import facts_in, rewritten
from testledger.masking.keys import Keys
from testledger.masking.structured import DataMasker
from testledger.model import MASK, Check, TestResult

_QUOTING = ("message", "trace", "expected", "actual")
_MOST_QUOTED = 200  # Of one test's values; those long enough are hunted through the whole run anyway.


def mask_checks(test: TestResult, keys: Keys, data: DataMasker) -> Iterator[tuple[Struct, str]]:
    """Yield the owner and field of each new mask."""
    facts = list(facts_in(test))
    compared: list[str] = []
    for check in facts:
        if isinstance(check, Check) and keys.hides_data(check.subject):
            for field in ("expected", "actual"):
                setattr(check, field, data.under(check.subject, getattr(check, field)))
                yield from ((check, field) for _ in data.hidden)
                compared += data.hidden
                data.hidden.clear()
    # Here even a short value is worth hunting, since these messages are about it.
    quoted = sorted({value for value in compared[:_MOST_QUOTED] if 2 < len(value) < 200}, key=lambda v: (-len(v), v))
    if not quoted:
        return
    pattern = re.compile(rf"{re.escape(MASK)}|(?<![\w.])(?:{'|'.join(map(re.escape, quoted))})(?!\w)")
    for fact in facts:
        if not isinstance(fact, Check) or keys.hides_data(fact.subject):
            for field in (*_QUOTING, "name") if isinstance(fact, Check) else _QUOTING:
                if value := getattr(fact, field, None):
                    masked = rewritten(value, lambda text: pattern.sub(MASK, text))
                    setattr(fact, field, masked)
                    yield from ((fact, field) for _ in range(str(masked).count(MASK) - str(value).count(MASK)))
