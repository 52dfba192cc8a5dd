"""Classifies a value by its appearance. No value is a secret for that alone: a rule must point at it."""

from testledger.masking.matches import MASK_BYTES
from testledger.masking.regex import compile_re
from testledger.masking.words import COMMON, MESSAGE, NO_VALUE, WORD_ENDINGS

LONGEST_JUDGED = 300
"""A longer value is judged by its start."""

PLACEHOLDER = (
    rb"\$\{\{[^{}\n]{1,120}\}\}|\{\{[^{}\n]{1,120}\}\}|[$#%]?\{[A-Za-z_.\[\]'\"!]{0,60}\d?(?::?[-?])?\}|\$\{[\w.:]{1,80}\}"
    rb"|\$\([^()\n]{1,120}\)|\$(?:env:)?(?:[A-Z][A-Z_]+[A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|[A-Z][a-z]+|\d)|%[A-Z_]+%"
    rb"|%(?:\(\w+\))?[svqdr]|<[A-Za-z][A-Za-z_ .-]{0,60}>|<[\w.]+ (?:object|id=|name=)[^<>\n]{0,120}>|<%=[^%\n]{1,80}%>"
    rb"|<(?:class|function|module|bound method|built-in|coroutine|[a-z]+\.[\w.]+:) [^<>\n]{1,120}>"
    rb"|\$\{[\w.]{1,80}\([^{}\n]{0,120}\}|&(?:'\w+ )?(?:str|\[u8\])"
    rb"|\[(?i:masked|redacted|filtered|hidden|secure|protected|object(?: object)?)\]"
    rb"|\((?i:sensitive|known|not |null|none)[a-z ]*\)"
    rb"|\*+[A-Za-z]{6,12}\*{2,}|\*+|[xX]{3,}|\.{3}|\xe2\x80\xa6|(?:\xe2\x80\xa2)+|\?|(?i:your)[_-][A-Za-z_-]+|__[A-Z_]+__"
)
_PIECES = rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_WORD = rb"(?:[A-Z]{2,}+|[A-Za-z][a-z]*+)\d?"
_NAME = rb"[$@_]*%b(?:(?:\??\._*|_+|::|->)%b|[A-Z][a-z]{2,}+)++" % (_WORD, _WORD)
_TECHNICAL = (
    rb"(?i)v?\d[\d.,:_/+TZ-]*(?:[a-z%]{1,5}|-\w+)?|0x[\da-f]{1,16}|[\w./-]+\.[a-z]{1,5}(?::\d+)*"
    rb"|(?:sha|md|[hre]s|aes|rsa|base|utf|oauth|argon|pbkdf|x|pkcs|ed|ipv|u?int|http|tls|rfc|iso|latin|cp)[-_#]?\d+[a-z]{0,2}(?:[-_/]\w+)*"
)


def is_placeholder(value: bytes) -> bool:
    """Empty, already hidden, a variable's name or a word such as `None`."""
    return (
        value == MASK_BYTES
        or not value.strip()
        or value.lower() in NO_VALUE
        or (
            len(value) < LONGEST_JUDGED
            and (compile_re(PLACEHOLDER).fullmatch(value) is not None or _is_template(value))
        )
    )


def _is_template(value: bytes) -> bool:
    """As in `{prefix}-{suffix}` or `user-%s`."""
    if b"{" not in value and b"%" not in value:
        return False
    rest, slots = compile_re(rb"[$#]?\{[a-z_.()]*\}|%[sd](?![A-Za-z0-9])").subn(b" ", value)
    return bool(slots) and all(map(is_common_word, compile_re(rb"[^\s:/_.=-]+").findall(rest)))


def is_random(value: bytes) -> bool:
    """Made by a machine: letters and digits change places more often than they do in names."""
    value = value[:LONGEST_JUDGED]
    if len(value) < 12 or b" " in value:
        return False
    for run in compile_re(rb"[A-Za-z0-9]{16,}").findall(value):
        if not run.isdigit() and compile_re(rb"[0-9a-f]+|[0-9A-F]+|.*\d[A-Za-z]+\d+[A-Za-z]+\d.*").fullmatch(run):
            return True
    pieces = compile_re(_PIECES).findall(value)
    words = sum(len(piece) for piece in pieces if compile_re(rb"(?=.*[aeiouyAEIOU])[A-Za-z][a-z]+").fullmatch(piece))
    if words > 0.85 * sum(map(len, pieces)):
        return False
    changes = len(pieces) - len(compile_re(rb"[A-Za-z0-9]+").findall(value))
    return changes >= 3 and sum(map(len, pieces)) < 3.2 * len(pieces) + 1


def is_uuid(value: bytes) -> bool:
    return len(value) == 36 and value.count(b"-") == 4 and value[8] == value[13] == ord("-")


def is_password_like(value: bytes) -> bool:
    """One word that mixes letters with digits or signs, and is no version, file or algorithm."""
    value = value[:LONGEST_JUDGED]
    if len(value) < 6 or b" " in value or is_placeholder(value) or is_location(value):
        return False
    if is_random(value):
        return True
    mixed = compile_re(rb"(?=.*[A-Za-z])(?:.*\d|.*[!@#$%^&*+].)").match(value)
    return mixed is not None and not compile_re(_TECHNICAL).fullmatch(value)


def is_location(value: bytes) -> bool:
    """A path or a URL. Base64 can start with a slash too."""
    value = value[:LONGEST_JUDGED]
    if compile_re(rb"[a-z][a-z0-9+]*://|[A-Za-z]:[\\/]|(?:~|\.\.?)[\\/]|\\\\\w|arn:").match(value):
        return True
    if not compile_re(rb"/[\w.@ /-]*|[\w./-]+\.(?:pem|key|json|txt|p12|pfx|jks|ya?ml|env|crt)").fullmatch(value):
        return False
    return not is_random(value) or any(
        part in COMMON or part in (b"tmp", b"home", b"var") for part in value.split(b"/")
    )


def is_plain_word(value: bytes) -> bool:
    return value.isalpha() and len(value) <= 16 and (value[1:].islower() or value.isupper() or len(value) == 1)


def is_common_word(value: bytes) -> bool:
    word = value.lower()
    if word in COMMON or (word.endswith(b"s") and (word[:-1] in COMMON or word[:-2] in COMMON)):
        return True
    return is_plain_word(value) and word.endswith(WORD_ENDINGS)


def is_common(value: bytes) -> bool:
    """Nothing but common words, as in `postgres`, `test-user` or `accessToken`."""
    if len(value) > 60 or not compile_re(rb"[A-Za-z_. -]+").fullmatch(value):
        return False
    return all(map(is_common_word, compile_re(_PIECES).findall(value)))


def is_name(value: bytes) -> bool:
    """An identifier made of several words, such as `self.user_password` or `newToken`."""
    return len(value) <= 80 and compile_re(_NAME).fullmatch(value) is not None and not is_random(value)


def is_message(value: bytes) -> bool:
    """A sentence about a secret, such as a form's label or a validation error."""
    words = value[:LONGEST_JUDGED].split()
    if len(words) < 2 or any(map(is_password_like, words)):
        return False
    bare = [word.strip(b".,:;!?()") for word in words]
    return not MESSAGE.isdisjoint(map(bytes.lower, bare)) or (value[:1].isupper() and all(map(is_common_word, bare)))
