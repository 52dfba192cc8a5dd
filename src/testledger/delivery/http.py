"""HTTP with timeouts and bounded retries. Messages name a host and never a URL, since a URL can be a credential."""

import re
from collections.abc import Callable
from contextlib import suppress
from math import ceil
from time import sleep, time
from typing import Any
from urllib.parse import urlsplit
lazy from email.utils import parsedate_to_datetime
lazy from ipaddress import ip_address

lazy import requests
lazy from urllib3.exceptions import MaxRetryError

from testledger.errors import RemoteError
from testledger.progress import Progress
from testledger.version import __version__

# Locked, throttled or briefly broken. 507 is left out: it means a full quota, which waiting does not cure.
RETRYABLE_STATUSES = frozenset({423, 429, 500, 502, 503, 504, 509})
MAX_BACKOFF = 60
MAX_TOTAL_WAIT = 600
"""Seconds, for one request. A service can tell a client that it has blocked to wait for ever."""

# GitHub asks for this pause when it names no time for the end of a rate limit.
_RATE_LIMIT_PAUSE = 60


class NoAnswerError(RemoteError):
    """No answer came. If `maybe_received`, the server may have carried out the request all the same."""

    def __init__(self, message: str, *, maybe_received: bool) -> None:
        super().__init__(message)
        self.maybe_received = maybe_received


class RetryBudget:
    """The retries that one request is allowed."""

    def __init__(self, retries: int, progress: Progress) -> None:
        self._retries = retries
        self._progress = progress
        self._used = 0
        self._waited = 0

    def wait(self, reason: str, seconds: int | None = None) -> bool:
        """Pause before another try, for `seconds` or else twice as long as before. False when the budget is spent."""
        if seconds is None:
            seconds = min(1 << self._used, MAX_BACKOFF)
        if self._used >= self._retries or self._waited + seconds > MAX_TOTAL_WAIT:
            return False
        self._used += 1
        self._waited += seconds
        self._progress.say(f"{reason}; trying again in {seconds} s ({self._used} of {self._retries}).")
        sleep(seconds)
        return True

    def wait_after(self, response: requests.Response | None) -> bool:
        """Like `wait`, for as long as the response asks. None stands for no answer."""
        if response is None:
            return self.wait("No answer")
        seconds = _requested_wait(response)
        if seconds is None and _is_github_rate_limit(response):
            seconds = _RATE_LIMIT_PAUSE << self._used
        return self.wait(f"HTTP {response.status_code}", seconds)

    def run(self, attempt: Callable[[], requests.Response], *, repeatable: bool = True) -> requests.Response:
        """Try until the answer is final or the budget is spent, and return the last answer.

        A request that is not `repeatable`, such as sending an email, is not sent again if its answer was lost.
        """
        while True:
            try:
                response = attempt()
            except NoAnswerError as error:
                if (error.maybe_received and not repeatable) or not self.wait_after(None):
                    raise
            else:
                if not is_retryable(response) or not self.wait_after(response):
                    return response


def is_retryable(response: requests.Response) -> bool:
    return response.status_code in RETRYABLE_STATUSES or _is_github_rate_limit(response)


def _is_github_rate_limit(response: requests.Response) -> bool:
    """GitHub answers 403 both to too many requests and to a missing permission."""
    if response.status_code not in (403, 429) or "X-GitHub-Request-Id" not in response.headers:
        return False
    is_spent = response.headers.get("X-RateLimit-Remaining") == "0"
    return is_spent or "Retry-After" in response.headers or "rate limit" in str(body_of(response).get("message"))


def _requested_wait(response: requests.Response) -> int | None:
    """Retry-After is a number of seconds or a date. Without it, GitHub gives the time when its limit is reset."""
    retry_after = response.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after):
        return ceil(float(retry_after))
    with suppress(ValueError, OverflowError):
        if retry_after:
            return max(ceil(parsedate_to_datetime(retry_after).timestamp() - time()), 1)
        if response.headers.get("X-RateLimit-Remaining") == "0":
            return max(ceil(float(response.headers.get("X-RateLimit-Reset", "")) - time()), 1)
    return None


class HttpClient:
    """Speaks https only, unless `local_http` allows plain HTTP to this machine."""

    def __init__(self, timeout: float, retries: int, progress: Progress, *, local_http: bool = False) -> None:
        self._timeout = timeout
        self._retries = retries
        self._progress = progress
        self._local_http = local_http
        self._session = requests.Session()
        # Microsoft asks for this form.
        self._session.headers["User-Agent"] = f"NONISV|testledger|testledger/{__version__}"
        # Without this, a ~/.netrc entry would replace the bearer token, and add a login to an upload URL.
        self._session.auth = lambda request: request

    def retry_budget(self) -> RetryBudget:
        return RetryBudget(self._retries, self._progress)

    def send(self, method: str, url: str, *, repeatable: bool = True, **options: Any) -> requests.Response:
        return self.retry_budget().run(lambda: self.send_once(method, url, **options), repeatable=repeatable)

    def send_once(self, method: str, url: str, **options: Any) -> requests.Response:
        if not (host := https_host(url) or (self._local_http and _loopback_host(url))):
            raise RemoteError("The service's URL is not https, so nothing was sent to it. Check its host and proxy.")
        try:
            # A redirect would take a credential somewhere that nobody configured.
            return self._session.request(method, url, timeout=self._timeout, allow_redirects=False, **options)
        except OSError as error:
            raise explain(error, host, self._timeout) from None

    def close(self) -> None:
        self._session.close()


def explain(error: OSError, service: str, timeout: float) -> RemoteError:
    """An error of `requests` in our own words, since its text holds the URL."""
    if not isinstance(error, requests.RequestException):
        return RemoteError("The file that REQUESTS_CA_BUNDLE names cannot be read. Correct that variable.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return RemoteError(
            f"The certificate of {service} is not trusted. For a private authority, or a proxy that inspects "
            "traffic, set REQUESTS_CA_BUNDLE to the file of its root certificate."
        )
    if isinstance(error, requests.Timeout):
        message = f"{service} did not answer within {timeout:g} s. Try again later, or raise the `timeout` setting."
    else:
        message = f"{service} could not be reached, or dropped the connection. Check the network and HTTPS_PROXY."
    # urllib3 wraps a failure to connect in MaxRetryError, and a failure after that in other errors.
    return NoAnswerError(message, maybe_received=not any(isinstance(cause, MaxRetryError) for cause in error.args))


def https_host(url: str) -> str | None:
    """The host and port of an https URL that holds no login."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    plain = parts.scheme == "https" and re.fullmatch(r"[\w.-]+(:[0-9]{1,5})?", parts.netloc, re.ASCII)
    return parts.netloc.lower().removesuffix(":443") if plain else None


def _loopback_host(url: str) -> str | None:
    found = re.match(r"http://(([\w.]+)(:[0-9]{1,5})?)/", url)
    return found[1] if found and is_loopback(found[2]) else None


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def json_of(response: requests.Response) -> Any:
    """None if the body is not JSON, as when a proxy or gateway answers in HTML."""
    try:
        return response.json()
    except ValueError:
        return None


def body_of(response: requests.Response) -> dict[str, Any]:
    return body if isinstance(body := json_of(response), dict) else {}
