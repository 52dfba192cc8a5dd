"""Secrets in structured data: headers, bodies, parameters, properties and the values that a check compared."""

import re
from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct

from testledger.limits import MAX_NESTING
from testledger.masking import value_spans, values
from testledger.masking.keys import CERTAIN, KeyKind, Keys, describes, holds_several, set_of_words, words_of
from testledger.masking.matches import ValueSpan
from testledger.masking.regex import to_bytes
from testledger.masking.walk import facts_in, rekeyed, rewritten
from testledger.model import MASK, Check, Json, TestResult

_NAMING = ("name", "key", "field", "header", "path", "subject", "Name", "Key", "ParameterKey")
_HOLDING = set_of_words(
    "value values currentValue initialValue default expected actual Value ParameterValue rejectedValue"
)
_COOKIE = r"((?:^|[;\n]|, (?=[\w.-]{1,60}=)) *+)((?:[\w.$%|-]++=)?+)((?:[^;\n,]++|,(?! [\w.-]{1,60}=))++)"
_COOKIE_FLAGS = frozenset({"secure", "httponly", "partitioned"})
_NO_SECRET = frozenset({"", "true", "false", "null", "none", MASK})
_COUNTING = set_of_words("tokens secrets passwords count total max min num length len size limit ttl used in at")
_QUOTING = ("message", "trace", "expected", "actual")
_MOST_QUOTED = 200  # Of one test's values; those long enough are searched for through the whole run anyway.


class DataMasker:
    """Masks values by their keys, and remembers what it hid."""

    def __init__(self, keys: Keys, allowed: Collection[bytes]) -> None:
        self._keys = keys
        self._allowed = allowed
        self.hidden: list[str] = []
        self.secrets: set[bytes] = set()

    def masked(self, value: Json) -> Json:
        # Most bodies name no secret, and are not worth walking.
        return self._walked(value, 0) if self._keys.mentioned_in(to_bytes(str(value))) else value

    def _walked(self, value: Json, depth: int) -> Json:
        if isinstance(value, dict):
            return self._table(value, depth)
        if isinstance(value, list | tuple):
            items = list(value)
            if len(items) == 2 and self._names_next(*items):
                return type(value)([items[0], self.under(*items)])
            return type(value)(self._walked(item, depth + 1) for item in items)
        if isinstance(value, str) and value.startswith(("{", "[")):
            return self._json_text(value, depth)
        return value

    def under(self, key: str, value: Json, inner: str = "") -> Json:
        """Hide everything in the value of a secret key, bar counts, booleans and nulls. Its structure stays."""
        if isinstance(value, dict):
            return rekeyed([(self._inner_key(name), self.under(key, item, str(name))) for name, item in value.items()])
        if isinstance(value, list | tuple):
            return type(value)(self.under(key, item, inner) for item in value)
        text = str(value)
        if text.lower() in _NO_SECRET or self._is_count(inner or key, text) or to_bytes(text) in self._allowed:
            return value
        if key in ("PWD", "OLDPWD", "env.PWD", "env.OLDPWD") and values.is_location(to_bytes(text)):
            return value
        kind = self._keys.kind(inner) or self._keys.kind(key)
        if kind is KeyKind.COOKIE and ("=" in text or MASK in text):
            return re.sub(_COOKIE, self._cookie, text)
        self._learn(to_bytes(text), kind, key, inner)
        self.hidden.append(text)
        return MASK

    def _table(self, table: dict[str, Json], depth: int) -> dict[str, Json]:
        named = ""
        if not _HOLDING.isdisjoint(table):
            names = (name for name in map(table.get, _NAMING) if isinstance(name, str) and self._is_secret_name(name))
            named = "secret" if table.get("type") in ("secret", "password") else next(names, "")
        masked = {}
        for key, value in table.items():
            name = named if named and key in _HOLDING else str(key)
            if self._keys.hides_data(name) or (isinstance(value, str) and self._is_hinted(name, value)):
                masked[key] = self.under(name, value)
            else:
                masked[key] = self._walked(value, depth + 1)
        return masked

    def _is_secret_name(self, name: str) -> bool:
        return len(name) <= 200 and (self._keys.hides_data(name) or self._keys.kind(name) is not None)

    def _is_hinted(self, key: str, value: str) -> bool:
        kind = self._keys.kind(key)
        if kind is KeyKind.HINT and key.lower() in ("pass", "pw", "pin", "otp", "cvv", "cvc"):
            return len(value) > 2 and not values.is_common(to_bytes(value))
        return kind is not None and any(
            value_spans.secrets_in(to_bytes(value), ValueSpan(0, len(to_bytes(value))), kind)
        )

    def _names_next(self, first: Json, second: Json) -> bool:
        """A pair such as ["Authorization", "…"], rather than a list of two field names."""
        if not isinstance(first, str) or not isinstance(second, str) or self._keys.kind(first[:100]) not in CERTAIN:
            return False
        other = to_bytes(second)
        return re.fullmatch(r"[\w.-]+", first) is not None and not (values.is_common(other) or values.is_name(other))

    def _json_text(self, text: str, depth: int) -> str:
        """Rewritten only if it held a secret. What does not parse is left to the rules for text."""
        before = len(self.hidden)
        try:
            masked = self._walked(msgspec.json.decode(text), depth + 1) if depth < MAX_NESTING else None
        except msgspec.DecodeError, RecursionError, UnicodeError:
            del self.hidden[before:]
        if len(self.hidden) == before:
            return text
        return msgspec.json.format(msgspec.json.encode(masked), indent=2 if "\n" in text else 0).decode()

    def _inner_key(self, key: Json) -> Json:
        """A table of secrets may be keyed by them."""
        data = to_bytes(str(key))
        if len(data) < 16 or not values.is_random(data) or data in self._allowed:
            return key
        self.hidden.append(key)
        return MASK

    def _is_count(self, key: str, text: str) -> bool:
        if not re.fullmatch(r"-?\d{1,13}(?:\.\d+)?", text):
            return False
        kind = self._keys.kind(key)
        if kind in CERTAIN and words_of(key)[-1] not in _COUNTING:
            return kind is not KeyKind.PASSWORD and len(text) < 3
        return len(text) < 6 or describes(key) or not _COUNTING.isdisjoint(words_of(key))

    def _cookie(self, cookie: re.Match[str]) -> str:
        """Names and attributes stay."""
        start, name, text = cookie.groups()
        value = to_bytes(text)
        stays = to_bytes(name[:-1].lower()) in value_spans.COOKIE_ATTRIBUTES or (name + text).lower() in _COOKIE_FLAGS
        if stays or text == MASK or value in self._allowed:
            return cookie[0]
        self.hidden.append(text)
        if value_spans.is_secret(value, KeyKind.HINT):
            self.secrets.add(value)
        return start + name + MASK

    def _learn(self, value: bytes, kind: KeyKind | None, key: str, inner: str) -> None:
        """Only what is surely a secret is searched for: not a `token_type`, nor the user's name among `credentials`."""
        if kind is None or describes(inner):
            return
        if inner and self._keys.kind(inner) is None and not holds_several(key):
            kind = KeyKind.HINT
        spans = value_spans.secrets_in(value, ValueSpan(0, len(value)), kind)
        self.secrets.update(value[start:end] for start, end, sure in spans if sure or kind is KeyKind.TOKEN)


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
    # Here even a short value is worth searching for, since these messages are about it.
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
