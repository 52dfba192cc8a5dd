"""The errors that come from a test's surroundings rather than from the code under test."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import re2

from testledger.history.http_status import compared_status
from testledger.history.signature import FailureSignature, is_comparison


class Outage(NamedTuple):
    what: str  # Completes "The error shows ...".
    codes: str  # Only a system writes these.
    phrases: str  # A person may write these too, in an assertion's message.
    least_tests: int = 1


GATEWAY = Outage(
    "a gateway error",
    r"\b50[234] (?:server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out)",
    r"bad gateway|gateway time-?out|service (?:temporarily )?unavailable|no healthy upstream"
    r"|(?:status|http|response)[a-z_ /.1]{0,16}[ :=(]+50[234]\b",
)
_OUTAGES = (
    Outage(
        "a browser that did not start",
        r"browsertype\.launch|sessionnotcreated|devtoolsactiveport",
        r"session not created|(?:failed|unable) to (?:launch|start) (?:the )?(?:browser|chrom|firefox|webkit)"
        r"|(?:chrome|browser|firefox) failed to start|driver'? executable needs to be|could not start a new session"
        r"|cannot find (?:chrome|firefox) binary|unable to obtain driver|executable doesn't exist at"
        r"|browser (?:did|could) ?n[o']t (?:be )?(?:start|launch)|browser (?:failed to launch|launch failed)"
        r"|could not find (?:chrome|chromium|firefox)|chrome not reachable",
    ),
    Outage(
        "a refused connection",
        r"econnrefused|err_connection_refused|connectionrefusederror|errno (?:111|61)\]|winerror 10061"
        r"|connect: connection refused|connection refused: \S+:\d",
        r"connection refused|actively refused|connection to \S+ refused|could(?: not|n't) connect to (?:server|host)"
        r"|can't connect to \w+ server|failed to connect to \S+ port",
    ),
    Outage(
        "a host name that did not resolve",
        r"\benotfound\b|eai_again|err_name_not_resolved|unknownhostexception|gaierror|nameresolutionerror",
        r"getaddrinfo|name or service not known|failure in name resolution|no such host|nodename nor servname"
        r"|could not resolve host|remote name could not be resolved|(?:unable|failed) to resolve host|\bnxdomain\b"
        r"|(?:dns|name) (?:lookup|resolution) (?:fail|error)|could not translate host name",
    ),
    Outage(
        "a TLS failure",
        r"certificate_verify_failed|sslhandshakeexception|sslcertverificationerror|err_cert_|err_ssl_|cert_has_expired"
        r"|unable_to_verify_leaf|self_signed_cert|x509: certificate|pkix path",
        r"certificate verify failed|certificate has expired|self.signed certificate|(?:tls|ssl):? handshake"
        r"|ssl connection could not be established|unable to (?:verify the first|get local issuer) certificate"
        r"|\bsslerror\b",
    ),
    Outage(
        "a full disk",
        r"\benospc\b|errno 28\]",
        r"no space left on device|not enough space on the disk|disk quota exceeded|disk (?:is )?full",
    ),
    Outage(
        "an unreachable network",
        r"e(?:host|net)unreach|err_internet_disconnected|err_address_unreachable|noroutetohost",
        r"network is unreachable|no route to host",
    ),
    Outage(
        "that Docker was not available",
        r"cannot connect to the docker daemon",
        r"could not find a valid docker environment",
    ),
    GATEWAY,
    # In one test, these are as likely a fault of the code that it calls.
    Outage(
        "dropped connections",
        r"econnreset|err_connection_(?:reset|closed)|connectionreseterror|remotedisconnected",
        r"connection reset|socket hang up|forcibly closed by the remote host",
        least_tests=3,
    ),
    Outage(
        "network timeouts",
        r"e(?:socket)?timedout|err_(?:connection_)?timed_out|(?:connect|read|socket)timeout",
        r"(?:connect|connection|read) timed out|i/o timeout",
        least_tests=3,
    ),
    # Last, since a client wraps each of the above in such words.
    Outage(
        "a failed connection",
        r"\b(?:new|api|redis)?connect(?:ion)?(?:error|exception):",
        r"(?:could ?n[o']t|cannot|unable to|failed to) connect to (?:the )?(?:\S+:\d|\S* ?(?:server|host|database)\b)"
        r"|failed to establish a new connection|database system is (?:starting up|shutting down)",
    ),
)
_GATEWAY_STATUSES = (502, 503, 504)
_WANTED_NO_ERROR = r"unexpected (?:error|exception)|(?:expected|want) (?:no (?:error|exception)|nil)"
# The lines of a trace that state an error, as opposed to those that show source code.
_ERROR_LINE = r"\n((?:E +|Caused by: | *+---> | *+\[cause\]: )?[\w.:]*(?:Error|Exception|error)\b[^:\n]{0,20}: .*)"


@lru_cache(maxsize=4096)
def outage_of(signature: FailureSignature, test_name: str) -> Outage | None:
    if signature.category == "programming_error":
        return None
    text = f"{signature.error_type}: {signature.message or signature.summary}"
    is_assertion = signature.category == "assertion" and not re.search(_WANTED_NO_ERROR, text.lower())
    if is_assertion and is_comparison(signature.summary):
        # Whatever else a comparison mentions is only a value that it compared.
        return GATEWAY if _got_gateway_status(signature) else None
    if not is_assertion:
        text = "\n".join([text, signature.summary, *re.findall(_ERROR_LINE, f"\n{signature.trace}")])
    if len(test_name) > len("refused"):
        text = text.replace(test_name, "")
    if found := _signs(is_assertion).Match(text.lower()):
        return _OUTAGES[min(found)]
    return GATEWAY if signature.http_status in _GATEWAY_STATUSES else None


def _got_gateway_status(signature: FailureSignature) -> bool:
    if signature.http_status is not None:
        return signature.http_status in _GATEWAY_STATUSES
    summary = signature.summary.lower()
    may_be_status = not signature.is_informative or re.search("status|http|response|code|gateway|unavailable", summary)
    return bool(may_be_status) and compared_status(summary) in _GATEWAY_STATUSES


@cache
def _signs(codes_only: bool) -> Any:
    signs = re2.Set.SearchSet()
    for outage in _OUTAGES:
        signs.Add(outage.codes if codes_only else f"{outage.codes}|{outage.phrases}")
    signs.Compile()
    return signs
