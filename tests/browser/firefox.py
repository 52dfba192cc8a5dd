"""The Firefox on PATH, driven through Marionette, its built-in WebDriver server.

Playwright drives only its own build of Firefox, and Debian has no geckodriver.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager

FIREFOX = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
TIMEOUT = 60


def _eventually(probe, what):
    deadline = time.monotonic() + TIMEOUT
    while not (value := probe()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.05)
    return value


class FirefoxTab:
    """Methods are named as on Playwright's pages, so that one test can take either."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # The server's greeting.
        self._send("NewSession", timeouts={"implicit": 10_000})

    def goto(self, url):
        self._send("Navigate", url="about:blank")  # Or a URL that differs only after # would not load again.
        self._send("Navigate", url=url)

    def evaluate(self, expression):
        return self._send("ExecuteScript", script=f"return ({expression})", args=[])

    def wait_for_function(self, expression):
        return _eventually(lambda: self.evaluate(expression), expression)

    def click(self, selector):
        self._send("ElementClick", id=self._find(selector))

    def fill(self, selector, text):
        self._send("ElementClear", id=self._find(selector))
        self._send("ElementSendKeys", id=self._find(selector), text=text)

    def screenshot(self):
        return b64decode(self._send("TakeScreenshot", full=False))

    def pdf(self):
        return b64decode(self._send("Print", background=True))

    def _find(self, selector):
        (reference,) = self._send("FindElement", using="css selector", value=selector).values()
        return reference

    def _send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, f"{command}: {error['message']}"
        return result.get("value", result)

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@contextmanager
def started(profile):
    # With port 0, Firefox picks a free one and writes it to a file in the profile.
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = os.environ | {"HOME": str(profile), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port_file = profile / "MarionetteActivePort"
            port = _eventually(lambda: port_file.exists() and port_file.read_text(), "Firefox to start")
            with (
                socket.create_connection(("127.0.0.1", int(port)), TIMEOUT) as server,
                server.makefile("rwb") as stream,
            ):
                yield FirefoxTab(stream)
        finally:
            process.terminate()
