"""Every setting, with its default."""

import re
from datetime import UTC, date, tzinfo
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field
from msgspec.structs import force_setattr

from testledger.model import FailureKind
from testledger.settings.section import Section
from testledger.settings.sharepoint import SharePointSettings

Tab = Literal["dashboard", "runs", "verdicts", "modules", "bugs"]
Percent = Annotated[float, Meta(ge=0, le=100)]


class MaskingSettings(Section, frozen=True):
    keys: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()


class AttachmentSettings(Section, frozen=True):
    images: bool = True
    binaries: bool = False


class ModuleRule(Section, frozen=True):
    """Tests whose file, suite or id matches the glob belong to this module, this owner, or both."""

    match: str
    name: str | None = None
    owner: str | None = None


class CauseRule(Section, frozen=True):
    """Failures whose error matches the regular expression are of this kind, whatever our own rules say."""

    match: str
    kind: FailureKind


class KnownIssue(Section, frozen=True):
    """Labels failures whose test id or error matches the regular expression."""

    match: str
    url: str | None = None
    owner: str | None = None
    expires: date | None = None


class CheckSettings(Section, frozen=True):
    only_new: bool = False
    allow_flaky: bool = False
    allow_known: bool = False
    min_pass_rate: Percent | None = None
    max_test_drop: Percent | None = None
    shards: Annotated[int, Meta(ge=1)] | None = None


class Settings(Section, frozen=True):
    archive: Path = Path("test-archive")
    out: Path = Path("test-site")
    title: str = "Test results"
    logo: Path | None = None
    time_zone: str = "UTC"
    tabs: tuple[Tab, ...] = ("dashboard", "runs", "verdicts", "modules", "bugs")
    templates: Path | None = None
    site_url: str | None = None
    repository_url: str | None = None
    default_branch: str | None = None
    source_root: Path | None = None
    full_runs: Annotated[int, Meta(ge=0)] = 30
    processes: Annotated[int, Meta(ge=1, le=61)] | None = None  # Windows waits on no more.
    details: Literal["all", "failures"] = "all"
    max_size: Annotated[float, Meta(ge=0, le=1_000_000)] = 7.0
    masking: MaskingSettings = field(default_factory=MaskingSettings)
    attachments: AttachmentSettings = field(default_factory=AttachmentSettings)
    modules: tuple[ModuleRule, ...] = ()
    causes: tuple[CauseRule, ...] = ()
    known_issues: tuple[KnownIssue, ...] = ()
    check: CheckSettings = field(default_factory=CheckSettings)
    sharepoint: SharePointSettings = field(default_factory=SharePointSettings)

    def __post_init__(self) -> None:
        # These are linked to from every page, and the address of a git remote often holds a token.
        for name in ("site_url", "repository_url"):
            if url := getattr(self, name):
                force_setattr(self, name, re.sub("(?<=://)[^/]*@", "", url, count=1))

    @property
    def zone(self) -> tzinfo:
        if self.time_zone == "UTC":
            return UTC
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.time_zone)
