"""Every setting, with its default. These are plain dataclasses, so that the defaults need no import of pydantic."""

import re
from dataclasses import dataclass
from datetime import UTC, date, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
lazy from zoneinfo import ZoneInfo

lazy from pydantic import Field, GetCoreSchemaHandler

from testledger.model import FailureKind
from testledger.settings.delivery import MailSettings, NotifySettings, SharePointSettings

Tab = Literal["dashboard", "runs", "verdicts", "modules", "tests", "bugs", "owners"]


class Within(NamedTuple):
    """Like pydantic's `Field(ge=..., le=...)`, but a number can be checked against it without importing pydantic."""

    least: int
    most: int | None = None

    def allows(self, number: float) -> bool:
        return self.least <= number and (self.most is None or number <= self.most)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return handler(Annotated[source, Field(ge=self.least, le=self.most)])


type Percent = Annotated[float, Within(0, 100)]
type Count = Annotated[int, Within(0)]
type Positive = Annotated[int, Within(1)]
type Processes = Annotated[int, Within(1, 61)]  # Windows cannot wait for more.
type Megabytes = Annotated[float, Within(0, 1_000_000)]


@dataclass(frozen=True, kw_only=True)
class MaskingSettings:
    keys: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AttachmentSettings:
    images: bool = False
    binaries: bool = False


@dataclass(frozen=True)
class ModuleRule:
    """Tests whose file, suite or id matches the glob belong to this module, this owner, or both."""

    match: str
    name: str | None = None
    owner: str | None = None


@dataclass(frozen=True)
class CauseRule:
    """Failures whose error matches the regular expression are of this kind, whatever our own rules say."""

    match: str
    kind: FailureKind


@dataclass(frozen=True)
class KnownIssue:
    """Labels failures whose test id or error matches the regular expression."""

    match: str
    url: str | None = None
    owner: str | None = None
    expires: date | None = None
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class CheckSettings:
    only_new: bool = False
    allow_flaky: bool = False
    allow_known: bool = False
    min_pass_rate: Percent | None = None
    max_test_drop: Percent | None = None
    shards: Positive | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    archive: Path = Path("test-archive")
    out: Path = Path("test-site")
    changes_only: bool = False
    title: str = "Test results"
    logo: Path | None = None
    time_zone: str = "UTC"
    tabs: tuple[Tab, ...] = ("dashboard", "runs", "verdicts", "modules", "tests", "bugs", "owners")
    templates: Path | None = None
    site_url: str | None = None
    repository_url: str | None = None
    default_branch: str | None = None
    branches: tuple[str, ...] = ()
    source_root: Path | None = None
    remote: str | None = None
    save_pull_requests: bool = False
    full_runs: Count = 30
    processes: Processes | None = None
    details: Literal["all", "failures"] = "all"
    max_size: Megabytes = 7.0
    masking: MaskingSettings = MaskingSettings()
    attachments: AttachmentSettings = AttachmentSettings()
    modules: tuple[ModuleRule, ...] = ()
    causes: tuple[CauseRule, ...] = ()
    known_issues: tuple[KnownIssue, ...] = ()
    check: CheckSettings = CheckSettings()
    sharepoint: SharePointSettings = SharePointSettings()
    notify: NotifySettings = NotifySettings()
    mail: MailSettings = MailSettings()

    def __post_init__(self) -> None:
        # These are linked to from every page, and the URL of a git remote often holds a token.
        for name in ("site_url", "repository_url"):
            if url := getattr(self, name):
                object.__setattr__(self, name, re.sub("(?<=://)[^/]*@", "", url, count=1))

    @property
    def zone(self) -> tzinfo:
        return UTC if self.time_zone == "UTC" else ZoneInfo(self.time_zone)
