import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.browser.chromium import CHROMIUM, launched
from tests.browser.firefox import FIREFOX, started


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("browser tests need chromium on PATH")
    with launched() as browser:
        yield browser


@pytest.fixture(scope="session")
def firefox(tmp_path_factory):
    """One tab for all tests, since Firefox takes seconds to start."""
    if not FIREFOX:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("browser tests need firefox-esr or firefox on PATH")
    with started(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def new_page(browser):
    """Pages note their errors and requests in `trouble`, and can reach nothing but files and the test's own server."""
    contexts = []

    def new_page(width=1280, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.trouble = []

        def refuse(route):
            page.trouble.append(f"requested {route.request.url}")
            route.abort()

        page.route(lambda url: not url.startswith(("file:", "http://127.0.0.1:")), refuse)
        page.on("console", lambda message: message.type == "error" and page.trouble.append(message.text))
        page.on("pageerror", lambda error: page.trouble.append(str(error)))
        page.on("dialog", lambda dialog: (page.trouble.append(f"dialog {dialog.message}"), dialog.dismiss()))
        return page

    yield new_page
    for context in contexts:
        context.close()


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.server.policy:
            self.send_header("Content-Security-Policy", self.server.policy)
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def serve(folder, policy=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        server.policy = policy
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
