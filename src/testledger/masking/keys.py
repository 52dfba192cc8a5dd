"""Which names say that their value is a secret."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from testledger.masking.regex import any_of, compile_re, compile_re2, literal


class KeyKind(Enum):
    PASSWORD = auto()  # Chosen by a person, so it may look like anything.
    TOKEN = auto()  # A word that lexers and language models use too.
    AUTHORIZATION = auto()
    COOKIE = auto()
    PIN = auto()  # Secret if the value is a few digits, or looks like a secret.
    HINT = auto()  # Secret if the value looks like one.
    SESSION = auto()  # The same, but logs also number their sessions with UUIDs.
    WEAK = auto()  # Secret if the value looks like one and could not be a digest or an id.


CERTAIN = frozenset({KeyKind.PASSWORD, KeyKind.TOKEN, KeyKind.AUTHORIZATION, KeyKind.COOKIE})

_KEY_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_PASSWORDS = "password passwd passphrase passcode pwd pswd passwort kennwort wachtwoord senha contrasena mnemonic"
_PHRASE_USES = "pass seed secret recovery"
_TOKENS = "token secret credential creds jwt bearer"
_KEY_USES = """
    api access secret private priv signing encryption encrypt crypto master account license licence subscription
    client app application auth shared session ssh deploy hmac aes service admin consumer storage functions sas tls
    webhook write preshared decryption
"""
_PASS_USES = "db store key require ssh user smtp mail ftp admin root sql"
_CODE_USES = "recovery backup auth authorization device"
_PIN_USES = "security verification mfa sms otp totp 2fa pin access reset time authenticator pass"
_PINS = "pin mpin otp totp cvv cvc"
_SHORT_PASSWORDS = f"pass pw psw psk {_PINS}"
_HINTS = "auth authentication session sessionid sessid sid csrf xsrf signature hmac pepper pat salt sk community"

# How forms in other languages label the field. re2 folds only ASCII, so both cases of a first letter are spelled.
FOREIGN_LABEL = (
    "kennwort|wachtwoord|senha|contrase(?:ñ|n)a|mot ?de ?passe|palavra-passe|hasło|heslo|lösenord|passord|adgangskode"
    "|salasana|(?:Ş|ş)ifre|(?:П|п)ароль|密码|密碼|パスワード|비밀번호"
).encode()
PASSWORD_LABEL = rb"pass(?:wor[dt]|wd|phrase|code)s?|pwd"
_LABEL = PASSWORD_LABEL + (
    rb"|[#_-](?:pw|pass)\b|[._]pin\b|secrets?|tokens?|credentials?|authorization|jwt"
    rb"|(?:api|access|private|licen[cs]e)[ _-]?keys?|(?:recovery|backup)[ _-]?codes?|security[ _-]?answer"
)

LOG_IN = (
    rb"(?:log(?:s|ged|ging)?[ _-]?[io]n|sign(?:s|ed|ing)?[ _-]?(?:in|up|on)|auth(?:enticat[a-z]+)?|cred(?:ential)?s?)"
)

USER_FIELD = rb"(?i)user|mail|login|account"

_OTHER_PASSES = """
    first second third last next single multi one two render compiler lint test tests should must will did all total
    num count by proxy fastcgi uwsgi grpc low high band boarding expected is forward backward gpio led
"""
_OTHER_KEYS = """
    primary foreign sort cache idempotency public pub partition object row hash range routing group lookup unique map
    index project issue translation message dedup dedupe lock shard s3 file host publishable site
"""
_OTHER_TOKENS = """
    has is use num max min total count page next continuation cancellation cancel sync eos bos pad unk sep cls mask
    stop start end current last prev unexpected expected lookahead design color
"""
_NEUTRAL = """
    value val str string text plain plaintext raw b64 base64 hex encoded data base confirmation confirm again repeat
    new old prod production staging dev test uat qa header
"""
_DESCRIBING = """
    count counts type types kind url uri endpoint length len min max size limit file path dir name names id ids arn
    ref field label placeholder hint policy expiry expires expiration ttl timeout lifetime at time date age error
    errors message status state valid enabled required prefix format algorithm alg method mode version provider source
    store selector input regex pattern rate usage used stdin scope scopes issuer audience description title user
    username login email host port region domain owner sock helper class service manager index position line
    fingerprint sha sha256 exception hasher encoder strength profile driver tenant project environment namespace
"""


def set_of_words(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PASSWORD_ENDS = (*_PASSWORDS.split(), *(f"{use}pass" for use in _PASS_USES.split()))
_TOKEN_ENDS = (*_TOKENS.split(), *(f"{use}key" for use in _KEY_USES.split()))
_SHORT, _HINT, _SKIPPED, _DESCRIPTION = map(set_of_words, (_SHORT_PASSWORDS, _HINTS, _NEUTRAL, _DESCRIBING))
_NO_PASS, _NO_KEY, _NO_TOKEN = map(set_of_words, (_OTHER_PASSES, _OTHER_KEYS, _OTHER_TOKENS))
_ALWAYS_IN_DATA = ("token", "password", "secret", "authorization")


def words_of(key: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", key)
    return re.findall(r"[^\W_]+", spaced.lower())


def describes(key: str) -> bool:
    """Whether a key such as `type` or `username` says something about a secret, rather than holding it."""
    return not _DESCRIPTION.isdisjoint(words_of(key)[-1:])


def is_plain_token(key: bytes, kind: KeyKind | None) -> bool:
    """Whether the key is one that lexers use too, unlike `access_token` or the variable `TOKEN`."""
    if kind is KeyKind.PASSWORD:  # As it is when the user lists it in `masking.keys`.
        return False
    return compile_re(rb"(?:.*\.|(?:expected|actual|next|last|first|current)_?)?[Tt]okens?").fullmatch(key) is not None


def holds_several(key: str) -> bool:
    """Whether a table under the key lists secrets by their use, rather than the settings of one."""
    return key.lower().endswith(("secrets", "passwords", "credentials", "creds", "keys", "tokens"))


class SecretLabel(Struct, frozen=True):
    start: int
    end: int
    kind: KeyKind


class Keys:
    def __init__(self, extra: Iterable[str], allowed: Iterable[str]) -> None:
        self._extra = [words for words in map(words_of, extra) if words]
        self._allowed = {tuple(words_of(key)) for key in allowed}
        self.kind = lru_cache(maxsize=4096)(self._kind)
        self.hides_data = lru_cache(maxsize=4096)(self._hides_data)

        # re2 folds only ASCII in bytes, so other alphabets are spelled in each case.
        spellings = [[case(word) for word in words] for words in self._extra for case in (str, str.upper, str.title)]
        own = [rb"[ _.-]?".join(literal(word.encode()) for word in words) for words in spellings]
        nouns = [any_of(f"{_PASSWORDS} {_TOKENS} authorization cookie"), *own]
        nouns += (
            any_of(_KEY_USES) + rb"[ _.-]?key",
            any_of(f"{_CODE_USES} {_PIN_USES}") + rb"[ _-]?code",
            b"code_?verifier",
        )
        nouns.append(any_of(_PHRASE_USES) + rb"[ _-]?phrase")
        nouns.append(rb"security[ _-]?answer")
        self.trigger = rb"(?i:(?:%b)[\w.-]*|%b\d?)" % (b"|".join(nouns), any_of(_SHORT_PASSWORDS))
        """Matches from a secret word to the end of its key."""
        # The rest of a key follows each stem, and `pass` covers most of the words for a password.
        whole = f"{_PASSWORDS} {_TOKENS} {_SHORT_PASSWORDS} authorization cookie".split()
        starts = {word[:6] for word in whole if not word.startswith(("pass", "pw", "psw", "cred"))}
        stems = b"|".join([any_of(f"pass pw psw cred code_?verifier {' '.join(sorted(starts))}"), *own])
        self._loose_trigger = rb"(?i:(?:%b|(?:[a-z\d]+[ _.-]?)(?:key|code|phrase|answer))[\w.-]*)" % stems
        self.hint_trigger = rb"(?i:%b(?:[_.-]?(?:id|data|\d+))?)" % any_of(f"{_HINTS} key seed")
        self.label_trigger = rb"(?i:%b)" % b"|".join([_LABEL, *own])
        """A shorter pattern than `trigger`, for rules that go on to ask `labels`."""
        self._label_kind = lru_cache(maxsize=4096)(self._kind_of_label)

    def screen_for(self, patterns: Sequence[bytes]) -> list[bytes]:
        """Patterns that match wherever these do, and compile in a fraction of the time: `trigger` occurs only once."""
        after_key = [pattern.removeprefix(self.trigger) for pattern in patterns if pattern.startswith(self.trigger)]
        others = [pattern for pattern in patterns if not pattern.startswith(self.trigger)]
        return [
            b"%b(?:%b)" % (self.trigger, b"|".join(after_key)),
            *(pattern.replace(self.trigger, self._loose_trigger) for pattern in others),
        ]

    def labels(self, data: bytes, start: int, end: int) -> Iterator[SecretLabel]:
        """The words that name a secret, such as `Password`, `API key` or the id `login-password-input`."""
        words = compile_re(rb"((?i:%b))|\w[\w-]*+(?: (?i:key|codes?|phrase|answer)\b)?" % FOREIGN_LABEL)
        for word in words.finditer(data, start, end):
            kind = KeyKind.PASSWORD if word[1] else self._label_kind(word[0])
            if kind and not _means_something_else(data, *word.span()):
                yield SecretLabel(*word.span(), kind)

    def label_in(self, text: bytes) -> KeyKind | None:
        return next((label.kind for label in self.labels(text, 0, len(text))), None)

    def _kind_of_label(self, word: bytes) -> KeyKind | None:
        name = re.sub(r"(?i)[_-]?(?:field|input|(?:text)?box|locator|element)$", "", word.decode())
        kind = self.kind(name) or self.kind(name.partition(" ")[0])
        if kind is KeyKind.PIN or name.lower() in _SHORT:
            return KeyKind.PASSWORD
        return kind if kind in (KeyKind.PASSWORD, KeyKind.TOKEN, KeyKind.AUTHORIZATION) else None

    def mentioned_in(self, data: bytes) -> bool:
        return compile_re2(rb"""%b|%b|code["']""" % (self.trigger, self.hint_trigger)).search(data) is not None

    def _hides_data(self, key: str) -> bool:
        """In structured data, a key's value goes if the key so much as mentions a secret."""
        if self.kind(key) in CERTAIN:
            return True
        lower = key.lower()
        return any(word in lower for word in _ALWAYS_IN_DATA) and tuple(words_of(key)) not in self._allowed

    def _kind(self, key: str) -> KeyKind | None:
        words = words_of(key[-200:])
        if not words or tuple(words) in self._allowed:
            return None
        joined = f" {' '.join(words)} "
        if any(f" {' '.join(extra)} " in joined or "".join(extra) in words for extra in self._extra):
            return KeyKind.PASSWORD
        while len(words) > 1 and (words[-1].isdigit() or words[-1] in _SKIPPED):
            words.pop()
        if words[-3:] == ["public", "key", "token"]:
            return None  # Part of every .NET assembly's name.
        if kind := _kind_of_last(words, shouted=key.isupper()):
            return kind
        if words[-1] == "id" and words[-2:-1] in (["session"], ["secret"]):
            return KeyKind.SESSION if words[-2] == "session" else KeyKind.HINT
        if words[-1] in _DESCRIPTION:
            return None
        earlier = (_kind_of_last(words[:end], shouted=False) for end in range(1, len(words)))
        return KeyKind.HINT if CERTAIN.intersection(earlier) else None


def _means_something_else(data: bytes, start: int, end: int) -> bool:
    """Outside a selector, "pass" is a verb or a status. And the field "Password hint" holds no password."""
    if data[start:end].lower() == b"pass":
        return not data.endswith((b"#", b"=", b'"', b"'", b"name: ", b"id: "), 0, start)
    last_word = compile_re(rb""" (?!(?i:field|input))([A-Za-z]++)["']""").match(data, end)
    return last_word is not None and describes(last_word[1].decode())


class Key(NamedTuple):
    name: bytes
    kind: KeyKind
    before: bytes  # The end of the line's text before it.
    end: int


def key_at(keys: Keys, data: bytes, at: int) -> Key | None:
    """The whole key around the secret word that starts here."""
    rest = compile_re(rb"(?:[A-Za-z]++ (?=(?i:key|code\b|phrase|answer)))?[\w.\x80-\xff-]*+").match(data, at)
    end = rest.end() if rest else at
    line = data[max(0, at - 120) : at].rpartition(b"\n")[2]
    before = line.rstrip(_KEY_BYTES)
    start = at - len(line) + len(before)
    if start < at and before.endswith(b"\\"):
        start += 1
    name = data[start:end]
    kind = keys.kind(name.decode(errors="replace"))
    return Key(name, kind, before, end) if kind else None


def _kind_of_last(words: list[str], *, shouted: bool) -> KeyKind | None:
    last = words[-1].rstrip("0123456789")
    before = words[-2] if len(words) > 1 else ""
    one = last if last.endswith(("ss", "creds")) else last.removesuffix("s")
    if one.endswith(_PASSWORD_ENDS) or (one == "phrase" and before in _PHRASE_USES.split()):
        return KeyKind.HINT if before in ("has", "is", "use") else KeyKind.PASSWORD
    if (before, last) in (("security", "answer"), ("secret", "answer")):
        return KeyKind.PASSWORD
    if last in _SHORT:
        alone = KeyKind.PIN if last in _PINS.split() else KeyKind.HINT
        return None if before in _NO_PASS else KeyKind.PASSWORD if before else alone
    if one.endswith(_TOKEN_ENDS) or (one == "key" and f"{before}key" in _TOKEN_ENDS):
        return KeyKind.WEAK if before in _NO_TOKEN else KeyKind.TOKEN
    if last.endswith("authorization"):
        return KeyKind.AUTHORIZATION
    if one == "cookie":
        return KeyKind.COOKIE
    if one == "key" and before not in _NO_KEY:
        return KeyKind.HINT if shouted and before else KeyKind.WEAK
    if last == "seed":
        return KeyKind.HINT if before in ("totp", "otp", "mfa", "wallet") else KeyKind.WEAK
    if last in ("signature", "hmac"):
        return KeyKind.HINT if before else KeyKind.WEAK
    if (one == "code" and before in _CODE_USES.split()) or (before, last) == ("code", "verifier"):
        return KeyKind.TOKEN
    if last == "code" and before in _PIN_USES.split():
        return KeyKind.PIN
    if last.endswith(("session", "sessionid", "sessid")) or last == "sid":
        return KeyKind.SESSION
    return KeyKind.HINT if last in _HINT else None
