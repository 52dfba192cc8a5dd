"""Secrets in structured data: headers, bodies, parameters, properties and the values that a check compared."""

import re
from collections.abc import Collection

import msgspec

from testledger.limits import MAX_NESTING
from testledger.masking import value_spans, values
from testledger.masking.keys import (
    CERTAIN,
    KeyKind,
    Keys,
    describes,
    holds_several,
    is_plain_token,
    set_of_words,
    words_of,
)
from testledger.masking.matches import ValueSpan
from testledger.masking.regex import to_bytes
from testledger.masking.walk import rekeyed
from testledger.model import MASK, Json

_NAMING = ("name", "key", "field", "header", "path", "subject", "Name", "Key", "ParameterKey")
_HOLDING = set_of_words(
    "value values currentValue initialValue default expected actual Value ParameterValue rejectedValue"
)
_BESIDE_OAUTH_CODE = set_of_words("grant_type grantType code_verifier codeVerifier")
_COOKIE = r"((?:^|[;\n]|, (?=[\w.-]{1,60}=)) *+)((?:[\w.$%|-]++=)?+)((?:[^;\n,]++|,(?! [\w.-]{1,60}=))++)"
_COOKIE_FLAGS = frozenset({"secure", "httponly", "partitioned"})
_NO_SECRET = frozenset({"", "true", "false", "null", "none", MASK})
_MESSAGE_KEYS = set_of_words("error errors message label placeholder title")
_COUNTING = set_of_words("tokens secrets passwords count total max min num length len size limit ttl used in at")


class DataMasker:
    """Masks values by their keys, and remembers what it hid."""

    def __init__(self, keys: Keys, allowed: Collection[bytes]) -> None:
        self._keys = keys
        self._allowed = allowed
        self._is_compared = False
        self.hidden: list[str] = []
        self.secrets: set[bytes] = set()

    def masked(self, value: Json, *, is_compared: bool = False) -> Json:
        self._is_compared = is_compared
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
            return type(value)(
                item if values.is_listed_message(to_bytes(str(item))) else self.under(key, item, inner)
                for item in value
            )
        text = str(value)
        if text.lower() in _NO_SECRET or self._is_count(inner or key, text) or to_bytes(text) in self._allowed:
            return value
        if key in ("PWD", "OLDPWD", "env.PWD", "env.OLDPWD") and values.is_location(to_bytes(text)):
            return value
        kind = self._keys.kind(inner) or self._keys.kind(key)
        if _is_evidence(inner or key, kind, to_bytes(text), is_compared=self._is_compared):
            return value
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
            is_oauth_code = key == "code" and not _BESIDE_OAUTH_CODE.isdisjoint(table)
            if is_oauth_code or self._keys.hides_data(name) or self._is_hinted(name, value):
                masked[key] = self.under(name, value)
            else:
                masked[key] = self._walked(value, depth + 1)
        return masked

    def _is_secret_name(self, name: str) -> bool:
        return len(name) <= 200 and (self._keys.hides_data(name) or self._keys.kind(name) is not None or name == "code")

    def _is_hinted(self, key: str, value: Json) -> bool:
        """Whether a key that is only sometimes secret has a value that looks like one."""
        kind = self._keys.kind(key)
        if not (isinstance(value, str) or (kind is KeyKind.PIN and isinstance(value, int))):
            return False
        data = to_bytes(str(value))
        if key == "code":
            return values.is_generated(data) and values.is_credential_like(data)  # OAuth's, not an error's.
        if kind is KeyKind.SESSION and values.is_uuid(data):
            return True
        if kind and isinstance(value, str) and (kind is KeyKind.PIN or key.lower() in ("pass", "pw")):
            return len(data) > 2 and not values.is_common(data)
        return kind is not None and any(value_spans.secrets_in(data, ValueSpan(0, len(data)), kind))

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
        if kind is KeyKind.PIN:
            return len(text) < 3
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
        if key == "code" or (kind is KeyKind.SESSION and values.is_uuid(value)):
            self.secrets.add(value)
        if kind is None or describes(inner):
            return
        if inner and self._keys.kind(inner) is None and not holds_several(key):
            kind = KeyKind.HINT
        spans = value_spans.secrets_in(value, ValueSpan(0, len(value)), kind)
        self.secrets.update(value[start:end] for start, end, sure in spans if sure or kind is KeyKind.TOKEN)


def _is_evidence(key: str, kind: KeyKind | None, value: bytes, *, is_compared: bool) -> bool:
    """A validation message, a lexer's token or a token's type, which a failure may be about."""
    if is_plain_token(to_bytes(key), kind) and values.is_lexeme(value):
        return is_compared or not value.islower() or values.is_common_word(value)
    if b" " in value and not _MESSAGE_KEYS.isdisjoint(words_of(key)[-1:]):
        return True  # The rules for text still read it.
    return value.lower() == b"bearer" or (values.is_message(value) and not value_spans.scheme_at(value, 0))
