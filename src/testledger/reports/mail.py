"""A run as a draft email: HTML that Outlook can lay out, its plain text, and the attached page."""

from email.message import EmailMessage
from email.policy import SMTP

from testledger.history.model import JudgedRun
from testledger.model import MaskedRun
from testledger.model.text import for_log, one_line
from testledger.render import Renderer
from testledger.reports.report import standalone_report
from testledger.reports.summary import brief_context
from testledger.settings import Settings
from testledger.views.links import Links, slug
from testledger.views.run import RunView

# Gmail clips a body at about 102 KB. This is before encoding, which adds a third.
BODY_BYTES = 58_000


def run_draft(run: MaskedRun, judged: JudgedRun, links: Links, settings: Settings) -> bytes:
    renderer, view = Renderer(settings), RunView(run, judged, links, settings)
    for listed in (15, 5, 1, 0):
        context = brief_context(view, listed)
        body = renderer.render("mail/run.html", **context)
        if len(body) <= BODY_BYTES:
            break
    # Without images: mail filters distrust base64 inside an attached page.
    report = b"".join(standalone_report(run, judged, links, renderer, images=False))
    subject, text = (renderer.render(name, **context) for name in ("mail/run-subject.txt", "mail/run.txt"))
    return draft_message(subject.decode(), text, body, f"test-report-{slug(judged.info.id)}.html", report)


def draft_message(subject: str, text: bytes, html: bytes, file_name: str, page: bytes) -> bytes:
    """No From, Date or Message-ID: the mail program adds them when the draft is sent."""
    message = EmailMessage(SMTP)
    # A header's parser would decode "=?utf-8?...?=" in a test's name, line breaks included.
    message["Subject"] = for_log(one_line(subject, 150)).replace("=?", "= ?")
    message["X-Unsent"] = "1"
    message.set_content(for_log(text.decode()), cte="quoted-printable")
    message.add_alternative(html.decode(), subtype="html", cte="base64")
    message.add_attachment(page, maintype="text", subtype="html", filename=file_name, params={"charset": "utf-8"})
    return message.as_bytes()
