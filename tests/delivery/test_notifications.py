import json
import logging
import re
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from requests.adapters import HTTPAdapter

from testledger.delivery.notifications import Notification, as_chat_text, notify
from testledger.errors import LedgerError, RemoteError
from testledger.masking import Masker
from testledger.settings import load_settings
from tests.delivery.loopback import DROP, Reply, Service

TOKEN = "k3Zq9Lm2Xv7Rt5Wb8Nc4Hd6F"
LINK = "https://ci.example/site/bugs/a_b.html?x=1"
BROKEN = Notification("main broke", ("test_total fails", "since 4f2a9c1"), LINK, "failure")
SERVICES = {
    "Slack": f"slack://T0001/B0001/{TOKEN}",
    "Slack blocks": f"slack://T0001/B0001/{TOKEN}?blocks=yes",
    "Teams": f"workflows://teams.example/flow1/{TOKEN}",
    "Discord": f"https://discord.com/api/webhooks/1234567890/{TOKEN}",
    "Discord embed": f"discord://1234567890/{TOKEN}?format=markdown",
    "Mattermost": f"mmosts://chat.example/{TOKEN}",
    "Google Chat": f"gchat://space/key/{TOKEN}",
    "Telegram": f"tgram://123456789:{TOKEN}/12345",
    "Rocket.Chat": f"rockets://hook/{TOKEN}@chat.example",
}
ACTIVE = [
    "/kick everyone",
    "!deploy now",
    "<!channel>",
    "@here",
    "@everyone",
    "<@U123>",
    "<users/all>",
    "<at>Lead</at>",
    "[click](//evil.example)",
    "<a href=x>",
    "https://evil.example",
    "~town-square",
    "&#64;all",
]


class Chat(Service):
    def answer(self, request):
        if "/api/webhooks/" in request.path and len(request.json.get("content", "")) > 2000:
            return Reply(400, {"content": ["Must be 2000 or fewer in length."]})
        return Reply(200, "ok" if "/services/" in request.path else {"ok": True, "result": {"message_id": 1}})

    def url(self, room="team"):
        return f"jsons://{self.host}/{room}/{TOKEN}"

    def titles(self, room):
        return [request.json["title"] for request in self.seen("POST", f"/{room}/")]


@pytest.fixture
def chat(tls, network, waits, progress, caplog, monkeypatch):
    """Receives what Apprise posts, whichever service's host it was meant for."""
    caplog.set_level(logging.DEBUG)
    real_send = HTTPAdapter.send

    def send_to_fake(adapter, request, **options):
        request.url = urlsplit(request.url)._replace(netloc=chat.host).geturl()
        return real_send(adapter, request, **options)

    monkeypatch.setattr(HTTPAdapter, "send", send_to_fake)
    with closing(Chat(tls)) as chat:
        yield chat
    assert HTTPAdapter.send is send_to_fake
    assert TOKEN not in progress.text + "".join(record.getMessage() for record in caplog.get_records("call"))


@pytest.fixture
def send(progress):
    def send(*urls, message=BROKEN, owners=(), environ=frozendict(), **options):
        settings = load_settings(environ={}, notify={"urls": urls, "owners": owners})
        return notify(message, settings.notify, environ=environ, progress=progress, **options)

    return send


def failure(kind, send, *urls, **options):
    with pytest.raises(LedgerError) as raised:
        send(*urls, **options)
    assert type(raised.value) is kind
    assert TOKEN not in str(raised.value)
    return str(raised.value)


def posted_text(request):
    """Every string of the payload, as the service would read it once its escapes are undone."""
    return json.dumps(request.json, ensure_ascii=False).replace("\\\\", "").replace("&lt;", "<").replace("&gt;", ">")


def test_a_message_is_its_title_lines_and_link(send, chat, progress):
    send(chat.url())
    [request] = chat.requests
    assert (request.json["title"], request.json["type"]) == ("main broke", "failure")
    assert request.json["message"] == f"test_total fails\nsince 4f2a9c1\n{LINK}"
    assert progress.lines == ["Notified JSON (number 1 of `notify.urls`)."]


@pytest.mark.parametrize("service", SERVICES)
def test_no_service_is_sent_a_mention_a_command_or_a_link_from_results(send, chat, service):
    send(SERVICES[service], message=Notification(" ".join(ACTIVE[2:]), ACTIVE, LINK))
    [request] = chat.requests
    text = posted_text(request)
    assert [mark for mark in ACTIVE if mark in text] == []
    assert all(word in text for word in ("kick everyone", "channel>", "evil.example"))
    assert LINK in request.body.decode()
    assert "caronc/apprise/raw" not in text


@given(st.lists(st.sampled_from(["@", "<", "!", "/", "]", "(", ":", " ", "\n", "\x1b[0m", "\u202e", "a"])).map("".join))
def test_chat_text_is_one_line_that_reads_the_same_and_does_nothing(text):
    safe = as_chat_text(text)
    assert not re.search(r"@(?!\u200b)|<[!@a/]|\]\(|://|(^| )/a|^!a|\n", safe)
    assert safe.replace("\u200b", "") == " ".join(text.replace("\x1b[0m", "").replace("\u202e", "").split())


def test_a_long_message_is_cut_to_the_services_limit_and_says_how_much_is_missing(send, chat):
    send(SERVICES["Discord"], message=Notification("t" * 500, [f"bug {n} {'x' * 90}" for n in range(100)], LINK))
    *kept, more, link = chat.requests[0].json["content"].split("\n")[1:]
    assert len(kept) > 10
    assert (more, link) == (f"… and {100 - len(kept)} more lines", LINK)


def test_a_title_alone_is_sent_and_a_link_that_is_not_to_the_web_is_not(send, chat):
    send(chat.url(), message=Notification("main recovered", link="javascript:alert(1)"))
    assert chat.requests[0].json["message"] == "main recovered"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (Reply(429, headers={"Retry-After": 30}), [30, 30]),
        (Reply(429, headers={"Retry-After": 0.4}), [1, 1]),
        (Reply(503), [1, 2]),
    ],
)
@pytest.mark.parametrize("service", ["Slack", "Discord"])
def test_throttling_and_server_errors_are_retried(send, chat, waits, service, reply, expected):
    chat.inject("POST", "", reply, times=2)
    assert len(send(SERVICES[service])) == 1
    assert (waits, len(chat.requests)) == (expected, 3)


def test_retry_after_may_be_a_date(send, chat, waits):
    chat.inject("POST", "", Reply(503, headers={"Retry-After": format_datetime(datetime.now(UTC) + timedelta(0, 300))}))
    send(chat.url())
    assert 200 < waits[0] <= 300


@pytest.mark.parametrize(
    ("reply", "tries", "reason"),
    [
        (Reply(404, f"no hook {TOKEN}"), 1, "(HTTP 404). Check that the URL"),
        (Reply(302, headers={"Location": "/login"}), 1, "(HTTP 302)"),
        (Reply(429), 4, "(HTTP 429). Try again later"),
        (Reply(429, headers={"Retry-After": 86400}), 1, "(HTTP 429)"),
        (DROP, 1, "dropped the connection"),
    ],
)
def test_one_failing_url_does_not_stop_the_others(send, chat, reply, tries, reason):
    chat.inject("POST", "/webhooks/", reply, times=99)
    message = failure(RemoteError, send, SERVICES["Discord"], chat.url())
    assert message.startswith("Discord (number 1 of `notify.urls`)")
    assert reason in message
    assert len(chat.seen("POST", "/webhooks/")) == tries
    assert chat.titles("team") == ["main broke"]


def test_a_server_that_is_down_is_tried_again(send, chat, waits):
    chat.close()
    assert "could not be reached" in failure(RemoteError, send, chat.url())
    assert waits == [1, 2, 4]


def test_a_wrong_url_or_unset_variable_is_named_by_its_place_and_the_rest_are_sent(send, chat):
    message = failure(LedgerError, send, f"slak://{TOKEN}", "$CHAT_URL", chat.url())
    assert "cannot use URL number 1 of `notify.urls`" in message
    assert "$CHAT_URL (number 2 of `notify.urls`) is not set" in message
    assert len(chat.requests) == 1
    assert "nobody to notify" in failure(LedgerError, send)


def test_owners_hear_of_their_own_and_no_url_hears_twice(send, chat):
    owners = [
        {"owner": "@shop/Payments", "urls": ["${PAYMENTS}", chat.url("team"), chat.url("both")]},
        {"owner": "search", "urls": f"{chat.url('search')} {chat.url('both')}"},
        {"owner": "stock", "urls": [chat.url("stock")]},
    ]
    own = {
        "shop/payments": Notification("refunds broke", link=LINK),
        "@search": Notification("ranking broke", link=LINK),
    }
    send(chat.url("team"), owners=owners, for_owners=own, environ={"PAYMENTS": chat.url("payments")})
    assert {room: chat.titles(room) for room in ("team", "payments", "search", "both", "stock")} == {
        "team": ["main broke"],
        "payments": ["refunds broke"],
        "search": ["ranking broke"],
        "both": ["main broke"],
        "stock": [],
    }


@pytest.mark.parametrize("separator", [",", ", ", " ", "\n", ",\r\n"])
def test_a_variable_may_hold_several_urls_that_have_commas_of_their_own(separator):
    urls = ("slack://a/b/c/#dev,#qa", "mailtos://u:p,w@x.example?to=a@x.example, b@x.example", "$MORE", "json://h")
    assert load_settings(environ={"TESTLEDGER_NOTIFY_URLS": separator.join(urls) + "\n"}).notify.urls == urls


def test_urls_are_known_to_masking_and_absent_from_the_settings_repr():
    urls = [f"slack://T0001/B0001/{TOKEN}", f"ntfy://{TOKEN[::-1]}", "jsons://chat.example/hooks/p8Yd2Kq7Zs4Mw9Tx"]
    owners = [{"owner": "search", "urls": ["$SEARCH", urls[1]]}]
    settings = load_settings(environ={}, notify={"urls": urls[0], "owners": owners})
    masker = Masker(settings.masking, settings.notify.secret_variables({"SEARCH": urls[2]}))
    assert [masker.mask_text(f"posting to {url} failed") for url in urls] == ["posting to [masked] failed"] * 3
    assert not any(url in repr(settings) for url in urls)


def test_a_dry_run_names_the_kind_of_service_and_sends_nothing(send, chat, progress):
    send(SERVICES["Slack"], dry_run=True)
    assert progress.lines == [
        "Would notify Slack (number 1 of `notify.urls`):",
        *(f"  {line}" for line in (BROKEN.title, *BROKEN.lines, LINK)),
    ]
    assert not chat.requests


def test_without_apprise_the_error_names_the_extra():
    program = """
import sys
sys.modules["apprise"] = None
from testledger.delivery.notifications import Notification, notify
from testledger.settings.delivery import NotifySettings
notify(Notification("main broke"), NotifySettings(urls=("json://127.0.0.1",)), dry_run=True)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "LedgerError: Notifications need Apprise. Install testledger with its `notify` extra." in done.stderr
