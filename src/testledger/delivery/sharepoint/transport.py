"""HTTP with timeouts and bounded retries. Its messages name a host and never an address, which can be a credential."""

import re
from time import sleep
from typing import Any
from urllib.parse import urlsplit

import requests

from testledger.errors import RemoteError
from testledger.progress import Progress
from testledger.settings.delivery import SharePointSettings
from testledger.version import __version__

# Locked, throttled or briefly broken. 507, a full quota, is a 5xx that waiting does not cure.
PASSING_TROUBLE = frozenset({423, 429, 500, 502, 503, 504, 509})
LONGEST_BACKOFF = 60
MOST_WAITING = 600
"""Seconds, for one request: an app that SharePoint has blocked is told to wait for ever."""


class Unreachable(RemoteError):
    """No answer came. The request may or may not have been carried out."""


class Patience:
    """The waits that one request is allowed."""

    def __init__(self, retries: int, progress: Progress) -> None:
        self._retries = retries
        self._progress = progress
        self._used = 0
        self._waited = 0

    def wait(self, response: requests.Response | None) -> bool:
        """Pause before another try, or return False when there is to be none."""
        asked = response.headers.get("Retry-After", "").strip() if response is not None else ""
        seconds = int(asked) if re.fullmatch("[0-9]{1,9}", asked) else min(2**self._used, LONGEST_BACKOFF)
        if self._used >= self._retries or self._waited + seconds > MOST_WAITING:
            return False
        self._used += 1
        self._waited += seconds
        trouble = "No answer" if response is None else f"HTTP {response.status_code}"
        self._progress.say(f"{trouble}; trying again in {seconds} s ({self._used} of {self._retries}).")
        sleep(seconds)
        return True


class Transport:
    def __init__(self, settings: SharePointSettings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"NONISV|testledger|testledger/{__version__}"
        # Without this, a ~/.netrc entry would replace the bearer token, and add a login to the upload address.
        self._session.auth = lambda request: request

    def patience(self) -> Patience:
        return Patience(self._settings.retries, self._progress)

    def send(self, method: str, url: str, **options: Any) -> requests.Response:
        """Try until an answer that is not passing trouble comes or patience ends, and return the last answer."""
        patience = self.patience()
        while True:
            try:
                response = self.send_once(method, url, **options)
            except Unreachable:
                if not patience.wait(None):
                    raise
            else:
                if response.status_code not in PASSING_TROUBLE or not patience.wait(response):
                    return response

    def send_once(self, method: str, url: str, **options: Any) -> requests.Response:
        if not (host := https_host(url)):
            raise RemoteError("The server named an address that is not https. Check `login_host` and `graph_host`.")
        timeout = self._settings.timeout
        try:
            # A redirect would take a credential somewhere that nobody configured.
            return self._session.request(method, url, timeout=timeout, allow_redirects=False, **options)
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise Unreachable(f"The secure connection to {host} broke off. Check the network and proxy.") from None
            raise RemoteError(
                f"The certificate of {host} is not trusted. "
                "Behind a proxy that inspects traffic, set REQUESTS_CA_BUNDLE to the file of its root certificate."
            ) from None
        except requests.Timeout:
            raise Unreachable(f"{host} did not answer within {timeout:g} s. Raise `sharepoint.timeout`.") from None
        except requests.RequestException:
            raise Unreachable(
                f"{host} could not be reached, or dropped the connection. Check the network, and HTTPS_PROXY if needed."
            ) from None
        except OSError:
            raise RemoteError("The file that REQUESTS_CA_BUNDLE names cannot be read. Correct that variable.") from None

    def close(self) -> None:
        self._session.close()


def https_host(url: str) -> str | None:
    """The host and port of an https address that holds no login."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    plain = parts.scheme == "https" and re.fullmatch(r"[\w.-]+(:[0-9]{1,5})?", parts.netloc, re.ASCII)
    return parts.netloc.lower().removesuffix(":443") if plain else None


def body_of(response: requests.Response) -> dict[str, Any]:
    """Proxies and gateways answer in HTML, which counts as saying nothing."""
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
