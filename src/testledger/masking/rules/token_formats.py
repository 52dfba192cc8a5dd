"""Secrets known by their own shape: private keys, vendors' tokens, webhooks and credentials in URLs."""

from collections.abc import Iterator
lazy from base64 import b64decode

from testledger.masking import value_spans, values
from testledger.masking.keys import KeyKind
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import any_of, compile_re

_PREFIXES = any_of(r"""
    gh[pousr]_ github_pat_ gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|agent|imt)- GR1348941 ATATT3x ATBB ATCTT3x bkua_ CCIPAT_
    xox[abeoprs][-.] xapp- [sr]k_(?:live|test|prod)_ whsec_ sq0(?:atp|csp)- EAAA shp(?:at|ss|ca|pa)_
    AIza ya29\. GOCSPX- 1//0 npm_ pypi-AgE rubygems_ oy2 dckr_(?:pat|oat)_ AKCp cmVmdGtu sq[apu]_
    sk- hf_ gsk_ r8_ xai- pplx- pcsk_ lsv2_ nvapi- tvly- SG\. xkeysib- key- re_
    do[opr]_v1_ dapi hv[sbr]\. dp\.(?:pt|st|ct|sa)\. pul- tskey- fo1_ fm2_ nfp_ sbp_ sb_secret_ pscale_(?:tkn|pw|oauth)_
    glsa_ glc_ NRAK- sntry[su]_ dt0c01\. PMAK- lin_api_ ntn_ secret_ figd_ pat-(?:na|eu)\d- phx_ ops_eyJ HRKU-
    AGE-SECRET-KEY-1 v[1-4]\.local\. \.atlasv1\. LTAI
""")
_WEBHOOKS = any_of(r"""
    hooks\.slack\.com/(?:services|workflows|triggers)/ discord(?:app)?\.com/api/(?:v\d+/)?webhooks/
    \.office(?:365)?\.com/webhook(?:b2)?/ hooks\.zapier\.com/hooks/catch/
    /open-apis/bot/v2/hook/ maker\.ifttt\.com/trigger/ events\.pagerduty\.com/integration/ hc-ping\.com/
""")
_ONE_TIME_PATHS = any_of("reset token invit activat magic verif confirm")
_WHOLE_TOKENS = any_of(
    r"(?:AKIA|ASIA)[A-Z0-9]{16} SK[0-9a-f]{32} \$(?:2[aby]\$\d\d|argon2i?d?|[156y]|apr1)\$[\w./$=,+]{20,}"
)
# Telegram, Microsoft Entra and Mailchimp mark a token in its middle or at its end.
_MARKED_TOKENS = (
    rb"(?<=\d{8}:)(?:AA[\w-]{30,}+|[\w-]{35}(?![\w-]))|[\w.~-]{3}\dQ~[\w.~-]{30,}+|\b[0-9a-f]{32}-us\d\d?\b"
)
_AWS_SECRET = rb"(?<![\w+/])[A-Za-z0-9+/]{40}(?![\w+/=])"
_KEY_ARMOUR = rb"(?:PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-{4,5}"
_LINE_BREAK = rb"(?:\s|\\+[rn]|&#\w{2,3};|<br ?/?>|%0[AD])"


def _vendor_token(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    token = compile_re(rb"(%b)([\w-]++(?:[.+/=~][\w-]{8,}+)*+=*+)" % _PREFIXES).match(data, start)
    if not token:
        return
    body = token[2]
    # Short prefixes also end words and start names, so the rest must be long and made by a machine.
    if len(token[1]) <= 4 or token[1] == b"secret_":
        is_token = _starts_word(data, start) and len(body) >= 20 and not values.is_uuid(body)
        is_token = is_token and (values.is_random(body) or (body.isalnum() and not values.is_name(body)))
        if token[1] in (b"key-", b"re_", b"secret_", b"EAAA", b"oy2", b"1//0"):
            is_token = is_token and _has_vendor_length(data, start, token[1], body)
    else:
        is_token = len(body) >= 16 and not values.is_name(body)
    if is_token:
        yield ValueSpan(*token.span())
    elif len(body) > values.LONGEST_JUDGED:
        yield ValueSpan(token.end(), token.end())


def _has_vendor_length(data: bytes, start: int, prefix: bytes, body: bytes) -> bool:
    lengths = {b"key-": (32, 32), b"re_": (33, 33), b"secret_": (43, 43), b"EAAA": (60, 60), b"oy2": (43, 43)}
    shortest, longest = lengths.get(prefix, (40, 200))
    return shortest <= len(body) <= longest and data[start - 1 : start] not in (b"-", b"_", b"/", b"+")


def _starts_word(data: bytes, at: int) -> bool:
    before = data[max(0, at - 3) : at]
    return not before[-1:].isalnum() or compile_re(rb"(?:\\[nrt]|%\w\w)$").search(before) is not None


def _whole_token(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    if data.startswith(b"$", start) or (_starts_word(data, start) and not data[end : end + 1].isalnum()):
        yield ValueSpan(start, end)
        # An AWS secret key has no shape of its own, but often follows its id.
        beside = data.startswith(b"A", start) and compile_re(_AWS_SECRET).search(data, end, end + 120)
        if beside and not beside[0].islower() and values.is_random(beside[0]):
            yield ValueSpan(*beside.span())


def _marked_token(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    if token := compile_re(_MARKED_TOKENS).search(data, max(0, start - 32), end + 200):
        yield ValueSpan(*token.span())


def _all_of_it(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    yield ValueSpan(start, end)


def _private_key(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """To the closing line or, in a key cut short, as far as there is base64. Lines may carry a log's prefix."""
    first = compile_re(_LINE_BREAK + b"*+").match(data, end)
    start = first.end() if first else end
    closing = data.find(b"----", start, start + 16_384)
    if closing >= 0 and compile_re(rb"-+ ?END").match(data, closing):
        body = data[start:closing]
        if compile_re(rb"[A-Za-z0-9+/]{16}").search(body):
            trailing = compile_re(rb"(?:\s|\\{1,8}[rn]){1,40}$").search(body, max(0, len(body) - 80))
            yield ValueSpan(start, start + (trailing.start() if trailing else len(body)))
    elif lines := compile_re(rb"(?:%b*+(?:[\w+/=]{16,}+|(?:Proc-Type|DEK-Info): \S++))++" % _LINE_BREAK).match(
        data, start
    ):
        yield ValueSpan(*lines.span())


def _private_key_tail(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """A log that starts in the middle of a key."""
    lines = data[max(0, start - 16_384) : start].rstrip(b"-").rpartition(b"----")[2].splitlines(keepends=True)
    length = 0
    while lines and compile_re(rb"[A-Za-z0-9+/]{2,}=*\s*").fullmatch(lines[-1]):
        length += len(lines.pop())
    end = len(data[max(0, start - 8) : start].rstrip(b"-")) + max(0, start - 8)
    if length >= 40:
        yield ValueSpan(end - length, end - 1)


def _putty_key(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    if lines := compile_re(rb"[\w+/=]{16,}+(?:\r?\n[\w+/=]++(?=\s|$))*+").match(data, end):
        yield ValueSpan(*lines.span())


def _webhook(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    path = compile_re(rb"[\w/@:%-]{16,}(?<!:)").match(data, end)
    if path:
        yield ValueSpan(*path.span())


def _own_webhook(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    """Any service's, if the path ends in something that is neither a number nor a digest."""
    last = compile_re(rb"/[\w-]++/([\w-]++)").match(data, start)
    if last and value_spans.is_secret(last[1], KeyKind.WEAK):
        yield ValueSpan(*last.span(1))


def _one_time_link(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """The last part of a link that resets a password or accepts an invitation."""
    last = compile_re(rb"[\w-]++(?![\w.])").match(data, end - 20)
    if last and values.is_generated(last[0]) and (b"reset" in data[start:end] or not values.is_uuid(last[0])):
        yield ValueSpan(*last.span())


def _url_credentials(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """The password before the last `@`, or a user name that is itself a token."""
    user, colon, password = data[start + 3 : end - 1].partition(b":")
    if len(user) >= 16 and values.is_random(user) and b"@" not in user:
        yield ValueSpan(start + 3, start + 3 + len(user))
    # With a port, an `@` further on belongs to the path.
    if colon and not values.is_placeholder(password) and not compile_re(rb"\d{1,5}[/?#,;\"']|.*\][:/]").match(password):
        yield ValueSpan(end - 1 - len(password), end - 1)


def _driver_credentials(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """Go's `user:…@tcp(host)` and Oracle's `thin:user/…@host`."""
    found = compile_re(rb"(?:thin:\w+/|:)(.+)@").match(data, start, end)
    if found and not values.is_placeholder(found[1]):
        yield ValueSpan(*found.span(1))


def _url_parameter(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    found = compile_re(rb"[?&;#]([\w-]+)=([\w%+/=.~*-]++)").match(data, start)
    if not found:
        return
    name, value = found[1].lower(), found[2]
    is_signature = name.endswith((b"sig", b"signature", b"hmac"))
    if is_signature or (values.is_random(value) and not (name == b"key" and b"/" in value.replace(b"%2F", b"/"))):
        yield ValueSpan(*found.span(2))


def _bearer(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    span = value_spans.value_at(data, start + len(b"bearer "))
    value = data[span.start : span.end]
    is_parameter = compile_re(rb"[a-z_]+=(?!=*$)|[a-z_]+=$").match(value) is not None
    if len(value) > values.LONGEST_JUDGED or (values.is_password_like(value) and not is_parameter):
        yield span
    elif len(value) >= 10 and value.isalpha() and value.islower() and not values.is_common_word(value):
        yield span._replace(sure=False)


def _basic(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    start += len(b"basic ")
    encoded = data[start:end].rstrip(b"=")
    decoded = b64decode(encoded + b"==") if len(encoded) % 4 != 1 else b""
    if b":" in decoded and decoded.isascii() and decoded.decode().isprintable():
        yield ValueSpan(start, end)


def _last_column(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    yield ValueSpan(data.rindex(b"\t", start, end) + 1, end, sure=False)


def _tail(data: bytes, start: int, end: int) -> Iterator[ValueSpan]:
    """Other tools hide a secret but for its last four characters."""
    ends_word = not compile_re(rb"[\w*-]").match(data, end)
    if ends_word and data[start - 1 : start] != b"*" and not data.startswith(b"[mas", start + 4):
        yield ValueSpan(start, end, sure=False)


RULES = (
    MaskRule("private key", rb"BEGIN [A-Z0-9 ]*" + _KEY_ARMOUR, _private_key),
    MaskRule("private key", rb"END [A-Z0-9 ]*" + _KEY_ARMOUR, _private_key_tail),
    MaskRule("private key", rb"Private-Lines: \d+\r?\n", _putty_key),
    MaskRule("private key", rb"LS0tLS1CRUdJTi[A-Za-z0-9]*(?:UFJJVkFURS|BSSVZBVEUg|QUklWQVRF)[\w+/]*=*", _all_of_it),
    MaskRule("JSON web token", rb"eyJ[\w-]{8,}\.(?:[\w-]{8,}|\.[\w-]+)(?:\.[\w-]+)*", _all_of_it),
    MaskRule("vendor token", _PREFIXES + rb"[\w.+/-]{16}", _vendor_token),
    MaskRule("vendor token", _WHOLE_TOKENS, _whole_token),
    MaskRule("vendor token", rb"\d:AA|\d\d\d:[\w-]{35}|\dQ~|[0-9a-f]-us\d", _marked_token),
    MaskRule("signed URL", rb"/[a-z_-]*%b[a-z_-]*/[\w-]{20}" % _ONE_TIME_PATHS, _one_time_link),
    MaskRule("webhook", _WEBHOOKS, _webhook),
    MaskRule("webhook", rb"/(?:web)?hooks?/[\w-]{20}", _own_webhook),
    MaskRule(
        "URL credentials",
        rb"""://(?:[^\s/:"'<>\[]*:[^\s@"<>]*@(?:[^\s/?@"'<>,;]*@)*|[\w.%-]{16,}@)""",
        _url_credentials,
    ),
    MaskRule("URL credentials", rb""":[^\s:"']+@(?:tcp|unix)\(|thin:\w+/[^\s@]+@""", _driver_credentials),
    MaskRule(
        "signed URL",
        rb"[?&;#](?i:sig|(?:[\w-]*[_-])?signature|hmac|code|key|ticket|appid|jsessionid|tempauth|code_verifier"
        rb"|(?:client_)?assertion|samlresponse)=[\w%+/.~*-]{8}",
        _url_parameter,
    ),
    MaskRule("authorization", rb"""(?i:bearer) ["']?[\w.~+/=-]*(?:\d|[a-z][A-Z])|Bearer [a-z]{10}""", _bearer),
    MaskRule("authorization", rb"(?i:basic) [A-Za-z0-9+/]*(?:\d|[a-z][A-Z])[A-Za-z0-9+/]*=*", _basic),
    MaskRule("cookie jar", rb"\t(?:TRUE|FALSE)\t\d+\t[^\t\n]+\t[^\s\[][^\s]*", _last_column),
    MaskRule("masked tail", rb"\*{4}[\w!#$%+/=@-]{4}", _tail),
)
