import asyncio
import random
import threading
import warnings
from email import message_from_bytes
from email.message import EmailMessage
from email.policy import SMTP, default

import pytest

import testledger
from testledger.api.mail import send_digest, send_report
from testledger.delivery.mail import GRAPH_ATTACHMENT_BYTES, send_mail
from testledger.errors import LedgerError, RemoteError
from testledger.settings.delivery import MailSettings, SharePointSettings
from tests.builders import failed, passed, write_run
from tests.delivery.fake_graph import error
from tests.delivery.loopback import DROP

# aiosmtpd imports a name that Python has deprecated.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from aiosmtpd.smtp import SMTP as SmtpSession
    from aiosmtpd.smtp import AuthResult

PASSWORD = "correct horse 7 staple"
LOGIN = {"SMTP_USERNAME": "ci", "SMTP_PASSWORD": PASSWORD}
ADDRESSES = {"sender": "Test résultats <ci@shop.example>", "to": ("qa@shop.example", "lead@shop.example")}


def draft(subject="3 failed: Größe", attachment=b"<p>report"):
    message = EmailMessage(SMTP)
    message["Subject"] = subject
    message["X-Unsent"] = "1"
    message.set_content("3 failed\n.\nMAIL FROM:<größe>\n")
    message.add_attachment(attachment, maintype="text", subtype="html", filename="report.html")
    return message


class MailServer:
    """A real SMTP server. `replies` holds what it says, in turn, to DATA or to a recipient before it accepts."""

    def __init__(self, tls, security):
        self.received, self.logins, self.replies = [], [], {}
        self._loop = asyncio.new_event_loop()
        options = {"hostname": "mail.test", "authenticator": self._log_in, "auth_require_tls": security == "starttls"}
        starttls = tls if security == "starttls" else None
        self._server = self._loop.run_until_complete(
            self._loop.create_server(
                lambda: SmtpSession(self, tls_context=starttls, loop=self._loop, **options),
                "127.0.0.1",
                0,
                ssl=tls if security == "tls" else None,
            )
        )
        self.settings = {"smtp_host": "127.0.0.1", "smtp_port": self._server.sockets[0].getsockname()[1]}
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def _log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(server.transport.get_extra_info("ssl_object") is not None)
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if replies := self.replies.get(address):
            return replies.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if replies := self.replies.get("DATA"):
            return replies.pop(0)
        self.received.append(envelope)
        return "250 OK"

    def close(self):
        async def stop():
            self._server.close()
            self._server.abort_clients()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result(30)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@pytest.fixture
def server(request, tls, network, waits, progress):
    server = MailServer(tls, getattr(request, "param", "starttls"))
    yield server
    server.close()
    assert PASSWORD not in progress.text


@pytest.fixture
def send(server, progress):
    def send(message=None, environ=LOGIN, dry_run=False, **settings):
        settings = MailSettings(**ADDRESSES | server.settings | settings)
        options = {"dry_run": dry_run, "environ": environ, "progress": progress}
        return send_mail(message or draft(), settings, SharePointSettings(), **options)

    return send


@pytest.fixture
def send_by_graph(tenant):
    def send(message=None, **settings):
        settings, sign_in = MailSettings(via="graph", **ADDRESSES | settings), SharePointSettings(**tenant.settings)
        return send_mail(message or draft(), settings, sign_in, environ=tenant.environ, progress=tenant.progress)

    return send


def assert_is_the_draft_as_sent(content):
    message = message_from_bytes(content, policy=default)
    assert content.isascii()
    assert (message["From"], message["To"]) == (ADDRESSES["sender"], ", ".join(ADDRESSES["to"]))
    assert message["Subject"] == "3 failed: Größe"
    assert message["Date"] and message["Message-ID"].endswith("@shop.example>")
    assert "X-Unsent" not in message
    assert message.get_body().get_content().splitlines() == ["3 failed", ".", "MAIL FROM:<größe>"]
    assert [part.get_content() for part in message.iter_attachments()] == ["<p>report"]


@pytest.mark.parametrize(
    ("server", "security"), [("starttls", None), ("tls", "tls"), ("none", "none")], indirect=["server"]
)
def test_the_draft_arrives_through_smtp_and_is_not_changed(server, send, security):
    message = draft()
    send(message, smtp_security=security)
    [envelope] = server.received
    assert (envelope.mail_from, tuple(envelope.rcpt_tos)) == ("ci@shop.example", ADDRESSES["to"])
    assert_is_the_draft_as_sent(envelope.content)
    assert server.logins == [security != "none"]
    assert "X-Unsent" in message


@pytest.mark.parametrize("server", ["none"], indirect=True)
def test_a_password_is_never_sent_unencrypted_unless_to_this_machine(server, send):
    with pytest.raises(RemoteError, match="does not offer STARTTLS"):
        send()
    with pytest.raises(LedgerError, match="never sent unencrypted"):
        send(smtp_host="mail.shop.test", smtp_security="none")
    assert not server.logins


@pytest.mark.parametrize(("server", "security"), [("starttls", None), ("tls", "tls")], indirect=["server"])
def test_an_untrusted_server_gets_no_password(server, send, security, monkeypatch, waits):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(RemoteError, match="is not trusted"):
        send(smtp_security=security)
    assert not server.logins + waits


def test_a_wrong_login_is_not_retried(send, waits):
    with pytest.raises(RemoteError, match=r"\(SMTP 535\). The login is wrong"):
        send(environ=LOGIN | {"SMTP_PASSWORD": "wrong"})
    assert not waits


def test_a_temporary_refusal_is_retried_and_nobody_gets_the_email_twice(server, send, waits):
    server.replies = {"DATA": ["451 Try later"], "lead@shop.example": ["450 Greylisted"] * 2}
    send(environ={})
    assert [envelope.rcpt_tos for envelope in server.received] == [["qa@shop.example"], ["lead@shop.example"]]
    assert waits == [1, 2]


@pytest.mark.parametrize(
    ("replies", "reason", "reached", "retries"),
    [
        ({"qa@shop.example": ["550 No such user"]}, r"to qa@shop.example \(SMTP 550\)", [["lead@shop.example"]], 0),
        ({"qa@shop.example": ["450 Busy"] * 9}, r"to qa@shop.example \(SMTP 450\)", [["lead@shop.example"]], 3),
        ({"DATA": [f"552 Too large for {PASSWORD}"]}, r"the email \(SMTP 552\). The email is too large", [], 0),
        ({"DATA": ["421 Closing"] * 9}, "Try again later", [], 3),
    ],
)
def test_a_lasting_refusal_says_who_was_not_reached(server, send, waits, replies, reason, reached, retries):
    server.replies = replies
    with pytest.raises(RemoteError, match=reason) as raised:
        send()
    assert PASSWORD not in str(raised.value)
    assert [envelope.rcpt_tos for envelope in server.received] == reached
    assert len(waits) == retries


@pytest.mark.parametrize("server", ["tls"], indirect=True)
def test_a_server_that_does_not_answer_is_given_up_on(send, waits):
    with pytest.raises(RemoteError, match="smtp_security"):
        send(timeout=0.05, retries=1)
    assert waits == [1]


def test_a_draft_cannot_add_a_header_or_a_recipient(server, send):
    headers = (
        "Subject: =?utf-8?q?hi=0D=0ABcc:_spy@evil.example?=",
        "Bcc: spy@evil.example",
        "Resent-To: spy@evil.example",
    )
    send(message_from_bytes("\r\n".join((*headers, "", "text")).encode(), policy=SMTP))
    [envelope] = server.received
    assert tuple(envelope.rcpt_tos) == ADDRESSES["to"]
    assert set(message_from_bytes(envelope.content)) == {
        "From",
        "To",
        "Subject",
        "Date",
        "Message-ID",
        "Auto-Submitted",
    }


@pytest.mark.parametrize(
    "address",
    ["", "qa", "qa@", "a@b.example\r\nBcc: c@d.example", "=?utf-8?q?a=0D=0ABcc:c?= <a@b.example>", "ü@b.example", '"'],
)
def test_a_malformed_address_is_refused_before_connecting(server, send, address):
    for name, value in (("sender", address), ("to", (address,))):
        with pytest.raises(LedgerError, match=f"Set `mail.{name}` to a valid"):
            send(**{name: value})
    assert not server.logins


def test_recipients_may_be_written_as_a_mail_program_shows_them(server, send):
    send(to=('"Team', 'QA" <qa@shop.example>; lead@shop.example'))
    assert tuple(server.received[0].rcpt_tos) == ADDRESSES["to"]


def test_a_dry_run_needs_no_login_and_sends_nothing(server, send, progress):
    send(environ={"SMTP_USERNAME": "ci"}, dry_run=True)
    send(environ={}, dry_run=True, via="graph")
    assert progress.lines[0].startswith('Would email "3 failed: Größe" (')
    assert progress.lines[1].endswith("to qa@shop.example, lead@shop.example through Microsoft Graph.")
    assert not server.received


def test_the_draft_arrives_through_graph_after_throttling(tenant, send_by_graph):
    tenant.graph.inject("POST", "sendMail", error(429, "ApplicationThrottled", Retry_After=12))
    send_by_graph()
    [content] = tenant.graph.mailboxes["ci@shop.example"]
    assert_is_the_draft_as_sent(content)
    assert tenant.waits == [12]


def test_graph_takes_an_attachment_of_the_stated_size_and_a_larger_one_is_refused_at_once(tenant, send_by_graph):
    send_by_graph(draft(attachment=random.Random(1).randbytes(GRAPH_ATTACHMENT_BYTES)))
    with pytest.raises(LedgerError, match="limit of 4 MB"):
        send_by_graph(draft(attachment=bytes(2_400_000)))
    assert len(tenant.graph.requests) == 1


def test_graphs_failures_name_their_remedy_and_a_lost_answer_sends_no_second_email(tenant, send_by_graph):
    with pytest.raises(RemoteError, match=r"ErrorInvalidUser.*Exchange Online mailbox"):
        send_by_graph(sender="nobody@shop.example")
    tenant.graph.inject("POST", "sendMail", error(403, "ErrorAccessDenied"))
    with pytest.raises(RemoteError, match=r"Mail\.Send"):
        send_by_graph()
    tenant.graph.inject("POST", "sendMail", DROP, carried_out=True)
    with pytest.raises(RemoteError, match="dropped the connection"):
        send_by_graph()
    assert len(tenant.graph.mailboxes["ci@shop.example"]) == 1


def test_a_report_and_a_digest_are_sent_masked_unless_it_is_a_dry_run(here, server):
    secret = "ghp" + "_" + "a1B2c3" * 6
    results = write_run(here, 1, [failed("pays", f"refused {secret}")])
    testledger.add(results)
    settings = testledger.load_settings(mail=ADDRESSES | server.settings | {"smtp_security": "none"})
    send_report(run="latest", dry_run=True, settings=settings)
    assert server.received == []
    send_report(results, settings=settings)
    send_digest("2026-01-01", settings=settings)
    report, digest = (message_from_bytes(envelope.content, policy=default) for envelope in server.received)
    assert "refused [masked]" in report.get_body(("plain",)).get_content()
    assert all(secret not in part.get_content() for part in report.walk() if not part.is_multipart())
    assert next(digest.iter_attachments()).get_filename().startswith("test-digest")


def test_a_report_is_cut_to_what_graph_takes(tmp_path, tenant, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AZURE_CLIENT_SECRET", tenant.login.secret)
    tests = [failed(f"pays_{number}", output="a line of the log\n" * 200) for number in range(700)]
    settings = testledger.load_settings(mail=ADDRESSES | {"via": "graph"}, sharepoint=tenant.settings)
    results = write_run(tmp_path, 1, [*tests, passed("ships")])
    [whole] = testledger.report(results, settings=settings)
    send_report(results, settings=settings)
    [content] = tenant.graph.mailboxes["ci@shop.example"]
    [page] = message_from_bytes(content, policy=default).iter_attachments()
    assert len(page.get_content()) <= GRAPH_ATTACHMENT_BYTES < whole.path.stat().st_size


def test_the_report_command_sends_with_send(cli, tmp_path, server):
    mail = ADDRESSES | server.settings | {"to": "qa@shop.example", "smtp_security": "none"}
    environ = {f"TESTLEDGER_MAIL_{name.upper()}": str(value) for name, value in mail.items()}
    results = write_run(tmp_path, 1, [failed("pays")])
    assert "qa@shop.example" in cli("report", results, "--send", env=environ).stdout
    assert "writes no file" in cli("report", results, "--send", "-o", "mail.eml", env=environ, expect=2).stderr
    assert [envelope.rcpt_tos for envelope in server.received] == [["qa@shop.example"]]
