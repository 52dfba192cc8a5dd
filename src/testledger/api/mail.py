"""Sending a report or the digest as an email, as `settings.mail` says."""

from dataclasses import replace
from email import message_from_bytes
from email.policy import SMTP
from io import BytesIO
from typing import Any

from testledger.api.selection import Inputs
from testledger.api.stored import NO_LABELS
from testledger.delivery import Receipt
from testledger.delivery.mail import GRAPH_ATTACHMENT_BYTES, send_mail
from testledger.errors import os_errors_explained
from testledger.intake import Grouping, Labels
from testledger.progress import SILENT, Progress
from testledger.settings import Settings, load_settings
lazy from testledger.api.digest import digest
lazy from testledger.api.report import report

_GRAPH_MEGABYTES = GRAPH_ATTACHMENT_BYTES / 1_000_000


@os_errors_explained()
def send_report(
    inputs: Inputs = (),
    *,
    run: str | None = None,
    history: bool = False,
    dry_run: bool = False,
    labels: Labels = NO_LABELS,
    grouping: Grouping = "auto",
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Receipt:
    """Email the report of the one run in the inputs, or of the stored runs that `run` names."""
    settings = _for_mail(settings or load_settings())
    report(
        inputs,
        run=run,
        format="eml",
        output=(draft := BytesIO()),
        history=history,
        labels=labels,
        grouping=grouping,
        settings=settings,
        progress=progress,
    )
    return _send(draft, dry_run, settings, progress)


@os_errors_explained()
def send_digest(
    since: str = "7d",
    *,
    owner: str | None = None,
    kind: str | None = None,
    environment: str | None = None,
    branch: str | None = None,
    dry_run: bool = False,
    settings: Settings | None = None,
    progress: Progress = SILENT,
) -> Receipt:
    """Email what `digest` writes for these arguments."""
    settings, draft = _for_mail(settings or load_settings()), BytesIO()
    only: dict[str, Any] = {"owner": owner, "kind": kind, "environment": environment, "branch": branch}
    digest(since, format="eml", output=draft, settings=settings, progress=progress, **only)
    return _send(draft, dry_run, settings, progress)


def _for_mail(settings: Settings) -> Settings:
    if settings.mail.via != "graph":
        return settings
    return replace(settings, max_size=min(settings.max_size or _GRAPH_MEGABYTES, _GRAPH_MEGABYTES))


def _send(draft: BytesIO, dry_run: bool, settings: Settings, progress: Progress) -> Receipt:
    message = message_from_bytes(draft.getvalue(), policy=SMTP)
    return send_mail(message, settings.mail, settings.sharepoint, dry_run=dry_run, progress=progress)
