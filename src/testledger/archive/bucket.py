"""A copy of the archive in S3, Azure Blob Storage or Google Cloud Storage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

from testledger.archive import layout
from testledger.archive.storage import RemoteDenied, Store, in_parallel
from testledger.errors import LedgerError, RemoteError


class _Service(NamedTuple):
    """The environment variables that messages name."""

    credentials: str
    allow_http: str


_SERVICES = {
    "s3": _Service("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", "AWS_ALLOW_HTTP"),
    "az": _Service("AZURE_STORAGE_ACCOUNT_NAME and its key, token or identity", "AZURE_ALLOW_HTTP"),
    "gs": _Service("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_ALLOW_HTTP"),
}
_PAGE = 1000
_LISTINGS_AT_ONCE = 48
_WRONG_REGION = re.compile(r"configured region|PermanentRedirect|AuthorizationHeaderMalformed|IllegalLocation")
_EXPIRED = re.compile(r"ExpiredToken|TokenRefreshRequired|(?:token|[Rr]equest) (?:has|is) expired")
_BAD_CREDENTIALS = re.compile(r"InvalidToken|InvalidAccessKeyId|invalid_grant|invalid_client")
# With no credentials in the environment, the library asks the machine for its identity, under these paths.
_NO_CREDENTIALS = re.compile(r"/latest/api/token|/latest/meta-data/|/metadata/identity/|/computeMetadata/")


class Bucket(Store):
    """Credentials and endpoints come from each service's usual environment variables."""

    charges_by_file = True

    def __init__(self, url: str) -> None:
        scheme = url.partition(":")[0]
        self.url, self._service = url, _SERVICES[scheme]
        if not re.fullmatch(r"\w+://[\w.-]+(/[^?#]*)?", url):
            raise LedgerError(
                f"Write the URL as {scheme}://BUCKET/FOLDER, and put credentials in the environment: "
                f"{self._service.credentials}."
            )
        try:
            from obstore.exceptions import BaseError
            from obstore.store import from_url
        except ImportError:
            raise LedgerError(
                f"{scheme}:// needs an extra. Install it with `pip install 'testledger[cloud]'`."
            ) from None
        self._failures = (BaseError, OSError)
        try:
            self._objects = from_url(url, retry_config={"max_retries": 4, "retry_timeout": timedelta(minutes=1)})
        except BaseError, ValueError:
            raise RemoteDenied(f"The settings for {url} are incomplete. Set {self._service.credentials}.") from None

    def top_names(self) -> list[str]:
        with self._explained():
            top = self._objects.list_with_delimiter()
        return list(filter(None, [*top["common_prefixes"], *(entry["path"] for entry in top["objects"])]))

    def names(self, folder: str) -> list[str]:
        with self._explained():
            pages = self._pages(folder)
            names = next(pages, [])
            reached = re.match(r"runs/../([0-9a-f]{4})", names[-1]) if len(names) == _PAGE else None
            if not reached or self.url.startswith("az:"):  # Azure cannot start a listing in the middle.
                return names + [*page for page in pages]
        # Keys are spread evenly, so the first page tells how to cut the rest into ranges that each fit one request.
        last = int(reached[1], 16)
        step = max(last * 7 // 8, 0x100)
        cuts = [names[-1], *(layout.run_file(f"{cut:04x}") for cut in range(last + step, 0x10000, step)), "runs0"]
        return names + [
            *part for part in in_parallel(self._names_between, list(pairwise(cuts)), at_once=_LISTINGS_AT_ONCE)
        ]

    def _names_between(self, bounds: tuple[str, str]) -> list[str]:
        after, until = bounds
        with self._explained():
            names = chain.from_iterable(self._pages("runs", after, size=_PAGE // 10))
            return list(takewhile(until.__ge__, names))

    def _pages(self, folder: str, after: str | None = None, size: int | None = None) -> Iterator[list[str]]:
        """The service is asked for more only when a page of this size needs it."""
        for page in self._objects.list(folder, offset=after, chunk_size=size or _PAGE, return_arrow=True):
            yield page["path"].to_pylist()

    def read(self, name: str) -> bytes:
        with self._explained():
            try:
                return bytes(self._objects.get(name).bytes())
            except FileNotFoundError:
                raise layout.DamagedRun(name, layout.MISSING) from None

    def write(self, name: str, content: bytes) -> None:
        with self._explained():
            # One request, because an interrupted upload in parts would stay in the bucket, unseen and paid for.
            self._objects.put(name, content, use_multipart=False)

    def delete(self, name: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._objects.delete(name)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            # The service's own message is not shown, as it may hold a signed URL.
            kind, cause = _diagnose(str(error), self._service)
            raise kind(f"Cannot use {self.url}: {cause}") from None


def _diagnose(message: str, service: _Service) -> tuple[type[RemoteError], str]:
    status = re.search(r"status code: (\d{3})", message)
    code = status[1] if status else ""
    if _NO_CREDENTIALS.search(message):
        return RemoteDenied, f"no credentials were found. Set {service.credentials}."
    if _WRONG_REGION.search(message):
        expected = re.search(r"expecting (?:'|&apos;|&#39;)([a-z0-9-]{1,30})", message)
        region = expected[1] if expected else "the bucket's region"
        return RemoteError, f"the bucket is in another region. Set AWS_REGION to {region}."
    if _EXPIRED.search(message):
        return RemoteDenied, "the credentials have expired. Sign in again or renew the token."
    if "RequestTimeTooSkewed" in message:
        return RemoteError, "this machine's clock is too far from the service's. Correct the clock."
    if code in ("401", "403") or _BAD_CREDENTIALS.search(message):
        return RemoteDenied, f"access was refused (HTTP {code}). Check {service.credentials}, and their permissions."
    if code == "404":
        return RemoteError, "there is no such bucket. Create it, or correct its name."
    if code.startswith("5") or code in ("408", "429"):
        return RemoteError, f"the service answered HTTP {code}. Nothing is lost; run the command again later."
    if code:
        named = re.search(r"<Code>(\w{1,60})</Code>", message)
        answer = f"HTTP {code}, {named[1]}" if named else f"HTTP {code}"
        return RemoteError, f"the service rejected the request ({answer}). Check the URL, the endpoint and the region."
    if "builder error" in message:
        return RemoteError, f"the endpoint is not a valid https URL. For plain http, set {service.allow_http}=true."
    return RemoteError, "the service did not answer. Check the network and the endpoint, then run the command again."
