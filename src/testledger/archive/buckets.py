"""A copy of the archive in S3, Azure Blob Storage or Google Cloud Storage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from testledger.archive import layout
from testledger.archive.stores import Store
from testledger.errors import LedgerError, RemoteError

SCHEMES = ("s3", "az", "gs")
_CREDENTIALS = {
    "s3": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION",
    "az": "AZURE_STORAGE_ACCOUNT_NAME and its key, token or identity",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS",
}


class Bucket(Store):
    """Credentials and endpoints come from each service's usual environment variables."""

    def __init__(self, url: str) -> None:
        self._url, self._scheme = url, url.partition(":")[0]
        if not re.fullmatch(r"\w+://[\w.-]+(/[^?#]*)?", url):
            raise LedgerError(
                f"Write the address as {self._scheme}://BUCKET/FOLDER, and put credentials in the environment: "
                f"{_CREDENTIALS[self._scheme]}."
            )
        try:
            from obstore.exceptions import BaseError
            from obstore.store import from_url
        except ImportError:
            raise LedgerError(
                f"Syncing with {self._scheme}:// needs an extra. Install it with `pip install 'testledger[cloud]'`."
            ) from None
        self._failures = (BaseError, OSError)
        try:
            self._objects = from_url(url, retry_config={"max_retries": 4, "retry_timeout": timedelta(minutes=1)})
        except BaseError, ValueError:
            raise LedgerError(f"The settings for {url} are incomplete. Set {_CREDENTIALS[self._scheme]}.") from None
        with self._explained():
            top = self._objects.list_with_delimiter()
        present = [*top["common_prefixes"], *(entry["path"] for entry in top["objects"])]
        if layout.MARKER in present:
            layout.check_marker(self.read(layout.MARKER), url)
        else:
            layout.refuse_foreign(filter(None, present), url)
            self.write(layout.MARKER, layout.marker())

    def __str__(self) -> str:
        return self._url

    def names(self, folder: str) -> list[str]:
        with self._explained():
            return [entry["path"] for entry in self._objects.list(folder, chunk_size=1000).collect()]

    def read(self, name: str) -> bytes:
        with self._explained():
            try:
                return bytes(self._objects.get(name).bytes())
            except FileNotFoundError:
                raise layout.DamagedRun(name, layout.MISSING) from None

    def write(self, name: str, content: bytes) -> None:
        with self._explained():
            # In one request: an interrupted upload in parts would stay in the bucket, unseen and paid for.
            self._objects.put(name, content, use_multipart=False)

    def delete(self, name: str) -> None:
        with self._explained(), suppress(FileNotFoundError):
            self._objects.delete(name)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._failures as error:
            # Reworded, as the service's own message may hold a signed address.
            raise RemoteError(f"Cannot sync with {self._url}: {self._cause(str(error))}") from None

    def _cause(self, message: str) -> str:
        status = re.search(r"status code: (\d{3})", message)
        code = status[1] if status else ""
        if code in ("401", "403"):
            return f"access was refused (HTTP {code}). Check {_CREDENTIALS[self._scheme]}, and their permissions."
        if code == "404":
            return "there is no such bucket. Create it, or correct its name."
        if code:
            return f"the service answered HTTP {code}. Nothing is lost; run the command again later."
        if "builder error" in message:
            return "the endpoint is not a valid https address. For a plain http one, set AWS_ALLOW_HTTP=true."
        return (
            "the service did not answer, or no credentials were found. "
            f"Check the network, the endpoint and {_CREDENTIALS[self._scheme]}, then run the command again."
        )
