"""Short messages to Slack, Teams and the other services of Apprise.

A notification URL is a credential, so messages name the setting and the kind of service, and never the URL.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from threading import Lock
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

lazy import apprise
lazy import requests
lazy from apprise.conversion import convert_between
lazy from apprise.logger import quiet_logs

from testledger.delivery import Receipt, Target, deliver
from testledger.delivery.http import RetryBudget, explain, is_retryable
from testledger.errors import LedgerError, RemoteError
from testledger.model.text import one_line
from testledger.model.wording import count
from testledger.progress import SILENT, Progress
from testledger.settings.delivery import NotifySettings, resolve_url

_TITLE_LENGTH = 150
_LINE_LENGTH = 400
# Apprise escapes text for some services, but posts it as it is to Discord, Mattermost and others that obey it.
# A zero-width space after each of these marks stops it from working, and leaves the text looking the same.
_CHAT_SYNTAX = re.compile(
    r"""
    @                         # @here, @name, @**all**
    | <(?=\S)                 # <!channel>, <@U1>, <users/all>, <at>, <a href>
    | \](?=[(\[:])            # Markdown links and images
    | :(?=//) | \bwww(?=\.)   # Bare URLs
    | [#~](?=[\w*])           # Channels
    | (?<![\w/])/(?=\w) | ^!  # Commands
    | &(?=\#?\w+;)            # Entities, which could spell any of the above
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Notification(NamedTuple):
    """The title and lines are plain, masked text. Only `link` becomes a link."""

    title: str
    lines: Sequence[str] = ()
    link: str | None = None
    tone: Literal["failure", "warning", "success", "info"] = "info"


def notify(
    message: Notification,
    settings: NotifySettings,
    *,
    for_owners: Mapping[str, Notification] = frozendict(),
    dry_run: bool = False,
    receipts: list[Receipt] | None = None,
    environ: Mapping[str, str] = os.environ,
    progress: Progress = SILENT,
) -> list[Receipt]:
    """Send `message` to `notify.urls`, and each owner's message to that owner's URLs.

    A URL gets one message: if it is listed for the team or for several owners, it gets the team's.
    """
    check_set_up(settings)
    own = {owner_key(owner): notification for owner, notification in for_owners.items()}
    audiences = [("`notify.urls`", settings.urls, message)] + [
        (f"the URLs of {entry.owner}", entry.urls, own[owner_key(entry.owner)])
        for entry in settings.owners
        if owner_key(entry.owner) in own
    ]
    deliveries: dict[str, tuple[Target[Notification], Notification]] = {}
    for setting, entries, notification in audiences:
        for position, url in _numbered(entries, environ):
            if url not in deliveries:
                deliveries[url] = _AppriseService(url, f"{position} of {setting}", settings, progress), notification
            elif deliveries[url][1] != notification:
                deliveries[url] = deliveries[url][0], message
    return deliver(deliveries.values(), dry_run=dry_run, receipts=receipts)


def check_set_up(settings: NotifySettings) -> None:
    """Call this even when there is nothing to say, so that a fault does not first show when the build breaks."""
    if not settings.urls and not settings.owners:
        raise LedgerError("There is nobody to notify. Set TESTLEDGER_NOTIFY_URLS or `notify.urls` to an Apprise URL.")
    try:
        _ = apprise.Apprise
    except ImportError:
        raise LedgerError("Notifications need Apprise. Install testledger with its `notify` extra.") from None


def owner_key(owner: str) -> str:
    return owner.strip().removeprefix("@").casefold()


def _numbered(entries: Iterable[str], environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """A variable that is not set stays as "$NAME", to be reported with the other failures."""
    urls = (url for entry in entries for url in resolve_url(entry, environ) or (entry.strip(),))
    return ((f"number {number}", url) for number, url in enumerate(urls, start=1))


def as_chat_text(text: str, limit: int = _LINE_LENGTH) -> str:
    """One line that cannot mention anyone, give a command or hide a link."""
    return _CHAT_SYNTAX.sub("\\g<0>\u200b", one_line(text, limit))


class _AppriseService(Target[Notification]):
    def __init__(self, url: str, label: str, settings: NotifySettings, progress: Progress) -> None:
        self._url = url
        self._label = label
        self._settings = settings
        self._progress = progress

    def preview(self, item: Notification) -> Receipt:
        self._progress.say(f"Would notify {self._name}:")
        for line in filter(None, (item.title, *item.lines, item.link)):
            self._progress.say(f"  {one_line(line, _LINE_LENGTH)}")
        return Receipt(self._name)

    def send(self, item: Notification) -> Receipt:
        # Some services take only Markdown. Apprise would escape the link for those, with the rest of the text.
        is_markdown = self._service.resolve_format(apprise.NotifyFormat.TEXT) == apprise.NotifyFormat.MARKDOWN
        title = as_chat_text(item.title, _TITLE_LENGTH)
        body = _body(item, self._service.body_maxlen - len(title) - len("\r\n"), is_markdown)
        retries = _HttpRetries(self._name, self._settings, self._progress)
        with quiet_logs(), retries.installed():
            sent = apprise.Apprise(self._service).notify(
                body=body or title,
                title=title if body else "",
                notify_type=item.tone,
                body_format="markdown" if is_markdown and body else "text",
            )
        if not sent:
            raise retries.failure or RemoteError(f"{self._name} did not take the message. Try that URL with `apprise`.")
        self._progress.say(f"Notified {self._name}.")
        return Receipt(self._name)

    @cached_property
    def _name(self) -> str:
        return f"{self._service.service_name} ({self._label})"

    @cached_property
    def _service(self) -> apprise.NotifyBase:
        if re.fullmatch(r"\$\{?\w+\}?", self._url):
            raise LedgerError(f"The variable {self._url} ({self._label}) is not set. Set it to an Apprise URL.")
        asset = apprise.AppriseAsset(
            app_id="testledger",
            # Apprise's icons would be loaded from its repository by everyone who reads the message.
            image_url_mask="",
            image_url_logo="",
            async_mode=False,
            http_redirects=False,
            # Its own limit would end the call while we wait as a service has asked.
            service_timeout=0,
        )
        with quiet_logs():
            service = apprise.Apprise.instantiate(self._url, asset=asset)
        if service is None:
            raise LedgerError(
                f"Apprise cannot use URL {self._label}. Compare it with that service's page in Apprise's documentation."
            )
        return service


def _body(message: Notification, room: int, is_markdown: bool) -> str:
    """Leaves out lines from the end, and says so, until the service can take it. The link always stays."""
    lines = [line for line in map(as_chat_text, message.lines) if line]
    is_web_link = message.link and message.link.lower().startswith(("https://", "http://"))
    link = [quote(message.link, safe="%/:?=&#+,;~")] if message.link and is_web_link else []
    separator = "\n"
    if is_markdown:
        lines = [convert_between("text", "markdown", line) for line in lines]  # type: ignore[no-untyped-call]
        link = [f"[Details]({url})" for url in link]
        separator = "\n\n"
    if len(whole := separator.join((*lines, *link))) <= room or not lines:
        return whole
    room -= len(separator.join((_more_lines(len(lines)), *link)))
    kept = 0
    while (room := room - len(lines[kept]) - len(separator)) >= 0:
        kept += 1
    return separator.join((*lines[:kept], _more_lines(len(lines) - kept), *link))


def _more_lines(number: int) -> str:
    return f"… and {count(number, 'more line')}"


class _HttpRetries:
    """Retries the HTTP requests that Apprise makes, and keeps the reason for the last one that failed.

    Apprise reports only success or failure, and its own retries ignore the status and Retry-After. It has no hook
    for its requests, so the method of `requests` that sends them is wrapped while one message is being sent.
    Requests that other threads make in that time pass through unchanged.
    """

    _lock = Lock()
    _is_sending = ContextVar("is_sending", default=False)

    def __init__(self, service: str, settings: NotifySettings, progress: Progress) -> None:
        self._service = service
        self._settings = settings
        self._progress = progress
        self.failure: RemoteError | None = None

    @contextmanager
    def installed(self) -> Iterator[None]:
        def send(adapter: Any, request: Any, **options: Any) -> requests.Response:
            wrapper = self._send if self._is_sending.get() else self._original
            return wrapper(adapter, request, **options)

        def is_unrelated(_: logging.LogRecord) -> bool:
            return not self._is_sending.get()

        # urllib3 logs the path of every request, where most services have their token.
        log = logging.getLogger("urllib3.connectionpool")
        adapter_class: Any = requests.adapters.HTTPAdapter
        with self._lock, self._is_sending.set(True):
            self._original = adapter_class.send
            adapter_class.send = send
            log.addFilter(is_unrelated)
            try:
                yield
            finally:
                log.removeFilter(is_unrelated)
                adapter_class.send = self._original

    def _send(self, adapter: Any, request: Any, **options: Any) -> requests.Response:
        timeout = self._settings.timeout

        def attempt() -> requests.Response:
            try:
                response: requests.Response = self._original(adapter, request, **options | {"timeout": timeout})
            except OSError as error:
                raise explain(error, self._service, timeout) from None
            return response

        try:
            response = RetryBudget(self._settings.retries, self._progress).run(attempt, repeatable=False)
        except RemoteError as failure:
            self.failure = failure
            raise requests.RequestException from None
        if response.status_code >= 300:
            remedy = "Try again later." if is_retryable(response) else "Check that the URL is right and still in use."
            self.failure = RemoteError(f"{self._service} refused the message (HTTP {response.status_code}). {remedy}")
        if is_retryable(response):
            # Given this response, a few of Apprise's services would start a round of retries of their own.
            raise requests.RequestException
        return response
