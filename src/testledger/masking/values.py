"""Classifies a value by its appearance. No value is a secret for that alone: a rule must point at it."""

from testledger.masking.matches import MASK_BYTES
from testledger.masking.regex import compile_re
from testledger.masking.words import COMMON, MESSAGE, NO_VALUE, USER_NAMES, WORD_ENDINGS

LONGEST_JUDGED = 300
"""A longer value is judged by its start."""

PLACEHOLDER = (
    rb"\$\{\{[^{}\n]{1,120}\}\}|\{\{[^{}\n]{1,120}\}\}|[$#%]?\{(?:[A-Za-z_.\[][A-Za-z_.\[\]'\"!]{0,60})?\d?(?::?[-?])?\}|\$\{[\w.:]{1,80}\}"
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
    rb"(?i)v?\d[\d.,:_/+TZ-]*(?:[a-z%]{1,5}|-\w+)?|0x[\da-f]{1,16}|(?-i:[\w./-]+\.[a-z]{1,5}|[A-Z\d_./-]+\.[A-Z]{1,5})(?::\d+)*"
    rb"|(?:(?:[a-z]+_)?sha|md|[hre]s|aes|chacha|poly|blake|curve|secp|rsa|base|utf|oauth|argon|pbkdf|x|pkcs|ed|ipv|u?int|http|tls|rfc|iso|latin|cp|gpio)[-_#]?\d+[a-z]{0,2}(?:[-_/]\w+)*"
)
_NOT_A_CREDENTIAL = (
    rb"[A-Z]{1,6}[-_#]?\d[A-Z\d_-]{0,10}|[A-Z\d]+(?:_[A-Z\d]+)+"  # An order's number, a constant.
    rb"|[\w.$]*\(.*\)?|.*[{<].*[>}].*|[a-z_-]+=.*[^=]|[#.][a-z][\w-]*|\d+(?:px|em|ms|x\d+)"  # Code and selectors.
    rb"|[\w.$]+@[0-9a-f]{5,8}|[@\w/.-]+@\d+\.[\w.-]+|/?(?:[a-z][\w.-]*/)+[a-z\d_.?=&-]*"  # Objects, packages, routes.
    rb"|[A-Za-z]*(?:OAuth|Base|Int|Float|Utf|Sha|SHA|Md|Http|Ipv|Argon|Pbkdf|X|S|V)\d{1,3}(?:[A-Z][a-z]{2,})*"
    rb"|[a-z][a-z\d]*(?:[_.][a-z][a-z\d]*){2,}|(?:[A-Z]{2,3}|i)?(?:[A-Z][a-z]{2,}){2,}"  # Identifiers.
    rb"|[\w.$]*\[[\w.\[]*\]?\)?|.*![rs]\}.*|data:.*"
    rb"|(?i:firefox|chrom(?:e|ium)|safari|edge|android|iphone|ipad|pixel|galaxy|windows|ubuntu|macos|office|python|node"
    rb"|java|postgres(?:ql)?|mysql)[_-]?\d{1,3}[A-Za-z]{0,8}"  # A platform and its version.
    rb"|(?:[A-Z][a-z]+(?:::)?)+#[a-z_]+[?!]?|\+?[a-z_]+(?:\.[A-Za-z_]+){2,}\+?|\*\*.*\*\*"  # Methods, fields, Markdown.
    rb"|[A-Z]\w*(?:Provider|Encoder|Service|Exception|Error|Client|Tests?|Factory|Handler|Filter|Manager|Array)"
    rb"|(?:[Tt]est|should)_?[A-Za-z]+(?:_?[A-Z_][a-z]+\d*){2,}"
)
_ERROR_CODE = rb"(?i)(?:[a-z]+[._])*(?:too[_-]?(?:short|long|weak|common)|m(?:in|ax)[_-]?length|required|mismatch)"
# Signs that belong to a syntax: inner classes, issue numbers, percent escapes, entities, pointers and products.
_SIGNED_NAME = (
    rb"\w+(?:\$+[A-Za-z_]\w*)*\$+\d{1,2}(?:\$\w+)*|[A-Za-z]+#\d{1,2}|(?i:invoice|issue|order|ticket|build|bug|case)#\d+"
    rb"|(?:\w*%[0-9A-F]{2})+\w*|.*&#\d+|[!%_*&][\w$]+%?|[a-z][A-Za-z]+\*\d+"
)
# The parts of passwords that everybody knows, and a few ways in which people decorate a word.
_WELL_KNOWN = (
    rb"(?i:hunter2|letmein|qwerty[\du]|swordfish|trustno1|iloveyou|opensesame|correct.?horse|p[@4]ssw|passw0rd"
    rb"|s3cr[e3]t|secr3t|(?:pass(?:word)?|secret|admin|welcome|changeme)[_.-]?(?:123|20\d\d))"
    rb"|^(?:[A-Z][a-z]++){2,}!$"
)
_LETTERS = bytes.maketrans(b"01345", b"oieas")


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


def is_pin(value: bytes) -> bool:
    return value.isdigit() and len(value) >= 4


def is_uuid(value: bytes) -> bool:
    return len(value) == 36 and value.count(b"-") == 4 and value[8] == value[13] == ord("-")


def is_well_known(value: bytes) -> bool:
    """A password that tests and tutorials are fond of, such as `hunter2` or `admin123`."""
    is_word = compile_re(rb"[\w!@#$%^&*?+-]{6,40}").fullmatch(value) and not value.lower().startswith(b"test_")
    return bool(is_word and compile_re(_WELL_KNOWN).search(value))


def is_password_like(value: bytes) -> bool:
    """One word that mixes letters with digits or signs, and is no version, file or algorithm."""
    value = value[:LONGEST_JUDGED]
    if len(value) < 6 or b" " in value or is_placeholder(value) or is_location(value):
        return False
    if is_random(value) or is_well_known(value):
        return True
    if value.startswith((b"@", b"$", b"#")) and is_common_word(value[1:]):  # A keyword, a variable or a selector.
        return False
    mixed = compile_re(rb"(?=.*[A-Za-z])(?:.*\d|.*[!@#$%^&*+].)").match(value)
    return mixed is not None and not compile_re(_TECHNICAL).fullmatch(value)


def is_credential_like(value: bytes) -> bool:
    """Password-like, and none of the other things that mix letters and digits: addresses, codes, names and code."""
    if is_well_known(value):
        return True
    if not is_password_like(value) or is_email(value) or compile_re(_NOT_A_CREDENTIAL).fullmatch(value):
        return False
    numbered = compile_re(rb"([A-Z][a-z\d]{3,})[_.-]\d{2,4}").fullmatch(value)
    return not is_common_word(numbered[1]) if numbered else not is_label(value)


def is_passphrase(value: bytes) -> bool:
    """Three or more unrelated words joined by hyphens. Names of things are made of commoner words."""
    if not compile_re(rb"[A-Za-z][a-z]{2,}+(?:-[A-Za-z][a-z]{2,}+){2,7}").fullmatch(value):
        return False
    words = value.split(b"-")
    common = sum(map(is_common_word, words))
    return not common or (common * 3 <= len(words) and len(value) >= 6 * len(words))


def is_chosen_password(value: bytes) -> bool:
    """What a person would choose under a password policy. A digest or a short name with a number is not."""
    if len(value) < 8:
        return is_well_known(value)
    return is_passphrase(value) or (is_credential_like(value) and not is_digest(value))


def is_distinct_password(value: bytes) -> bool:
    """A chosen password that could not be a user's name, as `omar1987` could."""
    return is_chosen_password(value) and (has_mixed_case(value) or is_well_known(value))


def is_likely_password(value: bytes) -> bool:
    """For a place that points at a password, where a name with a digit in it is one too."""
    is_decorated = compile_re(rb"[A-Z][a-z]++[_.-]\d{3,4}|[a-z]{4,}+\d[-_][a-z]{3,}+").fullmatch(value)
    suffixed = compile_re(rb"([A-Z][a-z]{3,}+)[_-](?!v\d)[a-z]*+\d{1,4}+[a-z]?").fullmatch(value)
    if is_decorated or (suffixed and not is_common_word(suffixed[1])):
        return True
    return is_credential_like(value) or is_passphrase(value)


def is_numbered_name(value: bytes) -> bool:
    """As `omar1987` or `Contoso365`: what people choose for a name and for a password alike."""
    return compile_re(rb"[A-Za-z._-]++\d++").fullmatch(value) is not None


def is_invented(value: bytes) -> bool:
    """Uncommon words, decorated as people decorate a password: with digits or signs after them, or digits in them."""
    if not 8 <= len(value) <= 32 or compile_re(rb"\d@[a-z]++$").search(value):  # The last is a host's name.
        return False
    if numbered := compile_re(rb"([A-Za-z][a-z]{5,}+-[A-Za-z][a-z]{2,}+)-\d{2,4}").fullmatch(value):
        return not any(map(is_common_word, numbered[1].split(b"-")))
    if not is_likely_password(value) or is_generated(value):
        return False
    as_letters = compile_re(rb"(?:(?<=[A-Za-z])|^)[01345]{1,2}(?=[a-z])")
    spelled = as_letters.sub(lambda digits: digits[0].translate(_LETTERS), value)
    if not compile_re(rb"(?:[A-Za-z][a-z]++|[!@#$%^&*?_.-]|\d{1,4}+(?![a-z]))++[a-z]?").fullmatch(spelled):
        return False
    words = compile_re(rb"[A-Za-z][a-z]{3,}+").findall(spelled)
    if not all(compile_re(rb"(?i)(?!.*[^aeiouy]{5}).*[aeiouy]").match(word) for word in words):
        return False
    if spelled != value:
        return any(len(word) >= 5 and word not in value for word in words)
    is_decorated = compile_re(rb"\d\d|[!@#$%^&*?]").search(value) is not None
    return is_decorated and not all(map(is_common_word, words))


def is_seed_phrase(value: bytes) -> bool:
    """The twelve or more unrelated words from which a wallet's keys are derived."""
    words = value.split() if compile_re(rb"[a-z]{3,8}+(?: [a-z]{3,8}+){11,23}").fullmatch(value) else []
    return sum(map(is_common_word, words)) * 3 < len(words)


def is_strong_password(value: bytes) -> bool:
    """Letters, digits and signs together, as password rules demand and little else does."""
    return (
        8 <= len(value) <= 64
        and compile_re(rb"(?=.*[A-Za-z].*[A-Za-z])(?=.*\d).*[!@#$%^&*?]").match(value) is not None
        and (has_mixed_case(value) or value.endswith((b"!", b"#", b"*")))
        and not compile_re(_SIGNED_NAME).fullmatch(value)
        and is_credential_like(value)
    )


def could_be_password(value: bytes) -> bool:
    """For a place that nearly always holds a password: anything but a short word, a message or an address."""
    if is_well_known(value):
        return True
    if len(value) < 6 or is_placeholder(value) or is_location(value) or is_email(value) or is_common(value):
        return False
    # A name or a sentence, unlike `Blue Horse Battery`.
    is_title = compile_re(rb"[A-Z]\S*+ \S++|[A-Z]\D* [a-z]\D*").fullmatch(value[:LONGEST_JUDGED])
    return not (is_message(value) or is_title or (is_plain_word(value) and len(value) < 8))


def is_generated(value: bytes) -> bool:
    """Long and random enough to be a token."""
    return len(value) >= 16 and is_random(value)


def has_mixed_case(value: bytes) -> bool:
    return value not in (value.lower(), value.upper())


def is_email(value: bytes) -> bool:
    return b"@" in value and compile_re(rb"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}").fullmatch(value) is not None


def is_user_name(value: bytes) -> bool:
    is_account = compile_re(rb"(?i)[a-z_.]*user\d{0,3}|svc[_-][\w-]+").fullmatch(value)
    return value.lower() in USER_NAMES or is_email(value) or is_account is not None


def is_digest(value: bytes) -> bool:
    return compile_re(rb"[0-9a-f]{7,}|[0-9A-F]{7,}").fullmatch(value) is not None


def is_label(value: bytes) -> bool:
    """Words and numbers joined as people name things: `db-creds-v2`, `user:1042`, `test_login_2fa`."""
    parts = compile_re(rb"[-_.:/]+").split(value[:LONGEST_JUDGED])
    simple = compile_re(rb"[A-Za-z]*\d{0,2}|\d+[a-z]{0,2}")
    is_login = compile_re(rb"\w+[:/][A-Z][a-z]{4,}\d+").fullmatch(value)
    return len(parts) > 1 and not is_login and all(map(simple.fullmatch, parts)) and not is_random(value)


def is_lexeme(value: bytes) -> bool:
    """What a lexer calls a token: `Keyword` or `GREATER_EQUAL`. A theme's `spacing-2xl` counts too."""
    if is_plain_word(value):
        return len(value) < 10 or value.istitle() or is_common_word(value)
    is_constant = compile_re(rb"[A-Z]++(?:_[A-Z]++)++|(?:[A-Z][a-z]{2,}+){2,4}|[A-Z][A-Za-z]++\.[A-Z][A-Za-z_]++")
    is_design_token = compile_re(
        rb"(?!.*(?:tok|secret|key|test|fake))[a-z]{4,}+(?:[._-](?:[a-z]++|\d{1,3}+[a-z]{0,2}+))++"
    )
    return len(value) <= 40 and bool(
        is_constant.fullmatch(value) or (is_design_token.fullmatch(value) and not is_passphrase(value))
    )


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


def is_very_common(value: bytes) -> bool:
    """Common, but not only by its ending: `snowboarding` is English, and a fine password too."""
    return is_common(value) and (value.lower() in COMMON or not value.endswith(WORD_ENDINGS))


def is_name(value: bytes) -> bool:
    """An identifier made of several words, such as `self.user_password` or `newToken`."""
    return len(value) <= 80 and compile_re(_NAME).fullmatch(value) is not None and not is_random(value)


def is_listed_message(value: bytes) -> bool:
    """In a list under `password`, words in sentence case, in any language, and codes are a form's errors."""
    if compile_re(rb"[a-z]++(?:[_.][a-z\d]++)++").fullmatch(value):
        return not MESSAGE.isdisjoint(compile_re(rb"[a-z]++").findall(value))
    return compile_re(rb"[A-Z\xc3][a-z\x80-\xff']*+(?: [a-z\x80-\xff',]++)++[.!]?").fullmatch(value) is not None


def is_message(value: bytes) -> bool:
    """A sentence about a secret, such as a form's label or a validation error."""
    words = value[:LONGEST_JUDGED].split()
    if len(words) == 1:
        return compile_re(_ERROR_CODE).fullmatch(value) is not None
    if not words or any(map(is_password_like, words)):
        return False
    bare = [word.strip(b".,:;!?()") for word in words]
    if not MESSAGE.isdisjoint(map(bytes.lower, bare)):
        return True
    is_sentence = len(words) > 2 and value.endswith(b".")
    return value[:1].isupper() and (is_sentence or all(map(is_common_word, bare)))
