"""Where each page of the site lives, and how other pages reach it."""

import re
from functools import lru_cache
from hashlib import blake2s
from typing import NamedTuple, Self

from testledger.model import Stream

_TEST_PAGES = 64
_UNSAFE = re.compile(r"[^a-z0-9_]+")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def _short_hash(text: str, size: int) -> str:
    return blake2s(text.encode(), digest_size=size).hexdigest()


@lru_cache(maxsize=20_000)
def slug(name: str) -> str:
    """A short, lower-case file name that no other name shares."""
    readable = _UNSAFE.sub("-", name.lower())[:48].strip("-")
    if readable and readable == name and not _RESERVED_ON_WINDOWS.fullmatch(name):
        return name
    return f"{readable}--{_short_hash(name, 4)}".lstrip("-")


@lru_cache(maxsize=20_000)
def anchor(test_id: str) -> str:
    """Of a test, on a run's pages and on its history page."""
    return f"t-{_short_hash(test_id, 6)}"


def web_url(url: str | None) -> str:
    """The URL if it is safe to link to; results may hold `javascript:` and the like."""
    return url if url and re.fullmatch(r"(?i)https?://[^\s<>\"\x00-\x1f]+", url) else ""


class Links(NamedTuple):
    """Links from one page to the site. Without a `root` there is no site to reach, and every link is empty."""

    root: str | None

    @classmethod
    def published(cls, site_url: str | None) -> Self:
        url = web_url(site_url).removesuffix("index.html")
        return cls(url.rstrip("/") + "/" if url else None)

    def to(self, path: str) -> str:
        return "" if self.root is None else self.root + path

    def run(self, run_id: str, part: str = "") -> str:
        return self.to(f"runs/{slug(run_id)}{part and '.'}{part}.html")

    def report(self, run_id: str) -> str:
        return self.to(f"reports/{slug(run_id)}.html")

    def bug(self, bug_id: str) -> str:
        return self.to(f"bugs/{slug(bug_id)}.html")

    def owner(self, name: str) -> str:
        return self.to(f"owners/{slug(name)}.html")

    def module(self, name: str) -> str:
        return self.to(f"modules/{slug(name)}.html")

    def build(self, build_id: str) -> str:
        return self.to(f"builds/{slug(build_id)}.html")

    def test(self, test_id: str) -> str:
        """The test's whole history. Its page follows from its id alone, so the link lasts as the suite grows."""
        name = anchor(test_id)
        return self.to(f"tests/{int(name[-2:], 16) % _TEST_PAGES}.html#{name}")

    def test_in_run(self, run_id: str, test_id: str) -> str:
        """The test's evidence. If a further page of the run holds it, the run's first page leads there."""
        return self.to(f"runs/{slug(run_id)}.html#{anchor(test_id)}")

    def stream(self, stream: Stream) -> str:
        return self.to(f"streams/{slug('|'.join((stream.kind, stream.environment, stream.branch)))}.html")


FROM_ROOT = Links("")
FROM_FOLDER = Links("../")
