"""Sending an email through an SMTP server, or through Microsoft Graph with SharePoint's sign-in."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import closing, suppress
from copy import deepcopy
from datetime import UTC, datetime
from email.errors import MessageError
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid
from urllib.parse import quote
lazy import smtplib
lazy import ssl

from testledger.delivery import Receipt, Target, deliver
from testledger.delivery.graph import Graph
from testledger.delivery.graph_sign_in import SignIn
from testledger.delivery.http import HttpClient, RetryBudget, is_loopback
from testledger.errors import LedgerError, RemoteError
from testledger.model.text import one_line
from testledger.progress import SILENT, Progress
from testledger.settings.delivery import MailSettings, SharePointSettings

GRAPH_ATTACHMENT_BYTES = 2_000_000
"""Graph takes requests of 4 MB, in which an attachment is base64-encoded twice. This leaves room for the body."""

_GRAPH_REQUEST_BYTES = 4 * 1024**2
_GRAPH_PERMISSION = "The app needs the application permission Mail.Send, with admin consent, for that mailbox."
_GRAPH_REMEDIES = {
    400: "Check `mail.sender` and `mail.to`.",
    401: _GRAPH_PERMISSION,
    403: _GRAPH_PERMISSION,
    404: "`mail.sender` must be the sign-in name of an Exchange Online mailbox in this tenant.",
    413: "The email is too large. Lower `max_size`.",
    429: "The mailbox is being throttled. Try again later.",
}
_SMTP_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_SMTP_REMEDIES = {
    530: "It requires a login or encryption. Set SMTP_USERNAME and SMTP_PASSWORD, and check `mail.smtp_security`.",
    534: "It does not take this kind of login. Use an app password, or for Microsoft 365 set `mail.via` to graph.",
    535: "The login is wrong or turned off. Check SMTP_USERNAME and SMTP_PASSWORD.",
    552: "The email is too large. Lower `max_size`.",
}


def send_mail(
    draft: EmailMessage,
    settings: MailSettings,
    sign_in: SharePointSettings,
    *,
    dry_run: bool = False,
    environ: Mapping[str, str] = os.environ,
    progress: Progress = SILENT,
) -> Receipt:
    """Send the draft's subject and content. The sender and recipients come from the settings alone."""
    target: _Mailer
    if settings.via == "graph":
        target = _GraphMailer(settings, sign_in, environ, progress)
    else:
        target = _SmtpMailer(settings, environ, progress)
    return deliver([(target, draft)], dry_run=dry_run)[0]


def _parse_addresses(text: str, setting: str) -> tuple[Address, ...]:
    addresses: tuple[Address, ...] = ()
    # The parser raises these on some malformed input, where it should record a defect.
    with suppress(ValueError, IndexError, AttributeError, MessageError):
        if text.isprintable() and not (header := SMTP.header_factory("To", text)).defects:
            addresses = header.addresses
    if not addresses or not all(
        re.fullmatch(r"[!-~]+@[\w.-]+", address.addr_spec, re.ASCII) and "=?" not in str(address)
        for address in addresses
    ):
        raise LedgerError(f"Set `mail.{setting}` to a valid email address, such as qa@example.com.")
    return addresses


class _Mailer(Target[EmailMessage]):
    """What the two ways of sending share. A subclass adds `_transmit`."""

    def __init__(self, settings: MailSettings, route: str, progress: Progress) -> None:
        self._settings = settings
        self._route = route
        self._progress = progress
        self._sender = _parse_addresses((settings.sender or "").strip(), "sender")[0]
        # Parsed as one list, since a variable is split at every comma, even one inside a quoted name.
        # Outlook separates addresses with semicolons.
        self._recipients = _parse_addresses(", ".join(settings.to).replace(";", ",").strip(", "), "to")
        self._place = ", ".join(address.addr_spec for address in self._recipients)

    def preview(self, item: EmailMessage) -> Receipt:
        size = len(self._encode(item))
        self._progress.say(f'Would email "{_subject(item)}" ({size:,} bytes) to {self._place} through {self._route}.')
        return Receipt(self._place)

    def send(self, item: EmailMessage) -> Receipt:
        self._transmit(self._encode(item))
        self._progress.say(f"Emailed {self._place} through {self._route}.")
        return Receipt(self._place)

    def _encode(self, draft: EmailMessage) -> bytes:
        """Keeps only the draft's MIME headers, which drops X-Unsent and any recipient that it names."""
        message = deepcopy(draft)
        message.policy = SMTP.clone(cte_type="7bit")
        for name in {name.lower() for name in draft} - {"mime-version", "content-type", "content-transfer-encoding"}:
            del message[name]
        message["From"] = self._sender
        message["To"] = self._recipients
        message["Subject"] = _subject(draft)
        message["Date"] = datetime.now(UTC)
        message["Message-ID"] = make_msgid(domain=self._sender.domain)
        # Asks for no out-of-office replies.
        message["Auto-Submitted"] = "auto-generated"
        return message.as_bytes()

    def _transmit(self, content: bytes) -> None:
        raise NotImplementedError


def _subject(draft: EmailMessage) -> str:
    """A header's parser would decode "=?utf-8?...?=", line breaks included."""
    return one_line(str(draft["Subject"] or "")).replace("=?", "= ?")


class _GraphMailer(_Mailer):
    def __init__(
        self, settings: MailSettings, sign_in: SharePointSettings, environ: Mapping[str, str], progress: Progress
    ) -> None:
        super().__init__(settings, "Microsoft Graph", progress)
        self._sign_in = sign_in
        self._environ = environ
        self._http = HttpClient(settings.timeout, settings.retries, progress)

    def open(self) -> None:
        self._graph = Graph(SignIn(self._sign_in, self._environ, self._http), self._http, _GRAPH_REMEDIES)

    def close(self) -> None:
        self._http.close()

    def _encode(self, draft: EmailMessage) -> bytes:
        if len(content := b64encode(super()._encode(draft))) > _GRAPH_REQUEST_BYTES:
            raise LedgerError("The email is over Microsoft Graph's limit of 4 MB. Lower `max_size` to 2, or use SMTP.")
        return content

    def _transmit(self, content: bytes) -> None:
        path = f"/users/{quote(self._sender.addr_spec, safe='@')}/sendMail"
        headers = {"Content-Type": "text/plain"}
        response = self._graph.send("POST", path, data=content, headers=headers, repeatable=False)
        if response.status_code != 202:
            raise self._graph.error(response, f"send the email from {self._sender.addr_spec}")


class _SmtpMailer(_Mailer):
    """Messages give the server's reply code and not its text, which can repeat the login."""

    def __init__(self, settings: MailSettings, environ: Mapping[str, str], progress: Progress) -> None:
        self._host = (settings.smtp_host or "").strip()
        if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?", self._host, re.ASCII) and not is_loopback(self._host):
            raise LedgerError("Set `mail.smtp_host` to the mail server's name, with no port, or `mail.via` to graph.")
        self._security = settings.smtp_security or ("tls" if settings.smtp_port == _SMTP_PORTS["tls"] else "starttls")
        self._port = settings.smtp_port or _SMTP_PORTS[self._security]
        self._environ = environ
        super().__init__(settings, f"{self._host}:{self._port}", progress)

    def open(self) -> None:
        user, password = (self._environ.get(name, "").strip("\r\n") for name in ("SMTP_USERNAME", "SMTP_PASSWORD"))
        if bool(user) != bool(password):
            raise LedgerError("Only one of SMTP_USERNAME and SMTP_PASSWORD is set. Set both, or neither.")
        if not (user + password).isascii():
            raise LedgerError("SMTP_USERNAME and SMTP_PASSWORD must be ASCII. Use an app password.")
        if password and self._security == "none" and not is_loopback(self._host):
            raise LedgerError("A password is never sent unencrypted. Set `mail.smtp_security` to starttls or tls.")
        self._login = (user, password) if user else None

    def _transmit(self, content: bytes) -> None:
        """A reply of 4xx means "try later". Only the recipients who got one are tried again."""
        budget = RetryBudget(self._settings.retries, self._progress)
        pending = list(dict.fromkeys(address.addr_spec for address in self._recipients))
        refused: dict[str, int] = {}
        while pending:
            try:
                replies = self._transmit_once(content, pending)
            except smtplib.SMTPResponseException as error:
                if _is_temporary(error.smtp_code) and budget.wait(f"SMTP {error.smtp_code}"):
                    continue
                raise self._refusal("the email", error.smtp_code) from None
            except OSError as error:
                if lasting := self._lasting_failure(error):
                    raise lasting from None
                if budget.wait("No answer"):
                    continue
                raise RemoteError(
                    f"{self._route} could not be reached, or did not answer. "
                    "Check `mail.smtp_host`, `smtp_port` and `smtp_security`."
                ) from None
            refused = {address: code for address, code in refused.items() if address not in pending} | replies
            pending = [address for address, code in replies.items() if _is_temporary(code)]
            if pending and not budget.wait(f"SMTP {replies[pending[0]]}"):
                break
        if refused:
            raise self._refusal(f"the email to {', '.join(refused)}", max(refused.values()))

    def _transmit_once(self, content: bytes, recipients: list[str]) -> dict[str, int]:
        """Returns the reply code of each recipient who did not get the email."""
        with closing(self._connect()) as server:
            if self._security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if self._login:
                server.login(*self._login)
            try:
                refused = server.sendmail(self._sender.addr_spec, recipients, content)
            except smtplib.SMTPRecipientsRefused as error:
                # Nobody got it. A server that hangs up with 421 leaves some recipients without a reply.
                refused = dict.fromkeys(recipients, (421, b"")) | error.recipients
            # The server has the email by now, so a failure to say goodbye must not send it again.
            with suppress(OSError):
                server.quit()
        return {address: code for address, (code, _) in refused.items()}

    def _connect(self) -> smtplib.SMTP:
        # Without a name to greet the server with, smtplib looks this machine up in DNS, which can take long.
        own_name, timeout = self._sender.domain, self._settings.timeout
        if self._security == "tls":
            return smtplib.SMTP_SSL(
                self._host, self._port, own_name, timeout=timeout, context=ssl.create_default_context()
            )
        return smtplib.SMTP(self._host, self._port, own_name, timeout=timeout)

    def _lasting_failure(self, error: OSError) -> RemoteError | None:
        """None for a failure of the connection, which is worth another try."""
        if isinstance(error, ssl.SSLCertVerificationError):
            return RemoteError(
                f"The certificate of {self._route} is not trusted. "
                "For a private authority, set SSL_CERT_FILE to the file of its root certificate."
            )
        if isinstance(error, smtplib.SMTPException) and not isinstance(error, smtplib.SMTPServerDisconnected):
            return RemoteError(
                f"{self._route} does not offer STARTTLS, or no login by password, so nothing was sent. "
                "Check `mail.smtp_port` and `smtp_security`."
            )
        return None

    def _refusal(self, what: str, code: int) -> RemoteError:
        otherwise = "Try again later." if _is_temporary(code) else "Check `mail.sender` and `mail.to`."
        return RemoteError(f"{self._route} refused {what} (SMTP {code}). {_SMTP_REMEDIES.get(code, otherwise)}")


def _is_temporary(code: int) -> bool:
    return 400 <= code < 500
