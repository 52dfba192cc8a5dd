"""Secrets known by their place in a command or a statement, where no key names them."""

from collections.abc import Iterator

from testledger.masking import value_spans, values
from testledger.masking.keys import KeyKind
from testledger.masking.matches import MaskRule, ValueSpan
from testledger.masking.regex import any_of, compile_re

# Between a program and its flag, on one command line or in a list of arguments.
_ARGUMENTS = rb"""(?:\.exe)?["',]*(?: (?:[^\n|;&]|\\\r?\n)*?)? ["']?"""
_NEXT = rb"""(?:["'], | +|=)"""
_PRINTS = rb"""(?:echo (?:-n )?|printf (?:["']?%s(?:\\n)?["']? )?)"""

_BEFORE_PASSWORD = (
    any_of("mysql mysqlsh mysqldump mysqladmin mariadb 7z 7za") + _ARGUMENTS + b"-p",
    any_of(r"(?:docker|podman|buildah|skopeo|oras|registry|oc|az|cf|acr)[\x22',\x20]+login mongo(?:sh|dump|restore)?")
    + (_ARGUMENTS + b"-p" + _NEXT),
    any_of("cqlsh cypher-shell") + _ARGUMENTS + b"-p" + _NEXT,
    rb"sshpass(?: -\w)* -p *",
    any_of("sqlcmd bcp isql osql zip unzip mosquitto_[ps]ub ipmitool") + _ARGUMENTS + b"-P" + _NEXT,
    b"redis-cli" + _ARGUMENTS + b"-a" + _NEXT,
    rb"ldap(?:search|add|modify|delete|whoami)" + _ARGUMENTS + b"-w" + _NEXT,
    b"twine upload" + _ARGUMENTS + b"-p" + _NEXT,
    b"nuget push" + _ARGUMENTS + b"-k" + _NEXT,
    b"codecov" + _ARGUMENTS + b"-t" + _NEXT,
    b"openssl (?:enc|aes)[\\w-]*" + _ARGUMENTS + b"-k" + _NEXT,
    b"signtool" + _ARGUMENTS + b"/p" + _NEXT,
    b"gh secret set" + _ARGUMENTS + b"(?:-b|--body)" + _NEXT,
    b"curl" + _ARGUMENTS + rb"(?:-E|--cert) [\w./-]{2,}:",
    rb"AUTH (?:PLAIN|XOAUTH2) ",
    rb"-pass(?:in|out|word)? pass:",
    rb"-Dsonar\.login=",
    rb"(?:sqlplus|expdp|impdp)(?: -\w+)* \w+/",
    rb"htpasswd -\w*b\w* \S+ \S+ ",
    rb"rabbitmqctl (?:add_user|change_password) \S+ ",
    rb"vault login ",
    rb"::add-mask::",
    rb":5432:[\w*-]+:[\w*-]+:",  # A line of .pgpass.
)
_PROGRAM_AND_FLAG = b"(?:%b)%b[-/][A-Za-z-]|%b" % (
    b"|".join(before.partition(_ARGUMENTS)[0] for before in _BEFORE_PASSWORD if _ARGUMENTS in before),
    _ARGUMENTS,
    b"|".join(before for before in _BEFORE_PASSWORD if _ARGUMENTS not in before),
)
_BEFORE_LITERAL = (
    rb"(?i:identified (?:with \w+ )?by (?:password )?)",
    rb"URL\.create\(%b, ?%b, ?" % (value_spans.STRING, value_spans.STRING),
    rb"(?i:ConvertTo-SecureString (?:-String )?)",
    rb"(?:(?i:basic_?auth\w*|digestauth|credentials?|\.basic|PasswordAuthentication)\(|auth ?= ?[(\[])"
    + value_spans.STRING
    + rb", ?",
)
_BEFORE_USER = (
    rb"(?:curl|wget|https?|xh|smbclient)" + _ARGUMENTS + rb"(?:-[a-zA-Z]*[uUa]|--(?:proxy-)?user|--auth)" + _NEXT + b"?"
)


def _password(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    span = value_spans.value_at(data, end - 1)
    host = compile_re(rb"[^@\s]{1,200}(?=@[\w/])").match(data, span.start) if data[end - 2] == ord("/") else None
    yield from value_spans.secrets_in(data, ValueSpan(*host.span()) if host else span, KeyKind.PASSWORD)


def _after_user(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """The user's name stays, unless it is an API key with an empty password."""
    user = data[max(0, end - 200) : end - 1].rpartition(b" ")[2].lstrip(b"\"'")
    if len(user) >= 16 and values.is_random(user):
        yield ValueSpan(end - 1 - len(user), end - 1)
    opening = data[end - len(user) - 2 : end - len(user) - 1]
    quoted = value_spans.quoted_at(data, end - len(user) - 2) if opening in (b'"', b"'") else None
    span = ValueSpan(end, quoted[0].end) if quoted else value_spans.value_at(data, end)
    if span.start < span.end and not data.startswith(b"//", end):
        yield from value_spans.secrets_in(data, span, KeyKind.PASSWORD)


def _in_json_web_key(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    if value := compile_re(rb"[\w-]++").match(data, end - 32):
        yield ValueSpan(*value.span())


def _in_kubernetes_secret(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    heading = data[max(0, end - 80) : end - 1].rpartition(b"\n")[2]
    entry = compile_re(rb"( {%d,}+)[\w.-]++: ++(?![|>])(.*+)\n?" % (len(heading) - len(heading.lstrip()) + 1))
    first = line = entry.match(data, end)
    while first and line and line[1] == first[1]:
        yield from value_spans.secrets_in(data, value_spans.value_at(data, line.start(2)), KeyKind.TOKEN)
        line = entry.match(data, line.end())


def _piped(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    echo = compile_re(_PRINTS).match(data, start)
    if echo:
        yield from value_spans.secrets_in(data, value_spans.value_at(data, echo.end()), KeyKind.PASSWORD)


def _piped_account(data: bytes, start: int, _: int) -> Iterator[ValueSpan]:
    yield from value_spans.secrets_in(data, value_spans.bare_at(data, data.index(b":", start) + 1), KeyKind.PASSWORD)


def _after_user_flag(data: bytes, _: int, end: int) -> Iterator[ValueSpan]:
    """For a program that we do not know, where `-p` may also be a port or a path."""
    span = value_spans.bare_at(data, end - 1)
    if values.is_chosen_password(data[span.start : span.end]):
        yield span


RULES = (
    MaskRule(
        "command",
        rb"""[ "']-[uU]%b["']?[\w.@-]+(?::|["',]* ["']?-[pP]%b["']?)[^\s"'-]""" % (_NEXT, _NEXT),
        _after_user_flag,
    ),
    MaskRule("command", rb"(?:%b)[^\s-]" % b"|".join(_BEFORE_PASSWORD), _password, signs=(_PROGRAM_AND_FLAG,)),
    MaskRule("command", _BEFORE_USER + rb"""["']?[\w.@/+-]+[:%]""", _after_user),
    MaskRule(
        "command",
        _PRINTS + rb"""(?:[^\s|]+|"[^"\n]+") \| """ + rb"[^\n|]*(?:--password-stdin|--with-token|sudo -S)",
        _piped,
    ),
    MaskRule("command", rb"""echo ["']?[\w.-]+:[^\s|]+ \| [^\n|]*chpasswd""", _piped_account),
    MaskRule("statement", rb"""(?:%b)["']|USER \w+ IDENTIFIED BY \w""" % b"|".join(_BEFORE_LITERAL), _password),
    MaskRule("private key", rb""""kty": ?"\w+",[^{}]*?"(?:[dkpq]|d[pq]|qi)": ?"[\w-]{32}""", _in_json_web_key),
    MaskRule(
        "Kubernetes secret",
        rb"(?:kind: Secret\r?\n(?: *\w[^\n]*\n){0,20}? *data|stringData):\r?\n",
        _in_kubernetes_secret,
    ),
)
